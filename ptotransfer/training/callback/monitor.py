"""One run's source, targets and model, measured together."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

from torch import nn

from ptotransfer.distance.sample import Sample
from ptotransfer.distance.watch import Origin, Reading, Watch
from ptotransfer.errors import InputError, naming, numbered
from ptotransfer.instances import Instances
from ptotransfer.problems.base import DecisionProblem
from ptotransfer.training.callback.probe import Probe
from ptotransfer.training.sources import SourceReader

_TRIAL_ROWS = 2


class Monitor:
    """Reads the data and tries the model at once, so that a mistake stops a run before it starts.

    Attributes:
        module: The module that is measured.
        problem: What it decides.
        source: The source's rows, as read.
        targets: Each target's, by name.
    """

    def __init__(
        self,
        reader: SourceReader,
        probe: Probe,
        source: Any,
        targets: Mapping[str, Any],
        problem: DecisionProblem,
        weights: Sequence[float],
        solver: str,
    ) -> None:
        self.module, self.problem = reader.trainer.lightning_module, problem
        self._probe, self._weights, self._solver = probe, weights, solver
        with _reading("source"):
            self.source = reader.training_data() if source is None else reader.read(source, "train")
            if (labels := self.source.instances.labels) is None:
                raise InputError(f"It has no labels where unpack={reader.unpack!r} looks for them.")
        self._shape = labels.shape[1:]
        # Running a lazy module would draw its first weights, which is for training to do.
        runnable = not any(map(nn.parameter.is_lazy, self.module.parameters()))
        with _reading("source"), numbered(self.source.rows):
            problem.check_labels(labels.double(), "labels")
            origin = self._origin() if runnable or probe.layer is None else None
        if runnable:  # on the source first, so that no target is blamed for a mistake in predict
            self._try_model(self.source)
        self.targets: dict[str, Sample] = {}
        self._watches: dict[str, Watch] = {}
        for name, data in targets.items():
            with _reading(f"targets[{name!r}]"):
                self.targets[name] = target = reader.read(data, "val")
                self._check_labels(target.instances)
                if origin is not None:
                    with numbered(target.rows):
                        self._watches[name] = self._watch(origin, target)
                if runnable:
                    self._try_model(target)

    def measure(self) -> tuple[dict[str, Reading], list[str]]:
        """Each target's reading under the module as it is now, and what went wrong, if anything."""
        readings, failures, origin = {}, [], cache(self._origin)
        for name, target in self.targets.items():
            readings[name] = Reading(self.source, target)
            try:
                learning = self._probe.layer is not None  # so its distances move
                watch = self._watch(origin(), target) if learning else self._watches[name]
                readings[name] = watch.reading
                predictions = self._probe.predict(target.inputs, self._shape)
                readings[name] = watch.read(predictions)
            except Exception as error:  # no measurement is worth the user's run
                failures.append(f"target {name!r}: {error}")
        return readings, failures

    def _origin(self) -> Origin:
        embedded = self._probe.embed(self.source)
        return Origin(self.source, embedded, self.problem)

    def _watch(self, origin: Origin, target: Sample) -> Watch:
        embedded = self._probe.embed(target)
        return Watch(origin, target, embedded, self._weights, self._solver)

    def _check_labels(self, target: Instances) -> None:
        if target.labels is not None and target.labels.shape[1:] != self._shape:
            raise InputError(
                f"Its labels have shape {tuple(target.labels.shape[1:])} a row, and the source's "
                f"{tuple(self._shape)}. Give both the same shape."
            )

    def _try_model(self, sample: Sample) -> None:
        trial = sample.inputs[: _TRIAL_ROWS if sample.batches is None else 1]
        predictions = self._probe.predict(trial, self._shape)
        if predictions.isfinite().all():
            with naming("predict gives values that the problem cannot solve for"):
                self.problem.solve(predictions.double())


@contextmanager
def _reading(argument: str) -> Iterator[None]:
    """Name the argument in any error, the user's own code's included."""
    with naming(argument):
        try:
            yield
        except InputError:
            raise
        except Exception as error:
            raise InputError(f"It failed with {type(error).__name__}: {error}") from error
