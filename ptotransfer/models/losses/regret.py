"""Regret itself, for a problem whose solver autograd can follow."""

from torch import Tensor

from ptotransfer.errors import InputError
from ptotransfer.instances import Context
from ptotransfer.models.losses.base import Loss, use_instead
from ptotransfer.problems.base import check_same_shape, explaining_negatives, regret_of


class Regret(Loss):
    """``g(z(ŷ); y) − g(z(y); y)``, differentiated through ``solve``: the inventory layer."""

    uses_optimal = True

    def forward(
        self,
        predictions: Tensor,
        labels: Tensor,
        context: Context | None = None,
        optimal: Tensor | None = None,
    ) -> Tensor:
        check_same_shape(predictions, labels, "predictions")
        with explaining_negatives(self.problem, predictions, labels):
            decisions = self.problem.decide(predictions, context=context)
        regrets = regret_of(self.problem, decisions, labels, context, optimal)
        if predictions.requires_grad and not regrets.requires_grad:
            raise InputError(
                "The loss 'regret' needs decisions that move smoothly with the predictions, and "
                f"{type(self.problem).__name__} gives no gradient.",
                argument="loss",
                remedy=use_instead(self.problem),
            )
        return regrets
