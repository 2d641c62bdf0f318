"""The figures that need the tables alone."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ptotransfer.distance.terms import Terms
from ptotransfer.reporting.study.tables import (
    FIXED_WEIGHTS,
    GRID,
    Tables,
    distances_at,
    over_seeds,
    position,
    where,
)
from ptotransfer.reporting.study.words import OUTCOMES, method_name, two_places
from ptotransfer.reporting.style import BLUE, GRAY, GREEN, INK, ORANGE, RED, figure
from ptotransfer.reporting.text import cell
from ptotransfer.statistics import correlation

_CORNERS = np.array([[0.5, 0.75**0.5], [0.0, 0.0], [1.0, 0.0]])


def draw_summary(tables: Tables, problem: str, outcome: str) -> Figure:
    """R² of each method: its mean, every seed, and the published figure."""
    part = where(tables["summary"], problem=problem, outcome=outcome).dropna(subset="r2")
    with figure(8, 1.4 + 0.32 * len(part)) as drawn:
        axes, places = drawn.subplots(), np.arange(len(part))
        axes.barh(places, part.r2, 0.7, color=[_color(method) for method in part.method], alpha=0.6)
        for place, method in enumerate(part.method):
            r2 = where(tables["seeds"], problem=problem, outcome=outcome, method=method).r2
            label = None if place else "one seed"
            axes.plot(r2, [place] * len(r2), ".", color=INK, label=label, clip_on=False)
        if part.published_r2.notna().any():
            axes.plot(part.published_r2, places, "D", color=RED, label="published")
        axes.set_yticks(places, [method_name(method, tables) for method in part.method])
        axes.set(xlim=(0, 1), xlabel=f"R² against target regret, {OUTCOMES[outcome]}")
        axes.invert_yaxis()
        if len(part):
            drawn.legend(loc="outside upper right", ncols=2)
    return drawn


def draw_triangles(tables: Tables, problem: str, outcomes: list[str]) -> Figure:
    """The paper's Figure 2: mean R² over the triangle of weights."""
    with figure(1.2 + 4.2 * len(outcomes), 4.3) as drawn:
        panels = drawn.subplots(1, len(outcomes), squeeze=False)[0]
        for axes, outcome in zip(panels, outcomes, strict=True):
            r2 = where(tables["weightings"], problem=problem, outcome=outcome).r2.to_numpy()
            dots = _triangle(axes, r2)
            axes.set_title(OUTCOMES[outcome].capitalize(), loc="center", pad=18)
        drawn.colorbar(dots, ax=panels, label="R²", shrink=0.8)
        drawn.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=2)
    return drawn


def draw_scatters(tables: Tables, problem: str, seed: int, outcomes: list[str]) -> Figure:
    """The paper's Figure 3, with the default weights and the default rule beside it."""
    runs = where(tables["runs"], problem=problem, seed=seed)
    titles = {
        "tuned_without_decisions": "Without decisions, tuned",
        "tuned": "With decisions, tuned",
        "default": "With decisions, default",
        "rule_auto": "Default rule, no weights",
    }
    with figure(11, 0.3 + 2.9 * len(outcomes)) as drawn:
        panels = drawn.subplots(len(outcomes), len(titles), sharey="row", squeeze=False)
        for row, outcome in zip(panels, outcomes, strict=True):
            row[0].set_ylabel(f"target regret, {OUTCOMES[outcome]}")
            for axes, (method, title) in zip(row, titles.items(), strict=True):
                case = {"problem": problem, "seed": seed, "outcome": outcome, "method": method}
                weights = where(tables["seeds"], **case)[list(Terms._fields)].to_numpy()[0]
                scores, label = runs.rule_auto.to_numpy(), runs.default_rule.iloc[0]
                if method != "rule_auto":  # where nothing could be tuned, the fixed weights stand
                    fixed = FIXED_WEIGHTS[method.replace("tuned", "default")]
                    weights = weights if np.isfinite(weights).all() else fixed
                    scores = distances_at(tables, problem, seed, weights)
                    label = _distance_label(weights)
                r2 = scatter(axes, scores, runs[f"{outcome}_regret"].to_numpy(), _color(method))
                axes.set(title=f"{title}\nR² {two_places(r2)}", xlabel=cell(label))
    return drawn


