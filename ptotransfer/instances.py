"""A dataset of optimisation problems."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self, TypeAlias

import numpy as np
import torch
from torch import Tensor

from ptotransfer.arrays import (
    Array,
    Names,
    as_tensor,
    check_finite,
    column_names,
    column_order,
    first_row,
    sample_positions,
)
from ptotransfer.errors import InputError

Context: TypeAlias = dict[str, Tensor]
"""What is known when deciding, by name. Each value has one entry an instance, ``(n, ...)``."""

_FIELDS = ("features", "labels", "decisions", "masses")
_CONTEXT = "context "  # what precedes a context entry's name, among the names of the arrays


@dataclass(frozen=True, init=False, eq=False, repr=False)
class Instances:
    """Optimisation problems, one a row.

    The arrays may be NumPy, torch or pandas, of any real type. They are kept as tensors that share
    the given memory, so a memory-mapped image set stays mapped. Where two datasets both come from
    DataFrames, their columns are matched by name. Otherwise they are matched by position.

    Args:
        features: What a model sees, shape ``(n, ...)``.
        labels: The problem's true parameters, shape ``(n, ...)``, if they are known.
        decisions: The decisions taken, shape ``(n, ...)``. The optimal ones by default.
        masses: How much each row counts, shape ``(n,)``, in any unit. Equal by default.
        context: What is known when deciding and differs by instance, such as
            ``{"capacity": c}``. Each value has shape ``(n, ...)``. The problem reads it.
        columns: Names for the columns of plain arrays, such as ``{"features": ["sun", "rain"]}``.

    Examples:
        >>> Instances(features=np.zeros((5, 3)), labels=np.ones((5, 2)))
        Instances(5 rows, features (3,), labels (2,))
    """

    features: Tensor
    labels: Tensor | None
    decisions: Tensor | None
    masses: Tensor | None
    context: Context | None
    columns: dict[str, Names]

    def __init__(
        self,
        features: Array,
        labels: Array | None = None,
        decisions: Array | None = None,
        masses: Array | None = None,
        *,
        context: Mapping[str, Any] | None = None,
        columns: Mapping[str, Sequence[str]] | None = None,
    ) -> None:
        given: dict[str, Any] = {"features": features}
        for name, values in zip(_FIELDS[1:], (labels, decisions, masses), strict=True):
            if values is not None:
                given[name] = values
        given |= {_CONTEXT + name: values for name, values in context_entries(context).items()}
        arrays = {name: _checked(values, name) for name, values in given.items()}
        names: dict[str, Names] = {}
        for name, rows in arrays.items():
            check_rows(rows, name, len(arrays["features"]), "features")
            found = column_names(given[name]) or tuple((columns or {}).get(name, ()))
            if rows.shape[1:] == (len(found),):  # an embedding of the features has other columns
                names[name] = found
        for name in names.keys() - {"features", "labels"}:
            if sorted(names[name]) == sorted(names.get("labels", ())):
                arrays[name] = arrays[name][:, column_order(names[name], names["labels"], name)]
                names[name] = names["labels"]
        for name in _FIELDS:
            object.__setattr__(self, name, arrays.get(name))
        object.__setattr__(self, "context", _context_among(arrays))
        object.__setattr__(self, "columns", names)
        if self.masses is not None:
            _check_masses(self.masses)

    def __len__(self) -> int:
        return len(self.features)

    def __repr__(self) -> str:
        shapes = (f"{name} {tuple(rows.shape[1:])}" for name, rows in self._given().items())
        return f"Instances({len(self)} rows, {', '.join(shapes)})"

    def take(self, rows: slice | Sequence[int] | Array) -> Self:
        """The rows at a slice, at indices or under a mask."""
        index = rows if isinstance(rows, slice) else as_tensor(rows, "rows")
        return self._of({name: each[index] for name, each in self._given().items()}, self.columns)

    def sample(self, size: int, seed: int = 0) -> Self:
        """At most ``size`` rows, drawn without replacement and kept in order."""
        return self if len(self) <= size else self.take(sample_positions(len(self), size, seed))

    @classmethod
    def concat(cls, parts: Sequence["Instances"]) -> Self:
        """The rows of all ``parts``, which must hold the same arrays in the same shapes."""
        named = max(parts, key=lambda part: len(part.columns), default=None)
        given = [aligned(part, named)._given() for part in parts] if named else []
        layouts = {frozenset((name, rows.shape[1:]) for name, rows in g.items()) for g in given}
        if named is None or len(layouts) != 1:
            raise InputError(f"Only instances of one shape can be joined, not {list(parts)}.")
        joined = {name: torch.cat([g[name] for g in given]) for name in given[0]}
        return cls._of(joined, named.columns)

    def _given(self) -> dict[str, Tensor]:
        arrays = {name: rows for name in _FIELDS if (rows := getattr(self, name)) is not None}
        return arrays | {_CONTEXT + name: rows for name, rows in (self.context or {}).items()}

    @classmethod
    def _of(cls, arrays: dict[str, Tensor], columns: dict[str, Names]) -> Self:
        fields = {name: arrays[name] for name in _FIELDS if name in arrays}
        return cls(**fields, context=_context_among(arrays), columns=columns)


def aligned(instances: Instances, like: Instances) -> Instances:
    """``instances`` with its columns in the order of ``like``'s, wherever both have names.

    Decisions without names follow the labels, if they have the same shape.
    """
    orders = {
        name: column_order(names, like.columns[name], name)
        for name, names in instances.columns.items()
        if name in like.columns and names != like.columns[name]
    }
    if not orders:
        return instances
    arrays = instances._given()
    columns = instances.columns | {name: like.columns[name] for name in orders}
    if "labels" in orders and len(columns["labels"]) > 1:
        for name in arrays.keys() - orders.keys() - {"features"}:
            unnamed = name not in columns and arrays[name].shape == arrays["labels"].shape
            if unnamed and name != "decisions":
                raise InputError(
                    f"The labels' columns are in another order than the other dataset's, and "
                    f"{name} has no names to follow them by.",
                    argument="context",
                    remedy="Give it as a DataFrame, or give the labels of both the same order.",
                )
            if unnamed or columns.get(name) == instances.columns["labels"]:
                orders[name] = orders["labels"]
                columns |= {} if unnamed else {name: columns["labels"]}
    return instances._of(arrays | {k: arrays[k][:, order] for k, order in orders.items()}, columns)


def context_entries(context: Any) -> dict[str, Any]:
    """The entries of a context as the user gives it: a mapping, a DataFrame or ``None``."""
    if context is None:
        return {}
    if not hasattr(context, "keys") or not all(isinstance(name, str) for name in context):
        raise InputError(
            f"context is a {type(context).__name__} without names.",
            argument="context",
            remedy='Name each of its parts, as in {"capacity": capacities}.',
        )
    return {name: context[name] for name in context}


def take_context(context: Context | None, rows: Any) -> Context | None:
    """The context of some rows, which may repeat. ``None`` stays ``None``."""
    return {name: values[rows] for name, values in context.items()} if context else None


def distinct_contexts(context: Context) -> tuple[Context, Tensor]:
    """Each different row of a context once, and the index among those of every row, ``(n,)``."""
    rows = np.hstack([v.numpy(force=True).reshape(len(v), -1) for v in context.values()])
    _, first, index = np.unique(rows, axis=0, return_index=True, return_inverse=True)
    distinct = {name: values[torch.from_numpy(first)] for name, values in context.items()}
    return distinct, torch.from_numpy(index.reshape(-1))


def check_rows(values: Tensor, name: str, count: int, other: str) -> None:
    """Refuse an array that has not the ``count`` rows of the array called ``other``."""
    if len(values) != count:
        raise InputError(
            f"{name} has {len(values)} rows and {other} has {count}.",
            argument=name,
            remedy="Give one row of each for every instance.",
        )


def _context_among(arrays: dict[str, Tensor]) -> Context | None:
    return {k.removeprefix(_CONTEXT): v for k, v in arrays.items() if k not in _FIELDS} or None


def _checked(values: Array, name: str) -> Tensor:
    rows = as_tensor(values, name).detach()
    if rows.ndim == 0 or len(rows) == 0:
        raise InputError(f"{name} has no rows. Give an array with one row for every instance.")
    if rows.numel() == 0:
        raise InputError(f"{name} has shape {tuple(rows.shape)}. Give each row at least one value.")
    check_finite(rows, name)
    return rows


def _check_masses(masses: Tensor) -> None:
    if masses.ndim != 1:
        raise InputError(f"masses has shape {tuple(masses.shape)}. Give one number a row.")
    if (row := first_row(masses < 0)) is not None:
        raise InputError(
            "is negative.", argument="masses", row=row, remedy="Use 0 to leave a row out."
        )
    if not masses.any():
        raise InputError("masses are all zero. Give at least one row a positive mass.")


def check_sources(sources: Mapping[str, Instances]) -> None:
    """Refuse anything but one or more named sources."""
    if not isinstance(sources, Mapping) or not sources:
        raise InputError('sources must name one or more datasets: {"north": Instances(...)}.')
    for name, source in sources.items():
        if not isinstance(source, Instances):
            raise InputError(
                f"Source {name!r} is a {type(source).__name__}. "
                "Wrap it as Instances(features=..., labels=...)."
            )
