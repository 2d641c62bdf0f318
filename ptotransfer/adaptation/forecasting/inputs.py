"""From episodes to the inputs of the trees and the network, relative to each episode's scale."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from ptotransfer.adaptation.forecasting.episodes import Episodes, Windows, masked_mean
from ptotransfer.adaptation.forecasting.odd_rows import noise_factors
from ptotransfer.adaptation.forecasting.prior import shrunk_mean
from ptotransfer.adaptation.forecasting.profiles import (
    PERSISTENCE,
    Profiles,
    compress,
    design,
    expand,
)
from ptotransfer.adaptation.forecasting.series import Calendar
from ptotransfer.adaptation.forecasting.tracking import state_inputs, track

_LAG_TOLERATED = 0.8
"""Over the root of the rows seen: with 28, a source whose regret is 15% more has 1/e the weight."""

_ROWS_COMPARED = 56
_USUAL_ROWS = 6
"""A domain's noise is taken to be the sources' until it has about this many rows."""


@dataclass(frozen=True, eq=False)
class Settings:
    """What training and every later forecast must agree on.

    Attributes:
        calendar: Numbers the periods.
        columns: The features that are used: all but those that only encode the date.
        ratio: The quantile that is predicted, or ``None`` for the mean.
        lead_time: The one that training has in mind.
        nearness: Whether a target's rows may move weight to the sources that are nearest.
    """

    calendar: Calendar
    columns: np.ndarray
    ratio: float | None
    lead_time: int
    nearness: bool


@dataclass(frozen=True, eq=False)
class Inputs:
    """What is known of each order. Multiply a prediction by ``scale`` for the user's units.

    Attributes:
        columns: For the trees and the network, shape ``(orders, inputs)``.
        scale: About the episode's mean label.
        profile: The prediction of the tracked profile.
        spread: How far the label is likely to be from that.
    """

    columns: np.ndarray
    scale: np.ndarray
    profile: np.ndarray
    spread: np.ndarray


def describe(episodes: Episodes, profiles: Profiles, settings: Settings, output: int) -> Inputs:
    """The inputs for each of the episodes' orders for one output."""
    calendar, ratio = settings.calendar, settings.ratio or 0.5
    past, at = episodes.past, episodes.episode
    rows = past.seen.sum(axis=1)
    scale = shrunk_mean(np.abs(past.sales).sum(axis=1), rows, episodes.guess, episodes.doubt)
    scale += profiles.unit
    values = compress(past.sales / scale[:, None])
    inputs = design(past.features, past.periods, calendar)
    common = profiles.common_at(past.periods, episodes.cut, calendar)

    levels, regrets = _compare_sources(past, values - common, inputs, common, profiles, ratio)
    weights = _source_weights(regrets, rows * settings.nearness, episodes.source_weights)
    effects = weights @ profiles.effects
    start = compress(episodes.guess / scale) - compress(np.ones(1)) + weights @ profiles.intercepts
    start -= profiles.drifts_at(episodes.cut)[:, 1]  # the guess is of the level as it is now
    expected = start[:, None] + (inputs @ effects[..., None])[..., 0] + common
    loadings = state_inputs(profiles, inputs, common)
    factors = noise_factors(profiles.volatility, inputs)
    tracked = track(profiles, episodes, values, expected, loadings, factors)
    steady = expected + (loadings[..., 1:] @ tracked.state[:, 1:, None])[..., 0]
    residuals, demand = tracked.values - steady, expand(tracked.values)

    last = np.where(rows > 0, past.periods[:, -1], episodes.cut)
    ahead = (episodes.periods - last[at]).clip(min=1)
    new_inputs = design(episodes.features, episodes.periods, calendar)
    new_common = profiles.common_at(episodes.periods[:, None], episodes.cut[at], calendar)[:, 0]
    fading = PERSISTENCE ** ahead[:, None]
    new_loadings = state_inputs(profiles, new_inputs, new_common, fading)
    centre = start[at] + _dot(new_inputs, effects[at]) + new_common
    centre += _dot(new_loadings, tracked.state[at])
    total = profiles.variances.sum(axis=0)
    doubt = _dot(new_loadings, (tracked.covariance[at] @ new_loadings[..., None])[..., 0])
    squares = np.square(tracked.surprises).clip(max=9).sum(axis=1)
    unrest = np.sqrt((squares + _USUAL_ROWS) / (rows + _USUAL_ROWS))
    noise = total[0] * noise_factors(profiles.volatility, new_inputs)
    deviation = unrest[at] * np.sqrt(doubt + noise + (1 - fading**2) @ total[1:])
    middle, profile = expand(centre), expand(centre + ndtri(ratio) * deviation)
    spread = (expand(centre + deviation) - expand(centre - deviation)) / 2

    levels = np.where(rows[:, None] > 0, levels, start[:, None]) + ndtri(ratio) * profiles.noise
    decisions = expand(levels[at] + new_inputs @ profiles.effects.T + new_common[:, None])
    nearest = _dot(weights[at], decisions)
    width = episodes.features.shape[1]
    of_episode = [
        np.full(len(rows), output),
        rows,
        np.log(scale),
        episodes.doubt,
        unrest,
        1 / (weights.shape[1] * _dot(weights, weights)),
        _dot(weights, regrets),
        *tracked.state[:, :2].T,
        *tracked.surprises[:, -2:].T,
        *_recent(past, demand, residuals, calendar),
    ]
    of_order = [
        ahead,
        calendar.phase(episodes.periods),
        episodes.periods % calendar.week // calendar.season,
        middle,
        profile,
        spread,
        doubt,
        nearest - profile,
        np.sqrt(_dot(weights[at], np.square(decisions - nearest[:, None]))),
        past.mean(demand)[at] - middle,
        *_same_season(episodes, demand, residuals, middle, calendar),
        _dot(episodes.features - past.mean(past.features)[at], effects[at, :width]),
        # In whole standard deviations: an exact temperature would let a date be learned by heart.
        *episodes.features.round().T,
    ]
    columns = np.column_stack([np.column_stack(of_episode)[at], *of_order]).astype(np.float32)
    return Inputs(columns, scale[at], profile, spread)


