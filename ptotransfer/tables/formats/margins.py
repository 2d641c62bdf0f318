"""What a spreadsheet's author puts around the data: a title, units, totals and footnotes."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from ptotransfer.tables.dates import looks_like_date
from ptotransfer.tables.names import column_key, quoted
from ptotransfer.tables.numbers import unit_if_number
from ptotransfer.tables.sheet import MISSING, Sheet, as_text, cell_text

HEADER_SEARCH_ROWS = 60
TOTAL = re.compile(r"(grand )?totals?:?|sum(me)?:?|gesamt(summe|ergebnis)?:?", re.IGNORECASE)
_MOST_FOOTER_ROWS = 10


def header_score(row: Iterable[object], expected: set[str]) -> tuple[int, int]:
    """How much a row looks like the header: the expected names in it, then its words.

    The dates that head a wide table count as words.
    """
    cells = set(map(cell_text, row))
    keys = set(map(column_key, cells))
    dates = sum(looks_like_date(cell, None) for cell in cells if cell[:1].isdigit())
    words = sum(key[:1].isalpha() for key in keys)
    return len(keys & expected), words + (dates if dates > 2 else 0)


def without_empty_rows(sheet: Sheet) -> Sheet:
    """The sheet without the rows whose cells are all empty."""
    empty = np.ones(len(sheet), dtype=bool)
    for name in sheet.names:
        if empty.any():
            empty[empty] = as_text(sheet[name][empty]) == ""
    return sheet.take(~empty)


def without_margins(sheet: Sheet) -> Sheet:
    """The sheet without the rows that cannot be data. Each kind that is left out gets a note."""
    for find in (_repeated_headers, _units, _footer):
        found = dict(find(sheet)) if len(sheet) > 1 else {}
        if 0 < len(found) < len(sheet):
            row, what = next(iter(found.items()))
            more = f", as are {len(found) - 1:,} more such rows" if len(found) > 1 else ""
            notes = (*sheet.notes, f"{sheet.locate(row)} {what}, and is left out{more}.")
            sheet = replace(sheet.take(~np.isin(np.arange(len(sheet)), [*found])), notes=notes)
    return sheet


def _repeated_headers(sheet: Sheet) -> Iterator[tuple[int, str]]:
    """What joining several exports end to end leaves."""
    same = np.ones(len(sheet), dtype=bool)
    for key in sheet.names:
        if same.any():
            text = sheet.text(key)
            same &= text.isin([c for c in text.categories.tolist() if column_key(c) == key])
    yield from ((int(row), "repeats the header") for row in np.flatnonzero(same))


def _units(sheet: Sheet) -> Iterator[tuple[int, str]]:
    """A first row with words above numbers, or dashes for no unit, and nothing else."""
    words, below = _filled(sheet, 0), _filled(sheet, 1)
    if len(sheet.names) < 2:
        return
    if not any(cell_text(cell).strip("-") for cell in sheet.cells.iloc[0]):
        yield 0, "holds only dashes"
    elif words and all(not _is_value(words[n]) and _is_value(below.get(n, "")) for n in words):
        yield 0, f"holds units, such as {quoted(next(iter(words.values())))}"


def _footer(sheet: Sheet) -> Iterator[tuple[int, str]]:
    """Last rows that start with a word found nowhere above, and are a total or that word alone."""
    for row in range(len(sheet) - 1, 0, -1)[:_MOST_FOOTER_ROWS]:
        filled = _filled(sheet, row)
        name, first = next(iter(filled.items()), ("", ""))
        total, alone = TOTAL.fullmatch(first), len(filled) == 1 and len(sheet.names) > 2
        if not (total or (alone and not _is_value(first))) or first in sheet.text(name)[:row]:
            return
        yield row, "is a total" if total else f"is a footnote, {quoted(first)}"


def _filled(sheet: Sheet, row: int) -> dict[str, str]:
    cells = {name: cell_text(cell) for name, cell in sheet.cells.iloc[row].items()}
    return {name: cell for name, cell in cells.items() if cell.casefold() not in MISSING}


def _is_value(cell: str) -> bool:
    return unit_if_number(cell) is not None or looks_like_date(cell, None)
