"""Cheapest paths through one graph under a batch of costs, compiled.

Sweeps over the edges serve many rows at once, and a graph without cycles needs only one. A row that
a few sweeps do not settle gets Dijkstra's search, or Bellman and Ford's if it has a negative cost.
The arguments are those of `graph_path.Graph`.
"""

import numpy as np
from numba import njit

UNREACHABLE, NEGATIVE_CYCLE = 1, 2

_LANES, _SWEEPS = 32, 12


@njit(nogil=True, cache=True)
def cheapest_paths(
    costs: np.ndarray,
    starts: np.ndarray,
    ends: np.ndarray,
    acyclic: bool,
    offsets: np.ndarray,
    tails: np.ndarray,
    heads: np.ndarray,
    columns: np.ndarray,
    lenient: bool,
    masks: np.ndarray,
) -> tuple[int, int]:
    """Mark each row's path in ``masks``. Returns the first row with a fault and the fault, or 0, 0.

    If ``lenient``, a row with a negative cycle is searched with its negative costs as 0.
    """
    nodes, edges = len(offsets) - 1, len(heads)
    distance, via = np.empty(nodes), np.empty(nodes, np.int64)
    keys, queued = np.empty(edges + 2), np.empty(edges + 2, np.int64)
    block, settled = np.zeros((edges, _LANES)), np.empty(_LANES, np.bool_)
    distances, vias = np.empty((nodes, _LANES)), np.empty((nodes, _LANES), np.int64)
    for row in range(len(costs)):
        start, end, lane = starts[row], ends[row], row % _LANES
        if not lane:
            distances[:] = np.inf
            for each in range(min(_LANES, len(costs) - row)):
                distances[starts[row + each], each] = 0
                for edge in range(edges):
                    block[edge, each] = costs[row + each, columns[edge]]
            _sweep(block, acyclic, tails, heads, distances, vias, settled)
        if settled[lane]:
            for node in range(nodes):
                distance[node], via[node] = distances[node, lane], vias[node, lane]
        else:
            cost = block[:, lane].copy()
            distance[:] = np.inf
            distance[start] = 0
            if cost.min() >= 0:
                _dijkstra(cost, start, end, offsets, heads, distance, via, keys, queued)
            elif not _bellman_ford(cost, end, tails, heads, distance, via):
                if not lenient:
                    return row, NEGATIVE_CYCLE
                distance[:] = np.inf
                distance[start] = 0
                cost = np.maximum(cost, 0)
                _dijkstra(cost, start, end, offsets, heads, distance, via, keys, queued)
        if distance[end] == np.inf:
            return row, UNREACHABLE
        node = end
        while node != start:
            if masks[row, columns[via[node]]]:  # a cycle that is negative by rounding error alone
                return row, NEGATIVE_CYCLE
            masks[row, columns[via[node]]] = 1
            node = tails[via[node]]
    return 0, 0


@njit(nogil=True, cache=True)
def _sweep(
    block: np.ndarray,
    acyclic: bool,
    tails: np.ndarray,
    heads: np.ndarray,
    distances: np.ndarray,
    vias: np.ndarray,
    settled: np.ndarray,
) -> None:
    """Relax every edge for several rows at once, forth and back, and say which rows are done."""
    edges, lanes = block.shape
    for sweep in range(1 if acyclic else _SWEEPS):
        before = distances.copy()
        for k in range(edges):
            edge = edges - 1 - k if sweep % 2 else k
            tail, head = tails[edge], heads[edge]
            for lane in range(lanes):
                through, known = distances[tail, lane] + block[edge, lane], distances[head, lane]
                if through < known:
                    distances[head, lane], vias[head, lane] = through, edge
        settled[:] = True
        for node in range(0 if acyclic else len(before)):
            for lane in range(len(settled)):
                settled[lane] &= before[node, lane] == distances[node, lane]
        if settled.all():
            break
    for edge in range(0 if acyclic else edges):  # rounding needs care around a cycle of cost 0
        for lane in range(len(settled)):
            settled[lane] &= block[edge, lane] >= 0


@njit(nogil=True, cache=True)
def _dijkstra(
    cost: np.ndarray,
    start: int,
    end: int,
    offsets: np.ndarray,
    heads: np.ndarray,
    distance: np.ndarray,
    via: np.ndarray,
    keys: np.ndarray,
    queued: np.ndarray,
) -> None:
    """Fill ``distance`` and the edge ``via`` which each node is reached, as far as the end."""
    keys[1], queued[1], size = 0.0, start, 1  # a binary heap, counted from 1
    while size:
        reached, node = keys[1], queued[1]
        if node == end:
            return
        key, last, place = keys[size], queued[size], 1
        keys[size] = np.inf
        size -= 1
        while 2 * place <= size:
            child = 2 * place + (keys[2 * place + 1] < keys[2 * place])
            if key <= keys[child]:
                break
            keys[place], queued[place], place = keys[child], queued[child], child
        keys[place], queued[place] = key, last
        if reached > distance[node]:
            continue
        for edge in range(offsets[node], offsets[node + 1]):
            through, head = reached + cost[edge], heads[edge]
            if through < distance[head]:
                distance[head], via[head] = through, edge
                size += 1
                place = size
                while place > 1 and keys[place >> 1] > through:
                    keys[place], queued[place] = keys[place >> 1], queued[place >> 1]
                    place >>= 1
                keys[place], queued[place] = through, head


@njit(nogil=True, cache=True)
def _bellman_ford(
    cost: np.ndarray,
    end: int,
    tails: np.ndarray,
    heads: np.ndarray,
    distance: np.ndarray,
    via: np.ndarray,
) -> bool:
    """The same for any costs. False if a negative cycle lies on the way to the end."""
    nodes, edges = len(distance), len(cost)
    leads_on, growing = np.zeros(nodes, np.bool_), True  # whether the end can be reached from it
    leads_on[end] = True
    while growing:
        growing = False
        for edge in range(edges - 1, -1, -1):
            if leads_on[heads[edge]] and not leads_on[tails[edge]]:
                leads_on[tails[edge]] = growing = True
    steps, rounding = np.zeros(nodes, np.int64), 1e-13 * np.abs(cost).max()
    for sweep in range(nodes + 1):
        improved = False
        for k in range(edges):
            edge = edges - 1 - k if sweep % 2 else k
            through, head = distance[tails[edge]] + cost[edge], heads[edge]
            if through < distance[head] - rounding and leads_on[head]:
                distance[head], via[head], improved = through, edge, True
                steps[head] = steps[tails[edge]] + 1
                if steps[head] >= nodes:
                    return False
        if not improved:
            return True
    return False
