"""Costs as solvers take them: a whole matrix, or blocks computed on demand."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeAlias

import numpy as np
import torch
from torch import Tensor

from ptotransfer.arrays import Array, as_tensor, moved
from ptotransfer.errors import InputError
from ptotransfer.transport.result import Floats

TILE_ENTRIES = 2**18
"""How many costs are computed at once: few enough to stay in the processor's cache."""

LARGEST = 1e300  # Potentials are sums of costs, which must not overflow.
_TILE_COLUMNS = 1024

RowNumbers: TypeAlias = range | np.ndarray


class BlockCost(NamedTuple):
    """An ``(n, m)`` cost that is computed a block at a time, and so need never be held whole.

    Attributes:
        shape: The numbers of source and target rows.
        block: From slices of the source's and the target's rows to their costs, on any device.
            It must give the same costs at every call.
        numbers: What messages call each source row and each target row, if not its position.
    """

    shape: tuple[int, int]
    block: Callable[[slice, slice], Tensor]
    numbers: tuple[RowNumbers, RowNumbers] | None = None

    def checked(self) -> "BlockCost":
        """Return the same cost in float64, refusing any block that a solver could not trust."""
        sources, targets = self.numbers or map(range, self.shape)

        def block(rows: slice, columns: slice) -> Tensor:
            costs = self.block(rows, columns).detach().double()
            finite_magnitude(costs, numbers=(sources[rows], targets[columns]))
            return costs

        return BlockCost(self.shape, block)

    def turned(self) -> "BlockCost":
        """Return the transposed cost."""
        return BlockCost(self.shape[::-1], lambda rows, columns: self.block(columns, rows).T)

    def capped(self, ceiling: float) -> "BlockCost":
        """Return the cost with no entry above ``ceiling``."""
        return BlockCost(self.shape, lambda *tile: self.block(*tile).clamp(max=ceiling))


Cost: TypeAlias = Floats | BlockCost
"""A checked cost: a C-contiguous float64 matrix, or blocks."""


def as_blocks(matrix: Tensor) -> BlockCost:
    """Read a matrix of any dtype, layout or device in blocks."""
    return BlockCost((len(matrix), matrix.shape[1]), lambda rows, columns: matrix[rows, columns])


def block_rows(m: int) -> int:
    """Return how many rows of ``m`` columns are read at once."""
    return TILE_ENTRIES // min(m, _TILE_COLUMNS)


def spans(start: int, stop: int, size: int) -> Iterator[slice]:
    """Cover a range with slices of at most ``size``."""
    return (slice(first, min(first + size, stop)) for first in range(start, stop, size))


def read(cost: Cost, rows: slice, out: Floats | None = None) -> Floats:
    """Return some rows of ``cost``. Those that must be computed go in ``out``, if it is given."""
    if isinstance(cost, np.ndarray):
        return cost[rows]
    count, m = rows.stop - rows.start, cost.shape[1]
    values = np.empty((count, m)) if out is None else out[:count]
    for part in spans(rows.start, rows.stop, block_rows(m)):
        strip = torch.from_numpy(values[part.start - rows.start : part.stop - rows.start])
        for columns in spans(0, m, TILE_ENTRIES // len(strip)):
            strip[:, columns] = cost.block(part, columns)
    return values


def as_costs(values: Array, name: str = "cost", *, ndim: int = 2) -> Tensor:
    """Return ``values`` as a tensor on its own device, or the CPU if that lacks float64."""
    costs = as_tensor(values, name).detach()
    costs = moved(costs, double=False) if costs.device.type == "mps" else costs
    if costs.ndim != ndim:
        raise InputError(f"{name} has shape {tuple(costs.shape)}; it must have {ndim} dimensions.")
    if costs.numel() == 0:
        raise InputError(f"{name} has shape {tuple(costs.shape)}; it needs at least one entry.")
    return costs


def finite_magnitude(
    costs: Array, name: str = "cost", *, numbers: tuple[RowNumbers, RowNumbers] | None = None
) -> float:
    """Return the largest absolute entry of a matrix, refusing NaN and infinities.

    POT answers 0.0 for a cost with a NaN row, so no solver sees a matrix that has not been here.
    For a block, ``numbers`` gives what the user calls its rows and its columns.
    """
    matrix = as_tensor(costs, name)
    low, high = (float(end) for end in matrix.aminmax())
    if -LARGEST <= low <= high <= LARGEST:
        return max(-low, high)
    values = moved(matrix).numpy()
    row, column = np.unravel_index((np.abs(values) <= LARGEST).argmin(), values.shape)
    sources, targets = numbers or map(range, values.shape)
    raise InputError(
        f"{name} is {values[row, column]} between source row {sources[row]} and target row "
        f"{targets[column]}.",
        argument=name,
        remedy=f"Costs must be finite and at most {LARGEST:g}: correct or remove those rows.",
    )


def unit_of(magnitude: float) -> float:
    """Return a power of two near ``magnitude``. Dividing by it is exact and averts overflow."""
    return math.ldexp(1.0, max(math.frexp(magnitude)[1] - 1, -1022))
