"""Reading a source or a target, of whatever kind, as `Instances`."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from copy import copy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from ptotransfer.distance.watch import Sample
from ptotransfer.errors import InputError, numbered
from ptotransfer.instances import Instances
from ptotransfer.specs import from_spec
from ptotransfer.training.callback.batches import Unpack, collect
from ptotransfer.training.callback.isolation import generators_restored
from ptotransfer.training.callback.loaders import DEFAULT_BATCH_SIZE, drawn, private_loader
from ptotransfer.training.data.base import Split, SplitDataModule
from ptotransfer.training.data.batches import batch_loader

_KINDS = "a data module, a DataLoader, a Dataset or Instances(features=..., labels=...)"
# Nothing says whether a data module is set up (None), except that its loader works. And many build
# their validation split under "fit" alone, which is tried last.
_EARLIER_STAGES = {"train": (None,), "val": (None, "validate")}
_TRANSFER_HOOKS = (
    "on_before_batch_transfer",
    "transfer_batch_to_device",
    "on_after_batch_transfer",
)


def as_data(data: Any) -> Any:
    """``data`` if it can be read, built first if it is a config's ``class_path``."""
    if isinstance(data, Mapping) and "class_path" in data:
        data = from_spec(data, object, trusted=True)
    indexable = hasattr(data, "__getitem__") and hasattr(data, "__len__")
    plain = isinstance(data, str | list | tuple | dict | Tensor | np.ndarray)
    known = isinstance(data, Instances | DataLoader | Dataset) or _is_data_module(data)
    if isinstance(data, type):
        raise InputError(f"{data.__name__} is a class. Build it, as in {data.__name__}(...).")
    if not (known or (indexable and not plain)):
        raise InputError(f"A {type(data).__name__} cannot be read. Give {_KINDS}.")
    return data


@dataclass(frozen=True)
class Reader:
    """Reads at most ``limit`` rows, as the trainer's validation loop would hand them to a step."""

    trainer: Any
    unpack: Unpack
    limit: int
    seed: int

    def training_data(self) -> Sample:
        """The rows that the trainer fits on."""
        trainer, module = self.trainer, self.trainer.lightning_module
        if isinstance(trainer.datamodule, SplitDataModule):
            return self.read(trainer.datamodule, "train")
        if trainer.train_dataloader is not None:
            return self._from_loader(trainer.train_dataloader, trainer.datamodule)
        if _overrides(trainer.datamodule, "train_dataloader"):
            return self.read(trainer.datamodule, "train")
        if _overrides(module, "train_dataloader"):
            return self._from_loader(module.train_dataloader(), None)
        raise InputError(f"This run has no training data to measure from. Set source to {_KINDS}.")

    def read(self, data: Any, split: Split) -> Sample:
        """The rows of anything that `as_data` accepts. ``split`` applies to a data module."""
        if isinstance(data, Sample):  # already read
            return data
        if isinstance(data, Instances):
            rows = drawn(len(data), self.limit, self.seed)
            taken = data if len(rows) == len(data) else data.take(rows)
            arrays = {name: each.cpu() for name, each in vars(taken).items() if each is not None}
            return Sample(Instances(**arrays), rows)
        if _is_data_module(data):
            return self._from_data_module(data, split)
        if not isinstance(data, DataLoader):
            collate = getattr(self.trainer.train_dataloader, "collate_fn", None)
            batched = getattr(self.trainer.train_dataloader, "batch_sampler", None) is not None
            data = DataLoader(data, DEFAULT_BATCH_SIZE, collate_fn=collate if batched else None)
        return self._from_loader(data, self.trainer.datamodule)

    def _from_data_module(self, given: Any, split: Split) -> Sample:
        ours = isinstance(given, SplitDataModule)
        data = given if ours else copy(given)  # setup may draw splits that replace the user's
        if given is not self.trainer.datamodule:
            if self.trainer.local_rank == 0:
                data.prepare_data()
            self.trainer.strategy.barrier()
        if ours:
            return self._from_ours(data, split)
        if not _overrides(data, f"{split}_dataloader"):
            raise InputError(f"{type(data).__name__} has no {split}_dataloader. Give it one.")
        data.trainer = self.trainer

        def attempt(stage: str | None) -> Sample:
            with generators_restored(given, depth=1):
                if stage is not None:
                    data.setup(stage)
                return self._from_loader(getattr(data, f"{split}_dataloader")(), data)

        for stage in _EARLIER_STAGES[split]:
            with suppress(Exception):
                return attempt(stage)
        return attempt("fit")

    def _from_ours(self, data: SplitDataModule, split: Split) -> Sample:
        """Its instances keep their masses and decisions, which no batch would carry."""
        plain, rows = self.read(data.instances(split), split)
        owners = data, self.trainer.lightning_module
        if not any(_overrides(owner, hook) for owner in owners for hook in _TRANSFER_HOOKS):
            return Sample(plain, rows)
        attached = copy(data)
        attached.trainer = self.trainer
        with numbered(rows):
            hooked, _ = self._from_loader(batch_loader(plain, DEFAULT_BATCH_SIZE), attached)
            return Sample(replace(plain, features=hooked.features, labels=hooked.labels), rows)

    def _from_loader(self, loader: Any, owner: Any) -> Sample:
        if isinstance(loader, list | tuple | dict) and len(loader) == 1:
            (loader,) = loader.values() if isinstance(loader, dict) else loader
        if not isinstance(loader, DataLoader):
            raise InputError(
                f"Its batches come from a {type(loader).__name__}, not from one DataLoader. "
                "Pass the loader or dataset to measure as source, or as a target of its own."
            )
        in_use = loader.dataset is getattr(self.trainer.train_dataloader, "dataset", None)
        with generators_restored(loader.dataset, loader.collate_fn), _validating(self.trainer):
            private = private_loader(loader, self.limit, self.seed, in_use=in_use)
            indexed = isinstance(private.sampler, list) and private.batch_size is not None
            rows = private.sampler if indexed else ()
            with numbered(rows):
                read = collect((self._hooked(b, owner) for b in private), self.unpack, self.limit)
        return Sample(read, rows if len(rows) == len(read) else range(len(read)))

    def _hooked(self, batch: Any, owner: Any) -> Any:
        """The batch after Lightning's transfer hooks, where projects often normalise."""
        module = self.trainer.lightning_module
        before, transfer, after = (
            getattr(owner if _overrides(owner, hook) else module, hook) for hook in _TRANSFER_HOOKS
        )
        return after(transfer(before(batch, 0), module.device, 0), 0)


@contextmanager
def _validating(trainer: Any) -> Iterator[None]:
    """Hooks that augment while ``trainer.training`` must leave these batches alone."""
    stage, trainer.validating = trainer.state.stage, True
    try:
        yield
    finally:
        trainer.state.stage = stage


def _is_data_module(data: Any) -> bool:
    return hasattr(data, "val_dataloader") and hasattr(data, "prepare_data")


def _overrides(owner: Any, hook: str) -> bool:
    """Whether ``owner`` has its own ``hook``, under either of Lightning's two package names."""
    method = getattr(owner, hook, None)
    return method is not None and getattr(method, "__qualname__", "") != f"DataHooks.{hook}"
