"""A CVXPY expression as a torch function, so that a batch is scored at once and has a gradient."""

import functools
from collections.abc import Callable
from typing import Any, TypeAlias

import cvxpy as cp
import numpy as np
import torch
from scipy import sparse
from torch import Tensor

Function: TypeAlias = Callable[[dict[int, Tensor]], Tensor]
"""From one instance's values of the variables and parameters, by id, to the expression's."""


def _along(reduce: Callable[..., Tensor]) -> Callable[..., Tensor]:
    return lambda atom, x: reduce(x.flatten(), 0) if atom.axis is None else reduce(x, atom.axis)


def _norm(order: float) -> Callable[..., Tensor]:
    return _along(lambda x, axis: torch.linalg.vector_norm(x, order, axis))


def _huber(atom: Any, x: Tensor) -> Tensor:
    (limit,) = np.ravel(atom.M.value).tolist()
    return torch.where(x.abs() <= limit, x.square(), 2 * limit * x.abs() - limit**2)


_ATOMS: dict[str, Callable[..., Tensor]] = {
    "AddExpression": lambda _, *terms: functools.reduce(torch.add, terms),
    "NegExpression": lambda _, x: -x,
    "multiply": lambda _, a, b: a * b,
    "MulExpression": lambda _, a, b: a @ b if a.ndim and b.ndim else a * b,
    "DivExpression": lambda _, a, b: a / b,
    "Wrap": lambda _, x: x,
    "Sum": _along(torch.sum),
    "cumsum": _along(torch.cumsum),
    "max": _along(torch.amax),
    "min": _along(torch.amin),
    "log_sum_exp": _along(torch.logsumexp),
    "norm1": _norm(1),
    "norm_inf": _norm(np.inf),
    "Pnorm": lambda atom, x: _norm(float(atom.p))(atom, x),
    "quad_over_lin": lambda atom, x, y: _along(torch.sum)(atom, x.square()) / y,
    "QuadForm": lambda _, x, matrix: x.flatten() @ matrix @ x.flatten(),
    "maximum": lambda _, *terms: functools.reduce(torch.maximum, terms),
    "minimum": lambda _, *terms: functools.reduce(torch.minimum, terms),
    "abs": lambda _, x: x.abs(),
    "exp": lambda _, x: x.exp(),
    "log1p": lambda _, x: x.log1p(),
    "log": lambda _, x: x.log(),
    "entr": lambda _, x: -x * x.clamp(min=1e-300).log(),
    "huber": _huber,
    "HuberAtom": _huber,
    # A solver may end a rounding error below 0, where a root is not a number.
    "Power": lambda atom, x: (
        (x.clamp(min=1e-300) if atom.p.value % 1 else x) ** float(atom.p.value)
    ),
}
_REARRANGING = {
    "index",
    "special_index",
    "reshape",
    "transpose",
    "Promote",
    "broadcast_to",
    "Hstack",
    "Vstack",
    "Concatenate",
}


def as_function(expression: Any) -> Function | None:
    """The expression in torch, or ``None`` if it has an atom that is not known here."""
    if not expression.variables() and not expression.parameters():
        constant = as_double(expression.value)
        return lambda _: constant
    if not expression.args:  # a variable or a parameter
        return lambda leaves: leaves[expression.id]
    atom, kinds = expression, [kind.__name__ for kind in type(expression).__mro__]
    parts = [part for argument in atom.args if (part := as_function(argument))]
    apply = _rearranging(atom) if kinds[0] in _REARRANGING else None
    apply = apply or next((_ATOMS[kind] for kind in kinds if kind in _ATOMS), None)
    hidden = (each for each in atom.get_data() or [] if isinstance(each, cp.Expression))
    if apply is None or len(parts) < len(atom.args) or any(each.parameters() for each in hidden):
        return None
    return lambda leaves: apply(atom, *(part(leaves) for part in parts)).reshape(atom.shape)


def as_double(value: Any) -> Tensor:
    """The value of a constant or a parameter as a tensor."""
    return torch.from_numpy(np.array(value.toarray() if sparse.issparse(value) else value, float))


def _rearranging(atom: Any) -> Callable[..., Tensor]:
    """An atom that only moves entries about: CVXPY is asked once where each one goes."""
    ends = np.cumsum([argument.size for argument in atom.args])
    numbered = [
        np.arange(end - a.size, end).reshape(a.shape)
        for a, end in zip(atom.args, ends, strict=True)
    ]
    places = as_double(atom.numeric(numbered)).long().flatten()
    return lambda _, *parts: torch.cat([part.flatten() for part in parts]).index_select(0, places)
