"""The sources and the target of a `TransferDataModule`: read, split, and brought into line."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch.utils.data import DataLoader, Dataset, Sampler

from ptotransfer.arrays import as_float, moved
from ptotransfer.distance.sample import Sample
from ptotransfer.errors import InputError, naming
from ptotransfer.instances import Instances
from ptotransfer.models.isolation import own_randomness
from ptotransfer.ranking.sizes import MOST_SOURCE_ROWS_RANKED, MOST_TARGET_ROWS_RANKED
from ptotransfer.training.data.base import Split, SplitDataModule, lined_up
from ptotransfer.training.data.batches import batch_loader
from ptotransfer.training.data.own_batches import loader_like, own_loader, served_rows
from ptotransfer.training.sources import SourceReader, has_split, is_data_module, source_loader


class TransferDomains:
    """Reads each dataset when it is first needed, and once.

    Where all of them are the user's own datasets, training draws from those, so that batches keep
    their form and their augmentations. Otherwise all are read into memory, and served as tensors.

    Args:
        sources: What `as_source` returns, by name.
        target: One more of those.
        reader: Knows the form of the user's batches.
        val: The share of the target's last rows to hold out, if it has no validation rows.
    """

    def __init__(
        self, sources: Mapping[str, Any], target: Any, reader: SourceReader, val: float
    ) -> None:
        self.sources, self.target, self.reader, self.val = sources, target, reader, val
        self._samples: dict[Split, Sample] = {}
        self._source_numbers: dict[str, Any] = {}

    @cached_property
    def own_loaders(self) -> dict[str | None, DataLoader[Any]] | None:
        """Each source's training loader, and under ``None`` the target's, if all have one."""
        loaders: dict[str | None, DataLoader[Any]] = {}
        for name, data in [(None, self._target_for("train")), *self.sources.items()]:
            with naming("target" if name is None else f"Source {name!r}"):
                if (loader := own_loader(data, "train", self.reader.seed)) is None:
                    return None
            loaders[name] = loader
        return loaders

    def origin(self, split: Split) -> tuple[Split, slice]:
        """The split of the target as it was given that holds ``split``, and which rows of it."""
        if split == "test" or not self._held_out:
            return split, slice(None)
        return "train", slice(-self._held_out, None) if split == "val" else slice(-self._held_out)

    def target_rows(self, split: Split) -> Instances | None:
        """The target's rows of one split, if it has any."""
        origin, rows = self.origin(split)
        if origin != "train" and not has_split(self.target, origin):
            return None
        found, train = self._read_target(origin).instances, self._read_target("train").instances
        with naming(f"The target's {split} split"):
            return lined_up(found, like=train).take(rows)

    def row_numbers(self, split: Split) -> np.ndarray:
        """The number that each of the target's rows has in the user's data."""
        origin, rows = self.origin(split)
        return np.asarray(self._read_target(origin).rows)[rows]

    def label_scale(self, split: Split) -> float | np.ndarray:
        """What the target's labels were divided by."""
        origin, rows = self.origin(split)
        scale = _scale(self.target, origin)
        return scale[rows] if isinstance(scale, np.ndarray) else scale

    @cached_property
    def source_sizes(self) -> dict[str, int]:
        """How many rows each source has."""
        if self.own_loaders is None:
            return {name: len(rows) for name, rows in self._given_sources.items()}
        return {name: len(served_rows(self.own_loaders[name])) for name in self.sources}

    @cached_property
    def source_rows(self) -> dict[str, Instances]:
        """Each source's rows in the units of the target's labels. Of own datasets, a sample."""
        return self._sources_at(self._level if _is_scaled(self.target) else None, 1 / self._level)

    def rows_to_rank(self) -> tuple[dict[str, Instances], Instances]:
        """Samples of the sources and of the target's training rows, in the user's units."""
        target = _times(self._train, self.label_scale("train"))
        # Not the target's own scale, in which its validation rows may have had a say.
        scaled = _is_scaled(self.target) and target.labels is not None
        sources = self._sources_at(float(moved(target.labels).abs().mean()) if scaled else None)  # type: ignore[arg-type]
        seed = self.reader.seed
        samples = {
            name: rows.sample(MOST_SOURCE_ROWS_RANKED, seed) for name, rows in sources.items()
        }
        return samples, target.sample(MOST_TARGET_ROWS_RANKED, seed)

    def masses(self, names: Sequence[str]) -> list[np.ndarray]:
        """How much each row counts, in the sources called ``names`` and then in the target."""
        if self.own_loaders is not None:
            sizes = [*(self.source_sizes[name] for name in names), len(self._train)]
            return [np.ones(size) for size in sizes]
        parts = [*(self._given_sources[name] for name in names), self._train]
        return [np.ones(len(p)) if p.masses is None else moved(p.masses).numpy() for p in parts]

    def training_loader(
        self, names: Sequence[str], batch_size: int, sampler: Sampler[int]
    ) -> DataLoader[Any]:
        """Batches from the sources called ``names`` and then the target, laid end to end."""
        if self.own_loaders is not None:
            datasets: list[Dataset[Any]] = [served_rows(self.own_loaders[name]) for name in names]
            datasets.append(served_rows(self.own_loaders[None], range(len(self._train))))
            return loader_like(self.own_loaders[None], datasets, batch_size, sampler)
        parts = [*(self.source_rows[name] for name in names), self._train]
        # Masses have become chances of being drawn, and the decisions taken teach nothing.
        rows = Instances.concat([_typed_like(part, self._train) for part in parts])
        scale = np.full(len(rows), self._level)
        scale[-len(self._train) :] = np.ravel(self.label_scale("train"))
        numbers = [*(self._source_numbers[name] for name in names), self.row_numbers("train")]
        places = np.array([*(f"Source {name!r}" for name in names), "target"], dtype=object)
        return batch_loader(
            rows,
            batch_size,
            sampler=sampler,
            scale=scale,
            numbers=np.concatenate(numbers),
            places=places.repeat([len(part) for part in parts]),
        )

    def own_target_loader(self, split: Split, batch_size: int) -> DataLoader[Any]:
        """The target's own batches of one split, in the order of `target_rows`."""
        origin, rows = self.origin(split)
        if (loader := own_loader(self._target_for(origin), origin, self.reader.seed)) is None:
            raise InputError(
                f"The target's {origin} loader is a stream or has no batch size.",
                argument="target",
                remedy="Give it a dataset with a length, as its training loader has.",
            )
        served = range(len(self._read_target(origin).instances))
        return loader_like(loader, [served_rows(loader, served[rows])], batch_size)

    def _target_for(self, split: Split) -> Any:
        return self.target if split == "test" else self._fitted_target

    @cached_property
    def _fitted_target(self) -> Any:
        """Set up once for training and validation, or a random split would put rows in both."""
        if not is_data_module(self.target):
            return self.target
        with naming("target"):
            found = source_loader(self.target, "train", seed=self.reader.seed)
        return self.target if found is None else found[1]

    @cached_property
    def _held_out(self) -> int:
        if not self.val or has_split(self.target, "val"):
            return 0
        rows = len(self._read_target("train").instances)
        return min(max(1, round(self.val * rows)), rows - 1)

    @cached_property
    def _train(self) -> Instances:
        rows = self.target_rows("train")
        assert rows is not None
        if rows.labels is None:
            raise InputError("The target has no labels.", argument="target", remedy="Give them.")
        return rows

    @cached_property
    def _level(self) -> float:
        return float(np.mean(self.label_scale("train")))

    @cached_property
    def _given_sources(self) -> dict[str, Instances]:
        reader = self.reader
        if self.own_loaders is not None:
            reader = replace(reader, limit=MOST_SOURCE_ROWS_RANKED)
        target, given = self._train, {}
        for name, data in self.sources.items():
            with naming(f"Source {name!r}"):
                rows, self._source_numbers[name], *_ = _read(reader, data, "train")
                if rows.labels is None:
                    raise InputError("It has no labels.", remedy="Give them, or leave it out.")
                given[name] = lined_up(rows, like=target)
        return given

    def _sources_at(self, level: float | None, factor: float = 1.0) -> dict[str, Instances]:
        """The sources in the user's units times ``factor``, with scaled ones first at ``level``."""
        sources = {}
        for name, rows in self._given_sources.items():
            data = self.sources[name]
            scale = level if level is not None and _is_scaled(data) else _scale(data, "train")
            sources[name] = _times(rows, scale * factor)
        return sources

    def _read_target(self, split: Split) -> Sample:
        if split not in self._samples:
            data = self._target_for(split)
            with naming("target"):
                self._samples[split] = _read(self.reader, data, split)
        return self._samples[split]


def _read(reader: SourceReader, data: Any, split: Split) -> Sample:
    with own_randomness(reader.seed, torch.device("cpu")):
        return reader.read(data, split)


def _scale(data: Any, split: Split) -> float | np.ndarray:
    return data.label_scale(split) if isinstance(data, SplitDataModule) else 1.0


def _is_scaled(data: Any) -> bool:
    return bool(np.any(_scale(data, "train") != 1))


def _times(rows: Instances, factor: float | np.ndarray) -> Instances:
    if rows.labels is None or np.allclose(factor, 1, rtol=1e-12, atol=0):
        return rows
    labels = as_float(rows.labels, "labels")
    return replace(rows, labels=labels * torch.as_tensor(factor).to(labels), decisions=None)


def _typed_like(rows: Instances, target: Instances) -> Instances:
    """Features, labels and context alone, with floats of the width that the target's have."""
    arrays = {name: getattr(rows, name) for name in ("features", "labels")}
    for name, values in arrays.items():
        if getattr(target, name).is_floating_point():
            arrays[name] = values.to(getattr(target, name).dtype)
    return replace(rows, **arrays, decisions=None, masses=None)
