"""A W&B workspace for the keys that `fit` and `DecisionDistanceCallback` log."""

import math
import re
from collections.abc import Sequence
from typing import Any

import wandb_workspaces.reports.v2 as wr
import wandb_workspaces.workspaces as ws

from ptotransfer.distance.terms import Terms

_MEANS = ("regret", "estimated_regret", "score", "shift", "model_distance", "distance")
_GUIDE = """\
These four can be compared from one target to another.

**Score**: the regret that the training rows would lead to on the target, with no model.

**Shift**: how far the target is from the training data, on one scale for all targets.

**Regret**: what the model's decisions cost on the target beyond the optimal ones.

**Estimated regret**: that regret as foretold without the target's labels. It cannot see a change \
in the labels alone.

**Distance** and **model distance** are on each target's own scale. Follow them over time, but do \
not compare targets by them."""


def build_workspace(
    entity: str,
    project: str,
    name: str,
    targets: Sequence[str] = (),
    prefix: str = "",
    x_axis: str = "trainer/global_step",
) -> ws.Workspace:
    """Sections for any run's targets, and one more for each of those that ``targets`` names."""
    sections = [_overview(prefix), _training(), _transfer(), _decisions(prefix), _causes(prefix)]
    sections += [_target(target, prefix) for target in targets]
    for panel in (each for section in sections for each in section.panels):
        if isinstance(panel, wr.LinePlot):
            panel.x = x_axis
    return ws.Workspace(
        entity=entity,
        project=project,
        name=name,
        sections=sections,
        settings=ws.WorkspaceSettings(x_axis=x_axis),
        runset_settings=ws.RunsetSettings(
            order=[ws.Ordering(ws.Summary(f"{prefix}mean_regret"), ascending=True)],
            pinned_columns=[f"summary:{prefix}mean_{key}" for key in _MEANS],
        ),
    )


def panel_keys(panel: Any) -> list[str]:
    """The keys that a panel reads. One that starts with ``^`` is a regular expression."""
    if isinstance(panel, wr.LinePlot):
        return [panel.metric_regex] if panel.metric_regex else [str(key) for key in panel.y]
    if isinstance(panel, wr.ScatterPlot):
        return [str(panel.x), str(panel.y)]
    if isinstance(panel, wr.BarPlot):
        return [str(key) for key in panel.metrics]
    if isinstance(panel, wr.MediaBrowser):
        return list(panel.media_keys)
    return [panel.table_name] if isinstance(panel, wr.WeavePanelSummaryTable) else []


def _overview(prefix: str) -> ws.Section:
    return _section(
        "Targets",
        _matching("Score", prefix, "score/"),
        _matching("Shift", prefix, "shift/"),
        _matching("Regret", prefix, "regret/"),
        _matching("Estimated regret", prefix, "estimated_regret/"),
        wr.WeavePanelSummaryTable(table_name=f"{prefix}tables/targets"),
        wr.MarkdownPanel(markdown=_GUIDE),
    )


def _training() -> ws.Section:
    levels = ("val/untrained_regret", "val/constant_regret")
    return _section(
        "Training",
        _lines("Training loss", "train/loss"),
        _lines("Validation regret, against no training and a constant", "val/regret", *levels),
        _lines("Fine-tuning: 0 on the sources, 1 on the target", "transfer/fine_tuning"),
    )


def _transfer() -> ws.Section:
    methods = [f"test_regret/{each}" for each in ("transfer", "target_alone", "all_pooled")]
    return _section(
        "Did transfer help?",
        wr.WeavePanelSummaryTable(table_name="tables/comparison"),
        _pictures("Test regret", "pictures/comparison"),
        _pictures("Validation regret, and where fine-tuning began", "pictures/training"),
        wr.WeavePanelSummaryTable(table_name="tables/sources"),
        _pictures("Each source's score and weight", "pictures/sources"),
        wr.BarPlot(title="Test regret, run by run", metrics=[*methods]),
    )


def _decisions(prefix: str) -> ws.Section:
    return _section(
        "Decisions",
        _pictures("The model's decisions and the optimal ones", f"{prefix}pictures/decisions"),
        wr.ScatterPlot(
            title="Does the score foretell regret? A point is a run",
            x=f"{prefix}mean_score",
            y=f"{prefix}mean_regret",
        ),
    )


def _causes(prefix: str) -> ws.Section:
    return _section(
        "What makes a target far",
        _pictures("Distance and regret, target by target", f"{prefix}pictures/targets"),
        _matching("Distance, on each target's own scale", prefix, "distance/"),
        _matching("Model distance, on each target's own scale", prefix, "model_distance/"),
        _pictures("The most costly matched pairs", f"{prefix}pictures/pairs"),
        wr.WeavePanelSummaryTable(table_name=f"{prefix}tables/pairs"),
        _matching("The decisions' share of the distance", prefix, "share/.+/decisions$"),
        _matching("Their share of the model distance", prefix, "model_share/.+/decisions$"),
    )


def _target(name: str, prefix: str) -> ws.Section:
    def lines(title: str, *keys: str, **settings: Any) -> wr.LinePlot:
        return _lines(title, *(prefix + key for key in keys), **settings)

    regrets = (f"{each}/{name}" for each in ("regret", "estimated_regret", "baseline_regret"))
    shares = (f"model_share/{name}/{term}" for term in Terms._fields)
    return _section(
        f"Target {name}",
        lines("Regret, its estimate and the constant's", *regrets),
        lines("Model distance and distance", f"model_distance/{name}", f"distance/{name}"),
        lines("Each term's share of the model distance", *shares, range_y=(0, 1)),
    )


def _section(name: str, *panels: Any) -> ws.Section:
    columns = 3 if len(panels) % 3 == 0 else 2
    layout = ws.SectionLayoutSettings(columns=columns, rows=math.ceil(len(panels) / columns))
    return ws.Section(name=name, panels=list(panels), is_open=True, layout_settings=layout)


def _lines(title: str, *keys: str, **settings: Any) -> wr.LinePlot:
    if any("." in key for key in keys):
        pattern = f"^({'|'.join(map(_literal, keys))})$"
        return wr.LinePlot(title=title, metric_regex=pattern, **settings)
    return wr.LinePlot(title=title, y=list(keys), **settings)


def _matching(title: str, prefix: str, pattern: str) -> wr.LinePlot:
    return wr.LinePlot(title=title, metric_regex=f"^{_literal(prefix)}{pattern}")


def _literal(key: str) -> str:
    """A pattern for ``key``. W&B reads a dot as nesting, and may list the key with it escaped."""
    return re.escape(key).replace(r"\.", r"\\?\.")


def _pictures(title: str, key: str) -> wr.MediaBrowser:
    return wr.MediaBrowser(title=title, media_keys=[key], num_columns=1)
