"""One encoding, fitted on training rows and shared by every domain and by later files."""

import json

import numpy as np
import pandas as pd
import pytest

from ptotransfer import InputError
from ptotransfer.tables import encoding as encoding_module
from ptotransfer.tables.encoding import Encoding
from ptotransfer.tables.new_rows import read_new_rows
from support.tables import read, sales, write

FRAME = sales()


def as_table(folder, frame=FRAME, **options):
    path = write(folder, frame.to_csv(index=False), "train.csv")
    return read(path, labels="demand", domain="store", **options)


def test_features_against_pandas_with_later_rows_unseen(tmp_path):
    table, early = as_table(tmp_path), FRAME[FRAME.date < "2024-02-11"]
    encoding = Encoding.fit(table.select(stop="2024-02-11"))
    angle = 2 * np.pi * (FRAME.date.dt.day_of_year - 1) / 365.25
    expected = [
        pd.get_dummies(FRAME.date.dt.day_of_week),
        np.sin(angle),
        np.cos(angle),
        FRAME.on_offer,
        pd.get_dummies(FRAME.sky),
        (FRAME.temperature - early.temperature.mean()) / early.temperature.std(ddof=0),
    ]
    np.testing.assert_allclose(encoding.features(table), np.column_stack(expected))
    assert encoding.describe() == {
        "date": "weekday and season",
        "on_offer": "0/1 flag",
        "sky": "one-hot, 3 categories",
        "temperature": "standardised",
    }


def test_a_weekday_column_does_not_count_twice(tmp_path):
    frame = FRAME.assign(day=FRAME.date.dt.day_name(), country="DE")
    uses = Encoding.fit(as_table(tmp_path, frame)).describe()
    assert (uses["date"], uses["day"]) == ("season", "one-hot, 7 categories")
    assert uses["country"] == "constant, so not used"
    three_days = as_table(tmp_path, sales(3))  # each has its own sky, by chance
    assert "weekday" in Encoding.fit(three_days).describe()["date"]


def test_an_encoding_too_wide_names_the_column_to_drop(tmp_path, monkeypatch):
    monkeypatch.setattr(encoding_module, "MAX_ENCODED_VALUES", 1000)
    with pytest.raises(InputError, match=r"limit is 1,000.*--ignore date"):
        Encoding.fit(table := as_table(tmp_path)).check_fits(table)


def test_a_stored_encoding(tmp_path):
    encoding = Encoding.fit(as_table(tmp_path))
    stored = json.loads(json.dumps(encoding.to_dict()))
    assert Encoding.from_dict(stored) == encoding
    flat = {"kind": "number", "column": "x", "mean": 0, "scale": 0}
    for change, message in [
        ({"format": 3}, "Upgrade"),
        ({"layout": None}, "damaged"),
        ({"encoders": [flat]}, "damaged"),
        ({"encoders": stored["encoders"] * 2}, "damaged"),
    ]:
        with pytest.raises(InputError, match=message):
            Encoding.from_dict(stored | change)


def test_new_rows_are_matched_by_name_and_keep_their_keys(tmp_path):
    table = as_table(tmp_path)
    encoding, rows = Encoding.fit(table), [5, 2, 70]
    later = FRAME.iloc[rows, ::-1].drop(columns="demand").rename(columns=str.title)
    new = read_new_rows(write(tmp_path, later.to_csv(index=False, sep=";", decimal=",")), encoding)
    assert (encoding.features(new.table) == encoding.features(table)[rows]).all()
    assert new.keys.to_dict("list") == {
        "Store": ["007", "007", "Köln"],
        "Date": ["2024-02-06", "2024-02-03", "2024-02-08"],
    }


def test_a_long_tables_values_return_to_their_own_rows(tmp_path):
    frame = pd.concat([FRAME.assign(product=p, demand=FRAME.demand * p) for p in (2, 1)])
    frame = frame.sample(frac=1, random_state=0)
    table = as_table(tmp_path, frame, instance="date", item="product")
    new = read_new_rows(tmp_path / "train.csv", Encoding.fit(table))
    assert new.in_file_order(table.labels).ravel().tolist() == frame.demand.tolist()


def test_new_rows_keep_to_the_product_that_was_trained_on(tmp_path):
    frame = pd.concat([FRAME.assign(product=1), FRAME.assign(product=2)])
    encoding = Encoding.fit(as_table(tmp_path, frame, where="product=2"))
    new = read_new_rows(tmp_path / "train.csv", encoding)
    assert set(new.keys["product"]) == {"2"}
    assert "Kept 84 of 168 rows" in new.table.notes[0]


@pytest.mark.parametrize(
    ("later", "message"),
    [
        (FRAME.drop(columns="sky"), "lacks 'sky', which the model needs"),
        (FRAME.replace("rain", "hail"), "line 3, column 'sky': 'hail' was not in the training"),
        (FRAME.assign(temperature=None), "line 2, column 'temperature' has no value"),
    ],
)
def test_new_rows_that_the_model_cannot_read(tmp_path, later, message):
    encoding = Encoding.fit(as_table(tmp_path))
    with pytest.raises(InputError, match=message):
        read_new_rows(write(tmp_path, later.to_csv(index=False)), encoding)
