"""Putting sources of unequal size on one footing, since a small sample looks farther away."""

import math
from collections.abc import Iterator, Sequence
from statistics import median_low
from typing import TypeVar

import numpy as np

from ptotransfer.distance.ground import PreparedInstances
from ptotransfer.instances import Instances

Data = TypeVar("Data", Instances, PreparedInstances)

MOST_SOURCE_ROWS_RANKED, MOST_TARGET_ROWS_RANKED = 4096, 2048
"""Where a ranking only weighs the sources for training, more rows than these are sampled."""

_NEARLY_EQUAL = 1.05
_SUBSAMPLES = 4
_SUBSAMPLED_ROWS = 512
"""Small subsamples are noisy and cheap, so more are drawn, up to about this many rows in all."""


def count_rows(data: Instances | PreparedInstances) -> int:
    """How many of a dataset's rows have any mass."""
    return len(data.features) if data.masses is None else int(data.masses.count_nonzero())


def with_mass(data: Data) -> Data:
    """A dataset without the rows that a mass of 0 leaves out."""
    return data if data.masses is None or data.masses.all() else data.take(data.masses.cpu() > 0)


def common_size(sizes: Sequence[int]) -> int | None:
    """The size at which sources are scored, or ``None`` if they are all within 5% of one size.

    It is the smallest that is at least half the median, so one tiny source does not set it.

    >>> common_size([5, 300, 400, 1000]), common_size([364, 365])
    (300, None)
    """
    if max(sizes) <= _NEARLY_EQUAL * min(sizes):
        return None
    least = median_low(sizes) / 2
    return min(size for size in sizes if size >= least)


def subsamples(side: PreparedInstances, size: int | None, seed: int) -> Iterator[PreparedInstances]:
    """Seeded subsamples of ``size`` rows with mass, which overlap as little as they can."""
    side = with_mass(side)
    count = len(side.features)
    if size is None or count <= size:
        yield side
        return
    order = np.random.default_rng(seed).permutation(count)
    draws = min(math.ceil(count / size), max(_SUBSAMPLES, _SUBSAMPLED_ROWS // size))
    for draw in np.resize(order, (draws, size)):
        yield side.take(np.sort(draw))
