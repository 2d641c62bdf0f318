"""How `NetworkLearner` trains: short, silent runs of the module that `fit` trains."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch
from lightning.pytorch import Callback, Trainer
from lightning.pytorch.plugins.environments import LightningEnvironment
from torch import Tensor, nn

from ptotransfer.errors import option
from ptotransfer.learners.base import Rows
from ptotransfer.learners.default_network import DefaultNetwork
from ptotransfer.models.isolation import own_randomness
from ptotransfer.models.losses.direct import squared_error
from ptotransfer.models.prediction import predict_labels
from ptotransfer.problems.base import DecisionProblem
from ptotransfer.training.data.base import Split, SplitDataModule
from ptotransfer.training.data.instances import InstancesDataModule
from ptotransfer.training.data.transfer import TransferDataModule
from ptotransfer.training.finetuning import FineTuning
from ptotransfer.training.module import DecisionFocusedModule
from ptotransfer.training.quiet import interruptible, quiet

_BATCH_SIZE = 64
_RATE, _RATE_IF_LARGE, _LARGE = 0.01, 0.001, 100_000
_PASSES, _FEWEST_STEPS, _MOST_STEPS = 20, 150, 1000
_WARM_STEPS = 40
_FEWEST_STEPS_OF_A_USERS = 350
"""Ours starts at the labels' level, and a user's has yet to get there."""

_TRANSFER_EPOCHS, _TRANSFER_BATCHES = 8, 6
_ROWS_TO_BALANCE = 64


def train(network: nn.Module, problem: DecisionProblem, rows: Rows, seed: int, warm: bool) -> None:
    """Train ``network`` in place. A ``warm`` one has learnt from like rows, and needs few steps."""
    batches = math.ceil(len(rows) / _BATCH_SIZE)
    ours = isinstance(network, DefaultNetwork)
    fewest = _FEWEST_STEPS if ours else _FEWEST_STEPS_OF_A_USERS
    steps = _WARM_STEPS if warm else min(max(_PASSES * batches, fewest), _MOST_STEPS)
    data = _RowsDataModule(rows, seed)
    # Epochs of a few steps let the rate fall on time, however many rows there are.
    each = min(batches, math.ceil(steps / 10))
    _fit(network, problem, rows, data, seed, max_epochs=steps // each, limit_train_batches=each)
    if not (warm or ours) and _far_behind_a_constant(network, problem, rows):
        warnings.warn(
            "After training, your module still has twice the regret of a constant decision. "
            f"Standardise its features, and give {option('scale_labels', True)} if the labels are "
            "far from 1.",
            stacklevel=2,
        )


def transfer(
    network: nn.Module,
    problem: DecisionProblem,
    sources: Sequence[tuple[Rows, float]],
    target: Rows,
    seed: int,
) -> None:
    """Train ``network`` in place on sources by their weights, and then fine-tune it."""
    at_level = [Rows.concat([rows], target.scale) for rows, _ in sources]
    data = TransferDataModule(
        {str(i): _RowsDataModule(rows, seed) for i, rows in enumerate(at_level)},
        _RowsDataModule(target, seed),
        problem,
        weights={str(i): weight for i, (_, weight) in enumerate(sources)},
        epoch_size=_TRANSFER_BATCHES * _BATCH_SIZE,
        batch_size=_BATCH_SIZE,
        seed=seed,
    )
    _fit(network, problem, target, data, seed, [FineTuning()], max_epochs=_TRANSFER_EPOCHS)


class _RowsDataModule(InstancesDataModule):
    """Serves labels over their scale, which the module multiplies back in to solve the problem."""

    def __init__(self, rows: Rows, seed: int) -> None:
        scaled = replace(rows, labels=rows.scaled_labels).instances()
        # Batches of even sizes, since BatchNorm fails on a last one of a single row.
        size = math.ceil(len(rows) / math.ceil(len(rows) / _BATCH_SIZE))
        super().__init__(scaled, batch_size=size + (len(rows) % size == 1), seed=seed)
        self.scale = rows.scale

    def label_scale(self, split: Split) -> float:
        return self.scale


class _Reshaped(nn.Module):
    """A user's network may give its labels flat, or without an axis of length 1."""

    def __init__(self, network: nn.Module, shape: tuple[int, ...]) -> None:
        super().__init__()
        self.network, self.shape = network, shape

    def forward(self, features: Tensor) -> Tensor:
        return self.network(features).reshape(len(features), *self.shape)


def _fit(
    network: nn.Module,
    problem: DecisionProblem,
    rows: Rows,
    data: SplitDataModule,
    seed: int,
    callbacks: Sequence[Callback] = (),
    **limits: Any,
) -> None:
    with quiet(), own_randomness(seed, torch.device("cpu")), torch.inference_mode(False):
        size = sum(weights.numel() for weights in network.parameters())
        module = DecisionFocusedModule(
            _Reshaped(network.train(), rows.labels.shape[1:]),
            problem,
            "auto",
            mse_weight=_mse_weight(network, problem, rows),
            learning_rate=_RATE if size < _LARGE else _RATE_IF_LARGE,
            milestones=(0.6,),
        )
        trainer = Trainer(
            accelerator="auto" if rows.features.ndim > 3 else "cpu",  # only images repay a GPU
            devices=1,
            plugins=[LightningEnvironment()],  # one process, even inside a cluster's job
            barebones=True,
            callbacks=list(callbacks),
            limit_val_batches=0,
            **limits,
        )
        with torch.enable_grad(), interruptible():
            trainer.fit(module, data)


def _far_behind_a_constant(network: nn.Module, problem: DecisionProblem, rows: Rows) -> bool:
    some = _spread_over(rows)
    labels, context = torch.tensor(some.labels, dtype=torch.float64), dict(some.context) or None
    predicted = rows.scale * predict_labels(network, some.instances().features, labels.shape[1:])
    constant = labels.mean(dim=0).expand_as(labels)
    own, plain = (problem.regret(p, labels, context=context).mean() for p in (predicted, constant))
    return bool(own > 2 * plain > 0)


def _spread_over(rows: Rows) -> Rows:
    return rows.take(slice(None, None, max(1, len(rows) // _ROWS_TO_BALANCE)))


def _mse_weight(network: nn.Module, problem: DecisionProblem, rows: Rows) -> float:
    """The weight at which squared error and regret count alike for a constant prediction.

    Few rows' decisions say less than their labels do. But where the best prediction is not the
    mean, as for a newsvendor, squared error would pull it away, and gets no weight.
    """
    probabilities = isinstance(network, DefaultNetwork) and network.output == "softmax"
    if not (problem.linear or probabilities):
        return 0.0
    some = _spread_over(rows)
    labels = torch.tensor(some.labels, dtype=torch.float64)
    constant = labels.mean(dim=0).expand_as(labels)
    regret = problem.regret(constant, labels, context=dict(some.context) or None).mean()
    error = squared_error(constant, labels).mean()
    return float(regret / error * rows.scale) if regret > 0 else 1.0
