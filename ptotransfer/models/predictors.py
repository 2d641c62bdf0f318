"""Networks from features to predicted labels."""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Literal

import torch
from torch import Tensor, nn

from ptotransfer.errors import InputError, check_count, unknown_name

Output = Literal["linear", "softmax", "softplus"]

_OUTPUTS: dict[str, Callable[[], nn.Module]] = {
    "linear": nn.Identity,
    "softmax": lambda: nn.Softmax(dim=-1),
    "softplus": nn.Softplus,
}


class Predictor(nn.Module):
    """A network that a checkpoint may rebuild: it keeps its plain arguments as attributes.

    Any other ``nn.Module`` trains just as well, but has to be passed in again to be loaded.
    """


class MLP(Predictor):
    """A multilayer perceptron with ReLUs, which without hidden layers is a linear model.

    Args:
        features: Values in an instance's features, or in one item's with ``per_item``.
        labels: Values in an instance's labels, or their shape.
        hidden: The width of each hidden layer.
        output: ``"softmax"`` gives probabilities, and ``"softplus"`` positive values.
        per_item: Score every item by one shared network: ``(n, items, features)`` to
            ``(n, items)``.

    Examples:
        >>> MLP(features=5, labels=(3, 4), hidden=[16])(torch.ones(2, 5)).shape
        torch.Size([2, 3, 4])
    """

    def __init__(
        self,
        features: int,
        labels: int | Sequence[int] = 1,
        hidden: Sequence[int] = (),
        output: Output = "linear",
        per_item: bool = False,
    ) -> None:
        super().__init__()
        if output not in _OUTPUTS:
            raise unknown_name("output", output, _OUTPUTS)
        shape = labels if isinstance(labels, Sequence) else [labels]
        self.features = check_count(features, "features")
        self.labels = [check_count(size, "labels") for size in shape]
        self.hidden = [check_count(width, "Each of hidden") for width in hidden]
        self.output = output
        self.per_item = per_item
        if per_item and self.labels != [1]:
            raise InputError(f"per_item gives one label an item, so leave out labels={labels}.")
        widths = [self.features, *self.hidden]
        self.body = nn.Sequential(
            *(layer for pair in pairwise(widths) for layer in (nn.Linear(*pair), nn.ReLU()))
        )
        self.head = nn.Linear(widths[-1], math.prod(self.labels))
        self.activation = _OUTPUTS[output]()

    def forward(self, features: Tensor) -> Tensor:
        batch = features.shape[: 2 if self.per_item else 1]
        rows = features.reshape(*batch, -1).to(self.head.weight.dtype)
        if rows.shape[-1] != self.features:
            raise InputError(
                f"The features have shape {tuple(features.shape)}, and the model takes "
                f"{self.features} for each {'item' if self.per_item else 'instance'}. "
                f"Give the model features={rows.shape[-1]}, or use the data it was built for."
            )
        shape = batch if self.per_item else (*batch, *self.labels)
        return self.activation(self.head(self.body(rows)).reshape(shape))


class BestOf(nn.Module):
    """Several starts of one network, which train side by side while the ``chosen`` one predicts."""

    chosen: Tensor

    def __init__(self, starts: Sequence[nn.Module]) -> None:
        super().__init__()
        self.starts = nn.ModuleList(starts)
        self.register_buffer("chosen", torch.tensor(0))

    def forward(self, features: Tensor) -> Tensor:
        return self.starts[int(self.chosen)](features)


def starts_of(predictor: nn.Module) -> list[nn.Module]:
    """The networks that are trained: all those of a `BestOf`, and otherwise the one given."""
    return list(predictor.starts) if isinstance(predictor, BestOf) else [predictor]


def with_each_start(predictor: nn.Module, predict: Callable[[], Tensor]) -> list[Tensor]:
    """What ``predict`` gives while each of the predictor's starts in turn is the chosen one."""
    if not isinstance(predictor, BestOf):
        return [predict()]
    chosen, predictions = predictor.chosen, []
    try:
        for start in range(len(predictor.starts)):
            predictor.chosen = torch.tensor(start)
            predictions.append(predict())
    finally:
        predictor.chosen = chosen
    return predictions


@torch.no_grad()
def mirrored_starts(build: Callable[[], MLP], count: int) -> BestOf:
    """``count`` networks in pairs that rank items in opposite orders.

    Each last layer has length 1. Near 0, every start would slide into the same local optimum.
    """
    starts = [build() for _ in range(check_count(count, "starts"))]
    for start in starts:
        start.head.weight /= start.head.weight.norm()
    for first, second in zip(starts[::2], starts[1::2], strict=False):
        second.load_state_dict(first.state_dict())
        second.head.weight.neg_()
    return BestOf(starts)
