"""Gathering the rows of a long table into instances."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ptotransfer.errors import InputError, option
from ptotransfer.tables.columns import Column
from ptotransfer.tables.names import listing, quoted
from ptotransfer.tables.table import Origins


def group_codes(keys: Sequence[Column]) -> np.ndarray:
    """Number the distinct combinations of `keys` in order of first appearance."""
    codes = np.zeros(len(keys[0].values), dtype=np.int64)
    for key in keys:
        inner, distinct = pd.factorize(key.values, use_na_sentinel=False)
        codes = pd.factorize(codes * len(distinct) + inner)[0]
    return codes


def first_repeat(keys: Sequence[Column]) -> tuple[int, int] | None:
    """The first two rows that agree in all of `keys`."""
    codes = group_codes(keys)
    repeats = np.flatnonzero(codes != np.arange(len(codes)))
    return (int(codes[repeats[0]]), int(repeats[0])) if len(repeats) else None


def describe_key(keys: Sequence[Column], row: int) -> str:
    """Such as `store '17', date '2024-03-01'`."""
    return ", ".join(f"{key.name} {quoted(key.text(row))}" for key in keys)


@dataclass(frozen=True)
class Grouping:
    """The columns that arrange a long table.

    Attributes:
        keys: The domain and the instance columns.
        item: The item column, or None for nameless items.
        features: The columns by which nameless items are sorted.
        origins: Where each row is.
    """

    keys: Sequence[Column]
    item: Column | None
    features: Sequence[Column]
    origins: Origins

    def arrange(self, size: int | None, *, drop_incomplete: bool) -> tuple[np.ndarray, list[str]]:
        """The row of each item of each instance, (instances, items), and notes on what was left.

        Args:
            size: The number of items. By default all named items, or the commonest number of rows.
            drop_incomplete: Leave out instances with another number of rows, instead of refusing.
        """
        self._refuse_repeats()
        groups = group_codes(self.keys)
        counts = np.bincount(groups)
        if size is None:
            named = self.item is not None and len(np.unique(self.item.values))
            size = named or int(np.bincount(counts).argmax())
        within = [self.item] if self.item else self.features
        order = np.lexsort([*(column.values for column in reversed(within)), groups])
        whole = counts == size
        notes = []
        if not whole.all():
            fault = self._incomplete(np.flatnonzero(groups == np.argmin(whole)), size)
            if not (drop_incomplete and whole.any()):
                remedies = ["add the rows"]
                if self.item:
                    remedies.insert(
                        0, f"choose items with {option('where', f'{self.item.name}=A,B')}"
                    )
                if self.item and self.keys[-1].kind == "date":
                    remedies.append(f"count them as unsold with {option('fill_missing', 0)}")
                if whole.any():
                    remedies.append(
                        f"leave such instances out with {option('drop_incomplete', True)}"
                    )
                remedy = f"Every instance needs the same items: {', or '.join(remedies)}."
                raise InputError(f"{fault}.", remedy=remedy)
            notes.append(f"Left out {np.sum(~whole):,} incomplete instances. The first: {fault}.")
        return order[whole[groups[order]]].reshape(-1, size), notes

    def _refuse_repeats(self) -> None:
        if self.item and (rows := first_repeat(keys := [*self.keys, self.item])):
            raise InputError(
                f"{self.origins.locate(rows[1])} repeats {describe_key(keys, rows[0])} of "
                f"{self.origins.locate(rows[0])}.",
                remedy="Remove one row, or add the column that tells them apart to "
                f"{option('instance')}.",
            )

    def _incomplete(self, rows: np.ndarray, size: int) -> str:
        instance = f"{self.origins.locate(rows[0])}: {describe_key(self.keys, rows[0])}"
        if self.item is None:
            return f"{instance} has {len(rows):,} rows, not {size:,}"
        everything = range(size) if size == len(self.item.levels) else self.item.values
        absent = [self.item.levels[at] for at in np.setdiff1d(everything, self.item.values[rows])]
        return f"{instance} has no row for {self.item.name} {listing(absent)}"
