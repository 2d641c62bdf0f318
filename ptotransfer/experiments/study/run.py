"""The whole of `study`, from a config to its tables and its folder."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ptotransfer.errors import InputError, option
from ptotransfer.experiments.study import outputs
from ptotransfer.experiments.study.building import build_problem
from ptotransfer.experiments.study.config import described
from ptotransfer.experiments.study.domains import load_source, load_target
from ptotransfer.experiments.study.plan import Study, run_study
from ptotransfer.experiments.study.reading import read_study
from ptotransfer.experiments.study.tables import SeedResults, make_tables
from ptotransfer.jobs.executors import make_executor
from ptotransfer.jobs.job import digest
from ptotransfer.jobs.store import Store
from ptotransfer.reporting.study.gallery import draw_all
from ptotransfer.reporting.study.result import StudyExample, StudyResult

_SOURCES_DRAWN = 10


def study(
    config: str | Path | Mapping[str, Any],
    *,
    output: str | Path | None = None,
    overwrite: bool = False,
    wandb: str | None = None,
    executor: str = "local",
    ray_address: str | None = None,
    cpus_per_job: float = 1,
    gpus_per_job: float = 0,
    retries: int = 2,
    progress: bool = False,
    **settings: Any,
) -> StudyResult:
    """Train a model on each source, and see which distance or rule foretells the target's regret.

    Print the result for the summary. Its ``tables`` are DataFrames, and its ``failures`` name any
    job that failed.

    Args:
        config: A preset such as ``"study/topk"``, a YAML file, or the settings themselves. Given
            in Python, a data module's arguments may hold a DataFrame, ``problem`` may be a
            problem, and ``rules`` may hold your own functions.
        output: The folder for the report and for finished jobs, from which a stopped study goes
            on. By default nothing is written.
        overwrite: Replace files there that no study wrote.
        wandb: A W&B project to log the results to. It needs ``output``.
        executor: ``"local"`` for this process, or ``"ray"``.
        ray_address: An existing cluster. By default Ray starts here, on loopback.
        cpus_per_job: On Ray, the CPUs to reserve for each job.
        gpus_per_job: On Ray, the GPUs. A fraction shares one.
        retries: On Ray, how often a job is repeated after its worker dies.
        progress: Whether to show a bar on standard error.
        **settings: Keys of the config to replace, such as ``seeds=[0, 1]``.
    """
    checked = read_study(config, settings)
    folder = None if output is None else Path(output) / checked.name
    if folder is not None:
        outputs.check_folder(folder, overwrite)
    elif wandb is not None:
        raise InputError(
            "W&B is given the study's files.", argument="wandb", remedy=f"Add {option('output')}."
        )
    resources: dict[str, Any] = {"cpus": cpus_per_job, "gpus": gpus_per_job, "retries": retries}
    with make_executor(executor, ray_address, **resources) as workers:
        store = None if folder is None else Store(folder.parent / "store")
        finished = run_study(checked, store, workers, progress=progress)
    result = collect_result(finished)
    if folder is None:
        return result
    pictures = list(draw_all(result))
    outputs.write_outputs(folder, result, pictures, finished.outcome.failures)
    if wandb is not None:
        from ptotransfer.reporting.study.tracking import log_study

        log_study(
            result,
            pictures,
            folder / outputs.REPORT,
            project=wandb,
            group=f"{checked.name}-{digest(result.settings)[:8]}",
            sources=described(checked.source_specs),
        )
    return result


def collect_result(finished: Study) -> StudyResult:
    """The tables of a study whose jobs have run, and the rows that its figures show."""
    outcome = finished.outcome
    return StudyResult(
        settings=described(finished.config.to_dict()),
        tables=make_tables(finished),
        failures={name: failure.message for name, failure in outcome.failures.items()},
        computed=len(outcome.results) - outcome.reused,
        reused=outcome.reused,
        example=_example(finished),
    )


def _example(finished: Study) -> StudyExample:
    """It pictures the sources that the config names, or those with the least and most regret."""
    config = finished.config
    (called, spec), seed = next(iter(config.problems.items())), config.seeds[0]
    trial, target = SeedResults(finished, called, seed), load_target(config, seed)
    order = np.argsort(np.nan_to_num(trial.regrets("zero_shot"), nan=np.inf), kind="stable")
    shown = list(map(str, config.examples)) or [trial.names[order[0]], trial.names[order[-1]]]
    names = dict.fromkeys([*trial.names[:_SOURCES_DRAWN], *shown])
    trained = {name: trial.result("training on", name) for name in shown[:2]}
    assert target.test is not None
    return StudyExample(
        problem=build_problem(spec),
        description=target.description,
        train=target.train,
        test=target.test,
        sources={n: load_source(config, seed, n, target, same_seed=True).train for n in names},
        shown=shown,
        predictions={name: found["prediction"] for name, found in trained.items() if found},
    )
