"""A battery's best trades, compiled.

The least cost of holding each charge after a period is convex and piecewise linear, so it is a list
of offers of energy sorted by price. Each period first sells all that it can, and then offers to
take that back and to charge. A charge below zero accepts the cheapest offers, and one above the
capacity withdraws the dearest. The offers that were accepted are the optimum of the linear program.
"""

import numpy as np
from numba import njit


@njit(nogil=True, cache=True)
def best_trades(
    prices: np.ndarray,
    capacity: np.ndarray,
    power: np.ndarray,
    efficiency: np.ndarray,
    initial: np.ndarray,
) -> np.ndarray:
    """The energy to buy at each of ``prices (n, periods)``. The other arguments are ``(n,)``."""
    count, periods = prices.shape
    bought = np.empty((count, periods))
    # Offer 2t + 1 is period t's charging, and offer 2t the rest. `queue` holds them by price.
    cost, size, rate = np.empty(2 * periods), np.empty(2 * periods), np.empty(2 * periods)
    queue = np.empty(2 * periods, np.int64)
    for row in range(count):
        limit, share = power[row], efficiency[row]
        first, last, least, most = 0, 0, initial[row], initial[row]
        for t in range(periods):
            price = prices[row, t]
            bought[row, t] = -limit
            if price >= 0:
                size[2 * t], rate[2 * t] = limit, 1.0
                size[2 * t + 1], rate[2 * t + 1] = share * limit, 1 / share
            else:  # losses are paid for, so it charges and discharges by turns at full power
                size[2 * t], rate[2 * t] = (1 + share) * limit, 2 / (1 + share)
            for offer in range(2 * t, 2 * t + 1 + (price >= 0)):
                cost[offer], place = price * rate[offer], last
                # At one price, not selling goes before charging, so no trade is for nothing.
                while place > first and (
                    cost[queue[place - 1]] > cost[offer]
                    or (cost[queue[place - 1]] == cost[offer] and queue[place - 1] % 2 == 1)
                ):
                    queue[place] = queue[place - 1]
                    place -= 1
                queue[place] = offer
                last += 1
            least, most = least - limit, most + share * limit
            while least < 0 and first < last:
                offer = queue[first]
                taken = min(size[offer], -least)
                bought[row, offer // 2] += taken * rate[offer]
                size[offer], least = size[offer] - taken, least + taken
                first += size[offer] == 0
            while most > capacity[row] and first < last:
                offer = queue[last - 1]
                if size[offer] > most - capacity[row]:
                    size[offer], most = size[offer] - (most - capacity[row]), capacity[row]
                else:
                    most, last = most - size[offer], last - 1
        for offer in queue[first:last]:
            if cost[offer] < 0 or (cost[offer] == 0 and offer % 2 == 0):
                bought[row, offer // 2] += size[offer] * rate[offer]
        for t in range(periods):
            if abs(bought[row, t]) < 1e-12 * limit:  # rounding error, where it did nothing
                bought[row, t] = 0.0
    return bought
