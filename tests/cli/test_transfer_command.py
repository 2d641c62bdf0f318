"""`transfer` and `predict --bundle`, from a table to decisions."""

import numpy as np
import pandas as pd
import pytest

from ptotransfer.datasets.bakery import bakery_table
from support.commands import refusal, result, run
from support.shops import OPTIONS, WEEKEND, disk_full_at, expected, saved, shops

TRANSFER = f"transfer sales.csv {OPTIONS} --target 007"


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def decisions(frame, folder, options=""):
    saved(frame, folder, "new.csv")
    return pd.DataFrame(result(f"predict new.csv --bundle bundle.json {options}")["decisions"])


def items(names, days, seed=0):
    """A long table in which every store's profit is the same function of an item's price."""
    index = pd.MultiIndex.from_product(
        [names, range(days), list("abc")], names=["store", "day", "item"]
    )
    frame = index.to_frame(index=False)
    frame["price"] = np.random.default_rng(seed).uniform(1, 9, len(frame)).round(2)
    return frame.assign(profit=frame["price"] + 4 * (frame["item"] == "b"))


def test_orders_are_in_the_targets_units_and_near_the_best_possible(tmp_path):
    saved(shops(), tmp_path)
    found = result(TRANSFER)
    assert (found["target"], found["rows"], found["bundle"]) == ("007", 28, "bundle.json")
    assert found["check"] == {"rows": 7, "start": "2024-03-18"}
    assert [line["source"] for line in found["ranking"]] == ["big", "office"]
    dates = pd.date_range("2024-03-25", periods=7)
    week = pd.DataFrame({"date": dates, "temperature": 2.0, "sky": "rain"})
    best = expected(100, WEEKEND, dates, 2.0) + 5 * 0.8416
    assert decisions(week, tmp_path)["order"].tolist() == pytest.approx(best, abs=5)


def test_the_text_compares_the_strategies_and_names_the_next_step(tmp_path):
    saved(shops(), tmp_path)
    out = run(TRANSFER).out
    for words in ("target alone", "pooled", "latest 7", "* Chosen", "--bundle bundle.json"):
        assert words in out


def test_a_product_never_sold_and_a_short_history_are_named(tmp_path):
    frame = shops(days=28, new="office", new_days=8)
    frame = frame.assign(cake=frame["demand"] * (frame["store"] != "office"))
    saved(frame, tmp_path)
    few, unsold = result(f"transfer sales.csv {OPTIONS} --labels cake --target office")["notes"]
    assert "rough costs" in few
    assert "'cake' is always 0 in store 'office'" in unsold
    assert "add --overwrite" in refusal(TRANSFER)
    week = frame.query("store == 'office'")
    shouted = week.assign(store="OFFICE", sky=week["sky"].str.upper())
    assert decisions(shouted, tmp_path)["order_cake"].equals(
        decisions(week, tmp_path)["order_cake"]
    )


def test_several_label_columns_give_an_order_each(tmp_path):
    frame = shops().assign(buns=lambda table: 3 * table["demand"])
    saved(frame, tmp_path)
    result(f"{TRANSFER} --labels buns")
    found = decisions(frame.tail(3), tmp_path)
    assert list(found) == ["date", "store", "order_demand", "order_buns"]
    assert found["order_buns"].tolist() == pytest.approx(3 * found["order_demand"], rel=1e-4)


@pytest.mark.parametrize("named", ["--item item", ""])
def test_top_k_marks_the_best_rows_of_a_long_table(tmp_path, named):
    saved(items(["north", "south"], 12), tmp_path)
    options = f"--domain store --labels profit --instance day {named} --problem TopK"
    assert result(f"transfer sales.csv {options} --target south")["check"]["start"] is None
    new = items(["south"], 5, seed=1).sample(frac=1, random_state=0)
    best = new["profit"] == new.groupby("day")["profit"].transform("max")
    assert decisions(new, tmp_path)["chosen"].tolist() == best.astype(int).tolist()


def test_inventory_orders_follow_the_probabilities(tmp_path):
    busy = np.resize([0, 1], 24)
    frame = pd.DataFrame(
        {"site": np.repeat(["a", "b"], 12), "busy": busy, "p1": 1 - busy, "p9": busy}
    )
    saved(frame, tmp_path)
    problem = (
        "--problem Inventory --problem.demands 1,9 --problem.c0 1 --problem.q0 0 --problem.cb 30"
    )
    result(f"transfer sales.csv --domain site --labels p1 p9 --target b {problem}")
    assert decisions(frame.tail(2), tmp_path)["order"].tolist() == [1, 9]


