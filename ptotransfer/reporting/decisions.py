"""Decisions as a table beside the user's own keys."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from ptotransfer.problems.base import DecisionProblem
from ptotransfer.tables.names import column_key

_HEADINGS = {
    **dict.fromkeys(("Newsvendor", "Inventory"), "order"),
    **dict.fromkeys(("TopK", "Knapsack", "GraphPath"), "chosen"),
    "Battery": "buy",
}
_DIGITS = 7
"""Significant figures. Those after them would differ from one machine to the next."""


def decision_table(
    keys: pd.DataFrame,
    decisions: np.ndarray,
    problem: DecisionProblem,
    labels: Sequence[str] = (),
    *,
    stem: str | None = None,
) -> pd.DataFrame:
    """``keys`` and each row's decision, whose entries are named after ``labels`` if as many.

    With a ``stem``, such as "expected", the values are no decisions, and their columns take it.

    >>> from ptotransfer import TopK
    >>> decision_table(pd.DataFrame({"day": [1, 2]}), np.eye(2), TopK(), ("rye", "wheat"))
       day  chosen_rye  chosen_wheat
    0    1           1             0
    1    2           0             1
    """
    values = decisions.reshape(len(keys), -1).astype(np.float64)
    whole = (values == values.round()).all() and np.abs(values).max() < 2**53
    # Orders stay fractional even in a week of zeros, so that a column keeps its type.
    if whole and problem.linear and stem is None:
        numbers = values.astype(np.int64)
    else:
        numbers = np.char.mod(f"%.{_DIGITS}g", values).astype(np.float64)
    if len(labels) != values.shape[1]:
        labels = ["_".join(map(str, index)) for index in np.ndindex(decisions.shape[1:])]
    names = _headings(stem or _HEADINGS.get(type(problem).__name__, "decision"), labels, keys)
    return keys.assign(**dict(zip(names, numbers.T, strict=True)))


def _headings(stem: str, parts: Sequence[str], taken: Iterable[str]) -> list[str]:
    """Such as `order`, or `order_rolls` and `order_buns`; never the name of a user's column."""
    used = {column_key(str(name)) for name in taken}
    while True:
        names = [stem] if len(parts) == 1 else [f"{stem}_{part}" for part in parts]
        if used.isdisjoint(map(column_key, names)):
            return names
        stem = f"model_{stem}"
