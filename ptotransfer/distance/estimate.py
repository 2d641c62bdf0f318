"""A distance from a sample of the rows, and an interval for the distance between all of them.

The transport cost is convex in the masses, so a sample's is too high on average, and in many
dimensions far too high for a bootstrap to notice. The interval therefore has two separate ends:

- Above, the sample's own cost plus its sampling error, and plus the cost of any far rows that it
  missed, of which that error knows nothing.
- Below, weak duality. Any potential ``v`` on the smaller side's rows gives the lower bound
  ``b @ v + a @ u``, where ``u[i] = min_j(C[i, j] - v[j])``. The sample suggests ``v``, and rows
  drawn afresh from the larger side estimate ``a @ u`` without bias.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import torch
from scipy.special import stdtrit
from torch import Tensor

from ptotransfer.distance.ground import PreparedInstances
from ptotransfer.distance.pairs import WeightedCost
from ptotransfer.progress import track
from ptotransfer.transport import Transport
from ptotransfer.transport.costs import TILE_ENTRIES, spans
from ptotransfer.transport.result import Floats

CONFIDENCE = 0.95
_LANDMARKS = 16  # Rows against which every row of the other side is measured.
_SMOOTHING = 0.05  # As a share of the sample's distance.


class Draw(NamedTuple):
    """Rows of one side, with masses that are the whole side's on average.

    Attributes:
        spread: What turns the variance among the rows into the variance of their mean.
    """

    rows: Tensor
    masses: Floats
    spread: float

    def variance(self, values: Floats) -> float:
        """The sampling variance of ``masses @ values``."""
        return self.spread * float(self.masses @ (values - self.masses @ values) ** 2)


@dataclass(frozen=True)
class CostSample:
    """At most ``size`` rows from each side of a cost."""

    whole: WeightedCost
    size: int
    seed: int
    draws: tuple[Draw, Draw]

    @property
    def cost(self) -> WeightedCost:
        """The cost between the sampled rows, with their masses."""
        part = self.whole.take(self.draws[0].rows, self.draws[1].rows)
        a, b = (torch.from_numpy(draw.masses) for draw in self.draws)
        return replace(
            part, source=replace(part.source, masses=a), target=replace(part.target, masses=b)
        )

    def note(self) -> str:
        """What the reader of an estimate should know."""
        (n, m), (rows, columns) = self.whole.shape, (len(draw.rows) for draw in self.draws)
        return (
            f"Estimated from {rows:,} of {n:,} source rows and {columns:,} of {m:,} target rows. "
            "A sample's distance tends to be too high."
        )

    def interval(self, solved: Transport, progress: bool) -> tuple[float, float]:
        """Where the distance between all rows lies, given the solution for the sample."""
        potentials = solved.source_potential, solved.target_potential
        errors = math.sqrt(sum(d.variance(p) for d, p in zip(self.draws, potentials, strict=True)))
        lower, lower_error = self._dual_bound(solved, progress)
        reach = float(stdtrit(self.size - 1, (1 + CONFIDENCE) / 2))
        missed = self._missed(0, progress) + self._missed(1, progress)
        low = min(lower - reach * lower_error, solved.value)
        return max(low, 0.0), max(solved.upper, 0.0) + reach * errors + missed

    def _missed(self, side: int, progress: bool) -> float:
        """How much further all of a side's rows lie from the other side than its sampled ones."""
        drawn, others = self.draws[side], self.draws[1 - side].rows
        if not drawn.spread:
            return 0.0
        strips = self._strips(others[:: max(1, len(others) // _LANDMARKS)], 1 - side, progress)
        remoteness = np.concatenate([costs.mean(dim=0) for _, costs in strips])
        overall = (self.whole.source, self.whole.target)[side].row_masses() @ remoteness
        return max(0.0, float(overall - drawn.masses @ remoteness[drawn.rows.numpy()]))

    def _dual_bound(self, solved: Transport, progress: bool) -> tuple[float, float]:
        """An unbiased estimate of a lower bound, and its standard error."""
        large = int(self.whole.shape[0] < self.whole.shape[1])
        sides = self.whole.source, self.whole.target
        potentials = solved.source_potential, solved.target_potential
        drawn, b = self.draws[large], sides[1 - large].row_masses()
        v = potentials[1 - large]
        if len(v) < len(b):
            # A soft minimum, since the nearest sampled row is mostly a matter of chance.
            softness = _SMOOTHING * solved.upper or 1.0
            offsets = torch.from_numpy(potentials[large] / softness + np.log(drawn.masses))[:, None]
            strips = self._strips(drawn.rows, large, progress)
            v = -softness * np.concatenate(
                [(offsets - c / softness).logsumexp(0) for _, c in strips]
            )
        fresh = _draw(sides[large], self.size, np.random.default_rng([self.seed, 1]))
        u, barred = np.full(len(fresh.rows), np.inf), torch.from_numpy(np.where(b > 0, v, -np.inf))
        for columns, costs in self._strips(fresh.rows, large, progress):
            np.minimum(u, (costs - barred[columns]).amin(dim=1).numpy(), out=u)
        return float(fresh.masses @ u + b @ v), math.sqrt(fresh.variance(u))

    def _strips(self, rows: Tensor, side: int, progress: bool) -> Iterator[tuple[slice, Tensor]]:
        """The costs from ``rows`` of one side to all rows of the other, a few at a time."""
        part = self.whole.take(*((slice(None), rows) if side else (rows, slice(None))))
        blocks = part.blocks().checked()
        blocks = blocks.turned() if side else blocks
        strips = list(spans(0, blocks.shape[1], max(128, TILE_ENTRIES // len(rows))))
        for columns in track(strips, "Interval", enabled=progress):
            yield columns, blocks.block(slice(0, len(rows)), columns).cpu()


def draw_sample(cost: WeightedCost, size: int | None, seed: int) -> CostSample | None:
    """Sample both sides down to ``size`` rows, unless neither has more."""
    if size is None or max(cost.shape) <= size:
        return None
    # One seed for both sides keeps a dataset at 0 from itself.
    source, target = (
        _draw(s, size, np.random.default_rng(seed)) for s in (cost.source, cost.target)
    )
    return CostSample(cost, size, seed, (source, target))


def _draw(side: PreparedInstances, size: int, random: np.random.Generator) -> Draw:
    masses = side.row_masses()
    rows = np.flatnonzero(masses)
    if len(rows) <= size:
        return Draw(torch.from_numpy(rows), masses[rows], 0.0)
    if masses[rows].min() == masses.max():
        picked = np.sort(random.choice(rows, size, replace=False))
        spread = (1 - size / len(rows)) / (size - 1)
        return Draw(torch.from_numpy(picked), np.full(size, 1 / size), spread)
    picked, counts = np.unique(random.choice(len(masses), size, p=masses), return_counts=True)
    return Draw(torch.from_numpy(picked), counts / size, 1 / (size - 1))
