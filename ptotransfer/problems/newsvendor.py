"""Ordering before demand is known."""

from dataclasses import dataclass
from typing import Any

from torch import Tensor

from ptotransfer.arrays import first_row
from ptotransfer.errors import InputError, check_number
from ptotransfer.problems.base import DecisionProblem, check_same_shape


@dataclass(frozen=True)
class Newsvendor(DecisionProblem):
    """Order each product, paying for every unit short and every unit left over.

    ``g(z; y) = Σ underage · max(y − z, 0) + overage · max(z − y, 0)``

    Labels are realised demand, shape ``(n, products)``, and so are orders. The one optimal order
    is the demand itself, at no cost, so regret equals cost. A negative prediction orders nothing.

    Args:
        underage: The cost of a unit of demand that is not met.
        overage: The cost of a unit that is not sold.

    >>> Newsvendor(underage=4, overage=1).regret(predictions=[[8.0], [12.0]], labels=[[10], [10]])
    array([8., 2.])
    """

    underage: float
    overage: float

    sense = "min"

    def __post_init__(self) -> None:
        for name in ("underage", "overage"):
            object.__setattr__(self, name, check_number(getattr(self, name), name, positive=True))

    def solve(self, labels: Any) -> Any:
        return labels.clamp(min=0)

    def objective(self, decisions: Any, labels: Any) -> Any:
        check_same_shape(decisions, labels, "decisions")
        return self._cost(labels - decisions).reshape(len(labels), -1).sum(dim=1)

    def pairwise_objective(self, decisions: Tensor, labels: Tensor) -> Tensor:
        orders, demands = decisions.reshape(len(decisions), -1), labels.reshape(len(labels), -1)
        values = labels.new_zeros(len(orders), len(demands))
        for order, demand in zip(orders.T, demands.T, strict=True):
            values += self._cost(demand - order[:, None])
        return values

    def check_labels(self, labels: Tensor, name: str) -> None:
        if (row := first_row(labels < 0)) is not None:
            raise InputError(
                "has a negative demand.", argument=name, row=row, remedy="Correct it, or make it 0."
            )

    def _cost(self, short: Tensor) -> Tensor:
        return self.underage * short.relu() + self.overage * (-short).relu()
