"""`study`: train on every source, and see which distance or rule foretells the target's regret."""

import argparse
import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import yaml

from ptotransfer.cli.executor_options import add_executor_options, build_executor
from ptotransfer.cli.table_options import make_parser
from ptotransfer.errors import InputError
from ptotransfer.experiments.study.config import StudyConfig
from ptotransfer.files import to_json
from ptotransfer.reporting import text
from ptotransfer.resources import find_config, presets
from ptotransfer.yaml_files import load_yaml

if TYPE_CHECKING:
    from ptotransfer.experiments.study.plan import Study
    from ptotransfer.experiments.study.tables import Tables

_DESCRIPTION = """\
Train a model on each source, measure its regret in the target, and relate that to the distance
and to the ranking rules. Every result is stored, so a rerun does only what is missing."""

_CLASS_PATH = re.compile(r"([^\W\d]\w*\.)*[A-Z]\w*")

_SETTINGS = """\
Any key of the config is also an option:
  --seeds 0 1 2                 a list
  --training.epochs 5           a key inside another
  --data.train_size 50          an argument of a class
  --fine_tuning null            any YAML"""


def main(command: str, argv: list[str]) -> None:
    """Run a study, write its folder and print its summary."""
    arguments, words = _parser(command).parse_known_args(argv)
    config = read_study(arguments.config, words)
    if arguments.print_config:
        print(yaml.safe_dump(config.to_dict(), sort_keys=False, allow_unicode=True), end="")
        return
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))  # for a user's classes, as under `python -m`

    from ptotransfer.experiments.study import outputs
    from ptotransfer.experiments.study.gallery import draw_all
    from ptotransfer.experiments.study.plan import run_study
    from ptotransfer.experiments.study.tables import make_tables
    from ptotransfer.jobs.store import Store

    folder = arguments.output / config.name
    outputs.check_folder(folder, arguments.overwrite)
    with build_executor(arguments) as executor:
        study = run_study(config, Store(arguments.output / "store"), executor, progress=True)
    done, reused = len(study.outcome.results), study.outcome.reused
    print(f"{done - reused:,} jobs done, and {reused:,} found in the store.", file=sys.stderr)
    tables = make_tables(study)
    pictures = list(draw_all(study, tables))
    outputs.write_outputs(folder, study, tables, pictures)
    if arguments.json:
        print(to_json(outputs.results(study, {"summary": tables["summary"]}) | {"folder": folder}))
    else:
        print(f"{_summary(study, tables)}\n\nReport: {folder / outputs.REPORT}")
    if arguments.wandb is not None:
        from ptotransfer.experiments.study.tracking import log_study

        log_study(arguments.wandb, folder, study, tables, pictures)
    study.outcome.check()


def read_study(name: str, words: list[str]) -> StudyConfig:
    """A preset's or a file's settings, under those of the command line."""
    path = find_config(name, "study")
    if path == presets().get(name) and not name.startswith("study/"):
        raise InputError(f"The preset {name} is not a study. Choose from: {_presets()}.")
    settings = load_yaml(path.read_bytes(), str(path))
    if not isinstance(settings, dict):
        raise InputError(f"{path} holds no settings. See: study --config study/topk --print_config")
    if "sources" not in settings and settings.keys() & {"targets", "trainer"}:
        raise InputError(
            f"{path} is a config for fit. A study has sources and one target. "
            "See: study --config study/topk --print_config"
        )
    settings.setdefault("name", path.stem)
    for flag, values in _options(words):
        loaded = [load_yaml(value, flag) for value in values]
        _set(settings, flag[2:].split("."), loaded[0] if len(loaded) == 1 else loaded, flag)
    return StudyConfig.from_dict(settings)


def _options(words: list[str]) -> list[tuple[str, list[str]]]:
    options: list[tuple[str, list[str]]] = []
    for word in words:
        if word.startswith("--"):
            flag, *value = word.split("=", 1)
            options.append((flag, value))
        elif options:
            options[-1][1].append(word)
        else:
            raise InputError(f"Unexpected {word!r}. Write a setting as --KEY VALUE.")
    for flag, values in options:
        if not values:
            raise InputError(
                f"{flag} is no option, or needs a value. See: ptotransfer study --help"
            )
    return options


def _set(settings: Any, keys: list[str], value: object, flag: str) -> None:
    if not isinstance(settings, dict):
        raise InputError(f"{flag} reaches inside a setting that has no keys.")
    if "class_path" in settings and keys[0] not in ("class_path", "init_args"):
        keys = ["init_args", *keys]
    key, *rest = keys
    key = key if key in settings else key.replace("-", "_")
    if not rest:
        settings[key] = value
        return
    # A copy, since YAML's aliases can share one mapping among several keys.
    inner = settings.get(key)
    if isinstance(inner, str) and _CLASS_PATH.fullmatch(inner):  # a class, written the short way
        inner = {"class_path": inner}
    settings[key] = {} if inner is None else dict(inner) if isinstance(inner, dict) else inner
    _set(settings[key], rest, value, flag)


def _summary(study: "Study", tables: "Tables") -> str:
    from ptotransfer.experiments.study.report import verdict
    from ptotransfer.experiments.study.words import heading, summary_table, undefined_note

    parts = []
    for (problem, outcome), part in tables["summary"].groupby(["problem", "outcome"], sort=False):
        if outcome == study.config.outcome:
            parts += [text.cell(heading(problem, outcome, tables))]
            parts += [text.table(*summary_table(part, tables))]
            if note := undefined_note(part, len(study.config.seeds)):
                parts.append(text.paragraph(note))
    return "\n\n".join([*parts, text.paragraph(verdict(study, tables))])


def _presets() -> str:
    return ", ".join(name for name in presets() if name.startswith("study/"))


def _parser(command: str) -> argparse.ArgumentParser:
    parser = make_parser(command, _DESCRIPTION, "python -m ptotransfer study --config study/topk")
    parser.usage = "%(prog)s --config NAME [options] [settings]"
    add = parser.add_argument
    add("-c", "--config", required=True, metavar="NAME", help=f"a YAML file, or {_presets()}")
    add(
        "--output",
        type=Path,
        default=Path("studies"),
        metavar="FOLDER",
        help="holds a folder for each study's name, and the store (default: studies)",
    )
    add("--overwrite", action="store_true", help="replace files there that no study wrote")
    add(
        "--wandb",
        nargs="?",
        const="ptotransfer",
        metavar="PROJECT",
        help="log the results to Weights & Biases (default project: ptotransfer)",
    )
    add(
        "--print_config", "--print-config", action="store_true", help="print the settings, and stop"
    )
    add_executor_options(parser)
    parser.add_argument_group("settings", _SETTINGS)
    return parser
