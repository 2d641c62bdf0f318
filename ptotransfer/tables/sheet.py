"""A DataFrame of one file's cells, before any of them has a type, with the line of each row."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from ptotransfer.errors import InputError
from ptotransfer.tables.limits import check_size
from ptotransfer.tables.names import column_key, listing, quoted

_INVISIBLE = "\N{ZERO WIDTH SPACE}\N{ZERO WIDTH NO-BREAK SPACE}"


@dataclass(frozen=True)
class Text:
    """A column as text. Each distinct cell is held once, so it is also parsed once.

    Attributes:
        distinct: The cells, without padding. An empty cell is "".
        codes: For each row, its index into `distinct`.
    """

    distinct: list[str]
    codes: np.ndarray

    @classmethod
    def of(cls, cells: pd.Series) -> "Text":
        """The text of cells of any type."""
        try:
            codes, values = pd.factorize(cells, use_na_sentinel=False)
        except (TypeError, NotImplementedError):
            raise InputError(
                f"Column {quoted(str(cells.name))} holds lists or records.",
                remedy="Give each value a column of its own, or drop it.",
            ) from None
        return cls([cell_text(value) for value in values.tolist()], codes)

    @classmethod
    def repeated(cls, text: str, rows: int) -> "Text":
        """A column with the same cell in every row."""
        return cls([text], np.zeros(rows, dtype=np.intp))

    def row_of(self, index: int) -> int:
        """The first row that holds `distinct[index]`."""
        return int(np.argmax(self.codes == index))

    def cells(self) -> np.ndarray:
        """Every row's text."""
        return np.array(self.distinct, dtype=object)[self.codes]


def cell_text(value: Any) -> str:
    """A cell as its user sees it: store 17 is not `17.0`, and a day has no midnight."""
    if isinstance(value, str):
        return unicodedata.normalize("NFC", value).strip().strip(_INVISIBLE).strip()
    if pd.isna(value):
        return ""
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e16:
        return str(int(value))
    return str(value).removesuffix(" 00:00:00")


@dataclass(frozen=True)
class Sheet:
    """The cells of one file or DataFrame.

    Attributes:
        file: What messages call it: the path, as the user gave it.
        names: Each column's name as written, by its `column_key`.
        cells: One column for each key. Text, or numbers and dates where the format has types.
        lines: Where each row is in the file.
        unit: What `lines` counts: "line", or "row" where there are no lines.
        writes_points: Whether the format itself makes `1.234` a little over one.
        notes: What was skipped.
        frame: The user's own DataFrame, if that was given. The index of `cells` counts its rows.
        domain: The name that the user gave to its rows, in place of the file's.
        identifiers: The keys of columns that name things, and so do not show the decimal mark.
    """

    file: str
    names: dict[str, str]
    cells: pd.DataFrame
    lines: np.ndarray
    unit: str = "line"
    writes_points: bool = False
    notes: tuple[str, ...] = ()
    frame: pd.DataFrame | None = None
    domain: str | None = None
    identifiers: frozenset[str] = frozenset()
    _texts: dict[str, Text] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def of_frame(cls, frame: pd.DataFrame, name: str) -> "Sheet":
        """A user's DataFrame. An index that has a name or holds dates counts as columns."""
        check_size(name, rows=len(frame), columns=frame.shape[1])
        if frame.columns.nlevels > 1:
            raise InputError(f"{name} has several levels of column names.", remedy="Flatten them.")
        cells, index = frame.reset_index(drop=True), frame.index
        taken = {column_key(cell_text(label)) for label in frame.columns}
        for level, label in enumerate(index.names):
            values = index.get_level_values(level)
            if label is None and isinstance(values, pd.DatetimeIndex | pd.PeriodIndex):
                label = "date"
            if label is not None and column_key(cell_text(label)) not in taken:
                cells[label] = values
        for label, dtype in cells.dtypes.items():
            if isinstance(dtype, pd.PeriodDtype):
                cells[label] = cells[label].dt.start_time
        numbered = index.dtype.kind in "iu" and index.is_unique
        lines = index.to_numpy(np.int64) if numbered else np.arange(len(frame))
        header = [cell_text(label) for label in cells.columns]
        return cls.named(name, header, cells, lines, unit="row", writes_points=True, frame=frame)

    @classmethod
    def named(
        cls,
        file: str,
        header: Sequence[str],
        cells: pd.DataFrame,
        lines: np.ndarray,
        *,
        notes: Sequence[str] = (),
        **details: Any,
    ) -> "Sheet":
        """Name the columns of `cells`. Columns without a name go, as do a file's empty rows."""
        names: dict[str, str] = {}
        for name in filter(None, header):
            if column_key(name) in names:
                both = listing([names[column_key(name)], name])
                raise InputError(f"{file} has two columns of one name: {both}. Rename one.")
            names[column_key(name)] = " ".join(name.split())
        named = np.array([bool(name) for name in header], dtype=bool)
        notes = [*notes] + [
            f"{file}: column {position + 1} has no name, and is not used."
            for position in np.flatnonzero(~named)
            if any(Text.of(cells.iloc[:, position]).distinct)
        ]
        cells = cells.loc[:, named].set_axis(list(names), axis=1)
        sheet = cls(file, names, cells, lines, notes=tuple(notes), **details)
        if sheet.frame is None:
            sheet = sheet.take(~_empty_rows(cells))
        if not len(sheet):
            raise InputError(f"{file} has no rows of data under its header.")
        return sheet

    def __len__(self) -> int:
        return len(self.lines)

    def __contains__(self, name: str) -> bool:
        return column_key(name) in self.names

    def __getitem__(self, name: str) -> pd.Series:
        return self.cells[column_key(name)]

    def text(self, name: str) -> Text:
        """A column as text."""
        key = column_key(name)
        if key not in self._texts:
            self._texts[key] = Text.of(self.cells[key])
        return self._texts[key]

    def take(self, keep: np.ndarray) -> "Sheet":
        """The rows where `keep` is true."""
        return self if keep.all() else replace(self, cells=self.cells[keep], lines=self.lines[keep])

    def fault(self, name: str, row: int, problem: str, remedy: str | None = None) -> InputError:
        """An error about one cell, which `problem` goes on from: "is not a number."."""
        return InputError(
            f"{quoted(cell_text(self[name].iloc[row]))} {problem}",
            argument=name,
            place=f"{self.file}, {self.unit} {self.lines[row]}, column {quoted(name)}",
            remedy=remedy,
        )


def _empty_rows(cells: pd.DataFrame) -> np.ndarray:
    empty = np.ones(len(cells), dtype=bool)
    for key in cells:
        if not empty.any():
            break
        text = Text.of(cells[key][empty])
        empty[empty] = np.array([not cell for cell in text.distinct])[text.codes]
    return empty


def header_score(row: Sequence[str], expected: set[str]) -> tuple[int, int]:
    """How much a row looks like the header: the expected names in it, then its words."""
    keys = {column_key(cell) for cell in row}
    return len(keys & expected), sum(key[:1].isalpha() for key in keys)
