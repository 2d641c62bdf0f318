"""The form of a batch, and loaders that index a whole batch at once, which beats collating rows.

A batch is ``(features, labels)``, then weights if there are any, then a dict of context if there
is any. Without labels it is ``(features,)``, then the context.
"""

import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset, Sampler, default_collate

from ptotransfer.arrays import moved
from ptotransfer.datasets.sampling import random_stream
from ptotransfer.errors import InputError, naming, numbered
from ptotransfer.instances import Context, Instances, take_context
from ptotransfer.models.prediction import map_arrays


class Batch(tuple[Any, ...]):
    """What our loaders serve: a plain tuple to any module that unpacks it.

    Attributes:
        scale: For scaled labels, each row's factor that gives them their own units back, ``(n,)``.
        rows: Each row's number in the user's data, if that is known.
        places: Where rows come from several datasets, what errors call each one's.
    """

    scale: Tensor | None = None
    rows: np.ndarray | None = None
    places: np.ndarray | None = None

    def to(self, device: torch.device | str, **_: Any) -> "Batch":
        """This batch on ``device``, with float64 narrowed if the device has none.

        Lightning calls it, and would otherwise drop the scale.
        """
        placed = Batch(map_arrays(partial(moved, device=device, double=False), tuple(self)))
        placed.scale, placed.rows, placed.places = self.scale, self.rows, self.places
        return placed


class BatchParts(NamedTuple):
    """A labelled batch, taken apart.

    Attributes:
        weights: One for each row, ``(n,)``.
        solved: From PyEPO's ``optDataset``, the optimal decisions and their objectives.
    """

    features: Any
    labels: Tensor
    weights: Tensor
    context: Context | None = None
    solved: tuple[Tensor, Tensor] | None = None


class EpochSampler(Sampler[int]):
    """Rows in an order that the epoch fixes, so a resumed run sees what an unbroken one would.

    Args:
        order: From an epoch's number to its rows.
        length: How many rows that gives.
        epoch: The first epoch.
    """

    def __init__(self, order: Callable[[int], np.ndarray], length: int, epoch: int = 0) -> None:
        self.order = order
        self.length = length
        self.epoch = epoch

    def set_epoch(self, epoch: int) -> None:
        self.epoch = epoch

    def __len__(self) -> int:
        return self.length

    def __iter__(self) -> Iterator[int]:
        rows = self.order(self.epoch)
        # A plain loop never calls `set_epoch`, and still gets a new order each time.
        self.epoch += 1
        yield from rows.tolist()


def shuffled(rows: int, seed: int, epoch: int = 0) -> EpochSampler:
    """A sampler that serves each of so many rows once an epoch."""
    return EpochSampler(partial(_permutation, rows, seed), rows, epoch)


def batch_loader(
    instances: Instances,
    batch_size: int,
    *,
    sampler: Sampler[int] | None = None,
    scale: float | np.ndarray = 1.0,
    numbers: np.ndarray | None = None,
    places: np.ndarray | None = None,
) -> DataLoader[Batch]:
    """Return a loader of `Batch`es, which leaves the global random state alone.

    Masses become weights that average 1 over the set. ``scale`` is what the labels were divided
    by: one number, or one for each row. ``numbers`` are what errors call the rows, and ``places``
    their datasets.
    """
    return DataLoader(
        _RowDataset(instances, scale, numbers, places),
        batch_size=batch_size,
        sampler=sampler,
        collate_fn=_collate,
        generator=torch.Generator(),
    )


@contextmanager
def locating_rows(batch: Any, split: str, index: int) -> Iterator[None]:
    """Make an error about a row of ``batch`` give the user's number for it, or name the batch."""
    try:
        yield
    except InputError as error:
        if error.row is None:
            raise
        rows = batch.rows if isinstance(batch, Batch) else None
        place = f"In {split} batch {index}" if rows is None else f"The {split} split"
        if isinstance(batch, Batch) and batch.places is not None and error.row < len(batch.places):
            place = batch.places[error.row]
        with naming(place), numbered([] if rows is None else rows.tolist()):
            raise


