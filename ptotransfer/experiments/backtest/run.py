"""`backtest`: from a table to the evidence on whether transfer would have helped."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ptotransfer.adaptation.preparation import labeled_part
from ptotransfer.adaptation.report import PLAIN
from ptotransfer.adaptation.settings import LibrarySettings
from ptotransfer.errors import InputError, option
from ptotransfer.experiments.backtest import jobs
from ptotransfer.experiments.backtest.plan import Case, Plan
from ptotransfer.experiments.backtest.replay import GROUPS, Replay
from ptotransfer.experiments.backtest.result import STORE, BacktestResult, check_folder
from ptotransfer.experiments.backtest.scoring import UNITS, CaseScorer
from ptotransfer.experiments.backtest.summary import summarize
from ptotransfer.jobs.executors import Executor, make_executor
from ptotransfer.jobs.store import Store
from ptotransfer.problems.base import DecisionProblem
from ptotransfer.ranking.rules import find_rule, rule_path
from ptotransfer.reporting.backtest.words import ExampleOrders
from ptotransfer.tables.labels import check_labels
from ptotransfer.tables.names import listing
from ptotransfer.tables.reading import read_table
from ptotransfer.tables.screening import doubtful_rows, screen_sources
from ptotransfer.tables.spec import TableSpec
from ptotransfer.tables.table import Table

_COLUMNS = (*Case._fields, "strategy", "cost", "choice", "spearman", *UNITS)


def backtest(
    files: Any,
    *,
    problem: DecisionProblem,
    labels: str | Sequence[str],
    domain: str | Sequence[str] | None = None,
    cut: Any = None,
    rows: int | Sequence[int] | None = None,
    history: int | None = None,
    horizon: int | None = None,
    targets: Any = None,
    lead_time: int | None = None,
    learner: Any = "auto",
    scale_labels: bool = False,
    by: Any = "auto",
    seed: int = 0,
    output: str | Path | None = None,
    overwrite: bool = False,
    executor: str = "local",
    ray_address: str | None = None,
    cpus_per_job: float = 1,
    gpus_per_job: float = 0,
    retries: int = 2,
    progress: bool = False,
    **table_options: Any,
) -> BacktestResult:
    """Let each domain play a new one before a past date, and score every strategy after it.

    Print the result for the verdict. Its ``cases`` and ``summary`` are DataFrames.

    Args:
        files: A DataFrame or a file with a domain column, or one of either for each domain.
        problem: Gives decisions and their cost.
        labels: The label columns.
        domain: The column, or columns, that name each row's domain.
        cut: The date on which a test starts, or several. By default, four fifths through the dates.
        rows: How many of its last instances before the cut a target keeps, or several such sizes.
            By default, those of 7, 14, 28 and 56 that the table allows.
        history: The days before a cut that are used. By default, all.
        horizon: The days from a cut that are tested. By default, all.
        targets: The domains that play the target. By default, each in turn.
        lead_time: Roll forward: each decision knows the target's labels up to so many periods
            before it. By default, it knows none from after the cut.
        learner: As for :class:`SourceLibrary`.
        scale_labels: Divide each domain's labels by their mean while training.
        by: The ranking rule, or your own function of ``(source, target, problem)``.
        seed: Fixes every sample.
        output: The folder for the results and for finished jobs, from which a stopped run goes on.
            By default nothing is written.
        overwrite: Replace the results that are there.
        executor: ``"local"`` for this process, or ``"ray"``.
        ray_address: An existing cluster. By default Ray starts here, on loopback.
        cpus_per_job: On Ray, the CPUs to reserve for each job.
        gpus_per_job: On Ray, the GPUs. A fraction shares one.
        retries: On Ray, how often a job is repeated after its worker dies.
        progress: Whether to show a bar on standard error.
        **table_options: The command's other flags, such as ``where``, ``item`` or ``sold_out``.
    """
    settings = LibrarySettings(
        problem=problem,
        learner=learner,
        scale_labels=scale_labels,
        by=by if executor == "local" else rule_path(by),
        lead_time=1 if lead_time is None else lead_time,
        seed=seed,
        progress=progress,
    )
    if executor == "ray" and (settings.name is None or jobs.pack_problem(settings) is None):
        raise InputError(
            "Ray's workers get only plain data: a learner's name, and a problem from a module.",
            argument="executor",
            remedy=f"Use those, or {option('executor', 'local')}.",
        )
    spec = TableSpec.from_dict({"labels": labels, "domain": domain, **table_options})
    table = read_table(files, spec)
    table.warn()
    plan = Plan(
        cuts=tuple(map(str, _listed(cut))),
        rows=_listed(rows),
        history=history,
        horizon=horizon,
        targets=tuple(table.find_domains(_listed(targets), "target")),
        scale_labels=scale_labels,
        lead_time=lead_time,
    )
    labeled = table.take(table.has_labels)
    opened = labeled.take(screen_sources(labeled).keep)
    table.warn(doubtful_rows(opened, plan.targets or table.domains))
    folder = None if output is None else Path(output)
    if folder is not None:
        check_folder(folder, overwrite)
    resources: dict[str, Any] = {"cpus": cpus_per_job, "gpus": gpus_per_job, "retries": retries}
    with make_executor(executor, ray_address, **resources) as workers:
        result = _run(table, plan, settings, folder, workers)
    if folder is not None:
        result.save(folder)
    return result


def _run(
    table: Table, plan: Plan, settings: LibrarySettings, folder: Path | None, executor: Executor
) -> BacktestResult:
    check_labels(table, settings.problem, scale_labels=plan.scale_labels)
    table, unlabeled = labeled_part(table)
    if unscored := [name for name in plan.targets if name in unlabeled]:
        fault = f"A target without labels cannot be scored: {listing(unscored)}."
        raise InputError(fault, argument="targets")
    plan = plan.settled(table)
    chosen = {cut: plan.targets_at(table, cut) for cut in plan.cuts}
    notes = [f"Left out for having no labels: {listing(unlabeled, 20)}."] if unlabeled else []
    notes += [note for _, said in chosen.values() for note in said]
    if table.sold_out is not None and table.sold_out.any():
        notes.append("Where sales sold out, demand is estimated, and so are the costs.")

    store = None if folder is None else Store(folder / STORE)
    lines: list[dict[str, Any]] = []
    rules, orders, computed, reused = [], {}, 0, 0
    for cut, (targets, _) in chosen.items():
        replay = Replay(table, cut, targets, plan, settings, store, executor)
        for scorer in replay.run():
            lines += scorer.lines()
            rules.append(scorer.trained["by"])
            if scorer.case.rows == max(plan.rows):
                orders[scorer.case] = _orders(scorer)
        if scorer.transfer is None or not settings.scale_labels:
            notes += [f"Before {cut}: {note}" for note in replay.prepared.notes]
        if scorer.transfer is not None and len(targets) > GROUPS:
            notes.append(
                f"Transfer was trained {GROUPS} times a cut, each time without a share of the "
                "targets, so it had fewer sources than the other strategies."
            )
        computed, reused = computed + replay.computed, reused + replay.reused
    cases = pd.DataFrame(lines, columns=_COLUMNS)
    summary = summarize(cases, settings.seed)
    return BacktestResult(
        settings=asdict(plan)
        | {
            "learner": settings.name or type(settings.learner).__name__,
            "by": find_rule(settings.by).name,
            "seed": settings.seed,
        },
        rules=list(dict.fromkeys(rules)),
        cases=cases,
        summary=summary,
        notes=tuple(dict.fromkeys(notes)),
        computed=computed,
        reused=reused,
        example=orders[_median_case(cases, summary["alternative"].iloc[-1])],
    )


def _orders(scorer: CaseScorer) -> ExampleOrders:
    layout, dates = scorer.tested.layout, scorer.tested.dates
    assert dates is not None
    shown = {name: scorer.decisions.get(name) for name in ("transfer", *PLAIN)}
    return ExampleOrders(
        scorer.tested.layout.describe_domain(scorer.case.target),
        dates,
        scorer.rows.labels,
        {name: orders for name, orders in shown.items() if orders is not None},
        layout.items or layout.labels,
        scorer.tested.labels,
    )


def _median_case(cases: pd.DataFrame, alternative: str) -> Case:
    """Among the largest targets, the case in which transfer fared neither best nor worst."""
    largest = cases[cases["rows"] == cases["rows"].max()]
    costs = largest.pivot(index=list(Case._fields), columns="strategy", values="cost")
    order = np.argsort((costs["transfer"] / costs[alternative]).to_numpy(), kind="stable")
    return Case(*costs.index[order[len(order) // 2]])


def _listed(given: Any) -> tuple[Any, ...]:
    if given is None:
        return ()
    return tuple(given) if pd.api.types.is_list_like(given) else (given,)
