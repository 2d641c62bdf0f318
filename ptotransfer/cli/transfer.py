"""`transfer`: find the best way for a target to learn from the sources, and save that model."""

import argparse
import shlex
from pathlib import Path

from ptotransfer.cli import table_options as options
from ptotransfer.cli.output_checks import check_outputs
from ptotransfer.errors import InputError
from ptotransfer.files import to_json

_DESCRIPTION = """\
Rank the sources, train a model for the target in six ways, and compare them on target rows that
they have not seen. Say whether transfer helps, and save the chosen model for `predict --bundle`."""

_EXAMPLE = """\
ptotransfer transfer sales.csv --domain store --labels demand --target 17 --scale-labels \\
    --problem Newsvendor --problem.underage 4 --problem.overage 1 --output store17.json"""


def add_training_options(group: argparse._ActionsContainer) -> None:
    """What `transfer` and its `backtest` share."""
    group.add_argument(
        "--by", default="auto", metavar="RULE", help="the ranking rule, as in rank (default: auto)"
    )
    group.add_argument(
        "--seed", type=options.natural, default=0, metavar="N", help="for samples (default: 0)"
    )
    group.add_argument("--overwrite", action="store_true", help="replace an earlier output")


def main(command: str, argv: list[str]) -> None:
    """Run the command."""
    parser = options.make_parser(command, _DESCRIPTION, _EXAMPLE)
    options.add_target_option(parser)
    parser.add_argument(
        "--output",
        type=Path,
        default=Path("bundle.json"),
        metavar="FILE",
        help="where the bundle goes (default: bundle.json)",
    )
    add_training_options(parser)
    options.add_table_options(parser)
    arguments = options.parse_arguments(parser, argv)
    _check_output(arguments)
    table, problem = options.load_table(arguments), options.build_problem(arguments)

    from ptotransfer.adaptation.run import transfer_table
    from ptotransfer.specs import to_spec

    to_spec(problem)  # a problem that cannot be saved is refused before the work
    result = transfer_table(
        table,
        arguments.target,
        problem,
        scale_labels=arguments.scale_labels,
        by=arguments.by,
        seed=arguments.seed,
        progress=True,
    )
    result.bundle.save(arguments.output, overwrite=arguments.overwrite)
    if arguments.json:
        print(to_json(result.to_dict() | {"bundle": arguments.output}))
    else:
        saved = shlex.quote(str(arguments.output))
        print(f"{result}\n\nSaved. For decisions: ptotransfer predict NEW_ROWS --bundle {saved}")


def _check_output(arguments: argparse.Namespace) -> None:
    from ptotransfer.tables.formats import named_as_table

    check_outputs(arguments, output=())
    if named_as_table(arguments.output):
        raise InputError(
            f"--output {arguments.output}: transfer saves a model, not a table, so end the name "
            "with .json. For a table of decisions, give that file to predict --bundle."
        )
