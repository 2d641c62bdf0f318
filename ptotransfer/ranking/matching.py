"""Which source rows resemble a target row, in the ways that matter to the source's labels.

A model learns to ignore features that say nothing of the labels, and a plain distance does not.
So three costs are tried at several bandwidths, and the one kept is that under which the source's
rows best predict each other's labels. The target plays no part in the choice.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import torch
from torch import Tensor

from ptotransfer.ranking.relevance import Relevance, spread

BANDWIDTHS = (0.2, 0.1, 0.03, 0.01, 0.003)
"""As shares of the mean cost between source rows."""

_SMOOTHER_WITHIN = 1.3
"""The widest bandwidth within this factor of the least squared error is kept. Decisions, unlike
means, depend on the labels' spread, which takes more neighbours to see."""

_PROBES = 128
_MOST_COLUMNS = 512
_USUAL_REACH = 0.9
_LOG_FLOOR = -60.0  # keeps the kernel clear of slow subnormal numbers

Costs: TypeAlias = Callable[[Tensor], Tensor]
"""From the features of ``m`` rows to their cost against each source row, ``(m, n)``."""


@dataclass(frozen=True)
class Matching:
    """The entropic coupling that fixes the target's side alone: a softmax over source rows.

    Attributes:
        costs: The cost that was kept.
        width: Its bandwidth, in the same units.
        masses: The source rows' masses, ``(n,)``.
        plain: The cost as the user gave it.
        mean: The mean plain cost between source rows.
        reach: The plain cost within which nine in ten source rows find another.
    """

    costs: Costs
    width: float
    masses: Tensor
    plain: Costs
    mean: float
    reach: float

    def shares(self, features: Tensor) -> Tensor:
        """How each of ``m`` rows divides among the source's, ``(m, n)``. A row sums to 1."""
        kernel = _kernel(_above_nearest(self.costs(features)), self.width).mul_(self.masses)
        return kernel.div_(kernel.sum(dim=1, keepdim=True))

    def beyond(self, features: Tensor) -> Tensor:
        """How far out of the source's reach each row lies, in mean costs, ``(m,)``."""
        return (self.plain(features).amin(dim=1) - self.reach).relu_() / self.mean


def learn_matching(
    features: Tensor, labels: Tensor, masses: Tensor, plain: Costs, *, reweigh: bool = True
) -> Matching:
    """The matching under which a source's rows best predict each other's labels.

    Args:
        features: ``(n, ...)``.
        labels: ``(n, k)``.
        masses: ``(n,)``, above 0 and at most 1.
        plain: The cost as the user gave it.
        reweigh: Whether costs that weigh the features by their relevance are tried too.
    """
    probes = spaced(len(features), _PROBES).to(features.device)
    probed = plain(features[probes])
    mean = float(probed.mean())
    if mean == 0:  # every row looks the same, so all count alike and none is out of reach
        return Matching(plain, 1.0, masses, plain, 1.0, torch.inf)
    reach = float(_apart(probed, probes).amin(dim=1).quantile(_USUAL_REACH))
    labels = (labels - labels.mean(dim=0)) / spread(labels.flatten())
    ways = [(plain, probed)]
    if reweigh and 1 < features[0].numel() <= _MOST_COLUMNS:
        ways += Relevance(features, labels).costs(probes)
    tried = [
        (rank, error, costs, width)
        for costs, probed in ways
        for rank, (width, error) in enumerate(_errors(probed, probes, labels, masses))
    ]
    enough = _SMOOTHER_WITHIN * min(way[1] for way in tried)
    *_, costs, width = min((way for way in tried if way[1] <= enough), key=lambda way: way[:2])
    return Matching(costs, width, masses, plain, mean, reach)


def spaced(count: int, most: int) -> Tensor:
    """At most ``most`` evenly spaced positions among ``count``.

    >>> spaced(10, 2).tolist(), spaced(2, 10).tolist()
    ([2, 7], [0, 1])
    """
    kept = min(count, most)
    return (2 * torch.arange(kept) + 1) * count // (2 * kept)


def _errors(
    costs: Tensor, probes: Tensor, labels: Tensor, masses: Tensor
) -> list[tuple[float, float]]:
    """For each bandwidth, its width and the squared error of predicting the probes' labels."""
    mean = float(costs.mean()) or 1.0
    gaps = _above_nearest(_apart(costs, probes).div_(mean).float())  # precise enough to choose by
    weighed = (torch.cat([labels, torch.ones_like(labels[:, :1])], dim=1).T * masses).float()
    sums = torch.stack([weighed @ _kernel(gaps, bandwidth).T for bandwidth in BANDWIDTHS])
    misses = (sums[:, :-1] / sums[:, -1:]).nan_to_num_() - labels[probes].T
    errors = misses.square_().sum(dim=1) @ masses[probes]
    return [(b * mean, error) for b, error in zip(BANDWIDTHS, errors.tolist(), strict=True)]


def _apart(costs: Tensor, probes: Tensor) -> Tensor:
    """The probes' costs, with each kept from matching itself."""
    return costs.scatter(1, probes[:, None], torch.inf)


def _above_nearest(costs: Tensor) -> Tensor:
    return costs.sub_(costs.amin(dim=1, keepdim=True))


def _kernel(gaps: Tensor, width: float) -> Tensor:
    return (gaps * (-1 / width)).clamp_(min=_LOG_FLOOR).exp_()
