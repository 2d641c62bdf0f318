"""`drift` on tables and files, for a bundle and for checkpoints."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from matplotlib.image import imread

import ptotransfer as pto
from support.commands import refusal, result, run
from support.fitting import quiet_trainer

PROBLEM = pto.Newsvendor(4, 1)
ROLES = {"domain": "store", "labels": "demand", "features": ["sun", "moon"]}
DRIFT = "drift sales.csv --bundle bundle.json"


def sales():
    """Three stores, for 32 weeks. In the last two, store b sells half as much again."""
    random, dates = np.random.default_rng(0), pd.date_range("2024-01-01", periods=224)
    table = pd.DataFrame({"store": np.repeat([*"abc"], 224), "date": np.tile(dates, 3)})
    table[["sun", "moon"]] = random.normal(size=(len(table), 2)).round(2)
    level = table["store"].map({"a": 1, "b": 2, "c": 3})
    level *= np.where((table["store"] == "b") & (table["date"] >= dates[-14]), 1.5, 1)
    noise = random.normal(size=len(table))
    return table.assign(demand=(level * (50 + 5 * table["sun"] + noise)).round(1))


def regret(rows, orders):
    short = rows["demand"].to_numpy() - np.ravel(orders)
    return np.maximum(4 * short, -short).mean()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, table = tmp_path_factory.mktemp("drift"), sales()
    table.to_csv(folder / "sales.csv", index=False)
    early = table[table["date"] < "2024-01-29"]
    settings = {"problem": PROBLEM, "learner": "linear", "scale_labels": True}
    pto.transfer(early, **ROLES, target=["a", "b"], **settings).bundle.save(folder / "bundle.json")
    return folder


@pytest.fixture(autouse=True)
def _beside_the_files(folder, tmp_path, monkeypatch):
    shutil.copytree(folder, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


def test_a_scheduler_gets_exit_3_the_json_and_the_picture():
    ended = run(f"{DRIFT} --window 14 --fail-on-alarm --output drift.json --plot drift.png")
    assert ended.status == 3
    assert "Retrain." in ended.out
    assert "It rose most in store 'b'." in " ".join(ended.out.split())
    found = json.loads(Path("drift.json").read_text())
    assert found == result(f"{DRIFT} --window 14")
    assert found["reference"][0]["start"] == "2024-01-29"  # the first day after training
    assert (found["windows"][0]["start"], found["windows"][-1]["shift"]) == ("2024-05-06", "labels")
    assert imread("drift.png").std() > 0.05
    assert run(f"{DRIFT} --window 14 --fail-on-alarm --target a").status == 0


@pytest.mark.parametrize("history", [None, "sales.csv"])
def test_regret_is_that_of_the_orders_that_predict_gives(history):
    table, bundle = sales(), pto.Bundle.load("bundle.json")
    last = pto.drift(table, bundle=bundle, history=history, window=14).windows[-1]
    rows = table[(table["date"] >= last.start) & (table["store"] != "c")]
    assert last.regret == pytest.approx(
        regret(rows, bundle.predict(rows, history=history)["order"])
    )


def test_later_rows_without_labels_against_a_reference_file():
    table = sales()
    later = table[table["date"] >= "2024-07-29"].drop(columns="demand")
    later.assign(sun=later["sun"] + 4).query("store == 'a'").to_csv("new.csv", index=False)
    table[table["date"] < "2024-07-01"].to_csv("old.csv", index=False)
    found = result("drift new.csv --reference old.csv --bundle bundle.json")
    (window,) = found["windows"]
    assert (window["alarm"], window["test"], window["regret"]) == (True, "decisions", None)
    (sun,) = window["columns"]
    assert (sun["column"], sun["mean"]) == ("sun", pytest.approx(later["sun"][:14].mean() + 4))
    assert "Left out store 'b'" in found["notes"][0]


def test_a_reference_that_needs_the_training_rows_says_so():
    found = result(f"{DRIFT} --where date<2024-03-01")
    assert found["windows"][0]["start"] == "2024-01-29"
    assert "trained on the reference's rows up to 2024-01-28" in found["notes"][0]


@pytest.mark.parametrize("model", ["bundle", "checkpoint"])
def test_zeros_from_before_opening_give_what_no_rows_give(model):
    table, store = sales(), sales()["store"] == "b"
    closed = store & (table["date"] < "2024-06-03")
    padded = table.assign(demand=table["demand"].mask(closed, 0))
    if model == "bundle":
        slip = store & (table["date"] == "2024-06-12")
        padded["demand"], closed = padded["demand"].mask(slip, 9999), closed | slip
        early = padded[padded["date"] < "2024-07-29"]
        given = {
            "bundle": pto.transfer(
                early, **ROLES, target="b", problem=PROBLEM, learner="linear"
            ).bundle
        }
    else:
        trained(pto.TableDataModule("sales.csv", **ROLES, select="b"))
        given = {"checkpoint": "model.ckpt", "target": "b"}
    with pytest.warns(UserWarning, match=f"{closed.sum()} rows of store 'b' are zeros from before"):
        found = pto.drift(padded, **given, window=7)
    assert found == pto.drift(table[~closed], **given, window=7)
    assert found.alarm or model == "checkpoint"


@pytest.mark.parametrize(
    ("season", "rise", "shift"), [(1, 1, "none"), (1, 1.3, "labels"), (0, 1, "decisions")]
)
def test_the_calendar_moving_on_is_no_fault_of_a_column(season, rise, shift):
    dates = pd.date_range("2023-01-01", "2024-10-14")
    wave = 10 * np.cos(2 * np.pi * dates.dayofyear / 365.25)
    noise = np.random.default_rng(0).normal(size=(2, len(dates)))
    rows = [pd.DataFrame({"date": dates, "demand": 100 + wave + each}) for each in noise]
    table = pd.concat([rows[0].assign(store="a"), rows[1].assign(store="b")], ignore_index=True)
    roles = {"domain": "store", "labels": "demand", "target": "b", "learner": "linear"}
    bundle = pto.transfer(table[table["date"] < "2024-05-01"], **roles, problem=PROBLEM).bundle
    later = table["date"] >= "2024-10-01"
    table.loc[later, "demand"] = rise * (table["demand"] - (1 - season) * 8)
    report = pto.drift(table, bundle=bundle, since="2024-10-01", window=14)
    (last,) = report.windows
    assert last.decision_shift > 1
    assert (last.shift, last.columns, last.new_dates) == (shift, (), True)
    assert ("with the calendar" in " ".join(str(report).split())) == (shift == "decisions")


def test_a_category_that_moves_a_little_is_moved_back_a_little():
    table = sales().query("store == 'a'")
    sky = np.resize(["fair", "rain"], 224)
    sky[-28::8] = "rain"  # in place of 4 fair days, and so 1 in 7 of the last window's
    table = table.assign(sky=sky, demand=np.where(sky == "fair", 100, 50) + table["moon"])
    both = pd.concat([table, table.assign(store="b")])[["store", "date", "sky", "demand"]]
    roles = {"domain": "store", "labels": "demand", "features": ["sky"], "target": "a"}
    early = both[both["date"] < "2024-02-26"]
    bundle = pto.transfer(early, **roles, problem=PROBLEM, learner="linear").bundle
    (moved,) = pto.drift(both, bundle=bundle, since="2024-07-15", window=28).windows[-1].columns
    assert moved.effect == pytest.approx(50 / 7, rel=0.1)


def test_a_bundle_of_the_first_release():
    shutil.copy(Path(__file__).parents[1] / "stored" / "bundle.json", "old.json")
    rows = sales().query("store == 'a'").assign(store="007", sky="rain")
    rows = rows.rename(columns={"sun": "temperature"})
    bundle = pto.Bundle.load("old.json")
    rows = rows.rename(columns={"demand": bundle.encoding.layout.labels[0]})
    report = pto.drift(rows, bundle="old.json", window=14)
    truth = rows[list(bundle.encoding.layout.labels)].to_numpy()[:112]
    expected = bundle.problem.decision_regret(
        bundle.predict(rows[:112])[["order"]].to_numpy(), truth
    )
    assert report.reference_regret == pytest.approx(expected.mean())


def trained(data):
    module = pto.NewsvendorModule(PROBLEM, features=2, hidden=[], seed=0)
    trainer = quiet_trainer(max_epochs=1)
    trainer.fit(module, data)
    trainer.save_checkpoint("model.ckpt")
    return module.eval().requires_grad_(False)


def test_a_checkpoint_reads_a_table_as_it_was_trained_to_and_decides_in_its_units():
    data = pto.TableDataModule("sales.csv", **ROLES, select="c", test=0.5, scale_labels=True)
    orders = trained(data)(data.instances("test").features).numpy() * data.label_scales["c"]
    found = result("drift sales.csv --checkpoint model.ckpt --target c --window 28")
    expected = regret(sales()[-112:], orders.clip(min=0))
    assert np.mean([w["regret"] for w in found["windows"]]) == pytest.approx(expected, rel=1e-5)
    sales().replace({"store": {"c": "d"}}).to_csv("other.csv", index=False)
    assert "no scale for 'd'" in refusal("drift other.csv --checkpoint model.ckpt")


def test_a_checkpoint_reads_arrays():
    rows = sales()[:224]
    features, labels = rows[["sun", "moon"]].to_numpy("f4"), np.array(rows[["demand"]], "f4")
    module = trained(pto.InstancesDataModule(pto.Instances(features, labels)))
    labels[200:] = np.nan
    np.savez("rows.npz", features=features, labels=labels)
    found = result("drift rows.npz --checkpoint model.ckpt --since 200 --window 24")
    expected = regret(rows[:200], module(features[:200]).clamp(min=0))
    assert found["reference_regret"] == pytest.approx(expected, rel=1e-5)
    assert found["windows"][0]["labelled"] == 0
    assert "not trained on a table" in refusal("drift sales.csv --checkpoint model.ckpt")
    Path("model.ckpt").rename("last.ckpt")
    assert result("drift rows.npz --checkpoint . --since 200 --window 24") == found
    torch.save({"state_dict": {}}, "theirs.ckpt")
    assert "pto.drift as predict" in refusal("drift rows.npz --checkpoint theirs.ckpt")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--since 1/2/2024", "--since 1/2/2024 is not a date"),
        ("--since 2030-01-01", "leaves no later rows"),
        ("--window 60", "a shorter --window"),
        ("--where date<2024-01-29", "No row is later than 2024-01-28"),
        ("--target c", "Unknown target 'c'"),
        ("--checkpoint model.ckpt", "not allowed with"),
        ("--output bundle.json --overwrite", "being read"),
        ("--plot drift.gif", "end the name with .png"),
        ("--wide --labels=demand", "laid out. Leave out --labels and --wide."),
        ("--problem.underage 9", "keeps the problem it was trained for"),
    ],
)
def test_mistakes(options, message):
    assert message in refusal(f"{DRIFT} {options}")
