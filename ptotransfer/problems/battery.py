"""Charging and discharging a battery against prices."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from ptotransfer.arrays import first_row, moved
from ptotransfer.errors import InputError
from ptotransfer.instances import Context
from ptotransfer.problems.arguments import by_row, check_columns, filled, number
from ptotransfer.problems.base import TOLERANCE
from ptotransfer.problems.linear import LinearProblem


@dataclass(frozen=True)
class Battery(LinearProblem):
    """Buy energy when it is cheap and sell it when it is dear, at the least total cost.

    Labels are prices, shape ``(n, periods)``. A decision has the same shape: the energy bought in
    each period, which is negative when it is sold. A profit is therefore a negative objective.
    What is left at the end is worth nothing. The answer is exact, and makes no trade that gains
    nothing. At a negative price the battery may charge and discharge by turns within a period, to
    be paid for its losses. The context may give any argument.

    Args:
        capacity: The most energy that it holds.
        power: The most energy that it buys or sells in one period.
        efficiency: The share of bought energy that can be sold again.
        initial: The energy that it holds at the start.

    Examples:
        >>> Battery(capacity=10, power=5, efficiency=0.8).solve([[1.0, 2.0, 9.0]])
        array([[ 5.  ,  1.25, -5.  ]])
    """

    capacity: float | None = None
    power: float | None = None
    efficiency: float = 0.9
    initial: float = 0.0

    sense = "min"
    _context_names = ("capacity", "power", "efficiency", "initial")
    _constraints = (
        "A decision is the energy bought in each period, negative if sold. It stays within the "
        "power, and keeps the charge between 0 and the capacity."
    )

    def __post_init__(self) -> None:
        for name in Battery._context_names:
            value = number(getattr(self, name), name, positive=name == "efficiency")
            object.__setattr__(self, name, value)
        if (self.efficiency or 0) > 1:
            raise InputError(
                f"efficiency is {self.efficiency:g}.",
                argument="efficiency",
                remedy="Give a share of at most 1, such as 0.9.",
            )
        if self.capacity is not None and (self.initial or 0) > self.capacity:
            raise InputError("initial is more than the capacity.", argument="initial")

    def solve(self, labels: Any, context: Any = None) -> Any:
        from ptotransfer.problems.battery_search import best_trades  # numba is slow to import

        self.check_labels(labels, "labels")
        settings = (filled(each, len(labels)) for each in self._settings(context))
        trades = best_trades(filled(labels, *labels.shape), *settings)
        return torch.from_numpy(trades).to(labels.dtype)

    def feasible(self, decisions: Any, context: Any = None) -> Any:
        self.check_labels(decisions, "decisions")
        capacity, power, efficiency, least = self._settings(context)
        most, slack = least, TOLERANCE * (capacity + power)
        allowed = torch.ones(len(decisions), dtype=torch.bool)
        for bought in moved(decisions).T:  # the range of charges that the trades so far can leave
            most = most + torch.minimum(bought, efficiency * bought)
            least = least + (efficiency * (power + bought) - (power - bought)) / 2
            allowed &= (
                (bought.abs() <= power + slack) & (most >= -slack) & (least <= capacity + slack)
            )
            least, most = least.clamp(min=0), most.minimum(capacity)
        return allowed

    def check_labels(self, labels: Tensor, name: str) -> None:
        check_columns(self, labels, name, None, "period")

    def _settings(self, context: Context | None) -> list[Tensor]:
        """The capacity, power, efficiency and initial charge, each ``(n or 1,)``."""
        names = Battery._context_names
        settings = [by_row(self, k, context, positive=k == "efficiency")[:, 0] for k in names]
        capacity, _, efficiency, initial = settings
        faults = {
            "has an efficiency above 1.": efficiency > 1,
            "starts with more charge than its capacity.": initial > capacity * (1 + 1e-6),
        }
        for fault, rows in faults.items():
            if (row := first_row(rows)) is not None:
                raise InputError(fault, argument="context", row=row, remedy="Correct it.")
        return settings
