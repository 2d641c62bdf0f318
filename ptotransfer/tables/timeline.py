"""Checks that a table's dates mean one thing throughout, and with the table that trained a model.

Two faults give plausible and wrong orders: rows that cover periods of different lengths, and local
midnights saved as UTC, which fall on the day before.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from ptotransfer.errors import InputError, option
from ptotransfer.tables.assembly import FileRows
from ptotransfer.tables.dates import day
from ptotransfer.tables.names import quoted
from ptotransfer.tables.spacing import Spacing
from ptotransfer.tables.table import Layout

_BY_CHANCE = 0.05
"""Gaps that a sparse series would show this often do not prove another spacing."""


def settle_timeline(rows: FileRows, layout: Layout) -> tuple[Layout, list[str]]:
    """A training table's layout with its spacing and its kind of stamps, and any warnings."""
    if rows.date is None:
        return layout, []
    utc, timed = _stamps(rows)
    if (utc & timed).any() and (local := ~utc & ~rows.date.missing()).any():
        raise InputError(
            f"{_stamp(rows, utc & timed)} is in UTC, but {_stamp(rows, local)} is in local time.",
            argument="timezone",
            remedy=f"So that days line up, name the local zone, as in {_a_zone()}.",
        )
    stamps = "utc" if (utc & timed).any() else "times" if timed.any() else "dates"
    found, stated = _spacings(rows), layout.spacing
    for name, (spacing, _) in found.items():
        if stated and spacing.seconds < stated.seconds:
            raise InputError(
                f"{option('spacing', str(stated))} does not fit {name}, which has a row every "
                f"{spacing}.",
                argument="spacing",
                remedy="Add its rows up to that period first.",
            )
    common = stated or _common_spacing(found)
    layout = replace(layout, stamps=stamps, spacing=common, stated_spacing=stated is not None)
    daily = layout.spacing is not None and layout.spacing.unit != "second"
    return layout, _time_of_day_notes(rows, daily and stamps != "dates" and not timed.all(), daily)


def check_timeline(
    rows: FileRows, layout: Layout, timezone: str | None, *, observed: bool = False
) -> list[str]:
    """Refuse later rows whose dates mean something else than in training; warn where they may.

    Rows that are further apart may be some of the days, such as Mondays. If they are `observed`,
    their labels may be sums, so they are refused unless the training table's spacing was stated.
    """
    if rows.date is None:
        return []
    utc, timed = _stamps(rows)
    if layout.stamps == "utc" and timezone != "UTC" and not utc.all():
        raise InputError(
            f"{_stamp(rows, ~utc)} is in local time, but the model was trained on UTC stamps.",
            argument="timezone",
            remedy=f"Train again with the local zone, as in {_a_zone()}; or, if these stamps are "
            f"UTC too, pass {option('timezone', 'UTC')}.",
        )
    if layout.stamps in ("dates", "times") and (utc & timed).any():
        raise InputError(
            f"{_stamp(rows, utc & timed)} is in UTC, but the model was trained on local time.",
            argument="timezone",
            remedy=f"So that days line up, name the local zone, as in {_a_zone()}.",
        )
    trained = layout.spacing
    notes = _time_of_day_notes(rows, layout.stamps == "dates", daily=layout.stamps is None)
    if trained is None:
        return notes
    found = {name: each for name, each in _spacings(rows).items() if each[0] != trained}
    for name, (spacing, gaps) in sorted(found.items(), key=lambda each: each[1][0].seconds):
        both = f"{name} has a row every {spacing}, and the model was trained on one every {trained}"
        if spacing.seconds < trained.seconds:
            raise InputError(
                f"{both}, so each row would stand for a whole {trained}.",
                place=rows.origins.files[0][0],
                argument="spacing",
                remedy=f"Give one row every {trained}, or train on rows like these.",
            )
        if _unlikely(spacing, trained, gaps, among=len(found)):
            if observed and not layout.stated_spacing:
                raise InputError(
                    f"{both}.",
                    place=rows.origins.files[0][0],
                    argument="spacing",
                    remedy=f"Give one row every {trained}. If each row does cover one, train "
                    f"again with {option('spacing', str(trained))}.",
                )
            return [*notes, f"{both}. Each row is taken as one {trained}, and no more."]
    return notes


def _common_spacing(found: dict[str, tuple[Spacing, int]]) -> Spacing | None:
    """The shortest spacing of any domain, provided that no other domain clearly has its own."""
    if not found:
        return None
    finest = min(found, key=lambda name: found[name][0].seconds)
    spacing = found[finest][0]
    others = {name: each for name, each in found.items() if each[0] != spacing}
    for name, (other, gaps) in others.items():
        if _unlikely(other, spacing, gaps, among=len(others)):
            raise InputError(
                f"The rows differ in spacing: {name} has one every {other}, and {finest} one every "
                f"{spacing}.",
                argument="spacing",
                remedy=f"Give every domain the same period. If each row of {name} does cover one "
                f"{spacing}, as when it opens on Mondays only, pass "
                f"{option('spacing', str(spacing))}.",
            )
    return spacing


def _unlikely(longer: Spacing, shorter: Spacing, gaps: int, among: int = 1) -> bool:
    """Whether so many gaps are too regular for rows that are merely missing."""
    return bool(among * (shorter.seconds / longer.seconds) ** gaps < _BY_CHANCE)


def _spacings(rows: FileRows) -> dict[str, tuple[Spacing, int]]:
    """The spacing of each domain that shows one, and the number of gaps that show it."""
    assert rows.date is not None
    known = ~rows.date.missing() & ~rows.domain.missing()
    dates, found = rows.date.values[known], {}
    for code, own in pd.Series(dates).groupby(rows.domain.values[known]).indices.items():
        distinct = np.unique(dates[own])
        if spacing := Spacing.of(distinct):
            name = f"{rows.domain.name} {quoted(rows.domain.levels[code])}"
            found[name] = spacing, len(distinct) - 1
    return found


def _stamps(rows: FileRows) -> tuple[np.ndarray, np.ndarray]:
    """Which rows are stamped in UTC, and which have a time other than midnight."""
    assert rows.date is not None
    dates, offsets = rows.date.values, rows.date.offsets
    timed = dates > dates.astype("datetime64[D]")
    if offsets is None:
        return np.zeros(len(dates), dtype=bool), timed
    # In a domain that also has other offsets, +00:00 is local time in winter.
    seasonal = np.isin(rows.domain.values, rows.domain.values[np.abs(offsets) > 0])
    return (offsets == 0) & ~seasonal, timed


def _time_of_day_notes(rows: FileRows, among_dates: bool, daily: bool) -> list[str]:
    utc, timed = _stamps(rows)
    if daily and (utc & timed).any():
        return [
            f"{_stamp(rows, utc & timed)} is in UTC. If it stands for a local midnight, it may "
            f"count as the wrong day: name the local zone, as in {_a_zone()}."
        ]
    assert rows.date is not None
    hours = (rows.date.values - rows.date.values.astype("datetime64[D]")) / np.timedelta64(1, "h")
    if among_dates and (evening := timed & (hours >= 12)).any():
        return [
            f"{_stamp(rows, evening)} has a time of day, which other rows or the training rows "
            "lack. If it is a local midnight that was saved as UTC, it counts as the day before: "
            "write the local date."
        ]
    return []


def _stamp(rows: FileRows, among: np.ndarray) -> str:
    assert rows.date is not None
    first = int(among.argmax())
    return f"{day(rows.date.values[first])} ({rows.origins.locate(first)})"


def _a_zone() -> str:
    return option("timezone", "Europe/Berlin")
