"""One rule's score for each of many sources: the call that every other part ranks with."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ptotransfer.arrays import Array, as_tensor
from ptotransfer.distance.ground import (
    GroundCost,
    PreparedInstances,
    check_is_instances,
    shaped_like,
)
from ptotransfer.distance.result import Distance
from ptotransfer.distance.scales import at_level
from ptotransfer.distance.target import PreparedTarget
from ptotransfer.distance.terms import DEFAULT_WEIGHTS
from ptotransfer.errors import InputError, check_number, naming, unknown_name
from ptotransfer.instances import Instances, check_sources
from ptotransfer.problems.base import DecisionProblem
from ptotransfer.progress import track
from ptotransfer.ranking.rules import RULES, NamedRule, find_rule
from ptotransfer.ranking.rules.base import DistanceOptions, Rule, TargetPart
from ptotransfer.ranking.rules.baselines import Measure
from ptotransfer.ranking.sizes import common_size, count_rows, subsamples

Map: TypeAlias = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]
"""Like the built-in ``map``: results come in order. Function and items can be pickled."""

_MOST_WEIGHTED = 5
_CURVE_POINTS = 5
_FEWEST_CORRECTED = 10
"""Below this many rows luck outweighs the effect of size, so the correction grows no further."""


@dataclass(frozen=True, eq=False)
class SourceScores:
    """What one rule makes of each source, in the order given. Lower is better.

    Attributes:
        by: The rule's name, never ``"auto"``.
        sources: The sources' names.
        rows: Each source's score on each target row, shape ``(sources, m)``.
        masses: Each target row's share, shape ``(m,)``. A row that was not sampled has none.
        size: The rows of each subsample, or ``None`` if every source was scored whole.
        distances: Each source's plain distance, without its coupling, if they were asked for.
        estimated: Whether rows were sampled, to keep the solves under context within budget.
        by_row: False if a user's function gave one number, which every row then repeats.
        description: One sentence on what the score is.
        lowered: The sources below ``size``, whose scores were lowered to make up for that.
    """

    by: str
    sources: tuple[str, ...]
    rows: np.ndarray = field(repr=False)
    masses: np.ndarray = field(repr=False)
    size: int | None = None
    distances: tuple[Distance, ...] = field(default=(), repr=False)
    estimated: bool = False
    by_row: bool = field(default=True, repr=False)
    description: str = field(default="", repr=False)
    lowered: tuple[str, ...] = field(default=(), repr=False)

    @property
    def least(self) -> float:
        """The least score that there can be: 0, unless the measure is a user's own."""
        return 0.0 if self.by in RULES else -np.inf

    @property
    def values(self) -> np.ndarray:
        """The scores, shape ``(sources,)``."""
        return np.maximum((self.rows * self.masses).sum(axis=1), self.least)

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

    def source_weights(self) -> dict[str, float]:
        """Weights that sum to 1 for the five best sources, best first.

        A weight is ``exp(−lag / error)``: the lag is behind the best score, and the error is the
        leaders' mean standard error of that lag over the target's rows. So sources that the target
        cannot tell apart share the weight, and a clear winner takes it all.
        """
        leaders = self.order[:_MOST_WEIGHTED]
        gaps = self.rows[leaders] - self.rows[leaders[0]]
        lags = np.maximum(gaps @ self.masses, 0.0)
        errors = np.sqrt(np.square((gaps - lags[:, None]) * self.masses).sum(axis=1))
        width = errors.sum() / max(len(leaders) - 1, 1)
        odds = np.exp(-lags / width) if width > 0 else (lags == 0).astype(float)
        shares = zip(leaders, (odds / odds.sum()).tolist(), strict=True)
        return {self.sources[i]: share for i, share in shares if share > 0}


def score_sources(
    sources: Mapping[str, Instances],
    target: Instances,
    problem: DecisionProblem | None,
    *,
    by: str | Measure = "auto",
    weights: Sequence[float] = DEFAULT_WEIGHTS,
    scale_labels: bool = False,
    seed: int = 0,
    progress: bool = False,
) -> SourceScores:
    """The scores of :func:`rank_sources` alone: no plain distance, resampling or notes."""
    check_sources(sources)
    check_is_instances(target, "target")
    if scale_labels:
        sources = {name: at_level(source, target) for name, source in sources.items()}
    options = DistanceOptions(weights)
    scorer = SourceScorer(sources, problem, by=by, seed=seed, options=options, keep=False)
    return scorer.score(target, progress=progress)


