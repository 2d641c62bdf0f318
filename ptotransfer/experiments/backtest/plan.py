"""Which cases a backtest holds, and the rows that each may see."""

from dataclasses import dataclass, replace
from datetime import datetime
from typing import Self

import numpy as np

from ptotransfer.adaptation.preparation import FEWEST_SOURCE_ROWS
from ptotransfer.adaptation.selection import FOLDS
from ptotransfer.errors import InputError, check_count
from ptotransfer.tables.dates import day
from ptotransfer.tables.names import listing
from ptotransfer.tables.table import Table

DEFAULT_ROWS = (7, 14, 28, 56)
_SHARE_BEFORE_CUT = 0.8


@dataclass(frozen=True, kw_only=True)
class Plan:
    """The settings of a backtest. Each is also a flag.

    Attributes:
        cuts: The first dates of the tests. By default, the date four fifths through the table.
        rows: How many of its last instances before the cut a target keeps. By default, those of
            `DEFAULT_ROWS` that two domains, and one of any named targets, have.
        history: The days before a cut that are used. By default, all.
        horizon: The days from a cut that are tested. By default, all.
        targets: The domains that play the target. By default, all.
        scale_labels: Divide each domain's labels by their mean over the rows that it may see.
        by: The ranking rule.
        seed: Fixes every sample.
    """

    cuts: tuple[str, ...] = ()
    rows: tuple[int, ...] = ()
    history: int | None = None
    horizon: int | None = None
    targets: tuple[str, ...] = ()
    scale_labels: bool = False
    by: str = "auto"
    seed: int = 0

    def settled(self, table: Table) -> Self:
        """The plan with its defaults filled in from the table, and each value once, in order."""
        if table.dates is None:
            raise InputError(
                "A backtest needs dates, such as 2024-03-01, 2024-W13 or 2024-03, in one column. "
                "Name it with --date."
            )
        dates = np.unique(table.dates)
        cuts = sorted(set(map(_date, self.cuts))) or [dates[int(_SHARE_BEFORE_CUT * len(dates))]]
        for cut in cuts:
            if not dates[0] < cut <= dates[-1]:
                raise InputError(
                    f"The table runs from {day(dates[0])} to {day(dates[-1])}, so the cut "
                    f"{day(cut)} has no rows on one side. Choose a --cut between them."
                )
        plan = replace(self, cuts=tuple(map(day, cuts)))
        targets = dict.fromkeys(table.find_domain(name, "target") for name in self.targets)
        past = plan.before(table, plan.cuts[0])
        most = np.sort(np.bincount(past.domain.values, minlength=2))[-2]
        if targets:
            held = past.rows_by_domain()
            most = min(most, max(len(held.get(name, ())) for name in targets))
        fitting = [count for count in DEFAULT_ROWS if count <= most] or [FOLDS]
        rows = {check_count(count, "Each of --rows", minimum=FOLDS) for count in self.rows}
        return replace(plan, rows=tuple(sorted(rows) or fitting), targets=tuple(targets))

    def before(self, table: Table, cut: str) -> Table:
        """The rows that training may see."""
        return table.select(start=_shifted(cut, self.history, -1), stop=cut)

    def after(self, table: Table, cut: str) -> Table:
        """The rows that only scoring sees."""
        return table.select(start=cut, stop=_shifted(cut, self.horizon, 1))

    def targets_at(self, table: Table, cut: str) -> tuple[list[str], list[str]]:
        """The domains that can play the target at every size, and notes on those that cannot."""
        past, future = self.before(table, cut).by_domain(), set(self.after(table, cut).domains)
        if sum(len(part) >= FEWEST_SOURCE_ROWS for part in past.values()) < 2:
            raise InputError(
                f"Fewer than two domains have rows before the cut {cut}, so there is no source. "
                "Name the column of domains with --domain, or choose a later --cut."
            )
        by_fault: dict[str, list[str]] = {}
        for name in self.targets or table.domains:
            by_fault.setdefault(self._fault(past.get(name), name in future), []).append(name)
        targets = by_fault.pop("", [])
        faults = [f"{listing(names, 20)} ({fault})" for fault, names in by_fault.items()]
        if not targets:
            raise InputError(
                f"No domain can play the target at the cut {cut}: {'; '.join(faults)}. "
                "Choose another --cut, fewer --rows, or a longer --history or --horizon."
            )
        return targets, [f"Not a target at the cut {cut}: {fault}." for fault in faults]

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
        raise InputError(f"--cut {text!r} is not a date. Write it like 2024-03-01.") from None


def _shifted(cut: str, days: int | None, sign: int) -> np.datetime64 | None:
    """No bound where the days are not given, or reach past every date."""
    if days is None or days > 366 * 10_000:
        return None
    return np.datetime64(cut) + np.timedelta64(sign * days, "D")
