"""The options of every command that can run on Ray."""

import argparse
from typing import TYPE_CHECKING, Any

from ptotransfer.cli.parser import add_rare_group

if TYPE_CHECKING:
    from ptotransfer.jobs.executors import Executor


def add_executor_options(parser: argparse.ArgumentParser) -> None:
    """Where jobs run, and with what."""
    add = add_rare_group(parser, "where jobs run").add_argument
    add(
        "--executor", choices=("local", "ray"), default="local", help="default: local, this process"
    )
    add("--ray-address", metavar="ADDRESS", help="an existing cluster (default: start Ray here)")
    add("--cpus-per-job", type=float, default=1, metavar="N", help="on Ray (default: 1)")
    add("--gpus-per-job", type=float, default=0, metavar="N", help="on Ray (default: 0)")
    add("--retries", type=int, default=2, metavar="N", help="after a Ray worker dies (default: 2)")


def executor_keywords(arguments: argparse.Namespace) -> dict[str, Any]:
    """What those options gathered, as the keywords of `study` and `backtest`."""
    names = ("executor", "ray_address", "cpus_per_job", "gpus_per_job", "retries")
    return {name: getattr(arguments, name) for name in names}


def build_executor(arguments: argparse.Namespace) -> "Executor":
    """The executor that the options describe, for a ``with`` block."""
    from ptotransfer.jobs.executors import make_executor

    return make_executor(
        arguments.executor,
        arguments.ray_address,
        cpus=arguments.cpus_per_job,
        gpus=arguments.gpus_per_job,
        retries=arguments.retries,
    )
