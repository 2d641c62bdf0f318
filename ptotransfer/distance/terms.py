"""One number for each of the three terms: weights, scales and shares."""

from collections.abc import Iterable
from itertools import product
from math import gcd
from typing import NamedTuple

import numpy as np

from ptotransfer.errors import InputError, check_count, check_number


class Terms(NamedTuple):
    """A number for each term of the cost."""

    features: float
    labels: float
    decisions: float


DEFAULT_WEIGHTS = (0.5, 0.25, 0.25)
FEATURES_ALONE = Terms(1.0, 0.0, 0.0)


def as_terms(values: Iterable[float], name: str, *, positive: bool = False) -> Terms:
    """Three finite numbers that are not negative or, if ``positive``, above zero."""
    numbers = values.tolist() if hasattr(values, "tolist") else values
    if not isinstance(numbers, list | tuple) or len(numbers) != len(Terms._fields):
        raise InputError(
            f"{name} must be three numbers, for features, labels and decisions, not {values!r}."
        )
    return Terms(*(check_number(n, f"Each of {name}", positive=positive) for n in numbers))


def normalized_weights(weights: Iterable[float]) -> Terms:
    """The weights divided by their sum.

    >>> normalized_weights((2, 1, 1))
    Terms(features=0.5, labels=0.25, decisions=0.25)
    """
    terms = as_terms(weights, "weights")
    if not any(terms):
        raise InputError("weights are all zero. Give at least one term a positive weight.")
    relative = [weight / max(terms) for weight in terms]  # a sum of huge weights would overflow
    return Terms(*(weight / sum(relative) for weight in relative))


def weight_grid(steps: int = 4) -> np.ndarray:
    """The distinct weightings in ``{0, …, steps}³``, normalised, shape ``(weightings, 3)``.

    Examples:
        >>> weight_grid().shape  # the paper's grid
        (91, 3)
    """
    levels = range(check_count(steps, "steps") + 1)
    points = np.array([point for point in product(levels, repeat=3) if gcd(*point) == 1])
    return points / points.sum(axis=1, keepdims=True)
