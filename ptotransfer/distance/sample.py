"""Some rows of a dataset, which remember where they came from."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from ptotransfer.instances import Instances


class Sample(NamedTuple):
    """Some of a dataset's instances.

    Attributes:
        instances: The rows that were read.
        rows: The number that each has in the user's own data.
        batches: Where features are dicts or several tensors, each batch as the model takes it.
    """

    instances: Instances
    rows: Sequence[Any]
    batches: Sequence[Any] | None = None

    @property
    def inputs(self) -> Any:
        """What a model predicts from: the features, or the batches that they were joined from."""
        return self.instances.features if self.batches is None else self.batches