def context_of(batch: Any) -> Context | None:
    """The context that ends a batch, if it has one."""
    ends_in_dict = isinstance(batch, tuple | list) and isinstance(batch[-1], Mapping)
    return dict(batch[-1]) or None if ends_in_dict and len(batch) > 1 else None


def split_batch(batch: Any) -> BatchParts:
    """The parts of a labelled batch, or of rows of an ``optDataset``."""
    context = context_of(batch)
    match batch[:-1] if context else batch:
        case [features, Tensor() as labels]:
            return BatchParts(features, labels, _ones(labels), context)
        case [features, Tensor() as labels, Tensor() as decisions, Tensor(ndim=2) as objectives]:
            return BatchParts(features, labels, _ones(labels), context, (decisions, objectives))
        case [features, Tensor() as labels, Tensor() as weights]:
            # Whole numbers there are far more often indices or classes than weights.
            fitting = weights.is_floating_point() and weights.shape == (len(labels),)
            if fitting and (weights.isfinite() & (weights >= 0)).all():
                return BatchParts(features, labels, weights, context)
            raise InputError(
                "A batch's third part must be one weight of 0 or more for each row, as floats.",
                remedy='If it is context, give it as a dict, such as {"capacity": c}. '
                "If it is something else, leave it out.",
            )
    raise InputError(
        "Training and testing need labels.",
        remedy="Give batches of (features, labels) or (features, labels, weights), "
        "with any context as a dict at the end.",
    )


def scale_of(batch: Any, loader: Any) -> Tensor | None:
    """What a batch's labels were divided by, of shape ``(n,)`` or ``(1,)``, if by anything."""
    if isinstance(batch, Batch) and batch.scale is not None:
        return batch.scale
    # A hook or a change of precision has rebuilt the batch, but its loader still knows.
    dataset = getattr(loader, "dataset", None)
    if not isinstance(dataset, _RowDataset) or dataset.scale is None:
        return None
    if (dataset.scale != dataset.scale[0]).any():
        warnings.warn(
            "The rows' labels have different scales, and a hook or the precision setting has "
            "dropped them from the batch. The problem is solved at their mean, which is inexact. "
            "Serve one domain at a time, or leave the labels unscaled.",
            stacklevel=2,
        )
    return dataset.scale.mean()[None]


class _RowDataset(Dataset[Batch]):
    def __init__(
        self,
        instances: Instances,
        scale: float | np.ndarray,
        numbers: np.ndarray | None,
        places: np.ndarray | None,
    ) -> None:
        self.columns = [instances.features]
        if instances.labels is not None:
            self.columns.append(instances.labels)
            if instances.masses is not None:
                masses = moved(instances.masses)
                self.columns.append((masses / masses.mean()).float())
        self.context, self.numbers, self.places = instances.context, numbers, places
        scales = torch.tensor(np.ravel(scale), dtype=torch.float64).expand(len(instances))
        self.scale = scales if (scales != 1).any() else None

    def __len__(self) -> int:
        return len(self.columns[0])

    def __getitem__(self, rows: Any) -> Batch:
        context = [take_context(self.context, rows)] if self.context else []
        batch = Batch([*(column[rows] for column in self.columns), *context])
        batch.scale = None if self.scale is None else self.scale[rows]
        batch.rows = None if self.numbers is None else self.numbers[np.asarray(rows)]
        batch.places = None if self.places is None else self.places[np.asarray(rows)]
        return batch

    def __getitems__(self, rows: list[int]) -> Batch:
        return self[torch.tensor(rows)]


def _collate(rows: Batch | list[Batch]) -> Batch:
    if isinstance(rows, Batch):
        return rows
    batch = Batch(default_collate([tuple(row) for row in rows]))
    scales = [getattr(row, "scale", None) for row in rows]  # a target's dataset may be anybody's
    batch.scale = None if scales[0] is None else default_collate(scales)
    return batch


def _ones(labels: Tensor) -> Tensor:
    return torch.ones(len(labels), device=labels.device)


def _permutation(rows: int, seed: int, epoch: int) -> np.ndarray:
    return random_stream(seed, "shuffle", str(epoch)).permutation(rows)
