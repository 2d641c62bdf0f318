"""The charts of a ranking's page."""

from collections.abc import Sequence

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ptotransfer.ranking.result import RankedSource
from ptotransfer.reporting.style import BLUE, GRAY, TERM_COLORS, figure
from ptotransfer.reporting.text import short_name


def score_chart(lines: Sequence[RankedSource], leaders: Sequence[str]) -> Figure:
    """Each source's score with its interval, and the ``leaders`` in colour."""
    with figure(7.0, _height(len(lines))) as drawn:
        axes = drawn.subplots()
        for row, line in enumerate(lines):
            color = BLUE if line.source in leaders else GRAY
            if line.low is not None and line.high is not None:
                axes.hlines(row, line.low, line.high, color=color, linewidth=2, alpha=0.5)
            axes.plot(line.score, row, "o", color=color)
        _name_rows(axes, [line.source for line in lines])
        axes.set_xlabel("score (lower is better)")
    return drawn


def term_chart(terms: pd.DataFrame) -> Figure:
    """Each source's distance as a bar, split among the terms in the frame's columns."""
    with figure(7.0, 0.3 + _height(len(terms))) as drawn:
        axes, starts = drawn.subplots(), terms.cumsum(axis=1) - terms
        for term in terms:
            axes.barh(
                range(len(terms)),
                terms[term],
                left=starts[term],
                color=TERM_COLORS[term],
                label=term,
            )
        _name_rows(axes, list(terms.index))
        axes.set_xlabel("distance")
        drawn.legend(loc="outside upper center", ncols=terms.shape[1])
    return drawn


def _height(rows: int) -> float:
    return 0.9 + 0.24 * rows


def _name_rows(axes: Axes, names: Sequence[str]) -> None:
    axes.set_yticks(range(len(names)), [short_name(name) for name in names])
    axes.set(ylim=(len(names) - 0.4, -0.6), ylabel="source")
    axes.tick_params(axis="y", length=0)
