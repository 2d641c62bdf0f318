"""`rank`: order a table's other domains as sources for one target."""

import argparse
import sys
from pathlib import Path

from ptotransfer.cli import measuring, table_options
from ptotransfer.cli.executor_options import add_executor_options
from ptotransfer.cli.output_checks import check_outputs
from ptotransfer.cli.parser import make_parser, natural, parse_arguments
from ptotransfer.files import to_json

_DESCRIPTION = """\
Order every other domain by how well a model trained on it should decide for the target.
No model is trained. A target without labels is ranked on its features alone."""

_EXAMPLE = """\
ptotransfer rank sales.csv --domain store --labels demand --target 17 --scale-labels \\
    --problem Newsvendor --problem.underage 4 --problem.overage 1 --report ranking.html"""

_OPTIONS = ("by", "bootstrap", "weights", "scale_labels", "solver", "memory_gb", "seed")


def main(command: str, argv: list[str]) -> None:
    """Print the ranking, and write the files that were asked for."""
    arguments = parse_arguments(_parser(command), argv)
    check_outputs(arguments, output=(".csv",), report=(".html", ".htm"))
    table, problem = table_options.load_table(arguments), table_options.build_problem(arguments)
    if "." in (arguments.by or ""):
        sys.path.append(str(Path.cwd()))  # As `python -m` does, and a console script does not.

    from ptotransfer.ranking.domains import rank_domains
    from ptotransfer.reporting.ranking.summary import ranking_data, ranking_text

    options = measuring.given(arguments, *_OPTIONS)
    with measuring.executor_map(arguments, "Sources") as apply:
        found = rank_domains(table, arguments.target, problem, map=apply, progress=True, **options)
    print(to_json(ranking_data(found)) if arguments.json else ranking_text(found))
    if arguments.output:
        from ptotransfer.reporting.sheets import write_csv

        write_csv(found.ranking.to_frame(), arguments.output)
        print(f"Wrote {arguments.output}.", file=sys.stderr)
    if arguments.report:
        from ptotransfer.reporting.ranking.page import ranking_page

        options = measuring.given(arguments, "memory_gb", "seed")
        ranking_page(found, **options).save(arguments.report)
        print(f"Wrote {arguments.report}.", file=sys.stderr)


def _parser(command: str) -> argparse.ArgumentParser:
    parser = make_parser(command, _DESCRIPTION, _EXAMPLE)
    group = parser.add_argument_group("the ranking")
    table_options.add_target_option(group)
    group.add_argument(
        "--by",
        metavar="RULE",
        help="what the order follows: matched_regret, item_regret, transported_regret, distance, "
        "mmd, or your own function as module.function (default: auto, which chooses from what "
        "the table offers)",
    )
    group.add_argument(
        "--bootstrap",
        type=natural,
        metavar="N",
        help="resamples of the target behind the intervals; 0 for none (default: 1000)",
    )
    table_options.add_table_options(parser)
    parser.usage = "%(prog)s FILE [FILE ...] --labels COLUMN --target NAME --problem NAME [options]"
    measuring.add_distance_options(parser, calibrated=True)
    measuring.add_output_options(parser, "--report", "an .html page that explains the ranking")
    add_executor_options(parser)
    return parser
