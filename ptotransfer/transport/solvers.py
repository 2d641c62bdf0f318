"""One entry point for every transport solver."""

from dataclasses import replace

from ptotransfer.arrays import Array
from ptotransfer.errors import InputError, check_number, option, unknown_name
from ptotransfer.transport.costs import BlockCost, as_blocks, as_costs
from ptotransfer.transport.exact import solve_exact
from ptotransfer.transport.masses import marginals
from ptotransfer.transport.memory import DEFAULT_MEMORY_GB, require_memory, sampling_advice
from ptotransfer.transport.result import Transport
from ptotransfer.transport.sinkhorn import MATRICES, solve_sinkhorn

SOLVERS = ("auto", "exact", "sinkhorn")


def solve(
    cost: Array | BlockCost,
    source_masses: Array | None = None,
    target_masses: Array | None = None,
    *,
    solver: str = "auto",
    tolerance: float = 0.05,
    memory_gb: float = DEFAULT_MEMORY_GB,
    progress: bool = False,
) -> Transport:
    """Find the unregularised optimal-transport cost, with bounds that enclose it.

    Args:
        cost: ``(n, m)``, whole or in blocks.
        source_masses: ``(n,)``; uniform if absent, and normalised to sum to 1.
        target_masses: ``(m,)``, likewise.
        solver: ``"exact"``, ``"sinkhorn"``, or ``"auto"``, which is exact at every size.
        tolerance: How far apart Sinkhorn's bounds may stay, as a share of the upper one.
        memory_gb: What the solve may allocate. The exact solver keeps within it by computing
            the cost again at each pass; Sinkhorn refuses.
        progress: Whether long work is shown on standard error.

    >>> solve([[0.0, 4.0], [1.0, 2.0]]).value
    1.0
    """
    blocks = (cost if isinstance(cost, BlockCost) else as_blocks(as_costs(cost))).checked()
    n, m = blocks.shape
    check_settings(solver, tolerance, memory_gb, blocks.shape)
    a, b = marginals(blocks.shape, source_masses, target_masses)
    if solver != "sinkhorn":
        return solve_exact(blocks, a, b, memory_gb, progress).result(a)
    matrix = blocks.block(slice(0, n), slice(0, m))
    if bounded := solve_sinkhorn(matrix, a, b, tolerance):
        return bounded
    note = "Sinkhorn's bounds stayed apart, so the exact solver finished."
    plan = solve_exact(as_blocks(matrix), a, b, memory_gb, progress)
    return replace(plan.result(a), notes=(note,))


def check_settings(solver: str, tolerance: float, memory_gb: float, shape: tuple[int, int]) -> None:
    """Refuse settings under which a cost of ``shape`` cannot be solved, before it is computed."""
    if solver not in SOLVERS:
        raise unknown_name("solver", solver, SOLVERS)
    if check_number(tolerance, "tolerance") >= 1:
        raise InputError(f"tolerance is {tolerance}; give a fraction from 0 to below 1.")
    n, m = shape
    require_memory(
        8 * MATRICES * n * m if solver == "sinkhorn" else 0,
        memory_gb,
        f"Sinkhorn between {n:,} and {m:,} rows",
        f"use {option('solver', 'exact')}, which works in blocks, or {sampling_advice()}",
    )
