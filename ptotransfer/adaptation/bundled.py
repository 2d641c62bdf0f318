"""What a bundle holds, and how that becomes decisions for a table's rows."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ptotransfer.adaptation.deciding import decide
from ptotransfer.adaptation.forecasting import RANGE, Forecaster, Prior, Series, track_level
from ptotransfer.adaptation.report import FORECASTER
from ptotransfer.adaptation.selection import FOLDS
from ptotransfer.adaptation.strategies import TargetModel
from ptotransfer.errors import InputError
from ptotransfer.learners.linear.form import LinearForm
from ptotransfer.problems.base import DecisionProblem
from ptotransfer.tables.encoding import Encoding
from ptotransfer.tables.table import Table


class Decided(NamedTuple):
    """Decisions for some rows, and what lay behind them, all in the user's units.

    Attributes:
        decisions: Shape ``(n, ...)``.
        predictions: The labels that were decided on: for a newsvendor, the critical quantile.
        expected: The mean labels. Where their spread is not known, the predictions.
        low: The labels fall below this one time in ten, if their spread is known.
        high: And above this one time in ten.
    """

    decisions: np.ndarray
    predictions: np.ndarray
    expected: np.ndarray
    low: np.ndarray | None = None
    high: np.ndarray | None = None


@dataclass(frozen=True, eq=False)
class BundledTarget:
    """One target's models.

    Attributes:
        strategy: The strategy that decides.
        linear: The linear learner's model, which every bundle holds.
        other: Another learner's model, which then decides in its place.
        known: The target's latest rows, if each is one period, for a history to follow on from.
        until: The date of the last of them. With none, that of the sources' last row.
        prior: What was said of the target apart from its rows.
        seen: The weekdays and hours that its rows had, so that others can be warned of.
    """

    strategy: str
    linear: TargetModel
    other: TargetModel | None = None
    known: Series | None = None
    until: np.datetime64 | None = None
    prior: Prior | None = None
    seen: Mapping[str, list[str]] = field(default_factory=dict)

    def usable(self, history: Table) -> Table:
        """The history less the rows that training left out, since it is often the same file.

        A target that was trained on no row has not opened until its first label other than 0.
        """
        assert self.known is not None
        assert history.dates is not None
        if len(self.known):
            return history.take(
                (history.dates > self.until) | np.isin(history.dates, self.known.dates)
            )
        sold = history.dates[history.nonzero]
        return history.take(history.dates >= sold.min() if len(sold) else np.zeros(0, int))


@dataclass(frozen=True, eq=False)
class BundleContents:
    """The targets' models, and what they share.

    Attributes:
        problem: Turns predictions into decisions.
        encoding: Turns a table's columns into features.
        form: The shape of the linear models.
        targets: Each target's models.
        forecaster: Learnt from the sources' episodes, if there is one.
        lead_time: A row's decision sees the history of so many periods earlier, and none later.
    """

    problem: DecisionProblem
    encoding: Encoding
    form: LinearForm
    targets: Mapping[str, BundledTarget]
    forecaster: Forecaster | None = None
    lead_time: int = 1

    def decide(
        self, table: Table, *, features: np.ndarray | None = None, history: Table | None = None
    ) -> Decided:
        """The decisions for rows of the targets, in the table's order.

        Args:
            table: The rows. If there is one target, they are all taken to be its own.
            features: In place of the table's own encoded features.
            history: Labelled rows that came in since training.
        """
        features = self.encoding.features(table) if features is None else features
        recent = {} if history is None else history.by_domain()
        places = table.rows_by_domain()
        if len(self.targets) == 1:
            places = dict.fromkeys(self.targets, np.arange(len(table)))
        parts = [
            self._decide(self.targets[name], table.take(rows), features[rows], recent.get(name))
            for name, rows in places.items()
        ]
        order = np.argsort(np.concatenate([*places.values()]))
        return Decided._make(
            None if any(part is None for part in values) else np.concatenate(values)[order]
            for values in zip(*parts, strict=True)
        )

    def _decide(
        self, target: BundledTarget, own: Table, features: np.ndarray, history: Table | None
    ) -> Decided:
        model, known = target.other or target.linear, target.known
        with np.errstate(all="ignore"):
            predictions = model.predict(features)
        if not (finite := np.isfinite(predictions).reshape(len(own), -1).all(axis=1)).all():
            place = own.locate(int(finite.argmin()))
            raise InputError(
                "the prediction is not a finite number.", place=place, remedy="Check that row."
            )
        forecasts = target.strategy == FORECASTER
        if known is not None and own.dates is None:
            fault = f"The rows have no column {self.encoding.layout.date!r} to place them in time"
            if history is not None:
                raise InputError(f"{fault}, so no history can be used.", remedy="Add it.")
            if forecasts:
                warnings.warn(f"{fault}, so the linear model decides alone.", stacklevel=2)
            forecasts = False
        elif known is not None and history is not None and len(history := target.usable(history)):
            recent = Series.of(history, self.encoding)
            until = target.until if len(known) else recent.dates.min() - np.timedelta64(1, "s")
            known, spacing = known.extended(recent), self.encoding.layout.spacing
            assert own.dates is not None
            assert spacing is not None
            fitted = model.predict(known.features)
            if model.spread and not target.known:  # no training row shows the safety margin
                fitted = model.spread.scenarios(fitted).mean(axis=1)
            fitted = fitted.reshape(len(known), -1)
            factors = track_level(known, fitted, until, own.dates, spacing, self.lead_time)
            predictions = predictions * factors.reshape(predictions.shape)
        with own.locating_errors():
            if forecasts:
                return self._forecast(target, known, own, features, predictions)
            return self._solve(model, predictions, own)

    def _forecast(
        self,
        target: BundledTarget,
        known: Series | None,
        own: Table,
        features: np.ndarray,
        linear: np.ndarray,
    ) -> Decided:
        assert self.forecaster is not None
        assert target.known is not None
        assert known is not None
        assert own.dates is not None
        found = self.forecaster.forecast(
            known,
            own.dates,
            features,
            prior=target.prior,
            lead_time=self.lead_time,
            linear=linear.reshape(len(own), -1) if len(target.known) >= FOLDS else None,
            context=own.context or None,
        )
        values = (found.predictions, found.expected, found.low, found.high)
        decided = Decided(found.decisions, *(each.reshape(linear.shape) for each in values))
        if not len(target.known):
            return decided
        # An order placed before the target's first row would be that of a typical source.
        spacing = self.forecaster.members.settings.calendar.spacing
        if (blind := spacing.periods(own.dates, known.dates.min()) < self.lead_time).any():
            plain = self._solve(target.linear, linear, own)
            for ours, theirs in zip(decided, plain, strict=True):
                if ours is not None and theirs is not None:
                    ours[blind] = theirs[blind]
        return decided

    def _solve(self, model: TargetModel, predictions: np.ndarray, own: Table) -> Decided:
        scenarios = model.spread.scenarios(predictions) if model.spread else None
        decisions = decide(self.problem, predictions, own.context, scenarios)
        if scenarios is None:
            return Decided(decisions, predictions, predictions)
        low, high = np.quantile(scenarios, RANGE, axis=1)
        return Decided(decisions, predictions, scenarios.mean(axis=1), low, high)
