"""One SPO+ step on 12 × 12 grids, without a network, beside PyEPO over SciPy and networkx.

Each peer builds its graph once and gets the optimal paths ready-made, as from an ``optDataset``.
Our step solves for them again. Predictions stay above half the true costs, since neither peer
takes the negative costs that SPO+ would otherwise ask it to solve.
"""

from collections.abc import Callable
from functools import partial

import networkx as nx
import numpy as np
import pyepo
import torch
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

import ptotransfer as pto
from benchmarks.harness import Row, best_time, compare
from benchmarks.paths import CELLS, EDGES, SIDE
from ptotransfer.arrays import using_threads
from ptotransfer.models.losses import make_loss

BATCHES = (70, 1000)
"""The paper's batch, and one in which the fixed cost of a step no longer counts."""


class GridModel(pyepo.model.opt.optModel):
    def setObj(self, c: np.ndarray) -> None:
        self.costs = np.asarray(c, dtype=np.float64)

    def solve(self) -> tuple[np.ndarray, float]:
        mask = np.zeros(CELLS)
        mask[self.path()] = 1
        return mask, mask @ self.costs


class NetworkxModel(GridModel):
    def _getModel(self) -> tuple:
        return nx.DiGraph(EDGES), range(CELLS)

    def path(self) -> list[int]:
        costs = self.costs.tolist()
        return nx.dijkstra_path(self._model, 0, CELLS - 1, lambda _, cell, __: costs[cell])


class SciPyModel(GridModel):
    def _getModel(self) -> tuple:
        return csr_array((np.ones(len(EDGES)), np.array(EDGES, dtype=np.int32).T)), range(CELLS)

    def path(self) -> list[int]:
        self._model.data = self.costs[self._model.indices]
        parents, cells = dijkstra(self._model, indices=0, return_predecessors=True)[1], [CELLS - 1]
        while cells[-1] != 0:
            cells.append(parents[cells[-1]])
        return cells


def step(loss: Callable, predictions: torch.Tensor, *given: torch.Tensor) -> torch.Tensor:
    predictions = predictions.detach().requires_grad_()
    loss(predictions, *given).mean().backward()
    return predictions.grad.flatten(1)


def run(quick: bool) -> list[Row]:
    batches = BATCHES[:1] if quick else BATCHES
    return [row for batch in batches for row in measure(batch, 3 if quick else 3000 // batch)]


def measure(batch: int, repeats: int) -> list[Row]:
    random, problem, rows = np.random.default_rng(0), pto.ShortestPath(), []
    labels = torch.tensor(random.uniform(0.8, 9.2, (batch, SIDE, SIDE))).float()
    predictions = labels * torch.tensor(random.uniform(0.55, 1.45, labels.shape)).float()
    paths = problem.solve(labels)
    given = labels.flatten(1), paths.flatten(1), problem.objective(paths, labels)[:, None]
    ours = partial(step, make_loss("SPOPlus", problem), predictions, labels)
    for name, model in {"networkx": NetworkxModel, "SciPy": SciPyModel}.items():
        peer = partial(step, pyepo.func.SPOPlus(model()), predictions.flatten(1), *given)
        torch.testing.assert_close(ours(), peer())
        with using_threads(1):
            times = best_time(ours, 10 * repeats), best_time(peer, repeats)
        work = f"An SPO+ step, {batch:,} grids of 12 × 12, 1 thread"
        rows.append(compare(work, times[0], f"PyEPO over {name}", times[1]))
    return rows
