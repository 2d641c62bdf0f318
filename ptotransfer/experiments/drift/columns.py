"""Which columns have moved in a window, and whether that changes the model's decisions."""

import numpy as np
import torch
from torch import Tensor

from ptotransfer.experiments.drift.calibration import UsualRange, Windows, distribution_shifts
from ptotransfer.experiments.drift.periods import Period
from ptotransfer.experiments.drift.result import ColumnShift
from ptotransfer.problems.base import DecisionProblem

MATERIAL = 0.25
"""The share of the reference's regret by which a shift must move the objective, to matter."""

_MOST_TRIED = 8
_MOST_ROWS = 512


class ColumnTests:
    """Each column's shift in every window, against its shifts among the reference's blocks.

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
        blocks: Windows,
        windows: Windows,
        count: float,
        rate: float,
    ) -> None:
        self._reference, self._later = reference, later
        self._moved: list[dict[str, float]] = [{} for _ in range(len(windows))]
        for name, column in reference.columns.items():
            before, after = (column.of(side.instances.features) for side in (reference, later))
            usual, seen = distribution_shifts(before, after, blocks, windows)
            found = UsualRange.of(usual, count)
            limit = max(found.limit(rate / len(reference.columns)), found.largest)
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
            _, otherwise = window.decide(window.numbers, self._undone(features, name, random))
            values = problem.objective(otherwise, predictions, context=context)
            effect = float((values - actual).abs().mean())
            means = (
                self._mean(self._reference, name, slice(None)),
                self._mean(self._later, name, rows),
            )
            found.append(ColumnShift(name, sizes[name], effect, effect > MATERIAL * regret, *means))
        return tuple(sorted(found, key=lambda shift: -shift.effect))

    def _undone(self, features: Tensor, name: str, random: np.random.Generator) -> Tensor:
        """``features`` with one column distributed as in the reference. A number keeps its rank."""
        column, features = self._reference.columns[name], features.clone()
        values, usual = column.of(features), column.of(self._reference.instances.features)
        usual = usual[random.permutation(len(usual))[: 8 * _MOST_ROWS]].flatten(0, -2)
        count = values[..., 0].numel()
        if values.shape[-1] == 1:
            shuffled = torch.from_numpy(random.permutation(count))  # so that ties fall at random
            ranks = shuffled[values.flatten()[shuffled].argsort(stable=True)].argsort()
            drawn = usual[:, 0].sort().values[(2 * ranks + 1) * len(usual) // (2 * count)]
        else:
            drawn = usual[random.integers(len(usual), size=count)]
        values.copy_(drawn.reshape(values.shape))
        return features

    def _mean(self, period: Period, name: str, rows: np.ndarray | slice) -> float | None:
        if period.shown is None:
            return float(period.columns[name].of(period.instances.features)[rows].double().mean())
        if name not in period.shown or np.isnan(values := period.shown[name][rows]).all():
            return None
        return float(np.nanmean(values))
