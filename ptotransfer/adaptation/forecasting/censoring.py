"""Demand on the rows that sold out, where the label is only what was in stock."""

import numpy as np
from scipy.special import erfcx, log_ndtr, ndtri_exp

from ptotransfer.adaptation.forecasting.profiles import compress, expand
from ptotransfer.adaptation.forecasting.series import Series, features_of

_STEPS = 40
_FAR_BELOW, _FAR_ABOVE = 0.6, 1.0
_ROWS_TO_A_KNOT, _MOST_KNOTS = 28, 64
_EFFECT_SPREAD, _LEVEL_SPREAD = 0.4, 0.2
_USUAL_NOISE, _USUAL_NOISE_ROWS = 0.2, 2
_DEPARTURE = 0.2
"""Demand's effects differ from those of sales by about this share of their own spread.

Stock is set to follow demand. Without this, a weekday that always sold out could be of any size.
"""


def hazard(bound: np.ndarray) -> np.ndarray:
    """The mean of a standard normal variable, given that it is at least ``bound``.

    >>> hazard(np.array([-40.0, 0.0, 40.0])).round(3).tolist()
    [0.0, 0.798, 40.025]
    """
    return np.sqrt(2 / np.pi) / erfcx(np.maximum(bound, -25) / np.sqrt(2))


def fill_sold_out(series: Series, seed: int = 0) -> np.ndarray:
    """The labels, with each sold-out one replaced by a draw of that row's demand.

    A censored (Tobit) regression on the features and a smooth level gives demand's distribution,
    and the draw is from its part above the sales. Its mean would not do: an order is a quantile,
    and filling in means would narrow the spread.
    """
    labels = series.labels.astype(np.float64)
    if series.sold_out is None or not series.sold_out.any():
        return labels
    rng = np.random.default_rng(seed)
    order = np.arange(len(series)) if series.dates is None else np.argsort(series.dates)
    levels = np.zeros((len(series), 0)) if series.dates is None else _tents(len(series))
    for output in np.flatnonzero(series.sold_out.any(axis=0)).tolist():
        sales, capped = labels[order, output], series.sold_out[order, output]
        features = features_of(series.features, output)[order]
        inputs = np.column_stack(
            [_EFFECT_SPREAD * (features - features.mean(axis=0)), _LEVEL_SPREAD * levels]
        )
        if not (scale := np.abs(sales).mean()):
            continue
        values = compress(sales / scale)
        means, noise = _tobit(inputs, values, capped)
        # Evenly spread chances, in a random order, keep luck out of a short series.
        chances = (rng.permutation(capped.sum()) + 0.5) / capped.sum()
        tails = log_ndtr((means - values)[capped] / noise) + np.log(chances)
        drawn = scale * expand(means[capped] - noise * ndtri_exp(tails))
        labels[order[capped], output] = np.maximum(drawn, sales[capped])
    return labels


def _tents(rows: int) -> np.ndarray:
    """Inputs whose sum can follow a level that changes slowly, shape ``(rows, knots)``."""
    knots = min(rows // _ROWS_TO_A_KNOT, _MOST_KNOTS)
    places = np.linspace(0, knots, rows)[:, None]
    return (1 - np.abs(places - np.arange(knots + 1))).clip(min=0)


def _tobit(inputs: np.ndarray, values: np.ndarray, capped: np.ndarray) -> tuple[np.ndarray, float]:
    """Each row's mean and the noise's deviation, by the EM algorithm, under a unit ridge."""
    ridge = inputs.T @ inputs + _USUAL_NOISE**2 / 4 * np.eye(inputs.shape[1])
    centre = values.mean() + inputs @ np.linalg.solve(ridge, inputs.T @ (values - values.mean()))
    inputs = np.column_stack([_DEPARTURE * inputs, np.ones(len(inputs))])
    gram, filled, noise = inputs.T @ inputs, values.copy(), (values - centre).std() + _USUAL_NOISE
    for _ in range(_STEPS):
        inverse = np.linalg.inv(gram + noise**2 * np.eye(len(gram)))
        means = centre + inputs @ (inverse @ (inputs.T @ (filled - centre)))
        errors = (values - means) / noise
        # Of a far row we use only that it is far, so that a closed day does not widen every draw.
        sides = np.where(capped | (errors > _FAR_ABOVE), 1, np.where(errors < -_FAR_BELOW, -1, 0))
        bounds = np.minimum(sides * errors, np.where(sides > 0, _FAR_ABOVE, _FAR_BELOW))
        excess = np.abs(sides) * hazard(bounds)
        filled = np.where(sides, means + noise * sides * excess, values)
        hidden = np.abs(sides) @ (1 - excess * (excess - bounds))
        unknown = noise**2 * (hidden + np.vdot(inverse, gram))
        squares = np.square(filled - means).sum() + unknown + _USUAL_NOISE_ROWS * _USUAL_NOISE**2
        noise = np.sqrt(squares / (len(values) + _USUAL_NOISE_ROWS))
    return means, float(noise)
