"""The exact solver: POT for a small cost, and a compiled network simplex for a larger one."""

from collections.abc import Callable

import numpy as np

from ptotransfer.progress import status
from ptotransfer.transport.costs import TILE_ENTRIES, BlockCost, Cost, block_rows, read, spans
from ptotransfer.transport.dense import solve_dense
from ptotransfer.transport.memory import fits, require_memory, sampling_advice
from ptotransfer.transport.result import Floats, SparsePlan

MAX_POT_ROWS = 1500
"""Up to this many rows in all, POT has finished before compiled code could be loaded."""

_ALWAYS_ALLOWED = 64e6  # Bytes. A tiny budget asks for blocks, and is no reason to refuse.
_SPARE_REACH = 16.0  # A cap must gain at least this factor to repay a second solve.


def solve_exact(
    cost: BlockCost, a: Floats, b: Floats, memory_gb: float, progress: bool
) -> SparsePlan:
    """Return an optimal plan for a checked cost, which is held whole only if it fits."""
    plan = _solve(cost, a, b, memory_gb, progress)
    return refined(plan, lambda cap: _solve(cost.capped(cap), a, b, memory_gb, progress))


def solve_matrix(matrix: Floats, a: Floats, b: Floats) -> SparsePlan:
    """Return a plan, not yet refined, for a checked matrix with no more columns than rows."""
    if len(a) + len(b) <= MAX_POT_ROWS:
        return solve_dense(matrix, a, b)
    from ptotransfer.transport.pricing import optimal_basis

    return optimal_basis(matrix, a, b).plan()


def refined(plan: SparsePlan, solve_capped: Callable[[float], SparsePlan]) -> SparsePlan:
    """Solve again under a cap on the costs, if huge unused ones may have drowned the rest.

    An exchange of mass alters at most ``min(n, m)`` edges of the plan, so an edge that costs more
    than that many of them can never pay. A plan that is optimal under the cap and uses no capped
    edge is optimal without it.
    """
    cap = 2 * min(len(plan.u), len(plan.v)) * float(np.abs(plan.costs).max())
    if not 0 < _SPARE_REACH * cap < plan.reach:
        return plan
    capped = solve_capped(cap)
    return refined(capped, solve_capped) if capped.costs.max() < cap else plan


def working_bytes(n: int, m: int) -> int:
    """Estimate the peak memory of a solve, apart from a cost that is held whole."""
    many, few = max(n, m), min(n, m)
    if n + m <= MAX_POT_ROWS:
        return 64 * n * m
    blocks = 3 * min(many, block_rows(few)) * few + 8 * min(n * m, TILE_ENTRIES)
    edges = 20 * min(many, 16 * int((n * m) ** 0.5)) + 12 * few
    return 8 * blocks + 72 * edges + 400 * (n + m)


def _solve(cost: BlockCost, a: Floats, b: Floats, memory_gb: float, progress: bool) -> SparsePlan:
    n, m = cost.shape
    if n + m <= MAX_POT_ROWS:
        return solve_dense(read(cost, slice(0, n)), a, b)
    working = working_bytes(n, m)
    if working > _ALWAYS_ALLOWED:
        work = f"The distance between {n:,} and {m:,} rows"
        require_memory(working, memory_gb, work, sampling_advice())
    if n < m:
        return _solve(cost.turned(), b, a, memory_gb, progress).turned()
    from ptotransfer.transport.pricing import optimal_basis  # Small problems never load numba.

    with status(progress) as show:
        held: Cost = _whole(cost, show) if fits(working + 8 * n * m, memory_gb) else cost
        return optimal_basis(held, a, b, show).plan()


def _whole(cost: BlockCost, show: Callable[[str], None]) -> Floats:
    n, m = cost.shape
    matrix = np.empty((n, m))
    for rows in spans(0, n, block_rows(m)):
        show(f"Costs: {rows.start / n:.0%}")
        read(cost, rows, matrix[rows])
    return matrix
