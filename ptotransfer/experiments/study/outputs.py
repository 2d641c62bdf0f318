"""A study's folder of tables, figures and report."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from filelock import FileLock

from ptotransfer import __version__
from ptotransfer.errors import InputError
from ptotransfer.experiments.study.gallery import TITLES, Picture
from ptotransfer.experiments.study.plan import Study
from ptotransfer.experiments.study.report import config_text, make_report
from ptotransfer.experiments.study.tables import TABLES, Tables
from ptotransfer.files import check_format, write_json, write_text
from ptotransfer.reporting.sheets import write_csv
from ptotransfer.reporting.style import save_figure

FORMAT = 1
REPORT = "report.html"

_RESULTS, _CONFIG, _FAILURES = "results.json", "config.yaml", "failures.txt"
_OPTIONAL = (_FAILURES, *(f"{t}.csv" for t in TABLES), *(f"figures/{f}.png" for f in TITLES))


def check_folder(folder: Path, overwrite: bool) -> None:
    """Refuse a folder where a study would replace files that no study wrote."""
    taken = [name for name in (_RESULTS, _CONFIG, REPORT, *_OPTIONAL) if (folder / name).exists()]
    if overwrite or not taken:
        return
    try:
        found = json.loads((folder / _RESULTS).read_bytes())
        version, _ = found["format"], found["study"]
    except (OSError, ValueError, KeyError, TypeError):
        raise InputError(
            f"{folder / taken[0]} already exists, and is not a study's. Choose another --output, "
            "or add --overwrite."
        ) from None
    check_format(version, FORMAT, str(folder / _RESULTS))


def results(study: Study, tables: Tables) -> dict[str, Any]:
    """The settings, any failures and the given tables as plain data."""
    return {
        "format": FORMAT,
        "version": __version__,
        "study": study.config.to_dict(),
        "failures": {name: failure.message for name, failure in study.outcome.failures.items()},
        **{name: table.to_dict("records") for name, table in tables.items()},
    }


def write_outputs(folder: Path, study: Study, tables: Tables, pictures: Sequence[Picture]) -> None:
    """Replace an earlier run's files. Studies take turns, so that the folder shows one of them."""
    failures = study.outcome.failures
    page = make_report(study, tables, pictures)
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / ".lock"):
        write_json(folder / _RESULTS, results(study, tables))  # first: it marks the folder as ours
        for name in (REPORT, *_OPTIONAL):  # so that an interruption mixes no two runs
            (folder / name).unlink(missing_ok=True)
        write_text(
            folder / _CONFIG, f"# Rewritten by every run of this study\n{config_text(study)}"
        )
        for name, table in tables.items():
            write_csv(table, folder / f"{name}.csv")
        for picture in pictures:
            save_figure(picture.drawn, folder / "figures" / f"{picture.name}.png")
        if failures:
            texts = (f"{name}\n{each.details or each.message}\n" for name, each in failures.items())
            write_text(folder / _FAILURES, "\n".join(texts))
        page.save(folder / REPORT)
