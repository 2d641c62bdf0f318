"""The exact solver for a small matrix: POT's network simplex."""

import numpy as np

from ptotransfer.errors import ConvergenceError
from ptotransfer.transport.costs import unit_of
from ptotransfer.transport.result import Floats, SparsePlan

_MAX_PIVOTS = 2**40  # POT's default of 100,000 can stop short of the optimum.
_OPTIMAL = 1


def solve_dense(cost: Floats, a: Floats, b: Floats) -> SparsePlan:
    """Solve for a finite cost ``(n, m)`` and masses ``a`` and ``b`` that each sum to 1."""
    import ot  # Takes over a second, which only those who reach this solver should pay.

    floor = float(cost.min())
    reach = max(float(cost.max()), -floor)
    unit = unit_of(reach)
    scaled = (cost - floor) / unit  # POT prices its artificial arcs as if no cost were negative.
    supply, demand = a, b
    if a.min() == a.max() and b.min() == b.max():
        # Whole numbers add exactly, so no crumb of mass is left to cross a costly edge.
        supply, demand = np.full(len(a), float(len(b))), np.full(len(b), float(len(a)))
    flows, log = ot.emd(
        supply, demand, scaled, _MAX_PIVOTS, log=True, center_dual=False, check_marginals=False
    )
    if log["result_code"] != _OPTIMAL:
        raise ConvergenceError(
            f"The exact solver stopped short of the optimum ({log['warning']}); "
            "check the costs and masses for extreme values."
        )
    edges = np.nonzero(flows)
    v = log["v"] - b @ log["v"]
    u = (scaled - v).min(axis=1)
    masses = flows[edges] / supply.sum()
    return SparsePlan(edges[0], edges[1], masses, cost[edges], u * unit + floor, v * unit, reach)
