"""Weighted quantile regression, solved exactly: the best linear orders for a newsvendor."""

import numpy as np

from ptotransfer.errors import ConvergenceError

_GAP = 1e-10
_BOLD_STEPS, _MOST_STEPS = 40, 300


def quantile_regression(
    inputs: np.ndarray, labels: np.ndarray, weights: np.ndarray, level: float
) -> np.ndarray:
    """The ``β`` that minimises ``Σ w_i ρ(y_i − x_i·β) + ½ ‖β‖²``.

    ``ρ(r) = max(level · r, (level − 1) · r)``. The ridge makes the answer unique, even with fewer
    rows than inputs. This is Mehrotra's interior-point method on the dual, whose variables are the
    slopes ``a_i`` of ``ρ``, shifted into (0, 1). It takes 10 to 30 solves of a ``p × p`` system.

    Args:
        inputs: ``x``, shape ``(n, p)``.
        labels: ``y``, shape ``(n,)``, of about unit size.
        weights: ``w``, shape ``(n,)``, above 0.
        level: The quantile, between 0 and 1.

    >>> ones = np.ones(5)
    >>> quantile_regression(100 * ones[:, None], np.arange(5.0), ones, 0.7).round(6)
    array([0.03])
    """
    n, total = len(labels), weights.sum()
    scaled = weights * (n / total)
    x, y = inputs * scaled[:, None], labels * scaled
    beta, penalty = np.zeros(x.shape[1]), np.eye(x.shape[1]) * (n / total)
    # Row 0 holds a and the surplus of each order; row 1 holds 1 − a and the shortage.
    slopes = np.stack([np.full(n, 1 - level), np.full(n, level)])
    misses = np.stack([-y, y]).clip(min=0) + 0.1 * scaled
    for count in range(_MOST_STEPS):
        gap = np.vdot(slopes, misses)
        if gap < _GAP * n:
            return beta
        ratios = misses / slopes
        give = 1 / (ratios[0] + ratios[1])
        normal = penalty + x.T @ (give[:, None] * x)
        normal[np.diag_indices(len(beta))] *= 1 + 1e-13  # else rounding can swallow the ridge
        drift = x.T @ (slopes[0] - (1 - level)) - penalty @ beta
        newton = (x, y - x @ beta, give, normal, drift, ratios, misses)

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
    normal: np.ndarray,
    drift: np.ndarray,
    ratios: np.ndarray,
    misses: np.ndarray,
    aim: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The Newton step towards ``misses = aim``, in the coefficients, the slopes and the misses."""
    pull = residuals + aim[0] - aim[1]
    d_beta = np.linalg.solve(normal, drift + x.T @ (give * pull))
    d_slope = give * (pull - x @ d_beta)
    d_slopes = np.stack([d_slope, -d_slope])
    return d_beta, d_slopes, aim - misses - ratios * d_slopes


def _longest_step(
    slopes: np.ndarray, d_slopes: np.ndarray, misses: np.ndarray, d_misses: np.ndarray
) -> float:
    """How far, up to 1, both can go and stay positive."""
    return float(-1 / min((d_slopes / slopes).min(), (d_misses / misses).min(), -1.0))
