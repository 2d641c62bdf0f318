"""A study's jobs, and running them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np

from ptotransfer.distance.terms import weight_grid
from ptotransfer.errors import InputError, naming
from ptotransfer.experiments.study.building import Rows, build_problem, to_rows, with_code
from ptotransfer.experiments.study.config import StudyConfig
from ptotransfer.experiments.study.domains import Domain, draw, load_source, load_target
from ptotransfer.experiments.study.scoring import bound, score, sweep
from ptotransfer.experiments.study.training import build_module, build_trainer, seeded, train
from ptotransfer.instances import Instances
from ptotransfer.jobs.executors import Executor
from ptotransfer.jobs.job import Job
from ptotransfer.jobs.runner import JobResults, run_jobs
from ptotransfer.jobs.store import Store
from ptotransfer.ranking.rules import RULE_NAMES, find_rule
from ptotransfer.reporting.study.tables import FIXED_WEIGHTS

_STAGES = ("training", "target_training", "fine_tuning", "pooling")


@dataclass(frozen=True)
class Study:
    """A study's settings, what became of its jobs, and how many target rows the scores see."""

    config: StudyConfig
    outcome: JobResults
    target_rows: int

    def result(self, seed: int, problem: str, work: str, subject: object = None) -> Any:
        """A job's result, or an empty dict if it failed or was not asked for."""
        return self.outcome.results.get(_name(seed, problem, work, subject), {})


def run_study(
    config: StudyConfig,
    store: Store | None,
    executor: Executor | None = None,
    *,
    progress: bool = False,
) -> Study:
    """Run the jobs that ``store`` lacks. Their data is built here, one seed at a time."""
    size = len(_checked_target(config))
    jobs: Iterator[Job] = (job for seed in config.seeds for job in _jobs(config, seed))
    total = len(config.seeds) * _jobs_per_seed(config)
    first = run_jobs(jobs, store, executor, total=total, description="Study", progress=progress)
    total = len(config.seeds) * len(config.problems) * len(config.source_specs)
    jobs = _bound_jobs(Study(config, first, size))
    then = run_jobs(jobs, store, executor, total=total, description="Bounds", progress=progress)
    results, failures = first.results | then.results, first.failures | then.failures
    return Study(config, JobResults(results, failures, first.reused + then.reused), size)


def _checked_target(config: StudyConfig) -> Instances:
    """Build what every job needs once, so that a mistake is one message and not one a job."""
    for rule in config.rules:
        find_rule(rule)
    target = load_target(config, config.seeds[0]).train.sample(config.max_instances)
    assert target.labels is not None
    if any(size >= len(target) for size in config.target_rows):
        raise InputError(
            f"target_rows is {list(config.target_rows)}, and the target has {len(target):,} "
            "training rows. Give smaller numbers, or [] for none."
        )
    for spec, name in product(config.problems.values(), _STAGES):
        with naming("problem"):
            problem = build_problem(spec)
            problem.check_labels(target.labels, "The target's labels")
        if stage := config.stage(name):
            with naming(name), seeded(0):
                build_module(stage["model"], problem)
                build_trainer(stage)
    return target


def _jobs(config: StudyConfig, seed: int) -> Iterator[Job]:
    target = load_target(config, seed)
    sources = {name: load_source(config, seed, name, target) for name in config.source_specs}
    stages = {name: with_code(config.stage(name)) for name in _STAGES}
    rows = {name: _scored(config, source) for name, source in sources.items()}
    for index, (called, spec) in enumerate(with_code(config.problems).items()):

        def job(work: str, subject: object, function: Any, **settings: Any) -> Job:
            return Job.of(_name(seed, called, work, subject), function, problem=spec, **settings)  # noqa: B023

        def training(work: str, subject: object, source: Domain, stage: str) -> Job:
            return job(
                work,
                subject,
                train,
                source=_splits(source, "train", "val"),
                target=_splits(target, "train", "val", "test"),
                training=stages[stage],
                fine_tuning=None if source is target else stages["fine_tuning"],
                seed=draw(seed, "model"),
                threads=config.threads,
            )

        whole = _scored(config, target)
        yield training("training on the target", None, target, "target_training")
        for name, source in sources.items():
            yield training("training on", name, source, "training")
            one = {name: rows[name]}
            yield job(
                "distances from", name, sweep, sources=one, target=whole, weights=weight_grid()
            )
        if config.pooling is not None:
            yield training("training on all sources", None, _pooled(sources), "pooling")
        for name, rule in config.all_rules.items():
            scoring = job("scores by", name, score, sources=rows, target=whole, by=rule)
            yield replace(scoring, stored=rule in RULE_NAMES)
        for size in config.target_rows if index == 0 else ():
            few = {"sources": rows, "target": to_rows(target.train.sample(size, seed))}
            weights = np.array(list(FIXED_WEIGHTS.values()))
            yield job("distances at target size", size, sweep, **few, weights=weights)
            yield job("scores at target size", size, score, **few, by="auto")


def _jobs_per_seed(config: StudyConfig) -> int:
    each = 1 + 2 * len(config.source_specs) + (config.pooling is not None) + len(config.all_rules)
    return len(config.problems) * each + 2 * len(config.target_rows)


def _bound_jobs(study: Study) -> Iterator[Job]:
    """Each source's model against the one trained on the target, as the reference."""
    config = study.config
    specs = [with_code(config.stage(name))["model"] for name in ("training", "target_training")]
    for seed in config.seeds if config.bound is not None else ():
        target = load_target(config, seed)
        for (called, problem), name in product(config.problems.items(), config.source_specs):
            trained = (
                study.result(seed, called, "training on", name),
                study.result(seed, called, "training on the target"),
            )
            if all(trained):
                yield Job.of(
                    _name(seed, called, "bound for", name),
                    bound,
                    problem=with_code(problem),
                    source=_scored(config, load_source(config, seed, name, target)),
                    target=_scored(config, target),
                    models=[
                        {"spec": spec, "weights": result["weights"]}
                        for spec, result in zip(specs, trained, strict=True)
                    ],
                    constants=config.bound,
                )


def _name(seed: int, problem: str, work: str, subject: object) -> str:
    return f"{problem}, seed {seed}, {work}" + ("" if subject is None else f" {subject!r}")


def _scored(config: StudyConfig, domain: Domain) -> Rows:
    return to_rows(domain.train.sample(config.max_instances))


def _splits(domain: Domain, *names: str) -> dict[str, Rows | None]:
    splits = {name: getattr(domain, name) for name in names}
    return {name: None if rows is None else to_rows(rows) for name, rows in splits.items()}


def _pooled(sources: dict[str, Domain]) -> Domain:
    val = [source.val for source in sources.values() if source.val is not None]
    train = Instances.concat([source.train for source in sources.values()])
    return Domain(train, Instances.concat(val) if val else None, None, "all sources")
