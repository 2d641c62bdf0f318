"""Judging each later window against the reference.

Where half of a window's rows have labels, it raises an alarm if its regret is up by a tenth, and
either that regret or the shift in its prediction errors is more than the reference makes likely.
Regret is heavy-tailed, so the errors show a lasting change sooner. Without labels, a window raises
an alarm if its decisions have moved that far, or its estimated regret is surely over the limit.
One with fewer labels, but ten or more, is also tested by their regret.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from ptotransfer.distance.ground import shaped_like
from ptotransfer.distance.sample import has_labels
from ptotransfer.errors import naming, numbered
from ptotransfer.experiments.drift.calibration import (
    UsualRange,
    WindowBounds,
    distribution_shifts,
    window_length,
)
from ptotransfer.experiments.drift.columns import ColumnTests
from ptotransfer.experiments.drift.periods import Period, time_label
from ptotransfer.experiments.drift.result import DriftReport, DriftWindow, ReferenceBlock, Shift
from ptotransfer.instances import take_context
from ptotransfer.monitoring.regret_estimate import (
    FEWEST_ROWS,
    ModelOutputs,
    RegretEstimate,
    RegretEstimator,
    row_masses,
)
from ptotransfer.problems.base import DecisionProblem, regret_of
from ptotransfer.progress import track

_LEAST_RISE = 1.1
_REGRET_SHARE = 0.25
"""Of the false alarms in windows with labels. The test of their errors has the rest."""

_ENOUGH_LABELS = 0.5
_MOST_MATCHED = 2048
_MOST_LABELS = 60_000
"""In the rows that one estimate matches, since each item of a row is matched on its own."""

_MANY_BLOCKS = 8
_MOST_DOMAINS = 3


def judge_windows(
    reference: Period,
    later: Period,
    problem: DecisionProblem,
    window: int | None,
    rate: float,
    seed: int,
    progress: bool = False,
) -> DriftReport:
    """Test every later window, so that at most a ``rate`` of those with no shift raise an alarm."""
    times = np.unique(reference.times)
    length = window_length(times, np.unique(later.times), window)
    with naming("The reference"):
        before = _Outcomes(reference, problem, length)
    tests = _Tests(before, _Outcomes(later, problem, length), length, rate, seed)
    weighed = np.flatnonzero(tests.after.windows.shares()).tolist()
    judged = tuple(tests.judge(k) for k in track(weighed, "Windows", enabled=progress))
    notes = []
    if (count := len(times) // length) < _MANY_BLOCKS:
        notes.append(
            f"The reference is only {count} windows long, so only a large shift raises an alarm. "
            "A longer reference, or a shorter window, would narrow the limits."
        )
    if any(each.test == "decisions" for each in judged):
        notes.append(
            "A window with too few labels is judged by its features, which cannot show a change "
            "in the labels alone."
        )
    figures = tests.mean_regret, tests.regret_limit, length, rate
    return DriftReport(judged, tests.reference_blocks(), *figures, tuple(notes))


class _Outcomes:
    """What the model predicts and decides in a period, with its errors and regrets.

    Both are 0 in a row whose labels are not ``known``, and ``labelled`` gives such rows no mass.
    """

    def __init__(self, period: Period, problem: DecisionProblem, length: int) -> None:
        self.period, self.problem, self.known = period, problem, has_labels(period.labels)
        outputs = period.decide(period.numbers, period.instances.features)
        self.predictions, self.decisions = (each.double() for each in outputs)
        self.regrets = torch.zeros(len(period), dtype=torch.float64)
        self.errors = torch.zeros_like(self.predictions)
        if (known := self.known).any():
            labels = shaped_like(period.labels[known], self.errors, "The labels", "predictions")
            context = take_context(period.instances.context, known)
            self.errors[known] = labels - self.predictions[known]
            with numbered(period.numbers[known.numpy()]):
                self.regrets[known] = regret_of(problem, self.decisions[known], labels, context)
        self.windows = WindowBounds.of(period.times, row_masses(period.instances), length)
        self.labelled = replace(self.windows, masses=self.windows.masses * known)

    def span(self, index: int) -> tuple[str | int, str | int]:
        """The first and the last time of a window."""
        first, last = self.windows.starts[index], self.windows.stops[index] - 1
        return time_label(self.period.times[first]), time_label(self.period.times[last])

    def outputs(self, rows: np.ndarray) -> ModelOutputs:
        return ModelOutputs(self.predictions[rows], self.decisions[rows])


class _ShiftTest:
    """How far some values have moved in each window, and in each block of the reference."""

    def __init__(
        self,
        values: tuple[Tensor, Tensor],
        windows: tuple[WindowBounds, ...],
        count: float,
        rate: float,
    ) -> None:
        sliding, blocks, later = windows
        usual, self._later = distribution_shifts(*values, sliding, later)
        self._usual = UsualRange.of(usual, count)
        self._limit = self._usual.limit(rate)
        self.blocks = distribution_shifts(values[0], values[0], blocks, blocks)[0] / self._limit

    def judge(self, index: int, share: float = 1.0) -> tuple[float, float]:
        """A window's shift over the limit, and its p-value. Fewer rows stray further by chance."""
        shift = float(self._later[index] * np.sqrt(share))
        return shift / self._limit, self._usual.p_value(shift)


