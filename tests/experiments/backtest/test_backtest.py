import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge

import ptotransfer as pto
from ptotransfer.experiments.backtest import jobs
from ptotransfer.experiments.backtest.plan import Plan
from support.commands import refusal, result, run
from support.shops import OFFICE, OPTIONS, SETTINGS, SHOPS, WEEKEND, disk_full_at, saved, shops
from support.tables import read

CUT = "2024-02-26"
PLAN = {"cut": CUT, "rows": 14, "history": 42, "horizon": 21, "targets": "007"}
STORED = Path(__file__).parents[2] / "stored" / "backtest"
STORES = SHOPS | {"mixed": (50, (WEEKEND + OFFICE) / 2)}
BACKTEST = f"backtest sales.csv {OPTIONS} --learner linear"


def history():
    """With no number to standardise, the encoding is the same whichever rows it is fitted on."""
    return shops(STORES, new=None).drop(columns="temperature")


def replay(frame, **changes):
    return pto.backtest(frame, **({"learner": "linear"} | SETTINGS | PLAN | changes))


def known_and_later(frame):
    """What the case may train on, and its test."""
    first = np.where(frame["store"] == "007", "2024-02-12", "2024-01-15").astype("datetime64[D]")
    later = frame.query(f"store == '007' and '{CUT}' <= date < '2024-03-18'")
    return frame[(frame["date"] >= first) & (frame["date"] < CUT)], later


def cost(demand, orders):
    short = np.asarray(demand) - np.asarray(orders)
    return np.maximum(4 * short, -short).mean()


def line(found, strategy):
    return found.cases.set_index("strategy").loc[strategy]


@pytest.fixture(scope="module")
def found():
    return replay(history())


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return saved(history(), tmp_path).parent


@pytest.mark.parametrize("learner", ["linear", "boosted"])
def test_labels_after_the_cut_and_hidden_ones_change_no_order(learner):
    frame = history()
    first = replay(frame, learner=learner)
    hidden = (frame["store"] == "007") & (frame["date"] < "2024-02-12")
    frame.loc[hidden | (frame["date"] < "2024-01-15") | (frame["date"] >= CUT), "demand"] *= 5
    second = replay(frame, learner=learner)
    np.testing.assert_equal(second.example.decisions, first.example.decisions)
    assert (second.cases["cost"] != first.cases["cost"]).all()


@pytest.mark.parametrize("learner", ["linear", "auto"])
def test_no_label_from_after_an_order_reaches_it(learner):
    frame = history()
    first = replay(frame, learner=learner, lead_time=3).example
    frame.loc[frame["date"] >= "2024-03-05", "demand"] *= 2
    second = replay(frame, learner=learner, lead_time=3).example
    assert first.dates[0] == np.datetime64("2024-02-28")  # ordered on the last day before the cut
    for name, orders in first.decisions.items():
        changed = first.dates[(orders != second.decisions[name]).ravel()]
        assert changed[0] >= np.datetime64("2024-03-08"), name
    changed = first.dates[(first.decisions["transfer"] != second.decisions["transfer"]).ravel()]
    assert changed[0] == np.datetime64("2024-03-08")


@pytest.mark.parametrize(("learner", "lead_time"), [("linear", None), ("linear", 1), ("auto", 1)])
def test_a_case_costs_what_transfer_and_predict_would_have(learner, lead_time):
    known, later = known_and_later(history())
    bundle = pto.transfer(known, target="007", learner=learner, **SETTINGS).bundle
    orders = bundle.predict(later, history=later if lead_time else None)["order"]
    ours = line(replay(history(), learner=learner, lead_time=lead_time), "transfer")
    assert ours["choice"] == bundle.strategy
    assert ours["cost"] == pytest.approx(cost(later["demand"], orders), rel=1e-4)


