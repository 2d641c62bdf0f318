"""Generated tables in which it is known who should learn from whom."""

import sys
from contextlib import contextmanager

import numpy as np
import pandas as pd
import pytest
import torch

import ptotransfer as pto

NEWSVENDOR = "--problem Newsvendor --problem.underage 4 --problem.overage 1"
OPTIONS = f"--domain store --labels demand --date-parts weekday --scale-labels {NEWSVENDOR}"
SETTINGS = {
    "labels": "demand",
    "domain": "store",
    "date_parts": ["weekday"],
    "scale_labels": True,
    "problem": pto.Newsvendor(4, 1),
}

WEEKEND = np.array([0.8, 0.8, 0.8, 0.8, 1.0, 1.6, 1.2])
OFFICE = np.array([1.3, 1.3, 1.3, 1.3, 1.2, 0.4, 0.2])
SHOPS = {"big": (1000, WEEKEND), "office": (100, OFFICE), "007": (100, WEEKEND)}
"""Each shop's size and weekly pattern: '007' is a small copy of 'big'."""


def expected(size, week, dates, temperature):
    return size * (week[dates.day_of_week] + 0.02 * temperature)


def shops(stores=SHOPS, days=84, new="007", new_days=28, noise=0.05, seed=0):
    """Daily demand from Monday 1 January 2024. The `new` shop has only the last `new_days`."""
    rng, dates = np.random.default_rng(seed), pd.date_range("2024-01-01", periods=days)
    temperature, sky = rng.normal(0, 3, days).round(1), np.resize(["clear", "rain"], days)
    parts = []
    for store, (size, week) in stores.items():
        demand = expected(size, week, dates, temperature) + size * noise * rng.normal(size=days)
        columns = {"demand": demand.clip(0).round(1), "temperature": temperature, "sky": sky}
        part = pd.DataFrame({"date": dates, "store": store, **columns})
        parts.append(part.tail(new_days) if store == new else part)
    return pd.concat(parts, ignore_index=True)


def saved(frame, folder, name="sales.csv"):
    frame.to_csv(folder / name, index=False)
    return folder / name


@contextmanager
def disk_full_at(size):
    """No file can grow past this many bytes."""
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(sys, "dont_write_bytecode", True)  # Python would keep a cut-off .pyc
            yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


class Packs(pto.DecisionProblem):
    """A newsvendor who orders whole packs, solved in NumPy: there is no gradient."""

    sense = "min"

    def __init__(self, size=5):
        self.size = size

    def solve(self, labels):
        return self.size * np.ceil(labels.numpy().clip(0) / self.size - 0.2)

    def objective(self, decisions, labels):
        return torch.maximum(4 * (labels - decisions), decisions - labels).sum(dim=1)
