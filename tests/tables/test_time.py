"""Spacing, time zones, missing periods, wide tables, the calendar and the history."""

import numpy as np
import pandas as pd
import pytest

from ptotransfer import InputError
from ptotransfer.tables.encoding import Encoding
from ptotransfer.tables.new_rows import calendar_rows, read_history, read_new_rows
from ptotransfer.tables.spacing import Spacing
from ptotransfer.tables.spec import FileOptions
from support.tables import assert_holds, column, read_sales, sales, write

FRAME = sales(28)
PLAIN = FRAME[["date", "store", "demand"]]
MONDAYS = FRAME.date.dt.day_of_week == 0


def fitted(frame=PLAIN, **options):
    return Encoding.from_dict(Encoding.fit(read_sales(frame, **options)).to_dict())


def in_utc(dates, zone="Europe/Berlin"):
    return dates.dt.tz_localize(zone).dt.tz_convert("UTC").dt.strftime("%Y-%m-%dT%H:%M:%SZ")


@pytest.mark.parametrize(
    ("frequency", "name"),
    [
        *{"15min": "15 minutes", "h": "hour", "D": "day", "W-MON": "week"}.items(),
        *{"28D": "4 weeks", "MS": "month", "ME": "month", "QS": "quarter"}.items(),
    ],
)
def test_spacing_against_pandas(frequency, name):
    dates = pd.date_range("2023-11-06", periods=40, freq=frequency).to_numpy("datetime64[s]")
    spacing = Spacing.of(np.delete(dates, [3, 4, 11, 20, 21, 22]))
    assert (str(spacing), spacing) == (name, Spacing.parse(name))
    assert spacing.periods(dates, dates[0]).tolist() == list(range(40))
    assert (spacing.shift(dates[2], np.arange(-2, 38)) == dates).all()


def test_working_days_are_daily_and_random_moments_have_no_spacing():
    assert str(Spacing.of(pd.bdate_range("2024-01-01", periods=30).to_numpy())) == "day"
    seconds = np.random.default_rng(0).integers(0, 10**6, 100)
    assert Spacing.of(seconds.astype("datetime64[s]")) is None


def test_a_weekly_target_among_daily_sources_needs_a_word():
    frame = FRAME[(FRAME.store != "17") | MONDAYS]
    both = "store '17' has one every week, and store '007' one every day.*--spacing day"
    with pytest.raises(InputError, match=both):
        read_sales(frame)
    assert_holds(read_sales(frame, spacing="day"), frame)
    with pytest.raises(InputError, match="--spacing week does not fit store '007'"):
        read_sales(frame, spacing="week")


def test_sparse_daily_rows_are_daily():
    frame = FRAME[(FRAME.store != "17") | FRAME.date.dt.day.isin([2, 4, 8])]
    assert str(read_sales(frame).layout.spacing) == "day"
    a_month_apart = pd.DataFrame({"date": ["2024-01-05", "2024-02-05"], "store": "x", "demand": 1})
    assert str(read_sales([PLAIN, a_month_apart]).layout.spacing) == "day"


def test_new_rows_at_another_spacing():
    with pytest.raises(InputError, match=r"a row every day, .* trained on one every week"):
        read_new_rows(PLAIN[:7], fitted(PLAIN[MONDAYS]))
    hours = pd.DataFrame({"date": pd.date_range("2024-03-01", periods=5, freq="h")})
    with pytest.raises(InputError, match=r"a row every hour, .* trained on one every day"):
        read_new_rows(hours, fitted())
    (note,) = read_new_rows(
        PLAIN[MONDAYS], fitted(), targets=["007", "17", "NA", "Köln"]
    ).table.notes
    assert "Each row is taken as one day" in note
    assert read_new_rows(PLAIN.iloc[[0, 1, 4, 9]], fitted()).table.notes == ()
    with pytest.raises(InputError, match="a row every week"):
        read_history(PLAIN[MONDAYS], fitted())
    assert len(read_history(PLAIN[MONDAYS], fitted(PLAIN[MONDAYS], spacing="day"))) == 16


def test_local_midnights_saved_as_utc_in_one_domain():
    frame = FRAME.assign(date=FRAME.date.astype(str).mask(FRAME.store == "17", in_utc(FRAME.date)))
    with pytest.raises(InputError, match=r"2024-01-31T23:00:00 .*row 28\) is in UTC.*--timezone"):
        read_sales(frame)
    assert_holds(read_sales(frame, timezone="Europe/Berlin"), FRAME)
    with pytest.raises(InputError, match="Write it like Europe/Berlin"):
        read_sales(frame, timezone="berlin")


