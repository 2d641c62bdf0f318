"""Asking somebody's module for predictions and embeddings."""

import inspect
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from operator import attrgetter
from pkgutil import resolve_name
from typing import Any, TypeAlias

from torch import Tensor, nn

from ptotransfer.arrays import check_finite
from ptotransfer.distance.sample import Sample
from ptotransfer.errors import InputError, naming, unknown_name
from ptotransfer.models.prediction import (
    Features,
    call_module,
    predict_labels,
    run_in_batches,
    takes_one_argument,
)
from ptotransfer.training.private_loaders import DEFAULT_BATCH_SIZE

Function: TypeAlias = Callable[..., Any]

_PREDICT = (
    "Set predict to a function that gives the predicted labels, such as "
    "predict=lambda module, features: module(features)[0]."
)


class Probe:
    """Runs a module in batches, on its device and at the trainer's precision.

    Attributes:
        layer: The submodule whose output is the embedding, if there is one.
    """

    def __init__(
        self, trainer: Any, predict: Function | str | None, embed: Function | str | None
    ) -> None:
        self._module = trainer.lightning_module
        self._precision = trainer.precision_plugin
        self._batch_size = getattr(trainer.train_dataloader, "batch_size", 0) or DEFAULT_BATCH_SIZE
        self._predict: Function = partial(call_module, self._module)
        if (function := _resolved(predict, self._module, "predict")) is not None:
            self._predict = _of_features(function, self._module)
        self._embed = _resolved(embed, self._module, "embed")
        own = (each for each in self._module.modules() if each is self._embed)
        self.layer: Any = next(own, None)

    def predict(self, features: Features, shape: Sequence[int]) -> Tensor:
        """Predicted labels, shape ``(n, *shape)``. They may be NaN."""
        with self._precision.forward_context():
            return predict_labels(
                self._predict,
                features,
                shape,
                remedy=_PREDICT,
                module=self._module,
                batch_size=self._batch_size,
                finite=False,
            )

    def embed(self, sample: Sample) -> Tensor:
        """What is compared in place of the sample's features, shape ``(n, ...)``."""
        if self._embed is None:
            return sample.instances.features
        with self._precision.forward_context():
            embedded = run_in_batches(
                self._embed if self.layer is None else self._layer_output,
                sample.inputs,
                name="embed",
                remedy="Set embed to a layer or a function that gives one row for each instance.",
                module=self._module,
                batch_size=self._batch_size,
            )
        check_finite(embedded, "embed")
        return embedded

    def _layer_output(self, features: Any) -> Any:
        outputs = []

        def keep(layer: nn.Module, inputs: Any, output: Any) -> None:
            first = output[0] if isinstance(output, tuple) else output
            outputs.append(first.clone())  # the next layer may work in place

        with self.layer.register_forward_hook(keep):
            self._predict(features)
        if not outputs:
            raise InputError("the layer is not called when the module predicts")
        return outputs[-1]


class LocalFunction:
    """Stands for a lambda or a nested function in a copy of the callback, since neither pickles.

    A deep copy keeps the function. A pickle loses it, so that saving works all the same.
    """

    def __init__(self, argument: str, function: Function | None = None) -> None:
        self._argument, self._function = argument, function

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return type(self), (self._argument,)

    def __deepcopy__(self, memo: object) -> object:
        return self._function or self

    def restored(self) -> Function:
        """The function, unless it was lost."""
        if self._function is None:
            raise InputError(
                f"The callback was pickled, and its {self._argument} was a lambda or a nested "
                "function, which a pickle cannot hold.",
                argument=self._argument,
                remedy=f"Set callback.{self._argument} again, or define it with def at the top "
                "level of a module.",
            )
        return self._function


def is_local(function: object) -> bool:
    """Whether this is a function that no import path leads to, or a ``partial`` of one."""
    inner = function.func if isinstance(function, partial) else function
    return inspect.isfunction(inner) and "<" in inner.__qualname__


def check_function(given: object, name: str) -> None:
    """Refuse anything but a function, its name or ``None``."""
    if not (given is None or isinstance(given, str) or callable(given)):
        raise InputError(f"{name} must be a function or a name, not {given!r}.", argument=name)


def _resolved(given: Function | str | None, module: nn.Module, name: str) -> Function | None:
    """A name is a layer or a method of the module, or else a function's import path."""
    if not isinstance(given, str):
        return given
    for find in (lambda: attrgetter(given)(module), lambda: resolve_name(given)):
        with suppress(AttributeError, ImportError, ValueError):
            if callable(found := find()):
                return found
    with naming(name):
        layers = [layer for layer, _ in module.named_modules() if layer]
        raise unknown_name("layer, method or function", given, layers)


def _of_features(predict: Function, module: nn.Module) -> Function:
    own = inspect.ismethod(predict) and predict.__self__ is module
    return predict if own or takes_one_argument(predict) else partial(predict, module)
