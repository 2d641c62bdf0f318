"""The models that `drift` watches, and how each reads its rows and decides for them."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from ptotransfer.adaptation.bundle import Bundle, read_recent
from ptotransfer.adaptation.bundled import BundledTarget
from ptotransfer.distance.sample import Sample, scaled_rows
from ptotransfer.errors import InputError, numbered, option
from ptotransfer.experiments.drift.periods import Decide, Period, array_period, table_period
from ptotransfer.instances import Context, take_context
from ptotransfer.models.prediction import Model, check_is_model, predict_labels
from ptotransfer.monitoring.regret_estimate import ModelOutputs
from ptotransfer.problems.base import DecisionProblem, check_is_problem
from ptotransfer.tables.encoding import Encoding
from ptotransfer.tables.labels import check_labels
from ptotransfer.tables.names import listing
from ptotransfer.tables.new_rows import read_history
from ptotransfer.tables.screening import doubtful_rows, screen
from ptotransfer.tables.spec import FileOptions
from ptotransfer.tables.table import Table


class TableOptions(NamedTuple):
    """Which of a table's rows to read, and how its files are written."""

    targets: tuple[str, ...]
    where: tuple[str, ...]
    file: FileOptions


class Deployment(NamedTuple):
    """A model in use.

    Attributes:
        problem: What it decides.
        read: From the user's rows, their dates and any reference read before, to a period.
        trained_until: The date of the last row that it was trained on, if that is known.
    """

    problem: DecisionProblem
    read: Callable[[Any, Any, Period | None], Period]
    trained_until: np.datetime64 | None = None


def bundle_deployment(bundle: Bundle, options: TableOptions, history: Any) -> Deployment:
    """A bundle, which decides as its ``predict`` would with this ``history``."""
    contents = bundle.contents
    recent = None if history is None else read_recent(contents, history, options.file)

    def read(data: Any, dates: Any, like: Period | None) -> Period:
        table = _read_table(data, dates, bundle.encoding, options, contents.targets, like is None)
        check_labels(table, bundle.problem, trained=True)

        def decide(numbers: np.ndarray, features: Tensor) -> ModelOutputs:
            found = contents.decide(table.take(numbers), features=features.numpy(), history=recent)
            return ModelOutputs(*map(torch.tensor, (found.predictions, found.decisions)))

        return table_period(table, bundle.encoding, decide)

    ends = [target.until for target in contents.targets.values() if target.until is not None]
    return Deployment(bundle.problem, read, max(ends, default=None))


def checkpoint_deployment(
    path: str | Path, problem: DecisionProblem | None, options: TableOptions, unpack: Any
) -> Deployment:
    """The module in a checkpoint. One that was trained on a table holds its encoding too."""
    from ptotransfer.training.checkpoints import read_checkpoint
    from ptotransfer.training.module import DecisionFocusedModule

    given: dict[str, Any] = {} if problem is None else {"problem": problem}
    try:
        module = DecisionFocusedModule.load_from_checkpoint(path, **given)
    except InputError as error:
        if not Path(path).expanduser().is_file():
            raise
        remedy = (
            "If the network is your own, load it in Python and give it to pto.drift as predict."
        )
        raise InputError(str(error), argument="checkpoint", remedy=remedy) from error
    if (state := _table_state(read_checkpoint(path))) is None:
        return model_deployment(module, module.problem, options, unpack)
    encoding = Encoding.from_dict(state["encoding"], "The checkpoint's encoding")

    def read(data: Any, dates: Any, like: Period | None) -> Period:
        table = _read_table(data, dates, encoding, options, {}, like is None)
        check_labels(table, module.problem, trained=True)
        scales = _label_scales(table, state.get("label_scales", {}))
        context = {name: torch.tensor(values) for name, values in table.context.items()}
        shape = encoding.layout.label_shape
        return table_period(
            table, encoding, _deciding(module, module.problem, context, shape, scales)
        )

    return Deployment(module.problem, read)


def model_deployment(predict: Any, problem: Any, options: TableOptions, unpack: Any) -> Deployment:
    """A module or a function, which takes arrays."""
    check_is_model(predict)
    check_is_problem(problem)

    def read(data: Any, dates: Any, like: Period | None) -> Period:
        from ptotransfer.training.sources import SourceReader, as_source
        from ptotransfer.training.unpacking import check_unpack

        check_unpack(unpack)
        if isinstance(data, list) and len(data) == 1:  # as the command line gives it
            (data,) = data
        named = isinstance(data, str | Path) and Path(data).suffix.lower() != ".npz"
        if (
            named
            or isinstance(data, pd.DataFrame | list)
            or options != TableOptions((), (), FileOptions())
        ):
            raise InputError(
                "This model was not trained on a table, so it reads arrays and takes no options "
                "for tables.",
                argument="data",
                remedy="Give one NPZ file, Instances or a (features, labels) pair.",
            )
        sample = SourceReader(unpack=unpack, problem=problem, partial=True).read(
            as_source(data, partial=True), "test"
        )
        if sample.batches is not None:
            fault = "The features are a dict or several tensors."
            raise InputError(
                fault,
                argument="data",
                remedy="Have unpack join them into one array, and predict part it again.",
            )
        if like is not None:
            sample = _lined_up(sample, like)
        shape = None if sample.labels is None else sample.labels.shape[1:]
        return array_period(
            sample, dates, _deciding(predict, problem, sample.instances.context, shape)
        )

    return Deployment(problem, read)


