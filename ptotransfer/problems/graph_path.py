"""The cheapest path through any directed graph."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from ptotransfer.arrays import first_row, moved
from ptotransfer.errors import InputError, unknown_name
from ptotransfer.instances import Context
from ptotransfer.problems.arguments import check_columns, filled, missing
from ptotransfer.problems.linear import LinearProblem, is_binary


class Graph(NamedTuple):
    """Nodes numbered from 0, in topological order if there is one, and edges sorted by tail."""

    numbers: dict[int | str, int]
    acyclic: bool
    offsets: np.ndarray  # node v's edges are offsets[v] to offsets[v + 1]
    tails: np.ndarray
    heads: np.ndarray
    columns: np.ndarray  # each edge's column in the labels


@dataclass(frozen=True)
class GraphPath(LinearProblem):
    """The cheapest path from a start to an end, along directed edges.

    Labels are the edges' costs, shape ``(n, edges)``, and a decision is a 0/1 mask of the same
    shape. A cost may be negative, but a cycle on the way from start to end may not. Where predicted
    costs have such a cycle, `decide` takes the negative ones as 0. Ties are settled by the order
    of the edges. The context may give the start and the end, if the nodes are numbers.

    Args:
        edges: Pairs ``(from, to)`` of whole numbers or names. List a two-way road twice.
        start: The node where the path begins.
        end: The node where it ends.

    Examples:
        >>> GraphPath(edges=[(0, 1), (1, 2), (0, 2)], start=0, end=2).solve([[1, 1, 5], [3, 3, 5]])
        array([[1., 1., 0.],
               [0., 0., 1.]])
    """

    edges: Sequence[Sequence[int | str]]
    start: int | str | None = None
    end: int | str | None = None

    sense = "min"
    _context_names = ("start", "end")
    _constraints = "A decision is 1 on the edges of one path from start to end, and 0 elsewhere."

    def __post_init__(self) -> None:
        edges = np.array(list(self.edges) if np.iterable(self.edges) else [], dtype=object)
        if edges.ndim != 2 or edges.shape[1] != 2:
            raise InputError(
                "edges must be one or more pairs of nodes, such as [[0, 1], [1, 2]].",
                argument="edges",
            )
        object.__setattr__(self, "edges", tuple((_node(a), _node(b)) for a, b in edges))
        for name in ("start", "end"):
            if (node := getattr(self, name)) is not None:
                object.__setattr__(self, name, _node(node))
                if _node(node) not in self._graph.numbers:
                    raise unknown_name(f"{name} node", node, self._graph.numbers)

    def __repr__(self) -> str:
        route = f"start={self.start!r}, end={self.end!r}"
        return f"{type(self).__name__}({len(self.edges)} edges, {route})"

    def solve(self, labels: Any, context: Any = None) -> Any:
        return self._paths(labels, context, lenient=False)

    def decide(self, predictions: Any, context: Any = None) -> Any:
        return self._paths(predictions, context, lenient=True)

    def feasible(self, decisions: Any, context: Any = None) -> Any:
        # The chosen edges are a path if the search, with every other one dear, takes just them.
        chosen = moved(decisions)
        costs = torch.where(chosen > 0.5, 1.0, len(self.edges) + 1.0)
        same = self._paths(costs, context, lenient=False) == chosen.round()
        return is_binary(chosen) & same.all(dim=1)

    def check_labels(self, labels: Tensor, name: str) -> None:
        check_columns(self, labels, name, len(self.edges), "edge")

    def _paths(self, labels: Tensor, context: Context | None, *, lenient: bool) -> Tensor:
        from ptotransfer.problems import graph_search  # numba is slow to import

        self.check_labels(labels, "labels")
        starts, ends = (self._nodes(name, context, len(labels)) for name in ("start", "end"))
        masks, costs = np.zeros(labels.shape), filled(labels, *labels.shape)
        row, fault = graph_search.cheapest_paths(
            costs, starts, ends, *self._graph[1:], lenient, masks
        )
        if not fault:
            return torch.from_numpy(masks).to(labels.dtype)
        start, end = (list(self._graph.numbers)[nodes[row]] for nodes in (starts, ends))
        if fault == graph_search.UNREACHABLE:
            raise InputError(
                f"has no path from {start!r} to {end!r}.",
                argument="context" if context else "labels",
                row=row,
                remedy="Edges are one-way: list a two-way road in both directions.",
            )
        raise InputError(
            f"has a cycle of negative cost between {start!r} and {end!r}, so no path is cheapest.",
            argument="labels",
            row=row,
            remedy="Correct the costs. For predicted ones, call decide in place of solve.",
        )

    def _nodes(self, name: str, context: Context | None, count: int) -> np.ndarray:
        """Each row's start or end, as the graph numbers it."""
        numbers = self._graph.numbers
        if not context or name not in context:
            if getattr(self, name) is None:
                raise missing(self, name)
            return np.full(count, numbers[getattr(self, name)])
        if context[name].numel() != count:
            raise InputError(f"The context needs one {name} an instance.", argument="context")
        given = context[name].flatten().tolist()
        found = np.array([numbers.get(node, -1) for node in given])
        if (row := first_row(torch.from_numpy(found < 0))) is not None:
            raise InputError(
                f"has the {name} {given[row]:.15g}, which is not a node.",
                argument="context",
                row=row,
                remedy="Give one of the numbers in edges.",
            )
        return found

    @cached_property
    def _graph(self) -> Graph:
        earlier: dict[int | str, list[int | str]] = {v: [] for edge in self.edges for v in edge}
        for tail, head in self.edges:
            earlier[head].append(tail)
        try:
            nodes, acyclic = list(TopologicalSorter(earlier).static_order()), True
        except CycleError:
            nodes, acyclic = list(earlier), False
        numbers = {node: number for number, node in enumerate(nodes)}
        tails, heads = np.array([(numbers[a], numbers[b]) for a, b in self.edges]).T
        columns = tails.argsort(kind="stable")
        offsets = tails[columns].searchsorted(np.arange(len(nodes) + 1))
        return Graph(numbers, acyclic, offsets, tails[columns], heads[columns], columns)


def _node(node: Any) -> int | str:
    node = node.tolist() if hasattr(node, "tolist") else node
    if isinstance(node, str):
        return node
    if isinstance(node, int | float) and float(node).is_integer():
        return int(node)
    raise InputError(f"A node must be a whole number or a name, not {node!r}.", argument="edges")
