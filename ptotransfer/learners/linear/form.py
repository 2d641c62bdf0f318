"""The shape of a linear model: which coefficients meet which features and labels."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from math import prod
from typing import Self

import numpy as np
from scipy.special import softmax
from torch import Tensor

from ptotransfer.errors import InputError, option
from ptotransfer.learners.base import are_probabilities
from ptotransfer.problems.base import DecisionProblem
from ptotransfer.problems.newsvendor import Newsvendor
from ptotransfer.tables.encoding import Encoding

MAX_OUTPUTS = 10_000
MAX_COVARIANCES = 25_000_000
"""Of ``groups × inputs²``: 5,000 inputs for one label, or 500 for each of 100 products."""

_MOST_ITEMS_APART = 100


@dataclass(frozen=True)
class LinearForm:
    """How coefficients of shape ``(groups, width + 1)`` turn features into predicted labels.

    Each label column and each named item has its own row of coefficients, whose last entry is the
    intercept. Nameless items, and more than 100 named ones, share a single row.

    Attributes:
        label_shape: The shape of one instance's labels.
        groups: The number of rows of coefficients: 1, or one for each label.
        softmax: Whether the labels are probabilities, and so the softmax of the linear scores.
        seasons: Where each date's time of year starts among the inputs: a sine, then a cosine.
    """

    label_shape: tuple[int, ...]
    groups: int
    softmax: bool = False
    seasons: tuple[int, ...] = ()

    @classmethod
    def of(
        cls, problem: DecisionProblem, labels: Sequence[np.ndarray], width: int, *, shared: bool
    ) -> Self:
        """The form for each domain's ``labels``, with one row of coefficients if ``shared``."""
        label_shape = labels[0].shape[1:]
        outputs = prod(label_shape)
        groups = 1 if shared else outputs
        if outputs > MAX_OUTPUTS or groups * width**2 > MAX_COVARIANCES:
            raise InputError(
                f"A linear model with {width:,} inputs and {outputs:,} labels is too large.",
                argument="learner",
                remedy=f"Leave out columns of many categories with {option('ignore')}, or use "
                f"{option('learner', 'network')} on arrays.",
            )
        shares = outputs > 1 and all(map(are_probabilities, labels))
        return cls(label_shape, groups, shares and not isinstance(problem, Newsvendor))

    @classmethod
    def suiting(
        cls, encoding: Encoding, labels: Iterable[np.ndarray], problem: DecisionProblem
    ) -> Self:
        """The form for an encoded table, given each domain's training labels."""
        layout = encoding.layout
        shared = layout.long and not 0 < len(layout.items) <= _MOST_ITEMS_APART
        form = cls.of(problem, list(labels), encoding.width, shared=shared)
        seasons = (at for at, name in enumerate(encoding.inputs) if name.endswith(": season sin"))
        return replace(form, seasons=tuple(seasons))

    def inputs(self, features: np.ndarray) -> np.ndarray:
        """Each group's rows with a last column of ones, shape ``(groups, rows, width + 1)``."""
        padded = np.concatenate([features, np.ones((*features.shape[:-1], 1))], axis=-1)
        if features.ndim == 2:
            return np.broadcast_to(padded, (self.groups, *padded.shape))
        return padded.reshape(-1, self.groups, padded.shape[-1]).transpose(1, 0, 2)

    def grouped(self, values: np.ndarray) -> np.ndarray:
        """One value for each label as ``(groups, rows)``, to match :meth:`inputs`."""
        return values.reshape(-1, self.groups).T

    def scores(self, inputs: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
        """The linear part of each prediction, ``(..., n, labels)``, for one model or a stack."""
        scores = (inputs @ coefficients[..., None])[..., 0].swapaxes(-1, -2)
        return np.asarray(scores.reshape(*coefficients.shape[:-2], -1, prod(self.label_shape)))

    def link(self, scores: Tensor) -> Tensor:
        """Scores as predicted labels, shape ``(n, *label_shape)``."""
        return (scores.softmax(dim=1) if self.softmax else scores).reshape(-1, *self.label_shape)

    def predict(self, coefficients: np.ndarray, features: np.ndarray) -> np.ndarray:
        """The predicted labels, ``(..., n, *label_shape)``, for one model or a stack."""
        scores = self.scores(self.inputs(features), coefficients)
        labels = softmax(scores, axis=-1) if self.softmax else scores
        return np.asarray(labels.reshape(*scores.shape[:-1], *self.label_shape))
