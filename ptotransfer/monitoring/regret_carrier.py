"""Carrying a model's regrets on labelled rows to other rows that resemble them."""

from typing import NamedTuple

import torch
from torch import Tensor

from ptotransfer.arrays import chunks
from ptotransfer.ranking.rules.matched_regret import deviation, spaced, standardized

_BANDWIDTH = 0.05
"""Of the coupling, as a share of the mean distance between source rows."""

_RIDGE = 3.0
_KNOTS = (0.25, 0.5, 0.75)
_PROBES = 256
_MARGIN = 0.5
"""In standard deviations: a row so near to one of the source's is always covered."""


class CarriedRegrets(NamedTuple):
    """What ``m`` rows receive from ``n`` source rows.

    Attributes:
        regrets: Each row's expected regret, ``(m,)``.
        variances: How far its actual regret may stray from that, squared, ``(m,)``.
        covered: Whether it is like some source row, ``(m,)``.
        error: The variance of the rows' weighted mean that comes from the source's own noise.
    """

    regrets: Tensor
    variances: Tensor
    covered: Tensor
    error: float


class RegretCarrier:
    """Source rows' regrets, ready to be carried to the rows that resemble them.

    The coupling is entropic, and fixes the target's side alone, so a target may lean on one part
    of the source. It carries what a piecewise linear regression leaves unexplained, and the
    regression gives the rest. That removes most of the bias of matching rows that differ.

    Args:
        descriptors: ``(n, d)``.
        regrets: ``(n,)``.
        masses: ``(n,)``, summing to 1.
    """

    def __init__(self, descriptors: Tensor, regrets: Tensor, masses: Tensor) -> None:
        self.mean, self._masses = float(masses @ regrets), masses
        self._center, self._unit = descriptors.mean(dim=0), deviation(descriptors)
        self._rows = rows = standardized(descriptors, self._center, self._unit)
        probes = spaced(len(rows), _PROBES)
        apart = torch.cdist(rows[probes], rows)
        self._width = _BANDWIDTH * float(apart.mean()) or 1.0
        nearest = apart.scatter_(1, probes[:, None], torch.inf).amin(dim=1)
        self._reach = max(float(nearest.quantile(0.99)), _MARGIN)
        self._range = rows.amin(dim=0) - _MARGIN, rows.amax(dim=0) + _MARGIN
        self._knots = rows.quantile(rows.new_tensor(_KNOTS), dim=0)
        basis = self._basis(rows)
        self._offset = masses @ basis
        self._design = basis - self._offset
        weighted = self._design.T * (len(rows) * masses)
        # With few rows for its columns, the regression must lean towards the plain mean.
        penalty = _RIDGE + basis.shape[1] ** 2 / len(rows)
        gram = weighted @ self._design + penalty * torch.eye(basis.shape[1])
        self._solution = torch.linalg.solve(gram, weighted)
        self._slopes = self._solution @ (regrets - self.mean)
        self._residuals = regrets - self.mean - self._design @ self._slopes
        leverage = masses + (self._design * self._solution.T).sum(dim=1)
        self._squares = (self._residuals / (1 - leverage).clamp(min=0.1)).square()

    def carry(self, descriptors: Tensor, masses: Tensor) -> CarriedRegrets:
        """What the rows ``(m, d)`` receive. ``masses (m,)`` weigh the mean whose error is given."""
        rows, parts = standardized(descriptors, self._center, self._unit), []
        lent = torch.zeros_like(self._masses)
        for block in chunks(len(rows), len(self._rows)):
            apart = torch.cdist(rows[block], self._rows)
            shares = (self._masses.log() - apart / self._width).softmax(dim=1)
            lent += masses[block] @ shares
            parts.append((shares @ self._residuals, shares @ self._squares, apart.amin(dim=1)))
        residuals, variances, nearest = map(torch.cat, zip(*parts, strict=True))
        design = self._basis(rows) - self._offset
        regrets = (self.mean + design @ self._slopes + residuals).clamp(min=0)
        inside = ((rows >= self._range[0]) & (rows <= self._range[1])).all(dim=1)
        # The mean is linear in the source's regrets, with these weights.
        weights = lent + (masses @ design - lent @ self._design) @ self._solution
        error = float(weights.square() @ self._squares)
        return CarriedRegrets(regrets, variances, inside & (nearest <= self._reach), error)

    def _basis(self, rows: Tensor) -> Tensor:
        return torch.cat([rows, *((rows - knot).relu() for knot in self._knots)], dim=1)
