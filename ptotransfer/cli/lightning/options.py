"""The options that come before any setting. They need no torch, so `--help` is instant."""

import argparse
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from ptotransfer.cli.table_options import make_parser
from ptotransfer.files import shell_command
from ptotransfer.resources import presets

CHECKPOINT, CONFIG, METRICS = "last.ckpt", "config.yaml", "metrics.csv"
"""The files in a run's folder."""

_EXAMPLE = "--ckpt_path runs/bakery-1/last.ckpt"
_COMMANDS = {
    "fit": (
        "Train a model, and watch how far each target is and the model's regret there.\n"
        "Each run gets a new folder with its checkpoint, config.yaml and metrics.csv.",
        "--config bakery --data.product 109 --trainer.max_epochs 100",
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
_HELP = {"--problem.help": "TopK", "--model.help": "TopKModule", "--data.help": "TopKDataModule"}
_SETTINGS = """\
Any key of a config is also an option, and options win over configs:
  --problem.NAME VALUE         what is decided, such as --problem.k 3
  --model.NAME VALUE           the model and its optimiser, such as --model.learning_rate 0.01
  --data.NAME VALUE            the source, such as --data.train_size 100
  --targets.TARGET.NAME VALUE  how one target differs from the source
  --distance.NAME VALUE        the distance, such as --distance.solver exact
  --trainer.NAME VALUE         Lightning's Trainer, such as --trainer.max_epochs 5
  --print_config               print every setting in force, and stop
  --model.help CLASS           explain a class's settings; so do --data.help and --problem.help"""


@dataclass(frozen=True)
class Options:
    """A command line. `settings` holds the words that are left for LightningCLI."""

    command: str
    configs: list[str]
    ckpt_path: Path | None
    json: bool
    settings: list[str]
    output: Path | None = None
    overwrite: bool = False


def parse_options(command: str, argv: list[str]) -> Options:
    """Split a command line, or print the help and exit."""
    parser = _parser(command)
    known, settings = parser.parse_known_args(argv)
    if known.ckpt_path is None and command != "fit" and not asks_for_help(settings):
        bundle = ", or --bundle and the file that transfer wrote" * (command == "predict")
        parser.error(f"name the trained model, as in {_EXAMPLE}{bundle}")
    if not (known.configs or known.ckpt_path or any(word.startswith("--") for word in settings)):
        parser.error("name a preset or a config file, as in --config bakery")
    if getattr(known, "output", None) and known.output.suffix.lower() != ".csv":
        parser.error(f"--output is written as CSV, so end {known.output} in .csv")
    for word, following in pairwise([*settings, "--"]):
        if word in _HELP and following.startswith("--"):
            parser.error(f"name a class, as in {word} {_HELP[word]}")
    return Options(command=command, settings=settings, **vars(known))


def find_checkpoint(name: str | Path) -> Path:
    """A checkpoint's path, for which its run's folder may stand."""
    path = Path(name).expanduser()
    return path / CHECKPOINT if path.is_dir() else path


def run_config(checkpoint: Path) -> Path:
    """The config of a checkpoint's run. Lightning's `ModelCheckpoint` saves one folder down."""
    nested = checkpoint.parent.name == "checkpoints"
    return (checkpoint.parent if nested else checkpoint).with_name(CONFIG)


def asks_for_help(settings: list[str]) -> bool:
    """Whether these words make LightningCLI print something and stop."""
    flags = (word.partition("=")[0] for word in settings if word.startswith("--"))
    return any(flag == "--print_config" or flag.endswith(".help") for flag in flags)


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
