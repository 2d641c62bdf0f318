"""A target that is measured again and again while a model trains."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ptotransfer.arrays import first_row
from ptotransfer.distance.comparison import Comparison
from ptotransfer.distance.ground import Ground, Side
from ptotransfer.distance.model import ModelDistance, source_comparison
from ptotransfer.distance.result import Distance
from ptotransfer.distance.sample import Sample
from ptotransfer.distance.terms import Terms
from ptotransfer.errors import InputError
from ptotransfer.instances import Instances
from ptotransfer.problems.base import DecisionProblem

COSTLY_PAIRS = 10
MOST_PAIRS = 3000**2
"""Between a source and one target. The terms and Sinkhorn's matrices then take about 1 GB."""


class Pair(NamedTuple):
    """A target instance, the source instance that sends it most mass, and their weighted costs.

    Both are positions in a `Sample`.
    """

    source: int
    target: int
    costs: Terms


@dataclass(frozen=True, eq=False)
class Reading:
    """One target under one model. Whatever is unknown, or could not be computed, is ``None``.

    Attributes:
        source: The source's instances, with their optimal decisions.
        target: The target's, with their optimal decisions if they have labels.
        baseline_regret: The mean regret of taking the source's best single decision every time.
        distance: From the source to the target.
        pairs: The most costly matches in the distance's coupling, the worst first.
        predictions: The model's labels, shape ``(m, ...)``.
        decisions: What is optimal for the predictions, shape ``(m, ...)``.
        regrets: The regret of each of those decisions, shape ``(m,)``.
        model_distance: The distance when the target carries those decisions.
    """

    source: Sample
    target: Sample
    baseline_regret: float | None = None
    distance: Distance | None = None
    pairs: tuple[Pair, ...] = ()
    predictions: Tensor | None = None
    decisions: Tensor | None = None
    regrets: Tensor | None = None
    model_distance: Distance | None = None

    def to_dict(self) -> dict[str, Any]:
        """The figures as plain data: NaN where one failed, ``None`` where it needs labels."""
        target, fixed, moving = self.target.instances, self.distance, self.model_distance
        regret = math.nan if self.regrets is None else float(_mean(self.regrets, target))
        return {
            "instances": len(target),
            "distance": math.nan if fixed is None else fixed.value,
            "model_distance": math.nan if moving is None else moving.value,
            "regret": None if target.labels is None else regret,
            "baseline_regret": self.baseline_regret,
            "shares": None if fixed is None else fixed.shares._asdict(),
            "notes": [] if fixed is None else list(fixed.notes),
        }


class Origin:
    """The source in one feature space, solved and scaled once for all of its targets.

    Args:
        source: What the model learns from, with labels.
        features: What is compared in place of its features, shape ``(n, ...)``.
        problem: Gives the decisions and the objective.
    """

    def __init__(self, source: Sample, features: Tensor, problem: DecisionProblem) -> None:
        given = source.instances
        self.problem, self.ground = problem, Ground(problem)
        self.comparison = source_comparison(replace(given, features=features), self.ground)
        self.side = self.comparison.target
        self.solved = _with_decisions(source, self.side)
        self.best = best_single_decision(self.solved.instances, problem)
        if given.decisions is not None:
            self.side = self.ground.deciding(self.side, given.decisions.double())


class Watch:
    """Everything about a source and a target that no prediction can change, computed once.

    Args:
        origin: The source.
        target: What the model decides for.
        features: What is compared in place of its features, shape ``(m, ...)``.
        weights: For features, labels and decisions.
        solver: The transport solver.

    Attributes:
        reading: The part of a reading that needs no model.
    """

    def __init__(
        self,
        origin: Origin,
        target: Sample,
        features: Tensor,
        weights: Sequence[float],
        solver: str,
    ) -> None:
        self._problem, self._solver, given = origin.problem, solver, target.instances
        if (count := len(origin.side.features)) * len(given) > MOST_PAIRS:
            raise InputError(
                f"{count:,} source rows against {len(given):,} are over the limit of "
                f"{MOST_PAIRS:,} pairs. Lower max_instances."
            )
        comparison = Comparison(replace(given, features=features), origin.ground)
        used = comparison.weights(weights)._asdict()
        known = {term: comparison.cost(term, origin.side) for term in used if used[term]}
        distance = comparison.distance(origin.side, weights, solver=solver, known=known)
        self._model_distance = ModelDistance(
            origin.comparison, comparison.target, origin.ground, weights, known=known
        )
        self._optimal = comparison.target
        if given.labels is not None and given.decisions is not None:
            self._optimal = origin.ground.deciding(self._optimal)
        baseline = self._regrets(origin.best.expand(len(given), *origin.best.shape))
        self.reading = Reading(
            origin.solved,
            _with_decisions(target, self._optimal),
            baseline_regret=None if baseline is None else float(_mean(baseline, given)),
            distance=distance,
            pairs=_costly(distance, known),
        )

    def read(self, predictions: Tensor) -> Reading:
        """The reading for a model that predicts these labels, shape ``(m, ...)``."""
        if (row := first_row(~predictions.isfinite())) is not None:
            raise InputError(
                f"the prediction for row {self.reading.target.rows[row]} is NaN or infinite. "
                "Has the model diverged?"
            )
        predictions = predictions.double()
        decisions = self._problem.solve(predictions).double()
        return replace(
            self.reading,
            predictions=predictions,
            decisions=decisions,
            regrets=self._regrets(decisions),
            model_distance=self._model_distance(decisions, solver=self._solver),
        )

    def _regrets(self, decisions: Tensor) -> Tensor | None:
        if self._optimal.objectives is None:
            return None
        values = self._problem.objective(decisions, self._optimal.labels)
        return self._problem.shortfall(values, self._optimal.objectives)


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


def _with_decisions(sample: Sample, side: Side) -> Sample:
    solved = replace(sample.instances, labels=side.labels, decisions=side.decisions)
    return Sample(solved, sample.rows)


def _costly(distance: Distance, unscaled: dict[str, Tensor]) -> tuple[Pair, ...]:
    if distance.coupling is None:
        return ()
    masses, partners = torch.from_numpy(distance.coupling.toarray()).max(dim=0)
    targets = masses.nonzero()[:, 0]
    costs = torch.zeros(len(targets), len(Terms._fields), dtype=torch.float64)
    for term, matrix in unscaled.items():
        k = Terms._fields.index(term)
        costs[:, k] = matrix[partners[targets], targets] * distance.weights[k] / distance.scales[k]
    worst = costs.sum(dim=1).argsort(descending=True, stable=True)[:COSTLY_PAIRS]
    return tuple(
        Pair(int(partners[targets[j]]), int(targets[j]), Terms(*costs[j].tolist())) for j in worst
    )


def _mean(values: Tensor, rows: Instances) -> Tensor:
    if rows.masses is None:
        return values.mean(dim=0)
    masses = rows.masses.to(values)
    return torch.tensordot(masses / masses.sum(), values, dims=1)
