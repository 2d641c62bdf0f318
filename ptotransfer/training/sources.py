"""Reading any data source as `Instances`, with or without a trainer.

Lightning is imported only for a data module that is not one of ours.
"""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Sized
from contextlib import contextmanager, suppress
from copy import copy
from dataclasses import dataclass, replace
from os import PathLike
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset, IterableDataset, Subset

from ptotransfer.arrays import sample_positions
from ptotransfer.datasets.npz import read_arguments
from ptotransfer.distance.sample import Sample, on_cpu, with_labels
from ptotransfer.errors import InputError, naming, numbered
from ptotransfer.instances import Instances
from ptotransfer.models.isolation import generators_restored, own_randomness
from ptotransfer.problems.base import DecisionProblem
from ptotransfer.problems.batching import context_names
from ptotransfer.specs import from_spec
from ptotransfer.training.data.batches import batch_loader
from ptotransfer.training.private_loaders import DEFAULT_BATCH_SIZE, private_loader
from ptotransfer.training.quiet import quiet
from ptotransfer.training.unpacking import DEFAULT_UNPACK, Unpack, collect, is_default

T = TypeVar("T")

MOST_STREAM_ROWS = 1_000_000
"""A stream that is read whole must end within so many rows."""

_KINDS = (
    "a data module, a DataLoader, a Dataset, Instances(features=..., labels=...), "
    "a (features, labels) pair of arrays or an NPZ file"
)
# Nothing says whether a data module is set up (None), except that its loader works. And many build
# every split under "fit" alone, which is tried last.
_EARLIER_STAGES = {"train": (None,), "val": (None, "validate"), "test": (None, "test")}
_TRANSFER_HOOKS = (
    "on_before_batch_transfer",
    "transfer_batch_to_device",
    "on_after_batch_transfer",
)


def read_source(
    data: Any,
    split: str = "train",
    *,
    unpack: Unpack = DEFAULT_UNPACK,
    problem: DecisionProblem | None = None,
    trainer: Any = None,
    seed: int = 0,
) -> Instances:
    """Every row of a data source, on the CPU, with any masses, decisions and context.

    Args:
        data: `Instances`, a ``(features, labels)`` pair, a dict of `Instances`' arguments, features
            alone, an NPZ file, a Dataset, a DataLoader, a data module, or the spec of one.
        split: Which of a data module's splits: ``"train"``, ``"val"`` or ``"test"``.
        unpack: Where a batch has its features, labels and context.
        problem: A batch that ends in a dict gives as context the entries that it can use.
        trainer: The run whose transfer hooks and ``collate_fn`` apply, if there is one.
        seed: Seeds the global generators meanwhile, so that a data module that draws its splits
            draws the same ones for each ``split``. They are restored afterwards.

    >>> read_source((np.zeros((5, 3)), np.ones((5, 2))))
    Instances(5 rows, features (3,), labels (2,))
    """
    with own_randomness(seed, torch.device("cpu")):
        reader = SourceReader(trainer, unpack, problem=problem)
        return reader.read(as_source(data), split).instances


def source_loader(
    data: Any, split: str = "train", *, trainer: Any = None, seed: int = 0
) -> tuple[DataLoader[Any], Any] | None:
    """The user's own loader of a data source, and the data module, set up, that it is from.

    Arrays, `Instances` and our own data modules have none. The arguments are `read_source`'s.
    """
    data, reader = as_source(data), SourceReader(trainer)
    if isinstance(data, Instances) or _is_ours(data):
        return None
    if not is_data_module(data):
        return reader.loader_of(data), None
    with own_randomness(seed, torch.device("cpu")):
        return reader.using_loader(data, split, lambda loader, owner: (loader, owner))


