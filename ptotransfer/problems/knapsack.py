"""Choosing the most valuable items that fit."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ptotransfer.arrays import moved
from ptotransfer.errors import ConvergenceError, InputError
from ptotransfer.problems.arguments import by_row, check_columns, filled, number, numbers
from ptotransfer.problems.base import TOLERANCE
from ptotransfer.problems.linear import LinearProblem, is_binary


@dataclass(frozen=True)
class Knapsack(LinearProblem):
    """Choose the items of greatest total value whose weights fit the capacity.

    Labels are values, shape ``(n, items)``, and a decision is a 0/1 mask of the same shape. The
    answer is exact, and weights need not be whole. An item of no value is never chosen, and of two
    equal items the earlier is. The context may give either argument.

    Args:
        weights: Each item's weight, 0 or more.
        capacity: The most that the chosen items may weigh.

    Examples:
        >>> Knapsack(weights=[3, 4, 5], capacity=8).solve([[4.0, 6.0, 7.0]])
        array([[1., 0., 1.]])
    """

    weights: Sequence[float] | None = None
    capacity: float | None = None

    sense = "max"
    _context_names = ("weights", "capacity")
    _constraints = "A decision is 0 or 1 for each item, and the chosen weights fit the capacity."

    def __post_init__(self) -> None:
        if any(np.ndim(weight) for weight in np.atleast_1d(np.array(self.weights, object))):
            raise InputError(
                "weights must be one list, with a number for each item.",
                argument="weights",
                remedy="For several capacities, use LinearProgram with integrality=1.",
            )
        object.__setattr__(self, "weights", numbers(self.weights, "weights"))
        object.__setattr__(self, "capacity", number(self.capacity, "capacity"))

    def solve(self, labels: Any, context: Any = None) -> Any:
        from ptotransfer.problems.knapsack_search import best_items  # numba is slow to import

        self.check_labels(labels, "labels")
        masks = np.zeros(labels.shape)
        failed = best_items(
            filled(labels, *masks.shape),
            filled(by_row(self, "weights", context, masks.shape[1]), *masks.shape),
            filled(by_row(self, "capacity", context)[:, 0], len(masks)),
            masks,
        )
        if failed >= 0:
            raise ConvergenceError(
                "has too many choices of almost equal value to be solved exactly.",
                argument="labels",
                row=failed,
                remedy="Round the weights to fewer digits.",
            )
        return torch.from_numpy(masks).to(labels.dtype)

    def feasible(self, decisions: Any, context: Any = None) -> Any:
        self.check_labels(decisions, "decisions")
        chosen = moved(decisions)
        load = (chosen.round() * by_row(self, "weights", context, chosen.shape[1])).sum(dim=1)
        capacity = by_row(self, "capacity", context)[:, 0]
        return is_binary(chosen) & (load <= capacity * (1 + TOLERANCE / 100))

    def check_labels(self, labels: Tensor, name: str) -> None:
        items = len(self.weights) if isinstance(self.weights, tuple) else None
        check_columns(self, labels, name, items, "item")
