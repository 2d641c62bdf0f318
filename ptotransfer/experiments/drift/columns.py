"""Which columns have moved in a window, and whether that changes the model's decisions."""

import numpy as np
import torch
from torch import Tensor

from ptotransfer.experiments.drift.calibration import UsualRange, WindowBounds, distribution_shifts
from ptotransfer.experiments.drift.periods import Period
from ptotransfer.experiments.drift.result import ColumnShift
from ptotransfer.problems.base import DecisionProblem

MATERIAL = 0.25
"""The share of the reference's regret by which a shift must move the objective, to matter."""

_MOST_TRIED = 8
_MOST_ROWS = 512


class ColumnTests:
    """Each column's shift in every window, against its shifts among the reference's blocks.

    The calendar leaves any reference that is shorter than a year. That is no fault of a column, so
    a date is never named, and ``new_dates`` says in which windows it has happened.

    Args:
        reference: The rows in which nothing has shifted.
        later: The rows that are tested.
        blocks: Sliding windows over the reference.
        windows: Over the later rows.
        count: The reference's length, in windows.
        rate: How often a window with no shift may have any column named.
    """

    def __init__(
        self,
        reference: Period,
        later: Period,
        blocks: WindowBounds,
        windows: WindowBounds,
        count: float,
        rate: float,
    ) -> None:
        self._reference, self._later = reference, later
        self._moved: list[dict[str, float]] = [{} for _ in range(len(windows))]
        self.new_dates = np.zeros(len(windows), dtype=bool)
        values = [_values(side) for side in (reference, later)]
        for name, before in values[0].items():
            after = values[1][name]
            usual, seen = distribution_shifts(before, after, blocks, windows)
            found = UsualRange.of(usual, count)
            limit = max(found.limit(rate / len(values[0])), found.largest)
            if name in reference.calendar:
                self.new_dates |= seen > limit
                continue
            deviation = before[: _MOST_ROWS * 8].flatten(0, -2).double().std(dim=0, correction=0)
            for index in np.flatnonzero(seen > limit):
                self._moved[index][name] = float(seen[index]) / (float(deviation.sum()) or 1.0)

    def shifts(
        self, index: int, rows: np.ndarray, problem: DecisionProblem, regret: float, seed: int
    ) -> tuple[ColumnShift, ...]:
        """The columns that moved in the window at ``index``, which holds the later ``rows``.

        A column's effect is found by moving its values back to the reference's and deciding again.
        Both decisions are scored under the model's own predictions, so no labels are needed.
        """
        sizes = self._moved[index]
        if not sizes:
            return ()
        random = np.random.default_rng(seed)
        window = self._later.take(np.sort(random.permutation(rows)[:_MOST_ROWS]))
        features, context = window.instances.features, window.instances.context
        predictions, decisions = window.decide(window.numbers, features)
        actual = problem.objective(decisions, predictions, context=context)
        found = []
        for name in sorted(sizes, key=sizes.__getitem__, reverse=True)[:_MOST_TRIED]:
            was, now = _moments(self._reference, name), _moments(self._later, name, rows)
            shown = was[0], now[0], was[1], now[1]
            if name not in window.columns:  # context, under another of which a decision may fail
                found.append(ColumnShift(name, sizes[name], None, True, *shown))
                continue
            _, otherwise = window.decide(window.numbers, self._undone(features, name, random))
            values = problem.objective(otherwise, predictions, context=context)
            effect = float((values - actual).abs().mean())
            found.append(ColumnShift(name, sizes[name], effect, effect > MATERIAL * regret, *shown))
        return tuple(sorted(found, key=lambda c: -np.inf if c.effect is None else -c.effect))

    def _undone(self, features: Tensor, name: str, random: np.random.Generator) -> Tensor:
        """``features`` with one column distributed as in the reference. Each row keeps its rank."""
        column, features = self._reference.columns[name], features.clone()
        values, usual = column.of(features), column.of(self._reference.instances.features)
        usual = usual[random.permutation(len(usual))[: 8 * _MOST_ROWS]].flatten(0, -2)
        count = values[..., 0].numel()
        codes = torch.arange(1, values.shape[-1] + 1)  # which put categories in an order
        keys, usual_keys = ((each * codes).sum(dim=-1).flatten() for each in (values, usual))
        shuffled = torch.from_numpy(random.permutation(count))  # so that ties fall at random
        ranks = shuffled[keys[shuffled].argsort(stable=True)].argsort()
        drawn = usual[usual_keys.argsort()[(2 * ranks + 1) * len(usual) // (2 * count)]]
        values.copy_(drawn.reshape(values.shape))
        return features


def _values(period: Period) -> dict[str, Tensor]:
    """Each column of the features and each entry of the context, its inputs along the last axis."""
    rows = period.instances
    context = {name: each.reshape(len(rows), -1) for name, each in (rows.context or {}).items()}
    return context | {name: column.of(rows.features) for name, column in period.columns.items()}


def _moments(
    period: Period, name: str, rows: np.ndarray | slice = slice(None)
) -> tuple[float, float] | tuple[None, None]:
    """A column's mean and standard deviation in the user's units, if it holds numbers."""
    if period.shown is None or name not in period.columns:
        values = _values(period)[name][rows].double().numpy()
    elif name not in period.shown or np.isnan(values := period.shown[name][rows]).all():
        return None, None
    return float(np.nanmean(values)), float(np.nanstd(values - np.nanmin(values)))  # 0 if stuck
