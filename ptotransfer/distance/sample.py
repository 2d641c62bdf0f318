"""Some rows of a dataset, which remember where they came from."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ptotransfer.arrays import (
    Names,
    as_tensor,
    check_finite,
    column_names,
    column_order,
    first_row,
    moved,
)
from ptotransfer.distance.ground import times
from ptotransfer.errors import InputError
from ptotransfer.instances import Instances, aligned


class Sample(NamedTuple):
    """Some of a dataset's instances.

    Attributes:
        instances: The rows that were read.
        rows: The number that each has in the user's own data.
        batches: Where features are dicts or several tensors, each batch as the model takes it.
        some_labels: Where only some rows have labels, and so ``instances`` has none: every row's,
            with NaN in the others.
        label_names: The names of their columns, if they have any.
    """

    instances: Instances
    rows: Sequence[Any]
    batches: Sequence[Any] | None = None
    some_labels: Tensor | None = None
    label_names: Names = ()

    @property
    def inputs(self) -> Any:
        """What a model predicts from: the features, or the batches that they were joined from."""
        return self.instances.features if self.batches is None else self.batches

    @property
    def labels(self) -> Tensor | None:
        """Whatever labels there are, with NaN in the rows that have none."""
        return self.instances.labels if self.some_labels is None else self.some_labels

    def take(self, rows: Sequence[int]) -> "Sample":
        """The rows at these positions, of a sample that has no ``batches``."""
        return self._replace(
            instances=self.instances.take(rows),
            rows=[self.rows[row] for row in rows],
            some_labels=None if self.some_labels is None else self.some_labels[list(rows)],
        )

    def aligned(self, like: Instances) -> "Sample":
        """The sample with its columns in the order of ``like``'s, wherever both have names."""
        found, names = self._replace(instances=aligned(self.instances, like)), self.label_names
        if self.some_labels is None or not names or "labels" not in like.columns:
            return found
        order = column_order(names, like.columns["labels"], "labels")
        return found._replace(some_labels=self.some_labels[:, order], label_names=())

    def times(self, factor: float | Tensor) -> "Sample":
        """The sample with its labels multiplied by one number, or by one for each row."""
        if self.labels is None or (not torch.is_tensor(factor) and factor == 1):
            return self
        if self.some_labels is not None:
            return self._replace(some_labels=scaled_rows(self.some_labels, factor))
        labels = scaled_rows(self.labels, factor)
        return self._replace(instances=replace(self.instances, labels=labels, decisions=None))


def on_cpu(rows: Instances) -> Instances:
    """``rows`` with every array on the CPU, where they can be widened to float64."""
    arrays: dict[str, Any] = {name: v for name, v in vars(rows).items() if torch.is_tensor(v)}
    context = rows.context or {}
    if all(values.is_cpu for values in (*arrays.values(), *context.values())):
        return rows
    arrays = {name: values.cpu() for name, values in arrays.items()}
    return replace(rows, **arrays, context={name: v.cpu() for name, v in context.items()} or None)


def scaled_rows(values: Tensor, factor: float | Tensor) -> Tensor:
    """``values (n, ...)`` in float64, times one number or ``n`` of them."""
    return times(values.double(), torch.as_tensor(factor, dtype=torch.float64))


def with_labels(rows: Instances, labels: Any) -> Sample:
    """``rows`` with ``labels``, in which a row that has none is NaN throughout."""
    numbers = range(len(rows))
    if labels is None:
        return Sample(rows, numbers)
    values = partly_labelled(labels, len(rows))
    if (known := has_labels(values)).all():
        return Sample(on_cpu(replace(rows, labels=labels)), numbers)
    some = values if known.any() else None
    return Sample(replace(rows, labels=None), numbers, None, some, column_names(labels))


def partly_labelled(labels: Any, count: int) -> Tensor:
    """``count`` rows of labels in float64, provided that each is whole or is NaN throughout."""
    values = moved(as_tensor(labels, "labels").detach())
    if values.shape[:1] != (count,):
        fault = f"labels has shape {tuple(values.shape)}, and there are {count} rows."
        raise InputError(fault, argument="labels", remedy="Give NaN for a row that has none.")
    missing = values.isnan().reshape(count, -1)
    if (row := first_row(missing.any(dim=1) & ~missing.all(dim=1))) is not None:
        raise InputError(
            "has a NaN among its labels.",
            argument="labels",
            row=row,
            remedy="Correct it, or make all of them NaN to leave the row unlabelled.",
        )
    check_finite(values.masked_fill(values.isnan(), 0), "labels")
    return values


def has_labels(labels: Tensor) -> Tensor:
    """Which rows of `partly_labelled` labels are known, shape ``(n,)``."""
    return ~labels.reshape(len(labels), -1)[:, 0].isnan()
