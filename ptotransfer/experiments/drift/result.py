"""What `drift` returns."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from ptotransfer.files import plain

FORMAT = 1

Shift = Literal["none", "harmless", "decisions", "labels"]


@dataclass(frozen=True)
class ColumnShift:
    """A column whose values in a window are unlike those in any block of the reference.

    Attributes:
        column: Its name.
        size: How far its values have moved, in the reference's standard deviations.
        effect: By how much that changes the decisions' objective, on average. Context has none.
        changes_decisions: Whether the effect is over a quarter of the reference's regret. Context
            always counts as changing them.
        reference_mean: Its mean in the reference, if it is one number a row or item.
        mean: Its mean in the window.
        reference_spread: Its standard deviation in the reference, if it has a mean.
        spread: Its standard deviation in the window.
    """

    column: str
    size: float
    effect: float | None
    changes_decisions: bool
    reference_mean: float | None
    mean: float | None
    reference_spread: float | None = None
    spread: float | None = None


@dataclass(frozen=True)
class DriftWindow:
    """One later window. Regrets are means over its instances, in the objective's units.

    Attributes:
        start: Its first date, or the number of its first row.
        end: Its last.
        instances: How many it has.
        labelled: How many of them have labels.
        alarm: Whether the model needs attention.
        shift: ``"none"``; ``"harmless"`` if columns moved and decisions did not; ``"decisions"``
            if the shift changes decisions; ``"labels"`` if regret rose with no such shift.
        test: What the alarm rests on: ``"regret"`` if half the rows have labels, ``"decisions"``
            if fewer than ten do, and otherwise ``"both"``.
        p_value: How often that test gives so high a figure with no shift.
        regret: On the labelled rows, if there are any.
        estimated_regret: What the features alone lead one to expect.
        estimated_low: With ``estimated_high``, its 90% interval.
        estimated_high: The upper end.
        uncovered: The share of rows that are unlike every row of the reference.
        error_shift: With labels, how far the prediction errors have moved. The limit is 1.
        decision_shift: How far the decisions have moved. The limit is 1.
        columns: Those that have moved, the most consequential first. A date is never one.
        domains: After an alarm for regret, the domains in which it rose most, if there are several.
        new_dates: Whether the model reads dates, and the reference has none like these.
    """

    start: str | int
    end: str | int
    instances: int
    labelled: int
    alarm: bool
    shift: Shift
    test: Literal["regret", "both", "decisions"]
    p_value: float
    regret: float | None
    estimated_regret: float
    estimated_low: float
    estimated_high: float
    uncovered: float
    error_shift: float | None
    decision_shift: float
    columns: tuple[ColumnShift, ...]
    domains: tuple[str, ...] = ()
    new_dates: bool = False


@dataclass(frozen=True)
class ReferenceBlock:
    """One window of the reference, with its figures as in a `DriftWindow`."""

    start: str | int
    end: str | int
    regret: float
    error_shift: float
    decision_shift: float


@dataclass(frozen=True)
class DriftReport:
    """Later windows against a reference period. ``print`` it for a table and a verdict.

    Attributes:
        windows: From earliest to latest.
        reference: The reference's own blocks.
        reference_regret: The mean regret there.
        regret_limit: The mean regret above which a window raises an alarm, whatever its errors.
        window: How many dates, or rows, a window has.
        false_alarm_rate: The share of windows that raise an alarm with no shift.
        notes: Sentences on anything that the reader should know.
    """

    windows: tuple[DriftWindow, ...]
    reference: tuple[ReferenceBlock, ...]
    reference_regret: float
    regret_limit: float
    window: int
    false_alarm_rate: float
    notes: tuple[str, ...] = ()

    @property
    def deciding(self) -> DriftWindow:
        """The window that gives the verdict: the latest, or the latest with labels if it alarms.

        Labels often lag, and a change in them alone shows in no window that lacks them.
        """
        for tests in (("regret",), ("regret", "both")):  # a few labels cannot lift an alarm
            labelled = [window for window in self.windows if window.test in tests]
            if labelled and labelled[-1].alarm:
                return labelled[-1]
        return self.windows[-1]

    @property
    def alarm(self) -> bool:
        """Whether the latest window raises an alarm, or the latest one that has labels does."""
        return self.deciding.alarm

    def to_dict(self) -> dict[str, Any]:
        """Everything, with ``alarm``, as plain data."""
        return dict(plain({"format": FORMAT, "alarm": self.alarm, **asdict(self)}))

    def to_frame(self) -> pd.DataFrame:
        """A row for each later window, with the names of the columns that moved."""
        names = [", ".join(each.column for each in window.columns) for window in self.windows]
        return pd.DataFrame(map(vars, self.windows)).assign(columns=names)

    def plot(self, path: str | Path) -> None:
        """Draw the timeline to a PNG, SVG or PDF file."""
        from ptotransfer.reporting.drift_timeline import draw_timeline
        from ptotransfer.reporting.style import save_figure

        save_figure(draw_timeline(self), path)

    def __str__(self) -> str:
        from ptotransfer.reporting.drift import drift_text

        return drift_text(self)
