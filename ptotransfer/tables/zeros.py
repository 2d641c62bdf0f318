"""Telling zeros that are no demand from those that are.

An export with a cell for every store and date has zeros where a store had not opened, or has not
reported yet.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from ptotransfer.tables.dates import day
from ptotransfer.tables.table import Layout, Table

_BY_CHANCE = 0.02
_ALWAYS = 0.9
"""A weekday on which nothing is sold this often is a closing day."""


def unopened_rows(table: Table, among: np.ndarray) -> np.ndarray:
    """Which of the rows ``among``, a mask, are zeros from before their domain opened.

    A domain with only zeros has not opened. Among many intermittent domains some begin with a long
    run of zeros by chance, so the run must be the less likely the more domains there are.
    """
    sold = table.nonzero
    if table.dates is None or sold.all() or not sold[among].any() or (table.labels < 0).any():
        return np.zeros(len(table), dtype=bool)
    usual = 1 - sold[among & ~_before_first_sale(table)].mean()
    closed = before_opening(table, usual, _BY_CHANCE / len(table.domains))
    never = np.bincount(table.domain.values, sold) == 0
    return np.asarray(among & (closed | never[table.domain.values]))


def share_of_zeros(table: Table) -> float:
    return float(1 - table.nonzero.mean()) if len(table) else 0.0


def _before_first_sale(table: Table) -> np.ndarray:
    """Which rows precede their domain's first label other than 0, or are of a domain with none."""
    sales = pd.Series(table.dates).where(table.nonzero)
    return np.asarray(~(sales.groupby(table.domain.values).transform("min") <= table.dates))


def before_opening(table: Table, usual: float, chance: float = _BY_CHANCE) -> np.ndarray:
    """Each domain's leading zeros, if its later share of zeros and the `usual` make them rare."""
    if (nonzero := table.nonzero).all():
        return np.zeros(len(table), dtype=bool)
    leading, codes = _before_first_sale(table), pd.factorize(table.domain.values)[0]
    first, later, sold = (np.bincount(codes, rows) for rows in (leading, ~leading, nonzero))
    zeros = np.maximum((later - sold + 1) / (later + 2), usual)
    return np.asarray(leading & ((sold > 0) & (zeros**first < chance))[codes])


def unreported(
    layout: Layout, domains: np.ndarray, dates: np.ndarray | None, labels: np.ndarray
) -> Iterator[str]:
    """A warning if all of these rows are 0 on their last dates, and that is not usual for them.

    Such rows are not left out: no label tells days that are not reported yet from a closure.
    """
    cells = labels.reshape(len(labels), np.prod(labels.shape[1:], dtype=int))
    sold = (np.abs(cells) > 0).any(axis=1)
    if dates is None or not sold.any():
        return
    known, last = ~np.isnan(cells).any(axis=1), dates[sold].max()
    if not (known & (dates > last)).any():
        return
    monthly = layout.spacing is not None and layout.spacing.unit == "month"
    slots = dates.astype("M8[M]" if monthly else "M8[h]").astype(int) % (12 if monthly else 7 * 24)
    rows = pd.DataFrame({"domain": domains, "date": dates, "slot": slots, "zero": ~sold})[known]
    opening = rows["date"].mask(rows["zero"]).groupby(rows["domain"]).transform("min")
    past, late = rows[rows["date"].between(opening, last)], rows[rows["date"] > last]
    # A date is all 0 either as its weekday often is, or as each domain's own zeros coincide.
    shut = past.groupby(["slot", "date"])["zero"].all().groupby("slot").mean()
    zeros = past[past["slot"].map(shut) < _ALWAYS].groupby("domain")["zero"]
    alone = late["domain"].map((zeros.sum() + 0.5) / (zeros.size() + 1)).groupby(late["date"])
    together = late["slot"].map(shut).groupby(late["date"]).first()
    if np.fmax(alone.prod(), together).prod() < _BY_CHANCE:
        first, end = day(dates[dates > last].min()), day(dates[known].max())
        yield (
            f"All labels are 0 {f'on {end}' if first == end else f'from {first} to {end}'}, which "
            "is not usual for them. They count as demand of 0, so orders can be far too low. If "
            "those dates are not reported yet, or were closed, remove them from the table."
        )
