"""How one column becomes model inputs. An encoder is plain data, fitted on training rows."""

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ptotransfer.tables.columns import Column, Kind
from ptotransfer.tables.dates import weekday
from ptotransfer.tables.spec import DATE_PARTS

_DATE_INPUTS = {
    "weekday": ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"),
    "season": ("season sin", "season cos"),
    "hour": ("hour sin", "hour cos"),
}


@dataclass(frozen=True)
class NumberEncoder:
    """`(value - mean) / scale`. A 0/1 flag stays 0/1, so that a rare holiday is not an outlier."""

    kind: ClassVar[Kind] = "number"
    column: str
    mean: float
    scale: float

    def __post_init__(self) -> None:
        if not (math.isfinite(self.mean) and 0 < self.scale < math.inf):
            raise ValueError(f"{self.column!r} has no finite mean and positive scale")

    @classmethod
    def fit(cls, column: Column) -> "NumberEncoder":
        """Measure the mean and standard deviation."""
        values = column.values
        if ((values == 0) | (values == 1)).all():
            return cls(column.name, 0.0, 1.0)
        return cls(column.name, float(values.mean()), float(values.std()) or 1.0)

    @property
    def inputs(self) -> tuple[str, ...]:
        """The name of each value produced."""
        return (self.column,)

    @property
    def is_flag(self) -> bool:
        """Whether it held only 0 and 1, or yes and no."""
        return (self.mean, self.scale) == (0, 1)

    @property
    def description(self) -> str:
        """How the column is used."""
        return "0/1 flag" if self.is_flag else "standardised"

    def encode(self, column: Column) -> np.ndarray:
        """(..., 1)."""
        return ((column.values - self.mean) / self.scale)[..., None]


@dataclass(frozen=True)
class CategoryEncoder:
    """One-hot. A category that the training rows lacked is all zeros."""

    kind: ClassVar[Kind] = "category"
    column: str
    levels: tuple[str, ...]

    @classmethod
    def fit(cls, column: Column) -> "CategoryEncoder":
        """List the categories that occur."""
        return cls(column.name, tuple(column.levels[code] for code in np.unique(column.values)))

    @property
    def inputs(self) -> tuple[str, ...]:
        """The name of each value produced."""
        return tuple(f"{self.column}={level}" for level in self.levels)

    @property
    def description(self) -> str:
        """How the column is used."""
        return f"one-hot, {len(self.levels)} categories"

    def encode(self, column: Column) -> np.ndarray:
        """(..., levels)."""
        codes = np.array(column.codes(self.levels), dtype=float)  # An absent level equals nothing.
        return np.asarray(column.values[..., None] == codes)


@dataclass(frozen=True)
class DateEncoder:
    """A one-hot weekday, and the times of year and of day as points on a circle."""

    kind: ClassVar[Kind] = "date"
    column: str
    parts: tuple[str, ...]

    def __post_init__(self) -> None:
        if not set(self.parts) <= set(DATE_PARTS):
            raise ValueError(f"{self.column!r} has an unknown date part")

    @classmethod
    def fit(cls, column: Column, parts: tuple[str, ...]) -> "DateEncoder":
        """Keep the parts that vary: weekly data has no weekday, and daily data no hour."""
        wanted = [part for part in DATE_PARTS if part in parts]
        return cls(column.name, tuple(p for p in wanted if np.ptp(_phase(column.values, p)) > 0))

    @property
    def inputs(self) -> tuple[str, ...]:
        """The name of each value produced."""
        return tuple(f"{self.column}: {name}" for p in self.parts for name in _DATE_INPUTS[p])

    @property
    def description(self) -> str:
        """How the column is used."""
        return " and ".join(self.parts)

    def encode(self, column: Column) -> np.ndarray:
        """(..., 7 for the weekday + 2 for each other part)."""
        blocks = []
        for part in self.parts:
            phase = _phase(column.values, part)[..., None]
            if part == "weekday":
                blocks.append(phase == np.arange(7))
            else:
                blocks += [np.sin(2 * np.pi * phase), np.cos(2 * np.pi * phase)]
        return np.concatenate(blocks, axis=-1)


def _phase(moments: np.ndarray, part: str) -> np.ndarray:
    """The weekday from Monday's 0, or the fraction of the year or of the day that has passed."""
    days = moments.astype("datetime64[D]")
    if part == "weekday":
        return weekday(days)
    if part == "season":
        return np.asarray((days - days.astype("datetime64[Y]")) / np.timedelta64(1, "D") / 365.25)
    return np.asarray((moments - days) / np.timedelta64(1, "D"))


Encoder = NumberEncoder | CategoryEncoder | DateEncoder


def names_the_weekday(column: Column, dates: Column) -> bool:
    """Whether a column's categories and five or more weekdays of `dates` determine each other."""
    if column.kind != "category" or len(column.levels) > 7:
        return False
    seen = np.zeros((7, 7), dtype=bool)
    seen[column.values, _phase(dates.values, "weekday")] = True
    return bool(seen.sum() >= 5 and seen.sum(axis=0).max() == seen.sum(axis=1).max() == 1)


def fit_encoder(column: Column, date_parts: tuple[str, ...]) -> Encoder | None:
    """The column's encoder, or None if it never varies: no model could learn what it means."""
    if (column.values == column.values.flat[0]).all():
        return None
    if column.kind == "date":
        encoder = DateEncoder.fit(column, date_parts)
        return encoder if encoder.parts else None
    return (NumberEncoder if column.kind == "number" else CategoryEncoder).fit(column)
