"""Where training starts, and in which directions it may move freely."""

from dataclasses import dataclass

import numpy as np

from ptotransfer.learners.linear.form import LinearForm

_ROWS_PER_INPUT = 5
"""With this many, a coefficient may be as large as the labels' spread; with fewer, less."""

_PART_OF_A_YEAR, _FROZEN = 0.3, 1e-6
"""Dates of under nine months average to a point this far from the centre of the year's circle.

A season fitted to them would carry a few weeks' drift around the year, and cross-validation, which
stays within those weeks, would not notice. So they teach no season.
"""

_INTERCEPT_SPREADS = 10.0
_LOGIT_SPREAD, _LOGIT_MISS = 2.0, 1.0
_SMALLEST_SHARE = 1e-3

_FIRMNESS = 6.0
"""Consecutive rows share their luck, so they are worth far fewer independent ones."""

_RESCALING = 0.25
FEW_SOURCES = 10
"""With fewer, their differences say little, so every direction is made freer."""


@dataclass(frozen=True)
class GaussianPrior:
    """Coefficients are ``mean + root @ u``, and training pays ``½ ‖u‖²`` for the step ``u``.

    Attributes:
        mean: Shape ``(groups, p)``.
        root: A square root of each group's covariance, shape ``(groups, p, p)``.
    """

    mean: np.ndarray
    root: np.ndarray

    def at(self, step: np.ndarray) -> np.ndarray:
        """The coefficients after a step of the mean's size."""
        return self.mean + (self.root @ step.reshape(*self.mean.shape, 1))[..., 0]


def from_scratch(form: LinearForm, inputs: np.ndarray, labels: np.ndarray) -> GaussianPrior:
    """A ridge around the constant model, which is firmer the fewer rows there are to an input."""
    groups, rows, p = inputs.shape
    spreads, means = _spreads(form, labels), form.grouped(labels).mean(axis=1)
    root = np.eye(p) * np.sqrt(rows / (_ROWS_PER_INPUT * _varying(inputs)))[:, None, None]
    root[:, -1] = -inputs.mean(axis=1) * root[:, :1, 0]  # as if the features were centred
    root[:, -1, -1] = _INTERCEPT_SPREADS
    for at in form.seasons:
        if np.linalg.norm(inputs[0, :, at : at + 2].mean(axis=0)) > _PART_OF_A_YEAR:
            root[:, :, at : at + 2] *= _FROZEN
    mean = np.zeros((groups, p))
    mean[:, -1] = np.log(means.clip(min=_SMALLEST_SHARE)) if form.softmax else means
    return GaussianPrior(mean, root * spreads[:, None, None])


def loosened(
    prior: GaussianPrior,
    form: LinearForm,
    inputs: np.ndarray,
    labels: np.ndarray,
    fitted: np.ndarray,
) -> GaussianPrior | None:
    """A ridge as much looser as a first fit shows the noise to be below the labels' spread.

    Without it, a few clean rows would be shrunk as if they were noisy. Many rows need none.
    """
    _, rows, width = inputs.shape
    if form.softmax or rows >= 2 * _ROWS_PER_INPUT * (width + 1):
        return None
    free = _varying(inputs).max() + 1
    if not free < rows < 2 * _ROWS_PER_INPUT * free:
        return None
    misses = form.grouped(form.scores(inputs, fitted)) - form.grouped(labels)
    noise = misses.std(axis=1) * np.sqrt(rows / (rows - free)) / _spreads(form, labels)
    return GaussianPrior(
        prior.mean, prior.root / np.sqrt(noise.clip(_SMALLEST_SHARE, 1))[:, None, None]
    )


def among_sources(
    form: LinearForm, start: np.ndarray, models: np.ndarray, inputs: np.ndarray, labels: np.ndarray
) -> GaussianPrior:
    """Around ``start``, free in the directions in which the sources' ``models`` differ.

    If stores that open on Sundays also open on holidays, four Sundays teach a model about holidays.
    Where all sources agree, as on the effect of the weather, a few rows cannot move it. One
    imagined further source differs in size, and in every direction by as much as ``start`` misses.
    """
    deviations = (models - models.mean(axis=0)).transpose(1, 0, 2)
    scatter = deviations.transpose(0, 2, 1) @ deviations
    scatter += _RESCALING * start[:, :, None] * start[:, None, :]
    misses = form.grouped(form.scores(inputs, start)) - form.grouped(labels)
    squares = np.full(form.groups, _LOGIT_MISS**2) if form.softmax else np.square(misses).mean(1)
    floor = (1 + FEW_SOURCES / len(models)) * squares
    floor += 1e-10 * np.einsum("gii->g", scatter) + 1e-100  # positive definite despite rounding
    scatter += floor[:, None, None] * np.eye(start.shape[1])
    return GaussianPrior(start, np.linalg.cholesky(scatter / (_FIRMNESS * (len(models) + 1))))


def _varying(inputs: np.ndarray) -> np.ndarray:
    return np.asarray((inputs != inputs[:, :1]).any(axis=1).sum(axis=1).clip(min=1))


def _spreads(form: LinearForm, labels: np.ndarray) -> np.ndarray:
    """How much each group's scores can be expected to vary, above 0."""
    if form.softmax:
        return np.full(form.groups, _LOGIT_SPREAD)
    return np.maximum(
        form.grouped(labels).std(axis=1), _SMALLEST_SHARE * np.abs(labels).mean() or 1
    )
