"""A backtest's jobs. No training in them is given a row from after the cut."""

import inspect
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

import ptotransfer
from ptotransfer.adaptation.selection import select
from ptotransfer.adaptation.settings import LibrarySettings
from ptotransfer.adaptation.sources import TrainedSources, sample
from ptotransfer.adaptation.table_library import TableLibrary
from ptotransfer.errors import InputError
from ptotransfer.jobs.job import digest, stored_as
from ptotransfer.learners.base import Rows
from ptotransfer.learners.linear import LinearLearner
from ptotransfer.learners.linear.form import LinearForm
from ptotransfer.problems.base import DecisionProblem, decision_degree
from ptotransfer.ranking.scores import score_sources
from ptotransfer.ranking.sizes import MOST_SOURCE_ROWS_RANKED, MOST_TARGET_ROWS_RANKED
from ptotransfer.specs import from_spec, to_spec
from ptotransfer.tables.table import Table

Plain = dict[str, Any]

_DISTANCES: dict[str, Plain] = {
    "distance_source": {"by": "distance"},
    "features_labels_source": {"by": "distance", "weights": (0.5, 0.5, 0.0)},
}

_EDITIONS = {
    "ptotransfer.Inventory": "a653b8430622c3e81280b55fc0edae6e071c0bd26e13948e57e4fd834ac51c9b",
    "ptotransfer.Newsvendor": "6a5ecc289361794099366b39713d3f52bcc635f71eb3f387df7210587eacf57f",
    "ptotransfer.PyEPOProblem": "3ffa681bf0f67b0b0bcb4a54e02ff8937a9d2fd27f4f80b7cef81c24df4ab6cf",
    "ptotransfer.ShortestPath": "76e7f8f6b45ea2a19db57bd1c7127666d0a1cef8b904336e8782e87e58769116",
    "ptotransfer.TopK": "05aff5102cd223fd1e137c142089d4a483d420828702d3633c37780c631d815e",
}
"""What stands for these problems' code in the keys of format 1. It is fixed text."""


def pack_problem(settings: LibrarySettings) -> Plain | None:
    """The problem as plain data, if it can be. An edit to a user's class retires its results."""
    problem = settings.problem
    try:
        spec = to_spec(problem)
        if spec["class_path"].startswith("ptotransfer."):
            edition = _EDITIONS.get(spec["class_path"])
        else:
            edition = digest(np.fromfile(Path(inspect.getfile(type(problem))), np.uint8))
        from_spec(spec, DecisionProblem, trusted=True)  # type: ignore[type-abstract]
    except (InputError, OSError, TypeError):  # defined in a notebook, or inside a function
        return None
    # A store may hold results that were solved in scaled units, which only these problems notice.
    units = {"units": "user"} if settings.scale_labels and decision_degree(problem) is None else {}
    return {"problem": spec, "edition": edition, **units}


def pack_learner(learner: LinearLearner, settings: LibrarySettings) -> Plain:
    """The linear learner, with the problem that decides and any simpler one that it trains for."""
    packed = pack_problem(settings) or {"problem": settings.problem}
    if learner.problem is not settings.problem:
        packed["trained_for"] = to_spec(learner.problem)
    return packed | {"form": asdict(learner.form)}


def pack_settings(settings: LibrarySettings) -> Plain:
    """The settings, with the release, since the default learner may improve in each."""
    named = ("learner", "scale_labels", "by", "lead_time", "seed")
    return {
        **(pack_problem(settings) or {"problem": settings.problem}),
        "release": ptotransfer.__version__,
        "arguments": {name: getattr(settings, name) for name in named},
    }


def pack_rows(rows: Rows) -> Plain:
    """The arguments of `Rows`."""
    context = {"context": dict(rows.context)} if rows.context else {}
    return {"features": rows.features, "labels": rows.labels, "scale": rows.scale, **context}


@stored_as("train_source")
def train_source(learner: Plain, rows: Plain) -> np.ndarray:
    """One domain's own linear model, which every other domain's cases then share."""
    own = Rows(**rows)
    return _linear(learner).train(replace(own, context={}) if "trained_for" in learner else own)


@stored_as("train_case")
def train_case(
    learner: Plain,
    sources: list[tuple[str, Plain, np.ndarray]],
    target: Plain,
    folds: np.ndarray,
    scale_labels: bool,
    by: Any,
    seed: int,
) -> Plain:
    """Each strategy's linear model for the target, and each way of picking a single source."""
    problem, rows = _built(learner["problem"]), {name: Rows(**each) for name, each, _ in sources}
    models = [model for *_, model in sources]
    trained = TrainedSources(
        problem, _linear(learner), rows, models, scale_labels=scale_labels, by=by, seed=seed
    )
    selection = select(trained, Rows(**target), folds)
    evidence = selection.evidence
    level = evidence.target.scale
    own = sample(evidence.target, MOST_TARGET_ROWS_RANKED, seed).instances()
    levelled = {
        name: Rows.concat([sample(each, MOST_SOURCE_ROWS_RANKED, seed)], level).instances()
        for name, each in rows.items()
    }
    scores = {"ranked_source": evidence.scores} | {
        name: score_sources(levelled, own, problem, seed=seed, **rule)
        for name, rule in _DISTANCES.items()
    }
    picks: Plain = {
        "validated_source": {"scores": evidence.validation, "first": evidence.validation.argmin()}
    }
    for name, found in scores.items():  # a source outside the shortlist comes last
        by_source = found.to_dict()
        values = np.array([by_source.get(source, np.inf) for source in rows])
        picks[name] = {"scores": values, "first": list(rows).index(found.sources[found.order[0]])}
    return {
        "by": evidence.scores.by,
        "chosen": selection.chosen,
        "scale": level,
        "models": {
            name: {
                "coefficients": model.model,
                "sources": model.sources,
                "spread": model.spread and asdict(model.spread),
            }
            for name, model in selection.models.items()
        },
        "picks": picks,
    }


@stored_as("decide_cases")
def decide_cases(settings: Plain, training: Plain, cases: list[Plain]) -> list[Plain]:
    """What `transfer` and then `predict` would decide, for targets that share their sources.

    Args:
        settings: From `pack_settings`.
        training: The sources' rows before the cut, and the most that any case keeps of a target.
        cases: Each one's ``target``, its ``kept`` rows, the ``tested`` rows without their labels,
            and the ``history`` that comes in after the cut, if any does.
    """
    applied = LibrarySettings(problem=_built(settings["problem"]), **settings["arguments"])
    library = TableLibrary(Table.from_plain(training), {c["target"] for c in cases}, applied)
    results = []
    for case in cases:
        name, history = case["target"], case["history"] and Table.from_plain(case["history"])
        target, _ = library.adapt(name, Table.from_plain(case["kept"]), None)
        decided = library.contents({name: target}).decide(
            Table.from_plain(case["tested"]), history=history
        )
        results.append({"chosen": target.strategy, "decisions": decided.decisions})
    return results


def _built(problem: Plain | DecisionProblem) -> DecisionProblem:
    if isinstance(problem, DecisionProblem):
        return problem
    return from_spec(problem, DecisionProblem, trusted=True)  # type: ignore[type-abstract]


def _linear(learner: Plain) -> LinearLearner:
    problem = _built(learner.get("trained_for") or learner["problem"])
    return LinearLearner(problem, LinearForm(**learner["form"]))
