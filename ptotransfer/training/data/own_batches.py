"""Users' own datasets, mixed into batches of the form that their module already takes."""

import sys
from collections.abc import Iterable, Sequence, Sized
from typing import Any

import torch
from torch.utils.data import ConcatDataset, DataLoader, Dataset, IterableDataset, Sampler, Subset

from ptotransfer.training.private_loaders import private_loader
from ptotransfer.training.sources import has_transfer_hooks, source_loader

_KEPT_SETTINGS = ("collate_fn", "num_workers", "pin_memory", "worker_init_fn")


def own_loader(data: Any, split: str, seed: int) -> DataLoader[Any] | None:
    """The user's loader of a split, provided that its rows can be mixed with another's.

    A stream's cannot, nor can those that a data module's hooks still change after batching.
    """
    found = source_loader(data, split, seed=seed)
    if found is None:
        return None
    loader, data_module = found
    by_row = loader.batch_sampler is not None and not isinstance(loader.dataset, IterableDataset)
    hooked = has_transfer_hooks(data_module)
    return loader if by_row and not hooked else None


def served_rows(loader: DataLoader[Any], rows: Iterable[int] | None = None) -> Subset[Any]:
    """The part of its dataset that a loader serves, or ``rows`` of it, in the order of reading."""
    keys = private_loader(loader, sys.maxsize, 0, in_use=False).sampler
    return Subset(loader.dataset, keys if rows is None else [keys[row] for row in rows])


def loader_like(
    like: DataLoader[Any],
    datasets: Sequence[Dataset[Any]],
    batch_size: int,
    sampler: Sampler[int] | None = None,
) -> DataLoader[Any]:
    """A loader over all of ``datasets`` that collates as ``like`` does, with as many workers."""
    settings = {name: getattr(like, name) for name in _KEPT_SETTINGS}
    if not like.num_workers:  # workers seed their augmentations from the global generator
        settings["generator"] = torch.Generator()
    # BatchNorm fails on a last batch of one. But no row to score is dropped, nor an only batch.
    settings["drop_last"] = (
        like.drop_last and isinstance(sampler, Sized) and len(sampler) > batch_size
    )
    # By keyword, since Lightning builds the loader again to predict.
    return DataLoader(ConcatDataset(datasets), batch_size=batch_size, sampler=sampler, **settings)
