"""What every ranking rule is given."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from ptotransfer.distance.comparison import Comparison
from ptotransfer.distance.ground import Ground, Side
from ptotransfer.distance.result import Distance
from ptotransfer.distance.terms import DEFAULT_WEIGHTS
from ptotransfer.transport import DEFAULT_MEMORY_GB


@dataclass(frozen=True)
class Setting:
    """One target, and the options under which sources are measured against it."""

    comparison: Comparison
    weights: Sequence[float] = DEFAULT_WEIGHTS
    solver: str = "auto"
    memory_gb: float = DEFAULT_MEMORY_GB
    seed: int = 0

    @property
    def ground(self) -> Ground:
        """How two instances are compared, with the problem."""
        return self.comparison.ground

    @property
    def target(self) -> Side:
        """The prepared target."""
        return self.comparison.target

    @property
    def optimal(self) -> Side:
        """The target under its optimal decisions, whatever others were supplied."""
        return self.comparison.optimal

    def distance(self, source: Side) -> Distance:
        """The plain distance from ``source``."""
        return self.comparison.distance(
            source, self.weights, solver=self.solver, memory_gb=self.memory_gb
        )


Rule: TypeAlias = Callable[[Setting, Side], np.ndarray]
"""From a source to each target row's score, ``(m,)``. Their mean is the score; lower is better."""
