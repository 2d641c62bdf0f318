"""What `DecisionDistanceCallback` adds to an epoch of the Warcraft ResNet, after the first.

Every time comes from one run, on one thread, so the callback is compared with the very epochs that
it sits in. Times are the process's CPU time, which other programs do not inflate.
"""

import logging
import time
import warnings
from collections import defaultdict
from collections.abc import Callable
from statistics import median
from typing import Any
from unittest.mock import patch

import lightning

import ptotransfer as pto
from benchmarks.harness import Row, duration
from ptotransfer.arrays import using_threads
from ptotransfer.monitoring.measurement import MonitoredTarget
from ptotransfer.training.callback.probe import Probe


class _Clock(lightning.Callback):
    """Times each epoch, and within it the methods that `timed` wraps."""

    def __init__(self) -> None:
        self.epochs: list[dict[str, float]] = [defaultdict(float)]  # the first is the start

    def on_train_epoch_start(self, *arguments: Any) -> None:
        self.epochs.append(defaultdict(float, epoch=-time.process_time()))

    def on_train_epoch_end(self, *arguments: Any) -> None:
        self.epochs[-1]["epoch"] += time.process_time()

    def timed(self, owner: type, method: str, part: str) -> Any:
        original: Callable[..., Any] = getattr(owner, method)

        def wrapper(*arguments: Any) -> Any:
            start = time.process_time()
            result = original(*arguments)
            self.epochs[-1][part] += time.process_time() - start
            return result

        return patch.object(owner, method, wrapper)


def run(quick: bool) -> list[Row]:
    return [*_rows(quick, labelled=True), *([] if quick else _rows(quick, labelled=False))]


def _rows(quick: bool, *, labelled: bool) -> list[Row]:
    maps, watched, epochs = (70, 10, 2) if quick else (1000, 100, 4)
    target = pto.WarcraftDataModule(shift_seed=1, val_size=watched, seed=1)
    target = target.instances("val") if labelled else target.instances("val").features
    callback, clock = pto.DecisionDistanceCallback({"shifted": target}), _Clock()
    logging.getLogger("lightning.pytorch.utilities.rank_zero").setLevel(logging.ERROR)
    with (
        using_threads(1),
        warnings.catch_warnings(action="ignore"),
        clock.timed(type(callback), "on_train_start", "start"),
        clock.timed(type(callback), "on_validation_epoch_end", "all"),
        clock.timed(Probe, "predict", "prediction"),
        clock.timed(MonitoredTarget, "measure", "transport"),
    ):
        data = pto.WarcraftDataModule(train_size=maps, val_size=watched)
        data.instances("train"), data.instances("val")  # generating maps is not the callback's
        lightning.Trainer(
            accelerator="cpu",
            max_epochs=epochs,
            callbacks=[callback, clock],
            logger=False,
            enable_checkpointing=False,
            enable_progress_bar=False,
            enable_model_summary=False,
        ).fit(pto.WarcraftModule(network="resnet", seed=0), data)
    last = callback.results[0]["regret" if labelled else "estimated_regret"]
    assert last > 0, "a failed measurement would look fast"
    later = clock.epochs[2:]
    alone = median(epoch["epoch"] - epoch["all"] for epoch in later)

    def row(work: str, seconds: float) -> Row:
        peer = f"{duration(alone)} (an epoch without it)"
        return Row(work, duration(seconds), peer, f"{seconds / alone:+.1%}")

    def each(part: str) -> float:
        return median(epoch[part] for epoch in later)

    kind = f"a target of {watched}" + ("" if labelled else " without labels")
    return [
        row(f"Callback, each epoch: ResNet, {maps:,} maps, {kind}", each("all")),
        row("… of which prediction", each("prediction")),
        row("… of which decisions and transport", each("transport")),
        row("Callback, once before the first epoch", clock.epochs[0]["start"]),
    ]
