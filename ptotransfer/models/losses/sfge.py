"""A loss for any problem: the score-function gradient of the regret (SFGE)."""

from typing import Any

import torch
from torch import Tensor

from ptotransfer.arrays import check_finite, moved_like
from ptotransfer.errors import check_count, check_number, numbered
from ptotransfer.instances import Context, take_context
from ptotransfer.models.losses.base import Loss, noise_seed
from ptotransfer.problems.base import (
    DecisionProblem,
    check_same_shape,
    explaining_negatives,
    regret_of,
)
from ptotransfer.problems.batching import as_context


class ScoreFunction(Loss):
    """The mean regret of predictions with Gaussian noise, after Silvestri et al. (2023).

    Its gradient is ``E[regret · noise] / σ``, which needs only ``solve`` and ``objective``. Noise
    comes in opposite pairs, so what an instance costs whatever is predicted cancels. Its size
    follows the batch's own errors: it is in the labels' units, and falls as the model learns.
    Noise never makes a prediction negative if no label is, and probabilities stay probabilities.

    Args:
        problem: Any problem.
        n_samples: How many noisy predictions are solved for each instance. It is made even.
        sigma: The noise's deviation, as a multiple of the predictions' mean absolute error.
        seed: Seed of the noise. By default it is torch's, as set by ``seed_everything``.
    """

    uses_optimal = True

    def __init__(
        self,
        problem: DecisionProblem,
        n_samples: int = 16,
        sigma: float = 0.5,
        seed: int | None = None,
    ) -> None:
        super().__init__(problem)
        self.pairs = (check_count(n_samples, "n_samples") + 1) // 2
        self.sigma = check_number(sigma, "sigma", positive=True)
        self.seed = torch.initial_seed() if seed is None else check_count(seed, "seed", minimum=0)
        self.steps = 0

    def forward(
        self,
        predictions: Tensor,
        labels: Tensor,
        context: Context | None = None,
        optimal: Tensor | None = None,
    ) -> Tensor:
        check_same_shape(predictions, labels, "predictions")
        check_finite(predictions, "predictions")
        context = as_context(context, labels, "labels")
        generator = torch.Generator().manual_seed(noise_seed(self.seed, self.steps))
        self.steps += self.training
        with torch.no_grad():
            noise = torch.randn(self.pairs, *labels.shape, generator=generator, device="cpu")
            noise = moved_like(torch.cat([noise, -noise]), predictions)
            # Half a column's own error, and half all columns', so that none is left without noise.
            # Squared errors would let a few large labels drown all other rows in noise.
            errors = (predictions - labels).abs()
            deviation = self.sigma * ((errors.mean(dim=0) + errors.mean()) / 2).clamp(min=1e-12)
            guesses = _like_labels(predictions + deviation * noise, predictions, labels)
            regrets = self._regrets(guesses, labels, context, optimal).to(predictions.dtype)
            slopes = torch.einsum("sn,sn...->n...", regrets, noise) / (len(noise) * deviation)
        through = ((predictions - predictions.detach()) * slopes).reshape(len(labels), -1)
        return regrets.mean(dim=0) + through.sum(dim=1)

    def memory(self) -> dict[str, Any]:
        return {"seed": self.seed, "steps": self.steps}

    def restore(self, memory: dict[str, Any]) -> None:
        self.seed, self.steps = int(memory["seed"]), int(memory["steps"])

    def _regrets(
        self, guesses: Tensor, labels: Tensor, context: Context | None, optimal: Tensor | None
    ) -> Tensor:
        """The regret of ``guesses (samples, n, ...)``, shape ``(samples, n)``."""
        self.problem.check_labels(labels, "labels")
        if optimal is None:
            optimal = self.problem.solve(labels, context=context)
        rows = torch.arange(len(labels)).repeat(len(guesses))
        context = take_context(context, rows)
        with numbered(rows.tolist()):
            with explaining_negatives(self.problem, guesses, labels):
                decisions = self.problem.decide(guesses.flatten(0, 1), context=context)
            regrets = regret_of(self.problem, decisions, labels[rows], context, optimal[rows])
        return regrets.reshape(guesses.shape[:2])


def _like_labels(guesses: Tensor, predictions: Tensor, labels: Tensor) -> Tensor:
    """``guesses (samples, n, ...)``, kept from 0 up, or as probabilities, if the labels are."""
    if labels.min() < 0:
        return guesses
    guesses = torch.where(predictions >= 0, guesses.clamp(min=0), guesses)
    if labels.ndim == 2 and labels.shape[1] > 1 and predictions.min() >= 0:
        totals = torch.cat([labels, predictions]).sum(dim=1)
        if ((totals - 1).abs() < 0.01).all():
            return (guesses + 1e-9) / (guesses + 1e-9).sum(dim=2, keepdim=True)
    return guesses
