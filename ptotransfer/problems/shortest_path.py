"""Crossing a grid of costs."""

from dataclasses import dataclass
from typing import Any, Literal

import torch
from torch import Tensor

from ptotransfer.arrays import first_row, moved
from ptotransfer.errors import InputError, check_number
from ptotransfer.instances import Context
from ptotransfer.problems.base import DecisionProblem, check_same_shape
from ptotransfer.problems.linear import is_binary


@dataclass(frozen=True)
class ShortestPath(DecisionProblem):
    """The cheapest path from the top left cell to the bottom right, over 8 neighbours.

    ``g(z; y) = Σ z · (y + length_weight)``: both ends count, and a diagonal step costs no extra.

    Labels are cell costs, shape ``(n, height, width)``, and a decision is a 0/1 mask of the same
    shape. True costs may not be negative. Predicted ones may, as in SPO+: ``solve`` adds the length
    weight and then searches any cell still below zero as free, while ``objective`` keeps its sign.

    Ties are settled by walking back from the goal, always to the neighbour that is cheapest to
    reach, summed in float64, and among equals to the first in reading order. A free cell counts
    as a rounding error dearer than none.

    Args:
        length_weight: A cost added to every cell, which favours paths of fewer cells.

    Examples:
        >>> ShortestPath().solve([[[1, 9, 9], [1, 9, 9], [9, 1, 1]]])
        array([[[1., 0., 0.],
                [1., 0., 0.],
                [0., 1., 1.]]])
    """

    length_weight: float = 0.0

    sense = "min"
    linear = True
    _constraints = "A decision is 0 or 1 for each cell, and its 1s join the two corners."

    def __post_init__(self) -> None:
        object.__setattr__(self, "length_weight", check_number(self.length_weight, "length_weight"))

    def solve(self, labels: Any) -> Any:
        from ptotransfer.problems.grid_search import cheapest_paths  # numba is slow to import

        _check_grids(labels, "labels")
        costs = moved(labels.detach()).contiguous().numpy()
        masks = cheapest_paths(costs, self.length_weight, threads=torch.get_num_threads())
        return torch.from_numpy(masks).to(labels.dtype)

    def objective(self, decisions: Any, labels: Any) -> Any:
        _check_grids(labels, "labels")
        check_same_shape(decisions, labels, "decisions")
        return (decisions * (labels + self.length_weight)).sum(dim=(1, 2))

    def pairwise_objective(self, decisions: Tensor, labels: Tensor) -> Tensor:
        return decisions.flatten(1) @ (labels.flatten(1) + self.length_weight).T

    def feasible(self, decisions: Any) -> Any:
        # The marked cells hold a path if the search, with every other cell dear, stays on them.
        unmarked = (decisions < 0.5).to(decisions)
        path = ShortestPath().solve(unmarked)
        return is_binary(decisions) & ((path * unmarked).sum(dim=(1, 2)) == 0)

    def _decision_degree(self, context: Context | None) -> Literal[0] | None:
        return None if self.length_weight or context else 0

    def check_labels(self, labels: Tensor, name: str) -> None:
        _check_grids(labels, name)
        if (row := first_row(labels < 0)) is not None:
            raise InputError(
                "has a negative cost.",
                argument=name,
                row=row,
                remedy="ShortestPath needs costs of 0 or more.",
            )


def _check_grids(labels: Tensor, name: str) -> None:
    if labels.ndim != 3:
        raise InputError(
            f"{name} have shape {tuple(labels.shape)}. ShortestPath needs (n, height, width)."
        )
