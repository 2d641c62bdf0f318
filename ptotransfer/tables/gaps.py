"""Periods for which a domain has no row: counting them, and filling them in."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ptotransfer.errors import InputError, option
from ptotransfer.tables.assembly import FileRows
from ptotransfer.tables.columns import Column
from ptotransfer.tables.dates import day, weekday
from ptotransfer.tables.limits import MAX_ROWS
from ptotransfer.tables.names import listing, quoted
from ptotransfer.tables.spacing import Spacing
from ptotransfer.tables.table import Layout


def with_missing_periods(rows: FileRows, layout: Layout) -> tuple[FileRows, list[str]]:
    """The rows, with one added for each missing period if the layout says so, and a note."""
    fill, spacing = layout.fill_missing, layout.spacing
    by_date = not layout.long or (layout.instance == (layout.date,) and layout.item)
    if rows.date is None or spacing is None or not by_date:
        if fill is None:
            return rows, []
        raise InputError(
            f"{option('fill_missing')} needs evenly spaced dates and, in a long table, named items "
            "whose instance is the date.",
            argument="fill_missing",
            remedy=f"Name the dates with {option('date')}, or their period with "
            f"{option('spacing')}.",
        )
    absent = _absent(rows, spacing, filling=fill is not None)
    if absent is None or absent.empty:
        return rows, []
    if fill is not None:
        return _filled(rows, absent, fill)
    # A weekday or an hour that no domain has is closed, not missing.
    if spacing.unit != "month":
        absent = absent[np.isin(_slot(absent["date"].to_numpy()), _slot(rows.date.values))]
    if absent.empty:
        return rows, []
    count = f"{len(absent):,} periods have" if len(absent) > 1 else "1 period has"
    return rows, [
        f"{count} no row, such as {_describe(rows, absent)}. If no row means that nothing was "
        f"sold, pass {option('fill_missing', 0)}."
    ]


def _absent(rows: FileRows, spacing: Spacing, *, filling: bool) -> pd.DataFrame | None:
    """Each missing `domain`, `item` and `date`, with the `neighbour` row that precedes it."""
    assert rows.date is not None
    items = rows.item.values if rows.item and filling else np.zeros(len(rows.date.values), np.int32)
    usable = rows.in_labeled_domain() & ~rows.date.missing() & ~rows.domain.missing() & (items >= 0)
    if not usable.any():
        return None
    row = np.flatnonzero(usable)
    domains, at = np.unique(rows.domain.values[row], return_inverse=True)
    dates, width = rows.date.values[row], int(items.max()) + 1
    first = pd.Series(dates).groupby(at).min().to_numpy("datetime64[s]")
    period = spacing.periods(dates, first[at])
    last = pd.Series(period).groupby(at).max().to_numpy()
    if filling:
        # A series that stops early is filled to the table's end only if it often pauses so long.
        ordered = pd.DataFrame({"at": at, "period": period}).sort_values(["at", "period"])
        pause = ordered.groupby("at")["period"].diff().groupby(ordered["at"]).max().fillna(1) - 1
        end = spacing.periods(dates.max(), first)
        last = np.where(end - last <= 2 * pause.to_numpy(), end, last)
    length = np.repeat(last + 1, width)
    if length.sum() > MAX_ROWS:
        if not filling:
            return None
        raise InputError(
            f"One row every {spacing} from {day(dates.min())} to {day(dates.max())} would be past "
            f"the limit of {MAX_ROWS:,} rows.",
            argument="fill_missing",
            remedy=f"Check those dates, or keep fewer with {option('where')}.",
        )
    start = np.cumsum(length) - length
    grid = np.full(length.sum(), -1)
    grid[start[at * width + items[row]] + period] = row
    series, empty = np.repeat(np.arange(len(length)), length), np.flatnonzero(grid < 0)
    if not len(empty):
        return None
    nearest = pd.Series(grid).where(grid >= 0).groupby(series).ffill().groupby(series).bfill()
    owner = series[empty] // width
    any_row = row[np.unique(at, return_index=True)[1]]  # for an item that a domain never has
    neighbour = np.where(
        nearest.isna().to_numpy()[empty], any_row[owner], nearest.to_numpy()[empty]
    )
    return pd.DataFrame(
        {
            "domain": domains[owner],
            "item": series[empty] % width,
            "date": spacing.shift(first[owner], empty - start[series[empty]]),
            "neighbour": neighbour.astype(np.intp),
        }
    )


def _filled(rows: FileRows, absent: pd.DataFrame, label: float) -> tuple[FileRows, list[str]]:
    assert rows.date is not None
    neighbour, dates = absent["neighbour"].to_numpy(), absent["date"].to_numpy("datetime64[s]")
    known, copied = rows.date.values, []

    def added(column: Column, values: np.ndarray | float) -> Column:
        more = np.broadcast_to(values, len(absent)).astype(column.values.dtype)
        return replace(column, values=np.concatenate([column.values, more]), offsets=None)

    def inferred(column: Column) -> Column:
        """What the date, the weekday or the item determines; failing that, the row before."""
        if rows.date and column.name == rows.date.name:
            return added(column, dates)
        keys = [(rows.domain.values, absent["domain"]), (weekday(known), weekday(dates))]
        keys += [(rows.item.values, absent["item"])] if rows.item else []
        values, settled = column.values[neighbour], np.zeros(len(absent), dtype=bool)
        for have, want in (*keys, (known, dates)):
            groups = pd.Series(column.values).groupby(have)
            if (groups.min() == groups.max()).all():
                found = groups.first().reindex(want)
                settled = found.notna().to_numpy()
                values[settled] = found[settled].to_numpy()
                break
        if not settled.all():
            copied.append(column.name)
        return added(column, values)

    filled = FileRows(
        domain=added(rows.domain, absent["domain"].to_numpy()),
        features=[inferred(column) for column in rows.features],
        labels=[added(column, label) for column in rows.labels],
        sold_out=[added(column, 0) for column in rows.sold_out],
        context=[inferred(column) for column in rows.context],
        date=added(rows.date, dates),
        instance=[added(column, dates) for column in rows.instance],
        item=added(rows.item, absent["item"].to_numpy()) if rows.item else None,
        origins=rows.origins.take(np.concatenate([np.arange(len(known)), neighbour])),
    )
    note = f"Missing rows count as {label:g}: {len(absent):,} in all, such as "
    note += f"{_describe(rows, absent)}."
    if copied:
        note += f" They take {listing(list(dict.fromkeys(copied)))} from the row before."
    return filled, [note]


def _slot(dates: np.ndarray) -> np.ndarray:
    """The hour of the week."""
    return np.asarray(dates.astype("datetime64[h]").astype(np.int64) % (7 * 24))


def _describe(rows: FileRows, absent: pd.DataFrame) -> str:
    name = rows.domain.levels[absent["domain"].iloc[0]]
    return f"{day(absent['date'].to_numpy()[0])} for {rows.domain.name} {quoted(name)}"
