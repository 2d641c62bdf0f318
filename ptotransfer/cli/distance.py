"""`distance`: the distance between two of a table's domains, or between all of them."""

import argparse
import sys
from typing import TYPE_CHECKING

from ptotransfer.cli import measuring, table_options
from ptotransfer.cli.executor_options import add_executor_options
from ptotransfer.cli.output_checks import check_outputs
from ptotransfer.errors import InputError
from ptotransfer.files import to_json

if TYPE_CHECKING:
    from ptotransfer.reporting.distances import DistanceSummary
    from ptotransfer.tables.domains import Domains

MAX_DOMAINS = 200

_DESCRIPTION = """\
Measure the decision-aware distance from a source to a target, with its bounds and the share
that features, labels and decisions each have. Leave out --source, --target or both to take
every domain in that role. The distance has a direction."""

_EXAMPLE = """\
ptotransfer distance sales.csv --domain store --labels demand --source 3 --target 17 \\
    --problem Newsvendor --problem.underage 4 --problem.overage 1"""


def main(command: str, argv: list[str]) -> None:
    """Print the distances, and write the files that were asked for."""
    arguments = table_options.parse_arguments(_parser(command), argv)
    check_outputs(arguments, output=(".csv",), heat_map=(".png", ".svg", ".pdf"))
    summary = _measure(arguments)
    print(to_json(summary.to_dict()) if arguments.json else summary.text())
    if arguments.output:
        from ptotransfer.reporting.sheets import write_csv

        write_csv(summary.to_frame(), arguments.output)
        print(f"Wrote {arguments.output}.", file=sys.stderr)
    if arguments.heat_map:
        from ptotransfer.reporting.heat_map import heat_map
        from ptotransfer.reporting.style import save_figure

        drawn = heat_map(summary.matrix(), "Distance from each source to each target")
        save_figure(drawn, arguments.heat_map)
        print(f"Wrote {arguments.heat_map}.", file=sys.stderr)


def _parser(command: str) -> argparse.ArgumentParser:
    parser = table_options.make_parser(command, _DESCRIPTION, _EXAMPLE)
    pair = parser.add_argument_group("the pair")
    pair.add_argument("--source", metavar="NAME", help="the domain that a model would learn from")
    table_options.add_target_option(pair, required=False)
    table_options.add_table_options(parser)
    group = measuring.add_distance_options(parser)
    group.add_argument(
        "--tolerance",
        type=float,
        metavar="SHARE",
        help="how far apart Sinkhorn's bounds may stay (default: 0.05)",
    )
    group.add_argument(
        "--max-instances",
        type=table_options.count,
        metavar="N",
        help="estimate from samples of N rows of each larger domain, with an interval",
    )
    measuring.add_output_options(parser, "--heat-map", "the distances as .png, .svg or .pdf")
    add_executor_options(parser)
    return parser


def _measure(arguments: argparse.Namespace) -> "DistanceSummary":
    table = table_options.load_table(arguments)
    source, target = (
        None if name is None else table.find_domain(name, role)
        for role, name in (("source", arguments.source), ("target", arguments.target))
    )
    if source is None and target is None and len(table.domains) > MAX_DOMAINS:
        raise InputError(
            f"The table has {len(table.domains):,} domains, and the whole matrix is limited to "
            f"{MAX_DOMAINS}. Choose a --target or a --source, or keep fewer with --where."
        )
    problem, domains = measuring.prepare(arguments, table)
    pairs, left_out = _pairs(domains, source, target)
    if arguments.weights is None or any(arguments.weights[1:]):
        _refuse_unlabeled_source(domains, pairs)

    from ptotransfer.distance.matrix import pair_distances
    from ptotransfer.reporting.distances import DistanceSummary

    names = ("weights", "solver", "tolerance", "memory_gb", "max_instances", "seed")
    largest = max(len(domains.tables[s]) * len(domains.tables[t]) for s, t in pairs)
    with measuring.executor_map(arguments, "Pairs", largest) as apply:
        options = {"map": apply, **measuring.given(arguments, *names)}
        if len(pairs) == 1:  # the solver's own progress is then the one to show
            options |= {"map": map, "progress": True}
        distances = pair_distances(domains.instances, pairs, problem, **options)
    return DistanceSummary(distances, domains, tuple(left_out))


def _refuse_unlabeled_source(domains: "Domains", pairs: list[tuple[str, str]]) -> None:
    for source, target in pairs:
        if (
            domains.instances[source].labels is None
            and domains.instances[target].labels is not None
        ):
            raise InputError(
                f"The source {source!r} has no labels. Make it the --target, or compare features "
                "alone with --weights 1 0 0."
            )


def _pairs(
    domains: "Domains", source: str | None, target: str | None
) -> tuple[list[tuple[str, str]], list[str]]:
    """The (source, target) pairs that the user means, and a note on any domain left out."""
    if source is not None and target is not None:
        return [(source, target)], []
    if len(domains.tables) < 2:
        raise InputError(
            "The table has only one domain. Name the column that tells domains apart with "
            "--domain, or give one file for each."
        )
    sources, left_out = domains.sources_for(target) if source is None else ([source], [])
    targets = domains.tables if target is None else [target]
    return [(s, t) for t in targets for s in sources if s != t], left_out
