"""Real daily sales of a bakery chain, and the windows of the protocol that we evaluate on them.

The data comes from the ddop project (BSD 3-Clause); `data/README.md` has the credit.
"""

import datetime
from functools import cache

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ptotransfer.errors import InputError
from ptotransfer.resources import shipped

PRODUCTS = (101, 109, 110)
CUTS = ("2018-03-01", "2018-09-01")
SOURCE_DAYS, TARGET_DAYS, TEST_DAYS = 364, 28, 182

WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
FLAGS = (
    "is_schoolholiday",
    "is_holiday",
    "is_holiday_next2days",
    "promotion_currentweek",
    "promotion_lastweek",
)
FEATURE_NAMES = (*WEEKDAYS, *FLAGS, "temperature")

# Fixed, round figures in °C: a feature means the same in every store and nothing is fitted.
_TEMPERATURE_CENTER, _TEMPERATURE_SCALE = 10.0, 8.0


def bakery_table() -> pd.DataFrame:
    """Return the real daily demand for 3 products in 35 bakery stores over 1,215 days.

    Returns:
        A new table of 127,575 rows, sorted by store, product and date. Its columns are ``date``,
        ``store``, ``product``, ``demand``, ``weekday`` ("Mon" to "Sun"), the 0/1 flags
        ``is_schoolholiday``, ``is_holiday``, ``is_holiday_next2days``, ``promotion_currentweek``
        and ``promotion_lastweek``, and ``temperature`` in °C.
    """
    return _read().copy()


def bakery_days(store: int, product: int, cut: str, start: int, stop: int) -> pd.DataFrame:
    """Return one series' rows from ``start`` up to ``stop``, counted in days from ``cut``.

    ``bakery_days(2, 101, "2018-09-01", -28, 0)`` is the four weeks before September 2018.
    """
    table = _read()
    _check_member(store, table["store"], "store")
    _check_member(product, table["product"], "product")
    series = table[(table["store"] == store) & (table["product"] == product)]
    first, last = series["date"].iloc[0].date(), series["date"].iloc[-1].date()
    position = (parse_cut(cut) - first).days
    if position + start < 0 or position + stop > len(series):
        raise InputError(
            f"The bakery data runs from {first} to {last}, which does not cover days {start} to "
            f"{stop - 1} from the cut {cut}. Move the cut or ask for fewer days."
        )
    return series.iloc[position + start : position + stop]


def bakery_features(rows: pd.DataFrame) -> NDArray[np.float32]:
    """Encode rows of the table as ``(rows, 13)`` features, in the order of `FEATURE_NAMES`."""
    weekday = np.eye(len(WEEKDAYS))[rows["date"].dt.day_of_week.to_numpy()]
    temperature = (rows["temperature"].to_numpy() - _TEMPERATURE_CENTER) / _TEMPERATURE_SCALE
    return np.column_stack([weekday, rows[list(FLAGS)].to_numpy(), temperature]).astype(np.float32)


def protocol_stores(product: int, cut: str) -> list[int]:
    """Return the stores with sales in both the first and the last 28 of the 364 days before."""

    def sells(store: int) -> bool:
        demand = bakery_days(store, product, cut, -SOURCE_DAYS, 0)["demand"].to_numpy()
        return bool(demand[:TARGET_DAYS].any() and demand[-TARGET_DAYS:].any())

    return [store for store in _read()["store"].unique().tolist() if sells(store)]


def parse_cut(cut: str) -> datetime.date:
    """Return the date that an ISO text, or a date read from YAML, stands for."""
    try:
        return datetime.date.fromisoformat(str(cut))
    except ValueError:
        remedy = f"Write a date like {CUTS[0]}."
        raise InputError(f"cut is {cut!r}.", argument="cut", remedy=remedy) from None


@cache
def _read() -> pd.DataFrame:
    table = pd.read_parquet(shipped("data", "bakery.parquet"))
    table.insert(4, "weekday", np.array(WEEKDAYS)[table["date"].dt.day_of_week.to_numpy()])
    return table.astype(dict.fromkeys(("store", "product", *FLAGS), "int64"))


def _check_member(value: int, column: "pd.Series[int]", name: str) -> None:
    if not (column == value).any():
        known = ", ".join(map(str, column.unique()))
        raise InputError(f"The bakery data has no {name} {value!r}. Choose one of {known}.")
