"""Keeping some rows: `product=101,109`, `store!=Total`, `date<2018-03-01`."""

import operator
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ptotransfer.errors import InputError, option, unknown_name
from ptotransfer.tables.columns import infer_kind, read_column
from ptotransfer.tables.sheet import Sheet, cell_text
from ptotransfer.tables.spec import FileOptions

_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


@dataclass(frozen=True)
class Condition:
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
        return f"{self.column}{self.relation}{self.value}"


def keep_rows(
    sheets: Sequence[Sheet], conditions: Sequence[Condition], options: FileOptions
) -> list[Sheet]:
    """The rows that meet every condition. A file that lacks a condition's column is not tested."""
    for condition in conditions:
        tested = [sheet for sheet in sheets if condition.column in sheet]
        if not tested:
            continue
        ends = np.cumsum([len(sheet) for sheet in tested])
        masks = iter(np.split(_meets(tested, condition, options), ends))
        sheets = [s.take(next(masks)) if condition.column in s else s for s in sheets]
        if not (sheets := [sheet for sheet in sheets if len(sheet)]):
            fault = f"No row is left after {option('where', str(condition))}."
            raise InputError(fault, argument="where")
    return list(sheets)


def _meets(sheets: Sequence[Sheet], condition: Condition, options: FileOptions) -> np.ndarray:
    if condition.relation in _ORDERS:
        values, bound = _comparable(sheets, condition, condition.value, options)
        return np.asarray(_ORDERS[condition.relation](values, bound))
    column = read_column(sheets, condition.column, "category", options)
    whole = column.codes([condition.value]) != [None]
    listed = [condition.value] if whole else [part.strip() for part in condition.value.split(",")]
    equal = np.zeros(len(column.values), dtype=bool)
    for value, code in zip(listed, column.codes(listed), strict=True):
        found = column.values == code if value else column.missing()
        found |= _equal_in_value(sheets, condition, value, options)
        if not found.any() and condition.relation == "=":
            raise unknown_name(condition.column, value, column.levels)
        equal |= found
    return equal if condition.relation == "=" else ~equal


def _equal_in_value(
    sheets: Sequence[Sheet], condition: Condition, value: str, options: FileOptions
) -> np.ndarray | bool:
    """Whether cells spell `value` another way, as `101.0` does `101`."""
    if value.isdigit() and (len(value) > 15 or (value.startswith("0") and len(value) > 1)):
        return False  # An identifier, which float64 would confuse with its neighbours.
    try:
        values, wanted = _comparable(sheets, condition, value, options)
    except InputError:
        return False
    return np.asarray(values == wanted)


def _comparable(
    sheets: Sequence[Sheet], condition: Condition, value: str, options: FileOptions
) -> tuple[np.ndarray, float | np.datetime64]:
    kind = infer_kind(sheets, condition.column, options)
    if kind not in ("number", "date"):
        raise _mistake(condition, "only numbers and dates have an order. Use = or !=.")
    values = read_column(sheets, condition.column, kind, options).values
    try:
        if kind == "number":
            return values, float(value)
        if re.fullmatch(r"\d{4}(-\d\d){0,2}([ T]\d\d(:\d\d){0,2})?", value, re.ASCII):
            whole_days = len(value) == len("2024-03-01")  # Then <= includes all of that day.
            return values.astype("datetime64[D]") if whole_days else values, np.datetime64(value)
    except ValueError:
        pass
    example = "12.5" if kind == "number" else "2024-03-01"
    raise _mistake(condition, f"write the {kind} like {example}.")


def _mistake(condition: Condition | str, fault: str) -> InputError:
    return InputError(fault, argument="where", place=option("where", str(condition)))
