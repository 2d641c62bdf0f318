"""What `distance` and `rank` share: their options, their inputs and their output files."""

import argparse
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ptotransfer.cli.executor_options import build_executor
from ptotransfer.cli.table_options import add_weights_option, build_problem, natural

if TYPE_CHECKING:
    from ptotransfer.problems.base import DecisionProblem
    from ptotransfer.ranking.scores import Map
    from ptotransfer.tables.domains import Domains
    from ptotransfer.tables.table import Table

_THREADED_PAIRS = range(200_000, 20_000_000)
"""Smaller solves spend their time in Python, and each larger one needs the memory budget."""

_MOST_THREADS = 4


def add_distance_options(
    parser: argparse.ArgumentParser, *, calibrated: bool = False
) -> argparse._ArgumentGroup:
    """How a distance is computed. Returns the group, for a command to add to."""
    group = parser.add_argument_group("the distance")
    add_weights_option(group, calibrated=calibrated)
    group.add_argument(
        "--solver", choices=("auto", "exact", "sinkhorn"), help="default: auto, which goes by size"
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


def prepare(arguments: argparse.Namespace, table: "Table") -> tuple["DecisionProblem", "Domains"]:
    """The problem, and the table's domains with labels that the problem accepts."""
    from ptotransfer.tables.domains import encode_domains
    from ptotransfer.tables.labels import check_labels

    problem = build_problem(arguments)
    check_labels(table, problem, scale_labels=arguments.scale_labels)
    return problem, encode_domains(table, scale_labels=arguments.scale_labels)


@contextmanager
def executor_map(
    arguments: argparse.Namespace, description: str, row_pairs: int = 0
) -> Iterator["Map"]:
    """A `map` that runs where `--executor` says, and shows its progress.

    Args:
        arguments: The options.
        description: The progress bar's name.
        row_pairs: Source rows times target rows, in the largest call.
    """
    import torch

    from ptotransfer.progress import track

    # A user's own problem, named by its module, may not bear two threads.
    shared = row_pairs in _THREADED_PAIRS and "." not in arguments.problem
    threads = min(torch.get_num_threads(), _MOST_THREADS) if shared else 1
    pool = ThreadPoolExecutor(threads)

    def apply(function: Callable[[Any], Any], items: Iterable[Any]) -> Iterable[Any]:
        items = list(items)
        if arguments.executor != "local":
            return executor.map(function, track(items, description))
        return track((pool.map if threads > 1 else map)(function, items), description, len(items))

    with build_executor(arguments) as executor:
        try:
            yield apply
        finally:
            pool.shutdown(cancel_futures=True)
