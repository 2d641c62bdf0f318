"""`distance`: the distance between two of a table's domains, or between all of them."""

import argparse
import sys

from ptotransfer.cli import measuring, table_options
from ptotransfer.cli.executor_options import add_executor_options
from ptotransfer.cli.output_checks import check_outputs
from ptotransfer.cli.parser import count, make_parser, parse_arguments
from ptotransfer.files import to_json

_DESCRIPTION = """\
Measure the decision-aware distance from a source to a target, with its bounds and the share
that features, labels and decisions each have. Leave out --source, --target or both to take
every domain in that role. The distance has a direction."""

_EXAMPLE = """\
ptotransfer distance sales.csv --domain store --labels demand --source 3 --target 17 \\
    --problem Newsvendor --problem.underage 4 --problem.overage 1"""

_OPTIONS = (
    *("source", "target", "scale_labels", "weights", "seed"),
    *("solver", "tolerance", "memory_gb", "max_instances"),
)


def main(command: str, argv: list[str]) -> None:
    """Print the distances, and write the files that were asked for."""
    arguments = parse_arguments(_parser(command), argv)
    check_outputs(arguments, output=(".csv",), heat_map=(".png", ".svg", ".pdf"))
    table, problem = table_options.load_table(arguments), table_options.build_problem(arguments)

    from ptotransfer.ranking.domains import measure_domains
    from ptotransfer.reporting import distances as report

    options = measuring.given(arguments, *_OPTIONS)
    with measuring.executor_map(arguments, "Pairs") as apply:
        found = measure_domains(table, problem, map=apply, progress=True, **options)
    print(to_json(report.distances_data(found)) if arguments.json else report.distances_text(found))
    if arguments.output:
        from ptotransfer.reporting.sheets import write_csv

        write_csv(report.distances_frame(found), arguments.output)
        print(f"Wrote {arguments.output}.", file=sys.stderr)
    if arguments.heat_map:
        from ptotransfer.reporting.heat_map import heat_map
        from ptotransfer.reporting.style import save_figure

        drawn = heat_map(report.distances_matrix(found), "Distance from each source to each target")
        save_figure(drawn, arguments.heat_map)
        print(f"Wrote {arguments.heat_map}.", file=sys.stderr)


def _parser(command: str) -> argparse.ArgumentParser:
    parser = make_parser(command, _DESCRIPTION, _EXAMPLE)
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
        type=count,
        metavar="N",
        help="estimate from samples of N rows of each larger domain, with an interval",
    )
    measuring.add_output_options(parser, "--heat-map", "the distances as .png, .svg or .pdf")
    add_executor_options(parser)
    return parser
