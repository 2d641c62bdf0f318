"""Which cases a backtest holds, and the rows that each may see."""

from dataclasses import dataclass, replace
from datetime import datetime
from typing import NamedTuple, Self

import numpy as np

from ptotransfer.adaptation.selection import FOLDS
from ptotransfer.adaptation.sources import FEWEST_SOURCE_ROWS
from ptotransfer.adaptation.table_library import in_periods
from ptotransfer.errors import InputError, check_count, option
from ptotransfer.tables.dates import day
from ptotransfer.tables.names import listing
from ptotransfer.tables.screening import screen, screen_sources
from ptotransfer.tables.table import Table

DEFAULT_ROWS = (7, 14, 28, 56)
_SHARE_BEFORE_CUT = 0.8
_UNOPENED = "only labels of 0 before it, so not open yet"


class Case(NamedTuple):
    """A domain that plays the target with its last ``rows`` instances before the ``cut``."""

    cut: str
    target: str
    rows: int

    def __str__(self) -> str:
        return f"target {self.target!r} with {self.rows} rows before {self.cut}"

    def kept(self, past: Table) -> Table:
        """Those instances, less the slips and the days before opening that `transfer` drops."""
        places = past.rows(self.target)
        own = past.take(places[-self.rows :])
        keep = screen(own, past.take(np.delete(np.arange(len(past)), places))).keep
        return own.take(keep) if keep.sum() >= FOLDS else own


