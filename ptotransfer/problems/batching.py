"""What stands between a caller and a problem's methods: checks, conversions and context."""

import functools
import inspect
from collections.abc import Callable, Collection, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ptotransfer.arrays import (
    as_float,
    as_tensor,
    check_finite,
    column_names,
    column_order,
    moved,
)
from ptotransfer.errors import InputError, numbered, unknown_name
from ptotransfer.instances import Context, check_rows, context_entries, distinct_contexts
from ptotransfer.specs import constructor_arguments, warn_of_lost_state


def batched(method: Callable[..., Any]) -> Callable[..., Any]:
    """Hand a method finite float tensors of one type, and answer in the caller's kind of array.

    The result always takes ``context``. A method that does not is called once for each distinct
    context, on a problem that is built with those entries as its constructor's arguments.
    """
    signature = inspect.signature(method)
    names = [name for name in list(signature.parameters)[1:] if name != "context"]

    @functools.wraps(method)
    def checked(self: Any, *arrays: object, context: Any = None, **named: object) -> Any:
        if len(arrays) == len(names) + 1:
            *rest, context = arrays
            arrays = tuple(rest)
        if named or len(arrays) != len(names):
            own = [p for name, p in signature.parameters.items() if name != "context"]
            arrays = signature.replace(parameters=own).bind(self, *arrays, **named).args[1:]
        tensors = _inputs(arrays, names[: len(arrays)])
        source = f"{type(self).__name__}.{method.__name__}"

        def call(problem: Any, *given: Tensor, **known: Context | None) -> Tensor:
            answer = as_tensor(method(problem, *given, **known), source)
            return _one_a_row(moved(answer, given[0].device, double=False), len(given[0]), source)

        context = as_context(_in_order_of(context, arrays[-1]), tensors[0], names[0])
        if context and self._context_names is None:  # ours convert it themselves, with no rounding
            context = {name: _beside(values, tensors[0]) for name, values in context.items()}
        if "context" in signature.parameters:
            _check_context(self, context, signature.parameters["context"])
            result = call(self, *tensors, context=context) if context else call(self, *tensors)
        elif context is None or _reads_context_elsewhere(self, method):
            result = call(self, *tensors)
        else:
            result = _each_context(self, call, tensors, context)
        return result if any(isinstance(a, Tensor) for a in arrays) else result.numpy(force=True)

    return checked


def takes_context(method: Callable[..., Any]) -> bool:
    """Whether a method was written with a ``context`` argument."""
    return "context" in inspect.signature(method).parameters


def context_names(problem: Any) -> Collection[str] | None:
    """The entries that a problem's context may have, or ``None`` if its solver takes any."""
    if problem._context_names is not None:
        return tuple(problem._context_names)
    if takes_context(type(problem).solve):
        return None
    return tuple(inspect.signature(type(problem)).parameters)


def as_context(context: Any, like: Tensor, name: str) -> Context | None:
    """A context as finite tensors, with a row for each of ``like``, the array called ``name``."""
    entries = {}
    for key, given in context_entries(context).items():
        values = as_tensor(given, f"context {key}")
        values = values.expand(len(like)) if values.ndim == 0 else values
        check_rows(values, f"context {key}", len(like), name)
        check_finite(values, f"context {key}")
        entries[key] = values
    return entries or None


def _in_order_of(context: Any, labels: object) -> dict[str, Any]:
    """The context, with any DataFrame that has the labels' columns in the labels' order."""
    entries, wanted = context_entries(context), column_names(labels)
    for name, values in entries.items():
        if wanted and sorted(found := column_names(values)) == sorted(wanted):
            entries[name] = values.iloc[:, column_order(found, wanted, name)]
    return entries


def _beside(values: Tensor, like: Tensor) -> Tensor:
    """``values`` on the device of ``like``. Whole numbers stay so, and floats take its type."""
    values = moved(values, like.device, double=False)
    return values.to(like.dtype) if values.is_floating_point() else values


