"""Each strategy's figures over all cases."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from ptotransfer.adaptation.strategies import ALONE, STRATEGIES
from ptotransfer.reporting.transfer import STRATEGY_NAMES

DESCRIPTIONS = {
    "transfer": "what transfer chooses",
    **{name: STRATEGY_NAMES[name] for name in STRATEGIES},
    "ranked_source": "first-ranked source",
    "validated_source": "best-validated source",
    "distance_source": "nearest by the paper's distance",
    "features_labels_source": "nearest by features and labels",
    "random_source": "a random source",
    "best_source": "best source, in hindsight",
    "full_history": "target's own full history",
}

FEWEST_TARGETS = 5
"""With fewer, resampling them gives an interval that is far too narrow."""

_RESAMPLES = 2000
_TIE = 1e-9


def summarize(cases: pd.DataFrame, seed: int = 0) -> pd.DataFrame:
    """A row for each number of ``rows`` and each ``strategy``.

    ``cost`` is the mean over cases, and ``saving`` the share by which that is below the target
    alone's. Each has a 95% interval (``_low``, ``_high``) from resampling whole targets, since one
    target's cuts are alike. ``lost`` is the share of cases that cost more than the target alone.
    ``ratio`` is the mean of cost over the best source's, where that is above 0.
    """
    lines = (line for _, part in cases.groupby("rows") for line in _one_size(part, seed))
    return pd.DataFrame(lines)


def _one_size(cases: pd.DataFrame, seed: int) -> Iterator[dict[str, Any]]:
    costs = cases.pivot(index=["target", "cut"], columns="strategy", values="cost")
    best = costs["best_source"].where(costs["best_source"] > 0)
    totals, counts = costs.groupby("target").sum(), costs.groupby("target").size().to_numpy()
    draws = np.random.default_rng(seed).integers(len(totals), size=(_RESAMPLES, len(totals)))
    if len(totals) < FEWEST_TARGETS:
        draws = draws[:0]
    alone = totals[ALONE].to_numpy()
    for name in DESCRIPTIONS:
        drawn = totals[name].to_numpy()[draws].sum(axis=1)
        with np.errstate(all="ignore"):
            saving = 1 - totals[name].sum() / alone.sum()
            savings = 1 - drawn / alone[draws].sum(axis=1)
        yield {
            "rows": int(cases["rows"].iloc[0]),
            "strategy": name,
            "cases": len(costs),
            **_with_interval("cost", costs[name].mean(), drawn / counts[draws].sum(axis=1)),
            **_with_interval("saving", saving, savings),
            "lost": (costs[name] > costs[ALONE] * (1 + _TIE)).mean(),
            "ratio": (costs[name] / best).mean(),
            "spearman": cases.loc[cases["strategy"] == name, "spearman"].mean(),
        }


def _with_interval(name: str, value: float, resampled: np.ndarray) -> dict[str, float]:
    defined = len(resampled) and np.isfinite(resampled).all()
    low, high = np.quantile(resampled, [0.025, 0.975]) if defined else (np.nan, np.nan)
    return {name: value if np.isfinite(value) else np.nan, f"{name}_low": low, f"{name}_high": high}
