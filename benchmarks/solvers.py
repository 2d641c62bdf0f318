"""A batch of knapsacks, paths, batteries and linear programs, against what users would loop over.

The data is generated. Times are CPU time on one thread, and every row checks that both sides reach
the same optimal values.
"""

import time
from collections.abc import Callable
from itertools import pairwise

import networkx as nx
import numpy as np
import pyepo
from scipy.optimize import linprog

import ptotransfer as pto
from benchmarks.harness import Row, compare
from ptotransfer.arrays import using_threads

Peer = Callable[[np.ndarray], float]


def run(quick: bool) -> list[Row]:
    rng, count = np.random.default_rng(0), 8 if quick else 256
    with using_threads(1):
        return [
            *_knapsacks(rng, count),
            _paths(rng, count, two_way=True),
            _paths(rng, count, two_way=False),
            _program(rng, count),
            _battery(rng, count),
        ]


def _race(
    work: str, problem: pto.DecisionProblem, labels: np.ndarray, name: str, peer: Peer
) -> Row:
    values, expected = problem.objective(problem.solve(labels), labels), np.empty(len(labels))
    ours = _cpu_time(lambda: problem.solve(labels))  # compiled by the line above
    theirs = _cpu_time(lambda: np.copyto(expected, [*map(peer, labels)]))
    np.testing.assert_allclose(values, expected, rtol=1e-4, atol=1e-9)
    return compare(f"{len(labels)} {work}", ours, name, theirs)


def _cpu_time(work: Callable[[], object]) -> float:
    times = []
    while len(times) < 5 and sum(times) < 1:
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def _knapsacks(rng: np.random.Generator, count: int) -> list[Row]:
    weights = rng.integers(300, 800, 48) / 100  # as PyEPO's generator draws them
    capacity, rows = round(weights.sum() / 2), []
    model = pyepo.model.knapsackModel(weights[None], [capacity], backend="ortools")

    def peer(values: np.ndarray) -> float:
        model.setObj(values)
        return model.solve()[1]

    kinds = {"independent of": rng.uniform(1, 10, (count, 48))}
    kinds["close to"] = weights + rng.uniform(0, 1, (count // 4, 48))
    for kind, values in kinds.items():
        work = f"knapsacks of 48 items, values {kind} weights"
        rows.append(_race(work, pto.Knapsack(weights, capacity), values, "PyEPO, OR-Tools", peer))
    return rows


def _paths(rng: np.random.Generator, count: int, *, two_way: bool) -> Row:
    shape = (14, 19) if two_way else (22, 24)
    grid = nx.convert_node_labels_to_integers(nx.grid_2d_graph(*shape))
    graph = grid.to_directed() if two_way else nx.DiGraph(list(grid.edges))
    edges, end = list(graph.edges), len(graph) - 1
    attributes = [graph.edges[edge] for edge in edges]

    def peer(costs: np.ndarray) -> float:
        for each, cost in zip(attributes, costs.tolist(), strict=True):
            each["weight"] = cost
        path = nx.shortest_path(graph, 0, end, weight="weight")
        return sum(graph.edges[edge]["weight"] for edge in pairwise(path))

    work = f"paths over {len(edges):,} edges, {'with' if two_way else 'without'} cycles"
    costs = rng.uniform(1, 10, (count, len(edges)))
    return _race(work, pto.GraphPath(edges, 0, end), costs, "networkx", peer)


def _program(rng: np.random.Generator, count: int) -> Row:
    matrix = rng.uniform(0, 1, (20, 50))
    limits = {"A_ub": matrix, "b_ub": matrix.sum(axis=1) / 3, "bounds": (0, 1)}
    return _race(
        "linear programs of 50 variables and 20 dense constraints",
        pto.LinearProgram("max", **limits),
        rng.uniform(1, 10, (count, 50)),
        "linprog",
        lambda values: -linprog(-values, **limits).fun,
    )


def _battery(rng: np.random.Generator, count: int) -> Row:
    held = np.hstack([0.9 * np.tri(24), -np.tri(24)])
    limits = {"A_ub": np.vstack([held, -held]), "b_ub": np.repeat([10, 0], 24), "bounds": (0, 5)}
    return _race(
        "batteries over 24 hours",
        pto.Battery(capacity=10, power=5, efficiency=0.9),
        rng.uniform(1, 10, (count, 24)),
        "linprog",
        lambda prices: linprog(np.concatenate([prices, -prices]), **limits).fun,
    )
