"""An explanation of a distance, in terms of the user's own columns and rows."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ptotransfer.distance.explain import Explanation
from ptotransfer.reporting import text
from ptotransfer.tables.encoding import Encoding
from ptotransfer.tables.table import Column, Table

DECISIONS = "(decisions)"
_ROWS_SHOWN = 5


def column_parts(explanation: Explanation, encoding: Encoding) -> dict[str, float]:
    """What each column adds to a distance. With the decision term, they sum to it."""
    layout = encoding.layout
    features = explanation.features
    labels = explanation.labels.reshape(len(layout.labels), -1).sum(axis=1)
    return {
        **{name: float(features[..., span].sum()) for name, span in encoding.spans.items()},
        **dict(zip(layout.labels, labels.tolist(), strict=True)),
        DECISIONS: explanation.decisions,
    }


def typical(table: Table, name: str) -> str:
    """What a column holds in these rows: a mean, a range of dates or the commonest category."""
    if name in table.layout.labels:
        labels = table.labels.reshape(len(table), len(table.layout.labels), -1)
        return _number(labels[:, table.layout.labels.index(name)])
    return next((_typical(column) for column in table.columns if column.name == name), "")


def worst_rows(table: Table, *figures: np.ndarray) -> Iterator[list[object]]:
    """The rows where the first of ``figures`` is largest: place, date, labels and each figure."""
    for row in np.argsort(-figures[0], kind="stable")[:_ROWS_SHOWN].tolist():
        date = [] if table.dates is None else [_date(table.dates[row])]
        labels = [float(table.labels[row].mean())] if table.labeled else []
        yield [Path(table.locate(row)).name, *date, *labels, *(each[row] for each in figures)]


def row_header(table: Table) -> list[str]:
    """The names of what `worst_rows` gives before the figures."""
    names = table.layout.labels
    label = (
        names[0]
        if table.labels[0].size == 1
        else f"mean {names[0] if len(names) == 1 else 'label'}"
    )
    date = [] if table.dates is None else ["date"]
    return ["where", *date, *([label] if table.labeled else [])]


def _typical(column: Column) -> str:
    if column.kind == "number":
        return _number(column.values)
    if column.kind == "date":
        return f"{_date(column.values.min())} to {_date(column.values.max())}"
    counts = np.bincount(column.values.ravel())
    return f"{text.percent(counts.max() / counts.sum())} {column.levels[counts.argmax()]}"


def _number(values: np.ndarray) -> str:
    return f"{text.number(float(values.mean()))} ± {text.number(float(values.std()), 2)}"


def _date(moment: np.datetime64) -> str:
    return str(moment).removesuffix("T00:00:00").replace("T", " ")
