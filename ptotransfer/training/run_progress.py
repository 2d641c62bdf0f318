"""Following a run from its first epoch to its last: a bar, and the curve of its regret."""

import math
import shutil
import sys
from typing import Any

from lightning.pytorch import LightningModule, Trainer
from lightning.pytorch.callbacks import Callback, ProgressBar
from tqdm import tqdm

from ptotransfer.reporting.text import number


class ValidationCurve(Callback):
    """Keeps ``val/regret`` by epoch in ``regrets``, if the module logs it."""

    def __init__(self) -> None:
        self.regrets: dict[int, float] = {}

    def on_validation_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        regret = trainer.callback_metrics.get("val/regret")
        if regret is not None and not trainer.sanity_checking:
            self.regrets[trainer.current_epoch] = float(regret)


class RunBar(ProgressBar):
    """One bar for the whole run, on standard error. Lightning's start again at every epoch."""

    def __init__(self, description: str = "Training") -> None:
        super().__init__()
        self.description = description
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
            total=steps if 0 < steps < math.inf else None,
            initial=trainer.global_step,
            disable=not self._enabled,
            mininterval=0.1 if sys.stderr.isatty() else 5.0,
            smoothing=0,
            ncols=columns,
            nrows=lines,
            bar_format=f"{self.description + ':':<14}{{percentage:3.0f}}%|{{bar:14}}| "
            "{elapsed}<{remaining}{postfix}",
        )

    def on_train_batch_end(self, trainer: Trainer, *args: Any, **kwargs: Any) -> None:
        self._bar.update(trainer.global_step - self._bar.n)

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        regret = trainer.callback_metrics.get("val/regret")
        score = "" if regret is None else f", val/regret {number(float(regret))}"
        self._bar.set_postfix_str(f"epoch {trainer.current_epoch + 1}{score}", refresh=False)

    def on_train_end(self, *args: Any, **kwargs: Any) -> None:
        self._bar.close()

    on_exception = on_train_end
