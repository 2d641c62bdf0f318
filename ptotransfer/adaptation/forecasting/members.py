"""The two members that learn from episodes: the tracked profile, and trees that correct it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from ptotransfer.adaptation.forecasting.episodes import Episodes, Panel, draw_episodes
from ptotransfer.adaptation.forecasting.inputs import Inputs, describe
from ptotransfer.adaptation.forecasting.prior import Prior, typical_level
from ptotransfer.adaptation.forecasting.profiles import Profiles
from ptotransfer.adaptation.forecasting.series import Calendar, Series, features_of, rows_known
from ptotransfer.learners.boosted import BoostedTrees

_STAGES, _FOLDS = 24, 4
_MOST_SOURCES_A_STAGE = 60
_FEWEST_ROWS = 4
_ORDERS_AT_ONCE = 512


@dataclass(frozen=True)
class Settings:
    """What training and every later forecast must agree on.

    Attributes:
        calendar: Numbers the periods.
        columns: The features that are used: all but those that only encode the date.
        ratio: The quantile that is predicted, or ``None`` for the mean.
        lead_time: The one that training has in mind.
        nearness: Whether a target's rows may move weight to the sources that are nearest.
    """

    calendar: Calendar
    columns: np.ndarray
    ratio: float | None
    lead_time: int
    nearness: bool

    def describe(self, episodes: Episodes, profiles: Profiles, output: int) -> Inputs:
        """The trees' inputs for one output's episodes."""
        return describe(episodes, profiles, self.calendar, self.ratio or 0.5, output, self.nearness)


@dataclass(frozen=True, eq=False)
class Members:
    """The profiles of all the sources, and the trees that were trained on their episodes.

    Attributes:
        settings: As in training.
        sources: The names, in the order of the profiles.
        profiles: For each output.
        typical: For each output, the guess and the doubt of a target with no hints.
        trees: Predict how far the label is above the profile's prediction.
    """

    settings: Settings
    sources: tuple[str, ...]
    profiles: tuple[Profiles, ...]
    typical: np.ndarray
    trees: BoostedTrees

    @classmethod
    def fit(
        cls,
        sources: dict[str, Series],
        demands: dict[str, np.ndarray],
        settings: Settings,
        episodes: int,
        trees: int,
        seed: int,
    ) -> Self:
        """Train on ``sources``, each in order of date, whose estimated labels are ``demands``."""
        rng, labels = np.random.default_rng(seed), [demands[name] for name in sources]
        outputs = labels[0].shape[1]
        profiles, typical, columns, misses = [], [], [], []
        for output in range(outputs):
            panel = Panel.of(
                list(sources.values()), labels, output, settings.columns, settings.calendar
            )
            everyone, last = np.arange(len(panel)), int(panel.periods.max())
            profiles.append(Profiles.fit(panel, everyone, last, last, settings.calendar))
            typical.append(_typical(panel, everyone, last, settings.calendar))
            stages = _stages(panel, settings, episodes // outputs, -(-_STAGES // outputs), rng)
            for known, drawn, rows in stages:
                inputs = settings.describe(drawn, known, output)
                columns.append(inputs.columns)
                misses.append(panel.demand[rows] / inputs.scale - inputs.profile)
        if sum(map(len, misses)) < 2:  # the sources never overlap in time: nothing to correct by
            columns, misses = [np.zeros((2, 1))], [np.zeros(2)]
        fitted = BoostedTrees.fit(
            np.concatenate(columns),
            np.concatenate(misses),
            quantile=settings.ratio,
            trees=trees,
            rate=6 / trees,
            seed=seed,
        )
        return cls(settings, tuple(sources), tuple(profiles), np.array(typical), fitted)

    def predict(
        self,
        known: Series,
        dates: np.ndarray,
        features: np.ndarray,
        prior: Prior | None,
        lead_time: int,
    ) -> dict[str, np.ndarray]:
        """The ``"trees"``' and the ``"profile"``'s predictions, their ``"scale"`` and ``"spread"``.

        Each has shape ``(n, outputs)``, and is in the user's units.
        """
        settings, known = self.settings, known.chronological()
        wanted = settings.calendar.periods(dates)
        results = np.zeros((4, len(dates), len(self.profiles)))
        for output, profiles in enumerate(self.profiles):
            panel = Panel.of([known], [known.labels], output, settings.columns, settings.calendar)
            new = features_of(features, output)[:, settings.columns]
            for start in range(0, len(dates), _ORDERS_AT_ONCE):
                part = slice(start, start + _ORDERS_AT_ONCE)
                episodes = self._episodes(panel, wanted[part], new[part], prior, lead_time, output)
                inputs = settings.describe(episodes, profiles, output)
                trees = inputs.profile + self.trees.predict(inputs.columns)
                relative = [trees, inputs.profile, np.ones(len(trees)), inputs.spread]
                results[:, part, output] = inputs.scale * np.stack(relative)
        return dict(zip(("trees", "profile", "scale", "spread"), results, strict=True))

    def _episodes(
        self,
        target: Panel,
        periods: np.ndarray,
        features: np.ndarray,
        prior: Prior | None,
        lead_time: int,
        output: int,
    ) -> Episodes:
        """One episode for each distinct state of knowledge among these orders."""
        stops = rows_known(target.periods, periods, lead_time)
        cuts = np.minimum(periods - lead_time, self.profiles[output].last)
        states, episode = np.unique(np.column_stack([stops, cuts]), axis=0, return_inverse=True)
        (stops, cuts), window = states.T, self.settings.calendar.window
        guess, doubt = (prior.levels[output], prior.doubt) if prior else self.typical[output]
        shares = prior.weights if prior else {}
        return Episodes(
            past=target.windows(stops, np.minimum(stops, window), window),
            cut=cuts,
            guess=np.full(len(cuts), guess),
            doubt=np.full(len(cuts), doubt),
            source_weights=np.array([shares.get(name, 0.0) for name in self.sources]) + 1e-12,
            episode=episode.ravel(),
            periods=periods,
            features=features,
        )


def _stages(
    panel: Panel,
    settings: Settings,
    episodes: int,
    count: int,
    rng: np.random.Generator,
) -> Iterator[tuple[Profiles, Episodes, np.ndarray]]:
    """At each of ``count`` dates, the profiles of some sources and the episodes of the others.

    So an episode's inputs hold nothing from after its date, and nothing of its own source but the
    rows that it has seen.
    """
    calendar, everyone = settings.calendar, np.arange(len(panel))
    last, folds = int(panel.periods.max()), rng.permutation(len(panel)) % min(_FOLDS, len(panel))
    edges = np.quantile(panel.periods, np.linspace(0.15, 1, count + 1), method="lower")
    for stage, (date, following) in enumerate(zip(edges[:-1], edges[1:], strict=True)):
        stops, posing = panel.stops(everyone, date), folds == stage % (folds.max() + 1)
        teachers = np.flatnonzero(~posing & (stops - panel.starts[:-1] >= _FEWEST_ROWS))
        open_then = panel.periods[panel.starts[:-1]] <= following
        pupils = np.flatnonzero(posing & open_then & (stops < panel.starts[1:]))
        if not len(teachers) or not len(pupils):
            continue
        teachers = np.sort(rng.permutation(teachers)[:_MOST_SOURCES_A_STAGE])
        profiles = Profiles.fit(panel, teachers, date, following, calendar)
        size = max(episodes // count, 1)
        cuts = rng.integers(date, max(following, date + 1), size)
        typical = _typical(panel, teachers, date, calendar)
        domains = rng.choice(pupils, size)
        drawn, rows = draw_episodes(
            panel, domains, cuts, last, calendar, settings.lead_time, typical, rng
        )
        if len(rows):
            yield profiles, drawn, rows


def _typical(
    panel: Panel, sources: np.ndarray, date: int, calendar: Calendar
) -> tuple[float, float]:
    """The guess and the doubt for a domain with no hints, from these sources' latest rows."""
    stops = panel.stops(sources, date)
    recent = panel.windows(
        stops, np.minimum(stops - panel.starts[sources], calendar.window), calendar.window
    )
    return typical_level(recent.mean(np.abs(recent.demand)))
