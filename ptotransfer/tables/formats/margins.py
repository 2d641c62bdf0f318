"""The rows that a spreadsheet's author puts around the data: units, totals and footnotes."""

import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ptotransfer.tables.dates import looks_like_date
from ptotransfer.tables.names import column_key, quoted
from ptotransfer.tables.numbers import MISSING, unit_if_number
from ptotransfer.tables.sheet import Sheet, cell_text

TOTAL = re.compile(r"(grand )?totals?:?|sum(me)?:?|gesamt(summe|ergebnis)?:?", re.IGNORECASE)
_MOST_FOOTER_ROWS = 10


def without_margins(sheet: Sheet) -> Sheet:
    """The sheet without the rows that cannot be data. Each kind that is left out gets a note."""
    for find in (_repeated_headers, _units, _footer):
        found = list(find(sheet))
        if 0 < len(found) < len(sheet):
            row, what = found[0]
            more = f", as are {len(found) - 1:,} more such rows" if len(found) > 1 else ""
            note = f"{sheet.file}, {sheet.unit} {sheet.lines[row]} {what}, and is left out{more}."
            keep = np.ones(len(sheet), dtype=bool)
            keep[[row for row, _ in found]] = False
            sheet = replace(sheet.take(keep), notes=(*sheet.notes, note))
    return sheet


def _repeated_headers(sheet: Sheet) -> Iterator[tuple[int, str]]:
    """What joining several exports end to end leaves."""
    same = np.ones(len(sheet), dtype=bool)
    for key in sheet.names:
        text = sheet.text(key)
        named = [len(cell) <= 2 * len(key) and column_key(cell) == key for cell in text.distinct]
        if not (same := same & np.array(named)[text.codes]).any():
            return
    yield from ((int(row), "repeats the header") for row in np.flatnonzero(same))


def _units(sheet: Sheet) -> Iterator[tuple[int, str]]:
    """A first row with words above numbers, or dashes for no unit, and nothing else."""
    if len(sheet) > 1 and len(sheet.names) > 1:
        words, below = _filled(sheet, 0), _filled(sheet, 1)
        if not any(cell_text(cell).strip("-") for cell in sheet.cells.iloc[0]):
            yield 0, "holds only dashes"
        elif words and all(
            not _is_value(cell) and _is_value(below.get(key, "")) for key, cell in words.items()
        ):
            yield 0, f"holds units, such as {quoted(next(iter(words.values())))}"


def _footer(sheet: Sheet) -> Iterator[tuple[int, str]]:
    """Last rows that start with a word found nowhere above, and are a total or that word alone."""
    for row in range(len(sheet) - 1, max(0, len(sheet) - 1 - _MOST_FOOTER_ROWS), -1):
        filled = _filled(sheet, row)
        key, first = next(iter(filled.items()), ("", ""))
        total, alone = TOTAL.fullmatch(first), len(filled) == 1 and len(sheet.names) > 2
        if not (total or (alone and not _is_value(first))):
            return
        if first in sheet.text(key).cells()[:row]:
            return
        yield row, "is a total" if total else f"is a footnote, {quoted(first)}"


def _filled(sheet: Sheet, row: int) -> dict[str, str]:
    cells = {key: cell_text(cell) for key, cell in sheet.cells.iloc[row].items()}
    return {key: cell for key, cell in cells.items() if cell.casefold() not in MISSING}


def _is_value(cell: str) -> bool:
    return unit_if_number(cell) is not None or looks_like_date(cell, None)
