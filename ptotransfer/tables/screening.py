"""Which rows of a target and its sources to learn from, and what to say of the others.

With four weeks of data, one slip or a few days before opening move every order, and a weekday that
never occurs gets an order that rests on no row at all.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np
import pandas as pd

from ptotransfer.errors import option
from ptotransfer.tables.dates import WEEKDAYS, day, weekday
from ptotransfer.tables.names import listing
from ptotransfer.tables.table import Table
from ptotransfer.tables.zeros import before_opening, share_of_zeros, unopened_rows

Seen = Mapping[str, Sequence[str]]
"""The values that a domain's rows had, under "weekday", "hour" or a category's column."""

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
    """Find the labelled rows of all but the targets, less their zeros from before they opened."""
    keep = ~np.isin(table.domain.values, np.flatnonzero(np.isin(table.domain.levels, [*targets])))
    closed = unopened_rows(table, keep)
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
    if padded := set(table.take(table.nonzero).new_since(date)) - found:
        others, owns = table.take(screen_sources(table, padded).keep), table.select([*padded])
        found.update(owns.take(before_opening(owns, share_of_zeros(others))).domains)
    return [name for name in table.domains if name in found]


def _findings(own: Table, sources: Table | None) -> Iterator[tuple[np.ndarray, str]]:
    """The rows before opening, and each slip, with what is odd about them."""
    if not len(own) or own.dates is None or not own.labeled or (own.labels < 0).any():
        return
    name, closed = own.layout.describe_domain(own.domains[0]), before_opening(own, 0.0)
    if closed.any() and sources is not None:
        closed = before_opening(own, share_of_zeros(sources))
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
