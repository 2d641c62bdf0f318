"""A private loader over a sample of the rows that a user's loader serves.

Iterating the user's own loader would advance its shuffling and restart its workers.
"""

import random
from copy import deepcopy
from itertools import chain, islice
from typing import Any

from torch.utils.data import (
    DataLoader,
    DistributedSampler,
    IterableDataset,
    RandomSampler,
    SequentialSampler,
)

from ptotransfer.arrays import sample_positions
from ptotransfer.errors import InputError
from ptotransfer.training.lightning_internals import unwrapped_sampler

DEFAULT_BATCH_SIZE = 32


def private_loader(loader: DataLoader[Any], limit: int, seed: int, *, in_use: bool) -> Any:
    """A loader without workers, over at most ``limit`` rows where they can be sampled.

    ``in_use`` says that training reads from ``loader``, so that a stream must not be consumed.
    """
    dataset, collate = loader.dataset, loader.collate_fn
    if isinstance(dataset, IterableDataset):
        return DataLoader(_stream(dataset, in_use), loader.batch_size, collate_fn=collate)
    served = _served(loader)
    keys = [served[row] for row in sample_positions(len(served), limit, seed).tolist()]
    if loader.batch_sampler is None:  # each key is a whole batch, so the first few would suffice
        random.Random(seed).shuffle(keys)
        return DataLoader(dataset, None, sampler=keys, collate_fn=collate)
    size = loader.batch_size or DEFAULT_BATCH_SIZE
    return DataLoader(dataset, size, sampler=keys, collate_fn=collate)


def _stream(dataset: IterableDataset[Any], in_use: bool) -> IterableDataset[Any]:
    try:
        return deepcopy(dataset)
    except (TypeError, RuntimeError) as error:
        if in_use:
            raise InputError(
                f"The training stream cannot be copied ({error}), and reading it could take rows "
                "from training. Give source a dataset of its own."
            ) from error
        return dataset


def _served(loader: DataLoader[Any]) -> Any:
    """The keys that one pass asks the dataset for, over all processes, in a fixed order.

    A sampler is often what keeps the validation rows apart from the test rows, so it counts.
    """
    dataset: Any = loader.dataset
    inner = getattr(loader.batch_sampler, "sampler", None)
    batched = loader.batch_sampler is not None and inner is None
    sampler: Any = loader.batch_sampler if batched else loader.sampler if inner is None else inner
    sampler = unwrapped_sampler(sampler)
    # These count the rows of whatever they were given, which may be fewer than the dataset's.
    if type(sampler) in (SequentialSampler, RandomSampler):
        return range(len(sampler.data_source))
    if type(sampler) is DistributedSampler:
        return range(len(sampler.dataset))  # type: ignore[arg-type]
    keys = deepcopy(sampler, {id(dataset): dataset})
    keys = islice(chain.from_iterable(keys) if batched else keys, len(dataset))  # some never end
    return sorted(keys)
