"""One seed's sources and target, read from their data modules."""

import sys
from dataclasses import dataclass, replace
from typing import Any

from lightning.pytorch import LightningDataModule
from lightning.pytorch.utilities.model_helpers import is_overridden
from torch.utils.data import DataLoader

from ptotransfer.datasets.sampling import random_stream
from ptotransfer.errors import InputError, naming
from ptotransfer.experiments.study.building import build
from ptotransfer.experiments.study.config import StudyConfig
from ptotransfer.experiments.study.training import BATCH_HOOKS, build_trainer, seeded
from ptotransfer.instances import Instances
from ptotransfer.specs import Spec
from ptotransfer.training.data.base import Split, SplitDataModule
from ptotransfer.training.data.batches import batch_loader
from ptotransfer.training.unpacking import collect

DRAWN = "drawn"
"""An argument with this value gets a whole number of its own for each seed and domain."""

TARGET = "the target"


@dataclass(frozen=True)
class Domain:
    """A source's or the target's rows. Only the target's ``test`` rows are read."""

    train: Instances
    val: Instances | None
    test: Instances | None
    description: str


def load_target(config: StudyConfig, seed: int) -> Domain:
    """The target as one of the study's seeds draws it."""
    with naming("The target"):
        return _load(_drawn(config.target_spec, seed, TARGET), draw(seed, TARGET), test=True)


def load_source(config: StudyConfig, seed: int, name: str, *, like_target: bool = False) -> Domain:
    """A source. ``like_target`` gives it the target's ``seed``, to show the shift on equal rows."""
    spec = _drawn(config.source_specs[name], seed, f"source {name}")
    target = _drawn(config.target_spec, seed, TARGET)["init_args"]
    if like_target and "seed" in spec["init_args"] and "seed" in target:
        spec["init_args"]["seed"] = target["seed"]
    with naming(f"Source {name!r}"):
        return _load(spec, draw(seed, f"source {name}"), test=False)


def draw(seed: int, *names: str) -> int:
    """The whole number that a study's seed and some names stand for."""
    return int(random_stream(seed, "study", *names).randint(2**31))


def _drawn(spec: Spec, seed: int, domain: str) -> Spec:
    given = spec["init_args"]
    keys = [key for key, value in given.items() if isinstance(value, str) and value == DRAWN]
    return {**spec, "init_args": given | {key: draw(seed, domain, key) for key in keys}}


def _load(spec: Spec, seed: int, *, test: bool) -> Domain:
    with seeded(seed):  # a data module may draw its splits, or shuffle, from the global state
        data = build(spec, LightningDataModule)
        if _has_hooks(data):  # those that augment ask their trainer whether it is training
            data.trainer = build_trainer({"epochs": 1, "trainer": {}})
            data.trainer.validating = True
        data.prepare_data()
        data.setup("fit")
        train, val = _read(data, "train"), _read(data, "val")
        if test:
            data.setup("test")
        held_out = _read(data, "test") if test else None
    if train is None or (test and held_out is None):
        missing = "training rows" if train is None else "test rows, on which regret is measured"
        raise InputError(f"{spec['class_path']} has no {missing}. Give it some.")
    return Domain(train, val, held_out, getattr(data, "description", type(data).__name__))


def _read(data: Any, split: Split) -> Instances | None:
    if isinstance(data, SplitDataModule):
        rows = data.instances(split) if data.has_split(split) else None
        if rows is not None and _has_hooks(data):
            hooked = _collect(data, batch_loader(rows, data.batch_size))
            rows = replace(rows, features=hooked.features, labels=hooked.labels)
    elif is_overridden(f"{split}_dataloader", data):
        loader = getattr(data, f"{split}_dataloader")()
        if not isinstance(loader, DataLoader):
            raise InputError(f"{split}_dataloader must return one DataLoader.")
        rows = _collect(data, loader)
    else:
        return None
    if rows is not None and rows.labels is None:
        raise InputError(f"The {split} rows have no labels. A study needs them to measure regret.")
    return rows


def _has_hooks(data: LightningDataModule) -> bool:
    return any(is_overridden(hook, data) for hook in BATCH_HOOKS)


def _collect(data: LightningDataModule, loader: DataLoader[Any]) -> Instances:
    """Every row as a validation step would get it."""
    before, after = (getattr(data, hook) for hook in BATCH_HOOKS)
    batches = (after(before(batch, 0), 0) for batch in loader)
    return collect(batches, _features_and_labels, sys.maxsize)[0]


def _features_and_labels(batch: Any) -> tuple[Any, Any]:
    if not isinstance(batch, tuple | list) or len(batch) < 2:
        raise InputError("A study needs batches of (features, labels)")
    return batch[0], batch[1]
