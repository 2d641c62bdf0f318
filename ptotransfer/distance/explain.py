"""What makes a source far: its distance, split among columns and among rows.

Under the optimal coupling the distance is a sum over matched pairs. A pair's Euclidean cost
``‖d‖ = Σ d_c² / ‖d‖`` is in turn a sum over columns, so every split here adds up exactly.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ptotransfer.arrays import chunks
from ptotransfer.distance.ground import PreparedInstances
from ptotransfer.distance.target import PreparedTarget
from ptotransfer.instances import Instances
from ptotransfer.transport import DEFAULT_MEMORY_GB


@dataclass(frozen=True, eq=False)
class Explanation:
    """The parts of one distance. ``features``, ``labels`` and ``decisions`` sum to it.

    Attributes:
        features: What each feature adds, in the shape of one row's features.
        labels: What each label adds, in the shape of one row's labels.
        decisions: What the decision term adds.
        source_rows: The cost of moving each source row, ``(n,)``. Its mean is the distance.
    """

    features: np.ndarray
    labels: np.ndarray
    decisions: float
    source_rows: np.ndarray


def explain(
    prepared: PreparedTarget,
    source: Instances,
    weights: Sequence[float],
    *,
    memory_gb: float = DEFAULT_MEMORY_GB,
) -> Explanation:
    """Split the exact distance from ``source``, under the default metrics.

    Past the budget of solves under context, it is the distance between samples that is split.
    """
    side = prepared.prepare(source)
    if rows := prepared.ground.affordable_rows(side, prepared.given):
        side = side.sample(rows, prepared.seed)
        prepared = prepared.take(prepared.given.sample(rows, prepared.seed).positions)
    target = prepared.given
    distance = prepared.distance(side, weights, solver="exact", memory_gb=memory_gb)
    assert distance.coupling is not None
    moved = distance.coupling.tocoo()
    masses = torch.from_numpy(moved.data)
    i, j = (torch.from_numpy(index).long() for index in moved.coords)
    factors = (w / s for w, s in zip(distance.weights, distance.scales, strict=True))
    parts, costs = [], torch.zeros_like(masses)
    for term, factor in zip(distance.weights._fields, factors, strict=True):
        total = torch.zeros((), dtype=torch.float64)
        for pairs in chunks(len(masses), side.features[0].numel()) if factor else ():
            split = factor * _split(prepared, term, side.take(i[pairs]), target.take(j[pairs]))
            total = total + torch.tensordot(masses[pairs], split, dims=1)
            costs[pairs] += split.reshape(len(split), -1).sum(dim=1)
        held = getattr(side, term)
        parts.append(total if term == "decisions" or held is None else total.expand(held.shape[1:]))
    senders = side.positions[i.numpy()]
    sent, paid = (np.bincount(senders, each, len(source)) for each in (masses, masses * costs))
    source_rows = np.divide(paid, sent, out=np.zeros_like(paid), where=sent > 0)
    return Explanation(parts[0].numpy(), parts[1].numpy(), float(parts[2]), source_rows)


def _split(
    prepared: PreparedTarget, term: str, source: PreparedInstances, target: PreparedInstances
) -> Tensor:
    """An unscaled term between matched rows, by column: ``(pairs, ...)``."""
    if term == "decisions":
        return prepared.ground.paired_cost(term, source, target).cpu()
    squares = (getattr(source, term).double() - getattr(target, term).double()).square().cpu()
    norms = squares.reshape(len(squares), -1).sum(dim=1).sqrt()
    return squares / norms.masked_fill(norms == 0, 1).reshape(-1, *[1] * (squares.ndim - 1))
