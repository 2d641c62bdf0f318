"""Orders for new domains on five real panels, against what a forecaster would otherwise run.

``python -m benchmarks.forecasting --panels FOLDER --output FOLDER`` keeps every order there, goes
on from those that it finds, and draws the picture. ``docs/forecasting.md`` has the protocol.
"""

import argparse
import tempfile
import warnings
from collections.abc import Callable, Iterator
from dataclasses import astuple
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import _forecast_runs as ours
from benchmarks import _forecasters as peers
from benchmarks import _panels
from benchmarks._forecast_cases import PROTOCOLS, SIZES, cost, make_case, quick_case
from benchmarks._forecasters import MODES, Case
from benchmarks.harness import Row
from ptotransfer.adaptation.forecasting.combination import MEMBERS
from ptotransfer.files import atomic_path
from ptotransfer.reporting import style

Cases = Callable[[int], Case]
Found = Iterator[tuple[int, ours.Orders]]
"""Orders, with the number of periods that the targets had seen."""

FEW, MANY = SIZES
_WORDS = {"fixed": "No fresh rows", "daily": "With history"}


def run(quick: bool, panels: Path | None = None) -> list[Row]:
    """The figures for the reported cuts; for the bakery alone if there is no folder."""
    with tempfile.TemporaryDirectory() as folder:
        return rows(measure(panels, Path(folder), "quick" if quick else "reported"))


def _peers(cases: Cases) -> Found:
    for seen in SIZES:
        case = cases(seen)
        found = {
            "rule": peers.seasonal_rule(case),
            "peer": peers.episodic_lightgbm(case, seen, min(30_000, 10 * len(case.sources))),
            "mlforecast": peers.mlforecast_lightgbm(case),
        }
        yield seen, {(name, mode): found[name][mode] for name in found for mode in MODES}


def _ours(cases: Cases) -> Found:
    library = ours.train(cases(MANY))
    ablation = ours.Ablation(library)
    yield FEW, ours.day_zero(library, cases(MANY))
    for seen in SIZES:
        case = cases(seen)
        models = ours.adapt(library, case)
        yield seen, ours.decide(models, case, "auto")
        yield seen, ours.decide([ours.as_linear(model) for model in models], case, "linear")
        yield seen, ablation.orders(models, case)


def _sold_out(cases: Cases) -> Found:
    case = cases(MANY)
    if case.panel.name == "bakery":
        case = ours.capped(case)
        yield MANY, ours.from_sales(case, "sales", ignore="sold_out")
    elif case.panel.sold_out is not None:
        case = ours.with_columns(case, sold_out=case.panel.sold_out)
    else:
        return
    yield MANY, ours.from_sales(case, "flagged", sold_out="sold_out")


PARTS = {"peers": _peers, "ours": _ours, "sold-out": _sold_out}


def measure(
    panels: Path | None, output: Path, cuts: str, parts: tuple[str, ...] = tuple(PARTS)
) -> pd.DataFrame:
    """The cost of each method in each case and mode. Orders that ``output`` holds are reused."""
    if cuts == "quick":
        planned = {("bakery", cuts): quick_case}
    else:
        planned = {
            (name, cut): partial(make_case, name, cut, folder=panels)
            for name in _panels.available(panels)
            for cut in getattr(PROTOCOLS[name], cuts)
        }
    lines = []
    for (name, cut), make in planned.items():
        cases = cache(make)
        for part in parts:
            path = output / f"{name} {cut} {part}.npz"
            if not path.exists():
                with warnings.catch_warnings(action="ignore", category=UserWarning):  # of gaps
                    found = {
                        f"{seen}/{method}/{mode}": values
                        for seen, orders in PARTS[part](cases)
                        for (method, mode), values in orders.items()
                    }
                with atomic_path(path) as partial_path, partial_path.open("wb") as file:
                    np.savez(file, **found)
            with np.load(path) as stored:
                for key, orders in stored.items():
                    seen, method, mode = key.split("/")
                    line = {"panel": name, "cut": cut, "seen": int(seen), "mode": mode}
                    lines.append(line | {"method": method} | _figures(cases(MANY), orders))
    return pd.DataFrame(lines)


def _figures(case: Case, orders: np.ndarray) -> dict[str, float]:
    figures = {"cost": cost(case, orders), "ordered": orders.sum()}
    if case.panel.sold_out is not None:
        flagged = case.panel.sold_out[case.future.index]
        figures["covered"] = (orders > case.future["demand"])[flagged].mean()
    return figures


def geometric_means(lines: pd.DataFrame, mode: str, figure: str = "cost") -> pd.DataFrame:
    """One row a panel and one column a method, over the cuts and the sizes among ``lines``."""
    chosen = lines[lines["mode"] == mode]
    logs = np.log(chosen[figure]).groupby([chosen["panel"], chosen["method"]], sort=False).mean()
    return np.exp(logs).unstack(sort=False)


