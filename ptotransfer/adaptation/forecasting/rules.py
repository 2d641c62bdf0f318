"""Two plain uses of recent rows: the planner's seasonal rule, and a level for a fixed model."""

from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import ndtri

from ptotransfer.adaptation.forecasting.series import (
    KEPT_ROWS,
    Calendar,
    Series,
    check_lead_time,
    rows_known,
)
from ptotransfer.problems.base import DecisionProblem
from ptotransfer.problems.newsvendor import Newsvendor

if TYPE_CHECKING:
    from ptotransfer.tables.spacing import Spacing

_SEASONS_AVERAGED = 4
_USUAL_VARIATION = 0.178
"""Stands in until a weekday has been seen twice. It adds 15% at a critical ratio of 0.8."""

_HALF_LIFE, _ROWS_OF_NO_CHANGE = 7.0, 4.0
_MOST_SURPRISE = 3.0


def critical_ratios(problem: DecisionProblem, context: Any) -> np.ndarray | None:
    """The quantile of demand that a newsvendor orders, shape ``(n or 1, outputs or 1)``."""
    if type(problem) is not Newsvendor:  # a subclass may have another objective
        return None
    return problem.critical_ratio(context or None).cpu().numpy()


def seasonal_rule(
    known: Series,
    dates: np.ndarray,
    problem: DecisionProblem,
    spacing: "Spacing",
    lead_time: int = 1,
    context: Any = None,
) -> np.ndarray:
    """What a planner would predict for ``dates`` with a spreadsheet, shape ``(n, outputs)``.

    It is the mean of the last four same weekdays: same hours for hourly rows, and simply the last
    four for weekly and monthly ones. A newsvendor multiplies that by a safety factor, the critical
    quantile of the seen labels over their weekday's mean. With no row known, it is 0.
    """
    check_lead_time(lead_time)
    known = known.chronological()
    predictions = np.zeros((len(dates), known.labels.shape[1]))
    if not len(known):
        return predictions
    calendar = Calendar.of(spacing, known.dates[0])
    season = calendar.season if calendar.week > 1 else 1
    periods, wanted = calendar.periods(known.dates), calendar.periods(dates)
    if (ratios := critical_ratios(problem, context)) is not None:
        ratios = np.broadcast_to(ratios, predictions.shape)
    stops = rows_known(periods, wanted, lead_time)
    for stop in np.unique(stops[stops > 0]):
        seen, rows = slice(max(stop - KEPT_ROWS, 0), stop), np.flatnonzero(stops == stop)
        labels, phases = known.labels[seen], periods[seen] % season
        for row in rows:
            same = labels[phases == wanted[row] % season]
            predictions[row] = (same[-_SEASONS_AVERAGED:] if len(same) else labels).mean(axis=0)
        if ratios is not None:
            for output, column in enumerate(labels.T):
                predictions[rows, output] *= _safety_factors(column, phases, ratios[rows, output])
    return predictions


def _safety_factors(labels: np.ndarray, phases: np.ndarray, ratios: np.ndarray) -> np.ndarray:
    counts = np.bincount(phases)[phases]
    means = np.bincount(phases, labels)[phases] / counts
    if not (usable := (counts > 1) & (means > 0)).any():
        return np.asarray(1 + _USUAL_VARIATION * ndtri(ratios))
    return np.quantile(labels[usable] / means[usable], ratios)


def track_level(
    known: Series,
    fitted: np.ndarray,
    trained_until: np.datetime64 | None,
    dates: np.ndarray,
    spacing: "Spacing",
    lead_time: int = 1,
) -> np.ndarray:
    """Factors for a fixed model's predictions on ``dates``, from the rows since its training.

    A factor is the labels' recent share of the model's predictions, over that share in training,
    so a newsvendor keeps its safety margin. It is exactly 1 until a fresh row is known.

    Args:
        known: The target's training rows and later ones.
        fitted: The model's predictions for those rows, shape ``(rows, outputs)``.
        trained_until: The date of the last training row, or ``None`` if there was none.
        dates: The dates to be predicted.
        spacing: The length of a period.
        lead_time: How many periods before its date each order is placed.
    """
    check_lead_time(lead_time)
    factors = np.ones((len(dates), known.labels.shape[1]))
    if not len(known):
        return factors
    order = np.argsort(known.dates, kind="stable")
    known, fitted = known.take(order), np.abs(fitted[order])
    calendar = Calendar.of(spacing, known.dates[0])
    periods, labels = calendar.periods(known.dates), np.abs(known.labels)
    trained = 0 if trained_until is None else int(np.sum(known.dates <= trained_until))
    # One imagined row that was just as predicted steadies a short or an idle training period.
    usual = fitted[: max(trained, 1)].mean(axis=0) + 1e-12
    share = (labels[:trained].sum(axis=0) + usual) / (fitted[:trained].sum(axis=0) + usual)
    expected = share * fitted
    labels = np.where(known.censored, np.maximum(labels, expected), labels)
    labels = np.minimum(labels, _MOST_SURPRISE * np.maximum(expected, usual))
    pace = max(calendar.week / 7, 1)
    steady = _ROWS_OF_NO_CHANGE * pace * share * usual
    stops = rows_known(periods, calendar.periods(dates), lead_time)
    for stop in np.unique(stops[stops > trained]):
        fresh = slice(max(stop - KEPT_ROWS, trained), stop)
        weights = 0.5 ** ((periods[stop - 1] - periods[fresh]) / (_HALF_LIFE * pace))
        factors[stops == stop] = (weights @ labels[fresh] + steady) / (
            weights @ expected[fresh] + steady
        )
    return factors
