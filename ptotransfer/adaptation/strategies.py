"""The ways to make a target's model from its own rows and the sources', for any learner."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from ptotransfer.adaptation.deciding import Spread, decide, needs_spread
from ptotransfer.adaptation.sources import TrainedSources, sample, scaled
from ptotransfer.learners.base import Learner, Rows
from ptotransfer.problems.base import DecisionProblem
from ptotransfer.problems.newsvendor import Newsvendor
from ptotransfer.ranking.scores import SourceScores
from ptotransfer.ranking.weights import row_weights

_LAG_TOLERATED = 0.5
"""Over the root of the target's rows: with 28, a source 9% behind has 1/e of the weight."""

_NEGLIGIBLE = 0.02
_TARGET_ROW_WEIGHT = 3.0
"""Against the rows of the weighted sources, which together count as much as one source."""

_SPREAD_SOURCES, _SPREAD_ROWS, _SPREAD_WEIGHT = 3, 512, 28
"""The spread of demand draws on so many rows of the best sources, worth so many of the target's."""


@dataclass(frozen=True, eq=False)
class TargetModel:
    """What a strategy trained for one target.

    Attributes:
        learner: Made the model, and predicts with it.
        model: For the linear learner, the coefficients.
        scale: Brings its predictions to the user's units.
        sources: The share that each source had in it, largest first.
        spread: How a newsvendor's demand falls around the predictions, where that is needed.
    """

    learner: Learner[Any] = field(repr=False)
    model: Any = field(repr=False)
    scale: float
    sources: dict[str, float]
    spread: Spread | None = field(default=None, repr=False)

    def predict(self, features: np.ndarray) -> np.ndarray:
        """The predicted labels in the user's units, shape ``(n, *label_shape)``."""
        return self.scale * self.learner.predict(self.model, features)

    def decide(
        self, problem: DecisionProblem, features: np.ndarray, context: Mapping[str, np.ndarray]
    ) -> np.ndarray:
        """The decision for each row."""
        predictions = self.predict(features)
        scenarios = self.spread.scenarios(predictions) if self.spread else None
        return decide(problem, predictions, context, scenarios)


@dataclass(frozen=True, eq=False)
class Evidence:
    """What some of a target's rows say about the sources. Every strategy starts from it.

    Attributes:
        sources: All the sources.
        target: The rows, on their own scale.
        scores: The ranking's scores, which with very many sources cover a shortlist.
        validation: The mean regret of each source's model on the rows, shape ``(sources,)``.
    """

    sources: TrainedSources
    target: Rows
    scores: SourceScores
    validation: np.ndarray
    _tuned: dict[bytes, TargetModel] = field(default_factory=dict, repr=False)

    @cached_property
    def ranked(self) -> np.ndarray:
        """The position among the sources of each one that has a score."""
        positions = {name: at for at, name in enumerate(self.sources.rows)}
        return np.array([positions[name] for name in self.scores.sources])

    def fine_tuned(self, positions: Sequence[int] | np.ndarray, weights: Any = 1.0) -> TargetModel:
        """The blend of the models at these positions, fine-tuned on the target."""
        shares, names = np.zeros(len(self.sources)), self.sources.names
        shares[positions] = weights
        shares /= shares.sum()
        if (key := shares.tobytes()) not in self._tuned:  # strategies often agree on one source
            used = np.argsort(-shares, kind="stable")[: np.count_nonzero(shares)]
            tuned = self.sources.fine_tune(shares, self.target)
            self._tuned[key] = self._finished(tuned, {names[at]: float(shares[at]) for at in used})
        return self._tuned[key]

    def trained_on(self, parts: Sequence[Rows], sizes: Mapping[str, float]) -> TargetModel:
        """One model from weighted rows, of which each source gave so many."""
        start = self.sources.pooled_model if sizes else None
        model = self.sources.train(Rows.concat(parts, self.target.scale), start)
        total = sum(sizes.values())
        return self._finished(model, {name: size / total for name, size in sizes.items()})

    def with_spread(self, model: TargetModel) -> TargetModel:
        """The model with the spread of demand around it, if the problem is a newsvendor's."""
        problem = self.sources.learnt_problem
        if model.spread or type(problem) is not Newsvendor:
            return model
        parts = [(model.predict(self.target.features), self.target), *self._source_predictions]
        return replace(model, spread=Spread.of(parts, problem.critical_ratio().numpy().ravel()))

    @cached_property
    def _source_predictions(self) -> list[tuple[np.ndarray, Rows]]:
        sources, parts = self.sources, []
        best = np.argsort(self.validation, kind="stable")[:_SPREAD_SOURCES]
        for at in best:
            rows = sample(sources.rows[sources.names[at]], _SPREAD_ROWS, sources.seed)
            predictions = rows.scale * sources.learner.predict(sources.models[at], rows.features)
            share = _SPREAD_WEIGHT / (len(best) * rows.row_weights.sum())
            parts.append((predictions, rows.weighted(share)))
        return parts

    def _finished(self, model: Any, shares: dict[str, float]) -> TargetModel:
        finished = TargetModel(self.sources.learner, model, self.target.scale, shares)
        needed = needs_spread(self.sources.problem, self.target.context)
        return self.with_spread(finished) if needed else finished


