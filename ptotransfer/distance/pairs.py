"""The weighted cost between every source row and every target row."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor

from ptotransfer.arrays import chunks
from ptotransfer.distance.ground import GroundCost, PreparedInstances
from ptotransfer.distance.terms import Terms
from ptotransfer.transport import BlockCost
from ptotransfer.transport.memory import fits

Rows: TypeAlias = slice | Tensor

_MAX_HELD_ENTRIES = 2**20
_HELD_MATRICES = 20  # The terms and their sum then take a fifth of the budget at most.


@dataclass(frozen=True)
class WeightedCost:
    """``Σ factor · term`` between two prepared datasets.

    Attributes:
        factors: Weight over scale, for each term whose weight is not zero.
        held: The unscaled terms ``(n, m)`` that are at hand. Others are computed when asked for.
    """

    ground: GroundCost
    source: PreparedInstances
    target: PreparedInstances
    factors: Mapping[str, float]
    held: Mapping[str, Tensor]

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of source and target rows."""
        return len(self.source), len(self.target)

    @property
    def solves_again(self) -> bool:
        """Whether the decision term is still to be solved under the other side's contexts."""
        wanted = "decisions" in self.factors and "decisions" not in self.held
        return wanted and bool(self.source.context or self.target.context)

    def holding_what_pays(self, memory_gb: float) -> "WeightedCost":
        """The same cost with its terms at hand, if they fit and are small or slow to compute."""
        entries = self.shape[0] * self.shape[1]
        pays = entries <= _MAX_HELD_ENTRIES or self.solves_again
        held = pays and fits(8 * _HELD_MATRICES * entries, memory_gb)
        return self.holding_terms() if held else self

    def holding_terms(self) -> "WeightedCost":
        """The same cost with every term at hand."""
        missing = (name for name in self.factors if name not in self.held)
        terms = {name: self.ground.cost(name, self.source, self.target) for name in missing}
        return replace(self, held={**self.held, **terms})

    def take(self, rows: Rows, columns: Rows) -> "WeightedCost":
        """The cost between some rows of each side."""
        held = {name: term[rows][:, columns] for name, term in self.held.items()}
        sides = self.source.take(rows), self.target.take(columns)
        return WeightedCost(self.ground, *sides, self.factors, held)

    def blocks(self) -> BlockCost:
        """The cost as transport solvers take it."""
        return BlockCost(self.shape, self._block, (self.source.positions, self.target.positions))

    def parts(self, coupling: csr_array) -> Terms:
        """What each weighted term costs under a coupling."""
        rows = torch.from_numpy(np.arange(self.shape[0]).repeat(np.diff(coupling.indptr)))
        columns, masses = torch.from_numpy(coupling.indices).long(), coupling.data
        totals = dict.fromkeys(Terms._fields, 0.0)
        for name, factor in self.factors.items():
            totals[name] = factor * float(masses @ self._along(name, rows, columns).cpu().numpy())
        return Terms(**totals)

    def _along(self, name: str, rows: Tensor, columns: Tensor) -> Tensor:
        """One term on a list of edges."""
        if name in self.held:
            return self.held[name][rows, columns]
        size = sum(v[0].numel() for v in vars(self.source).values() if isinstance(v, Tensor))
        costs = (
            self.ground.paired_cost(name, self.source.take(rows[e]), self.target.take(columns[e]))
            for e in chunks(len(rows), 4 * size)
        )
        return torch.cat(list(costs))

    def _block(self, rows: slice, columns: slice) -> Tensor:
        whole = (rows.stop - rows.start, columns.stop - columns.start) == self.shape
        part = self if whole else self.take(rows, columns)
        terms = part.holding_terms().held
        (name, factor), *others = self.factors.items()
        total = terms[name] * factor
        for name, factor in others:
            total.add_(terms[name], alpha=factor)
        return total