@dataclass(frozen=True, kw_only=True)
class Plan:
    """The cases of a backtest.

    Attributes:
        cuts: The first dates of the tests. By default, the date four fifths through the table.
        rows: How many of its last instances before the cut a target keeps. By default, those of
            `DEFAULT_ROWS` that two domains, and one of any named targets, have.
        history: The days before a cut that are used. By default, all.
        horizon: The days from a cut that are tested. By default, all.
        targets: The domains that play the target. By default, all.
        scale_labels: Divide each domain's labels by their mean over the rows that it may see.
        lead_time: Each decision knows the labels up to so many periods before it. By default, it
            knows none from after the cut.
    """

    cuts: tuple[str, ...] = ()
    rows: tuple[int, ...] = ()
    history: int | None = None
    horizon: int | None = None
    targets: tuple[str, ...] = ()
    scale_labels: bool = False
    lead_time: int | None = None

    def settled(self, table: Table) -> Self:
        """The plan with its defaults filled in from the table, and each value once, in order."""
        if table.dates is None:
            raise InputError(
                "A backtest needs dates, such as 2024-03-01, 2024-W13 or 2024-03, in one column.",
                argument="date",
                remedy=f"Name it with {option('date')}.",
            )
        for name in ("history", "horizon"):
            if (days := getattr(self, name)) is not None:
                check_count(days, option(name))
        if self.lead_time is not None and not in_periods(table.select(table.domains[:1])):
            raise InputError(
                f"{option('lead_time')} needs evenly spaced dates, and one instance a date.",
                argument="lead_time",
                remedy=f"Leave it out, or say what one row covers with {option('spacing')}.",
            )
        dates = np.unique(table.dates)
        cuts = sorted(set(map(_date, self.cuts))) or [dates[int(_SHARE_BEFORE_CUT * len(dates))]]
        for cut in cuts:
            if not dates[0] < cut <= dates[-1]:
                raise InputError(
                    f"The table runs from {day(dates[0])} to {day(dates[-1])}, so the cut "
                    f"{day(cut)} has no rows on one side.",
                    argument="cut",
                    remedy=f"Choose a {option('cut')} between them.",
                )
        plan = replace(self, cuts=tuple(map(day, cuts)))
        targets = dict.fromkeys(table.find_domain(name, "target") for name in self.targets)
        past = plan.before(table, plan.cuts[0])
        most = np.sort(np.bincount(past.domain.values, minlength=2))[-2]
        if targets:
            held = past.rows_by_domain()
            most = min(most, max(len(held.get(name, ())) for name in targets))
        fitting = [count for count in DEFAULT_ROWS if count <= most] or [FOLDS]
        rows = {check_count(n, f"Each of {option('rows')}", minimum=FOLDS) for n in self.rows}
        return replace(plan, rows=tuple(sorted(rows) or fitting), targets=tuple(targets))

    def before(self, table: Table, cut: str) -> Table:
        """The rows that training may see. No later row has a say in when a domain opened."""
        return self._screened_before(table, cut)[0]

    def _screened_before(self, table: Table, cut: str) -> tuple[Table, set[str], tuple[str, ...]]:
        """Those rows, the domains that had not opened by the cut, and notes on what is left out."""
        earlier = table.select(stop=cut)
        keep, notes = screen_sources(earlier)
        opened = earlier.take(keep)
        unopened = {*earlier.domains} - {*opened.domains}
        return opened.select(start=_shifted(cut, self.history, -1)), unopened, notes

    def after(self, table: Table, cut: str) -> Table:
        """The rows that no training sees."""
        return table.select(start=cut, stop=_shifted(cut, self.horizon, 1))

    def tested(self, table: Table, cut: str) -> Table:
        """Those of them that are scored.

        With a lead time, the first few were ordered before the cut, and so before the last
        training labels were known.
        """
        after, spacing = self.after(table, cut), table.layout.spacing
        if self.lead_time is None or spacing is None or table.dates is None:
            return after
        last = table.dates[table.dates < np.datetime64(cut)].max()
        return after.select(start=spacing.shift(last, self.lead_time).max())

    def targets_at(self, table: Table, cut: str) -> tuple[list[str], list[str]]:
        """The domains that can play the target at every size, and notes on those that cannot."""
        before, unopened, notes = self._screened_before(table, cut)
        past, future = before.by_domain(), set(self.tested(table, cut).domains)
        if sum(len(part) >= FEWEST_SOURCE_ROWS for part in past.values()) < 2:
            raise InputError(
                f"Fewer than two domains have rows before the cut {cut}, so there is no source.",
                remedy=f"Name the column of domains with {option('domain')}, or choose a later "
                f"{option('cut')}.",
            )
        by_fault: dict[str, list[str]] = {}
        for name in self.targets or table.domains:
            fault = _UNOPENED if name in unopened else self._fault(past.get(name), name in future)
            by_fault.setdefault(fault, []).append(name)
        targets = by_fault.pop("", [])
        faults = [f"{listing(names, 20)} ({fault})" for fault, names in by_fault.items()]
        if not targets:
            raise InputError(
                f"No domain can play the target at the cut {cut}: {'; '.join(faults)}.",
                remedy=f"Choose another {option('cut')}, fewer {option('rows')}, or a longer "
                f"{option('history')} or {option('horizon')}.",
            )
        said = [f"Not a target at the cut {cut}: {fault}." for fault in faults]
        return targets, [*said, *(f"Before {cut}: {note}" for note in notes)]

    def _fault(self, past: Table | None, tested: bool) -> str:
        if past is None or len(past) < max(self.rows):
            return f"fewer than {max(self.rows):,} instances before it"
        if self.scale_labels and not past.labels[-min(self.rows) :].any():
            return f"only labels of 0 in the last {min(self.rows):,} instances, so no scale"
        return "" if tested else "no instance after it"


def _date(text: str) -> np.datetime64:
    try:
        return np.datetime64(datetime.fromisoformat(text).replace(tzinfo=None), "s")
    except ValueError:
        fault = f"{option('cut', text)} is not a date."
        raise InputError(fault, argument="cut", remedy="Write it like 2024-03-01.") from None


def _shifted(cut: str, days: int | None, sign: int) -> np.datetime64 | None:
    """No bound where the days are not given, or reach past every date."""
    if days is None or days > 366 * 10_000:
        return None
    return np.datetime64(cut) + np.timedelta64(sign * days, "D")
