"""What a W&B run receives when `fit` ends."""

from collections.abc import Mapping
from typing import Any

import wandb
from matplotlib.figure import Figure

from ptotransfer.files import plain
from ptotransfer.reporting.fit.comparison import compared, verdict
from ptotransfer.reporting.run.pictures import Picture
from ptotransfer.reporting.run.records import images
from ptotransfer.reporting.style import render

_SOURCE_COLUMNS = ["source", "score", "weight"]
_ENDS = ("mean", "low", "high")
_COMPARISON_COLUMNS = ["regret", "regret_low", "regret_high", "saving", "saving_low", "saving_high"]


def baselines(result: Mapping[str, Any]) -> dict[str, float]:
    """The two levels that ``val/regret`` is drawn against."""
    own = result["source"]
    levels = {
        "val/untrained_regret": own["initial_regret"],
        "val/constant_regret": own["baseline_regret"],
    }
    return {key: value for key, value in levels.items() if value is not None}


def transfer_records(
    result: Mapping[str, Any], figures: Mapping[str, tuple[Figure, str]]
) -> dict[str, Any]:
    """The sources, where fine-tuning began, the comparison and the charts, by key."""
    transfer, comparison = plain(result["transfer"]), result["comparison"]
    sources = [[each[key] for key in _SOURCE_COLUMNS] for each in transfer["sources"]]
    records: dict[str, Any] = {"tables/sources": wandb.Table([*_SOURCE_COLUMNS], sources)}
    if transfer["fine_tuning"] is not None:
        records["transfer/fine_tuning_step"] = transfer["fine_tuning"]["start_step"]
    records |= images(Picture(name, text, render(drawn)) for name, (drawn, text) in figures.items())
    if comparison is None:
        return records
    rows: list[list[object]] = []
    for method in plain(compared(comparison)):
        ends = [(method[key] or {}).get(end) for key in ("regret", "saving") for end in _ENDS]
        rows.append([method["method"], *ends, "" if rows else verdict(comparison)])
        records[f"test_regret/{method['method'].replace(' ', '_')}"] = method["regret"]["mean"]
    records["tables/comparison"] = wandb.Table(["method", *_COMPARISON_COLUMNS, "verdict"], rows)
    return records
