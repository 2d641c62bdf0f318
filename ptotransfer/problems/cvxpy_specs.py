"""CVXPY models as plain data, and back.

A model becomes a list of nodes, each after those that it is made of. A node is a variable, a
parameter, a constant, or one of CVXPY's own atoms and constraints by name, so it names no code.
"""

from fractions import Fraction
from functools import cache
from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.atoms.affine.add_expr import AddExpression
from cvxpy.atoms.atom import Atom
from cvxpy.constraints.constraint import Constraint
from cvxpy.expressions.leaf import Leaf
from scipy import sparse

from ptotransfer.errors import InputError


def describe_model(
    model: cp.Problem, labels: Leaf, decisions: Leaf
) -> tuple[dict[str, Any], list[int]]:
    """A model as plain data, and the places of its labels and decisions among the nodes."""
    nodes: list[dict[str, Any]] = []
    places: dict[int, int] = {}
    seen = []  # keeps each node alive, so that no other takes its id

    def place(node: Any) -> int:
        if id(node) not in places:
            nodes.append(_leaf(node, encode) if isinstance(node, Leaf) else inner(node))
            places[id(node)] = len(nodes) - 1
            seen.append(node)
        return places[id(node)]

    def inner(node: Any) -> dict[str, Any]:
        if _kinds().get(type(node).__name__) is not type(node):
            raise _unsaved(node)
        data = node.get_data() or []
        if isinstance(node, Constraint):
            data = data[:-1]  # its id, which differs from run to run
        return {"kind": type(node).__name__, "args": [*map(place, node.args)], "data": encode(data)}

    def encode(value: Any) -> Any:
        match value:
            case None | bool() | int() | str():
                return value
            case float():
                return float(value) if np.isfinite(value) else {"float": str(value)}
            case np.generic():
                return encode(value.item())
            case cp.Expression():
                return {"node": place(value)}
            case list():
                return [*map(encode, value)]
            case tuple():
                return {"tuple": encode(list(value))}
            case slice():
                return {"slice": encode([value.start, value.stop, value.step])}
            case Fraction():
                return {"fraction": [value.numerator, value.denominator]}
            case np.ndarray():
                return {"array": encode(value.tolist())}
            case _ if sparse.issparse(value):
                entries = sparse.coo_array(value)
                return {"sparse": encode([entries.data, entries.row, entries.col, entries.shape])}
        raise _unsaved(value)

    described = {
        "format": 1,
        "sense": "min" if isinstance(model.objective, cp.Minimize) else "max",
        "objective": place(model.objective.expr),
        "constraints": [*map(place, model.constraints)],
        "nodes": nodes,
    }
    nodes[place(labels)]["value"] = None  # whatever was solved last
    return described, [place(labels), place(decisions)]


def build_model(described: dict[str, Any], places: list[Any]) -> tuple[cp.Problem, list[Any]]:
    """The model that `describe_model` described, and its nodes at some ``places``."""
    nodes: list[Any] = []

    def decode(value: Any) -> Any:
        match value:
            case list():
                return [*map(decode, value)]
            case {"float": text}:
                return float(text)
            case {"node": place}:
                return nodes[place]
            case {"tuple": parts}:
                return tuple(decode(parts))
            case {"slice": parts}:
                return slice(*parts)
            case {"fraction": parts}:
                return Fraction(*parts)
            case {"array": rows}:
                return np.array(decode(rows))
            case {"sparse": parts}:
                values, rows, columns, shape = decode(parts)
                return sparse.csc_array((values, (rows, columns)), shape=shape)
        return value

    if described.get("format") != 1:
        raise InputError("This CVXPY model is not in a format that this release can read.")
    try:
        for node in described["nodes"]:
            kind = _kinds()[node["kind"]]
            if issubclass(kind, Leaf):
                nodes.append(kind(**{k: decode(v) for k, v in node.items() if k != "kind"}))
            else:
                args = [nodes[place] for place in node["args"]]
                nodes.append(
                    kind(args) if kind is AddExpression else kind(*args, *decode(node["data"]))
                )
        goal: Any = {"min": cp.Minimize, "max": cp.Maximize}[described["sense"]]
        constraints = [nodes[place] for place in described["constraints"]]
        model = cp.Problem(goal(nodes[described["objective"]]), constraints)
        return model, [nodes[place] for place in places]
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise InputError(f"Cannot build the stored CVXPY model: {error!r}.") from error


def _leaf(leaf: Any, encode: Any) -> dict[str, Any]:
    if isinstance(leaf, cp.Constant):
        return {"kind": "Constant", "value": encode(leaf.value)}
    if type(leaf) not in (cp.Variable, cp.Parameter):
        raise _unsaved(leaf)
    given = {k: v for k, v in leaf.attributes.items() if v is not None and v is not False}
    if leaf.name() not in (f"var{leaf.id}", f"param{leaf.id}"):  # those differ from run to run
        given["name"] = leaf.name()
    if isinstance(leaf, cp.Parameter):
        given["value"] = leaf.value
    arguments = {"shape": leaf.shape, **given}
    return {"kind": type(leaf).__name__, **{name: encode(each) for name, each in arguments.items()}}


@cache
def _kinds() -> dict[str, Any]:
    """Every kind of node that CVXPY itself defines, by name."""
    kinds: dict[str, Any] = {
        each.__name__: each for each in (cp.Variable, cp.Parameter, cp.Constant)
    }
    waiting: list[type] = [Atom, Constraint]
    while waiting:
        waiting += (kind := waiting.pop()).__subclasses__()
        if kind.__module__.startswith("cvxpy."):
            kinds[kind.__name__] = kind
    return kinds


def _unsaved(value: object) -> InputError:
    return InputError(
        f"Cannot save a CVXPY model that has a {type(value).__name__} as plain data.",
        argument="problem",
        remedy="Pass the problem again wherever it is loaded.",
    )
