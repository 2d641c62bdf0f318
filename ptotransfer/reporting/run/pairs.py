"""The matched pairs that cost most: where a target is least like the source."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from torch import Tensor

from ptotransfer.distance.terms import Terms
from ptotransfer.instances import Instances
from ptotransfer.monitoring.measurement import MatchedPair, Measurement
from ptotransfer.problems.base import DecisionProblem
from ptotransfer.problems.shortest_path import ShortestPath
from ptotransfer.problems.topk import TopK
from ptotransfer.reporting.run.decisions import finish
from ptotransfer.reporting.run.maps import as_image, draw_map, draw_path
from ptotransfer.reporting.style import GRAY, INK, RED, figure
from ptotransfer.reporting.text import cell, number

_SHOWN = 3
_MOST_VALUES = 300
_MOST_BARS = 24
_SIDES = (("source", GRAY), ("target", RED))


def draw_pairs(name: str, measured: Measurement, problem: DecisionProblem) -> Figure:
    """A column for each of the worst pairs. ``measured`` must hold at least one."""
    pairs, source, target = measured.pairs[:_SHOWN], measured.source, measured.target
    grids = isinstance(problem, ShortestPath) and target.instances.labels is not None
    maps = grids or as_image(source.instances.features[0]) is not None
    with figure(9.0, 6.6 if maps else 5.2) as drawn:
        grid = drawn.subplots(2, len(pairs), squeeze=False, sharey=False if maps else "row")
        for column, pair in zip(grid.T, pairs, strict=True):
            rows = (source.instances.take([pair.source]), target.instances.take([pair.target]))
            if maps:
                for axes, row in zip(column, rows, strict=True):
                    _draw_instance(axes, row, problem)
            else:
                _overlay(column[0], [row.features for row in rows], "feature")
                _overlay(column[1], [row.labels for row in rows], "label")
                if isinstance(problem, TopK):
                    _mark_best_items(column[1], rows)
            column[0].set_title(_heading(pair, measured), fontsize=10)
        names = ("source", "target") if maps else ("features", "labels")
        for axes, label in zip(grid[:, 0], names, strict=True):
            axes.set_ylabel(label)
        finish(drawn, f"{cell(name)}: the most costly matched pairs")
    return drawn


def _heading(pair: MatchedPair, measured: Measurement) -> str:
    largest = Terms._fields[int(np.argmax(pair.costs))]
    total = sum(pair.costs)
    cause = f", {max(pair.costs) / total:.0%} from {largest}" if total else ""
    rows = measured.source.rows[pair.source], measured.target.rows[pair.target]
    return f"Source row {cell(rows[0])}, target row {cell(rows[1])}\ncost {number(total)}{cause}"


def _draw_instance(axes: Any, row: Instances, problem: DecisionProblem) -> None:
    if isinstance(problem, ShortestPath) and row.labels is not None and row.decisions is not None:
        draw_map(axes, row.features[0], row.labels[0])
        draw_path(axes, row.decisions[0], "white", 3.0, "optimal path")
        return
    if (image := as_image(row.features[0])) is not None:
        axes.imshow(image, cmap="gray", interpolation="nearest")
    axes.set(xticks=[], yticks=[])
    axes.spines[:].set_visible(False)


def _mark_best_items(axes: Any, rows: tuple[Instances, Instances]) -> None:
    for row in rows:
        if row.labels is not None and row.decisions is not None:
            best = row.decisions[0, :_MOST_VALUES].nonzero()[:, 0]
            if row.labels.shape[1] > _MOST_BARS:
                axes.plot(best, row.labels[0, best], "o", mfc="none", mec=INK, label="best items")


def _overlay(axes: Any, sides: list[Tensor | None], kind: str) -> None:
    """Both instances' values on one panel: bars for a few, lines for many."""
    for offset, (side, color), given in zip((-0.2, 0.2), _SIDES, sides, strict=True):
        if given is None:
            continue
        values = given.flatten()[:_MOST_VALUES].double().numpy()
        if len(values) <= _MOST_BARS:
            axes.bar(np.arange(len(values)) + offset, values, 0.4, color=color, label=side)
            axes.set_xlim(-0.8, len(values) - 0.2)
            axes.axhline(0, color=GRAY, lw=0.6)
        else:
            axes.plot(values, color=color, lw=1.2, label=side)
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
    axes.set_xlabel(f"{kind} number")
