"""``python -m benchmarks NAME ...`` prints one Markdown table for the named benchmarks."""

import argparse
import inspect
import os
import pkgutil
from dataclasses import astuple
from importlib import import_module
from pathlib import Path

SPEED = ["sweep", "exact", "paths", "spo_step", "inventory", "solvers", "rank_warcraft", "startup"]
"""The comparisons with a peer, which run when no name is given."""


def available() -> list[str]:
    """Every benchmark: a module here with ``run(quick)``. Shared code starts with ``_``."""
    found = [module.name for module in pkgutil.iter_modules([str(Path(__file__).parent)])]
    return [name for name in found if name != "harness" and not name.startswith("_")]


def main() -> None:
    names = available()
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of: {', '.join(names)}")
    parser.add_argument("--quick", action="store_true", help="small inputs, to check that it runs")
    parser.add_argument(
        "--panels", type=Path, metavar="FOLDER", help="real panels that are not shipped"
    )
    options = parser.parse_args()
    if unknown := set(options.names) - set(names):
        parser.error(f"no benchmark named {', '.join(unknown)}; choose from {', '.join(names)}")
    os.environ.update(
        WANDB_MODE="offline", WANDB_ERROR_REPORTING="false", RAY_USAGE_STATS_ENABLED="0"
    )
    print("| Work | ptotransfer | Peer | Ratio |\n|---|---|---|---|")
    for name in options.names or SPEED:
        run = import_module(f"benchmarks.{name}").run
        panels = [options.panels] if "panels" in inspect.signature(run).parameters else []
        for row in run(options.quick, *panels):
            print(f"| {' | '.join(astuple(row))} |", flush=True)


if __name__ == "__main__":
    main()
