"""A table with one column for each date, turned into one row for each date."""

from dataclasses import replace

import numpy as np

from ptotransfer.errors import InputError, option
from ptotransfer.tables.dates import looks_like_date, looks_like_day_number, parse_dates
from ptotransfer.tables.formats.margins import TOTAL
from ptotransfer.tables.limits import check_size
from ptotransfer.tables.names import listing, quoted
from ptotransfer.tables.sheet import Sheet


def date_columns(sheet: Sheet, date_format: str | None) -> list[str]:
    """The names of the columns that a date heads."""
    names = sheet.names.values()
    return [n for n in names if looks_like_date(n, date_format) or looks_like_day_number(n, "date")]


def melt(sheet: Sheet, label: str, date: str, date_format: str | None) -> Sheet:
    """One row for each filled cell under a date, in new columns called `label` and `date`."""
    dated, names = date_columns(sheet, date_format), list(sheet.names.values())
    if not dated:
        raise InputError(
            f"No column of {sheet.file} is headed by a date: it has {listing(names)}.",
            argument="wide",
            remedy=f"Leave out {option('wide')}, or give the pattern with {option('date_format')}.",
        )
    if taken := [name for name in (label, date) if name in sheet]:
        raise InputError(
            f"{sheet.file} already has a column {quoted(taken[0])}.",
            argument="wide",
            remedy=f"With {option('wide')}, {option('labels')} and {option('date')} give new names "
            "to the cells and to their dates.",
        )
    try:
        parse_dates(dated, date_format)
    except InputError as error:
        place = f"{sheet.file}'s header, cell {names.index(cell := dated[error.row or 0]) + 1}"
        raise InputError(f"{quoted(cell)} {error.fault}", place=place, argument=date) from None
    check_size(f"{sheet.file}, with a row for each date,", rows=len(sheet) * len(dated))
    totals = list(filter(TOTAL.fullmatch, names))
    cells = sheet.cells.drop(columns=dated + totals).iloc[np.arange(len(sheet)).repeat(len(dated))]
    cells[date] = np.tile(np.array(dated, dtype=object), len(sheet))
    cells[label] = sheet.cells[dated].to_numpy().ravel()
    notes = [f"{sheet.file}: column {quoted(name)} is left out." for name in totals]
    long = replace(sheet, cells=cells, notes=(*sheet.notes, *notes))
    if not long.filled(label).any():
        raise InputError(f"{sheet.file} has no values under its dates.", argument="wide")
    return long.take(long.filled(label))
