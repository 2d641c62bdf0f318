"""The page of `transfer`: the verdict, and each target's orders drawn against its demand."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure

from ptotransfer.reporting import columns, style
from ptotransfer.reporting import transfer as wording
from ptotransfer.reporting.page import Page

if TYPE_CHECKING:
    from ptotransfer.adaptation.bundle import Bundle
    from ptotransfer.adaptation.report import Report
    from ptotransfer.adaptation.result import Transfer

MOST_TARGETS_DRAWN = 20
_MOST_PRODUCTS_DRAWN, _LATEST = 4, slice(-120, None)
_DATE_TICKS: dict[str, Any] = {  # a week's ticks would otherwise name no month
    "formats": ["%Y", "%b %Y", "%d %b", "%H:%M", "%H:%M", "%S"],
    "zero_formats": ["", "%b %Y", "%d %b", "%d %b", "%H:%M", "%H:%M"],
    "show_offset": False,
}
_BAR = "#d9dde3"
_ESTIMATED: dict[str, Any] = {
    "facecolor": "white",
    "edgecolor": style.GRAY,
    "hatch": "/////",
    "linewidth": 0,
    "label": "sold out: demand as estimated",
}
_LOOKS: tuple[dict[str, Any], ...] = (
    {"color": style.BLUE, "marker": "o", "markersize": 3, "zorder": 3},
    {"color": style.ORANGE, "linestyle": "--", "linewidth": 1.2},
    {"color": "#59616c", "linestyle": ":", "linewidth": 1.2},
)


def transfer_page(result: "Transfer") -> Page:
    """One page for all the targets, of which the first 20 are shown in full."""
    reports, encoding = list(result.reports.values()), result.bundle.encoding
    several = len(reports) > 1
    subject = f"{len(reports):,} targets" if several else f"{reports[0].kind} {reports[0].target}"
    page = Page(f"Transfer for {subject}")
    if several:
        page.verdict(wording.overall(result))
        page.table(*wording.targets_table(result), left=(0, 2, 3, 4))
    if len(reports) > MOST_TARGETS_DRAWN:
        page.paragraph(f"The first {MOST_TARGETS_DRAWN} targets follow in full.")
    for report in reports[:MOST_TARGETS_DRAWN]:
        if several:
            page.heading(f"{report.kind.capitalize()} {report.target}")
        _add_target(page, report, result.bundle)
    if notes := [*wording.failures(result), *wording.shared_notes(result)]:
        page.heading("Notes")
        page.bullets(notes)
    page.heading("How this was measured")
    if method := wording.method(*reports):
        page.paragraph(method)
    uses = columns.column_uses(encoding, scale_labels=result.scale_labels)
    page.table(columns.grouped(uses), columns.HEADER, left=(0, 1))
    return page


def _add_target(page: Page, report: "Report", bundle: "Bundle") -> None:
    effects = wording.effects(report)
    page.verdict(" ".join(filter(None, (report.verdict, effects))))
    page.paragraph(wording.introduction(report))
    if report.rows is None or not report.costs:
        return
    if report.outcomes[report.chosen].service_level is None:
        drawn = _costs_figure(report.dates, _compared(report, report.costs))
        page.figure(drawn, "The cost of each decision, made without its own row.")
    else:
        orders = _compared(report, report.decisions)
        layout, known = bundle.encoding.layout, bundle.contents.targets[report.target].known
        products, sales = layout.items or layout.labels, None if known is None else known.labels
        page.figure(
            orders_figure(report.dates, report.rows.labels, orders, products, sales),
            "Each order was made without its own row. Above the bar is waste; below, lost sales."
            + (" Where sales sold out, demand is estimated." if layout.sold_out else ""),
        )
    page.table(*wording.strategies_table(report), left=(0, 1))
    page.paragraph(wording.choice(report))


def orders_figure(
    dates: np.ndarray | None,
    demand: np.ndarray,
    orders: Mapping[str, np.ndarray],
    products: Sequence[str],
    sales: np.ndarray | None = None,
) -> Figure:
    """Demand as bars and orders as lines, for the latest rows of the products that sell most.

    Args:
        dates: Shape ``(n,)``, earliest first. Without them, rows are numbered.
        demand: Shape ``(n, products)``.
        orders: Arrays of that shape under their labels: ours first, then up to two alternatives.
        products: Their names.
        sales: As recorded, for at least the latest 120 rows. Demand above them is an estimate.
    """
    demand = demand.reshape(len(demand), -1)
    shown = np.sort(np.argsort(-demand.sum(axis=0), kind="stable")[:_MOST_PRODUCTS_DRAWN])
    places, latest = _places(dates, len(demand)), demand[_LATEST]
    sold = latest if sales is None else sales[_LATEST].reshape(latest.shape)
    estimated = (latest > sold)[:, shown].any()
    width = 0.7 * np.median(np.diff(np.unique(places))) if len(np.unique(places)) > 1 else 0.7
    with style.figure(8, 1.2 + 2.2 * len(shown)) as drawn:
        panels = drawn.subplots(len(shown), sharex=True, squeeze=False)[:, 0]
        for axes, at in zip(panels, shown, strict=True):
            bars = sold[:, at]
            axes.bar(places, bars, width, color=_BAR, label="sales" if estimated else "demand")
            if estimated:
                axes.bar(places, latest[:, at] - bars, width, bars, **_ESTIMATED)
                axes.use_sticky_edges = False
            for (label, values), look in zip(orders.items(), _LOOKS, strict=False):
                axes.plot(places, values.reshape(demand.shape)[_LATEST, at], label=label, **look)
            axes.set_ylabel("units")
            axes.set_ylim(bottom=min(axes.dataLim.y0, 0))
            axes.set_title(products[at] if len(products) == demand.shape[1] else f"item {at + 1}")
        _finish(drawn, dates)
    return drawn


def _costs_figure(dates: np.ndarray | None, costs: Mapping[str, np.ndarray]) -> Figure:
    with style.figure(8, 3.2) as drawn:
        axes = drawn.subplots()
        for (label, values), look in zip(costs.items(), _LOOKS, strict=False):
            axes.plot(_places(dates, len(values)), values[_LATEST], label=label, **look)
        axes.set_ylabel("cost")
        _finish(drawn, dates)
    return drawn


def _places(dates: np.ndarray | None, count: int) -> np.ndarray:
    """Each drawn row's place on the x axis: its date, or its number."""
    return (np.arange(1, count + 1) if dates is None else dates)[_LATEST]


def _compared(report: "Report", values: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """The chosen strategy's values, and then the best plain alternative's."""
    names = (report.chosen, str(report.alternative))
    return {wording.STRATEGY_NAMES[name]: values[name] for name in names}


def _finish(drawn: Figure, dates: np.ndarray | None) -> None:
    bottom = drawn.axes[-1]
    if dates is None:
        bottom.set_xlabel("row")
    else:
        locator = AutoDateLocator(minticks=3, maxticks=8, interval_multiples=False)
        bottom.xaxis.set_major_locator(locator)
        bottom.xaxis.set_major_formatter(ConciseDateFormatter(locator, **_DATE_TICKS))
    handles, labels = bottom.get_legend_handles_labels()
    drawn.legend(handles, labels, loc="outside upper left", ncols=3 if len(labels) <= 3 else 2)
