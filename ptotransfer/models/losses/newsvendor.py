"""Training an order on what it costs."""

from torch import Tensor

from ptotransfer.errors import InputError
from ptotransfer.instances import Context
from ptotransfer.models.losses.base import Loss, use_instead
from ptotransfer.problems.base import DecisionProblem
from ptotransfer.problems.newsvendor import Newsvendor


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
