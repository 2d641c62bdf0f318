"""`example`: write two tables of real bakery sales to try the other commands on."""

from pathlib import Path

from ptotransfer.cli.parser import count, make_parser, parse_arguments
from ptotransfer.files import refuse_overwrite, to_json

_DESCRIPTION = """\
Write real sales of 3 products in 35 bakery stores as sales.csv, cut so that store 17 has only its
last four weeks, and that store's next seven days, without their demand, as next_week.csv."""

_STORE, _OPENED, _TODAY, _WEEK_AFTER = 17, "2019-02-01", "2019-03-01", "2019-03-08"
_MOST_NEW, _ALWAYS_SOURCES = 20, (5, 22, 33, 34, 38)
"""Stores that stay sources however many are cut, so that the manual can name them."""


def main(command: str, argv: list[str]) -> None:
    """Run the command."""
    parser = make_parser(command, _DESCRIPTION, "ptotransfer example")
    parser.add_argument(
        "folder", nargs="?", type=Path, default=Path(), metavar="FOLDER", help="default: here"
    )
    parser.add_argument("--overwrite", action="store_true", help="replace files of those names")
    parser.add_argument(
        "--new",
        type=count,
        default=1,
        metavar="N",
        help="how many stores to cut (default: 1)",
    )
    arguments = parse_arguments(parser, argv)
    if arguments.new > _MOST_NEW:
        parser.error(f"--new is at most {_MOST_NEW}, so that enough stores remain to learn from")
    paths = [arguments.folder / name for name in ("sales.csv", "next_week.csv")]
    for path in paths:
        refuse_overwrite(path, arguments.overwrite)

    from ptotransfer.datasets.bakery import bakery_table
    from ptotransfer.reporting.sheets import write_csv

    table = bakery_table().drop(columns="weekday")
    others = sorted(set(table["store"]) - {_STORE, *_ALWAYS_SOURCES})
    new, dates = table["store"].isin([_STORE, *others][: arguments.new]), table["date"]
    sales = table[(dates < _TODAY) & (~new | (dates >= _OPENED))]
    week = table[new & (dates >= _TODAY) & (dates < _WEEK_AFTER)].drop(columns="demand")
    written = {}
    for path, frame in zip(paths, (sales, week), strict=True):
        write_csv(frame, path)
        written[str(path)] = len(frame)
    lines = (f"Wrote {rows:,} rows to {path}." for path, rows in written.items())
    print(to_json({"rows": written}) if arguments.json else "\n".join(lines))
