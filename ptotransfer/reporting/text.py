"""Results as text for a terminal."""

import math
import textwrap
import unicodedata
from collections.abc import Iterable, Sequence
from numbers import Integral, Real

MISSING = "–"
_WIDTH = 100
_LONGEST_NAME = 24


def number(value: float | None, digits: int = 3) -> str:
    """A number to ``digits`` significant figures, keeping every whole digit.

    >>> [number(x) for x in (0.5, 0.012345, 12345.6, 3e-9, 0.0, None)]
    ['0.500', '0.0123', '12,346', '3.00e-09', '0', '–']
    """
    if value is None or not math.isfinite(value):
        return MISSING
    if value == 0:
        return "0"
    scientific = f"{value:.{digits - 1}e}"
    exponent = int(scientific.partition("e")[2])
    return f"{value:,.{max(digits - 1 - exponent, 0)}f}" if -5 < exponent < 10 else scientific


def percent(fraction: float | None) -> str:
    """A fraction as a whole percentage."""
    return MISSING if fraction is None or not math.isfinite(fraction) else f"{fraction:.0%}"


def interval(low: float | None, high: float | None) -> str:
    """The two ends of an interval."""
    return MISSING if number(low) == MISSING else f"{number(low)} to {number(high)}"


def cell(value: object) -> str:
    """Any value as one line of text. Control characters in a user's names are spelled out."""
    if isinstance(value, Integral) and not isinstance(value, bool):
        return f"{int(value):,}"
    if value is None or (isinstance(value, Real) and not isinstance(value, bool)):
        return number(None if value is None else float(value))
    return "".join(
        repr(char)[1:-1] if unicodedata.category(char) == "Cc" else char for char in str(value)
    )


def counted(count: int, noun: str) -> str:
    """A count with its noun, whose plural must end in a plain ``s``.

    >>> counted(1, "row"), counted(1200, "row")
    ('1 row', '1,200 rows')
    """
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def short_name(name: object) -> str:
    """A user's name, cut to fit beside an axis."""
    shown = cell(name)
    return shown if len(shown) <= _LONGEST_NAME else f"{shown[: _LONGEST_NAME - 1]}…"


def table(
    rows: Iterable[Sequence[object]], columns: Sequence[str], *, left: Sequence[int] = (0,)
) -> str:
    """Aligned columns under a header. Those at the positions in ``left`` align left.

    >>> print(table([("Köln", 0.5), ("007", 12.25)], ["source", "distance"]))
    source  distance
    ------  --------
    Köln       0.500
    007         12.2
    """
    lines = [[cell(value) for value in row] for row in (columns, *rows)]
    widths = [max(_width(line[i]) for line in lines) for i in range(len(columns))]
    lines.insert(1, ["-" * width for width in widths])

    def aligned(position: int, text: str) -> str:
        padding = " " * (widths[position] - _width(text))
        return text + padding if position in left else padding + text

    return "\n".join("  ".join(aligned(*pair) for pair in enumerate(x)).rstrip() for x in lines)


def paragraph(text: str) -> str:
    """A sentence or two, wrapped for a terminal."""
    return textwrap.fill(cell(text), _WIDTH, break_long_words=False, break_on_hyphens=False)


def _width(text: str) -> int:
    visible = (char for char in text if not unicodedata.combining(char))
    return sum(1 + (unicodedata.east_asian_width(char) in "WF") for char in visible)
