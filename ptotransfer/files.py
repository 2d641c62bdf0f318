"""Writing files so that a reader sees the whole of one or none of it."""

import dataclasses
import json
import math
import os
import re
import secrets
import shlex
import shutil
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from datetime import date
from pathlib import Path
from typing import Any, BinaryIO

from ptotransfer.errors import InputError, option

if sys.platform != "win32":
    import fcntl

_PARTIAL = ".partial-"
_PARTIALS = f"{_PARTIAL}{'[0-9a-f]' * 12}*"


@contextmanager
def atomic_path(path: str | Path) -> Iterator[Path]:
    """Yield a hidden neighbour of ``path`` to write, which replaces it if the block succeeds.

    The neighbour keeps the suffix, for writers that choose a format by it. A kill can leave one
    behind, which the next write to that folder clears. Until then, code that lists a folder skips
    names that start with a dot.
    """
    path = Path(path)
    refuse_irregular(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    _clear_abandoned(path.parent)
    partial = path.with_name(f"{_PARTIAL}{secrets.token_hex(6)}{path.suffix}")
    try:
        with _claim(partial) as held:
            yield partial
            os.fsync(held.fileno())
            if path.exists():
                shutil.copymode(path, partial)  # a private file stays private
            if sys.platform == "win32":  # it renames no open file
                held.close()
            partial.replace(path)
    except OSError as error:
        if error.errno and error.filename in (None, str(partial)):
            raise OSError(error.errno, error.strerror, str(path)) from error
        raise
    finally:
        partial.unlink(missing_ok=True)


def _claim(partial: Path) -> BinaryIO:
    """Create a file and mark it as in use, for as long as it is open and its process lives."""
    while True:
        held = partial.open("ab")
        if sys.platform != "win32":  # there, being open is the mark
            with suppress(OSError):  # a file system without locks, where nothing is cleared either
                fcntl.flock(held, fcntl.LOCK_EX)
        if partial.exists():  # else another writer cleared it before it was marked
            return held
        held.close()


def _clear_abandoned(folder: Path) -> None:
    """Remove the partial files of writers that were killed, and leave those of living ones."""
    for partial in folder.glob(_PARTIALS):
        with suppress(OSError), ExitStack() as stack:
            if sys.platform != "win32":
                fcntl.flock(stack.enter_context(partial.open("ab")), fcntl.LOCK_EX | fcntl.LOCK_NB)
            partial.unlink()


def write_text(path: str | Path, text: str) -> None:
    """Write UTF-8 text atomically."""
    with atomic_path(path) as partial:
        partial.write_text(text, encoding="utf-8")


def write_json(path: str | Path, data: object) -> None:
    """Write :func:`to_json` of ``data`` atomically."""
    write_text(path, to_json(data) + "\n")


def to_json(data: object) -> str:
    """Strict JSON, in which an undefined number is ``null``."""
    return json.dumps(plain(data), indent=2, ensure_ascii=False, allow_nan=False)


def plain(data: Any) -> Any:
    """``data`` in dicts, lists, text and Python numbers; NaN and infinity become ``None``."""
    if isinstance(data, date):
        return data.isoformat()
    if isinstance(data, Path):
        return str(data)
    if hasattr(data, "tolist"):
        data = data.tolist()
    if dataclasses.is_dataclass(data):
        data = {field.name: getattr(data, field.name) for field in dataclasses.fields(data)}
    if isinstance(data, Mapping):
        return {str(key): plain(value) for key, value in data.items()}
    if isinstance(data, list | tuple):
        return [plain(value) for value in data]
    return None if isinstance(data, float) and not math.isfinite(data) else data


def shell_command(words: Iterable[object]) -> str:
    """Words such as file names, quoted so that they can be pasted into this platform's shell."""
    texts = [str(word) for word in words]
    if sys.platform != "win32":
        return shlex.join(texts)
    # subprocess.list2cmdline leaves < and & bare, and both of Windows' shells act on them.
    bare = re.compile(r"[\w.:=+/\\-]+").fullmatch
    doubled = (text.replace('"', '""') for text in texts)
    return " ".join(text if bare(text) else f'"{text}"' for text in doubled)


def refuse_irregular(path: Path) -> None:
    """Refuse to write in place of a folder, a device or a pipe."""
    if path.exists() and not path.is_file():
        raise InputError(f"Cannot write {path}: it is not a regular file. Choose another name.")


def refuse_overwrite(path: str | Path, overwrite: bool) -> None:
    """Refuse, before any work is done, an output path that is taken."""
    if Path(path).exists() and not overwrite:
        raise InputError(
            f"{path} already exists.",
            argument="overwrite",
            remedy=f"Choose another name, or add {option('overwrite', True)}.",
        )


def check_format(found: object, supported: int, what: str) -> None:
    """Refuse a stored file whose format version is missing, or newer than ``supported``."""
    if type(found) is not int or found < 1:
        raise InputError(f"{what} has no format version: it is damaged, or not ptotransfer's.")
    if found > supported:
        raise InputError(
            f"{what} has format {found}, and this release reads up to format {supported}. "
            "Upgrade ptotransfer to open it."
        )
