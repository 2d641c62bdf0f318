"""What every loss offers."""

from typing import Any

import numpy as np
from torch import nn

from ptotransfer.errors import option
from ptotransfer.problems.base import DecisionProblem
from ptotransfer.problems.cvxpy import CVXPYProblem
from ptotransfer.problems.newsvendor import Newsvendor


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


def choose_loss(problem: DecisionProblem) -> str:
    """The name of the loss that ``"auto"`` means for a problem. It may improve between releases.

    >>> choose_loss(Newsvendor(underage=4, overage=1))
    'newsvendor_cost'
    """
    # A linear program's optimum jumps between corners, so it has no gradient to follow.
    if isinstance(problem, CVXPYProblem) and problem._smooth:
        return "regret"
    if problem.linear:
        return "SPOPlus"
    if type(problem).solve is Newsvendor.solve and type(problem).objective is Newsvendor.objective:
        return "newsvendor_cost"
    return "sfge"


def use_instead(problem: DecisionProblem) -> str:
    """The remedy for a loss that does not suit a problem, as a sentence."""
    # A user's problem may be wrong about being linear, or refuse the costs that SPO+ solves for.
    ours = type(problem).__module__.startswith("ptotransfer.")
    return f"Use {option('loss', choose_loss(problem) if ours else 'sfge')}."


def noise_seed(seed: int, step: int) -> int:
    """The seed of one training step's noise, which a resumed run draws again."""
    return int(np.random.SeedSequence([seed, step]).generate_state(1)[0])
