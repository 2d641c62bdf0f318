"""The adapter to PyEPO: our problems as its models, and every use of its private names.

PyEPO has no public way to solve a batch, to read a model's fixed costs or added constraints, or to
save a loss's state. `tests/problems/test_pyepo_adapter.py` fails when one of those names moves.
"""

import math
from collections.abc import Callable, Sequence
from functools import cached_property
from types import SimpleNamespace
from typing import Any

import numpy as np
import pyepo
import torch
from pyepo import EPO
from pyepo.func.utils import _update_solution_pool
from pyepo.model.opt import optModel
from torch import Tensor

from ptotransfer.arrays import as_float, chunks, moved_like
from ptotransfer.errors import InputError, numbered, option
from ptotransfer.instances import Context, take_context
from ptotransfer.problems.base import DecisionProblem, explaining_negatives, is_built_in
from ptotransfer.problems.linear import LinearProblem

_ADAPTIVE = ("alpha", "grad_norm_avg")  # what AIMLE tunes as it goes


def full_costs(model: optModel, costs: Any) -> Any:
    """Predicted ``costs`` as a cost for every variable of the model, with its fixed costs."""
    return model._fullCost(costs)


def solve_full(model: optModel, costs: np.ndarray) -> Any:
    """The model's decision for one row of `full_costs`."""
    model._setFullObj(costs)
    return model.solve()[0]


def added_constraints(model: optModel) -> list[Any]:
    """The coefficients and bound of each ``addConstr``, which PyEPO's own recipe leaves out."""
    return getattr(model, "_extra_constrs", [])


def build_method(name: str, model: "ProblemModel", options: dict[str, Any]) -> Any:
    """The class of ``pyepo.func`` called ``name``, made to hand ``model`` whole batches."""
    model.interleaved = name != "PG"
    dataset = object.__new__(pyepo.data.dataset.optDataset)  # read only to start a pool
    dataset.sols = torch.zeros(1, 1)
    method = getattr(pyepo.func, name)(model, dataset=dataset, **options)
    # PyEPO has no batched solve, but it hands a whole batch to a pool of processes.
    method.processes, method.pool = 0, model
    return method


def method_state(method: Any) -> tuple[Tensor | None, dict[str, float]]:
    """What a method remembers between steps: its pool of solutions, and what it has tuned."""
    return method.solpool, {key: value for key, value in vars(method).items() if key in _ADAPTIVE}


def set_method_state(
    method: Any, solutions: Tensor | None, adapted: dict[str, float], optimal: Tensor, seed: int
) -> None:
    """Overwrite all that a method remembers. Its pool, if it has one, also gains ``optimal``."""
    if method.solpool is not None:
        method.solpool = moved_like(_update_solution_pool(optimal, solutions), optimal)
    vars(method).update({key: adapted[key] for key in _ADAPTIVE if key in adapted})
    method._branch_rng.seed(seed)
    vars(getattr(method, "distribution", method)).update(seed=seed, _gen_cache={})


def each_row(solve: Callable[[np.ndarray], np.ndarray], costs: np.ndarray) -> np.ndarray:
    """The decisions for ``costs (n, d)``, solved one by one. An error names its row."""
    decisions = []
    for number, row in enumerate(costs):
        with numbered([number]):
            decisions.append(solve(row))
    return np.stack(decisions)


