"""What the problems with the objective ``labels · decisions`` share."""

from collections.abc import Sequence
from typing import Any, Literal

from torch import Tensor

from ptotransfer.instances import Context
from ptotransfer.problems.base import TOLERANCE, DecisionProblem, check_same_shape


class LinearProblem(DecisionProblem):
    """A problem whose labels and decisions are ``(n, d)``, and whose context only constrains."""

    linear = True
    _context_names: Sequence[str] | None = None

    def objective(self, decisions: Any, labels: Any, context: Any = None) -> Any:
        self.check_labels(labels, "labels")
        check_same_shape(decisions, labels, "decisions")
        return (decisions * labels).sum(dim=1)

    def pairwise_objective(
        self, decisions: Tensor, labels: Tensor, context: Context | None = None
    ) -> Tensor:
        return decisions @ labels.T

    def _decision_degree(self, context: Context | None) -> Literal[0]:
        return 0


def is_binary(decisions: Tensor) -> Tensor:
    """Whether each row holds only 0 and 1, shape ``(n,)``."""
    return (decisions - (decisions > 0.5).to(decisions)).abs().flatten(1).amax(dim=1) <= TOLERANCE
