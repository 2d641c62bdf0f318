"""Whether any source is close: the target's distance to itself is the yardstick."""

import copy
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from scipy.optimize import linear_sum_assignment

from ptotransfer.distance.ground import Side
from ptotransfer.ranking.setting import Setting
from ptotransfer.ranking.sizes import count_rows

FEWEST_ROWS = 6
MARGIN = 1.25
"""A source is close if it is at most this many times as far as the target is from itself."""

_SPLITS = 8
_MOST_ROWS, _MOST_DRAWN = 64, 512


class Closeness(NamedTuple):
    """Distances to one half of the target, all from equally many rows, averaged over splits.

    Attributes:
        source: The nearest of the sources tried.
        distance: From that source.
        self_distance: From the target's other half.
        close: False if the source is over `MARGIN` times as far, by over two standard errors.
    """

    source: str
    distance: float
    self_distance: float
    close: bool


def closeness(setting: Setting, sources: Mapping[str, Side]) -> Closeness | None:
    """Measure ``sources`` beside the target itself. ``None`` if either has too few rows."""
    stream = np.random.default_rng(setting.seed)
    counts = {name: count_rows(side) for name, side in sources.items()}
    half = min(count_rows(setting.target) // 2, max(counts.values()), _MOST_ROWS)
    if 2 * half < FEWEST_ROWS:
        return None
    names = [name for name in sources if counts[name] >= half]

    def drawn(side: Side, most: int) -> Side:
        rows = stream.permutation(np.flatnonzero(side.row_masses()))[:most]
        return side.take(torch.from_numpy(rows))

    def split() -> list[float]:
        both, comparison = drawn(setting.target, 2 * half), copy.copy(setting.comparison)
        comparison.target, other = both.take(slice(half)), both.take(slice(half, None))
        parts = [other, *(_stand_ins(setting, pool, other) for pool in pools)]
        halved = replace(setting, comparison=comparison, solver="exact")
        return [halved.distance(part).value for part in parts]

    pools = [drawn(sources[name], _MOST_DRAWN) for name in names]
    own, *others = np.array([split() for _ in range(_SPLITS)]).T
    nearest = int(np.argmin(np.mean(others, axis=1)))
    excess = others[nearest] - MARGIN * own
    close = excess.mean() <= 2 * excess.std(ddof=1) / np.sqrt(_SPLITS)
    return Closeness(names[nearest], float(others[nearest].mean()), float(own.mean()), bool(close))


def _stand_ins(setting: Setting, source: Side, half: Side) -> Side:
    """A distinct source row for each row of ``half``, as like it in features as can be.

    A year of sales is not far from one February merely because it also holds a July.
    """
    costs = setting.ground.cost("features", source, half).cpu().numpy()
    return source.take(torch.from_numpy(linear_sum_assignment(costs)[0]))
