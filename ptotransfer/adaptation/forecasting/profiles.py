"""What the sources teach about a new domain, as they stood on one date.

Demand is modelled on a scale that is logarithmic away from zero, as the sum of

- a level;
- a *profile*: the effects of the weekday (or hour, or month) and of each feature;
- a *common* part that all domains share on a date;
- a fast and a slow drift of the domain's own;
- noise, whose size depends on the weekday and the features too.
"""

from dataclasses import dataclass, field
from typing import Self

import numpy as np
from scipy.ndimage import median_filter
from scipy.optimize import nnls

from ptotransfer.adaptation.forecasting.episodes import Panel, Windows, masked_mean
from ptotransfer.adaptation.forecasting.odd_rows import fit_volatility, robust_weights, tamed
from ptotransfer.adaptation.forecasting.series import Calendar

PERSISTENCE = np.array([0.6, 0.97])
"""How much of the fast drift, and of the slow one, is left a period later."""

_KNEE = 0.3
"""Below this share of the mean label the scale is linear, so that a zero is no outlier."""

_MOST_ROWS, _MOST_ROWS_IN_ALL, _MOST_DIRECTIONS = 784, 1_000_000, 32
_EM_STEPS = 4
_LAGS = 22
_REPEATED, _SMOOTHED = 0.5, 21
"""So much of last year's change in the common part, smoothed over so many periods, comes again."""

_LEAST_VARIANCE = 1e-4


def compress(relative: np.ndarray) -> np.ndarray:
    """Labels over their mean, on the model's scale."""
    return np.arcsinh(relative / _KNEE)


def expand(compressed: np.ndarray) -> np.ndarray:
    """Undo :func:`compress`. The limit keeps a wild feature from overflowing."""
    return _KNEE * np.sinh(compressed.clip(-12, 12))


def design(features: np.ndarray, periods: np.ndarray, calendar: Calendar) -> np.ndarray:
    """The inputs of a profile: the features, then the part of the season, one-hot."""
    return np.concatenate([features, np.eye(calendar.phases)[calendar.phase(periods)]], axis=-1)


