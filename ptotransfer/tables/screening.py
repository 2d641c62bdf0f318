"""What to know about a target's few rows, and the sources' zeros, before learning from them.

With four weeks of data, one slip or a few days before opening move every order, and a weekday that
never occurs gets an order that rests on no row at all. An export with a cell for every store and
date also has zeros where a store had not opened, or has not reported yet.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np
import pandas as pd

from ptotransfer.errors import option
from ptotransfer.tables.dates import WEEKDAYS, day, weekday
from ptotransfer.tables.names import listing
from ptotransfer.tables.table import Layout, Table

Seen = Mapping[str, Sequence[str]]
"""The values that a domain's rows had, under "weekday", "hour" or a category's column."""

_BY_CHANCE = 0.02
_ALWAYS = 0.9
"""A weekday on which nothing is sold this often is a closing day."""

_SLIP = 3
"""A label is a slip if it is this many times the largest of its weekday's others."""

_ROWS_FOR_EACH_SLIP = 14
_RAREST_SPIKE = 0.999
_MOST_NOTES = 3


class Screening(NamedTuple):
    """Which rows should teach a model, (n,), and a sentence for each finding."""

    keep: np.ndarray
    notes: tuple[str, ...]


def screen(own: Table, sources: Table | None = None) -> Screening:
    """Screen one domain's labelled rows. Only dated rows with no negative label can be left out.

    Args:
        own: The domain's rows, in any order.
        sources: Other domains. Where zeros or spikes are common in them, the domain keeps its own.
    """
    keep, notes = np.ones(len(own), dtype=bool), []
    for rows, finding in _findings(own, sources):
        keep[rows] = False
        notes.append(f"{finding}. That is left out.")
    if never := _weekdays_skipped(own.take(keep)):
        notes.append(
            f"There is no row of {own.layout.describe_domain(own.domains[0])} on "
            f"{' or '.join(never)}, so decisions for such a day rest on none of its own. If it is "
            f"closed then, do not ask for them, or pass {option('fill_missing', 0)}."
        )
    return Screening(keep, tuple(notes))


def screen_sources(table: Table, targets: Collection[str] = ()) -> Screening:
    """Find the labelled rows of all but the targets, less their zeros from before they opened.

    A domain with only zeros has not opened. Among many intermittent domains some begin with a long
    run of zeros by chance, so the run must be the less likely the more domains there are.
    """
    keep = ~np.isin(table.domain.values, np.flatnonzero(np.isin(table.domain.levels, [*targets])))
    sold = _sold(table)
    if table.dates is None or sold.all() or not sold[keep].any() or (table.labels < 0).any():
        return Screening(keep, ())
    usual = 1 - sold[keep & ~_before_first_sale(table)].mean()
    closed = _before_opening(table, usual, _BY_CHANCE / len(table.domains))
    closed = keep & (closed | (np.bincount(table.domain.values, sold) == 0)[table.domain.values])
    if not closed.any():
        return Screening(keep, ())
    names = [table.domain.levels[code] for code in np.unique(table.domain.values[closed])]
    note = (
        f"Zeros before any sale are taken as the time before opening, and left out: "
        f"{closed.sum():,} in all, of {table.layout.domain_word} {listing(names)}."
    )
    return Screening(keep & ~closed, (note,))


def _weekdays_skipped(own: Table) -> list[str]:
    """The weekdays that have no row, though the rows began before one and ended after it."""
    if own.dates is None or not (seen := seen_values(own).get("weekday")):
        return []
    days = own.dates.min() + np.arange(len(WEEKDAYS)) * np.timedelta64(1, "D")
    passed = sorted(weekday(days[days <= own.dates.max()]))
    return [WEEKDAYS[at] for at in passed if WEEKDAYS[at] not in seen]


def doubtful_rows(table: Table, domains: Iterable[str]) -> list[str]:
    """Warnings of the first rows that `screen` would leave out, for a command that keeps them."""
    table = table.take(table.has_labels)
    places = table.rows_by_domain()
    found = (f for n in domains if n in places for _, f in _findings(table.take(places[n]), table))
    return [f"{finding}. That is used as it stands." for finding in islice(found, _MOST_NOTES)]


def opened_since(table: Table, date: object) -> list[str]:
    """The domains that begin on `date` or later, not counting zeros from before they opened."""
    found = set(table.new_since(date))
    if padded := set(table.take(_sold(table)).new_since(date)) - found:
        others, owns = table.take(screen_sources(table, padded).keep), table.select([*padded])
        found.update(owns.take(_before_opening(owns, _share_of_zeros(others))).domains)
    return [name for name in table.domains if name in found]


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


def _findings(own: Table, sources: Table | None) -> Iterator[tuple[np.ndarray, str]]:
    """The rows before opening, and each slip, with what is odd about them."""
    if not len(own) or own.dates is None or not own.labeled or (own.labels < 0).any():
        return
    name, closed = own.layout.describe_domain(own.domains[0]), _before_opening(own, 0.0)
    if closed.any() and sources is not None:
        closed = _before_opening(own, _share_of_zeros(sources))
    if closed.any():
        zeros = f"The first {closed.sum():,} rows of {name} are all 0"
        yield closed, f"{zeros}, as if from before it opened on {day(own.dates[~closed].min())}"
    rows, kinds = np.flatnonzero(~closed), _kinds_of_row(own)
    slots = kinds.get("hour", kinds.get("weekday", np.zeros(len(own))))[rows]
    for column, values in enumerate(own.labels.reshape(len(own), -1)[rows].T):
        for at in _slips(values, slots, sources, column):
            place = own.locate((rows[at], column) if own.layout.long else rows[at])
            slip = f"{place}: {values[at]:.10g} on {day(own.dates[rows[at]])} may be mistyped"
            yield rows[at], f"{slip}, since the median of {name} is {np.median(values):.6g}"


