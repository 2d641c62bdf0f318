"""The one door by which a user's NumPy or torch arrays come in."""

import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypeAlias

import numpy as np
import torch
from threadpoolctl import threadpool_limits
from torch import Tensor

from ptotransfer.errors import InputError

Array: TypeAlias = np.ndarray | Tensor
Names: TypeAlias = tuple[str, ...]

CHUNK_ELEMENTS = 1 << 22
"""How many values a temporary array may hold: 32 MB in float64."""

_SHARED_DTYPES = frozenset(map(np.dtype, ["?", "u1", "i1", "i2", "i4", "i8", "f2", "f4", "f8"]))


def as_tensor(values: object, name: str, dtype: torch.dtype | None = None) -> Tensor:
    """``values`` as a tensor that shares their memory where it can, so a mapped file stays mapped.

    Nothing in this package writes to the result.
    """
    tensor = values if isinstance(values, Tensor) else _from_numpy(values, name)
    if tensor.is_complex():
        raise InputError(f"{name} must hold real numbers, not complex ones.")
    return tensor if dtype is None else tensor.to(dtype)


def as_float(values: object, name: str) -> Tensor:
    """``values`` as a float32 or float64 tensor: halves widen to the one, integers to the other."""
    tensor = as_tensor(values, name)
    if tensor.dtype in (torch.float32, torch.float64):
        return tensor
    return tensor.float() if tensor.is_floating_point() or tensor.is_mps else tensor.double()


def moved(values: Tensor, device: torch.device | str = "cpu", *, double: bool = True) -> Tensor:
    """``values`` on ``device``, in float64 if that is wanted and the device has it.

    Apple GPUs have no float64, and a move and a cast in one step raises there or returns zeros.
    So a tensor is narrowed before it goes to one, and widened only after it has left.
    """
    if torch.device(device).type == "mps":
        return (values.float() if values.dtype == torch.float64 else values).to(device)
    return values.to(device).double() if double else values.to(device)


def moved_like(values: Tensor, like: Tensor) -> Tensor:
    """``values`` on the device of ``like`` and then in its type. See `moved` for why in turn."""
    return moved(values, like.device, double=False).to(like.dtype)


def column_names(values: object) -> Names:
    """The names of a DataFrame's columns. Other arrays have none, nor has pandas' own numbering."""
    names = list(getattr(values, "columns", ()))
    return () if names == list(range(len(names))) else tuple(map(str, names))


def column_order(names: Names, wanted: Names, name: str) -> list[int]:
    """Where each of the ``wanted`` columns stands among ``names``, those of the array ``name``.

    One column against one needs no names to be matched, so theirs may differ.
    """
    if names == wanted or len(names) == len(wanted) == 1:
        return list(range(len(names)))
    places = {each: place for place, each in enumerate(names)}
    if len(places) == len(names) and sorted(names) == sorted(wanted):
        return [places[each] for each in wanted]
    lacking, extra = [c for c in wanted if c not in places], sorted(set(names) - set(wanted))
    faults = [f"{verb} {c[:8]}" for verb, c in (("lack", lacking), ("add", extra)) if c]
    raise InputError(
        f"The columns of {name} are matched by name, and these "
        f"{' and '.join(faults) or 'repeat a name'}.",
        argument=name,
        remedy="Give both sides the same columns, or pass plain arrays to match them by position.",
    )


def check_finite(values: Tensor, name: str) -> None:
    """Refuse NaN and infinity, naming the first row that has either."""
    if not values.is_floating_point() or math.isfinite(values.detach().sum()):
        return
    values = torch.atleast_1d(values)
    for rows in chunks(len(values), values[0].numel()):  # the sum alone may have overflowed
        row = first_row(~values[rows].isfinite())
        if row is not None:
            raise InputError(
                "has a NaN or infinite value.",
                argument=name,
                row=rows.start + row,
                remedy="Correct or remove that row.",
            )


def first_row(mask: Tensor) -> int | None:
    """The index of the first row in which ``mask`` holds anywhere, if there is one."""
    if not mask.any():
        return None
    return int(mask.reshape(len(mask), -1).any(dim=1).nonzero()[0])


def chunks(count: int, elements_each: int) -> Iterator[slice]:
    """Slices that cover ``count`` things, each few enough to fill one temporary array."""
    step = max(1, CHUNK_ELEMENTS // max(1, elements_each))
    return (slice(start, min(start + step, count)) for start in range(0, count, step))


def sample_positions(count: int, size: int, seed: int) -> np.ndarray:
    """At most ``size`` positions among ``count``, drawn without replacement and in order."""
    if count <= size:
        return np.arange(count)
    return np.sort(np.random.default_rng(seed).choice(count, size, replace=False))


def _from_numpy(values: object, name: str) -> Tensor:
    if isinstance(values, np.ma.MaskedArray) and np.ma.is_masked(values):
        raise InputError(f"{name} has masked values. Fill them in, or remove their rows.")
    try:
        array = np.asarray(values)
        if array.dtype.kind in "uifO" and array.dtype not in _SHARED_DTYPES:
            array = array.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be a rectangular array of numbers: {error}") from error
    if array.dtype not in _SHARED_DTYPES:
        raise InputError(f"{name} must hold real numbers, not {array.dtype}. Encode them first.")
    if any(stride < 0 or stride % array.itemsize for stride in array.strides):
        array = array.copy()
    if array.flags.writeable:
        return torch.from_numpy(array)
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return torch.from_numpy(array)


@contextmanager
def using_threads(count: int) -> Iterator[None]:
    """Fix the number of torch's and NumPy's threads inside the block. It changes how sums round."""
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        with threadpool_limits(count, user_api="blas"):
            yield
    finally:
        torch.set_num_threads(before)
