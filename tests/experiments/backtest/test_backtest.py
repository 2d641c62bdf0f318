import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import spearmanr

import ptotransfer as pto
from ptotransfer.experiments.backtest import jobs
from ptotransfer.experiments.backtest.plan import Plan
from ptotransfer.experiments.backtest.run import Case, backtest
from ptotransfer.jobs.job import digest
from support.commands import refusal, result, run
from support.shops import OFFICE, OPTIONS, SETTINGS, SHOPS, WEEKEND, disk_full_at, saved, shops
from support.tables import read

CUT = "2024-02-26"
PLAN = Plan(cuts=(CUT,), rows=(14,), history=42, horizon=21, targets=("007",), scale_labels=True)
CASE = Case(CUT, "007", 14)
STORES = SHOPS | {"mixed": (50, (WEEKEND + OFFICE) / 2)}
BACKTEST = f"backtest sales.csv {OPTIONS} --cut {CUT} --rows 7"


def history():
    """With no number to standardise, the encoding is the same whichever rows it is fitted on."""
    return shops(STORES, new=None).drop(columns="temperature")


def replay(frame, folder, store=None):
    table = read(saved(frame, folder), "demand", domain="store", date_parts="weekday")
    return backtest(table, SETTINGS["problem"], PLAN, store)


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    return replay(history(), tmp_path_factory.mktemp("backtest"))


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return saved(history(), tmp_path).parent


def test_rows_after_the_cut_change_no_choice_and_no_model(tmp_path):
    frame = shops(STORES, new=None)
    first = replay(frame, tmp_path)
    later = frame["date"] >= CUT
    frame.loc[later, ["demand", "temperature"]] = (
        frame.loc[later, ["demand", "temperature"]].values[::-1] * 3
    )
    frame.loc[later, "sky"] = "snow"
    second = replay(frame, tmp_path)
    assert digest(second.trained[CASE]) == digest(first.trained[CASE])
    assert (second.cases["cost"] != first.cases["cost"]).all()


def test_the_targets_hidden_labels_and_older_rows_change_no_model(found, tmp_path):
    frame = history()
    hidden = (frame["store"] == "007") & (frame["date"] < "2024-02-12")
    frame.loc[hidden | (frame["date"] < "2024-01-15"), "demand"] *= 5
    assert digest(replay(frame, tmp_path).trained[CASE]) == digest(found.trained[CASE])


def test_a_case_costs_what_transfer_and_predict_would_have(found, tmp_path):
    frame = history()
    first = np.where(frame["store"] == "007", "2024-02-12", "2024-01-15").astype("datetime64[D]")
    known = saved(frame[(frame["date"] >= first) & (frame["date"] < CUT)], tmp_path)
    bundle = pto.transfer(known, target="007", **SETTINGS).bundle
    later = frame.query(f"store == '007' and '{CUT}' <= date < '2024-03-18'")
    short = later["demand"].to_numpy() - bundle.predict(saved(later, tmp_path))["order"].to_numpy()
    line = found.cases.set_index("strategy").loc["transfer"]
    assert line["choice"] == bundle.strategy
    assert line["cost"] == pytest.approx(np.maximum(4 * short, -short).mean(), rel=1e-4)


def test_single_sources_are_scored_against_the_truth(found):
    lines = found.cases.set_index("strategy")
    picks = ["ranked_source", "validated_source", "distance_source", "best_source"]
    assert set(lines.loc[picks, "choice"]) == {"big"}
    assert lines.loc[picks, "cost"].nunique() == 1
    assert lines.loc["random_source", "cost"] > 3 * lines.loc["best_source", "cost"]
    scores = found.trained[CASE]["picks"]["ranked_source"]["scores"]  # big, mixed, office
    assert lines.loc["ranked_source", "spearman"] == pytest.approx(spearmanr(scores, [1, 2, 3])[0])


def test_the_full_history_costs_what_its_own_model_would(found, tmp_path):
    frame = history().query("store in ('007', 'big')")
    known = saved(frame.query(f"'2024-01-15' <= date < '{CUT}'"), tmp_path)
    done = pto.transfer(known, target="007", **SETTINGS)
    alone = replace(done.bundle, coefficients=done.selection.models["target_alone"].coefficients)
    later = frame.query(f"store == '007' and '{CUT}' <= date < '2024-03-18'")
    short = later["demand"].to_numpy() - alone.predict(saved(later, tmp_path))["order"].to_numpy()
    cost = found.cases.set_index("strategy").loc["full_history", "cost"]
    assert cost == pytest.approx(np.maximum(4 * short, -short).mean(), rel=1e-4)


def test_the_command_writes_its_files_and_trains_each_source_once(here):
    content = result(f"{BACKTEST} --rows 7 14 --targets 007 big")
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
        assert "cost.png: File too large" in run(f"{BACKTEST} --targets 007 --overwrite").err
    assert {path: path.read_bytes() for path in Path("backtest").glob("*.*")} == earlier


def test_an_interrupted_run_resumes_with_only_what_is_missing(here, monkeypatch):
    real, calls = jobs.select, []

    def interrupted_once(*arguments, **options):
        calls.append(None)
        if len(calls) == 2:
            raise KeyboardInterrupt
        return real(*arguments, **options)

    monkeypatch.setattr(jobs, "select", interrupted_once)
    assert run(f"{BACKTEST} --targets 007 big").status == 130
    assert not Path("backtest/summary.json").exists()
    ended = run(f"{BACKTEST} --targets 007 big")
    assert (ended.status, len(calls)) == (0, 3)
    for words in ("a random source", "With 7 instances, transfer", "Intervals need 5 targets"):
        assert words in ended.out


def test_changed_training_rows_are_not_served_from_the_store(found, tmp_path):
    store, frame = tmp_path / "store", history()
    pd.testing.assert_frame_equal(replay(frame, tmp_path, store).cases, found.cases)
    frame.loc[(frame["store"] == "big") & (frame["date"] == "2024-02-20"), "demand"] *= 2
    assert digest(replay(frame, tmp_path, store).trained[CASE]) != digest(found.trained[CASE])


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
