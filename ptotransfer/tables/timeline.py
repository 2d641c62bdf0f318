"""Checks that a table's dates mean one thing throughout, and with the table that trained a model.

Two faults give plausible and wrong orders: rows that cover periods of different lengths, and local
midnights saved as UTC, which fall on the day before.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from ptotransfer.errors import InputError, option
from ptotransfer.tables.columns import DOMAIN, FILE, OFFSET, locate
from ptotransfer.tables.dates import day
from ptotransfer.tables.spacing import Spacing
from ptotransfer.tables.table import Layout

_BY_CHANCE = 0.05
"""Gaps that a sparse series would show this often do not prove another spacing."""


class _Stamps:
    """The rows' dates, and which of them are in UTC, or have a time other than midnight."""

    def __init__(self, rows: pd.DataFrame, layout: Layout) -> None:
        self.rows, self.dates = rows, rows[layout.date].to_numpy()
        self.hours = (self.dates - self.dates.astype("datetime64[D]")) / np.timedelta64(1, "h")
        # In a domain that also has other offsets, +00:00 is local time in winter.
        seasonal = rows[DOMAIN].isin(rows[DOMAIN][rows[OFFSET].abs() > 0].unique())
        self.utc = ((rows[OFFSET] == 0) & ~seasonal).to_numpy()
        self.local, self.timed = ~self.utc & ~np.isnat(self.dates), self.hours > 0
        self.utc_times = self.utc & self.timed

    def first(self, among: np.ndarray) -> str:
        return f"{day(self.dates[among.argmax()])} ({locate(self.rows, among)})"

    def refusal(self, beside: str) -> InputError:
        remedy = f"So that days line up, name the local zone, as in {_a_zone()}."
        fault = f"{self.first(self.utc_times)} is in UTC, but {beside} local time."
        return InputError(fault, argument="timezone", remedy=remedy)

    def notes(self, *, daily: bool, among_dates: bool) -> list[str]:
        if daily and self.utc_times.any():
            return [
                f"{self.first(self.utc_times)} is in UTC. If it stands for a local midnight, it "
                f"may count as the wrong day: name the local zone, as in {_a_zone()}."
            ]
        if among_dates and (evening := self.hours >= 12).any():
            return [
                f"{self.first(evening)} has a time of day, which other rows or the training rows "
                "lack. If it is a local midnight that was saved as UTC, it counts as the day "
                "before: write the local date."
            ]
        return []


def settle_timeline(rows: pd.DataFrame, layout: Layout, notes: list[str]) -> Layout:
    """A training table's layout with its spacing and its kind of stamps."""
    if layout.date not in rows:
        return layout
    stamps, found, stated = _Stamps(rows, layout), _spacings(rows, layout), layout.spacing
    if stamps.utc_times.any() and stamps.local.any():
        raise stamps.refusal(f"{stamps.first(stamps.local)} is in")
    finest, spacing = next(((name, each) for name, each, _ in found), ("", None))
    if spacing and stated and spacing.seconds < stated.seconds:
        fault = f"{option('spacing', str(stated))} does not fit {finest}, which has a row every "
        remedy = "Add its rows up to that period first."
        raise InputError(f"{fault}{spacing}.", argument="spacing", remedy=remedy)
    if spacing and not stated and (sparser := _clearly_sparser(found, spacing)):
        raise InputError(
            f"The rows differ in spacing: {sparser[0]} has one every {sparser[1]}, and {finest} "
            f"one every {spacing}.",
            argument="spacing",
            remedy=f"Give every domain the same period. If each row of {sparser[0]} does cover one "
            f"{spacing}, as when it opens on Mondays only, pass {option('spacing', str(spacing))}.",
        )
    spacing = stated or spacing
    if spacing and spacing.unit != "second":
        notes += stamps.notes(daily=True, among_dates=not stamps.timed.all())
    kind = "utc" if stamps.utc_times.any() else "times" if stamps.timed.any() else "dates"
    return replace(layout, stamps=kind, spacing=spacing, stated_spacing=stated is not None)


def check_timeline(
    rows: pd.DataFrame, layout: Layout, timezone: str | None, notes: list[str]
) -> None:
    """Refuse later rows whose dates mean something else than in training; warn where they may.

    Rows that are further apart may be some of the days, such as Mondays. If they have labels, those
    may be sums, so they are refused unless the training table's spacing was stated.
    """
    if layout.date not in rows:
        return
    stamps, trained = _Stamps(rows, layout), layout.spacing
    if layout.stamps == "utc" and timezone != "UTC" and stamps.local.any():
        raise InputError(
            f"{stamps.first(stamps.local)} is in local time, but the model was trained on UTC "
            "stamps.",
            argument="timezone",
            remedy=f"Train again with the local zone, as in {_a_zone()}; or, if these stamps are "
            f"UTC too, pass {option('timezone', 'UTC')}.",
        )
    if layout.stamps in ("dates", "times") and stamps.utc_times.any():
        raise stamps.refusal("the model was trained on")
    notes += stamps.notes(daily=layout.stamps is None, among_dates=layout.stamps == "dates")
    if trained is None or not (found := _spacings(rows, layout)):
        return
    finer = found[0][1].seconds < trained.seconds
    if not (odd := found[0][:2] if finer else _clearly_sparser(found, trained)):
        return
    both = f"{odd[0]} has a row every {odd[1]}, and the model was trained on one every {trained}"
    if finer:
        fault = f"{both}, so each row would stand for a whole {trained}."
        remedy = f"Give one row every {trained}, or train on rows like these."
    elif layout.labels[0] in rows and not layout.stated_spacing:
        fault, remedy = f"{both}.", f"Give one row every {trained}. If each row does cover one, "
        remedy += f"train again with {option('spacing', str(trained))}."
    else:
        notes.append(f"{both}. Each row is taken as one {trained}, and no more.")
        return
    place = rows[FILE].iloc[0].rpartition(", ")[0]
    raise InputError(fault, place=place, argument="spacing", remedy=remedy)


def _spacings(rows: pd.DataFrame, layout: Layout) -> list[tuple[str, Spacing, int]]:
    """Each domain that shows a spacing, that spacing, and the number of gaps; the finest first."""
    dates, found = rows[layout.date].to_numpy(), []
    for name, own in rows.groupby(DOMAIN, observed=True).indices.items():
        distinct = np.unique(dates[own][~np.isnat(dates[own])])
        if spacing := Spacing.of(distinct):
            found.append((layout.describe_domain(name), spacing, len(distinct) - 1))
    return sorted(found, key=lambda each: each[1].seconds)


def _clearly_sparser(
    found: list[tuple[str, Spacing, int]], usual: Spacing
) -> tuple[str, Spacing] | None:
    """The first domain whose gaps are too regular for rows that are merely missing."""
    others = [each for each in found if each[1] != usual]
    for name, spacing, gaps in others:
        if gaps > 1 and len(others) * (usual.seconds / spacing.seconds) ** gaps < _BY_CHANCE:
            return name, spacing
    return None


def _a_zone() -> str:
    return option("timezone", "Europe/Berlin")
