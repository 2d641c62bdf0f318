"""The private names of jsonargparse that we rely on. A test fails when one of them moves."""

from collections.abc import Iterator
from contextlib import contextmanager

from jsonargparse import ArgumentParser, set_parsing_settings
from jsonargparse._common import parsing_settings


def setting_names(parser: ArgumentParser) -> list[str]:
    """The dotted name of everything that ``parser`` takes."""
    return [action.dest for action in parser._actions]


@contextmanager
def importing_only(paths: list[str]) -> Iterator[None]:
    """Let no parser import anything but these dotted ``paths`` inside the block."""
    before = dict(parsing_settings)  # there is no public way back
    set_parsing_settings(import_path_denylist=["*"], import_path_allowlist=paths)
    try:
        yield
    finally:
        parsing_settings.update(before)
