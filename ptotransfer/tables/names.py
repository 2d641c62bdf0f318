"""Matching the names a user types with the names a file holds."""

import csv
import math
import re
import unicodedata
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from functools import lru_cache
from itertools import product

from ptotransfer.errors import first_few, unknown_name

_ELEMENT = re.compile(r"(.+)\[(\d+(?:,\d+)*)\]")


@lru_cache(maxsize=2**14)
def column_key(name: str) -> str:
    """What two spellings of a column's name share: case, padding and `_` for a space aside."""
    return re.sub(r"[\s_]+", "_", unicodedata.normalize("NFKC", name).strip().casefold())


def value_key(text: str) -> str:
    """What two spellings of a category, item or domain share: case, width and spacing aside."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def positions(levels: Iterable[str], names: Iterable[str]) -> list[int]:
    """The index of each name among the `levels`, however it is spelled, or -1."""
    index = {value_key(level): position for position, level in enumerate(levels)}
    return [index.get(value_key(name), -1) for name in names]


def natural_order(name: str) -> tuple[list[str | tuple[int, str]], str]:
    """A sort key that puts `store 2` before `store 10`."""
    parts = re.split(r"([0-9]+)", name.casefold())
    digits = [part.lstrip("0") for part in parts]
    return [(len(digits[i]), digits[i]) if i % 2 else part for i, part in enumerate(parts)], name


def find_column(wanted: str, names: Iterable[str]) -> str:
    """The one of `names` that `wanted` spells, or an error that suggests the nearest."""
    by_key = {column_key(name): name for name in names}
    if column_key(wanted) not in by_key:
        raise unknown_name("column", wanted, list(by_key.values()))
    return by_key[column_key(wanted)]


def find_columns(wanted: Iterable[str], names: Iterable[str]) -> list[str]:
    """The columns meant by names, comma-separated names, `cost_*` patterns and array names."""
    by_key = {column_key(name): name for name in names}
    return list(dict.fromkeys(name for entry in wanted for name in _expand(entry, by_key)))


def _expand(entry: str, by_key: dict[str, str]) -> list[str]:
    key = column_key(entry)
    if key in by_key:
        return [by_key[key]]
    keys = [other for other in by_key if other.startswith(f"{key}[") or fnmatchcase(other, key)]
    if keys:
        return [by_key[other] for other in sorted(keys, key=natural_order)]
    parts = [part for part in entry.split(",") if part.strip()]
    if "," in entry and parts:
        return [name for part in parts for name in _expand(part, by_key)]
    raise unknown_name("column", entry, list(by_key.values()))


def domain_name(parts: Sequence[str]) -> str:
    """The name of a domain of several columns. A part that holds a slash is quoted, as in CSV.

    >>> domain_name(["17", "rolls"]), domain_parts(domain_name(["17", "1/2 loaf"]))
    ('17/rolls', ('17', '1/2 loaf'))
    """
    if len(parts) == 1:
        return parts[0]
    return "/".join(
        '"' + part.replace('"', '""') + '"' if re.search(r'[/"\r\n]', part) else part
        for part in parts
    )


def domain_parts(name: str, columns: Sequence[str] | None = None) -> tuple[str, ...]:
    """Undo `domain_name`. Given the domain's `columns`, a name of one column stays whole."""
    if columns is not None and len(columns) < 2:
        return (name,)
    return tuple(next(csv.reader([name], delimiter="/")))


def element_name(array: str, index: Sequence[int]) -> str:
    """The column that holds one element of an array, such as `cost[0,3]`."""
    return f"{array}[{','.join(map(str, index))}]" if index else array


def shape_of(names: Sequence[str]) -> tuple[int, ...]:
    """The shape that columns fill: a grid for `cost[0,0]` ... `cost[2,2]`, else a vector."""
    if last := _ELEMENT.fullmatch(names[-1]):
        shape = tuple(int(index) + 1 for index in last[2].split(","))
        if math.prod(shape) == len(names):
            grid = [element_name(last[1], at) for at in product(*map(range, shape))]
            return shape if list(names) == grid else (len(names),)
    return (len(names),)


def listing(names: Sequence[str], most: int = 5) -> str:
    """The first few names, for a message."""
    return first_few(names, most, quoted)


def quoted(text: str) -> str:
    """A cell or a name as a message shows it."""
    return repr(text if len(text) <= 60 else f"{text[:57]}...")
