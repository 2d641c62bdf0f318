"""The errors that a user can put right, and the messages that several modules share."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from difflib import get_close_matches
from importlib import import_module
from numbers import Integral, Real
from types import ModuleType
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import numpy as np
    from torch import Tensor

_NAMES_LISTED = 24


class InputError(ValueError):
    """Input that cannot be used. The message names the input and the remedy.

    Its parts are attributes, so that no program needs to read the message.

    Args:
        fault: What is wrong, as a sentence. With ``row``, the rest of one: ``"is negative."``
        argument: The keyword or the array that is at fault.
        place: The file, line, source or target that it is in.
        row: The position of the instance that is at fault, counted from 0.
        remedy: What to do about it, as a sentence.

    Examples:
        >>> print(InputError("is negative.", argument="masses", row=3, remedy="Use 0."))
        masses: row 3 is negative. Use 0.
    """

    def __init__(
        self,
        fault: str = "",
        *,
        argument: str | None = None,
        place: str | None = None,
        row: int | None = None,
        remedy: str | None = None,
    ) -> None:
        self.fault, self.argument, self.place = fault, argument, place
        self.row, self.remedy = row, remedy
        self._write_message()

    def _write_message(self) -> None:
        parts = [self.place, self.fault]
        if self.row is not None:
            parts = [self.place, self.argument, f"row {self.row} {self.fault}"]
        message = ": ".join(str(part) for part in parts if part)
        self.args = (f"{message} {self.remedy}" if self.remedy else message,)


class ConvergenceError(InputError):
    """A solver stopped short of its answer, so there is no number to report."""


@contextmanager
def naming(subject: str) -> Iterator[None]:
    """Say which of several inputs an :class:`InputError` from the block is about."""
    try:
        yield
    except InputError as error:
        error.place = f"{subject}: {error.place}" if error.place else subject
        error._write_message()
        raise


@contextmanager
def numbered(rows: "Sequence[Any] | np.ndarray | Tensor") -> Iterator[None]:
    """Make an error about a sample name its row as the whole set does, by its entry in ``rows``."""
    try:
        yield
    except InputError as error:
        if error.row is not None and error.row < len(rows):
            error.row = int(rows[error.row])
            error._write_message()
        raise


def _as_keyword(name: str, value: object) -> str:
    return name if value is None else f"{name}={value!r}"


_spelling: ContextVar[Callable[[str, object], str]] = ContextVar("spelling", default=_as_keyword)


def option(name: str, value: object = None) -> str:
    """An option as the user would type it: a keyword in Python, and a flag on the command line.

    Every error, warning and report that names an option gets its spelling here.

    >>> option("ignore"), option("scale_labels", True)
    ('ignore', 'scale_labels=True')
    """
    return _spelling.get()(name, value)


@contextmanager
def spelling_options(spell: Callable[[str, object], str]) -> Iterator[None]:
    """Have :func:`option` answer with ``spell(name, value)`` inside the block."""
    token = _spelling.set(spell)
    try:
        yield
    finally:
        _spelling.reset(token)


def unknown_name(kind: str, name: object, known: Iterable[object]) -> InputError:
    """The error for a name outside ``known``, with the nearest one suggested.

    >>> print(unknown_name("solver", "exakt", ["exact", "sinkhorn"]))
    Unknown solver 'exakt'. Did you mean 'exact'? Choose from: exact, sinkhorn.
    """
    names = [str(each) for each in known]
    folded = {each.casefold(): each for each in names}
    nearest = get_close_matches(str(name).casefold(), folded, n=1)
    hint = f" Did you mean {folded[nearest[0]]!r}?" if nearest else ""
    listed = first_few(names, _NAMES_LISTED)
    return InputError(f"Unknown {kind} {name!r}.{hint} Choose from: {listed}.")


def first_few(names: Sequence[str], most: int, show: Callable[[str], str] = str) -> str:
    """At most ``most`` names for a message, and a count of the rest.

    >>> first_few(["a", "b", "c"], 2)
    'a, b and 1 more'
    """
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(show, names[:most])) + rest


def check_number(value: object, name: str, *, positive: bool = False) -> float:
    """``value`` as a float, provided that it is finite and not negative (or above zero)."""
    if isinstance(value, Real) and not isinstance(value, bool):
        number = float(value)
        if math.isfinite(number) and (number > 0 if positive else number >= 0):
            return number
    limit = "above 0" if positive else "of 0 or more"
    raise InputError(f"{name} must be a finite number {limit}, not {value!r}.")


def check_count(value: object, name: str, *, minimum: int = 1) -> int:
    """``value`` as an int, provided that it is a whole number of at least ``minimum``."""
    if isinstance(value, Integral) and not isinstance(value, bool) and int(value) >= minimum:
        return int(value)
    raise InputError(f"{name} must be a whole number of {minimum} or more, not {value!r}.")


def require_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise InputError(
            f"This needs {module}, which is not installed. "
            f'From a checkout of ptotransfer, run: pip install ".[{extra}]"'
        ) from error
