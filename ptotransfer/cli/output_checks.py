"""Refusing, before any work, a file that a command could not or should not write."""

import argparse
import os
from pathlib import Path

from ptotransfer.errors import InputError, option
from ptotransfer.files import refuse_irregular, refuse_overwrite


def check_outputs(arguments: argparse.Namespace, **suffixes: tuple[str, ...]) -> None:
    """Refuse an output that is taken, or that lacks one of its suffixes, if it has any."""
    also_read = (vars(arguments).get(name) for name in ("history", "attributes", "config"))
    inputs = [
        str(path)
        for given in (arguments.files, *also_read)
        for path in (given if isinstance(given, list) else [given])
        if isinstance(path, str | Path)
    ]
    for name, allowed in suffixes.items():
        if (path := getattr(arguments, name)) is None:
            continue
        check_destination(path, inputs)
        if allowed and path.suffix.lower() not in allowed:
            fault = f"end the name with {' or '.join(allowed)}."
            raise InputError(fault, argument=name, place=option(name, path))
        refuse_overwrite(path, arguments.overwrite)


def check_destination(path: Path, inputs: list[str]) -> None:
    """Refuse what `--overwrite` cannot allow: an input, or a place that takes no file."""
    from ptotransfer.tables.formats import named_as_table

    if any(same_file(path, file) for file in inputs):
        raise InputError(f"{path} is the table being read. Choose another name.")
    if named_as_table(path) and any(same_file(path.parent, file) for file in inputs):
        raise InputError(
            f"Every table in the folder {path.parent} is read as input, and {path.name} would be "
            "one. Choose another folder."
        )
    refuse_irregular(path)
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    if not (folder.is_dir() and os.access(folder, os.W_OK | os.X_OK)):
        fault = "is read-only" if folder.is_dir() else "is not a folder"
        raise InputError(f"Cannot write {path}: {folder} {fault}. Choose another place.")


def same_file(path: Path, other: str) -> bool:
    """Whether both name one existing file, through a link or in another case."""
    return path.exists() and Path(other).exists() and path.samefile(other)
