"""What a run leaves behind and shows: its folder, `metrics.csv`, `last.ckpt` and a progress bar."""

import csv
import io
import math
import re
import shutil
import sys
import unicodedata
import warnings
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from lightning.pytorch import LightningModule, Trainer
from lightning.pytorch.callbacks import Callback, ModelCheckpoint, ProgressBar
from lightning.pytorch.loggers import Logger
from lightning.pytorch.utilities import rank_zero_only
from tqdm import tqdm

from ptotransfer.cli.lightning.configs import Config, write_config
from ptotransfer.cli.lightning.options import CHECKPOINT, CONFIG, METRICS
from ptotransfer.errors import InputError
from ptotransfer.files import write_text
from ptotransfer.reporting.text import number


def new_folder(root: Path, name: str) -> Path:
    """Make ``root/name-N``, numbered after the others. Runs that start together get one each."""
    name = re.sub(r"[^\w.-]+", "-", unicodedata.normalize("NFC", name))
    try:
        root.mkdir(parents=True, exist_ok=True)
        taken = (re.fullmatch(rf"{re.escape(name)}-(\d+)", each.name) for each in root.iterdir())
        index = max((int(found[1]) for found in taken if found), default=0)
        while True:
            index += 1
            with suppress(FileExistsError):
                (folder := root / f"{name}-{index}").mkdir()
                return folder
    except OSError as error:
        raise InputError(
            f"Cannot make a run folder in {root}: {error.strerror}. "
            "Name another with --trainer.default_root_dir FOLDER."
        ) from error


class MetricsFile(Logger):
    """`metrics.csv`, with one row for each step at which anything was logged.

    Lightning's own CSV logger parts an epoch over several rows, and a kill can cut its file.
    Windows cannot replace a file that a spreadsheet has open, and the rows then wait in memory.
    """

    save_dir = name = version = log_dir = ""  # properties of a Logger

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.save_dir, self.name, self.log_dir = str(folder.parent), folder.name, str(folder)
        self._rows: dict[object, dict[str, object]] = {}
        self._locked = False

    def log_hyperparams(self, params: Any, *args: Any, **kwargs: Any) -> None:
        """They are in `config.yaml`."""

    @rank_zero_only
    def log_metrics(self, metrics: Mapping[str, float], step: int | None = None) -> None:
        self._rows.setdefault(step, {"step": step}).update(metrics)

    @rank_zero_only
    def save(self) -> None:
        path = Path(self.log_dir, METRICS)
        try:
            self._write(path)
            self._locked = False
        except PermissionError:
            if not path.exists():
                raise
            if not self._locked:
                warnings.warn(
                    f"{path} cannot be replaced. If a program has it open, close it: training "
                    "goes on, and the file will catch up.",
                    stacklevel=1,
                )
            self._locked = True

    @rank_zero_only
    def finalize(self, status: str) -> None:
        self.save()
        if self._locked:
            with suppress(PermissionError):  # the folder itself, of which the checkpoint tells
                self._write(spare := Path(self.log_dir, METRICS).with_stem("metrics-complete"))
                warnings.warn(f"{METRICS} is still open, so all rows are in {spare}.", stacklevel=1)

    def _write(self, path: Path) -> None:
        if not self._rows:
            return
        logged = {key for row in self._rows.values() for key in row} - {"epoch", "step"}
        text = io.StringIO()
        writer = csv.DictWriter(text, ["epoch", "step", *sorted(logged)], lineterminator="\n")
        writer.writeheader()
        writer.writerows(self._rows.values())
        write_text(path, text.getvalue())


class LastCheckpoint(ModelCheckpoint):
    """Replaces the run's one checkpoint after every epoch."""

    def __init__(self, folder: Path) -> None:
        super().__init__(
            folder,
            Path(CHECKPOINT).stem,
            save_on_train_epoch_end=True,
            enable_version_counter=False,
        )

    def state_dict(self) -> dict[str, Any]:
        """Nothing, since a resumed run has a folder of its own."""
        return {}


class ConfigFile(Callback):
    """Writes `config.yaml`, and gives the same settings to the other loggers."""

    def __init__(self, settings: Config) -> None:
        self.settings = settings

    @rank_zero_only
    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        metrics, *others = trainer.loggers
        write_config(self.settings, Path(str(metrics.log_dir), CONFIG))
        for logger in others:
            logger.log_hyperparams(self.settings)


class RunBar(ProgressBar):
    """One bar for the whole run, on standard error. Lightning's start again at every epoch."""

    def __init__(self) -> None:
        super().__init__()
        self._enabled = True
        self._bar = tqdm(disable=True)

    def disable(self) -> None:
        self._enabled = False

    def enable(self) -> None:
        self._enabled = True

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        columns, lines = shutil.get_terminal_size()  # tqdm draws nothing on a terminal of no size
        steps = trainer.estimated_stepping_batches
        self._bar = tqdm(
            desc="Training",
            total=steps if 0 < steps < math.inf else None,
            initial=trainer.global_step,
            disable=not self._enabled,
            mininterval=0.1 if sys.stderr.isatty() else 5.0,
            smoothing=0,
            ncols=columns,
            nrows=lines,
            bar_format="{l_bar}{bar:20}| {elapsed}<{remaining}{postfix}",
        )

    def on_train_batch_end(self, trainer: Trainer, *args: Any, **kwargs: Any) -> None:
        self._bar.update(trainer.global_step - self._bar.n)

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        regret = trainer.callback_metrics.get("val/regret")
        score = "" if regret is None else f", regret {number(float(regret))}"
        self._bar.set_postfix_str(f"epoch {trainer.current_epoch + 1}{score}", refresh=False)

    def on_train_end(self, *args: Any, **kwargs: Any) -> None:
        self._bar.close()

    on_exception = on_train_end
