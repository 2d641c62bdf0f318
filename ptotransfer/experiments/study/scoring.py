"""The jobs that train nothing. They are stored apart, so a new rule retrains no model."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np

from ptotransfer.arrays import using_threads
from ptotransfer.distance.bound import adaptation_bound
from ptotransfer.distance.sweep import weight_sweep
from ptotransfer.experiments.study.building import Rows, build_problem
from ptotransfer.instances import Instances
from ptotransfer.jobs.job import stored_as
from ptotransfer.ranking.scores import score_sources
from ptotransfer.specs import Spec


@using_threads(1)
@stored_as("sweep")
def sweep(
    *, problem: Spec, sources: Mapping[str, Rows], target: Rows, weights: np.ndarray
) -> dict[str, np.ndarray]:
    """Each source's exact distance under each weighting."""
    distances = weight_sweep(_each(sources), Instances(**target), build_problem(problem), weights)
    return dict(zip(sources, distances, strict=True))


@using_threads(1)
@stored_as("score")
def score(*, problem: Spec, sources: Mapping[str, Rows], target: Rows, by: str) -> dict[str, Any]:
    """The rule that ``by`` stands for, and each source's score under it."""
    scores = score_sources(_each(sources), Instances(**target), build_problem(problem), by=by)
    return {"by": scores.by, "scores": scores.to_dict()}


@using_threads(1)
@stored_as("bound")
def bound(
    *,
    problem: Spec,
    source: Rows,
    target: Rows,
    models: list[dict[str, Any]],
    constants: Mapping[str, float],
) -> dict[str, Any]:
    """The adaptation bound, given the ``spec`` and ``weights`` of the model and the reference."""
    from ptotransfer.experiments.study.training import build_module, seeded  # imports Lightning

    solver = build_problem(problem)
    with seeded(0):
        model, reference = (build_module(each["spec"], solver, each["weights"]) for each in models)
    ours, theirs = Instances(**source), Instances(**target)
    return asdict(adaptation_bound(ours, theirs, solver, model, reference, **constants))


def _each(sources: Mapping[str, Rows]) -> dict[str, Instances]:
    return {name: Instances(**rows) for name, rows in sources.items()}
