"""CSV and TSV files. pandas splits them; the columns the user named say where the header is."""

import codecs
import csv
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice, product
from pathlib import Path
from typing import TextIO

import numpy as np
import pandas as pd

from ptotransfer.errors import InputError, option
from ptotransfer.tables.limits import MAX_ROWS, check_size
from ptotransfer.tables.sheet import Sheet, cell_text, header_score
from ptotransfer.tables.spec import FileOptions

HEADER_SEARCH_ROWS = 60
_SEPARATORS = ",;\t|"
_LONGEST_HEADER = 2**20
_SPARE_CELLS = 3
"""How many empty cells a row may have beyond the header's."""


@dataclass(frozen=True)
class _Header:
    names: list[str]
    separator: str
    lines_above: int


def read_delimited(path: Path, expected: set[str], options: FileOptions) -> Sheet:
    """Read a text table whose header holds the most of the `expected` column keys."""
    try:
        encoding = codecs.lookup(options.encoding).name
        "".encode(encoding)  # Refuses codecs, such as zip, that are not character sets.
    except (LookupError, ValueError):
        raise InputError(
            f"{option('encoding', options.encoding)} is not a character set.",
            argument="encoding",
            remedy="Try cp1252 or utf-16.",
        ) from None
    try:
        return _read(path, expected, "utf-8-sig" if encoding == "utf-8" else encoding)
    except UnicodeError:
        raise InputError(
            f"{path} is not {encoding.upper()} text.",
            argument="encoding",
            remedy=f"Save it as 'CSV UTF-8', or name its character set: "
            f"{option('encoding', 'cp1252')} for Excel's plain CSV, "
            f"{option('encoding', 'utf-16')} for its Unicode text.",
        ) from None


def _read(path: Path, expected: set[str], encoding: str) -> Sheet:
    with path.open(encoding=encoding) as stream:
        head = list(islice(iter(lambda: stream.readline(_LONGEST_HEADER), ""), HEADER_SEARCH_ROWS))
        header = _find_header(path, head, expected)
        stream.seek(0)
        line_count = _count_lines(path, iter(lambda: stream.read(2**22), ""))
        check_size(str(path), rows=line_count - header.lines_above - 1, columns=len(header.names))
        try:
            cells = _split(stream, header)
        except pd.errors.ParserError as error:
            raise _split_error(path, stream, header, str(error)) from None
    one_line_each = header.lines_above + len(cells) == line_count
    heights = np.ones(len(cells), dtype=np.int64) if one_line_each else _heights(cells)
    lines = header.lines_above + 1 + np.cumsum(heights) - heights
    width = len(header.names)
    overflow = np.flatnonzero((cells.iloc[:, width:].to_numpy() != "").any(axis=1))
    if len(overflow):
        raise _too_many_cells(path, int(lines[overflow[0]]), header)
    skipped = f"{path}: the header is on line {lines[0]}; what stands above it is not used."
    return Sheet.named(
        str(path),
        header.names,
        cells.iloc[1:, :width],
        lines[1:],
        writes_points=header.separator == ",",
        notes=[skipped] if "".join(head[: header.lines_above]).strip() else [],
    )


def _find_header(path: Path, head: list[str], expected: set[str]) -> _Header:
    """The line and the separator that give the most expected names; the earliest, of equals."""
    candidates = []
    for above, separator in product(range(len(head)), _SEPARATORS):
        with suppress(csv.Error):  # An overlong cell: this separator is not the one.
            row = next(csv.reader(head[above:], delimiter=separator, skipinitialspace=True))
            candidates.append(_Header([cell_text(cell) for cell in row], separator, above))
    candidates = [header for header in candidates if any(header.names)]
    if not candidates:
        raise InputError(f"{path} is empty, or does not start with a header of column names.")
    return max(candidates, key=lambda header: header_score(header.names, expected))


def _count_lines(path: Path, chunks: Iterator[str]) -> int:
    count, chunk = 0, ""
    for chunk in chunks:
        if "\0" in chunk:  # pandas would cut the cell short there without a word.
            line = count + chunk.count("\n", 0, chunk.index("\0")) + 1
            raise InputError(
                f"{path}, line {line} holds a NUL character. If the file is UTF-16, pass "
                f"{option('encoding', 'utf-16')}; otherwise export it again."
            )
        count += chunk.count("\n")
        if count > MAX_ROWS + HEADER_SEARCH_ROWS:
            break  # Enough to refuse it.
    return count + (not chunk.endswith("\n"))


def _split(stream: TextIO, header: _Header, rows: int | None = None) -> pd.DataFrame:
    """The cells as text, from the header on."""
    stream.seek(0)
    for _ in range(header.lines_above):
        stream.readline()
    return pd.read_csv(
        stream,
        sep=header.separator,
        header=None,
        names=range(len(header.names) + _SPARE_CELLS),
        nrows=rows,
        dtype=object,
        na_filter=False,
        skip_blank_lines=False,
        skipinitialspace=True,
    )


def _heights(cells: pd.DataFrame) -> np.ndarray:
    """How many lines each row takes, since a quoted cell may span several."""
    breaks = np.array([[cell.count("\n") for cell in cells[key]] for key in cells], dtype=np.int64)
    return np.asarray(1 + breaks.sum(axis=0))


def _split_error(path: Path, stream: TextIO, header: _Header, message: str) -> InputError:
    found = re.search(r"fields in line (?P<wide>\d+)|string starting at row (?P<open>\d+)", message)
    if not found:
        return InputError(f"{path} cannot be split into columns: {message}")
    rows_before = int(found["open"] or int(found["wide"]) - 1)
    line = header.lines_above + 1 + rows_before
    with suppress(pd.errors.ParserError):  # pandas counts rows, and the user lines.
        line += int(np.sum(_heights(_split(stream, header, rows_before)) - 1))
    if found["wide"]:
        return _too_many_cells(path, line, header)
    return InputError(f"{path}, line {line}: a quotation mark is never closed. Remove it.")


def _too_many_cells(path: Path, line: int, header: _Header) -> InputError:
    return InputError(
        f"{path}, line {line} has more cells than the header's {len(header.names)}. "
        f"Put quotation marks around cells that hold {header.separator!r}."
    )
