"""The arguments that every way into the engine shares."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ptotransfer.adaptation.deciding import for_learner, learning_problem
from ptotransfer.adaptation.forecasting import check_lead_time
from ptotransfer.adaptation.sources import FULL, Effort, TrainedSources, scaled
from ptotransfer.errors import check_count, option
from ptotransfer.learners import build_learner, check_learner
from ptotransfer.learners.base import Learner, Rows
from ptotransfer.problems.base import DecisionProblem, check_is_problem
from ptotransfer.ranking.rules import find_rule


@dataclass(frozen=True, kw_only=True)
class LibrarySettings:
    """How a library trains. The attributes are the arguments of `SourceLibrary`, checked."""

    problem: DecisionProblem
    learner: Any = "auto"
    scale_labels: bool = False
    by: Any = "auto"
    lead_time: int = 1
    seed: int = 0
    progress: bool = False

    def __post_init__(self) -> None:
        check_is_problem(self.problem)
        check_learner(self.learner)
        find_rule(self.by)
        check_lead_time(self.lead_time)
        check_count(self.seed, option("seed"), minimum=0)

    @property
    def name(self) -> str | None:
        """The learner's name, unless it is an object of the user's."""
        return self.learner if isinstance(self.learner, str) else None

    def train(
        self, rows: Mapping[str, Rows], learner: Learner[Any] | None = None, effort: Effort = FULL
    ) -> TrainedSources:
        """Train a model of each source, by the settings' own learner unless another is given."""
        rows = {name: scaled(each, self.scale_labels) for name, each in rows.items()}
        if learner is None:
            learnt = learning_problem(self.problem, [*rows.values()])
            shown = [for_learner(self.problem, each) for each in rows.values()]
            learner = build_learner(self.learner, learnt, shown, self.seed)
        return TrainedSources(
            self.problem,
            learner,
            rows,
            scale_labels=self.scale_labels,
            by=self.by,
            effort=effort,
            seed=self.seed,
            progress=self.progress,
        )
