"""A W&B workspace for the keys that `DecisionDistanceCallback` logs."""

import re
from collections.abc import Sequence
from typing import Any

import wandb_workspaces.reports.v2 as wr
import wandb_workspaces.workspaces as ws

from ptotransfer.distance.terms import Terms

_MEANS = ("mean_regret", "mean_model_distance", "mean_distance")
_GUIDE = """\
**Distance**: how far a target's data is from the training data, in features, labels and \
decisions. The model does not change it.

**Model distance**: the same comparison when the target carries the model's decisions. It says how \
well they would serve the matched training rows, and needs no target labels. Judge models by regret.

**Regret**: what the model's decisions cost on the target beyond the optimal ones. The baseline \
always takes the training data's best single decision."""


def build_workspace(
    entity: str,
    project: str,
    name: str,
    targets: Sequence[str] = (),
    prefix: str = "",
    x_axis: str = "trainer/global_step",
) -> ws.Workspace:
    """Sections for any run's targets, and one more for each of those that ``targets`` names."""
    sections = [_overview(prefix), _decisions(prefix), _causes(prefix)]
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
            pinned_columns=[f"summary:{prefix}{key}" for key in _MEANS],
        ),
    )


def panel_keys(panel: Any) -> list[str]:
    """The keys that a panel reads. One that starts with ``^`` is a regular expression."""
    if isinstance(panel, wr.LinePlot):
        return [panel.metric_regex] if panel.metric_regex else [str(key) for key in panel.y]
    if isinstance(panel, wr.ScatterPlot):
        return [str(panel.x), str(panel.y)]
    if isinstance(panel, wr.MediaBrowser):
        return list(panel.media_keys)
    return [panel.table_name] if isinstance(panel, wr.WeavePanelSummaryTable) else []


def _overview(prefix: str) -> ws.Section:
    return _section(
        "Targets",
        _matching("Regret", prefix, "regret/"),
        _matching("Model distance", prefix, "model_distance/"),
        _matching("Distance", prefix, "distance/"),
        _pictures("Distance and regret, target by target", f"{prefix}pictures/targets"),
        wr.WeavePanelSummaryTable(table_name=f"{prefix}tables/targets"),
        wr.MarkdownPanel(markdown=_GUIDE),
    )


def _decisions(prefix: str) -> ws.Section:
    return _section(
        "Decisions",
        _pictures("The model's decisions and the optimal ones", f"{prefix}pictures/decisions"),
        wr.ScatterPlot(
            title="Does distance predict regret? A point is a run",
            x=f"{prefix}mean_distance",
            y=f"{prefix}mean_regret",
        ),
    )


def _causes(prefix: str) -> ws.Section:
    return _section(
        "What makes a target far",
        _pictures("The most costly matched pairs", f"{prefix}pictures/pairs"),
        wr.WeavePanelSummaryTable(table_name=f"{prefix}tables/pairs"),
        _matching("The decisions' share of the distance", prefix, "share/.+/decisions$"),
        _matching("Their share of the model distance", prefix, "model_share/.+/decisions$"),
    )


def _target(name: str, prefix: str) -> ws.Section:
    def lines(title: str, *keys: str, **settings: Any) -> wr.LinePlot:
        return _lines(title, *(prefix + key for key in keys), **settings)

    shares = (f"model_share/{name}/{term}" for term in Terms._fields)
    return _section(
        f"Target {name}",
        lines("Regret and the baseline's", f"regret/{name}", f"baseline_regret/{name}"),
        lines("Model distance and distance", f"model_distance/{name}", f"distance/{name}"),
        lines("Each term's share of the model distance", *shares, range_y=(0, 1)),
    )


def _section(name: str, *panels: Any) -> ws.Section:
    columns = 3 if len(panels) % 3 == 0 else 2
    layout = ws.SectionLayoutSettings(columns=columns, rows=len(panels) // columns)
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
