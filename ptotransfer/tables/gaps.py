"""Mending the labels: negative ones, and those of periods for which a domain has no row."""

import numpy as np
import pandas as pd

from ptotransfer.errors import InputError, option
from ptotransfer.tables.assembly import in_labeled_domain, value_text
from ptotransfer.tables.columns import DOMAIN, locate
from ptotransfer.tables.dates import day
from ptotransfer.tables.limits import MAX_ROWS
from ptotransfer.tables.names import listing, quoted
from ptotransfer.tables.table import Layout


def mend_labels(rows: pd.DataFrame, layout: Layout, notes: list[str]) -> pd.DataFrame:
    """The rows, clipped and filled in as the layout says. Missing periods get a note either way."""
    if layout.clip_negative and (negative := rows[list(layout.labels)].to_numpy() < 0).any():
        first = locate(rows, negative.any(axis=1))
        notes.append(
            f"Negative labels count as 0: {negative.sum():,} in all, the first at {first}."
        )
        rows = rows.assign(**{name: rows[name].clip(lower=0) for name in layout.labels})
    fill, date, spacing = layout.fill_missing, str(layout.date), layout.spacing
    by_date = not layout.long or (layout.instance == (date,) and layout.item)
    if date not in rows or spacing is None or not by_date:
        if fill is None:
            return rows
        raise InputError(
            f"{option('fill_missing')} needs evenly spaced dates and, in a long table, named items "
            "whose instance is the date.",
            argument="fill_missing",
            remedy=f"Name the dates with {option('date')}, or their period with "
            f"{option('spacing')}.",
        )
    absent = _absent(rows if fill is not None else rows[[DOMAIN, date, *layout.labels]], layout)
    if fill is None and spacing.unit != "month":  # An hour of the week that none has is closed.
        absent = absent[
            np.isin(_hour_of_week(absent[date]), _hour_of_week(rows[date]), kind="table")
        ]
    if absent.empty:
        return rows
    example = f"{value_text(absent[date].iloc[0])} for {layout.domain_word} "
    example += quoted(absent[DOMAIN].iloc[0])
    if fill is None:
        count = f"{len(absent):,} periods have" if len(absent) > 1 else "1 period has"
        notes.append(
            f"{count} no row, such as {example}. If no row means that nothing was sold, pass "
            f"{option('fill_missing', 0)}."
        )
        return rows
    given = dict.fromkeys(layout.labels, float(fill)) | dict.fromkeys(layout.sold_out, 0.0)
    others = [n for n in rows if n not in (*given, date, layout.item) and not n.startswith(" ")]
    copied = [name for name in others if not _infer(name, absent, rows, layout)]
    taken = f" They take {listing(copied)} from the row before." if copied else ""
    notes.append(
        f"Missing rows count as {fill:g}: {len(absent):,} in all, such as {example}.{taken}"
    )
    return pd.concat([rows, absent.assign(**given)], ignore_index=True)


def _absent(rows: pd.DataFrame, layout: Layout) -> pd.DataFrame:
    """For each missing period, a copy of the row before it, with its own date and item."""
    date, spacing, filling = layout.date, layout.spacing, layout.fill_missing is not None
    assert spacing is not None
    item = layout.item if layout.item in rows else None
    keys = list(filter(None, (DOMAIN, date, item)))
    rows = rows[in_labeled_domain(rows, layout) & rows[keys].notna().all(axis=1)]
    if rows.empty:
        return rows
    dates, domain = rows[date].to_numpy(), pd.factorize(rows[DOMAIN], sort=True)[0]
    items, names = pd.factorize(rows[item], sort=True) if item else (0, [None])
    first = rows[date].groupby(domain).min().to_numpy()
    period = spacing.periods(dates, first[domain])
    last = pd.Series(period).groupby(domain).max().to_numpy()
    if filling:  # A domain that stops early is filled to the end only if it often pauses so long.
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


def _hour_of_week(dates: pd.Series) -> np.ndarray:
    return np.asarray(dates.to_numpy("datetime64[h]").astype(np.int64) % (7 * 24))
