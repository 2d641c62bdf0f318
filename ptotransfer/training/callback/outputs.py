"""Handing tables, pictures and artifacts to a trainer's loggers.

W&B and matplotlib are imported only once a logger needs them.
"""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import lightning.pytorch.loggers
import pytorch_lightning.loggers
import yaml

from ptotransfer.monitoring.measurement import Measurement
from ptotransfer.problems.base import DecisionProblem
from ptotransfer.training import lightning_internals as internals

_WANDB = (lightning.pytorch.loggers.WandbLogger, pytorch_lightning.loggers.WandbLogger)


class Outputs:
    """The loggers of one run, in its main process.

    Attributes:
        wandb: Those that write to W&B.
    """

    def __init__(self, trainer: Any, prefix: str) -> None:
        self._trainer, self._prefix = trainer, prefix
        self._loggers = trainer.loggers if trainer.is_global_zero else []
        self.wandb = [logger for logger in self._loggers if isinstance(logger, _WANDB)]

    def define_summaries(self, targets: Mapping[str, Any]) -> None:
        """Tell W&B how to summarise the curves, before any is logged."""
        for logger in self.wandb:
            prefix = internals.key_prefix(logger) + self._prefix
            _records().define_summaries(logger.experiment, targets, prefix)

    def log_scalars(self, measurements: Mapping[str, Measurement]) -> None:
        """Log the shares, baselines and means, which would crowd any other logger."""
        for logger in self.wandb:
            self._log(logger, _records().scalars(measurements))

    def log_tables(self, measurements: Mapping[str, Measurement]) -> None:
        """Log the tables of targets and of pairs."""
        for logger in self.wandb:
            self._log(logger, _records().tables(measurements))

    def log_pictures(
        self,
        measurements: Mapping[str, Measurement],
        history: Mapping[int, Any],
        problem: DecisionProblem,
    ) -> None:
        """Log the pictures to W&B, and save them beside every log that has a folder."""
        folders = set(self._folders())
        if not (folders or self.wandb):
            return
        from ptotransfer.reporting.run.pictures import draw_pictures, save_picture

        pictures = list(draw_pictures(measurements, history, problem))
        for logger in self.wandb:
            self._log(logger, _records().images(pictures))
        for folder in folders:
            for picture in pictures:
                save_picture(picture, folder / "pictures", self._prefix)

    def log_artifacts(self, results: object, settings: Mapping[str, Any]) -> None:
        """Log the config and, unless the logger does that itself, the checkpoint."""
        for logger in self.wandb:
            checkpoint = None if internals.uploads_checkpoints(logger) else self._checkpoint()
            _records().log_artifacts(logger.experiment, checkpoint, self._config(settings), results)

    def _log(self, logger: Any, values: Mapping[str, Any]) -> None:
        # The step at which Lightning logs the curves. It counts a batch once validation is over.
        batches = internals.logging_step(self._trainer)
        step = batches if self._trainer.validating else max(batches - 1, 0)
        logger.log_metrics({self._prefix + key: value for key, value in values.items()}, step)

    def _folders(self) -> Iterator[Path]:
        folders = (str(logger.log_dir or "") for logger in self._loggers)
        return (Path(folder) for folder in folders if folder and "://" not in folder)

    def _checkpoint(self) -> Path | None:
        paths = (
            getattr(callback, name, None)
            for name in ("best_model_path", "last_model_path")
            for callback in self._trainer.checkpoint_callbacks
        )
        return next((Path(path) for path in paths if path and Path(path).is_file()), None)

    def _config(self, settings: Mapping[str, Any]) -> str:
        """The config that a command line saved, or else the hyperparameters and ``settings``."""
        for folder in self._folders():
            if (saved := folder / "config.yaml").is_file():
                return saved.read_text(encoding="utf-8")
        for callback in self._trainer.callbacks:
            if hasattr(callback, "config_filename"):  # LightningCLI's, under either package name
                return callback.parser.dump(callback.config)
        hyperparameters = self._trainer.lightning_module.hparams
        config = {"model": _described(hyperparameters), "distance": _described(settings)}
        return yaml.safe_dump(config, sort_keys=False, allow_unicode=True)


def _described(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {str(key): _described(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_described(each) for each in value]
    return value if type(value) in (bool, int, float, str, type(None)) else str(value)


def _records() -> Any:
    from ptotransfer.reporting.run import records

    return records
