"""Windows of time, and how far their figures stray in a reference where nothing has shifted.

Neighbouring days are alike, so rows are no guide to a window's noise. Every test here compares a
window with the reference's own blocks of the same length.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
import torch
from scipy import stats
from torch import Tensor

from ptotransfer.errors import InputError, check_count, option

FEWEST_BLOCKS = 4
MOST_WINDOWS = 1000

_USUAL_BLOCKS = 8
_UNDATED_BLOCKS = 12
_MOST_SLIDES = 400
_CUTS = (0.1, 0.3, 0.5, 0.7, 0.9)
_MOST_VALUES = 100_000
_WEEK = np.timedelta64(7, "D")


def window_length(reference: np.ndarray, later: np.ndarray, given: int | None) -> int:
    """How many distinct times a window has. Both arguments hold theirs in order.

    By default that is four weeks, two or one: the most of which the reference holds eight.

    >>> days = np.arange("2024-01-01", "2024-07-01", dtype="datetime64[D]")
    >>> window_length(days[:150], days[150:], None)
    14
    """
    dated = reference.dtype.kind == "M"
    unit = "dates" if dated else "rows"
    if given is None:
        week = (
            int(
                np.median(np.searchsorted(reference, reference + _WEEK) - np.arange(len(reference)))
            )
            if dated
            else 0
        )
        fitting = [k * week for k in (4, 2) if _USUAL_BLOCKS * k * week <= len(reference)]
        usual = fitting[0] if fitting else week or max(len(reference) // _UNDATED_BLOCKS, 1)
        length = min(usual, len(later), max(len(reference) // FEWEST_BLOCKS, 1))
    else:
        length = check_count(given, "window")
    if len(reference) < FEWEST_BLOCKS * length:
        raise InputError(
            f"The reference has {len(reference):,} labelled {unit}, and an alarm is calibrated on "
            f"at least {FEWEST_BLOCKS} windows of {length:,}.",
            argument="window",
            remedy=f"Give a longer reference, or a shorter {option('window')}.",
        )
    if not length <= len(later) <= MOST_WINDOWS * length:
        raise InputError(
            f"There are {len(later):,} later {unit}, which must make from 1 to {MOST_WINDOWS:,} "
            f"windows of {length:,}.",
            argument="window",
            remedy=f"Give a {'shorter' if len(later) < length else 'longer'} {option('window')}.",
        )
    return length


@dataclass(frozen=True)
class WindowBounds:
    """Runs of rows that are in time order: from each of ``starts`` up to each of ``stops``."""

    starts: np.ndarray
    stops: np.ndarray
    masses: Tensor

    @classmethod
    def of(cls, times: np.ndarray, masses: Tensor, length: int, *, sliding: bool = False) -> Self:
        """Windows of ``length`` distinct times, end to end or ``sliding``.

        The last one ends with the rows, so it may overlap the one before.
        """
        edges = np.append(np.unique(times, return_index=True)[1], len(times))
        last = len(edges) - 1 - length
        step = max(1, min(last // _MOST_SLIDES, length)) if sliding else length
        firsts = np.append(np.arange(0, last, step), last)
        return cls(edges[firsts], edges[firsts + length], masses)

    def __len__(self) -> int:
        return len(self.starts)

    def means(self, values: Tensor) -> np.ndarray:
        """Each window's weighted mean of ``values (n, ...)``. It is NaN where there is no mass."""
        weights = self.masses.reshape(-1, *[1] * (values.ndim - 1))
        return (self._sums(weights * values) / self._sums(weights)).numpy()

    def shares(self) -> np.ndarray:
        """The share of all mass that each window holds."""
        return (self._sums(self.masses) / self.masses.sum()).numpy()

    def _sums(self, values: Tensor) -> Tensor:
        totals = torch.cat([torch.zeros_like(values[:1]), values.cumsum(dim=0)])
        return totals[self.stops] - totals[self.starts]


@dataclass(frozen=True)
class UsualRange:
    """What a figure of 0 or more does from block to block, as a prediction for one more block.

    Its cube root is taken as normal, as that of a mean of skewed values nearly is. With few
    blocks its mean and spread are uncertain, so the prediction is Student's.
    """

    center: float
    spread: float
    freedom: float
    largest: float

    @classmethod
    def of(cls, figures: np.ndarray, blocks: float) -> Self:
        """From sliding windows' ``figures``, where the reference is ``blocks`` windows long."""
        roots = np.cbrt(figures[np.isfinite(figures)])
        spread = roots.std() * np.sqrt((blocks + 1) / (blocks - 1))
        return cls(
            roots.mean(), max(spread, 1e-6 * roots.mean(), 1e-30), blocks - 1, roots.max() ** 3
        )

    def p_value(self, figure: float, share: float = 1.0) -> float:
        """The chance of so high a figure with no shift, on a ``share`` of a window's rows."""
        score = (np.cbrt(figure) - self.center) / self.spread * np.sqrt(share)
        return float(stats.t.sf(score, self.freedom))

    def limit(self, rate: float) -> float:
        """The figure that a window exceeds at this rate with no shift."""
        return float((self.center + self.spread * stats.t.isf(rate, self.freedom)) ** 3)


def distribution_shifts(
    reference: Tensor, later: Tensor, blocks: WindowBounds, windows: WindowBounds
) -> tuple[np.ndarray, np.ndarray]:
    """How far each block's and each window's values lie from the reference's, in their own units.

    It is the transport distance on a line, with values grouped between the reference's quantiles,
    summed over the last axis. A block is measured against the rest of the reference.

    Args:
        reference: ``(n, ..., k)``. Any axes between, such as items, are pooled.
        later: ``(m, ..., k)``.
        blocks: Over the reference's rows.
        windows: Over the later rows.
    """
    usual, seen = np.zeros(len(blocks)), np.zeros(len(windows))
    for k in range(reference.shape[-1]):
        before, after = (rows[..., k].reshape(len(rows), -1) for rows in (reference, later))
        step = max(1, before.numel() // _MOST_VALUES) | 1  # odd, so that it visits every item
        pooled = before.flatten()[::step].double().numpy()
        cuts = [-np.inf, *np.unique(np.quantile(pooled, _CUTS)), np.inf]
        parts = [
            torch.stack([rows.double().clamp(*ends).mean(dim=1) for ends in pairwise(cuts)], dim=1)
            for rows in (before, after)
        ]
        center = blocks.masses @ parts[0] / blocks.masses.sum()
        usual += np.abs(blocks.means(parts[0] - center)).sum(axis=1)
        seen += np.abs(windows.means(parts[1] - center)).sum(axis=1)
    # What is left of rounding must not pass for a shift in a column that is constant.
    rounding = 1e-9 * float(reference.abs().max())
    return np.where(usual > rounding, usual, 0) / (1 - blocks.shares()), np.where(
        seen > rounding, seen, 0
    )
