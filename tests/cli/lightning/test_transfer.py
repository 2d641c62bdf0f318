"""`fit` with sources: the comparison, its reports, and the other commands on its checkpoint."""

import json
import os
import re
import subprocess
import sys
from contextlib import chdir
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pandas as pd
import pytest
import torch
import yaml

import ptotransfer as pto
from ptotransfer.datasets.bakery import bakery_days, protocol_stores
from ptotransfer.reporting.run.workspace import build_workspace
from ptotransfer.resources import presets
from support.commands import refusal, result, run, weights
from support.wandb_runs import OfflineRun, offline

STORED = Path(__file__).parents[2] / "stored"
NEW_STORE = (
    "fit --config new-store --sources.store.each '{store: [2, 3, 29, 30]}' "
    "--sources.store.train_size 112 --data.test_size 28 --fine_tuning.start 3 "
    "--data.train_size 18 --data.val_size 10"
)
ALONE = "--compare false --trainer.max_epochs"


@pytest.fixture(scope="module")
def compared(tmp_path_factory):
    root = tmp_path_factory.mktemp("compared")
    np.savez(root / "blind.npz", features=pto.BakeryDataModule().instances("val").features)
    blind = {"train": str(root / "blind.npz"), "val": 0.5}
    targets = {"other": {"store": 17}}
    targets["blind"] = {"class_path": "ptotransfer.InstancesDataModule", "init_args": blind}
    watched = f"--targets '{json.dumps(targets)}' --distance.solver exact"
    with chdir(root), mock.patch.dict(os.environ), offline(root):
        printed = result(f"{NEW_STORE} --config wandb {watched} --trainer.max_epochs 5")
    return SimpleNamespace(result=printed, folder=root / "runs/new-store-1", run=OfflineRun(root))


def test_the_new_store_is_the_one_with_the_median_sales():
    config = yaml.safe_load(presets()["new-store"].read_text())
    stores = protocol_stores(101, "2018-09-01")
    sales = pd.Series({s: bakery_days(s, 101, "2018-09-01", -28, 0).demand.mean() for s in stores})
    assert sales[config["data"]["init_args"]["store"]] == sales.median()
    assert config["sources"]["store"]["each"]["store"] == stores


def test_the_target_is_not_its_own_source(compared):
    sources = compared.result["transfer"]["sources"]
    assert {each["source"] for each in sources} == {"store_2", "store_3", "store_30"}
    assert sum(each["weight"] for each in sources) == pytest.approx(1)
    assert [each["score"] for each in sources] == sorted(each["score"] for each in sources)


def test_the_comparison_test_and_predict_agree_with_the_real_demand(compared):
    run(f"predict --ckpt_path {compared.folder} --output orders.csv")
    orders = pd.read_csv("orders.csv", parse_dates=["date"]).merge(pto.bakery_table())
    assert (set(orders["store"]), len(orders)) == ({29}, 28)
    short = orders["demand"] - orders["order"]
    scale = bakery_days(29, 101, "2018-09-01", -28, 0)["demand"].mean()
    regret = pytest.approx(np.maximum(4 * short, -short).mean() / scale, rel=1e-4)
    methods = compared.result["comparison"]["methods"]
    assert [each["method"] for each in methods] == ["transfer", "target alone", "all pooled"]
    assert methods[0]["regret"]["mean"] == regret
    assert result(f"test --ckpt_path {compared.folder}")["source"]["regret"] == regret
    assert compared.result["label_scale"] == pytest.approx(scale)
    seen = bakery_days(29, 101, "2018-09-01", -28, -10)["demand"]
    short = orders["demand"] - np.quantile(seen, 4 / 5, method="inverted_cdf")
    constant = compared.result["comparison"]["constant"]["regret"]["mean"]
    assert constant == pytest.approx(np.maximum(4 * short, -short).mean() / scale, rel=1e-4)


def test_the_pooled_row_is_what_that_run_gives_by_itself(compared):
    ended = run(f"{NEW_STORE} {ALONE} 5 --transfer.weights pooled --fine_tuning.enabled false")
    assert "The sources were not ranked" in ended.out
    pooled = compared.result["comparison"]["methods"][2]["regret"]["mean"]
    tested = result("test --ckpt_path runs/new-store-1")
    assert tested["source"]["regret"] == pytest.approx(pooled, rel=1e-5)


