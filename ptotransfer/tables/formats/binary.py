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
from ptotransfer.tables.formats.delimited import HEADER_SEARCH_ROWS
from ptotransfer.tables.limits import check_size
from ptotransfer.tables.names import column_key, element_name, listing, quoted
from ptotransfer.tables.numbers import unambiguous_text
from ptotransfer.tables.sheet import Sheet, cell_text, header_score
from ptotransfer.tables.spec import FileOptions


@contextmanager
def _decoding(path: Path, kind: str) -> Iterator[None]:
    """Each library has its own zoo of exceptions for a damaged file; the user needs one."""
    try:
        yield
    except (InputError, PermissionError, ImportError):
        raise
    except MemoryError as error:
        raise InputError(f"{path} is past the memory's limit. Export a part of it.") from error
    except Exception as error:
        raise InputError(f"{path} cannot be read as {kind}: {error}. Export it again.") from error


def _check_unpacked_size(path: Path) -> None:
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            check_size(f"{path}, unpacked,", size=sum(m.file_size for m in archive.infolist()))


def read_parquet(path: Path, expected: set[str], options: FileOptions) -> Sheet:
    """Read the columns that hold one value a row."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    with _decoding(path, "Parquet"), pq.ParquetFile(path) as file:
        fields = file.schema_arrow
        check_size(str(path), rows=file.metadata.num_rows, columns=len(fields))
        nested = [field.name for field in fields if pa.types.is_nested(field.type)]
        if named := [name for name in nested if column_key(name) in expected]:
            raise InputError(
                f"{path}: {quoted(named[0])} holds lists or records. Give each value a column, "
                "or save the arrays as NPZ."
            )
        flat = [n for n in fields.names if n not in nested and not n.startswith("__index_level_")]
        table = file.read(flat)
        cells = table.to_pandas(
            ignore_metadata=True, date_as_object=False, integer_object_nulls=True
        )
    notes = [f"{path}: {listing(nested)} hold lists or records, and are not used."]
    return _typed_sheet(path, cells, notes if nested else [])


def read_npz(path: Path, expected: set[str], options: FileOptions) -> Sheet:
    """Read arrays with one row for each instance, giving each element a column."""
    with _decoding(path, "NPZ (arrays of numbers, text or dates; pickles are never loaded)"):
        if not zipfile.is_zipfile(path):
            raise ValueError("it is not an archive that numpy.savez wrote")
        _check_unpacked_size(path)
        with np.load(path, allow_pickle=False) as archive:
            arrays = {name: np.asarray(archive[name]) for name in archive.files}
    if len({array.shape[:1] for array in arrays.values()} - {()}) != 1:
        shapes = listing([f"{name} {array.shape}" for name, array in arrays.items()])
        raise InputError(f"{path}: every array needs one row for each instance; it has {shapes}.")
    arrays = {name: array for name, array in arrays.items() if array.ndim}
    width = sum(math.prod(array.shape[1:]) for array in arrays.values())
    check_size(str(path), rows=len(next(iter(arrays.values()))), columns=width)
    columns = {}
    for name, array in arrays.items():
        if array.dtype.kind not in "biufUSM":
            raise InputError(f"{path}: {quoted(name)} holds {array.dtype}, not numbers or text.")
        with _decoding(path, "NPZ"):
            plain = _native(array)
        for at in np.ndindex(array.shape[1:]):
            columns[element_name(name, at)] = plain[(slice(None), *at)]
    return _typed_sheet(path, pd.DataFrame(columns), [])


def _native(array: np.ndarray) -> np.ndarray:
    """The array in a type that pandas handles."""
    if array.dtype.kind == "S":
        return np.char.decode(array, "utf-8")
    if array.dtype.kind == "U":  # NumPy stores any 32 bits as a character.
        return np.char.decode(np.char.encode(array, "utf-8"), "utf-8")
    if array.dtype.kind == "M":
        return array.astype("datetime64[s]")
    return array.astype(np.float64 if array.dtype.kind == "f" else array.dtype.newbyteorder("="))


def _typed_sheet(path: Path, cells: pd.DataFrame, notes: list[str]) -> Sheet:
    header, rows = [cell_text(name) for name in cells.columns], np.arange(len(cells))
    return Sheet.named(str(path), header, cells, rows, unit="row", writes_points=True, notes=notes)


def read_workbook(path: Path, expected: set[str], options: FileOptions) -> Sheet:
    """Read the sheet whose header holds the most of the `expected` column keys."""
    from python_calamine import CalamineWorkbook

    with _decoding(path, "a workbook"):
        _check_unpacked_size(path)
        with CalamineWorkbook.from_path(path) as book:
            if options.sheet is not None and options.sheet not in book.sheet_names:
                raise unknown_name("sheet", options.sheet, book.sheet_names)
            names = book.sheet_names if options.sheet is None else [options.sheet]
            tabs = {name: book.get_sheet_by_name(name) for name in names}
            heads = {
                name: tab.to_python(skip_empty_area=False, nrows=HEADER_SEARCH_ROWS)
                for name, tab in tabs.items()
            }
            name, top = _find_header(path, heads, expected)
            check_size(str(path), rows=tabs[name].total_height, columns=tabs[name].total_width)
            header, *rows = tabs[name].to_python(skip_empty_area=False)[top:]
    columns = {at: _workbook_column([row[at] for row in rows]) for at in range(len(header))}
    lines = top + 2 + np.arange(len(rows))
    names = [cell_text(cell) for cell in header]
    notes = [f"{path}: the header is on row {top + 1}; what stands above it is not used."]
    titled = any(cell != "" for row in heads[name][:top] for cell in row)
    return Sheet.named(
        str(path), names, pd.DataFrame(columns), lines, unit="row", notes=notes if titled else []
    )


def _find_header(
    path: Path, heads: dict[str, list[list[Any]]], expected: set[str]
) -> tuple[str, int]:
    """The sheet that holds the table, and the index of its header row."""
    scores = {
        (name, top): header_score([cell_text(cell) for cell in row], expected)
        for name, head in heads.items()
        for top, row in enumerate(head)
    }
    if not scores:
        raise InputError(f"{path} is empty.")
    best = max(scores, key=scores.__getitem__)
    rivals = list({at[0]: None for at, score in scores.items() if score[0] == scores[best][0] > 0})
    if len(rivals) > 1:
        raise InputError(
            f"{path} has such a table on {listing(rivals)}.",
            argument="sheet",
            remedy=f"Choose one with {option('sheet')} or, if each is a domain, save each as a "
            "file and name their folder.",
        )
    return best


def _workbook_column(cells: list[Any]) -> pd.Series:
    """Numbers where every cell is one, and otherwise text that reads back as what was stored."""
    if all(cell == "" or type(cell) in (int, float) for cell in cells):
        return pd.Series([np.nan if cell == "" else cell for cell in cells], dtype=np.float64)
    return pd.Series([_workbook_text(cell) for cell in cells], dtype=object)


def _workbook_text(cell: Any) -> str:
    if isinstance(cell, datetime.datetime):
        cell = cell.replace(microsecond=0)
    return unambiguous_text(cell) if isinstance(cell, float) else cell_text(cell)
