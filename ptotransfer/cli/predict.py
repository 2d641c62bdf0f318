"""`predict --bundle`: decisions for new rows, from what `transfer` wrote."""

import argparse
from dataclasses import asdict
from pathlib import Path

from ptotransfer.cli import table_options as options
from ptotransfer.cli.output_checks import check_outputs, same_file
from ptotransfer.errors import InputError
from ptotransfer.files import to_json

_DESCRIPTION = """\
Decide for the rows of a file with the model that `transfer` saved. The result has the file's own
keys, in its order, and decisions in its units. The file needs the features, and no labels."""

_EXAMPLE = "ptotransfer predict next_week.csv --bundle store17.json --output orders.csv"


def main(command: str, argv: list[str]) -> None:
    """Run the command."""
    arguments = options.parse_arguments(_parser(command), argv)
    if arguments.output and same_file(arguments.output, arguments.bundle):
        raise InputError(f"{arguments.output} is the bundle being read. Choose another name.")
    check_outputs(arguments, output=(".csv", ".xlsx"))
    if arguments.problem_arguments and not arguments.problem:
        raise InputError(
            "A bundle keeps the problem it was trained for. Run transfer to change it."
        )

    from ptotransfer.adaptation.bundle import Bundle
    from ptotransfer.reporting import text
    from ptotransfer.reporting.sheets import write_csv, write_workbook

    problem = options.build_problem(arguments) if arguments.problem else None
    bundle = Bundle.load(arguments.bundle, problem)
    file_options = asdict(options.file_options(arguments))
    frame = bundle.predict(arguments.files[0], where=arguments.where, **file_options)
    if arguments.output:
        write = write_csv if arguments.output.suffix.lower() == ".csv" else write_workbook
        write(frame, arguments.output)
    if arguments.json:
        print(to_json({"target": bundle.target, "decisions": frame.to_dict("records")}))
    elif arguments.output:
        print(f"Wrote {len(frame):,} row{'s' * (len(frame) > 1)} to {arguments.output}.")
    else:
        keys = [i for i, kind in enumerate(frame.dtypes) if kind.kind not in "if"]
        print(text.table(frame.itertuples(index=False), list(frame), left=keys))


def _parser(command: str) -> argparse.ArgumentParser:
    parser = options.make_parser(command, _DESCRIPTION, _EXAMPLE)
    parser.usage = "%(prog)s FILE --bundle BUNDLE [options]"
    parser.add_argument("files", nargs=1, metavar="FILE", help="the rows to decide for")
    parser.add_argument("--bundle", required=True, help="the file that transfer wrote")
    parser.add_argument("--output", type=Path, metavar="FILE", help="write a .csv or .xlsx file")
    parser.add_argument("--overwrite", action="store_true", help="replace that file if it exists")
    options.add_where_option(parser)
    parser.add_argument(
        "--problem",
        metavar="NAME",
        help="your own problem and its --problem.NAME VALUE arguments, as given to transfer",
    )
    options.add_file_options(parser)
    return parser
