"""The `rank` and `distance` commands on tables of growing size, each in a fresh process.

Start-up is much of the time and varies from run to run, so each time is the median of five.
"""

import json
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import ptotransfer as pto
from benchmarks.harness import Row, Usage, run_python

TARGET, TARGET_DAYS = 17, 28
OPTIONS = [
    *("--domain", "store", "--labels", "demand", "--target", TARGET, "--json"),
    *("--problem", "Newsvendor", "--problem.underage", 4, "--problem.overage", 1),
]


def run(quick: bool) -> list[Row]:
    sales = pto.bakery_table().query("product == 101").drop(columns="product")
    if quick:
        sales = sales[sales["date"] >= "2019-03-01"]
    sources, target = sales[sales["store"] != TARGET], sales[sales["store"] == TARGET]
    days, recent = len(target), target.tail(TARGET_DAYS)
    real = f"34 bakery sources of {days:,} days"
    rows, measure = [], partial(median_usage, repeats=1 if quick else 5)
    with tempfile.TemporaryDirectory() as folder:
        for command in ("rank",) if quick else ("rank", "distance"):
            once, tenfold = (
                measure(command, table, recent, Path(folder, "sales.csv"))
                for table in (sources, look_alikes(sources, 340, days))
            )
            rows += [
                Row(f"`{command}`, CSV: {real}, 28-day target", str(once)),
                Row(f"`{command}`, CSV: 340 generated sources", tenfold.against(once)),
            ]
        if not quick:
            whole = measure("rank", sources, target, Path(folder, "sales.csv"))
            million = look_alikes(sources, 1000, 1000)
            vast = measure("rank", million, recent, Path(folder, "sales.parquet"))
            rows += [
                Row(f"`rank`, CSV: {real}, {days:,}-day target", str(whole)),
                Row("`rank`, Parquet: 1,000 generated sources of 1,000 days", str(vast)),
            ]
    return rows


def look_alikes(sources: pd.DataFrame, count: int, days: int) -> pd.DataFrame:
    """Generated stores: the real ones in turn, each at its own size and with fresh noise."""
    rng = np.random.default_rng(0)
    real = [rows.tail(days) for _, rows in sources.groupby("store")]
    table = pd.concat([real[n % len(real)].assign(store=1000 + n) for n in range(count)])
    size = np.repeat(rng.lognormal(0, 0.2, count), days)
    return table.assign(
        demand=rng.poisson(table["demand"] * size),
        temperature=(table["temperature"] + rng.normal(0, 1, len(table))).round(1),
    )


def median_usage(
    command: str, sources: pd.DataFrame, target: pd.DataFrame, path: Path, repeats: int
) -> Usage:
    """Run a command on the table, and check that it answers for every source."""
    table = pd.concat([sources, target])
    (table.to_csv if path.suffix == ".csv" else table.to_parquet)(path, index=False)
    runs = [run_python(["-m", "ptotransfer", command, path, *OPTIONS]) for _ in range(repeats)]
    usage = sorted(runs, key=lambda each: each.seconds)[repeats // 2]
    lines = json.loads(usage.output)["ranking" if command == "rank" else "distances"]
    assert {int(line["source"]) for line in lines} == set(sources["store"])
    return usage
