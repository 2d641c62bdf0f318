"""Dates as people write them. pandas would guess whether the day or the month comes first."""

import re
from collections.abc import Sequence
from datetime import date, datetime, timedelta
from functools import lru_cache

import numpy as np
import pandas as pd

from ptotransfer.errors import InputError, option
from ptotransfer.tables.names import column_key
from ptotransfer.tables.sheet import MISSING

WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_NAME = rf"(?P<month>{'|'.join(_MONTHS)})[a-z]*\.?"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
_YEAR = r"(?P<year>\d{4}|\d\d)"
_TIME = r"\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)? ?(?:[ap]m)? ?(?:z|utc|[+-]\d\d(?::?\d\d)?)?"
_SPELLINGS = [
    re.compile(rf"{_WEEKDAY}{spelling}(?:(?:t|,? +)(?P<time>{_TIME}))?", re.IGNORECASE | re.ASCII)
    for spelling in (
        r"(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)",
        r"(?P<year>\d{4})年(?P<month>\d\d?)月(?P<day>\d\d?)日",
        r"(?P<year>(?:19|20)\d\d)[-/](?P<month>[01]\d)",
        r"(?P<year>(?:19|20)\d\d)-?W(?P<week>[0-5]\d)",
        rf"{_NAME}[ -](?P<year>\d{{4}})",
        rf"(?P<first>\d\d?)(?P<mark>[-/.]) ?(?P<then>\d\d?)(?P=mark) ?{_YEAR}",
        rf"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?[ -]{_NAME},?[ -]{_YEAR}",
        rf"{_NAME} (?P<day>\d\d?)(?:st|nd|rd|th)?,? {_YEAR}",
    )
]
_COMPACT = re.compile(r"(?P<year>(?:19|20)\d\d)(?P<month>[01]\d)(?P<day>[0-3]\d)", re.ASCII)
_SERIAL = re.compile(r"[2-6]\d{4}(?:\.\d+)?", re.ASCII)  # Days, as spreadsheets count them.


@lru_cache(maxsize=2**14)  # A file for each store repeats every date.
def _fields(text: str) -> dict[str, str]:
    """The parts of a date, or none if it has no known spelling."""
    found = next(filter(None, (spelling.fullmatch(text) for spelling in _SPELLINGS)), None)
    return {name: value for name, value in found.groupdict().items() if value} if found else {}


def looks_like_date(text: str, date_format: str | None) -> bool:
    """Whether a cell is spelled as a date. `20240131` is not, since it is also a number."""
    return bool(_fields(text) or _by_format(text, date_format))


def looks_like_day_number(text: str, column: str) -> bool:
    """Whether a number is a date, as `20240131` or a spreadsheet's `45322` is in a date column."""
    if _COMPACT.fullmatch(text):
        return bool(re.search(r"date|datum|(?<![a-z])(day|dt|ds)(?![a-z])", column_key(column)))
    return bool(_SERIAL.fullmatch(text)) and named_as_date(column)


def named_as_date(column: str) -> bool:
    """Whether a column's name says that it holds dates, as `sales_to_date` does not."""
    return bool(re.search(r"(?<!to_)(?<!up)(?<!candi)(date|datum)(?![a-z])", column_key(column)))


def day(moment: np.datetime64) -> str:
    """A date as text, with its time only if it has one."""
    return str(moment.astype("datetime64[s]")).removesuffix("T00:00:00")


def weekday(moments: np.ndarray) -> np.ndarray:
    """Each date's index into `WEEKDAYS`."""
    return (moments.astype("datetime64[D]").astype(np.int64) + 3) % 7  # 1970 began on a Thursday.


def parse_dates(cells: Sequence[str], date_format: str | None) -> np.ndarray:
    """A column's distinct cells as `datetime64[s]` (n, 2): on their own clock, and in UTC or NaT.

    An error's `row` is the cell at fault.
    """
    pairs = [(int(f["first"]), int(f["then"])) for f in map(_fields, cells) if "first" in f]
    day_first = next((first > 12 for first, then in pairs if max(first, then) > 12), None)
    stamps = np.full((len(cells), 2), np.datetime64("NaT", "s"))
    for row, cell in enumerate(cells):
        try:
            if cell.casefold() not in MISSING:
                moment = _by_format(cell, date_format) or _moment(cell, day_first, date_format)
                stamps[row, 0] = clock = moment.replace(tzinfo=None)
                if (offset := moment.utcoffset()) is not None:
                    stamps[row, 1] = clock - offset
        except InputError as error:
            raise InputError(error.fault, row=row) from None
        except (ValueError, OverflowError):
            problem = "is not on the calendar, read as the column's other dates are. Correct it"
            remedy = f"or give the pattern with {option('date_format')}."
            raise InputError(f"{problem}, {remedy}", row=row) from None
    return stamps


def _by_format(text: str, date_format: str | None) -> datetime | None:
    try:
        return datetime.strptime(text, date_format) if date_format else None
    except (ValueError, re.error):
        return None


@lru_cache(maxsize=2**14)
def _moment(text: str, day_first: bool | None, date_format: str | None) -> datetime:
    if _SERIAL.fullmatch(text):
        return datetime(1899, 12, 30) + timedelta(seconds=round(float(text) * 86_400))
    fields = compact.groupdict() if (compact := _COMPACT.fullmatch(text)) else _fields(text)
    if date_format and (not fields or "first" in fields):
        raise InputError(f"does not follow {option('date_format', date_format)}.")
    if not fields:
        example = option("date_format", "%d.%m.%Y")
        raise InputError(f"is not a date. Correct it, or give its pattern: {example}.")
    if "first" in fields:
        fields = fields | _day_and_month(fields, day_first)
    year = int(fields["year"])
    if "week" in fields:
        return datetime.fromisocalendar(year, int(fields["week"]), 1)
    if len(fields["year"]) == 2:
        year += 1900 if year >= 69 else 2000  # As POSIX does.
    month = int(name) if (name := fields["month"].lower()).isdigit() else _MONTHS.index(name) + 1
    time = re.sub(r"^((?:1[3-9]|2\d):.*)PM", r"\1", fields.get("time", "00:00").upper())  # 13:00 PM
    clock = pd.Timestamp(f"2000-01-01 {time}").timetz()
    return datetime.combine(date(year, month, int(fields.get("day", 1))), clock)


def _day_and_month(fields: dict[str, str], day_first: bool | None) -> dict[str, str]:
    first, then, mark = fields["first"], fields["then"], fields["mark"]
    year = "%Y" if len(fields["year"]) == 4 else "%y"
    if mark == "-" and year == "%y":
        example = option("date_format", "%y-%m-%d")
        raise InputError(f"may start with the year or the day. Pass, say, {example}.")
    if day_first is None and mark == ".":
        day_first = True  # Wherever dates are written with points, the day leads.
    if day_first is None and int(first) != int(then):
        clock = ("", " %H:%M", " %H:%M:%S")[min(2, fields.get("time", "").count(":"))]
        orders = (mark.join([*order, year]) + clock for order in (("%d", "%m"), ("%m", "%d")))
        either = " or ".join(option("date_format", order) for order in orders)
        raise InputError(f"may start with the day or the month. Pass {either}.")
    return {"day": first, "month": then} if day_first else {"day": then, "month": first}
