"""The engine on a table, whose dates allow a forecaster, the seasonal rule and a later history."""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import replace
from functools import partial
from math import ceil, lcm

import numpy as np

from ptotransfer.adaptation import day_zero
from ptotransfer.adaptation.bundle import Bundle, bundle_of
from ptotransfer.adaptation.bundled import BundleContents, BundledTarget
from ptotransfer.adaptation.forecasting import (
    KEPT_ROWS,
    Forecaster,
    Prior,
    Series,
    seasonal_rule,
    why_not,
)
from ptotransfer.adaptation.forecasting.forecaster import FEWEST_SOURCES
from ptotransfer.adaptation.preparation import Preparation, encoded
from ptotransfer.adaptation.report import FORECASTER, SEASONAL, Check, Report
from ptotransfer.adaptation.selection import (
    FOLDS,
    assign_folds,
    clearly_less,
    costs_of,
    evidence_of,
    in_row_order,
    select,
)
from ptotransfer.adaptation.settings import LibrarySettings
from ptotransfer.adaptation.sources import FULL, Effort
from ptotransfer.adaptation.strategies import DEFAULT, TargetModel, blend, unranked_evidence
from ptotransfer.errors import InputError, option
from ptotransfer.learners.base import Rows
from ptotransfer.problems.base import DecisionProblem
from ptotransfer.problems.newsvendor import Newsvendor
from ptotransfer.reporting import text
from ptotransfer.tables.dates import day
from ptotransfer.tables.names import listing
from ptotransfer.tables.screening import screen, seen_values
from ptotransfer.tables.spacing import Spacing
from ptotransfer.tables.table import Layout, Table

_FEW_ROWS, _FAR_FROM_GUESS = 14, 2.5
_WEEK = 7 * 24 * 3600
_BESIDE_A_FORECASTER = Effort(most_ranked=40, shortlist=6, most_rows_pooled=10_000)
"""There the blend is one member of several, and its last few sources hardly count."""

_ERRORS_TO_OVERRULE = 3.0
"""The forecaster was chosen on thousands of the sources' rows, so a few must show much more."""


