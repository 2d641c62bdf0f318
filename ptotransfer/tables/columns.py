"""Typed columns: which kind a column is, and its values across all files."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd

from ptotransfer.tables.dates import day, looks_like_date, looks_like_day_number, read_dates
from ptotransfer.tables.names import natural_order, value_key
from ptotransfer.tables.numbers import (
    FLAGS,
    MISSING,
    decimal_mark,
    read_numbers,
    unit_if_number,
)
from ptotransfer.tables.sheet import Sheet, Text
from ptotransfer.tables.spec import FileOptions

Kind = Literal["number", "category", "date"]
_SAMPLE, _SAMPLE_OF_ALL_COLUMNS = 500, 50_000


@dataclass(frozen=True)
class Column:
    """A column's values.

    Attributes:
        name: As the file spells it.
        kind: "number" (float64, NaN if missing), "date" (`datetime64[s]`, NaT) or "category"
            (indices into `levels`, -1).
        values: (rows,), or (instances, items) in a long table.
        levels: A category's names, in natural order, each in its commonest spelling.
        respelled: Each rarer spelling, with the level that it counts as.
        offsets: Each date's UTC offset in seconds, or NaN, as long as the column is read whole.
    """

    name: str
    kind: Kind
    values: np.ndarray
    levels: tuple[str, ...] = ()
    respelled: tuple[tuple[str, str], ...] = ()
    offsets: np.ndarray | None = None

    def take(self, rows: np.ndarray) -> "Column":
        """The values at `rows`, in the shape of `rows`."""
        return replace(self, values=self.values[rows], offsets=None)

    def missing(self) -> np.ndarray:
        """Where there is no value."""
        return self.values < 0 if self.kind == "category" else np.asarray(np.isnan(self.values))

    def codes(self, names: Iterable[str]) -> list[int | None]:
        """The index of each name among the levels, however it is spelled, or None."""
        index = {value_key(level): code for code, level in enumerate(self.levels)}
        return [index.get(value_key(name)) for name in names]

    def text(self, at: int | tuple[int, ...]) -> str:
        """One value, for a message."""
        value = self.values[at]
        if self.kind == "category":
            return self.levels[value]
        return f"{value:.10g}" if self.kind == "number" else day(value)


def infer_kind(sheets: Sequence[Sheet], name: str, options: FileOptions) -> Kind | None:
    """The kind of most of a column's cells, or None if it is empty.

    The majority decides, so that a stray word among numbers is refused by its line and does not
    turn the column into categories.
    """
    votes: Counter[str] = Counter()
    for sheet in sheets:
        dtype = sheet[name].dtype
        if isinstance(dtype, pd.CategoricalDtype) and dtype.categories.dtype.kind in "iuf":
            return "category"
        share = min(_SAMPLE, _SAMPLE_OF_ALL_COLUMNS // len(sheet.names)) // len(sheets)
        votes.update(_votes(sheet, name, options, max(20, share)))
    if not votes:
        filled = any(any(sheet.text(name).distinct) for sheet in sheets)
        return "category" if filled and not _only_missing(sheets, name) else None
    half = votes.total() / 2
    if votes["date"] >= half:
        return "date"
    numbers = [count for vote, count in votes.items() if vote.startswith("number")]
    if votes["code"] and votes["code"] + sum(numbers) >= half:
        return "category"
    if votes["flag"]:  # "yes", "no" and "maybe" are categories.
        return "category" if votes["text"] else "number"
    return "number" if max(numbers, default=0) >= half else "category"


def _only_missing(sheets: Sequence[Sheet], name: str) -> bool:
    cells = {cell for sheet in sheets for cell in sheet.text(name).distinct}
    return len(cells - {""}) <= 1


def _votes(sheet: Sheet, name: str, options: FileOptions, most: int) -> Counter[str]:
    cells = sheet[name]
    if cells.dtype.kind in "biufM":
        cells = cells.dropna()
        sample = Text.of(cells.iloc[:: 1 + len(cells) // most]).cells().tolist()
        if cells.dtype.kind == "M":
            return Counter("date" for _ in sample)
    else:
        text = sheet.text(name)
        filled = np.array([len(cell) > 4 or cell.lower() not in MISSING for cell in text.distinct])
        codes = text.codes[filled[text.codes]]
        sample = [text.distinct[code] for code in codes[:: 1 + len(codes) // most]]
    votes: Counter[str] = Counter()
    for cell, count in Counter(sample).items():
        votes[_vote(cell, name, options)] += count
    return votes


def _vote(cell: str, name: str, options: FileOptions) -> str:
    if cell.casefold() in FLAGS:
        return "flag"
    if looks_like_day_number(cell, name):
        return "date"
    if len(cell) > 1 and cell.startswith("0") and cell.isdigit():
        return "code"  # 007 is a name.
    if (unit := unit_if_number(cell)) is not None:
        return f"number {unit}"
    return "date" if looks_like_date(cell, options.date_format) else "text"


def read_column(
    sheets: Sequence[Sheet],
    name: str,
    kind: Kind,
    options: FileOptions,
    *,
    remedy: str = "Correct the cell.",
) -> Column:
    """One column of all files, end to end. A file may lack any but a column of dates."""
    if kind == "category":
        texts = [s.text(name) if name in s else Text.repeated("", len(s)) for s in sheets]
        return category_column(name, texts)
    if kind == "date":
        dates, offsets = zip(*(read_dates(sheet, name, options) for sheet in sheets), strict=True)
        return Column(name, kind, np.concatenate(dates), offsets=np.concatenate(offsets))
    parts = [
        read_numbers(sheet, name, _decimal_mark(sheet, name, options), remedy)
        if name in sheet
        else np.full(len(sheet), np.nan)
        for sheet in sheets
    ]
    return Column(name, kind, np.concatenate(parts))


def category_column(name: str, texts: Sequence[Text]) -> Column:
    """The categories in consecutive pieces of text. `THU` and `Thu` are one."""
    counts: Counter[str] = Counter()
    for text in texts:
        for cell, count in zip(text.distinct, np.bincount(text.codes).tolist(), strict=True):
            counts[cell] += count
    spellings: dict[str, list[str]] = {}
    for cell in sorted(filter(None, counts), key=lambda cell: (-counts[cell], cell)):
        spellings.setdefault(value_key(cell), []).append(cell)
    groups = [spellings[key] for key in sorted(spellings, key=natural_order)]
    index = {cell: code for code, group in enumerate(groups) for cell in group}
    parts = [
        np.array([index.get(cell, -1) for cell in text.distinct], dtype=np.int32)[text.codes]
        for text in texts
    ]
    levels = tuple(group[0] for group in groups)
    respelled = tuple((cell, group[0]) for group in groups for cell in group[1:])
    return Column(name, "category", np.concatenate(parts), levels, respelled)


def _decimal_mark(sheet: Sheet, name: str, options: FileOptions) -> str | None:
    """What the user said, else what the column shows, else what the file's other numbers show."""
    if options.decimal or sheet[name].dtype.kind in "biuf":
        return options.decimal
    cells = sheet.text(name).distinct
    if (mark := decimal_mark(cells)) or not any("." in cell or "," in cell for cell in cells):
        return mark
    marks = {
        decimal_mark(sheet.text(other).distinct)
        for other in sheet.names.keys() - sheet.identifiers
        if sheet[other].dtype.kind in "OU" and infer_kind([sheet], other, options) == "number"
    } - {None}
    return marks.pop() if len(marks) == 1 else None
