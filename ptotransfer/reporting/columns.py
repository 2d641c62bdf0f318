"""Which of a user's columns were used, and how."""

import re
import textwrap
from collections import Counter

from ptotransfer.errors import first_few
from ptotransfer.reporting import text
from ptotransfer.tables.encoding import Encoding

HEADER = ("used as", "columns")
_MOST_NAMES = 20
_NAMES_WIDTH = 66


def column_uses(encoding: Encoding, *, scale_labels: bool = False) -> dict[str, str]:
    """Each column's use, by its name: the roles first, then the features."""
    layout = encoding.layout
    label = "label, over its domain's mean" if scale_labels else "label"
    roles = [
        *((name, label) for name in layout.labels),
        *((name, "domain") for name in layout.domain_columns),
        *((name, "marks sold-out rows") for name in layout.sold_out),
        *((name, f"the problem's {argument}") for argument, name in layout.context),
        *((name, "instance") for name in layout.instance),
        (layout.item, "item"),
        *encoding.describe().items(),
    ]
    uses: dict[str, str] = {}
    for name, use in roles:
        if name is not None:
            uses[name] = f"{uses[name]}; {use}" if name in uses else use
    return uses


def grouped(uses: dict[str, str]) -> list[tuple[str, str]]:
    """One row for each use, with its columns.

    >>> grouped({"demand": "label", "rain": "standardised", "wind": "standardised"})
    [('label', 'demand'), ('standardised', 'rain, wind')]
    >>> grouped({"cost[0,0]": "label", "cost[0,1]": "label"})
    [('label', 'cost (2 values)')]
    """
    groups: dict[str, list[str]] = {}
    for name, use in uses.items():
        groups.setdefault(use, []).append(name)
    return [(use, _column_list(names)) for use, names in groups.items()]


def describe_columns(encoding: Encoding, *, scale_labels: bool = False) -> str:
    """The uses as a table for a terminal."""
    rows = [
        ("" if number else use, line)
        for use, names in grouped(column_uses(encoding, scale_labels=scale_labels))
        for number, line in enumerate(textwrap.wrap(names, _NAMES_WIDTH, break_on_hyphens=False))
    ]
    return text.table(rows, HEADER, left=(0, 1))


def _column_list(columns: list[str]) -> str:
    arrays = Counter(re.sub(r"\[[\d,]+\]$", "", name) for name in columns)
    names = [name if count == 1 else f"{name} ({count:,} values)" for name, count in arrays.items()]
    return first_few(names, _MOST_NAMES)
