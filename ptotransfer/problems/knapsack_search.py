"""Exact 0/1 knapsacks, compiled: for `Knapsack`, and for a newsvendor's packs.

The greedy choice by value per weight is wrong only about a few items near the first that does not
fit. Dynamic programming therefore starts there and widens one item at a time, as in Pisinger's
minimal algorithm (1997). It keeps only the choices that no lighter one beats and whose linear
bound still promises a gain, so weights need not be whole numbers.
"""

import numpy as np
from numba import njit

MOST_CHOICES = 1 << 21
"""How many partial choices one instance may need. It is refused past that."""

_FLOAT32_ERROR = 3e-7  # lets weights of 0.3 and 0.4 fill a capacity of 0.7


@njit(nogil=True, cache=True)
def best_items(
    values: np.ndarray, weights: np.ndarray, capacity: np.ndarray, masks: np.ndarray
) -> int:
    """Mark each row's best items in ``masks``. Returns the first row that is too hard, or -1."""
    for row in range(len(values)):
        rates = values[row] / np.maximum(weights[row], 1e-200)
        if not _pack(values[row], weights[row], rates, capacity[row], masks[row]):
            return row
    return -1


@njit(nogil=True, cache=True)
def best_packs(
    demands: np.ndarray,
    underage: np.ndarray,
    overage: np.ndarray,
    pack: np.ndarray,
    capacity: np.ndarray,
    counts: np.ndarray,
) -> int:
    """Cut the ``counts (n, products)`` of packs that each product would like down to what fits.

    Each pack is an item, worth the cost that it saves over the sorted ``demands (n, products,
    scenarios)``. A later pack never saves more, so only a product's number of packs matters.
    Returns the first row that is too hard, or -1.
    """
    products, scenarios = demands.shape[1:]
    for row in range(len(demands)):
        total = int(counts[row].sum())
        gains, weights, rates = np.empty(total), np.empty(total), np.empty(total)
        owner, item = np.empty(total, np.int64), 0
        for j in range(products):
            size, short, spare = pack[row, j], underage[row, j], overage[row, j]
            met = 0  # the scenarios whose demand the earlier packs meet
            for k in range(int(counts[row, j])):
                unsold = met * size
                while met < scenarios and demands[row, j, met] < (k + 1) * size:
                    unsold += (k + 1) * size - demands[row, j, met]
                    met += 1
                gains[item] = short * size - (short + spare) * unsold / scenarios
                # Among equal gains, the product with the least share of its order goes first.
                rates[item] = gains[item] / size * (1 - 1e-10 * (k + 0.5) / counts[row, j])
                weights[item], owner[item] = size, j
                item += 1
        chosen = np.zeros(total)
        if not _pack(gains, weights, rates, capacity[row], chosen):
            return row
        counts[row] = 0
        for item in range(total):
            counts[row, owner[item]] += chosen[item]
    return -1


@njit(nogil=True, cache=True)
def _pack(
    values: np.ndarray, weights: np.ndarray, rates: np.ndarray, capacity: float, mask: np.ndarray
) -> bool:
    """Mark one knapsack's best items, trying them by falling ``rates``. False if it is too hard."""
    whole = True
    for weight in weights:
        whole &= weight == np.floor(weight)
    capacity = np.floor(capacity + 1e-9) if whole else capacity
    room = capacity if whole else capacity * (1 + _FLOAT32_ERROR)
    order, count = np.argsort(-rates, kind="mergesort"), 0
    for item in order:
        if values[item] > 0 and weights[item] <= room:
            order[count] = item
            count += 1
    after, load, best = 0, 0.0, 0.0
    while after < count and load + weights[order[after]] <= room:
        load += weights[order[after]]
        best += values[order[after]]
        mask[order[after]] = 1
        after += 1
    before, gain = after - 1, 1e-12 * best  # a smaller gain is rounding error
    # A choice is its weight, its value and its last change. A change is an item and the one before.
    choices, alive = np.empty((1, 3)), 1
    choices[0, 0], choices[0, 1], choices[0, 2] = load, best, -1
    changed, earlier, winner, adding = [0], [-1], -1, False
    while alive and (before >= 0 or after < count):
        adding = after < count and (before < 0 or not adding)
        item, sign = (order[after], 1.0) if adding else (order[before], -1.0)
        after, before = after + adding, before - (not adding)
        up = values[order[after]] / weights[order[after]] if after < count else 0.0
        down = values[order[before]] / max(weights[order[before]], 1e-200) if before >= 0 else 1e200
        merged, kept, same, other, highest = np.empty((2 * alive, 3)), 0, 0, 0, -np.inf
        while same < alive or other < alive:
            flip = same == alive or (
                other < alive and choices[other, 0] + sign * weights[item] < choices[same, 0]
            )
            at = other if flip else same
            other, same = other + flip, same + (not flip)
            weight = choices[at, 0] + flip * sign * weights[item]
            value, change = choices[at, 1] + flip * sign * values[item], int(choices[at, 2])
            if value <= highest:
                continue
            highest, fits = value, weight <= room
            better = fits and value > best + gain
            promising = value + (capacity - weight) * (up if fits else down) > best + gain
            if flip and (better or promising):
                changed.append(item)
                earlier.append(change)
                change = len(changed) - 1
            if better:
                best, winner = value, change
            if promising:
                kept -= kept > 0 and merged[kept - 1, 0] == weight
                merged[kept, 0], merged[kept, 1], merged[kept, 2] = weight, value, change
                kept += 1
        choices, alive = merged, kept
        if len(changed) > MOST_CHOICES:
            return False
    while winner >= 0:
        mask[changed[winner]] = 1 - mask[changed[winner]]
        winner = earlier[winner]
    return True