def test_wandb_gets_the_table_the_sources_and_the_turn(compared):
    logged, printed = compared.run, compared.result
    methods = [*printed["comparison"]["methods"], printed["comparison"]["constant"]]
    for row, method in zip(logged.table("tables/comparison"), methods, strict=True):
        assert (row["method"], row["regret"]) == (method["method"], method["regret"]["mean"])
        assert row["saving_low"] == (method["saving"] or {}).get("low")
    assert logged.table("tables/sources") == printed["transfer"]["sources"]
    turn = printed["transfer"]["fine_tuning"]["start_step"]
    assert logged.summary["transfer/fine_tuning_step"] == turn
    assert all(on == (step >= turn) for step, on in logged.curve("transfer/fine_tuning"))
    constant = printed["source"]["baseline_regret"]
    assert [value for _, value in logged.curve("val/constant_regret")] == [constant] * 2


def test_every_panel_and_column_of_the_dashboard_names_a_key_that_is_logged(compared):
    listed = result("dashboard --targets other")["panels"]
    workspace = build_workspace("team", "project", "view", ["other"])
    assert len(listed) == sum(len(each.panels) for each in workspace.sections) - 1  # the guide
    runs = workspace.runset_settings
    keys = [key for panel in listed for key in panel["keys"]]
    keys += [column.removeprefix("summary:") for column in runs.pinned_columns[1:]]
    for key in [*keys, runs.order[0].item.name, workspace.settings.x_axis]:
        pattern = key if key.startswith("^") else f"{re.escape(key)}$"
        pattern = pattern.replace("estimated_regret/other", "estimated_regret/blind")
        assert any(re.match(pattern, logged) for logged in compared.run.keys), key


def test_the_terminal_and_the_page_end_with_the_same_verdict():
    named = "--sources '{<b>$a$: {store: 2, train_size: 56}}'"
    ended = run(f"fit --config new-store {named} --data.test_size 14 --trainer.max_epochs 2")
    verdict = re.search(r"\. (Its regret is [^.]+\.)", " ".join(ended.out.split()))[1]
    page = Path("runs/new-store-1/report.html").read_text()
    assert verdict in page
    assert (page.count("<img"), "<b>" in page, "&lt;b&gt;$a$" in page) == (3, False, True)
    assert run(ended.out.rpartition("Next: python -m ptotransfer")[2]).status == 0


def test_a_finished_run_is_compared_without_training_it_again(compared):
    again = result(f"fit --ckpt_path {compared.folder} --targets {{}} --compare")
    assert again["comparison"] == compared.result["comparison"]
    assert again["transfer"]["fine_tuning"] == compared.result["transfer"]["fine_tuning"]
    assert set(again["files"]) == {"config", "report"}


def test_a_run_resumed_during_fine_tuning_ends_as_an_unbroken_one(compared):
    stop = "--trainer.callbacks support.fit_classes.Interrupt --trainer.callbacks.epoch"
    assert run(f"{NEW_STORE} {ALONE} 5 {stop} 4").status == 130
    resumed = result("fit --ckpt_path runs/new-store-1")
    assert resumed["transfer"]["fine_tuning"] == compared.result["transfer"]["fine_tuning"]
    unbroken = weights(compared.folder / "last.ckpt")
    torch.testing.assert_close(weights("runs/new-store-2/last.ckpt"), unbroken)


def test_two_processes_compare_and_print_once():
    settings = "--trainer.max_epochs 2 --trainer.devices 2 --data.test_size 9 --json"
    words = ["--config", "new-store", "--sources", "{a: {store: 2}}", *settings.split()]
    environment = os.environ | {"PYTHONPATH": str(Path(pto.__file__).parents[1])}
    command = [sys.executable, "-m", "ptotransfer", "fit", *words]
    printed = json.loads(subprocess.check_output(command, env=environment))
    assert printed["comparison"]["test_rows"] == 9
    assert [each.name for each in Path("runs").iterdir()] == ["new-store-1"]