@dataclass(frozen=True, eq=False)
class Profiles:
    """The sources' profiles, and how they vary.

    Attributes:
        effects: Each source's profile, shape ``(sources, inputs)``.
        intercepts: What to add to them so that the source's mean label is 1.
        noise: The standard deviation of what each leaves unexplained.
        directions: A square root of the profiles' covariance, shape ``(inputs, directions)``.
        variances: Of the noise, the fast drift and the slow drift; first of a domain's own, then
            of the common part. Shape ``(2, 3)``.
        common: The common part on each period from ``first``, shape ``(periods,)``.
        drifts: The common part's two drifts as each period knew them, shape ``(periods, 2)``.
        first: The period at which those two begin.
        unit: A small label: it keeps the scale of a mostly idle domain away from zero.
        volatility: How the size of the noise depends on the inputs, for `noise_factors`. By
            default it does not.
    """

    effects: np.ndarray
    intercepts: np.ndarray
    noise: np.ndarray
    directions: np.ndarray
    variances: np.ndarray
    common: np.ndarray
    drifts: np.ndarray
    first: np.ndarray
    unit: np.ndarray
    volatility: np.ndarray = field(default_factory=lambda: np.zeros(1))

    @classmethod
    def fit(
        cls, panel: Panel, sources: np.ndarray, date: int, last: int, calendar: Calendar
    ) -> Self:
        """Fit to the rows of ``sources`` up to the period ``date``. Each must have some.

        The common part goes on to the period ``last``. Its value on a period after ``date`` uses
        no later row, so an episode may read it as far as its own cut.
        """
        block = calendar.window // 2
        known = _latest(panel, sources, date, block)
        levels = known.mean(np.abs(known.demand))[:, None]
        levels[levels == 0] = 1.0
        values = compress(known.demand / levels)
        inputs = design(known.features, known.periods, calendar)
        effects, covariance, residuals = _robust_regression(inputs, values, known, block)
        intercepts = known.mean(residuals)
        residuals -= intercepts[:, None]

        stops = panel.stops(sources, last)
        counts = stops - panel.stops(sources, date)
        later = panel.windows(stops, counts, counts.max())
        fitted = (design(later.features, later.periods, calendar) @ effects[..., None])[..., 0]
        surprises = compress(later.demand / levels) - fitted - intercepts[:, None]
        periods = np.concatenate([known.periods[known.seen], later.periods[later.seen]])
        first = max(periods.min(), date - _MOST_ROWS)
        both = np.concatenate([residuals[known.seen], surprises[later.seen]])
        common = _period_means(
            both[periods >= first], periods[periods >= first] - first, last - first
        )

        own = residuals - common[(known.periods - first).clip(0, len(common) - 1)]
        shared = common[None, : date - first + 1]
        variances = np.stack([_variances(own, known.seen), _variances(shared, shared != 0)])
        sizes, vectors = np.linalg.eigh(covariance)
        sold = np.abs(known.demand[known.seen & (known.demand != 0)])
        idle = 1 - len(sold) / known.seen.sum()
        return cls(
            effects=effects,
            intercepts=intercepts,
            noise=np.sqrt(known.mean(np.square(residuals))),
            directions=(vectors * np.sqrt(sizes.clip(min=0)))[:, -_MOST_DIRECTIONS:],
            variances=variances,
            volatility=fit_volatility(inputs, residuals, known.seen),
            common=common,
            drifts=_drifts(tamed(common, shared.size), variances[1]),
            first=np.array(first),
            unit=np.array(np.quantile(sold, 0.02) * max(idle, 1e-3) if len(sold) else 1.0),
        )

    @property
    def last(self) -> int:
        """The last period on which the common part is known."""
        return int(self.first) + len(self.common) - 1

    def drifts_at(self, cuts: np.ndarray) -> np.ndarray:
        """The common part's fast and slow drift at each of ``cuts``, shape ``(episodes, 2)``."""
        return self.drifts[(cuts - self.first).clip(0, len(self.common) - 1)]

    def common_at(self, periods: np.ndarray, cuts: np.ndarray, calendar: Calendar) -> np.ndarray:
        """The common part on ``periods``, ``(episodes, n)``: seen up to the cut, then forecast."""
        ahead = periods - cuts[:, None]
        fading = PERSISTENCE ** np.arange(_MOST_ROWS)[:, None]
        forecast = (fading[ahead.clip(0, _MOST_ROWS - 1)] @ self.drifts_at(cuts)[..., None])[..., 0]
        # A month has an effect of its own. Weekly rows are too few to show a season in one year.
        year, then = calendar.year, cuts[:, None] - calendar.year - self.first
        if calendar.week > 1 and then.max() >= -calendar.week:
            smooth = median_filter(self.common, _SMOOTHED, mode="reflect")
            change = smooth.take(then + ahead, mode="clip") - smooth.take(then, mode="clip")
            forecast += _REPEATED * change * ((then >= -calendar.week) & (ahead < year - _SMOOTHED))
        seen = self.common.take(periods - self.first, mode="clip")
        return np.where(ahead > 0, forecast, np.where(periods < self.first, 0.0, seen))


