"""The options that come before any setting. They need no torch, so `--help` is instant."""

import argparse
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from ptotransfer.cli.parser import make_parser
from ptotransfer.files import shell_command
from ptotransfer.resources import presets

CHECKPOINT, CONFIG, METRICS, REPORT = "last.ckpt", "config.yaml", "metrics.csv", "report.html"
"""The files in a run's folder."""

_EXAMPLE = "--ckpt_path runs/bakery-1/last.ckpt"
_COMMANDS = {
    "fit": (
        "Train a model on one dataset, or for a small one from many sources.\n"
        "Each run gets a new folder with its checkpoint, config.yaml and metrics.csv.",
        "--config new-store --data.store 20",
    ),
    "validate": (
        "Measure a checkpoint on the validation rows of its source and targets.",
        _EXAMPLE,
    ),
    "test": ("Measure a checkpoint on the test rows of its source and targets.", _EXAMPLE),
    "predict": (
        "Write a checkpoint's decisions for the test rows, as a table.\n"
        "For a model that transfer saved, see: ptotransfer predict --bundle FILE --help",
        f"{_EXAMPLE} --output orders.csv",
    ),
}
_HELP = {"problem.help": "TopK", "model.help": "TopKModule", "data.help": "TopKDataModule"}
_SETTINGS = """\
Any key of a config is also an option, and options win over configs:
  --trainer.NAME VALUE         Lightning's Trainer, such as --trainer.max_epochs 5
  --model.NAME VALUE           the model and its optimiser, such as --model.learning_rate 0.01
  --problem.NAME VALUE         what is decided, such as --problem.k 3
  --data.NAME VALUE            the data to train for, such as --data.train_size 100
  --sources.SOURCE.NAME VALUE  how one source to learn from differs from that data
  --transfer.NAME VALUE        how sources are weighed, such as --transfer.weights uniform
  --fine_tuning.NAME VALUE     the turn to the data itself, such as --fine_tuning.start 0.5
  --targets.TARGET.NAME VALUE  how one target to watch differs from that data
  --distance.NAME VALUE        the distance to targets, such as --distance.solver exact
  --print_config               print every setting in force, and stop
  --model.help CLASS           explain a class's settings; so do --data.help and --problem.help"""


class Setting(NamedTuple):
    """One ``--key text`` that is left for LightningCLI."""

    key: str
    text: str | None


@dataclass(frozen=True)
class Options:
    """A command line."""

    command: str
    configs: list[str]
    ckpt_path: Path | None
    json: bool
    settings: list[Setting]
    output: Path | None = None
    overwrite: bool = False


def parse_options(command: str, argv: list[str]) -> Options:
    """Split a command line, or print the help and exit."""
    parser = _parser(command)
    known, words = parser.parse_known_args(argv)
    settings = _settings(words, parser)
    if (compare := vars(known).pop("compare", None)) is not None:
        settings.append(Setting("compare", compare))
    if known.ckpt_path is None and command != "fit" and not asks_for_help(settings):
        bundle = ", or --bundle and the file that transfer wrote" if command == "predict" else ""
        parser.error(f"name the trained model, as in {_EXAMPLE}{bundle}")
    if not (known.configs or known.ckpt_path or settings):
        parser.error("name a preset or a config file, as in --config bakery")
    if getattr(known, "output", None) and known.output.suffix.lower() != ".csv":
        parser.error(f"--output is written as CSV, so end {known.output} in .csv")
    for key, text in settings:
        if key in _HELP and text is None:
            parser.error(f"name a class, as in --{key} {_HELP[key]}")
    _warn_of_repeats(settings)
    return Options(command=command, settings=settings, **vars(known))


def _settings(words: list[str], parser: argparse.ArgumentParser) -> list[Setting]:
    settings: list[Setting] = []
    for word in words:
        if word.startswith("--"):
            key, equals, text = word[2:].partition("=")
            settings.append(Setting(key, text if equals else None))
        elif settings and settings[-1].text is None:
            settings[-1] = Setting(settings[-1].key, word)
        elif settings:
            parser.error(
                f"unexpected {word!r} after --{settings[-1].key}, which takes one value: quote "
                "one that has a space, and write a list as [1,2]"
            )
        else:
            parser.error(f"unexpected {word!r}: name a preset or a file as in --config bakery")
    return settings


def _warn_of_repeats(settings: list[Setting]) -> None:
    """The last value wins, as in any Lightning program, but not in silence."""
    given: dict[str, Setting] = {}
    for setting in settings:
        key = setting.key.replace(".init_args.", ".")
        inner = [each for each in given if each.startswith(f"{key.removesuffix('+')}.")]
        if key.endswith("+"):  # it appends, and the keys that follow are the new entry's
            given = {each: value for each, value in given.items() if each not in inner}
            continue
        for replaced in [key, *inner] if key in ("sources", "targets") else [key]:
            earlier = given.pop(replaced, setting)
            if earlier.text != setting.text:
                warnings.warn(
                    f"{_typed(setting)} replaces the earlier {_typed(earlier)}.", stacklevel=1
                )
        given[key] = setting


def _typed(setting: Setting) -> str:
    return shell_command([f"--{setting.key}", setting.text or ""])


def find_checkpoint(name: str | Path) -> Path:
    """A checkpoint's path, for which its run's folder may stand."""
    path = Path(name).expanduser()
    return path / CHECKPOINT if path.is_dir() else path


def run_config(checkpoint: Path) -> Path:
    """The config of a checkpoint's run. Lightning's `ModelCheckpoint` saves one folder down."""
    nested = checkpoint.parent.name == "checkpoints"
    return (checkpoint.parent if nested else checkpoint).with_name(CONFIG)


def asks_for_help(settings: list[Setting]) -> bool:
    """Whether these settings make LightningCLI print something and stop."""
    return any(key == "print_config" or key.endswith(".help") for key, _ in settings)


def command_line(command: str, checkpoint: Path, config: Path | None = None) -> str:
    """What to type to run ``command`` on a checkpoint."""
    words = ["--ckpt_path", str(checkpoint), *(("--config", str(config)) if config else ())]
    return f"python -m ptotransfer {command} {shell_command(words)}"


def _parser(command: str) -> argparse.ArgumentParser:
    description, example = _COMMANDS[command]
    parser = make_parser(command, description, f"python -m ptotransfer {command} {example}")
    needs = "--config NAME" if command == "fit" else "--ckpt_path FILE"
    parser.usage = f"%(prog)s {needs} [options] [settings]"
    parser.add_argument(
        "-c",
        "--config",
        dest="configs",
        action="append",
        default=[],
        metavar="NAME",
        help=f"a YAML file or a preset ({', '.join(name for name in presets() if '/' not in name)})"
        "; repeat it to lay one over another",
    )
    if command == "fit":
        parser.add_argument(
            "--compare",
            nargs="?",
            const="true",
            metavar="false",
            help="also train on the target alone and on all sources pooled, and say whether "
            "transfer helped; give false to skip a config's comparison",
        )
    parser.add_argument(
        "--ckpt_path",
        type=find_checkpoint,
        metavar="FILE",
        help=f"{'resume from this' if command == 'fit' else 'the'} checkpoint, or its run's folder",
    )
    if command == "predict":
        parser.add_argument("--output", type=Path, metavar="FILE", help="write the table as CSV")
        parser.add_argument("--overwrite", action="store_true", help="replace that file")
    parser.add_argument_group("settings", _SETTINGS)
    return parser
