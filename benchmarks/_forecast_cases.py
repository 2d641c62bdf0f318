"""The cuts of the forecasting benchmark. They were fixed before any result was seen.

The method was developed on the first set alone, whose orders all end before the second begins. But
the second had been run, and had shown that one member can stray, so a third set checks the result.
"""

import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import _panels
from benchmarks._forecasters import OVERAGE, UNDERAGE, Case

SIZES = (7, 28)
MOST_SOURCES = 300


@dataclass(frozen=True)
class Protocol:
    """The periods of the sources' history and of orders, the targets, and the cuts.

    A cut is a date, and for the bakery and the juice a product too.
    """

    history: int
    ahead: int
    targets: int
    development: tuple[str, ...]
    reported: tuple[str, ...]
    unseen: tuple[str, ...] = ()


PROTOCOLS = {
    "bakery": Protocol(
        364,
        28,
        10,
        ("2017-01-20 109", "2017-05-10 101", "2017-09-20 110", "2017-11-15 109"),
        ("2018-03-01 109", "2018-07-01 101", "2018-11-01 110"),
        ("2019-01-01 109", "2019-02-01 101", "2019-03-01 110"),
    ),
    "stations": Protocol(
        364,
        28,
        6,
        ("2013-03-01", "2013-08-15", "2013-11-10", "2014-05-10"),
        ("2015-03-01", "2015-07-01", "2015-11-01"),
        ("2016-03-01", "2016-05-01", "2016-07-01"),
    ),
    "juice": Protocol(
        78,
        13,
        12,
        ("1991-06-27 1", "1991-09-26 4", "1991-09-26 10"),
        ("1991-12-26 5", "1992-03-26 5", "1992-06-25 5"),
        ("1991-12-26 1", "1992-03-26 2", "1992-06-25 3"),
    ),
    "parts": Protocol(
        48, 4, 40, ("2000-08-01", "2000-12-01"), ("2001-04-01", "2001-08-01", "2001-12-01")
    ),
    "fresh": Protocol(
        90, 7, 25, ("2024-05-22", "2024-05-29"), ("2024-06-05", "2024-06-12", "2024-06-19")
    ),
}


def make_case(name: str, cut: str, seen: int, folder: Path | None) -> Case:
    """The case at one cut, whose targets have their last ``seen`` periods.

    Targets are drawn from the domains that sold in both of the last two spans of 28 periods (or as
    many as there are), and that have most of their rows around the cut.
    """
    protocol, (date, *product) = PROTOCOLS[name], cut.split()
    panel = _panels.load(name, folder, *map(int, product))
    dates = pd.date_range(panel.table["date"].min(), panel.table["date"].max(), freq=panel.step)
    at = dates.get_loc(date)
    calendar = dates[max(at - protocol.history, 0) : at + protocol.ahead]
    table = panel.table[panel.table["date"].isin(calendar)]
    period = pd.Series(dates.get_indexer(table["date"]) - at, table.index)

    def total(values: pd.Series, start: int, stop: int) -> pd.Series:
        return (values * period.between(start, stop - 1)).groupby(table["domain"]).sum()

    rows, demand = table["demand"].notna(), table["demand"]
    sells = (total(demand, -28, 0) > 0) & (total(demand, -56, -28) > 0)
    whole = (total(rows, -7, 0) >= 5) & (total(rows, 0, protocol.ahead) >= protocol.ahead / 2)
    rng = np.random.default_rng(zlib.crc32(cut.encode()))
    targets = rng.permutation(sells.index[sells & whole])[: protocol.targets]
    sources = rng.permutation(sells.index[sells].difference(targets))[:MOST_SOURCES]
    is_target = table["domain"].isin(targets)
    return Case(
        panel,
        sources=table[table["domain"].isin(sources) & (period < 0)],
        seen=table[is_target & period.between(-seen, -1)],
        future=table[is_target & (period >= 0)],
        calendar=calendar,
        cut=calendar.get_loc(date),
    )


def quick_case(seen: int) -> Case:
    """Two of the bakery's stores for a week, with twelve weeks of eight others."""
    case = make_case("bakery", PROTOCOLS["bakery"].development[0], seen, None)
    calendar = case.calendar[case.cut - 84 : case.cut + 7]

    def few(rows: pd.DataFrame, count: int) -> pd.DataFrame:
        return rows[
            rows["domain"].isin(rows["domain"].unique()[:count]) & rows["date"].isin(calendar)
        ]

    return Case(
        case.panel, few(case.sources, 8), few(case.seen, 2), few(case.future, 2), calendar, 84
    )


def cost(case: Case, orders: np.ndarray) -> float:
    """The geometric mean of the targets' costs, so that a ratio of two is that of their ratios.

    Many car parts cost nothing in some months, so theirs is the total.
    """
    short = case.future["demand"] - orders
    costs = np.maximum(UNDERAGE * short, -OVERAGE * short).groupby(case.future["domain"]).sum()
    return float(costs.sum() if case.panel.name == "parts" else np.exp(np.log(costs).mean()))
