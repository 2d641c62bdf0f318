"""Choosing the best k items."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from ptotransfer.errors import InputError, check_count
from ptotransfer.problems.linear import LinearProblem

_SLACK = 5e-3  # what a softmax in bfloat16 can be off by


@dataclass(frozen=True)
class TopK(LinearProblem):
    """Choose the ``k`` items of greatest total utility.

    Labels are utilities, shape ``(n, items)``, and a decision is a 0/1 mask of the same shape.
    Among equal utilities the earlier item wins. The context may give ``k``.

    Examples:
        >>> TopK(k=2).solve([[3.0, 1.0, 2.0, 2.0]])
        array([[1., 0., 1., 0.]])
    """

    k: int = 1

    sense = "max"
    _constraints = "A decision is between 0 and 1 for each item, and sums to k."

    def __post_init__(self) -> None:
        object.__setattr__(self, "k", check_count(self.k, "k"))

    def solve(self, labels: Any) -> Any:
        self.check_labels(labels, "labels")
        if self.k == 1:
            best = labels.argmax(dim=1, keepdim=True)
        else:  # topk leaves the order of ties to the device
            best = labels.argsort(dim=1, descending=True, stable=True)[:, : self.k]
        return torch.zeros_like(labels).scatter_(1, best, 1.0)

    def feasible(self, decisions: Any) -> Any:
        # Shares are allowed: they are the chances of a random choice, whose mean value they score.
        self.check_labels(decisions, "decisions")
        within = ((decisions >= -_SLACK) & (decisions <= 1 + _SLACK)).all(dim=1)
        return within & ((decisions.sum(dim=1) - self.k).abs() <= _SLACK * self.k)

    def check_labels(self, labels: Tensor, name: str) -> None:
        if labels.ndim != 2:
            raise InputError(f"{name} have shape {tuple(labels.shape)}. TopK needs (n, items).")
        if self.k > labels.shape[1]:
            raise InputError(f"k is {self.k}, but {name} have {labels.shape[1]} items. Lower k.")
