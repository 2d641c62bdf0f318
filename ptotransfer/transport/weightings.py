"""Exact transport costs for many weightings of the same terms."""

from concurrent.futures import CancelledError, ThreadPoolExecutor
from functools import partial
from threading import Event

import numpy as np
import torch
from numpy.typing import NDArray

from ptotransfer.arrays import Array, moved
from ptotransfer.errors import InputError
from ptotransfer.transport.costs import LARGEST, TILE_ENTRIES, as_costs, finite_magnitude
from ptotransfer.transport.dense import solve_dense
from ptotransfer.transport.exact import MAX_POT_ROWS, refined, solve_matrix, working_bytes
from ptotransfer.transport.masses import marginals
from ptotransfer.transport.result import Floats, SparsePlan

_CHAIN = 24  # Weightings that pass one basis along. It is fixed, so threads change no digit.


def sweep(
    terms: Array,
    weights: Array,
    source_masses: Array | None = None,
    target_masses: Array | None = None,
    *,
    threads: int | None = None,
) -> Floats:
    """Return the exact cost ``(w,)`` of ``weights (w, t)`` applied to ``terms (t, n, m)``.

    Each solve starts from the optimum of a similar weighting, and so needs few pivots.
    ``threads`` is ``torch.get_num_threads()`` by default.
    """
    stack = moved(as_costs(terms, "terms", ndim=3)).numpy()
    grid = moved(as_costs(weights, "weights")).numpy()
    if grid.shape[1] != len(stack):
        raise InputError(f"weights has {grid.shape[1]} columns; give one for each term.")
    peaks = [finite_magnitude(term, f"Term {index}") for index, term in enumerate(stack)]
    if not (np.abs(grid) @ peaks <= 2 * LARGEST).all():
        raise InputError("weights must be finite, and small enough to keep the costs finite.")
    a, b = marginals(stack.shape[1:], source_masses, target_masses)
    if len(a) < len(b):
        stack, a, b = stack.transpose(0, 2, 1), b, a
    stack = np.ascontiguousarray(stack)
    if len(a) + len(b) <= MAX_POT_ROWS and len(grid) * stack[0].size <= TILE_ENTRIES:
        costs = np.tensordot(grid, stack, 1)
        return np.array([_small_value(cost, a, b) for cost in costs])
    order = _tour(grid)
    chains = np.array_split(grid[order], -(-len(grid) // _CHAIN))
    abandoned = Event()
    with ThreadPoolExecutor(threads or torch.get_num_threads()) as pool:
        try:
            values = np.concatenate(list(pool.map(partial(_chain, stack, a, b, abandoned), chains)))
        finally:
            abandoned.set()  # Ctrl-C reaches only this thread, and the pool waits for the others.
    return values[np.argsort(order)]


def sweep_bytes(terms: int, n: int, m: int, threads: int = 1) -> int:
    """Estimate the peak memory of :func:`sweep`, with its terms."""
    return 8 * n * m * (terms * (2 if n < m else 1) + threads) + threads * working_bytes(n, m)


def _tour(grid: Floats) -> NDArray[np.intp]:
    """Order the weightings so that each is the nearest to the one before."""
    order, left = [0], np.arange(1, len(grid))
    while len(left):
        nearest = np.abs(grid[left] - grid[order[-1]]).sum(axis=1).argmin()
        order.append(left[nearest])
        left = np.delete(left, nearest)
    return np.array(order)


def _chain(stack: Floats, a: Floats, b: Floats, abandoned: Event, grid: Floats) -> list[float]:
    from ptotransfer.transport.pricing import optimal_basis, reoptimize

    def heed(progress: str = "") -> None:
        if abandoned.is_set():
            raise CancelledError

    cost, basis, values = np.empty(stack.shape[1:]), None, []
    for weights in grid:
        heed()
        np.einsum("t,tnm->nm", weights, stack, out=cost)  # BLAS would start threads of its own.
        if basis is None:
            basis = optimal_basis(cost, a, b, heed)
        else:
            reoptimize(basis, cost, a, b, heed)
        values.append(_value(basis.plan(), cost, a, b))
    return values


def _small_value(cost: Floats, a: Floats, b: Floats) -> float:
    """Return a small matrix's cost. Equal masses are an assignment, which spares POT's import."""
    if len(a) == len(b) and a.min() == a.max() and b.min() == b.max():
        from scipy.optimize import linear_sum_assignment

        return float(a @ cost[linear_sum_assignment(cost)])
    return _value(solve_dense(cost, a, b), cost, a, b)


def _value(plan: SparsePlan, cost: Floats, a: Floats, b: Floats) -> float:
    """Return the value of ``plan`` once it is refined, which may overwrite ``cost``."""
    return refined(plan, lambda cap: solve_matrix(np.minimum(cost, cap, out=cost), a, b)).value
