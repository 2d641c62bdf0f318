"""Small tables for the tests of the reader and of the commands that use it."""

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from ptotransfer.cli.main import main
from ptotransfer.tables.dates import day
from ptotransfer.tables.reading import read_table
from ptotransfer.tables.spec import FileOptions, TableSpec

LEVELS = {"007": 1000, "17": 1050, "NA": 1400, "Köln": 2500}
"""Each store's usual demand: '007' is the closest to '17', and 'Köln' the farthest."""


def sales(days=21):
    """Daily demand of four stores, with a number, a flag and a category to predict it from."""
    rng = np.random.default_rng(0)
    dates = pd.date_range("2024-02-01", periods=days)
    temperature = rng.normal(2, 5, days).round(1)
    parts = [
        pd.DataFrame(
            {
                "date": dates,
                "store": store,
                "demand": (level + 200 * (dates.day_of_week > 4) + rng.normal(0, 20, days)).round(
                    2
                ),
                "temperature": temperature,
                "on_offer": np.arange(days) % 5 // 4,
                "sky": np.resize(["clear", "rain", "snow"], days),
            }
        )
        for store, level in LEVELS.items()
    ]
    return pd.concat(parts, ignore_index=True)


def read(files, labels="y", **options):
    """`read_table`, with the file's options beside the table's."""
    names = ("encoding", "decimal", "date_format", "timezone", "sheet")
    file = FileOptions(**{name: options.pop(name) for name in names if name in options})
    return read_table(files, TableSpec(labels=labels, file=file, **options))


def read_sales(data, **options):
    """`read`, with the roles of the columns of `sales()`."""
    return read(data, **{"labels": "demand", "domain": "store", **options})


def write(folder, text, name="t.csv"):
    path = folder / name
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def column(table, name):
    """A feature column's values, with categories and dates as text."""
    (found,) = (each for each in table.columns if each.name == name)
    if found.kind == "number":
        return found.values.tolist()
    return [day(at) if found.kind == "date" else found.levels[at] for at in found.values]


def domain_of_each(table):
    return [table.domain.levels[code] for code in table.domain.values]


def assert_holds(table, frame):
    """Check that a table read from `sales()` holds exactly what the frame does."""
    assert domain_of_each(table) == frame["store"].tolist()
    assert table.labels.ravel().tolist() == frame["demand"].tolist()
    assert (table.dates == frame["date"].to_numpy()).all()
    assert [each.kind for each in table.columns] == ["date", "number", "category", "number"]
    for each, name in zip(table.columns[1:], ("on_offer", "sky", "temperature"), strict=True):
        assert column(table, each.name) == frame[name].tolist()


NEWSVENDOR = ["--problem", "Newsvendor", "--problem.underage", "4", "--problem.overage", "1"]
SALES_OPTIONS = ["--domain", "store", "--labels", "demand", *NEWSVENDOR]


def reference_distance(frame, source, target, weights=(0.5, 0.25, 0.25)):
    """The distance between two stores of `sales()`, in pandas and SciPy alone."""
    angle = 2 * np.pi * (frame["date"].dt.day_of_year - 1) / 365.25
    warmth = (frame["temperature"] - frame["temperature"].mean()) / frame["temperature"].std(ddof=0)
    dummies = [pd.get_dummies(each) for each in (frame["date"].dt.day_of_week, frame["sky"])]
    x = np.column_stack([*dummies, np.sin(angle), np.cos(angle), warmth, frame["on_offer"]])
    y = frame["demand"].to_numpy()

    def terms(store):
        i, j = frame["store"] == store, frame["store"] == target
        short = y[j] - y[i][:, None]
        return np.stack([cdist(x[i], x[j]), abs(short), np.maximum(4 * short, -short)])

    cost = np.tensordot(weights / terms(target).mean(axis=(1, 2)), terms(source), 1)
    return cost[linear_sum_assignment(cost)].mean()


def command(name, folder, capsys):
    """A function that runs a command on a frame saved as sales.csv: (status, stdout, stderr)."""

    def run(*options, frame=None):
        (sales() if frame is None else frame).to_csv(folder / "sales.csv", index=False)
        status = main([name, str(folder / "sales.csv"), *SALES_OPTIONS, *map(str, options)])
        return status, *capsys.readouterr()

    return run
