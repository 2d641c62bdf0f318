"""`drift`: whether a deployed model needs retraining."""

from dataclasses import asdict, fields
from pathlib import Path

from ptotransfer.cli import table_options as options
from ptotransfer.cli.lightning.options import find_checkpoint
from ptotransfer.cli.output_checks import check_destination, check_outputs
from ptotransfer.cli.parser import (
    CommandParser,
    add_config_option,
    count,
    make_parser,
    natural,
    parse_arguments,
)
from ptotransfer.errors import InputError
from ptotransfer.files import to_json, write_json
from ptotransfer.tables.spec import TableSpec

ALARM = 3
"""The exit status under ``--fail-on-alarm``."""

_DESCRIPTION = """\
Do you need to retrain? The model decides again for a reference period and for each later window. A
window raises an alarm if its regret is higher than the reference's own windows make likely or,
where its labels have not arrived, if its decisions have moved further than they do there."""

_EXAMPLE = """\
ptotransfer drift sales.csv --bundle store17.json --since 2019-01-01 --plot drift.png"""

_KEYWORDS = ("bundle", "checkpoint", "since", "reference", "window", "false_alarm_rate")


def main(command: str, argv: list[str]) -> int:
    """Run the command."""
    parser = _parser(command)
    layout = {f"--{each.name.replace('_', '-')}" for each in fields(TableSpec)} - {"--file"}
    if given := sorted(layout.difference(parser.flags) & {w.partition("=")[0] for w in argv}):
        fault = "The model remembers how its table is laid out."
        raise InputError(fault, remedy=f"Leave out {' and '.join(given)}.")
    arguments = parse_arguments(parser, argv)
    if arguments.problem_arguments and not arguments.problem:
        raise InputError("A model keeps the problem it was trained for. Train again to change it.")
    if arguments.checkpoint:
        arguments.checkpoint = find_checkpoint(arguments.checkpoint)
    for path in filter(None, (arguments.output, arguments.plot)):
        read = [arguments.bundle or arguments.checkpoint, *(arguments.reference or ())]
        check_destination(path, read)
    check_outputs(arguments, output=(".json",), plot=(".png", ".svg", ".pdf"))

    from ptotransfer.experiments.drift.run import drift

    report = drift(
        arguments.files,
        **{name: getattr(arguments, name) for name in (*_KEYWORDS, "history", "where", "seed")},
        problem=options.build_problem(arguments) if arguments.problem else None,
        target=arguments.target or (),
        progress=True,
        **asdict(options.file_options(arguments)),
    )
    if arguments.output:
        write_json(arguments.output, report.to_dict())
    if arguments.plot:
        report.plot(arguments.plot)
    print(to_json(report.to_dict()) if arguments.json else report)
    return ALARM if arguments.fail_on_alarm and report.alarm else 0


def _parser(command: str) -> CommandParser:
    parser = make_parser(command, _DESCRIPTION, _EXAMPLE)
    parser.usage = "%(prog)s FILE [FILE ...] (--bundle FILE | --checkpoint FILE) [options]"
    add = parser.add_argument
    add("files", nargs="+", metavar="FILE", help="like the training table, or NPZ; labels may lag")
    model = parser.add_mutually_exclusive_group(required=True).add_argument
    model("--bundle", metavar="FILE", help="the model that transfer wrote")
    model("--checkpoint", metavar="FILE", help="the model that fit wrote, or its run's folder")
    add(
        "--since",
        metavar="DATE",
        help="where the reference ends and the windows begin; without dates, a row's number "
        "(default: halfway through the rows that the model was not trained on)",
    )
    add("--reference", action="append", metavar="FILE", help="in place of --since, other rows")
    add(
        "--window",
        type=count,
        metavar="N",
        help="the dates, or rows, in a window (default: four weeks, two or one)",
    )
    add(
        "--false-alarm-rate",
        type=float,
        default=0.05,
        metavar="SHARE",
        help="of windows in which nothing has shifted (default: 0.05)",
    )
    add("--fail-on-alarm", action="store_true", help=f"exit {ALARM} if the alarm is on at the end")
    add("--output", type=Path, metavar="FILE", help="write the result to a .json file")
    add("--plot", type=Path, metavar="FILE", help="draw the timeline to a .png, .svg or .pdf file")
    add("--overwrite", action="store_true", help="replace those files if they exist")
    add("--target", action="append", metavar="NAME", help="watch only this domain; repeatable")
    add("--history", action="append", metavar="FILE", help="what predict is given; repeatable")
    add("--problem", metavar="NAME", help="your own problem and its --problem.NAME VALUE arguments")
    add("--seed", type=natural, default=0, metavar="N", help="fixes every sample (default: 0)")
    options.add_where_option(parser)
    add_config_option(parser)
    options.add_file_options(parser)
    return parser
