"""What one row of a table covers: an hour, a day, a week or a month."""

import re
from dataclasses import dataclass
from typing import Literal

import numpy as np

from ptotransfer.errors import InputError, option

Unit = Literal["second", "day", "month"]
_DAY = 86_400
_SECONDS: dict[Unit, int] = {"second": 1, "day": _DAY, "month": 2_629_800}
_WORDS: dict[str, tuple[int, Unit]] = {
    "year": (12, "month"),
    "quarter": (3, "month"),
    "month": (1, "month"),
    "week": (7, "day"),
    "day": (1, "day"),
    "hour": (3600, "second"),
    "minute": (60, "second"),
    "second": (1, "second"),
}
_REGULAR = 0.8
"""The share of gaps that must be whole periods. The rest may be shifted by a holiday."""


@dataclass(frozen=True)
class Spacing:
    """A period of `count` seconds, days or months.

    >>> week = Spacing.parse("weekly")
    >>> week, str(week), str(Spacing(900, "second"))
    (Spacing(count=7, unit='day'), 'week', '15 minutes')
    """

    count: int
    unit: Unit

    def __post_init__(self) -> None:
        if not 0 < self.count < 2**40 // _SECONDS[self.unit]:
            raise ValueError(f"{self.count} {self.unit}s are no period")

    @classmethod
    def parse(cls, text: str) -> "Spacing":
        """Read a period such as "day", "hourly" or "2 weeks"."""
        words = text.strip().casefold().replace("daily", "day")
        found = re.fullmatch(rf"([1-9]\d{{0,3}})? ?({'|'.join(_WORDS)})(?:s|ly)?", words)
        if not found:
            raise InputError(
                f"{option('spacing', text)} is not a period.",
                argument="spacing",
                remedy="Write hour, day, week or month, or several, such as '15 minutes'.",
            )
        size, unit = _WORDS[found[2]]
        return cls(int(found[1] or 1) * size, unit)

    @classmethod
    def of(cls, dates: np.ndarray) -> "Spacing | None":
        """The longest period that explains one series' dates, gaps and all.

        It is None for a single date, and for moments that follow no grid.
        """
        moments = np.unique(dates.astype("datetime64[s]"))
        gaps = np.diff(moments).astype(np.int64)
        if not len(gaps):
            return None
        if np.mean(gaps > _DAY / 2) < _REGULAR:
            return cls(step, "second") if (step := _common_step(gaps)) else None
        if _monthly(moments):
            months = np.diff(moments.astype("datetime64[M]")).astype(np.int64)
            return cls(_common_step(months) or 1, "month")
        # Rounded, since a change of the clocks makes a day 23 or 25 hours long.
        return cls(_common_step(np.maximum(1, np.rint(gaps / _DAY).astype(np.int64))) or 1, "day")

    def __str__(self) -> str:
        word, size = next(
            (word, size)
            for word, (size, unit) in _WORDS.items()
            if unit == self.unit and self.count % size == 0
        )
        return word if self.count == size else f"{self.count // size} {word}s"

    @property
    def seconds(self) -> int:
        """Its length, where a month is a twelfth of a year."""
        return self.count * _SECONDS[self.unit]

    def periods(self, dates: np.ndarray, origin: np.ndarray | np.datetime64) -> np.ndarray:
        """How many periods after `origin` each date lies, to the nearest whole one."""
        elapsed = (dates - origin) / np.timedelta64(self.seconds, "s")
        return np.asarray(np.rint(elapsed), dtype=np.int64)

    def shift(self, date: np.ndarray | np.datetime64, steps: np.ndarray | int) -> np.ndarray:
        """The dates `steps` periods later, as `datetime64[s]`. A month's end stays one."""
        start = np.asarray(date, dtype="datetime64[s]")
        if self.unit != "month":
            return np.asarray(start + np.asarray(steps) * np.timedelta64(self.seconds, "s"))
        day, month = start.astype("datetime64[D]"), start.astype("datetime64[M]")
        later = month + np.asarray(steps) * self.count
        last = (later + 1).astype("datetime64[D]") - 1
        same = np.minimum(later + (day - month), last)
        return np.asarray(np.where(_ends_month(day), last, same) + (start - day))


def _common_step(gaps: np.ndarray) -> int | None:
    """The commonest gap, or else their common divisor, if most gaps are multiples of it."""
    sizes, counts = np.unique(gaps, return_counts=True)
    commonest = int(sizes[counts.argmax()])
    if np.mean(gaps % commonest == 0) >= _REGULAR:
        return commonest
    divisor = int(np.gcd.reduce(gaps))
    return divisor if divisor in sizes or (divisor % 60 == 0 and divisor > 60) else None


def _monthly(moments: np.ndarray) -> bool:
    """Whether the dates are in different months, and each on about the same day of its month."""
    days, months = moments.astype("datetime64[D]"), moments.astype("datetime64[M]")
    if (np.diff(months).astype(np.int64) == 0).any():
        return False
    if len(days) > 2 and (np.diff(days).astype(np.int64) % 7 == 0).all():
        return False
    into_month = (days - months).astype(np.int64)
    slack = 3 if len(days) > 3 else 0  # such as the first working day
    return bool(np.ptp(into_month) <= slack or _ends_month(days).all())


def _ends_month(days: np.ndarray) -> np.ndarray:
    return np.asarray((days + 1).astype("datetime64[M]") != days.astype("datetime64[M]"))
