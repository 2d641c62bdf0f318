"""Each row's optimal decision, solved once and then remembered."""

from hashlib import blake2b

import numpy as np
import torch
from torch import Tensor

from ptotransfer.arrays import moved
from ptotransfer.errors import InputError, numbered
from ptotransfer.instances import Context, take_context
from ptotransfer.problems.base import DecisionProblem, decision_degree

MOST_BYTES = 1 << 30
"""Rows beyond this much memory are solved each time, as are labels that never repeat."""

_BYTES_AN_ENTRY = 250


class Optima:
    """A problem's optimal decisions, looked up by the rows' labels and context.

    Rows are known by their values and not by their positions, so any loader and sampler will do.
    """

    def __init__(self, problem: DecisionProblem) -> None:
        self.problem = problem
        self._known: dict[bytes, np.ndarray] = {}

    def __call__(
        self,
        labels: Tensor,
        context: Context | None = None,
        solved: tuple[Tensor, Tensor] | None = None,
    ) -> Tensor:
        """What ``problem.solve(labels, context)`` gives, on the labels' device and in their type.

        ``solved`` holds decisions and objectives from PyEPO's ``optDataset``. They are used
        unless they belong to another problem.
        """
        if solved is not None and self._agrees(*solved, labels, context):
            return solved[0].to(labels.dtype)
        if decision_degree(self.problem, context) == 1:  # ordering the demand beats any look-up
            return self.problem.solve(labels, context=context)
        keys = _keys(labels, context)
        missing = {key: row for row, key in enumerate(keys) if key not in self._known}
        found: dict[bytes, np.ndarray] = {}
        if missing:
            rows = list(missing.values())
            with torch.no_grad(), numbered(rows):
                decisions = self.problem.solve(labels[rows], context=take_context(context, rows))
            found = dict(zip(missing, decisions.numpy(force=True).copy(), strict=True))
            if len(self._known) * (decisions[0].nbytes + _BYTES_AN_ENTRY) < MOST_BYTES:
                self._known |= found
        decided = np.stack([found[key] if key in found else self._known[key] for key in keys])
        return moved(torch.from_numpy(decided), labels.device, double=False).to(labels.dtype)

    def clear(self) -> None:
        """Forget every row."""
        self._known.clear()

    def _agrees(
        self, decisions: Tensor, objectives: Tensor, labels: Tensor, context: Context | None
    ) -> bool:
        if decisions.shape != labels.shape or not self.problem.linear:
            return False
        try:
            values = self.problem.objective(decisions, labels, context=context)
            allowed = self.problem.feasible(decisions, context=context).all()
        except InputError:
            return False
        return bool(allowed) and torch.allclose(values, objectives[:, 0].to(values), rtol=1e-4)


def _keys(labels: Tensor, context: Context | None) -> list[bytes]:
    entries = sorted((context or {}).items())
    parts = [moved(each).reshape(len(labels), -1) for each in (labels, *dict(entries).values())]
    return [blake2b(row, digest_size=16).digest() for row in torch.cat(parts, 1).numpy(force=True)]
