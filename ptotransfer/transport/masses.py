"""The masses on the two sides of a transport problem."""

import numpy as np

from ptotransfer.arrays import Array, as_tensor, moved
from ptotransfer.errors import InputError
from ptotransfer.transport.result import Floats


def marginals(
    shape: tuple[int, ...], source_masses: Array | None, target_masses: Array | None
) -> tuple[Floats, Floats]:
    """Return both sides' masses for an ``(n, m)`` cost, each summing to 1; uniform if absent."""
    return (
        normalized(source_masses, shape[0], "source_masses"),
        normalized(target_masses, shape[1], "target_masses"),
    )


def normalized(masses: Array | None, count: int, name: str) -> Floats:
    """Return the masses of ``count`` rows, summing to 1; uniform if absent."""
    if masses is None:
        return np.full(count, 1 / count)
    values: Floats = moved(as_tensor(masses, name).detach()).numpy()
    if values.shape != (count,):
        raise InputError(
            f"{name} has shape {values.shape}; give one mass for each of {count} rows."
        )
    bad = np.flatnonzero(~np.isfinite(values) | (values < 0))
    if bad.size:
        raise InputError(
            f"{name} is {values[bad[0]]} in row {bad[0]}; masses must be finite and not negative."
        )
    if not values.any():
        raise InputError(f"{name} are all zero; give at least one row a positive mass.")
    values = values / values.max()  # The sum of masses near the largest float would overflow.
    return values / float(values.sum())
