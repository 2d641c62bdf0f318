"""What every loss offers."""

from typing import Any

from torch import nn

from ptotransfer.problems.base import DecisionProblem


class Loss(nn.Module):
    """``loss(predictions, labels, context=None, optimal=None)`` gives one value a row, ``(n,)``.

    ``context`` is the rows' context, and ``optimal`` their optimal decisions, which a loss that
    needs them otherwise solves. A subclass writes ``forward``. Its constructor takes the problem
    and then its options, and refuses a problem that it cannot serve.

    Attributes:
        uses_optimal: Whether passing ``optimal`` saves a solve.
    """

    uses_optimal = False

    def __init__(self, problem: DecisionProblem) -> None:
        super().__init__()
        self.problem = problem

    def memory(self) -> dict[str, Any]:
        """What training has changed and a resumed run needs, as numbers and tensors."""
        return {}

    def restore(self, memory: dict[str, Any]) -> None:
        """Go back to what `memory` returned."""
