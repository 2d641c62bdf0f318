"""The figures that show the data itself."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from matplotlib import colormaps
from matplotlib.figure import Figure

from ptotransfer.distance.ground import GroundCost
from ptotransfer.instances import Instances
from ptotransfer.problems.base import DecisionProblem
from ptotransfer.problems.shortest_path import ShortestPath
from ptotransfer.problems.topk import TopK
from ptotransfer.reporting.run.maps import draw_map, draw_path
from ptotransfer.reporting.study.words import two_places
from ptotransfer.reporting.style import BLUE, INK, ORANGE, figure
from ptotransfer.reporting.text import number, short_name
from ptotransfer.statistics import correlation

PAIRED_ROWS = 12
"""How many rows of each domain `draw_disparities` pairs."""

_LABELS_SHOWN = 12
_MAPS_TRIED = 10


def has_curves(problem: DecisionProblem, rows: Any) -> bool:
    """Whether an instance is items with one feature each, so that its labels are a curve."""
    return isinstance(problem, TopK) and rows.features.numel() == rows.labels.numel()


def draw_example(
    problem: DecisionProblem,
    row: Any,
    predictions: Mapping[str, np.ndarray],
    bars: Mapping[str, np.ndarray],
) -> Figure:
    """The paper's Figure 1: what two sources' models choose in one target instance.

    ``bars`` holds, under each panel's title, one value for each of the two sources.
    """
    x, y = row.features.flatten().numpy(), row.labels.flatten().numpy()
    names, colors = [short_name(name) for name in predictions], (BLUE, ORANGE)
    with figure(11, 3.8) as drawn:
        curve, *panels = drawn.subplots(1, 1 + len(bars), width_ratios=[2.6] + [1] * len(bars))
        curve.plot(x, y, ".", color=INK, ms=4, label="the target's items")
        for name, color, predicted in zip(names, colors, predictions.values(), strict=True):
            chosen = problem.solve(predicted[None], context=row.context)[0] > 0
            curve.plot(
                x[chosen], y[chosen], "o", c=color, ms=11, label=f"chosen by the model of {name}"
            )
        curve.set(title="One target instance", xlabel="feature", ylabel="true utility")
        drawn.legend(loc="outside lower left", ncols=3)
        for axes, (title, values) in zip(panels, bars.items(), strict=True):
            axes.bar_label(axes.bar([0, 1], values, color=colors), list(map(number, values)))
            axes.set_xticks([0, 1], names)
            axes.set(title=title, yticks=[])
            axes.spines.left.set_visible(False)
            axes.margins(y=0.1)
    return drawn


def draw_disparities(
    problem: DecisionProblem, sources: Mapping[str, Instances], target: Instances
) -> Figure:
    """The paper's Figure 4: the label term against the decision term, pair by pair."""
    ground = GroundCost(problem)
    ours, *theirs = (
        ground.prepare(rows.take(slice(PAIRED_ROWS)), "data")
        for rows in (target, *sources.values())
    )
    labels, decisions = (
        torch.cat([ground.cost(term, side, ours) for side in theirs]).flatten().numpy()
        for term in ("labels", "decisions")
    )
    with figure(6, 3.8) as drawn:
        axes = drawn.subplots()
        axes.scatter(labels, decisions, 8, BLUE, alpha=0.35, linewidths=0)
        axes.set(xlabel="label difference", ylabel="decision disparity")
        axes.set_title(f"Correlation {two_places(correlation(labels, decisions))}")
    return drawn


def draw_shifts(
    problem: DecisionProblem, sources: Mapping[str, Instances], target: Instances, shown: list[str]
) -> Figure:
    """The paper's Figures 6 and 7. Where all sources would not fit, it has those ``shown``."""
    if has_curves(problem, target):
        return _curves(sources, target)
    domains = [("The target", target), *((short_name(name), sources[name]) for name in shown)]
    return (_maps if isinstance(problem, ShortestPath) else _profiles)(problem, domains)


def _curves(sources: Mapping[str, Any], target: Any) -> Figure:
    colors = colormaps["coolwarm"](np.linspace(0, 1, len(sources)))
    lines = [(name, sources[name], c, 1.5) for name, c in zip(sources, colors, strict=True)]
    with figure(7.5, 4) as drawn:
        axes = drawn.subplots()
        for name, rows, color, width in [*lines, ("the target", target, INK, 2.5)]:
            x, y = rows.features[0].flatten(), rows.labels[0].flatten()
            order = x.argsort()
            axes.plot(x[order], y[order], color=color, lw=width, label=f" {short_name(name)}")
        axes.set(xlabel="feature", ylabel="utility")
        drawn.legend(loc="outside right center")
    return drawn


def _maps(problem: DecisionProblem, domains: list[tuple[str, Any]]) -> Figure:
    """The map, of the first few, on which the best paths agree least."""
    count = min(_MAPS_TRIED, *(len(rows) for _, rows in domains))
    paths = torch.stack([_optima(problem, rows.take(slice(count))) for _, rows in domains])
    row = int((paths != paths[0]).sum(dim=(0, 2, 3)).argmax())
    domains = [(name, rows.take([row])) for name, rows in domains]
    highest = max(float(rows.labels[0].max()) for _, rows in domains)
    with figure(1 + 2.7 * len(domains), 5.7) as drawn:
        panels = drawn.subplots(2, len(domains), squeeze=False)
        for (picture, costs), (name, rows) in zip(panels.T, domains, strict=True):
            draw_map(picture, rows.features[0], rows.labels[0])
            image = costs.imshow(rows.labels[0], cmap="magma_r", vmin=0, vmax=highest)
            for axes in (picture, costs):
                draw_path(axes, _optima(problem, rows)[0], "white", 2.5, "best path")
            picture.set_title(name)
            costs.axis("off")
        drawn.colorbar(image, ax=panels[1], label="cost of a cell")
    return drawn


def _profiles(problem: DecisionProblem, domains: list[tuple[str, Any]]) -> Figure:
    """For any other problem: the mean labels, and the decision against the first feature."""
    with figure(10, 3.7) as drawn:
        labels, decisions = drawn.subplots(1, 2)
        for index, (name, rows) in enumerate(domains):
            rows, color = rows.take(slice(500)), f"C{index - 1}" if index else INK
            means = _flat(rows.labels).mean(dim=0)[:_LABELS_SHOWN]
            width = 0.8 / len(domains)
            places = np.arange(len(means)) + (index + 0.5) * width - 0.4
            labels.bar(places, means.numpy(), width, color=color, label=f" {name}")
            x, z = _flat(rows.features)[:, 0], _flat(_optima(problem, rows))[:, 0]
            decisions.scatter(x, z, 12, color, alpha=0.6, linewidths=0)
        labels.set(xlabel="label", ylabel="mean", xticks=range(len(means)))
        decisions.set(xlabel="first feature", ylabel="optimal decision (its first value)")
        drawn.legend(loc="outside upper center", ncols=len(domains))
    return drawn


def _optima(problem: DecisionProblem, rows: Instances) -> torch.Tensor:
    optima: torch.Tensor = problem.solve(rows.labels, context=rows.context)
    return optima


def _flat(values: torch.Tensor) -> torch.Tensor:
    return values.reshape(len(values), -1).double()
