"""A study's folder of tables, figures and report."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

from filelock import FileLock

from ptotransfer.errors import InputError, option
from ptotransfer.experiments.study.tables import TABLES
from ptotransfer.files import check_format, write_json, write_text
from ptotransfer.jobs.executors import Failure
from ptotransfer.reporting.sheets import write_csv
from ptotransfer.reporting.study.gallery import TITLES, StudyFigure
from ptotransfer.reporting.study.page import make_report
from ptotransfer.reporting.study.result import FORMAT, StudyResult, config_text
from ptotransfer.reporting.style import save_figure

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
            f"{folder / taken[0]} already exists, and is not a study's.",
            argument="output",
            remedy=f"Choose another {option('output')}, or add {option('overwrite', True)}.",
        ) from None
    check_format(version, FORMAT, str(folder / _RESULTS))


def write_outputs(
    folder: Path,
    result: StudyResult,
    pictures: Sequence[StudyFigure],
    failures: Mapping[str, Failure],
) -> None:
    """Replace an earlier run's files. Studies take turns, so that the folder shows one of them."""
    page = make_report(result, pictures)
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / ".lock"):
        write_json(folder / _RESULTS, result.to_dict())  # first: it marks the folder as ours
        for name in (REPORT, *_OPTIONAL):  # so that an interruption mixes no two runs
            (folder / name).unlink(missing_ok=True)
        write_text(
            folder / _CONFIG,
            f"# Rewritten by every run of this study\n{config_text(result.settings)}",
        )
        for name, table in result.tables.items():
            write_csv(table, folder / f"{name}.csv")
        for picture in pictures:
            save_figure(picture.drawn, folder / "figures" / f"{picture.name}.png")
        if failures:
            texts = (f"{name}\n{each.details or each.message}\n" for name, each in failures.items())
            write_text(folder / _FAILURES, "\n".join(texts))
        page.save(folder / REPORT)