class SourceScorer:
    """Scores the same sources for any number of targets.

    The work that needs no target, such as solving a source and learning which of its features
    matter, is done when a source is first scored, and kept.

    Args:
        sources: The datasets to choose from, by name, in the user's units.
        problem: Gives decisions and their regret.
        by: A rule's name, a user's function, or its ``"module.function"``.
        levels: The size of each source's labels. With them, a source's labels are brought to the
            target's level before anything is solved, and scores are in the target's units.
        seed: Fixes every sample.
        options: For the rules that solve a transport problem.
        equal_sizes: Whether sources of unequal size are scored on subsamples of one size.
        keep: False saves the memory of that work, where there is only one target.
    """

    def __init__(
        self,
        sources: Mapping[str, Instances],
        problem: DecisionProblem | None,
        *,
        by: str | Measure = "auto",
        levels: Mapping[str, float] | None = None,
        seed: int = 0,
        options: DistanceOptions | None = None,
        equal_sizes: bool = True,
        keep: bool = True,
    ) -> None:
        check_sources(sources)
        self._sources, self._ground, self._rule = dict(sources), GroundCost(problem), find_rule(by)
        self._levels, self._seed, self._options = levels, seed, options or DistanceOptions()
        self._sizes = {name: count_rows(source) for name, source in sources.items()}
        self._equal_sizes = equal_sizes
        self._kept: dict[tuple[object, ...], _Source] | None = {} if keep else None

    def score(
        self,
        target: Instances | PreparedTarget,
        level: float | None = None,
        *,
        only: Iterable[str] | None = None,
        with_distances: bool = False,
        map: Map = map,
        progress: bool = False,
    ) -> SourceScores:
        """Score the sources for ``target``, whose labels have the size ``level``.

        Args:
            target: A prepared one brings its own metrics and scales.
            level: Needed if the scorer has ``levels``.
            only: The sources to score. By default, all.
            with_distances: Whether each source's plain distance is measured too.
            map: Applies a function to each source in order, and may do so on other processes.
            progress: Whether long work shows a bar on standard error.
        """
        whole = self._prepared(target, with_distances)
        parts = [TargetPart(whole, np.arange(len(whole.given)), self._level(level))]
        return self._score(whole, parts, only, with_distances, map, progress)[0]

    def score_parts(
        self,
        target: Instances,
        parts: Sequence[tuple[Array, float | None]],
        *,
        only: Iterable[str] | None = None,
    ) -> list[SourceScores]:
        """``score(target.take(rows), level)`` for each ``(rows, level)``, such as folds.

        The default rule matches the features once for all of them.
        """
        whole, every = self._prepared(target), np.arange(len(target))
        chosen = [(every[as_tensor(rows, "rows").numpy()], level) for rows, level in parts]
        prepared = [
            TargetPart(self._prepared(target.take(rows)), rows, self._level(level))
            for rows, level in chosen
        ]
        return self._score(whole, prepared, only)

    def _prepared(self, target: Instances | PreparedTarget, scales: bool = False) -> PreparedTarget:
        if isinstance(target, PreparedTarget):
            return target
        if self._rule.name == "auto":
            check_is_instances(target, "target")
            scales = scales or target.labels is None or self._ground.problem is None
        else:
            scales = scales or self._rule.kind.needs_scales
        return PreparedTarget(target, self._ground, scales=scales, seed=self._seed)

    def _level(self, level: float | None) -> float:
        return 1.0 if self._levels is None else check_number(level, "level", positive=True)

    def _score(
        self,
        whole: PreparedTarget,
        parts: Sequence[TargetPart],
        only: Iterable[str] | None,
        with_distances: bool = False,
        map: Map = map,
        progress: bool = False,
    ) -> list[SourceScores]:
        names, rule = tuple(self._sources if only is None else only), self._rule.for_target(whole)
        if not names or not self._sources.keys() >= set(names):
            raise unknown_name(
                "source", next(iter(set(names) - set(self._sources)), ""), self._sources
            )
        common = common_size([self._sizes[name] for name in names]) if self._equal_sizes else None
        solves = rule.kind.pairs_decisions and (rule.name != "distance" or self._options.weights[2])
        limit = self._affordable_rows(names, whole) if solves else None
        size = min(filter(None, (common, limit)), default=None)
        sampled = [_sampled_rows(part, limit) for part in parts]
        scored = [
            part if len(rows) == len(part.rows) else _narrowed(part, rows)
            for part, rows in zip(parts, sampled, strict=True)
        ]
        task = _Task(rule, self._options, whole, scored, size, limit is not None, with_distances)
        work = map(partial(_measure, task), (self._source(name, whole) for name in names))
        found, distances = zip(*track(work, "Sources", len(names), progress), strict=True)
        results = []
        for k, (part, rows) in enumerate(zip(parts, sampled, strict=True)):
            values, masses = np.zeros((len(names), len(part.rows))), np.zeros(len(part.rows))
            values[:, rows] = [np.broadcast_to(each[k], rows.shape) for each in found]
            masses[rows] = scored[k].target.given.row_masses()
            scores = SourceScores(
                by=rule.name,
                sources=names,
                rows=values,
                masses=masses,
                size=size,
                distances=distances if with_distances else (),
                estimated=limit is not None,
                by_row=all(each[k].ndim for each in found),
                description=rule.description,
            )
            results.append(self._corrected_for_size(scores, task._replace(parts=[scored[k]])))
        return results

    def _source(self, name: str, target: PreparedTarget) -> "_Source":
        level = self._level(None if self._levels is None else self._levels[name])
        source = _Source(name, self._sources[name], level)
        if self._kept is None:
            return source
        # A source takes its order of columns, its device and its metrics from the target.
        columns, device = tuple(target.instances.columns.items()), target.given.features.device
        return self._kept.setdefault((name, columns, device, _metrics(target.ground)), source)

    def _affordable_rows(self, names: Sequence[str], target: PreparedTarget) -> int | None:
        """The rows a side to which the budget of solves limits all sources, if it cuts any."""
        limits = (target.ground.affordable_rows(self._sources[n], target.given) for n in names)
        return min(filter(None, limits), default=None)

    def _corrected_for_size(self, scores: SourceScores, task: "_Task") -> SourceScores:
        """Lower a small source's score by what the best larger one loses when cut as small."""
        sizes, size = [self._sizes[name] for name in scores.sources], scores.size
        if not self._equal_sizes or size is None or not min(sizes) < size <= max(sizes):
            return scores
        best = next(i for i in scores.order if sizes[i] >= size)
        leader = self._source(scores.sources[best], task.whole)
        fewest = min(max(min(sizes), _FEWEST_CORRECTED), size)
        steps = np.unique(np.geomspace(fewest, size, _CURVE_POINTS).round().astype(int))
        masses = task.parts[0].target.given.row_masses()
        curve = np.array([(leader.scores(task, int(step))[0] * masses).sum() for step in steps])
        losses = np.interp(np.log(sizes), np.log(steps), curve - curve[-1])
        # At most half: a leader that fares badly when cut small must not make others look perfect.
        handicaps = np.clip(losses, 0.0, np.abs(scores.values) / 2)
        small = tuple(name for name in scores.sources if self._sizes[name] < size)
        return replace(scores, rows=scores.rows - handicaps[:, None], lowered=small)


