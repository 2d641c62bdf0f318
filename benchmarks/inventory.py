"""The inventory layer, forward and backward, beside the same problem as a QP in qpth."""

import torch
from torch import Tensor

import ptotransfer as pto
from benchmarks.harness import Row, best_time, compare
from ptotransfer.arrays import using_threads
from ptotransfer.problems.inventory import DONTI

PROBLEM = pto.Inventory(**DONTI)


def qpth_orders(probabilities: Tensor) -> Tensor:
    """Minimise over (z, backorders, holdings) ≥ 0, with backorders ≥ d − z and holdings ≥ z − d."""
    from qpth.qp import QPFunction

    p, demands = PROBLEM, probabilities.new_tensor(PROBLEM.demands)
    one, levels = probabilities.new_ones(len(probabilities), 1), len(demands)
    quadratic = torch.cat([p.q0 * one, p.qb * probabilities, p.qh * probabilities], dim=1)
    linear = torch.cat([p.c0 * one, p.cb * probabilities, p.ch * probabilities], dim=1)
    floors = -torch.eye(1 + 2 * levels, dtype=demands.dtype)
    gaps = floors[1:].clone()
    gaps[:levels, 0], gaps[levels:, 0] = -1, 1
    limits = torch.cat([-demands, demands, demands.new_zeros(len(floors))])
    none = demands.new_empty(0)
    solve = QPFunction(verbose=-1)
    return solve(quadratic.diag_embed(), linear, torch.cat([gaps, floors]), limits, none, none)[
        :, 0
    ]


def step(solve, logits: Tensor) -> tuple[Tensor, Tensor]:
    orders = solve(logits.softmax(dim=1))
    return orders.detach(), torch.autograd.grad(orders.sum(), logits)[0]


def run(quick: bool) -> list[Row]:
    rows = []
    for batch in (64,) if quick else (64, 256, 1024):
        generator = torch.Generator().manual_seed(0)
        logits = torch.randn(batch, 5, dtype=torch.float64, generator=generator).requires_grad_()
        torch.testing.assert_close(
            step(PROBLEM.solve, logits), step(qpth_orders, logits), atol=1e-3, rtol=0
        )
        for cores in (1, 2):
            with using_threads(cores):
                ours = best_time(lambda x=logits: step(PROBLEM.solve, x), 200)
                peer = best_time(lambda x=logits: step(qpth_orders, x))
            work = f"Inventory layer, batch of {batch:,}, {cores} thread{'s' * (cores > 1)}"
            rows.append(compare(work, ours, "qpth", peer))
    return rows
