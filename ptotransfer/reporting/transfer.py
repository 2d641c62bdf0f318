"""The result of a transfer in words and tables."""

import re
from typing import TYPE_CHECKING

from ptotransfer.reporting import text
from ptotransfer.reporting.columns import describe_columns

if TYPE_CHECKING:
    from ptotransfer.adaptation.report import Report
    from ptotransfer.adaptation.result import Transfer

STRATEGY_NAMES = {
    "forecaster": "forecaster trained on the sources",
    "blend": "blend of sources, fine-tuned",
    "weighted": "weighted sources with the target",
    "ranked_tuned": "first-ranked source, fine-tuned",
    "validated_tuned": "best-validated source, fine-tuned",
    "pooled": "all sources pooled with the target",
    "target_alone": "target alone",
    "seasonal_rule": "seasonal rule",
}
_SOURCES_NAMED = 5
_ALIKE_SHOWN = 2
_PARTICULARS = re.compile(r"^\S+ [^:]+:|'[^']*'|\d[\d,.:-]*")
"""A note's subject, names, numbers and dates. Notes that differ only in those are alike."""

Grid = tuple[list[tuple[object, ...]], list[str]]
"""A table's rows and its header."""


def describe_all(result: "Transfer") -> str:
    """The columns' uses, then one target in full or a line for each of several."""
    parts = [describe_columns(result.bundle.encoding, scale_labels=result.scale_labels)]
    if len(result.reports) == 1:
        parts.append(describe(result.report))
    else:
        parts.append(text.table(*targets_table(result), left=(0, 2, 3, 4)))
        notes = _abridged(shared_notes(result))
        sentences = (overall(result), method(*result.reports.values()), *notes)
        parts += map(text.paragraph, filter(None, sentences))
    return "\n\n".join([*parts, *map(text.paragraph, failures(result))])


def describe(report: "Report") -> str:
    """One target's comparison, verdict and notes."""
    if not report.costs:
        sentences = (introduction(report), report.verdict, *report.notes)
        return "\n\n".join(map(text.paragraph, sentences))
    findings = (method(report), report.verdict, effects(report), choice(report), *report.notes)
    return "\n\n".join(
        [
            text.paragraph(introduction(report)),
            text.table(*strategies_table(report), left=(0, 1)),
            *map(text.paragraph, filter(None, findings)),
        ]
    )


def introduction(report: "Report") -> str:
    """The target's size, its best sources, and what else its decisions rest on."""
    count = 0 if report.rows is None else len(report.rows)
    sentences = [
        f"The target, {report.kind} {report.target}, has {text.counted(count, report.unit)}."
    ]
    if not count:
        sentences = [f"The target is {report.kind} {report.target}."]
    if report.selection:
        scores = report.selection.evidence.scores
        leaders = ", ".join([*scores.to_dict()][:_SOURCES_NAMED])
        ranked = text.counted(len(scores.sources), "source")
        sentences.append(f"Of {ranked} ranked by {scores.by}, the best are {leaders}.")
    return " ".join(filter(None, (*sentences, report.basis)))


def strategies_table(report: "Report") -> Grid:
    """Each strategy's costs and, for a newsvendor, its service level, waste and lost sales."""
    outcomes = report.outcomes
    orders = outcomes[report.chosen].service_level is not None
    lines: list[tuple[object, ...]] = []
    for name in filter(outcomes.__contains__, STRATEGY_NAMES):
        found, mark = outcomes[name], "*" if name == report.chosen else ""
        line = (mark, STRATEGY_NAMES[name], found.cost, float(report.check.costs[name].mean()))
        units = (text.percent(found.service_level), found.waste, found.lost_sales)
        lines.append((*line, *units) if orders else line)
    header = ["", "strategy", "cross-validated", _checked_rows(report)]
    return lines, [*header, "service", "waste", "lost sales"] if orders else header


def targets_table(result: "Transfer") -> Grid:
    """A line for each target and, for a newsvendor, its service level, waste and lost sales."""
    outcomes = [report.outcomes.get(report.chosen) for report in result.reports.values()]
    orders = any(found and found.service_level is not None for found in outcomes)
    lines: list[tuple[object, ...]] = []
    for (name, report), found in zip(result.reports.items(), outcomes, strict=True):
        count = 0 if report.rows is None else len(report.rows)
        line = (name, count, report.chosen, next(iter(report.sources), None))
        costs = (
            ("unchecked", *[None] * 5)
            if found is None
            else (
                report.helps,
                found.cost,
                found.saved,
                text.percent(found.service_level),
                found.waste,
                found.lost_sales,
            )
        )
        lines.append((*line, *costs[: None if orders else 3]))
    kind, unit = result.report.kind, result.report.unit
    header = [kind, f"{unit}s", "strategy", "first source", "helps", "cost", "saved"]
    return lines, [*header, "service", "waste", "lost sales"] if orders else header


