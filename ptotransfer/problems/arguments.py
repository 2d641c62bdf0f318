"""A built-in problem's numeric arguments, from its constructor or from each row's context."""

from typing import Any, TypeAlias

import numpy as np
import torch
from torch import Tensor

from ptotransfer.arrays import first_row, moved
from ptotransfer.errors import InputError, check_number
from ptotransfer.instances import Context

Numbers: TypeAlias = float | tuple[float, ...] | None


def number(value: Any, name: str, *, positive: bool = False) -> float | None:
    """An argument as a float. ``None`` stays, since the context may give it."""
    if value is None:
        return None
    return check_number(
        value.tolist() if hasattr(value, "tolist") else value, name, positive=positive
    )


def numbers(value: Any, name: str, *, positive: bool = False) -> Numbers:
    """An argument that is one number for all columns, or a list with one for each."""
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, list | tuple) and value:
        return tuple(check_number(each, f"Each of {name}", positive=positive) for each in value)
    return number(value, name, positive=positive)


def is_given(problem: Any, name: str, context: Context | None) -> bool:
    """Whether the constructor or the context gives an argument."""
    return name in (context or {}) or getattr(problem, name) is not None


def missing(problem: Any, name: str) -> InputError:
    """The error for an argument that neither the constructor nor the context gives."""
    return InputError(
        f"{type(problem).__name__} has no {name}.",
        argument=name,
        remedy=f"Give it to the problem, or give each instance a context called {name}.",
    )


def by_row(
    problem: Any,
    name: str,
    context: Context | None,
    columns: int | None = 1,
    *,
    positive: bool = False,
) -> Tensor:
    """An argument for a batch: float64 on the CPU, shape ``(n or 1, columns or 1)``."""
    if context and name in context:
        values = moved(context[name].detach()).reshape(len(context[name]), -1)
        if (row := first_row(values <= 0 if positive else values < 0)) is not None:
            raise InputError(
                f"has a {name} of {float(values[row].min()):g}.",
                argument="context",
                row=row,
                remedy=f"Give a number {'above 0' if positive else 'of 0 or more'}.",
            )
    elif getattr(problem, name) is None:
        raise missing(problem, name)
    else:
        values = torch.from_numpy(np.array(getattr(problem, name), np.float64).reshape(1, -1))
    if columns is not None and values.shape[1] not in (1, columns):
        wanted = "one" if columns == 1 else f"one, or one for each of the labels' {columns} columns"
        raise InputError(
            f"{name} has {values.shape[1]} values an instance.",
            argument=name,
            remedy=f"Give {wanted}.",
        )
    return values


def filled(values: Tensor, *shape: int) -> np.ndarray:
    """Values broadcast to ``shape``, in the one form that the compiled solvers take."""
    return moved(values.detach()).expand(shape).contiguous().numpy()


def check_columns(problem: Any, values: Tensor, name: str, count: int | None, each: str) -> None:
    """Refuse an array that is not ``(n, count)``, with a column for each item, edge or hour."""
    if values.ndim != 2 or count not in (None, values.shape[1]):
        raise InputError(
            f"{name} have shape {tuple(values.shape)}. {type(problem).__name__} needs "
            f"(n, {count or each + 's'}): one value for each {each}.",
            argument=name,
        )
