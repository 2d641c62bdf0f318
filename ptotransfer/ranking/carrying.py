"""Carrying a source's labels to the target rows or items that resemble them."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import torch
from torch import Tensor

from ptotransfer.arrays import chunks
from ptotransfer.ranking.matching import learn_matching, spaced

SCENARIOS = 32

_PAIRS = 1 << 22
_FEWEST_MATCHED, _MOST_MATCHED = 1024, 4096
_CACHE_FRIENDLY = 32  # blocks this many times smaller than the usual temporary stay in cache
_FINGERPRINT_COLUMNS = 64
_POWER_STEPS = 4


class Carried(NamedTuple):
    """What a block of ``m`` target rows or items receives from ``n`` of the source's.

    Attributes:
        rows: Which of the target's they are.
        shares: How each divides among the source's, ``(m, n)``.
        labels: The source's labels, ``(n, k)``.
    """

    rows: slice
    shares: Tensor
    labels: Tensor

    def means(self) -> Tensor:
        """The mean of the labels that each receives, ``(m, k)``."""
        # Rounding must not move a label that all share, or noise would order equal sources.
        first = self.labels[0]
        return torch.where((self.labels == first).all(dim=0), first, self.shares @ self.labels)

    def scenarios(self) -> Tensor:
        """Evenly spaced quantiles of the labels that each receives, ``(m, SCENARIOS, k)``."""
        levels = (torch.arange(SCENARIOS).to(self.shares) + 0.5) / SCENARIOS
        totals = self.shares.cumsum(dim=1)
        return self.labels[torch.searchsorted(totals, levels.repeat(len(totals), 1))]


class Carrier:
    """A source's rows or items, ready to be matched with a target's.

    Args:
        features: ``(n, ...)``.
        labels: ``(n, k)``.
        masses: ``(n,)``.
        metric: From source and target features to their ``(n, m)`` costs.
        most: How many are matched. More are thinned evenly, in order of label.
        reweigh: Whether features may be weighed by their relevance, in place of ``metric``.

    Attributes:
        kept: The positions of the rows that are matched, in order of label.
        matching: How those are matched.
    """

    def __init__(
        self,
        features: Tensor,
        labels: Tensor,
        masses: Tensor,
        metric: Callable[[Tensor, Tensor], Tensor],
        *,
        most: int,
        reweigh: bool = True,
    ) -> None:
        order = _canonical_order(features, labels)
        order = order[masses[order] > 0]
        self.kept = kept = order[spaced(len(order), most)]
        features, self._labels = features[kept], labels[kept]
        self.matching = learn_matching(
            features,
            self._labels,
            masses[kept] / masses[kept].max(),
            lambda rows: metric(features, rows).T.contiguous(),
            reweigh=reweigh,
        )

    def carry(self, target: Tensor) -> Iterator[Carried]:
        """What the rows of the ``target`` features receive, a block at a time."""
        wide = target[0].numel() > _CACHE_FRIENDLY  # each block reads the whole source again
        for rows in chunks(len(target), len(self.kept) * (1 if wide else _CACHE_FRIENDLY)):
            yield Carried(rows, self.matching.shares(target[rows]), self._labels)


def most_matched(targets: int) -> int:
    """How many source rows or items it is worth matching with so many of the target's.

    >>> most_matched(28), most_matched(2048), most_matched(14_400)
    (4096, 2048, 1024)
    """
    return min(max(_PAIRS // targets, _FEWEST_MATCHED), _MOST_MATCHED)


def fingerprint(rows: Tensor) -> Tensor:
    """One number for each of ``rows (n, d)``. Rows that differ share one only by a fluke."""
    return (rows * _incommensurate(rows)).sum(dim=1)


def _incommensurate(rows: Tensor) -> Tensor:
    return torch.arange(1, rows.shape[1] + 1, device=rows.device).double().sin()


def _canonical_order(features: Tensor, labels: Tensor) -> Tensor:
    """Along the labels' main axis, then by fingerprint, so that the given order is irrelevant."""
    centered = labels - labels.mean(dim=0)
    centered /= centered.abs().max().clamp(min=torch.finfo(labels.dtype).tiny)
    axis = _incommensurate(labels)
    for _ in range(_POWER_STEPS):
        axis = torch.nn.functional.normalize(centered @ axis @ centered, dim=0)
    flat = features.reshape(len(labels), -1)
    order = fingerprint(flat[:, spaced(flat.shape[1], _FINGERPRINT_COLUMNS)]).argsort(stable=True)
    return order[(labels * axis).sum(dim=1)[order].argsort(stable=True)]