def test_the_seasonal_rule_and_its_units_are_a_spreadsheets(found):
    known, later = known_and_later(history())
    own = known[known["store"] == "007"].assign(day=lambda rows: rows["date"].dt.day_of_week)
    means = own.groupby("day")["demand"].mean()
    safety = (own["demand"] / own["day"].map(means)).quantile(0.8)
    short = later["demand"] - later["date"].dt.day_of_week.map(means) * safety
    expected = {
        "cost": cost(short, 0),
        "service_level": (short <= 0).mean(),
        "waste": (-short).clip(lower=0).mean(),
        "lost_sales": short.clip(lower=0).mean(),
    }
    assert line(found, "seasonal_rule")[[*expected]].to_dict() == pytest.approx(expected)


def test_single_sources_are_scored_against_the_truth(found):
    lines = found.cases.set_index("strategy")
    picks = ["ranked_source", "validated_source", "distance_source", "best_source"]
    assert set(lines.loc[picks, "choice"]) == {"big"}
    assert lines.loc[picks, "cost"].nunique() == 1
    assert lines.loc["random_source", "cost"] > 3 * lines.loc["best_source", "cost"]
    assert lines.loc["ranked_source", "spearman"] == pytest.approx(1)


def test_the_full_history_costs_what_the_target_alone_would_with_those_rows(found):
    whole = line(replay(history(), rows=42), "target_alone")
    assert line(found, "full_history")["cost"] == pytest.approx(whole["cost"], rel=1e-4)


def test_a_users_own_rule_learner_and_problem_run_but_are_not_stored(tmp_path):
    class Local(pto.TopK):
        pass

    def farthest(source, target, problem):
        return -float((source.labels[-14:] - target.labels[-1:]).abs().mean())

    own = {"by": farthest, "learner": Ridge(), "problem": Local(), "rows": 7}
    two = history().assign(other=lambda rows: rows["demand"].to_numpy()[::-1])
    ended = replay(two, labels=["demand", "other"], output=tmp_path, **own)
    assert "farthest" in ended.rules[0]
    assert np.isfinite(ended.cases["cost"]).all()
    assert not list(tmp_path.glob("store/*/*"))
    with pytest.raises(pto.InputError, match="only plain data"):
        replay(history(), learner=Ridge(), executor="ray")


def test_every_order_keeps_to_packs_and_to_the_days_capacity():
    frame = history().assign(capacity=lambda rows: np.where(rows["store"] == "big", 2000, 132))
    ended = replay(frame, problem=pto.Newsvendor(4, 1, pack=12), context="capacity")
    for orders in ended.example.decisions.values():
        assert (orders % 12 == 0).all()
        assert orders.max() == 132


def test_a_store_of_the_first_release_resumes_with_nothing_computed(tmp_path):
    shutil.copytree(STORED / "store", tmp_path / "store")
    plan = {"cut": "2024-02-12", "rows": [7, 14], "targets": "007", "learner": "linear"}
    ended = pto.backtest(STORED / "sales.csv", output=tmp_path, **plan, **SETTINGS)
    assert (ended.computed, ended.reused) == (0, 6)
    before = pd.read_csv(STORED / "cases.csv").set_index(["rows", "strategy"])["cost"]
    after = ended.cases.set_index(["rows", "strategy"])["cost"]
    pd.testing.assert_series_equal(after[before.index], before)


def test_the_command_writes_its_files_and_trains_each_source_once(here):
    content = result(f"{BACKTEST} --cut {CUT} --rows 7 14 --targets 007 big --report page.html")
    assert content["verdicts"][0] in Path("page.html").read_text(encoding="utf-8")
    assert json.loads(Path("backtest/summary.json").read_text(encoding="utf-8")) == content
    cases = pd.read_csv("backtest/cases.csv", dtype={"target": str})
    assert sorted(set(zip(cases["target"], cases["rows"], strict=True))) == [
        (name, rows) for name in ("007", "big") for rows in (7, 14)
    ]
    assert Path("backtest/cost.png").read_bytes().startswith(b"\x89PNG")
    assert len(list(Path("backtest/store/train_source").iterdir())) == len(STORES)
    assert "add --overwrite" in refusal(BACKTEST)

    earlier = {path: path.read_bytes() for path in Path("backtest").glob("*.*")}
    with disk_full_at(20_000):
        assert (
            "cost.png: File too large"
            in run(f"{BACKTEST} --cut {CUT} --rows 7 --targets 007 --overwrite").err
        )
    assert {path: path.read_bytes() for path in Path("backtest").glob("*.*")} == earlier


