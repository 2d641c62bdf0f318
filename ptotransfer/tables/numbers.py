"""Numbers as people write them: `1234.5`, `1.234,5`, `(12)`, `$3`, `5 kg`, `yes`."""

import math
import re
import unicodedata
from collections.abc import Iterable

import numpy as np

from ptotransfer.errors import option
from ptotransfer.tables.limits import MAX_MAGNITUDE
from ptotransfer.tables.sheet import Sheet, cell_text

MISSING = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "none", "-", "?"})
FLAGS = {
    **dict.fromkeys(("true", "yes", "y", "wahr", "ja"), 1.0),
    **dict.fromkeys(("false", "no", "n", "falsch", "nein"), 0.0),
}
_OTHER_MARK = {".": ",", ",": "."}
_PATTERNS = {
    mark: re.compile(
        rf"[+-]?(?:(?:[1-9]\d{{0,2}}(?:[{other} '’]\d{{3}})+|\d+)(?:[{mark}]\d*)?|[{mark}]\d+)"
        r"(?:[eE][+-]?\d+)?",
        re.ASCII,
    )
    for mark, other in _OTHER_MARK.items()
}
_DRESSED = re.compile(
    r"(?P<sign>[+-]?)(?P<before>[$€£¥₹]?) ?(?P<digits>[+-]?[\d.,][\d.,'’ ]*?(?:[eE][+-]?\d+)?)"
    r"(?P<minus>-?)(?P<after> ?[%$€£¥₹]| ?°[CF]?| [^\W\d][\w/]*)?"
)
_LONGEST_NUMBER = 400


def _undress(text: str) -> tuple[str, str]:
    """Split a cell into its signed digits and its unit."""
    if len(text) > _LONGEST_NUMBER:
        return "", ""
    if _PATTERNS["."].fullmatch(text) or _PATTERNS[","].fullmatch(text):
        return text, ""
    text = unicodedata.normalize("NFKC", text).replace("\N{MINUS SIGN}", "-")
    if text.startswith("(") and text.endswith(")"):
        text = f"-{text[1:-1]}"
    if not (found := _DRESSED.fullmatch(text)):
        return "", ""
    unit = found["before"] + (found["after"] or "").strip()
    return found["minus"] + found["sign"] + found["digits"], unit


def _value(digits: str, mark: str) -> float | None:
    if not _PATTERNS[mark].fullmatch(digits):
        return None
    return float(re.sub(rf"[{_OTHER_MARK[mark]} '’]", "", digits).replace(",", "."))


def unit_if_number(text: str) -> str | None:
    """The unit of a cell that holds a number ("" for none), or None if it holds no number."""
    digits, unit = _undress(text)
    return unit if any(pattern.fullmatch(digits) for pattern in _PATTERNS.values()) else None


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The decimal mark of the first cell that can be read in only one way."""
    for text in cells:
        if "." in text or "," in text:
            digits, _ = _undress(text)
            marks = [mark for mark, pattern in _PATTERNS.items() if pattern.fullmatch(digits)]
            if len(marks) == 1:
                return marks[0]
    return None


def unambiguous_text(number: float) -> str:
    """A stored number as text that no decimal comma can turn into thousands."""
    text = cell_text(number)
    return f"{text}0" if "." in text and decimal_mark([text]) is None else text


def read_numbers(sheet: Sheet, name: str, mark: str | None, remedy: str) -> np.ndarray:
    """A column as float64, with NaN for missing values.

    Args:
        sheet: The file.
        name: The column.
        mark: The decimal mark, or None if nothing tells it: `1,234` is then refused.
        remedy: What to tell the user about a cell that is not a number.
    """
    if sheet[name].dtype.kind in "biuf":
        values = sheet[name].to_numpy(dtype=np.float64, na_value=np.nan)
    else:
        values = _parse(sheet, name, mark, remedy)[sheet.text(name).codes]
    if (huge := np.abs(values) > MAX_MAGNITUDE).any():
        problem = f"is infinite or beyond {MAX_MAGNITUDE:g}. Correct the cell."
        raise sheet.fault(name, int(np.argmax(huge)), problem)
    return values


def _parse(sheet: Sheet, name: str, mark: str | None, remedy: str) -> np.ndarray:
    text = sheet.text(name)
    if (plain := _parse_plain(text.distinct, mark)) is not None:
        return plain
    values, column_unit = np.empty(len(text.distinct)), ""
    for index, cell in enumerate(text.distinct):
        if (word := cell.casefold()) in MISSING or word in FLAGS:
            values[index] = FLAGS.get(word, math.nan)
            continue
        digits, unit = _undress(cell)
        column_unit = column_unit or unit
        readings = {_value(digits, m) for m in mark or ".,"} - {None}
        if len(readings) == 2 and sheet.writes_points and "." in digits:
            readings = {_value(digits, ".")}
        if len(readings) != 1 or unit not in ("", column_unit):
            problem = _problem(cell, len(readings), mark, column_unit, remedy)
            raise sheet.fault(name, text.row_of(index), problem)
        values[index] = readings.pop()
        values[index] /= 100 if unit == "%" else 1
    _check_units(sheet, name, column_unit, values)
    words = [index for index, cell in enumerate(text.distinct) if cell.casefold() in FLAGS]
    if words and not (np.isin(values, (0, 1)) | np.isnan(values)).all():
        raise sheet.fault(name, text.row_of(words[0]), f"is not a number. {remedy}")
    return values


def _parse_plain(cells: list[str], mark: str | None) -> np.ndarray | None:
    """The usual case, at C speed: nothing but digits, signs and the known decimal mark."""
    joined = "\n".join(cells)
    if re.search(rf"[^0-9eE+\n{mark or ''}-]", joined) or joined.count("\n") != len(cells) - 1:
        return None
    try:
        return np.array([cell or "nan" for cell in joined.replace(",", ".").split("\n")], float)
    except ValueError:
        return None


def _check_units(sheet: Sheet, name: str, unit: str, values: np.ndarray) -> None:
    """A word such as `k` or a `%` on some cells alone may change what they mean."""
    if not unit or unit in "$€£¥₹":
        return
    text = sheet.text(name)
    for index, cell in enumerate(text.distinct):
        if values[index] and unit_if_number(cell) == "":
            marked = next(at for at, other in enumerate(text.distinct) if unit_if_number(other))
            problem = f"has a unit, but {cell!r} in the same column has none. Write them alike."
            raise sheet.fault(name, text.row_of(marked), problem)


def _problem(cell: str, readings: int, mark: str | None, unit: str, remedy: str) -> str:
    if readings == 2:
        either = " or ".join(option("decimal", each) for each in ".,")
        return f"may have a decimal mark or a thousands mark. Pass {either}"
    if readings == 1:
        return f"is not in {unit}, as cells above it are. {remedy}"
    if unit_if_number(cell) is not None:
        return f"does not use the decimal mark {mark!r}. Write the column's numbers alike."
    return f"is not a number. {remedy}"
