"""Looking things up in a study's tables."""

from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from ptotransfer.distance.terms import DEFAULT_WEIGHTS, weight_grid
from ptotransfer.statistics import interval, mean

Tables: TypeAlias = dict[str, pd.DataFrame]

GRID = weight_grid()
FIXED_WEIGHTS = {"default_without_decisions": (2 / 3, 1 / 3, 0.0), "default": DEFAULT_WEIGHTS}
"""The weightings that are also measured on fewer target rows."""

RANGES = {"r2": (0, 1), "spearman": (-1, 1), "regret": (0, np.inf)}
"""The figures by which a method is judged, and the values that each can take."""


def where(table: pd.DataFrame, **values: object) -> pd.DataFrame:
    """The rows that have the given values."""
    return table[(table[list(values)] == pd.Series(values)).all(axis=1)]


def position(weights: Any) -> int:
    """Where a weighting is in the grid."""
    return int(np.abs(GRID - weights).sum(axis=1).argmin())


def distances_at(tables: Tables, problem: str, seed: int, weights: Any) -> np.ndarray:
    """Each source's distance under one weighting."""
    distances = where(tables["distances"], problem=problem, seed=seed).distance.to_numpy()
    return distances.reshape(-1, len(GRID))[:, position(weights)]


def over_seeds(table: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    """Each figure's mean and 95% interval. ``r2_seeds`` counts the seeds that define R²."""
    rows = []
    for keys, group in table.groupby(by, sort=False):
        row = dict(zip(by, keys, strict=True))
        for figure, limits in RANGES.items():
            values = group[figure].to_numpy(float)
            low, high = interval(values, *limits)
            row |= {figure: mean(values), f"{figure}_low": low, f"{figure}_high": high}
        rows.append(row | {"seeds": int(group.regret.count()), "r2_seeds": int(group.r2.count())})
    return pd.DataFrame(rows)
