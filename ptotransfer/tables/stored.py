"""Dataclasses back from JSON, with every field checked against its type."""

from collections.abc import Mapping
from dataclasses import is_dataclass
from types import UnionType
from typing import Any, Literal, get_args, get_origin, get_type_hints


def restored(hint: Any, value: Any) -> Any:
    """A value of JSON as the type that `hint` names. It raises TypeError or KeyError otherwise."""
    origin, arguments = get_origin(hint), get_args(hint)
    if origin is UnionType:  # X | None
        return None if value is None else restored(arguments[0], value)
    if isinstance(hint, type) and is_dataclass(hint) and isinstance(value, Mapping):
        hints = {name: each for name, each in get_type_hints(hint).items() if name != "kind"}
        return hint(**{name: restored(each, value[name]) for name, each in hints.items()})
    if origin is tuple and isinstance(value, list):
        if ... in arguments or len(value) == len(arguments):
            return tuple(restored(arguments[0], each) for each in value)
    elif (origin is Literal and value in arguments) or (
        origin is None and isinstance(value, int | float if hint is float else hint)
    ):
        return value
    raise TypeError(f"{value!r:.60} is not {hint}")
