"""Work as plain data, so that it can be named by its content, stored and sent anywhere."""

import hashlib
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from importlib import import_module
from typing import Any, TypeVar

import numpy as np

from ptotransfer.errors import InputError

FORMAT = 1
"""The version of keys and of stored results."""

_ARRAY = "$array"

_KEY_PREFIX = (FORMAT, "0.1.0")
_KEY_NAMES = {
    "train": "ptotransfer.workflows.study.training:train",
    "sweep": "ptotransfer.workflows.study.scoring:sweep",
    "score": "ptotransfer.workflows.study.scoring:score",
    "bound": "ptotransfer.workflows.study.scoring:bound",
    "train_source": "ptotransfer.workflows.backtest.jobs:train_source",
    "train_case": "ptotransfer.workflows.backtest.jobs:train_case",
}
"""How format 1 spells these kinds in a key. They are fixed text, and name no module."""

Function = TypeVar("Function", bound=Callable[..., Any])


def stored_as(kind: str, version: int = 1) -> Callable[[Function], Function]:
    """Give a job's function the lasting name under which its results are stored.

    The function is then free to move or be renamed. Raise ``version`` when its result for the same
    arguments changes, which retires the stored ones.
    """

    def mark(function: Function) -> Function:
        vars(function)["stored_as"] = (kind, version)
        return function

    return mark


@dataclass(frozen=True, eq=False)
class Job:
    """One call of a function whose arguments and result are plain data.

    Plain data is numbers, text, ``None``, lists, dicts with text keys, and NumPy arrays of numbers.
    The function must depend on its arguments alone, and seed whatever it draws.

    Attributes:
        name: What messages call the job. It is no part of the key.
        function: Where the function is, as ``"package.module:name"``. It is no part of the key.
        settings: Its keyword arguments. They hold the data itself, never a path to it: a worker
            then needs no shared disk, and changed data changes the key.
        kind: The function's lasting name: see :func:`stored_as`.
        version: The version of the function's meaning.
        stored: Whether its result may be kept. One that calls a user's function may not, since no
            key can tell when that function has changed.

    >>> Job("round", "builtins:round", {"number": 2.567, "ndigits": 1}, "round").run()
    2.6
    """

    name: str
    function: str
    settings: Mapping[str, Any] = field(repr=False)
    kind: str
    version: int = 1
    stored: bool = True

    @classmethod
    def of(cls, name: str, function: Callable[..., Any], /, **settings: Any) -> "Job":
        """The job that calls a module-level ``function``."""
        kind, version = getattr(function, "stored_as", (function.__name__, 1))
        return cls(name, f"{function.__module__}:{function.__name__}", settings, kind, version)

    @cached_property
    def key(self) -> str:
        """A digest of all that decides the result: the kind, its version and the settings."""
        kind = _KEY_NAMES.get(self.kind, self.kind)
        return digest([*_KEY_PREFIX, kind, self.version, self.settings])

    def run(self) -> Any:
        """Call the function here."""
        module, _, function = self.function.partition(":")
        return getattr(import_module(module), function)(**self.settings)


def digest(data: Any) -> str:
    """The SHA-256 of plain data, whatever the order of its dicts."""
    text, arrays = flatten(data, sort=True)
    total = hashlib.sha256(text.encode())
    for array in arrays.values():
        total.update(f"{array.dtype.str}{array.shape}".encode())
        total.update(array.reshape(-1).view(np.uint8).data)
    return total.hexdigest()


def flatten(data: Any, *, sort: bool = False) -> tuple[str, dict[str, np.ndarray]]:
    """Plain data as JSON, and the arrays that the JSON refers to by name."""
    arrays: dict[str, np.ndarray] = {}

    def encode(value: object) -> object:
        if isinstance(value, np.generic):
            return value.item()
        if isinstance(value, Mapping):
            return dict(value)
        if not isinstance(value, np.ndarray) or value.dtype.kind not in "biuf":
            raise InputError(
                f"A job cannot hold a {type(value).__name__}. Use numbers, text, lists, dicts and "
                "NumPy arrays of numbers."
            )
        arrays[name := str(len(arrays))] = np.asarray(value, order="C")
        return {_ARRAY: name}

    return json.dumps(data, default=encode, sort_keys=sort), arrays


def unflatten(text: str, arrays: Mapping[str, np.ndarray]) -> Any:
    """The inverse of :func:`flatten`. Tuples come back as lists."""
    return json.loads(text, object_hook=lambda d: arrays[d[_ARRAY]] if d.keys() == {_ARRAY} else d)
