"""Running any model over many rows: in batches, in evaluation mode, and on the model's device."""

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import chain
from typing import Any, TypeAlias

import numpy as np
import torch
from torch import Tensor, nn

from ptotransfer.arrays import as_tensor, chunks, first_row, moved
from ptotransfer.errors import ConvergenceError, InputError
from ptotransfer.models.isolation import evaluating

Model: TypeAlias = Callable[[Any], Any]
"""A `torch.nn.Module`, or any function from a batch of features to one array of rows."""

Features: TypeAlias = Tensor | Sequence[Any]
"""One tensor of rows, or ready batches, each a tensor or a dict or tuple that holds tensors."""

_LARGEST_BATCH = 4096


def predict_labels(
    model: Model,
    features: Features,
    shape: Sequence[int] | None = None,
    *,
    name: str = "predict",
    remedy: str | None = None,
    module: nn.Module | None = None,
    batch_size: int | None = None,
    finite: bool = True,
) -> Tensor:
    """A model's predicted labels for every row, shape ``(n, *shape)``, in float64 on the CPU.

    Args:
        model: What predicts. A module's modes, buffers and inputs are left as they were.
        features: The rows to predict for.
        shape: The shape of one row's labels. Predictions may be flat, or have extra axes of
            length 1. By default any shape is accepted.
        name: What messages call ``model``.
        remedy: What they advise.
        module: For a function, the module behind it, which sets the device and the type.
        batch_size: Rows in a batch. By default, as many as fill a temporary array.
        finite: Whether NaN and infinity raise a `ConvergenceError`.

    >>> predict_labels(lambda x: x.sum(dim=1), torch.ones(2, 3), shape=(1,)).tolist()
    [[3.0], [3.0]]
    """
    rows = run_in_batches(
        model, features, name=name, remedy=remedy, module=module, batch_size=batch_size
    ).double()
    if shape is not None:
        flat = rows.ndim == 2 and rows.shape[1] == torch.Size(shape).numel()
        if not flat and list(rows[0].squeeze().shape) != [size for size in shape if size != 1]:
            raise InputError(
                f"{name} gives shape {tuple(rows.shape[1:])} a row, and the labels have "
                f"{tuple(shape)}.",
                argument=name,
                remedy=remedy or "Give both the same shape.",
            )
        rows = rows.reshape(len(rows), *shape)
    if finite and (row := first_row(~rows.isfinite())) is not None:
        raise ConvergenceError(
            "has a NaN or infinite prediction.",
            argument=name,
            row=row,
            remedy="If training has diverged, lower the learning rate or scale the features.",
        )
    return rows


def check_is_model(predict: object) -> None:
    """Refuse predictions, or a model's name, in place of the model."""
    if not callable(predict):
        raise InputError(
            f"predict is a {type(predict).__name__}.",
            argument="predict",
            remedy="Give a module, or a function from a batch of features to predicted labels.",
        )


def run_in_batches(
    model: Model,
    features: Features,
    *,
    name: str = "predict",
    remedy: str | None = None,
    module: nn.Module | None = None,
    batch_size: int | None = None,
) -> Tensor:
    """What ``model`` gives for each row, on the CPU. The arguments are `predict_labels`'s."""
    if module is None and isinstance(owner := getattr(model, "__self__", model), nn.Module):
        module = owner
    parts = []
    with torch.no_grad() if module is None else evaluating(module):
        for batch in _batches(features, batch_size):
            given = map_arrays(lambda rows: _placed(rows, module), batch)
            try:
                output = model(given)
            except Exception as error:
                raise InputError(
                    f"{name} failed on {_described(given)} ({type(error).__name__}: {error}).",
                    argument=name,
                    remedy=remedy,
                ) from error
            parts.append(_checked(output, count_rows(batch), name, remedy))
    return torch.cat(parts)


def call_module(module: nn.Module, features: Any) -> Any:
    """A module's output. Several tensors are several arguments, unless it takes them as one."""
    if isinstance(features, tuple | list | dict) and not takes_one_argument(module.forward):
        return module(**features) if isinstance(features, dict) else module(*features)
    return module(features)


def takes_one_argument(function: Callable[..., Any]) -> bool:
    """Whether ``function`` can be called with one positional argument and no other."""
    try:
        inspect.signature(function).bind(None)
    except TypeError:
        return False
    except ValueError:  # built into torch, so it knows of no module
        pass
    return True


def map_arrays(function: Callable[[Any], Any], batch: Any) -> Any:
    """``batch`` with ``function`` applied to every array in it, through dicts, tuples and lists."""
    if isinstance(batch, Tensor | np.ndarray):
        return function(batch)
    if isinstance(batch, Mapping):
        return {key: map_arrays(function, part) for key, part in batch.items()}
    if isinstance(batch, tuple | list):
        parts = [map_arrays(function, part) for part in batch]
        return batch._make(parts) if hasattr(batch, "_make") else type(batch)(parts)
    return batch


def named_arrays(batch: Any, path: str = "") -> dict[str, Any]:
    """The arrays of rows in a batch, each by the keys that lead to it.

    >>> list(named_arrays({"past": [torch.ones(2), torch.ones(2)], "id": "north"}))
    ['past.0', 'past.1']
    """
    if isinstance(batch, Tensor | np.ndarray):
        return {path: batch} if batch.ndim else {}
    if isinstance(batch, Mapping | tuple | list):
        parts = batch.items() if isinstance(batch, Mapping) else enumerate(batch)
        found = (named_arrays(part, f"{path}.{key}" if path else str(key)) for key, part in parts)
        return {name: rows for each in found for name, rows in each.items()}
    return {}


def count_rows(batch: Any) -> int:
    """How many instances a batch holds: the length of its first array."""
    return next((len(rows) for rows in named_arrays(batch).values()), 0)


def _batches(features: Features, size: int | None) -> Iterable[Any]:
    if not isinstance(features, Tensor):
        return features
    fitting = next(chunks(len(features), features[0].numel())).stop
    return features.split(size or min(fitting, _LARGEST_BATCH))


def _placed(rows: Any, module: nn.Module | None) -> Any:
    """A copy, since a model may work in place, on the module's device and in its float type."""
    if not isinstance(rows, Tensor):
        return rows.copy()
    own = () if module is None else chain(module.parameters(), module.buffers())
    like = next((each for each in own if each.is_floating_point()), rows)
    # A LightningModule knows both even where it has no parameters.
    device, dtype = getattr(module, "device", like.device), getattr(module, "dtype", like.dtype)
    rows = moved(rows, device, double=False)
    return rows.to(dtype if rows.is_floating_point() else rows.dtype, copy=True)


def _described(batch: Any) -> str:
    if isinstance(batch, Tensor):
        return f"features of shape {tuple(batch.shape)} and type {batch.dtype}"
    return f"a {type(batch).__name__} with {', '.join(named_arrays(batch))}"


def _checked(output: Any, count: int, name: str, remedy: str | None) -> Tensor:
    if not isinstance(output, Tensor | np.ndarray):
        fault = f"{name} gives a {type(output).__name__}, not an array."
        raise InputError(fault, argument=name, remedy=remedy or "Return one array of rows.")
    rows = as_tensor(output, name).detach().cpu()
    if count == 1 and rows.shape[:1] != (1,):  # a bare squeeze() drops a batch of one
        rows = rows[None]
    if rows.shape[:1] != (count,):
        fault = f"{name} gives shape {tuple(rows.shape)} for {count} rows."
        raise InputError(fault, argument=name, remedy=remedy or "Return one row for each.")
    return rows
