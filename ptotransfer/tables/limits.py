"""The largest tables that are read. Anything past these is refused before it is loaded."""

from ptotransfer.errors import InputError

MAX_ROWS = 10_000_000
MAX_COLUMNS = 5_000
MAX_CELLS = 200_000_000
MAX_BYTES = 4 * 2**30
MAX_CATEGORIES = 1_000
MAX_PERIODS = 10_000
MAX_ENCODED_VALUES = 500_000_000
MAX_MAGNITUDE = 1e30  # Larger numbers overflow the float32 in which models train.


def check_size(file: str, *, rows: int = 0, columns: int = 0, size: int = 0) -> None:
    """Refuse a file with too many rows, columns, cells or (unpacked) bytes."""
    for found, limit, unit in (
        (size, MAX_BYTES, "bytes"),
        (rows, MAX_ROWS, "rows"),
        (columns, MAX_COLUMNS, "columns"),
        (rows * columns, MAX_CELLS, "cells"),
    ):
        if found > limit:
            raise InputError(f"{file} is past the limit of {limit:,} {unit}. Export a part of it.")
