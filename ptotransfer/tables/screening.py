"""What to know about one target's few rows before learning from them.

With four weeks of data, one slip or a few days before opening move every order, and a weekday that
never occurs gets an order that rests on no row at all.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ptotransfer.errors import option
from ptotransfer.tables.dates import WEEKDAYS, day, weekday
from ptotransfer.tables.names import listing
from ptotransfer.tables.table import Table

Seen = Mapping[str, Sequence[str]]
"""The values that a domain's rows had, under "weekday", "hour" or a category's column."""

_BY_CHANCE = 0.02
_SLIP = 3
"""A label is a slip if it is this many times the largest of its weekday's others."""

_ROWS_FOR_EACH_SLIP = 14
_RAREST_SPIKE = 0.999
_WEEK = 7 * 86_400


@dataclass(frozen=True)
class Screening:
    """The rows of one domain that should not teach a model, and warnings that name them.

    Attributes:
        before_opening: The zeros before its first sale, where chance does not explain them, (n,).
        stray: The rows whose label dwarfs all the others, (n,).
        notes: A sentence for each finding.
    """

    before_opening: np.ndarray
    stray: np.ndarray
    notes: tuple[str, ...]

    @property
    def keep(self) -> np.ndarray:
        """The rows to learn from, (n,)."""
        return np.asarray(~(self.before_opening | self.stray))


def screen(own: Table, sources: Table | None = None) -> Screening:
    """Screen one domain's labelled rows. Only dated rows with no negative label can be left out.

    Args:
        own: The domain's rows, in any order.
        sources: Other domains. Where zeros or spikes are common in them, the domain keeps its own.
    """
    nothing = np.zeros(len(own), dtype=bool)
    if not len(own) or own.dates is None or not own.labeled or (own.labels < 0).any():
        return Screening(nothing, nothing, ())
    name, notes = own.describe_domain(own.domain.text(0)), []
    closed, stray = _before_opening(own, sources), nothing.copy()
    if closed.any():
        notes.append(
            f"The first {closed.sum():,} rows of {name} are all 0. They are taken as the time "
            f"before it opened on {day(own.dates[~closed].min())}, and are left out."
        )
    labels = own.labels.reshape(len(own), -1)
    for column, values in enumerate(labels[~closed].T):
        for at in _slips(values, _slots(own)[~closed], sources, column):
            stray[row := np.flatnonzero(~closed)[at]] = True
            place = own.origins.locate((row, column) if own.layout.long else row)
            notes.append(
                f"{place}: {values[at]:.10g} on {day(own.dates[row])} is far above the other rows "
                f"of {name}, whose median is {np.median(values):.6g}. It is taken for a slip, and "
                "left out. If it is one, correct it."
            )
    kept = own.take(~closed)
    seen = seen_values(kept)
    if never := [each for each in WEEKDAYS if each not in seen.get("weekday", WEEKDAYS)]:
        notes.append(
            f"There is no row of {name} on {_either(never)}, so decisions for such a day rest "
            "on none of its own. If it is closed then, do not ask for them, or pass "
            f"{option('fill_missing', 0)}."
        )
    return Screening(closed, stray, tuple(notes))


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
                f"{table.layout.domain or 'domain'} {listing(list(never))} had no {kind} "
                f"{listing(list(dict.fromkeys(values[rows].tolist())), 7)}, so the decisions for "
                f"such rows ({len(rows):,} here) are guesses. If it is closed then, leave them out."
            )


def _kinds_of_row(table: Table) -> dict[str, np.ndarray]:
    if table.dates is None:
        categories = (c for c in table.columns if c.kind == "category" and c.values.ndim == 1)
        return {c.name: np.array(c.levels, dtype=object)[c.values] for c in categories}
    spacing, kinds = table.spacing, {}
    if spacing is not None and spacing.seconds < _WEEK:
        kinds["weekday"] = np.array(WEEKDAYS)[weekday(table.dates)]
    if spacing is not None and spacing.unit == "second":
        hours = table.dates.astype("datetime64[h]").astype(np.int64) % 24
        kinds["hour"] = np.array([f"{hour:02}:00" for hour in range(24)])[hours]
    return kinds


def _before_opening(own: Table, sources: Table | None) -> np.ndarray:
    assert own.dates is not None
    sold = own.labels.reshape(len(own), -1).any(axis=1)
    if not sold.any():
        return sold
    leading = own.dates < own.dates[sold].min()
    later = sold[~leading]
    zeros = (np.sum(~later) + 1) / (len(later) + 2)
    if leading.any() and sources is not None and len(sources):
        zeros = max(zeros, 1 - sources.labels.reshape(len(sources), -1).any(axis=1).mean())
    return np.asarray(leading & (zeros ** leading.sum() < _BY_CHANCE))


def _slots(table: Table) -> np.ndarray:
    """A code that rows share when their labels should be alike: their place in the week or day."""
    kinds = _kinds_of_row(table)
    return kinds.get("hour", kinds.get("weekday", np.zeros(len(table))))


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


def _either(names: Sequence[str]) -> str:
    return " or ".join(filter(None, (", ".join(names[:-1]), names[-1])))
