"""What the terminal, the figures and the report call things, and the table that they share."""

import math
from typing import Any

import pandas as pd

from ptotransfer.reporting.study.tables import Tables, where
from ptotransfer.reporting.text import MISSING, interval, number

OUTCOMES = {"zero_shot": "zero-shot", "fine_tuned": "after fine-tuning"}

_METHODS = {
    "tuned_without_decisions": "Features and labels, tuned on the outcome",
    "other_seeds_without_decisions": "Features and labels, tuned on other seeds",
    "default_without_decisions": "Features and labels, fixed weights",
    "tuned": "With decisions, tuned on the outcome",
    "other_seeds": "With decisions, tuned on other seeds",
    "default": "With decisions, default weights",
    "validation": "Train on every source, then validate",
    "random": "A random source",
    "target_alone": "The target's rows alone",
    "pooled": "All sources pooled",
    "best": "The best source, in hindsight",
}


def method_name(method: str, tables: Tables) -> str:
    """A method in words. The default rule is named, since it depends on the data."""
    if method == "rule_auto":
        return f"Default rule ({', '.join(tables['runs'].default_rule.dropna().unique())})"
    return _METHODS.get(method) or f"Rule {method.removeprefix('rule_')}"


def heading(problem: str, outcome: str, tables: Tables) -> str:
    """Which regret a table or a panel is about."""
    several = tables["summary"].problem.nunique() > 1
    return f"Target regret {OUTCOMES[outcome]}" + (f", under “{problem}”" if several else "")


def summary_table(part: pd.DataFrame, tables: Tables) -> tuple[list[list[str]], list[str]]:
    """The rows and the columns of one problem's and one outcome's part of the summary."""
    columns: dict[str, Any] = {
        "how a source is chosen": [method_name(method, tables) for method in part.method],
        "R²": part.r2.map(two_places),
        "95%": map(_two_ends, part.r2_low, part.r2_high),
        "published": part.published_r2.map(two_places),
        "Spearman": part.spearman.map(two_places),
        "95% ": map(_two_ends, part.spearman_low, part.spearman_high),
        "regret": part.regret.map(number),
        "95%  ": map(interval, part.regret_low, part.regret_high),
    }
    texts = {name: list(values) for name, values in columns.items()}
    shown = {name: values for name, values in texts.items() if set(values) != {MISSING}}
    rows = [list(row) for row in zip(*shown.values(), strict=True)]
    return rows, [name.strip() for name in shown]


def undefined_note(part: pd.DataFrame, seeds: int) -> str | None:
    """A sentence on the seeds that a part of the summary leaves out of R², if there are any."""
    missing = seeds - int(part.r2_seeds.max())
    if not missing:
        return None
    return (
        f"R² and Spearman are undefined on {missing} of {seeds} seeds, where every source has the "
        "same regret or too few were trained. The rows that need them leave those seeds out."
    )


def verdict(tables: Tables) -> str:
    """The study in a few sentences for each outcome that sets the sources apart."""
    summary, seeds, sentences = tables["summary"], tables["seeds"].seed.nunique(), []
    for outcome in summary.outcome.unique():
        case = {"problem": summary.problem[0], "outcome": outcome}
        part = where(summary, **case)
        r2 = part.set_index("method").r2.map(two_places)
        if outcome == summary.outcome[0] or part.r2_seeds.max() == seeds:
            sentences.append(
                f"Against target regret {OUTCOMES[outcome]}, the distance with tuned weights has "
                f"R² {r2['tuned_without_decisions']} without decisions and {r2['tuned']} with "
                f"them. With nothing tuned, it has {r2['default']}, and the default rule "
                f"{r2['rule_auto']}."
            )
            if backwards := (where(tables["seeds"], **case, method="tuned").spearman < 0).sum():
                sentences.append(
                    f"R² has no sign: on {backwards} of {seeds} seeds, the tuned "
                    "distance with decisions puts the worse sources nearer."
                )
    return " ".join(sentences)


def two_places(value: float) -> str:
    """R² or a correlation."""
    return f"{value:z.2f}" if math.isfinite(value) else MISSING


def _two_ends(low: float, high: float) -> str:
    return f"{two_places(low)} to {two_places(high)}" if math.isfinite(low) else MISSING