def test_a_users_own_problem_must_be_named_again(tmp_path):
    frame, own = shops(days=28, new_days=8), "--problem support.shops.Packs --problem.size 10"
    saved(frame, tmp_path)
    result(f"transfer sales.csv --domain store --labels demand --target 007 {own}")
    assert refusal("predict sales.csv --bundle bundle.json").endswith(own)
    assert set(decisions(frame.tail(8), tmp_path, own)["decision"] % 10) == {0}


def test_sources_that_all_start_after_the_target_still_serve(tmp_path):
    frame = shops(days=28)
    frame.loc[frame["store"] == "007", "date"] -= pd.Timedelta(days=364)
    saved(frame, tmp_path)
    assert result(TRANSFER)["ranking"][0]["source"] == "big"


@pytest.mark.parametrize(
    ("frame", "options", "words"),
    [
        (shops(), "--like 007", "a target is not a source"),
        (shops(), "--learner boost", "Did you mean 'boosted'?"),
        (shops().query("store == '007'"), "", "no source"),
        (shops().assign(demand=lambda t: t["demand"].where(t["store"] != "007")), "", "no labels"),
        (shops().assign(demand=lambda t: t["demand"] * (t["store"] != "007")), "", "is 0"),
        (shops().replace({"store": {"007": "0071"}}), "", "Did you mean '0071'?"),
        (shops(), "--by distanse", "Did you mean 'distance'?"),
        (shops(), "--output sales.csv --overwrite", "is the table being read"),
    ],
)
def test_a_mistake_is_named_and_writes_nothing(tmp_path, frame, options, words):
    before = saved(frame, tmp_path).read_bytes()
    ended = run(f"{TRANSFER} {options}")
    assert (ended.status, ended.out) == (2, "")
    assert words in ended.err.splitlines()[-1]
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [before]


def test_a_full_disk_leaves_the_earlier_bundle(tmp_path):
    saved(shops(days=28), tmp_path)
    result(TRANSFER)
    earlier = (tmp_path / "bundle.json").read_bytes()
    with disk_full_at(500):
        ended = run(f"{TRANSFER} --overwrite")
    assert (ended.status, ended.out) == (2, "")
    assert "bundle.json: File too large" in ended.err
    assert (tmp_path / "bundle.json").read_bytes() == earlier
    assert sorted(path.name for path in tmp_path.iterdir()) == ["bundle.json", "sales.csv"]


def test_the_example_hides_the_new_stores_past_and_future():
    assert result("example")["rows"] == {"sales.csv": 117_792, "next_week.csv": 21}
    sales, week = pd.read_csv("sales.csv"), pd.read_csv("next_week.csv")
    real = bakery_table().query("store == 17 and '2019-02-01' <= date < '2019-03-01'")
    assert sales.query("store == 17")["demand"].tolist() == real["demand"].tolist()
    assert sales["date"].max() < week["date"].min()
    assert "demand" not in week
    assert "already exists" in refusal("example")


@pytest.mark.parametrize("command", ["transfer", "predict --bundle b", "backtest", "example"])
def test_help_has_an_example(command):
    ended = run(f"{command} --help")
    assert ended.status == 0
    assert f"example:\n  ptotransfer {command.split()[0]}" in ended.out


@pytest.mark.parametrize("condition", ["product=buns", "product!=rolls"])
def test_a_filter_on_dates_keeps_the_models_own_product(tmp_path, condition):
    frame = shops(days=28)
    saved(pd.concat([frame.assign(product="rolls"), frame.assign(product="buns")]), tmp_path)
    result(f"{TRANSFER} --where {condition}")
    found = result("predict sales.csv --bundle bundle.json --where date=2024-01-28")["decisions"]
    assert [(row["store"], row["product"]) for row in found] == [("007", "buns")]


def test_every_target_is_kept_and_one_that_fails_is_warned_of(tmp_path):
    saved(shops(days=28), tmp_path)
    ended = run(f"{TRANSFER} --target office,ofice --report page.html")
    assert ended.status == 0
    assert "There is no model for 'ofice'" in ended.err
    assert "Over the 2 targets" in ended.out
    assert "Store office" in (tmp_path / "page.html").read_text("utf-8")
    found = decisions(shops(days=35).query("date >= '2024-02-04'"), tmp_path, "--explain")
    assert found["store"].tolist() == ["office", "007"]
    assert list(found)[2:] == ["order", "expected", "low", "high"]
