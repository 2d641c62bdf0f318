"""Training every case before its cut, and scoring it after."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ptotransfer.adaptation.preparation import Preparation, encoded
from ptotransfer.adaptation.selection import assign_folds
from ptotransfer.adaptation.settings import LibrarySettings
from ptotransfer.adaptation.table_library import wants_forecaster
from ptotransfer.experiments.backtest import jobs
from ptotransfer.experiments.backtest.plan import Case, Plan
from ptotransfer.experiments.backtest.scoring import CaseScorer
from ptotransfer.jobs.executors import Executor
from ptotransfer.jobs.job import Job
from ptotransfer.jobs.runner import run_jobs
from ptotransfer.jobs.store import Store
from ptotransfer.ranking.rules import RULE_NAMES
from ptotransfer.tables.table import Table

GROUPS = 5
"""Any learner but the linear one is trained so many times a cut, without a share of the targets."""


@dataclass(eq=False)
class Replay:
    """One cut of a backtest.

    Attributes:
        table: All labelled rows, earliest first.
        cut: The first date that no training sees.
        targets: The domains that play the target.
        plan: The sizes of a target, and which rows are used.
        settings: How to train.
        store: Keeps finished jobs, if there is one.
        executor: Runs the others.
        computed: How many jobs have run.
        reused: How many came from the store.
    """

    table: Table
    cut: str
    targets: Sequence[str]
    plan: Plan
    settings: LibrarySettings
    store: Store | None
    executor: Executor
    computed: int = 0
    reused: int = 0

    @cached_property
    def prepared(self) -> Preparation:
        """The encoding, the linear learner and each domain's rows, all from before the cut."""
        return Preparation.of(
            self._past, self.settings.problem, scale_labels=self.settings.scale_labels
        )

    def run(self) -> Iterator[CaseScorer]:
        """Train every case, and give a scorer for each."""
        domains, cases = self.prepared.domains, self._kept
        models = dict(zip(domains, self._run("Sources", self._source_jobs(), domains), strict=True))
        trained = self._run("Cases", self._case_jobs(models), cases)
        decided: dict[Case, Any] = {}
        if self.settings.name not in ("auto", "linear") or wants_forecaster(self.settings):
            groups = [
                [case for case in cases if case.target in self.targets[first::GROUPS]]
                for first in range(min(GROUPS, len(self.targets)))
            ]
            results = self._run("The learner", map(self._group_job, groups), groups)
            for group, found in zip(groups, results, strict=True):
                decided |= zip(group, found, strict=True)
        for (case, kept), result in zip(cases.items(), trained, strict=True):
            yield CaseScorer(
                case,
                self.settings.problem,
                self.prepared,
                models,
                result,
                decided.get(case),
                kept,
                self._tested[case.target],
                self._histories.get(case.target),
                self.settings.lead_time,
            )

    @cached_property
    def _past(self) -> Table:
        return self.plan.before(self.table, self.cut)

    @cached_property
    def _kept(self) -> dict[Case, Table]:
        cases = (Case(self.cut, name, rows) for name in self.targets for rows in self.plan.rows)
        return {case: case.kept(self._past) for case in cases}

    @cached_property
    def _tested(self) -> dict[str, Table]:
        return self.plan.tested(self.table, self.cut).by_domain()

    @cached_property
    def _histories(self) -> dict[str, Table]:
        rolling = self.plan.lead_time is not None
        return self.plan.after(self.table, self.cut).by_domain() if rolling else {}

    def _run(self, what: str, work: Iterable[Job], subjects: Any) -> list[Any]:
        outcome = run_jobs(
            work,
            self.store,
            self.executor,
            total=len(subjects),
            description=f"{what} before {self.cut}",
            progress=self.settings.progress,
        )
        outcome.check()
        self.reused += outcome.reused
        self.computed += len(outcome.results) - outcome.reused
        return list(outcome.results.values())

    def _source_jobs(self) -> Iterator[Job]:
        learner = jobs.pack_learner(self.prepared.learner, self.settings)
        for name, rows in self.prepared.domains.items():
            rows_given = jobs.pack_rows(rows)
            job = Job.of(f"source {name!r}", jobs.train_source, learner=learner, rows=rows_given)
            yield replace(job, stored="edition" in learner)

    def _case_jobs(self, models: dict[str, np.ndarray]) -> Iterator[Job]:
        settings, prepared = self.settings, self.prepared
        learner = jobs.pack_learner(prepared.learner, settings)
        sources = [(n, jobs.pack_rows(rows), models[n]) for n, rows in prepared.domains.items()]
        for case, kept in self._kept.items():
            job = Job.of(
                str(case),
                jobs.train_case,
                learner=learner,
                sources=[source for source in sources if source[0] != case.target],
                target=jobs.pack_rows(encoded(kept, prepared.encoding)),
                folds=assign_folds(len(kept), kept.dates, settings.seed),
                scale_labels=settings.scale_labels,
                by=settings.by,
                seed=settings.seed,
            )
            yield replace(job, stored="edition" in learner and settings.by in RULE_NAMES)

    def _group_job(self, cases: list[Case]) -> Job:
        targets, places = dict.fromkeys(case.target for case in cases), self._past.rows_by_domain()
        hidden = np.concatenate([places[name][: -max(self.plan.rows)] for name in targets])
        settings = jobs.pack_settings(self.settings)
        job = Job.of(
            f"targets {', '.join(targets)} before {self.cut}",
            jobs.decide_cases,
            settings=settings,
            training=self._past.take(np.delete(np.arange(len(self._past)), hidden)).to_plain(),
            cases=[self._packed(case) for case in cases],
        )
        named = self.settings.name is not None and self.settings.by in RULE_NAMES
        return replace(job, stored="edition" in settings and named)

    def _packed(self, case: Case) -> dict[str, Any]:
        tested, history = self._tested[case.target], self._histories.get(case.target)
        unlabelled = replace(tested, labels=np.full_like(tested.labels, np.nan), sold_out=None)
        return {
            "target": case.target,
            "kept": self._kept[case].to_plain(),
            "tested": unlabelled.to_plain(),
            "history": history and history.to_plain(),
        }
