"""What every learner offers, and the rows that it learns from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol, Self, TypeVar

import numpy as np

from ptotransfer.instances import Instances
from ptotransfer.problems.base import DecisionProblem
from ptotransfer.problems.inventory import PROBABILITY_SLACK

Model = TypeVar("Model")


@dataclass(frozen=True)
class Rows:
    """Instances as NumPy arrays, with the scale in which a model sees their labels.

    Attributes:
        features: Shape ``(n, ...)``.
        labels: In the user's units, shape ``(n, ...)``.
        scale: A model learns ``labels / scale``. The problem is solved and scored only in the
            user's units, so multiply a prediction by this first.
        weights: How many rows each counts for, shape ``(n,)`` and above 0. By default, one.
        context: What is known when deciding, each with one entry a row.
    """

    features: np.ndarray
    labels: np.ndarray
    scale: float = 1.0
    weights: np.ndarray | None = None
    context: Mapping[str, np.ndarray] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def scaled_labels(self) -> np.ndarray:
        """The labels that a model learns."""
        return self.labels / self.scale

    @property
    def row_weights(self) -> np.ndarray:
        """The weights, with the default filled in."""
        return np.ones(len(self)) if self.weights is None else self.weights

    def take(self, rows: np.ndarray | slice) -> Self:
        """Some of the rows, on the same scale."""
        return replace(
            self,
            features=self.features[rows],
            labels=self.labels[rows],
            weights=None if self.weights is None else self.weights[rows],
            context={name: values[rows] for name, values in self.context.items()},
        )

    def weighted(self, factors: np.ndarray | float) -> Self:
        """These rows, each counting so many times more."""
        return replace(self, weights=self.row_weights * factors)

    @classmethod
    def concat(cls, parts: Sequence["Rows"], scale: float) -> Self:
        """The rows of all ``parts``, with the labels of each brought to one ``scale``."""
        return cls(
            np.concatenate([part.features for part in parts]),
            np.concatenate([part.labels * (scale / part.scale) for part in parts]),
            scale,
            np.concatenate([part.row_weights for part in parts]),
            {name: np.concatenate([p.context[name] for p in parts]) for name in parts[0].context},
        )

    def instances(self) -> Instances:
        """The rows in the user's units, with their weights as masses."""
        context: dict[str, Any] = {"context": dict(self.context)} if self.context else {}
        return Instances(self.features, self.labels, masses=self.weights, **context)


def are_probabilities(labels: np.ndarray) -> bool:
    """Whether each row of labels ``(n, ...)`` is a distribution, to the precision of a CSV file."""
    rows = labels.reshape(len(labels), -1)
    return bool(rows.min() >= 0 and np.abs(rows.sum(axis=1) - 1).max() <= PROBABILITY_SLACK)


class Learner(Protocol[Model]):
    """Trains models for one problem and one shape of rows. The strategies need nothing else.

    A model is any value that the learner likes, and is never changed once it is returned. The same
    rows give the same model.

    Attributes:
        name: How reports and bundles call it.
    """

    @property
    def name(self) -> str: ...

    @classmethod
    def for_sources(
        cls, problem: DecisionProblem, sources: Sequence[Rows], seed: int, given: Any = None
    ) -> Self:
        """The learner for these rows. It refuses here, before any training, what it cannot do.

        ``given`` is the user's own module or regressor, for a learner that wraps one.
        """

    @classmethod
    def restore(
        cls, problem: DecisionProblem, settings: Mapping[str, Any], given: Any = None, /
    ) -> Self:
        """Undo :meth:`settings`, well enough to predict."""

    def train(self, rows: Rows, start: Model | None = None) -> Model:
        """A model of these rows, which may be as few as two.

        ``start`` is a model of all the sources pooled. A learner may begin there to save time, and
        so that the sources' models stay alike enough to be averaged.
        """

    def fine_tune(self, models: Sequence[Model], shares: np.ndarray, rows: Rows) -> Model:
        """The blend of all the sources' ``models``, moved towards a target's few ``rows``.

        ``shares`` has one entry a model and sums to 1. Most are 0.
        """

    def predict(self, model: Model, features: np.ndarray) -> np.ndarray:
        """The predicted labels over their scale, in float64, shape ``(n, *label_shape)``."""

    def settings(self) -> dict[str, Any]:
        """Data for JSON, from which :meth:`restore` rebuilds the learner."""

    def to_arrays(self, model: Model) -> dict[str, np.ndarray]:
        """A model as named arrays, for a bundle or a job's store."""

    def from_arrays(self, arrays: Mapping[str, np.ndarray]) -> Model:
        """Undo :meth:`to_arrays`. Raise ``ValueError`` for arrays that are not such a model."""