class ProblemModel(optModel):
    """A linear `DecisionProblem` as an ``optModel`` over flattened labels and decisions.

    What the objective charges for a decision alone, such as a path's length, is what PyEPO calls a
    fixed cost: its *full* costs are the labels plus that. If that term is not linear, or differs
    by instance, the model is `curved`: full costs are then the labels, and values count the term.

    Args:
        decision_problem: The problem. (PyEPO reserves ``problem`` for its own modelling language.)
        shape: The shape of one instance's labels.
    """

    def __init__(self, decision_problem: DecisionProblem, shape: Sequence[int]) -> None:
        self.decision_problem, self.shape = decision_problem, tuple(shape)
        self.modelSense = EPO.MINIMIZE if decision_problem.sign > 0 else EPO.MAXIMIZE
        self.curved = self._plain = False
        self.context: Context | None = None
        self.labels: Tensor | None = None
        self.interleaved = True  # whether PyEPO lists each row's copies together, or whole batches
        super().__init__()

    def get_config(self) -> dict[str, Any]:
        return {"decision_problem": self.decision_problem, "shape": self.shape}

    def _getModel(self) -> tuple[None, range]:
        return None, range(math.prod(self.shape))

    def setObj(self, c: Any) -> None:
        self._setFullObj(self._fullCost(c))

    def _setFullObj(self, c: Any) -> None:
        self._costs = as_float(c, "costs").numpy(force=True)[None]

    def _fullCost(self, pred_cost: Any) -> Any:
        if self.curved or not self._fixed.any():
            return pred_cost
        if isinstance(pred_cost, Tensor):
            return pred_cost + moved_like(torch.from_numpy(self._fixed), pred_cost)
        return pred_cost + self._fixed

    def solve(self) -> tuple[np.ndarray, float]:
        decisions, values = self.solve_batch(self._costs)
        return decisions[0], float(values[0])

    def solve_batch(self, costs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Optimal decisions ``(n, d)`` for full costs ``(n, d)``, and their values ``(n,)``."""
        copies = np.arange(len(costs))
        count = len(costs) if self.labels is None else len(self.labels)
        rows = copies // max(1, len(costs) // count) if self.interleaved else copies % count
        context = take_context(self.context, torch.from_numpy(rows))
        with numbered(rows.tolist()):
            decisions = self._decide(costs, context)
        values = np.einsum("nd,nd->n", costs, decisions)
        return decisions, values + self._alone(decisions, context) if self.curved else values

    def start_batch(
        self, labels: Tensor, context: Context | None, optimal: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        """Take up true, flattened ``labels``. Gives their optima, and the values for SPO+."""
        shaped = labels.reshape(-1, *self.shape)
        self.decision_problem.check_labels(shaped, "labels")
        if optimal is None:
            optimal = self.decision_problem.solve(shaped, context=context)
        decisions = moved_like(optimal, labels).reshape(len(labels), -1)
        self.labels, self.context = labels, context
        self.curved = self._is_curved(decisions)
        values = (self._fullCost(labels) * decisions).sum(dim=1)
        if self.curved:  # SPO+ subtracts this value, and must add the decision's own term
            values = values - self._alone(decisions, context)
        return decisions, values

    def amap(self, _: object, costs: np.ndarray) -> SimpleNamespace:
        """Stand in for PyEPO's pool of processes, the one place where it hands over a batch."""
        solved = list(zip(*self.solve_batch(costs), strict=True))
        return SimpleNamespace(get=lambda: solved)

    def _decide(self, costs: np.ndarray, context: Context | None) -> np.ndarray:
        fixed = 0 if self.curved else self._fixed.astype(costs.dtype)
        guesses = torch.from_numpy(costs - fixed).reshape(-1, *self.shape)
        with explaining_negatives(self.decision_problem, guesses, self.labels):
            decisions = self.decision_problem.decide(guesses, context=context)
        return decisions.numpy(force=True).reshape(costs.shape)

    def _is_curved(self, decisions: Tensor) -> bool:
        """Whether the batch's objective is other than ``(labels + fixed costs) · decisions``."""
        problem = self.decision_problem
        if isinstance(problem, LinearProblem) and is_built_in(problem):
            return False
        if not self.context and self._plain:
            return False
        if decisions.shape[1] != self.num_cost:
            raise self._not_linear()
        # Around the optima, since a term such as a fine for excess may be flat everywhere else.
        nudges, labels = np.random.default_rng(0).random((2, *decisions.shape))
        points = decisions.numpy(force=True) + nudges
        alone = self._alone(points, self.context)
        expected = (points * labels).sum(axis=1) + alone
        if not np.allclose(self._value(points, labels, self.context), expected):
            raise self._not_linear()
        slopes = alone - self._alone(0 * points, self.context)
        curved = not np.allclose(slopes, points @ self._fixed)
        self._plain = not (curved or self.context)
        return curved

    def _not_linear(self) -> InputError:
        return InputError(
            f"{type(self.decision_problem).__name__} says that it is linear, but its objective is "
            "not labels · decisions plus a term in the decision alone.",
            argument="loss",
            remedy=f"Set linear = False on it, and use {option('loss', 'sfge')}.",
        )

    @cached_property
    def _fixed(self) -> np.ndarray:
        """The objective's slope in each entry of the decision when the labels are zero."""
        size = self.num_cost

        def alone(block: np.ndarray) -> np.ndarray:
            first = torch.zeros(len(block), dtype=torch.long)
            return self._alone(block, take_context(self.context, first))

        units = (np.eye(rows.stop - rows.start, size, rows.start) for rows in chunks(size, size))
        return np.concatenate([alone(block) for block in units]) - alone(np.zeros((1, size)))

    def _alone(self, decisions: Any, context: Context | None) -> Any:
        """What the objective charges for each decision when the labels are zero."""
        return self._value(decisions, 0 * decisions, context)

    def _value(self, decisions: Any, labels: Any, context: Context | None) -> Any:
        shape = (-1, *self.shape)
        return self.decision_problem.objective(
            decisions.reshape(shape), labels.reshape(shape), context=context
        )


class PathModel(ProblemModel):
    """The same for a grid or a graph with cycles: a decision is a path and any further cells.

    PyEPO's losses solve for negative costs too, and need the exact optimum, which the search
    cannot give for paths alone. For this wider set it is every negative cell, and the cheapest path
    when those are free. No optimum under true costs changes. With the path alone, SPO+ would not
    be convex, and predictions that start too low would sink to 0.
    """

    def _decide(self, costs: np.ndarray, context: Context | None) -> np.ndarray:
        if self.labels is not None and (self.labels < 0).any():  # their optima would change too
            return super()._decide(costs, context)
        if self.curved:  # each row has a length weight of its own
            weights = self._alone(np.ones_like(costs), context)[:, None] / self.num_cost
            return np.maximum(super()._decide(costs, context), costs + weights < 0)
        return np.maximum(super()._decide(costs.clip(min=0), context), costs < 0)


class WrappedModel(ProblemModel):
    """The same for a `PyEPOProblem`, whose model may have variables without a predicted cost."""

    decision_problem: Any

    @property
    def c_pred_index(self) -> np.ndarray | None:
        return self.decision_problem.model.c_pred_index

    def _fullCost(self, pred_cost: Any) -> Any:
        return self.decision_problem.model._fullCost(pred_cost)

    def _is_curved(self, decisions: Tensor) -> bool:
        return False

    def _decide(self, costs: np.ndarray, context: Context | None) -> np.ndarray:
        with explaining_negatives(self.decision_problem, torch.from_numpy(costs), self.labels):
            return each_row(self.decision_problem.solve_one, costs)