def _lined_up(later: Sample, reference: Period) -> Sample:
    """The later rows with their columns in the reference's order, in which the model did well."""
    like = reference.instances.take([0])
    if names := reference.label_names:
        columns = like.columns | {"labels": names}
        like = replace(like, labels=torch.zeros(1, len(names)), columns=columns)
    return later.aligned(like)


def _deciding(
    model: Model,
    problem: DecisionProblem,
    context: Context | None,
    shape: Any,
    scales: Tensor | None = None,
) -> Decide:
    """What runs ``model`` on some rows. ``scales (n,)`` give its labels their units back."""

    def decide(numbers: np.ndarray, features: Tensor) -> ModelOutputs:
        with numbered(numbers.tolist()):
            predictions = predict_labels(model, features, shape)
            if scales is not None:
                predictions = scaled_rows(predictions, scales[numbers])
            decisions = problem.decide(predictions, context=take_context(context, numbers))
        return ModelOutputs(predictions, decisions)

    return decide


def _read_table(
    data: Any,
    dates: Any,
    encoding: Encoding,
    options: TableOptions,
    targets: Mapping[str, BundledTarget],
    earliest: bool,
) -> Table:
    if dates is not None:
        fault = "dates is for arrays, and a table has its own."
        raise InputError(fault, argument="dates", remedy="Leave it out.")
    table = read_history(
        data, encoding, targets=[*targets], unlabeled=True, where=options.where, file=options.file
    )
    table.warn()
    if options.targets:
        table = table.select(table.find_domains(options.targets, "target"))
    table = _screened(table, targets, earliest)
    table.warn(doubtful_rows(table, table.domains))
    return table


def _screened(table: Table, targets: Mapping[str, BundledTarget], earliest: bool) -> Table:
    """The table less the rows that training left out, which would set a false standard.

    Where the model has no record of those, they are the zeros from before a domain opened. Only the
    ``earliest`` rows can have any: later zeros are news.
    """
    if table.dates is None:
        return table
    keep, labelled = np.ones(len(table), dtype=bool), table.has_labels
    for name, rows in table.rows_by_domain().items():
        if not len(rows := rows[labelled[rows]]):
            continue
        own, dates, target = table.take(rows), table.dates[rows], targets.get(name)
        sold = own.nonzero
        if target is not None and target.known is not None:
            unrecorded = dates < min(target.known.dates, default=dates.min())
            opened = dates >= (dates[sold].min() if sold.any() else np.datetime64("NaT"))
            keep[rows] = (unrecorded & opened) | np.isin(dates, np.array(target.usable(own).dates))
        elif earliest:
            keep[rows] = sold | screen(own).keep
    if keep.all():
        return table
    whose = f"{table.layout.domain_word} {listing(table.take(~keep).domains)}"
    note = (
        f"{np.sum(~keep):,} rows of {whose} are zeros from before opening, or unused in training."
    )
    if not keep.any():
        raise InputError(f"All {note}", argument="data", remedy="Add the rows that came in since.")
    table.warn([f"{note} They are left out."])
    return table.take(keep)


def _table_state(checkpoint: Mapping[str, Any]) -> Mapping[str, Any] | None:
    """What a table's data module saved, under its class's name or as a transfer's target."""
    states = [state for state in checkpoint.values() if isinstance(state, Mapping)]
    states += [state["target"] for state in states if isinstance(state.get("target"), Mapping)]
    return next((state for state in states if "encoding" in state), None)


def _label_scales(table: Table, stored: Mapping[str, float]) -> Tensor | None:
    """What each row's labels were divided by in training, if they were."""
    if all(scale == 1 for scale in stored.values()):
        return None
    if unknown := [name for name in table.domains if name not in stored]:
        raise InputError(
            f"The model was trained on scaled labels, and has no scale for {listing(unknown)}.",
            argument="target",
            remedy=f"Name the domains that it knows with {option('target')}.",
        )
    scales = [stored.get(name, 1.0) for name in table.domain.levels]
    return torch.tensor(scales, dtype=torch.float64)[table.domain.values.astype(np.int64)]
