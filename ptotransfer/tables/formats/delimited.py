"""CSV and TSV files. pandas splits them; the columns the user named say where the header is."""

import codecs
import csv
from contextlib import suppress
from itertools import product
from pathlib import Path
from typing import NamedTuple, TextIO

import pandas as pd

from ptotransfer.errors import InputError, option
from ptotransfer.tables.formats.margins import HEADER_SEARCH_ROWS, header_score
from ptotransfer.tables.limits import MAX_ROWS, check_size
from ptotransfer.tables.sheet import Sheet, cell_text
from ptotransfer.tables.spec import FileOptions

_LONGEST_HEADER = 2**20
_SPARE_CELLS = 3
"""How many empty cells a row may have beyond the header's."""


class _Header(NamedTuple):
    names: list[str]
    separator: str
    line: int


def read_delimited(path: Path, expected: set[str], options: FileOptions) -> Sheet:
    """Read a text table whose header holds the most of the `expected` column keys."""
    encoding = codecs.lookup(options.encoding).name
    try:
        with path.open(encoding="utf-8-sig" if encoding == "utf-8" else encoding) as stream:
            head = [stream.readline(_LONGEST_HEADER) for _ in range(HEADER_SEARCH_ROWS)]
            header = _find_header(path, list(filter(None, head)), expected)
            cells = _read_cells(path, stream, header)
    except UnicodeError:
        raise InputError(
            f"{path} is not {encoding.upper()} text.",
            argument="encoding",
            remedy=f"Save it as 'CSV UTF-8', or name its character set: "
            f"{option('encoding', 'cp1252')} for Excel's plain CSV, "
            f"{option('encoding', 'utf-16')} for its Unicode text.",
        ) from None
    skipped = f"{path}: the header is on line {header.line}; what stands above it is not used."
    notes = [skipped] if "".join(head[: header.line - 1]).strip() else []
    points = header.separator == ","
    return Sheet.of(str(path), header.names, cells, unit="line", writes_points=points, notes=notes)


def _find_header(path: Path, head: list[str], expected: set[str]) -> _Header:
    """The line and the separator that give the most expected names; the earliest, of equals."""
    candidates = []
    for above, separator in product(range(len(head)), ",;\t|"):
        with suppress(csv.Error):  # An overlong cell: this separator is not the one.
            row = next(csv.reader(head[above:], delimiter=separator, skipinitialspace=True))
            candidates += [_Header(row, separator, above + 1)] if any(map(cell_text, row)) else []
    if not candidates:
        raise InputError(f"{path} is empty, or does not start with a header of column names.")
    return max(candidates, key=lambda header: header_score(header.names, expected))


def _read_cells(path: Path, stream: TextIO, header: _Header) -> pd.DataFrame:
    """The text under the header, indexed by line."""
    width, lines = len(header.names), _count_lines(path, stream) - header.line + 1
    check_size(str(path), rows=lines - 1, columns=width)
    types = dict(enumerate(["object"] * width + ["category"] * _SPARE_CELLS))
    as_written = {"na_filter": False, "skip_blank_lines": False, "skipinitialspace": True}
    cells, rest = pd.DataFrame(), _from_header(stream, header)
    with suppress(pd.errors.ParserError):
        cells = pd.read_csv(rest, sep=header.separator, names=[*types], dtype=types, **as_written)
    regular = len(cells) == lines and (cells.iloc[:, width:] == "").all(axis=None)
    starts = cells.index + header.line if regular else _row_starts(path, stream, header)
    if len(starts) != len(cells):
        raise InputError(f"{path}, line {starts[-1]}: a quotation mark is never closed. Remove it.")
    return cells.set_axis(starts).iloc[1:, :width]


def _count_lines(path: Path, stream: TextIO) -> int:
    """The number of lines, or enough of them to refuse the file."""
    count, last = stream.seek(0), ""
    while count <= MAX_ROWS + HEADER_SEARCH_ROWS and (chunk := stream.read(2**22)):
        if "\0" in chunk:  # pandas would cut the cell short there without a word.
            line = count + chunk.count("\n", 0, chunk.index("\0")) + 1
            raise InputError(
                f"{path}, line {line} holds a NUL character. If the file is UTF-16, pass "
                f"{option('encoding', 'utf-16')}; otherwise export it again."
            )
        count, last = count + chunk.count("\n"), chunk[-1]
    return count + (last != "\n")


def _from_header(stream: TextIO, header: _Header) -> TextIO:
    stream.seek(0)
    for _ in range(header.line - 1):
        stream.readline()
    return stream


def _row_starts(path: Path, stream: TextIO, header: _Header) -> list[int]:
    """The line on which each row starts, which pandas does not tell. Refuses a row too wide."""
    reader = csv.reader(
        _from_header(stream, header), delimiter=header.separator, skipinitialspace=True
    )
    starts, width = [header.line], len(header.names)
    try:
        for row in reader:
            if any(row[width:]) or len(row) > width + _SPARE_CELLS:
                raise InputError(
                    f"{path}, line {starts[-1]} has more cells than the header's {width}.",
                    remedy=f"Put quotation marks around cells that hold {header.separator!r}.",
                )
            starts.append(header.line + reader.line_num)
    except csv.Error:  # The last row has taken in the rest of the file.
        return starts
    return starts[:-1]
