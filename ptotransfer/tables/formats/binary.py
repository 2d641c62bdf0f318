"""Formats whose cells have types: Parquet, NPZ and workbooks. Their own libraries read them."""

import datetime
import math
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ptotransfer.errors import InputError, option, unknown_name
from ptotransfer.tables.formats.margins import HEADER_SEARCH_ROWS, header_score
from ptotransfer.tables.limits import check_size
from ptotransfer.tables.names import column_key, element_name, listing, quoted
from ptotransfer.tables.numbers import decimal_mark
from ptotransfer.tables.sheet import Sheet, cell_text
from ptotransfer.tables.spec import FileOptions


@contextmanager
def _decoding(path: Path, kind: str) -> Iterator[None]:
    """Check an archive's unpacked size, and give one error for a library's many."""
    try:
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                check_size(f"{path}, unpacked,", size=sum(m.file_size for m in archive.infolist()))
        yield
    except (InputError, PermissionError, ImportError):
        raise
    except MemoryError as error:
        raise InputError(f"{path} is past the memory's limit. Export a part of it.") from error
    except Exception as error:
        raise InputError(f"{path} cannot be read as {kind}: {error}. Export it again.") from error


def read_parquet(path: Path, expected: set[str], options: FileOptions) -> Sheet:
    """Read the columns that hold one value a row."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    with _decoding(path, "Parquet"), pq.ParquetFile(path) as file:
        fields = file.schema_arrow
        check_size(str(path), rows=file.metadata.num_rows, columns=len(fields))
        nested = [field.name for field in fields if pa.types.is_nested(field.type)]
        if named := [name for name in nested if column_key(name) in expected]:
            remedy = "Give each value a column, or save the arrays as NPZ."
            raise InputError(f"{path}: {quoted(named[0])} holds lists or records.", remedy=remedy)
        flat = [n for n in fields.names if n not in nested and not n.startswith("__index_level_")]
        cells = file.read(flat).to_pandas(
            ignore_metadata=True, date_as_object=False, integer_object_nulls=True
        )
    notes = [f"{path}: {listing(nested)} hold lists or records, and are not used."]
    return Sheet.of(str(path), cells.columns, cells, notes=notes if nested else [])


def read_npz(path: Path, expected: set[str], options: FileOptions) -> Sheet:
    """Read arrays with one row for each instance, giving each element a column."""
    with _decoding(path, "NPZ (arrays of numbers, text or dates; pickles are never loaded)"):
        if not zipfile.is_zipfile(path):
            raise ValueError("it is not an archive that numpy.savez wrote")
        with np.load(path, allow_pickle=False) as archive:
            arrays = {name: np.asarray(archive[name]) for name in archive.files}
        if len(rows := {len(array) for array in arrays.values() if array.ndim}) != 1:
            shapes = listing([f"{name} {array.shape}" for name, array in arrays.items()])
            fault = f"every array needs one row for each instance; it has {shapes}."
            raise InputError(fault, place=str(path))
        arrays = {name: _native(path, name, array) for name, array in arrays.items() if array.ndim}
    width = sum(math.prod(array.shape[1:]) for array in arrays.values())
    check_size(str(path), rows=rows.pop(), columns=width)
    columns = {
        element_name(name, at): array[:, *at]
        for name, array in arrays.items()
        for at in np.ndindex(array.shape[1:])
    }
    return Sheet.of(str(path), list(columns), pd.DataFrame(columns))


def _native(path: Path, name: str, array: np.ndarray) -> np.ndarray:
    """The array in a type that pandas handles."""
    kind = array.dtype.kind
    if kind in "SU":  # NumPy stores any 32 bits as a character, and encoding refuses the false.
        return np.char.decode(np.char.encode(array, "utf-8") if kind == "U" else array, "utf-8")
    if kind not in "biufM":
        raise InputError(f"{path}: {quoted(name)} holds {array.dtype}, not numbers or text.")
    return array.astype({"M": "M8[s]", "f": "float64"}.get(kind, array.dtype.newbyteorder("=")))


def read_workbook(path: Path, expected: set[str], options: FileOptions) -> Sheet:
    """Read the sheet whose header holds the most of the `expected` column keys."""
    from python_calamine import CalamineWorkbook

    with _decoding(path, "a workbook"), CalamineWorkbook.from_path(path) as book:
        if options.sheet is not None and options.sheet not in book.sheet_names:
            raise unknown_name("sheet", options.sheet, book.sheet_names)
        names = book.sheet_names if options.sheet is None else [options.sheet]
        tabs = (book.get_sheet_by_name(name, load_merged_cells=False) for name in names)
        tab, top = _find_header(path, tabs, expected)
        check_size(str(path), rows=tab.total_height, columns=tab.total_width)
        rows = tab.to_python(skip_empty_area=False)
    cells = pd.DataFrame(rows[top + 1 :], range(top + 2, len(rows) + 1), rows[top], dtype=object)
    notes = [f"{path}: the header is on row {top + 1}; what stands above it is not used."]
    notes = notes if any(cell != "" for row in rows[:top] for cell in row) else []
    return Sheet.of(str(path), rows[top], cells.apply(_typed), writes_points=False, notes=notes)


def _find_header(path: Path, tabs: Iterator[Any], expected: set[str]) -> tuple[Any, int]:
    """The sheet that holds the table, and the index of its header row."""
    candidates = [
        (header_score(row, expected), tab, top)
        for tab in tabs
        for top, row in enumerate(tab.to_python(skip_empty_area=False, nrows=HEADER_SEARCH_ROWS))
    ]
    if not candidates:
        raise InputError(f"{path} is empty.")
    best, tab, top = max(candidates, key=lambda candidate: candidate[0])
    rivals = list({each.name: 0 for score, each, _ in candidates if score[0] == best[0] > 0})
    if len(rivals) > 1:
        raise InputError(
            f"{path} has such a table on {listing(rivals)}.",
            argument="sheet",
            remedy=f"Choose one with {option('sheet')} or, if each is a domain, save each as a "
            "file and name their folder.",
        )
    return tab, top


def _typed(cells: pd.Series) -> pd.Series:
    """Numbers where every cell is one, and otherwise text that reads back as what was stored."""
    if all(cell == "" or type(cell) in (int, float) for cell in cells):
        return cells.where(cells != "").astype(np.float64)
    return cells.map(_stored_text).astype(object)


def _stored_text(cell: Any) -> str:
    text = cell_text(cell.replace(microsecond=0) if isinstance(cell, datetime.datetime) else cell)
    ambiguous = isinstance(cell, float) and "." in text and not decimal_mark([text])
    return f"{text}0" if ambiguous else text  # No decimal comma turns 1.2340 into thousands.
