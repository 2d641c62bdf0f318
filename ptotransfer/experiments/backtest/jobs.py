"""A backtest's jobs. None is given a row from after the cut, so none can depend on one."""

import inspect
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from ptotransfer.adaptation.learner import Learner
from ptotransfer.adaptation.linear import LinearForm
from ptotransfer.adaptation.rows import Rows
from ptotransfer.adaptation.selection import MOST_ROWS_RANKED, select
from ptotransfer.adaptation.strategies import Library
from ptotransfer.jobs.job import digest, stored_as
from ptotransfer.problems.base import DecisionProblem
from ptotransfer.specs import from_spec, to_spec

Plain = dict[str, Any]

_DISTANCES: dict[str, Plain] = {
    "distance_source": {"by": "distance"},
    "features_labels_source": {"by": "distance", "weights": (0.5, 0.5, 0.0)},
}


def pack(learner: Learner) -> Plain:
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
    library = Library(_unpack(learner), rows, np.stack([m for *_, m in sources]), by, seed)
    selection = select(library, Rows(**target), folds, scale_labels=scale_labels)
    evidence = selection.evidence
    scores = {"ranked_source": evidence.scores} | {
        name: library.rank(evidence.target, MOST_ROWS_RANKED, **rule)
        for name, rule in _DISTANCES.items()
    }
    picks = {name: {"scores": s.values, "first": s.order[0]} for name, s in scores.items()}
    validated = {"scores": evidence.validation, "first": evidence.validation.argmin()}
    return {
        "by": evidence.scores.by,
        "chosen": selection.chosen,
        "scale": evidence.target.scale,
        "models": {name: model._asdict() for name, model in selection.models.items()},
        "picks": picks | {"validated_source": validated},
    }


def _unpack(learner: Plain) -> Learner:
    problem = from_spec(learner["problem"], DecisionProblem, trusted=True)  # type: ignore[type-abstract]
    return Learner(problem, LinearForm(**learner["form"]))
