"""What every ranking rule offers."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ptotransfer.distance.ground import PreparedInstances
from ptotransfer.distance.target import PreparedTarget
from ptotransfer.distance.terms import DEFAULT_WEIGHTS
from ptotransfer.transport import DEFAULT_MEMORY_GB


@dataclass(frozen=True)
class DistanceOptions:
    """The arguments of :func:`dataset_distance` that a ranking hands to each distance."""

    weights: Sequence[float] = DEFAULT_WEIGHTS
    solver: str = "auto"
    memory_gb: float = DEFAULT_MEMORY_GB


class TargetPart(NamedTuple):
    """Some of a target's rows, taken as a target of their own.

    Attributes:
        target: Those rows.
        rows: Their positions in the whole target.
        level: The level that a source's labels are brought to.
    """

    target: PreparedTarget
    rows: np.ndarray
    level: float


class Rule(ABC):
    """Scores one source for any number of targets, and keeps what it learns of the source.

    The first line of a subclass's docstring tells the user what its score is.

    Attributes:
        needs_decisions: Whether it needs a problem, and labels on both sides.
        needs_scales: Whether it reads the target's scales.
        pairs_decisions: Whether it tries each source row's decision on each target row, which
            takes a solve for each of the target's contexts.
        widening: How many times more the score varies between targets than its rows' scores show.
    """

    needs_decisions = True
    needs_scales = False
    pairs_decisions = True
    widening = 1.0

    def __init__(self, source: PreparedInstances, options: DistanceOptions) -> None:
        self.source, self.options = source, options

    @abstractmethod
    def row_scores(self, target: PreparedTarget, factor: float) -> np.ndarray:
        """Each target row's score, ``(m,)``, with the source's labels multiplied by ``factor``.

        Their mean is the source's score, and lower is better.
        """

    def part_scores(
        self, whole: PreparedTarget, parts: Sequence[TargetPart], level: float
    ) -> list[np.ndarray]:
        """:meth:`row_scores` on each part of a target, for a source at ``level``."""
        return [self.row_scores(part.target, part.level / level) for part in parts]
