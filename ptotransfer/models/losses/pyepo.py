"""PyEPO's own losses and layers, over our batched solvers and with a state that can be saved."""

import inspect
import warnings
from typing import Any, Literal

import torch
from torch import Tensor

from ptotransfer.arrays import check_finite
from ptotransfer.errors import InputError, check_count, naming, option, unknown_name
from ptotransfer.instances import Context
from ptotransfer.models.losses.base import Loss, noise_seed, use_instead
from ptotransfer.problems.base import DecisionProblem, check_same_shape, is_built_in
from ptotransfer.problems.batching import as_context

Needs = Literal["optimum", "labels", "decisions", "layer"]

METHODS: dict[str, Needs] = {
    "SPOPlus": "optimum",
    **dict.fromkeys(["PG", "lsLTR", "prLTR", "ptLTR"], "labels"),
    **dict.fromkeys(["PFY", "PFYMul", "RFY", "NCE", "CMAP"], "decisions"),
    **dict.fromkeys(["DBB", "NID", "DPO", "DPOMul", "IMLE", "AIMLE", "RFWO"], "layer"),
}
"""What each class of ``pyepo.func`` takes after the predictions. A layer returns decisions."""

_OURS_TO_SET = {"optmodel", "processes", "reduction", "dataset", "distribution", "seed"}
# PyEPO allows 10,000 Frank-Wolfe steps, each a solve, and in float32 it often takes them all.
_DEFAULTS = {"max_iter": 30, "tol": 1e-4}


