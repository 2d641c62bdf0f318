"""One run's source, targets and model, measured together."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor, nn

from ptotransfer.distance.sample import Sample, scaled_rows
from ptotransfer.errors import InputError, naming, numbered
from ptotransfer.instances import Instances, take_context
from ptotransfer.monitoring.measurement import Measurement, MonitoredSource, MonitoredTarget
from ptotransfer.monitoring.regret_estimate import (
    FEWEST_ROWS,
    ModelErrors,
    ModelOutputs,
    PreparedRows,
    RegretEstimator,
)
from ptotransfer.problems.base import DecisionProblem
from ptotransfer.training.callback.probe import Probe
from ptotransfer.training.sources import SourceReader, has_split

_TRIAL_ROWS = 2
_NO_ESTIMATE = (
    f"Its regret is not estimated, which takes {FEWEST_ROWS} or more labelled rows that the model "
    "does not train on. Give the run one validation loader, or set held_out."
)


class MonitorSettings(Protocol):
    """The arguments of `DecisionDistanceCallback` that say how to read and to measure."""

    unpack: Any
    predict: Any
    embed: Any
    source: Any
    held_out: Any
    weights: Any
    solver: str
    scales: bool | Sequence[float]
    max_instances: int
    seed: int


@dataclass
class _Prepared:
    """The work that holds for as long as the embedding does.

    A source is compared at its target's level, so what concerns it alone is kept by that level.
    """

    sources: dict[float, MonitoredSource] = field(default_factory=dict)
    estimators: dict[float, RegretEstimator] = field(default_factory=dict)
    targets: dict[str, MonitoredTarget] = field(default_factory=dict)
    unlabelled: dict[str, PreparedRows] = field(default_factory=dict)


class Monitor:
    """Reads the data and tries the model at once, so that a mistake stops a run before it starts.

    Args:
        trainer: Holds the module, and perhaps the data.
        settings: How to read and to measure.
        problem: What the module decides.
        targets: Data sources by name.
        split: Which rows of a target that is a data module.
        earlier: Another module's monitor, whose rows are taken over.

    Attributes:
        module: The module that is measured.
        problem: What it decides.
        targets: Each target's rows by name, in the units in which the problem is solved.
    """

    def __init__(
        self,
        trainer: Any,
        settings: MonitorSettings,
        problem: DecisionProblem,
        targets: Mapping[str, Any],
        split: str = "val",
        earlier: "Monitor | None" = None,
    ) -> None:
        self.module, self.problem, self._settings = trainer.lightning_module, problem, settings
        self._probe, self._prepared = Probe(trainer, settings.predict, settings.embed), _Prepared()
        self._reader = SourceReader(
            trainer, settings.unpack, settings.max_instances, settings.seed, problem
        )
        self._source: Sample = earlier._source if earlier else self._read_source()
        assert self._source.instances.labels is not None
        self._shape = self._source.instances.labels.shape[1:]
        self._held_out: Sample | None = earlier._held_out if earlier else None
        self._sought = self._held_out is not None
        if settings.held_out is not None and not self._sought:
            with _reading("held_out"):
                self._held_out, self._sought = self._read_held_out(settings.held_out), True
        # Running a lazy module would draw its first weights, which is for training to do.
        runnable = not any(map(nn.parameter.is_lazy, self.module.parameters()))
        if runnable:  # on the source first, so that no target is blamed for a mistake in predict
            self._try_model(self._source)
        self.targets: dict[str, Sample] = dict(earlier.targets) if earlier else {}
        self._scales: dict[str, Tensor] = dict(earlier._scales) if earlier else {}
        for name, data in targets.items():
            with _reading(f"targets[{name!r}]"):
                if name not in self.targets:
                    self._read_target(name, data, split)
            if comparable := runnable or self._probe.layer is None:
                with _reading("source"):
                    self._monitored_source(self._level(name))
            with _reading(f"targets[{name!r}]"):
                if comparable:
                    self._monitored(name)
                if runnable:
                    self._try_model(self.targets[name])

    def measure(self) -> tuple[dict[str, Measurement], list[str]]:
        """Each target under the module as it is now, and what went wrong, if anything."""
        if self._probe.layer is not None:  # it learns, so distances move
            self._prepared = _Prepared()
        found, failures = {}, []
        errors: dict[float, ModelErrors] = {}
        for name, target in self.targets.items():
            missing = target.instances.labels is None
            estimable = missing and self._has_held_out()
            found[name] = Measurement(self._source, target)
            try:
                monitored = self._monitored(name)
                found[name] = monitored.fixed
                predictions = self._probe.predict(target.inputs, self._shape)
                found[name] = monitored.measure(scaled_rows(predictions, self._scales[name]))
                if estimable:
                    found[name] = self._estimated(name, found[name], errors)
            except Exception as error:  # no measurement is worth the user's run
                failures.append(f"target {name!r}: {error}")
            notes = found[name].notes + ((_NO_ESTIMATE,) if missing and not estimable else ())
            found[name] = replace(found[name], estimable=estimable, notes=notes)
        return found, failures

    def _read_source(self) -> Sample:
        reader, given = self._reader, self._settings.source
        with _reading("source"):
            source = reader.training_data() if given is None else reader.read(given, "train")
            if (labels := source.instances.labels) is None:
                raise InputError(f"It has no labels where unpack={reader.unpack!r} looks for them.")
            with numbered(source.rows):
                self.problem.check_labels(labels.double(), "labels")
        return source

    def _read_target(self, name: str, data: Any, split: str) -> None:
        target = self._like_source(replace(self._reader, partial=True).read(data, split))
        # Our data modules may scale their labels. Other rows are as the model saw them in training.
        given, scale = self._settings.source, np.ones(1)
        source = self._reader.trainer.datamodule if given is None else given
        if hasattr(data, "problem_scale"):
            scale = np.ravel(data.problem_scale(split, self.problem)).astype(float)
        elif hasattr(source, "problem_scale"):
            scale *= np.mean(source.problem_scale("train", self.problem))
        if len(scale) > 1:
            scale = self._reader.read(Instances(scale), split).instances.features.numpy()
        self._scales[name] = torch.from_numpy(scale)
        self.targets[name] = target if (scale == 1).all() else target.times(self._scales[name])

    def _read_held_out(self, data: Any) -> Sample:
        rows = self._like_source(self._reader.read(data, "val"))
        if rows.instances.labels is None or len(rows.instances) < FEWEST_ROWS:
            raise InputError(f"Give {FEWEST_ROWS} or more rows, with labels.", argument="held_out")
        return rows

    def _has_held_out(self) -> bool:
        """Validation rows are read when first needed, since Lightning sets their loader up late."""
        if not self._sought:
            self._sought, source = True, self._settings.source
            try:
                data = source if has_split(source, "val") else self._reader.validation_data()
                self._held_out = None if data is None else self._read_held_out(data)
            except Exception:  # the user never offered them, and the note says how to
                self._held_out = None
        return self._held_out is not None

    def _like_source(self, sample: Sample) -> Sample:
        sample = sample.aligned(self._source.instances)
        if sample.labels is not None and sample.labels.shape[1:] != self._shape:
            raise InputError(
                f"Its labels have shape {tuple(sample.labels.shape[1:])} a row, and the source's "
                f"{tuple(self._shape)}.",
                remedy="Give both the same shape.",
            )
        return sample

    def _monitored_source(self, level: float) -> MonitoredSource:
        kept, source = self._prepared.sources, self._source
        if level not in kept:
            with numbered(source.rows):
                embedded = self._probe.embed(source)
                kept[level] = MonitoredSource(source.times(level), embedded, self.problem)
        return kept[level]

    def _monitored(self, name: str) -> MonitoredTarget:
        kept, target, settings = self._prepared.targets, self.targets[name], self._settings
        if name not in kept:
            source = self._monitored_source(self._level(name))
            how = settings.weights, settings.solver, settings.scales
            with numbered(target.rows):
                kept[name] = MonitoredTarget(source, target, self._probe.embed(target), *how)
        return kept[name]

    def _estimated(
        self, name: str, found: Measurement, errors: dict[float, ModelErrors]
    ) -> Measurement:
        """``found`` with its estimate. ``errors`` keeps the model's, by level, for the rest."""
        kept, level, held_out = self._prepared, self._level(name), self._held_out
        assert held_out is not None
        if level not in kept.estimators:
            rows = self._embedded(held_out.times(level))
            kept.estimators[level] = RegretEstimator(rows, self.problem, self._settings.seed)
        estimator, target = kept.estimators[level], self.targets[name]
        if name not in kept.unlabelled:
            with numbered(target.rows):
                kept.unlabelled[name] = estimator.prepare(self._embedded(target), target.labels)
        if level not in errors:
            predictions = self._probe.predict(held_out.inputs, self._shape) * level
            decisions = self.problem.decide(predictions, context=held_out.instances.context)
            errors[level] = estimator.fit(ModelOutputs(predictions, decisions.double()))
        assert found.predictions is not None
        assert found.decisions is not None
        outputs = ModelOutputs(found.predictions, found.decisions)
        estimate = estimator.estimate(errors[level], kept.unlabelled[name], outputs)
        return replace(found, estimate=estimate)

    def _embedded(self, sample: Sample) -> Instances:
        return replace(sample.instances, features=self._probe.embed(sample))

    def _level(self, name: str) -> float:
        return float(self._scales[name].mean())

    def _try_model(self, sample: Sample) -> None:
        trial = sample.inputs[: _TRIAL_ROWS if sample.batches is None else 1]
        predictions = self._probe.predict(trial, self._shape)
        context = take_context(sample.instances.context, slice(len(predictions)))
        if predictions.isfinite().all():
            with naming("predict gives values that the problem cannot solve for"):
                self.problem.decide(predictions.double(), context=context)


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
