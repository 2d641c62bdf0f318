"""The charts of a run that learnt from sources."""

from collections.abc import Mapping
from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from ptotransfer.reporting.fit.comparison import compared, is_ranked
from ptotransfer.reporting.style import BLUE, GRAY, GREEN, INK, ORANGE, figure
from ptotransfer.reporting.text import number, short_name

_COLORS = {"transfer": BLUE, "target alone": ORANGE, "all pooled": GREEN, "constant": GRAY}
_SOURCES_DRAWN = 40


def draw_all(result: Mapping[str, Any]) -> dict[str, tuple[Figure, str]]:
    """Each chart that the result allows, with its caption, by name."""
    transfer, comparison = result["transfer"], result["comparison"]
    drawn = {}
    if comparison is not None:
        caption = "Regret on the target's test rows, with 95% intervals. Lower is better."
        drawn["comparison"] = _regrets(comparison), caption
    if transfer["curve"]:
        caption = "Regret on the target's validation rows by epoch, ending with the model kept."
        drawn["training"] = _curves(result), caption
    count = len(transfer["sources"])
    which = f"the best {_SOURCES_DRAWN} of {count:,}" if count > _SOURCES_DRAWN else "the"
    what = "scores and weights" if is_ranked(transfer) else "weights"
    drawn["sources"] = _sources(transfer), f"The {what} of {which} sources."
    return drawn


def _regrets(comparison: Mapping[str, Any]) -> Figure:
    methods = compared(comparison)
    with figure(7.0, 2.0) as drawn:
        axes = drawn.subplots()
        for row, method in enumerate(methods):
            regret = method["regret"]
            axes.barh(row, regret["mean"], 0.6, color=_COLORS[method["method"]])
            axes.hlines(row, regret["low"], regret["high"], color=INK, linewidth=1.2)
            end = max(regret["mean"], regret["high"])
            axes.annotate(
                number(regret["mean"]), (end, row), (6, 0), textcoords="offset points", va="center"
            )
        axes.set_yticks(range(len(methods)), [method["method"] for method in methods])
        axes.tick_params(axis="y", length=0)
        axes.margins(x=0.12)
        axes.set(xlabel="test regret", xlim=(0, None), ylim=(len(methods) - 0.5, -0.5))
    return drawn


def _curves(result: Mapping[str, Any]) -> Figure:
    transfer, own = result["transfer"], result["source"]
    others = result["comparison"]["methods"][1:] if result["comparison"] else []
    curves = {"transfer": transfer["curve"], **{each["method"]: each["curve"] for each in others}}
    with figure(7.0, 3.6) as drawn:
        axes = drawn.subplots()
        for method, curve in curves.items():
            epochs = [epoch + 1 for epoch in curve]
            axes.plot(epochs, list(curve.values()), ".-", color=_COLORS[method], label=method)
        if own["baseline_regret"] is not None:
            axes.axhline(own["baseline_regret"], color=GRAY, ls="--", label="constant decision")
        if (tuning := transfer["fine_tuning"]) is not None:
            axes.axvline(tuning["start_epoch"], color=INK, ls=":", label="fine-tuning begins")
        axes.set(xlabel="epoch", ylabel="validation regret", ylim=(0, None))
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        drawn.legend(loc="outside upper center", ncols=5, fontsize=9, columnspacing=1.2)
    return drawn


def _sources(transfer: Mapping[str, Any]) -> Figure:
    sources = transfer["sources"][:_SOURCES_DRAWN]
    rows = range(len(sources))
    colors = [BLUE if each["weight"] > 0 else GRAY for each in sources]
    with figure(7.0, 0.9 + 0.2 * len(sources)) as drawn:
        labels = {"score": "score (lower is better)"} if is_ranked(transfer) else {}
        labels["weight"] = "weight"
        panels = drawn.subplots(1, len(labels), sharey=True, squeeze=False)[0]
        for axes, (key, label) in zip(panels, labels.items(), strict=True):
            axes.barh(rows, [each[key] for each in sources], color=colors)
            axes.set(xlabel=label, ylim=(len(sources) - 0.4, -0.6))
            axes.tick_params(axis="y", length=0)
        panels[0].set_yticks(rows, [short_name(each["source"]) for each in sources], fontsize=9)
        panels[-1].xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    return drawn
