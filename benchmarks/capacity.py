"""A capacity that binds, on the bakery: the best feasible orders against scaled-down free ones.

At each of two cuts a quarter of the stores play new ones, with 28 days of rows, and order three
products for the 28 days after it. Each store's oven holds 85% of its mean free order.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

import ptotransfer as pto
from benchmarks.harness import Row
from ptotransfer.datasets import bakery

SHARE = 0.85
COSTS = {"one pair of costs": (4, 1), "costs for each product": ([4, 2, 6], [1, 1, 2])}
_OPTIONS = {
    "domain": "store",
    "labels": "demand",
    "instance": "date",
    "item": "product",
    "scale_labels": True,
}


def run(quick: bool) -> list[Row]:
    rows, most = [], 1 if quick else None
    for name, costs in list(COSTS.items())[:most]:
        problem, learner = pto.Newsvendor(*costs), "linear" if quick else "auto"
        cases = pd.concat(costs_at(cut, problem, learner, quick) for cut in bakery.CUTS[:most])
        ratios = cases["best"] / cases["scaled"]
        rows.append(
            Row(
                f"Bakery, {name}, a capacity that binds on {cases['binds'].mean():.0%} of days",
                f"{cases['best'].mean():.1f}, lower in {(ratios < 1).sum()} of {len(cases)}",
                f"{cases['scaled'].mean():.1f} (free orders, scaled down)",
                f"{np.exp(np.log(ratios).mean()):.3f}",
            )
        )
    return rows


def costs_at(cut: str, problem: pto.Newsvendor, learner: str, quick: bool) -> pd.DataFrame:
    """Each target's mean daily cost under both ways, and how often its capacity binds."""
    selling = [set(bakery.protocol_stores(product, cut)) for product in bakery.PRODUCTS]
    stores = sorted(set.intersection(*selling))[: 4 if quick else None]
    targets = stores[bakery.CUTS.index(cut) :: 4]
    table = bakery.bakery_table().drop(columns="weekday").sort_values(["store", "date", "product"])
    table = table[table["store"].isin(stores)]
    day, new = (table["date"] - pd.Timestamp(cut)).dt.days, table["store"].isin(targets)
    past = table[(day < 0) & (day >= -np.where(new, bakery.TARGET_DAYS, bakery.SOURCE_DAYS))]
    future = table[new & (day >= 0) & (day < bakery.TEST_DAYS)]
    result = pto.transfer(past, target=targets, problem=problem, learner=learner, **_OPTIONS)

    def orders(rows: pd.DataFrame, posed: pto.Newsvendor) -> np.ndarray:
        """One model serves both ways, so only the step from demand to orders differs."""
        frame = replace(result.bundle, problem=posed).predict(rows)
        return frame["order"].to_numpy().reshape(-1, len(bakery.PRODUCTS))

    cases = []
    for _, own in future.groupby("store"):
        free = orders(own, problem)
        totals, demand = free.sum(axis=1, keepdims=True), own["demand"].to_numpy()
        limited = replace(problem, capacity=SHARE * totals.mean())
        ways = (
            orders(own, limited),
            free * limited.capacity / totals.clip(limited.capacity),
        )
        best, scaled = (limited.objective(way, demand.reshape(free.shape)).mean() for way in ways)
        cases.append({"best": best, "scaled": scaled, "binds": np.mean(totals > limited.capacity)})
    return pd.DataFrame(cases)
