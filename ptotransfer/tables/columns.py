"""From the sheets' cells to one typed DataFrame of rows, whatever the files' spellings."""

import warnings
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from pandas.api.types import union_categoricals

from ptotransfer.errors import InputError, option
from ptotransfer.tables.dates import looks_like_date, looks_like_day_number, parse_dates
from ptotransfer.tables.limits import MAX_MAGNITUDE
from ptotransfer.tables.names import column_key, domain_name, natural_order, quoted, value_key
from ptotransfer.tables.numbers import FLAGS, TICKED, decimal_mark, parse_numbers, unit_if_number
from ptotransfer.tables.sheet import Sheet, categorical, cell_text
from ptotransfer.tables.spec import FileOptions
from ptotransfer.tables.table import Kind, Layout

RESERVED = DOMAIN, FILE, LINE, OFFSET = " domain", " file", " line", " offset"
"""What the rows have beside the user's columns, whose names never start with a space. `FILE` is
like "sales.csv, line", and `OFFSET` is the date's from UTC in seconds, or NaN."""

FLAG_REMEDY = "Write 1 or 0, or yes or no."
_SAMPLE, _SAMPLE_OF_ALL_COLUMNS = 500, 50_000


@dataclass(frozen=True)
class Sheets:
    """Sheets end to end. Each has its own decimal mark and date order, and may lack a column.

    Attributes:
        each: The sheets.
        options: What the user says of their spelling.
        keys: Columns with no say in the decimal mark: a store may be called `1.0`.
        unread: Columns that are not read as numbers. They may hold codes, so they count last.
    """

    each: Sequence[Sheet]
    options: FileOptions
    keys: Collection[str] = ()
    unread: Collection[str] = ()

    def __len__(self) -> int:
        return sum(map(len, self.each))

    def lacking(self, name: str) -> list[str]:
        """The files that have no such column."""
        return [sheet.file for sheet in self.each if name not in sheet]

    def per_row(self, values: Sequence[object]) -> np.ndarray:
        """One value for each sheet, repeated on each of its rows."""
        return np.repeat(np.array(values), [len(sheet) for sheet in self.each])

    def take(self, keep: np.ndarray) -> "Sheets":
        """The rows where `keep` is true. A sheet that has none goes."""
        masks = np.split(np.asarray(keep), np.cumsum([len(sheet) for sheet in self.each]))
        kept = [sheet.take(mask) for sheet, mask in zip(self.each, masks, strict=False)]
        return replace(self, each=list(filter(len, kept)))

    def kind(self, name: str) -> Kind | None:
        """The kind of most of a column's cells, or None if it is empty.

        The majority decides, so that a stray word among numbers is refused by its line and does not
        turn the column into categories.
        """
        sheets, sample = [sheet for sheet in self.each if name in sheet], Counter[str]()
        for sheet in sheets:
            cells, filled = sheet[name], np.flatnonzero(sheet.filled(name))
            if cells.dtype == "category" and cells.cat.categories.dtype.kind in "iuf":
                return "category"
            most = max(20, min(_SAMPLE, _SAMPLE_OF_ALL_COLUMNS // len(sheet.names)) // len(sheets))
            sample.update(map(cell_text, cells.iloc[filled[:: 1 + len(filled) // most]].tolist()))
        if not sample:  # "NA" beside "None" are names.
            return "category" if len(self.categories(name).categories) > 1 else None
        votes, half = Counter[str](), sample.total() / 2
        for cell, count in sample.items():
            votes[_vote(cell, name, self.options.date_format)] += count
        numbers = [count for vote, count in votes.items() if vote.startswith("number")]
        if votes["date"] >= half:
            return "date"
        if votes["code"] and votes["code"] + sum(numbers) >= half:
            return "category"
        if votes["flag"]:  # "yes", "no" and "maybe" are categories.
            return "category" if votes["text"] else "number"
        return "number" if max(numbers, default=0) >= half else "category"

    def parse(self, name: str, kind: str = "number", remedy: str | None = None) -> pd.Series:
        """A column as float64, `datetime64[s]` or categories, with NA where it has no value."""
        if kind == "number":
            parts = [self._numbers(each, name, remedy or "Correct the cell.") for each in self.each]
            return pd.Series(np.concatenate(parts), name=name)
        values = self._dates(name)[0] if kind == "date" else self.categories(name)
        return pd.Series(values, name=name)

    def categories(self, name: str) -> pd.Categorical:
        """A column's categories in natural order, each in its commonest spelling."""
        return _respelled([sheet.text(name) for sheet in self.each])

    def domains(self, columns: Sequence[str]) -> pd.Categorical:
        """Each row's domain: its cells in `columns`. Its file's name may stand for the first."""
        for name in columns[1:]:
            if lacking := self.lacking(name):
                raise InputError(f"{lacking[0]} has no column {quoted(name)}.", argument="domain")
        first, *others = columns or [""]
        stems, texts = Counter(Path(sheet.file).stem for sheet in self.each), []
        for sheet in self.each:
            stem = Path(sheet.file).stem
            own = sheet.domain or (cell_text(stem) if stems[stem] == 1 else "") or sheet.file
            named = first in sheet and (others or not sheet.domain)
            everywhere = categorical(np.zeros(len(sheet), int), [own])
            texts.append(sheet.text(first) if named else everywhere)
        if not others:
            return _respelled(texts)
        parts = pd.DataFrame({first: _respelled(texts), **{n: self.categories(n) for n in others}})
        codes = parts.groupby(list(parts), sort=False, observed=True, dropna=False).ngroup()
        distinct = parts[~codes.duplicated()].to_numpy()
        names = ["" if pd.isna(each).any() else domain_name(each) for each in distinct]
        return _respelled([categorical(codes.to_numpy(), names)])

    def rows(
        self, layout: Layout, features: Mapping[str, pd.Series], *, labeled: bool = True
    ) -> pd.DataFrame:
        """Every column that has a role, typed, beside the `features` that are parsed already."""
        rows = {DOMAIN: self.domains(layout.domain_columns), **features}
        if layout.date and not self.lacking(layout.date):
            rows[layout.date], rows[OFFSET] = self._dates(layout.date)
        for name in filter(None, (*layout.instance, layout.item)):
            if name not in rows:
                dated = name != layout.item and self.kind(name) == "date"
                rows[name] = self.parse(name, "date" if dated else "category")
        for name in (*(layout.labels if labeled else ()), *layout.context_columns):
            rows[name] = self.parse(name)
        for name in layout.sold_out if labeled else ():
            rows[name] = np.concatenate(
                [self._numbers(s, name, FLAG_REMEDY, TICKED) for s in self.each]
            )
        files = [f"{sheet.file}, {sheet.unit}" for sheet in self.each]
        rows[FILE] = categorical(self.per_row(range(len(files))), files)
        rows[LINE] = np.concatenate([sheet.cells.index for sheet in self.each])
        return pd.DataFrame(rows, copy=False)

    def _numbers(
        self, sheet: Sheet, name: str, remedy: str, flags: Mapping[str, float] = FLAGS
    ) -> np.ndarray:
        if name in sheet and sheet[name].dtype.kind in "biuf":
            values = sheet[name].to_numpy(dtype=np.float64, na_value=np.nan)
        else:
            mark = self.options.decimal or self._decimal_mark(sheet, name)
            values = _parsed(sheet, name, parse_numbers, mark, sheet.writes_points, remedy, flags)
        if (huge := np.abs(values) > MAX_MAGNITUDE).any():
            problem = f"is infinite or beyond {MAX_MAGNITUDE:g}."
            raise sheet.fault(name, huge, problem, "Correct the cell.")
        return values

    def _decimal_mark(self, sheet: Sheet, name: str) -> str | None:
        """What the column shows or, if it matters, what the file's other numbers show."""
        cells = sheet.text(name).categories.tolist()
        if (mark := decimal_mark(cells)) or not any("." in cell or "," in cell for cell in cells):
            return mark
        marks = {
            other: mark
            for other in sorted(sheet.names.keys() - map(column_key, self.keys))
            if sheet[other].dtype.kind in "OU"
            and replace(self, each=[sheet]).kind(other) == "number"
            and (mark := decimal_mark(sheet.text(other).categories))
        }
        read = marks.keys() - map(column_key, self.unread)
        if len(shown := {marks[other] for other in read or marks}) != 1:
            return None
        if not read and shown != {"." if sheet.writes_points else ","}:
            (mark,), witness = shown, quoted(sheet.names[min(marks)])
            warnings.warn(
                f"{sheet.file}: column {quoted(name)} is read with the decimal mark {mark!r}, "
                f"which only column {witness} shows. If that holds codes, pass "
                f"{option('decimal', ',' if mark == '.' else '.')}.",
                stacklevel=2,
            )
        return shown.pop()

    def _dates(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        """Local times, and their offsets. A named time zone replaces every offset."""
        clock, utc = np.concatenate([self._stamps(sheet, name) for sheet in self.each]).T
        if self.options.timezone is None:
            return clock.copy(), (clock - utc) / np.timedelta64(1, "s")
        local = pd.DatetimeIndex(utc, tz="UTC").tz_convert(self.options.timezone).tz_localize(None)
        return np.where(np.isnat(utc), clock, local.to_numpy("M8[s]")), np.full(len(utc), np.nan)

    def _stamps(self, sheet: Sheet, name: str) -> np.ndarray:
        if name not in sheet or sheet[name].dtype.kind != "M":
            return _parsed(sheet, name, parse_dates, self.options.date_format)
        stamps = pd.DatetimeIndex(sheet[name])
        utc = stamps.tz_convert(None) if stamps.tz else np.full(len(sheet), "NaT", "M8[s]")
        return np.column_stack([np.asarray(s, "M8[s]") for s in (stamps.tz_localize(None), utc)])


def locate(rows: pd.DataFrame, where: pd.Series | np.ndarray) -> str:
    """The place of the first row where a mask is true, such as `sales.csv, line 7`."""
    row = np.argmax(where)
    return f"{rows[FILE].iloc[row]} {rows[LINE].iloc[row]}"


def _parsed(sheet: Sheet, name: str, parse: Callable[..., np.ndarray], *how: object) -> np.ndarray:
    """Parse each distinct cell once, and name one that fails by its line."""
    text = sheet.text(name)
    try:
        return np.asarray(parse(text.categories.tolist(), *how)[text.codes])
    except InputError as error:
        raise sheet.fault(name, text.codes == error.row, error.fault) from None


def _vote(cell: str, name: str, date_format: str | None) -> str:
    if cell.casefold() in FLAGS:
        return "flag"
    if looks_like_day_number(cell, name):
        return "date"
    if len(cell) > 1 and cell.startswith("0") and cell.isdigit():
        return "code"  # 007 is a name.
    if (unit := unit_if_number(cell)) is not None:
        return f"number {unit}"
    return "date" if looks_like_date(cell, date_format) else "text"


def _respelled(texts: Sequence[pd.Categorical]) -> pd.Categorical:
    """Consecutive pieces of text as categories. `THU` and `Thu` are one, and "" is none."""
    text = union_categoricals(texts)
    cells, commonest = text.categories.tolist(), dict[str, str]()
    for _, cell in sorted(zip(-np.bincount(text.codes), cells, strict=True)):
        commonest.setdefault(value_key(cell), cell)
    keys = sorted(filter(None, commonest), key=natural_order)
    codes = pd.Index(keys, dtype=object).get_indexer([value_key(cell) for cell in cells])
    levels = pd.Index([commonest[key] for key in keys], dtype=object)
    return pd.Categorical.from_codes(codes[text.codes], levels)
