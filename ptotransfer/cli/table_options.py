"""The options of every command that reads a user's table.

Until the arguments are parsed this needs the standard library alone, so `--help` is instant.
"""

import argparse
import json
import re
import sys
import warnings
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

from ptotransfer.errors import InputError, unknown_name
from ptotransfer.tables.spec import DATE_PARTS, FileOptions, TableSpec

if TYPE_CHECKING:
    from ptotransfer.problems.base import DecisionProblem
    from ptotransfer.tables.table import Table

_PROBLEMS = ("Newsvendor", "TopK", "Inventory", "ShortestPath")
_PROBLEM_ARGUMENT = re.compile(r"--problem\.(?:init_args\.)?([\w-]+)(?:=(.*))?", re.DOTALL)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message[:1].upper()}{message[1:]}. See: {self.prog} --help")


def make_parser(command: str, description: str, example: str) -> argparse.ArgumentParser:
    """A parser with `--json`, whose help ends in `example` and whose errors are one line."""
    parser = _Parser(
        prog=f"ptotransfer {command}",
        description=description,
        epilog=f"example:\n  {example}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument("--json", action="store_true", help="print the result as JSON")
    return parser


def add_table_options(parser: argparse.ArgumentParser) -> None:
    """The files, the roles of their columns, the rows to keep and the problem."""
    parser.usage = "%(prog)s FILE [FILE ...] --labels COLUMN --problem NAME [options]"
    parser.add_argument(
        "files",
        nargs="+",
        metavar="FILE",
        help="CSV, TSV, Parquet, Excel or NPZ: one table with --domain, or one file a domain, "
        "or their folder",
    )
    _add_column_options(parser)
    rows = parser.add_argument_group("rows")
    add_where_option(rows)
    rows.add_argument(
        "--drop-incomplete", action="store_true", help="leave out instances that lack a value"
    )
    rows.add_argument(
        "--min-instances", type=count, metavar="N", help="leave out domains with fewer than N"
    )
    rows.add_argument(
        "--scale-labels",
        action="store_true",
        help="divide each domain's labels by their mean, so that large and small ones compare",
    )
    add_file_options(parser)
    parser.add_argument_group("problem").add_argument(
        "--problem",
        required=True,
        metavar="NAME",
        help=f"{', '.join(_PROBLEMS)}, or your own class as module.Class. Give its arguments as "
        "--problem.NAME VALUE, such as --problem.underage 4 --problem.overage 1",
    )


def _add_column_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group(
        "columns", "A list takes names, comma-separated names, and patterns such as 'cost_*'."
    )

    def one(flag: str, text: str) -> None:
        group.add_argument(flag, metavar="COLUMN", help=text)

    def several(flag: str, text: str) -> argparse.Action:
        return group.add_argument(flag, nargs="+", action="extend", metavar="COLUMN", help=text)

    several("--labels", "what a model has to predict, such as demand").required = True
    one("--domain", "names each row's domain, such as its store (default: each file is one)")
    several("--features", "what a model may see (default: all other columns)")
    several("--ignore", "columns that are not features")
    several("--categories", "columns whose numbers are names, such as a region's code")
    one("--date", "orders the rows in time (default: the table's date column)")
    group.add_argument(
        "--date-parts",
        nargs="+",
        choices=DATE_PARTS,
        metavar="PART",
        help=f"what a date becomes (default: those of {', '.join(DATE_PARTS)} that vary)",
    )
    several("--instance", "long tables: rows of a domain that agree here are decided together")
    one("--item", "long tables: names the rows of an instance, such as its products")


def add_target_option(parser: argparse._ActionsContainer, *, required: bool = True) -> None:
    """`--target`, for `Table.find_domain`."""
    parser.add_argument(
        "--target",
        required=required,
        metavar="NAME",
        help="the domain to decide for: a value of the --domain column, or one of the files",
    )


def add_weights_option(parser: argparse._ActionsContainer, *, calibrated: bool = False) -> None:
    """`--weights`: three numbers or, if allowed, the word "calibrated". None if it is not given."""
    fitted = ", or 'calibrated' to fit them on transfers among the sources" * calibrated
    parser.add_argument(
        "--weights",
        nargs="+",
        metavar="W",
        action=_Weights,
        const="calibrated" if calibrated else None,
        help=f"how much features, labels and decisions count in the distance{fitted} "
        "(default: 2 1 1)",
    )


class _Weights(argparse.Action):
    """Takes `2 1 1`, `2,1,1` and, as in a config, `[2, 1, 1]`; or the word in `const`."""

    def __call__(self, parser: Any, namespace: Any, values: Any, option_string: Any = None) -> None:
        if values == [self.const]:
            setattr(namespace, self.dest, self.const)
            return
        try:
            features, labels, decisions = map(float, re.findall(r"[^][(),\s]+", " ".join(values)))
        except ValueError:
            problem = "give three numbers, for features, labels and decisions, such as 2 1 1"
            raise argparse.ArgumentError(self, problem) from None
        setattr(namespace, self.dest, (features, labels, decisions))


def add_where_option(parser: argparse._ActionsContainer) -> None:
    """`--where`, which may be repeated."""
    parser.add_argument(
        "--where",
        action="append",
        default=[],
        metavar="TEST",
        help="keep rows that pass, such as product=101,109 or 'date<2024-03-01'; repeatable",
    )


def add_file_options(parser: argparse.ArgumentParser) -> None:
    """The flags that settle what a file leaves open."""
    group = parser.add_argument_group("files", "Needed only when a message asks for one.")
    group.add_argument("--encoding", metavar="NAME", help="such as cp1252 (default: utf-8)")
    group.add_argument("--decimal", choices=(".", ","), metavar="MARK", help="'.' or ','")
    group.add_argument("--date-format", metavar="PATTERN", help="such as %%d/%%m/%%Y")
    group.add_argument("--sheet", metavar="NAME", help="the sheet of a workbook")


def count(text: str) -> int:
    """An argparse type: a whole number of 1 or more."""
    if not (text.isdecimal() and int(text) >= 1):
        raise argparse.ArgumentTypeError(f"give a whole number of 1 or more, not {text!r}")
    return int(text)


def natural(text: str) -> int:
    """An argparse type: a whole number of 0 or more."""
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"give a whole number of 0 or more, not {text!r}")
    return int(text)


