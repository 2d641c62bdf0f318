"""Stocking one product against a distribution of demand."""

from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from types import MappingProxyType
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ptotransfer.arrays import first_row
from ptotransfer.errors import InputError, check_number
from ptotransfer.problems.base import TOLERANCE, DecisionProblem

DONTI = MappingProxyType({"c0": 10, "q0": 2, "cb": 30, "qb": 14, "ch": 10, "qh": 2})
"""The constants of Donti, Amos and Kolter (2017), under which orders vary far more."""

PROBABILITY_SLACK = 5e-3  # what a softmax in bfloat16 can be off by


@dataclass(frozen=True)
class Inventory(DecisionProblem):
    """Order a quantity ``z ≥ 0`` that minimises the expected cost over demand levels ``d``.

    ``g(z; p) = c0 z + ½ q0 z² + Σ p_i (cb b_i + ½ qb b_i² + ch h_i + ½ qh h_i²)``,
    with backorders ``b_i = max(d_i − z, 0)`` and holdings ``h_i = max(z − d_i, 0)``.

    Labels are the probabilities ``p``, shape ``(n, levels)``; decisions have shape ``(n,)``.
    The objective is convex and piecewise quadratic, so ``solve`` is a closed form and autograd
    gives its exact gradient. Among equal costs the smallest order wins.

    Args:
        demands: The demand levels, in increasing order.
        c0: The linear cost of ordering.
        q0: The quadratic cost of ordering.
        cb: The linear cost of backorders.
        qb: The quadratic cost of backorders.
        ch: The linear cost of holding.
        qh: The quadratic cost of holding.

    Examples:
        >>> Inventory(**DONTI).solve([[0, 0, 1, 0, 0], [0, 0, 0, 0, 1]])
        array([ 5.  , 18.75])
    """

    demands: tuple[float, ...] = (1, 2, 5, 10, 20)
    c0: float = 30
    q0: float = 10
    cb: float = 10
    qb: float = 2
    ch: float = 30
    qh: float = 25

    sense = "min"
    _constraints = "An order is 0 or more."

    def __post_init__(self) -> None:
        levels = np.atleast_1d(self.demands).tolist()
        demands = tuple(check_number(level, "Each of demands") for level in levels)
        if not demands or any(low >= high for low, high in pairwise(demands)):
            raise InputError(f"demands must be one or more increasing levels, not {demands}.")
        object.__setattr__(self, "demands", demands)
        for name in DONTI:
            object.__setattr__(self, name, check_number(getattr(self, name), name))

    def solve(self, labels: Any) -> Any:
        self.check_labels(labels, "labels")
        descents, rises, widths = _segments(self, labels.dtype, labels.device)
        # The slope only rises, so the order is the total length over which it is negative.
        with torch.autocast(labels.device.type, enabled=False):
            descent, rise = _affine(labels, descents), _affine(labels, rises)
            if self.q0 > 0:
                shares = descent / rise
            else:
                flat = rise == 0
                shares = torch.where(flat, descent.sign(), descent / (rise + flat))
            return torch.nn.functional.hardtanh(shares, 0, 1).mv(widths)

    def objective(self, decisions: Any, labels: Any) -> Any:
        self.check_labels(labels, "labels")
        ordering, by_level = self._costs(decisions)
        return ordering + (by_level * labels).sum(dim=1)

    def pairwise_objective(self, decisions: Tensor, labels: Tensor) -> Tensor:
        ordering, by_level = self._costs(decisions)
        return torch.addmm(ordering[:, None], by_level, labels.T)

    def feasible(self, decisions: Any) -> Any:
        return decisions.reshape(len(decisions), -1).amin(dim=1) >= -TOLERANCE

    def check_labels(self, labels: Tensor, name: str) -> None:
        if labels.shape[1:] != (len(self.demands),):
            raise InputError(
                f"{name} have shape {tuple(labels.shape)}. Inventory needs "
                f"(n, {len(self.demands)}): a probability for each demand level."
            )
        labels = labels.detach()
        totals = labels.sum(dim=1, keepdim=True)
        # Three extremes are enough to pass, and on a small batch a mask costs half of a solve.
        least, most = map(float, totals.aminmax())
        if max(1 - least, most - 1) <= PROBABILITY_SLACK and float(labels.min()) >= 0:
            return
        off = (totals - 1).abs() > PROBABILITY_SLACK
        if (row := first_row(off | (labels < 0))) is not None:
            raise InputError(
                f"is {[round(p, 4) for p in labels[row].tolist()]}.",
                argument=name,
                row=row,
                remedy="Inventory needs probabilities that sum to 1: divide by their sum, or end "
                "on a softmax.",
            )

    def _costs(self, decisions: Tensor) -> tuple[Tensor, Tensor]:
        """The cost of each order itself, ``(n,)``, and at each demand level, ``(n, levels)``."""
        if decisions.numel() != len(decisions):
            raise InputError(f"decisions have shape {tuple(decisions.shape)}. Give one a row.")
        orders = decisions.reshape(-1)
        short = orders.new_tensor(self.demands) - orders[:, None]
        back, held = short.relu(), (-short).relu()
        by_level = back * (self.cb + self.qb / 2 * back) + held * (self.ch + self.qh / 2 * held)
        return orders * (self.c0 + self.q0 / 2 * orders), by_level


def _affine(labels: Tensor, coefficients: tuple[Tensor, Tensor]) -> Tensor:
    constant, matrix = coefficients
    return torch.addmm(constant, labels, matrix)


@lru_cache(maxsize=32)
@torch.inference_mode(False)  # a cached inference tensor would break later training
def _segments(
    problem: Inventory, dtype: torch.dtype, device: torch.device
) -> tuple[tuple[Tensor, Tensor], tuple[Tensor, Tensor], Tensor]:
    """For each stretch of orders up to a demand level: −g′ at its start, g′'s rise, and its width.

    The first two are affine in the probabilities, and come as (constant, matrix). Past the
    last level the cost can only rise.
    """
    levels = torch.tensor(problem.demands, dtype=dtype, device=device)
    starts = torch.cat([levels.new_zeros(1), levels[:-1]])
    starts, ends = starts[starts < levels], levels[starts < levels]  # a level may be 0
    short, widths = levels[:, None] - starts, ends - starts
    unmet = levels[:, None] >= ends
    descent = torch.where(unmet, problem.cb + problem.qb * short, problem.qh * short - problem.ch)
    curvature = torch.full_like(short, problem.qh).masked_fill(unmet, problem.qb)
    return (
        (-problem.c0 - problem.q0 * starts, descent),
        (problem.q0 * widths, curvature * widths),
        widths,
    )
