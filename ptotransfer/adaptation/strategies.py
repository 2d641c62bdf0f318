"""The ways to make a target's model from its own rows and the sources'."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ptotransfer.adaptation.learner import Learner
from ptotransfer.adaptation.rows import Rows
from ptotransfer.errors import unknown_name
from ptotransfer.ranking.rules import RULE_NAMES
from ptotransfer.ranking.scores import Scores, score_sources
from ptotransfer.ranking.weights import row_weights, source_weights

_MOST_SOURCE_ROWS_RANKED = 4096
_LAG_TOLERATED = 0.5
"""Over the root of the target's rows: with 28, a source 9% behind has 1/e of the weight."""

_NEGLIGIBLE = 0.02
_TARGET_ROW_WEIGHT = 3.0
"""Against the rows of the weighted sources, which together count as much as one source."""


@dataclass(frozen=True)
class Library:
    """The sources, each with the model that was trained on it alone.

    Attributes:
        learner: Trains every model.
        sources: Each source's rows, on its own scale.
        models: Their coefficients in the same order, shape ``(sources, groups, p)``.
        by: The ranking rule.
        seed: Fixes every sample that a ranking draws.
    """

    learner: Learner
    sources: Mapping[str, Rows]
    models: np.ndarray
    by: str = "auto"
    seed: int = 0

    def rank(self, target: Rows, most_rows: int, **rule: object) -> Scores:
        """The sources' scores on at most ``most_rows`` of the target, by ``rule`` or by our own."""
        sources = {
            name: rows.instances().sample(_MOST_SOURCE_ROWS_RANKED, self.seed)
            for name, rows in self.sources.items()
        }
        sample = target.instances().sample(most_rows, self.seed)
        options: dict = {"by": self.by, "seed": self.seed, **rule}
        return score_sources(sources, sample, self.learner.problem, **options)


def check_rule(by: str) -> None:
    """Refuse an unknown ranking rule before any model is trained."""
    if by not in RULE_NAMES:
        raise unknown_name("ranking rule", by, RULE_NAMES)


class Model(NamedTuple):
    """Trained coefficients, and the share that each source had in them."""

    coefficients: np.ndarray
    sources: dict[str, float]


@dataclass(frozen=True)
class Evidence:
    """What some of a target's rows say about the sources. Every strategy starts from it."""

    library: Library
    target: Rows
    scores: Scores

    @cached_property
    def validation(self) -> np.ndarray:
        """The mean cost of each source's model on the target's rows, shape ``(sources,)``."""
        return self.library.learner.costs(self.library.models, self.target).mean(axis=1)

    def fine_tuned(self, weights: np.ndarray) -> Model:
        """The weighted mean of the sources' models, fine-tuned on the target."""
        learner, models = self.library.learner, self.library.models
        shares, names = weights / weights.sum(), list(self.library.sources)
        tuned = learner.fine_tune(np.tensordot(shares, models, 1), models, self.target)
        used = (i for i in np.argsort(-shares, kind="stable") if shares[i] > 0)
        return Model(tuned, {names[i]: float(shares[i]) for i in used})

    def only(self, position: int) -> np.ndarray:
        """Weights that give everything to one source."""
        return np.arange(len(self.library.sources)) == position

    def trained_with(self, weights: Mapping[str, np.ndarray], target_weight: float) -> Model:
        """One model from the target's rows and the sources', each row with its weight."""
        parts = [*(self.library.sources[name] for name in weights), self.target]
        rows = Rows(
            np.concatenate([part.features for part in parts]),
            np.concatenate([part.scaled_labels for part in parts]),
        )
        each = np.concatenate([*weights.values(), np.full(len(self.target), target_weight)])
        total = sum(part.sum() for part in weights.values())
        shares = {name: float(part.sum() / total) for name, part in weights.items()}
        return Model(self.library.learner.train(rows, each), shares)


def blend(evidence: Evidence) -> Model:
    """A blend of the best sources' models, fine-tuned."""
    lags = (_lags(evidence.scores.values) + _lags(evidence.validation)) / 2
    weights = np.exp((lags.min() - lags) * np.sqrt(len(evidence.target)) / _LAG_TOLERATED)
    return evidence.fine_tuned(np.where(weights < _NEGLIGIBLE, 0.0, weights))


def weighted(evidence: Evidence) -> Model:
    """The best sources' rows, weighted, with the target's."""
    sources, target = evidence.library.sources, evidence.target.instances()
    weights = {
        name: share * row_weights(sources[name].instances(), target)
        for name, share in source_weights(evidence.scores).items()
        if share >= _NEGLIGIBLE
    }
    return evidence.trained_with(weights, _TARGET_ROW_WEIGHT)


def ranked_tuned(evidence: Evidence) -> Model:
    """The first source in the ranking, fine-tuned."""
    return evidence.fine_tuned(evidence.only(evidence.scores.order[0]))


def validated_tuned(evidence: Evidence) -> Model:
    """The source whose model validates best, fine-tuned."""
    return evidence.fine_tuned(evidence.only(int(evidence.validation.argmin())))


def pooled(evidence: Evidence) -> Model:
    """All sources pooled with the target."""
    sources = evidence.library.sources
    return evidence.trained_with({name: np.ones(len(rows)) for name, rows in sources.items()}, 1.0)


def target_alone(evidence: Evidence) -> Model:
    """The target alone."""
    return Model(evidence.library.learner.train(evidence.target), {})


STRATEGIES: dict[str, Callable[[Evidence], Model]] = {
    strategy.__name__: strategy
    for strategy in (blend, weighted, ranked_tuned, validated_tuned, pooled, target_alone)
}
DESCRIPTIONS = {
    "blend": "blend of sources, fine-tuned",
    "weighted": "weighted sources with the target",
    "ranked_tuned": "first-ranked source, fine-tuned",
    "validated_tuned": "best-validated source, fine-tuned",
    "pooled": "all sources pooled with the target",
    "target_alone": "target alone",
}
DEFAULT, ALONE = "blend", "target_alone"


def _lags(costs: np.ndarray) -> np.ndarray:
    """How far each cost is behind the least, as a share of it, even where the least is zero."""
    return (costs - costs.min()) / (max(costs.min(), 0.1 * np.median(costs)) or costs.max() or 1.0)
