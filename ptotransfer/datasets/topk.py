"""The cubic Top-K task of Shah et al. (2022), shifted by gamma."""

import math
from numbers import Real

import numpy as np
from numpy.typing import NDArray

from ptotransfer.datasets.sampling import random_stream
from ptotransfer.errors import InputError, check_count, check_number

TARGET_GAMMA = 0.65
_FURTHER_SLOPE = 0.5


def cubic_utility(features: NDArray[np.floating], gamma: float) -> NDArray[np.floating]:
    """Return ``10 (x³ - gamma x)`` for each feature ``x``."""
    return 10 * features * (features * features - gamma)


def generate_topk(
    rows: int,
    *,
    gamma: float = TARGET_GAMMA,
    items: int = 100,
    noise: float = 0.0,
    features: int = 1,
    seed: int = 0,
    split: str = "train",
) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """Draw instances of items with features uniform on [-1, 1], and a utility cubic in the first.

    Args:
        rows: How many instances. Asking for more leaves the first ones as they were.
        gamma: The shift. It changes the labels only.
        items: Items in an instance.
        noise: Standard deviation of the Gaussian noise added to each label.
        features: Features of an item. Each after the first adds half of itself to the utility.
        seed: Seed of the sample.
        split: Name of the sample. Different names give independent rows.

    Returns:
        Features ``(rows, items, features)``, with the first ascending within an instance so that
        instances can be compared item by item, and labels ``(rows, items)``.
    """
    check_count(rows, "rows")
    check_topk_settings(gamma, items, noise, features)
    first = np.sort(random_stream(seed, "topk", split).uniform(-1, 1, (rows, items)))
    further = random_stream(seed, "topk further", split).uniform(-1, 1, (rows, items, features - 1))
    labels = cubic_utility(first, gamma) + _FURTHER_SLOPE * further.sum(axis=2)
    if noise:
        labels += random_stream(seed, "topk noise", split).normal(0, noise, labels.shape)
    return np.dstack([first, further]).astype(np.float32), labels.astype(np.float32)


def check_topk_settings(gamma: float, items: int, noise: float, features: int) -> None:
    """Refuse settings from which no instance can be drawn."""
    check_count(items, "items")
    check_count(features, "features")
    if not (isinstance(gamma, Real) and math.isfinite(gamma)):
        raise InputError(f"gamma is {gamma}. Give a finite number; the paper's run from 0 to 1.3.")
    check_number(noise, "noise")
