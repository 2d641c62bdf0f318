"""A feasible transport plan, held as a simplex basis, and the ways to improve it."""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.typing import NDArray

from ptotransfer.errors import ConvergenceError
from ptotransfer.transport import descent, simplex
from ptotransfer.transport.candidates import Edges
from ptotransfer.transport.result import Floats, SparsePlan

# A saving below this fraction of the tree's own costs and potentials may be rounding error.
_RESOLUTION = 2.0**-44
_PIVOTS_PER_CALL = 20_000  # Compiled code returns this often, so that Ctrl-C is heard.
_MAX_PIVOTS_PER_NODE = 2_000  # About 30 suffice.


class Basis:
    """A spanning tree of ``n + m - 1`` edges that carries the masses ``a`` to ``b``.

    Build it by passing every row of the cost, in order, to :meth:`attach`.

    Args:
        a: The rows' masses ``(n,)``, summing to 1.
        b: The columns' masses ``(m,)``, summing to 1.
        guide: A guess at the optimal column potentials ``(m,)``. It affects only the speed.
    """

    def __init__(self, a: Floats, b: Floats, guide: Floats) -> None:
        n, m = len(a), len(b)
        self._total = 2**62 // (n * m) * (n * m)  # Uniform masses divide it exactly.
        self._rows = np.zeros(n, simplex.ROW)
        self._rows["flow"] = _units(a, self._total, least=0)
        self._columns = np.zeros(m, simplex.COLUMN)
        # A column with no demand at all would break the tree's strong feasibility.
        self._columns["flow"] = _units(b, self._total, least=1)
        self._columns["parent"] = simplex.NONE
        self._massless = b == 0
        self._open_columns = m
        self.v = guide.copy()
        self._tree = (self._rows, self._columns, self.v, np.empty(3 * m + 3, np.uint32))

    def attach(self, start: int, block: Floats) -> None:
        """Add the rows from ``start``, whose costs are ``block``, to the first tree."""
        self._open_columns = descent.attach(*self._tree[:3], block, start, self._open_columns)
        if start + len(block) == len(self._rows):
            simplex.rebuild(*self._tree)

    def reprice(self, cost: Floats) -> None:
        """Keep the plan, and take its edges' costs from a new matrix ``(n, m)``."""
        rows, columns = self._rows, self._columns
        rows["cost"] = cost[np.arange(len(rows)), rows["parent"]]
        below = np.flatnonzero(columns["parent"] != simplex.NONE)
        columns["cost"][below] = cost[columns["parent"][below], below]
        simplex.rebuild(*self._tree)

    def row_potential(self, v: Floats) -> Floats:
        """Return the ``u`` ``(n,)`` that makes each row's edge tight against ``v``."""
        u: Floats = self._rows["cost"] - v[self._rows["parent"]]
        return u

    def reach(self) -> float:
        """Return the largest cost or potential in the tree."""
        sizes = (self._rows["cost"], self._columns["cost"], self.v)
        return max(float(np.abs(values).max()) for values in sizes)

    def slack(self) -> float:
        """Return the largest saving that is too small to tell from rounding error."""
        return _RESOLUTION * self.reach()

    def plan(self) -> SparsePlan:
        """Return the edges that carry mass, and the potentials."""
        rows, columns = self._rows, self._columns
        below = np.flatnonzero(columns["parent"] != simplex.NONE)
        sources = np.concatenate([np.arange(len(rows)), columns["parent"][below]])
        targets = np.concatenate([rows["parent"], below])
        flows, costs = (np.concatenate([rows[f], columns[f][below]]) for f in ("flow", "cost"))
        used = (flows > 0) & ~self._massless[targets]
        edges = sources[used], targets[used], flows[used] / self._total, costs[used]
        return SparsePlan(*edges, self.row_potential(self.v), self.v.copy(), self.reach())

    def optimize(self, cost: Floats) -> None:
        """Pivot to the optimum over every edge of a matrix ``(n, m)``."""
        batch = max(1, round((len(self._rows) / len(self._columns)) ** 0.5 * 1.5))
        self._descend(partial(descent.descend_dense, *self._tree, cost), batch, lambda: None)

    def optimize_over(self, edges: Edges, tick: Callable[[], None]) -> None:
        """Pivot until none of ``edges`` would lower the plan's cost, calling ``tick`` meanwhile."""
        batch = max(16, round(len(edges.costs) ** 0.5 / 4))
        self._descend(partial(descent.descend_sparse, *self._tree, *edges), batch, tick)

    def _descend(
        self, run: Callable[[float, int, int], int], batch: int, tick: Callable[[], None]
    ) -> None:
        calls = 10 + _MAX_PIVOTS_PER_NODE * (len(self._rows) + len(self.v)) // _PIVOTS_PER_CALL
        slack = self.slack()
        for _ in range(calls):
            finished = run(slack / 2, batch, _PIVOTS_PER_CALL) < _PIVOTS_PER_CALL
            # Once a huge cost has left the tree, smaller savings can be seen.
            previous, slack = slack, self.slack()
            if finished and previous / 2 <= slack:
                return
            tick()
        raise ConvergenceError(
            "The exact solver stopped short of the optimum. Check the costs for extreme values."
        )


def _units(masses: Floats, total: int, *, least: int) -> NDArray[np.int64]:
    """Share ``total`` whole units in proportion to ``masses``, with ``least`` or more each."""
    if masses.min() == masses.max():
        return np.full(len(masses), total // len(masses))
    units: NDArray[np.int64] = np.maximum(np.rint(masses * total).astype(np.int64), least)
    units[units.argmax()] += total - units.sum()
    return units
