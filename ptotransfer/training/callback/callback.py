"""`DecisionDistanceCallback`: when to measure, and where the figures go."""

import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import lightning.pytorch
import pytorch_lightning

from ptotransfer.distance.sample import Sample
from ptotransfer.distance.terms import DEFAULT_WEIGHTS, as_terms, normalized_weights
from ptotransfer.errors import InputError, check_count, naming, unknown_name
from ptotransfer.instances import Instances
from ptotransfer.models.isolation import evaluating, own_randomness
from ptotransfer.monitoring.measurement import FIGURES, Measurement
from ptotransfer.problems.base import DecisionProblem
from ptotransfer.training.callback.monitor import Monitor
from ptotransfer.training.callback.outputs import Outputs
from ptotransfer.training.callback.probe import LocalFunction, check_function, is_local
from ptotransfer.training.sources import as_source
from ptotransfer.training.unpacking import check_unpack, is_default
from ptotransfer.transport import SOLVERS

_FUNCTIONS = ("unpack", "predict", "embed")
_SETTINGS = (
    *("problem", "weights", "solver", "scales"),
    *("max_instances", "every_n_epochs", "embed", "seed"),
)


# Lightning ships under two names, and each one's command line accepts only its own Callback.
class DecisionDistanceCallback(lightning.pytorch.Callback, pytorch_lightning.Callback):  # type: ignore[misc]
    """Log how far each target is from the training data, and what that does to decisions.

    At every validation epoch, or every training epoch where there is no validation, it logs
    ``shift/NAME``, ``distance/NAME`` and ``model_distance/NAME``; ``score/NAME`` for a target with
    any labels; and ``regret/NAME`` if all its rows have them, or else ``estimated_regret/NAME``.
    It never changes training.

    Args:
        targets: By name: data modules (their validation split, never test), loaders, datasets,
            `Instances` or ``(features, labels)`` pairs. A row whose labels are NaN has none.
        problem: The optimisation problem. By default, the module's ``problem`` attribute.
        source: What the targets are measured from: the training data, or anything that a target
            may be. A data module gives its training split.
        unpack: The positions or keys of the features, the labels and any context in a batch, or a
            function from a batch to those. Features may be a dict, or several positions or keys.
        predict: Gives predicted labels: a function of ``(module, features)`` or of the features
            alone, or the name of a method. By default, the module is called on the features.
        weights: For features, labels and decisions.
        solver: ``"sinkhorn"`` (GeomLoss), ``"exact"`` or ``"auto"``. On a CPU, ``"exact"`` is 3 to
            4 times faster at 512 rows.
        max_instances: The most rows to use of the source, and of each target.
        every_n_epochs: Measure in the first epoch, the last, and every so many between. With
            ``check_val_every_n_epoch=None``, it counts validations.
        scales: What the terms of ``distance`` and ``model_distance`` are divided by: three numbers,
            or ``False`` for nothing. By default, their means in the target and in the source.
        held_out: Labelled rows that the model does not train on, whose errors give the estimated
            regret. By default, the validation rows of ``source`` or of the run.
        embed: Compare features through a function, applied once, or through the module's layer
            of this name, applied anew at every measurement.
        prefix: Goes before every logged key, to tell two callbacks apart.
        pictures: Whether to draw pictures for W&B, and beside a CSV or TensorBoard log.
        artifacts: Whether a W&B run receives the checkpoint and the config.
        seed: Picks the rows of a dataset that has more than ``max_instances``.
    """

    def __init__(
        self,
        targets: dict[str, Any],
        problem: DecisionProblem | None = None,
        source: Any = None,
        unpack: tuple[int | str, int | str] | list[int | str | list[int | str]] | Callable = (0, 1),
        predict: str | Callable | None = None,
        weights: tuple[float, float, float] = DEFAULT_WEIGHTS,
        solver: str = "sinkhorn",
        max_instances: int = 512,
        every_n_epochs: int = 1,
        *,
        scales: bool | tuple[float, float, float] = True,
        held_out: Any = None,
        embed: str | Callable | None = None,
        prefix: str = "",
        pictures: bool = True,
        artifacts: bool = True,
        seed: int = 0,
    ) -> None:
        self.targets = _checked_targets(targets)
        with naming("source"):
            self.source = None if source is None else as_source(source)
        with naming("held_out"):
            self.held_out = None if held_out is None else as_source(held_out)
        check_unpack(unpack)
        check_function(predict, "predict")
        check_function(embed, "embed")
        if solver not in SOLVERS:
            raise unknown_name("solver", solver, SOLVERS)
        self.problem, self.unpack, self.predict, self.embed = problem, unpack, predict, embed
        self.weights, self.solver = normalized_weights(weights), solver
        self.scales: Any = scales
        if not isinstance(scales, bool):
            self.scales = as_terms(scales, "scales", positive=True)
        self.max_instances = check_count(max_instances, "max_instances")
        self.every_n_epochs = check_count(every_n_epochs, "every_n_epochs")
        self.seed = check_count(seed, "seed", minimum=0)
        self.prefix, self.pictures, self.artifacts = prefix, pictures, artifacts
        self._monitor: Monitor | None = None
        self._measurements: dict[str, Measurement] = {}
        self._history: dict[int, list[dict[str, Any]]] = {}  # by training step
        self._warnings: set[str] = set()
        self._chances = 0  # to measure, taken or not

    def __getstate__(self) -> dict[str, Any]:
        """What is pickled, as Darts does to save a model: neither the run nor any lambda."""
        state: dict[str, Any] = {**vars(self), "_monitor": None, "_measurements": {}}
        for name in ("log", "log_dict"):  # the module's methods, which each run attaches anew
            state.pop(name, None)
        return state | {n: LocalFunction(n, state[n]) for n in _FUNCTIONS if is_local(state[n])}

    @property
    def results(self) -> list[dict[str, Any]]:
        """The latest figures, as one dict for each target. After ``fit``, the final model's.

        The keys are ``target``, ``instances``, each figure that is logged, ``baseline_regret`` (of
        always taking the source's best single decision), ``estimated_low`` and ``estimated_high``
        (a 90% interval), ``uncovered`` (the share of rows unlike every held-out one), each
        term's ``shares`` of the distance and ``shift_shares``, and ``notes``. A figure that does
        not apply is ``None``, and one that failed is NaN.
        """
        return next(reversed(self._history.values()), [])

    def setup(self, trainer: Any, pl_module: Any, stage: str) -> None:
        """Refuse a missing problem, or keys that another callback logs too."""
        if stage not in ("fit", "validate"):
            return
        _problem_of(self, pl_module)
        for name in _FUNCTIONS:
            if isinstance(function := getattr(self, name), LocalFunction):
                setattr(self, name, function.restored())
        for other in trainer.callbacks:
            twin = isinstance(other, DecisionDistanceCallback) and other is not self
            if (
                twin
                and other.prefix == self.prefix
                and (both := other.targets.keys() & self.targets)
            ):
                raise InputError(
                    f"Two callbacks would log {self.prefix}distance/{min(both)}. "
                    'Give one of them a prefix, such as prefix="embedded_".'
                )

    def on_train_start(self, trainer: Any, pl_module: Any) -> None:
        """Read the data and try the model, before the first step."""
        self._start(trainer, pl_module)

    def on_validation_start(self, trainer: Any, pl_module: Any) -> None:
        """Do the same for ``trainer.validate``, on the rows that ``fit`` read if it has run."""
        monitor = self._monitor  # whose module may be another, such as the best checkpoint's
        if trainer.state.fn == "validate" and (monitor is None or monitor.module is not pl_module):
            self._start(trainer, pl_module, monitor)

    def on_validation_epoch_end(self, trainer: Any, pl_module: Any) -> None:
        """Measure and log, except in the sanity check, whose figures Lightning discards."""
        if trainer.state.fn == "validate" or (not trainer.sanity_checking and self._due(trainer)):
            self._log(trainer, pl_module)

    def on_train_epoch_end(self, trainer: Any, pl_module: Any) -> None:
        """Measure and log, if the run has no validation."""
        empty = trainer.val_dataloaders is not None and not sum(trainer.num_val_batches)
        if (empty or not trainer.enable_validation) and self._due(trainer):
            self._log(trainer, pl_module)

    def on_train_end(self, trainer: Any, pl_module: Any) -> None:
        """Bring `results` up to the final model."""
        if trainer.global_step not in self._history:
            self._measure(trainer, pl_module)

    def on_validation_end(self, trainer: Any, pl_module: Any) -> None:
        """Report, after ``trainer.validate``."""
        if trainer.state.fn == "validate":
            self._report(trainer, pl_module)

    def on_fit_end(self, trainer: Any, pl_module: Any) -> None:
        """Report on the final model, whose checkpoint is written by now."""
        if not self._history:
            return
        self._report(trainer, pl_module)
        if self.artifacts:
            with self._outputs(trainer, pl_module) as outputs:
                settings = {name: getattr(self, name) for name in _SETTINGS}
                outputs.log_artifacts(self.results, {"targets": list(self.targets), **settings})

    def _start(self, trainer: Any, pl_module: Any, earlier: Monitor | None = None) -> None:
        self._monitor, self._history, self._warnings, self._chances = None, {}, set(), 0
        with naming(type(self).__name__), _isolated(pl_module, self.seed):
            problem = _problem_of(self, pl_module)
            self._monitor = Monitor(trainer, self, problem, self.targets, earlier=earlier)
        with self._outputs(trainer, pl_module) as outputs:
            outputs.define_summaries(self.targets)
        by_key = not (callable(self.unpack) or is_default(self.unpack))  # which may be misspelt
        for name, sample in self._monitor.targets.items():
            read = earlier is None and not isinstance(self.targets[name], Instances | Sample)
            if by_key and read and sample.labels is None and trainer.is_global_zero:
                self._warn_once(
                    f"finds no labels in {name!r} where unpack={self.unpack!r} looks.",
                    "Its distance compares features alone, and it has no regret.",
                )

    def _due(self, trainer: Any) -> bool:
        # EarlyStopping needs its key from the first check on, in a resumed run too.
        first, epochs = not self._history, trainer.current_epoch + 1
        self._chances += 1
        # A run that validates by steps alone may never end its first epoch.
        count = self._chances if trainer.check_val_every_n_epoch is None else epochs
        return first or count % self.every_n_epochs == 0 or epochs == trainer.max_epochs

    def _measure(self, trainer: Any, pl_module: Any) -> None:
        assert self._monitor is not None
        with _isolated(pl_module, self.seed):
            self._measurements, failures = self._monitor.measure()
        # Processes hold different BatchNorm statistics, and must all stop on the same figure.
        rows = trainer.strategy.broadcast(_as_rows(self._measurements))
        step = trainer.global_step  # a restored checkpoint can take it back
        self._history = {s: r for s, r in self._history.items() if s < step} | {step: rows}
        if failures and trainer.is_global_zero:
            self._warn_once(
                "logs NaN for as long as it cannot measure, and training goes on.",
                f"In epoch {trainer.current_epoch}, for {failures[0]}",
            )

    def _log(self, trainer: Any, pl_module: Any) -> None:
        self._measure(trainer, pl_module)
        values = {
            f"{self.prefix}{metric}/{row['target']}": row[metric]
            for row in self.results
            for metric in FIGURES
            if row[metric] is not None
        }
        pl_module.log_dict(values, batch_size=1, sync_dist=True)
        with self._outputs(trainer, pl_module) as outputs:
            outputs.log_scalars(self._measurements)
        more = trainer.state.fn == "fit" and trainer.current_epoch + 1 != trainer.max_epochs
        if len(self._history) == 1 and more and Outputs(trainer, self.prefix).wandb:
            self._report(trainer, pl_module)  # so that the dashboard is whole from the start

    def _report(self, trainer: Any, pl_module: Any) -> None:
        assert self._monitor is not None
        with self._outputs(trainer, pl_module) as outputs:
            outputs.log_tables(self._measurements)
            if self.pictures:
                outputs.log_pictures(self._measurements, self._history, self._monitor.problem)

    @contextmanager
    def _outputs(self, trainer: Any, pl_module: Any) -> Iterator[Outputs]:
        try:
            with own_randomness(self.seed, pl_module.device):
                yield Outputs(trainer, self.prefix)
        except Exception as error:  # no picture is worth the user's run
            self._warn_once("could not write a table, a picture or an artifact.", repr(error))

    def _warn_once(self, what: str, why: str) -> None:
        if what not in self._warnings:
            self._warnings.add(what)
            warnings.warn(f"{type(self).__name__} {what} {why}", stacklevel=1)


