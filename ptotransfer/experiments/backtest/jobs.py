"""A backtest's jobs. None is given a row from after the cut, so none can depend on one."""

import inspect
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from ptotransfer.adaptation.selection import MOST_ROWS_RANKED, select
from ptotransfer.adaptation.sources import TrainedSources, sample
from ptotransfer.jobs.job import digest, stored_as
from ptotransfer.learners.base import Rows
from ptotransfer.learners.linear import LinearLearner
from ptotransfer.learners.linear.form import LinearForm
from ptotransfer.problems.base import DecisionProblem
from ptotransfer.ranking.scores import score_sources
from ptotransfer.specs import from_spec, to_spec

Plain = dict[str, Any]

_DISTANCES: dict[str, Plain] = {
    "distance_source": {"by": "distance"},
    "features_labels_source": {"by": "distance", "weights": (0.5, 0.5, 0.0)},
}


def pack(learner: LinearLearner) -> Plain:
    """A learner as plain data. Editing the problem's file retires the results stored for it."""
    code = Path(inspect.getfile(type(learner.problem))).read_bytes()
    edition = digest(np.frombuffer(code, dtype=np.uint8))
    return {"problem": to_spec(learner.problem), "edition": edition, "form": asdict(learner.form)}


@stored_as("train_source")
def train_source(learner: Plain, rows: Plain) -> np.ndarray:
    """One domain's own model, which every other domain's cases then share."""
    return _unpack(learner).train(Rows(**rows))


@stored_as("train_case")
def train_case(
    learner: Plain,
    sources: list[tuple[str, Plain, np.ndarray]],
    target: Plain,
    folds: np.ndarray,
    scale_labels: bool,
    by: str,
    seed: int,
) -> Plain:
    """What `transfer` would train for the target, and each way of picking a single source."""
    rows = {name: Rows(**each) for name, each, _ in sources}
    linear, models = _unpack(learner), [model for *_, model in sources]
    trained = TrainedSources(
        linear.problem, linear, rows, models, scale_labels=scale_labels, by=by, seed=seed
    )
    selection = select(trained, Rows(**target), folds)
    evidence = selection.evidence
    level, own = evidence.target.scale, sample(evidence.target, MOST_ROWS_RANKED, seed).instances()
    levelled = {n: Rows.concat([sample(r, 4096, seed)], level).instances() for n, r in rows.items()}
    scores = {"ranked_source": evidence.scores} | {
        name: score_sources(levelled, own, linear.problem, seed=seed, **rule)
        for name, rule in _DISTANCES.items()
    }
    picks = {name: {"scores": s.values, "first": s.order[0]} for name, s in scores.items()}
    validated = {"scores": evidence.validation, "first": evidence.validation.argmin()}
    return {
        "by": evidence.scores.by,
        "chosen": selection.chosen,
        "scale": evidence.target.scale,
        "models": {
            name: {"coefficients": model.model, "sources": model.sources}
            for name, model in selection.models.items()
        },
        "picks": picks | {"validated_source": validated},
    }


def _unpack(learner: Plain) -> LinearLearner:
    problem = from_spec(learner["problem"], DecisionProblem, trusted=True)  # type: ignore[type-abstract]
    return LinearLearner(problem, LinearForm(**learner["form"]))
