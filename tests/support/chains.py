"""Generated sources for the engine: a chain of shops as a table, and lines as arrays."""

import numpy as np
import pandas as pd

import ptotransfer as pto
from support.shops import OFFICE, WEEKEND, shops

ORDERS = pto.Newsvendor(4, 1)
TABLE = {"labels": "demand", "domain": "store", "date_parts": ["weekday"], "problem": ORDERS}
LINEAR = TABLE | {"learner": "linear", "scale_labels": True}

CHAIN = {
    "big": (1000, WEEKEND),
    "mid": (300, WEEKEND),
    "office": (100, OFFICE),
    "tower": (400, OFFICE),
    "007": (100, WEEKEND),
    "008": (200, OFFICE),
}
CUT = pd.Timestamp("2024-04-22")


def chain(stores=CHAIN, new=("007", "008"), new_days=28, noise=0.05):
    """Sixteen weeks up to `CUT`, of which the new shops have the last days, and two weeks after."""
    frame = shops(stores, days=126, new=None, noise=noise)
    opened = ~frame["store"].isin(new) | (frame["date"] >= CUT - pd.Timedelta(days=new_days))
    past, later = frame[opened & (frame["date"] < CUT)], frame[frame["date"] >= CUT]
    return past.reset_index(drop=True), later[later["store"].isin(new)].reset_index(drop=True)


def line(slope, count, seed, level=50.0, noise=1.0):
    """Demand that follows the first of two features, in units that are far from standard."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(count, 2))
    return 500 + 100 * x, level + slope * x[:, :1] + noise * rng.normal(size=(count, 1))


def lines(count=80):
    return {"up": line(10, count, 1), "down": line(-10, count, 2), "flat": line(0, count, 3)}