def with_context(problem: Any, entries: Mapping[str, Tensor]) -> Any:
    """The problem, built with one instance's context in place of its constructor's arguments."""
    arguments = dict(constructor_arguments(problem))
    for name, entry in entries.items():
        if name not in inspect.signature(type(problem)).parameters:
            raise InputError(
                f"{type(problem).__name__} has no use for the context {name!r}.",
                argument="context",
                remedy="Name an entry after an argument of its constructor, or give its solve "
                "and objective a context argument.",
            )
        value: Any = entry.tolist()
        if type(arguments.get(name)) is int and isinstance(value, float) and value.is_integer():
            value = int(value)  # a table's numbers all come as floats
        if isinstance(arguments.get(name), Tensor | np.ndarray):
            value = entry if isinstance(arguments[name], Tensor) else entry.numpy(force=True)
        arguments[name] = value
    return type(problem)(**arguments)


def _each_context(
    problem: Any, call: Callable[..., Tensor], tensors: list[Tensor], context: Context
) -> Tensor:
    contexts, index = distinct_contexts(context)
    order, parts = index.argsort(stable=True), []
    for group, rows in enumerate(order.split(index.bincount().tolist())):
        try:
            built = with_context(problem, {name: each[group] for name, each in contexts.items()})
        except InputError as error:
            if error.argument == "context":
                raise
            fault = f"cannot be used. {error}"
            raise InputError(fault, argument="context", row=int(rows[0])) from error
        with numbered(rows.tolist()):
            parts.append(call(built, *(tensor[rows] for tensor in tensors)))
    warn_of_lost_state(problem, "for each context")
    return torch.cat(parts)[order.argsort()]


def _reads_context_elsewhere(problem: Any, method: Callable[..., Any]) -> bool:
    """Whether a user's own ``solve`` reads the context, and so ``method`` does not need it."""
    scoring = method.__name__ in ("objective", "feasible")
    return scoring and problem._context_names is None and takes_context(type(problem).solve)


def _check_context(problem: Any, context: Context | None, parameter: inspect.Parameter) -> None:
    if context is None and parameter.default is parameter.empty:
        raise InputError(
            f"{type(problem).__name__} needs a context, and these instances have none.",
            argument="context",
            remedy="Give them one, as in Instances(..., context={name: values}).",
        )
    if context and problem._context_names is not None:
        for name in context.keys() - set(problem._context_names):
            known = problem._context_names or ["(none)"]
            raise unknown_name(f"context of {type(problem).__name__}", name, known)


def _one_a_row(result: Tensor, count: int, source: str) -> Tensor:
    if result.shape[:1] != (count,):
        raise InputError(
            f"{source} got {count} rows and returned shape {tuple(result.shape)}. "
            "It must return one row for each."
        )
    if source.endswith((".objective", ".feasible")) and result.ndim > 1:
        if result.numel() != count:
            raise InputError(
                f"{source} returned shape {tuple(result.shape)}. It must give one number a row."
            )
        return result.flatten()  # a column would broadcast against every other row
    return result


def _inputs(arrays: tuple[object, ...], names: list[str]) -> list[Tensor]:
    tensors = [as_float(array, name) for array, name in zip(arrays, names, strict=True)]
    for tensor, name in zip(tensors, names, strict=True):
        if tensor.ndim == 0 or tensor.numel() == 0:
            raise InputError(f"{name} has no rows. Give an array with one row for every instance.")
        check_rows(tensor, name, len(tensors[0]), names[0])
        check_finite(tensor, name)
    if len(tensors) == 1:
        return tensors
    first, last = column_names(arrays[0]), column_names(arrays[-1])
    if first != last and sorted(first) == sorted(last):  # predictions, in the labels' order
        tensors[0] = tensors[0][:, column_order(first, last, names[0])]
    tensors = [moved(tensor, tensors[0].device, double=False) for tensor in tensors]
    dtype = functools.reduce(torch.promote_types, (tensor.dtype for tensor in tensors))
    return [tensor.to(dtype) for tensor in tensors]
