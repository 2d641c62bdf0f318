"""Reading and checking a CSV of generated stores, and one of ten times as many."""

import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

from benchmarks.harness import Row, Usage, run_python

DAYS = 900
READ = """
import sys, time
from ptotransfer.tables.reading import read_table
from ptotransfer.tables.spec import TableSpec
start = time.process_time()
table = read_table(sys.argv[1], TableSpec(labels="demand", domain="store"))
print(time.process_time() - start, len(table))
"""


def run(quick: bool) -> list[Row]:
    stores = 10 if quick else 1000
    once, tenfold = measure(stores), measure(10 * stores)
    work = f"generated stores × {DAYS} days, 7 columns"
    return [
        Row(f"Read and check a CSV: {stores:,} {work}", str(once)),
        Row(f"Read and check a CSV: {10 * stores:,} {work}", tenfold.against(once)),
    ]


def measure(stores: int) -> Usage:
    """A fresh process's CPU time less imports, and its peak memory. One day in 50 is absent."""
    rng, rows = np.random.default_rng(0), stores * DAYS
    days = pd.date_range("2022-01-01", periods=DAYS).strftime("%Y-%m-%d")
    frame = pd.DataFrame(
        {
            "date": pd.Categorical.from_codes(np.arange(rows) % DAYS, days),
            "store": np.repeat(np.arange(stores), DAYS),
            "demand": rng.poisson(100, rows),
            "temperature": rng.normal(10, 8, rows).round(1),
            "price": rng.lognormal(1, 0.3, rows).round(2),
            "on_offer": rng.integers(2, size=rows),
            "sky": pd.Categorical.from_codes(rng.integers(3, size=rows), ["clear", "rain", "snow"]),
        }
    )[rng.random(rows) > 0.02]
    with tempfile.TemporaryDirectory() as folder:
        csv.write_csv(pa.table(frame.reset_index(drop=True)), path := Path(folder, "sales.csv"))
        usage = run_python(["-c", READ, path])
    seconds, count = usage.output.split()
    assert int(count) == len(frame)
    return replace(usage, seconds=float(seconds))
