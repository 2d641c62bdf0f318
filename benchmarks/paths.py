"""Batched 12 × 12 shortest paths, beside networkx and SciPy's Dijkstra.

Each peer builds its graph once and only changes the weights, as a careful user would.
"""

from itertools import product

import networkx as nx
import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

import ptotransfer as pto
from benchmarks.harness import Row, best_time, compare
from ptotransfer.arrays import using_threads

SIDE = 12
CELLS = SIDE * SIDE
EDGES = [
    (a, b)
    for a, b in product(range(CELLS), repeat=2)
    if max(abs(a // SIDE - b // SIDE), abs(a % SIDE - b % SIDE)) == 1
]


def networkx_paths(costs: np.ndarray) -> np.ndarray:
    graph, masks = nx.DiGraph(EDGES), np.zeros((len(costs), CELLS))
    for mask, cost in zip(masks, costs.reshape(-1, CELLS).tolist(), strict=True):
        mask[nx.dijkstra_path(graph, 0, CELLS - 1, lambda _, cell, __, c=cost: c[cell])] = 1
    return masks.reshape(costs.shape)


def scipy_paths(costs: np.ndarray) -> np.ndarray:
    graph = csr_array((np.ones(len(EDGES)), np.array(EDGES, dtype=np.int32).T))
    masks = np.zeros((len(costs), CELLS))
    for mask, cost in zip(masks, costs.reshape(-1, CELLS), strict=True):
        graph.data = cost[graph.indices]
        parents, cell = dijkstra(graph, indices=0, return_predecessors=True)[1], CELLS - 1
        while cell >= 0:
            mask[cell], cell = 1, parents[cell]
    return masks.reshape(costs.shape)


def run(quick: bool) -> list[Row]:
    count, problem = 100 if quick else 2000, pto.ShortestPath()
    costs = np.random.default_rng(0).uniform(0.8, 9.2, (count, SIDE, SIDE))
    peers, rows = {}, []
    for name, solve in {"networkx": networkx_paths, "SciPy": scipy_paths}.items():
        np.testing.assert_array_equal(problem.solve(costs), solve(costs))
        peers[name] = best_time(lambda solve=solve: solve(costs), 3)
    for cores in (1, 2):
        with using_threads(cores):
            ours = best_time(lambda: problem.solve(costs), 20)
        work = f"{count:,} shortest paths, 12 × 12, {cores} thread{'s' * (cores > 1)}"
        rows += [compare(work, ours, name, seconds) for name, seconds in peers.items()]
    return rows
