"""Choosing the best k items."""

from dataclasses import dataclass
from typing import Any, Literal

import torch
from torch import Tensor

from ptotransfer.errors import InputError, check_count
from ptotransfer.instances import Context
from ptotransfer.problems.base import DecisionProblem, check_same_shape

_SLACK = 5e-3  # what a softmax in bfloat16 can be off by


@dataclass(frozen=True)
class TopK(DecisionProblem):
    """Choose the ``k`` items of greatest total utility.

    Labels are utilities, shape ``(n, items)``, and a decision is a 0/1 mask of the same shape.
    Among equal utilities the earlier item wins.

    >>> TopK(k=2).solve([[3.0, 1.0, 2.0, 2.0]])
    array([[1., 0., 1., 0.]])
    """

    k: int = 1

    sense = "max"
    linear = True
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

    def objective(self, decisions: Any, labels: Any) -> Any:
        self.check_labels(labels, "labels")
        check_same_shape(decisions, labels, "decisions")
        return (decisions * labels).sum(dim=1)

    def pairwise_objective(self, decisions: Tensor, labels: Tensor) -> Tensor:
        return decisions @ labels.T

    def feasible(self, decisions: Any) -> Any:
        # Shares are allowed: they are the chances of a random choice, whose mean value they score.
        self.check_labels(decisions, "decisions")
        within = ((decisions >= -_SLACK) & (decisions <= 1 + _SLACK)).all(dim=1)
        return within & ((decisions.sum(dim=1) - self.k).abs() <= _SLACK * self.k)

    def _decision_degree(self, context: Context | None) -> Literal[0]:
        return 0

    def check_labels(self, labels: Tensor, name: str) -> None:
        if labels.ndim != 2:
            raise InputError(f"{name} have shape {tuple(labels.shape)}. TopK needs (n, items).")
        if self.k > labels.shape[1]:
            raise InputError(f"k is {self.k}, but {name} have {labels.shape[1]} items. Lower k.")
