"""Transported regret: a measure of transfer with no weights to choose."""

from dataclasses import dataclass, field

import numpy as np
import torch

from ptotransfer import transport
from ptotransfer.distance.ground import Embedding, GroundCost, Metric, PreparedInstances
from ptotransfer.distance.target import PreparedTarget
from ptotransfer.errors import InputError
from ptotransfer.instances import Instances
from ptotransfer.problems.base import DecisionProblem
from ptotransfer.transport.entropic import MATRICES
from ptotransfer.transport.memory import require_memory

REGULARIZATION = 0.01
"""As a share of the mean source-to-target feature cost."""


@dataclass(frozen=True, eq=False)
class TransportedRegret:
    """The regret of reusing a source's decisions on a target.

    Attributes:
        value: The mean regret, in the objective's units.
        regrets: Each target row's regret, shape ``(m,)``.
        coupling: The mass that joins each source row to each target row, shape ``(n, m)``.
        estimated: Whether rows were sampled, to keep the solves under context within budget. A
            row that was not has a regret of NaN, and no mass in the coupling.
    """

    value: float
    regrets: np.ndarray = field(repr=False)
    coupling: np.ndarray = field(repr=False)
    estimated: bool = False

    def __float__(self) -> float:
        return self.value


def transported_regret(
    source: Instances,
    target: Instances,
    problem: DecisionProblem,
    *,
    feature_metric: Metric | None = None,
    embed: Embedding | None = None,
    memory_gb: float = transport.DEFAULT_MEMORY_GB,
) -> TransportedRegret:
    """The regret of giving each target instance the decisions of the sources that resemble it.

    ``Σ P_ij |g(z_i; y_j) − g(z_j; y_j)|``, where ``P`` is the entropic coupling of the features
    alone, at a regularisation of 0.01 times their mean distance. That coupling is unique, so the
    order of the rows cannot change the answer. The arguments are those of :func:`dataset_distance`.

    Examples:
        >>> from ptotransfer import Newsvendor
        >>> target = Instances(features=[[0.0], [1.0]], labels=[[10.0], [20.0]])
        >>> quieter = Instances(features=[[0.0], [1.0]], labels=[[9.0], [19.0]])
        >>> round(transported_regret(quieter, target, Newsvendor(underage=4, overage=1)).value, 6)
        4.0
    """
    ground = GroundCost(problem, feature_metric=feature_metric, embed=embed)
    prepared = PreparedTarget(target, ground, scales=False)
    here, there = prepared.prepare(source), prepared.given
    if (rows := ground.affordable_rows(here, there)) is None:
        return regret_between(ground, here, there, memory_gb)
    _require_matrices(len(here), len(there), 1, memory_gb)
    coupling, regrets = np.zeros((len(here), len(there))), np.full(len(there), np.nan)
    here, there = here.sample(rows, seed=0), there.sample(rows, seed=0)
    found = regret_between(ground, here, there, memory_gb)
    coupling[np.ix_(here.positions, there.positions)] = found.coupling
    regrets[there.positions] = found.regrets
    return TransportedRegret(found.value, regrets, coupling, estimated=True)


def regret_between(
    ground: GroundCost,
    source: PreparedInstances,
    target: PreparedInstances,
    memory_gb: float = transport.DEFAULT_MEMORY_GB,
) -> TransportedRegret:
    """:func:`transported_regret` between datasets that are already prepared."""
    for name, side in (("source", source), ("target", target)):
        if side.objectives is None:
            raise InputError(f"Transported regret needs a problem, and labels for the {name}.")
    _require_matrices(len(source), len(target), MATRICES, memory_gb)
    features = ground.cost("features", source, target)
    a, b = source.row_masses(), target.row_masses()
    mean = float(features.new_tensor(a) @ features @ features.new_tensor(b))
    if not np.isfinite(mean):
        raise InputError("The features are not all finite, or are too large to compare.")
    if mean > 0:
        coupling = transport.entropic_coupling(features, REGULARIZATION * mean, a, b)
    else:
        coupling = torch.outer(features.new_tensor(a), features.new_tensor(b))
    del features
    totals = (coupling * ground.cost("decisions", source, target)).sum(dim=0).cpu().numpy()
    regrets = np.divide(totals, b, out=np.zeros_like(b), where=b > 0)
    return TransportedRegret(float(totals.sum()), regrets, coupling.cpu().numpy())


def _require_matrices(n: int, m: int, count: int, memory_gb: float) -> None:
    work = f"Transported regret between {n:,} and {m:,} rows"
    require_memory(8 * count * n * m, memory_gb, work, "use a sample of the rows")
