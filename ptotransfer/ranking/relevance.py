"""Costs between rows that heed only the features on which a source's labels depend."""

from collections.abc import Callable

import torch
from torch import Tensor

_RIDGE = 3.0
_FARTHEST = 1e6


class Relevance:
    """A ridge fit of labels ``(n, k)`` on each standardised feature and its square.

    The fit decides only which rows count as alike. What is carried is always real labels.
    """

    def __init__(self, features: Tensor, labels: Tensor) -> None:
        flat = features.reshape(len(features), -1).double()
        self._center, self._unit = flat.mean(dim=0), spread(flat)
        columns = self._standard(flat)
        self._range = columns.amin(dim=0), columns.amax(dim=0)
        squares = columns.square()
        self._skew, self._offset = (squares * columns).mean(dim=0), squares.mean(dim=0)
        self._design, self._labels = self._basis(columns), labels
        gram = self._design.T @ self._design
        self._inverse = torch.linalg.inv(gram + _RIDGE * torch.eye(len(gram), device=gram.device))
        self._effects = self._inverse @ (self._design.T @ labels)
        moves = gram.diagonal() * self._effects.square().sum(dim=1)
        self._weights = moves.reshape(2, -1).sum(dim=0).sqrt()
        self._weighed, self._fitted = columns * self._weights, self._design @ self._effects

    def costs(self, probes: Tensor) -> list[tuple[Callable[[Tensor], Tensor], Tensor]]:
        """The two costs, each with its values for the source's own rows at ``probes``."""
        design = self._design[probes]
        leverage = (design @ self._inverse * design).sum(dim=1, keepdim=True)
        labels = self._labels[probes]
        # Fitted without the probe itself, or many features would pass noise off as a good match.
        left_out = labels - (labels - self._fitted[probes]) / (1 - leverage)
        return [
            (self.by_columns, torch.cdist(self._weighed[probes], self._weighed)),
            (self.by_fit, torch.cdist(left_out, self._fitted)),
        ]

    def by_columns(self, features: Tensor) -> Tensor:
        """The distance to each source row, with a column scaled by how much it moves the fit."""
        return torch.cdist(self._standard(features) * self._weights, self._weighed)

    def by_fit(self, features: Tensor) -> Tensor:
        """The distance to each source row between fitted labels."""
        return torch.cdist(self._basis(self._standard(features)) @ self._effects, self._fitted)

    def _standard(self, features: Tensor) -> Tensor:
        return standardized(features.reshape(len(features), -1).double(), self._center, self._unit)

    def _basis(self, columns: Tensor) -> Tensor:
        """The columns, and the part of their squares that they do not explain: 0 for a flag."""
        inside = columns.clamp(*self._range)  # a square is not extrapolated
        return torch.cat([columns, (inside * (inside - self._skew) - self._offset) / 2], dim=1)


def standardized(values: Tensor, center: Tensor, unit: Tensor) -> Tensor:
    """``values`` in units from the centre, but none so far that distances would lose all digits."""
    return ((values - center) / unit).clamp_(-_FARTHEST, _FARTHEST)


def spread(values: Tensor) -> Tensor:
    """The standard deviation along the first axis, at any magnitude. Above 0 even if none vary."""
    peak = values.abs().amax(dim=0)
    peak = torch.where(peak > 0, peak, 1.0)
    scaled = values / peak
    deviation = (scaled - scaled.mean(dim=0)).square_().mean(dim=0).sqrt_()
    return peak * torch.where(deviation > 1e-12, deviation, 1.0)