def stray_rows(labels: np.ndarray) -> np.ndarray:
    """Which rows of labels (n, ...) without dates hold a value that dwarfs its column's others."""
    stray = np.zeros(len(labels), dtype=bool)
    for values in labels.reshape(len(labels), -1).T if (labels >= 0).all() else ():
        stray[_slips(values, np.zeros(len(values)), None, 0)] = True
    return stray


def seen_values(own: Table) -> dict[str, list[str]]:
    """The weekdays and hours on which these rows fall or, without dates, their categories."""
    return {name: sorted(set(values.tolist())) for name, values in _kinds_of_row(own).items()}


def unseen_notes(
    table: Table, by_target: Mapping[str, np.ndarray], seen: Mapping[str, Seen]
) -> Iterator[str]:
    """A warning for each kind of new row, such as a Sunday's, that its target never had."""
    for kind, values in _kinds_of_row(table).items() if seen else ():
        never: dict[str, np.ndarray] = {}
        for target, rows in by_target.items():
            known = seen.get(target, {}).get(kind)
            if known is not None and len(new := rows[~np.isin(values[rows], known)]):
                never[target] = new
        if never:
            rows = np.concatenate(list(never.values()))
            yield (
                f"{table.locate(int(rows.min()))}: the training rows of "
                f"{table.layout.domain_word} {listing(list(never))} had no {kind} "
                f"{listing(list(dict.fromkeys(values[rows].tolist())), 7)}, so the decisions for "
                f"such rows ({len(rows):,} here) are guesses. If it is closed then, leave them out."
            )


def _kinds_of_row(table: Table) -> dict[str, np.ndarray]:
    if table.dates is None:
        categories = (c for c in table.columns if c.kind == "category" and c.values.ndim == 1)
        return {c.name: np.array(c.levels, dtype=object)[c.values] for c in categories}
    spacing, kinds = table.layout.spacing, {}
    if spacing is not None and spacing.seconds < 7 * 86_400:
        kinds["weekday"] = np.array(WEEKDAYS)[weekday(table.dates)]
    if spacing is not None and spacing.unit == "second":
        hours = table.dates.astype("datetime64[h]").astype(np.int64) % 24
        kinds["hour"] = np.array([f"{hour:02}:00" for hour in range(24)])[hours]
    return kinds


def _sold(table: Table) -> np.ndarray:
    return np.asarray(table.labels.any(axis=tuple(range(1, table.labels.ndim))))


def _share_of_zeros(table: Table) -> float:
    return float(1 - _sold(table).mean()) if len(table) else 0.0


def _before_first_sale(table: Table) -> np.ndarray:
    """Which rows precede their domain's first label other than 0, or are of a domain with none."""
    sales = pd.Series(table.dates).where(_sold(table))
    return np.asarray(~(sales.groupby(table.domain.values).transform("min") <= table.dates))


def _before_opening(table: Table, usual: float, chance: float = _BY_CHANCE) -> np.ndarray:
    """Each domain's leading zeros, if its later share of zeros and the `usual` make them rare."""
    if _sold(table).all():
        return np.zeros(len(table), dtype=bool)
    leading, codes = _before_first_sale(table), pd.factorize(table.domain.values)[0]
    first, later, sold = (np.bincount(codes, rows) for rows in (leading, ~leading, _sold(table)))
    zeros = np.maximum((later - sold + 1) / (later + 2), usual)
    return np.asarray(leading & ((sold > 0) & (zeros**first < chance))[codes])


def _slips(values: np.ndarray, slots: np.ndarray, sources: Table | None, column: int) -> list[int]:
    """The few largest values, if a wide gap parts them from all others and from their weekday's."""
    order, median = np.argsort(-values, kind="stable"), np.median(values)
    if len(values) < 5 or median <= 0:
        return []
    for count in range(min(max(1, len(values) // _ROWS_FOR_EACH_SLIP), 10), 0, -1):
        top, rest = order[:count], order[count:]
        if values[top[-1]] <= _SLIP / 2 * values[rest[0]] or values[rest[0]] > 6 * median:
            continue
        alike = [values[rest][slots[rest] == slots[at]] for at in top]
        usual = [each.max() if len(each) else 2 * values[rest[0]] for each in alike]
        if (values[top] > _SLIP * np.array(usual)).all():
            spike = _largest_spike(sources, column) * median
            return sorted(int(at) for at in top if values[at] > spike)
    return []


def _largest_spike(sources: Table | None, column: int) -> float:
    """How many times its domain's median a label can be, as promotions make it."""
    if sources is None or not len(sources):
        return 0.0
    labels = pd.Series(sources.labels.reshape(len(sources), -1)[:, column])
    positive = labels.where(labels > 0)
    ratios = (positive / positive.groupby(sources.domain.values).transform("median")).dropna()
    return float(ratios.quantile(_RAREST_SPIKE, interpolation="lower")) if len(ratios) else 0.0
