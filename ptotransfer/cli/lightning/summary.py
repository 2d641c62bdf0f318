"""The closing table of `fit`, `validate` and `test`."""

import sys
import warnings
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import torch
from lightning.pytorch import LightningDataModule, Trainer
from lightning.pytorch.utilities.model_helpers import is_overridden
from torch import Tensor

from ptotransfer.cli.lightning.app import App
from ptotransfer.cli.lightning.options import CHECKPOINT, CONFIG, METRICS, command_line
from ptotransfer.cli.lightning.stored import epochs_done, stands_alone
from ptotransfer.distance.dataset import dataset_distance
from ptotransfer.distance.sample import Sample
from ptotransfer.errors import naming
from ptotransfer.instances import Instances
from ptotransfer.models.predictors import starts_of
from ptotransfer.monitoring.measurement import best_single_decision
from ptotransfer.reporting.text import cell, paragraph, table
from ptotransfer.training.callback.callback import DecisionDistanceCallback
from ptotransfer.training.callback.probe import Probe
from ptotransfer.training.data.base import Split, SplitDataModule
from ptotransfer.training.sources import SourceReader

_FILES = {"checkpoint": CHECKPOINT, "config": CONFIG, "metrics": METRICS, "pictures": "pictures"}
_FIGURES = ("distance", "regret", "initial_regret", "baseline_regret")
_LEGEND = """\
distance   how far these rows are from the training rows; compare it with the source's own
regret     what the model's decisions lose, on average, against knowing the outcome; 0 is best
{initial:<9}  the regret before {before}
constant   the regret of always taking the one decision that is best on the training rows"""


def summarize(app: App, trainer: Trainer, folder: Path | None = None) -> dict[str, Any]:
    """What `--json` prints: a row for the source and each target, the last log, and the files."""
    command = app.options.command
    split: Split = "test" if command == "test" else "val"
    callbacks = [each for each in trainer.callbacks if isinstance(each, DecisionDistanceCallback)]  # type: ignore[attr-defined]
    targets = {name: data for each in callbacks for name, data in each.targets.items()}
    with torch.no_grad():
        score = _Scorer(app, trainer, callbacks[0] if callbacks else app.watcher, split)
        source = score("data", app.datamodule)
        rows = [{"target": name, **score(f"targets.{name}", d)} for name, d in targets.items()]
    for row in rows:
        if source["instances"] and all(row[key] == source[key] for key in _FIGURES):
            warnings.warn(
                f"The target {row['target']} scores exactly as the source does. Are its {split} "
                "rows the source's? A target keeps every setting that it does not change.",
                stacklevel=1,
            )
    files = {"checkpoint": app.options.ckpt_path}
    if folder is not None:
        paths = {key: folder / name for key, name in _FILES.items()}
        files = {key: path for key, path in paths.items() if path.is_file() or any(path.glob("*"))}
    return {
        "command": command,
        "split": split,
        "epochs": trainer.current_epoch if folder else epochs_done(app.checkpoint or {}),
        "init_from": app.settings["model"].get("init_args", {}).get("init_from"),
        "source": source,
        "targets": rows,
        "metrics": {key: float(value) for key, value in sorted(trainer.callback_metrics.items())},
        "files": files,
    }


def summary_text(result: dict[str, Any], app: App) -> str:
    """The same for a terminal, with the targets nearest first."""
    source, files = result["source"], result["files"]
    rows = "test" if result["split"] == "test" else "validation"
    epochs = f"{result['epochs']:,} epoch{'s' * (result['epochs'] != 1)}"
    if result["command"] == "fit":
        opening = f"Trained for {epochs} on {source['data']}."
    else:
        opening = f"{files['checkpoint']}, after {epochs}. The source is {source['data']}."
    targets = sorted(result["targets"], key=lambda row: row["distance"] or 0)
    lines = [
        [row[key] for key in ("target", "instances", *_FIGURES)]
        for row in ({"target": "(source)", **source}, *targets)
    ]
    initial, before = (
        ("before", "fine-tuning") if result["init_from"] else ("untrained", "training")
    )
    parts = [
        paragraph(opening),
        table(lines, ["target", f"{rows} rows", "distance", "regret", initial, "constant"]),
        _LEGEND.format(initial=initial, before=before),
    ]
    if result["command"] == "fit" and files:
        folder = next(iter(files.values())).parent
        parts.append(f"Saved in {cell(folder)}: {', '.join(p.name for p in files.values())}")
        if "checkpoint" in files:
            config = None if stands_alone(app.settings) else files["config"]
            parts[-1] += f"\nNext: {command_line('test', files['checkpoint'], config)}"
    return "\n\n".join(parts)


class _Scorer:
    """Measures one split as the callback does, but takes the regret over all of its rows."""

    def __init__(
        self, app: App, trainer: Trainer, settings: DecisionDistanceCallback, split: Split
    ) -> None:
        self.app, self.settings, self.split = app, settings, split
        self.problem = app.model.eval().problem
        self.reader = SourceReader(trainer, settings.unpack, settings.max_instances, settings.seed)
        self.probe = Probe(trainer, settings.predict, settings.embed)
        self.source = self.reader.training_data().instances
        self.fixed = best_single_decision(self.source, self.problem)

    def __call__(self, key: str, data: Any) -> dict[str, Any]:
        row = {"data": getattr(data, "description", type(data).__name__), "instances": 0}
        row |= dict.fromkeys(_FIGURES)
        with naming(key):
            if (data := self._split_of(data)) is None:
                return row
            rows = replace(self.reader, limit=sys.maxsize).read(data, self.split).instances
            row |= {"instances": len(rows), "distance": self._distance(data)}
            if rows.labels is not None:
                row |= self._regrets(rows, rows.labels.double())
        return row

    def _regrets(self, rows: Instances, labels: Tensor) -> dict[str, float]:
        model, problem = self.app.model, self.problem
        trained = model.predictor
        decisions = [self.fixed.expand(len(rows), *self.fixed.shape)]
        try:
            for model.predictor in (trained, *starts_of(self.app.initial_predictor.eval())):
                decisions.append(problem.solve(self.probe.predict(rows.features, labels.shape[1:])))
        finally:
            model.predictor = trained
        fixed, final, *starts = (
            float(np.average(problem.decision_regret(each, labels), weights=rows.masses))
            for each in decisions
        )
        return {"regret": final, "initial_regret": fmean(starts), "baseline_regret": fixed}

    def _split_of(self, data: Any) -> Any:
        """What the reader should read, or None if ``data`` has no such rows."""
        if isinstance(data, SplitDataModule):
            return data if data.has_split(self.split) else None
        if not is_overridden(f"{self.split}_dataloader", data, LightningDataModule):
            return None
        if self.split == "val":
            return data
        data.prepare_data()
        data.setup("test")
        return data.test_dataloader()

    def _distance(self, data: Any) -> float:
        source, target = (
            replace(rows, features=self.probe.embed(Sample(rows, ())))
            for rows in (self.source, self.reader.read(data, self.split).instances)
        )
        weights, solver = self.settings.weights, self.settings.solver
        return dataset_distance(source, target, self.problem, weights=weights, solver=solver).value
