"""The folder of a run, and the logger and callback that keep its files up to date."""

import csv
import io
import re
import unicodedata
import warnings
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from lightning.pytorch.callbacks import ModelCheckpoint
from lightning.pytorch.loggers import Logger
from lightning.pytorch.utilities import rank_zero_only

from ptotransfer.errors import InputError
from ptotransfer.files import write_text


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
            f"Cannot make a run folder in {root}: {error.strerror}.",
            argument="default_root_dir",
            remedy="Name another as the trainer's default_root_dir.",
        ) from error


class MetricsFile(Logger):
    """`metrics.csv`, with one row for each step at which anything was logged.

    Lightning's own CSV logger parts an epoch over several rows, and a kill can cut its file.
    Windows cannot replace a file that a spreadsheet has open, and the rows then wait in memory.
    """

    save_dir = name = version = log_dir = ""  # properties of a Logger

    def __init__(self, path: Path) -> None:
        super().__init__()
        self.path, folder = path, path.parent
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
        try:
            self._write(self.path)
            self._locked = False
        except PermissionError:
            if not self.path.exists():
                raise
            if not self._locked:
                warnings.warn(
                    f"{self.path} cannot be replaced. If a program has it open, close it: "
                    "training goes on, and the file will catch up.",
                    stacklevel=1,
                )
            self._locked = True

    @rank_zero_only
    def finalize(self, status: str) -> None:
        self.save()
        if self._locked:
            with suppress(PermissionError):  # the folder itself, of which the checkpoint tells
                self._write(spare := self.path.with_stem(f"{self.path.stem}-complete"))
                warnings.warn(f"{self.path} is still open. All rows are in {spare}.", stacklevel=1)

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

    def __init__(self, path: Path) -> None:
        super().__init__(
            path.parent,
            path.stem,
            save_on_train_epoch_end=True,
            enable_version_counter=False,
        )

    def state_dict(self) -> dict[str, Any]:
        """Nothing, since a resumed run has a folder of its own."""
        return {}
