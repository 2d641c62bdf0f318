"""A module's arguments as plain data, and the module built again from a checkpoint."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, TypeVar

import torch
from lightning.pytorch import LightningModule

from ptotransfer.errors import InputError, naming
from ptotransfer.models.predictors import Predictor
from ptotransfer.problems.base import DecisionProblem
from ptotransfer.specs import Spec, find_class, from_spec, plain_argument, to_spec
from ptotransfer.training.checkpoints import class_name, header, read_checkpoint

M = TypeVar("M", bound=LightningModule)

_BUILT_FROM_SPECS: dict[str, type] = {"problem": DecisionProblem, "predictor": Predictor}


def plain_arguments(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Those of a module's arguments that plain data can describe. The rest must be passed again."""
    plain = {}
    for name, value in arguments.items():
        if name == "init_from" and isinstance(value, Mapping):  # the weights themselves
            continue
        with suppress(InputError):
            described = isinstance(value, _BUILT_FROM_SPECS.get(name, ()))
            plain[name] = to_spec(value) if described else plain_argument(value, name)
    return plain


def rebuild(
    asked: type[M],
    path: str | Path | IO[bytes],
    map_location: Any,
    strict: bool,
    arguments: Mapping[str, Any],
) -> M:
    """The module that wrote a checkpoint, with ``arguments`` in place of the stored ones."""
    checkpoint = read_checkpoint(path, map_location)
    spec, weights = header(checkpoint)["module"], checkpoint["state_dict"]
    stored = {k: v for k, v in spec["init_args"].items() if k not in {*arguments, "init_from"}}
    with naming(f"Cannot load {path}"):
        found = _module_class(spec, asked)
        try:
            with torch.random.fork_rng(devices=[]):
                module = found(**_live_arguments(stored), **arguments)
            module.strict_loading = strict
            module.on_load_checkpoint(checkpoint)
            module.load_state_dict(weights, strict=strict)
        except (TypeError, KeyError, AttributeError, RuntimeError) as error:
            raise InputError(
                f"{error}. Pass your own predictor, problem or loss again, by name. If it had "
                "none, the file is damaged."
            ) from error
    devices = (each.device for each in weights.values() if isinstance(each, torch.Tensor))
    return module.to(next(devices, "cpu"))


def _live_arguments(stored: Mapping[str, Any]) -> dict[str, Any]:
    """Stored arguments with the problem and the predictor built, from classes already imported."""
    return {
        name: from_spec(value, _BUILT_FROM_SPECS[name]) if name in _BUILT_FROM_SPECS else value
        for name, value in stored.items()
    }


def _module_class(stored: Spec, asked: type[M]) -> type[M]:
    """The class to build: the one asked for, unless a subclass of it wrote the checkpoint."""
    if class_name(stored) in (parent.__name__ for parent in asked.__mro__):
        return asked
    return find_class(stored["class_path"], asked)