def rows(lines: pd.DataFrame) -> list[Row]:
    """Every figure of the manual."""

    def ratio(work: str, ratios: pd.Series, peer: str) -> Row:
        each = ", ".join(f"{panel} {value:.3f}" for panel, value in ratios.items())
        return Row(work, each, peer, f"{np.exp(np.log(ratios).mean()):.3f}")

    found = []
    for mode, words in _WORDS.items():
        costs = geometric_means(lines, mode)
        costs["the better of peer and linear"] = costs[["peer", "linear"]].min(axis=1)
        for peer in ("rule", "peer", "mlforecast", "linear", "the better of peer and linear"):
            found.append(ratio(f"{words}: cost of auto", costs["auto"] / costs[peer], peer))
        for seen in SIZES:
            part = geometric_means(lines[lines["seen"] == seen], mode)
            found.append(
                ratio(f"{words}, {seen} periods seen", part["auto"] / part["peer"], "peer")
            )
        alone, without = (
            [form.format(name) for name in MEMBERS] for form in ("{} alone", "without {}")
        )
        for variant in (*alone, *without, "uniform", "auto"):
            found.append(
                ratio(f"{words}: {variant}", costs[variant] / costs["combined"], "combined")
            )
    few = geometric_means(lines[lines["seen"] == FEW], "fixed")
    found.append(
        ratio("No rows, the level 20% off", few["no rows"] / few["rule"], f"rule, {FEW} rows")
    )

    many = lines[lines["seen"] == MANY]
    for mode, words in _WORDS.items():
        true, sales, flagged = geometric_means(many, mode).loc[
            "bakery", ["auto", "sales", "flagged"]
        ]
        found.append(
            Row(
                f"{words}: capped bakery sales, cost over that with true demand",
                f"{flagged / true:.3f}",
                f"{sales / true:.3f} (no flags)",
                f"{(sales - flagged) / (sales - true):.0%} of the gap",
            )
        )
        if (fresh := many[many["panel"] == "fresh"]).size:
            ordered, covered = (
                geometric_means(fresh, mode, f).iloc[0] for f in ("ordered", "covered")
            )
            found.append(
                Row(
                    f"{words}: real flags, sold-out days with an order above the sales",
                    f"{covered['flagged']:.0%}",
                    f"{covered['auto']:.0%} (no flags)",
                    f"{ordered['flagged'] / ordered['auto']:.2f}× the orders",
                )
            )
    return found


_PANELS = {
    "bakery": "Bakeries, daily",
    "stations": "Rail stations, daily",
    "juice": "Orange juice, weekly",
    "fresh": "Fresh food, daily",
    "parts": "Car parts, monthly",
}
_METHODS = {
    "auto": ("ptotransfer", style.BLUE),
    "peer": ("LightGBM, trained on the same sources", style.ORANGE),
    "mlforecast": ("mlforecast", style.GRAY),
}
_TITLES = {
    "fixed": "All orders placed at the start",
    "daily": "Ordered each period, with fresh sales",
}


def draw(lines: pd.DataFrame, path: Path) -> None:
    """Bars of the cost that each method saves on the seasonal rule's."""
    with style.figure(9.0, 4.6) as drawn:
        for axes, mode in zip(drawn.subplots(1, 2, sharex=True, sharey=True), MODES, strict=True):
            costs = geometric_means(lines, mode).reindex(_PANELS).dropna(how="all")
            places = -np.arange(len(costs))
            for at, (method, (label, color)) in enumerate(_METHODS.items()):
                saved = 1 - costs[method] / costs["rule"]
                bars = axes.barh(places - 0.27 * (at - 1), saved, 0.25, color=color, label=label)
                weight = "bold" if method == "auto" else "normal"
                axes.bar_label(bars, fmt="{:.0%}", padding=3, fontsize=9, fontweight=weight)
            axes.set_yticks(places, [_PANELS[name] for name in costs.index])
            axes.set(title=_TITLES[mode], xticks=[], xmargin=0.12)
            axes.tick_params(axis="y", length=0)
            axes.spines[:].set_visible(False)
            axes.axvline(0, color=style.INK, linewidth=0.8)
        title = f"Cost saved on a planner's seasonal rule, from {FEW} or {MANY} periods of sales"
        drawn.suptitle(title, x=0.01, ha="left", fontsize=13, fontweight="bold")
        drawn.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=3)
    style.save_figure(drawn, path)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.forecasting", description=__doc__)
    parser.add_argument(
        "--panels", type=Path, metavar="FOLDER", help="the panels that are not shipped"
    )
    parser.add_argument("--output", type=Path, metavar="FOLDER", required=True)
    cuts = ("reported", "unseen", "development", "quick")
    parser.add_argument("--cuts", choices=cuts, default="reported")
    options = parser.parse_args()
    options.output.mkdir(parents=True, exist_ok=True)
    lines = measure(options.panels, options.output, options.cuts)
    lines.to_csv(options.output / "costs.csv", index=False)
    draw(lines, options.output / "transfer-pays.png")
    print("| Work | ptotransfer | Peer | Ratio |\n|---|---|---|---|")
    for row in rows(lines):
        print(f"| {' | '.join(astuple(row))} |")


if __name__ == "__main__":
    main()
