"""The options of every command that reads a user's table.

Until the arguments are parsed this needs the standard library alone, so `--help` is instant.
"""

import argparse
import inspect
import re
import sys
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from ptotransfer.cli.parser import StoreOnce, add_config_option, add_rare_group, count
from ptotransfer.errors import InputError, unknown_name
from ptotransfer.problems import BUILT_IN
from ptotransfer.tables.names import column_key
from ptotransfer.tables.spec import DATE_PARTS, FileOptions, TableSpec

if TYPE_CHECKING:
    from ptotransfer.problems.base import DecisionProblem
    from ptotransfer.tables.table import Table


def add_table_options(parser: argparse.ArgumentParser) -> None:
    """The files, the roles of their columns, the rows to keep, the problem and `--config`."""
    parser.usage = "%(prog)s FILE [FILE ...] --labels COLUMN --problem NAME [options]"
    parser.add_argument(
        "files",
        nargs="+",
        metavar="FILE",
        help="CSV, TSV, Parquet, Excel or NPZ: one table with --domain, or one file a domain, "
        "or their folder",
    )
    common = parser.add_argument_group("the table and the problem")
    _columns(common, "--labels", "what a model has to predict, such as demand").required = True
    _columns(
        common,
        "--domain",
        "names each row's domain, such as store, or store,product (default: each file is one)",
        nargs=1,
    )
    common.add_argument(
        "--problem",
        required=True,
        metavar="NAME",
        help=f"{', '.join(BUILT_IN)}, or your own class as module.Class. Give its arguments as "
        "--problem.NAME VALUE, such as --problem.underage 4 --problem.overage 1",
    )
    common.add_argument(
        "--scale-labels",
        action="store_true",
        help="bring each source to the target's level, so that large and small ones compare",
    )
    add_where_option(common)
    _columns(common, "--ignore", "columns that are not features, such as those known afterwards")
    add_config_option(common)
    _add_column_options(parser)
    _add_row_options(parser)
    add_file_options(parser)


def _columns(
    group: argparse._ActionsContainer, flag: str, text: str, nargs: str | int = "+"
) -> argparse.Action:
    return group.add_argument(flag, nargs=nargs, action="extend", metavar="COLUMN", help=text)


def _add_column_options(parser: argparse.ArgumentParser) -> None:
    group = add_rare_group(
        parser, "columns", "A list takes names, comma-separated names, and patterns like 'cost_*'."
    )
    _columns(group, "--features", "what a model may see (default: all other columns)")
    _columns(group, "--categories", "columns whose numbers are names, such as a region's code")
    _columns(group, "--sold-out", "marks rows where demand was at least the label")
    _columns(
        group,
        "--context",
        "gives the problem's argument of that name for each row; or write NAME=COLUMN",
    )
    group.add_argument(
        "--date", metavar="COLUMN", help="orders the rows (default: the table's date column)"
    )
    group.add_argument(
        "--date-parts",
        nargs="+",
        choices=DATE_PARTS,
        metavar="PART",
        help=f"what a date becomes (default: those of {', '.join(DATE_PARTS)} that vary)",
    )
    _columns(group, "--instance", "long tables: rows that agree here are decided together")
    group.add_argument(
        "--item", metavar="COLUMN", help="long tables: names an instance's rows, such as product"
    )


def _add_row_options(parser: argparse.ArgumentParser) -> None:
    add = add_rare_group(parser, "rows").add_argument
    add("--wide", action="store_true", help="the table has one column for each date")
    add("--fill-missing", type=float, metavar="0", help="the label of a period that has no row")
    add("--clip-negative", action="store_true", help="count negative labels, such as returns, as 0")
    add(
        "--spacing",
        metavar="PERIOD",
        help="what one row covers, such as hour, day, week or month (default: what the dates show)",
    )
    add("--drop-incomplete", action="store_true", help="leave out instances that lack a value")
    add("--min-instances", type=count, metavar="N", help="leave out domains with fewer than N")


def add_target_option(
    parser: argparse._ActionsContainer, *, required: bool = True, many: bool = False
) -> None:
    """`--target`, for `Table.find_domain`; or, with `many`, a list for `Table.find_domains`."""
    text = "the domain to decide for: a value of the --domain column, or one of the files"
    parser.add_argument(
        "--target",
        required=required,
        action="append" if many else StoreOnce,
        metavar="NAME",
        help=f"{text}; repeatable" if many else text,
    )


