"""Holidays, closures and promotions: rows that stray far, and say little of the days around them.

Residuals have the shape ``(sources, width)``, and ``seen`` says which places hold a row.
"""

import numpy as np
from scipy.ndimage import median_filter

from ptotransfer.adaptation.forecasting.episodes import masked_mean
from ptotransfer.arrays import sample_positions

_NEIGHBOURS = 9
_FAR, _FAR_IN_COMMON = 2.0, 3.0
"""A row is odd if it strays so many times as far as its source's mean, or as the median date."""

_MOST_ROWS, _NEWTON_STEPS = 20_000, 8
_RIDGE = 1.5
"""In dates, and not in rows: all the sources share their luck on one holiday."""

_LOG_RANGE = (-1.5, 3.0)
_LEAST_STRAY = 1e-4


def robust_weights(residuals: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """Huber's weights: 1 for a usual row, and less for an odd one the further it strays."""
    strays = _strays(residuals)
    most = _FAR * masked_mean(strays, seen)[:, None]
    return np.asarray(seen * most / np.maximum(strays, most))


def fit_volatility(inputs: np.ndarray, residuals: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """The slopes and the constant of a gamma regression of how far rows stray, on their inputs.

    One flag may stand for both a minor holiday and Christmas, so its order needs a wide margin.
    """
    rows = np.flatnonzero(seen)
    rows = rows[sample_positions(len(rows), _MOST_ROWS, seed=0)]
    strays, inputs = _strays(residuals).ravel()[rows], inputs.reshape(seen.size, -1)[rows]
    centred = np.column_stack([inputs - inputs.mean(axis=0), np.ones(len(inputs))])
    ridge = _RIDGE * len(strays) / seen.shape[1] * np.eye(centred.shape[1])
    slopes = np.zeros(len(ridge))
    for _ in range(_NEWTON_STEPS):
        ratios = strays / strays.mean() * np.exp(-centred @ slopes)
        curvature = centred.T * np.maximum(ratios, 1) @ centred + ridge  # never a step too long
        slopes += np.linalg.solve(curvature, (ratios - 1) @ centred - ridge @ slopes)
    return np.append(slopes[:-1], -np.median(inputs @ slopes[:-1]))


def noise_factors(volatility: np.ndarray, inputs: np.ndarray) -> np.ndarray:
    """The variance of the noise in rows with these inputs, over that in the median row."""
    logs = inputs[..., : len(volatility) - 1] @ volatility[:-1] + volatility[-1]
    return np.exp(2 * logs.clip(*_LOG_RANGE))


def tamed(common: np.ndarray, known: int) -> np.ndarray:
    """The common part, with each period held near the median of the seven that end with it.

    The first ``known`` periods say how near, so none of the rest depends on a later one.

    >>> tamed(np.array([0.0, 1, -1, 0, 1, -1, 0, 1, -50, 0]), 8)[-2:].tolist()
    [-3.0, 0.0]
    """
    usual = median_filter(common, 7, origin=3, mode="nearest")
    strays = np.abs(common - usual)[:known]
    most = _FAR_IN_COMMON * np.median(strays[strays > 0]) if strays.any() else np.inf
    return common.clip(usual - most, usual + most)


def _strays(residuals: np.ndarray) -> np.ndarray:
    """How far each row lies from the median of its neighbours, which follows any drift."""
    usual = median_filter(residuals, (1, _NEIGHBOURS), mode="mirror")
    return np.asarray(np.abs(residuals - usual) + _LEAST_STRAY)