class TableLibrary:
    """A table's sources, trained once for any number of targets.

    Args:
        table: Labelled rows, earliest first. The encoding is fitted on all of them.
        targets: The domains that are not sources.
        settings: How to train.

    Attributes:
        settings: As they were applied: a forecaster of demand always scales the labels.
        sources: The sources' models by the learner that the strategies use.
        linear: Their linear models.
        notes: Sentences on what was left out, and advice.
    """

    def __init__(self, table: Table, targets: Collection[str], settings: LibrarySettings) -> None:
        prepared = Preparation.of(table, settings.problem, scale_labels=False)
        rows = {name: each for name, each in prepared.domains.items() if name not in targets}
        if not rows:
            raise InputError(
                "There is no source: besides the targets, the table needs a domain with labels.",
                argument="domain",
                remedy=f"Name their column with {option('domain')}, or give one file for each.",
            )
        self.encoding, layout = prepared.encoding, prepared.encoding.layout
        series = {}
        if wants_forecaster(settings) and table.dates is not None and len(layout.label_shape) == 1:
            parts = table.by_domain()
            series = {name: Series.of(parts[name], self.encoding) for name in rows}
        obstacle = why_not(series, layout.spacing, layout) if series else None
        forecasts = bool(series) and not obstacle
        if forecasts and isinstance(settings.problem, Newsvendor):
            settings = replace(settings, scale_labels=True)
        self.settings, self.notes = settings, prepared.scaled(settings.scale_labels).notes
        if obstacle and len(series) >= FEWEST_SOURCES:
            self.notes.append(f"There is no forecaster. {obstacle}")
        other = None if forecasts or settings.name in ("auto", "linear") else settings.train(rows)
        self.linear = settings.train(
            rows, prepared.learner, _BESIDE_A_FORECASTER if forecasts else FULL
        )
        self.sources = other or self.linear
        forecaster = fit_forecaster(series, prepared, settings) if forecasts else None
        self._shared = BundleContents(
            settings.problem,
            self.encoding,
            prepared.learner.form,
            {},
            forecaster,
            settings.lead_time,
        )
        self._seen = seen_values(table)
        self._until = None if table.dates is None else table.dates.max()

    @property
    def forecasts(self) -> bool:
        """Whether a forecaster was learnt from the sources."""
        return self._shared.forecaster is not None

    def adapt(self, name: str, own: Table, prior: Prior | None) -> tuple[BundledTarget, Report]:
        """The models and the report for a target's rows. Under four need a ``prior``."""
        rows, layout = encoded(own, self.encoding), self.encoding.layout
        series = Series.of(own, self.encoding) if in_periods(own) else None
        report = partial(
            Report,
            target=name,
            problem=self.settings.problem,
            rows=rows if len(own) else None,
            dates=own.dates,
            kind=layout.domain or "domain",
            unit=_unit(layout, in_periods=series is not None),
            notes=(*self.notes, *self._cautions(name, own, prior)),
        )
        bundled = partial(
            BundledTarget,
            known=None if series is None else series.tail(KEPT_ROWS),
            until=None if series is None else series.dates.max() if len(own) else self._until,
            prior=prior,
            seen=seen_values(own) if len(own) >= FOLDS else self._seen,
        )
        forecasts = series is not None and self.forecasts
        learner = "boosted" if self.settings.name == "boosted" else self.sources.learner.name
        if forecasts and self.settings.name == "auto":
            learner = FORECASTER
        if len(own) < FOLDS:
            assert prior is not None
            model = day_zero.from_prior(self.sources, prior, rows)
            strategy = FORECASTER if forecasts else day_zero.STRATEGY
            models = self._with_linear(model, lambda: day_zero.from_prior(self.linear, prior, rows))
            return bundled(strategy, *models), report(
                learner=learner, chosen=strategy, sources=model.sources, basis=prior.basis(len(own))
            )

        folds = assign_folds(len(own), own.dates, self.settings.seed)
        selection = select(self.sources, rows, folds, progress=self.settings.progress)
        decisions, strategy = dict(selection.decisions), selection.chosen
        if series is not None:
            by_fold = [
                self._from_dates(series, rows, folds == fold, model, prior)
                for fold, model in enumerate(selection.fold_models)
            ]
            decisions |= in_row_order(by_fold, folds)
        costs = costs_of(self.sources, decisions, rows)
        if forecasts:
            overruled = clearly_less(costs[strategy], costs[FORECASTER], _ERRORS_TO_OVERRULE)
            if overruled and self.settings.name == "auto":
                learner = "linear"
            else:
                strategy = FORECASTER
        model, last = selection.models[selection.chosen], folds == FOLDS - 1
        if strategy == FORECASTER:  # its members were weighed with the blend among them
            model = selection.evidence.with_spread(selection.models[DEFAULT])
        by_date = own.dates is not None and own.dates[last].min() > own.dates[~last].max()
        start = day(own.dates[last].min()) if own.dates is not None and by_date else None
        models = self._with_linear(model, lambda: self._linear_blend(rows))
        basis = None
        if prior is not None:
            basis = prior.basis(len(own)) if strategy == FORECASTER else day_zero.OVERTAKEN
        return bundled(strategy, *models), report(
            learner=learner,
            chosen=strategy,
            sources=model.sources,
            selection=selection,
            decisions=decisions,
            costs=costs,
            check=Check({each: values[last] for each, values in costs.items()}, start),
            basis=basis,
        )

    def contents(self, targets: Mapping[str, BundledTarget]) -> BundleContents:
        """These targets' models, with what they share."""
        return replace(self._shared, targets=dict(targets))

    def bundle(self, targets: Mapping[str, BundledTarget]) -> Bundle:
        """One bundle for these targets. Its own attributes describe the first."""
        return bundle_of(self.contents(targets))

    def _with_linear(
        self, model: TargetModel, linear: Callable[[], TargetModel]
    ) -> tuple[TargetModel, TargetModel | None]:
        """The linear model, and the other learner's if that made ``model``."""
        return (model, None) if self.sources is self.linear else (linear(), model)

    def _linear_blend(self, rows: Rows) -> TargetModel:
        return blend(evidence_of(self.linear, rows))

    def _from_dates(
        self, series: Series, rows: Rows, held: np.ndarray, model: TargetModel, prior: Prior | None
    ) -> dict[str, np.ndarray]:
        """The decisions for ``held`` rows of the ways that read the other rows as a history."""
        problem, spacing, lead_time = (
            self.settings.problem,
            self.encoding.layout.spacing,
            self.settings.lead_time,
        )
        assert spacing is not None
        known, later = _as_history(series, held, spacing), rows.take(held)
        dates, context = series.dates[held], later.context or None
        found = {SEASONAL: seasonal_decisions(known, dates, problem, spacing, lead_time, context)}
        if forecaster := self._shared.forecaster:
            found[FORECASTER] = forecaster.forecast(
                known,
                dates,
                later.features,
                prior=prior,
                lead_time=lead_time,
                linear=model.predict(later.features).reshape(len(later), -1),
                context=context,
            ).decisions
        return found

    def _cautions(self, name: str, own: Table, prior: Prior | None) -> Iterator[str]:
        """What the costs do not show about the target's own rows."""
        described = own.layout.describe_domain(name)
        if FOLDS <= len(own) < _FEW_ROWS:
            yield (
                f"So few rows give only rough costs, and say nothing of a kind of day that "
                f"{described} has not had yet. Run transfer again as more come in."
            )
        if prior is not None and own.labels.any() and (self.forecasts or len(own) < FOLDS):
            sizes = float(np.abs(own.labels).mean()), float(np.mean(prior.levels))
            if max(sizes) > _FAR_FROM_GUESS * min(sizes):
                yield (
                    f"The labels of {described} average {text.number(sizes[0])}, far from the "
                    f"guess of {text.number(sizes[1])}, and its decisions rest on both. Check its "
                    f"rows, or train it by itself with another {option('level')}."
                )
        if own.sold_out is not None and own.sold_out.any():
            yield (
                f"{own.sold_out.sum():,} of the sales of {described} sold out. Their demand is "
                "estimated, and so are the costs on them."
            )
        sold = np.count_nonzero(own.labels, axis=0).ravel()
        products = own.layout.items or own.layout.labels
        orders = isinstance(self.settings.problem, Newsvendor) and len(products) == len(sold)
        if orders and len(own) >= FOLDS and not sold.all():
            unsold = [products[at] for at in np.flatnonzero(~sold)]
            yield (
                f"The demand for {listing(unsold)} is always 0 in {described}, but the sources can "
                "raise its orders above 0. If it is not on sale there, leave it out."
            )


