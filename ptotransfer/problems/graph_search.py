"""Cheapest paths through one graph under a batch of costs, compiled.

A graph without cycles takes one pass in topological order. Otherwise it is Dijkstra's search, or
Bellman and Ford's for a row with a negative cost. The arguments are those of `graph_path.Graph`.
"""

import numpy as np
from numba import njit

UNREACHABLE, NEGATIVE_CYCLE = 1, 2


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
    cost, distance, via = np.empty(edges), np.empty(nodes), np.empty(nodes, np.int64)
    keys, queued = np.empty(edges + 2), np.empty(edges + 2, np.int64)
    for row in range(len(costs)):
        start, end, negative = starts[row], ends[row], False
        for edge in range(edges):
            cost[edge] = costs[row, columns[edge]]
            negative |= cost[edge] < 0
        distance[:] = np.inf
        distance[start] = 0
        if acyclic:
            for edge in range(offsets[start], offsets[end]):
                through, head = distance[tails[edge]] + cost[edge], heads[edge]
                via[head] = edge if through < distance[head] else via[head]
                distance[head] = min(through, distance[head])
        elif not negative:
            _dijkstra(cost, start, end, offsets, heads, distance, via, keys, queued)
        elif not _bellman_ford(cost, end, tails, heads, distance, via):
            if not lenient:
                return row, NEGATIVE_CYCLE
            distance[:] = np.inf
            distance[start] = 0
            _dijkstra(np.maximum(cost, 0), start, end, offsets, heads, distance, via, keys, queued)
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