def _latest(panel: Panel, sources: np.ndarray, date: int, block: int) -> Windows:
    """The sources' last rows up to ``date``, in a width that is a whole number of blocks."""
    stops = panel.stops(sources, date)
    most = np.clip(_MOST_ROWS_IN_ALL // len(sources), 4 * block, _MOST_ROWS)
    counts = np.minimum(stops - panel.starts[sources], most)
    return panel.windows(stops, counts, -(-counts.max() // block) * block)


def _robust_regression(
    inputs: np.ndarray, values: np.ndarray, known: Windows, block: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The effects, their covariance and the residuals of a second fit that discounts odd rows."""

    def fit(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        effects, covariance = _hierarchical_regression(inputs, values, weights, block)
        return effects, covariance, values - (inputs @ effects[..., None])[..., 0]

    return fit(robust_weights(fit(known.seen)[-1], known.seen))


def _hierarchical_regression(
    inputs: np.ndarray, values: np.ndarray, weights: np.ndarray, block: int
) -> tuple[np.ndarray, np.ndarray]:
    """Each source's effects, drawn towards those of all, and the covariance of true effects.

    Every block of rows has its own level, so a trend is not taken for a feature's effect. The
    covariance comes from the EM algorithm, which keeps noisy short sources from inflating it.
    """
    size = inputs.shape[-1]
    both = np.concatenate([inputs, values[..., None]], axis=-1).reshape(-1, block, size + 1)
    mask = weights.reshape(-1, block)
    centred = (both - masked_mean(both, mask)[:, None]) * mask[..., None] ** 0.5
    centred = centred.reshape(*weights.shape, -1)
    products = centred.transpose(0, 2, 1) @ centred
    grams, moments, squares = products[:, :-1, :-1], products[:, :-1, -1], products[:, -1, -1]

    mean = np.linalg.solve(grams.sum(axis=0) + np.eye(size), moments.sum(axis=0))
    effects, covariance = np.tile(mean, (len(weights), 1)), 0.05 * np.eye(size)
    for _ in range(_EM_STEPS):
        explained = np.einsum(
            "si,si->s", effects, 2 * moments - (grams @ effects[..., None])[..., 0]
        )
        errors = (squares - explained).clip(min=0)
        noise = (errors + 10 * errors.sum() / weights.sum()) / (
            weights.sum(axis=1) + 10
        ) + _LEAST_VARIANCE
        doubts = np.linalg.inv(np.linalg.inv(covariance) + grams / noise[:, None, None])
        steps = (doubts @ ((moments - grams @ mean) / noise[:, None])[..., None])[..., 0]
        effects = mean + steps
        covariance = steps.T @ steps / len(weights) + doubts.mean(axis=0)
    # A new domain may also differ in the strength of all its effects, and in ways not yet seen.
    spare = (np.outer(mean, mean) + np.trace(covariance) / size * np.eye(size)) / len(weights)
    return effects, covariance + spare


def _period_means(values: np.ndarray, positions: np.ndarray, last: int) -> np.ndarray:
    """The mean at each position up to ``last``, drawn towards 0 where it has few values."""
    return np.bincount(positions, values, last + 1) / (np.bincount(positions, None, last + 1) + 1)


def _variances(residuals: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """The variances of noise and of the two drifts that best give the residuals' variogram."""
    # A few closed days would pass for noise, and the filter would then be slow on all the others.
    if (sizes := np.abs(residuals[seen])).size:
        most = max(1.8 * np.quantile(sizes, 0.9), 1.5 * np.sqrt(np.mean(sizes**2)))
        residuals = residuals.clip(-most, most)
    lags = np.arange(1, min(_LAGS, residuals.shape[1] // 2 + 1))
    halves = np.zeros(len(lags))
    for at, lag in enumerate(lags):
        changes = (residuals[:, lag:] - residuals[:, :-lag])[seen[:, lag:] & seen[:, :-lag]]
        halves[at] = changes @ changes / (2 * len(changes) or 1)
    shapes = np.column_stack([np.ones(len(lags)), 1 - PERSISTENCE ** lags[:, None]])
    fitted = nnls(shapes, halves)[0] if len(lags) else np.zeros(3)
    return np.maximum(fitted, np.array([0.2, 0.02, 0.02]) * fitted.sum() + _LEAST_VARIANCE)


def _drifts(common: np.ndarray, variances: np.ndarray, memory: int = 56) -> np.ndarray:
    """The best linear estimate of each drift on each period, from that period and earlier ones."""
    lags = np.arange(memory)
    apart = np.abs(lags[:, None] - lags)[..., None]
    covariance = variances[0] * np.eye(memory) + PERSISTENCE**apart @ variances[1:]
    weights = np.linalg.solve(covariance, variances[1:] * PERSISTENCE ** lags[:, None])
    return np.column_stack([np.convolve(common, each)[: len(common)] for each in weights.T])
