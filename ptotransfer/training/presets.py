"""`DecisionFocusedModule` for each shipped task, built from plain arguments.

Arguments that a preset does not describe are those of `DecisionFocusedModule`.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal, TypeVar

import torch

from ptotransfer.errors import InputError, check_count, unknown_name
from ptotransfer.instances import Instances
from ptotransfer.models.grids import GridCNN, GridResNet
from ptotransfer.models.predictors import MLP, mirrored_starts
from ptotransfer.problems.base import DecisionProblem
from ptotransfer.problems.inventory import Inventory
from ptotransfer.problems.newsvendor import Newsvendor
from ptotransfer.problems.shortest_path import ShortestPath
from ptotransfer.problems.topk import TopK
from ptotransfer.training.module import DecisionFocusedModule
from ptotransfer.training.optimizers import OptimizerName

P = TypeVar("P", bound=DecisionProblem)

_NETWORKS = {"resnet": (GridResNet, 5e-4), "cnn": (GridCNN, 0.01)}


class TopKModule(DecisionFocusedModule):
    """Score each item by one linear model, trained through the entropic Top-K layer.

    The loss has local optima, so several starts train side by side, and the one with the least
    validation regret predicts. With one feature only the slope's sign matters, so the better of two
    mirrored starts is already the best linear model, and its regret stays flat in training.

    Args:
        problem: A `TopK`, by default of one item.
        features: Features of an item.
        hidden: Widths of hidden layers, if the model is not to be linear.
        starts: How many starts, in pairs that begin with opposite rankings.
        seed: Seed of the first weights. By default they come from torch's global generator.
    """

    def __init__(
        self,
        problem: DecisionProblem | None = None,
        *,
        features: int = 1,
        hidden: Sequence[int] = (),
        starts: int = 2,
        loss: str = "entropic_topk",
        loss_args: dict[str, Any] | None = None,
        mse_weight: float = 0.0,
        optimizer: OptimizerName = "adam",
        learning_rate: float = 0.05,
        weight_decay: float = 0.0,
        milestones: Sequence[float] = (),
        init_from: str | Path | None = None,
        frozen: Sequence[str] = (),
        seed: int | None = None,
    ) -> None:
        problem = _of_kind(problem, TopK)
        with _seeded(seed):
            predictor = mirrored_starts(lambda: MLP(features, 1, hidden, per_item=True), starts)
        super().__init__(
            predictor,
            problem,
            loss,
            loss_args=loss_args,
            mse_weight=mse_weight,
            optimizer=optimizer,
            learning_rate=learning_rate,
            weight_decay=weight_decay,
            milestones=milestones,
            init_from=init_from,
            frozen=frozen,
        )


class WarcraftModule(DecisionFocusedModule):
    """Read the cost of each cell from a picture of the map, trained by SPO+.

    The defaults are the paper's, which trains for 60 epochs in batches of 70.

    Args:
        problem: A `ShortestPath`, by default without a length weight.
        network: resnet for ResNet-18 cut after its first stage, or cnn for a small network that
            suits a CPU.
        learning_rate: The rate at the start: by default 0.0005 for resnet and 0.01 for cnn.
        seed: Seed of the first weights. By default they come from torch's global generator.
    """

    def __init__(
        self,
        problem: DecisionProblem | None = None,
        *,
        network: Literal["resnet", "cnn"] = "resnet",
        loss: str = "SPOPlus",
        loss_args: dict[str, Any] | None = None,
        mse_weight: float = 0.0,
        optimizer: OptimizerName = "adam",
        learning_rate: float | None = None,
        weight_decay: float = 0.0,
        milestones: Sequence[float] = (0.6, 0.8),
        init_from: str | Path | None = None,
        frozen: Sequence[str] = (),
        seed: int | None = None,
    ) -> None:
        problem = _of_kind(problem, ShortestPath)
        if network not in _NETWORKS:
            raise unknown_name("network", network, _NETWORKS)
        build, usual_rate = _NETWORKS[network]
        learning_rate = usual_rate if learning_rate is None else learning_rate
        with _seeded(seed):
            predictor = build()
        super().__init__(
            predictor,
            problem,
            loss,
            loss_args=loss_args,
            mse_weight=mse_weight,
            optimizer=optimizer,
            learning_rate=learning_rate,
            weight_decay=weight_decay,
            milestones=milestones,
            init_from=init_from,
            frozen=frozen,
        )


class InventoryModule(DecisionFocusedModule):
    """Predict the probability of each demand level, trained through the inventory layer.

    The layer has no gradient where the order is 0 or sits on a demand level, and under the paper's
    constants an untrained model orders 0 everywhere. ``mse_weight`` is what gets it moving.

    The generated labels are exact probabilities, which a hidden layer can fit, so plain mse does as
    well here. Training on regret pays where the model cannot fit them, as with ``hidden=[]``.

    Args:
        problem: An `Inventory`, by default with the paper's constants.
        features: Features of an instance.
        hidden: Widths of the hidden layers before the softmax.
        seed: Seed of the first weights. By default they come from torch's global generator.
    """

    def __init__(
        self,
        problem: DecisionProblem | None = None,
        *,
        features: int = 2,
        hidden: Sequence[int] = (32,),
        loss: str = "regret",
        loss_args: dict[str, Any] | None = None,
        mse_weight: float = 100.0,
        optimizer: OptimizerName = "adam",
        learning_rate: float = 0.02,
        weight_decay: float = 0.0,
        milestones: Sequence[float] = (),
        init_from: str | Path | None = None,
        frozen: Sequence[str] = (),
        seed: int | None = None,
    ) -> None:
        problem = _of_kind(problem, Inventory)
        with _seeded(seed):
            predictor = MLP(features, len(problem.demands), hidden, output="softmax")
        super().__init__(
            predictor,
            problem,
            loss,
            loss_args=loss_args,
            mse_weight=mse_weight,
            optimizer=optimizer,
            learning_rate=learning_rate,
            weight_decay=weight_decay,
            milestones=milestones,
            init_from=init_from,
            frozen=frozen,
        )


class NewsvendorModule(DecisionFocusedModule):
    """Predict the order by a linear model, trained on its cost.

    Args:
        problem: A `Newsvendor`.
        features: Features of an instance. The bakery's have 13.
        products: Products ordered at once.
        hidden: Widths of hidden layers, if the model is not to be linear.
        seed: Seed of the first weights. By default they come from torch's global generator.
    """

    def __init__(
        self,
        problem: DecisionProblem,
        *,
        features: int = 13,
        products: int = 1,
        hidden: Sequence[int] = (),
        loss: str = "newsvendor_cost",
        loss_args: dict[str, Any] | None = None,
        mse_weight: float = 0.0,
        optimizer: OptimizerName = "adam",
        learning_rate: float = 0.03,
        weight_decay: float = 0.0,
        milestones: Sequence[float] = (0.6, 0.8),
        init_from: str | Path | None = None,
        frozen: Sequence[str] = (),
        seed: int | None = None,
    ) -> None:
        problem = _of_kind(problem, Newsvendor)
        with _seeded(seed):
            predictor = MLP(features, products, hidden)
        super().__init__(
            predictor,
            problem,
            loss,
            loss_args=loss_args,
            mse_weight=mse_weight,
            optimizer=optimizer,
            learning_rate=learning_rate,
            weight_decay=weight_decay,
            milestones=milestones,
            init_from=init_from,
            frozen=frozen,
        )


def preset_widths(rows: Instances, *, per_item: bool) -> dict[str, int]:
    """The ``features`` of a row, or of an item, and the ``products`` that a preset must have."""
    if rows.labels is None:
        raise InputError("The training rows have no labels.", remedy="Give them.")
    if per_item and rows.features.shape[:2] != rows.labels.shape:
        raise InputError(
            f"TopKModule needs features (n, items, width) and labels (n, items), not {rows!r}.",
            remedy="Give a table its instance and item, or give such arrays to "
            "InstancesDataModule.",
        )
    features = rows.features.shape[2 if per_item else 1 :].numel()
    return {"features": features, "products": rows.labels[0].numel()}


def _of_kind(problem: DecisionProblem | None, kind: type[P]) -> P:
    if problem is None and kind is not Newsvendor:  # whose costs have no default
        return kind()
    if not isinstance(problem, kind):
        raise InputError(
            f"This model is built for a {kind.__name__}, and its problem is {problem!r}. "
            "Change the problem, or use DecisionFocusedModule with a predictor of your own."
        )
    return problem


@contextmanager
def _seeded(seed: int | None) -> Iterator[None]:
    with torch.random.fork_rng(devices=[], enabled=seed is not None):
        if seed is not None:
            torch.default_generator.manual_seed(check_count(seed, "seed", minimum=0))
        yield
