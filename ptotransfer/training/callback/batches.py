"""From somebody's batches to `Instances`."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import torch
from torch import Tensor

from ptotransfer.arrays import as_tensor
from ptotransfer.errors import InputError
from ptotransfer.instances import Instances

Unpack: TypeAlias = tuple[int | str, int | str] | Callable[[Any], Any]

_UNPACK = (
    "Set unpack to the positions or keys of the features and the labels, or to a function from a "
    "batch to (features, labels)."
)


def check_unpack(unpack: Unpack) -> None:
    """Refuse anything but a function or two positions or keys."""
    pair = isinstance(unpack, list | tuple) and len(unpack) == 2
    if not callable(unpack) and not (pair and all(isinstance(key, int | str) for key in unpack)):
        raise InputError(f"unpack is {unpack!r}. {_UNPACK}")


def collect(batches: Iterable[Any], unpack: Unpack, limit: int) -> Instances:
    """The first ``limit`` rows of ``batches``, on the CPU. No batch past those is read."""
    parts, rows = [], 0
    for batch in batches:
        parts.append(_unpacked(batch, unpack))
        rows += len(parts[-1][0])
        if rows >= limit:
            break
    if not parts:
        raise InputError("There are no rows. Give at least one.")
    features, labels = zip(*parts, strict=True)
    labelled = any(each is not None for each in labels)
    return Instances(
        _joined(features, "features")[:limit],
        _joined(labels, "labels")[:limit] if labelled else None,
    )


def _unpacked(batch: Any, unpack: Unpack) -> tuple[Tensor, Tensor | None]:
    if callable(unpack):
        try:
            pair = unpack(batch)
        except Exception as error:
            raise InputError(f"unpack failed on {_described(batch)}: {error!r}.") from error
        if not isinstance(pair, list | tuple) or len(pair) != 2:
            raise InputError(f"unpack returned {_described(pair)}. {_UNPACK}")
    elif isinstance(batch, Tensor | np.ndarray):
        pair = batch, None
    else:
        pair = [_field(batch, key) for key in unpack]
    features, labels = pair
    if features is None:
        raise InputError(f"unpack={unpack!r} finds no features in {_described(batch)}. {_UNPACK}")
    return _rows(features, "features"), None if labels is None else _rows(labels, "labels")


def _field(batch: Any, key: Any) -> Any:
    if isinstance(batch, Mapping):
        return batch.get(key)
    if isinstance(key, str):
        return getattr(batch, key, None)
    return batch[key] if isinstance(batch, Sequence) and -len(batch) <= key < len(batch) else None


def _rows(values: Any, name: str) -> Tensor:
    if not isinstance(values, Tensor | np.ndarray) or values.ndim == 0:
        several = name == "features" and isinstance(values, Mapping | list | tuple)
        raise InputError(
            f"unpack gives {_described(values)} as the {name}, not one array of rows. {_UNPACK}"
            + (" Join several inputs there, and part them again in predict." if several else "")
        )
    # A copy, since a loader may fill the same buffer again.
    return as_tensor(values, name).detach().to("cpu", copy=True)


def _joined(parts: Sequence[Any], name: str) -> Tensor:
    shapes = {None if part is None else tuple(part.shape[1:]) for part in parts}
    if len(shapes) > 1:
        raise InputError(
            f"The {name} differ from batch to batch: {' and '.join(sorted(map(str, shapes)))} a "
            "row. Give unpack a function that pads or pools them to one shape."
        )
    return torch.cat(list(parts))


def _described(batch: Any) -> str:
    kind = f"a {type(batch).__name__}"
    if keys := (list(batch) if isinstance(batch, Mapping) else getattr(batch, "_fields", None)):
        return f"{kind} with {', '.join(map(repr, keys))}"
    return f"{kind} of {len(batch)}" if isinstance(batch, list | tuple) else kind
