"""Choosing the distance's three weights without the outcome that it is meant to predict."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from ptotransfer import transport
from ptotransfer.arrays import Array, as_tensor, moved, sample_positions
from ptotransfer.distance.ground import GroundCost
from ptotransfer.distance.target import PreparedTarget
from ptotransfer.distance.terms import DEFAULT_WEIGHTS, Terms, weight_grid
from ptotransfer.errors import InputError, check_count, naming, numbered
from ptotransfer.instances import Instances, check_sources
from ptotransfer.problems.base import DecisionProblem
from ptotransfer.progress import track
from ptotransfer.ranking.scores import SourceScorer
from ptotransfer.ranking.sizes import count_rows
from ptotransfer.transport.masses import normalized

FEWEST_SOURCES = 4
_MOST_SOURCES, _MOST_TARGETS = 16, 8
_SOURCE_ROWS, _TARGET_ROWS = 256, 48


@dataclass(frozen=True, eq=False)
class Calibration:
    """The weights under which the distance best predicts transfers among the sources.

    Attributes:
        weights: For features, labels and decisions.
        correlation: Between distance and regret at those weights, averaged over the sources that
            played the target. It is the best of 91, so expect less on a new target.
        correlations: The same for each weighting of :func:`weight_grid`, shape ``(91,)``.
    """

    weights: Terms
    correlation: float
    correlations: np.ndarray = field(repr=False)


def calibrate_weights(
    sources: Mapping[str, Instances],
    problem: DecisionProblem,
    *,
    regrets: Array | None = None,
    seed: int = 0,
    progress: bool = False,
) -> Calibration:
    """Let sources play the target in turn, and keep the weights that best predict their regrets.

    The real target is never seen. At most 16 sources take part and 8 play the target, on seeded
    samples of their rows.

    Args:
        sources: Four or more labelled datasets.
        problem: Gives decisions and their regret.
        regrets: ``[i, j]`` is the measured regret on source ``j`` of a model trained on source
            ``i``; the diagonal is not read. By default, the default ranking rule estimates them.
        seed: Fixes the samples.
        progress: Whether long work shows a bar on standard error.
    """
    return calibrate(sources, GroundCost(problem), regrets=regrets, seed=seed, progress=progress)


def calibrate(
    sources: Mapping[str, Instances],
    ground: GroundCost,
    *,
    scales: bool | Sequence[float] = True,
    regrets: Array | None = None,
    seed: int = 0,
    progress: bool = False,
) -> Calibration:
    """:func:`calibrate_weights` under any way to compare instances."""
    check_sources(sources)
    names, sizes = list(sources), np.array([count_rows(s) for s in sources.values()])
    if len(names) < FEWEST_SOURCES or ground.problem is None:
        raise InputError(
            f"Calibrating the weights needs a problem and {FEWEST_SOURCES} or more sources, and "
            f"there are {len(names)}. Give three weights, or keep the default."
        )
    measured = None if regrets is None else _checked(regrets, len(names))
    chosen = _participants(names, sizes, check_count(seed, "seed", minimum=0))
    rows, grid = min(_SOURCE_ROWS, int(sizes[chosen].min())), weight_grid()
    parts = {names[i]: _sample(ground, names[i], sources[names[i]], rows, seed) for i in chosen}
    correlations = []
    for j in track(chosen[:_MOST_TARGETS], "Calibrating", enabled=progress):
        others = {name: part for name, part in parts.items() if name != names[j]}
        outcome = None if measured is None else measured[chosen[chosen != j], j]
        target = parts[names[j]].sample(_TARGET_ROWS, seed)
        prepared = PreparedTarget(
            target, ground, scales=scales, seed=seed, name=f"Source {names[j]!r}"
        )
        if target.labels is None:
            raise InputError(f"Source {names[j]!r} has no labels, which calibration needs.")
        correlations.append(_correlations(others, prepared, outcome, grid))
    mean = np.mean(correlations, axis=0)
    best = np.lexsort((np.abs(grid - DEFAULT_WEIGHTS).sum(axis=1), -mean.round(9)))[0]
    return Calibration(Terms(*grid[best].tolist()), float(mean[best]), mean)


def _sample(ground: GroundCost, name: str, source: Instances, size: int, seed: int) -> Instances:
    """Some of a source's rows, checked while an error can still name its row in the whole."""
    rows = np.flatnonzero(normalized(source.masses, len(source), "masses"))
    rows = rows[sample_positions(len(rows), size, seed)]
    with naming(f"Source {name!r}"), numbered(rows):
        ground.prepare(sample := source.take(rows), "source")
    return sample


def _participants(names: Sequence[str], sizes: np.ndarray, seed: int) -> np.ndarray:
    """The positions of the sources that take part, drawn by name so that their order is moot."""
    by_name = np.lexsort(([str(name) for name in names], [len(str(name)) for name in names]))
    shuffled = np.random.default_rng(seed).permutation(by_name)
    # Tiny sources come last, and take part only if they are needed to make up the numbers.
    ample = sizes >= np.median(sizes) / 2
    chosen: np.ndarray = shuffled[np.argsort(~ample[shuffled], kind="stable")]
    return chosen[: np.clip(ample.sum(), FEWEST_SOURCES, _MOST_SOURCES)]


def _correlations(
    sources: Mapping[str, Instances],
    target: PreparedTarget,
    outcome: np.ndarray | None,
    grid: np.ndarray,
) -> np.ndarray:
    """Pearson's r between each weighting's distances and the outcome: 0 where either is level."""
    if outcome is None:
        outcome = SourceScorer(sources, target.ground.problem, keep=False).score(target).values
    distances = []
    for name, source in sources.items():
        with naming(f"Source {name!r}"):
            side = target.prepare(source)
            costs = target.scaled_costs(side)
            distances.append(transport.sweep(costs, grid, side.masses, target.given.masses))
    return _unit_columns(outcome[:, None])[:, 0] @ _unit_columns(np.array(distances))


def _unit_columns(values: np.ndarray) -> np.ndarray:
    peaks = np.abs(values).max(axis=0)
    scaled = values / np.where(peaks > 0, peaks, 1.0)  # or the squares may overflow or vanish
    centered = scaled - scaled.mean(axis=0)
    lengths = np.linalg.norm(centered, axis=0)
    return centered / np.where(lengths > 1e-9, lengths, np.inf)


def _checked(regrets: Array, count: int) -> np.ndarray:
    matrix = moved(as_tensor(regrets, "regrets")).numpy(force=True)
    if matrix.shape != (count, count) or not np.isfinite(matrix[~np.eye(count, dtype=bool)]).all():
        raise InputError(
            f"regrets must be {count} × {count}, a row and a column for each source, and finite "
            f"off the diagonal. It has shape {matrix.shape}."
        )
    return matrix
