"""`transfer`: find the best way for targets to learn from the sources, and save those models."""

import argparse
from pathlib import Path

from ptotransfer.cli import table_options as options
from ptotransfer.cli.output_checks import check_outputs
from ptotransfer.cli.parser import count, make_parser, natural, parse_arguments
from ptotransfer.errors import InputError
from ptotransfer.files import shell_command, to_json

_DESCRIPTION = """\
Train a model for each target from the table's other domains, in several ways, and compare them on
target rows that they have not seen. Say whether that beats deciding without the others, and save
the chosen models in one bundle for `predict --bundle`."""

_EXAMPLE = """\
ptotransfer transfer sales.csv --domain store --labels demand --target 17 --scale-labels \\
    --problem Newsvendor --problem.underage 4 --problem.overage 1 --output store17.json"""


def add_training_options(group: argparse._ActionsContainer) -> None:
    """What `transfer` and its `backtest` share."""
    group.add_argument(
        "--learner",
        default="auto",
        metavar="NAME",
        help="auto, linear, boosted or network (default: auto, which forecasts where it has dates)",
    )
    group.add_argument(
        "--by", default="auto", metavar="RULE", help="the ranking rule, as in rank (default: auto)"
    )
    group.add_argument(
        "--seed", type=natural, default=0, metavar="N", help="for samples (default: 0)"
    )
    group.add_argument("--overwrite", action="store_true", help="replace an earlier output")


def main(command: str, argv: list[str]) -> None:
    """Run the command."""
    arguments = parse_arguments(_parser(command), argv)
    _check_outputs(arguments)
    problem = options.build_problem(arguments)

    from ptotransfer.adaptation.run import transfer
    from ptotransfer.specs import to_spec

    to_spec(problem)  # a problem that cannot be saved is refused before the work
    result = transfer(
        arguments.files,
        target=arguments.target,
        problem=problem,
        new_since=arguments.new_since,
        learner=arguments.learner,
        scale_labels=arguments.scale_labels,
        lead_time=arguments.lead_time,
        like=arguments.like,
        level=arguments.level,
        attributes=arguments.attributes,
        by=arguments.by,
        seed=arguments.seed,
        progress=True,
        **options.table_keywords(arguments),
    )
    result.bundle.save(arguments.output, overwrite=arguments.overwrite)
    if arguments.report:
        result.save_report(arguments.report)
    if arguments.json:
        print(to_json(result.to_dict() | {"bundle": arguments.output, "report": arguments.report}))
        return
    following = shell_command(["predict", "NEW_ROWS", "--bundle", arguments.output])
    page = f" and {arguments.report}" if arguments.report else ""
    print(f"{result}\n\nWrote {arguments.output}{page}. For decisions: ptotransfer {following}")


def _parser(command: str) -> argparse.ArgumentParser:
    parser = make_parser(command, _DESCRIPTION, _EXAMPLE)
    options.add_target_option(parser, required=False, many=True)
    parser.add_argument(
        "--new-since", metavar="DATE", help="take as targets the domains that begin then or later"
    )
    parser.add_argument(
        "--output",
        type=Path,
        default=Path("bundle.json"),
        metavar="FILE",
        help="where the bundle goes (default: bundle.json)",
    )
    parser.add_argument(
        "--report", type=Path, metavar="FILE", help="write an .html page of orders against demand"
    )
    options.add_table_options(parser)
    training = parser.add_argument_group("training")
    training.add_argument(
        "--lead-time",
        type=count,
        default=1,
        metavar="N",
        help="periods between the last known sales and the order (default: 1, so yesterday's)",
    )
    add_training_options(training)
    new = parser.add_argument_group("a target with few rows or none", "Give any mix of these.")
    new.add_argument(
        "--like", action="append", metavar="NAMES", help="sources that it resembles, such as 33,38"
    )
    new.add_argument("--level", type=float, metavar="X", help="a rough mean of its labels")
    new.add_argument(
        "--attributes", metavar="FILE", help="a table with one row a domain, such as its floor area"
    )
    return parser


def _check_outputs(arguments: argparse.Namespace) -> None:
    from ptotransfer.tables.formats import named_as_table

    check_outputs(arguments, output=(), report=(".html", ".htm"))
    if named_as_table(arguments.output) or arguments.output == arguments.report:
        raise InputError(
            f"--output {arguments.output}: transfer saves a model, not a table, so end the name "
            "with .json. For a table of decisions, give that file to predict --bundle."
        )
