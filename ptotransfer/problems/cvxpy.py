"""A model written in CVXPY as a problem."""

import warnings
from functools import cached_property, lru_cache
from pkgutil import resolve_name
from threading import RLock
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ptotransfer.arrays import first_row, moved
from ptotransfer.errors import (
    ConvergenceError,
    InputError,
    check_number,
    numbered,
    require_extra,
    unknown_name,
)
from ptotransfer.instances import Context
from ptotransfer.problems.base import TOLERANCE, DecisionProblem, unsolvable

_HELD_WITHIN = 1e-6  # a decision in float32 misses an equality by up to this share
_EXACT = {"HIGHS": {"mip_rel_gap": 0.0}, "CLARABEL": {"tol_gap_abs": 1e-10, "tol_gap_rel": 1e-10}}
_REMEMBERED_VALUES = 1 << 21
_SOLVING = RLock()  # a parameter holds one instance's value at a time, and models may share it


class CVXPYProblem(DecisionProblem):
    """A CVXPY model in which one parameter holds the labels. It needs the ``cvxpy`` extra.

    Labels have shape ``(n, *labels.shape)`` and decisions ``(n, *decisions.shape)``. Every other
    parameter keeps its value, unless the context has an entry of its name. Any other variable is
    recourse: to score a decision, it is chosen again under the true labels. Instances are solved
    one at a time, or through cvxpylayers for a gradient. Recent answers are remembered.

    Args:
        problem: A ``cvxpy.Problem`` that follows the rules of disciplined convex programming.
        labels: Its ``cvxpy.Parameter`` that a model predicts, or that parameter's name.
        decisions: Its ``cvxpy.Variable`` that holds the decision, or that variable's name.
        solver: The name of a CVXPY solver. By default Clarabel, or HiGHS with integer variables.
        time_limit: The seconds that Clarabel or HiGHS may take on one instance.
    """

    slow = True
    _constraints = "A decision meets the constraints of the CVXPY model."

    def __init__(
        self,
        problem: Any,
        labels: Any,
        decisions: Any,
        *,
        solver: str | None = None,
        time_limit: float = 60.0,
    ) -> None:
        cp = require_extra("cvxpy", "cvxpy")
        from ptotransfer.problems.cvxpy_specs import build_model
        from ptotransfer.problems.cvxpy_torch import as_function

        if isinstance(problem, dict):
            problem, (labels, decisions) = build_model(problem, [labels, decisions])
        if not isinstance(problem, cp.Problem):
            raise InputError(f"problem is a {type(problem).__name__}. Give a cvxpy.Problem.")
        labels = _among(problem.parameters(), labels, "labels", "Parameter")
        decisions = _among(problem.variables(), decisions, "decisions", "Variable")
        if not problem.is_dcp():
            raise InputError(
                "The model does not follow CVXPY's rules of convexity.",
                argument="problem",
                remedy="Call its solve() to see which part, or subclass DecisionProblem.",
            )
        if solver is not None and str(solver).upper() not in cp.installed_solvers():
            raise unknown_name("solver", solver, cp.installed_solvers())
        self.model, self.labels, self.decisions = problem, labels, decisions
        self.solver, self.time_limit = solver, check_number(time_limit, "time_limit", positive=True)
        self.sense = "min" if isinstance(problem.objective, cp.Minimize) else "max"
        self._context_names = [each.name() for each in problem.parameters() if each is not labels]
        goal = self.model.objective.expr
        constraining = any(self._has_labels(each) for each in self.model.constraints)
        recourse = any(variable is not self.decisions for variable in goal.variables())
        self._function = None if recourse or constraining else as_function(goal)
        self.linear = self._is_linear()
        self._remembered = lru_cache(_REMEMBERED_VALUES // self._size() + 1)(self._solve_one)

    def __repr__(self) -> str:
        shapes = f"labels {self.labels.shape}, decisions {self.decisions.shape}"
        return f"{type(self).__name__}({shapes})"

    def solve(self, labels: Any, context: Any = None) -> Any:
        self.check_labels(labels, "labels")
        values = self._values(labels, context)
        if labels.requires_grad and torch.is_grad_enabled() and self._differentiable:
            return self._through_layer(values).to(labels.dtype)
        return self._each(self.model, values).to(labels.dtype)

    def decide(self, predictions: Any, context: Any = None) -> Any:
        low = 0 if self.labels.is_nonneg() else -np.inf
        high = 0 if self.labels.is_nonpos() else np.inf
        return self.solve(predictions.clamp(low, high), context=context)

    def objective(self, decisions: Any, labels: Any, context: Any = None) -> Any:
        values, taken = self._values(labels, context), _rows(decisions, self.decisions, "decisions")
        if self._function is not None:
            scores = torch.vmap(self._function)(values | {self.decisions.id: taken})
            return scores.expand(len(labels)).to(labels.dtype)
        model, low, high = self._scoring
        slack = _HELD_WITHIN * (1 + taken.abs())
        values |= {low.id: taken - slack, high.id: taken + slack}
        return self._each(model, values).to(labels.dtype)

    def pairwise_objective(
        self, decisions: Tensor, labels: Tensor, context: Context | None = None
    ) -> Tensor:
        if not self.linear or context:
            return super().pairwise_objective(decisions, labels, context)
        alone = self.objective(decisions, labels.new_zeros(len(decisions), *labels.shape[1:]))
        products = decisions.reshape(len(decisions), -1) @ labels.reshape(len(labels), -1).T
        return products + alone[:, None]

    def feasible(self, decisions: Any, context: Any = None) -> Any:
        taken = _rows(decisions, self.decisions, "decisions")
        model, held = self._nearest
        values = self._settings_by_row(len(taken), context) | {held.id: taken}
        distances = self._each(model, values)
        return distances <= TOLERANCE * (1 + taken.reshape(len(taken), -1).abs().amax(dim=1))

    def check_labels(self, labels: Tensor, name: str) -> None:
        _check_signs(_rows(labels, self.labels, name), self.labels, name)

    def init_args(self) -> dict[str, Any]:
        """The model as plain data."""
        from ptotransfer.problems.cvxpy_specs import describe_model

        with _SOLVING:
            model, (labels, decisions) = describe_model(self.model, self.labels, self.decisions)
        settings = {"solver": self.solver, "time_limit": self.time_limit}
        return {"problem": model, "labels": labels, "decisions": decisions, **settings}

    @staticmethod
    def trust_arguments(init_args: dict[str, Any]) -> dict[str, Any]:
        """The arguments of a spec that the user wrote, with a model's dotted path as plain data."""
        if not isinstance(path := init_args.get("problem"), str):
            return init_args
        try:
            model = resolve_name(path)
        except (ImportError, AttributeError, ValueError) as error:
            raise InputError(f"Cannot import {path}: {error}.", argument="problem") from error
        named = {"labels": None, "decisions": None, **init_args, "problem": model}
        return CVXPYProblem(**named).init_args()

    def __getstate__(self) -> dict[str, Any]:
        """Solvers do not pickle, so a worker gets the model and compiles its own."""
        return CVXPYProblem.init_args(self)

    def __setstate__(self, state: dict[str, Any]) -> None:
        CVXPYProblem.__init__(self, **state)

    @cached_property
    def _differentiable(self) -> bool:
        """Whether cvxpylayers can follow the solver, and torch the objective."""
        jumps = self.model.is_mixed_integer() or self.model.objective.expr.is_affine()
        return self._function is not None and not jumps and self.model.is_dpp()

    @property
    def _smooth(self) -> bool:
        """Whether the optimum moves smoothly with the labels, so that its gradient is of use."""
        return self._differentiable and not self.model.objective.expr.is_pwl()

    @cached_property
    def _layer(self) -> Any:
        layers = require_extra("cvxpylayers.torch", "cvxpy")
        # Its default solver returns numbers for an instance that has no optimum. This one raises.
        return layers.CvxpyLayer(self.model, self.model.parameters(), [self.decisions], "DIFFCP")

    @cached_property
    def _scoring(self) -> tuple[Any, Any, Any]:
        """The model with its decision held between two parameters, and those parameters."""
        import cvxpy as cp

        low, high = cp.Parameter(self.decisions.shape), cp.Parameter(self.decisions.shape)
        held = [self.decisions >= low, self.decisions <= high]
        return cp.Problem(self.model.objective, [*self.model.constraints, *held]), low, high

    @cached_property
    def _nearest(self) -> tuple[Any, Any]:
        """The model of how far a parameter is from a feasible decision, and that parameter."""
        import cvxpy as cp

        held = cp.Parameter(self.decisions.shape)
        known = [each for each in self.model.constraints if not self._has_labels(each)]
        return cp.Problem(cp.Minimize(cp.max(cp.abs(self.decisions - held))), known), held

    def _has_labels(self, constraint: Any) -> bool:
        return any(parameter is self.labels for parameter in constraint.parameters())

    def _is_linear(self) -> bool:
        """Whether the labels add ``labels · decisions`` to the objective, at some random points."""
        if self._function is None or self.labels.shape != self.decisions.shape:
            return False
        rng = np.random.default_rng(0)
        leaves = {
            leaf.id: torch.from_numpy(rng.uniform(0, 3, (8, *leaf.shape)))
            for leaf in (*self.model.parameters(), self.decisions)
        }
        y, z = leaves[self.labels.id], leaves[self.decisions.id]
        with_labels, without = (
            torch.vmap(self._function)(leaves | {self.labels.id: k * y}) for k in (1, 0)
        )
        return torch.allclose(with_labels - without, (y * z).reshape(8, -1).sum(dim=1))

    def _values(self, labels: Tensor, context: Context | None) -> dict[int, Tensor]:
        """Every parameter's value in each row, by its id."""
        given = {self.labels.id: _rows(labels, self.labels, "labels")}
        return given | self._settings_by_row(len(labels), context)

    def _settings_by_row(self, count: int, context: Context | None) -> dict[int, Tensor]:
        from ptotransfer.problems.cvxpy_torch import as_double

        values = {}
        for parameter in self.model.parameters():
            name = parameter.name()
            if parameter is self.labels:
                continue
            if context and name in context:
                values[parameter.id] = _rows(context[name], parameter, f"context {name}")
                _check_signs(values[parameter.id], parameter, f"context {name}")
            elif parameter.value is None:
                raise InputError(
                    f"The model's parameter {name} has no value.",
                    argument="context",
                    remedy="Give it one, or name it and give the instances such a context.",
                )
            else:
                with _SOLVING:
                    value = as_double(parameter.value)
                values[parameter.id] = value.expand(count, *parameter.shape)
        return values

    def _size(self) -> int:
        """About how many numbers it takes to remember one instance."""
        return 64 + self.decisions.size + sum(each.size for each in self.model.parameters())

    def _each(self, model: Any, values: dict[int, Tensor]) -> Tensor:
        """Under each row of ``values``, the user's model's decision, or another model's value."""
        given = [values[parameter.id].numpy(force=True) for parameter in model.parameters()]
        answers = []
        for number, row in enumerate(zip(*given, strict=True)):
            with _SOLVING, numbered([number]):
                answers.append(self._remembered(model, *(each.tobytes() for each in row)))
        return torch.from_numpy(np.stack(answers))

    def _solve_one(self, model: Any, *values: bytes) -> np.ndarray:
        import cvxpy as cp

        solver = (self.solver or (cp.HIGHS if model.is_mixed_integer() else cp.CLARABEL)).upper()
        limits = {"time_limit": self.time_limit, **_EXACT[solver]} if solver in _EXACT else {}
        before = [parameter.value for parameter in model.parameters()]
        try:
            for parameter, value in zip(model.parameters(), values, strict=True):
                parameter.value = np.frombuffer(value).reshape(parameter.shape)
            with warnings.catch_warnings():  # the status is checked below
                warnings.filterwarnings("ignore", "Solution may be inaccurate")
                model.solve(solver=solver, warm_start=False, **limits)
        except cp.SolverError as error:
            raise unsolvable(str(error), 0) from error
        finally:
            for parameter, value in zip(model.parameters(), before, strict=True):
                parameter.value = value
        _check_status(model.status.removesuffix("_inaccurate"), held=model is not self.model)
        return np.array(self.decisions.value if model is self.model else model.value, np.float64)

    def _through_layer(self, values: dict[int, Tensor]) -> Tensor:
        given = [values[parameter.id] for parameter in self.model.parameters()]
        layer = self._layer
        try:
            with _SOLVING:
                (decisions,) = layer(
                    *given, solver_args={"eps": 1e-7, "n_jobs_forward": 1, "n_jobs_backward": 1}
                )
        except Exception:
            self._each(self.model, values)  # raises the error that names the row
            raise
        return decisions


def _check_status(status: str, *, held: bool) -> None:
    """Refuse an instance that has no optimum, perhaps because its decision is ``held``."""
    if held and status == "infeasible":
        raise InputError(
            "is infeasible under its true labels.",
            argument="decisions",
            row=0,
            remedy="Turn each constraint on the labels into a cost for missing it.",
        )
    if status == "user_limit":
        fault = "was not solved within the solver's limits."
        raise ConvergenceError(fault, argument="labels", row=0, remedy="Raise time_limit.")
    if status != "optimal":
        raise unsolvable(status.replace("_", " "), 0)


def _among(leaves: list[Any], wanted: Any, argument: str, kind: str) -> Any:
    """The model's parameter or variable that is ``wanted``, or has that name."""
    for leaf in leaves:
        if leaf is wanted or (isinstance(wanted, str) and leaf.name() == wanted):
            return leaf
    raise InputError(
        f"{argument} must be a cvxpy.{kind} of the model, not {wanted!r}.",
        argument=argument,
        remedy=f"It has: {', '.join(leaf.name() for leaf in leaves) or 'none'}.",
    )


def _rows(values: Tensor, leaf: Any, name: str) -> Tensor:
    """``values`` in float64 on the CPU, with a row in the shape of a variable or parameter."""
    if values[0].squeeze().shape != tuple(size for size in leaf.shape if size != 1):
        raise InputError(
            f"{name} have shape {tuple(values.shape)}, and the model's {leaf.name()} needs "
            f"({', '.join(map(str, ('n', *leaf.shape)))}).",
            argument=name,
        )
    return moved(values).reshape(len(values), *leaf.shape)


def _check_signs(values: Tensor, parameter: Any, name: str) -> None:
    too_low = (values < 0) & bool(parameter.is_nonneg())
    too_high = (values > 0) & bool(parameter.is_nonpos())
    if (row := first_row(too_low | too_high)) is not None:
        raise InputError(
            f"has a sign that the parameter {parameter.name()} does not allow.",
            argument=name,
            row=row,
            remedy="Correct it, or declare the parameter without a sign.",
        )
