"""Any PyEPO model as a problem."""

from collections.abc import Sequence
from functools import lru_cache
from threading import Lock
from typing import Any

import numpy as np
import torch
from pyepo import EPO, dsl
from pyepo.model.opt import optModel
from pyepo.utils import objective_offset, require_linear_objective
from torch import Tensor

from ptotransfer.arrays import as_tensor, moved
from ptotransfer.errors import ConvergenceError, InputError
from ptotransfer.problems.base import TOLERANCE, DecisionProblem
from ptotransfer.problems.graph_path import GraphPath
from ptotransfer.problems.pyepo_adapter import (
    PathModel,
    ProblemModel,
    WrappedModel,
    added_constraints,
    each_row,
    full_costs,
    solve_full,
)
from ptotransfer.problems.pyepo_specs import build_model, describe_model, with_constraints
from ptotransfer.problems.shortest_path import ShortestPath

_REMEMBERED_VALUES = 1 << 22
_SOLVER_BACKED = tuple(f"pyepo.model.{name}" for name in ("ort", "grb", "copt", "omo"))


class PyEPOProblem(DecisionProblem):
    """A PyEPO ``optModel`` of either sense, solved one instance at a time by its own solver.

    Labels are the predicted costs, shape ``(n, model.num_cost)``. A decision holds all the model's
    variables, and the objective counts any fixed costs and constant. The solver breaks ties. Recent
    answers are remembered, so the same labels get the same decision and are not solved each epoch.

    Args:
        model: The model, or its ``class_path`` and ``init_args``.
    """

    linear = True
    _context_names = ()
    _constraints = "A decision holds all the model's variables, and meets its constraints."

    def __init__(self, model: optModel | dict[str, Any]) -> None:
        self._adopt(build_model(model) if isinstance(model, dict) else model)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({type(self.model).__name__}, {self.model.num_cost} costs)"

    def solve(self, labels: Any, context: Any = None) -> Any:
        self.check_labels(labels, "labels")
        costs = full_costs(self.model, moved(labels.detach())).numpy()
        decisions = each_row(lambda row: self._remembered(row.tobytes()), costs)
        return torch.from_numpy(decisions).to(labels.dtype)

    def objective(self, decisions: Any, labels: Any) -> Any:
        costs = self._full_costs(decisions, labels)
        return (decisions * costs).sum(dim=1) + objective_offset(self.model)

    def pairwise_objective(self, decisions: Tensor, labels: Tensor) -> Tensor:
        return decisions @ self._full_costs(decisions, labels).T + objective_offset(self.model)

    def feasible(self, decisions: Any, context: Any = None) -> Any:
        self._full_costs(decisions, decisions.new_zeros(1, self.model.num_cost))
        if isinstance(stated := getattr(self.model, "problem", None), dsl.Problem):
            return _meets(stated, moved(decisions.detach()).numpy())
        # A hand-written solver may not take every cost, so nothing can be learned by asking it.
        if not any(each.__module__.startswith(_SOLVER_BACKED) for each in type(self.model).__mro__):
            return np.ones(len(decisions), dtype=bool)
        return np.array([self._among_solutions(row) for row in moved(decisions.detach()).numpy()])

    def check_labels(self, labels: Tensor, name: str) -> None:
        if labels.shape[1:] != (self.model.num_cost,):
            raise InputError(
                f"{name} have shape {tuple(labels.shape)}. This {type(self.model).__name__} "
                f"needs (n, {self.model.num_cost}): one value for each predicted cost."
            )

    def solve_one(self, costs: np.ndarray) -> np.ndarray:
        """The optimal decision for one row of costs, which has an entry for every variable."""
        with self._solving:  # a model holds one objective at a time
            try:
                decision = solve_full(self.model, costs.copy())
            except RuntimeError as error:
                raise ConvergenceError(
                    f"could not be solved by {type(self.model).__name__}: {error}",
                    argument="labels",
                    row=0,
                    remedy="Check that the model is feasible, and bounded whatever the costs.",
                ) from error
            # A copy, since some solvers write every answer into one buffer.
            return as_tensor(decision, "The model's solution").numpy(force=True).astype(np.float64)

    def init_args(self) -> dict[str, Any]:
        """The model as plain data."""
        return {"model": describe_model(self.model)}

    @staticmethod
    def trust_arguments(init_args: dict[str, Any]) -> dict[str, Any]:
        """The arguments of a spec that the user wrote, whose model may be any importable class."""
        if isinstance(model := init_args.get("model"), dict):
            return {**init_args, "model": build_model(model, trusted=True)}
        return init_args

    def __getstate__(self) -> dict[str, Any]:
        """Solvers do not pickle, so a worker gets the recipe and builds its own."""
        own = {k: v for k, v in vars(self).items() if k not in ("_solving", "_remembered")}
        return {**own, "model": (self.model.to_spec(), added_constraints(self.model))}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        recipe, constraints = state["model"]
        self._adopt(with_constraints(recipe.build(), constraints))

    def _adopt(self, model: optModel) -> None:
        if not isinstance(model, optModel):
            raise InputError(
                f"model is a {type(model).__name__}. Give a PyEPO optModel; compile a DSL problem "
                'first, with .compile(backend="ortools").'
            )
        try:
            require_linear_objective(model)
        except ValueError as error:
            raise InputError(f"{error} Subclass DecisionProblem for this one.") from error
        self.model = model
        self.sense = "min" if model.modelSense == EPO.MINIMIZE else "max"
        self._solving = Lock()
        remember = lru_cache(max(1, _REMEMBERED_VALUES // (model.num_cost + 32)))
        self._remembered = remember(lambda costs: self.solve_one(np.frombuffer(costs)))

    def _among_solutions(self, decision: np.ndarray) -> bool:
        """Whether a decision is a solution or a mixture of some. A model hides its constraints.

        The solver is asked for the solution that goes farthest from those found so far towards
        the decision. If even that falls short, no solution reaches it. A feasible decision of 0s
        and 1s is found by the first solve.
        """
        from scipy.optimize import nnls

        found, towards = [], 2 * decision - 1
        slack = TOLERANCE * (1 + np.abs(decision).max())
        for _ in range(2 * len(decision) + 20):
            towards = towards / max(np.linalg.norm(towards), 1e-12)
            try:
                found.append(self._remembered((-self.sign * towards).tobytes()))
            except ConvergenceError:  # the solutions have no end that way, which proves nothing
                break
            if towards @ (decision - found[-1]) > slack:
                return False
            gaps = decision[:, None] - np.transpose(found)
            shares, _ = nnls(np.vstack([gaps, np.ones(len(found))]), np.eye(len(gaps) + 1)[-1])
            towards = gaps @ shares / shares.sum()
            if np.linalg.norm(towards) <= slack:
                break
        return True

    def _full_costs(self, decisions: Tensor, labels: Tensor) -> Tensor:
        self.check_labels(labels, "labels")
        costs = full_costs(self.model, labels)
        if decisions.shape[1:] != costs.shape[1:]:
            raise InputError(
                f"decisions have shape {tuple(decisions.shape)}. This {type(self.model).__name__} "
                f"needs (n, {costs.shape[1]}): one value for each variable."
            )
        return costs


def _meets(stated: dsl.Problem, decisions: np.ndarray) -> np.ndarray:
    """Whether each row meets the bounds and linear constraints of PyEPO's modelling language."""
    missed = [stated.var_lb - decisions, decisions - stated.var_ub]
    for quadratic, matrix, sense, bounds in stated.constrs:
        if quadratic is None:
            over = (matrix @ decisions.T).T - np.ravel(bounds)
            excess = {"<=": over, ">=": -over, "==": abs(over)}[sense]
            missed.append(excess / (1 + np.abs(np.ravel(bounds))))
    return np.hstack(missed).max(axis=1) <= TOLERANCE


def as_optmodel(problem: DecisionProblem, shape: Sequence[int]) -> ProblemModel:
    """A linear problem whose labels have ``shape``, in the form that PyEPO's losses take."""
    if isinstance(problem, PyEPOProblem):
        return WrappedModel(problem, shape)
    cyclic = isinstance(problem, GraphPath) and not problem._graph.acyclic
    if cyclic or isinstance(problem, ShortestPath):
        return PathModel(problem, shape)
    return ProblemModel(problem, shape)
