"""A table with one column for each date, turned into one row for each date."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ptotransfer.errors import InputError, option
from ptotransfer.tables.dates import looks_like_date, looks_like_day_number, read_dates
from ptotransfer.tables.formats.margins import TOTAL
from ptotransfer.tables.names import column_key, listing, quoted
from ptotransfer.tables.numbers import MISSING
from ptotransfer.tables.sheet import Sheet, Text
from ptotransfer.tables.spec import FileOptions


def date_columns(sheet: Sheet, file: FileOptions) -> list[str]:
    """The keys of the columns that a date heads."""
    return [
        key
        for key, name in sheet.names.items()
        if looks_like_date(name, file.date_format) or looks_like_day_number(name, "date")
    ]


def melt(sheet: Sheet, label: str, date: str, file: FileOptions) -> Sheet:
    """One row for each filled cell under a date, in new columns called `label` and `date`."""
    dated = date_columns(sheet, file)
    if not dated:
        raise InputError(
            f"No column of {sheet.file} is headed by a date: it has "
            f"{listing(list(sheet.names.values()))}.",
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
    header = pd.DataFrame({"date": [sheet.names[key] for key in dated]})
    columns = 1 + np.flatnonzero(np.isin(list(sheet.names), dated))
    headings = Sheet(f"{sheet.file}'s header", {"date": "date"}, header, columns, unit="cell")
    read_dates(headings, "date", file)  # so that a fault is named by its place in the header
    totals = [key for key in sheet.names if TOTAL.fullmatch(sheet.names[key])]
    others = [key for key in sheet.names if key not in {*dated, *totals}]
    row = np.repeat(np.arange(len(sheet)), len(dated))
    cells = sheet.cells[others].iloc[row].reset_index(drop=True)
    cells[column_key(date)] = np.tile(header["date"].to_numpy(object), len(sheet))
    cells[column_key(label)] = sheet.cells[dated].to_numpy().ravel()
    text = Text.of(cells[column_key(label)])
    filled = np.array([cell.casefold() not in MISSING for cell in text.distinct])[text.codes]
    if not filled.any():
        raise InputError(f"{sheet.file} has no values under its dates.", argument="wide")
    names = {key: sheet.names[key] for key in others} | {column_key(n): n for n in (date, label)}
    notes = [f"{sheet.file}: column {quoted(sheet.names[key])} is left out." for key in totals]
    long = replace(sheet, names=names, cells=cells, lines=sheet.lines[row], frame=None)
    return replace(long, notes=(*sheet.notes, *notes)).take(filled)
