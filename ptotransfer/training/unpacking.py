"""From somebody's batches to `Instances`."""

from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from ptotransfer.arrays import as_tensor
from ptotransfer.distance.sample import Sample, with_labels
from ptotransfer.errors import InputError
from ptotransfer.instances import Instances
from ptotransfer.models.prediction import count_rows, map_arrays, named_arrays

Key: TypeAlias = int | str
Unpack: TypeAlias = Sequence[Key | Sequence[Key]] | Callable[[Any], Any]
"""Where a batch has its features, its labels and perhaps its context; or a function giving them."""

DEFAULT_UNPACK = (0, 1)

_UNPACK = (
    "Set unpack to the positions or keys of the features and the labels, or to a function from a "
    "batch to (features, labels)."
)


class _Parts(NamedTuple):
    features: Any
    labels: Tensor | None
    context: dict[str, Tensor]


def check_unpack(unpack: Unpack) -> None:
    """Refuse anything but a function, or two or three entries that are each one or more keys."""
    if callable(unpack):
        return
    entries = unpack if isinstance(unpack, list | tuple) else ()
    keys = [key for each in entries for key in (each if isinstance(each, list | tuple) else [each])]
    if len(entries) not in (2, 3) or not all(isinstance(key, int | str) for key in keys):
        raise InputError(f"unpack is {unpack!r}.", argument="unpack", remedy=_UNPACK)


def is_default(unpack: Unpack) -> bool:
    """Whether ``unpack`` takes the first two entries of a batch."""
    return not callable(unpack) and tuple(unpack) == DEFAULT_UNPACK


def collect(
    batches: Iterable[Any],
    unpack: Unpack,
    limit: int,
    context_names: Container[str] | None = (),
    *,
    partial: bool = False,
) -> Sample:
    """The first ``limit`` rows of ``batches``, on the CPU. No batch past those is read.

    Where a batch's features are a dict or several tensors, the instances hold them side by side,
    and the sample's ``batches`` hold them as the model takes them. With ``partial``, a row whose
    labels are NaN has none.

    Unless ``unpack`` names the context, it is the entries among ``context_names`` of a dict that
    ends the batch. Any others are somebody's ids and notes. ``None`` takes all of its tensors.
    """
    parts, count = [], 0
    for batch in batches:
        parts.append(_unpacked(batch, unpack, limit - count, context_names))
        count += count_rows(parts[-1].features)
        if count >= limit:
            break
    if not parts:
        raise InputError("There are no rows.", remedy="Give at least one.")
    features, labels, contexts = zip(*parts, strict=True)
    joined = _joined(labels, "labels") if any(each is not None for each in labels) else None
    context = {name: _joined([each.get(name) for each in contexts], name) for name in contexts[0]}
    several = not isinstance(features[0], Tensor)
    matrix = _side_by_side(features, joined) if several else _joined(features, "features")
    rows = Instances(matrix, None if partial else joined, context=context or None)
    sample = with_labels(rows, joined if partial else None)
    return sample._replace(batches=list(features) if several else None)


def _unpacked(
    batch: Any, unpack: Unpack, limit: int, context_names: Container[str] | None
) -> _Parts:
    features, labels, context = (*_entries(batch, unpack), None)[:3]
    last = batch[-1] if isinstance(batch, list | tuple) and len(batch) > 1 else None
    if context is None and isinstance(last, Mapping) and last is not features:
        if context_names is None:
            context_names = [name for name, values in last.items() if isinstance(values, Tensor)]
        context = {name: values for name, values in last.items() if name in context_names}
        labels = None if context and labels is last else labels
    if features is None:
        fault = f"unpack={unpack!r} finds no features in {_described(batch)}."
        raise InputError(fault, argument="unpack", remedy=_UNPACK)
    if isinstance(features, Tensor | np.ndarray) or not named_arrays(features):
        features = _rows(features, "features", limit)
    else:
        count = count_rows(features)
        features = map_arrays(lambda part: _copied(part, count, limit), features)
    if isinstance(labels, list | tuple) and len(labels) == 2 and labels[1] is None:
        labels = labels[0]  # pytorch-forecasting's (target, weight), with no weight
    if not isinstance(context, Mapping | None):
        raise InputError(
            f"unpack gives {_described(context)} as the context.",
            argument="unpack",
            remedy="Give a dict of arrays, each by the name of the problem's argument.",
        )
    return _Parts(
        features,
        None if labels is None else _rows(labels, "labels", limit),
        {name: _rows(values, name, limit) for name, values in (context or {}).items()},
    )


