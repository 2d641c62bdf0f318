"""What our data modules share: splits built when first asked for, and their loaders."""

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Any, Literal, get_args

import lightning.pytorch
import numpy as np
import pytorch_lightning
from torch.utils.data import DataLoader

from ptotransfer.distance.sample import Sample
from ptotransfer.errors import InputError, check_count, unknown_name
from ptotransfer.instances import Instances, aligned
from ptotransfer.problems.base import DecisionProblem, decision_degree
from ptotransfer.training.data.batches import Batch, EpochSampler, batch_loader, shuffled
from ptotransfer.training.sources import SourceReader

Split = Literal["train", "val", "test"]
SPLITS: tuple[Split, ...] = get_args(Split)


# Lightning ships under two names, and each one's trainer accepts only its own class.
class SplitDataModule(  # type: ignore[misc]
    lightning.pytorch.LightningDataModule, pytorch_lightning.LightningDataModule, ABC
):
    """A data module whose splits are `Instances`. It needs no call to ``setup``.

    A subclass gives `description` and `build_split`.

    Args:
        batch_size: Instances in a batch.
        seed: Seed of the order in which training rows are shuffled.
    """

    def __init__(self, *, batch_size: int, seed: int) -> None:
        super().__init__()
        check_count(batch_size, "batch_size")
        check_count(seed, "seed", minimum=0)
        self.batch_size = batch_size
        self.seed = seed
        self._built: dict[Split, Instances | None] = {}

    @property
    @abstractmethod
    def description(self) -> str:
        """One line that says what the data is, and whether it is real or generated."""

    @abstractmethod
    def build_split(self, split: Split) -> Instances | None:
        """Make one split, or return None if it is empty. Called at most once for each."""

    def has_split(self, split: Split) -> bool:
        """Say whether ``split`` has any rows."""
        return self._split(split) is not None

    def instances(self, split: Split) -> Instances:
        """Return the rows of "train", "val" or "test", building that split and no other."""
        rows = self._split(split)
        if rows is None:
            raise InputError(
                f"The {split} split of {type(self).__name__} ({self.description}) has no rows.",
                remedy="Give it some, or use another split.",
            )
        return rows

    def sample(self, split: Split, trainer: Any = None) -> Sample:
        """Return a split's rows as a step of ``trainer`` would be given them."""
        return SourceReader(trainer).read(self, split)

    def row_keys(self, split: Split) -> dict[str, np.ndarray]:
        """Return the columns that tell a split's rows apart, each ``(n,)`` or ``(n, items)``."""
        return {"row": np.arange(len(self.instances(split)))}

    def row_numbers(self, split: Split) -> np.ndarray:
        """Return the number that each row of a split has in the user's own data, ``(n,)``."""
        return np.arange(len(self.instances(split)))

    def label_scale(self, split: Split) -> float | np.ndarray:
        """Return the factor, for all rows or for each, that gives labels their own units back."""
        return 1.0

    def problem_scale(self, split: Split, problem: DecisionProblem) -> float | np.ndarray:
        """Return the factor for labels and predictions before ``problem`` solves and scores them.

        It is `label_scale`, but 1 for a problem whose decisions are as good in any unit.
        """
        any_unit = decision_degree(problem, self.instances(split).context) is not None
        return 1.0 if any_unit else self.label_scale(split)

    def train_dataloader(self) -> DataLoader[Batch]:
        """Return shuffled batches of the training split."""
        rows = len(self.instances("train"))
        return self._loader("train", shuffled(rows, self.seed, self._first_epoch()))

    def val_dataloader(self) -> DataLoader[Batch] | list[DataLoader[Batch]]:
        """Return batches of the validation split, or no loader if it is empty."""
        return self._loader("val") if self.has_split("val") else []

    def test_dataloader(self) -> DataLoader[Batch]:
        """Return batches of the test split."""
        return self._loader("test")

    def predict_dataloader(self) -> DataLoader[Batch]:
        """Return batches of the test split."""
        return self.test_dataloader()

    def _loader(self, split: Split, sampler: EpochSampler | None = None) -> DataLoader[Batch]:
        rows, scale = self.instances(split), self.label_scale(split)
        numbers = self.row_numbers(split)
        return batch_loader(rows, self.batch_size, sampler=sampler, scale=scale, numbers=numbers)

    def _first_epoch(self) -> int:
        """Where a resumed run goes on. Workers start to load before a sampler is told."""
        return 0 if self.trainer is None else self.trainer.current_epoch

    def _split(self, split: Split) -> Instances | None:
        if split not in SPLITS:
            raise unknown_name("split", split, SPLITS)
        if split not in self._built:
            self._built[split] = self.build_split(split)
        return self._built[split]


class SizedDataModule(SplitDataModule):
    """A data module that is told how many rows each split has. A subclass gives `draw`."""

    def __init__(
        self, *, train_size: int, val_size: int, test_size: int, batch_size: int, seed: int
    ) -> None:
        super().__init__(batch_size=batch_size, seed=seed)
        self.train_size = train_size
        self.val_size = val_size
        self.test_size = test_size
        for split in SPLITS:
            check_count(self._size(split), f"{split}_size", minimum=0)

    @abstractmethod
    def draw(self, split: Split, rows: int) -> Instances:
        """Make ``rows`` rows of one split."""

    def build_split(self, split: Split) -> Instances | None:
        """Draw the split, unless its size is 0."""
        rows = self._size(split)
        return self.draw(split, rows) if rows else None

    def _around_cut(self, split: Split) -> tuple[int, int]:
        """Where a split of consecutive days starts and stops, counted from the first test day."""
        rows = self._size(split)
        start = {"train": -rows - self.val_size, "val": -rows, "test": 0}[split]
        return start, start + rows

    def _size(self, split: Split) -> int:
        return {"train": self.train_size, "val": self.val_size, "test": self.test_size}[split]


def lined_up(rows: Instances, like: Instances) -> Instances:
    """``rows`` with their columns in the order of ``like``'s, if one model can take both."""
    rows = aligned(rows, like)
    for field in ("features", "labels"):
        found, wanted = getattr(rows, field), getattr(like, field)
        if found is None or wanted is None or found.shape[1:] == wanted.shape[1:]:
            continue
        if found[0].numel() != 1 or wanted[0].numel() != 1:
            raise InputError(
                f"A row of its {field} has shape {tuple(found.shape[1:])}, but a training row has "
                f"{tuple(wanted.shape[1:])}.",
                argument=field,
                remedy="Give both the same columns.",
            )
        rows = replace(rows, **{field: found.reshape(-1, *wanted.shape[1:])})
    found, wanted = sorted(rows.context or ()), sorted(like.context or ())
    if found != wanted:
        raise InputError(
            f"Its context is {found}, but that of the training rows is {wanted}.",
            argument="context",
            remedy="Give both the same entries.",
        )
    return rows
