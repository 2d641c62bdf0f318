"""How much a ranking owes to the target rows that happened to be drawn."""

from statistics import median_low
from typing import NamedTuple

import numpy as np

from ptotransfer.arrays import chunks
from ptotransfer.ranking.rules import RULES
from ptotransfer.ranking.scores import SourceScores

LEVEL = 0.95


class ScoreIntervals(NamedTuple):
    """What resampling says of each of several sources, the leader first. Shapes ``(sources,)``.

    Attributes:
        low: The lower end of the score's interval.
        high: Its upper end.
        first: The share of resamples in which the source came first. A tie is shared.
        tied: Whether the interval of its lag behind the leader reaches 0.
    """

    low: np.ndarray
    high: np.ndarray
    first: np.ndarray
    tied: np.ndarray


def resample_scores(
    scores: SourceScores, sources: np.ndarray, count: int, seed: int
) -> ScoreIntervals:
    """:func:`resample` for the ``sources`` at these positions, the leader first."""
    rows = scores.rows[sources]
    if scores.by in RULES and (widening := RULES[scores.by].widening) != 1:
        rows = rows + (widening - 1) * (rows - (rows @ scores.masses)[:, None])
    return resample(rows, scores.masses, count, seed, scores.least)


def resample(
    rows: np.ndarray, masses: np.ndarray, count: int, seed: int, least: float = 0.0
) -> ScoreIntervals:
    """Reweigh the target's rows ``count`` times, alike for every source: the Bayesian bootstrap.

    ``rows`` is ``(sources, m)``, with the leader first, and no score is below ``least``.
    Nothing is solved again.

    Regrets are skewed, and a few rows often miss the rare large ones, so plain percentiles are too
    narrow. Each end of an interval therefore allows for one unseen row: as good as the source's
    best, or as bad as :func:`_unseen_worst` fears.
    """
    rows, masses = rows[:, masses > 0], masses[masses > 0]
    stream = np.random.default_rng(seed)
    unseen = stream.standard_exponential((count, 1)) * (masses @ masses)
    means = np.empty((count, len(rows)))
    for part in chunks(count, len(masses)):
        drawn = stream.standard_exponential((part.stop - part.start, len(masses))) * masses
        total = drawn.sum(axis=1, keepdims=True)
        means[part] = drawn @ rows.T / total
        unseen[part] /= unseen[part] + total

    def end(values: np.ndarray, extreme: np.ndarray, level: float) -> np.ndarray:
        return np.quantile(values + unseen * (extreme - values), level, axis=0)

    tail, rounding = (1 - LEVEL) / 2, 1e-12 * np.abs(means[:, 0]).max()
    lags = means - means[:, :1]
    winners = lags <= lags.min(axis=1, keepdims=True) + rounding
    return ScoreIntervals(
        low=np.maximum(end(means, rows.min(axis=1), tail), least),
        high=np.maximum(end(means, _unseen_worst(rows), 1 - tail), least),
        first=(winners / winners.sum(axis=1, keepdims=True)).mean(axis=0),
        tied=end(lags, (rows - rows[0]).min(axis=1), tail) <= rounding,
    )


def _unseen_worst(rows: np.ndarray) -> np.ndarray:
    """How bad a row that was not drawn may be for each source, ``(sources, m)`` to ``(sources,)``.

    As a rule, it is the source's own worst row, or the median source's worst. But where most rows
    cost a source next to nothing, its score comes from rare rows that the target may lack
    altogether. Then only the other sources show how much a row can cost, so the fear rises to the
    worst row of any: from where the median excess over the best row is half the mean, to where it
    is 0.
    """
    worst, excess = rows.max(axis=1), rows - rows.min(axis=1, keepdims=True)
    usual, mean = np.maximum(worst, median_low(worst)), excess.mean(axis=1)
    typical = np.divide(np.median(excess, axis=1), mean, out=np.zeros_like(mean), where=mean > 0)
    return np.asarray(usual + np.clip(1 - 2 * typical, 0, 1) * (worst.max() - usual))
