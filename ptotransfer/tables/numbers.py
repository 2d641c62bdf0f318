"""Numbers as people write them: `1234.5`, `1.234,5`, `(12)`, `$3`, `5 kg`, `yes`."""

import math
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress

import numpy as np

from ptotransfer.errors import InputError, option
from ptotransfer.tables.sheet import MISSING

FLAGS = {
    **dict.fromkeys(("true", "yes", "y", "wahr", "ja"), 1.0),
    **dict.fromkeys(("false", "no", "n", "falsch", "nein"), 0.0),
}
TICKED = FLAGS | dict.fromkeys("x✓✔", 1.0)
"""For a column that is known to hold marks. In any other, `x` may be a name or a missing number."""

_PATTERNS = {
    mark: re.compile(
        rf"[+-]?(?:(?:[1-9]\d{{0,2}}(?:[{other} '’]\d{{3}})+|\d+)(?:[{mark}]\d*)?|[{mark}]\d+)"
        r"(?:[eE][+-]?\d+)?",
        re.ASCII,
    )
    for mark, other in (".,", ",.")
}
_WITH_UNIT = re.compile(
    r"(?P<sign>[+-]?)(?P<before>[$€£¥₹]?) ?(?P<digits>[+-]?[\d.,][\d.,'’ ]*?(?:[eE][+-]?\d+)?)"
    r"(?P<minus>-?)(?P<after> ?[%$€£¥₹]| ?°[CF]?| [^\W\d][\w/]*)?"
)
_LONGEST_NUMBER = 400


def _readings(text: str) -> tuple[dict[str, float], str]:
    """A cell's value under each decimal mark that fits it, and its unit."""
    text = unicodedata.normalize("NFKC", text).replace("\N{MINUS SIGN}", "-")
    if text.startswith("(") and text.endswith(")"):
        text = f"-{text[1:-1]}"
    if len(text) > _LONGEST_NUMBER or not (found := _WITH_UNIT.fullmatch(text)):
        return {}, ""
    digits = found["minus"] + found["sign"] + found["digits"]
    values = {
        mark: float(re.sub(rf"[^\deE+{mark}-]", "", digits).replace(",", "."))
        for mark, pattern in _PATTERNS.items()
        if pattern.fullmatch(digits)
    }
    return values, found["before"] + (found["after"] or "").strip()


def unit_if_number(text: str) -> str | None:
    """The unit of a cell that holds a number ("" for none), or None if it holds no number."""
    values, unit = _readings(text)
    return unit if values else None


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The decimal mark of the first cell that can be read in only one way."""
    readings = (_readings(cell)[0] for cell in cells if "." in cell or "," in cell)
    return next((mark for values in readings if len(values) == 1 for mark in values), None)


def parse_numbers(
    cells: Sequence[str],
    mark: str | None,
    points: bool,
    remedy: str,
    flags: Mapping[str, float] = FLAGS,
) -> np.ndarray:
    """A column's distinct cells as float64, NaN if missing. An error's `row` is the cell at fault.

    Args:
        cells: The text.
        mark: The decimal mark, or None if nothing tells it: `1,234` is then refused.
        points: Whether `1.234` is a little over one even then.
        remedy: What to tell the user about a cell that is not a number.
        flags: The words that stand for 0 and 1.
    """
    joined = "\n".join(cells)
    if not re.search(rf"[^0-9eE+\n{mark or ''}-]", joined) and joined.count("\n") == len(cells) - 1:
        with suppress(ValueError):  # The usual case, at C speed.
            return np.array([cell or "nan" for cell in joined.replace(",", ".").split("\n")], float)
    values, first = np.empty(len(cells)), dict[str, int]()  # the first cell with each unit
    words = [row for row, cell in enumerate(cells) if cell.casefold() in flags]
    for row, cell in enumerate(cells):
        if (word := cell.casefold()) in MISSING or word in flags:
            values[row] = flags.get(word, math.nan)
            continue
        readings, unit = _readings(cell)
        chosen = mark or ("." if points and "." in cell and len(readings) == 2 else ".,")
        if len(possible := {readings[each] for each in chosen if each in readings}) != 1:
            raise InputError(_problem(readings, mark, remedy), row=row)
        values[row] = possible.pop() / (100 if unit == "%" else 1)
        if unit or values[row]:
            first.setdefault(unit, row)
    _check_units(cells, first, remedy)
    if words and not (np.isin(values, (0, 1)) | np.isnan(values)).all():
        raise InputError(f"is not a number. {remedy}", row=words[0])
    return values


def _problem(readings: dict[str, float], mark: str | None, remedy: str) -> str:
    if not readings:
        return f"is not a number. {remedy}"
    if mark:
        return f"does not use the decimal mark {mark!r}. Write the column's numbers alike."
    either = " or ".join(option("decimal", each) for each in ".,")
    return f"may have a decimal mark or a thousands mark. Pass {either}"


def _check_units(cells: Sequence[str], first: dict[str, int], remedy: str) -> None:
    """A word such as `k` or a `%` on some cells alone may change what they mean."""
    units = list(filter(None, first))
    if len(units) > 1:
        problem = f"is not in {units[0]}, as cells above it are. {remedy}"
        raise InputError(problem, row=first[units[1]])
    if units and units[0] not in "$€£¥₹" and "" in first:
        problem = f"has a unit, but {cells[first['']]!r} in the same column has none."
        raise InputError(f"{problem} Write them alike.", row=first[units[0]])
