"""Warnings about a table that can be read, but may not say what its user means."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

from ptotransfer.errors import option
from ptotransfer.tables.columns import Column
from ptotransfer.tables.dates import named_as_date, weekday
from ptotransfer.tables.grouping import describe_key, first_repeat
from ptotransfer.tables.names import column_key, listing, quoted
from ptotransfer.tables.table import Table

_ENOUGH_ROWS = 10
_SAMPLE = 20_000
_STRAY_GAP = 10  # times the range of the values on the near side of the gap
_ID_WORDS = {"id", "index", "key", "row", "no", "nr", "uuid"}
_OUTCOME = re.compile(
    r"sold|stock_?out|out_of_stock|revenue|turnover|takings|waste|left_?over|customers|receipts"
    r"|transactions|umsatz|ausverkauft"
)
_KNOWN_BEFORE = re.compile(r"last|lag|prev|yesterday|forecast|plan|expect|ago|prior")
_TOO_WELL, _ANY_USE = 0.8, 0.05
"""The share of variance that makes any column suspect, and one whose name is an outcome's."""


def cautions(table: Table) -> Iterator[str]:
    """A sentence for each column, value, date or domain that looks like a mistake."""
    sample = table.take(np.arange(0, len(table), 1 + len(table) // _SAMPLE))
    for column, sampled in zip(table.columns, sample.columns, strict=True):
        leave_out = f"If so, leave it out with {option('ignore', column.name)}."
        if column.kind == "category" and named_as_date(column.name):
            yield (
                f"Column {quoted(column.name)} is read as names, not dates. If "
                f"{quoted(column.levels[0])} is a date, give its pattern with "
                f"{option('date_format')}."
            )
        elif _is_row_id(column):
            yield f"Column {quoted(column.name)} looks like a row id. {leave_out}"
        elif label := _copied_label(sampled, sample):
            yield (
                f"Column {quoted(column.name)} looks like a copy of the label {quoted(label)}, or "
                f"a multiple such as revenue, which is not known when deciding. {leave_out}"
            )
        elif share := _suspect_share(sampled, sample):
            yield (
                f"Column {quoted(column.name)} explains {share:.0%} of what the domain and the "
                "calendar leave unexplained in the labels. It may be known only afterwards, and "
                f"would then make every cost look too low. {leave_out}"
            )
    for column in (table.domain, *table.columns):
        yield from _respellings(column)
        yield from _twin_numbers(column, table)
    yield from _stray_values(table)
    yield from _repeated_dates(table)
    yield from _idle_domains(table)


def _is_row_id(column: Column) -> bool:
    values = column.values.ravel()
    if column.kind == "date" or len(values) < _ENOUGH_ROWS:
        return False
    if column.kind == "category":
        return len(column.levels) > 0.9 * len(values)
    if (values != np.round(values)).any() or not pd.Index(values).is_unique:
        return False
    named = not _ID_WORDS.isdisjoint(column_key(column.name).split("_"))
    return named or bool((np.diff(values) > 0).all()) or np.ptp(values) == len(values) - 1


def _copied_label(column: Column, table: Table) -> str | None:
    """The label that a number column repeats, up to a change of units or a few prices."""
    labels = table.labels.reshape(column.values.size, -1)
    known = ~np.isnan(labels[:, 0])
    if column.kind != "number" or known.sum() < _ENOUGH_ROWS:
        return None
    values, labels = column.values.ravel()[known], labels[known, :50]
    centered, deviations = values - values.mean(), labels - labels.mean(axis=0)
    norms = np.linalg.norm(centered) * np.linalg.norm(deviations, axis=0)
    for at in np.flatnonzero(np.abs(products := centered @ deviations) > 0.5 * norms):
        if abs(products[at]) > 0.999 * norms[at] or _few_ratios(values, labels[:, at]):
            return table.layout.labels[at]
    return None


def _suspect_share(column: Column, table: Table) -> float | None:
    """The share of the labels' variance within a domain's weekday that a column explains, if odd.

    Weather and prices explain a few tenths at most. Without dates the table may be a simulation,
    where any share is plausible, so only the column's name tells.
    """
    key, size = column_key(column.name), column.values.size
    limit = _ANY_USE if _OUTCOME.search(key) else _TOO_WELL if table.dates is not None else None
    if column.kind != "number" or limit is None or _KNOWN_BEFORE.search(key):
        return None
    items = size // len(table)
    series = np.repeat(table.domain.values, items) * items + np.arange(size) % items
    slot = 0 if table.dates is None else np.repeat(weekday(table.dates), items)
    known = np.repeat(table.has_labels, items)
    frame = pd.DataFrame(table.labels.reshape(size, -1)[:, :50]).assign(own=column.values.ravel())
    frame, series, groups = frame[known], series[known], (7 * series + slot)[known]
    if len(frame) - len(np.unique(groups)) < 2 * _ENOUGH_ROWS:
        return None
    # Revenue grows with its store's size, as the labels do, and a flag does not.
    scaled = (frame / frame.abs().groupby(series).transform("mean")).assign(raw=frame["own"])
    rest = (scaled - scaled.groupby(groups).transform("mean")).fillna(0).to_numpy()
    norms = np.maximum(np.linalg.norm(rest, axis=0), 1e-6)
    share = float(np.max(((rest / norms)[:, -2:].T @ (rest / norms)[:, :-2]) ** 2))
    return share if share >= limit else None


def _few_ratios(values: np.ndarray, labels: np.ndarray) -> bool:
    """Whether the ratios are far fewer than the labels, as those of revenue to sales are."""
    both = (values != 0) & (labels != 0)
    ratios = np.log(np.abs(values[both])) - np.log(np.abs(labels[both]))
    return 2 * len(np.unique(ratios.round(6))) < len(np.unique(labels[both]))


def _one_of(count: int, things: str) -> str:
    return f" (one of {count:,} such {things})" if count > 1 else ""


def _respellings(column: Column) -> Iterator[str]:
    if column.respelled:
        spelling, level = map(quoted, column.respelled[0])
        more = _one_of(len(column.respelled), "spellings")
        yield f"Column {quoted(column.name)}: {spelling} is read as {level}{more}."


def _twin_numbers(column: Column, table: Table) -> Iterator[str]:
    """Names such as `17` and `17.0`, which may be one store or two."""
    seen: dict[str, int] = {}
    for code, level in enumerate(column.levels):
        twin = seen.setdefault(re.sub(r"\.0*$", "", level), code)
        places = [np.argwhere(column.values == c) for c in (twin, code)] if twin != code else []
        if places and (rarer := min(places, key=len)).size:
            yield (
                f"{table.origins.locate(tuple(rarer[0]))}, column {quoted(column.name)}: "
                f"{quoted(column.levels[twin])} and {quoted(level)} count as different names. "
                "If they are one, spell them alike."
            )
            return


def _stray_values(table: Table) -> Iterator[str]:
    """Slips of the finger and codes such as -9999, which would set a column's scale."""
    names, shape = table.layout.labels, table.origins.lines.shape
    labels = np.moveaxis(table.labels.reshape(*shape, -1, len(names)), -1, 0)
    numbers = [(column.name, column.values) for column in table.columns if column.kind == "number"]
    for name, values in (*zip(names, labels, strict=True), *numbers):
        low, high = _usual_range(values)
        if len(strays := np.argwhere((values < low) | (values > high))):
            first = tuple(strays[0])
            more = _one_of(len(strays), "values")
            yield (
                f"{table.origins.locate(first[: len(shape)])}, column {quoted(name)}: "
                f"{values[first]:.10g} is far from the rest, {low:.6g} to {high:.6g}{more}. If it "
                "is a slip or a code for a missing value, correct it or remove the row."
            )


def _usual_range(values: np.ndarray) -> tuple[float, float]:
    """The range of the middle four fifths, widened until a gap on either side dwarfs it."""
    ordered = np.sort(values[~np.isnan(values)])
    tenth = len(ordered) // 10
    if not tenth or ordered[tenth] == ordered[-1 - tenth]:
        return -np.inf, np.inf

    def end(tail: np.ndarray, other: float) -> float:
        gaps = np.abs(np.diff(tail)) / _STRAY_GAP > np.abs(tail[:-1] - other)
        return float(tail[np.append(gaps, True).argmax()])

    return end(ordered[tenth::-1], ordered[-1 - tenth]), end(ordered[-1 - tenth :], ordered[tenth])


def _repeated_dates(table: Table) -> Iterator[str]:
    if table.dates is None or table.layout.long:
        return
    keys = [table.domain, Column(str(table.layout.date), "date", table.dates)]
    if not (rows := first_repeat(keys)):
        return
    remedy = "If the row is there by mistake, remove it."
    for column in table.columns:
        if len(pd.unique(column.values)) <= 100 and not first_repeat([*keys, column]):
            one = option("where", f"{column.name}={column.text(rows[0])}")
            every = f"{option('instance', table.layout.date)} {option('item', column.name)}"
            each = option("domain", ",".join([*table.layout.domain_columns, column.name]))
            remedy = (
                f"To keep one {column.name}, pass {one}; to make each a domain, {each}; to decide "
                f"for all at once, {every}."
            )
            break
    if table.layout.domain is None and len(table.domain.levels) == 1:
        remedy = f"If a column names the domains, pass it as {option('domain')}. {remedy}"
    yield (
        f"{table.locate(rows[1])} repeats {describe_key(keys, rows[0])} of "
        f"{table.locate(rows[0])}; each row counts as an instance of its own. {remedy}"
    )


def _idle_domains(table: Table) -> Iterator[str]:
    active = table.domain.values[table.labels.reshape(len(table), -1).any(axis=1)]
    idle = [table.domain.levels[code] for code in np.setdiff1d(table.domain.values, active)]
    if idle:
        yield (
            f"Every label is 0 for {table.domain.name} {listing(idle)}. If that means closed or "
            "not recorded, remove those rows, or leave the labels empty."
        )
