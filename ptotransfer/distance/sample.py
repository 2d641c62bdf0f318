"""Some rows of a dataset, which remember where they came from."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from torch import Tensor

from ptotransfer.arrays import as_tensor, check_finite, first_row, moved
from ptotransfer.errors import InputError
from ptotransfer.instances import Instances


class Sample(NamedTuple):
    """Some of a dataset's instances.

    Attributes:
        instances: The rows that were read.
        rows: The number that each has in the user's own data.
        batches: Where features are dicts or several tensors, each batch as the model takes it.
        some_labels: Where only some rows have labels, and so ``instances`` has none: every row's,
            with NaN in the others.
    """

    instances: Instances
    rows: Sequence[Any]
    batches: Sequence[Any] | None = None
    some_labels: Tensor | None = None

    @property
    def inputs(self) -> Any:
        """What a model predicts from: the features, or the batches that they were joined from."""
        return self.instances.features if self.batches is None else self.batches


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