def draw_problems(tables: Tables, seed: int, outcomes: list[str]) -> Figure:
    """The paper's Figure 5: the same shifts under several problems."""
    problems = list(where(tables["runs"], seed=seed).groupby("problem", sort=False))
    titles = ("Without decisions", "With decisions")
    with figure(9, 0.6 + 3.2 * len(outcomes)) as drawn:
        panels = drawn.subplots(len(outcomes), 2, sharey="row", squeeze=False)
        for row, outcome in zip(panels, outcomes, strict=True):
            row[0].set_ylabel(f"target regret, {OUTCOMES[outcome]}")
            for axes, weights, title in zip(row, FIXED_WEIGHTS.values(), titles, strict=True):
                axes.set(title=title, xlabel=_distance_label(weights))
                for index, (problem, runs) in enumerate(problems):
                    distances = distances_at(tables, problem, seed, weights)
                    regrets = runs[f"{outcome}_regret"].to_numpy()
                    scatter(axes, distances, regrets, f"C{index}", f" {cell(problem)}")
        drawn.legend(*panels[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=4)
    return drawn


def draw_target_rows(tables: Tables, outcomes: list[str]) -> Figure:
    """R² against how many of the target's rows the distance or the rule sees."""
    curves = over_seeds(tables["target_rows"], ["outcome", "method", "rows"])
    sizes = curves.rows.unique()
    with figure(2.6 + 3.6 * len(outcomes), 3.9) as drawn:
        panels = drawn.subplots(1, len(outcomes), sharey=True, squeeze=False)[0]
        for axes, outcome in zip(panels, outcomes, strict=True):
            for method, curve in where(curves, outcome=outcome).groupby("method", sort=False):
                color, style = _color(method), "x--" if method == "rule_auto" else "o-"
                axes.plot(curve.rows, curve.r2, style, c=color, label=method_name(method, tables))
                axes.fill_between(curve.rows, curve.r2_low, curve.r2_high, fc=color, alpha=0.12)
            axes.set(xscale="log", xlabel="target rows", title=OUTCOMES[outcome].capitalize())
            axes.set_xticks(sizes, map(cell, sizes))
            axes.minorticks_off()
        panels[0].set(ylim=(0, 1.03), ylabel="R²")
        legend = panels[0].get_legend_handles_labels()
        drawn.legend(*legend, loc="outside lower center", ncols=1 + len(outcomes))
    return drawn


def scatter(axes: Axes, x: np.ndarray, y: np.ndarray, color: str, label: str = "") -> float:
    """Draw points and their least-squares line, and return R²."""
    axes.scatter(x, y, 22, color, alpha=0.8, linewidths=0, label=label)
    axes.locator_params(axis="x", nbins=4)  # close distances have long labels, which would touch
    r2, known = correlation(x, y) ** 2, np.isfinite(x + y)
    if np.isfinite(r2):
        line = np.polynomial.Polynomial.fit(x[known], y[known], 1)
        axes.plot(*line.linspace(2), color=color, lw=1)
    return r2


def _triangle(axes: Axes, r2: np.ndarray) -> Any:
    points = GRID @ _CORNERS
    axes.fill(*_CORNERS.T, fill=False, color=GRAY, lw=0.8, zorder=0)
    dots = axes.scatter(
        points[:, 0], points[:, 1], 95, r2, vmin=0, vmax=1, cmap="viridis", linewidths=0
    )
    marks = {"default": (position(FIXED_WEIGHTS["default"]), "s")}
    if np.isfinite(r2).any():
        marks["best"] = (int(np.nanargmax(r2)), "o")
    for label, (at, marker) in marks.items():
        axes.plot(*points[at], marker, ms=13, mfc="none", mec=RED, mew=1.6, label=label)
    for term, (x, y) in zip(Terms._fields, _CORNERS, strict=True):
        axes.text(x, y + (0.06 if y else -0.07), term, ha="center", va="center")
    axes.set(aspect="equal", xlim=(-0.12, 1.12), ylim=(-0.1, 0.92))
    axes.axis("off")
    return dots


def _distance_label(weights: Any) -> str:
    return f"distance at ({', '.join(f'{weight:.2f}' for weight in weights)})"


def _color(method: str) -> str:
    if method.startswith("rule_"):
        return GREEN
    return GRAY if method == "validation" else ORANGE if "without" in method else BLUE
