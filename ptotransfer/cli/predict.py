"""`predict --bundle`: decisions for new rows, from what `transfer` wrote."""

import argparse
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from ptotransfer.cli import table_options as options
from ptotransfer.cli.output_checks import check_outputs, same_file
from ptotransfer.cli.parser import add_config_option, count, make_parser, parse_arguments
from ptotransfer.errors import InputError
from ptotransfer.files import to_json

if TYPE_CHECKING:
    from ptotransfer.adaptation.bundle import Bundle

_DESCRIPTION = """\
Decide for the rows of a file with the models that `transfer` saved. The result has the file's own
keys, in its order, and decisions in its units. The file needs the features, and no labels."""

_EXAMPLE = """\
ptotransfer predict next_week.csv --bundle store17.json --history sales.csv --output orders.csv"""


def add_bundle_options(parser: argparse._ActionsContainer, *, required: bool = True) -> None:
    """`--bundle`, and the `--problem` that one of the user's own class needs."""
    parser.add_argument("--bundle", required=required, help="the file that transfer wrote")
    parser.add_argument(
        "--problem",
        metavar="NAME",
        help="your own problem and its --problem.NAME VALUE arguments, as given to transfer",
    )


def load_bundle(arguments: argparse.Namespace) -> "Bundle":
    """The bundle that `add_bundle_options` gathered."""
    if arguments.problem_arguments and not arguments.problem:
        raise InputError(
            "A bundle keeps the problem it was trained for. Run transfer to change it."
        )

    from ptotransfer.adaptation.bundle import Bundle

    problem = options.build_problem(arguments) if arguments.problem else None
    return Bundle.load(arguments.bundle, problem)


def main(command: str, argv: list[str]) -> None:
    """Run the command."""
    arguments = parse_arguments(_parser(command), argv)
    if arguments.output and same_file(arguments.output, arguments.bundle):
        raise InputError(f"{arguments.output} is the bundle being read. Choose another name.")
    if arguments.files and arguments.periods and arguments.history:
        raise InputError(
            "Give either the rows to decide for, or --periods.",
            remedy=f"If {arguments.files} is history too, repeat --history before each file.",
        )
    check_outputs(arguments, output=(".csv", ".xlsx"))
    bundle = load_bundle(arguments)

    from ptotransfer.reporting import text
    from ptotransfer.reporting.sheets import write_csv, write_workbook

    frame = bundle.predict(
        arguments.files,
        history=arguments.history,
        periods=arguments.periods,
        lead_time=arguments.lead_time,
        explain=arguments.explain,
        where=arguments.where,
        **asdict(options.file_options(arguments)),
    )
    if arguments.output:
        write = write_csv if arguments.output.suffix.lower() == ".csv" else write_workbook
        write(frame, arguments.output)
    if arguments.json:
        named = {"target": bundle.target, "targets": bundle.targets}
        print(to_json(named | {"decisions": frame.to_dict("records")}))
    elif arguments.output:
        print(f"Wrote {text.counted(len(frame), 'row')} to {arguments.output}.")
    else:
        keys = [i for i, kind in enumerate(frame.dtypes) if kind.kind not in "if"]
        print(text.table(frame.itertuples(index=False), list(frame), left=keys))


def _parser(command: str) -> argparse.ArgumentParser:
    parser = make_parser(command, _DESCRIPTION, _EXAMPLE)
    parser.usage = "%(prog)s (FILE | --periods N) --bundle BUNDLE [options]"
    parser.add_argument("files", nargs="?", metavar="FILE", help="the rows to decide for")
    add_bundle_options(parser)
    parser.add_argument(
        "--periods",
        type=count,
        metavar="N",
        help="in place of FILE, the N periods after the last known row, if dates are all it needs",
    )
    parser.add_argument(
        "--history",
        action="append",
        metavar="FILE",
        help="the rows that came in since training, with their labels; repeatable",
    )
    parser.add_argument(
        "--lead-time",
        type=count,
        metavar="N",
        help="a row's decision sees the history up to N periods before it (default: as trained)",
    )
    parser.add_argument(
        "--explain", action="store_true", help="add the expected demand and an 80%% range"
    )
    parser.add_argument("--output", type=Path, metavar="FILE", help="write a .csv or .xlsx file")
    parser.add_argument("--overwrite", action="store_true", help="replace that file if it exists")
    options.add_where_option(parser)
    add_config_option(parser)
    options.add_file_options(parser)
    return parser
