"""What the profile missed in the sources' episodes, which the trees and the network learn from."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from ptotransfer.adaptation.forecasting.episodes import Episodes, Panel, draw_episodes
from ptotransfer.adaptation.forecasting.inputs import Settings, describe
from ptotransfer.adaptation.forecasting.prior import typical_level
from ptotransfer.adaptation.forecasting.profiles import Profiles
from ptotransfer.adaptation.forecasting.series import Calendar

FEWEST_ROWS = 4
_FOLDS, _MOST_SOURCES_A_STAGE = 4, 60
_EPISODES_A_STAGE, _YOUNG = 400, 25


@dataclass(frozen=True, eq=False)
class Lessons:
    """One row for each order of each episode, relative to the episode's scale.

    Attributes:
        columns: What was known of the order, shape ``(orders, inputs)``.
        spread: How far the label was likely to be from the profile's prediction.
        misses: How far above that prediction it was.
        sources: The source that posed as a new domain.
        periods: The period that was ordered for.
    """

    columns: np.ndarray
    spread: np.ndarray
    misses: np.ndarray
    sources: np.ndarray
    periods: np.ndarray

    @classmethod
    def draw(
        cls, panels: Sequence[Panel], settings: Settings, rng: np.random.Generator
    ) -> Self | None:
        """From one panel for each output. There are none if the sources never overlap in time."""
        # Up to a year a source, more rows hold more to learn. A longer window costs more.
        lengths = np.diff(panels[0].starts).clip(max=max(settings.calendar.year, 366))
        rows, window = len(panels) * lengths.sum(), settings.calendar.window
        episodes = int(min(60 * rows**0.5, 4 * rows, 16_000) * (56 / window) ** 0.6)
        stages = -(-max(episodes // _EPISODES_A_STAGE, _FOLDS) // len(panels))
        size, parts = max(episodes // (stages * len(panels)), 1), []
        for output, panel in enumerate(panels):
            for profiles, drawn, at in episodes_by_stage(panel, settings, stages, size, rng):
                inputs = describe(drawn, profiles, settings, output)
                misses = panel.demand[at] / inputs.scale - inputs.profile
                sources = np.searchsorted(panel.starts, at, side="right") - 1
                parts.append((inputs.columns, inputs.spread, misses, sources, drawn.periods))
        return cls(*map(np.concatenate, zip(*parts, strict=True))) if parts else None

    def __len__(self) -> int:
        return len(self.misses)

    def take(self, rows: np.ndarray) -> Self:
        """The rows where this mask is true."""
        return type(self)(*(values[rows] for values in vars(self).values()))


def episodes_by_stage(
    panel: Panel, settings: Settings, stages: int, size: int, rng: np.random.Generator
) -> Iterator[tuple[Profiles, Episodes, np.ndarray]]:
    """At so many dates: some sources' profiles, episodes of the others, and the rows ordered for.

    So an episode's inputs hold nothing from after its date, and nothing of its own source but the
    rows that it has seen.
    """
    calendar, everyone = settings.calendar, np.arange(len(panel))
    last, folds = int(panel.periods.max()), rng.permutation(len(panel)) % min(_FOLDS, len(panel))
    # A profile of very few periods errs in ways that the final one will not.
    young = np.clip(_YOUNG / (last - panel.periods.min() + 1), 0.15, 0.4)
    edges = np.quantile(panel.periods, np.linspace(young, 1, stages + 1), method="lower")
    for stage, (date, following) in enumerate(pairwise(edges)):
        stops, posing = panel.stops(everyone, date), folds == stage % (folds.max() + 1)
        teachers = np.flatnonzero(~posing & (stops - panel.starts[:-1] >= FEWEST_ROWS))
        open_then = panel.periods[panel.starts[:-1]] <= following
        pupils = np.flatnonzero(posing & open_then & (stops < panel.starts[1:]))
        if not len(teachers) or not len(pupils):
            continue
        teachers = np.sort(rng.permutation(teachers)[:_MOST_SOURCES_A_STAGE])
        profiles = Profiles.fit(panel, teachers, date, following, calendar)
        cuts = rng.integers(date, max(following, date + 1), size)
        guess = typical(panel, teachers, date, calendar)
        drawn, rows = draw_episodes(
            panel, rng.choice(pupils, size), cuts, last, calendar, settings.lead_time, guess, rng
        )
        if len(rows):
            yield profiles, drawn, rows


def typical(
    panel: Panel, sources: np.ndarray, date: int, calendar: Calendar
) -> tuple[float, float]:
    """The guess and the doubt for a domain with no hints, from these sources' latest rows."""
    stops = panel.stops(sources, date)
    recent = panel.windows(
        stops, np.minimum(stops - panel.starts[sources], calendar.window), calendar.window
    )
    return typical_level(recent.mean(np.abs(recent.demand)))
