"""`transfer` on the bakery: one target, twenty, and one more for a library that is built."""

import tempfile
from pathlib import Path

import pandas as pd

import ptotransfer as pto
from benchmarks.harness import Row, Usage, best_time, duration, run_python
from ptotransfer.datasets.bakery import bakery_table

FLAGS = """--domain store --labels demand --scale-labels --overwrite
    --problem Newsvendor --problem.underage 4 --problem.overage 1"""

_TODAY, _OPENED = "2019-03-01", "2019-02-01"


def sales(targets: int, stores: int | None = None) -> tuple[pd.DataFrame, list[int]]:
    """Product 101 in every store, of which some, and first of all 17, have only 28 days."""
    table = bakery_table().drop(columns="weekday").query(f"product == 101 and date < '{_TODAY}'")
    names = [17, *(name for name in table["store"].unique().tolist() if name != 17)][:stores]
    old = table["store"].isin(names[targets:])
    new = table["store"].isin(names[:targets]) & (table["date"] >= _OPENED)
    return table[old | new].drop(columns="product"), names[:targets]


def command(table: pd.DataFrame, flags: str) -> Usage:
    """The command in a fresh process, from a CSV file to a saved bundle."""
    with tempfile.TemporaryDirectory() as folder:
        table.to_csv(Path(folder) / "sales.csv", index=False)
        words = f"-m ptotransfer transfer sales.csv {FLAGS} {flags}".split()
        return run_python(words, folder)


def run(quick: bool) -> list[Row]:
    stores, rows = 5 if quick else None, []
    for learner in () if quick else ("auto", "linear"):
        # Twenty new stores are copies of real ones, so that the 34 sources stay the same.
        table, _ = sales(1)
        latest = table[table["date"] >= _OPENED]
        copied = latest[latest["store"].isin(latest["store"].unique()[:19])]
        many = pd.concat([table, copied.assign(store=copied["store"] + 1000)])
        one, twenty = (
            command(each, f"--new-since {_OPENED} --learner {learner}") for each in (table, many)
        )
        rows.append(Row(f"`transfer --learner {learner}`, 34 sources, 1 target", str(one)))
        rows.append(Row(f"`transfer --learner {learner}`, 20 targets", twenty.against(one)))

    table, (target,) = sales(1, stores)
    for start in ("2018-03-01",) if quick else ("2018-03-01", "2016-01-01"):
        part = table[table["date"] >= start]
        sources, own = part[part["store"] != target], part[part["store"] == target]
        options = {"labels": "demand", "domain": "store", "scale_labels": True}
        library = pto.SourceLibrary(sources, pto.Newsvendor(4, 1), "linear", **options)
        seconds = best_time(lambda library=library, own=own: library.adapt(own), 2 if quick else 5)
        size = f"{sources['store'].nunique()} sources of {sources['date'].nunique():,} days"
        rows.append(Row(f"`adapt` one more target, linear, {size}", duration(seconds)))
    return rows
