"""Checkpoints that hold only tensors and plain data, and are read as data.

Beside Lightning's own entries, a checkpoint has one called ``"ptotransfer"``::

    {"format": 1, "module": spec, "problem": spec, "loss": {"name": ..., "memory": ...}}

Lightning's ``hyper_parameters`` are neither written nor read. They name classes to import, and
LightningCLI lets them override its command line without a word.
"""

import pickle
import zipfile
from collections import OrderedDict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import safetensors.torch
import torch
from torch import nn

from ptotransfer.errors import InputError
from ptotransfer.files import check_format
from ptotransfer.problems.base import DecisionProblem
from ptotransfer.specs import Spec, class_path, to_spec

KEY = "ptotransfer"
FORMAT = 1

_REMEDY = "Use another checkpoint, or copy this one again."


def read_checkpoint(path: str | Path | IO[bytes], map_location: Any = "cpu") -> dict[str, Any]:
    """Load one of our checkpoints without running or importing anything that it names."""
    with _reading(path) as file:
        _check_sums(file)
        checkpoint = torch.load(file, map_location, weights_only=True)
    header(checkpoint, f"The checkpoint {path}")
    checkpoint.pop("hyper_parameters", None)
    return checkpoint


def read_weights_file(path: str | Path) -> Mapping[str, Any]:
    """The content of a safetensors file, or of anybody's ``torch.save``, read as data.

    A checkpoint often holds objects beside its weights, such as its settings. None of them is
    built and no module is imported for them: each is read as an empty placeholder.
    """
    with _reading(path) as file:
        assert isinstance(file, Path)
        if file.suffix == ".safetensors":
            return safetensors.torch.load_file(file)
        names = []
        if zipfile.is_zipfile(file):  # as all are since torch 1.6
            _check_sums(file)
            names = torch.serialization.get_unsafe_globals_in_checkpoint(file)
        # The unpickler fills only true dicts, and settings are often kept in a subclass.
        kinds = {name: _Items if name.lower().endswith("dict") else _Placeholder for name in names}
        stand_ins: list[Any] = [(type(name, (kind,), {}), name) for name, kind in kinds.items()]
        with torch.serialization.safe_globals(stand_ins):
            content = torch.load(file, "cpu", weights_only=True)
    if not isinstance(content, Mapping):
        raise InputError(
            f"{path} holds a whole object and not its weights, and opening it could run code.",
            remedy="Save the network's state_dict().",
        )
    return content


def header(checkpoint: Any, what: str = "The checkpoint") -> dict[str, Any]:
    """Our entry in a loaded checkpoint, provided that it is whole and of a known format."""
    ours = checkpoint.get(KEY) if isinstance(checkpoint, dict) else None
    check_format(ours.get("format") if isinstance(ours, dict) else None, FORMAT, what)
    assert isinstance(ours, dict)
    match checkpoint:
        case {
            "state_dict": dict(),
            "ptotransfer": {
                "module": {"class_path": str(), "init_args": dict()},
                "problem": {"class_path": str()},
                "loss": {"name": str(), "memory": dict()},
            },
        }:
            return ours
    raise InputError(f"{what} is damaged: it lacks its weights or its settings. {_REMEDY}")


def describe_problem(problem: DecisionProblem) -> Spec:
    """The problem's spec, or its class alone if its arguments are not plain data."""
    try:
        return to_spec(problem)
    except InputError:
        return {"class_path": class_path(type(problem))}


def check_problem(stored: Spec, problem: DecisionProblem, *, same_arguments: bool) -> None:
    """Refuse a checkpoint that was trained for another problem."""
    ours = describe_problem(problem)
    changed = same_arguments and stored.get("init_args") != ours.get("init_args")
    if class_name(stored) != class_name(ours):
        remedy = "Use a checkpoint of this problem"
    elif changed:
        remedy = "Use the same settings, or start from its weights with init_from"
    else:
        return
    raise InputError(
        f"The checkpoint was trained for {_shown(stored)}, and this model is for {_shown(ours)}. "
        f"{remedy}."
    )


def predictor_weights(checkpoint: Mapping[str, Any], predictor: nn.Module) -> dict[str, Any]:
    """The checkpoint's weights for ``predictor``, provided that every one of them fits."""
    weights = {
        str(name).removeprefix("predictor."): values
        for name, values in checkpoint["state_dict"].items()
        if str(name).startswith("predictor.")
    }
    own = predictor.state_dict()
    for name in [*own, *weights]:
        found, wanted = _size(weights.get(name)), _size(own.get(name))
        if found != wanted and not (name in own and nn.parameter.is_lazy(own[name])):
            raise InputError(
                f"The checkpoint is of another network: {name} is {found} there and {wanted} "
                "here. Build the model with the settings that it was trained with."
            )
    return weights


def class_name(spec: Spec) -> str:
    """A spec's class without its module, since a script's move in and out of ``__main__``."""
    return spec["class_path"].rpartition(".")[2]


class _Placeholder:
    """Takes the place of a pickled object, and drops all that it is given."""

    def __init__(self, *_: Any) -> None: ...

    def __setstate__(self, state: Any) -> None: ...


class _Items:
    """Takes the place of a pickled subclass of dict."""

    def __new__(cls, *_: Any) -> Any:
        return OrderedDict()


@contextmanager
def _reading(path: str | Path | IO[bytes]) -> Iterator[Path | IO[bytes]]:
    """Give the file to read, and turn each way in which that fails into its cause."""
    what = f"The checkpoint {path}"
    file = Path(path).expanduser() if isinstance(path, str | Path) else path
    if isinstance(file, Path) and not file.is_file():
        raise InputError(f"{what} is not a file.", remedy="Give the path of a .ckpt file.")
    try:
        yield file
    except pickle.UnpicklingError as error:
        raise InputError(
            f"{what} holds more than tensors and plain data, and opening it could run code.",
            remedy="Use one that ptotransfer wrote or, for init_from, a plain state_dict.",
        ) from error
    except PermissionError:
        raise
    except Exception as error:  # damage surfaces as almost any kind of exception
        raise InputError(f"{what} is damaged ({error}).", remedy=_REMEDY) from error


def _check_sums(file: Path | IO[bytes]) -> None:
    """Refuse a file with a changed byte, which ``torch.load`` would not notice."""
    with zipfile.ZipFile(file) as archive:
        if (part := archive.testzip()) is not None:
            raise zipfile.BadZipFile(f"{part} does not match its checksum")
    if not isinstance(file, Path):
        file.seek(0)


def _size(values: Any) -> str:
    if not isinstance(values, torch.Tensor) or nn.parameter.is_lazy(values):
        return "absent"
    return f"of shape {tuple(values.shape)}"


def _shown(spec: Spec) -> str:
    arguments = spec.get("init_args")
    listed = arguments.items() if isinstance(arguments, dict) else ()
    return f"{class_name(spec)}({', '.join(f'{key}={value!s:.200}' for key, value in listed)})"