def screened(
    own: Table, sources: Table, hints: day_zero.Hints, name: str, scale_labels: bool
) -> tuple[np.ndarray, tuple[str, ...]]:
    """Which of a target's rows to learn from, and sentences on the others. Refuse if none serve."""
    described = own.layout.describe_domain(name)
    if len(own) and not own.labels.any():
        if hints.describe(name):
            note = (
                f"Every label of {described} is 0. That is taken as the time before it opened, "
                "and its rows are left out."
            )
            return np.zeros(len(own), dtype=bool), (note,)
        if scale_labels:
            raise InputError(
                f"Every label of the target, {described}, is 0, so {option('scale_labels', True)} "
                "cannot tell its size.",
                argument="target",
                remedy=f"If it has not opened, give {day_zero.describing_options()}.",
            )
    hints.check(name, len(own))
    screening = screen(own, sources)
    return screening.keep, screening.notes


def in_periods(own: Table) -> bool:
    """Whether each of a domain's rows is one period, and each label the same thing in every row."""
    layout = own.layout
    if own.dates is None or layout.spacing is None or (layout.long and not layout.items):
        return False
    return len(np.unique(own.dates)) == len(own) and len(layout.label_shape) == 1


def seasonal_decisions(
    known: Series,
    dates: np.ndarray,
    problem: DecisionProblem,
    spacing: Spacing,
    lead_time: int,
    context: Mapping[str, np.ndarray] | None,
) -> np.ndarray:
    """The planner's seasonal rule's decisions for ``dates``, from the rows known in time."""
    predictions = seasonal_rule(known, dates, problem, spacing, lead_time, context or None)
    return np.asarray(problem.decide(predictions, context=context or None))


def wants_forecaster(settings: LibrarySettings) -> bool:
    """Whether to forecast, where the dates allow it.

    A forecast of the mean leaves no safety margin, which the linear learner finds for any problem.
    So ``"auto"`` forecasts only for a newsvendor, or where the mean is all that matters.
    """
    suits = type(settings.problem) is Newsvendor or settings.problem.linear
    return settings.name == "boosted" or (settings.name == "auto" and suits)


def fit_forecaster(
    sources: Mapping[str, Series], prepared: Preparation, settings: LibrarySettings
) -> Forecaster:
    """The forecaster of these sources; under ``"auto"``, with the linear blend as a member."""
    learner, layout = prepared.learner, prepared.encoding.layout
    assert layout.spacing is not None
    scaling = replace(settings, problem=learner.problem, scale_labels=True, progress=False)

    def rows_of(series: Series) -> Rows:
        return Rows(series.features, series.labels.reshape(-1, *layout.label_shape))

    def linear_member(earlier: Mapping[str, Series]) -> Callable[[Series], Callable]:
        trained = scaling.train(
            {name: rows_of(each) for name, each in earlier.items()}, learner, _BESIDE_A_FORECASTER
        )

        def adapt(target: Series) -> Callable[[np.ndarray], np.ndarray]:
            model = blend(unranked_evidence(trained, rows_of(target)))
            return lambda features: model.predict(features).reshape(len(features), -1)

        return adapt

    return Forecaster.fit(
        sources,
        settings.problem,
        layout.spacing,
        blend=linear_member if settings.name == "auto" else None,
        lead_time=settings.lead_time,
        seed=settings.seed,
        progress=settings.progress,
    )


def _unit(layout: Layout, in_periods: bool) -> str:
    """What a report calls one decision."""
    if in_periods and str(layout.spacing).isalpha():
        return str(layout.spacing)
    return "instance" if layout.long else "row"


def _as_history(series: Series, held: np.ndarray, spacing: Spacing) -> Series:
    """The rows that are not held, all before those that are, so that every way sees the same.

    Later rows are moved back to before the first, by whole weeks or years.
    """
    cycle = 12 if spacing.unit == "month" else lcm(spacing.seconds, _WEEK) // spacing.seconds
    span = int(spacing.periods(series.dates, series.dates.min()).max()) + 1
    earlier = [spacing.shift(date, -cycle * ceil(span / cycle)) for date in series.dates]
    dates = np.where(series.dates > series.dates[held].max(), earlier, series.dates)
    return replace(series, dates=dates).take(~held)
