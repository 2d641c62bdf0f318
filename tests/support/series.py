"""Generated domains for the forecaster, whose best orders are known."""

from functools import cache

import numpy as np
from scipy.special import ndtri

import ptotransfer as pto
from ptotransfer.adaptation.forecasting import Forecaster, Series
from ptotransfer.tables.spacing import Spacing

ORDERS, DAY = pto.Newsvendor(4, 1), Spacing(1, "day")
MONDAY = np.datetime64("2024-01-01", "s")
NOISE = 0.1
_SEASONS = {"hour": 24, "day": 7, "week": 1, "month": 12}


def domain(size, sign, periods, seed, spacing=DAY):
    """Rows for these periods, and their best orders. ``sign`` turns the season upside down."""
    rng, season = np.random.default_rng(seed), _SEASONS[str(spacing)]
    periods = np.asarray(periods, dtype=int)
    price = rng.normal(size=(len(periods), 1))
    median = size * np.exp(0.5 * sign * np.cos(2 * np.pi * periods / season)[:, None] - 0.2 * price)
    labels = median * np.exp(NOISE * rng.normal(size=median.shape))
    return Series(spacing.shift(MONDAY, periods), price, labels), median * np.exp(
        NOISE * ndtri(0.8)
    )


def sources(periods=70, spacing=DAY, count=6):
    """Of many sizes. Sources "0", "2" and "4" have one season and the rest its opposite."""
    return {
        str(at): domain(50 * (at + 1), (-1) ** at, range(periods), at, spacing)[0]
        for at in range(count)
    }


@cache
def daily():
    """The forecaster of `sources`, whose rows end before period 70."""
    return Forecaster.fit(sources(), ORDERS, DAY)


def cost(orders, rows):
    short = rows.labels - orders
    return np.maximum(4 * short, -short).mean()
