"""A target that is measured again and again while a model trains."""

import copy
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from ptotransfer.arrays import first_row
from ptotransfer.distance.ground import GroundCost, PreparedInstances
from ptotransfer.distance.model import deciding_distance
from ptotransfer.distance.result import Distance
from ptotransfer.distance.sample import Sample, has_labels
from ptotransfer.distance.scales import measure_scales
from ptotransfer.distance.target import PreparedTarget
from ptotransfer.distance.terms import Terms
from ptotransfer.errors import InputError, numbered
from ptotransfer.instances import Context, Instances, distinct_contexts
from ptotransfer.monitoring.regret_estimate import RegretEstimate, row_masses
from ptotransfer.problems.base import DecisionProblem
from ptotransfer.ranking.scores import SourceScorer

FIGURES = ("score", "shift", "estimated_regret", "regret", "distance", "model_distance")
"""What is logged for each target. Those that compare across targets come first."""

COSTLY_PAIRS = 10
MOST_PAIRS = 3000**2
"""Between a source and one target. The terms and Sinkhorn's matrices then take about 1 GB."""

MOST_SOLVES = 10_000
"""With context, a distance solves each row under each of the other side's, in every epoch."""


class MatchedPair(NamedTuple):
    """A target instance, the source instance that sends it most mass, and their weighted costs.

    Both are positions in a `Sample`.
    """

    source: int
    target: int
    costs: Terms


@dataclass(frozen=True, eq=False)
class Measurement:
    """One target under one model. Whatever is unknown, or could not be computed, is ``None``.

    Attributes:
        source: The source's instances, with their optimal decisions.
        target: The target's, with their optimal decisions if they have labels.
        baseline_regret: The mean regret of taking the source's best single decision every time.
        distance: From the source to the target.
        shift: The same under the source's scales, which every target shares.
        score: The default ranking rule's, on the rows that have labels.
        pairs: The most costly matches in the distance's coupling, the worst first.
        predictions: The model's labels, shape ``(m, ...)``.
        decisions: What is optimal for the predictions, shape ``(m, ...)``.
        regrets: The regret of each of those decisions, shape ``(m,)``.
        model_distance: The distance when the target carries those decisions.
        estimate: Of the mean regret, where labels are missing.
        estimable: Whether there should be one: labels are missing, and there are held-out rows.
        notes: Sentences on anything that the reader should know, besides the figures' own.
    """

    source: Sample
    target: Sample
    baseline_regret: float | None = None
    distance: Distance | None = None
    shift: Distance | None = None
    score: float = math.nan
    pairs: tuple[MatchedPair, ...] = ()
    predictions: Tensor | None = None
    decisions: Tensor | None = None
    regrets: Tensor | None = None
    model_distance: Distance | None = None
    estimate: RegretEstimate | None = None
    estimable: bool = False
    notes: tuple[str, ...] = ()

    def to_dict(self) -> dict[str, Any]:
        """The figures as plain data: NaN where one failed, ``None`` where it does not apply."""
        target, fixed, moving = self.target.instances, self.distance, self.model_distance
        regret = math.nan if self.regrets is None else float(_mean(self.regrets, target))
        found = self.estimate or RegretEstimate(math.nan, math.nan, math.nan, math.nan, math.nan)
        estimate = {
            "estimated_regret": found.value,
            "estimated_low": found.low,
            "estimated_high": found.high,
            "uncovered": found.uncovered,
        }
        labelled = target.labels is not None or self.target.some_labels is not None
        return {
            "instances": len(target),
            "score": self.score if labelled else None,
            "shift": math.nan if self.shift is None else self.shift.value,
            **(estimate if self.estimable else dict.fromkeys(estimate)),
            "regret": None if target.labels is None else regret,
            "baseline_regret": self.baseline_regret,
            "distance": math.nan if fixed is None else fixed.value,
            "model_distance": math.nan if moving is None else moving.value,
            "shares": None if fixed is None else fixed.shares._asdict(),
            "shift_shares": None if self.shift is None else self.shift.shares._asdict(),
            "notes": [*(fixed.notes if fixed else ()), *self.notes, *found.notes],
        }


