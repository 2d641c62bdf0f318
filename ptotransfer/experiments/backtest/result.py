"""What `backtest` returns, and the folder that it writes."""

from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from ptotransfer.errors import InputError, option
from ptotransfer.files import atomic_path, plain, to_json
from ptotransfer.jobs.store import MARKER
from ptotransfer.reporting.backtest import words
from ptotransfer.reporting.sheets import to_csv

FORMAT = 1
CASES, PLOT, SUMMARY, STORE = "cases.csv", "cost.png", "summary.json", "store"
FILES = (SUMMARY, CASES, PLOT)


@dataclass(frozen=True, eq=False, kw_only=True)
class BacktestResult:
    """What a backtest found. Print it for the verdict.

    Attributes:
        settings: The cuts, sizes and other settings, with the defaults filled in.
        rules: The ranking rules that were applied, never ``"auto"``.
        cases: A row for each ``cut``, ``target``, number of ``rows`` and ``strategy``: its ``cost``
            after the cut, its ``choice``, a newsvendor's service level, waste and lost sales and,
            for a way of picking one source, the ``spearman`` correlation of its order with the
            sources' true costs.
        summary: A row for each number of ``rows`` and ``strategy``, with intervals.
        notes: Sentences on what was left out.
        computed: How many jobs were run.
        reused: How many came from the store.
        example: The decisions of the median case.
    """

    settings: dict[str, Any]
    rules: list[str]
    cases: pd.DataFrame = field(repr=False)
    summary: pd.DataFrame = field(repr=False)
    notes: tuple[str, ...]
    computed: int
    reused: int
    example: words.ExampleOrders = field(repr=False)

    def to_dict(self) -> dict[str, Any]:
        """The settings, each strategy's figures and the verdicts, as plain data."""
        lines = plain(self.summary.to_dict("records"))
        content = {
            "format": FORMAT,
            "settings": self.settings,
            "by": self.rules,
            "targets": self.cases["target"].nunique(),
            "summary": lines,
            "verdicts": [words.verdict(line) for line in lines if line["strategy"] == "transfer"],
            "notes": self.notes,
        }
        return dict(plain(content))

    def save(self, folder: str | Path) -> None:
        """Write the cases, the plot and the summary. Earlier ones stay until all are whole."""
        from ptotransfer.reporting.backtest.page import cost_figure  # loads matplotlib
        from ptotransfer.reporting.style import render

        files = {
            SUMMARY: f"{to_json(self.to_dict())}\n".encode(),
            PLOT: render(cost_figure(self.summary)),
            CASES: to_csv(self.cases).encode(),
        }
        with ExitStack() as pending:  # unwound in reverse, so the summary marks a finished run
            for name, data in files.items():
                pending.enter_context(atomic_path(Path(folder) / name)).write_bytes(data)

    def save_report(self, path: str | Path) -> None:
        """Write one HTML page, with the median case's orders drawn against its demand."""
        from ptotransfer.reporting.backtest.page import backtest_page

        backtest_page(self.to_dict(), self.example).save(path)

    def __str__(self) -> str:
        return words.describe(self.to_dict())


def check_folder(folder: Path, overwrite: bool) -> None:
    """Refuse to replace earlier output unasked. A run that was cut short needs no flag."""
    unfinished = (folder / STORE / MARKER).exists() and not (folder / SUMMARY).exists()
    taken = [name for name in FILES if (folder / name).exists()]
    if taken and not (overwrite or unfinished):
        raise InputError(
            f"{folder / taken[0]} already exists.",
            argument="output",
            remedy=f"Choose another {option('output')}, or add {option('overwrite', True)}, which "
            "reuses every case that is still valid.",
        )
