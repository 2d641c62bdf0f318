"""`study`: train on every source, and see which distance or rule foretells the target's regret."""

import argparse
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

import yaml

from ptotransfer.cli.executor_options import add_executor_options, executor_keywords
from ptotransfer.cli.parser import make_parser, warn_of_repeat
from ptotransfer.errors import InputError
from ptotransfer.experiments.study.reading import read_study, study_presets
from ptotransfer.files import to_json
from ptotransfer.yaml_files import load_yaml

_DESCRIPTION = """\
Train a model on each source, measure its regret in the target, and relate that to the distance
and to the ranking rules. Every result is stored, so a rerun does only what is missing."""

_SETTINGS = """\
Any key of the config is also an option:
  --seeds 0 1 2                 a list
  --training.epochs 5           a key inside another
  --data.train_size 50          an argument of a class
  --fine_tuning null            any YAML"""


def main(command: str, argv: list[str]) -> None:
    """Run a study, write its folder and print its summary."""
    arguments, words = _parser(command).parse_known_args(argv)
    config = read_study(arguments.config, settings_in(words))
    if arguments.print_config:
        print(yaml.safe_dump(config.to_dict(), sort_keys=False, allow_unicode=True), end="")
        return
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))  # for a user's classes, as under `python -m`

    from ptotransfer.experiments.study.outputs import REPORT
    from ptotransfer.experiments.study.run import study
    from ptotransfer.jobs.runner import failure_error

    result = study(
        config.to_dict(),
        output=arguments.output,
        overwrite=arguments.overwrite,
        wandb=arguments.wandb,
        progress=True,
        **executor_keywords(arguments),
    )
    computed, reused, folder = result.computed, result.reused, arguments.output / config.name
    print(f"{computed:,} jobs done, and {reused:,} found in the store.", file=sys.stderr)
    if arguments.json:
        brief = replace(result, tables={"summary": result.tables["summary"]})
        print(to_json(brief.to_dict() | {"folder": folder}))
    else:
        print(f"{result}\n\nReport: {folder / REPORT}")
    if result.failures:
        raise failure_error(result.failures, computed + reused)


def settings_in(words: list[str]) -> dict[str, Any]:
    """The settings that flags such as ``--training.epochs 5`` give, by their dotted keys."""
    settings = {}
    spelled: dict[str, list[str]] = {}
    for flag, values in _options(words):
        if (earlier := spelled.get(flag.replace("_", "-"), values)) != values:
            warn_of_repeat(flag, " ".join(earlier), " ".join(values))
        spelled[flag.replace("_", "-")] = values
        loaded = [load_yaml(value, flag) for value in values]
        settings[flag[2:]] = loaded[0] if len(loaded) == 1 else loaded
    return settings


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


def _parser(command: str) -> argparse.ArgumentParser:
    parser = make_parser(command, _DESCRIPTION, "python -m ptotransfer study --config study/topk")
    parser.usage = "%(prog)s --config NAME [options] [settings]"
    add = parser.add_argument
    add("-c", "--config", required=True, metavar="NAME", help=f"a YAML file, or {study_presets()}")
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