class MonitoredSource:
    """The source in one feature space, solved and scaled once for all of its targets.

    Args:
        source: What the model learns from, with labels.
        features: What is compared in place of its features, shape ``(n, ...)``.
        problem: Gives the decisions and the objective.

    Attributes:
        solved: The sample with its optimal decisions.
        compared: The positions of the rows that enter a distance.
        given: Those rows, with any decisions that were recorded.
        optimal: The same with their optimal decisions, and their own scales.
        scorer: Scores it by the default rule.
    """

    def __init__(self, source: Sample, features: Tensor, problem: DecisionProblem) -> None:
        self.problem, self.ground = problem, GroundCost(problem)
        recorded = replace(source.instances, features=features)
        whole = PreparedTarget(recorded, self.ground, scales=False, name="source")
        self.solved, self.compared = _with_decisions(source, whole.optimal), _compared(whole.given)
        self.optimal = _scaled(whole.take(self.compared), True)
        self.given = self.optimal.given
        self.optimal.given = self.optimal.optimal  # a model is never judged by recorded decisions
        self.scorer = SourceScorer({"source": replace(recorded, decisions=None)}, problem)

    def baseline(self, count: int, context: Context | None) -> Tensor:
        """What ``count`` rows decide with no features to go by, shape ``(count, ...)``.

        Under context no one decision need suit every row, so each takes the source's mean labels.
        """
        rows = self.solved.instances
        if context is None:
            best = best_single_decision(rows, self.problem)
            return best.expand(count, *best.shape)
        assert rows.labels is not None
        mean = _mean(rows.labels, rows)
        return self.problem.decide(mean.expand(count, *mean.shape), context=context).double()


class MonitoredTarget:
    """Everything about a source and a target that no prediction can change, computed once.

    Args:
        source: What the model learns from.
        target: What it decides for.
        features: What is compared in place of the target's features, shape ``(m, ...)``.
        weights: For features, labels and decisions.
        solver: The transport solver.
        scales: For the distance and the model distance, as in :func:`dataset_distance`.

    Attributes:
        fixed: The part of a measurement that needs no model.
    """

    def __init__(
        self,
        source: MonitoredSource,
        target: Sample,
        features: Tensor,
        weights: Sequence[float],
        solver: str,
        scales: bool | Sequence[float] = True,
    ) -> None:
        self._ground, self._weights, self._solver = source.ground, weights, solver
        rows = replace(target.instances, features=features)
        if len(source.given) * len(rows) > MOST_PAIRS:
            raise InputError(
                f"{len(source.given):,} source rows against {len(rows):,} are over the limit of "
                f"{MOST_PAIRS:,} pairs.",
                argument="max_instances",
                remedy="Lower max_instances.",
            )
        whole = PreparedTarget(rows, source.ground, scales=False)
        self._rows, self._compared = whole.optimal, _compared(whole.given, source.given)
        own = _scaled(whole.take(self._compared), scales)
        used = own.weights(weights)._asdict()
        known = {term: own.cost(term, source.given) for term in used if used[term]}
        distance, shift = (
            side.distance(source.given, weights, solver=solver, known=known)
            for side in (own, _scaled(own, source.optimal.scales))
        )
        self._source = source.optimal if scales is True else _scaled(source.optimal, scales)
        self._known = {t: cost.T.contiguous() for t, cost in known.items() if t != "decisions"}
        baseline = None
        if rows.labels is not None:
            decided = source.ground.deciding(self._rows, source.baseline(len(rows), rows.context))
            baseline = float(_mean(self._regrets(decided), rows))
        score, notes = _score(source, own, target._replace(instances=rows))
        if len(source.given) < len(source.solved.instances) or len(own.given) < len(rows):
            notes += (
                f"The distances compare {len(source.given)} source rows with {len(own.given)} of "
                "the target's, since each is solved again under every other context.",
            )
        self.fixed = Measurement(
            source.solved,
            _with_decisions(target, self._rows),
            baseline_regret=baseline,
            distance=distance,
            shift=shift,
            score=score,
            pairs=_costly(distance, known, source.compared, self._compared),
            notes=notes,
        )

    def measure(self, predictions: Tensor) -> Measurement:
        """The measurement of a model that predicts these labels, shape ``(m, ...)``."""
        with numbered(self.fixed.target.rows):
            if (row := first_row(~predictions.isfinite())) is not None:
                fault = "has a NaN or infinite prediction."
                raise InputError(fault, row=row, remedy="Has the model diverged?")
            decided = self._ground.predicting(self._rows, predictions)
        compared = decided if len(self._compared) == len(decided) else decided.take(self._compared)
        return replace(
            self.fixed,
            predictions=decided.predictions,
            decisions=decided.decisions,
            regrets=None if decided.labels is None else self._regrets(decided),
            model_distance=deciding_distance(
                self._source, compared, self._weights, self._solver, self._known
            ),
        )

    def _regrets(self, decided: PreparedInstances) -> Tensor:
        assert self._ground.problem is not None
        assert decided.objectives is not None
        assert self._rows.objectives is not None
        return self._ground.problem.shortfall(decided.objectives, self._rows.objectives)


