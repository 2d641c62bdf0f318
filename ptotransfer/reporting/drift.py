"""What `drift` found, as text."""

from typing import TYPE_CHECKING

from ptotransfer.reporting.text import MISSING, number, paragraph, percent, table

if TYPE_CHECKING:
    from ptotransfer.experiments.drift.result import ColumnShift, DriftReport, DriftWindow

_MOST_WINDOWS = 20
_MOST_NAMED = 3
_MARKED_RISE = 1.5


def drift_text(report: "DriftReport") -> str:
    """The reference, a row for each of the latest windows, the verdict and any notes."""
    first, last = report.reference[0].start, report.reference[-1].end
    unit = "dates" if isinstance(first, str) else "rows"
    opening = (
        f"The reference runs from {'' if unit == 'dates' else 'row '}{first} to {last}, with a "
        f"mean regret of {number(report.reference_regret)}. A window has {report.window:,} {unit}, "
        f"and with no shift at most {percent(report.false_alarm_rate)} of windows raise an alarm."
    )
    if len(report.windows) > _MOST_WINDOWS:
        opening += f" These are the last {_MOST_WINDOWS} of {len(report.windows):,}."
    rows = [
        (
            f"{window.start} to {window.end}",
            window.regret,
            window.estimated_regret,
            "ALARM" if window.alarm else MISSING,
            window.shift,
            ", ".join(each.column for each in window.columns[:_MOST_NAMED]),
        )
        for window in report.windows[-_MOST_WINDOWS:]
    ]
    header = ("window", "regret", "estimated", "alarm", "shift", "columns that moved")
    shown = table(rows, header, left=(0, 3, 4, 5))
    ending = map(paragraph, (f"{headline(report)} {_explanation(report)}", *report.notes))
    return "\n\n".join([paragraph(opening), shown, *ending])


def headline(report: "DriftReport") -> str:
    """The answer to "do I need to retrain?", in a few words."""
    if not report.alarm:
        latest = report.deciding
        if (
            latest.test == "regret"
            and (latest.regret or 0) > _MARKED_RISE * report.reference_regret
        ):
            return "No alarm yet, but regret is up."
        return "No need to retrain."
    certain = report.deciding.test == "regret" or report.deciding.shift == "labels"
    return "Retrain." if certain else "Check the data, or retrain."


def _explanation(report: "DriftReport") -> str:
    window = report.deciding
    when = f"From {'' if isinstance(window.start, str) else 'row '}{window.start} to {window.end}"
    if window.test == "regret":
        figure = f"regret was {number(window.regret)}"
    elif window.test == "both":
        figure = f"regret was {number(window.regret)} on the {window.labelled:,} rows with labels"
    else:
        estimate = number(window.estimated_regret)
        figure = f"too few rows have labels, and the estimated regret is {estimate}"
    sentences = [f"{when}, {figure}, against {number(report.reference_regret)} in the reference."]
    if window.domains:
        sentences.append(f"It rose most in {', '.join(window.domains)}.")
    return " ".join([*sentences, *_causes(window)])


def _causes(window: "DriftWindow") -> list[str]:
    moved = {
        matters: "; ".join(
            [_move(c) for c in window.columns if c.changes_decisions == matters][:_MOST_NAMED]
        )
        for matters in (True, False)
    }
    causes = []
    if window.shift == "labels":
        causes.append("No shift in the features explains that, so the labels have changed.")
    if moved[True]:
        causes.append(f"What moved, and changes decisions: {moved[True]}.")
    elif window.shift == "decisions" and window.new_dates:
        causes.append("The decisions have moved with the calendar, to dates the reference lacks.")
    elif window.shift == "decisions":
        causes.append("The decisions have moved, though no single column accounts for it.")
    if moved[False]:
        causes.append(f"What moved, and hardly changes decisions: {moved[False]}.")
    return causes


def _move(shift: "ColumnShift") -> str:
    if shift.mean is None or shift.reference_mean is None:
        return shift.column
    move = f"a mean of {number(shift.reference_mean)} to {number(shift.mean)}"
    was, now = shift.reference_spread or 0.0, shift.spread or 0.0
    if abs(now - was) > abs(shift.mean - shift.reference_mean):
        move = f"a standard deviation of {number(was)} to {number(now)} (and {move})"
    return f"{shift.column}, from {move}"
