"""A data module over arrays that the user already has."""

from pathlib import Path

import numpy as np

from ptotransfer.datasets.npz import read_instances
from ptotransfer.datasets.sampling import random_stream
from ptotransfer.errors import InputError, naming
from ptotransfer.instances import Instances
from ptotransfer.training.data.base import SPLITS, Split, SplitDataModule, lined_up


class InstancesDataModule(SplitDataModule):
    """Serve `Instances` as batches ``(features, labels)``.

    Instances with masses give ``(features, labels, weight)``, with weights that average 1, and
    any context follows as a dict. Splits whose columns have names are matched by name.
    Any split may be the path of an NPZ file with the arrays ``features`` and ``labels``, and
    optionally ``decisions`` and ``masses``. They are served as they are, in any shape.

    Args:
        train: The training rows.
        val: The validation rows, or the fraction of ``train`` to hold out for them at random.
        test: The test rows, or the fraction of ``train`` to hold out for them at random.
        batch_size: Instances in a batch.
        seed: Seed of the held-out rows and of the shuffling.

    Example:
        >>> import numpy as np
        >>> rows = Instances(features=np.zeros((50, 3)), labels=np.ones((50, 2)))
        >>> InstancesDataModule(rows, val=0.2).description
        'given rows: 40 train, 10 val'
    """

    def __init__(
        self,
        train: str | Path | Instances,
        *,
        val: float | str | Path | Instances | None = None,
        test: float | str | Path | Instances | None = None,
        batch_size: int = 32,
        seed: int = 0,
    ) -> None:
        super().__init__(batch_size=batch_size, seed=seed)
        self._files = [Path(f).name for f in (train, val, test) if isinstance(f, str | Path)]
        whole = _read(train)
        if not isinstance(whole, Instances):
            raise InputError(
                f"train is a {type(train).__name__}. Pass Instances(features=..., labels=...)."
            )
        held = {"val": _read(val), "test": _read(test)}
        self._numbers = _divide(len(whole), held["val"], held["test"], seed)
        self._given: dict[Split, Instances] = {}
        for split in SPLITS:
            if split in self._numbers:
                self._given[split] = whole.take(self._numbers[split])
            elif isinstance(rows := held.get(split, whole), Instances):
                with naming(f"The {split} split"):
                    self._given[split] = lined_up(rows, like=whole)

    @property
    def description(self) -> str:
        """Any files, and the number of rows in each split."""
        sizes = ", ".join(f"{len(rows):,} {split}" for split, rows in self._given.items())
        return f"{', '.join(self._files) or 'given rows'}: {sizes}"

    def build_split(self, split: Split) -> Instances | None:
        """Return the rows that were given or held out."""
        return self._given.get(split)

    def row_numbers(self, split: Split) -> np.ndarray:
        """Return each row's position in the arrays that were given."""
        return self._numbers[split] if split in self._numbers else super().row_numbers(split)


def _read(given: float | str | Path | Instances | None) -> Instances | float | None:
    return read_instances(given) if isinstance(given, str | Path) else given


def _divide(
    rows: int, val: Instances | float | None, test: Instances | float | None, seed: int
) -> dict[Split, np.ndarray]:
    """Which training rows go to each split, if any are held out."""
    val_rows, test_rows = _held_out(val, "val", rows), _held_out(test, "test", rows)
    if val_rows + test_rows >= rows:
        raise InputError(
            f"Holding out {val_rows} val and {test_rows} test rows leaves none of the "
            f"{rows} to train on.",
            remedy="Lower the fractions.",
        )
    if not (val_rows or test_rows):
        return {}
    # From opposite ends, so that neither held-out split depends on the other's size.
    order = random_stream(seed, "hold out").permutation(rows)
    names: tuple[Split, ...] = ("val", "train", "test")
    parts = zip(names, np.split(order, [val_rows, rows - test_rows]), strict=True)
    return {split: np.sort(part) for split, part in parts if len(part)}


def _held_out(share: Instances | float | None, name: str, rows: int) -> int:
    if share is None or isinstance(share, Instances):
        return 0
    number = isinstance(share, int | float | np.number)
    if not (number and 0 <= share < 1):
        found = share if number else f"a {type(share).__name__}"
        raise InputError(f"{name} is {found}. Pass Instances, or a fraction of train below 1.")
    return max(1, round(share * rows)) if share else 0
