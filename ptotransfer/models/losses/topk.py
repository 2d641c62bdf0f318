"""The regret of a softened choice of items."""

from torch import Tensor

from ptotransfer.errors import InputError, check_number
from ptotransfer.instances import Context
from ptotransfer.models.losses.base import Loss, use_instead
from ptotransfer.models.soft_topk import soft_topk
from ptotransfer.problems.base import DecisionProblem, regret_of
from ptotransfer.problems.topk import TopK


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
