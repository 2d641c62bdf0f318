"""Each strategy's figures over all cases."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from ptotransfer.adaptation.report import PLAIN
from ptotransfer.adaptation.strategies import ALONE
from ptotransfer.experiments.backtest.scoring import UNITS
from ptotransfer.reporting.backtest.words import DESCRIPTIONS, FEWEST_TARGETS

_RESAMPLES = 2000
_TIE = 1e-9


def summarize(cases: pd.DataFrame, seed: int = 0) -> pd.DataFrame:
    """A row for each number of ``rows`` and each ``strategy``.

    ``cost`` is the mean over cases. ``saving`` is the share by which that is below the target
    alone's, and ``lost`` the share of cases that cost more than it. ``plain_saving`` and
    ``plain_lost`` are the same against the ``alternative``, the cheapest way to decide without
    sources, and ``saved`` is that saving in the problem's units. ``ratio`` is the mean of cost over
    the best source's, where that is above 0. The 95% intervals (``_low``, ``_high``) come from
    resampling whole targets, since one target's cuts are alike.
    """
    lines = (line for _, part in cases.groupby("rows") for line in _one_size(part, seed))
    return pd.DataFrame(lines)


def _one_size(cases: pd.DataFrame, seed: int) -> Iterator[dict[str, Any]]:
    costs = cases.pivot(index=["target", "cut"], columns="strategy", values="cost").dropna(axis=1)
    means = cases.groupby("strategy")[["spearman", *UNITS]].mean()
    best = costs["best_source"].where(costs["best_source"] > 0)
    alternative = costs.filter(PLAIN).mean().idxmin()
    totals, counts = costs.groupby("target").sum(), costs.groupby("target").size().to_numpy()
    draws = np.random.default_rng(seed).integers(len(totals), size=(_RESAMPLES, len(totals)))
    if len(totals) < FEWEST_TARGETS:
        draws = draws[:0]
    drawn = {name: total.to_numpy()[draws].sum(axis=1) for name, total in totals.items()}

    def against(name: str, other: str, prefix: str) -> dict[str, float]:
        with np.errstate(all="ignore"):
            saving = 1 - totals[name].sum() / totals[other].sum()
            figures = _with_interval(f"{prefix}saving", saving, 1 - drawn[name] / drawn[other])
        return figures | {f"{prefix}lost": (costs[name] > costs[other] * (1 + _TIE)).mean()}

    for name in filter(costs.__contains__, DESCRIPTIONS):
        yield {
            "rows": int(cases["rows"].iloc[0]),
            "strategy": name,
            "cases": len(costs),
            **_with_interval("cost", costs[name].mean(), drawn[name] / counts[draws].sum(axis=1)),
            **against(name, ALONE, ""),
            "ratio": (costs[name] / best).mean(),
            **means.loc[name],
            "alternative": alternative,
            **against(name, alternative, "plain_"),
            "saved": costs[alternative].mean() - costs[name].mean(),
        }


def _with_interval(name: str, value: float, resampled: np.ndarray) -> dict[str, float]:
    defined = len(resampled) and np.isfinite(resampled).all()
    low, high = np.quantile(resampled, [0.025, 0.975]) if defined else (np.nan, np.nan)
    return {name: value if np.isfinite(value) else np.nan, f"{name}_low": low, f"{name}_high": high}
