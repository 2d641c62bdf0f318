"""The task's own picture: what the model decides on a target, beside what would have been best."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from torch import Tensor

from ptotransfer.monitoring.measurement import Measurement
from ptotransfer.problems.base import DecisionProblem
from ptotransfer.problems.inventory import Inventory
from ptotransfer.problems.newsvendor import Newsvendor
from ptotransfer.problems.shortest_path import ShortestPath
from ptotransfer.problems.topk import TopK
from ptotransfer.reporting.run.maps import draw_map, draw_path
from ptotransfer.reporting.style import BLUE, GRAY, GREEN, INK, ORANGE, figure
from ptotransfer.reporting.text import cell, number

_MOST_ROWS = 90
_MOST_POINTS = 2000
_LEGEND_COLUMNS = 5
_NEGLIGIBLE = 1e-6


def draw_decisions(name: str, measured: Measurement, problem: DecisionProblem) -> Figure:
    """The picture that suits ``problem``. ``measured`` must hold predictions."""
    subject, draw = next(shown for kind, shown in _PICTURES.items() if isinstance(problem, kind))
    if measured.target.instances.labels is None:
        subject = "what the model does, with no labels to judge it by"
    with figure(9.0, 3.9) as drawn:
        draw(drawn, measured, problem)
        finish(drawn, f"{cell(name)}: {subject}")
    return drawn


def finish(drawn: Figure, title: str) -> None:
    """Add a title, and one legend for everything that the panels label."""
    drawn.suptitle(title, x=0.005, ha="left", fontweight="bold")
    entries: dict[str, Any] = {}
    for axes in drawn.axes:
        handles, labels = axes.get_legend_handles_labels()
        entries |= zip(labels, handles, strict=True)
    if entries:
        columns = min(len(entries), _LEGEND_COLUMNS)
        drawn.legend(entries.values(), entries, loc="outside lower center", ncols=columns)


def _examples(drawn: Figure, measured: Measurement, **sharing: Any) -> Iterator[tuple[Any, int]]:
    """Titled panels for the instances of least, median and greatest regret."""
    count, regrets = len(measured.target.instances), measured.regrets
    if regrets is not None:  # paths that tie can differ by the labels' rounding
        regrets = regrets.where(regrets > _NEGLIGIBLE * regrets.max(), 0)
    order = range(count) if regrets is None else regrets.argsort(stable=True).tolist()
    picks = {order[0]: "Best", order[count // 2]: "Median", order[-1]: "Worst"}
    panels = drawn.subplots(1, len(picks), squeeze=False, **sharing)[0]
    for axes, (i, kind) in zip(panels, picks.items(), strict=True):
        row = measured.target.rows[i]
        regret = "" if regrets is None else f"{kind}: regret {number(float(regrets[i]))}, "
        axes.set_title(f"{regret}row {row}", fontsize=10)
        yield axes, i


def _paths(drawn: Figure, measured: Any, problem: ShortestPath) -> None:
    target = measured.target.instances
    costs = measured.predictions if target.labels is None else target.labels
    for axes, i in _examples(drawn, measured):
        draw_map(axes, target.features[i], costs[i])
        if target.labels is not None:
            draw_path(axes, target.decisions[i], "white", 5.5, "optimal path")
        draw_path(axes, measured.decisions[i], ORANGE, 2.0, "the model's path")


def _items(drawn: Figure, measured: Any, problem: TopK) -> None:
    target = measured.target.instances
    items = measured.predictions.shape[1]
    curve = target.features[0].numel() == items  # one feature an item
    for axes, i in _examples(drawn, measured, sharey=True):
        x = target.features[i].flatten().double().numpy() if curve else np.arange(items)
        order, predicted = x.argsort(), measured.predictions[i].numpy()
        heights, style = predicted, "-" if curve else "."
        if target.labels is not None:
            heights, best = target.labels[i].numpy(), target.decisions[i].numpy() > 0
            axes.plot(x[order], heights[order], style, color=BLUE, label="true utility")
            axes.plot(x[best], heights[best], "o", ms=12, mfc="none", mec=INK, label="best items")
        axes.plot(x[order], predicted[order], style, color=GRAY, lw=1, label="predicted utility")
        chosen = measured.decisions[i].numpy() > 0
        axes.plot(x[chosen], heights[chosen], "o", color=ORANGE, ms=7, label="chosen items")
        axes.set_xlabel("the item's feature" if curve else "item")
    drawn.axes[0].set_ylabel("utility")


def _orders(drawn: Figure, measured: Any, problem: Newsvendor) -> None:
    axes, labels = drawn.subplots(), measured.target.instances.labels
    rows, orders = measured.target.rows[:_MOST_ROWS], _first_product(measured.decisions)
    x = np.arange(len(orders))
    if labels is not None:
        demand = _first_product(labels)
        sold = np.minimum(demand, orders)
        axes.bar(x, sold, color=GRAY, alpha=0.45, label="demand met")
        axes.bar(x, demand - sold, bottom=sold, color=BLUE, label="demand not met")
        axes.bar(x, orders - sold, bottom=sold, color=ORANGE, alpha=0.35, label="left over")
    axes.hlines(orders, x - 0.45, x + 0.45, color=INK, lw=2, label="the model's order")
    ticks = x[:: -(-len(x) // 14)]
    axes.set_xticks(ticks, [cell(rows[tick]) for tick in ticks])
    several = measured.decisions[0].numel() > 1
    which = "row" if len(x) == len(measured.decisions) else f"row (the first {len(x)})"
    axes.set(xlabel=which, ylabel="demand for the first product" if several else "demand")
    axes.set_xlim(-0.7, len(x) - 0.3)
    axes.set_ylim(0, 1.05 * axes.dataLim.y1 or 1)


def _first_product(values: Tensor) -> np.ndarray:
    return values.reshape(len(values), -1)[:_MOST_ROWS, 0].numpy()


def _stock(drawn: Figure, measured: Any, problem: Inventory) -> None:
    target, axes = measured.target.instances, drawn.subplots()
    chances = measured.predictions if target.labels is None else target.labels
    expected = chances.numpy() @ np.array(problem.demands)
    if target.labels is not None:
        axes.vlines(expected, target.decisions, measured.decisions, color=GRAY, lw=0.6)
        axes.plot(expected, target.decisions, "o", mfc="white", mec=INK, label="optimal order")
    axes.plot(expected, measured.decisions, "o", ms=4, color=ORANGE, label="the model's order")
    source = "predicted" if target.labels is None else "expected"
    axes.set(xlabel=f"{source} demand", ylabel="order")


def _any_problem(drawn: Figure, measured: Any, problem: DecisionProblem) -> None:
    labels, predictions = measured.target.instances.labels, measured.predictions.flatten()
    if labels is None:
        axes = drawn.subplots()
        axes.hist(predictions.numpy(), bins=30, color=BLUE)
        axes.set(xlabel="predicted label", ylabel="count")
        return
    left, right = drawn.subplots(1, 2)
    # Not every so many, which could show the same few labels of each row.
    shown = np.random.default_rng(0).permutation(len(predictions))[:_MOST_POINTS]
    truth = labels.flatten()[shown]
    left.plot(truth, predictions[shown], ".", color=BLUE, alpha=0.4, mew=0)
    left.axline((float(truth.mean()),) * 2, slope=1, color=GRAY, lw=1, label="a perfect prediction")
    left.set(xlabel="true label", ylabel="predicted label")
    regrets = measured.regrets.sort().values.numpy()
    right.stairs(regrets, fill=True, color=ORANGE, alpha=0.5, label="the model's regret")
    right.axhline(measured.to_dict()["regret"], color=ORANGE, label="its mean")
    right.axhline(measured.baseline_regret, color=GREEN, ls="--", label="the baseline's mean")
    right.set(xlabel="instances, from least regret to most", ylabel="regret")
    right.xaxis.set_major_locator(MaxNLocator(integer=True))


_PICTURES: dict[type, tuple[str, Callable[[Figure, Measurement, Any], None]]] = {
    ShortestPath: ("optimal and predicted paths", _paths),
    TopK: ("the items that the model chooses", _items),
    Newsvendor: ("orders against demand", _orders),
    Inventory: ("orders against demand", _stock),
    DecisionProblem: ("predictions and their regret", _any_problem),
}
