"""`dashboard`: a W&B workspace for the runs of `fit`, or of any project with the callback."""

import argparse
from collections.abc import Sequence
from typing import Any

from ptotransfer.cli.parser import make_parser
from ptotransfer.errors import InputError
from ptotransfer.files import to_json
from ptotransfer.reporting.text import table


def main(command: str, argv: Sequence[str]) -> None:
    """Print the workspace or, with ``--save``, add it to a W&B project."""
    parser = _parser(command)
    arguments = parser.parse_args(argv)
    entity, _, project = ("entity/project" if arguments.save is None else arguments.save).partition(
        "/"
    )
    if not entity or not project or "/" in project:
        parser.error(
            f"--save takes ENTITY/PROJECT, as in the project's address, not {arguments.save!r}"
        )

    from ptotransfer.reporting.run.workspace import build_workspace  # W&B is slow to import

    try:
        workspace = build_workspace(
            entity, project, arguments.name, arguments.targets, arguments.prefix, arguments.x_axis
        )
    except ValueError as error:  # the name is all that it validates
        raise InputError(f"W&B refuses the name {arguments.name!r}. Use no emoji.") from error
    panels = _panels(workspace)
    url = _save(workspace) if arguments.save else None
    if arguments.json:
        print(to_json({"name": workspace.name, "url": url, "panels": panels}))
    elif url:
        print(url)
    else:
        rows = [(each["section"], each["title"], ", ".join(each["keys"])) for each in panels]
        print(table(rows, ["section", "panel", "keys"], left=(0, 1, 2)))
        print("\nNothing was saved. To add this to a W&B project, give --save ENTITY/PROJECT.")


def _parser(command: str) -> argparse.ArgumentParser:
    parser = make_parser(
        command,
        "Build a W&B workspace for the curves, tables and pictures that runs log.\n"
        "It is printed, unless --save adds it to a project as a new view.",
        "python -m ptotransfer dashboard --save my-team/ptotransfer --targets north south",
    )
    parser.add_argument("--save", metavar="ENTITY/PROJECT", help="needs `wandb login` first")
    parser.add_argument("--name", default="Decision distances", help="the view's name")
    parser.add_argument(
        "--targets", nargs="+", default=[], metavar="NAME", help="give each a section of its own"
    )
    parser.add_argument("--prefix", default="", help="the callback's prefix, if it has one")
    parser.add_argument(
        "--x-axis",
        default="trainer/global_step",
        metavar="KEY",
        help="what the curves run along (default: %(default)s); give global_step for runs that "
        "were logged with sync_tensorboard",
    )
    return parser


def _panels(workspace: Any) -> list[dict[str, Any]]:
    from ptotransfer.reporting.run.workspace import panel_keys

    return [
        {"section": section.name, "title": getattr(panel, "title", "Table"), "keys": keys}
        for section in workspace.sections
        for panel in section.panels
        if (keys := panel_keys(panel))
    ]


def _save(workspace: Any) -> str:
    from ptotransfer.reporting.wandb_session import offline_mode

    if offline_mode():
        raise InputError(
            "W&B is set to be offline, and saving a workspace needs its service.",
            remedy="Unset WANDB_MODE, or run `wandb online`.",
        )
    try:
        return workspace.save().url
    except Exception as error:  # W&B's client raises many kinds, its transport's among them
        raise InputError(
            f"W&B did not save the workspace to {workspace.entity}/{workspace.project}: {error}\n"
            "Run `wandb login`, and check that the project exists: its first run creates it."
        ) from error
