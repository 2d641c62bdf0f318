"""How well a score foretells regret. Whatever is undefined is NaN, never 0."""

import numpy as np
from scipy import stats

_ROUNDING = 1e-9
_FEWEST = 3  # any line fits two points


def correlation(scores: np.ndarray, regrets: np.ndarray, *, ranks: bool = False) -> float:
    """Pearson's correlation, or Spearman's, over the sources that have both values.

    >>> correlation(np.array([1.0, 2, 30]), np.array([4.0, 5, 6]), ranks=True)
    1.0
    """
    known = np.isfinite(scores) & np.isfinite(regrets)
    pair = np.stack([scores[known], regrets[known]])
    if known.sum() < _FEWEST or (np.ptp(pair, axis=1) <= _ROUNDING * abs(pair).max(axis=1)).any():
        return np.nan
    return float(np.corrcoef(stats.rankdata(pair, axis=1) if ranks else pair)[0, 1])


def judge(scores: np.ndarray, regrets: np.ndarray) -> dict[str, float]:
    """R², Spearman, and the regret of the source with the least score: the mean, in a tie."""
    known = np.isfinite(scores) & np.isfinite(regrets)
    chosen = known & (scores == scores[known].min(initial=np.inf))
    return {
        "r2": correlation(scores, regrets) ** 2,
        "spearman": correlation(scores, regrets, ranks=True),
        "regret": mean(regrets[chosen]),
    }


def transferability(regrets: np.ndarray, target_regret: float) -> np.ndarray:
    """The paper's ``(r_T − r_S) / r_T``, undefined where the target's own model has no regret.

    >>> transferability(np.array([1.0, 6.0]), 2.0), transferability(np.array([1.0, 0.0]), 0.0)
    (array([ 0.5, -2. ]), array([nan, nan]))
    """
    defined = target_regret > _ROUNDING * np.nanmax(regrets, initial=0)
    return (target_regret - regrets) / (target_regret if defined else np.nan)


def mean(values: np.ndarray) -> float:
    """The mean of the values that are defined."""
    known = values[np.isfinite(values)]
    return float(known.mean()) if len(known) else np.nan


def interval(values: np.ndarray, lowest: float, highest: float) -> tuple[float, float]:
    """Student's 95% interval for the mean, cut to the possible range. One value gives none."""
    known = values[np.isfinite(values)]
    if len(known) < 2:
        return np.nan, np.nan
    reach = stats.t.ppf(0.975, len(known) - 1) * known.std(ddof=1) / np.sqrt(len(known))
    return max(known.mean() - reach, lowest), min(known.mean() + reach, highest)
