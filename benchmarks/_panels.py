"""Real panels for the benchmarks: the shipped bakery, and others from a folder.

``docs/forecasting.md`` says where each is published. Every loader gives one row for each domain and
date, with the columns ``domain`` (text), ``date``, ``demand``, and then the features that are known
in advance.
"""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from ptotransfer.datasets.bakery import bakery_table

NAMES = ("bakery", "stations", "juice", "parts", "fresh")
KEYS = ["domain", "date", "demand"]


@dataclass(frozen=True)
class Panel:
    """A table of many domains' demand.

    Attributes:
        name: One of :data:`NAMES`.
        table: Sorted by domain and date.
        step: From one period to the next.
        season: The periods in a week for daily rows, and otherwise 1.
        sold_out: Where the panel records it, whether each row's demand was cut short.
    """

    name: str
    table: pd.DataFrame
    step: pd.DateOffset
    season: int
    sold_out: pd.Series | None = None

    @property
    def features(self) -> list[str]:
        return [column for column in self.table if column not in KEYS]


def available(folder: Path | None) -> tuple[str, ...]:
    """The panels that can be loaded: without a folder, the bakery alone."""
    return NAMES if folder else NAMES[:1]


def load(name: str, folder: Path | None = None, product: int | None = None) -> Panel:
    """One panel. ``product`` picks the bakery's product (109) or the juice's brand (5)."""
    days = pd.DateOffset(days=1)
    if name == "bakery":
        table = bakery_table().drop(columns="weekday")
        return Panel(name, _one_product(table, "product", product or 109), days, 7)
    table = pd.read_parquet(Path(folder) / f"{name}.parquet")
    if name == "juice":
        return Panel(name, _one_product(table, "brand", product or 5), pd.DateOffset(weeks=1), 1)
    if name == "parts":
        return Panel(name, _tidy(table), pd.DateOffset(months=1), 1)
    if name == "fresh":
        domain = table.pop("store").astype(str) + "-" + table.pop("product").astype(str)
        table = _tidy(table.rename(columns={"sales": "demand"}).assign(domain=domain))
        sold_out = table.pop("stockout_hours") > 0
        return Panel(name, table, days, 7, sold_out)
    return Panel(name, _tidy(table), days, 7)


def juice_attributes(folder: Path) -> pd.DataFrame:
    """The people and the competitors around each of the juice's stores."""
    stores = pd.read_csv(Path(folder) / "juice_stores.csv")
    return stores.rename(columns={"store": "domain"}).astype({"domain": str})


def _one_product(table: pd.DataFrame, column: str, product: int) -> pd.DataFrame:
    rows = table[table[column] == product].drop(columns=column)
    return _tidy(rows.rename(columns={"store": "domain"}))


def _tidy(table: pd.DataFrame) -> pd.DataFrame:
    table = table.astype({"domain": str, "demand": float, "date": "datetime64[s]"})
    columns = KEYS + [column for column in table if column not in KEYS]
    return table[columns].sort_values(["domain", "date"], ignore_index=True)
