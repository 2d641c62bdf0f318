"""A backtest's summary in words and tables."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from ptotransfer.reporting import text
from ptotransfer.reporting.transfer import STRATEGY_NAMES, Grid

Content = Mapping[str, Any]
"""A backtest as plain data, as in ``summary.json``, or one line of its summary."""

DESCRIPTIONS = {
    "transfer": "what transfer chooses",
    **{name: words for name, words in STRATEGY_NAMES.items() if name != "forecaster"},
    "ranked_source": "first-ranked source",
    "validated_source": "best-validated source",
    "distance_source": "nearest by the paper's distance",
    "features_labels_source": "nearest by features and labels",
    "random_source": "a random source",
    "best_source": "best source, in hindsight",
    "full_history": "target's own full history",
}

FEWEST_TARGETS = 5
"""With fewer, resampling them gives an interval that is far too narrow."""

STRATEGIES_KEY = (
    "cost: the mean regret of an instance after the cut, in the problem's units. saving: against "
    "the target alone. lost: how often it cost more than the target alone. × best: cost over that "
    "of the best source. Spearman: how well it orders the sources, from -1 to 1. Apart from "
    "transfer and the seasonal rule, every strategy is a linear model."
)
_COMPARED = ("transfer", "seasonal_rule", "target_alone")


class ExampleOrders(NamedTuple):
    """One case's tested rows, and what some strategies decided for them."""

    target: str
    dates: np.ndarray
    labels: np.ndarray
    decisions: dict[str, np.ndarray]
    products: tuple[str, ...]
    sales: np.ndarray | None = None


def describe(content: Content) -> str:
    """Every strategy for each size of target, then what matters most and the verdicts."""
    parts = [text.paragraph(introduction(content))]
    for rows in content["settings"]["rows"]:
        grid = text.table(*strategies_table(content, rows))
        parts.append(f"Targets of {rows:,} instances\n{grid}")
    parts += [
        text.paragraph(STRATEGIES_KEY),
        f"Against deciding without sources\n{text.table(*plain_table(content), left=(1,))}",
        text.paragraph(plain_key(content)),
        "\n".join(map(text.paragraph, (*content["verdicts"], *notes(content)))),
    ]
    return "\n\n".join(parts)


def introduction(content: Content) -> str:
    """What was tested, and what each decision knew."""
    settings, count = content["settings"], content["targets"]
    knows = "No decision knows a label from after the cut."
    if (lead_time := settings["lead_time"]) is not None:
        before = "the period" if lead_time == 1 else f"{lead_time:,} periods"
        knows = f"Each decision knows its target's labels up to {before} before."
    return (
        f"{text.counted(count, 'target')}, cut at {', '.join(settings['cuts'])}. "
        f"Sources are ranked by {' or '.join(content['by'])}. {knows}"
    )


def plain_table(content: Content) -> Grid:
    """Transfer beside the plain alternatives: money and, for a newsvendor, units."""
    lines = [line for line in content["summary"] if line["strategy"] in _COMPARED]
    header = ["instances", "strategy", "cost", "saved"]
    if lines[0]["service_level"] is not None:
        header += ["service", "waste", "lost sales"]
    cells = [
        (
            *(line["rows"], DESCRIPTIONS[line["strategy"]], line["cost"], line["saved"]),
            *(text.percent(line["service_level"]), line["waste"], line["lost_sales"]),
        )
        for line in lines
    ]
    return [each[: len(header)] for each in cells], header


def plain_key(content: Content) -> str:
    """What the columns of `plain_table` mean."""
    key = "saved: for each instance, against the cheapest way to decide without sources."
    if content["summary"][0]["service_level"] is None:
        return key
    return (
        f"{key} service: the share of orders that met all their demand. Waste and lost sales are "
        "units for each instance."
    )


def strategies_table(content: Content, rows: int) -> Grid:
    """Every strategy's figures for targets of one size."""
    header = ["strategy", "cost", "95% interval", "saving", "95% interval", "lost", "× best"]
    lines = [_strategy_line(line) for line in content["summary"] if line["rows"] == rows]
    return lines, [*header, "Spearman"]


def notes(content: Content) -> list[str]:
    """What was left out, and why there may be no intervals."""
    few = (
        [f"Intervals need {FEWEST_TARGETS} targets."] if content["targets"] < FEWEST_TARGETS else []
    )
    return [*few, *content["notes"]]


def verdict(line: Content) -> str:
    """Whether transfer beats the best plain alternative, from its line of the summary."""
    saving, low, cases = line["plain_saving"], line["plain_saving_low"], line["cases"]
    plain = f"the best plain alternative, the {DESCRIPTIONS[line['alternative']]}"
    lost = f"lost to it in {round(line['plain_lost'] * cases):,} of {cases:,} cases"
    start = f"With {line['rows']:,} instances, transfer"
    if saving is None or saving < 0.005:  # it would be shown as 0%
        return f"{start} does not help: it saved nothing on {plain}, and {lost}."
    helps = "helps" if low is not None and low > 0 else "may help"
    return (
        f"{start} {helps}: it cost {text.percent(saving)} less than {plain}, and {lost}. "
        f"That saves {text.number(line['saved'])} an instance."
    )


def _strategy_line(line: Content) -> tuple[object, ...]:
    low, high = line["saving_low"], line["saving_high"]
    return (
        DESCRIPTIONS[line["strategy"]],
        line["cost"],
        text.interval(line["cost_low"], line["cost_high"]),
        text.percent(line["saving"]),
        text.MISSING if low is None else f"{text.percent(low)} to {text.percent(high)}",
        text.percent(line["lost"]),
        *(None if line[key] is None else f"{line[key]:.2f}" for key in ("ratio", "spearman")),
    )