def parse_arguments(parser: argparse.ArgumentParser, argv: list[str]) -> argparse.Namespace:
    """Parse `argv`, and gather each `--problem.NAME VALUE` in `problem_arguments`."""
    problem_arguments, others, words = {}, [], iter(argv)
    for word in words:
        if not (found := _PROBLEM_ARGUMENT.fullmatch(word)):
            others.append(word)
            continue
        value = found[2] if found[2] is not None else next(words, "--")
        if value.startswith("--"):
            parser.error(f"argument {word}: expected a value")
        problem_arguments[found[1].replace("-", "_")] = _value(value)
    arguments, unknown = parser.parse_known_args(others)
    if unknown and unknown[0].startswith("-"):
        flags = [flag for action in parser._actions for flag in action.option_strings]
        raise unknown_name("option", unknown[0].split("=")[0], flags)
    if unknown:
        parser.error(
            f'unexpected {unknown[0]!r}: quote a value that has a space, as in "New Town", and '
            "name the files together, before the options"
        )
    arguments.problem_arguments = problem_arguments
    return arguments


def _value(text: str) -> Any:
    """A number, a list such as `1,2,5` or other JSON; anything else stays text."""
    for read in (json.loads, float, lambda listed: json.loads(f"[{listed.strip('()')}]")):
        try:
            return read({"True": "true", "False": "false", "None": "null"}.get(text, text))
        except (ValueError, RecursionError):
            continue
    return text


def file_options(arguments: argparse.Namespace) -> FileOptions:
    """What `add_file_options` gathered."""
    return FileOptions(**_given(arguments, FileOptions))


def table_spec(arguments: argparse.Namespace) -> TableSpec:
    """What `add_table_options` gathered about the table."""
    return TableSpec(**_given(arguments, TableSpec), file=file_options(arguments))


def _given(arguments: argparse.Namespace, cls: type) -> dict[str, Any]:
    values = {f.name: getattr(arguments, f.name) for f in fields(cls) if f.name != "file"}
    return {name: value for name, value in values.items() if value is not None}


def load_table(arguments: argparse.Namespace) -> "Table":
    """Read the table and warn of its notes. Call it first: it does not wait for torch."""
    from ptotransfer.tables.reading import read_table

    table = read_table(arguments.files, table_spec(arguments))
    for note in table.notes:
        warnings.warn(note, stacklevel=1)
    return table


def build_problem(arguments: argparse.Namespace) -> "DecisionProblem":
    """The problem that `--problem` names. A dotted path may lead into the working folder."""
    import inspect

    from ptotransfer.problems.base import DecisionProblem
    from ptotransfer.specs import find_class

    path = arguments.problem.removeprefix("ptotransfer.")
    if "." not in path:
        known = {name.casefold(): name for name in _PROBLEMS}
        if path.casefold() not in known:
            raise unknown_name("problem", path, _PROBLEMS)
        arguments.problem = known[path.casefold()]
    elif str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))  # As `python -m` does, and a console script does not.
    cls = find_class(arguments.problem, DecisionProblem, trusted=True)  # type: ignore[type-abstract]
    parameters = inspect.signature(cls).parameters
    named = {n: p for n, p in parameters.items() if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)}
    given = arguments.problem_arguments
    for name in given:
        if name not in named and len(named) == len(parameters):
            raise unknown_name(f"argument of {cls.__name__}", name, named)
    if absent := [n for n, p in named.items() if p.default is p.empty and n not in given]:
        flags = " ".join(f"--problem.{name} VALUE" for name in absent)
        raise InputError(f"{cls.__name__} needs {flags}.")
    return cls(**given)
