"""A finished study in Weights & Biases: one group, with a run for each source and a summary run."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
import wandb

from ptotransfer.errors import naming
from ptotransfer.files import plain
from ptotransfer.reporting.study.gallery import StudyFigure
from ptotransfer.reporting.study.result import StudyResult
from ptotransfer.reporting.study.tables import Tables
from ptotransfer.reporting.wandb_session import wandb_session

_FIGURES = ("r2", "spearman", "regret")


def log_study(
    result: StudyResult,
    pictures: Sequence[StudyFigure],
    report: Path,
    *,
    project: str,
    group: str,
    sources: Mapping[str, Any],
) -> None:
    """Log a study whose files stand beside ``report``, with each of the ``sources``' settings.

    Without a key the runs stay in that folder, offline, for ``wandb sync``.
    """
    tables, folder = result.tables, report.parent
    with naming(f"The results are safe in {folder}, but were not logged"), wandb_session():
        quiet = wandb.Settings(
            quiet=True, console="off", x_disable_stats=True, x_disable_meta=True, disable_git=True
        )
        shared: dict[str, Any] = {"project": project, "group": group, "dir": folder}
        shared |= {"settings": quiet, "reinit": "create_new"}
        for source, runs in tables["runs"].groupby("source", sort=False):
            settings = {"source": source, "data": sources[source]}
            with wandb.init(name=source, job_type="source", config=settings, **shared) as run:
                _log_source(run, runs)
        with wandb.init(
            name="summary", job_type="summary", config=result.settings, **shared
        ) as run:
            _log_summary(run, report, tables, pictures)


def _log_source(run: Any, runs: pd.DataFrame) -> None:
    """A step for each seed, and the means as the summary."""
    figures = [name for name in runs.select_dtypes("number") if name != "seed"]
    by_seed = runs.pivot(index="seed", columns="problem", values=figures).dropna(axis=1, how="all")
    by_seed.columns = [f"{problem}/{figure}" for figure, problem in by_seed.columns]
    for seed, row in by_seed.iterrows():
        run.log({"seed": int(seed), **row.dropna()})
    run.summary.update(by_seed.mean().to_dict())


def _log_summary(run: Any, report: Path, tables: Tables, pictures: Sequence[StudyFigure]) -> None:
    logged: dict[str, Any] = {"report": wandb.Html(report, inject=False)}
    for name, table in tables.items():
        logged[f"tables/{name}"] = wandb.Table(list(table), plain(table.to_numpy(object)))
    for name, _, caption in pictures:
        picture = report.parent / "figures" / f"{name}.png"
        logged[f"figures/{name}"] = wandb.Image(picture, caption=caption)
    for row in tables["summary"].itertuples():
        figures = {name: getattr(row, name) for name in _FIGURES if pd.notna(getattr(row, name))}
        logged |= {f"{row.problem}/{row.outcome}/{row.method}/{k}": v for k, v in figures.items()}
    run.log(logged)
