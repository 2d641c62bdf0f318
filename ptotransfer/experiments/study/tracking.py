"""A finished study in Weights & Biases: one group, with a run for each source and a summary run."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd
import wandb

from ptotransfer.errors import InputError
from ptotransfer.experiments.study.gallery import Picture
from ptotransfer.experiments.study.outputs import REPORT
from ptotransfer.experiments.study.plan import Study
from ptotransfer.experiments.study.tables import Tables
from ptotransfer.files import plain
from ptotransfer.jobs.job import digest

_FIGURES = ("r2", "spearman", "regret")


def log_study(
    project: str, folder: Path, study: Study, tables: Tables, pictures: Sequence[Picture]
) -> None:
    """Log what is in ``folder``. Without a key the runs stay there, offline, for ``wandb sync``."""
    config = study.config
    group = f"{config.name}-{digest(config.to_dict())[:8]}"
    try:
        session = wandb.setup().settings
        if session.mode == "online" and not wandb.login(prompt=False, verify=False):
            session.mode = "offline"
        quiet = wandb.Settings(
            quiet=True, console="off", x_disable_stats=True, x_disable_meta=True, disable_git=True
        )
        shared: dict[str, Any] = {"project": project, "group": group, "dir": folder}
        shared |= {"settings": quiet, "reinit": "create_new"}
        for source, runs in tables["runs"].groupby("source", sort=False):
            settings = {"source": source, "data": config.source_specs[source]}
            with wandb.init(name=source, job_type="source", config=settings, **shared) as run:
                _log_source(run, runs)
        with wandb.init(
            name="summary", job_type="summary", config=config.to_dict(), **shared
        ) as run:
            _log_summary(run, folder, tables, pictures)
    except wandb.Error as error:
        raise InputError(f"W&B: {error} The results are safe in {folder}.") from error


def _log_source(run: Any, runs: pd.DataFrame) -> None:
    """A step for each seed, and the means as the summary."""
    figures = [name for name in runs.select_dtypes("number") if name != "seed"]
    by_seed = runs.pivot(index="seed", columns="problem", values=figures).dropna(axis=1, how="all")
    by_seed.columns = [f"{problem}/{figure}" for figure, problem in by_seed.columns]
    for seed, row in by_seed.iterrows():
        run.log({"seed": int(seed), **row.dropna()})
    run.summary.update(by_seed.mean().to_dict())


def _log_summary(run: Any, folder: Path, tables: Tables, pictures: Sequence[Picture]) -> None:
    logged: dict[str, Any] = {"report": wandb.Html(folder / REPORT, inject=False)}
    for name, table in tables.items():
        logged[f"tables/{name}"] = wandb.Table(list(table), plain(table.to_numpy(object)))
    for name, _, caption in pictures:
        logged[f"figures/{name}"] = wandb.Image(folder / "figures" / f"{name}.png", caption=caption)
    for row in tables["summary"].itertuples():
        figures = {name: getattr(row, name) for name in _FIGURES if pd.notna(getattr(row, name))}
        logged |= {f"{row.problem}/{row.outcome}/{row.method}/{k}": v for k, v in figures.items()}
    run.log(logged)
