"""The job that trains a model and measures its regret in the target."""

import random
import signal
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from lightning.pytorch import LightningModule, Trainer
from lightning.pytorch.plugins.environments import LightningEnvironment
from lightning.pytorch.utilities.model_helpers import is_overridden
from lightning.pytorch.utilities.seed import isolate_rng

from ptotransfer.arrays import using_threads
from ptotransfer.errors import InputError
from ptotransfer.experiments.study.building import Rows, build, build_problem
from ptotransfer.instances import Instances
from ptotransfer.jobs.job import stored_as
from ptotransfer.models.prediction import predict_labels
from ptotransfer.problems.base import DecisionProblem
from ptotransfer.specs import Spec
from ptotransfer.training.data.instances import InstancesDataModule
from ptotransfer.training.quiet import quiet

_BATCH_HOOKS = ("on_before_batch_transfer", "on_after_batch_transfer")
"""Where Lightning projects change a batch on its way to a step, in the order of their calls."""


@stored_as("train")
def train(
    *,
    problem: Spec,
    source: Mapping[str, Rows | None],
    target: Mapping[str, Any],
    training: Mapping[str, Any],
    fine_tuning: Mapping[str, Any] | None,
    seed: int,
    threads: int,
) -> dict[str, Any]:
    """Train on ``source``, test on ``target``, and then fine-tune on it and test again.

    Args:
        problem: What the predictions are for.
        source: The ``train`` rows, and the ``val`` rows if there are any.
        target: The same, and the ``test`` rows, which no training sees.
        training: The ``model``, ``epochs``, ``batch_size`` and ``trainer`` settings.
        fine_tuning: The same for the second training, if there is one.
        seed: Of the first weights, the shuffling and whatever else is drawn.
        threads: How many torch may use.

    Returns:
        The mean regrets ``zero_shot`` and ``fine_tuned`` on the test rows, and ``validation`` on
        the target's training rows. Also the zero-shot model's ``weights``, and its ``prediction``
        for the first test row.
    """
    solver, test = build_problem(problem), Instances(**target["test"])
    with using_threads(threads), seeded(seed):
        module = _fit(build_module(training["model"], solver), source, training, seed)
        weights = {name: _array(each) for name, each in module.state_dict().items()}
        result = {
            "zero_shot": _regret(module, solver, test),
            "validation": _regret(module, solver, Instances(**target["train"])),
            "prediction": _array(_predict(module, test.take(slice(1)))[0]),
            "weights": weights,
        }
        if fine_tuning is not None:
            tuned = build_module(fine_tuning["model"], solver, weights)
            result["fine_tuned"] = _regret(_fit(tuned, target, fine_tuning, seed), solver, test)
    return result


def build_module(
    spec: Spec, problem: DecisionProblem, weights: Mapping[str, np.ndarray] | None = None
) -> LightningModule:
    """The module, given the problem if it takes one."""
    module = build(spec, LightningModule, problem=problem)
    for hook in _BATCH_HOOKS:
        if is_overridden(hook, module):
            raise InputError(
                f"{spec['class_path']} changes its batches in {hook}, which predictions would "
                "skip. Move that work into forward, training_step or the data module."
            )
    if weights is not None:
        module.load_state_dict({name: torch.tensor(each) for name, each in weights.items()})
    return module


def build_trainer(stage: Mapping[str, Any], *, validate: bool = True) -> Trainer:
    """A trainer that writes and prints nothing, and validates once, at the end."""
    settings = {
        "max_epochs": stage["epochs"],
        "check_val_every_n_epoch": stage["epochs"],
        "limit_val_batches": None if validate else 0,
        "num_sanity_val_steps": 0,
        "devices": 1,
        "logger": False,
        "enable_checkpointing": False,
        "enable_model_summary": False,
        "enable_progress_bar": False,
    }
    spec = {"class_path": "lightning.pytorch.Trainer", "init_args": settings | stage["trainer"]}
    with quiet():  # under SLURM, a job is still no rank of a distributed run
        return build(spec, Trainer, plugins=[LightningEnvironment()])


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed the global generators inside the block alone."""
    with isolate_rng():
        random.seed(seed)
        np.random.seed(seed % 2**32)  # noqa: NPY002
        torch.manual_seed(seed)
        yield


def _fit(
    module: LightningModule, rows: Mapping[str, Any], stage: Mapping[str, Any], seed: int
) -> LightningModule:
    val = rows["val"] and Instances(**rows["val"])
    data = InstancesDataModule(
        Instances(**rows["train"]), val=val, batch_size=stage["batch_size"], seed=seed
    )
    # Lightning warns a module with no validation step about a data module's validation loader.
    batches = data if is_overridden("validation_step", module) else data.train_dataloader()
    on_interrupt = signal.getsignal(signal.SIGINT)
    try:
        with quiet():
            build_trainer(stage, validate=val is not None).fit(module, batches)
    except SystemExit as stop:  # how Lightning answers Ctrl-C, and SIGTERM with a status of 0
        signal.signal(signal.SIGINT, on_interrupt)  # Lightning leaves it ignored
        raise KeyboardInterrupt from stop
    return module.eval()


def _predict(module: LightningModule, rows: Instances) -> torch.Tensor:
    assert rows.labels is not None
    name = f"{type(module).__name__}.forward"
    remedy = "A study needs one tensor of predicted labels."
    return predict_labels(module, rows.features, rows.labels.shape[1:], name=name, remedy=remedy)


def _regret(module: LightningModule, problem: DecisionProblem, rows: Instances) -> float:
    assert rows.labels is not None
    regrets = problem.regret(_predict(module, rows), rows.labels.double(), context=rows.context)
    return float(np.average(regrets.numpy(force=True), weights=rows.masses))


def _array(values: torch.Tensor) -> np.ndarray:
    """NumPy has no bfloat16."""
    return (values.float() if values.dtype == torch.bfloat16 else values).numpy(force=True)
