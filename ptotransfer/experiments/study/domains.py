"""One seed's sources and target, read from their data modules."""

import warnings
from dataclasses import dataclass, replace

import numpy as np
from lightning.pytorch import LightningDataModule
from torch.utils.data import DataLoader

from ptotransfer.datasets.sampling import random_stream
from ptotransfer.errors import InputError, naming
from ptotransfer.experiments.study.building import build, build_problem
from ptotransfer.experiments.study.config import StudyConfig
from ptotransfer.experiments.study.training import build_trainer, seeded
from ptotransfer.instances import Instances, aligned
from ptotransfer.problems.newsvendor import Newsvendor
from ptotransfer.specs import Spec
from ptotransfer.training.data.base import SplitDataModule
from ptotransfer.training.sources import SourceReader, has_split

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
        spec = _drawn(config.target_spec, seed, TARGET)
        return _load(config, spec, draw(seed, TARGET), test=True)


def load_source(
    config: StudyConfig, seed: int, name: str, target: Domain, *, same_seed: bool = False
) -> Domain:
    """A source, with its columns in the target's order.

    With ``same_seed`` it is drawn with the target's ``seed``, to show the shift on equal rows.
    """
    spec = _drawn(config.source_specs[name], seed, f"source {name}")
    theirs = _drawn(config.target_spec, seed, TARGET)["init_args"]
    if same_seed and "seed" in spec["init_args"] and "seed" in theirs:
        spec["init_args"]["seed"] = theirs["seed"]
    with naming(f"Source {name!r}"):
        source = _load(config, spec, draw(seed, f"source {name}"), test=False)
        train, val = (rows and aligned(rows, target.train) for rows in (source.train, source.val))
    assert train is not None
    _check_alike(name, train, target.train)
    return replace(source, train=train, val=val)


def draw(seed: int, *names: str) -> int:
    """The whole number that a study's seed and some names stand for."""
    return int(random_stream(seed, "study", *names).randint(2**31))


def _drawn(spec: Spec, seed: int, domain: str) -> Spec:
    given = spec["init_args"]
    keys = [key for key, value in given.items() if isinstance(value, str) and value == DRAWN]
    return {**spec, "init_args": given | {key: draw(seed, domain, key) for key in keys}}


def _load(config: StudyConfig, spec: Spec, seed: int, *, test: bool) -> Domain:
    problem = build_problem(next(iter(config.problems.values())))
    with seeded(seed):  # a data module may draw its splits, or shuffle, from the global state
        data = build(spec, LightningDataModule)
        reader = SourceReader(build_trainer({"epochs": 1, "trainer": {}}), problem=problem)
        data.trainer = reader.trainer  # hooks that augment ask it whether it is training
        data.prepare_data()
        data.setup("fit")
        splits = _read(reader, data, "train", "val")
        if test:
            data.setup("test")
            splits |= _read(reader, data, "test")
    for split, rows in splits.items():
        if rows.labels is None:
            raise InputError(
                f"The {split} rows have no labels. A study needs them to measure regret."
            )
    if "train" not in splits or (test and "test" not in splits):
        missing = "test rows, on which regret is measured" if "train" in splits else "training rows"
        raise InputError(f"{spec['class_path']} has no {missing}. Give it some.")
    if isinstance(data, SplitDataModule):
        _check_units(config, data)
    description = getattr(data, "description", type(data).__name__)
    return Domain(splits["train"], splits.get("val"), splits.get("test"), description)


def _read(reader: SourceReader, data: LightningDataModule, *names: str) -> dict[str, Instances]:
    """Those splits that the data module has, all from one setup, so that none overlaps another."""
    splits = {}
    for split in (name for name in names if has_split(data, name)):
        if isinstance(data, SplitDataModule):
            splits[split] = reader.read(data, split).instances
        elif isinstance(loader := getattr(data, f"{split}_dataloader")(), DataLoader):
            splits[split] = reader.read_batches(loader, data).instances
        else:
            raise InputError(f"{split}_dataloader must return one DataLoader.")
    return splits


def _check_units(config: StudyConfig, data: SplitDataModule) -> None:
    """Refuse or warn where scaled labels would change the decisions: jobs never unscale them."""
    if np.all(data.label_scale("train") == 1):
        return
    for problem in map(build_problem, config.problems.values()):
        if np.all(data.problem_scale("train", problem) == 1):
            continue
        fault = (
            f"{type(data).__name__} divides its labels by their mean, and a study solves "
            f"{type(problem).__name__} for those scaled labels."
        )
        remedy = "Use a data module with unscaled labels, such as a table without scale_labels."
        if type(problem) is Newsvendor:
            raise InputError(f"{fault} A pack or a capacity needs their own units.", remedy=remedy)
        warnings.warn(
            f"{fault} If it has limits in the labels' units, the regrets are wrong. {remedy}",
            stacklevel=1,
        )


def _check_alike(name: str, source: Instances, target: Instances) -> None:
    for part in ("features", "labels"):
        ours, theirs = (tuple(getattr(side, part).shape[1:]) for side in (source, target))
        if ours != theirs:
            raise InputError(
                f"Source {name!r} has {part} of shape {ours} a row, and the target {theirs}. "
                "One model must fit both: give them the same shape."
            )
