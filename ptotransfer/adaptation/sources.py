"""The work that needs no target: a model of each source, and of all of them together."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ptotransfer.adaptation.deciding import for_learner, learning_problem, regrets
from ptotransfer.arrays import chunks, sample_positions, using_threads
from ptotransfer.errors import naming
from ptotransfer.learners.base import Learner, Rows
from ptotransfer.learners.linear import LinearLearner
from ptotransfer.problems.base import DecisionProblem
from ptotransfer.progress import track
from ptotransfer.ranking.scores import SourceScorer, SourceScores
from ptotransfer.ranking.sizes import MOST_SOURCE_ROWS_RANKED

FEWEST_SOURCE_ROWS = 2
_WILD = 20
"""A label so many times the size that nine in ten stay under is a slip, not part of the level."""


class Effort(NamedTuple):
    """The limits that keep a target's cost from growing with the number of sources.

    Attributes:
        most_ranked: Up to so many sources, all are ranked.
        shortlist: Of more, only so many are: those whose models validate best.
        most_rows_pooled: Past so many rows, the pool is a sample that counts for as many.
    """

    most_ranked: int
    shortlist: int
    most_rows_pooled: int


FULL = Effort(100, 20, 60_000)


class TrainedSources:
    """The sources' rows, each with the model that was trained on it alone.

    Args:
        problem: Ranks the sources and scores the models.
        learner: Trains every model.
        rows: Each source's rows, on its own scale.
        models: Their models in the same order, if they are trained already.
        scale_labels: Whether a target, too, is put on the scale of its own mean label.
        by: The ranking rule.
        effort: Limits the work for each target.
        seed: Fixes every sample.
        progress: Whether long work shows a bar on standard error.
    """

    def __init__(
        self,
        problem: DecisionProblem,
        learner: Learner[Any],
        rows: Mapping[str, Rows],
        models: Sequence[Any] | None = None,
        *,
        scale_labels: bool = False,
        by: str = "auto",
        effort: Effort = FULL,
        seed: int = 0,
        progress: bool = False,
    ) -> None:
        self.problem, self.learner, self.rows = problem, learner, dict(rows)
        self.scale_labels, self.by, self.effort, self.seed = scale_labels, by, effort, seed
        if models is None:
            bar = track(self.rows, "Training on each source", enabled=progress)
            with self.suitable_threads():
                models = [self._train_source(name) for name in bar]
        self.models = list(models)

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def names(self) -> list[str]:
        """The sources, in the order of `models`."""
        return list(self.rows)

    @cached_property
    def pool(self) -> Rows:
        """All the sources' rows on one scale, or a sample that counts for as many."""
        share = self.effort.most_rows_pooled / sum(map(len, self.rows.values()))
        parts = list(self.rows.values())
        if share < 1:
            samples = (sample(rows, max(int(share * len(rows)), 1), self.seed) for rows in parts)
            parts = [s.weighted(len(rows) / len(s)) for s, rows in zip(samples, parts, strict=True)]
        return Rows.concat(parts, float(np.median([rows.scale for rows in parts])))

    @cached_property
    def pooled_model(self) -> Any:
        """The model of the pool, from which the learner may start any other."""
        return self.train(self.pool)

    @cached_property
    def learnt_problem(self) -> DecisionProblem:
        """What the models were trained for: for a newsvendor, the sources' mean costs."""
        return learning_problem(self.problem, [*self.rows.values()])

    @cached_property
    def _scorer(self) -> SourceScorer:
        ranked = {
            name: sample(rows, MOST_SOURCE_ROWS_RANKED, self.seed).instances()
            for name, rows in self.rows.items()
        }
        levels = {name: rows.scale for name, rows in self.rows.items()}
        return SourceScorer(ranked, self.problem, by=self.by, levels=levels, seed=self.seed)

    def suitable_threads(self) -> AbstractContextManager[None]:
        """A linear model's arrays are so small that a second thread doubles the time."""
        return using_threads(1) if self.learner.name == "linear" else nullcontext()

    def validate(self, target: Rows) -> np.ndarray:
        """The mean regret of each source's model on the target's rows, shape ``(sources,)``."""
        costs = []
        for part in chunks(len(self), 8 * target.labels.size):
            if isinstance(self.learner, LinearLearner):
                scaled = self.learner.predict(np.array(self.models[part]), target.features)
            else:
                predict = self.learner.predict
                scaled = np.stack([predict(model, target.features) for model in self.models[part]])
            costs.append(regrets(self.problem, target.scale * scaled, target))
        return np.asarray(np.average(np.concatenate(costs), axis=1, weights=target.weights))

    def rank(
        self, target: Rows, parts: Sequence[tuple[np.ndarray, int, float]], only: Sequence[str]
    ) -> list[SourceScores]:
        """Some sources' scores on each part: rows of the target, the most to use, and their scale.

        Sources are brought to that scale, so the scores are in the target's own units.
        """
        samples = [rows[sample_positions(len(rows), most, self.seed)] for rows, most, _ in parts]
        used = np.unique(np.concatenate(samples))
        placed = [
            (np.searchsorted(used, s), part[2]) for s, part in zip(samples, parts, strict=True)
        ]
        return self._scorer.score_parts(target.take(used).instances(), placed, only=only)

    def train(self, rows: Rows, start: Any = None) -> Any:
        """The learner's model of these rows."""
        return self.learner.train(for_learner(self.problem, rows), start)

    def fine_tune(self, shares: np.ndarray, target: Rows) -> Any:
        """The blend of the sources' models in these shares, moved towards the target's rows."""
        return self.learner.fine_tune(self.models, shares, for_learner(self.problem, target))

    def _train_source(self, name: str) -> Any:
        start = self.pooled_model
        with naming(f"Source {name!r}"):
            return self.train(self.rows[name], start)


def scaled(rows: Rows, wanted: bool) -> Rows:
    """The rows on the scale of their own mean label, if that is wanted and not zero."""
    if not wanted or not rows.labels.any():
        return replace(rows, scale=1.0)
    sizes = np.abs(rows.labels).reshape(len(rows), -1).mean(axis=1)
    tame = sizes <= _WILD * np.quantile(sizes[sizes > 0], 0.9, method="lower")
    return replace(rows, scale=float(np.abs(rows.labels[tame]).mean()))


def sample(rows: Rows, size: int, seed: int) -> Rows:
    """At most ``size`` of the rows, drawn without replacement and kept in order."""
    return rows if len(rows) <= size else rows.take(sample_positions(len(rows), size, seed))
