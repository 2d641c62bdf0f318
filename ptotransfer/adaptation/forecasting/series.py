"""One domain's dated rows, and the calendar that turns dates into periods."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from ptotransfer.errors import InputError, check_count, option

if TYPE_CHECKING:
    from ptotransfer.tables.encoding import Encoding
    from ptotransfer.tables.spacing import Spacing
    from ptotransfer.tables.table import Table

KEPT_ROWS = 400
"""No order depends on more of a target's latest rows than this."""

MAX_LEAD_TIME = 10_000
_DAY = 86_400
_MOST_PHASES = 48
_A_MONDAY = np.datetime64("1969-12-01T00:00:00")


@dataclass(frozen=True, eq=False)
class Series:
    """The rows of one domain, in any order. There may be none.

    Attributes:
        dates: Shape ``(n,)``, or ``None`` for a table without dates.
        features: Encoded, shape ``(n, width)``, or ``(n, outputs, width)`` for a long table.
        labels: In the user's units, shape ``(n, outputs)``.
        sold_out: Where demand was at least the label, and may have been more.
        date_inputs: The positions of the features that only encode the date.
        context: What the problem knows of each row. Only a source's is read.
    """

    dates: Any
    features: np.ndarray
    labels: np.ndarray
    sold_out: np.ndarray | None = None
    date_inputs: tuple[int, ...] = ()
    context: Mapping[str, np.ndarray] = field(default_factory=dict)

    @classmethod
    def of(cls, table: "Table", encoding: "Encoding") -> Self:
        """The rows of a table that holds one domain."""
        span = encoding.spans.get(encoding.layout.date or "", slice(0))
        date_inputs = tuple(range(encoding.width)[span])
        features = encoding.features(table)
        return cls(table.dates, features, table.labels, table.sold_out, date_inputs, table.context)

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def censored(self) -> np.ndarray:
        """``sold_out``, with the default filled in."""
        return np.zeros(self.labels.shape, dtype=bool) if self.sold_out is None else self.sold_out

    def take(self, rows: np.ndarray | slice) -> Self:
        """The rows at these positions, or where this mask is true."""
        return replace(
            self,
            dates=None if self.dates is None else self.dates[rows],
            features=self.features[rows],
            labels=self.labels[rows],
            sold_out=None if self.sold_out is None else self.sold_out[rows],
            context={name: values[rows] for name, values in self.context.items()},
        )

    def chronological(self) -> Self:
        """The rows from earliest to latest."""
        return self.take(np.argsort(self.dates, kind="stable"))

    def before(self, date: np.datetime64) -> Self:
        """The rows of earlier dates."""
        return self.take(self.dates < date)

    def tail(self, count: int) -> Self:
        """The latest ``count`` rows, earliest first."""
        return self.chronological().take(slice(max(len(self) - count, 0), None))

    def extended(self, history: "Series") -> Self:
        """These rows and later ones, earliest first. Where both have a date, ``history`` counts."""
        kept = self.take(~np.isin(self.dates, history.dates))
        flagged = self.sold_out is not None or history.sold_out is not None
        return replace(
            self,
            dates=np.concatenate([kept.dates, history.dates]),
            features=np.concatenate([kept.features, history.features]),
            labels=np.concatenate([kept.labels, history.labels]),
            sold_out=np.concatenate([kept.censored, history.censored]) if flagged else None,
            context={},
        ).chronological()


def features_of(features: np.ndarray, output: int) -> np.ndarray:
    """One output's features, shape ``(n, width)``: a long table has its own for each."""
    return features if features.ndim == 2 else features[:, output]


@dataclass(frozen=True)
class Calendar:
    """Numbers the periods, and knows the lengths that suit rows of their spacing.

    Attributes:
        spacing: The length of a period.
        origin: Period 0. It lies on the rows' grid, and as near as can be to a Monday's start.
    """

    spacing: "Spacing"
    origin: np.datetime64

    @classmethod
    def of(cls, spacing: "Spacing", date: np.datetime64) -> Self:
        """The calendar whose grid has this date on it."""
        dates = np.array([date], dtype="datetime64[s]")
        steps = spacing.periods(dates, _A_MONDAY)
        return cls(spacing, spacing.shift(dates[0], -steps)[0])

    def periods(self, dates: np.ndarray | np.datetime64) -> np.ndarray:
        """Each date's period."""
        return self.spacing.periods(np.asarray(dates, dtype="datetime64[s]"), self.origin)

    @property
    def season(self) -> int:
        """The periods after which demand repeats: a day's hours, a week's days, a year's months.

        It is 1 for weekly rows, since a year of them has too few rows for each week.
        """
        if self.spacing.unit == "month":
            return max(12 // self.spacing.count, 1)
        if self.spacing.seconds < _DAY:
            return round(_DAY / self.spacing.seconds)
        return 7 if self.spacing.seconds == _DAY else 1

    @property
    def phases(self) -> int:
        """How many parts of the season get an effect of their own."""
        return min(self.season, _MOST_PHASES)

    def phase(self, periods: np.ndarray) -> np.ndarray:
        """The part of the season that each period is in."""
        return periods % self.season * self.phases // self.season

    @property
    def week(self) -> int:
        """The periods in a week, or 1 if a period is no shorter."""
        return max(round(7 * _DAY / self.spacing.seconds), 1)

    @property
    def year(self) -> int:
        """The periods back to the same time, and the same weekday, of last year."""
        return (
            self.season
            if self.spacing.unit == "month"
            else round(364 * _DAY / self.spacing.seconds)
        )

    @property
    def window(self) -> int:
        """How many of a target's latest rows a forecast reads."""
        return int(np.clip(2 * self.week, 56, 336))

    @property
    def horizon(self) -> int:
        """How far ahead orders are commonly placed: training looks this far past the lead time."""
        return int(np.clip(self.week, 28, 168)) if self.week > 1 else 13


def check_lead_time(lead_time: int) -> None:
    """Refuse a lead time that would let an order see its own period, or that is past the limit."""
    if check_count(lead_time, option("lead_time")) > MAX_LEAD_TIME:
        raise InputError(
            f"{option('lead_time')} is at most {MAX_LEAD_TIME:,} periods.", argument="lead_time"
        )


def rows_known(periods: np.ndarray, wanted: np.ndarray, lead_time: int) -> np.ndarray:
    """How many of the sorted ``periods`` have passed when the order for each ``wanted`` is placed.

    Every use of a target's history goes through here, so no later label can reach an order.

    >>> rows_known(np.array([1, 2, 3, 5]), np.array([3, 5, 9]), lead_time=2).tolist()
    [1, 3, 4]
    """
    return np.searchsorted(periods, wanted - lead_time, side="right")
