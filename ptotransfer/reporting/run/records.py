"""What a W&B run receives besides the curves that every logger gets."""

from collections.abc import Iterable, Mapping
from io import BytesIO
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Any

import wandb

from ptotransfer.distance.terms import Terms
from ptotransfer.files import plain
from ptotransfer.monitoring.measurement import FIGURES, Measurement

if TYPE_CHECKING:
    from ptotransfer.reporting.run.pictures import Picture

_TARGET_COLUMNS = ("instances", *FIGURES, "baseline_regret")
_BESIDE = ("baseline_regret", "estimated_low", "estimated_high", "uncovered")
_MOVING = ("model_distance", "regret", "estimated_regret")


def define_summaries(run: Any, targets: Iterable[str], prefix: str) -> None:
    """Keep the best and the final value of each curve that moves, for the runs table."""
    step = "global_step" if run.settings.sync_tensorboard else "trainer/global_step"
    for name in targets:
        if "*" not in prefix + name:  # W&B would read a pattern, or refuse the name
            for figure in _MOVING:
                key = f"{prefix}{figure}/{name}".replace(".", r"\.")  # a bare dot means nesting
                run.define_metric(key, step, summary="min,last")


def scalars(measurements: Mapping[str, Measurement]) -> dict[str, float]:
    """Means over the targets, and each target's baseline, interval and shares."""
    rows = {name: measured.to_dict() for name, measured in measurements.items()}
    values = {}
    for figure in FIGURES:
        if known := [row[figure] for row in rows.values() if row[figure] is not None]:
            values[f"mean_{figure}"] = fmean(known)
    for name, measured in measurements.items():
        row = rows[name]
        values |= {f"{key}/{name}": row[key] for key in _BESIDE if row[key] is not None}
        for key, distance in (
            ("share", measured.distance),
            ("model_share", measured.model_distance),
        ):
            shares = {} if distance is None else distance.shares._asdict()
            values |= {f"{key}/{name}/{term}": share for term, share in shares.items()}
    return values


def tables(measurements: Mapping[str, Measurement]) -> dict[str, wandb.Table]:
    """A row for each target, and one for each of its most costly matched pairs."""
    targets = wandb.Table(
        ["target", *_TARGET_COLUMNS, *(f"{term}_share" for term in Terms._fields), "notes"]
    )
    pairs = wandb.Table(["target", "source_row", "target_row", "cost", *Terms._fields])
    for name, measured in measurements.items():
        row = plain(measured.to_dict())
        shares = ((row["shares"] or {}).get(term) for term in Terms._fields)
        targets.add_data(name, *map(row.get, _TARGET_COLUMNS), *shares, " ".join(row["notes"]))
        for source, target, costs in measured.pairs:
            rows = plain([measured.source.rows[source], measured.target.rows[target]])
            pairs.add_data(name, *rows, sum(costs), *costs)
    return {"tables/targets": targets, "tables/pairs": pairs}


def images(pictures: "Iterable[Picture]") -> dict[str, list[wandb.Image]]:
    """The pictures by kind, so that a panel needs no target's name."""
    from matplotlib.image import imread

    kinds: dict[str, list[wandb.Image]] = {}
    for kind, target, png in pictures:
        pixels = (imread(BytesIO(png))[..., :3] * 255).round().astype("uint8")
        kinds.setdefault(f"pictures/{kind}", []).append(wandb.Image(pixels, caption=target))
    return kinds


def log_artifacts(run: Any, checkpoint: Path | None, config: str, results: object) -> None:
    """Log ``model-RUN`` if there is a checkpoint, and ``config-RUN``."""
    if checkpoint is not None:
        model = wandb.Artifact(f"model-{run.id}", "model", metadata={"targets": plain(results)})
        model.add_file(str(checkpoint), name="model.ckpt")
        run.log_artifact(model)
    settings = wandb.Artifact(f"config-{run.id}", "config")
    with settings.new_file("config.yaml", "w", encoding="utf-8") as file:
        file.write(config)
    run.log_artifact(settings)
