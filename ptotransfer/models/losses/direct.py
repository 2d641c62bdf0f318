"""The losses that autograd follows directly, with no estimate of a solver's gradient."""

from torch import Tensor

from ptotransfer.errors import InputError, check_number
from ptotransfer.instances import Context
from ptotransfer.models.losses.base import Loss, use_instead
from ptotransfer.models.soft_topk import soft_topk
from ptotransfer.problems.base import (
    DecisionProblem,
    check_same_shape,
    explaining_negatives,
    regret_of,
)
from ptotransfer.problems.newsvendor import Newsvendor
from ptotransfer.problems.topk import TopK


class SquaredError(Loss):
    """The mean squared error of the predictions, which ignores the problem."""

    def forward(
        self,
        predictions: Tensor,
        labels: Tensor,
        context: Context | None = None,
        optimal: Tensor | None = None,
    ) -> Tensor:
        return squared_error(predictions, labels)


def squared_error(predictions: Tensor, labels: Tensor) -> Tensor:
    """The mean of each instance's squared errors, shape ``(n,)``."""
    return (predictions - labels).square().reshape(len(labels), -1).mean(dim=1)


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


class NewsvendorCost(Loss):
    """The cost of ordering the prediction itself: a pinball loss, whose optimum is a quantile.

    A negative prediction is not raised to 0 first, since it would then have no gradient.
    """

    def __init__(self, problem: DecisionProblem) -> None:
        super().__init__(problem)
        if not isinstance(problem, Newsvendor):
            raise InputError(
                "The loss 'newsvendor_cost' takes the prediction as the order, which suits "
                f"Newsvendor and not {type(problem).__name__}.",
                argument="loss",
                remedy=use_instead(problem),
            )

    def forward(
        self,
        predictions: Tensor,
        labels: Tensor,
        context: Context | None = None,
        optimal: Tensor | None = None,
    ) -> Tensor:
        return self.problem.objective(predictions, labels, context=context)


class EntropicTopK(Loss):
    """The regret of `soft_topk` of the predictions.

    Args:
        problem: A `TopK`.
        epsilon: The weight of the entropy. Towards 0 the loss becomes the true regret.
    """

    uses_optimal = True

    def __init__(self, problem: DecisionProblem, epsilon: float = 0.1) -> None:
        super().__init__(problem)
        if not isinstance(problem, TopK):
            raise InputError(
                "The loss 'entropic_topk' softens a choice of k items, which suits TopK and not "
                f"{type(problem).__name__}.",
                argument="loss",
                remedy=use_instead(problem),
            )
        self.k = problem.k
        self.epsilon = check_number(epsilon, "epsilon", positive=True)

    def forward(
        self,
        predictions: Tensor,
        labels: Tensor,
        context: Context | None = None,
        optimal: Tensor | None = None,
    ) -> Tensor:
        if context:
            raise InputError(
                "The loss 'entropic_topk' has one k for all instances, so it takes no context.",
                argument="loss",
                remedy=use_instead(self.problem),
            )
        self.problem.check_labels(labels, "labels")
        chosen = soft_topk(predictions, self.k, self.epsilon)
        return regret_of(self.problem, chosen, labels, optimal=optimal)
