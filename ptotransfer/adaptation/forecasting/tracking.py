"""A target's profile and level, learned row by row from what the sources lead us to expect.

This is a Kalman filter, run for many episodes at once. It starts from the nearest sources' profile
and moves most freely in the ways that the sources differ. A gap only lets the drifts fade.
"""

from dataclasses import dataclass

import numpy as np

from ptotransfer.adaptation.forecasting.censoring import hazard
from ptotransfer.adaptation.forecasting.episodes import Episodes
from ptotransfer.adaptation.forecasting.profiles import PERSISTENCE, Profiles

_SURPRISING = 2.0
"""A row that is more standard deviations off than this counts for less, the further off it is."""

_RUN_PACE, _LONG_RUN = 0.3, 1.3
"""Three surprising rows on one side are no outliers: the level has moved, and is learned anew."""

_LOADING_DOUBT = 0.3
"""A domain follows the common part about once, give or take this."""


@dataclass(frozen=True, eq=False)
class Tracked:
    """What the filter makes of each episode's rows, on the compressed scale.

    Attributes:
        state: The two drifts, the level, the common part's loading and the profile's steps.
        covariance: The state's, shape ``(episodes, size, size)``.
        values: The rows, with the expected demand in those that sold out.
        surprises: How far each row was from its forecast, in standard deviations.
    """

    state: np.ndarray
    covariance: np.ndarray
    values: np.ndarray
    surprises: np.ndarray


def state_inputs(
    profiles: Profiles, inputs: np.ndarray, common: np.ndarray, fading: np.ndarray | float = 1.0
) -> np.ndarray:
    """What the state is multiplied by to give a row's departure from the sources' forecast."""
    ones = np.ones((*common.shape, 1))
    drifts = np.broadcast_to(fading, (*common.shape, 2))
    return np.concatenate([drifts, ones, common[..., None], inputs @ profiles.directions], axis=-1)


def track(
    profiles: Profiles,
    episodes: Episodes,
    values: np.ndarray,
    expected: np.ndarray,
    inputs: np.ndarray,
    noise: np.ndarray,
) -> Tracked:
    """Filter the episodes' compressed ``values``, of which the sources' forecast is ``expected``.

    ``inputs`` are the rows' :func:`state_inputs`, and ``noise`` their `noise_factors`.
    """
    past, (count, width, size) = episodes.past, inputs.shape
    own, shared = profiles.variances
    # With the longest histories first and the episodes on the last axis, those that have begun are
    # a slice, and each operation runs along contiguous memory.
    order = np.argsort(-past.seen.sum(axis=1), kind="stable")
    gaps = np.abs(np.diff(past.periods, prepend=0))
    later = past.periods > episodes.cut[:, None]
    values, expected, inputs, noise, gaps, later, sold_out = (
        np.moveaxis(each[order], 0, -1).copy()
        for each in (values, expected, inputs, noise, gaps, later, past.sold_out)
    )
    spreads = np.ones((size, count))
    spreads[:2], spreads[2], spreads[3] = (
        own[1:, None],
        episodes.doubt[order] ** 2,
        _LOADING_DOUBT**2,
    )
    state, covariance = np.zeros((size, count)), spreads * np.eye(size)[..., None]
    surprises, runs = np.zeros((width, count)), np.zeros(count)

    for step, begun in enumerate(past.seen.sum(axis=0)):
        if not begun:
            continue
        now, mean, doubt, run = (
            (step, ..., slice(begun)),
            state[:, :begun],
            covariance[..., :begun],
            runs[:begun],
        )
        # After the cut nobody tells us the common part, so it is one more thing to be tracked.
        variances = own[:, None] + later[now] * shared[:, None]
        variances[0] *= noise[now]
        fading = PERSISTENCE[:, None] ** gaps[now]
        mean[:2] *= fading
        doubt[:2] *= fading[:, None]
        doubt[:, :2] *= fading
        doubt[[0, 1], [0, 1]] += variances[1:] * (1 - fading**2)

        gain = np.einsum("ije,je->ie", doubt, inputs[now])
        deviation = np.sqrt(np.einsum("ie,ie->e", gain, inputs[now]).clip(min=0) + variances[0])
        forecast = expected[now] + np.einsum("ie,ie->e", mean, inputs[now])
        surprise, information = (values[now] - forecast) / deviation, np.ones(begun)
        if (capped := sold_out[now]).any():  # all we know is that demand was higher
            least = surprise[capped]
            surprise[capped] = hazard(least)
            information[capped] = (surprise[capped] * (surprise[capped] - least)).clip(0, 1)
            values[now] = forecast + deviation * surprise
        trust = _SURPRISING / np.maximum(np.abs(surprise), _SURPRISING)
        gain /= deviation
        mean += gain * (trust * surprise)
        doubt -= (gain * (trust * information))[:, None] * gain
        surprises[now] = surprise

        run += _RUN_PACE * (trust * surprise - run)
        moved = np.abs(run) > _LONG_RUN
        doubt[2, 2] += moved * np.square(surprise * deviation) / 2
        run[moved] /= 2
    back = np.argsort(order)
    return Tracked(
        *(np.moveaxis(each, -1, 0)[back] for each in (state, covariance, values, surprises))
    )
