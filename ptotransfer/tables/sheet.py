"""A DataFrame of one file's cells, before any of them has a type, indexed by their lines."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ptotransfer.errors import InputError
from ptotransfer.tables.names import column_key, listing, quoted

MISSING = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "none", "-", "?"})
_INVISIBLE = "\N{ZERO WIDTH SPACE}\N{ZERO WIDTH NO-BREAK SPACE}"


def cell_text(value: Any) -> str:
    """A cell as its user sees it: store 17 is not `17.0`, and a day has no midnight."""
    if isinstance(value, str):
        return unicodedata.normalize("NFC", value).strip().strip(_INVISIBLE).strip()
    if pd.isna(value):
        return ""
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e16:
        return str(int(value))
    return str(value).removesuffix(" 00:00:00")


def categorical(codes: np.ndarray, texts: Sequence[str]) -> pd.Categorical:
    """`texts[codes]`, with each distinct text held once, in the order of `texts`."""
    merged, distinct = pd.factorize(pd.Index(texts, dtype=object))
    return pd.Categorical.from_codes(merged[codes], distinct, validate=False)


def as_text(cells: pd.Series) -> pd.Categorical:
    """Cells of any type as text. An empty cell is "", and each distinct one is converted once."""
    try:
        codes, values = pd.factorize(cells)
    except (TypeError, NotImplementedError):
        fault = f"Column {quoted(str(cells.name))} holds lists or records."
        raise InputError(fault, remedy="Give each value a column of its own, or drop it.") from None
    empty = [""] if (codes < 0).any() else []
    return categorical(codes, [*map(cell_text, values.tolist()), *empty])


@dataclass(frozen=True)
class Sheet:
    """The cells of one file or DataFrame.

    Attributes:
        file: What messages call it: the path, as the user gave it.
        cells: Text, or numbers and dates where the format has types. The index holds the lines.
        unit: What the index counts: "line", or "row" where there are no lines.
        writes_points: Whether the format itself makes `1.234` a little over one.
        notes: What was skipped.
        domain: The name that the user gave to its rows, in place of the file's.
    """

    file: str
    cells: pd.DataFrame
    unit: str = "row"
    writes_points: bool = True
    notes: tuple[str, ...] = ()
    domain: str | None = None
    _texts: dict[str, pd.Categorical] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def of(cls, file: str, header: Sequence[Any], cells: pd.DataFrame, **details: Any) -> "Sheet":
        """The sheet of `cells` under this header. Columns without a name are left out."""
        names, first = [" ".join(cell_text(cell).split()) for cell in header], dict[str, str]()
        notes = list(details.pop("notes", ()))
        for position, name in enumerate(names):
            if name and column_key(name) in first:
                both = listing([first[column_key(name)], name])
                raise InputError(f"{file} has two columns of one name: {both}. Rename one.")
            if not name and (as_text(cells.iloc[:, position]) != "").any():
                notes.append(f"{file}: column {position + 1} has no name, and is not used.")
            first[column_key(name)] = name
        cells = cells.set_axis(names, axis=1).drop(columns="", errors="ignore")
        return cls(file, cells, notes=tuple(notes), **details)

    @cached_property
    def names(self) -> dict[str, str]:
        """Each column's name as written, by its `column_key`."""
        return {column_key(name): name for name in self.cells.columns}

    def __len__(self) -> int:
        return len(self.cells)

    def __contains__(self, name: str) -> bool:
        return column_key(name) in self.names

    def __getitem__(self, name: str) -> pd.Series:
        return self.cells[self.names[column_key(name)]]

    def text(self, name: str) -> pd.Categorical:
        """A column as text, which is empty if the sheet lacks it."""
        if name not in self:
            return categorical(np.zeros(len(self), int), [""])
        if column_key(name) not in self._texts:
            self._texts[column_key(name)] = as_text(self[name])
        return self._texts[column_key(name)]

    def filled(self, name: str) -> np.ndarray:
        """Which rows have a value in a column of numbers or dates."""
        if self[name].dtype.kind in "biufM":
            return np.asarray(self[name].notna())
        cells = (text := self.text(name)).categories.tolist()
        return np.array([cell.lower() not in MISSING for cell in cells])[text.codes]

    def take(self, keep: np.ndarray) -> "Sheet":
        """The rows where `keep` is true."""
        return self if keep.all() else replace(self, cells=self.cells[keep])

    def locate(self, row: int) -> str:
        """Such as `sales.csv, line 7`."""
        return f"{self.file}, {self.unit} {self.cells.index[row]}"

    def fault(self, name: str, rows: Any, problem: str, remedy: str | None = None) -> InputError:
        """An error about the first cell where `rows` is true. `problem` is like "is no number."."""
        row = int(np.argmax(rows))
        cell = quoted(cell_text(self[name].iloc[row]))
        place = f"{self.locate(row)}, column {quoted(name)}"
        return InputError(f"{cell} {problem}", argument=name, place=place, remedy=remedy)