def as_source(data: Any, *, partial: bool = False) -> Any:
    """``data`` as `Instances`, a dataset, a loader or a data module. No batch is read yet.

    With ``partial``, a row whose labels are NaN has none, and such arrays give a `Sample`.
    """
    if isinstance(data, Mapping) and "class_path" in data:
        data = from_spec(data, object, trusted=True)
    if isinstance(data, type):
        name = data.__name__
        raise InputError(f"{name} is a class.", remedy=f"Build it, as in {name}(...).")
    if isinstance(data, str | PathLike) and str(data).lower().endswith(".npz"):
        arguments = read_arguments(str(data))
        with naming(str(data)):
            return _from_arrays(arguments, partial)
    if _is_array(data):
        return Instances(data)
    if isinstance(data, tuple) and len(data) == 2 and _is_array(data[0]):
        return _from_arrays({"features": data[0], "labels": data[1]}, partial)
    if isinstance(data, Mapping) and "features" in data:
        return _from_arrays(data, partial)
    indexable = hasattr(data, "__getitem__") and hasattr(data, "__len__")
    if isinstance(data, Sample | Instances | DataLoader | Dataset) or is_data_module(data):
        return data
    if indexable and not isinstance(data, str | list | tuple | dict):
        return data
    raise InputError(f"A {type(data).__name__} cannot be read.", remedy=f"Give {_KINDS}.")


def is_data_module(data: Any) -> bool:
    """Whether ``data`` is a data module, under either of Lightning's two package names."""
    return hasattr(data, "val_dataloader") and hasattr(data, "prepare_data")


def has_split(data: Any, split: str) -> bool:
    """Whether ``data`` is a data module that offers ``split``."""
    return data.has_split(split) if _is_ours(data) else _overrides(data, f"{split}_dataloader")


def has_transfer_hooks(owner: Any) -> bool:
    """Whether a module or a data module changes batches on their way to a step."""
    return any(_overrides(owner, hook) for hook in _TRANSFER_HOOKS)


