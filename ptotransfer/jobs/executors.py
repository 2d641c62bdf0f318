"""Where work runs: in this process, or on Ray."""

import traceback
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, Self, TypeVar

from ptotransfer.errors import (
    InputError,
    check_count,
    check_number,
    option,
    require_extra,
    unknown_name,
)
from ptotransfer.jobs.ray_connection import connect

T = TypeVar("T")
R = TypeVar("R")

EXECUTORS = ("local", "ray")

_QUEUED_PER_SLOT = 2


@dataclass(frozen=True)
class Failure:
    """Why a call gave no result. ``details`` is the traceback, unless the input was at fault."""

    message: str
    details: str = field(default="", repr=False)


class Executor(ABC):
    """Calls a function on many items. Use it in a ``with`` block, which frees what it started."""

    @abstractmethod
    def attempt(
        self, function: Callable[[T], R], items: Iterable[T]
    ) -> Iterator[tuple[T, R | Failure]]:
        """Yield each item with its result or its failure, as they finish. Items are read lazily."""

    def map(self, function: Callable[[T], R], items: Iterable[T]) -> list[R]:
        """The results in order, as the built-in gives them. The first failure is raised."""
        results: dict[int, R] = {}
        for (index, _), result in self.attempt(lambda pair: function(pair[1]), enumerate(items)):
            if isinstance(result, Failure):
                raise RuntimeError(result.details) if result.details else InputError(result.message)
            results[index] = result
        return [results[index] for index in range(len(results))]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:  # noqa: B027
        """Free what the executor started."""


class LocalExecutor(Executor):
    """One call after another, in this process."""

    def attempt(
        self, function: Callable[[T], R], items: Iterable[T]
    ) -> Iterator[tuple[T, R | Failure]]:
        return ((item, _guarded(function, item)) for item in items)


class RayExecutor(Executor):
    """Calls as Ray tasks. Ray starts at the first one, so a finished run never pays for it.

    Args:
        address: An existing cluster, such as ``"auto"`` or ``"ray://head:10001"``, whose workers
            have this release installed. By default Ray starts here, listening on loopback alone.
            A program that has already called ``ray.init`` keeps its connection.
        cpus: CPUs for each call.
        gpus: GPUs for each call. A fraction shares one.
        retries: How often a call is repeated after its worker dies. An exception is never retried.
    """

    def __init__(
        self, address: str | None = None, *, cpus: float = 1, gpus: float = 0, retries: int = 2
    ) -> None:
        self.address = address
        self.cpus = check_number(cpus, "cpus", positive=True)
        self.gpus = check_number(gpus, "gpus")
        self.retries = check_count(retries, "retries", minimum=0)
        self._ray = require_extra("ray", "ray")
        self._started = False

    def attempt(
        self, function: Callable[[T], R], items: Iterable[T]
    ) -> Iterator[tuple[T, R | Failure]]:
        ray, waiting = self._ray, iter(items)
        running: dict[Any, T] = {}
        task = ray.remote(num_cpus=self.cpus, num_gpus=self.gpus, max_retries=self.retries)(
            _guarded
        )
        slots = 1
        while True:
            # Items carry their data, so only a few are held at a time.
            while len(running) < _QUEUED_PER_SLOT * slots and (taken := list(islice(waiting, 1))):
                slots = self._slots()
                running[task.remote(function, taken[0])] = taken[0]
            if not running:
                return
            (finished,), _ = ray.wait(list(running))
            try:
                result = ray.get(finished)
            except ray.exceptions.RayError as error:
                cause = str(error).strip().splitlines()[0]
                result = Failure(f"Ray gave up, with {self.retries} retries allowed: {cause}")
            yield running.pop(finished), result

    def __exit__(self, *error: object) -> None:
        if self._started:
            self._started = False
            self._ray.shutdown()

    def _slots(self) -> int:
        """How many calls the cluster can run at once, connecting to it first if need be."""
        if not self._ray.is_initialized():
            self._started = True
            connect(self._ray, self.address)
        have = self._ray.cluster_resources()
        wanted = {"CPU": self.cpus, "GPU": self.gpus}
        slots = min(int(have.get(name, 0) / amount) for name, amount in wanted.items() if amount)
        if slots == 0:
            lack = (
                f"Each job asks for {self.cpus:g} CPUs and {self.gpus:g} GPUs, and Ray has "
                f"{have.get('CPU', 0):g} and {have.get('GPU', 0):g}."
            )
            if self.address is None and self._started:
                raise InputError(f"{lack} Ask for fewer.")
            warnings.warn(f"{lack} Jobs wait until the cluster grows.", stacklevel=1)
        return max(slots, 1)


def make_executor(
    name: str = "local",
    address: str | None = None,
    *,
    cpus: float = 1,
    gpus: float = 0,
    retries: int = 2,
) -> Executor:
    """The executor called ``"local"`` or ``"ray"``. The other arguments are Ray's."""
    if name not in EXECUTORS:
        raise unknown_name("executor", name, EXECUTORS)
    if name == "ray":
        return RayExecutor(address, cpus=cpus, gpus=gpus, retries=retries)
    if address is not None or cpus != 1 or gpus:
        raise InputError(
            "An address, CPUs and GPUs for each job are Ray's.",
            argument="executor",
            remedy=f"Add {option('executor', 'ray')}.",
        )
    return LocalExecutor()


def _guarded(function: Callable[[T], R], item: T) -> R | Failure:
    try:
        return function(item)
    except InputError as error:
        return Failure(str(error))
    except Exception as error:
        return Failure(f"{type(error).__name__}: {error}", traceback.format_exc())
