"""Training for any problem but the newsvendor's: fit the labels, then descend on the decisions."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TypeAlias

import numpy as np
import torch
from scipy.optimize import minimize
from torch import Tensor

from ptotransfer.errors import InputError
from ptotransfer.learners.base import Rows
from ptotransfer.learners.linear.form import LinearForm
from ptotransfer.learners.linear.priors import GaussianPrior
from ptotransfer.models.losses import call_loss, loss_name, make_loss
from ptotransfer.problems.base import DecisionProblem

RowLoss: TypeAlias = Callable[..., Tensor]

_LIMITS = {"maxiter": 60, "maxfun": 80, "ftol": 1e-6}
_MARGINS = np.linspace(-2, 2, 20)
_CHANCE_GAIN = 2.0
"""How many rows' regret each free coefficient can save by luck, as in Akaike's criterion."""


@dataclass(frozen=True)
class Descent:
    """One weighted fit by L-BFGS. A step is the ``u`` of `GaussianPrior`, flattened.

    Every loss sees predictions and labels in the user's units.
    """

    problem: DecisionProblem
    form: LinearForm
    inputs: np.ndarray
    rows: Rows
    prior: GaussianPrior

    @torch.enable_grad()
    def run(self) -> np.ndarray:
        """The best coefficients found, judged by true regret.

        Decisions say less than labels do, so a fit to them overfits few rows. It is kept only if
        it saves more regret than its free coefficients would by chance.
        """
        still = np.zeros(self.prior.mean.size)
        fitted = self._minimize(
            _log_loss if self.form.softmax else make_loss("mse", self.problem), still
        )
        if self.problem.slow:  # the rest solves each row hundreds of times
            return self.prior.at(fitted)
        rows = self.weights.sum().item()
        unit = self._regret(still) / rows
        steps = [still, fitted, *self._with_margins(fitted)]
        best = min(steps, key=lambda step: self._regret(step) + unit * (step @ step) / 2)
        free = still.size - np.square(self._whitening).sum()
        chance = _CHANCE_GAIN * free / rows
        if chance < 1 and (loss := self._decision_loss()):
            refined = self._minimize(loss, best)
            if self._regret(refined) < (1 - chance) * self._regret(best):
                best = refined
        return self.prior.at(best)

    @cached_property
    def labels(self) -> Tensor:
        """In the user's units."""
        return torch.tensor(self.rows.labels)

    @cached_property
    def weights(self) -> Tensor:
        """How many rows each counts for."""
        return torch.tensor(self.rows.row_weights)

    @cached_property
    def _context(self) -> dict[str, dict[str, Tensor]]:
        context = {name: torch.tensor(values) for name, values in self.rows.context.items()}
        return {"context": context} if context else {}

    @cached_property
    def _optimal(self) -> Tensor:
        return torch.as_tensor(self.problem.solve(self.labels, **self._context))

    @cached_property
    def _whitening(self) -> np.ndarray:
        """A root of the inverse curvature of least squares. Under it, few iterations do."""
        scatter = self.prior.root.mT @ (self.inputs.mT @ self.inputs) @ self.prior.root
        spread = 1.0 if self.form.softmax else self.rows.scaled_labels.var() or 1.0
        curvatures, axes = np.linalg.eigh(scatter / spread)
        return axes / np.sqrt(1 + curvatures.clip(min=0))[:, None, :]

    def _minimize(self, loss: RowLoss, start: np.ndarray) -> np.ndarray:
        unit = (self._total(loss, self._scores(0 * start)) / self.weights.sum()).item()
        if not unit > 0:
            return start
        whiten, shape = self._whitening, (*self.prior.mean.shape, 1)

        def step_at(point: np.ndarray) -> np.ndarray:
            return start + (whiten @ point.reshape(shape)).ravel()

        def value_and_slope(point: np.ndarray) -> tuple[float, np.ndarray]:
            step = step_at(point)
            scores = self._scores(step).requires_grad_()
            total = self._total(loss, scores) / unit
            slopes = self.form.grouped(torch.autograd.grad(total, scores)[0].numpy())
            slope = slopes[:, None] @ self.inputs @ self.prior.root + step.reshape(shape).mT
            return total.item() + step @ step / 2, (slope @ whiten).ravel()

        found = minimize(value_and_slope, 0 * start, jac=True, method="L-BFGS-B", options=_LIMITS)
        return step_at(found.x)

    def _decision_loss(self) -> RowLoss | None:
        """A loss whose slope leads to better decisions, if the problem offers one."""
        if loss_name("auto", self.problem) == "SPOPlus":
            return self._of_decisions("SPOPlus")
        loss, probe = self._of_decisions("regret"), self.labels.roll(1, dims=0).requires_grad_()
        try:
            (slopes,) = torch.autograd.grad(loss(probe, self.labels, **self._context).sum(), probe)
        except (InputError, RuntimeError):  # a solver written in NumPy, or a discrete one
            return None
        return loss if slopes.any() and slopes.isfinite().all() else None

    def _with_margins(self, step: np.ndarray) -> list[np.ndarray]:
        """Safety margins of up to two residuals each way: what can be learnt without a slope."""
        if self.form.softmax or self.problem.linear:
            return []
        misses = self.form.grouped(self.rows.scaled_labels) - self.form.grouped(
            self._scores(step).numpy()
        )
        margin = np.zeros((*self.prior.mean.shape, 1))
        margin[:, -1, 0] = misses.std(axis=1)
        along = np.linalg.solve(self.prior.root, margin).ravel()
        return [step + size * along for size in _MARGINS]

    def _regret(self, step: np.ndarray) -> float:
        return self._total(self._of_decisions("regret"), self._scores(step)).item()

    def _of_decisions(self, name: str) -> RowLoss:
        return partial(call_loss, make_loss(name, self.problem), optimal=self._optimal)

    def _scores(self, step: np.ndarray) -> Tensor:
        return torch.from_numpy(self.form.scores(self.inputs, self.prior.at(step)))

    def _total(self, loss: RowLoss, scores: Tensor) -> Tensor:
        predictions = self.rows.scale * self.form.link(scores)
        return self.weights @ loss(predictions, self.labels, **self._context).double()


def _log_loss(predictions: Tensor, labels: Tensor, context: object = None) -> Tensor:
    """The Kullback-Leibler divergence of each row."""
    logs = predictions.clamp(min=1e-300).log()
    return (torch.xlogy(labels, labels) - labels * logs).flatten(1).sum(dim=1)
