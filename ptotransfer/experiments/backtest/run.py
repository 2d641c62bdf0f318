"""Training every case before its cut, and scoring it after."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ptotransfer.adaptation.deciding import regrets
from ptotransfer.adaptation.preparation import Preparation, encoded, labeled_part
from ptotransfer.adaptation.selection import assign_folds
from ptotransfer.errors import InputError
from ptotransfer.experiments.backtest import jobs
from ptotransfer.experiments.backtest.plan import Plan
from ptotransfer.jobs.executors import Executor
from ptotransfer.jobs.job import Job
from ptotransfer.jobs.runner import run_jobs
from ptotransfer.jobs.store import Store
from ptotransfer.learners.base import Rows
from ptotransfer.problems.base import DecisionProblem
from ptotransfer.ranking.rules import find_rule
from ptotransfer.tables.labels import check_labels
from ptotransfer.tables.names import listing
from ptotransfer.tables.table import Table


class Case(NamedTuple):
    """A domain that plays the target with its last ``rows`` instances before the ``cut``."""

    cut: str
    target: str
    rows: int

    def __str__(self) -> str:
        return f"target {self.target!r} with {self.rows} rows before {self.cut}"


@dataclass(frozen=True, eq=False)
class Backtest:
    """What a backtest found.

    Attributes:
        plan: Its settings, with the defaults filled in.
        cases: A row for each case and strategy: ``cut``, ``target``, ``rows``, ``strategy``, the
            ``cost`` after the cut, its ``choice`` and, for a way of picking one source, the
            ``spearman`` correlation of its order with the sources' true costs.
        trained: What `jobs.train_case` returned for each case.
        notes: Sentences on what was left out.
    """

    plan: Plan
    cases: pd.DataFrame
    trained: dict[Case, dict[str, Any]]
    notes: tuple[str, ...]


def backtest(
    table: Table,
    problem: DecisionProblem,
    plan: Plan,
    store: Path | None = None,
    executor: Executor | None = None,
    *,
    progress: bool = False,
) -> Backtest:
    """Run the plan's cases, taking from the folder ``store`` whatever an earlier run finished."""
    find_rule(plan.by)
    check_labels(table, problem, scale_labels=plan.scale_labels)
    named = [table.find_domain(name, "target") for name in plan.targets]
    table, unlabeled = labeled_part(table)
    if unscored := [name for name in named if name in unlabeled]:
        raise InputError(f"A target without labels cannot be scored: {listing(unscored)}.")
    plan = plan.settled(table)
    chosen = {cut: plan.targets_at(table, cut) for cut in plan.cuts}
    notes = [f"Left out for having no labels: {listing(unlabeled, 20)}."] if unlabeled else []
    notes += [note for _, said in chosen.values() for note in said]
    run = partial(
        run_jobs, store=Store(store) if store else None, executor=executor, progress=progress
    )
    lines, trained = [], {}
    for cut, (targets, _) in chosen.items():
        past, future = plan.before(table, cut), plan.after(table, cut).by_domain()
        prepared = Preparation.of(past, problem, scale_labels=plan.scale_labels)
        notes += [f"Before {cut}: {note}" for note in prepared.notes]
        sources = run(list(_source_jobs(prepared)), description=f"Sources before {cut}")
        sources.check()
        models = dict(zip(prepared.domains, sources.results.values(), strict=True))
        cases = [Case(cut, target, rows) for target in targets for rows in plan.rows]
        work = _case_jobs(cases, past, prepared, models, plan)
        outcome = run(work, total=len(cases), description=f"Cases before {cut}")
        outcome.check()
        for case, result in zip(cases, outcome.results.values(), strict=True):
            trained[case] = result
            later = encoded(future[case.target], prepared.encoding)
            lines += [(*case, *line) for line in _score(case, result, prepared, models, later)]
    columns = [*Case._fields, "strategy", "cost", "choice", "spearman"]
    return Backtest(plan, pd.DataFrame(lines, columns=columns), trained, tuple(notes))


def _plain(rows: Rows) -> dict[str, Any]:
    return {"features": rows.features, "labels": rows.labels, "scale": rows.scale}


def _source_jobs(prepared: Preparation) -> Iterator[Job]:
    learner = jobs.pack(prepared.learner)
    for name, rows in prepared.domains.items():
        yield Job.of(f"source {name!r}", jobs.train_source, learner=learner, rows=_plain(rows))


def _case_jobs(
    cases: list[Case], past: Table, prepared: Preparation, models: dict[str, np.ndarray], plan: Plan
) -> Iterator[Job]:
    learner, places = jobs.pack(prepared.learner), past.rows_by_domain()
    sources = [(name, _plain(rows), models[name]) for name, rows in prepared.domains.items()]
    for case in cases:
        kept = past.take(places[case.target][-case.rows :])
        yield Job.of(
            str(case),
            jobs.train_case,
            learner=learner,
            sources=[source for source in sources if source[0] != case.target],
            target=_plain(encoded(kept, prepared.encoding)),
            folds=assign_folds(len(kept), kept.dates, plan.seed),
            scale_labels=plan.scale_labels,
            by=plan.by,
            seed=plan.seed,
        )


def _score(
    case: Case,
    result: dict[str, Any],
    prepared: Preparation,
    models: dict[str, np.ndarray],
    later: Rows,
) -> Iterator[tuple[str, float, str, float]]:
    """Each strategy's name, its cost on the ``later`` rows, its choice and its correlation."""

    def costs(coefficients: list[np.ndarray], scale: float = result["scale"]) -> np.ndarray:
        scaled = np.stack([prepared.learner.predict(c, later.features) for c in coefficients])
        return regrets(prepared.learner.problem, scale * scaled, later).mean(1)

    own = result["models"]
    tried = dict(zip(own, costs([model["coefficients"] for model in own.values()]), strict=True))
    yield "transfer", tried[result["chosen"]], result["chosen"], np.nan
    for name, cost in tried.items():
        yield name, cost, "" if name == "pooled" else "; ".join(own[name]["sources"]), np.nan
    names = [name for name in models if name != case.target]
    true = costs([models[name] for name in names])
    for name, pick in result["picks"].items():
        yield name, true[pick["first"]], names[pick["first"]], _spearman(pick["scores"], true)
    yield "random_source", true.mean(), "", np.nan
    yield "best_source", true.min(), names[true.argmin()], np.nan
    whole = costs([models[case.target]], prepared.domains[case.target].scale)
    yield "full_history", whole[0], "", np.nan


def _spearman(scores: np.ndarray, costs: np.ndarray) -> float:
    if not (np.ptp(scores) and np.ptp(costs)):
        return np.nan
    return float(pd.Series(scores).rank().corr(pd.Series(costs).rank()))