@dataclass(frozen=True)
class SourceReader:
    """Reads rows as a validation loop would hand them to a step, and leaves the source as it was.

    Args:
        trainer: The run whose transfer hooks and ``collate_fn`` apply, if there is one.
        unpack: Where a batch has its features, labels and context.
        limit: The most rows to read. By default, all.
        seed: Picks the rows of a source that has more.
        problem: A batch that ends in a dict gives as context the entries that it can use.
        partial: Whether a row whose labels are NaN has none. Otherwise it is refused.
    """

    trainer: Any = None
    unpack: Unpack = DEFAULT_UNPACK
    limit: int = sys.maxsize
    seed: int = 0
    problem: DecisionProblem | None = None
    partial: bool = False

    def read(self, data: Any, split: str) -> Sample:
        """The rows of anything that `as_source` returns. ``split`` applies to a data module."""
        if isinstance(data, Sample):
            rows = sample_positions(len(data.instances), self.limit, self.seed).tolist()
            return data if len(rows) == len(data.instances) else data.take(rows)
        if isinstance(data, Instances):
            rows = sample_positions(len(data), self.limit, self.seed).tolist()
            return Sample(on_cpu(data if len(rows) == len(data) else data.take(rows)), rows)
        if _is_ours(data):
            return self._from_ours(data, split)
        if is_data_module(data):
            return self.using_loader(data, split, self._from_loader)
        return self._from_loader(self.loader_of(data), getattr(self.trainer, "datamodule", None))

    def loader_of(self, data: Any) -> DataLoader[Any]:
        """A loader as it is, or one over a dataset that collates as the training loader does."""
        if isinstance(data, DataLoader):
            return data
        batched = getattr(self._train_loader, "batch_sampler", None) is not None
        collate = self._train_loader.collate_fn if batched else None
        return DataLoader(data, DEFAULT_BATCH_SIZE, collate_fn=collate)

    def using_loader(self, given: Any, split: str, use: Callable[[Any, Any], T]) -> T:
        """``use(loader, data_module)`` for a copy of a data module, set up as far as that needs."""
        data = copy(given)  # its setup may draw splits that replace the ones in use
        self._prepare(data, in_use=given is getattr(self.trainer, "datamodule", None))
        if not has_split(data, split):
            fault = f"{type(data).__name__} has no {split}_dataloader."
            raise InputError(fault, remedy="Give it one.")
        data.trainer = self.trainer or _idle_trainer()

        def attempt(stage: str | None) -> T:
            with generators_restored(given, depth=1):
                if stage is not None:
                    data.setup(stage)
                loader = _one_loader(getattr(data, f"{split}_dataloader")())
                if loader.dataset is None:  # a placeholder until setup
                    raise InputError(f"Its {split}_dataloader has no dataset.")
                return use(loader, data)

        for stage in _EARLIER_STAGES[split]:
            with suppress(Exception):
                return attempt(stage)
        return attempt("fit")

    def read_batches(self, batches: Iterable[Any], owner: Any = None) -> Sample:
        """The rows of ``batches`` in the order served, through the data module's hooks, if any."""
        with _validating(self.trainer):
            hooked = (self._hooked(batch, owner) for batch in batches)
            names = () if self.problem is None else context_names(self.problem)
            return collect(hooked, self.unpack, self.limit, names, partial=self.partial)

    def training_data(self) -> Sample:
        """The rows that the trainer fits on."""
        trainer, module = self.trainer, self.trainer.lightning_module
        if _is_ours(trainer.datamodule):
            return self.read(trainer.datamodule, "train")
        if trainer.train_dataloader is not None:
            return self._from_loader(trainer.train_dataloader, trainer.datamodule)
        if _overrides(trainer.datamodule, "train_dataloader"):
            return self.read(trainer.datamodule, "train")
        if _overrides(module, "train_dataloader"):
            return self._from_loader(module.train_dataloader(), None)
        raise InputError(
            "This run has no training data to measure from.", remedy=f"Set source to {_KINDS}."
        )

    def validation_data(self) -> Sample | None:
        """The rows that the trainer validates on, if they come from just one loader."""
        trainer, loaders = self.trainer, self.trainer.val_dataloaders
        if _is_ours(trainer.datamodule) or loaders is None:
            offered = has_split(trainer.datamodule, "val")
            return self.read(trainer.datamodule, "val") if offered else None
        single = not isinstance(loaders, list | tuple | dict) or len(loaders) == 1
        return self._from_loader(loaders, trainer.datamodule) if single else None

    @property
    def _train_loader(self) -> Any:
        return getattr(self.trainer, "train_dataloader", None)

    @property
    def _module(self) -> Any:
        return getattr(self.trainer, "lightning_module", None)

    def _prepare(self, data: Any, *, in_use: bool = False) -> None:
        if self.trainer is None:
            data.prepare_data()
        elif not in_use and data is not self.trainer.datamodule:
            if self.trainer.local_rank == 0:
                data.prepare_data()
            self.trainer.strategy.barrier()

    def _from_ours(self, data: Any, split: str) -> Sample:
        """Its instances keep their masses and decisions, which no batch would carry."""
        self._prepare(data)
        if hasattr(data, "_own_loader") and (own := data._own_loader(split)) is not None:
            # A transfer among the user's datasets, whose batches keep their form.
            reader = replace(self, unpack=data.unpack) if is_default(self.unpack) else self
            numbers = data.row_numbers(split)
            with numbered(numbers):
                read = reader._from_loader(own, None)
            return read._replace(rows=numbers[list(read.rows)].tolist())
        plain, rows, *_ = self.read(data.instances(split), split)
        if hasattr(data, "row_numbers"):
            rows = data.row_numbers(split)[rows].tolist()
        if not (has_transfer_hooks(data) or has_transfer_hooks(self._module)):
            return Sample(plain, rows)
        attached = copy(data)
        attached.trainer = self.trainer or _idle_trainer()
        with numbered(rows):
            hooked = self.read_batches(batch_loader(plain, DEFAULT_BATCH_SIZE), attached).instances
            return Sample(replace(plain, features=hooked.features, labels=hooked.labels), rows)

    def _from_loader(self, loader: Any, owner: Any) -> Sample:
        loader = _one_loader(loader)
        dataset = loader.dataset
        stream = isinstance(dataset, IterableDataset) and not isinstance(dataset, Sized)
        reader = replace(self, limit=min(self.limit, MOST_STREAM_ROWS + 1)) if stream else self
        in_use = dataset is getattr(self._train_loader, "dataset", None)
        with generators_restored(dataset, loader.collate_fn):
            private = private_loader(loader, self.limit, self.seed, in_use=in_use)
            indexed = isinstance(private.sampler, list) and private.batch_size is not None
            rows = _own_numbers(dataset, private.sampler) if indexed else ()
            with numbered(rows):
                read = reader.read_batches(private, owner)
        if stream and len(read.instances) > MOST_STREAM_ROWS:
            raise InputError(
                f"The stream does not end within {MOST_STREAM_ROWS:,} rows.",
                remedy="Give a dataset of the rows to use.",
            )
        return read._replace(rows=rows) if len(rows) == len(read.instances) else read

    def _hooked(self, batch: Any, owner: Any) -> Any:
        """The batch after Lightning's transfer hooks, where projects often normalise."""
        device = getattr(self._module, "device", torch.device("cpu"))
        for hook, arguments in zip(_TRANSFER_HOOKS, ((0,), (device, 0), (0,)), strict=True):
            if (chosen := owner if _overrides(owner, hook) else self._module) is not None:
                batch = getattr(chosen, hook)(batch, *arguments)
        return batch


