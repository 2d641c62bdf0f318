"""Choosing among the strategies by cross-validation on the target's few rows."""

from dataclasses import dataclass, replace

import numpy as np

from ptotransfer.adaptation.priors import FEW_SOURCES
from ptotransfer.adaptation.rows import Rows
from ptotransfer.adaptation.strategies import DEFAULT, STRATEGIES, Evidence, Library, Model
from ptotransfer.progress import track

FOLDS = 4
"""Of four weeks, each fold is one whole week, and so holds every weekday."""

MOST_ROWS_RANKED = 2048
_MOST_ROWS_RANKED_IN_A_FOLD = 128


@dataclass(frozen=True)
class Selection:
    """Every strategy, trained on all the target's rows, and the one to use.

    Attributes:
        chosen: The strategy's name.
        models: Each strategy's model.
        costs: Each strategy's cost on each row while that row was held out, shape ``(n,)``.
        evidence: The target on its final scale, and the sources' scores.
    """

    chosen: str
    models: dict[str, Model]
    costs: dict[str, np.ndarray]
    evidence: Evidence


def assign_folds(count: int, dates: np.ndarray | None, seed: int) -> np.ndarray:
    """Each row's fold: runs of dates, of which the last is the latest, or else random rows."""
    if dates is None or len(np.unique(dates)) < FOLDS:
        return np.random.default_rng(seed).permutation(count) % FOLDS
    distinct, ranks = np.unique(dates, return_inverse=True)
    return ranks * FOLDS // len(distinct)


def select(
    library: Library, target: Rows, folds: np.ndarray, *, scale_labels: bool, progress: bool = False
) -> Selection:
    """Hold out each fold in turn, choose a strategy, and train them all again on every row."""
    costs = np.empty((len(STRATEGIES), len(target)))
    for fold in track(range(FOLDS), "Cross-validation", enabled=progress):
        held = folds == fold
        costs[:, held] = held_out_costs(
            library, target.take(~held), target.take(held), scale_labels=scale_labels
        )
    by_name = dict(zip(STRATEGIES, costs, strict=True))
    evidence, models = _train_all(library, target.scaled(scale_labels), MOST_ROWS_RANKED)
    return Selection(choose(by_name, len(library.sources)), models, by_name, evidence)


def held_out_costs(library: Library, seen: Rows, held: Rows, *, scale_labels: bool) -> np.ndarray:
    """Each strategy's cost on rows that gave it no scale, no ranking and no training."""
    seen = seen.scaled(scale_labels)
    _, models = _train_all(library, seen, _MOST_ROWS_RANKED_IN_A_FOLD)
    coefficients = np.stack([model.coefficients for model in models.values()])
    return library.learner.costs(coefficients, replace(held, scale=seen.scale))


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


def _train_all(library: Library, target: Rows, ranked: int) -> tuple[Evidence, dict[str, Model]]:
    evidence = Evidence(library, target, library.rank(target, ranked))
    return evidence, {name: strategy(evidence) for name, strategy in STRATEGIES.items()}
