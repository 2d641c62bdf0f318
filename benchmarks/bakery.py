"""The bakery protocol, run through `backtest` with the linear learner.

For each product and cut, every store that sold it at both ends of the year before plays the target
with its last 28 days: 198 cases. The method was developed on product 101 alone.
"""

import time

import pandas as pd

import ptotransfer as pto
from benchmarks.harness import Row, duration
from ptotransfer.datasets import bakery
from ptotransfer.experiments.backtest.summary import summarize
from ptotransfer.reporting.backtest.words import DESCRIPTIONS

DEVELOPED_ON = 101


def run(quick: bool) -> list[Row]:
    """Each strategy's cost over the best source's: all products, then the two kinds apart."""
    products, cuts = bakery.PRODUCTS[: 1 if quick else None], bakery.CUTS[: 1 if quick else None]
    start = time.perf_counter()
    cases = protocol_cases(products, cuts, stores=5 if quick else None)
    seconds = time.perf_counter() - start
    developed = cases["product"] == DEVELOPED_ON
    parts = {"all": cases, "101": cases[developed], "109 and 110": cases[~developed]}
    figures = {
        name: summarize(part.assign(cut=part["cut"] + part["product"].astype(str)))
        for name, part in parts.items()
        if len(part)
    }
    rows = [Row(f"Bakery backtest, {figures['all']['cases'][0]} cases", duration(seconds))]
    for position, description in enumerate(DESCRIPTIONS.values()):
        lines = {name: frame.iloc[position] for name, frame in figures.items()}
        cells = (f"{name}: {_figure(line)}" for name, line in lines.items())
        rows.append(Row(f"Bakery, cost over the best source's: {description}", "; ".join(cells)))
    return rows


def protocol_cases(
    products: tuple[int, ...], cuts: tuple[str, ...], stores: int | None = None
) -> pd.DataFrame:
    """The backtest's cases for each product and cut, with a column for the product."""
    sales, parts = bakery.bakery_table().drop(columns="weekday"), []
    for product in products:
        for cut in cuts:
            kept = sales["store"].isin(bakery.protocol_stores(product, cut)[:stores])
            found = pto.backtest(
                sales[kept & (sales["product"] == product)].drop(columns="product"),
                domain="store",
                labels="demand",
                date_parts="weekday",
                problem=pto.Newsvendor(underage=4, overage=1),
                learner="linear",
                scale_labels=True,
                cut=cut,
                rows=bakery.TARGET_DAYS,
                history=bakery.SOURCE_DAYS,
                horizon=bakery.TEST_DAYS,
            )
            parts.append(found.cases.assign(product=product))
    return pd.concat(parts, ignore_index=True)


def _figure(line: pd.Series) -> str:
    order = "" if pd.isna(line["spearman"]) else f", Spearman {line['spearman']:.3f}"
    return f"{line['ratio']:.3f} (lost {line['lost']:.0%}{order})"
