"""The distance under many weightings."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch

from ptotransfer import transport
from ptotransfer.arrays import Array, as_tensor
from ptotransfer.distance.ground import Embedding, GroundCost, Metric
from ptotransfer.distance.target import PreparedTarget
from ptotransfer.distance.terms import Terms, weight_grid
from ptotransfer.errors import InputError, naming
from ptotransfer.instances import Instances, check_sources
from ptotransfer.problems.base import DecisionProblem
from ptotransfer.progress import track
from ptotransfer.transport.memory import fits, require_memory
from ptotransfer.transport.weightings import sweep_bytes


def weight_sweep(
    sources: Mapping[str, Instances],
    target: Instances,
    problem: DecisionProblem | None,
    weights: Array | Sequence[Sequence[float]] | None = None,
    *,
    scales: bool | Sequence[float] = True,
    feature_metric: Metric | None = None,
    label_metric: Metric | None = None,
    embed: Embedding | None = None,
    score_under: str = "target",
    memory_gb: float = transport.DEFAULT_MEMORY_GB,
    seed: int = 0,
    progress: bool = False,
) -> np.ndarray:
    """The exact distance of every source under every weighting, shape ``(sources, weightings)``.

    ``weights`` has shape ``(weightings, 3)``, and is the paper's 91 of :func:`weight_grid` by
    default. The other arguments are those of :func:`dataset_distance`. Each source's three cost
    matrices are computed once and held, so a source for which they exceed ``memory_gb`` is refused.
    """
    check_sources(sources)
    ground = GroundCost(problem, feature_metric, label_metric, embed, score_under)
    prepared = PreparedTarget(target, ground, scales=scales, seed=seed)
    rows = as_tensor(weight_grid() if weights is None else weights, "weights")
    if rows.ndim != 2 or len(rows) == 0:
        raise InputError(
            f"weights has shape {tuple(rows.shape)}. Give three numbers for each weighting."
        )
    grid = np.array([prepared.weights(row) for row in rows.tolist()])
    used = np.flatnonzero(grid.any(axis=0))
    terms = [Terms._fields[index] for index in used]
    threads = _threads(sources, len(target), len(terms), memory_gb)
    distances = []
    for name, source in track(sources.items(), "Sources", enabled=progress):
        with naming(f"Source {name!r}"):
            side = prepared.prepare(source)
            costs, masses = prepared.scaled_costs(side, terms), (side.masses, target.masses)
            distances.append(transport.sweep(costs, grid[:, used], *masses, threads=threads))
            del costs  # or two sources' costs would be held at once
    return np.maximum(distances, 0.0)


def _threads(sources: Mapping[str, Instances], m: int, terms: int, memory_gb: float) -> int:
    """How many of torch's threads fit in memory. If none does, the sweep is refused unstarted."""
    sizes = {name: len(rows) for name, rows in sources.items()}
    for name, n in sizes.items():
        require_memory(
            sweep_bytes(terms, n, m),
            memory_gb,
            f"A sweep between the {n:,} rows of {name!r} and {m:,} target rows",
            "take fewer rows with Instances.sample, or call dataset_distance for each weighting",
        )
    threads = torch.get_num_threads()
    while not all(fits(sweep_bytes(terms, n, m, threads), memory_gb) for n in sizes.values()):
        threads -= 1
    return threads