def add_weights_option(parser: argparse._ActionsContainer, *, calibrated: bool = False) -> None:
    """`--weights`: three numbers or, if allowed, the word "calibrated". None if it is not given."""
    fitted = ", or 'calibrated' to fit them on transfers among the sources" if calibrated else ""
    parser.add_argument(
        "--weights",
        nargs="+",
        metavar="W",
        action=_Weights,
        const="calibrated" if calibrated else "",
        help=f"how much features, labels and decisions count in the distance{fitted} "
        "(default: 2 1 1)",
    )


class _Weights(StoreOnce):
    """Takes `2 1 1`, `2,1,1` and, as in a config, `[2, 1, 1]`; or the word in `const`."""

    def __call__(self, parser: Any, namespace: Any, values: Any, option_string: Any = None) -> None:
        if self.const and values == [self.const]:
            super().__call__(parser, namespace, self.const, option_string)
            return
        try:
            features, labels, decisions = map(float, re.findall(r"[^][(),\s]+", " ".join(values)))
        except ValueError:
            problem = "give three numbers, for features, labels and decisions, such as 2 1 1"
            raise argparse.ArgumentError(self, problem) from None
        super().__call__(parser, namespace, (features, labels, decisions), option_string)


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
    add = add_rare_group(parser, "files", "Needed only when a message asks for one.").add_argument
    add("--encoding", metavar="NAME", help="such as cp1252 (default: utf-8)")
    add("--decimal", choices=(".", ","), metavar="MARK", help="'.' or ','")
    add("--date-format", metavar="PATTERN", help="such as %%d/%%m/%%Y")
    add("--timezone", metavar="ZONE", help="the local time of UTC stamps, such as Europe/Berlin")
    add("--sheet", metavar="NAME", help="the sheet of a workbook")


def file_options(arguments: argparse.Namespace) -> FileOptions:
    """What `add_file_options` gathered."""
    return FileOptions(**_given(arguments, FileOptions))


def table_keywords(arguments: argparse.Namespace) -> dict[str, Any]:
    """What `add_table_options` gathered about the table, as the library's keywords."""
    return _given(arguments, TableSpec) | _given(arguments, FileOptions)


def _given(arguments: argparse.Namespace, cls: type) -> dict[str, Any]:
    values = {f.name: getattr(arguments, f.name) for f in fields(cls) if f.name != "file"}
    return {name: value for name, value in values.items() if value is not None}


def load_table(arguments: argparse.Namespace) -> "Table":
    """Read the table and warn of what is doubtful. Call it first: it does not wait for torch."""
    from ptotransfer.tables.reading import read_table
    from ptotransfer.tables.screening import doubtful_rows

    table = read_table(arguments.files, TableSpec.from_dict(table_keywords(arguments)))
    table.warn()
    if arguments.target is not None:
        table.warn(doubtful_rows(table, [table.find_domain(arguments.target, "target")]))
    return table


def build_problem(arguments: argparse.Namespace) -> "DecisionProblem":
    """The problem that `--problem` names. A dotted path may lead into the working folder."""
    from ptotransfer.problems.base import DecisionProblem
    from ptotransfer.specs import find_class, from_spec

    path, base = arguments.problem, cast(Any, DecisionProblem)
    if "." not in (name := path.removeprefix("ptotransfer.")):
        known = {each.casefold(): each for each in BUILT_IN}
        if not (path := known.get(name.casefold())):
            raise unknown_name("problem", name, BUILT_IN)
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))  # As `python -m` does, and a console script does not.
    cls, context = find_class(path, base, trusted=True), getattr(arguments, "context", None)
    given = _with_required(cls, arguments.problem_arguments, context or [])
    problem: DecisionProblem = from_spec(
        {"class_path": path, "init_args": given}, base, trusted=True
    )
    return problem


def _with_required(cls: type, given: dict[str, Any], context: list[str]) -> dict[str, Any]:
    """A class's arguments, checked by name, and None for each that the table's rows will give."""
    parameters = inspect.signature(cls).parameters
    named = {n: p for n, p in parameters.items() if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)}
    if len(named) == len(parameters) and (unknown := given.keys() - named.keys()):
        raise unknown_name(f"argument of {cls.__name__}", min(unknown), named)
    from_rows = {column_key(entry.partition("=")[0]) for entry in ",".join(context).split(",")}
    required = [n for n, p in named.items() if p.default is p.empty and n not in given]
    if absent := [name for name in required if column_key(name) not in from_rows]:
        flags = " ".join(f"--problem.{name} VALUE" for name in absent)
        raise InputError(f"{cls.__name__} needs {flags}.")
    return dict.fromkeys(required) | given
