"""`backtest`: check on past rows whether transfer would have helped."""

import argparse
from dataclasses import fields
from pathlib import Path

from ptotransfer.cli import table_options as options
from ptotransfer.cli.executor_options import add_executor_options, build_executor
from ptotransfer.cli.output_checks import check_destination
from ptotransfer.cli.transfer import add_training_options
from ptotransfer.files import to_json

_DESCRIPTION = """\
Will transfer help on your data, and how many rows does a new domain need? Each domain in turn plays
the target with only its last few rows before a cut date. Every strategy is then scored on the rows
after the cut. A run that is stopped goes on where it was when you repeat the command."""

_EXAMPLE = """\
ptotransfer backtest sales.csv --domain store --labels demand --scale-labels --cut 2018-09-01 \\
    --rows 7 28 --problem Newsvendor --problem.underage 4 --problem.overage 1"""


def main(command: str, argv: list[str]) -> None:
    """Run the command."""
    arguments = options.parse_arguments(_parser(command), argv)
    table, problem = options.load_table(arguments), options.build_problem(arguments)

    from ptotransfer.experiments.backtest import report
    from ptotransfer.experiments.backtest.plan import Plan
    from ptotransfer.experiments.backtest.run import backtest

    plan = Plan(**{field.name: getattr(arguments, field.name) for field in fields(Plan)})
    folder = arguments.output
    for name in report.FILES:
        check_destination(folder / name, arguments.files)
    report.check_folder(folder, arguments.overwrite)
    with build_executor(arguments) as executor:
        found = backtest(table, problem, plan, folder / report.STORE, executor, progress=True)
    content = report.to_dict(found)
    report.write_files(found, content, folder)
    files = f"Every case is in {folder / report.CASES}, and the plot in {folder / report.PLOT}."
    print(to_json(content) if arguments.json else f"{report.to_text(content)}\n\n{files}")


def _parser(command: str) -> argparse.ArgumentParser:
    parser = options.make_parser(command, _DESCRIPTION, _EXAMPLE)
    parser.add_argument(
        "--output",
        type=Path,
        default=Path("backtest"),
        metavar="FOLDER",
        help="for the figures, the plot and finished cases (default: backtest)",
    )
    add_training_options(parser)
    add = parser.add_argument_group("cases").add_argument
    add(
        "--cut",
        dest="cuts",
        nargs="+",
        default=(),
        metavar="DATE",
        help="where each test starts, such as 2024-03-01 (default: 80%% through the dates)",
    )
    add(
        "--rows",
        nargs="+",
        type=options.count,
        default=(),
        metavar="N",
        help="the instances that a target keeps (default: 7 14 28 56)",
    )
    add("--history", type=options.count, metavar="DAYS", help="used before a cut (default: all)")
    add("--horizon", type=options.count, metavar="DAYS", help="tested from a cut (default: all)")
    add("--targets", nargs="+", default=(), metavar="NAME", help="default: every domain in turn")
    options.add_table_options(parser)
    add_executor_options(parser)
    return parser
