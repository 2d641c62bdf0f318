"""All targets in one picture: where each ends up, and how it got there."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ptotransfer.reporting.run.decisions import finish
from ptotransfer.reporting.style import GRAY, INK, PINK, SKY, TERM_COLORS, figure
from ptotransfer.reporting.text import number, short_name

Results: TypeAlias = Sequence[Mapping[str, Any]]
"""One measurement: a row for each target, as `DecisionDistanceCallback.results` gives them."""

_BARS = (  # a target has a regret or an estimate, so the two share a place
    (-0.27, "regret", INK, "the model"),
    (-0.27, "estimated_regret", SKY, "the model, estimated"),
    (0.0, "score", PINK, "score"),
    (0.27, "baseline_regret", GRAY, "best single decision"),
)


def draw_targets(results: Results) -> Figure:
    """Each target's shift, term by term, beside the model's regret, its score and the baseline."""
    y = np.arange(len(results))
    with figure(9.0, 2.1 + 0.6 * len(results)) as drawn:
        left, right = drawn.subplots(1, 2, sharey=True)
        shifts, start = _column(results, "shift"), np.zeros(len(results))
        for term, color in TERM_COLORS.items():
            part = shifts * [(row["shift_shares"] or {}).get(term, 0) for row in results]
            bars = left.barh(y, np.nan_to_num(part), 0.5, left=start, color=color, label=term)
            start += np.nan_to_num(part)
        blind = [", features alone" if row["regret"] is None else "" for row in results]
        left.bar_label(bars, [*map(str.__add__, map(number, shifts), blind)], padding=3)
        for offset, key, color, label in _BARS:
            values = _column(results, key)
            if (known := np.isfinite(values)).any():
                bars = right.barh(y[known] + offset, values[known], 0.25, color=color, label=label)
                right.bar_label(bars, [*map(number, values[known])], padding=3, fontsize=9)
        left.set_yticks(y, [short_name(row["target"]) for row in results])
        left.set_ylim(len(results) - 0.45, -0.55)
        left.set(title="Shift from the source", xlim=(0, _room(left, 1.6 if any(blind) else 1.15)))
        right.set(title="Mean regret", xlim=(0, _room(right, 1.15)))
        finish(drawn, "How far each target is, and what the model's decisions cost there")
    return drawn


def draw_curves(history: Mapping[int, Results]) -> Figure:
    """The regret, or its estimate, and the model distance of each target, by training step."""
    steps, last = list(history), list(history.values())[-1]
    with figure(9.0, 3.6) as drawn:
        left, right = drawn.subplots(1, 2)
        for k, row in enumerate(last):
            rows = [results[k] for results in history.values()]
            # The space keeps a name that starts with an underscore in the legend.
            label = f" {short_name(row['target'])}"
            (line,) = right.plot(steps, _column(rows, "model_distance"), label=label)
            color = line.get_color()
            left.plot(steps, _column(rows, "regret"), color=color)
            left.plot(steps, _column(rows, "estimated_regret"), color=color, ls="--")
            ends = (_column(rows, f"estimated_{end}") for end in ("low", "high"))
            left.fill_between(steps, *ends, color=color, alpha=0.15, lw=0)
            if row["baseline_regret"] is not None:
                left.axhline(row["baseline_regret"], color=color, ls=":", lw=1.2)
        regret = "Mean regret (dashed: estimate, dotted: baseline)"
        for axes, title in ((left, regret), (right, "Model distance")):
            axes.set(title=title, xlabel="training step", ylim=(0, 1.05 * axes.get_ylim()[1]))
            axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
        finish(drawn, "Each target during training")
    return drawn


def _room(axes: Any, factor: float) -> float:
    """Where an axis ends, so that the longest bar's label fits."""
    return float(factor * max(axes.dataLim.x1, 0) or 1)


def _column(rows: Results, key: str) -> np.ndarray:
    return np.array([row[key] for row in rows], dtype=float)  # None becomes NaN
