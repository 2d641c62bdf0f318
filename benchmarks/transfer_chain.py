"""`transfer` on 1,000 generated stores of 900 days, 50 of them new, and on ten times as many."""

import numpy as np
import pandas as pd

from benchmarks.harness import Row
from benchmarks.transfer import command

DAYS, NEW_DAYS = 900, 28


def chain(stores: int, targets: int, days: int = DAYS) -> tuple[pd.DataFrame, str]:
    """Generated daily sales, and the date on which the last ``targets`` stores open.

    A store has its own size, weekly pattern, response to promotions and drifting level.
    """
    rng, dates = np.random.default_rng(0), pd.date_range("2021-01-04", periods=days)
    year = np.sin(2 * np.pi * np.arange(days) / 365.25)
    weeks = rng.normal(0, 0.3, (8, 7))[rng.integers(8, size=stores)]
    weeks += rng.normal(0, 0.05, (stores, 7))
    promoted = rng.random((stores, days)) < 0.1
    temperature = 10 + 9 * year + rng.normal(0, 3, (stores, days))
    logs = rng.normal(4.5, 0.7, (stores, 1)) + weeks[:, dates.day_of_week] + 0.1 * year
    logs += rng.normal(0.3, 0.1, (stores, 1)) * promoted - 0.005 * temperature
    logs += rng.normal(0, 0.01, (stores, days)).cumsum(axis=1) + rng.normal(0, 0.12, logs.shape)
    table = pd.DataFrame(
        {
            "date": np.tile(dates, stores),
            "store": np.arange(stores).repeat(days),
            "demand": rng.poisson(np.exp(logs)).ravel(),
            "promotion": promoted.ravel().astype(int),
            "temperature": temperature.ravel().round(1),
        }
    )
    opened = dates[-NEW_DAYS]
    return table[(table["store"] < stores - targets) | (table["date"] >= opened)], f"{opened:%F}"


def run(quick: bool) -> list[Row]:
    rows, first = [], None
    for stores, targets, days in [(6, 2, 70)] if quick else [(1000, 50, DAYS), (10_000, 50, DAYS)]:
        table, opened = chain(stores, targets, days)
        usage = command(table, f"--new-since {opened}")
        work = f"`transfer`, {stores:,} generated stores × {days} days, {targets} targets"
        rows.append(Row(work, usage.against(first) if first else str(usage)))
        first = first or usage
    return rows
