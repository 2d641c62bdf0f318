"""What `drift` found, as one picture: regret, decisions and columns over time."""

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib import dates
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure

from ptotransfer.reporting.drift import headline
from ptotransfer.reporting.run.decisions import finish
from ptotransfer.reporting.style import BLUE, GRAY, GREEN, INK, ORANGE, PINK, RED, figure
from ptotransfer.reporting.text import short_name

if TYPE_CHECKING:
    from ptotransfer.experiments.drift.result import DriftReport

_MOST_COLUMNS = 8


def draw_timeline(report: "DriftReport") -> Figure:
    """A panel for regret, one for errors and decisions, and a row for each column that moved."""
    counts = Counter(each.column for window in report.windows for each in window.columns)
    names = [name for name, _ in counts.most_common(_MOST_COLUMNS)]
    heights = [2.6, 1.5, *([0.25 + 0.22 * len(names)] if names else [])]
    with figure(9.0, 1.7 + sum(heights)) as drawn:
        panels = drawn.subplots(len(heights), sharex=True, height_ratios=heights)
        _regrets(panels[0], report)
        _shifts(panels[1], report)
        if names:
            _columns(panels[2], report, names)
        for axes in panels:
            _shade(axes, report.reference[0].start, report.reference[-1].end, GRAY, "reference")
            for window in (each for each in report.windows if each.alarm):
                _shade(axes, window.start, window.end, RED, "alarm")
        if isinstance(report.windows[0].start, str):
            locator = dates.AutoDateLocator()
            panels[-1].xaxis.set(
                major_locator=locator, major_formatter=dates.ConciseDateFormatter(locator)
            )
        else:
            panels[-1].set_xlabel("row")
        alarms = sum(window.alarm for window in report.windows)
        finish(drawn, f"{headline(report)} Alarms in {alarms} of {len(report.windows)} windows.")
    return drawn


def _regrets(axes: Any, report: "DriftReport") -> None:
    low, high = (_values(report.windows, f"estimated_{end}") for end in ("low", "high"))
    middles, estimates = _middles(report.windows), _values(report.windows, "estimated_regret")
    axes.vlines(middles, low, high, color=BLUE, alpha=0.3, lw=4)
    axes.plot(middles, estimates, "_", color=BLUE, ms=9, mew=2, label="estimate, 90% interval")
    _curve(axes, report, "regret", INK, "regret")
    _limit(axes, report.regret_limit, "Mean regret")


def _shifts(axes: Any, report: "DriftReport") -> None:
    _curve(axes, report, "error_shift", PINK, "errors")
    _curve(axes, report, "decision_shift", GREEN, "decisions")
    _limit(axes, 1.0, "How far the prediction errors and the decisions have moved")


def _curve(axes: Any, report: "DriftReport", key: str, color: str, label: str) -> None:
    for part in (report.reference, report.windows):
        axes.plot(_middles(part), _values(part, key), ".-", color=color, lw=1.2, label=label)


def _limit(axes: Any, limit: float, title: str) -> None:
    axes.axhline(limit, color=RED, ls="--", lw=1, label="limit")
    axes.set(title=title, ylim=(0, 1.08 * max(axes.dataLim.y1, limit) or 1))


def _columns(axes: Any, report: "DriftReport", names: Sequence[str]) -> None:
    for window in report.windows:
        start, stop = _places([window.start, window.end])
        for shift in (each for each in window.columns if each.column in names):
            color, label = (
                (ORANGE, "changes decisions") if shift.changes_decisions else (GRAY, "harmless")
            )
            axes.barh(
                names.index(shift.column), stop - start or 1, 0.6, start, color=color, label=label
            )
    axes.set_yticks(range(len(names)), [short_name(name) for name in names])
    axes.set(title="Columns that moved", ylim=(len(names) - 0.4, -0.6))
    axes.use_sticky_edges = False


def _shade(axes: Any, start: Any, end: Any, color: str, label: str) -> None:
    # Opaque, since the last window may overlap the one before.
    pale = 0.87 + 0.13 * np.array(to_rgb(color))
    axes.axvspan(*_places([start, end]), facecolor=pale, edgecolor=pale, label=label, zorder=0)


def _values(windows: Sequence[Any], key: str) -> np.ndarray:
    return np.array([getattr(window, key) for window in windows], dtype=float)


def _middles(windows: Sequence[Any]) -> np.ndarray:
    return np.array([_places([window.start, window.end]).mean() for window in windows])


def _places(times: Sequence[Any]) -> np.ndarray:
    """Where dates, or rows' numbers, lie along the axis."""
    dated = isinstance(times[0], str)
    return np.asarray(dates.date2num(np.array(times, "datetime64[s]")) if dated else times, float)
