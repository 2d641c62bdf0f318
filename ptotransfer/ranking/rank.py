"""Ranking sources for a target."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from ptotransfer.distance.comparison import Comparison
from ptotransfer.distance.ground import Embedding, Ground, Metric
from ptotransfer.distance.terms import DEFAULT_WEIGHTS
from ptotransfer.errors import InputError, check_count
from ptotransfer.instances import Instances, check_sources
from ptotransfer.problems.base import DecisionProblem
from ptotransfer.ranking import notes
from ptotransfer.ranking.bootstrap import resample
from ptotransfer.ranking.calibration import calibrate
from ptotransfer.ranking.closeness import FEWEST_ROWS, closeness
from ptotransfer.ranking.result import RankedSource, Ranking
from ptotransfer.ranking.rules import item_regret
from ptotransfer.ranking.scores import Map, Scores, score_all
from ptotransfer.ranking.setting import Setting
from ptotransfer.ranking.sizes import count_rows
from ptotransfer.transport import DEFAULT_MEMORY_GB

LEADERS = 20
"""How many of the best sources are resampled."""


def rank_sources(
    sources: Mapping[str, Instances],
    target: Instances,
    problem: DecisionProblem | None,
    *,
    by: str = "auto",
    weights: Sequence[float] | str = DEFAULT_WEIGHTS,
    bootstrap: int = 1000,
    equal_sizes: bool = True,
    solver: str = "auto",
    scales: bool | Sequence[float] = True,
    feature_metric: Metric | None = None,
    label_metric: Metric | None = None,
    embed: Embedding | None = None,
    score_under: str = "target",
    memory_gb: float = DEFAULT_MEMORY_GB,
    seed: int = 0,
    map: Map = map,
    progress: bool = False,
) -> Ranking:
    """Order ``sources`` by how well a model trained on each should decide for ``target``.

    No model is trained. The arguments not listed here are those of :func:`dataset_distance`.

    Args:
        sources: The datasets to choose from, by name.
        target: The dataset to decide for. Without labels, features alone count.
        problem: Gives decisions and their regret.
        by: The rule. ``"auto"`` picks one from the shapes of the target's arrays, and may improve
            between releases; a named rule keeps its meaning.
        weights: For the distance's features, labels and decisions; or ``"calibrated"`` for
            those of :func:`calibrate_weights`.
        bootstrap: How many times the target's rows are resampled. With 0 there are no intervals,
            and no check of whether any source is close.
        equal_sizes: Whether sources of unequal size are scored on subsamples of one size.
        map: Applies a function to each source in order, and may do so on other processes.

    >>> from ptotransfer import Newsvendor
    >>> days = [[0.0], [1.0]]
    >>> sources = {"busy": Instances(days, [[30], [40]]), "alike": Instances(days, [[11], [21]])}
    >>> rank_sources(sources, Instances(days, [[10], [20]]), Newsvendor(4, 1)).best
    'alike'
    """
    check_sources(sources)
    check_count(bootstrap, "bootstrap", minimum=0)
    ground = Ground(problem, feature_metric, label_metric, embed, score_under)
    comparison = Comparison(target, ground, scales=scales, seed=seed)
    calibration = None
    if isinstance(weights, str):
        if weights != "calibrated":
            raise InputError(f'weights must be three numbers or "calibrated", not {weights!r}.')
        calibration = calibrate(sources, ground, scales=scales, seed=seed, progress=progress)
        weights = calibration.weights
    setting = Setting(comparison, comparison.weights(weights), solver, memory_gb, seed)
    scores = score_all(
        sources,
        setting,
        by,
        equal_sizes=equal_sizes,
        with_distances=True,
        map=map,
        progress=progress,
    )
    ranking = _ranking(sources, setting, scores, bootstrap)
    said = [*notes.weight_notes(ranking.by, ranking.weights, calibration)]
    if by == "auto" and ranking.by == "matched_regret" and item_regret.may_apply(setting):
        said.append(notes.MAYBE_ITEMS)
    if ranking.by != "distance" and feature_metric is None and embed is None:
        said += notes.outlier_notes(sources)
    return replace(ranking, notes=(*said, *ranking.notes))


def _ranking(
    sources: Mapping[str, Instances], setting: Setting, scores: Scores, bootstrap: int
) -> Ranking:
    order, values, names = scores.order, scores.values, scores.sources
    sizes, rows = [count_rows(s) for s in sources.values()], count_rows(setting.target)
    said = [*setting.comparison.notes, *notes.size_notes(scores, sizes)]
    spreads: dict[int, list[float]] = {}
    tied: list[str] = []
    measured = None
    if bootstrap and rows >= FEWEST_ROWS:
        leaders = order[:LEADERS]
        spread = resample(scores.rows[leaders], scores.masses, bootstrap, setting.seed)
        spreads = dict(zip(leaders, np.column_stack(spread[:3]).tolist(), strict=True))
        tied = [names[i] for i in leaders[spread.tied][1:]]
        nearest = min(order, key=lambda i: scores.distances[i].value)
        tried = [names[order[0]], names[nearest]]
        measured = closeness(setting, {n: setting.comparison.prepare(sources[n]) for n in tried})
    if bootstrap:
        said += notes.resampling_notes(names[order[0]], tied, len(spreads), len(names), rows)
    lines = (
        RankedSource(
            names[i], float(values[i]), scores.distances[i].value, sizes[i], *spreads.get(i, ())
        )
        for i in order
    )
    return Ranking(
        by=scores.by,
        ranking=tuple(lines),
        weights=scores.distances[0].weights,
        tied=tuple(tied),
        closeness=measured,
        notes=(*said, *notes.closeness_notes(measured)),
        scores=scores,
    )