def _entries(batch: Any, unpack: Unpack) -> Sequence[Any]:
    if callable(unpack):
        try:
            entries = unpack(batch)
        except Exception as error:
            fault = f"unpack failed on {_described(batch)}: {error!r}."
            raise InputError(fault, argument="unpack") from error
        if not isinstance(entries, list | tuple) or len(entries) not in (2, 3):
            fault = f"unpack returned {_described(entries)}."
            raise InputError(fault, argument="unpack", remedy=_UNPACK)
        return entries
    if isinstance(batch, Tensor | np.ndarray):
        return batch, None
    entries = [_field(batch, key) for key in unpack]
    if len(entries) == 2:
        return entries
    if entries[2] is None:
        fault = f"unpack={unpack!r} finds no context in {_described(batch)}."
        raise InputError(fault, argument="unpack", remedy=_UNPACK)
    if isinstance(unpack[2], str) and isinstance(entries[2], Tensor | np.ndarray):
        entries[2] = {unpack[2]: entries[2]}
    return entries


def _field(batch: Any, key: Any) -> Any:
    """One entry of a batch, or for several keys a dict or a tuple of entries. None if absent."""
    if isinstance(key, list | tuple):
        found = tuple(_field(batch, each) for each in key)
        if any(each is None for each in found):
            return None
        named = all(isinstance(each, str) for each in key)
        return dict(zip(key, found, strict=True)) if named else found
    if isinstance(batch, Mapping):
        return batch.get(key)
    if isinstance(key, str):
        return getattr(batch, key, None)
    return batch[key] if isinstance(batch, Sequence) and -len(batch) <= key < len(batch) else None


def _rows(values: Any, name: str, limit: int) -> Tensor:
    if not isinstance(values, Tensor | np.ndarray) or values.ndim == 0:
        fault = f"unpack gives {_described(values)} as the {name}, not one array of rows."
        raise InputError(fault, argument="unpack", remedy=_UNPACK)
    return _copied(as_tensor(values, name), len(values), limit)


def _copied(part: Any, count: int, limit: int) -> Any:
    """A copy, since a loader may fill the same buffer again, of at most ``limit`` rows."""
    part = part[:limit] if part.shape[:1] == (count,) else part
    return part.detach().to("cpu", copy=True) if isinstance(part, Tensor) else part.copy()


def _joined(parts: Sequence[Any], name: str) -> Tensor:
    shapes = {None if part is None else tuple(part.shape[1:]) for part in parts}
    if len(shapes) > 1:
        raise InputError(
            f"The {name} differ from batch to batch: {' and '.join(sorted(map(str, shapes)))} a "
            "row.",
            argument="unpack",
            remedy="Give unpack a function that pads or pools them to one shape.",
        )
    return torch.cat(list(parts))


def _side_by_side(batches: Sequence[Any], labels: Tensor | None) -> Tensor:
    """The entries that measure something as one matrix, shape ``(n, d)``.

    Whole numbers are far more often ids, dates or lengths, so they count only where there is
    nothing else. An entry that repeats the labels never counts. Short sequences are padded with 0.
    """
    count, entries = sum(map(count_rows, batches)), [named_arrays(batch) for batch in batches]
    columns = []
    for name, first in entries[0].items():
        if isinstance(first, np.ndarray) and first.dtype.kind not in "biuf":
            continue
        parts = [as_tensor(each[name], name) for each in entries]
        if sum(map(len, parts)) != count:
            continue
        if parts[0].ndim > 1:
            parts = [pad_sequence([row for part in parts for row in part], batch_first=True)]
        rows = torch.cat(parts).reshape(count, -1)
        if labels is None or not _same(rows, labels.reshape(count, -1)):
            columns.append(rows)
    measures = [rows for rows in columns if rows.is_floating_point() or rows.dtype == torch.uint8]
    if not columns:
        raise InputError("unpack gives no features but the labels.", remedy=_UNPACK)
    return torch.cat(measures or columns, dim=1)


def _same(rows: Tensor, labels: Tensor) -> bool:
    alike = rows.shape == labels.shape
    return alike and torch.allclose(rows.double(), labels.double(), 0, 0, equal_nan=True)


def _described(batch: Any) -> str:
    kind = f"a {type(batch).__name__}"
    if keys := (list(batch) if isinstance(batch, Mapping) else getattr(batch, "_fields", None)):
        return f"{kind} with {', '.join(map(repr, keys))}"
    return f"{kind} of {len(batch)}" if isinstance(batch, list | tuple) else kind
