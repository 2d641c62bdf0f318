"""Judging each later window against the reference."""

from dataclasses import replace

import numpy as np
import pandas as pd
import torch

from ptotransfer.distance.sample import has_labels
from ptotransfer.errors import naming, numbered
from ptotransfer.experiments.drift.calibration import (
    UsualRange,
    Windows,
    distribution_shifts,
    window_length,
)
from ptotransfer.experiments.drift.columns import ColumnTests
from ptotransfer.experiments.drift.periods import Period, time_label
from ptotransfer.experiments.drift.result import DriftReport, DriftWindow, ReferenceBlock, Shift
from ptotransfer.instances import take_context
from ptotransfer.monitoring.regret_estimate import (
    ModelOutputs,
    RegretEstimate,
    RegretEstimator,
    row_masses,
)
from ptotransfer.problems.base import DecisionProblem, regret_of
from ptotransfer.progress import track

_ENOUGH_LABELS = 0.5
_MOST_MATCHED = 2048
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
    """Test every later window, so that a ``rate`` of those with no shift raise an alarm.

    Where half of a window's rows have labels, the alarm is for its regret. Otherwise it is for
    decisions that have moved, or for an estimated regret that is surely over the limit.
    """
    times = np.unique(reference.times)
    length = window_length(times, np.unique(later.times), window)
    count = len(times) / length
    masses = row_masses(reference.instances)
    sliding = Windows.of(reference.times, masses, length, sliding=True)
    windows = Windows.of(later.times, row_masses(later.instances), length)
    with naming("The reference"):
        before = _Outcomes(reference, problem)
        estimates = _Estimates(before, problem, seed)
    after = _Outcomes(later, problem)

    mean_regret = float(masses @ before.regrets)
    usual_regret = UsualRange.of(sliding.means(before.regrets), count)
    regret_limit = usual_regret.limit(rate)
    labelled = replace(windows, masses=windows.masses * after.known)
    regrets, label_shares = labelled.means(after.regrets), windows.means(after.known.double())
    decisions = [side.decisions.reshape(len(side.period), -1) for side in (before, after)]
    usual_moves, moves = distribution_shifts(*decisions, sliding, windows)
    usual_move = UsualRange.of(usual_moves, count)
    tests = ColumnTests(reference, later, sliding, windows, count, rate)

    judged = []
    for k in track(range(len(windows)), "Windows", enabled=progress):
        start, stop = windows.starts[k], windows.stops[k]
        if not windows.masses[start:stop].any():
            continue
        rows = np.arange(start, stop)
        estimate = estimates.of(after, rows)
        columns = tests.shifts(k, rows, problem, mean_regret, seed)
        moved = usual_move.p_value(moves[k])
        by_regret = label_shares[k] >= _ENOUGH_LABELS
        p_value = usual_regret.p_value(regrets[k], label_shares[k]) if by_regret else moved
        alarm = p_value < rate or (not by_regret and estimate.low > regret_limit)
        matters = any(column.changes_decisions for column in columns)
        shift: Shift = "harmless" if columns else "none"
        if matters or (alarm and (moved < rate or not by_regret)):
            shift = "decisions"
        elif alarm:
            shift = "labels"
        judged.append(
            DriftWindow(
                start=time_label(later.times[start]),
                end=time_label(later.times[stop - 1]),
                instances=len(rows),
                labelled=int(after.known[rows].sum()),
                alarm=bool(alarm),
                shift=shift,
                test="regret" if by_regret else "decisions",
                p_value=p_value,
                regret=float(regrets[k]) if label_shares[k] else None,
                estimated_regret=estimate.value,
                estimated_low=estimate.low,
                estimated_high=estimate.high,
                uncovered=estimate.uncovered,
                decision_shift=float(moves[k] / usual_move.limit(rate)),
                columns=columns,
                domains=_worst_domains(before, after, rows) if alarm and by_regret else (),
            )
        )
    blocks = Windows.of(reference.times, masses, length)
    own_moves = distribution_shifts(decisions[0], decisions[0], blocks, blocks)[0]
    figures = blocks.means(before.regrets).tolist(), (own_moves / usual_move.limit(rate)).tolist()
    shown = tuple(
        ReferenceBlock(
            time_label(reference.times[start]), time_label(reference.times[stop - 1]), *each
        )
        for start, stop, *each in zip(blocks.starts, blocks.stops, *figures, strict=True)
    )
    notes = _notes(count, judged)
    return DriftReport(tuple(judged), shown, mean_regret, regret_limit, length, rate, notes)


class _Outcomes:
    """What the model predicts and decides in a period, and its regret (0 where not ``known``)."""

    def __init__(self, period: Period, problem: DecisionProblem) -> None:
        self.period, self.known = period, has_labels(period.labels)
        outputs = period.decide(period.numbers, period.instances.features)
        self.predictions, self.decisions = (each.double() for each in outputs)
        self.regrets = torch.zeros(len(period), dtype=torch.float64)
        if (known := self.known).any():
            context = take_context(period.instances.context, known)
            with numbered(period.numbers[known.numpy()]):
                labels = period.labels[known]
                self.regrets[known] = regret_of(problem, self.decisions[known], labels, context)


class _Estimates:
    """Each window's regret as its features alone foretell it."""

    def __init__(self, reference: _Outcomes, problem: DecisionProblem, seed: int) -> None:
        self._random = np.random.default_rng(seed)
        rows, period = self._some(np.arange(len(reference.period))), reference.period
        source = replace(period.instances.take(rows), labels=period.labels[rows])
        self._estimator = RegretEstimator(source, problem, seed)
        self._errors = self._estimator.fit(self._outputs(reference, rows))

    def of(self, later: _Outcomes, rows: np.ndarray) -> RegretEstimate:
        rows = self._some(rows)
        prepared = self._estimator.prepare(later.period.instances.take(rows))
        return self._estimator.estimate(self._errors, prepared, self._outputs(later, rows))

    def _some(self, rows: np.ndarray) -> np.ndarray:
        return np.sort(self._random.permutation(rows)[:_MOST_MATCHED])

    def _outputs(self, outcomes: _Outcomes, rows: np.ndarray) -> ModelOutputs:
        return ModelOutputs(outcomes.predictions[rows], outcomes.decisions[rows])


def _worst_domains(before: _Outcomes, after: _Outcomes, rows: np.ndarray) -> tuple[str, ...]:
    """The domains that account for most of the rise in regret over the later ``rows``."""
    if before.period.domains is None or after.period.domains is None:
        return ()
    usual = pd.Series(before.regrets.numpy()).groupby(np.asarray(before.period.domains)).mean()
    rows = rows[after.known[rows].numpy()]
    domains = np.asarray(after.period.domains[rows])
    excess = after.regrets[rows].numpy() - usual.reindex(domains)
    rises = excess.groupby(level=0).sum().nlargest(_MOST_DOMAINS)
    return tuple(rises.index[rises > max(rises.max() / 2, 0)]) if len(usual) > 1 else ()


def _notes(blocks: float, windows: list[DriftWindow]) -> tuple[str, ...]:
    notes = []
    if blocks < _MANY_BLOCKS:
        notes.append(
            f"The reference is only {int(blocks)} windows long, so only a large shift raises an "
            "alarm. A longer reference, or a shorter window, would narrow the limits."
        )
    if any(window.test == "decisions" for window in windows):
        notes.append(
            "A window with too few labels is judged by its features, which cannot show a change "
            "in the labels alone."
        )
    return tuple(notes)
