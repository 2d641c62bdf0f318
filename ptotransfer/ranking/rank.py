"""Ranking sources for a target."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from ptotransfer.distance.ground import Embedding, GroundCost, Metric
from ptotransfer.distance.scales import at_level
from ptotransfer.distance.target import PreparedTarget
from ptotransfer.distance.terms import DEFAULT_WEIGHTS
from ptotransfer.errors import InputError, check_count
from ptotransfer.instances import Instances, check_sources
from ptotransfer.problems.base import DecisionProblem
from ptotransfer.ranking import notes
from ptotransfer.ranking.bootstrap import resample_scores
from ptotransfer.ranking.calibration import calibrate
from ptotransfer.ranking.closeness import FEWEST_ROWS, closeness
from ptotransfer.ranking.result import RankedSource, Ranking
from ptotransfer.ranking.rules import find_rule
from ptotransfer.ranking.rules.base import DistanceOptions
from ptotransfer.ranking.rules.baselines import Measure
from ptotransfer.ranking.rules.item_regret import may_have_items
from ptotransfer.ranking.scores import Map, SourceScorer, SourceScores
from ptotransfer.ranking.sizes import count_rows
from ptotransfer.transport import DEFAULT_MEMORY_GB

LEADERS = 20
"""How many of the best sources are resampled."""


def rank_sources(
    sources: Mapping[str, Instances],
    target: Instances,
    problem: DecisionProblem | None,
    *,
    by: str | Measure = "auto",
    weights: Sequence[float] | str = DEFAULT_WEIGHTS,
    bootstrap: int = 1000,
    equal_sizes: bool = True,
    scale_labels: bool = False,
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
            between releases; a named rule keeps its meaning. It may also be your own function of
            ``(source, target, problem)``, or its ``"module.function"``. That returns one number,
            or one for each target row to get intervals, and lower is better.
        weights: For the distance's features, labels and decisions; or ``"calibrated"`` for
            those of :func:`calibrate_weights`.
        bootstrap: How many times the target's rows are resampled. With 0 there are no intervals,
            and no check of whether any source is close.
        equal_sizes: Whether sources of unequal size are scored on subsamples of one size.
        scale_labels: Whether each source's labels are first multiplied so that their mean size is
            the target's, which lets a large domain be a good source for a small one.
        map: Applies a function to each source in order, and may do so on other processes.

    Examples:
        >>> from ptotransfer import Newsvendor
        >>> days = [[0.0], [1.0]]
        >>> busy, alike = Instances(days, [[30], [40]]), Instances(days, [[11], [21]])
        >>> sources = {"busy": busy, "alike": alike}
        >>> rank_sources(sources, Instances(days, [[10], [20]]), Newsvendor(4, 1)).best
        'alike'
    """
    check_sources(sources)
    check_count(bootstrap, "bootstrap", minimum=0)
    find_rule(by)
    ground = GroundCost(problem, feature_metric, label_metric, embed, score_under)
    prepared = PreparedTarget(target, ground, scales=scales, seed=seed)
    if scale_labels:
        sources = {name: at_level(source, target) for name, source in sources.items()}
    calibration = None
    if isinstance(weights, str):
        if weights != "calibrated":
            raise InputError(
                f'weights must be three numbers or "calibrated", not {weights!r}.',
                argument="weights",
            )
        calibration = calibrate(sources, ground, scales=scales, seed=seed, progress=progress)
        weights = calibration.weights
    options = DistanceOptions(prepared.weights(weights), solver, memory_gb)
    scorer = SourceScorer(
        sources, problem, by=by, options=options, equal_sizes=equal_sizes, keep=False
    )
    scores = scorer.score(prepared, with_distances=True, map=map, progress=progress)
    ranking = _ranking(sources, prepared, scores, bootstrap)
    said = [*notes.weight_notes(ranking.by, ranking.weights, calibration)]
    if by == "auto" and ranking.by == "matched_regret" and may_have_items(prepared):
        said.append(notes.MAYBE_ITEMS)
    if ranking.by.endswith("_regret") and feature_metric is None and embed is None:
        said += notes.outlier_notes(sources)
    return replace(ranking, notes=(*said, *ranking.notes))


def _ranking(
    sources: Mapping[str, Instances], target: PreparedTarget, scores: SourceScores, bootstrap: int
) -> Ranking:
    """The sources in order, with how sure that is and whether even the best is close."""
    order, values, names = scores.order, scores.values, scores.sources
    sizes, rows = [count_rows(s) for s in sources.values()], np.count_nonzero(scores.masses)
    weights = scores.distances[0].weights
    said = [*target.notes, *notes.size_notes(scores, sizes)]
    spreads: dict[int, list[float]] = {}
    tied: list[str] = []
    measured = None
    if bootstrap and rows >= FEWEST_ROWS:
        if scores.by_row:
            leaders = order[:LEADERS]
            spread = resample_scores(scores, leaders, bootstrap, target.seed)
            spreads = dict(zip(leaders, np.column_stack(spread[:3]).tolist(), strict=True))
            tied = [names[i] for i in leaders[spread.tied][1:]]
        nearest = min(order, key=lambda i: scores.distances[i].value)
        tried = [names[order[0]], names[nearest]]
        measured = closeness(target, {n: target.prepare(sources[n]) for n in tried}, weights)
    if bootstrap and not scores.by_row:
        said.append(notes.ONE_NUMBER)
    elif bootstrap:
        said += notes.resampling_notes(names[order[0]], tied, len(spreads), len(names), int(rows))
    lines = (
        RankedSource(
            names[i], float(values[i]), scores.distances[i].value, sizes[i], *spreads.get(i, ())
        )
        for i in order
    )
    return Ranking(
        by=scores.by,
        ranking=tuple(lines),
        weights=weights,
        tied=tuple(tied),
        closeness=measured,
        notes=(*said, *notes.closeness_notes(measured)),
        scores=scores,
    )
