"""The dispatcher. It needs the standard library alone, so ``--help`` is instant."""

import gc
import io
import os
import sys
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from importlib import import_module

from ptotransfer import __version__
from ptotransfer.cli.parser import config_paths, read_config
from ptotransfer.errors import InputError, spelling_options, unknown_name
from ptotransfer.files import shell_command

COMMANDS = {
    "fit": ("lightning", "Train a model and watch how far each target is"),
    "validate": ("lightning", "Measure a checkpoint on the validation rows"),
    "test": ("lightning", "Measure a checkpoint on the test rows"),
    "predict": ("lightning", "Write decisions from a checkpoint or, with --bundle, for a table"),
    "distance": ("distance", "Measure the distance between domains of a table"),
    "rank": ("rank", "Order the sources for a target, best first"),
    "transfer": ("transfer", "Find the best way to learn from the sources, and save that model"),
    "backtest": ("backtest", "Check on past rows whether transfer would have helped"),
    "drift": ("drift", "Check whether a deployed model needs retraining"),
    "study": ("study", "Relate distance to transfer with trained models"),
    "dashboard": ("dashboard", "Build a W&B workspace for your runs"),
    "example": ("example", "Write real bakery sales as CSV, to try the commands on"),
}
"""Each command's module in this package, and its summary.

The module has ``main(command, argv)``, which may return an exit status.
"""

_USAGE = """\
usage: ptotransfer COMMAND [options]

Which dataset should a predict-then-optimize model learn from, and will it help?

commands:
{commands}

options:
  -h, --help  Show this help; COMMAND --help shows a command's own
  --version   Show the version

example:
  python -m ptotransfer fit --config new-store"""


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status: 2 for a mistake that the user can put right."""
    command, *rest = (sys.argv[1:] if argv is None else argv) or ["--help"]
    if isinstance(sys.stdout, io.TextIOWrapper):  # a pipe's default may lack a user's letters
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        with warnings.catch_warnings(), spelling_options(as_flag):
            warnings.showwarning = _show_warning
            with _own_process(command) if argv is None else nullcontext():
                status = _dispatch(command, rest)
        sys.stdout.flush()
    except SystemExit as stop:  # argparse has printed its help or its message
        return stop.code if isinstance(stop.code, int) else int(stop.code is not None)
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return 130
    except BrokenPipeError:  # a reader such as `head` has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (InputError, OSError, MemoryError) as error:
        print(f"error: {_explain(error)}", file=sys.stderr)
        return 2
    return status


def as_flag(name: str, value: object = None) -> str:
    """The flag for one of the library's keywords, with its value if it takes one."""
    flag = f"--{name.replace('_', '-')}"
    if value is None or value is True:
        return flag
    return shell_command([flag, *(value if isinstance(value, tuple) else [value])])


def _dispatch(command: str, argv: list[str]) -> int:
    if command in ("-h", "--help"):
        lines = (f"  {name:<10}  {summary}" for name, (_, summary) in COMMANDS.items())
        print(_USAGE.format(commands="\n".join(lines)))
    elif command == "--version":
        print(f"ptotransfer {__version__}")
    elif command not in COMMANDS:
        raise unknown_name("command", command, COMMANDS)
    else:
        module = "predict" if command == "predict" and _names_bundle(argv) else COMMANDS[command][0]
        return import_module(f"ptotransfer.cli.{module}").main(command, argv) or 0
    return 0


def _names_bundle(argv: list[str]) -> bool:
    """Whether `predict` is for a bundle, and not for a checkpoint."""
    flags = {word.partition("=")[0] for word in argv}
    for path in config_paths(argv):
        with suppress(InputError):  # It may be one of fit's presets.
            flags.update(read_config(path))
    return not flags.isdisjoint({"--bundle", "--history", "--periods"})


@contextmanager
def _own_process(command: str) -> Iterator[None]:
    """Say after a second that the command runs, since importing torch takes several in silence.

    Much of that time, and of the exit's, is the garbage collector walking what was imported.
    """
    timer = threading.Timer(1.0, print, [f"Starting {command}..."], {"file": sys.stderr})
    timer.start()
    gc.set_threshold(50_000)
    try:
        yield
    finally:
        timer.cancel()
        gc.freeze()


def _explain(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    if isinstance(error, MemoryError):
        return f"Out of memory. {error}".strip()
    return str(error)


def _show_warning(
    message: Warning | str,
    category: type[Warning],
    filename: str,
    lineno: int,
    file: object = None,
    line: str | None = None,
) -> None:
    print(f"warning: {message}", file=sys.stderr)
