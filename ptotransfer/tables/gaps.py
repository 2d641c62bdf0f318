"""Mending the labels: negative ones, and those of periods for which a domain has no row."""

import numpy as np
import pandas as pd

from ptotransfer.errors import InputError, option
from ptotransfer.tables.assembly import in_labeled_domain, value_text
from ptotransfer.tables.columns import DOMAIN, RESERVED, locate
from ptotransfer.tables.dates import day
from ptotransfer.tables.limits import MAX_ROWS
from ptotransfer.tables.names import listing
from ptotransfer.tables.spacing import Spacing
from ptotransfer.tables.table import Layout

Span = tuple[np.datetime64, np.datetime64]
"""A first and a last date."""


def mend_labels(
    rows: pd.DataFrame, layout: Layout, notes: list[str], span: Span | None = None
) -> pd.DataFrame:
    """The rows, clipped and filled in as the layout says. Missing periods get a note either way.

    Every domain is filled in over the whole `span`, if there is one.
    """
    if layout.clip_negative and (negative := rows[list(layout.labels)].to_numpy() < 0).any():
        count, first = negative.sum(), locate(rows, negative.any(axis=1))
        notes.append(f"Negative labels count as 0: {count:,} in all, the first at {first}.")
        rows = rows.assign(**{name: rows[name].clip(lower=0) for name in layout.labels})
    by_date = not layout.long or (layout.instance == (layout.date,) and layout.item)
    if layout.date in rows and layout.spacing and by_date:
        if (absent := _absent(rows, layout, layout.spacing, span)).empty:
            return rows
        if layout.fill_missing is not None:
            return _filled(rows, absent, layout, notes)
        notes += _counted(rows, absent, layout, layout.spacing)
    elif layout.fill_missing is not None:
        raise InputError(
            f"{option('fill_missing')} needs evenly spaced dates and, in a long table, named items "
            "whose instance is the date.",
            argument="fill_missing",
            remedy=f"Name the dates with {option('date')}, or the period with {option('spacing')}.",
        )
    return rows


def _counted(
    rows: pd.DataFrame, absent: pd.DataFrame, layout: Layout, spacing: Spacing
) -> list[str]:
    """A note on the absent rows. A weekday or an hour that no domain has is closed, not missing."""
    if spacing.unit != "month":
        hours = pd.concat([absent[layout.date], rows[layout.date]]).to_numpy("M8[h]").astype(int)
        lacking, present = np.split(hours % (7 * 24), [len(absent)])
        absent = absent[np.isin(lacking, present)]
    if absent.empty:
        return []
    count = f"{len(absent):,} periods have" if len(absent) > 1 else "1 period has"
    remedy = f"If no row means that nothing was sold, pass {option('fill_missing', 0)}."
    return [f"{count} no row, such as {_example(absent, layout)}. {remedy}"]


def _filled(
    rows: pd.DataFrame, absent: pd.DataFrame, layout: Layout, notes: list[str]
) -> pd.DataFrame:
    """The rows, and the absent ones with the label that the layout gives them."""
    label = float(layout.fill_missing or 0)
    given = dict.fromkeys(layout.labels, label) | dict.fromkeys(layout.sold_out, 0.0)
    others = [name for name in rows if name not in (*given, layout.date, layout.item, *RESERVED)]
    note = f"Missing rows count as {label:g}: {len(absent):,} in all, such as "
    note += f"{_example(absent, layout)}."
    if copied := [name for name in others if not _infer(name, absent, rows, layout)]:
        note += f" They take {listing(copied)} from the row before."
    notes.append(note)
    return pd.concat([rows, absent.assign(**given)], ignore_index=True)


def _example(rows: pd.DataFrame, layout: Layout) -> str:
    first = rows.iloc[0]
    return f"{value_text(first[layout.date])} for {layout.describe_domain(first[DOMAIN])}"


def _absent(
    rows: pd.DataFrame, layout: Layout, spacing: Spacing, span: Span | None
) -> pd.DataFrame:
    """For each missing period, a copy of the row before it, with its own date and item."""
    date, filling = layout.date, layout.fill_missing is not None
    item = layout.item if filling else None
    keys = list(filter(None, (DOMAIN, date, item)))
    usable = in_labeled_domain(rows, layout) & np.all([rows[key].notna() for key in keys], axis=0)
    rows = (rows if filling else rows[keys])[usable]
    if rows.empty:
        return rows
    dates, domain = rows[date].to_numpy(), pd.factorize(rows[DOMAIN], sort=True)[0]
    items, names = pd.factorize(rows[item], sort=True) if item else (0, [None])
    first = rows[date].groupby(domain).min().to_numpy()
    if span:
        first = spacing.shift(first, -spacing.periods(first, span[0]).clip(min=0))
    period = spacing.periods(dates, first[domain])
    last = pd.Series(period).groupby(domain).max().to_numpy()
    if span:
        last = np.maximum(last, spacing.periods(np.asarray(span[1]), first))
    elif filling:  # A domain that stops early is filled to the end only if it often pauses so long.
        steps = pd.Series(period, domain).sort_values().groupby(level=0).diff()
        pause = steps.groupby(level=0).max().fillna(1) - 1
        end = spacing.periods(dates.max(), first)
        last = np.where(end - last <= 2 * pause, end, last)
    length = np.repeat(last + 1, len(names))  # of each series: a domain's item
    if length.sum() > MAX_ROWS:
        if not filling:
            return rows[:0]
        raise InputError(
            f"One row every {spacing} from {day(dates.min())} to {day(dates.max())} would be past "
            f"the limit of {MAX_ROWS:,} rows.",
            argument="fill_missing",
            remedy=f"Check those dates, or keep fewer with {option('where')}.",
        )
    start, series = np.cumsum(length) - length, np.repeat(np.arange(len(length)), length)
    grid = np.full(length.sum(), np.nan)
    grid[start[domain * len(names) + items] + period] = np.arange(len(rows))
    empty = np.flatnonzero(np.isnan(grid))
    if not len(empty):
        return rows[:0]
    nearest = pd.Series(grid).groupby(series).ffill().groupby(series).bfill()
    nearest = nearest.fillna(nearest.groupby(series // len(names)).transform("min"))
    absent, series = rows.iloc[nearest[empty].astype(int)].reset_index(drop=True), series[empty]
    absent[date] = spacing.shift(first[series // len(names)], empty - start[series])
    return absent.assign(**{item: names[series % len(names)]}) if item else absent


def _infer(name: str, absent: pd.DataFrame, rows: pd.DataFrame, layout: Layout) -> bool:
    """Set a column of `absent` where a key determines it. Returns whether that is everywhere."""

    def keys(frame: pd.DataFrame) -> list[pd.Series]:
        dates, item = frame[layout.date], [frame[layout.item]] if layout.item else []
        return [frame[DOMAIN], dates.dt.day_of_week, *item, dates]

    for known, wanted in zip(keys(rows), keys(absent), strict=True):
        groups = rows[name].groupby(known, observed=True)
        if (groups.nunique() == 1).all():
            found = groups.first().reindex(wanted).set_axis(absent.index)
            absent[name] = found.fillna(absent[name])
            return bool(found.notna().all())
    return False
