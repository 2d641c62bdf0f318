"""Choosing among the strategies by cross-validation on the target's few rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ptotransfer.adaptation.deciding import decision_regrets
from ptotransfer.adaptation.sources import TrainedSources
from ptotransfer.adaptation.strategies import (
    DEFAULT,
    STRATEGIES,
    Evidence,
    TargetModel,
    gather_evidence,
)
from ptotransfer.learners.base import Rows
from ptotransfer.learners.linear.priors import FEW_SOURCES
from ptotransfer.progress import track
from ptotransfer.ranking.sizes import MOST_TARGET_ROWS_RANKED

FOLDS = 4
"""Of four weeks, each fold is one whole week, and so holds every weekday."""

_MOST_ROWS_RANKED_IN_A_FOLD = 128


@dataclass(frozen=True)
class Selection:
    """Every strategy, trained on all the target's rows, and the one to use.

    Attributes:
        chosen: The strategy's name.
        models: Each strategy's model.
        fold_models: The default strategy's model without each fold.
        decisions: Each strategy's decision for each row while that row was held out.
        costs: The regret of those decisions, shape ``(n,)``.
        evidence: The target on its final scale, and the sources' scores.
    """

    chosen: str
    models: dict[str, TargetModel]
    fold_models: list[TargetModel]
    decisions: dict[str, np.ndarray]
    costs: dict[str, np.ndarray]
    evidence: Evidence


def assign_folds(count: int, dates: np.ndarray | None, seed: int) -> np.ndarray:
    """Each row's fold: runs of dates, of which the last is the latest, or else random rows."""
    if dates is None or len(np.unique(dates)) < FOLDS:
        return np.random.default_rng(seed).permutation(count) % FOLDS
    distinct, ranks = np.unique(dates, return_inverse=True)
    return ranks * FOLDS // len(distinct)


def select(
    sources: TrainedSources, target: Rows, folds: np.ndarray, *, progress: bool = False
) -> Selection:
    """Hold out each fold in turn, choose a strategy, and train them all again on every row."""
    parts = [(np.flatnonzero(folds != fold), _MOST_ROWS_RANKED_IN_A_FOLD) for fold in range(FOLDS)]
    with sources.suitable_threads():
        *partial, whole = gather_evidence(
            sources, target, [*parts, (np.arange(len(target)), MOST_TARGET_ROWS_RANKED)]
        )
        trained = [
            _train_all(each) for each in track(partial, "Cross-validation", enabled=progress)
        ]
        decisions = in_row_order(
            [_decide_all(sources, each, target.take(folds == k)) for k, each in enumerate(trained)],
            folds,
        )
        costs = costs_of(sources, decisions, target)
        chosen, models = choose(costs, len(sources)), _train_all(whole)
        models[chosen] = whole.with_spread(models[chosen])
    return Selection(chosen, models, [each[DEFAULT] for each in trained], decisions, costs, whole)


def in_row_order(
    by_fold: Sequence[Mapping[str, np.ndarray]], folds: np.ndarray
) -> dict[str, np.ndarray]:
    """Each fold's named values for its own rows, joined into one array for each name."""
    places = np.argsort(np.argsort(folds, kind="stable"))
    return {name: np.concatenate([each[name] for each in by_fold])[places] for name in by_fold[0]}


def evidence_of(sources: TrainedSources, target: Rows) -> Evidence:
    """What all these rows say about the sources, ranked as cheaply as in a fold."""
    part = np.arange(len(target)), _MOST_ROWS_RANKED_IN_A_FOLD
    with sources.suitable_threads():
        return gather_evidence(sources, target, [part])[0]


def held_out_costs(sources: TrainedSources, seen: Rows, held: Rows) -> dict[str, np.ndarray]:
    """Each strategy's cost on rows that gave it no scale, no ranking and no training."""
    with sources.suitable_threads():
        models = _train_all(evidence_of(sources, seen))
        return costs_of(sources, _decide_all(sources, models, held), held)


def costs_of(
    sources: TrainedSources, decisions: dict[str, np.ndarray], rows: Rows
) -> dict[str, np.ndarray]:
    """The regret of each set of decisions on each row, times that row's weight."""
    regrets = decision_regrets(sources.problem, np.stack([*decisions.values()]), rows)
    return dict(zip(decisions, regrets * rows.row_weights / rows.row_weights.mean(), strict=True))


def choose(costs: dict[str, np.ndarray], sources: int) -> str:
    """The cheapest of the strategies that clearly beat the default, or else the default.

    On 28 rows the least of six noisy means is mostly luck, and following it costs more than it
    gains. With more rows the noise shrinks, and the cheapest wins. The default draws its strength
    from the number of sources, so where they are few it takes less to beat it.
    """
    errors = 1.0 if sources < FEW_SOURCES else 2.0
    clear = [name for name in costs if clearly_less(costs[name], costs[DEFAULT], errors)]
    return min(clear, key=lambda name: costs[name].mean(), default=DEFAULT)


def clearly_less(costs: np.ndarray, others: np.ndarray, errors: float = 2.0) -> bool:
    """Whether the mean saving on the same rows is over so many standard errors."""
    savings = others - costs
    return bool(savings.mean() > errors * savings.std(ddof=1) / np.sqrt(len(savings)))


def _train_all(evidence: Evidence) -> dict[str, TargetModel]:
    return {name: strategy(evidence) for name, strategy in STRATEGIES.items()}


def _decide_all(
    sources: TrainedSources, models: Mapping[str, TargetModel], held: Rows
) -> dict[str, np.ndarray]:
    return {n: m.decide(sources.problem, held.features, held.context) for n, m in models.items()}
