"""How one column becomes model inputs. An encoder is plain data, fitted on training rows.

Each has the `inputs` that it produces, a `description` for the user, and `encode`, which turns a
column's values (...) into (..., inputs).
"""

import math
from dataclasses import dataclass

import numpy as np

from ptotransfer.tables.dates import WEEKDAYS, weekday
from ptotransfer.tables.names import positions
from ptotransfer.tables.spec import DATE_PARTS
from ptotransfer.tables.table import Column


@dataclass(frozen=True)
class NumberEncoder:
    """`(value - mean) / scale`. A 0/1 flag stays 0/1, so that a rare holiday is not an outlier."""

    column: str
    mean: float
    scale: float
    kind = "number"

    def __post_init__(self) -> None:
        if not (math.isfinite(self.mean) and 0 < self.scale < math.inf):
            raise ValueError(f"{self.column!r} has no finite mean and positive scale")

    @property
    def inputs(self) -> tuple[str, ...]:
        return (self.column,)

    @property
    def is_flag(self) -> bool:
        return (self.mean, self.scale) == (0, 1)

    @property
    def description(self) -> str:
        return "0/1 flag" if self.is_flag else "standardised"

    def encode(self, column: Column) -> np.ndarray:
        return ((column.values - self.mean) / self.scale)[..., None]


@dataclass(frozen=True)
class CategoryEncoder:
    """One-hot. A category that the training rows lacked is all zeros."""

    column: str
    levels: tuple[str, ...]
    kind = "category"

    @property
    def inputs(self) -> tuple[str, ...]:
        return tuple(f"{self.column}={level}" for level in self.levels)

    @property
    def description(self) -> str:
        return f"one-hot, {len(self.levels)} categories"

    def encode(self, column: Column) -> np.ndarray:
        return np.asarray(column.values[..., None] == positions(column.levels, self.levels))


@dataclass(frozen=True)
class DateEncoder:
    """A one-hot weekday, and the times of year and of day as points on a circle."""

    column: str
    parts: tuple[str, ...]
    kind = "date"

    def __post_init__(self) -> None:
        if not set(self.parts) <= set(DATE_PARTS):
            raise ValueError(f"{self.column!r} has an unknown date part")

    @property
    def inputs(self) -> tuple[str, ...]:
        days = [name[:3] for name in WEEKDAYS]
        names = (days if p == "weekday" else [f"{p} sin", f"{p} cos"] for p in self.parts)
        return tuple(f"{self.column}: {name}" for each in names for name in each)

    @property
    def description(self) -> str:
        return " and ".join(self.parts)

    def encode(self, column: Column) -> np.ndarray:
        blocks = []
        for part in self.parts:
            phase = _phase(column.values, part)[..., None]
            if part == "weekday":
                blocks.append(phase == np.arange(7))
            else:
                blocks += [np.sin(2 * np.pi * phase), np.cos(2 * np.pi * phase)]
        return np.concatenate(blocks, axis=-1)


Encoder = NumberEncoder | CategoryEncoder | DateEncoder


def fit_encoder(column: Column, date_parts: tuple[str, ...] = ()) -> Encoder | None:
    """The column's encoder, or None if it never varies: no model could learn what it means."""
    name, values = column.name, column.values
    if (values == values.flat[0]).all():
        return None
    if column.kind == "category":
        return CategoryEncoder(name, tuple(column.levels[code] for code in np.unique(values)))
    if column.kind == "date":  # Weekly data has no weekday, and daily data no hour.
        parts = tuple(p for p in DATE_PARTS if p in date_parts and np.ptp(_phase(values, p)) > 0)
        return DateEncoder(name, parts) if parts else None
    if np.isin(values, (0, 1)).all():
        return NumberEncoder(name, 0.0, 1.0)
    return NumberEncoder(name, float(values.mean()), float(values.std()) or 1.0)


def _phase(moments: np.ndarray, part: str) -> np.ndarray:
    """The weekday from Monday's 0, or the fraction of the year or of the day that has passed."""
    days = moments.astype("datetime64[D]")
    if part == "weekday":
        return weekday(days)
    if part == "season":
        return np.asarray((days - days.astype("datetime64[Y]")) / np.timedelta64(1, "D") / 365.25)
    return np.asarray((moments - days) / np.timedelta64(1, "D"))
