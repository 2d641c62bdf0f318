"""A backtest as data, as text and as files."""

from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from typing import Any

import pandas as pd

from ptotransfer.errors import InputError
from ptotransfer.experiments.backtest.run import Backtest
from ptotransfer.experiments.backtest.summary import DESCRIPTIONS, FEWEST_TARGETS, summarize
from ptotransfer.files import atomic_path, plain, to_json
from ptotransfer.jobs.store import MARKER
from ptotransfer.reporting import text
from ptotransfer.reporting.sheets import to_csv

FORMAT = 1
CASES, PLOT, SUMMARY, STORE = "cases.csv", "cost.png", "summary.json", "store"
FILES = (SUMMARY, CASES, PLOT)

_HEADER = (
    "strategy",
    "cost",
    "95% interval",
    "saving",
    "95% interval",
    "lost",
    "× best",
    "Spearman",
)
_KEY = (
    "cost: the mean regret of an instance after the cut, in the problem's units. saving: against "
    "the target alone. lost: how often it cost more than the target alone. × best: cost over that "
    "of the best source. Spearman: how well it orders the sources, from -1 to 1."
)


def check_folder(folder: Path, overwrite: bool) -> None:
    """Refuse to replace earlier output unasked. A run that was cut short needs no flag."""
    unfinished = (folder / STORE / MARKER).exists() and not (folder / SUMMARY).exists()
    taken = [name for name in FILES if (folder / name).exists()]
    if taken and not (overwrite or unfinished):
        raise InputError(
            f"{folder / taken[0]} already exists. Choose another --output, or add --overwrite, "
            "which reuses every case that is still valid."
        )


def to_dict(found: Backtest) -> dict[str, Any]:
    """The settings and each strategy's figures."""
    lines = plain(summarize(found.cases, found.plan.seed).to_dict("records"))
    content = {
        "format": FORMAT,
        "settings": asdict(found.plan),
        "by": list(dict.fromkeys(result["by"] for result in found.trained.values())),
        "targets": found.cases["target"].nunique(),
        "summary": lines,
        "verdicts": [_verdict(line) for line in lines if line["strategy"] == "transfer"],
        "notes": found.notes,
    }
    return dict(plain(content))


def write_files(found: Backtest, content: dict[str, Any], folder: Path) -> None:
    """Write the cases, the plot and the summary. Earlier ones stay until all are whole."""
    from ptotransfer.experiments.backtest.plot import cost_against_rows
    from ptotransfer.reporting.style import render

    files = {
        SUMMARY: f"{to_json(content)}\n".encode(),
        PLOT: render(cost_against_rows(pd.DataFrame(content["summary"]))),
        CASES: to_csv(found.cases).encode(),
    }
    with ExitStack() as pending:  # unwound in reverse, so the summary marks a finished run
        for name, data in files.items():
            pending.enter_context(atomic_path(folder / name)).write_bytes(data)


def to_text(content: dict[str, Any]) -> str:
    """A table for each size of target, and what it means."""
    parts = [
        text.paragraph(
            f"{content['targets']:,} targets, cut at {', '.join(content['settings']['cuts'])}. "
            f"Sources are ranked by {' or '.join(content['by'])}."
        )
    ]
    for rows in content["settings"]["rows"]:
        lines = [_line(line) for line in content["summary"] if line["rows"] == rows]
        parts.append(f"Targets of {rows:,} instances\n{text.table(lines, _HEADER)}")
    few = [f"Intervals need {FEWEST_TARGETS} targets."] * (content["targets"] < FEWEST_TARGETS)
    said = map(text.paragraph, (*content["verdicts"], *few, *content["notes"]))
    return "\n\n".join([*parts, text.paragraph(_KEY), "\n".join(said)])


def _line(line: dict[str, Any]) -> list[object]:
    low, high = line["saving_low"], line["saving_high"]
    return [
        DESCRIPTIONS[line["strategy"]],
        line["cost"],
        text.interval(line["cost_low"], line["cost_high"]),
        text.percent(line["saving"]),
        text.MISSING if low is None else f"{text.percent(low)} to {text.percent(high)}",
        text.percent(line["lost"]),
        *(
            text.MISSING if line[key] is None else f"{line[key]:.2f}"
            for key in ("ratio", "spearman")
        ),
    ]


def _verdict(line: dict[str, Any]) -> str:
    saving, low = line["saving"], line["saving_low"]
    lost = f"lost to it in {round(line['lost'] * line['cases']):,} of {line['cases']:,} cases"
    start = f"With {line['rows']:,} instances, transfer"
    if saving is None or saving < 0.005:  # it would be shown as 0%
        return f"{start} does not help: it saved nothing on the target alone, and {lost}."
    helps = "helps" if low is not None and low > 0 else "may help"
    return (
        f"{start} {helps}: it cost {text.percent(saving)} less than the target alone, and {lost}."
    )
