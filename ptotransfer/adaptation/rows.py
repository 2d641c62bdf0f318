"""A domain's encoded rows, with the scale in which a model sees their labels."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ptotransfer.instances import Instances
from ptotransfer.tables.encoding import Encoding
from ptotransfer.tables.table import Table


@dataclass(frozen=True)
class Rows:
    """Instances as NumPy arrays, which a job can carry.

    Attributes:
        features: Shape ``(n, width)``, or ``(n, items, width)``.
        labels: In the user's units, shape ``(n, ...)``.
        scale: What a model's predictions are multiplied by.
    """

    features: np.ndarray
    labels: np.ndarray
    scale: float = 1.0

    @classmethod
    def of(cls, table: Table, encoding: Encoding) -> Self:
        """A table's rows, not yet scaled."""
        return cls(encoding.features(table), table.labels)

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def scaled_labels(self) -> np.ndarray:
        """The labels that a model learns."""
        return self.labels / self.scale

    def scaled(self, wanted: bool) -> Self:
        """These rows on the scale of their own mean label, if that is wanted and not zero."""
        return replace(self, scale=(float(np.abs(self.labels).mean()) if wanted else 0) or 1.0)

    def take(self, rows: np.ndarray) -> Self:
        """Some of the rows, on the same scale."""
        return replace(self, features=self.features[rows], labels=self.labels[rows])

    def instances(self) -> Instances:
        """What a ranking compares."""
        return Instances(self.features, self.scaled_labels)