def test_local_midnights_saved_as_utc_in_new_rows():
    days = pd.Series(pd.date_range("2024-03-29", periods=5))  # The clocks change on the third.
    for stamps in (in_utc(days), pd.to_datetime(in_utc(days))):
        later, berlin = pd.DataFrame({"date": stamps}), FileOptions(timezone="Europe/Berlin")
        with pytest.raises(InputError, match=r"trained on local time.*--timezone"):
            read_new_rows(later, fitted())
        assert (read_new_rows(later, fitted(), file=berlin).table.dates == days).all()
        assert (read_new_rows(later, fitted(timezone="Europe/Berlin")).table.dates == days).all()
    (note,) = read_new_rows(later.assign(date=stamps.dt.tz_localize(None)), fitted()).table.notes
    assert "counts as the day before" in note


def test_a_model_trained_on_utc_takes_no_local_dates():
    frame = PLAIN.assign(date=in_utc(PLAIN.date))
    assert "may count as the wrong day" in read_sales(frame).notes[0]
    with pytest.raises(InputError, match="trained on UTC stamps"):
        read_new_rows(PLAIN[:3], fitted(frame))


def test_stamps_that_move_no_day_pass_in_silence():
    for dates in (in_utc(FRAME.date, "UTC"), FRAME.date.astype(str) + "T00:00:00+01:00"):
        frame = FRAME.assign(date=FRAME.date.astype(str).mask(FRAME.store == "17", dates))
        assert_holds(table := read_sales(frame), FRAME)
        assert table.notes == ()


def by_key(table):
    names = np.array(table.domain.levels)[table.domain.values]
    return np.lexsort([table.dates, names])


def test_missing_days_are_counted_or_filled():
    gone = FRAME.index.isin([3, 4, 40, 27])  # The last is the end of a series that pauses.
    (note,) = read_sales(FRAME[~gone]).notes
    assert note.startswith("3 periods have no row, such as 2024-02-04 for store '007'")
    assert "--fill-missing 0" in note
    table = read_sales(FRAME[~gone], fill_missing=0)
    assert_holds(
        table.take(by_key(table)),
        FRAME.assign(demand=FRAME.demand.mask(gone, 0)).sort_values(["store", "date"]),
    )
    assert "Missing rows count as 0: 4 in all" in table.notes[0]


def test_a_closed_weekday_is_not_missing_and_a_closed_store_is_not_filled():
    frame = PLAIN[
        (PLAIN.date.dt.day_of_week != 6) & ((PLAIN.store != "NA") | (PLAIN.date.dt.day < 8))
    ]
    assert read_sales(frame).notes == ()
    sizes = {n: len(t) for n, t in read_sales(frame, fill_missing=0).by_domain().items()}
    assert sizes == {"007": 28, "17": 28, "NA": 7, "Köln": 28}


def test_a_long_table_gains_its_unsold_items():
    whole = pd.concat([PLAIN.assign(product="a", price=1), PLAIN.assign(product="b", price=2)])
    sold = np.random.default_rng(0).random(len(whole)) > 0.3
    sold |= (whole["product"] == "a") & whole.date.dt.day.isin([1, 28])
    sold &= (whole["product"] == "a") | (whole.store != "NA")
    roles = {"instance": "date", "item": "product"}
    with pytest.raises(InputError, match="--fill-missing 0"):
        read_sales(whole[sold], **roles)
    table = read_sales(whole[sold], **roles, fill_missing=0)
    expected = read_sales(whole.assign(demand=whole.demand * sold), **roles)
    assert (table.labels[by_key(table)] == expected.labels[by_key(expected)]).all()
    assert column(table, "price") == [[1, 2]] * len(table)


def test_filling_past_the_limit_is_refused():
    stamps = pd.to_datetime(["1700-01-01 00:00", "2024-01-01 00:00", "2024-01-01 00:01"])
    with pytest.raises(InputError, match="past the limit of 10,000,000 rows"):
        read_sales(pd.DataFrame({"date": stamps, "store": 1, "demand": 1}), fill_missing=0)


@pytest.mark.parametrize("form", ["frame", "csv", "xlsx"])
def test_a_wide_table_is_the_long_one(tmp_path, form):
    long = PLAIN.drop([28, 29, 60])
    wide = long.pivot(index="store", columns="date", values="demand").loc[list(long.store.unique())]
    data = wide.assign(Total=wide.sum(axis=1))
    if form == "csv":
        named = wide.rename(columns=lambda date: f"{date:%d.%m.%Y}").assign(Total=data["Total"])
        data = write(tmp_path, named.to_csv(sep=";", decimal=","))
    elif form == "xlsx":
        data.to_excel(data := tmp_path / "t.xlsx")
    with pytest.raises(InputError, match=r"but one for each date\. Pass --wide"):
        read_sales(data)
    table = read_sales(data, wide=True)
    assert table.labels.ravel().tolist() == long.demand.tolist()
    assert (table.dates == long.date.to_numpy()).all()
    assert [each.name for each in table.columns] == ["date"]
    assert "'Total' is left out" in table.notes[0]
    assert table.notes[1].startswith("1 period has no row")
    history = read_history(data, Encoding.fit(table), targets=["17"])
    assert history.labels.ravel().tolist() == long.demand[long.store == "17"].tolist()


