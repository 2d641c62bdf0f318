import numpy as np
import pandas as pd
import pytest

import ptotransfer as pto
from ptotransfer.datasets import homes
from ptotransfer.resources import shipped


def test_the_table_has_every_hour_of_every_home_and_the_originals_first_values():
    table = homes.homes_table()
    assert len(table.drop_duplicates(["home", "date", "hour"])) == len(table) == 17 * 364 * 24
    first = table.iloc[0]
    assert (first["load"], first["temperature"], first["price"]) == (0.851, 20.1, 0.22)
    assert first["date"] == pd.Timestamp("2016-08-01")
    assert table.groupby("hour")["solar"].mean().idxmax() in (11, 12)
    assert "MIT License" in shipped("data", "homes.LICENSE").read_text()


def test_the_faulty_homes_are_those_that_read_zero_half_of_the_time():
    zeros = {home: (homes.home_days(home)["load"] < 0.01).mean() for home in homes.HOMES}
    assert tuple(home for home, share in zeros.items() if share > 0.4) == homes.FAULTY_HOMES


def test_splits_are_the_days_around_the_cut():
    data = pto.HomesDataModule(home=3, cut="2017-01-09", train_size=5, val_size=2, test_size=3)
    loads = homes.homes_table().query("home == 3").pivot(index="date", columns="hour")["load"]
    for split, first, days in (("train", 2, 5), ("val", 7, 2), ("test", 9, 3)):
        dates = pd.date_range(f"2017-01-{first:02}", periods=days)
        assert list(pd.to_datetime(data.row_keys(split)["date"])) == list(dates)
        np.testing.assert_allclose(data.instances(split).labels, loads.loc[dates], rtol=1e-6)
        assert data.instances(split).features[:, 0].tolist() == list(dates.day_of_week >= 5)


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"home": 18}, "no home 18"), ({"test_size": 92}, "Move the cut"), ({"cut": "May"}, "a date")],
)
def test_days_that_do_not_exist_are_refused(settings, message):
    with pytest.raises(pto.InputError, match=message):
        pto.HomesDataModule(**settings)
