"""`backtest`: check on past rows whether transfer would have helped."""

import argparse
from pathlib import Path

from ptotransfer.cli import table_options as options
from ptotransfer.cli.executor_options import add_executor_options, executor_keywords
from ptotransfer.cli.output_checks import check_destination, check_outputs
from ptotransfer.cli.parser import count, make_parser, parse_arguments
from ptotransfer.cli.transfer import add_training_options
from ptotransfer.files import to_json

_DESCRIPTION = """\
Will transfer help on your data, and how many rows does a new domain need? Each domain in turn plays
the target with only its last few rows before a cut date. Every strategy is then scored on the rows
after the cut. A run that is stopped goes on where it was when you repeat the command."""

_EXAMPLE = """\
ptotransfer backtest sales.csv --domain store --labels demand --scale-labels --cut 2018-09-01 \\
    --rows 7 28 --problem Newsvendor --problem.underage 4 --problem.overage 1"""


_KEYWORDS = (
    *("cut", "rows", "history", "horizon", "targets", "lead_time"),
    *("learner", "scale_labels", "by", "seed", "output", "overwrite"),
)


def main(command: str, argv: list[str]) -> None:
    """Run the command."""
    arguments = parse_arguments(_parser(command), argv)
    check_outputs(arguments, report=(".html", ".htm"))
    problem, folder = options.build_problem(arguments), arguments.output

    from ptotransfer.experiments.backtest.result import CASES, FILES, PLOT
    from ptotransfer.experiments.backtest.run import backtest

    for name in FILES:
        check_destination(folder / name, arguments.files)
    result = backtest(
        arguments.files,
        problem=problem,
        progress=True,
        **{name: getattr(arguments, name) for name in _KEYWORDS},
        **options.table_keywords(arguments),
        **executor_keywords(arguments),
    )
    files = f"Every case is in {folder / CASES}, and the plot in {folder / PLOT}."
    if arguments.report:
        result.save_report(arguments.report)
        files += f" Wrote {arguments.report}."
    print(to_json(result.to_dict()) if arguments.json else f"{result}\n\n{files}")


def _parser(command: str) -> argparse.ArgumentParser:
    parser = make_parser(command, _DESCRIPTION, _EXAMPLE)
    parser.add_argument(
        "--output",
        type=Path,
        default=Path("backtest"),
        metavar="FOLDER",
        help="for the figures, the plot and finished cases (default: backtest)",
    )
    parser.add_argument(
        "--report", type=Path, metavar="FILE", help="write an .html page of orders against demand"
    )
    options.add_table_options(parser)
    add = parser.add_argument_group("cases").add_argument
    add(
        "--cut",
        nargs="+",
        metavar="DATE",
        help="where each test starts, such as 2024-03-01 (default: 80%% through the dates)",
    )
    add(
        "--rows",
        nargs="+",
        type=count,
        metavar="N",
        help="the instances that a target keeps (default: 7 14 28 56)",
    )
    add(
        "--lead-time",
        type=count,
        metavar="N",
        help="roll forward: each order knows the sales up to N periods before it, so with 1, "
        "yesterday's (default: none from after the cut)",
    )
    add("--history", type=count, metavar="DAYS", help="used before a cut (default: all)")
    add("--horizon", type=count, metavar="DAYS", help="tested from a cut (default: all)")
    add("--targets", nargs="+", metavar="NAME", help="default: every domain in turn")
    add_training_options(parser.add_argument_group("training"))
    add_executor_options(parser)
    return parser
