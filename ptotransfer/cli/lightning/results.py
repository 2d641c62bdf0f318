"""The result that a command prints, gathered from its trainer, and the reports made of it."""

import warnings
from pathlib import Path
from typing import Any

from lightning.pytorch import Trainer
from lightning.pytorch.loggers import WandbLogger

from ptotransfer.cli.lightning.app import App
from ptotransfer.cli.lightning.options import CHECKPOINT, CONFIG, METRICS, REPORT
from ptotransfer.cli.lightning.stored import epochs_done
from ptotransfer.training.callback.callback import DecisionDistanceCallback
from ptotransfer.training.data.base import Split
from ptotransfer.training.data.transfer import TransferDataModule
from ptotransfer.training.evaluation import FIGURES, measure_datasets, regret_scale

_OWN = "(the data itself)"
_FILES = {
    "checkpoint": CHECKPOINT,
    "config": CONFIG,
    "metrics": METRICS,
    "pictures": "pictures",
    "report": REPORT,
}


def summarize(app: App, trainer: Trainer) -> dict[str, Any]:
    """What `--json` prints: a row for the data and for each target, and the last log."""
    command = app.options.command
    split: Split = "test" if command == "test" else "val"
    callbacks = [each for each in trainer.callbacks if isinstance(each, DecisionDistanceCallback)]  # type: ignore[attr-defined]
    targets = {name: data for each in callbacks for name, data in each.targets.items()}
    callback, datasets = (callbacks or [app.watcher])[0], {_OWN: app.datamodule, **targets}
    measured = measure_datasets(trainer, callback, datasets, split, app.initial_predictor)
    own = measured.pop(_OWN)
    rows = [{"target": name, **row} for name, row in measured.items()]
    for row in rows:
        if own["instances"] and all(row[key] == own[key] for key in FIGURES):
            warnings.warn(
                f"The target {row['target']} scores exactly as the source does. Are its {split} "
                "rows the source's? A target keeps every setting that it does not change.",
                stacklevel=1,
            )
    return {
        "command": command,
        "split": split,
        "epochs": trainer.current_epoch if command == "fit" else epochs_done(app.checkpoint or {}),
        "loss": app.model.loss_name,
        "init_from": app.settings["model"].get("init_args", {}).get("init_from"),
        "learnt_from_sources": isinstance(app.datamodule, TransferDataModule),
        "label_scale": regret_scale(app.datamodule, app.model.problem),
        "source": own,
        "targets": rows,
        "transfer": None,
        "comparison": None,
        "metrics": {key: float(value) for key, value in sorted(trainer.callback_metrics.items())},
        "files": {"checkpoint": app.options.ckpt_path},
    }


def write_reports(result: dict[str, Any], app: App, trainer: Trainer, folder: Path) -> None:
    """Save the page of a run that had sources, and complete any W&B run."""
    figures = {}
    if result["transfer"] is not None:
        from ptotransfer.reporting.fit.figures import draw_all  # matplotlib is slow to import
        from ptotransfer.reporting.fit.page import transfer_page

        figures = draw_all(result)
        transfer_page(result, figures).save(folder / REPORT)
    for logger in trainer.loggers:
        if isinstance(logger, WandbLogger):
            from ptotransfer.reporting.fit.records import baselines, transfer_records

            last = max(trainer.global_step - 1, 0)
            for step in (0, last):  # the two ends of a level line
                logger.log_metrics(baselines(result), step)
            if result["transfer"] is not None:
                pictures = figures if app.watcher.pictures else {}
                logger.log_metrics(transfer_records(result, pictures), last)


def files_in(folder: Path) -> dict[str, Path]:
    """Those of a run's files that it wrote."""
    paths = {key: folder / name for key, name in _FILES.items()}
    return {key: path for key, path in paths.items() if path.is_file() or any(path.glob("*"))}