class PyEPOLoss(Loss):
    """A class of ``pyepo.func`` as a loss. For a layer, that is the regret of its decisions.

    Noise follows from the seed and the number of training steps. A solution pool starts empty and
    takes in each training batch's optimal decisions. In eval mode a call changes neither.

    Args:
        name: One of `METHODS`.
        problem: A problem that is ``linear``.
        seed: Seed of the noise. By default it is torch's, as set by ``seed_everything``.
        **options: The class's own arguments, such as ``sigma``, ``lambd`` or ``solve_ratio``.
    """

    uses_optimal = True

    def __init__(
        self, name: str, problem: DecisionProblem, /, seed: int | None = None, **options: Any
    ) -> None:
        super().__init__(problem)
        if not problem.linear:
            raise InputError(
                f"The loss {name!r} needs an objective of the form labels · decisions, and that of "
                f"{type(problem).__name__} is not.",
                argument="loss",
                remedy=f"{use_instead(problem)} If it is of that form, set linear = True on it.",
            )
        self.name, self.options = name, options
        self.seed = torch.initial_seed() if seed is None else check_count(seed, "seed", minimum=0)
        self.steps = 0
        self._methods: dict[tuple[int, ...], Any] = {}
        self.solutions: Tensor | None = None
        self.adapted: dict[str, float] = {}
        with naming(f"The loss {name!r}"):
            self._check_options()

    def forward(
        self,
        predictions: Tensor,
        labels: Tensor,
        context: Context | None = None,
        optimal: Tensor | None = None,
    ) -> Tensor:
        from ptotransfer.problems import pyepo_adapter as adapter  # PyEPO is slow to import

        check_same_shape(predictions, labels, "predictions")
        check_finite(predictions, "predictions")
        method = self._method(labels.shape[1:])
        model = method.optmodel
        costs = labels.to(predictions.dtype).flatten(1)
        context = as_context(context, labels, "labels")
        decisions, values = model.start_batch(costs, context, optimal)
        pool, _ = adapter.method_state(method)
        self._check_batch(model.curved, bool(context), pooled=pool is not None)
        seed = noise_seed(self.seed, self.steps)  # so that a step depends on `memory` alone
        adapter.set_method_state(method, self.solutions, self.adapted, decisions, seed)
        predictions = predictions.flatten(1)
        if METHODS[self.name] == "layer":
            full = adapter.full_costs(model, costs)
            losses = self._through_layer(method, predictions, full, decisions)
        else:
            given = {"optimum": (costs, decisions, values[:, None]), "labels": (costs,)}
            losses = method(predictions, *given.get(METHODS[self.name], (decisions,)))
        if self.name == "SPOPlus":
            self._check_bound(losses, values)
        if self.training:
            self.steps += 1
            self.solutions, self.adapted = adapter.method_state(method)
        return losses

    def memory(self) -> dict[str, Any]:
        return {key: getattr(self, key) for key in ("seed", "steps", "solutions", "adapted")}

    def restore(self, memory: dict[str, Any]) -> None:
        self.seed, self.steps = int(memory["seed"]), int(memory["steps"])
        self.solutions = memory["solutions"]
        self.adapted = {key: float(value) for key, value in memory["adapted"].items()}

    def _check_batch(self, curved: bool, has_context: bool, *, pooled: bool) -> None:
        problem = type(self.problem).__name__
        if pooled and has_context:
            reason = "reuses one instance's decisions for others, whose context may not allow them"
        elif curved and (pooled or self.name != "SPOPlus"):
            reason = f"needs costs alone, and {problem} also charges for the decision itself"
        else:
            return
        raise InputError(
            f"The loss {self.name!r} {reason}.",
            argument="loss",
            remedy=f"Use {option('loss', 'SPOPlus')}, without a solve_ratio.",
        )

    def _check_bound(self, losses: Tensor, values: Tensor) -> None:
        """Warn if SPO+ is negative, which it is only when the solver has missed an optimum."""
        size = values.abs().mean() + losses.abs().mean()
        trusted = is_built_in(self.problem) or "solve_ratio" in self.options
        if not trusted and losses.min() < -0.01 * size:
            warnings.warn(
                f"{type(self.problem).__name__} missed the optimum of 2 · predictions − labels, "
                "which SPOPlus solves for and which may be negative. A search such as Dijkstra's "
                "cannot take those costs. If training stalls, end the predictor on a softplus and "
                f"use {option('loss', 'sfge')}, which keeps their sign.",
                stacklevel=2,
            )

    def _through_layer(
        self, layer: Any, predictions: Tensor, costs: Tensor, best: Tensor
    ) -> Tensor:
        """The regret of a layer's decisions, with each row's gradient taken before any mean.

        DBB and IMLE perturb the costs by the incoming gradient. Under a mean over the batch it
        would shrink until no decision changed, and the gradient would be zero.
        """
        inputs = predictions.detach().requires_grad_(predictions.requires_grad)
        regrets = self.problem.sign * ((layer(inputs) - best) * costs).sum(dim=1)
        if not regrets.requires_grad:
            return regrets
        (slopes,) = torch.autograd.grad(regrets.sum(), inputs)
        return regrets.detach() + ((predictions - predictions.detach()) * slopes).sum(dim=1)

    def _check_options(self) -> None:
        import pyepo

        from ptotransfer.problems.pyepo_adapter import method_state

        parameters = inspect.signature(getattr(pyepo.func, self.name)).parameters
        known = [name for name in parameters if name not in _OURS_TO_SET]
        for name in self.options.keys() - known:
            raise unknown_name("option", name, [*known, "seed"])
        self.options = {key: _DEFAULTS[key] for key in known if key in _DEFAULTS} | self.options
        if "reduction" in parameters:
            self.options["reduction"] = "none"
        try:
            _, self.adapted = method_state(self._method((1,)))
        except (TypeError, ValueError) as error:
            raise InputError(str(error)) from error

    def _method(self, shape: tuple[int, ...]) -> Any:
        """PyEPO's module for labels of ``shape``."""
        if shape not in self._methods:
            from ptotransfer.problems.pyepo import as_optmodel
            from ptotransfer.problems.pyepo_adapter import build_method

            model = as_optmodel(self.problem, shape)
            self._methods[shape] = build_method(self.name, model, self.options)
        return self._methods[shape]