def _from_arrays(arguments: Mapping[str, Any], partial: bool) -> Instances | Sample:
    given = dict(arguments)
    labels = given.pop("labels", None) if partial else None
    rows = from_spec({"class_path": "Instances", "init_args": given}, Instances)
    sample = with_labels(on_cpu(rows) if partial else rows, labels)
    return sample.instances if sample.some_labels is None else sample


def _one_loader(loader: Any) -> DataLoader[Any]:
    if isinstance(loader, list | tuple | dict) and len(loader) == 1:
        (loader,) = loader.values() if isinstance(loader, dict) else loader
    if not isinstance(loader, DataLoader):
        raise InputError(
            f"Its batches come from a {type(loader).__name__}, not from one DataLoader.",
            remedy="Pass the loader or dataset to read as source, or as a target of its own.",
        )
    return loader


def _own_numbers(dataset: Any, keys: Sequence[Any]) -> Sequence[Any]:
    """The keys as the user's whole dataset knows them, of which ``random_split`` gives subsets."""
    while isinstance(dataset, Subset):
        dataset, keys = dataset.dataset, [int(dataset.indices[key]) for key in keys]
    return keys


@contextmanager
def _validating(trainer: Any) -> Iterator[None]:
    """Hooks that augment while ``trainer.training`` must leave these batches alone."""
    if trainer is None:
        yield
        return
    stage, trainer.validating = trainer.state.stage, True
    try:
        yield
    finally:
        trainer.state.stage = stage


def _idle_trainer() -> Any:
    """A trainer for a data module whose ``setup`` or hooks ask theirs what it is doing."""
    from lightning.pytorch import Trainer

    with quiet():
        trainer = Trainer(accelerator="cpu", devices=1, barebones=True)
    trainer.validating = True
    return trainer


def _is_array(data: Any) -> bool:
    return isinstance(data, Tensor | np.ndarray) or hasattr(data, "to_numpy")


def _is_ours(data: Any) -> bool:
    return hasattr(data, "build_split") and hasattr(data, "instances")


def _overrides(owner: Any, hook: str) -> bool:
    """Whether ``owner`` has its own ``hook``, under either of Lightning's two package names."""
    method = getattr(owner, hook, None)
    return method is not None and getattr(method, "__qualname__", "") != f"DataHooks.{hook}"
