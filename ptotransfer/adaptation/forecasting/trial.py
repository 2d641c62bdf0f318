"""The trial: sources that were left out pose as targets, on dates that no member was trained on."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ptotransfer.adaptation.forecasting.censoring import fill_sold_out
from ptotransfer.adaptation.forecasting.combination import MEMBERS, Combination, at_least
from ptotransfer.adaptation.forecasting.lessons import FEWEST_ROWS
from ptotransfer.adaptation.forecasting.members import Members
from ptotransfer.adaptation.forecasting.rules import seasonal_rule, track_level
from ptotransfer.adaptation.forecasting.series import Calendar, Series
from ptotransfer.problems.base import DecisionProblem

_MOST_TRIALS, _MOST_BLENDED = 24, 40
_SIZES = 3
RULE = "seasonal rule"

Predict = Callable[[np.ndarray], np.ndarray]
Blend = Callable[[dict[str, Series]], Callable[[Series], Predict]]
"""From sources, to a function that adapts to a target, to its predictions for features."""


@dataclass(frozen=True, eq=False)
class Split:
    """What the trial holds back from training.

    Attributes:
        left_out: The positions of the sources that pose as targets.
        kept: Those of the sources that are learned from.
        cut: The first date that is ordered for. Nothing is learned from it or a later one.
    """

    left_out: np.ndarray
    kept: np.ndarray
    cut: np.datetime64

    @classmethod
    def of(cls, sources: Sequence[Series], calendar: Calendar, rng: np.random.Generator) -> Self:
        """A quarter of the sources, and the last dates on which there are enough of them."""
        # One source must be left out and one kept, so two must have begun and two must go on.
        long = [each for each in sources if len(each) >= 2 * FEWEST_ROWS]
        dates = sorted(long, key=lambda each: (each.dates[-1], len(each)))[-2].dates
        end = max(each.dates[FEWEST_ROWS] for each in sorted(long, key=lambda s: s.dates[0])[:2])
        cut = max(dates[-min(calendar.horizon, len(dates) // 4)], end)
        before = np.array([np.searchsorted(each.dates, cut) for each in sources])
        begun = rng.permutation(np.flatnonzero(before >= FEWEST_ROWS))
        able = [at for at in begun if before[at] < len(sources[at])]
        left_out = np.array(able[: np.clip(len(able) // 4, 1, _MOST_TRIALS)], dtype=int)
        return cls(left_out, begun[~np.isin(begun, left_out)], cut)


@dataclass(frozen=True, eq=False)
class Trial:
    """What the members predicted for the sources that were left out, and what came.

    Attributes:
        parts: The predictions of each member and of the seasonal rule, shape ``(n, outputs)``.
        labels: With an estimate in each row that sold out.
        context: What the problem knew of each row.
    """

    parts: dict[str, np.ndarray]
    labels: np.ndarray
    context: dict[str, np.ndarray]

    @classmethod
    def run(
        cls,
        members: Members,
        sources: Mapping[str, Series],
        demands: Sequence[np.ndarray],
        split: Split,
        problem: DecisionProblem,
        blend: Blend | None,
    ) -> Self:
        """Order from a short, a middling or a long history, without fresh rows and with them."""
        names, series = list(sources), list(sources.values())
        calendar, lead_time = members.settings.calendar, members.settings.lead_time
        spacing, cut = calendar.spacing, split.cut
        filled = [
            replace(each, labels=demand, sold_out=None)
            for each, demand in zip(series, demands, strict=True)
        ]
        blended = {names[at]: filled[at].before(cut) for at in split.kept[:_MOST_BLENDED]}
        adapt = blend(blended) if blend else None
        sizes = np.geomspace(calendar.window / 8, calendar.window / 1.5, _SIZES).astype(int)
        known, asked, plain = [], [], []
        for trial in range(min(_SIZES * len(split.left_out), _MOST_TRIALS)):
            turn, place = divmod(trial, len(split.left_out))
            at = split.left_out[place]
            seen = series[at].before(cut).tail(sizes[(turn + place) % _SIZES])
            rows = np.flatnonzero(series[at].dates >= cut)[: calendar.horizon]
            later, predict = series[at].take(rows), None
            if adapt:
                predict = adapt(replace(seen, labels=fill_sold_out(seen), sold_out=None))
            for own in (seen, seen.extended(later)):
                part = {
                    RULE: seasonal_rule(
                        own, later.dates, problem, spacing, lead_time, later.context
                    )
                }
                if predict:
                    fitted, until = predict(own.features), seen.dates[-1]
                    factors = track_level(own, fitted, until, later.dates, spacing, lead_time)
                    part["linear"] = predict(later.features) * factors
                known.append(own)
                asked.append(filled[at].take(rows))
                plain.append(part)
        targets = np.repeat(np.arange(len(asked)), [len(each) for each in asked])
        dates, features, labels = (
            np.concatenate([getattr(each, name) for each in asked])
            for name in ("dates", "features", "labels")
        )
        parts = members.predict(known, targets, dates, features, None, lead_time)
        return cls(parts | joined(plain), labels, joined([each.context for each in asked]))

    def combine(
        self, problem: DecisionProblem, ratios: np.ndarray | None, least: float | None
    ) -> tuple[Combination, dict[str, float]]:
        """The members' combination, and each one's cost over the seasonal rule's."""
        context = self.context or None
        weights = 1 / self.parts["scale"].mean(axis=1)

        def objective(predictions: np.ndarray) -> np.ndarray:
            decisions = problem.solve(predictions, context=context)
            return np.asarray(problem.objective(decisions, self.labels, context=context))

        best = objective(self.labels) if ratios is None else 0

        def cost(predictions: np.ndarray) -> float:
            predictions = at_least(predictions, least)
            if ratios is None:
                return float(
                    weights @ np.maximum(problem.sign * (objective(predictions) - best), 0)
                )
            short = self.labels - predictions
            return float(weights @ np.maximum(ratios * short, (ratios - 1) * short).sum(axis=1))

        combination = Combination.fit(self.parts, self.labels, cost, ratios)
        rule = cost(self.parts[RULE]) or 1.0
        costs = {
            name: cost(self.parts[name]) / rule for name in (*MEMBERS, RULE) if name in self.parts
        }
        return combination, costs | {"combined": cost(combination.predict(self.parts)) / rule}


def joined(parts: Sequence[Mapping[str, np.ndarray]]) -> dict[str, np.ndarray]:
    """The arrays of each name, end to end."""
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
