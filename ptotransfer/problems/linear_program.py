"""Any linear or mixed-integer program, solved by HiGHS."""

from typing import Any, Literal, NamedTuple

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from ptotransfer.arrays import as_tensor, check_finite, moved
from ptotransfer.errors import ConvergenceError, InputError, check_number, unknown_name
from ptotransfer.instances import Context
from ptotransfer.problems.arguments import check_columns, filled, is_given, missing
from ptotransfer.problems.base import TOLERANCE, unsolvable
from ptotransfer.problems.linear import LinearProblem

_STACKED_ENTRIES = 20_000  # past about this, a stack of programs solves no faster than its parts
# Each row's largest cost is brought to the first, so that the second is a rounding error beside it
# and still above HiGHS's tolerance of 1e-7.
_COST_SIZE, _TIE_BREAK = 1e6, 1e-4
_LIMIT, _INFEASIBLE, _UNBOUNDED = 1, 2, 3  # SciPy's statuses


class Constraints(NamedTuple):
    """``low ≤ matrix @ z ≤ high`` and ``lower ≤ z ≤ upper``, with an entry of each a row."""

    matrices: list[Any]
    low: np.ndarray
    high: np.ndarray
    lower: np.ndarray
    upper: np.ndarray


class LinearProgram(LinearProblem):
    """Optimise ``labels · z`` subject to ``A_ub z ≤ b_ub``, ``A_eq z = b_eq`` and bounds.

    The arguments are those of ``scipy.optimize.linprog``. Labels and decisions have shape
    ``(n, variables)``. The context may give either matrix, either right side, and the bounds.
    Among equal optima, a continuous program leans towards the variables' lower bounds. Where
    predicted costs are unbounded, `decide` takes those that point to a missing bound as 0.

    Args:
        sense: ``"min"`` or ``"max"``.
        A_ub: The inequalities' coefficients, dense or sparse, ``(inequalities, variables)``.
        b_ub: Their right sides.
        A_eq: The equalities' coefficients.
        b_eq: Their right sides.
        bounds: One ``(lower, upper)`` for all variables, or one for each. ``None`` is no bound.
        integrality: 1 for a variable that must be whole and 0 for others, or one value for all.
        time_limit: The seconds that one instance may take before it is refused.

    Examples:
        >>> LinearProgram("max", A_ub=[[1, 2]], b_ub=[4], bounds=(0, 3)).solve([[1.0, 1.0]])
        array([[3. , 0.5]])
    """

    slow = True
    _context_names = ("A_ub", "b_ub", "A_eq", "b_eq", "bounds")
    _constraints = "A decision meets the inequalities, equalities, bounds and integrality."

    def __init__(
        self,
        sense: Literal["min", "max"],
        A_ub: Any = None,
        b_ub: Any = None,
        A_eq: Any = None,
        b_eq: Any = None,
        bounds: Any = (0, None),
        integrality: Any = None,
        *,
        time_limit: float = 60.0,
    ) -> None:
        if sense not in ("min", "max"):
            raise unknown_name("sense", sense, ("min", "max"))
        self.sense, self.time_limit = sense, check_number(time_limit, "time_limit", positive=True)
        self.A_ub, self.A_eq = _matrix(A_ub, "A_ub"), _matrix(A_eq, "A_eq")
        self.b_ub, self.b_eq = _vector(b_ub, "b_ub"), _vector(b_eq, "b_eq")
        self.bounds, self.integrality = _bounds(bounds), _vector(integrality, "integrality")
        if self.integrality is not None and not np.isin(self.integrality, (0, 1)).all():
            raise InputError("integrality must hold only 0 and 1.", argument="integrality")
        sizes = {k: a.shape[1] for k in ("A_ub", "A_eq") if (a := getattr(self, k)) is not None}
        for name in ("bounds", "integrality"):
            if (each := getattr(self, name)) is not None and len(each) > 1:
                sizes[name] = len(each)
        if len(set(sizes.values())) > 1:
            raise InputError(f"The arguments disagree on the number of variables: {sizes}.")
        self._variables = next(iter(sizes.values()), None)
        for kind, matrix, sides in (("ub", self.A_ub, self.b_ub), ("eq", self.A_eq, self.b_eq)):
            if matrix is not None and sides is not None:
                _check_sides(kind, matrix.shape[0], len(sides))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.sense!r}, {self._variables or 'any'} variables)"

    def solve(self, labels: Any, context: Any = None) -> Any:
        return self._optima(labels, context, lenient=False)

    def decide(self, predictions: Any, context: Any = None) -> Any:
        return self._optima(predictions, context, lenient=True)

    def feasible(self, decisions: Any, context: Any = None) -> Any:
        self.check_labels(decisions, "decisions")
        z = filled(decisions, *decisions.shape)
        matrices, low, high, lower, upper = self._rows(context, *z.shape)
        sums = np.stack([matrix @ row for matrix, row in zip(matrices, z, strict=True)])
        slack = TOLERANCE * (1 + np.abs(sums) / 10)
        allowed = ((sums >= low - slack) & (sums <= high + slack)).all(axis=1)
        missed = np.maximum(
            np.maximum(lower - z, z - upper), self._whole(z) * np.abs(z - z.round())
        )
        return allowed & (missed <= TOLERANCE * (1 + np.abs(z) / 100)).all(axis=1)

    def check_labels(self, labels: Tensor, name: str) -> None:
        check_columns(self, labels, name, self._variables, "variable")

    def init_args(self) -> dict[str, Any]:
        """The constructor's arguments as plain data, with ``None`` for a missing bound."""
        return {
            "sense": self.sense,
            "A_ub": _plain(self.A_ub),
            "b_ub": self.b_ub,
            "A_eq": _plain(self.A_eq),
            "b_eq": self.b_eq,
            "bounds": np.where(np.isinf(self.bounds), np.array(None), self.bounds),
            "integrality": self.integrality,
            "time_limit": self.time_limit,
        }

    def _optima(self, labels: Tensor, context: Context | None, *, lenient: bool) -> Tensor:
        self.check_labels(labels, "labels")
        costs = self.sign * filled(labels, *labels.shape)
        count, size = costs.shape
        rows, whole = self._rows(context, count, size), self._whole(costs)
        costs *= _COST_SIZE / np.abs(costs).max(axis=1, keepdims=True).clip(min=1e-300)
        # A fixed nudge towards each variable's bound makes ties fall alike in any batch.
        leaning = np.where(np.isfinite(rows.lower), 1, -1.0 * np.isfinite(rows.upper))
        nudge = _TIE_BREAK * leaning * (1 + np.sqrt(np.arange(size) / size))
        # Most of a small program's time is spent setting it up, so many are solved as one.
        step = 1 if whole.any() else max(1, _STACKED_ENTRIES // (rows.matrices[0].nnz + size))
        decisions = np.empty_like(costs)
        for first in range(0, count, step):
            part = slice(first, min(first + step, count))
            if step > 1 and (result := self._highs(costs + nudge, rows, part)).success:
                decisions[part] = result.x.reshape(-1, size)
                continue
            for row in range(part.start, part.stop):
                decisions[row] = self._optimum(costs, nudge, rows, row, lenient)
        decisions = np.where(whole, decisions.round(), decisions) + 0.0  # no negative zeros
        return torch.from_numpy(decisions).to(labels.dtype)

    def _optimum(
        self, costs: np.ndarray, nudge: np.ndarray, rows: Constraints, row: int, lenient: bool
    ) -> np.ndarray:
        """One row's decision, or the error that says why it has none."""
        part = slice(row, row + 1)
        result = self._highs(costs + nudge, rows, part)
        status = result.status
        if status not in (0, _LIMIT):  # HiGHS may only say "infeasible or unbounded"
            runs_off = np.where(costs < 0, np.isinf(rows.upper), np.isinf(rows.lower))
            bounded = self._highs(np.where(runs_off, 0, costs) + nudge, rows, part)
            status = _UNBOUNDED if bounded.success and runs_off[row].any() else bounded.status
            result = bounded if lenient and bounded.success else result
        if result.success:
            return result.x
        if status == _LIMIT:
            fault, remedy = f"was not solved in {self.time_limit:g} seconds.", "Raise time_limit."
            raise ConvergenceError(fault, argument="labels", row=row, remedy=remedy)
        raise unsolvable(
            {_INFEASIBLE: "infeasible", _UNBOUNDED: "unbounded"}.get(status, result.message), row
        )

    def _highs(self, costs: np.ndarray, rows: Constraints, part: slice) -> Any:
        """SciPy's result for some rows, as one program with a block for each."""
        # SciPy's own copy of HiGHS: the highspy package and OR-Tools cannot always share a process.
        from scipy.optimize import Bounds, milp

        whole, blocks = self._whole(costs), rows.matrices[part]
        matrix = blocks[0] if len(blocks) == 1 else sparse.block_diag(blocks, format="csc")
        return milp(
            costs[part].ravel(),
            integrality=np.tile(whole, len(blocks)),
            bounds=Bounds(rows.lower[part].ravel(), rows.upper[part].ravel()),
            constraints=(matrix, rows.low[part].ravel(), rows.high[part].ravel()),
            options={"time_limit": self.time_limit, "mip_rel_gap": 0, "presolve": len(blocks) == 1},
        )

    def _whole(self, like: np.ndarray) -> np.ndarray:
        return (
            np.broadcast_to(0 if self.integrality is None else self.integrality, like.shape[1]) > 0
        )

    def _rows(self, context: Context | None, count: int, size: int) -> Constraints:
        """Every row's constraints, from the context where it has them."""
        known = {name: moved(values).numpy() for name, values in (context or {}).items()}
        # A constraint that always holds keeps a program of bounds alone in the same form.
        blocks: list[list[Any]] = [[sparse.coo_array((1, size))]]
        lows, highs = [np.zeros((count, 1))], [np.zeros((count, 1))]
        for kind in ("ub", "eq"):
            names = f"A_{kind}", f"b_{kind}"
            if not any(is_given(self, name, context) for name in names):
                continue
            for name in names:
                if not is_given(self, name, context):
                    raise missing(self, name)
            matrices = [getattr(self, names[0])]
            if names[0] in known:
                matrices = [sparse.coo_array(a) for a in _shaped(known, names[0], size)]
            sides = (
                known[names[1]].reshape(count, -1) if names[1] in known else getattr(self, names[1])
            )
            _check_sides(kind, matrices[0].shape[0], sides.shape[-1])
            blocks.append(matrices)
            highs.append(np.broadcast_to(sides, (count, sides.shape[-1])))
            lows.append(highs[-1] if kind == "eq" else np.full_like(highs[-1], -np.inf))
        distinct = max(map(len, blocks))
        stacked = [sparse.vstack([b[i % len(b)] for b in blocks], "coo") for i in range(distinct)]
        bounds = _shaped(known, "bounds", 2) if "bounds" in known else self.bounds
        if bounds.shape[-2] not in (1, size):
            raise InputError(f"Give one pair of bounds an instance, or {size}.", argument="context")
        lower, upper = np.broadcast_to(bounds, (count, size, 2)).transpose(2, 0, 1)
        return Constraints(
            stacked * (count // distinct), np.hstack(lows), np.hstack(highs), lower, upper
        )


def _shaped(context: dict[str, np.ndarray], name: str, columns: int) -> np.ndarray:
    """A context entry as a matrix for each row, ``(n, ..., columns)``. A table gives it flat."""
    values = context[name]
    if values[0].size % columns or (values.ndim > 2 and values.shape[-1] != columns):
        raise InputError(
            f"The context's {name} has shape {values.shape}. It needs {columns} columns.",
            argument="context",
        )
    return values.reshape(len(values), -1, columns)


def _check_sides(kind: str, rows: int, sides: int) -> None:
    if rows != sides:
        raise InputError(
            f"A_{kind} has {rows} rows and b_{kind} has {sides} values.",
            argument=f"b_{kind}",
            remedy="Give one value for each row.",
        )


def _vector(values: Any, name: str) -> np.ndarray | None:
    if values is None:
        return None
    vector = moved(as_tensor(values, name)).flatten()
    check_finite(vector, name)
    return vector.numpy(force=True).copy()


def _matrix(values: Any, name: str) -> Any:
    """A matrix as a sparse array, from lists, an array, a sparse one or what `_plain` returns."""
    if values is None:
        return None
    if not isinstance(values, dict) and not sparse.issparse(values):
        values = np.atleast_2d(moved(as_tensor(values, name)).numpy(force=True))
    try:
        if isinstance(values, dict):
            entries = values["values"], (values["rows"], values["columns"])
            values = sparse.coo_array(entries, shape=tuple(values["shape"]))
        matrix = sparse.coo_array(values, dtype=np.float64, copy=True)
        _, _ = matrix.shape
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(
            f"{name} must be a matrix, with a row a constraint.", argument=name
        ) from error
    if not np.isfinite(matrix.data).all():
        raise InputError(f"{name} has a NaN or infinite value.", argument=name)
    return matrix


def _plain(matrix: Any) -> Any:
    """A matrix as rows of numbers or, if it is large and mostly zeros, as its entries."""
    if matrix is None:
        return None
    if np.prod(matrix.shape) <= max(1000, 3 * matrix.nnz):
        return matrix.toarray()
    return {"shape": matrix.shape, "rows": matrix.row, "columns": matrix.col, "values": matrix.data}


def _bounds(bounds: Any) -> np.ndarray:
    """Bounds as ``(1 or variables, 2)``, infinite where there are none."""
    try:
        pairs = np.atleast_2d(np.array((0, None) if bounds is None else bounds, dtype=np.float64))
        lower, upper = np.where(np.isnan(pairs), [-np.inf, np.inf], pairs).T
        usable = pairs.shape == (len(lower), 2) and (lower <= upper).all()
    except (TypeError, ValueError):
        usable = False
    if not usable or np.isposinf(lower).any() or np.isneginf(upper).any():
        raise InputError(
            "bounds must be (lower, upper), or one such pair a variable, with lower ≤ upper.",
            argument="bounds",
        )
    return np.column_stack([lower, upper])
