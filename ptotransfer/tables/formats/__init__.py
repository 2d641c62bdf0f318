"""Files of every supported format, each read into a DataFrame of its cells: a `Sheet`."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from ptotransfer.errors import InputError
from ptotransfer.tables.formats.binary import read_npz, read_parquet, read_workbook
from ptotransfer.tables.formats.delimited import read_delimited
from ptotransfer.tables.formats.margins import without_empty_rows, without_margins
from ptotransfer.tables.limits import check_size
from ptotransfer.tables.names import column_key
from ptotransfer.tables.sheet import Sheet, cell_text
from ptotransfer.tables.spec import FileOptions

OneTable: TypeAlias = str | os.PathLike[str] | pd.DataFrame
TableData: TypeAlias = OneTable | Sequence[OneTable] | Mapping[Any, OneTable]
"""A DataFrame, a file or a folder; a list of those; or a mapping from domains' names to those."""

_READERS = {
    **dict.fromkeys((".csv", ".tsv"), read_delimited),
    **dict.fromkeys((".parquet", ".pq"), read_parquet),
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), read_workbook),
    ".npz": read_npz,
}
_FORMATS = "CSV, TSV, Parquet, Excel or NPZ"


def read_sheets(data: TableData, expected: Iterable[str], options: FileOptions) -> list[Sheet]:
    """A sheet for each DataFrame and file. `expected` holds names likely to be in a header."""
    given = list(_each_table(data))
    paths = [each.resolve() for _, each in given if isinstance(each, Path)]
    if not given:
        raise InputError("Name at least one file.")
    if len(set(paths)) < len(paths):
        raise InputError("A file is named twice. Name each file once.")
    sheets, keys, rows = list[Sheet](), set(map(column_key, expected)), 0
    for number, (domain, each) in enumerate(given, 1):
        name = f"DataFrame {domain or number}" if len(given) > 1 else "The DataFrame"
        sheet = _read_file(each, keys, options) if isinstance(each, Path) else _of_frame(each, name)
        if sheet.cells.empty:
            raise InputError(f"{sheet.file} has no rows of data under its header.")
        sheets.append(sheet if domain is None else replace(sheet, domain=domain))
        keys.update(sheets[0].names)
        check_size("The table", rows=(rows := rows + len(sheet)), columns=len(sheet.names))
    return sheets


def _each_table(data: object) -> Iterator[tuple[str | None, Path | pd.DataFrame]]:
    """Each DataFrame or file, with its domain if a mapping names that."""
    if isinstance(data, pd.DataFrame):
        yield None, data
    elif isinstance(data, str | os.PathLike):
        yield from ((None, path) for path in files_at(Path(data)))
    elif isinstance(data, Mapping):
        for name, part in data.items():
            yield from ((cell_text(name), each) for _, each in _each_table(part))
    elif isinstance(data, Iterable) and not hasattr(data, "shape") and not isinstance(data, bytes):
        yield from (each for part in data for each in _each_table(part))
    else:
        kind = f"{type(data).__module__}.{type(data).__name__}".removeprefix("builtins.")
        raise InputError(f"Give a pandas DataFrame or a file's path, not a {kind}.")


def named_as_table(path: Path) -> bool:
    """Whether a file of this name counts among its folder's tables. Excel's locks do not."""
    return path.suffix.lower() in _READERS and not path.name.startswith((".", "~$"))


def files_at(path: Path) -> list[Path]:
    """The file, or a folder's tables: a Windows prompt does not expand `*.csv`."""
    found = sorted(filter(named_as_table, path.iterdir())) if path.is_dir() else [path]
    if not found:
        raise InputError(f"The folder {path} holds no {_FORMATS} file.")
    return found


def _read_file(path: Path, expected: set[str], options: FileOptions) -> Sheet:
    if not path.is_file():
        fault = "is not a regular file" if path.exists() else "does not exist"
        raise InputError(f"{path} {fault}. Give a {_FORMATS} file.")
    if path.suffix.lower() in (".pkl", ".pickle", ".pt", ".pth", ".npy", ".gz", ".zip", ".json"):
        raise InputError(f"{path} is not read. Save it as {_FORMATS}.")
    check_size(str(path), size=path.stat().st_size)
    reader = _READERS.get(path.suffix.lower(), read_delimited)
    sheet = without_empty_rows(reader(path, expected, options))
    return sheet if reader in (read_parquet, read_npz) else without_margins(sheet)


def _of_frame(frame: pd.DataFrame, name: str) -> Sheet:
    """A user's DataFrame. An index that has a name or holds dates counts as columns."""
    check_size(name, rows=len(frame), columns=frame.shape[1])
    if frame.columns.nlevels > 1:
        raise InputError(f"{name} has several levels of column names.", remedy="Flatten them.")
    index, taken = frame.index, {column_key(cell_text(label)) for label in frame.columns}
    numbered = index.dtype.kind in "iu" and index.is_unique
    cells = frame.set_axis(index.to_numpy("int64") if numbered else range(len(frame)))
    for values in map(index.get_level_values, range(index.nlevels)):
        dated = values.name is None and isinstance(values, pd.DatetimeIndex | pd.PeriodIndex)
        label = "date" if dated else cell_text(values.name)
        if label and column_key(label) not in taken:
            cells[label] = values
    for label, dtype in cells.dtypes.items():
        if isinstance(dtype, pd.PeriodDtype):
            cells[label] = cells[label].dt.start_time
    return Sheet.of(name, cells.columns, cells)