def measure_targets(
    callback: DecisionDistanceCallback, trainer: Any, targets: Mapping[str, Any], split: str
) -> list[dict[str, Any]]:
    """What `results` would hold for other ``targets``, or another split. Nothing is logged."""
    module = trainer.lightning_module
    with _isolated(module, callback.seed):
        monitor = Monitor(trainer, callback, _problem_of(callback, module), targets, split)
        measurements, failures = monitor.measure()
    if failures:
        raise InputError(f"The model cannot be measured on {failures[0]}")
    return _as_rows(measurements)


def _as_rows(measurements: Mapping[str, Measurement]) -> list[dict[str, Any]]:
    return [{"target": name, **each.to_dict()} for name, each in measurements.items()]


def _problem_of(callback: DecisionDistanceCallback, module: Any) -> DecisionProblem:
    problem = getattr(module, "problem", None) if callback.problem is None else callback.problem
    if not isinstance(problem, DecisionProblem):
        found = "none" if problem is None else f"{problem!r}, which is not a DecisionProblem"
        raise InputError(
            f"{type(callback).__name__} needs a problem, and has {found}.",
            argument="problem",
            remedy="Pass one, such as problem=TopK(k=1) or problem=PyEPOProblem(model).",
        )
    return problem


@contextmanager
def _isolated(module: Any, seed: int) -> Iterator[None]:
    with own_randomness(seed, module.device), evaluating(module):
        yield


def _checked_targets(targets: Mapping[str, Any]) -> dict[str, Any]:
    if not isinstance(targets, Mapping) or not targets:
        raise InputError('targets must name one or more datasets: {"north": data_module}.')
    checked = {}
    for name, data in targets.items():
        with naming(f"targets[{name!r}]"):
            if not str(name) or str(name) in checked:
                raise InputError("Give each target a name of its own.")
            checked[str(name)] = as_source(data, partial=True)
    return checked