class _Task(NamedTuple):
    """What every source is asked, in a form that can go to another process."""

    rule: NamedRule
    options: DistanceOptions
    whole: PreparedTarget
    parts: Sequence[TargetPart]
    size: int | None
    estimated: bool
    with_distance: bool


class _Source:
    """One source, with the work on it that needs no target."""

    def __init__(self, name: str, instances: Instances, level: float) -> None:
        self.name, self.instances, self.level = name, instances, level
        self._rows: PreparedInstances | None = None
        self._rules: dict[tuple[object, ...], list[Rule]] = {}

    def prepared(self, target: PreparedTarget) -> PreparedInstances:
        """Its rows, solved and in the target's order of columns."""
        if self._rows is None:
            self._rows = target.prepare(self.instances)
        return self._rows

    def scores(self, task: _Task, size: int | None) -> list[np.ndarray]:
        """The row scores on each part of the target, as a mean over subsamples of ``size`` rows."""
        key = task.rule.name, size, task.estimated
        if key not in self._rules:
            drawn = subsamples(self.prepared(task.whole), size, task.whole.seed)
            drawn = islice(drawn, 1 if task.estimated else None)
            self._rules[key] = [task.rule.build(rows, task.options) for rows in drawn]
        found = [rule.part_scores(task.whole, task.parts, self.level) for rule in self._rules[key]]
        means = [np.asarray(sum(each) / len(each)) for each in zip(*found, strict=True)]
        if not all(np.isfinite(mean).all() for mean in means):
            raise InputError(
                f"The {task.rule.name} is not finite.",
                remedy="Check the labels, and the problem's objective.",
            )
        return means


def _measure(task: _Task, source: _Source) -> tuple[list[np.ndarray], Distance | None]:
    with naming(f"Source {source.name!r}"):
        rows, distance = source.prepared(task.whole), None
        if task.rule.name != "distance":
            _check_comparable(task.whole, rows)
        if task.with_distance:
            rescaled = task.whole.ground.rescaled(rows, task.parts[0].level / source.level)
            distance = replace(task.whole.distance(rescaled, **vars(task.options)), coupling=None)
            uncut = len(rows) <= (task.size or len(rows)) and not task.estimated
            if task.rule.name == "distance" and uncut and distance.potentials is not None:
                return [distance.potentials], distance
        return source.scores(task, task.size), distance


def _check_comparable(target: PreparedTarget, source: PreparedInstances) -> None:
    rows = target.given
    if target.ground.feature_metric is None:
        shaped_like(source.features, rows.features, "The source's features")
    if rows.labels is None:
        return
    if source.labels is None:
        raise InputError(
            "It has no labels, so it has nothing to teach.", remedy="Give them, or leave it out."
        )
    shaped_like(source.labels, rows.labels, "Its labels")


def _sampled_rows(part: TargetPart, limit: int | None) -> np.ndarray:
    """Which of a part's rows are scored: all, or at most ``limit``."""
    rows, every = part.target.given, np.arange(len(part.rows))
    if limit is None or len(rows) <= limit:
        return every
    return replace(rows, positions=every).sample(limit, part.target.seed).positions


def _narrowed(part: TargetPart, rows: np.ndarray) -> TargetPart:
    return TargetPart(part.target.take(rows), part.rows[rows], part.level)


def _metrics(ground: GroundCost) -> tuple[object, ...]:
    return ground.feature_metric, ground.label_metric, ground.embed
