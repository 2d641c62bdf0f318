"""The bakery protocol, run through the `backtest` command.

For each product and cut, every store that sold it at both ends of the year before plays the target
with its last 28 days: 198 cases. The method was developed on product 101 alone.
"""

import contextlib
import io
import tempfile
import time
from pathlib import Path

import pandas as pd

from benchmarks.harness import Row, duration
from ptotransfer.cli.main import main
from ptotransfer.datasets import bakery
from ptotransfer.experiments.backtest.summary import DESCRIPTIONS, summarize

DEVELOPED_ON = 101

_PROTOCOL = f"""--domain store --labels demand --scale-labels --date-parts weekday
    --problem Newsvendor --problem.underage 4 --problem.overage 1 --rows {bakery.TARGET_DAYS}
    --history {bakery.SOURCE_DAYS} --horizon {bakery.TEST_DAYS}"""


def run(quick: bool) -> list[Row]:
    """Each strategy's cost over the best source's: all products, then the two kinds apart."""
    products, cuts = bakery.PRODUCTS[: 1 if quick else None], bakery.CUTS[: 1 if quick else None]
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        cases = protocol_cases(Path(folder), products, cuts, stores=5 if quick else None)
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
    folder: Path, products: tuple[int, ...], cuts: tuple[str, ...], stores: int | None = None
) -> pd.DataFrame:
    """The command's cases.csv for each product and cut, with a column for the product."""
    sales, parts = folder / "sales.csv", []
    bakery.bakery_table().drop(columns="weekday").to_csv(sales, index=False)
    for product in products:
        for cut in cuts:
            output = folder / f"{product}-{cut}"
            kept = ",".join(map(str, bakery.protocol_stores(product, cut)[:stores]))
            where = f"--where product={product} --where store={kept} --cut {cut}"
            flags = [*_PROTOCOL.split(), *where.split(), "--output", str(output), "--overwrite"]
            with contextlib.redirect_stdout(io.StringIO()):
                if main(["backtest", str(sales), *flags]):
                    raise RuntimeError(f"The backtest of product {product} at {cut} failed.")
            parts.append(pd.read_csv(output / "cases.csv").assign(product=product))
    return pd.concat(parts, ignore_index=True)


def _figure(line: pd.Series) -> str:
    order = "" if pd.isna(line["spearman"]) else f", Spearman {line['spearman']:.3f}"
    return f"{line['ratio']:.3f} (lost {line['lost']:.0%}{order})"
