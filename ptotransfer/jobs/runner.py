"""Running whichever jobs have no stored result yet."""

import warnings
from collections.abc import Iterable, Iterator, Mapping, Sized
from dataclasses import dataclass, field
from typing import Any

from ptotransfer.errors import InputError
from ptotransfer.jobs.executors import Executor, Failure, LocalExecutor
from ptotransfer.jobs.job import Job, flatten, unflatten
from ptotransfer.jobs.store import DamagedResultError, Store
from ptotransfer.progress import counter

_FAILURES_LISTED = 5


@dataclass
class JobResults:
    """What became of some jobs.

    Attributes:
        results: Each finished job's result by its name, in the order of the jobs.
        failures: Why each of the others failed.
        reused: How many results came from the store.
    """

    results: dict[str, Any] = field(default_factory=dict)
    failures: dict[str, Failure] = field(default_factory=dict)
    reused: int = 0

    def check(self) -> None:
        """Raise one error that reports the failures, if there are any."""
        if self.failures:
            messages = {name: failure.message for name, failure in self.failures.items()}
            raise failure_error(messages, len(self.results))


def failure_error(messages: Mapping[str, str], finished: int) -> InputError:
    """The error that lists the first few failed jobs, given how many others finished."""
    lines = [f"  {name}: {message}" for name, message in messages.items()]
    more = ["  …"] if len(lines) > _FAILURES_LISTED else []
    total = len(lines) + finished
    head = f"{len(lines):,} of {total:,} jobs failed. Running again repeats only those."
    return InputError("\n".join([head, *lines[:_FAILURES_LISTED], *more]))


def run_jobs(
    jobs: Iterable[Job],
    store: Store | None = None,
    executor: Executor | None = None,
    *,
    total: int | None = None,
    description: str = "Jobs",
    progress: bool = False,
) -> JobResults:
    """Run the jobs that ``store`` lacks, and keep each result as soon as it arrives.

    A job that fails costs no other its result. A result is the same whether it was just computed
    or read back. Jobs need distinct names. They may come from a generator, so that only a few
    hold their data at a time; ``total`` then gives their number for the time left.
    """
    outcome = JobResults()
    order: dict[str, int] = {}
    bar = counter(description, len(jobs) if isinstance(jobs, Sized) else total, progress)

    def missing() -> Iterator[Job]:
        for job in jobs:
            if job.name in order:
                raise InputError(f"Two jobs are called {job.name!r}. Give each its own name.")
            order[job.name] = len(order)
            if store is None or not job.stored or not _reuse(job, store, outcome):
                yield job
            elif progress and bar.total:  # counted as done, it would shorten the time left
                bar.total -= 1

    with bar:
        for job, result in (executor or LocalExecutor()).attempt(_plain_result, missing()):
            if isinstance(result, Failure):
                outcome.failures[job.name] = result
            else:
                outcome.results[job.name] = result
                if store is not None and job.stored:
                    store.save(job, result)
            bar.update()
    results, failures = (
        dict(sorted(found.items(), key=lambda pair: order[pair[0]]))
        for found in (outcome.results, outcome.failures)
    )
    return JobResults(results, failures, outcome.reused)


def _plain_result(job: Job) -> Any:
    return unflatten(*flatten(job.run()))


def _reuse(job: Job, store: Store, outcome: JobResults) -> bool:
    if job not in store:
        return False
    try:
        outcome.results[job.name] = store.load(job)
    except DamagedResultError as error:
        warnings.warn(f"{error} It is computed again.", stacklevel=2)
        return False
    outcome.reused += 1
    return True
