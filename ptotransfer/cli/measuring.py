"""What `distance` and `rank` share: their options, and where their work runs."""

import argparse
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ptotransfer.cli.executor_options import build_executor
from ptotransfer.cli.parser import natural
from ptotransfer.cli.table_options import add_weights_option

if TYPE_CHECKING:
    from ptotransfer.ranking.scores import Map


def add_distance_options(
    parser: argparse.ArgumentParser, *, calibrated: bool = False
) -> argparse._ArgumentGroup:
    """How a distance is computed. Returns the group, for a command to add to."""
    group = parser.add_argument_group("the distance")
    add_weights_option(group, calibrated=calibrated)
    group.add_argument(
        "--solver",
        choices=("auto", "exact", "sinkhorn"),
        help="default: auto, which is exact at every size. On a CPU, sinkhorn is 2 to 3 times "
        "slower than exact for up to a few hundred rows",
    )
    group.add_argument(
        "--memory-gb", type=float, metavar="GB", help="a solve's memory budget (default: 1)"
    )
    group.add_argument("--seed", type=natural, metavar="N", help="fixes all samples (default: 0)")
    return group


def add_output_options(parser: argparse.ArgumentParser, flag: str, text: str) -> None:
    """`--output`, a flag for the command's own kind of file, and `--overwrite`."""
    group = parser.add_argument_group("files to write")
    group.add_argument(flag, type=Path, metavar="FILE", help=text)
    group.add_argument("--output", type=Path, metavar="FILE", help="the result as a .csv table")
    group.add_argument("--overwrite", action="store_true", help="replace files that exist")


def given(arguments: argparse.Namespace, *names: str) -> dict[str, Any]:
    """Those of the named options that the user set, so that each default has one home."""
    return {name: value for name in names if (value := getattr(arguments, name)) is not None}


@contextmanager
def executor_map(arguments: argparse.Namespace, description: str) -> Iterator["Map | None"]:
    """A `map` over the workers of `--executor`, or `None` for work in this process."""
    from ptotransfer.progress import track

    with build_executor(arguments) as executor:
        if arguments.executor == "local":
            yield None
        else:
            yield lambda function, items: executor.map(function, track(list(items), description))