def test_mistakes_in_a_wide_table(tmp_path):
    with pytest.raises(InputError, match="is headed by a date"):
        read_sales(PLAIN, wide=True)
    with pytest.raises(InputError, match=r"header, cell 2: .*--date-format"):
        read_sales(write(tmp_path, "store,01/02/2024,02/02/2024\na,1,2\n"), wide=True)
    with pytest.raises(InputError, match=r"line 3, column 'demand': 'x' is not a number"):
        read_sales(write(tmp_path, "store,2024-01,2024-02\na,1,2\nb,3,x\n"), wide=True)


@pytest.mark.parametrize("corner", ["shop", ""])
def test_dates_mark_the_header_of_a_wide_table_that_lacks_the_named_columns(tmp_path, corner):
    path = write(tmp_path, f"{corner},2024-01,2024-02,2024-03\na,1,2,3\nb,4,n/a,6\n")
    with pytest.raises(InputError, match="Unknown column 'store'"):
        read_sales(path, wide=True)
    with pytest.raises(InputError, match="Pass --wide"):
        read_sales(path)


def test_the_calendar_gives_the_rows_that_a_file_would():
    frame = pd.concat([PLAIN.assign(product=name) for name in ("a", "b/c")])
    for options, target in [
        ({"where": "product=a"}, "17"),
        ({"domain": "store,product"}, '17/"b/c"'),
        ({"instance": "date", "item": "product"}, "17"),
    ]:
        encoding = fitted(frame, **options)
        new = calendar_rows(encoding, {target: "2024-02-20"}, 3)
        same = read_sales(frame, **options).select(target, start="2024-02-21", stop="2024-02-24")
        assert (encoding.features(new.table) == encoding.features(same)).all()
        assert list(new.keys["date"].unique()) == ["2024-02-21", "2024-02-22", "2024-02-23"]
        assert list(new.by_target) == [target]
    with pytest.raises(
        InputError, match=r"needs 'on_offer', 'sky', 'temperature'.*--features date"
    ):
        calendar_rows(fitted(FRAME), {"17": "2024-02-20"}, 3)
    with pytest.raises(InputError, match="past the limit of 10,000"):
        calendar_rows(encoding, {"17": "2024-02-20"}, 10**9)


def test_the_history_is_read_as_the_training_table_was():
    frame = pd.concat([FRAME.assign(product=1, out=FRAME.on_offer), FRAME.assign(product=2, out=0)])
    encoding = fitted(frame, where="product=1", sold_out="out", clip_negative=True)
    frame["demand"] = frame.demand.mask(frame.date > "2024-02-25").mask(
        frame.date == "2024-02-01", -1
    )
    own = frame.query("product == 1 and store == 'Köln'").dropna()
    history = read_history(frame.replace("Köln", "KÖLN"), encoding, targets=["Köln", "Bonn"])
    assert history.domains == ("Köln",)
    assert history.labels.ravel().tolist() == own.demand.clip(lower=0).tolist()
    assert history.sold_out.ravel().tolist() == (own.out == 1).tolist()
    assert len(read_history(frame, encoding, targets=["17"], others=True).domains) == 4
    assert read_history(own.drop(columns="store"), encoding, targets=["17"]).domains == ("17",)
    later = read_history(frame, encoding, unlabeled=True, where=["store=17"])
    assert later.has_labels.tolist() == [True] * 25 + [False] * 3
    assert not read_history(frame.drop(columns="demand"), encoding, unlabeled=True).has_labels.any()
    with pytest.raises(InputError, match=r"no row of store 'Bonn' with .* It holds .*'Köln'"):
        read_history(frame, encoding, targets=["Bonn"])
    with pytest.raises(InputError, match="lacks 'demand'"):
        read_history(frame.drop(columns="demand"), encoding)


def test_a_history_is_filled_in_before_a_targets_first_sale_and_after_its_last():
    encoding, since = fitted(fill_missing=0), np.datetime64("2024-02-20")
    sparse = PLAIN[(PLAIN.store != "17") | PLAIN.date.between("2024-02-23", "2024-02-24")]
    history = read_history(sparse, encoding, targets=["17"], since=since).chronological()
    assert (history.dates == pd.date_range("2024-02-20", "2024-02-28")).all()
    assert np.flatnonzero(history.labels).tolist() == [3, 4]
    later = read_history(sparse[sparse.date > "2024-02-21"], encoding, targets=["17"], since=since)
    assert later.dates.min() == np.datetime64("2024-02-22")


def test_a_history_that_does_not_say_whose_it_is_is_named():
    parts = [PLAIN[:-1], PLAIN[-1:].drop(columns="store")]
    (note,) = read_history(parts, fitted(), targets=["Köln"]).notes
    assert note == "Not used, for want of the column 'store': 'DataFrame 2'."
