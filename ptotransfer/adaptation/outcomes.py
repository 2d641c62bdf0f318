"""What decisions cost, and what a newsvendor's orders meant in units and days."""

from dataclasses import dataclass

import numpy as np

from ptotransfer.adaptation.deciding import decision_regrets
from ptotransfer.learners.base import Rows
from ptotransfer.problems.base import DecisionProblem
from ptotransfer.problems.newsvendor import Newsvendor


@dataclass(frozen=True)
class Outcome:
    """Means over the rows. All but the first two are ``None`` unless the problem is a newsvendor.

    Attributes:
        cost: The regret of a row, in the problem's units.
        saved: The alternative's cost less this one, for a row, if there is an alternative.
        service_level: The share of orders that met all their demand.
        fill_rate: The share of demand that was met.
        waste: The units left over, for a row.
        lost_sales: The units of demand that were not met, for a row.
    """

    cost: float
    saved: float | None = None
    service_level: float | None = None
    fill_rate: float | None = None
    waste: float | None = None
    lost_sales: float | None = None


def outcome(
    problem: DecisionProblem,
    decisions: np.ndarray,
    rows: Rows,
    alternative: np.ndarray | None = None,
) -> Outcome:
    """How ``decisions`` fared on the rows, and against the ``alternative`` decisions.

    >>> demand = Rows(np.zeros((2, 1)), np.array([[10.0], [10.0]]))
    >>> outcome(Newsvendor(4, 1), np.array([[8.0], [14.0]]), demand, np.full((2, 1), 20.0))
    Outcome(cost=6.0, saved=4.0, service_level=0.5, fill_rate=0.9, waste=2.0, lost_sales=1.0)
    """

    def mean(values: np.ndarray) -> float:
        return float(np.average(values.reshape(len(rows), -1).sum(axis=1), weights=rows.weights))

    cost = mean(decision_regrets(problem, decisions[None], rows)[0])
    saved = None if alternative is None else outcome(problem, alternative, rows).cost - cost
    if not isinstance(problem, Newsvendor):
        return Outcome(cost, saved)
    short, demand = (rows.labels - decisions).clip(min=0), mean(rows.labels)
    return Outcome(
        cost,
        saved,
        service_level=mean(short <= 1e-6 * rows.labels.mean()) / rows.labels[0].size,
        fill_rate=1 - mean(short) / demand if demand else 1.0,
        waste=mean((decisions - rows.labels).clip(min=0)),
        lost_sales=mean(short),
    )
