"""A trained model's figures and decisions, on whole splits of its data."""

from collections.abc import Mapping
from dataclasses import replace
from statistics import fmean
from typing import Any

import numpy as np
import pandas as pd
import torch
from lightning.pytorch import Trainer
from torch import Tensor, nn

from ptotransfer.distance.sample import scaled_rows
from ptotransfer.errors import InputError, naming
from ptotransfer.instances import take_context
from ptotransfer.models.predictors import starts_of
from ptotransfer.monitoring.measurement import best_single_decision
from ptotransfer.problems.base import DecisionProblem, regret_of
from ptotransfer.reporting.decisions import decision_table
from ptotransfer.training.callback.callback import DecisionDistanceCallback, measure_targets
from ptotransfer.training.callback.probe import Probe
from ptotransfer.training.data.base import Split, SplitDataModule
from ptotransfer.training.data.table import TableDataModule
from ptotransfer.training.data.transfer import TransferDataModule
from ptotransfer.training.finetuning import FineTuning
from ptotransfer.training.sources import SourceReader, has_split, is_data_module

_FROM_THE_CALLBACK = ("score", "shift", "distance", "estimated_regret", "baseline_regret")
FIGURES = (*_FROM_THE_CALLBACK, "regret", "initial_regret")


def measure_datasets(
    trainer: Trainer,
    callback: DecisionDistanceCallback,
    datasets: Mapping[str, Any],
    split: Split,
    untrained: nn.Module,
) -> dict[str, dict[str, Any]]:
    """Each dataset's description, number of rows and `FIGURES`, which are None where undefined.

    The regrets are over all of a split's rows, where the callback may take a sample.

    Args:
        trainer: Holds the model, which has a ``predictor`` and a ``problem``.
        callback: Says how to read and to measure.
        datasets: By the name that an error should give them.
        split: Which rows of a data module.
        untrained: The model's predictor as it was before training.
    """
    rows = {
        name: {"data": getattr(data, "description", type(data).__name__), "instances": 0}
        | dict.fromkeys(FIGURES)
        for name, data in datasets.items()
    }
    present = {n: d for n, d in datasets.items() if has_split(d, split) or not is_data_module(d)}
    for measured in measure_targets(callback, trainer, present, split) if present else ():
        name = measured["target"]
        rows[name] |= {key: measured[key] for key in _FROM_THE_CALLBACK}
        with naming(name):
            rows[name] |= _regrets(trainer, callback, present[name], split, untrained)
    return rows


def regret_scale(data: Any, problem: DecisionProblem) -> float | None:
    """The mean divisor of the labels, if regret is measured on scaled ones."""
    if not isinstance(data, SplitDataModule) or not data.has_split("train"):
        return None
    divisor = float(np.mean(data.label_scale("train") / data.problem_scale("train", problem)))
    return None if divisor == 1 else divisor


def describe_transfer(data: TransferDataModule, fine_tuning: FineTuning | None) -> dict[str, Any]:
    """The target's rows, each source's weight and any score, and what became of fine-tuning."""
    weights = data.source_weights
    scores = data.source_scores if data.weights == "auto" else dict.fromkeys(weights)
    splits: tuple[Split, ...] = ("train", "val")
    described = {
        "target_rows": {s: len(data.instances(s)) if data.has_split(s) else 0 for s in splits},
        "sources": [{"source": s, "score": scores[s], "weight": weights[s]} for s in scores],
    }
    if fine_tuning is None or fine_tuning.start_step is None:
        return described | {"fine_tuning": None}
    keys = ("start_epoch", "start_step", "source_score", "tuned_score", "kept")
    return described | {"fine_tuning": {key: getattr(fine_tuning, key) for key in keys}}


def decide(
    batches: list[dict[str, Tensor]], data: Any, problem: DecisionProblem
) -> tuple[pd.DataFrame, int]:
    """What `Trainer.predict` returned, as decisions in the data's own units beside their keys.

    Returns:
        A row for each instance or, where the keys name items, for each item; and the number of
        columns that are keys.
    """
    if not batches:
        raise InputError("There are no rows to decide for.", remedy="Give the data some test rows.")
    if isinstance(data, SplitDataModule):
        predictions = torch.cat([batch["predictions"] for batch in batches]).double().numpy()
        rows = slice(len(predictions))  # fewer than the split has, under limit_predict_batches
        keys = {name: values[rows] for name, values in data.row_keys("test").items()}
        predictions *= np.atleast_1d(data.label_scale("test"))[rows]
        context = take_context(data.instances("test").context, rows)
        decisions = problem.decide(predictions, context=context)
    else:
        decisions = torch.cat([batch["decisions"] for batch in batches]).double().numpy()
        keys = {"row": np.arange(len(decisions))}
    shape = max((values.shape for values in keys.values()), key=len)
    if decisions.shape[: len(shape)] != shape:  # one decision for all items
        decisions = np.repeat(decisions[:, None], shape[1], axis=1)
    columns = {}
    for name, values in keys.items():
        column = pd.Series(np.broadcast_to(values.T, shape[::-1]).T.ravel())
        columns[name] = column.astype(str) if column.dtype.kind == "M" else column
    table = data.target if isinstance(data, TransferDataModule) else data
    labels = table.encoding.layout.labels if isinstance(table, TableDataModule) else ()
    by_row = decisions.reshape(-1, *decisions.shape[len(shape) :])
    return decision_table(pd.DataFrame(columns), by_row, problem, labels), len(columns)


@torch.no_grad()
def _regrets(
    trainer: Trainer,
    callback: DecisionDistanceCallback,
    data: Any,
    split: Split,
    untrained: nn.Module,
) -> dict[str, Any]:
    """The regret of the model, of its untrained starts, and of the best constant decision."""
    model: Any = trainer.lightning_module
    problem, probe = model.problem, Probe(trainer, callback.predict, callback.embed)
    reader = SourceReader(trainer, callback.unpack, seed=callback.seed, problem=problem)
    sample = reader.read(data, split)
    rows = sample.instances
    if rows.labels is None:
        return {"instances": len(rows)}
    factor = data.problem_scale(split, problem) if isinstance(data, SplitDataModule) else 1.0
    scale = torch.tensor(factor, dtype=torch.float64)
    labels, context = scaled_rows(rows.labels, scale), rows.context
    optimal = problem.solve(labels, context=context)

    def mean_regret(decisions: Tensor) -> float:
        regrets = regret_of(problem, decisions, labels, context, optimal)
        return float(np.average(regrets, weights=rows.masses))

    trained, regrets = model.predictor, []
    try:
        for model.predictor in (trained, *starts_of(untrained)):
            predictions = scaled_rows(probe.predict(sample.inputs, labels.shape[1:]), scale)
            regrets.append(mean_regret(problem.decide(predictions, context=context)))
    finally:
        model.predictor = trained
    figures = {"instances": len(rows), "regret": regrets[0], "initial_regret": fmean(regrets[1:])}
    if context is None and len(rows) > callback.max_instances:  # of which it took a sample
        source = replace(reader, limit=callback.max_instances).training_data().instances
        assert source.labels is not None
        level = source.labels.double() * scale.mean()
        fixed = best_single_decision(replace(source, labels=level, decisions=None), problem)
        figures["baseline_regret"] = mean_regret(fixed.expand(len(rows), *fixed.shape))
    return figures