def overall(result: "Transfer") -> str:
    """What the checked targets save together."""
    found = [r.outcomes[r.chosen] for r in result.reports.values() if r.costs]
    if not found:
        return "No target has enough rows to check its model on."
    cost, saved = sum(each.cost for each in found), sum(each.saved or 0.0 for each in found)
    clear = sum(report.helps == "yes" for report in result.reports.values())
    return (
        f"Over the {text.counted(len(found), 'target')} that could be checked, the chosen models "
        f"cost {_change(cost, cost + saved, 'the best plain alternative of each')}: "
        f"{text.number(cost)} against {text.number(cost + saved)} for one {result.report.unit} of "
        f"every target. The saving is more than chance for {clear or 'none'} of them."
    )


def shared_notes(result: "Transfer") -> list[str]:
    """Every target's notes and basis, each said once."""
    said = []
    for report in result.reports.values():
        if report.basis and not report.costs:
            said.append(f"{report.kind.capitalize()} {report.target}: {report.basis}")
        said += report.notes
    return list(dict.fromkeys(said))


def _abridged(notes: list[str]) -> list[str]:
    """The first few notes of each kind, and a count of the others."""
    kinds: dict[str, list[str]] = {}
    for note in notes:
        kinds.setdefault(_PARTICULARS.sub("", note), []).append(note)
    for alike in kinds.values():
        if (more := len(alike) - _ALIKE_SHOWN) > 1:
            last = f"{alike[_ALIKE_SHOWN - 1]} The HTML report has {more:,} more notes like this."
            alike[_ALIKE_SHOWN - 1 :] = [last]
    return [note for alike in kinds.values() for note in alike]


def failures(result: "Transfer") -> list[str]:
    """Why each target that failed has no model."""
    return [f"No model for {name!r}: {why}" for name, why in result.failures.items()]


def method(*reports: "Report") -> str | None:
    """What the costs are, if any of these targets has costs."""
    if (report := next((each for each in reports if each.costs), None)) is None:
        return None
    parts = "runs of dates" if report.check.start else "random parts"
    return (
        f"A cost is the mean loss per {report.unit} against the best decision in hindsight, in the "
        "problem's units, on rows of the target that had no part in ranking or training. "
        f"Cross-validation holds out 4 {parts} in turn."
    )


def verdict(report: "Report") -> str:
    """A sentence or two on whether the chosen model beats the best plain alternative."""
    if report.alternative is None:
        return "Nothing could be checked: that takes 4 or more rows with labels."
    if report.chosen == report.alternative:
        return "Transfer does not help here: the target's own rows give the best model."
    plain = f"the {STRATEGY_NAMES[report.alternative]}"
    overall, latest = (
        _change(costs[report.chosen].mean(), costs[report.alternative].mean(), plain)
        for costs in (report.costs, report.check.costs)
    )
    measured = (
        f"in cross-validation, the chosen model costs {overall}, the best way to decide without "
        f"sources. On the {_checked_rows(report)} it costs {latest}."
    )
    if report.helps == "yes":
        return f"Transfer helps: {measured}"
    if report.helps == "unclear":
        return f"Transfer may help: {measured} The saving could be chance."
    return f"Transfer does not help here, as far as these rows show: {measured}"


def effects(report: "Report") -> str | None:
    """The chosen orders beside the best plain alternative's, in money and units."""
    if report.alternative in (None, report.chosen):
        return None
    ours, plain = (report.outcomes[name] for name in (report.chosen, str(report.alternative)))
    if ours.service_level is None or ours.saved is None:
        return None
    money = f"{'saves' if ours.saved >= 0 else 'loses'} {text.number(abs(ours.saved))}"
    return (
        f"Over all the rows it {money} per {report.unit}. The orders meet all the demand "
        f"{text.percent(ours.service_level)} of the time (the service level), against "
        f"{text.percent(plain.service_level)}. Waste and lost sales are units per {report.unit}."
    )


def choice(report: "Report") -> str:
    """Why the marked strategy was chosen, and its sources."""
    sentences = ["* Chosen, and trained again on all the target's rows."]
    if report.chosen == "forecaster":
        sentences = ["* Chosen, since it was tested on far more rows, of sources that it left out."]
    trained = [costs.mean() for name, costs in report.costs.items() if name != "seasonal_rule"]
    forced = report.chosen == "forecaster" and report.learner == "boosted"
    if not forced and report.costs[report.chosen].mean() > min(trained):
        sentences.append("No strategy is clearly cheaper on so few rows.")
    shares = [f"{name} ({text.percent(share)})" for name, share in report.sources.items()]
    if shares:
        rest = f" and {len(shares) - _SOURCES_NAMED:,} more" if shares[_SOURCES_NAMED:] else ""
        whose = "The linear blend's" if report.chosen == "forecaster" else "Its"
        sentences.append(f"{whose} sources: {', '.join(shares[:_SOURCES_NAMED])}{rest}.")
    return " ".join(sentences)


def _checked_rows(report: "Report") -> str:
    count = len(report.check.costs[report.chosen])
    counted = text.counted(count, report.unit) if count > 1 else report.unit
    return f"latest {counted}" if report.check.start else f"{counted} drawn at random"


def _change(cost: float, other: float, name: str) -> str:
    if other == 0 or abs(cost / other - 1) < 0.005:
        return f"{text.number(cost)} against {text.number(other)} for {name}"
    return f"{text.percent(abs(cost / other - 1))} {'less' if cost < other else 'more'} than {name}"
