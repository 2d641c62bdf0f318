"""Slips, zeros before opening and unseen days among a target's few rows."""

import numpy as np
import pandas as pd
import pytest

from ptotransfer.tables.encoding import Encoding
from ptotransfer.tables.new_rows import read_new_rows
from ptotransfer.tables.screening import (
    opened_since,
    screen,
    screen_sources,
    seen_values,
    stray_rows,
)
from support.tables import read_sales

DATES = pd.date_range("2024-01-01", periods=28)
WEEK = np.resize([100.0, 100, 100, 100, 120, 200, 60], 28) + np.arange(28) % 5


def store(demand, name="new", dates=DATES):
    return read_sales(pd.DataFrame({"date": dates, "store": name, "demand": demand}))


@pytest.mark.parametrize("slip", [500, 1500, 3000])
def test_one_mistyped_friday_is_named(slip):
    demand = np.where(np.arange(28) == 11, slip, WEEK)
    found = screen(store(demand), store(WEEK, "old"))
    assert np.flatnonzero(~found.keep).tolist() == [11]
    assert f"row 11: {slip} on 2024-01-12" in found.notes[0]
    assert np.flatnonzero(stray_rows(demand)).tolist() == ([11] if slip > 600 else [])


def test_real_peaks_are_kept():
    market = WEEK * np.where(DATES.day_of_week == 5, 6, 1)
    assert screen(store(market)).keep.all()
    promoted = np.where(np.arange(28) == 11, 1500, WEEK)
    sources = store(np.where(np.arange(28) % 9 == 0, 2000, WEEK), "old")
    assert screen(store(promoted), sources).keep.all()


def test_ordinary_demand_loses_almost_no_row():
    rng = np.random.default_rng(0)
    draws = [WEEK * rng.lognormal(0, 0.3, 28) for _ in range(30)]
    draws += [rng.poisson(0.4, 28) for _ in range(30)]
    stores = store(np.concatenate(draws), np.arange(60).repeat(28), np.tile(DATES, 60)).by_domain()
    assert sum(not screen(own).keep.all() for own in stores.values()) <= 1


def test_zeros_before_opening():
    demand = np.where(np.arange(28) < 6, 0, WEEK)
    found = screen(store(demand[::-1], dates=DATES[::-1]))
    assert np.flatnonzero(~found.keep).tolist() == list(range(22, 28))
    assert "first 6 rows of store 'new' are all 0" in found.notes[0]
    assert "opened on 2024-01-07" in found.notes[0]
    assert screen(store(demand), store(np.arange(28) % 4 == 0, "old")).keep.all()


def test_a_weekday_that_was_never_seen():
    open_ = DATES.day_of_week != 6
    own = store(WEEK[open_], dates=DATES[open_])
    (note,) = screen(own).notes
    assert "no row of store 'new' on Sunday" in note
    assert screen(store(WEEK[:2], dates=DATES[:2])).notes == ()  # the other days have not come yet
    seen, week = {"new": seen_values(own)}, pd.DataFrame({"date": DATES[:7]})
    (note,) = read_new_rows(week, Encoding.fit(own), targets=["new"], seen=seen).table.notes
    assert "row 6: the training rows of store 'new' had no weekday 'Sunday'" in note
    assert read_new_rows(week[:6], Encoding.fit(own), targets=["new"], seen=seen).table.notes == ()


@pytest.mark.parametrize(("older", "new"), [(WEEK, ["padded"]), (np.arange(28) % 9 == 0, [])])
def test_leading_zeros_make_a_domain_new_only_where_zeros_are_rare(older, new):
    demands = {"old": older * 1.0, "padded": np.where(np.arange(28) < 8, 0, WEEK)}
    frames = (pd.DataFrame({"date": DATES, "store": n, "demand": d}) for n, d in demands.items())
    table = read_sales(pd.concat(frames, ignore_index=True))
    assert opened_since(table, "2024-01-05") == new
    assert opened_since(table, "2024-01-15") == []


def stores(demands):
    count, days = np.shape(demands)
    dates = np.tile(pd.date_range("2024-01-01", periods=days), count)
    return store(np.ravel(demands) * 1.0, np.arange(count).repeat(days), dates)


def test_sources_lose_their_zeros_before_opening_and_targets_all_rows():
    padded = np.where(np.arange(28) < 8, 0, WEEK)
    found = screen_sources(stores([WEEK, padded, 0 * WEEK, padded]), ["3"])
    assert found.keep.reshape(4, 28).sum(axis=1).tolist() == [28, 20, 0, 0]
    assert "36 in all, of store '1', '2'." in found.notes[0]


def test_intermittent_sources_keep_their_zeros():
    rng = np.random.default_rng(0)
    table = stores(rng.poisson(rng.uniform(0.1, 1, (300, 1)), (300, 100)))
    assert screen_sources(table).keep.all()


@pytest.mark.parametrize("count", [1, 20])
@pytest.mark.parametrize(
    ("days", "zeros", "words"),
    [(56, 0, None), (57, 1, "from 2024-02-25 to 2024-02-26"), (59, 1, "on 2024-02-28")],
)
def test_zeros_on_the_last_dates_are_named_unless_they_are_a_closing_day(count, days, zeros, words):
    demand = np.resize([100, 100, 100, 100, 120, 200, 0], days) * (np.arange(days) < days - zeros)
    notes = stores([demand] * count).notes
    assert [words in note for note in notes] == ([True] if words else [])


def test_intermittent_demand_may_end_in_zeros():
    assert stores([np.resize([1, 0, 0, 0, 0], 60)] * 3).notes == ()


def test_an_x_marks_only_a_sold_out_row():
    frame = pd.DataFrame({"date": DATES, "store": "a", "demand": WEEK})
    frame = frame.assign(out=["x", "", "X", "nein"] * 7, kind=["x", "y"] * 14)
    table = read_sales(frame, sold_out="out")
    assert table.sold_out.ravel().tolist() == [True, False] * 14
    assert ("x", "y") in [column.levels for column in table.columns]
