"""`example --new`, which cuts several stores."""

import pandas as pd

from support.commands import refusal, result


def test_ten_new_stores_have_four_weeks_and_a_week_to_order_for(tmp_path):
    assert "at most 20" in refusal(f"example {tmp_path} --new 21")
    result(f"example {tmp_path} --new 10")
    first = pd.read_csv(tmp_path / "sales.csv").groupby("store")["date"].min()
    week = pd.read_csv(tmp_path / "next_week.csv")
    assert set(first.index[first == "2019-02-01"]) == set(week["store"]) >= {17}
    assert len(week) == 10 * 3 * 7