def gather_evidence(
    sources: TrainedSources, target: Rows, parts: Sequence[tuple[np.ndarray, int]]
) -> list[Evidence]:
    """The evidence of each part: some of the target's rows, and how many of them are ranked."""
    seen = [scaled(target.take(rows), sources.scale_labels) for rows, _ in parts]
    validations, names = [sources.validate(rows) for rows in seen], np.array(sources.names, object)
    count = sources.effort.shortlist if len(sources) > sources.effort.most_ranked else len(sources)
    shortlists = [np.sort(np.argsort(costs, kind="stable")[:count]) for costs in validations]
    listed = np.unique(shortlists)
    levelled = [(rows, most, own.scale) for (rows, most), own in zip(parts, seen, strict=True)]
    rankings = sources.rank(target, levelled, names[listed].tolist())
    found = []
    for rows, costs, shortlist, scores in zip(seen, validations, shortlists, rankings, strict=True):
        own = scores.rows[np.searchsorted(listed, shortlist)]
        kept = replace(scores, sources=tuple(names[shortlist]), rows=own)
        found.append(Evidence(sources, rows, kept, costs))
    return found


def unranked_evidence(sources: TrainedSources, target: Rows) -> Evidence:
    """The evidence with validation costs in place of a ranking, in a fiftieth of the time."""
    rows = scaled(target, sources.scale_labels)
    costs = sources.validate(rows)
    scores = SourceScores("validation", tuple(sources.rows), costs[:, None], np.ones(1))
    return Evidence(sources, rows, scores, costs)


def blend(evidence: Evidence) -> TargetModel:
    """A blend of the best sources' models, fine-tuned."""
    lags = (_lags(evidence.scores.values) + _lags(evidence.validation[evidence.ranked])) / 2
    weights = np.exp((lags.min() - lags) * np.sqrt(len(evidence.target)) / _LAG_TOLERATED)
    return evidence.fine_tuned(evidence.ranked, np.where(weights < _NEGLIGIBLE, 0.0, weights))


def weighted(evidence: Evidence) -> TargetModel:
    """The best sources' rows, weighted, with the target's."""
    target, parts = evidence.target.instances(), {}
    for name, share in evidence.scores.source_weights().items():
        if share >= _NEGLIGIBLE:
            rows = evidence.sources.rows[name]
            parts[name] = replace(rows, weights=share * row_weights(rows.instances(), target))
    sizes = {name: float(rows.row_weights.sum()) for name, rows in parts.items()}
    own = evidence.target.weighted(_TARGET_ROW_WEIGHT)
    return evidence.trained_on([*parts.values(), own], sizes)


def ranked_tuned(evidence: Evidence) -> TargetModel:
    """The first source in the ranking, fine-tuned."""
    return evidence.fine_tuned(evidence.ranked[evidence.scores.order[:1]])


def validated_tuned(evidence: Evidence) -> TargetModel:
    """The source whose model validates best, fine-tuned."""
    return evidence.fine_tuned([int(evidence.validation.argmin())])


def pooled(evidence: Evidence) -> TargetModel:
    """All sources pooled with the target."""
    sizes = {name: len(rows) for name, rows in evidence.sources.rows.items()}
    return evidence.trained_on([evidence.sources.pool, evidence.target], sizes)


def target_alone(evidence: Evidence) -> TargetModel:
    """The target alone."""
    return evidence.trained_on([evidence.target], {})


STRATEGIES: dict[str, Callable[[Evidence], TargetModel]] = {
    strategy.__name__: strategy
    for strategy in (blend, weighted, ranked_tuned, validated_tuned, pooled, target_alone)
}
DEFAULT, ALONE = "blend", "target_alone"


def _lags(costs: np.ndarray) -> np.ndarray:
    """How far each cost is behind the least, as a share of it, even where the least is zero."""
    return (costs - costs.min()) / (max(costs.min(), 0.1 * np.median(costs)) or costs.max() or 1.0)
