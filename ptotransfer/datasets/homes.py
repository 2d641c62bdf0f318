"""A real year of hourly electricity use in 17 homes.

The data comes from the CityLearn project (MIT); `data/README.md` has the credit.
"""

from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ptotransfer.errors import InputError
from ptotransfer.resources import shipped

HOMES = tuple(range(1, 18))
FAULTY_HOMES = (12, 15)
"""Their load reads zero in about half of all hours."""

FIRST_DAY, DAYS, HOURS = "2016-08-01", 364, 24
_COMMON = ("temperature", "humidity", "sunshine", "price")


def home_days(home: int) -> dict[str, NDArray[Any]]:
    """Return one home's year: ``date`` of shape ``(364,)``, and the rest as ``(364, 24)``.

    ``load`` and ``solar`` are the kWh used and generated in each hour. ``temperature`` (°C),
    ``humidity`` (%), ``sunshine`` (W/m²) and ``price`` ($/kWh) are the same for every home.

    >>> home_days(1)["load"][0, :3]
    array([0.851, 0.835, 0.838])
    """
    if home not in HOMES:
        raise InputError(
            f"There is no home {home!r}.", argument="home", remedy="Choose one from 1 to 17."
        )
    table = _read()
    hourly = {name: table[f"{name}_{int(home)}"] / 1000 for name in ("load", "solar")}
    hourly |= {name: table[name] for name in _COMMON}
    days = {name: np.array(hours, float).reshape(DAYS, HOURS) for name, hours in hourly.items()}
    return {"date": np.datetime64(FIRST_DAY) + np.arange(DAYS), **days}


def homes_table() -> pd.DataFrame:
    """Return `home_days` of all homes as a table, with a row for each home, date and hour."""
    parts = []
    for home in HOMES:
        days = home_days(home)
        keys = {"date": days.pop("date").repeat(HOURS), "hour": np.tile(np.arange(HOURS), DAYS)}
        values = {name: hours.ravel() for name, hours in days.items()}
        parts.append(pd.DataFrame({"home": home, **keys, **values}))
    return pd.concat(parts, ignore_index=True)


def day_features(days: dict[str, NDArray[Any]]) -> NDArray[np.float32]:
    """Encode `home_days` as ``(days, 6)`` features.

    They are a weekend flag, the mean and the highest temperature, the mean humidity, the mean
    sunshine and the hours of daylight, scaled by fixed round figures so that nothing is fitted.
    """
    columns = [
        ~np.is_busday(days["date"]),
        (days["temperature"].mean(axis=1) - 17) / 3,
        (days["temperature"].max(axis=1) - 20) / 4,
        (days["humidity"].mean(axis=1) - 73) / 13,
        (days["sunshine"].mean(axis=1) - 200) / 80,
        ((days["sunshine"] > 0).sum(axis=1) - 12) / 2,
    ]
    return np.column_stack(columns).astype(np.float32)


@cache
def _read() -> pd.DataFrame:
    return pd.read_parquet(shipped("data", "homes.parquet"))
