"""Dates as people write them. A time stays as its clock showed it, unless a zone is named."""

import re
from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd

from ptotransfer.errors import option
from ptotransfer.tables.names import column_key
from ptotransfer.tables.numbers import MISSING
from ptotransfer.tables.sheet import Sheet
from ptotransfer.tables.spec import FileOptions

WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_NAME = rf"(?P<month>(?:{'|'.join(_MONTHS)})[a-z]*)\.?"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
_YEAR = r"(?P<year>\d{4}|\d\d)"
_TIME = (
    r"(?:(?:t|,? +)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,]\d+)?)?"
    r" ?(?P<half>[ap]m)? ?(?P<zone>z|utc|[+-]\d\d(?::?\d\d)?)?)?"
)
_SPELLINGS = [
    re.compile(_WEEKDAY + spelling + _TIME, re.IGNORECASE | re.ASCII)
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
_SERIAL_ORIGIN = datetime(1899, 12, 30)

_Fields = dict[str, str]


def _fields(text: str) -> _Fields | None:
    for spelling in _SPELLINGS:
        if found := spelling.fullmatch(text):
            return {name: value for name, value in found.groupdict().items() if value}
    return None


def looks_like_date(text: str, date_format: str | None) -> bool:
    """Whether a cell is spelled as a date. `20240131` is not, since it is also a number."""
    return _fields(text) is not None or _by_format(text, date_format) is not None


def looks_like_day_number(text: str, column: str) -> bool:
    """Whether a number is a date, as `20240131` or a spreadsheet's `45322` is in a date column."""
    key = column_key(column)
    if _COMPACT.fullmatch(text):
        return bool(re.search(r"date|datum|(?<![a-z])(day|dt|ds)(?![a-z])", key))
    return bool(_SERIAL.fullmatch(text)) and named_as_date(key)


def named_as_date(column: str) -> bool:
    """Whether a column's name says that it holds dates, as `sales_to_date` does not."""
    return bool(re.search(r"(?<!to_)(?<!up)(?<!candi)(date|datum)(?![a-z])", column_key(column)))


def day(moment: np.datetime64) -> str:
    """A date as text, with its time only if it has one."""
    return str(moment.astype("datetime64[s]")).removesuffix("T00:00:00")


def weekday(moments: np.ndarray) -> np.ndarray:
    """Each date's index into `WEEKDAYS`."""
    return (moments.astype("datetime64[D]").astype(np.int64) + 3) % 7  # 1970 began on a Thursday.


def read_dates(sheet: Sheet, name: str, options: FileOptions) -> tuple[np.ndarray, np.ndarray]:
    """A column as `datetime64[s]` or NaT, and each UTC offset in seconds or NaN.

    With a time zone among the options, stamps that have an offset become local times without one.
    """
    cells = sheet[name]
    if cells.dtype.kind == "M":
        stamps = pd.DatetimeIndex(cells)
        clock = np.asarray(stamps.tz_localize(None), dtype="datetime64[s]")
        utc = np.datetime64("NaT") if stamps.tz is None else np.asarray(stamps.tz_convert(None))
        offsets = (clock - utc.astype("datetime64[s]")) / np.timedelta64(1, "s")
    else:
        moments, codes = _parse(sheet, name, options.date_format), sheet.text(name).codes
        shifts = [moment and moment.utcoffset() for moment in moments]
        naive = [moment and moment.replace(tzinfo=None) for moment in moments]
        clock = np.array(naive, dtype="datetime64[s]")[codes]
        offsets = (np.array(shifts, dtype="timedelta64[s]") / np.timedelta64(1, "s"))[codes]
    if options.timezone is None:
        return clock, offsets
    clock, aware = clock.copy(), ~np.isnan(offsets)
    universal = pd.DatetimeIndex(clock[aware] - offsets[aware].astype("timedelta64[s]"), tz="UTC")
    clock[aware] = universal.tz_convert(options.timezone).tz_localize(None)
    return clock, np.full(len(clock), np.nan)


def _parse(sheet: Sheet, name: str, date_format: str | None) -> list[datetime | None]:
    """The moment that each distinct cell spells."""
    text = sheet.text(name)
    fields = [_fields(cell) for cell in text.distinct]
    day_first = _day_comes_first([found for found in fields if found and "first" in found])
    moments: list[datetime | None] = []
    for index, (cell, found) in enumerate(zip(text.distinct, fields, strict=True)):
        try:
            missing = cell.casefold() in MISSING
            moments.append(None if missing else _moment(cell, found, day_first, date_format))
        except ValueError as error:
            raise sheet.fault(name, text.row_of(index), str(error)) from None
    return moments


def _day_comes_first(dates: list[_Fields]) -> bool | None:
    """What the first date with a number above 12 shows, or None if there is none."""
    for date in dates:
        if max(int(date["first"]), int(date["then"])) > 12:
            return int(date["first"]) > 12
    return None


def _by_format(text: str, date_format: str | None) -> datetime | None:
    try:
        return datetime.strptime(text, date_format) if date_format else None
    except (ValueError, re.error):
        return None


def _moment(
    text: str, fields: _Fields | None, day_first: bool | None, date_format: str | None
) -> datetime:
    if moment := _by_format(text, date_format):
        return moment
    if _SERIAL.fullmatch(text):
        return _SERIAL_ORIGIN + timedelta(seconds=round(float(text) * 86_400))
    if compact := _COMPACT.fullmatch(text):
        fields = compact.groupdict()
    if date_format and (fields is None or "first" in fields):
        raise ValueError(f"does not follow {option('date_format', date_format)}.")
    if fields is None:
        example = option("date_format", "%d.%m.%Y")
        raise ValueError(f"is not a date. Correct it, or give its pattern: {example}.")
    if "first" in fields:
        fields = fields | _day_and_month(fields, day_first)
    try:
        return _assemble(fields)
    except ValueError:
        raise ValueError(
            "is not on the calendar, read as the column's other dates are. "
            f"Correct it, or give the pattern with {option('date_format')}."
        ) from None


def _day_and_month(fields: _Fields, day_first: bool | None) -> _Fields:
    first, then, mark = fields["first"], fields["then"], fields["mark"]
    year = "%Y" if len(fields["year"]) == 4 else "%y"
    if mark == "-" and year == "%y":
        example = option("date_format", "%y-%m-%d")
        raise ValueError(f"may start with the year or the day. Pass, say, {example}.")
    if day_first is None and mark == ".":
        day_first = True  # Wherever dates are written with points, the day leads.
    if day_first is None and int(first) != int(then):
        time = " %H:%M:%S" if "second" in fields else " %H:%M" if "hour" in fields else ""
        orders = (mark.join([*order, year]) + time for order in (("%d", "%m"), ("%m", "%d")))
        either = " or ".join(option("date_format", order) for order in orders)
        raise ValueError(f"may start with the day or the month. Pass {either}.")
    return {"day": first, "month": then} if day_first else {"day": then, "month": first}


def _assemble(fields: _Fields) -> datetime:
    if "week" in fields:
        return datetime.fromisocalendar(int(fields["year"]), int(fields["week"]), 1)
    year, month = int(fields["year"]), fields["month"].lower()
    if len(fields["year"]) == 2:
        year += 1900 if year >= 69 else 2000  # As POSIX does.
    hour, minute, second = (int(fields.get(part, 0)) for part in ("hour", "minute", "second"))
    if "half" in fields:
        hour = hour % 12 + 12 * (fields["half"].lower() == "pm")
    number = int(month) if month.isdigit() else _MONTHS.index(month[:3]) + 1
    zone = None
    if "zone" in fields:
        offset = fields["zone"].replace(":", "").ljust(5, "0")
        zone = UTC if offset[0] not in "+-" else datetime.strptime(offset, "%z").tzinfo
    return datetime(year, number, int(fields.get("day", 1)), hour, minute, second, tzinfo=zone)
