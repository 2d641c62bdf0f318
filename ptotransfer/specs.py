"""Objects as plain data, for configs, checkpoints, cache keys and workers.

A spec is ``{"class_path": "ptotransfer.TopK", "init_args": {"k": 3}}``, as in a Lightning config.
"""

import inspect
import math
import sys
import warnings
from collections.abc import Mapping
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

import ptotransfer
from ptotransfer.errors import InputError, unknown_name

Spec: TypeAlias = dict[str, Any]
T = TypeVar("T")


def class_path(cls: type) -> str:
    """The lasting name of a class: its export if it is ours, so that files are free to move."""
    if cls.__module__.startswith("ptotransfer.") and cls.__name__ in ptotransfer.__all__:
        return f"ptotransfer.{cls.__name__}"
    return f"{cls.__module__}.{cls.__qualname__}"


def to_spec(instance: object) -> Spec:
    """Describe an object by its class and constructor arguments."""
    cls, given = type(instance), constructor_arguments(instance)
    if getattr(instance, "_is_its_arguments", False):
        warn_of_lost_state(instance, "when it is loaded")
    # Specs feed stored keys, so an argument newer than its class is left out at its default.
    omitted: list[str] = getattr(instance, "_omitted_from_spec", list)()
    given = {name: value for name, value in given.items() if name not in omitted}
    init_args = {key: plain_argument(each, f"{cls.__name__}.{key}") for key, each in given.items()}
    return {"class_path": class_path(cls), "init_args": init_args}


def from_spec(spec: object, base: type[T], *, trusted: bool = False) -> T:
    """Build the subclass of ``base`` that a spec, or a bare class path, describes."""
    if isinstance(spec, str):
        spec = {"class_path": spec}
    if not isinstance(spec, Mapping) or not isinstance(spec.get("class_path"), str):
        raise InputError(f"A {base.__name__} needs a class_path and init_args, not {spec!r}.")
    cls = find_class(spec["class_path"], base, trusted=trusted)
    init_args = spec.get("init_args") or {}
    if trusted and (trust := getattr(cls, "trust_arguments", None)):  # some name classes themselves
        init_args = trust(init_args)
    try:
        inspect.signature(cls).bind(**init_args)
    except TypeError as error:
        raise InputError(f"Cannot build {spec['class_path']}: {error}.") from error
    return cls(**init_args)


def find_class(path: str, base: type[T], *, trusted: bool = False) -> type[T]:
    """The subclass of ``base`` at a dotted path. A bare name is one of our exports.

    Importing a module runs it, so a path that is not ``trusted``, such as one from a checkpoint,
    may name only our exports and modules that the program has already imported.
    """
    module_name, _, name = path.rpartition(".")
    if module_name in ("", "ptotransfer"):
        if name not in ptotransfer.__all__:
            raise unknown_name(base.__name__, name, ptotransfer.__all__)
        found = getattr(ptotransfer, name)
    elif trusted:
        try:
            found = getattr(import_module(module_name), name)
        except (ImportError, AttributeError) as error:
            raise InputError(f"Cannot import {path}: {error}.") from error
    elif module_name in sys.modules:
        found = vars(sys.modules[module_name]).get(name)
    else:
        raise InputError(
            f"A stored file names the class {path}, and stored files may not import code. "
            f"If you trust {module_name}, import it first."
        )
    if inspect.isfunction(found):
        example = ", such as pyepo.model.ort.knapsackModel" if path.startswith("pyepo.") else ""
        raise InputError(f"{path} is a function. Name the class that it builds{example}.")
    if not (isinstance(found, type) and issubclass(found, base)) or inspect.isabstract(found):
        raise InputError(f"{path} is not a complete subclass of {base.__name__}.")
    return found


def constructor_arguments(instance: object) -> dict[str, Any]:
    """What an object's ``init_args()`` returns, or else the attributes named as its arguments."""
    if hasattr(instance, "init_args"):
        return instance.init_args()
    cls = type(instance)
    parameters = inspect.signature(cls).parameters.values()
    names = [p.name for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    for name in names:
        if not hasattr(instance, name):
            raise InputError(
                f"Cannot save a {cls.__name__}: keep its argument {name!r} as self.{name}, "
                "or return the constructor's arguments from an init_args() method."
            )
    return {name: getattr(instance, name) for name in names}


def warn_of_lost_state(instance: object, when: str) -> None:
    """Warn if a user's object, built again from its arguments, has other plain attributes."""
    if type(instance).__module__.startswith("ptotransfer."):
        return
    try:
        again = type(instance)(**constructor_arguments(instance))
    except Exception:  # whoever needs it built again is told why
        return
    lost = []
    for name, value in vars(instance).items():
        fresh = getattr(again, name, None)
        if name.startswith("_") or (isinstance(fresh, list | dict) and not fresh):  # a cache
            continue
        with suppress(InputError):
            if not _alike(plain_argument(value, name), plain_argument(fresh, name)):
                lost.append(name)
    if lost:
        warnings.warn(
            f"{type(instance).__name__} is built again from its arguments {when}, and then has "
            f"another {' and '.join(lost)}. If that bears on its decisions, they will be wrong. "
            "Have the constructor take every setting, and keep each one unchanged.",
            stacklevel=2,
        )


def _alike(first: Any, second: Any) -> bool:
    if isinstance(first, list) and isinstance(second, list):
        return len(first) == len(second) and all(map(_alike, first, second))
    if isinstance(first, float) and isinstance(second, float):
        return math.isclose(first, second, rel_tol=1e-6) or repr(first) == repr(second)
    return bool(first == second)


def plain_argument(value: Any, name: str) -> Any:
    """A constructor's argument as numbers, text, lists and dicts, if it can be."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, Path):
        return str(value)
    if isinstance(value, list | tuple):
        return [plain_argument(each, name) for each in value]
    if isinstance(value, Mapping):
        return {key: plain_argument(each, name) for key, each in value.items()}
    raise InputError(
        f"Cannot save {name}: it is a {type(value).__name__}. "
        "Use numbers, text, arrays, lists and dicts as constructor arguments."
    )
