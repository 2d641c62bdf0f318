"""A target's profile and level, learned row by row from what the sources lead us to expect.

This is a Kalman filter, run for many episodes at once. It starts from the nearest sources' profile
and moves most freely in the ways that the sources differ. A gap only lets the drifts fade.
"""

from dataclasses import dataclass

import numpy as np

from ptotransfer.adaptation.forecasting.censoring import hazard
from ptotransfer.adaptation.forecasting.episodes import Episodes
from ptotransfer.adaptation.forecasting.profiles import PERSISTENCE, Profiles

_SURPRISING = 2.5
"""A row that is more standard deviations off than this counts for less, the further off it is."""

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
) -> Tracked:
    """Filter the episodes' compressed ``values``, of which the sources' forecast is ``expected``.

    ``inputs`` are the rows' :func:`state_inputs`.
    """
    past, (count, width, size) = episodes.past, inputs.shape
    own, shared = profiles.variances
    spreads = np.ones((count, size))
    spreads[:, :2], spreads[:, 2], spreads[:, 3] = own[1:], episodes.doubt**2, _LOADING_DOUBT**2
    state, covariance = np.zeros((count, size)), spreads[:, None] * np.eye(size)
    values, surprises = values.copy(), np.zeros((count, width))

    # With the longest histories first, the episodes that have begun are a slice.
    order = np.argsort(-past.seen.sum(axis=1), kind="stable")
    covariance, cuts = covariance[order], episodes.cut[order]
    gaps = np.diff(past.periods, prepend=0)[order]
    for step, begun in enumerate(past.seen.sum(axis=0)):
        if not begun:
            continue
        rows, mean, doubt = order[:begun], state[:begun], covariance[:begun]
        # After the cut nobody tells us the common part, so it is one more thing to be tracked.
        variances = own + (past.periods[rows, step] > cuts[:begun])[:, None] * shared
        fading = PERSISTENCE ** np.abs(gaps[:begun, step, None])
        mean[:, :2] *= fading
        doubt[:, :2] *= fading[:, :, None]
        doubt[:, :, :2] *= fading[:, None]
        doubt[:, [0, 1], [0, 1]] += variances[:, 1:] * (1 - fading**2)

        row = inputs[rows, step]
        gain = (doubt @ row[..., None])[..., 0]
        deviation = np.sqrt(np.einsum("ei,ei->e", gain, row) + variances[:, 0])
        forecast = expected[rows, step] + np.einsum("ei,ei->e", mean, row)
        surprise = (values[rows, step] - forecast) / deviation
        information = np.ones(begun)
        if (capped := past.sold_out[rows, step]).any():  # all we know is that demand was higher
            least = surprise[capped]
            surprise[capped] = hazard(least)
            information[capped] = (surprise[capped] * (surprise[capped] - least)).clip(0, 1)
            values[rows, step] = forecast + deviation * surprise
        trust = _SURPRISING / np.maximum(np.abs(surprise), _SURPRISING)
        gain /= deviation[:, None]
        mean += gain * (trust * surprise)[:, None]
        doubt -= (gain * (trust * information)[:, None])[:, :, None] * gain[:, None]
        surprises[rows, step] = surprise
    back = np.argsort(order)
    return Tracked(state[back], covariance[back], values, surprises)
