"""Euclidean distances between rows, accurate at any size, type and magnitude."""

import math

import torch
from torch import Tensor

from ptotransfer.arrays import chunks

_CANCELLATION = 1e-4
"""A squared distance below this share of the squared norms has lost digits in the Gram form."""

_SAFE_MAGNITUDES = (1e-100, 1e100)
_CENTER_ROWS = 15
_MAX_DIRECT = 2**19
"""Up to this many differences, taking them all is quicker than setting up a product."""


def euclidean(first: Tensor, second: Tensor) -> Tensor:
    """``‖first_i − second_j‖`` between flattened rows, shape ``(n, m)``, in float64.

    One matrix product does the work, a few columns at a time, so images are never copied whole.
    Close pairs are then recomputed from their differences, and equal rows give exactly 0.

    >>> euclidean(torch.tensor([[0, 0], [3, 4]]), torch.tensor([[3, 4]])).flatten().tolist()
    [5.0, 0.0]
    """
    a, b = first.reshape(len(first), -1), second.reshape(len(second), -1)
    if a.shape[1] == 1:
        return (a.double() - b.double().T).abs_()
    unit = _unit(a, b)
    if a.numel() * len(b) <= _MAX_DIRECT:
        x, y = _in_units(a, unit), _in_units(b, unit)
        distances = torch.cdist(x, y, compute_mode="donot_use_mm_for_euclid_dist")
    else:
        distances = _squares(a, b, unit).sqrt_()
    return distances if unit == 1 else distances.mul_(unit)


def paired_euclidean(first: Tensor, second: Tensor) -> Tensor:
    """``‖first_i − second_i‖`` between flattened rows, shape ``(n,)``, in float64."""
    a, b = first.reshape(len(first), -1), second.reshape(len(second), -1)
    unit = _unit(a, b)
    return (_in_units(a, unit) - _in_units(b, unit)).square_().sum(dim=1).sqrt_().mul_(unit)


def _squares(a: Tensor, b: Tensor, unit: float) -> Tensor:
    squares = torch.empty(len(a), len(b), dtype=torch.float64, device=a.device)
    norms_a, norms_b = squares.new_zeros(len(a)), squares.new_zeros(len(b))
    for columns in chunks(a.shape[1], max(len(a), len(b))):
        x, y = _in_units(a[:, columns], unit), _in_units(b[:, columns], unit)
        center = y[:: max(1, len(y) // _CENTER_ROWS)].median(dim=0).values
        x, y = x - center, y - center
        squares.addmm_(x, y.T, beta=int(columns.start > 0), alpha=-2)
        norms_a += x.square_().sum(dim=1)
        norms_b += y.square_().sum(dim=1)
    for rows in chunks(len(a), len(b)):
        block = squares[rows].add_(norms_a[rows, None]).add_(norms_b)
        # Rows that are close have nearly equal norms, so one row's norm stands for both.
        limits = 2 * _CANCELLATION * norms_a[rows]
        suspects = (block.amin(dim=1) < limits).nonzero()[:, 0]
        searched = block if len(suspects) == len(block) else block[suspects]
        close = (searched < limits[suspects, None]).nonzero()
        close[:, 0] = suspects[close[:, 0]]
        for pairs in chunks(len(close), a.shape[1]):
            i, j = close[pairs].T
            block[i, j] = (_in_units(a[rows][i], unit) - _in_units(b[j], unit)).square_().sum(dim=1)
    return squares


def _unit(*sides: Tensor) -> float:
    """A power of two to divide by, where squares would otherwise overflow or vanish."""
    if all(side.dtype != torch.float64 for side in sides):
        return 1.0
    peak = max(abs(float(end)) for side in sides for end in side.aminmax())
    if peak == 0 or _SAFE_MAGNITUDES[0] < peak < _SAFE_MAGNITUDES[1]:
        return 1.0
    return math.ldexp(1.0, math.frexp(peak)[1] - 1)


def _in_units(values: Tensor, unit: float) -> Tensor:
    return values.double() if unit == 1 else values.double() / unit
