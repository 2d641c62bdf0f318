"""A dataset of optimisation problems."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

from ptotransfer.arrays import Array, as_tensor, check_finite, first_row
from ptotransfer.errors import InputError

_FIELDS = ("features", "labels", "decisions", "masses")


@dataclass(frozen=True, init=False, eq=False, repr=False)
class Instances:
    """Optimisation problems, one a row.

    The arrays may be NumPy or torch, of any real type. They are kept as tensors that share the
    given memory, so a memory-mapped image set stays mapped. Columns are compared by position, so
    give every dataset the same order: a DataFrame's names are not read.

    Args:
        features: What a model sees, shape ``(n, ...)``.
        labels: The problem's true parameters, shape ``(n, ...)``, if they are known.
        decisions: The decisions taken, shape ``(n, ...)``. The optimal ones by default.
        masses: How much each row counts, shape ``(n,)``, in any unit. Equal by default.

    >>> Instances(features=np.zeros((5, 3)), labels=np.ones((5, 2)))
    Instances(5 rows, features (3,), labels (2,))
    """

    features: Tensor
    labels: Tensor | None
    decisions: Tensor | None
    masses: Tensor | None

    def __init__(
        self,
        features: Array,
        labels: Array | None = None,
        decisions: Array | None = None,
        masses: Array | None = None,
    ) -> None:
        object.__setattr__(self, "features", _checked(features, "features"))
        for name, values in zip(_FIELDS[1:], (labels, decisions, masses), strict=True):
            rows = None if values is None else _checked(values, name)
            if rows is not None and len(rows) != len(self):
                raise InputError(
                    f"{name} has {len(rows)} rows and features has {len(self)}. "
                    "Give one row of each for every instance."
                )
            object.__setattr__(self, name, rows)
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
        return type(self)(**{name: values[index] for name, values in self._given().items()})

    def sample(self, size: int, seed: int = 0) -> Self:
        """At most ``size`` rows, drawn without replacement and kept in order."""
        if len(self) <= size:
            return self
        return self.take(np.sort(np.random.default_rng(seed).choice(len(self), size, False)))

    @classmethod
    def concat(cls, parts: Sequence["Instances"]) -> Self:
        """The rows of all ``parts``, which must hold the same arrays in the same shapes."""
        given = [part._given() for part in parts]
        layouts = {tuple((name, rows.shape[1:]) for name, rows in g.items()) for g in given}
        if len(layouts) != 1:
            raise InputError(f"Only instances of one shape can be joined, not {list(parts)}.")
        return cls(**{name: torch.cat([g[name] for g in given]) for name in given[0]})

    def _given(self) -> dict[str, Tensor]:
        return {name: rows for name in _FIELDS if (rows := getattr(self, name)) is not None}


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