def test_an_interrupted_run_resumes_with_only_what_is_missing(here, monkeypatch):
    real, calls = jobs.select, []

    def interrupted_once(*arguments, **options):
        calls.append(None)
        if len(calls) == 2:
            raise KeyboardInterrupt
        return real(*arguments, **options)

    monkeypatch.setattr(jobs, "select", interrupted_once)
    assert run(f"{BACKTEST} --cut {CUT} --rows 7 --targets 007 big").status == 130
    assert not Path("backtest/summary.json").exists()
    ended = run(f"{BACKTEST} --cut {CUT} --rows 7 --targets 007 big")
    assert (ended.status, len(calls)) == (0, 3)
    for words in ("a random source", "With 7 instances, transfer", "Intervals need 5 targets"):
        assert words in ended.out


def test_changed_training_rows_are_not_served_from_the_store(found, tmp_path):
    frame = history()
    pd.testing.assert_frame_equal(replay(frame, output=tmp_path).cases, found.cases)
    frame.loc[(frame["store"] == "big") & (frame["date"] == "2024-02-20"), "demand"] *= 2
    again = replay(frame, output=tmp_path, overwrite=True)
    assert (again.computed, again.reused) == (2, len(STORES) - 1)


def test_defaults_come_from_the_table_and_left_out_targets_are_named(tmp_path):
    frame = shops(STORES, days=50, new_days=20).query("store != 'big' or date < '2024-02-05'")
    table = read(saved(frame, tmp_path), "demand", domain="store").chronological()
    plan = Plan().settled(table)
    assert (plan.cuts, plan.rows) == (("2024-02-10",), (7, 14, 28))
    targets, notes = plan.targets_at(table, plan.cuts[0])
    assert targets == ["mixed", "office"]
    assert "'007' (fewer than 28 instances before it)" in notes[0]
    assert "'big' (no instance after it)" in notes[1]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--cut 2030-01-01", "runs from 2024-01-01 to 2024-03-24"),
        ("--cut 26/02/2024", "Write it like"),
        ("--rows 3", "4 or more"),
        ("--lead-time 40", "no instance after it"),
        ("--report page.pdf", "end the name with .html"),
        ("--rows 99", "fewer than 99 instances"),
        ("--targets ofice", "Did you mean 'office'?"),
        ("--where store=big", "there is no source"),
    ],
)
def test_a_mistake_is_named_and_writes_nothing(here, options, words):
    assert words in refusal(f"{BACKTEST} {options}")
    assert [path.name for path in here.iterdir()] == ["sales.csv"]


def test_a_young_target_gets_the_sizes_that_it_has(here):
    saved(shops(new_days=40), here)
    found = result(f"backtest sales.csv {OPTIONS} --cut {CUT} --targets 007")
    assert found["settings"]["rows"] == [7]


def test_a_table_needs_dates_and_a_users_file_is_kept(here):
    (here / "cases.csv").write_text("mine")
    assert "cases.csv already exists" in refusal(f"{BACKTEST} --output .")
    saved(history().drop(columns="date"), here)
    assert "needs dates" in refusal(BACKTEST)


def test_zeros_before_opening_make_no_case_and_teach_nothing():
    frame = history()
    names = sorted({*STORES} - {"007"})
    opening = frame["store"].map({names[0]: "2024-02-01", names[1]: "2024-03-20"})
    closed = frame["date"] < pd.to_datetime(opening)
    padded, blank = (
        replay(table, targets=None, scale_labels=False)
        for table in (frame.assign(demand=frame["demand"].mask(closed, 0)), frame[~closed])
    )
    pd.testing.assert_frame_equal(padded.cases, blank.cases)
    assert f"{names[1]!r} (only labels of 0 before it, so not open yet)" in padded.notes[0]
