"""Warnings about a table that can be read, but may not say what its user means."""

import re
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pandas as pd

from ptotransfer.errors import option
from ptotransfer.tables.assembly import repetition, value_text
from ptotransfer.tables.columns import DOMAIN, Sheets, locate
from ptotransfer.tables.dates import named_as_date
from ptotransfer.tables.names import column_key, listing, positions, quoted
from ptotransfer.tables.table import Layout

_ENOUGH_ROWS, _SAMPLE, _MOST_LABELS = 10, 20_000, 50
_STRAY_GAP = 10  # times the range of the values on the near side of the gap
_ID_WORDS = {"id", "index", "key", "row", "no", "nr", "uuid"}
_OUTCOME = re.compile(
    r"sold|stock_?out|out_of_stock|revenue|turnover|takings|waste|left_?over|customers|receipts"
    r"|transactions|umsatz|ausverkauft"
)
_KNOWN_BEFORE = re.compile(r"last|lag|prev|yesterday|forecast|plan|expect|ago|prior")
_TOO_WELL, _ANY_USE = 0.8, 0.05
"""The share of variance that makes any column suspect, and one whose name is an outcome's."""


def cautions(rows: pd.DataFrame, layout: Layout, features: Sequence[str]) -> Iterator[str]:
    """A sentence for each column, value, date or domain that looks like a mistake."""
    instance = np.arange(len(rows)) // layout.rows_per_instance
    sample = rows[instance % (1 + (instance[-1] + 1) // _SAMPLE) == 0]
    sample = sample[sample[layout.labels[0]].notna()].reset_index(drop=True)
    for name in features:
        if doubt := _doubt(rows[name], sample, layout):
            yield f"Column {quoted(name)} {doubt}"
    for name in (DOMAIN, *features):
        if rows[name].dtype == "category":
            yield from _twin_numbers(rows, name, layout.domain_word if name == DOMAIN else name)
    for name in (*layout.labels, *features):
        if rows[name].dtype.kind == "f":
            yield from _stray_values(rows, name)
    if layout.date in rows and not layout.long:
        yield from _repeated_dates(rows, layout, features)
    active = (rows[list(layout.labels)] != 0).any(axis=1).groupby(rows[DOMAIN], observed=True).any()
    if not active.all():
        yield (
            f"Every label is 0 for {layout.domain_word} {listing(active.index[~active])}. If that "
            "means closed or not recorded, remove those rows, or leave the labels empty. To "
            f"order for one that has not opened, give transfer its name as {option('target')}, "
            f"with {option('like')} or {option('level')}."
        )


def _doubt(column: pd.Series, sample: pd.DataFrame, layout: Layout) -> str | None:
    """Why a column may be no feature, as the rest of a sentence."""
    name, leave_out = column.name, f"If so, leave it out with {option('ignore', column.name)}."
    if column.dtype == "category" and named_as_date(name):
        return (
            f"is read as names, not dates. If {quoted(column.cat.categories[0])} is a date, give "
            f"its pattern with {option('date_format')}."
        )
    if _is_row_id(column):
        return f"looks like a row id. {leave_out}"
    if column.dtype.kind != "f" or len(sample) < _ENOUGH_ROWS:
        return None
    if label := _copied_label(sample[name].to_numpy(), sample[list(layout.labels[:_MOST_LABELS])]):
        return (
            f"looks like a copy of the label {quoted(label)}, or a multiple such as revenue, which "
            f"is not known when deciding. {leave_out}"
        )
    # Weather and prices explain a few tenths at most. Without dates the table may be a simulation,
    # where any share is plausible, so only the column's name tells.
    key = column_key(name)
    limit = _ANY_USE if _OUTCOME.search(key) else _TOO_WELL if layout.date in sample else None
    if limit and not _KNOWN_BEFORE.search(key) and (share := _share(name, sample, layout)) >= limit:
        return (
            f"explains {share:.0%} of what the domain and the calendar leave unexplained in the "
            "labels. It may be known only afterwards, and would then make every cost look too "
            f"low. {leave_out}"
        )
    return None


def _is_row_id(column: pd.Series) -> bool:
    if column.dtype.kind == "M" or len(column) < _ENOUGH_ROWS:
        return False
    if column.dtype == "category":
        return bool(len(column.cat.categories) > 0.9 * len(column))
    if (column != column.round()).any() or not column.is_unique:
        return False
    named = not _ID_WORDS.isdisjoint(column_key(column.name).split("_"))
    return bool(named or column.is_monotonic_increasing or np.ptp(column) == len(column) - 1)


def _copied_label(values: np.ndarray, labels: pd.DataFrame) -> str | None:
    """The label that a column repeats, up to a change of units or a few prices."""
    for name, correlation in zip(labels, _correlations(values[:, None], labels)[0], strict=True):
        if abs(correlation) > 0.5:
            sales = labels[name].to_numpy()
            both = (values != 0) & (sales != 0)
            prices = np.unique(np.log(np.abs(values[both] / sales[both])).round(6))
            if abs(correlation) > 0.999 or 2 * len(prices) < len(np.unique(sales[both])):
                return str(name)
    return None


def _share(name: str, sample: pd.DataFrame, layout: Layout) -> float:
    """The share of a label's variance within a domain's weekday that a column explains."""
    series = [sample[DOMAIN].cat.codes, sample.index % layout.rows_per_instance]
    slot = [sample[layout.date].dt.day_of_week] if layout.date in sample else []
    frame = sample[[*layout.labels[:_MOST_LABELS], name]]
    # Revenue grows with its store's size, as the labels do, and a flag does not: try both.
    scaled = pd.concat([frame / frame.abs().groupby(series).transform("mean"), frame[name]], axis=1)
    groups = scaled.set_axis(range(scaled.shape[1]), axis=1).groupby([*series, *slot])
    if len(sample) - groups.ngroups < 2 * _ENOUGH_ROWS:
        return 0.0
    rest = np.nan_to_num(scaled.to_numpy() - groups.transform("mean").to_numpy())
    return float(np.max(_correlations(rest[:, -2:], rest[:, :-2]) ** 2))


def _correlations(*matrices: np.ndarray) -> np.ndarray:
    """Between the columns of two matrices. A constant column has none."""
    centered = [np.asarray(each - each.mean(axis=0)) for each in matrices]
    left, right = (each / np.maximum(np.linalg.norm(each, axis=0), 1e-6) for each in centered)
    return np.asarray(left.T @ right)


def _one_of(count: int, things: str) -> str:
    return f" (one of {count:,} such {things})" if count > 1 else ""


def respellings(sheets: Sheets, names: Iterable[str]) -> Iterator[str]:
    """A sentence for each of these columns in which two spellings count as one name."""
    for name in names:
        levels = sheets.categories(name).categories
        cells = {cell for sheet in sheets.each for cell in sheet.text(name).categories}
        if rarer := sorted(cells - {"", *levels}):
            level, more = levels[positions(levels, rarer)[0]], _one_of(len(rarer), "spellings")
            yield f"Column {quoted(name)}: {quoted(rarer[0])} is read as {quoted(level)}{more}."


def _twin_numbers(rows: pd.DataFrame, name: str, title: str) -> Iterator[str]:
    """Names such as `17` and `17.0`, which may be one store or two."""
    seen: dict[str, str] = {}
    for level in rows[name].cat.categories:
        twin = seen.setdefault(re.sub(r"\.0*$", "", level), level)
        if (
            twin != level
            and (rarer := min(rows[name] == twin, rows[name] == level, key=np.sum)).any()
        ):
            yield (
                f"{locate(rows, rarer)}, column {quoted(title)}: {quoted(twin)} and "
                f"{quoted(level)} count as different names. If they are one, spell them alike."
            )
            return


def _stray_values(rows: pd.DataFrame, name: str) -> Iterator[str]:
    """Slips of the finger and codes such as -9999, which would set a column's scale.

    They lie beyond the middle four fifths, and beyond a gap that dwarfs all that is nearer.
    """
    ordered = np.sort(rows[name].dropna())
    tenth = len(ordered) // 10
    if not tenth or ordered[tenth] == ordered[-1 - tenth]:
        return

    def end(tail: np.ndarray, other: float) -> float:
        gaps = np.abs(np.diff(tail)) / _STRAY_GAP > np.abs(tail[:-1] - other)
        return float(tail[np.append(gaps, True).argmax()])

    low = end(ordered[tenth::-1], ordered[-1 - tenth])
    high = end(ordered[-1 - tenth :], ordered[tenth])
    if (stray := (rows[name] < low) | (rows[name] > high)).any():
        yield (
            f"{locate(rows, stray)}, column {quoted(name)}: {rows[name][stray].iloc[0]:.10g} is "
            f"far from the rest, {low:.6g} to {high:.6g}{_one_of(stray.sum(), 'values')}. If it is "
            "a slip or a code for a missing value, correct it or remove the row."
        )


def _repeated_dates(rows: pd.DataFrame, layout: Layout, features: Sequence[str]) -> Iterator[str]:
    keys = [DOMAIN, str(layout.date)]
    if not (fault := repetition(rows, keys, layout)):
        return
    remedy = "If the row is there by mistake, remove it."
    for name in features:
        if rows[name].nunique() <= 100 and not rows.duplicated([*keys, name]).any():
            one = option("where", f"{name}={value_text(rows[name].iloc[0])}")
            each = option("domain", ",".join([*layout.domain_columns, name]))
            remedy = f"To keep one {name}, pass {one}; to make each a domain, {each}; to decide "
            remedy += f"for all at once, {option('instance', layout.date)} {option('item', name)}."
            break
    if layout.domain is None and len(rows[DOMAIN].cat.categories) == 1:
        remedy = f"If a column names the domains, pass it as {option('domain')}. {remedy}"
    yield f"{fault}; each row counts as an instance of its own. {remedy}"
