"""A backtest's plot of costs, and its page."""

import pandas as pd
from matplotlib.figure import Figure

from ptotransfer.reporting import style, text
from ptotransfer.reporting.backtest import words
from ptotransfer.reporting.page import Page
from ptotransfer.reporting.transfer_page import orders_figure

_COLORS = {
    "random_source": style.GRAY,
    "target_alone": style.RED,
    "seasonal_rule": style.ORANGE,
    "pooled": style.SKY,
    "distance_source": style.PINK,
    "validated_source": style.GREEN,
    "transfer": style.BLUE,
    "full_history": style.INK,
}
_COST = "Mean regret of an instance after the cut"
_FAR = 3
"""So many times the cost of transfer and of its best alternative, a point is off the scale."""


def backtest_page(content: words.Content, example: words.ExampleOrders) -> Page:
    """The verdicts first, then one case's orders, then every strategy."""
    page, last = Page("Would transfer have helped?"), content["summary"][-1]
    for verdict in content["verdicts"]:
        page.verdict(verdict)
    page.paragraph(words.introduction(content))
    page.table(*words.plain_table(content), left=(1,))
    page.paragraph(words.plain_key(content))
    if content["summary"][0]["service_level"] is not None:
        page.heading(f"The orders of {example.target}")
        compared = ("transfer", last["alternative"])
        orders = {words.DESCRIPTIONS[name]: example.decisions[name] for name in compared}
        page.figure(
            orders_figure(example.dates, example.labels, orders, example.products, example.sales),
            f"The median case among targets of {last['rows']:,} instances: transfer saved more in "
            "half of the others. Above a bar is waste, and below its top are lost sales.",
        )
    page.heading("Every strategy")
    page.figure(cost_figure(pd.DataFrame(content["summary"])), "Lower is better.")
    for rows in content["settings"]["rows"]:
        page.heading(f"Targets of {rows:,} instances", 3)
        page.table(*words.strategies_table(content, rows))
    page.paragraph(words.STRATEGIES_KEY)
    if notes := words.notes(content):
        page.heading("Notes")
        page.bullets(notes)
    return page


def cost_figure(summary: pd.DataFrame) -> Figure:
    """The cost of transfer and its alternatives: lines over the sizes, or bars if there is one."""
    drawn = summary[summary["strategy"].isin(list(_COLORS))]
    drawn = drawn.astype({"cost_low": float, "cost_high": float})
    intervals = ", with 95% intervals" if drawn["cost_low"].notna().any() else ""
    return (_bars if drawn["rows"].nunique() == 1 else _lines)(drawn, intervals)


def _bars(summary: pd.DataFrame, intervals: str) -> Figure:
    lines = summary.sort_values("cost", ascending=False)
    names = [words.DESCRIPTIONS[name] for name in lines["strategy"]]
    colors = [style.BLUE if name == "transfer" else "#c3c8d0" for name in lines["strategy"]]
    with style.figure(8.0, 3.8) as figure:
        axes = figure.add_subplot()
        axes.barh(names, lines["cost"], color=colors)
        axes.hlines(names, lines["cost_low"], lines["cost_high"], color=style.INK, linewidth=1)
        ends = lines[["cost", "cost_high"]].max(axis=1)
        for place, (cost, end) in enumerate(zip(lines["cost"], ends, strict=True)):
            axes.text(end, place, f"  {text.number(cost)}", va="center")
        axes.margins(x=0.1)
        axes.set_xlabel(_COST)
        axes.set_title(f"Cost for a target of {lines['rows'].iloc[0]:,} instances{intervals}")
    return figure


def _lines(summary: pd.DataFrame, intervals: str) -> Figure:
    banded = ("transfer", summary["alternative"].iloc[-1])
    compared = summary[summary["strategy"].isin(banded)]
    far = summary["cost"] > (_FAR * compared["cost"].max() or float("inf"))
    with style.figure(8.0, 4.2) as figure:
        axes = figure.add_subplot()
        for name, color in _COLORS.items():
            if (part := summary[summary["strategy"] == name]).empty:
                continue
            label = words.DESCRIPTIONS[name]
            if far[part.index].any():
                label += f"\n(off the scale, up to {text.number(part['cost'].max())})"
            axes.plot(
                part["rows"],
                part["cost"],
                "o:" if name == "full_history" else "o-",
                color=color,
                linewidth=2.5 if name == "transfer" else 1.3,
                markersize=4,
                label=label,
            )
            if name in banded:
                ends = part["rows"], part["cost_low"], part["cost_high"]
                axes.fill_between(*ends, color=color, alpha=0.12, linewidth=0)
        sizes = sorted(summary["rows"].unique())
        axes.set_xscale("log")
        axes.set_xticks(sizes, [f"{size:,}" for size in sizes])
        axes.minorticks_off()
        highest = max(summary["cost"][~far].max(), compared["cost_high"].max())
        axes.set_ylim(0, 1.08 * highest if far.any() else None)
        axes.set(xlabel="Instances that the target has before the cut", ylabel=_COST)
        axes.set_title(f"Cost by the target's size{intervals}")
        axes.legend(loc="center left", bbox_to_anchor=(1.0, 0.5))
    return figure
