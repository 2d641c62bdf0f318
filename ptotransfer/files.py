"""Writing files so that a reader sees the whole of one or none of it."""

import dataclasses
import json
import math
import os
import secrets
import shlex
import shutil
import subprocess
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import date
from pathlib import Path
from typing import Any

from ptotransfer.errors import InputError, option


@contextmanager
def atomic_path(path: str | Path) -> Iterator[Path]:
    """Yield a hidden neighbour of ``path`` to write, which replaces it if the block succeeds.

    The neighbour keeps the suffix, for writers that choose a format by it. A kill can leave one
    behind, so code that lists a folder skips names that start with a dot.
    """
    path = Path(path)
    refuse_irregular(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".partial-{secrets.token_hex(6)}{path.suffix}")
    try:
        yield partial
        with partial.open("rb+") as written:
            os.fsync(written.fileno())
        if path.exists():
            shutil.copymode(path, partial)  # a private file stays private
        partial.replace(path)
    except OSError as error:
        if error.errno and error.filename in (None, str(partial)):
            raise OSError(error.errno, error.strerror, str(path)) from error
        raise
    finally:
        partial.unlink(missing_ok=True)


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
    return subprocess.list2cmdline(texts) if sys.platform == "win32" else shlex.join(texts)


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
