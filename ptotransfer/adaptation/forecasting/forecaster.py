"""The forecaster: trained once on the sources, it then serves any target with no more training."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from ptotransfer.adaptation.forecasting.censoring import fill_sold_out
from ptotransfer.adaptation.forecasting.combination import (
    MEMBERS,
    SCENARIOS,
    Combination,
    Parts,
    at_least,
)
from ptotransfer.adaptation.forecasting.episodes import Panel
from ptotransfer.adaptation.forecasting.inputs import Settings
from ptotransfer.adaptation.forecasting.lessons import Lessons
from ptotransfer.adaptation.forecasting.members import Corrections, Members
from ptotransfer.adaptation.forecasting.perceptron import Perceptron
from ptotransfer.adaptation.forecasting.prior import Prior
from ptotransfer.adaptation.forecasting.profiles import Profiles
from ptotransfer.adaptation.forecasting.rules import critical_ratios
from ptotransfer.adaptation.forecasting.series import Calendar, Series, check_lead_time
from ptotransfer.adaptation.forecasting.trial import Blend, Split, Trial, joined
from ptotransfer.arrays import using_threads
from ptotransfer.errors import InputError, check_number
from ptotransfer.learners.boosted import BoostedTrees
from ptotransfer.problems.base import DecisionProblem
from ptotransfer.problems.newsvendor import Newsvendor
from ptotransfer.progress import status
from ptotransfer.tables.spacing import Spacing
from ptotransfer.tables.table import Layout

FEWEST_SOURCES, FEWEST_PERIODS = 3, 20
MOST_OUTPUTS, MOST_INPUTS = 100, 150
RANGE = (0.1, 0.9)

_EFFORT_BEFORE, _EFFORT_AFTER = 1.0, 0.4
"""The trees and the network are trained before the trial, and then go on with what it held back."""


def why_not(
    sources: Mapping[str, Series], spacing: Spacing | None, layout: Layout | None = None
) -> str | None:
    """Why these sources cannot train a forecaster, as a sentence; ``None`` if they can."""
    series = list(sources.values())
    if any(each.dates is None for each in series):
        return "The rows have no dates."
    if spacing is None:
        return "The dates are not a whole number of hours, days, weeks or months apart."
    if sum(len(each) >= FEWEST_PERIODS for each in series) < FEWEST_SOURCES:
        return f"Fewer than {FEWEST_SOURCES} sources have {FEWEST_PERIODS} rows."
    first = series[0]
    if (layout and layout.long and not layout.items) or first.labels.ndim != 2:
        return "The items have no names, so none can be followed from one date to the next."
    if first.labels.shape[1] > MOST_OUTPUTS or first.features.shape[-1] > MOST_INPUTS:
        return f"A row has more than {MOST_OUTPUTS} labels or {MOST_INPUTS} encoded features."
    if any(len(np.unique(each.dates)) < len(each) for each in series):
        return "A source has several rows for one date."
    return None


@dataclass(frozen=True, eq=False)
class Forecast:
    """Orders, and the demand that they were chosen for.

    Attributes:
        decisions: The problem's, one for each row.
        predictions: A newsvendor's critical quantile; for another problem, the labels to solve for.
        scenarios: Equally likely labels, from least to greatest, shape ``(n, 40, outputs)``.
    """

    decisions: np.ndarray
    predictions: np.ndarray
    scenarios: np.ndarray

    @property
    def expected(self) -> np.ndarray:
        """The mean of each label, shape ``(n, outputs)``."""
        return np.asarray(self.scenarios.mean(axis=1))

    @property
    def low(self) -> np.ndarray:
        """A label is below this one time in ten."""
        return np.quantile(self.scenarios, RANGE[0], axis=1, method="hazen")

    @property
    def high(self) -> np.ndarray:
        """A label is above this one time in ten."""
        return np.quantile(self.scenarios, RANGE[1], axis=1, method="hazen")


@dataclass(frozen=True, eq=False)
class Forecaster:
    """Has learned from the sources' episodes how a new domain's first rows lead to its next ones.

    Attributes:
        problem: Turns forecasts into decisions.
        members: The tracked profile, the trees and the network.
        combination: Their weights and the linear blend's, and the spread of demand.
        costs: Each member's cost on the sources that were left out, over the seasonal rule's.
        least: No forecast is below this: 0, unless a source had a negative label.
        whole: Whether the sources' labels are all whole numbers, and so a newsvendor's orders.
    """

    problem: DecisionProblem
    members: Members = field(repr=False)
    combination: Combination = field(repr=False)
    costs: dict[str, float]
    least: float | None
    whole: bool

    @classmethod
    def fit(
        cls,
        sources: Mapping[str, Series],
        problem: DecisionProblem,
        spacing: Spacing,
        *,
        blend: Blend | None = None,
        lead_time: int = 1,
        seed: int = 0,
        progress: bool = False,
        nearness: bool = True,
    ) -> Self:
        """Train on the sources, and weigh the members on the last rows of some that are left out.

        Args:
            sources: With their labels as recorded, and their sold-out flags.
            problem: Scores the members.
            spacing: The length of a period.
            blend: Makes the linear member. Without it there is none.
            lead_time: The one to train for. Any other can be forecast too.
            seed: Fixes every sample.
            progress: Whether to say on standard error what is being done.
            nearness: Whether sources are weighed by their distance, or all alike.
        """
        check_lead_time(lead_time)
        if reason := why_not(sources, spacing):
            raise InputError(reason, argument="sources")
        series = {name: each.chronological() for name, each in sources.items() if len(each)}
        demands = [fill_sold_out(each, seed) for each in series.values()]
        first = next(iter(series.values()))
        ratios = critical_ratios(problem, joined([each.context for each in series.values()]))
        if ratios is not None:
            ratios = np.broadcast_to(ratios.mean(axis=0), first.labels.shape[1])
        settings = Settings(
            Calendar.of(spacing, first.dates[0]),
            np.setdiff1d(np.arange(first.features.shape[-1]), first.date_inputs),
            None if ratios is None else float(ratios.mean()),
            lead_time,
            nearness,
        )
        least = 0.0 if all(each.min() >= 0 for each in demands) else None
        whole = all((each.labels % 1 == 0).all() for each in series.values())
        names, rng, calendar = list(series), np.random.default_rng(seed), settings.calendar
        panels = [
            Panel.of([*series.values()], demands, output, settings.columns, calendar)
            for output in range(first.labels.shape[1])
        ]
        split = Split.of([*series.values()], calendar, rng)
        cut, last = int(calendar.periods(split.cut)), int(panels[0].periods.max())
        with status(progress) as show, using_threads(1):  # more only wait for each other
            show("Learning from the sources' episodes")
            lessons = Lessons.draw(panels, settings, rng)
            earlier = lessons and lessons.take(
                (lessons.periods < cut) & ~np.isin(lessons.sources, split.left_out)
            )
            corrections = Corrections.fit(earlier, settings.ratio, _EFFORT_BEFORE, rng)
            show("Weighing the members on sources that are left out")
            members = Members.of(panels, names, split.kept, cut - 1, settings, corrections)
            trial = Trial.run(members, series, demands, split, problem, blend)
            combination, costs = trial.combine(problem, ratios, least)
            show("Learning from the episodes that were left out")
            corrections = Corrections.fit(lessons, settings.ratio, _EFFORT_AFTER, rng, corrections)
            members = Members.of(panels, names, np.arange(len(names)), last, settings, corrections)
        return cls(problem, members, combination, costs, least, whole)

    @property
    def weights(self) -> dict[str, float]:
        """The share of each member that has one."""
        shares = zip(MEMBERS, self.combination.weights.tolist(), strict=True)
        return {name: share for name, share in shares if share}

    def forecast(
        self,
        known: Series,
        dates: np.ndarray,
        features: np.ndarray,
        *,
        prior: Prior | None = None,
        lead_time: int = 1,
        linear: np.ndarray | None = None,
        context: Any = None,
    ) -> Forecast:
        """A target's orders for ``dates``, each from the rows known ``lead_time`` periods before.

        Args:
            known: All of the target's rows that there are. Those that come too late are not read.
            dates: Shape ``(n,)``, in any order.
            features: Those rows' encoded features.
            prior: What was believed before any row. By default, that it is a typical source.
            lead_time: 1 if each order knows the period before it.
            linear: The linear blend's predictions. Without them, the others share its weight.
            context: What the problem knows of each row.
        """
        check_lead_time(lead_time)
        targets = np.zeros(len(dates), dtype=int)
        parts = self.members.predict([known], targets, dates, features, prior, lead_time)
        if linear is not None:
            parts["linear"] = linear
        return self.combine(parts, context)

    def combine(self, parts: Parts, context: Any = None) -> Forecast:
        """The orders from some members' predictions."""
        predictions = at_least(self.combination.predict(parts), self.least)
        scenarios = at_least(self.combination.scenarios(predictions, parts), self.least)
        problem, context = self.problem, context or None
        if self.whole and type(problem) is Newsvendor:  # a quantile of counts is a count
            predictions = predictions.round()
        if type(problem) is Newsvendor and (
            context or problem.pack or problem.capacity is not None
        ):
            decisions = problem.best_order(scenarios, context=context)
        else:
            decisions = problem.solve(predictions, context=context)
        return Forecast(np.asarray(decisions), predictions, scenarios)

    def to_data(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """Plain data for JSON, and named arrays."""
        members, settings = self.members, self.members.settings
        plain = {
            "spacing": [settings.calendar.spacing.count, settings.calendar.spacing.unit],
            "origin": str(settings.calendar.origin),
            "columns": settings.columns.tolist(),
            "ratio": settings.ratio,
            "lead_time": settings.lead_time,
            "nearness": settings.nearness,
            "sources": list(members.sources),
            "costs": self.costs,
            "least": self.least,
            "whole": self.whole,
            "calibration": members.corrections and members.corrections.calibration,
            "usual": members.corrections and members.corrections.usual,
        }
        groups: dict[str, Any] = {"combination": self.combination}
        if members.corrections:
            groups |= {"trees": members.corrections.trees, "network": members.corrections.network}
        groups |= {f"profiles{output}": each for output, each in enumerate(members.profiles)}
        arrays = {
            f"{group}.{name}": array
            for group, each in groups.items()
            for name, array in vars(each).items()
        }
        return plain, arrays | {"typical": members.typical}

    @classmethod
    def from_data(
        cls, plain: Mapping[str, Any], arrays: Mapping[str, np.ndarray], problem: DecisionProblem
    ) -> Self:
        """Undo :meth:`to_data`. Raise ``ValueError`` for anything that it did not write."""

        def group(name: str) -> dict[str, np.ndarray]:
            return {
                key.partition(".")[2]: arrays[key] for key in arrays if key.startswith(f"{name}.")
            }

        try:
            if not all(np.isfinite(array).all() for array in arrays.values()):
                raise ValueError("a number in the forecaster is not finite")
            calendar = Calendar(Spacing(*plain["spacing"]), np.datetime64(plain["origin"], "s"))
            columns = np.array(plain["columns"], dtype=np.int64)
            settings = Settings(
                calendar, columns, plain["ratio"], plain["lead_time"], plain["nearness"]
            )
            outputs = len(arrays["typical"])
            if (
                not 0 < outputs <= MOST_OUTPUTS
                or not 0 <= columns.min(initial=0) <= columns.max(initial=0) < MOST_INPUTS
            ):
                raise ValueError("the forecaster is past its limits")
            corrections = None
            if plain["usual"] is not None:
                corrections = Corrections(
                    float(plain["calibration"]),
                    BoostedTrees.from_arrays(group("trees")),
                    Perceptron(**group("network")),
                    check_number(plain["usual"], "the usual spread", positive=True),
                )
            members = Members(
                settings,
                tuple(map(str, plain["sources"])),
                tuple(Profiles(**group(f"profiles{output}")) for output in range(outputs)),
                arrays["typical"],
                corrections,
            )
            costs = {str(name): float(cost) for name, cost in plain["costs"].items()}
            loaded = cls(
                problem,
                members,
                Combination(**group("combination")),
                costs,
                plain["least"],
                bool(plain["whole"]),
            )
            loaded._check_runs()
        except (KeyError, TypeError, IndexError, AttributeError) as error:
            raise ValueError(f"the forecaster's parts do not match: {error}") from error
        return loaded

    def _check_runs(self) -> None:
        """Make one forecast, which uses every array and so shows any that has the wrong shape."""
        settings, outputs = self.members.settings, len(self.members.profiles)
        dates = settings.calendar.spacing.shift(settings.calendar.origin, np.arange(2))
        rows = Series(dates, np.zeros((2, MOST_INPUTS)), np.ones((2, outputs)))
        parts = self.members.predict([rows], np.zeros(2, int), dates, rows.features, None, 1)
        predictions = at_least(self.combination.predict(parts), self.least)
        scenarios = self.combination.scenarios(predictions, parts)
        if scenarios.shape != (2, SCENARIOS, outputs) or not np.isfinite(scenarios).all():
            raise ValueError("the forecaster gives no usable forecast")
