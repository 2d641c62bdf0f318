"""Episodes: a domain's last few rows before an order, and the rows to be ordered for."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from ptotransfer.adaptation.forecasting.series import Calendar, Series, features_of, rows_known


@dataclass(frozen=True, eq=False)
class Panel:
    """One output of several domains, end to end, and each earliest first.

    Attributes:
        starts: Where each domain's rows begin, and then the number of rows.
        periods: Shape ``(rows,)``.
        features: Without those that only encode the date, shape ``(rows, width)``.
        sales: The labels as recorded.
        sold_out: Where demand may have been more than that.
        demand: The labels, with an estimate in each sold-out row.
    """

    starts: np.ndarray
    periods: np.ndarray
    features: np.ndarray
    sales: np.ndarray
    sold_out: np.ndarray
    demand: np.ndarray

    @classmethod
    def of(
        cls,
        domains: Sequence[Series],
        demands: Sequence[np.ndarray],
        output: int,
        columns: np.ndarray,
        calendar: Calendar,
    ) -> Self:
        """Join series that are each in order of date."""
        return cls(
            np.cumsum([0, *map(len, domains)]),
            calendar.periods(np.concatenate([each.dates for each in domains])),
            np.concatenate([features_of(each.features, output)[:, columns] for each in domains]),
            np.concatenate([each.labels[:, output] for each in domains]),
            np.concatenate([each.censored[:, output] for each in domains]),
            np.concatenate([each[:, output] for each in demands]),
        )

    def __len__(self) -> int:
        return len(self.starts) - 1

    def stops(
        self, domains: np.ndarray, periods: np.ndarray | int, lead_time: int = 0
    ) -> np.ndarray:
        """The position after each domain's last row, as known ``lead_time`` before its period."""
        # With each domain's periods moved past those of the one before, one search serves them all.
        keys, least, span = self._keys
        wanted = np.clip(periods - least, lead_time - 1, lead_time + span - 1)
        return rows_known(keys, wanted + domains * span, lead_time)

    @cached_property
    def _keys(self) -> tuple[np.ndarray, int, int]:
        least = int(self.periods.min(initial=0))
        span = int(self.periods.max(initial=0)) - least + 1
        offsets = np.repeat(span * np.arange(len(self)), np.diff(self.starts))
        return self.periods - least + offsets, least, span

    def windows(self, stops: np.ndarray, counts: np.ndarray, width: int) -> "Windows":
        """The ``counts`` rows before each of ``stops``. No other row is copied."""
        seen = np.arange(-width, 0) >= -counts[:, None]
        rows = (stops[:, None] + np.arange(-width, 0))[seen]

        def gathered(values: np.ndarray) -> np.ndarray:
            padded = np.zeros((*seen.shape, *values.shape[1:]), dtype=values.dtype)
            padded[seen] = values[rows]
            return padded

        parts = (self.periods, self.features, self.sales, self.sold_out, self.demand)
        return Windows(seen, *map(gathered, parts))


@dataclass(frozen=True, eq=False)
class Windows:
    """Runs of a :class:`Panel`'s rows, shape ``(runs, width, ...)``, with zeros in front.

    Attributes:
        seen: Which places hold a row.
    """

    seen: np.ndarray
    periods: np.ndarray
    features: np.ndarray
    sales: np.ndarray
    sold_out: np.ndarray
    demand: np.ndarray

    def mean(self, values: np.ndarray, where: np.ndarray | None = None) -> np.ndarray:
        """Each run's mean of ``values``, over its rows or those ``where``. With none, it is 0."""
        return masked_mean(values, self.seen if where is None else self.seen & where)


def masked_mean(
    values: np.ndarray, mask: np.ndarray, default: np.ndarray | float = 0.0
) -> np.ndarray:
    """The mean along axis 1 of the values by their weights in ``mask``, or else ``default``."""
    counts = mask.sum(axis=1).reshape(-1, *[1] * (values.ndim - 2))
    totals = np.einsum("ew,ew...->e...", mask.astype(values.dtype), values)
    return np.where(counts > 0, totals / np.where(counts > 0, counts, 1), default)


@dataclass(frozen=True, eq=False)
class Episodes:
    """All that is known when some orders are placed. Training and real orders use the same form.

    Attributes:
        past: The rows that each episode has seen.
        cut: For each episode, the last period for which it knows the sources' rows.
        guess: Its mean label as guessed before any row was seen.
        doubt: The standard deviation of that guess's logarithm.
        source_weights: What is believed of the sources before any row was seen, ``(sources,)``.
        episode: For each order, the episode that places it.
        periods: The period that it is for.
        features: That period's features, shape ``(orders, width)``.
    """

    past: Windows
    cut: np.ndarray
    guess: np.ndarray
    doubt: np.ndarray
    source_weights: np.ndarray | float
    episode: np.ndarray
    periods: np.ndarray
    features: np.ndarray


_DOUBTS = (0.12, 0.2, 0.35, 0.5)


def draw_episodes(
    panel: Panel,
    domains: np.ndarray,
    cuts: np.ndarray,
    last: int,
    calendar: Calendar,
    lead_time: int,
    typical: tuple[float, float],
    rng: np.random.Generator,
) -> tuple[Episodes, np.ndarray]:
    """Have each of ``domains`` pose as a new one, and give the panel's rows that they order for.

    Half order at their cut, as after `transfer`, and half later, as with fresh history. No row
    is after the period ``last``. ``typical`` is the guess and the doubt of a target with no hints.
    """
    size, horizon = len(domains), calendar.horizon
    later = rng.integers(1, horizon + 1, size) * (rng.random(size) < 0.5)
    today = np.where(cuts + later + lead_time <= last, cuts + later, cuts)
    stops = panel.stops(domains, today)
    available = np.minimum(stops - panel.starts[domains], calendar.window)
    wanted = rng.choice(calendar.window + 1, size, p=_history_odds(calendar.window))
    counts = np.minimum(wanted, available)

    # A planner's rough level is played by the true one up to that day, with an error.
    whole = panel.windows(stops, available, calendar.window)
    level = whole.mean(np.abs(whole.demand))
    hinted = (rng.random(size) < np.where(counts < 7, 0.6, 0.1)) & (level > 0)
    doubt = np.where(hinted, rng.choice(_DOUBTS, size), typical[1])
    guess = np.where(hinted, level * np.exp(doubt * rng.standard_normal(size)), typical[0])

    # Each orders for its next period, for one soon after, and for two as far as the horizon.
    steps = rng.integers([0, 1, 1, 1], [1, max(horizon // 4, 2), horizon, horizon], (size, 4))
    rows = panel.stops(domains, today + lead_time - 1)[:, None] + steps
    exists = rows < panel.stops(domains, last)[:, None]
    episode, rows = np.nonzero(exists)[0], rows[exists]
    past = panel.windows(stops, counts, calendar.window)
    episodes = Episodes(
        past, cuts, guess, doubt, 1.0, episode, panel.periods[rows], panel.features[rows]
    )
    return episodes, rows


def _history_odds(window: int) -> np.ndarray:
    """How often an episode has seen 0, 1, ... rows: short histories are the ones that need help."""
    odds = 1 / (np.arange(window + 1) + window / 2)
    odds[[0, -1]] = 0.05 * odds.sum()
    return odds / odds.sum()