class _Tests:
    """Every test, calibrated on the reference's sliding windows."""

    def __init__(
        self, before: _Outcomes, after: _Outcomes, length: int, rate: float, seed: int
    ) -> None:
        self.before, self.after, self._rate, self._seed = before, after, rate, seed
        self._random, reference = np.random.default_rng(seed), before.period
        sliding = WindowBounds.of(reference.times, before.windows.masses, length, sliding=True)
        count = len(np.unique(reference.times)) / length
        self.mean_regret = float(sliding.masses @ before.regrets)
        self._usual_regret = UsualRange.of(sliding.means(before.regrets), count)
        limit = self._usual_regret.limit(_REGRET_SHARE * rate)
        self.regret_limit = max(limit, _LEAST_RISE * self.mean_regret)
        self._regrets = after.labelled.means(after.regrets)
        self._label_shares = after.windows.means(after.known.double())
        self._errors = _ShiftTest(
            (before.errors[..., None], after.errors[..., None]),
            (sliding, before.windows, after.labelled),
            count,
            (1 - _REGRET_SHARE) * rate,
        )
        self._decisions = _ShiftTest(
            (
                before.decisions.reshape(len(reference), -1),
                after.decisions.reshape(len(after.period), -1),
            ),
            (sliding, before.windows, after.windows),
            count,
            rate,
        )
        self._columns = ColumnTests(reference, after.period, sliding, after.windows, count, rate)
        rows = self._some(np.arange(len(reference)))
        source = replace(reference.instances.take(rows), labels=reference.labels[rows])
        self._estimator = RegretEstimator(source, before.problem, seed)
        self._model_errors = self._estimator.fit(before.outputs(rows))

    def judge(self, index: int) -> DriftWindow:
        after, share = self.after, float(self._label_shares[index])
        rows = np.arange(after.windows.starts[index], after.windows.stops[index])
        estimate, regret = self._estimate(rows), float(self._regrets[index])
        columns = self._columns.shifts(index, rows, after.problem, self.mean_regret, self._seed)
        decision_shift, p_value = self._decisions.judge(index)
        error_shift, by_errors = self._errors.judge(index, share)
        labelled, count = share >= _ENOUGH_LABELS, int(after.known[rows].sum())
        partly = not labelled and share > 0 and count >= FEWEST_ROWS
        risen = regret > _LEAST_RISE * self.mean_regret
        by_regret = self._usual_regret.p_value(regret, share) / _REGRET_SHARE
        if labelled:
            p_value = min(by_regret, by_errors / (1 - _REGRET_SHARE), 1.0)
            alarm = by_labels = p_value < self._rate and risen
        else:
            by_labels = partly and by_regret < self._rate and risen
            if partly:
                p_value = min(by_regret if risen else 1.0, p_value / (1 - _REGRET_SHARE), 1.0)
            alarm = p_value < self._rate or estimate.low > self.regret_limit
        shift: Shift = "harmless" if columns else "none"
        new_dates = bool(self._columns.new_dates[index])
        explained = decision_shift > 1 or estimate.low > self.regret_limit
        if by_labels and explained and new_dates:  # decisions are meant to follow the seasons
            explained = not self._labels_moved_more(index)
        if any(column.changes_decisions for column in columns) or (alarm and explained):
            shift = "decisions"
        elif by_labels:
            shift = "labels"
        return DriftWindow(
            *after.span(index),
            instances=len(rows),
            labelled=count,
            alarm=alarm,
            shift=shift,
            test="regret" if labelled else "both" if partly else "decisions",
            p_value=p_value,
            regret=regret if share else None,
            estimated_regret=estimate.value,
            estimated_low=estimate.low,
            estimated_high=estimate.high,
            uncovered=estimate.uncovered,
            error_shift=error_shift if labelled else None,
            decision_shift=decision_shift,
            columns=columns,
            domains=self._worst_domains(rows) if by_labels else (),
            new_dates=new_dates,
        )

    def reference_blocks(self) -> tuple[ReferenceBlock, ...]:
        before = self.before
        figures = before.windows.means(before.regrets), self._errors.blocks, self._decisions.blocks
        rows = np.column_stack(figures).tolist()
        return tuple(ReferenceBlock(*before.span(k), *row) for k, row in enumerate(rows))

    def _labels_moved_more(self, index: int) -> bool:
        """Whether a window's labels lie further from the reference's than its predictions do."""
        sides, at = (self.before, self.after), [index]
        windows = self.after.labelled
        window = replace(windows, starts=windows.starts[at], stops=windows.stops[at])

        def moved(before: Tensor, after: Tensor) -> float:
            values = before[..., None], after[..., None]
            return float(distribution_shifts(*values, self.before.windows, window)[1][0])

        labels = moved(*(side.predictions + side.errors for side in sides))
        return labels > moved(*(side.predictions for side in sides))

    def _estimate(self, rows: np.ndarray) -> RegretEstimate:
        """A window's regret as its features alone foretell it."""
        rows = self._some(rows)
        prepared = self._estimator.prepare(self.after.period.instances.take(rows))
        return self._estimator.estimate(self._model_errors, prepared, self.after.outputs(rows))

    def _some(self, rows: np.ndarray) -> np.ndarray:
        most = np.clip(_MOST_LABELS // self.before.errors[0].numel(), 256, _MOST_MATCHED)
        return np.sort(self._random.permutation(rows)[:most])

    def _worst_domains(self, rows: np.ndarray) -> tuple[str, ...]:
        """The domains that account for most of the rise in regret over the later ``rows``."""
        before, after = self.before, self.after
        if before.period.domains is None or after.period.domains is None:
            return ()
        usual = pd.Series(before.regrets.numpy()).groupby(np.asarray(before.period.domains)).mean()
        rows = rows[after.known[rows].numpy()]
        excess = after.regrets[rows].numpy() - usual.reindex(np.asarray(after.period.domains[rows]))
        rises = excess.groupby(level=0).sum().nlargest(_MOST_DOMAINS)
        return tuple(rises.index[rises > max(rises.max() / 2, 0)]) if len(usual) > 1 else ()
