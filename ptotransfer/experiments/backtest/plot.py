"""Cost against the number of rows that the target has."""

import pandas as pd
from matplotlib.figure import Figure

from ptotransfer.experiments.backtest.summary import DESCRIPTIONS
from ptotransfer.reporting import style

_DRAWN = {
    "random_source": (style.GRAY, "-"),
    "target_alone": (style.RED, "-"),
    "pooled": (style.ORANGE, "-"),
    "distance_source": (style.PINK, "-"),
    "validated_source": (style.GREEN, "-"),
    "transfer": (style.BLUE, "-"),
    "full_history": (style.INK, ":"),
}
_BANDED = ("target_alone", "transfer")


def cost_against_rows(summary: pd.DataFrame) -> Figure:
    """A line for `transfer` and for each plain alternative, from the rows of `summarize`."""
    with style.figure(8.0, 4.2) as figure:
        axes = figure.add_subplot()
        for name, (color, dashes) in _DRAWN.items():
            part = summary[summary["strategy"] == name]
            width = 2.5 if name == "transfer" else 1.3
            look: dict = {"color": color, "linestyle": dashes, "linewidth": width, "markersize": 4}
            axes.plot(part["rows"], part["cost"], marker="o", label=DESCRIPTIONS[name], **look)
            if name in _BANDED:
                low, high = (part[end].astype(float) for end in ("cost_low", "cost_high"))
                axes.fill_between(part["rows"], low, high, color=color, alpha=0.12, linewidth=0)
                axes.vlines(part["rows"], low, high, color=color, alpha=0.4, linewidth=1)
        sizes = sorted(summary["rows"].unique())
        axes.set_xscale("log")
        axes.set_xticks(sizes, [f"{size:,}" for size in sizes])
        axes.minorticks_off()
        axes.set_ylim(bottom=0)
        axes.set_xlabel("Instances that the target has before the cut")
        axes.set_ylabel("Mean regret of an instance after the cut")
        axes.set_title("Cost by the target's size, with 95% intervals")
        axes.legend(loc="center left", bbox_to_anchor=(1.0, 0.5))
    return figure
