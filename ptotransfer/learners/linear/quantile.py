"""Weighted quantile regression, solved exactly: the best linear orders for a newsvendor."""

import numpy as np
from scipy.linalg import lapack

from ptotransfer.errors import ConvergenceError

_GAP = 1e-10
_SIDES = np.array([[1.0], [-1.0]])
_BOLD_STEPS, _MOST_STEPS = 40, 300
_ROWS_KEPT_AN_INPUT = 25
_WORTH_MERGING = 16
"""How many times the kept rows there must be, for merging the others to save time."""


def quantile_regression(
    inputs: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    level: float | np.ndarray,
    guess: np.ndarray | None = None,
) -> np.ndarray:
    """The ``β`` that minimises ``Σ w_i ρ(y_i − x_i·β) + ½ ‖β‖²``.

    ``ρ(r) = max(level · r, (level − 1) · r)``. The ridge makes the answer unique, even with fewer
    rows than inputs.

    Given a ``guess``, the rows far above the fit are merged into one, and so are those far below.
    If each then still lies on its side, the answer is exact (Portnoy and Koenker's preprocessing).

    Args:
        inputs: ``x``, shape ``(n, p)``.
        labels: ``y``, shape ``(n,)``, of about unit size.
        weights: ``w``, shape ``(n,)``, above 0.
        level: The quantile, between 0 and 1: one, or one for each row.
        guess: The residuals of a model near the answer, shape ``(n,)``.

    >>> ones = np.ones(5)
    >>> quantile_regression(100 * ones[:, None], np.arange(5.0), ones, 0.7).round(6)
    array([0.03])
    """
    levels, kept = np.broadcast_to(level, labels.shape), _ROWS_KEPT_AN_INPUT * inputs.shape[1]
    if guess is None or len(labels) < _WORTH_MERGING * kept or np.ptp(levels):
        return _interior_point(inputs, labels, weights, levels)
    sides = np.sign(guess)
    sides[np.argpartition(np.abs(guess), kept)[:kept]] = 0
    while (near := sides == 0).mean() < 0.25:
        merged = np.stack([weights * (sides == side) for side in (-1, 1) if side in sides])
        totals = merged.sum(axis=1)
        beta = _interior_point(
            np.concatenate([inputs[near], merged @ inputs / totals[:, None]]),
            np.concatenate([labels[near], merged @ labels / totals]),
            np.concatenate([weights[near], totals]),
            levels[: near.sum() + len(totals)],
        )
        crossed = sides * (labels - inputs @ beta) < 0
        if not crossed.any():
            return beta
        if crossed.sum() > kept:  # the guess was poor, and its next nearest rows are safer
            kept *= 2
            sides[np.argpartition(np.abs(guess), kept)[:kept]] = 0
        else:
            sides[crossed] = 0
    return _interior_point(inputs, labels, weights, levels)


def _interior_point(
    inputs: np.ndarray, labels: np.ndarray, weights: np.ndarray, level: np.ndarray
) -> np.ndarray:
    """Mehrotra's method on the dual, whose variables are the slopes of ``ρ`` shifted into (0, 1).

    It takes 10 to 30 solves of a ``p × p`` system.
    """
    n, total = len(labels), weights.sum()
    scaled = weights * (n / total)
    x, y = inputs * scaled[:, None], labels * scaled
    beta, penalty = np.zeros(x.shape[1]), np.eye(x.shape[1]) * (n / total)
    # Row 0 holds a and the surplus of each order; row 1 holds 1 − a and the shortage.
    slopes = np.stack([1 - level, level])
    misses = np.stack([-y, y]).clip(min=0) + 0.1 * scaled
    for count in range(_MOST_STEPS):
        gap = np.vdot(slopes, misses)
        if gap < _GAP * n:
            return beta
        ratios = misses / slopes
        give = 1 / (ratios[0] + ratios[1])
        normal = penalty + x.T @ (give[:, None] * x)
        normal.flat[:: len(beta) + 1] *= 1 + 1e-13  # else rounding can swallow the ridge
        drift = x.T @ (slopes[0] - (1 - level)) - penalty @ beta
        newton = (x, y - x @ beta, give, lapack.dgetrf(normal)[:2], drift, ratios, misses)

        if count < _BOLD_STEPS:
            _, d_slopes, d_misses = _direction(*newton, np.zeros_like(misses))
            step = _longest_step(slopes, d_slopes, misses, d_misses)
            reached = np.vdot(slopes + step * d_slopes, misses + step * d_misses)
            aim, share = (reached / gap) ** 3 * gap / (2 * n) - d_slopes * d_misses, 0.9995
        else:  # Mehrotra's steps can cycle, and steps near the central path cannot
            aim, share = 0.3 * gap / (2 * n), 0.9
        d_beta, d_slopes, d_misses = _direction(*newton, aim / slopes)
        step = share * _longest_step(slopes, d_slopes, misses, d_misses)
        beta += step * d_beta
        slopes += step * d_slopes
        misses += step * d_misses
    raise ConvergenceError("Training did not converge. Look for extreme values in the table.")


def _direction(
    x: np.ndarray,
    residuals: np.ndarray,
    give: np.ndarray,
    factors: tuple[np.ndarray, np.ndarray],
    drift: np.ndarray,
    ratios: np.ndarray,
    misses: np.ndarray,
    aim: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The Newton step towards ``misses = aim``, in the coefficients, the slopes and the misses."""
    pull = residuals + aim[0] - aim[1]
    d_beta = lapack.dgetrs(*factors, drift + (give * pull) @ x)[0]
    d_slope = give * (pull - x @ d_beta)
    d_slopes = _SIDES * d_slope
    return d_beta, d_slopes, aim - misses - ratios * d_slopes


def _longest_step(
    slopes: np.ndarray, d_slopes: np.ndarray, misses: np.ndarray, d_misses: np.ndarray
) -> float:
    """How far, up to 1, both can go and stay positive."""
    return float(-1 / min((d_slopes / slopes).min(), (d_misses / misses).min(), -1.0))
