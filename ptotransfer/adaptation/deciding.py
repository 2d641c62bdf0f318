"""From predictions to decisions and their regret, always in the user's units."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ptotransfer.learners.base import Rows
from ptotransfer.problems.base import DecisionProblem
from ptotransfer.problems.newsvendor import Newsvendor

SCENARIOS = 40
_LEVELS = (np.arange(SCENARIOS) + 0.5) / SCENARIOS
_FLOOR = 0.1
"""Of the mean prediction. Demand varies in step with its size, but a little even on a quiet day."""


@dataclass(frozen=True)
class Spread:
    """How demand falls around a predicted order ``q``: at ``q + (|q| + floor) · offset``.

    Attributes:
        offsets: Equally likely and in order, shape ``(SCENARIOS, *label_shape)``.
        floor: In the user's units, shape ``label_shape``.
    """

    offsets: np.ndarray
    floor: np.ndarray

    @classmethod
    def of(cls, parts: Sequence[tuple[np.ndarray, Rows]], level: np.ndarray) -> Self:
        """The spread of some domains' weighted rows around their predictions, the target's first.

        The predictions are of the quantile at ``level``, so the offset there is 0.
        """
        floors = [_FLOOR * np.abs(q).mean(axis=0) + 1e-9 * rows.scale for q, rows in parts]
        misses = np.concatenate(
            [
                (rows.labels - q) / (np.abs(q) + f)
                for (q, rows), f in zip(parts, floors, strict=True)
            ]
        )
        weights = np.concatenate([rows.row_weights for _, rows in parts])
        columns = misses.reshape(len(misses), -1).T
        offsets = np.empty((SCENARIOS, len(columns)))
        for at, own in enumerate(np.broadcast_to(level, len(columns))):
            found = np.quantile(
                columns[at], [*_LEVELS, own], weights=weights, method="inverted_cdf"
            )
            offsets[:, at] = found[:-1] - found[-1]
        return cls(offsets.reshape(SCENARIOS, *misses.shape[1:]), floors[0])

    def scenarios(self, predictions: np.ndarray) -> np.ndarray:
        """Equally likely demands for each row, in order: ``(n, SCENARIOS, *label_shape)``."""
        orders = predictions[:, None]
        return np.asarray(np.maximum(orders + (np.abs(orders) + self.floor) * self.offsets, 0.0))


def needs_spread(problem: DecisionProblem, context: Mapping[str, np.ndarray]) -> bool:
    """Whether this is a newsvendor whose best order depends on the whole spread of demand."""
    if type(problem) is not Newsvendor:  # a subclass may have another objective
        return False
    return bool(context) or problem.pack is not None or problem.capacity is not None


def learning_problem(problem: DecisionProblem, sources: Sequence[Rows]) -> DecisionProblem:
    """What a learner is trained for: for a newsvendor, mean costs and no packs or capacity."""
    if not needs_spread(problem, sources[0].context):
        return problem
    costs = {}
    for name in ("underage", "overage"):
        costs[name] = getattr(problem, name)
        if name in sources[0].context:
            given = np.concatenate([rows.context[name] for rows in sources])
            costs[name] = given.reshape(len(given), -1).mean(axis=0).squeeze().tolist()
    return Newsvendor(**costs)


def for_learner(problem: DecisionProblem, rows: Rows) -> Rows:
    """The rows less a newsvendor's context, which bears on the order and not on the demand."""
    return replace(rows, context={}) if needs_spread(problem, rows.context) else rows


def decide(
    problem: DecisionProblem,
    predictions: np.ndarray,
    context: Mapping[str, np.ndarray],
    scenarios: np.ndarray | None,
) -> np.ndarray:
    """The decision for each row: over its ``scenarios`` if the problem needs them."""
    if needs_spread(problem, context):
        assert isinstance(problem, Newsvendor)
        return np.asarray(problem.best_order(scenarios, context=context or None))
    return np.asarray(problem.decide(predictions, context=context or None))


def regrets(problem: DecisionProblem, predictions: np.ndarray, rows: Rows) -> np.ndarray:
    """The regret of deciding on each of ``k`` sets of predictions ``(k, n, ...)``: ``(k, n)``."""
    count = len(predictions)
    flat = predictions.reshape(-1, *predictions.shape[2:])
    decisions = problem.decide(flat, context=_repeated(rows, count).context or None)
    return decision_regrets(problem, decisions.reshape(count, -1, *decisions.shape[1:]), rows)


def decision_regrets(problem: DecisionProblem, decisions: np.ndarray, rows: Rows) -> np.ndarray:
    """The regret of each of ``k`` sets of decisions ``(k, n, ...)``, shape ``(k, n)``."""
    context, repeated = rows.context or None, _repeated(rows, len(decisions))
    best = problem.solve(rows.labels, context=context)
    optimal = problem.objective(best, rows.labels, context=context)
    flat = decisions.reshape(-1, *decisions.shape[2:])
    values = problem.objective(flat, repeated.labels, context=repeated.context or None)
    return np.asarray(np.maximum(problem.sign * (values.reshape(-1, len(rows)) - optimal), 0.0))


def _repeated(rows: Rows, count: int) -> Rows:
    """The labels and context ``count`` times over, without the features, which may be images."""
    bare = Rows(np.empty((len(rows), 0)), rows.labels, context=rows.context)
    return bare.take(np.tile(np.arange(len(rows)), count))
