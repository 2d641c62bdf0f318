"""Whether any source is close: the target's distance to itself is the yardstick."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from ptotransfer import transport
from ptotransfer.distance.ground import PreparedInstances
from ptotransfer.distance.target import PreparedTarget
from ptotransfer.distance.terms import Terms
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


def closeness(
    target: PreparedTarget, sources: Mapping[str, PreparedInstances], weights: Terms
) -> Closeness | None:
    """Measure ``sources`` beside the target itself. ``None`` if either has too few rows."""
    stream = np.random.default_rng(target.seed)
    counts = {name: count_rows(source) for name, source in sources.items()}
    half = min(count_rows(target.given) // 2, max(counts.values()), _MOST_ROWS)
    if 2 * half < FEWEST_ROWS:
        return None
    names = [name for name in sources if counts[name] >= half]

    def drawn(rows: PreparedInstances, most: int) -> np.ndarray:
        return stream.permutation(np.flatnonzero(rows.row_masses()))[:most]

    def distance(rows: PreparedInstances, to: PreparedTarget) -> float:
        used = {term: weight for term, weight in weights._asdict().items() if weight}
        costs, masses = to.scaled_costs(rows, list(used)), (rows.masses, to.given.masses)
        return float(transport.sweep(costs, np.array([[*used.values()]]), *masses)[0])

    def split() -> list[float]:
        both = drawn(target.given, 2 * half)
        first, second = target.take(both[:half]), target.given.take(both[half:])
        others = [second, *(_stand_ins(target, pool, second) for pool in pools)]
        return [distance(rows, first) for rows in others]

    pools = [sources[name].take(drawn(sources[name], _MOST_DRAWN)) for name in names]
    own, *others = np.array([split() for _ in range(_SPLITS)]).T
    nearest = int(np.argmin(np.mean(others, axis=1)))
    excess = others[nearest] - MARGIN * own
    close = excess.mean() <= 2 * excess.std(ddof=1) / np.sqrt(_SPLITS)
    return Closeness(names[nearest], float(others[nearest].mean()), float(own.mean()), bool(close))


def _stand_ins(
    target: PreparedTarget, source: PreparedInstances, half: PreparedInstances
) -> PreparedInstances:
    """A distinct source row for each row of ``half``, as like it in features as can be.

    A year of sales is not far from one February merely because it also holds a July.
    """
    costs = target.ground.cost("features", source, half).cpu().numpy()
    return source.take(linear_sum_assignment(costs)[0])
