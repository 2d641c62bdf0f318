"""Three of the members: the tracked profile, and the trees and the network that correct it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from ptotransfer.adaptation.forecasting.episodes import Episodes, Panel
from ptotransfer.adaptation.forecasting.inputs import Inputs, Settings, describe
from ptotransfer.adaptation.forecasting.lessons import Lessons, typical
from ptotransfer.adaptation.forecasting.perceptron import Perceptron
from ptotransfer.adaptation.forecasting.prior import Prior
from ptotransfer.adaptation.forecasting.profiles import Profiles
from ptotransfer.adaptation.forecasting.series import Series, features_of
from ptotransfer.learners.boosted import BoostedTrees

_FEWEST_LESSONS = 200
_LESSONS_A_TREE, _LESSONS_A_STEP = 400, 25
_TREE_RATE = 0.06
_ORDERS_AT_ONCE = 1024


@dataclass(frozen=True, eq=False)
class Corrections:
    """How far a label is above the profile's prediction, as learned from episodes.

    Attributes:
        calibration: So many spreads, for every order. The profile takes its errors to be normal,
            and real ones have long tails.
        trees: They predict the rest in the mean of the order's spread and the usual one.
        network: It predicts a number of each of those two.
        usual: The mean spread in training.
    """

    calibration: float
    trees: BoostedTrees
    network: Perceptron
    usual: float

    @classmethod
    def fit(
        cls,
        lessons: Lessons | None,
        quantile: float | None,
        effort: float,
        rng: np.random.Generator,
        start: Self | None = None,
    ) -> Self | None:
        """Train for the share ``effort`` of the full length, going on from ``start``.

        Too few lessons leave ``start`` as it is.
        """
        if lessons is None or len(lessons) < _FEWEST_LESSONS:
            return start
        columns, usual = lessons.columns, start.usual if start else float(lessons.spread.mean())
        calibration = start.calibration if start else _calibration(lessons, quantile)
        units = _units(lessons.spread, usual)
        misses = (lessons.misses - calibration * lessons.spread) / usual
        left = misses / units.mean(axis=1) - (start.trees.predict(columns) if start else 0)
        count = int(np.ceil(effort * len(lessons) / _LESSONS_A_TREE))
        seed = int(rng.integers(2**31))
        trees = BoostedTrees.fit(
            columns, left, quantile=quantile, trees=count, rate=_TREE_RATE, seed=seed
        )
        network = start.network if start else Perceptron.start(columns, units.shape[1], rng)
        steps = int(np.ceil(effort * len(lessons) / _LESSONS_A_STEP))
        network = network.trained(columns, units, misses, quantile, steps, rng)
        return cls(calibration, start.trees + trees if start else trees, network, usual)

    def predict(self, inputs: Inputs) -> np.ndarray:
        """What is added with the trees, with the network and with neither: ``(3, orders)``."""
        units = _units(inputs.spread, self.usual)
        trees = self.trees.predict(inputs.columns) * units.mean(axis=1)
        rest = np.stack([trees, self.network.predict(inputs.columns, units), 0 * trees])
        return self.calibration * inputs.spread + self.usual * rest


def _calibration(lessons: Lessons, quantile: float | None) -> float:
    """The number of spreads to add that gives the quantile's coverage, or that leaves no bias."""
    if quantile is None:
        return float(lessons.misses.sum() / lessons.spread.sum())
    return float(np.quantile(lessons.misses / lessons.spread, quantile))


def _units(spread: np.ndarray, usual: float) -> np.ndarray:
    return np.column_stack([spread / usual, np.ones(len(spread))])


@dataclass(frozen=True, eq=False)
class Members:
    """The sources' profiles, and the corrections that were learned from their episodes.

    Attributes:
        settings: As in training.
        sources: The names, in the order of the profiles.
        profiles: For each output.
        typical: For each output, the guess and the doubt of a target with no hints.
        corrections: ``None`` if the sources had too few episodes.
    """

    settings: Settings
    sources: tuple[str, ...]
    profiles: tuple[Profiles, ...]
    typical: np.ndarray
    corrections: Corrections | None

    @classmethod
    def of(
        cls,
        panels: Sequence[Panel],
        names: Sequence[str],
        sources: np.ndarray,
        date: int,
        settings: Settings,
        corrections: Corrections | None,
    ) -> Self:
        """With the profiles of the panels' ``sources``, as they stood on the period ``date``."""
        calendar = settings.calendar
        return cls(
            settings,
            tuple(names[at] for at in sources),
            tuple(Profiles.fit(panel, sources, date, date, calendar) for panel in panels),
            np.array([typical(panel, sources, date, calendar) for panel in panels]),
            corrections,
        )

    def predict(
        self,
        known: Sequence[Series],
        targets: np.ndarray,
        dates: np.ndarray,
        features: np.ndarray,
        prior: Prior | None,
        lead_time: int,
    ) -> dict[str, np.ndarray]:
        """Each member's predictions, ``"scale"`` and ``"spread"``, for rows of some ``targets``.

        A row's target is its position in ``known``. Each result has shape ``(n, outputs)``, and is
        in the user's units.
        """
        settings, known = self.settings, [each.chronological() for each in known]
        wanted, labels = settings.calendar.periods(dates), [each.labels for each in known]
        results = np.zeros((5, len(dates), len(self.profiles)))
        for output, profiles in enumerate(self.profiles):
            panel = Panel.of(known, labels, output, settings.columns, settings.calendar)
            new = features_of(features, output)[:, settings.columns]
            for start in range(0, len(dates), _ORDERS_AT_ONCE):
                part = slice(start, start + _ORDERS_AT_ONCE)
                episodes = self._episodes(
                    panel, targets[part], wanted[part], new[part], prior, lead_time, output
                )
                inputs, found = (
                    describe(episodes, profiles, settings, output),
                    results[:, part, output],
                )
                found[:3], found[3], found[4] = inputs.profile, 1, inputs.spread
                if self.corrections:
                    found[:3] += self.corrections.predict(inputs)
                found *= inputs.scale
        return dict(zip(("trees", "network", "profile", "scale", "spread"), results, strict=True))

    def _episodes(
        self,
        panel: Panel,
        targets: np.ndarray,
        periods: np.ndarray,
        features: np.ndarray,
        prior: Prior | None,
        lead_time: int,
        output: int,
    ) -> Episodes:
        """One episode for each distinct state of knowledge among these orders."""
        stops = panel.stops(targets, periods, lead_time)
        cuts = np.minimum(periods - lead_time, self.profiles[output].last)
        known = np.column_stack([stops, stops - panel.starts[targets], cuts])
        states, episode = np.unique(known, axis=0, return_inverse=True)
        (stops, counts, cuts), window = states.T, self.settings.calendar.window
        guess, doubt = (prior.levels[output], prior.doubt) if prior else self.typical[output]
        shares = prior.weights if prior else {}
        return Episodes(
            past=panel.windows(stops, np.minimum(counts, window), window),
            cut=cuts,
            guess=np.full(len(cuts), guess),
            doubt=np.full(len(cuts), doubt),
            source_weights=np.array([shares.get(name, 0.0) for name in self.sources]) + 1e-12,
            episode=episode.ravel(),
            periods=periods,
            features=features,
        )