def _dot(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return np.einsum("ni,ni->n", left, right)


def _compare_sources(
    past: Windows,
    values: np.ndarray,
    inputs: np.ndarray,
    common: np.ndarray,
    profiles: Profiles,
    ratio: float,
) -> tuple[np.ndarray, np.ndarray]:
    """Each source's level, and then its regret, on each episode's rows: ``(episodes, sources)``.

    This is the distance's decision term: the source is brought to the episode's level, decides for
    the episode's rows, and is scored on their labels. A sold-out row shows no order too large.
    """
    levels = past.mean(values)[:, None] - past.mean(inputs) @ profiles.effects.T
    seen = past.seen.copy()
    seen[:, :-_ROWS_COMPARED] = False
    episode = np.nonzero(seen)[0]
    orders = (levels + ndtri(ratio) * profiles.noise).astype(np.float32)[episode]
    orders += inputs[seen].astype(np.float32) @ profiles.effects.T.astype(np.float32)
    orders += common[seen, None].astype(np.float32)
    short = expand((values + common)[seen, None].astype(np.float32)) - expand(orders)
    overage = (np.where(past.sold_out[seen, None], 0, ratio - 1)).astype(np.float32)
    costs = np.maximum(np.float32(ratio) * short, overage * short)
    counts, regrets = seen.sum(axis=1), np.zeros(levels.shape)
    some = counts > 0
    regrets[some] = np.add.reduceat(costs, (counts.cumsum() - counts)[some]) / counts[some, None]
    return levels, regrets


def _source_weights(
    regrets: np.ndarray, rows: np.ndarray, before: np.ndarray | float
) -> np.ndarray:
    """The weights from ``before``, moved towards the sources of least regret as rows come in."""
    least = regrets.min(axis=1, keepdims=True)
    usual = np.median(regrets, axis=1, keepdims=True)
    lags = (regrets - least) / (np.maximum(least, usual / 2) + 1e-9)
    evidence = np.sqrt(rows.clip(max=_ROWS_COMPARED)) * rows / (rows + 3)
    odds = before * np.exp(-lags * evidence[:, None] / _LAG_TOLERATED)
    return odds / odds.sum(axis=1, keepdims=True)


def _recent(
    past: Windows, demand: np.ndarray, residuals: np.ndarray, calendar: Calendar
) -> list[np.ndarray]:
    """The level lately, the share of idle rows, and the quietest and last parts of the season."""
    age = np.arange(demand.shape[1])[::-1]
    short = max(calendar.season, 4) if calendar.week > 1 else 4
    idle = past.sales == 0
    phases = calendar.phase(past.periods)
    return [
        past.mean(demand, age < short),
        past.mean(demand, age < 3 * short),
        past.mean(residuals, age < short),
        np.sqrt(past.mean(np.square(residuals))),
        past.mean(idle * 1.0),
        np.where(past.seen & ~idle, age, past.seen.sum(axis=1, keepdims=True)).min(axis=1),
        masked_mean(demand, past.seen & (phases == calendar.phases - 1), -1.0),
    ]


def _same_season(
    episodes: Episodes,
    demand: np.ndarray,
    residuals: np.ndarray,
    middle: np.ndarray,
    calendar: Calendar,
) -> list[np.ndarray]:
    """What the same weekday (or hour, or month) was like, against the profile's ``middle``."""
    past, at = episodes.past, episodes.episode
    apart = episodes.periods[:, None] - past.periods[at]
    same = past.seen[at] & (apart % calendar.season == 0)
    rank = same[:, ::-1].cumsum(axis=1)[:, ::-1]
    above, residuals = demand[at] - middle[:, None], residuals[at]
    four = same & (rank <= 4)
    return [
        same.sum(axis=1),
        masked_mean(above, same & (rank == 1)),
        masked_mean(above, four),
        np.where(four.any(axis=1), np.where(four, above, -np.inf).max(axis=1), 0.0),
        masked_mean(residuals, same & (rank == 1)),
        masked_mean(residuals, four),
        np.sqrt(masked_mean(np.square(residuals), same)),
        masked_mean((past.sales == 0)[at] * 1.0, same, -1.0),
    ]
