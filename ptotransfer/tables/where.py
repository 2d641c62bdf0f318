"""Keeping some rows: `product=101,109`, `store!=Total`, `date<2018-03-01`."""

import operator
import re
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from ptotransfer.errors import InputError, option, unknown_name
from ptotransfer.tables.columns import Sheets
from ptotransfer.tables.names import positions
from ptotransfer.tables.sheet import cell_text

_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_IDENTIFIER = re.compile(r"0\d+|\d{16,}")  # float64 would confuse it with its neighbours.


class Condition(NamedTuple):
    """A test on one column. With `=` and `!=`, `value` may list several, between commas."""

    column: str
    relation: str
    value: str

    @classmethod
    def parse(cls, text: str) -> "Condition":
        """Read `COLUMN=VALUE`, or the same with `!=`, `<`, `<=`, `>` or `>=`."""
        if not (found := re.fullmatch(r"(.+?)(!=|<=|>=|==?|<|>)(.*)", text, re.DOTALL)):
            raise _mistake(text, "it is not like product=101 or 'date<2024-03-01'.")
        return cls(found[1].strip(), found[2].replace("==", "="), cell_text(found[3]))

    def __str__(self) -> str:
        return "".join(self)

    def apply(self, sheets: Sheets) -> Sheets:
        """The rows that meet the condition. A file that lacks its column is not tested."""
        untested = sheets.per_row([self.column not in sheet for sheet in sheets.each])
        if untested.all():
            return sheets
        if self.relation in _ORDERS:
            meets = _ORDERS[self.relation](*self._comparable(sheets, self.value))
        else:
            meets = self._equal(sheets) == (self.relation == "=")
        if not (kept := sheets.take(untested | meets)).each:
            fault = f"No row is left after {option('where', str(self))}."
            raise InputError(fault, argument="where")
        return kept

    def _equal(self, sheets: Sheets) -> np.ndarray:
        column = sheets.categories(self.column)
        levels, equal = column.categories.tolist(), np.zeros(len(column), dtype=bool)
        whole = positions(levels, [self.value])[0] >= 0
        listed = [self.value] if whole else [part.strip() for part in self.value.split(",")]
        for value, code in zip(listed, positions(levels, listed), strict=True):
            found = (column.codes == code) & (code >= 0 or not value)
            if not _IDENTIFIER.fullmatch(value):
                with suppress(InputError):  # 101.0 is 101, if the column holds numbers.
                    found |= np.equal(*self._comparable(sheets, value))
            if not found.any() and self.relation == "=":
                raise unknown_name(self.column, value, levels)
            equal |= found
        return equal

    def _comparable(self, sheets: Sheets, value: str) -> tuple[np.ndarray, float | np.datetime64]:
        if (kind := sheets.kind(self.column)) not in ("number", "date"):
            raise _mistake(self, "only numbers and dates have an order. Use = or !=.")
        values = sheets.parse(self.column, kind).to_numpy()
        with suppress(ValueError):
            if kind == "number":
                return values, float(value)
            if re.fullmatch(r"\d{4}(-\d\d){0,2}([ T]\d\d(:\d\d){0,2})?", value, re.ASCII):
                whole_days = len(value) == len("2024-03-01")  # Then <= includes all of that day.
                return values.astype("M8[D]") if whole_days else values, np.datetime64(value)
        example = "12.5" if kind == "number" else "2024-03-01"
        raise _mistake(self, f"write the {kind} like {example}.")


def _mistake(condition: Condition | str, fault: str) -> InputError:
    return InputError(fault, argument="where", place=option("where", str(condition)))
