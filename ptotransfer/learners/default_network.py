"""The network of ``learner="network"``, whose form follows from the shapes of the rows."""

import math
from collections.abc import Sequence
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn

from ptotransfer.errors import InputError
from ptotransfer.learners.base import Rows, are_probabilities
from ptotransfer.models.grids import CELL_PIXELS, GridCNN
from ptotransfer.models.predictors import MLP
from ptotransfer.problems.base import DecisionProblem
from ptotransfer.problems.newsvendor import Newsvendor

MOST_VALUES = 100_000
"""Of a row's labels, and of its features unless they are an image."""

_HIDDEN, _CHANNELS, _POOLED = 64, 16, 4
_MOST_COLOURS = 4
_ROWS_FOR_MOMENTS = 256


class DefaultNetwork(nn.Module):
    """One hidden layer for vectors, shared among items if there are any, or a CNN for images.

    Features are standardised on the way in, and labels on the way out.

    Args:
        features: The shape of a row's features.
        labels: The shape of a row's labels.
        output: ``"softmax"`` if the labels are probabilities, and otherwise ``"linear"``.
    """

    feature_mean: Tensor
    feature_spread: Tensor
    label_mean: Tensor
    label_spread: Tensor

    def __init__(self, features: tuple[int, ...], labels: tuple[int, ...], output: str) -> None:
        super().__init__()
        if output not in ("linear", "softmax"):
            raise ValueError(f"{output!r:.50} is not an output")
        self.labels, self.output = labels, output
        self.per_item = bool(labels) and features[:-1] == labels
        coloured = len(features) == 3 and min(features[0], features[-1]) <= _MOST_COLOURS
        self.image = coloured and not self.per_item
        self.colours_first = self.image and features[-1] > _MOST_COLOURS
        width, outputs = math.prod(features), math.prod(labels)
        if self.per_item or self.image:
            width = features[0 if self.colours_first else -1]
        if max(width, outputs) > MOST_VALUES:
            raise InputError(
                f"The built-in network takes at most {MOST_VALUES:,} features and labels a row.",
                argument="learner",
                remedy="Give a torch.nn.Module of your own.",
            )
        self.grid = features == (*(CELL_PIXELS * cells for cells in labels), 3) and len(labels) == 2
        if self.grid:
            self.layers: nn.Module = GridCNN()
        elif self.image:
            self.layers = _image_layers(width, outputs)
        else:
            self.layers = MLP(width, 1 if self.per_item else outputs, [_HIDDEN])
        self.register_buffer("feature_mean", torch.zeros(width))
        self.register_buffer("feature_spread", torch.ones(width))
        self.register_buffer("label_mean", torch.zeros(1 if self.per_item else outputs))
        self.register_buffer("label_spread", torch.ones_like(self.label_mean))

    @classmethod
    def suiting(cls, sources: Sequence[Rows], problem: DecisionProblem) -> Self:
        """A network with the means and spreads of the sources' rows."""
        step = [max(1, len(rows) // _ROWS_FOR_MOMENTS) for rows in sources]
        parts = [rows.take(slice(None, None, n)) for rows, n in zip(sources, step, strict=True)]
        labels = np.concatenate([part.scaled_labels for part in parts])
        shares = are_probabilities(labels) and not isinstance(problem, Newsvendor)
        network = cls(
            parts[0].features.shape[1:], labels.shape[1:], "softmax" if shares else "linear"
        )
        some = [part.features[:8] if network.image else part.features for part in parts]
        columns = network._columns(torch.tensor(np.concatenate(some))).double()
        flags = ((columns == 0) | (columns == 1)).all(dim=0)  # a rare one would be blown up
        network.feature_mean.copy_(columns.mean(dim=0))
        network.feature_spread.copy_(torch.where(flags, 1.0, _spread(columns)))
        outputs = torch.tensor(labels).reshape(-1, len(network.label_mean))
        network.label_mean.copy_(outputs.mean(dim=0))
        network.label_spread.copy_(_spread(outputs, float(outputs.abs().mean()) or 1.0))
        return network

    def forward(self, features: Tensor) -> Tensor:
        count = len(features)
        if self.grid:  # which reads raw pixels, and gives positive costs near 1
            return self.layers(features) * self.label_mean.mean()
        inputs = (self._columns(features) - self.feature_mean) / self.feature_spread
        if self.image:
            sides = features.shape[2:] if self.colours_first else features.shape[1:3]
            inputs = inputs.reshape(count, *sides, -1).permute(0, 3, 1, 2)
        scores = self.layers(inputs.to(self.feature_mean.dtype))
        if self.output == "softmax":
            return scores.reshape(count, -1).softmax(dim=1).reshape(count, *self.labels)
        return (self.label_mean + self.label_spread * scores).reshape(count, *self.labels)

    def _columns(self, features: Tensor) -> Tensor:
        """A line for each row, item or pixel, with its features or colours as the columns."""
        features = features.movedim(1, -1) if self.colours_first else features
        return features.reshape(-1, len(self.feature_mean))


def _image_layers(colours: int, outputs: int) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(colours, _CHANNELS, 5, stride=2, padding=2),
        nn.ReLU(),
        nn.Conv2d(_CHANNELS, _CHANNELS, 3, stride=2, padding=1),
        nn.ReLU(),
        nn.AdaptiveAvgPool2d(_POOLED),
        MLP(_CHANNELS * _POOLED**2, outputs, [_HIDDEN]),
    )


def _spread(columns: Tensor, otherwise: float = 1.0) -> Tensor:
    spread = columns.std(dim=0, correction=0)
    return torch.where(spread > 1e-6 * columns.abs().mean(dim=0), spread, otherwise)