def test_the_data_module_may_be_named_as_the_data_itself():
    def domain(**arguments):
        return {"class_path": "ptotransfer.TopKDataModule", "init_args": {"items": 9, **arguments}}

    sources = {"near": domain(gamma=0.6, seed=1), "far": domain(gamma=2, seed=2)}
    arguments = {"sources": sources, "target": domain(train_size=5, val_size=5, test_size=4)}
    data = {"class_path": "ptotransfer.TransferDataModule", "init_args": arguments}
    Path("own.yaml").write_text(
        json.dumps({"problem": "TopK", "model": "TopKModule", "data": data})
    )
    fitted = result("fit --config own.yaml --trainer.max_epochs 2 --compare")
    assert fitted["transfer"]["sources"][0]["source"] == "near"
    assert len(result("predict --ckpt_path runs/own-1")["decisions"]) == 4


def test_a_table_keeps_its_encoding_as_the_target_of_a_transfer():
    sales = pto.bakery_table().query("product == 109 and store < 20 and date >= '2019-02-01'")
    sales.to_csv("sales.csv", index=False)
    table = "--data.files sales.csv --data.labels demand --data.domain store --data.select 17"
    problem = "--problem newsvendor --problem.underage 3 --problem.overage 1"
    line = f"fit {problem} --data TableDataModule {table}"
    others = "--sources.store.each '{select: [2, 3, 17]}' --data.scale_labels true"
    result(f"{line} --model NewsvendorModule {others} --trainer.max_epochs 2")
    before = result("predict --ckpt_path runs/run-1")["decisions"]
    sales.assign(temperature=sales.temperature + 50 * (sales.store == 4)).to_csv(
        "sales.csv", index=False
    )
    assert result("predict --ckpt_path runs/run-1")["decisions"] == before


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("--config bakery --compare", "no sources to compare with"),
        ("--config bakery --fine_tuning.start 0.5", "fine_tuning applies to a run with sources"),
        ("--config new-store --sources '{a: {store: 2}}' --data.test_size 0", "labelled test rows"),
        ("--config new-store --sources '{a: {stor: 2}}'", "sources.a: Unknown setting 'stor'"),
        ("--config new-store --sources '{a: {store: 1}}'", "sources.a: The bakery data has no"),
        ("--config new-store --sources.store.each [2]", "sources.store: each takes one setting"),
        ("--config new-store --sources.store.each '{store: [29]}'", "only the data itself"),
        ("--config new-store --sources.store_2.store 2", "sources.store_2 is named twice"),
        ("--config new-store --fine_tuning.strat 1", "Did you mean 'fine_tuning.start'?"),
    ],
)
def test_mistakes_are_refused_before_any_training(line, message):
    assert message in refusal(f"fit {line}")
    assert not list(Path().glob("runs/*"))


def test_a_checkpoint_cannot_name_a_ranking_function(compared):
    checkpoint = torch.load(compared.folder / "last.ckpt", weights_only=True)
    checkpoint["ptotransfer_cli"]["config"]["transfer"]["by"] = "stranger.function"
    torch.save(checkpoint, "edited.ckpt")
    Path("stranger.py").write_text("open('ran', 'w').close()")
    assert "may not import code" in refusal("validate --ckpt_path edited.ckpt")
    assert not Path("ran").exists()


def test_the_stored_config_with_sources_still_describes_its_checkpoint():
    line = f"test --ckpt_path {STORED}/new-store.ckpt"
    tested = result(f"{line} --config {STORED}/new-store.yaml")
    assert tested == result(line)
    assert tested["source"]["regret"] == pytest.approx(1.18964, rel=1e-4)
    more = "--trainer.max_epochs 13 --compare false"
    resumed = result(f"fit --ckpt_path {STORED}/new-store.ckpt {more}")["transfer"]
    assert [each["source"] for each in resumed["sources"]] == ["store_28", "store_2"]
    assert (resumed["fine_tuning"]["start_epoch"], list(resumed["curve"])) == (9, ["12"])