def best_single_decision(source: Instances, problem: DecisionProblem) -> Tensor:
    """The decision that does best on ``source`` when it is taken for every row.

    It is exact for a linear objective, and otherwise the best of the rows' own decisions.
    """
    assert source.labels is not None
    labels = source.labels.double()
    if problem.linear:
        return problem.solve(_mean(labels, source)[None])[0]
    candidates = (problem.solve(labels) if source.decisions is None else source.decisions).double()
    means = _mean(problem.pairwise_objective(candidates, labels).T, source)
    return candidates[(problem.sign * means).argmin()]


def _compared(rows: PreparedInstances, other: PreparedInstances | None = None) -> np.ndarray:
    """The positions of as many ``rows`` as `MOST_SOLVES` allows against ``other`` or themselves."""
    other = rows if other is None else other
    counts = [
        len(distinct_contexts(s.context)[1].unique()) if s.context else 0 for s in (rows, other)
    ]
    if max(counts[0] * len(other), counts[1] * len(rows)) <= MOST_SOLVES:
        return rows.positions
    return rows.sample(max(MOST_SOLVES // max(counts), math.isqrt(MOST_SOLVES)), 0).positions


def _scaled(side: PreparedTarget, scales: bool | Sequence[float]) -> PreparedTarget:
    """The same rows under other scales: their own, none, or three numbers."""
    side = copy.copy(side)
    if scales is True:
        side.scales, notes = measure_scales(side.ground, side.optimal, side.seed)
        side.notes = notes + side.notes
    else:
        side.scales = Terms(*((1.0, 1.0, 1.0) if scales is False else scales))
    return side


def _score(
    source: MonitoredSource, prepared: PreparedTarget, target: Sample
) -> tuple[float, tuple[str, ...]]:
    """The default rule's score on the target's labelled rows, and any notes on it."""
    rows: Instances | PreparedTarget = prepared
    notes: tuple[str, ...] = ()
    if target.some_labels is not None:
        known = has_labels(target.some_labels)
        rows = replace(target.instances.take(known), labels=target.some_labels[known])
        notes = (
            f"Only {len(rows):,} of its {len(known):,} rows have labels. They give the score and "
            "correct the estimated regret, and the distances treat the target as unlabelled.",
        )
    elif target.instances.labels is None:
        return math.nan, ()
    try:
        return float(source.scorer.score(rows).values[0]), notes
    except InputError as error:  # the rule asks more of a problem than the other figures do
        return math.nan, (*notes, f"There is no score: {error}")


def _with_decisions(sample: Sample, rows: PreparedInstances) -> Sample:
    solved = replace(sample.instances, labels=rows.labels, decisions=rows.decisions)
    return sample._replace(instances=solved, batches=None)


def _costly(
    distance: Distance, unscaled: dict[str, Tensor], sources: np.ndarray, targets: np.ndarray
) -> tuple[MatchedPair, ...]:
    """The worst matches in the coupling between the rows at ``sources`` and at ``targets``."""
    if distance.coupling is None:
        return ()
    masses, partners = torch.from_numpy(distance.coupling.toarray()).max(dim=0)
    matched = masses.nonzero()[:, 0]
    costs = torch.zeros(len(matched), len(Terms._fields), dtype=torch.float64)
    for term, matrix in unscaled.items():
        k = Terms._fields.index(term)
        costs[:, k] = matrix[partners[matched], matched] * distance.weights[k] / distance.scales[k]
    worst = costs.sum(dim=1).argsort(descending=True, stable=True)[:COSTLY_PAIRS]
    return tuple(
        MatchedPair(int(sources[int(partners[j])]), int(targets[int(j)]), Terms(*each))
        for j, each in zip(matched[worst], costs[worst].tolist(), strict=True)
    )


def _mean(values: Tensor, rows: Instances) -> Tensor:
    return torch.tensordot(row_masses(rows).to(values), values, dims=1)
