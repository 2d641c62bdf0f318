"""One rule's score for each of many sources."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from ptotransfer.distance.comparison import Comparison
from ptotransfer.distance.ground import Ground, Side, shaped_like
from ptotransfer.distance.result import Distance
from ptotransfer.distance.terms import DEFAULT_WEIGHTS
from ptotransfer.errors import InputError, naming
from ptotransfer.instances import Instances, check_sources
from ptotransfer.problems.base import DecisionProblem
from ptotransfer.progress import track
from ptotransfer.ranking.rules import RULES, choose_rule
from ptotransfer.ranking.setting import Setting
from ptotransfer.ranking.sizes import common_size, count_rows, subsamples

Map: TypeAlias = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]
"""Like the built-in ``map``: results come in order. Function and items can be pickled."""

_FEWEST_CORRECTED = 10
"""Below this many rows luck outweighs the effect of size, so the correction grows no further."""

_CURVE_POINTS = 5


@dataclass(frozen=True, eq=False)
class Scores:
    """What one rule makes of each source, in the order given. Lower is better.

    Attributes:
        by: The rule's name, never ``"auto"``.
        sources: The sources' names.
        rows: Each source's score on each target row, shape ``(sources, m)``.
        masses: Each target row's share, shape ``(m,)``.
        size: The rows of each subsample, or ``None`` if every source was scored whole.
        distances: Each source's plain distance, without its coupling, if they were asked for.
    """

    by: str
    sources: tuple[str, ...]
    rows: np.ndarray = field(repr=False)
    masses: np.ndarray = field(repr=False)
    size: int | None = None
    distances: tuple[Distance, ...] = field(default=(), repr=False)

    @property
    def values(self) -> np.ndarray:
        """The scores, shape ``(sources,)``."""
        return np.maximum((self.rows * self.masses).sum(axis=1), 0.0)

    @property
    def order(self) -> np.ndarray:
        """The sources' positions, best first. Ties go to the smaller distance, then by name."""
        distances = [d.value for d in self.distances] or np.zeros(len(self.sources))
        names = np.array([str(name) for name in self.sources])
        return np.lexsort((names, np.array(distances), self.values))

    def to_dict(self) -> dict[str, float]:
        """Each source's score, best first."""
        values = self.values
        return {self.sources[i]: float(values[i]) for i in self.order}


def score_sources(
    sources: Mapping[str, Instances],
    target: Instances,
    problem: DecisionProblem | None,
    *,
    by: str = "auto",
    weights: Sequence[float] = DEFAULT_WEIGHTS,
    seed: int = 0,
    progress: bool = False,
) -> Scores:
    """The scores of :func:`rank_sources` alone: no plain distance, resampling or notes."""
    check_sources(sources)
    setting = Setting(Comparison(target, Ground(problem), seed=seed), weights, seed=seed)
    return score_all(sources, setting, by, progress=progress)


def score_all(
    sources: Mapping[str, Instances],
    setting: Setting,
    by: str,
    *,
    equal_sizes: bool = True,
    with_distances: bool = False,
    map: Map = map,
    progress: bool = False,
) -> Scores:
    """Score every source once, at one size where theirs differ."""
    by, sizes = choose_rule(by, setting), [count_rows(s) for s in sources.values()]
    size = common_size(sizes) if equal_sizes else None
    work = map(partial(_measure, setting, by, size, with_distances), sources.items())
    rows, distances = zip(*track(work, "Sources", len(sources), progress), strict=True)
    scores = Scores(
        by=by,
        sources=tuple(sources),
        rows=np.stack(rows),
        masses=setting.target.row_masses(),
        size=size,
        distances=distances if with_distances else (),
    )
    if size is None or min(sizes) >= size:
        return scores
    leader = next(i for i in scores.order if sizes[i] >= size)
    side = setting.comparison.prepare(sources[scores.sources[leader]])
    # At most half: a leader that fares badly when cut small must not make others look perfect.
    handicaps = np.minimum(_handicaps(setting, by, side, size, sizes), scores.values / 2)
    return replace(scores, rows=scores.rows - handicaps[:, None])


def _measure(
    setting: Setting, by: str, size: int | None, with_distance: bool, item: tuple[str, Instances]
) -> tuple[np.ndarray, Distance | None]:
    name, source = item
    with naming(f"Source {name!r}"):
        side = setting.comparison.prepare(source)
        if by != "distance":
            _check_comparable(setting, side)
        distance = replace(setting.distance(side), coupling=None) if with_distance else None
        if distance is not None and by == "distance" and len(source) <= (size or len(source)):
            assert distance.potentials is not None
            return distance.potentials, distance
        return _row_scores(setting, by, side, size), distance


def _check_comparable(setting: Setting, source: Side) -> None:
    target = setting.target
    setting.ground.cost("features", source.take(slice(1)), target.take(slice(1)))
    if source.labels is None or target.labels is None:
        raise InputError(
            "It has no labels, so it has nothing to teach. Give them, or leave it out."
        )
    shaped_like(source.labels, target.labels, "Its labels")


def _row_scores(setting: Setting, by: str, source: Side, size: int | None) -> np.ndarray:
    parts = subsamples(source, size, setting.seed)
    rows = np.mean([RULES[by](setting, part) for part in parts], axis=0)
    if not np.isfinite(rows).all():
        raise InputError(f"The {by} is not finite. Check the labels, and the problem's objective.")
    return rows


def _handicaps(
    setting: Setting, by: str, leader: Side, size: int, sizes: Sequence[int]
) -> np.ndarray:
    """For each source smaller than ``size``, what the leader's score gains when cut as small."""
    fewest = min(max(min(sizes), _FEWEST_CORRECTED), size)
    steps = np.unique(np.geomspace(fewest, size, _CURVE_POINTS).round().astype(int))
    masses = setting.target.row_masses()
    curve = np.array([_row_scores(setting, by, leader, int(step)) @ masses for step in steps])
    return np.maximum(np.interp(np.log(sizes), np.log(steps), curve - curve[-1]), 0.0)
