"""`rank`: order a table's other domains as sources for one target."""

import argparse
import sys
from typing import TYPE_CHECKING

from ptotransfer.cli import measuring, table_options
from ptotransfer.cli.executor_options import add_executor_options
from ptotransfer.cli.output_checks import check_outputs
from ptotransfer.files import to_json

if TYPE_CHECKING:
    from ptotransfer.reporting.ranking.summary import RankSummary

_DESCRIPTION = """\
Order every other domain by how well a model trained on it should decide for the target.
No model is trained. A target without labels is ranked on its features alone."""

_EXAMPLE = """\
ptotransfer rank sales.csv --domain store --labels demand --target 17 --scale-labels \\
    --problem Newsvendor --problem.underage 4 --problem.overage 1 --report ranking.html"""


def main(command: str, argv: list[str]) -> None:
    """Print the ranking, and write the files that were asked for."""
    arguments = table_options.parse_arguments(_parser(command), argv)
    check_outputs(arguments, output=(".csv",), report=(".html", ".htm"))
    summary = _rank(arguments)
    print(to_json(summary.to_dict()) if arguments.json else summary.text())
    if arguments.output:
        from ptotransfer.reporting.sheets import write_csv

        write_csv(summary.ranking.to_frame(), arguments.output)
        print(f"Wrote {arguments.output}.", file=sys.stderr)
    if arguments.report:
        from ptotransfer.reporting.ranking.page import ranking_page

        options = measuring.given(arguments, "memory_gb", "seed")
        ranking_page(summary, **options).save(arguments.report)
        print(f"Wrote {arguments.report}.", file=sys.stderr)


def _parser(command: str) -> argparse.ArgumentParser:
    parser = table_options.make_parser(command, _DESCRIPTION, _EXAMPLE)
    group = parser.add_argument_group("the ranking")
    table_options.add_target_option(group)
    group.add_argument(
        "--by",
        metavar="RULE",
        help="what the order follows, such as distance or transported_regret (default: auto, "
        "which chooses from what the table offers)",
    )
    group.add_argument(
        "--bootstrap",
        type=table_options.natural,
        metavar="N",
        help="resamples of the target behind the intervals; 0 for none (default: 1000)",
    )
    table_options.add_table_options(parser)
    parser.usage = "%(prog)s FILE [FILE ...] --labels COLUMN --target NAME --problem NAME [options]"
    measuring.add_distance_options(parser, calibrated=True)
    measuring.add_output_options(parser, "--report", "an .html page that explains the ranking")
    add_executor_options(parser)
    return parser


def _rank(arguments: argparse.Namespace) -> "RankSummary":
    table = table_options.load_table(arguments)
    target = table.find_domain(arguments.target, "target")
    problem, domains = measuring.prepare(arguments, table)
    sources, left_out = domains.sources_for(target)

    from ptotransfer.ranking.rank import rank_sources
    from ptotransfer.reporting.ranking.summary import RankSummary

    options = measuring.given(
        arguments, "by", "bootstrap", "weights", "solver", "memory_gb", "seed"
    )
    largest = max(map(len, sources.values())) * len(domains.instances[target])
    with measuring.executor_map(arguments, "Sources", largest) as apply:
        ranking = rank_sources(sources, domains.instances[target], problem, map=apply, **options)
    return RankSummary(ranking, domains, target, problem, tuple(left_out))
