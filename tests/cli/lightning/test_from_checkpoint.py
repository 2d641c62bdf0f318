import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from lightning.pytorch import Trainer

import ptotransfer as pto
from ptotransfer.training.quiet import quiet
from support.commands import BAKERY, QUICK, refusal, result, run, weights

STORED = Path(__file__).parents[2] / "stored"


@pytest.mark.parametrize("config", ["", "--config {}/config.yaml"])
def test_validate_gives_the_figures_of_fit_and_writes_nothing(trained, config):
    folder, fitted = trained
    printed = result(f"validate --ckpt_path {folder}/last.ckpt {config.format(folder)}")
    for key in ("source", "targets", "epochs"):
        assert printed[key] == fitted[key]
    assert not list(Path().iterdir())


def test_test_and_predict_agree_with_the_real_demand(trained):
    tested = result(f"test --ckpt_path {trained[0]} --data.test_size 30")
    run(f"predict --ckpt_path {trained[0]} --data.test_size 30 --output orders.csv")
    orders = pd.read_csv("orders.csv", parse_dates=["date"]).merge(pto.bakery_table())
    assert orders["date"].tolist() == list(pd.date_range("2018-09-01", periods=30))
    short = orders["demand"] - orders["order"]
    regret = np.maximum(4 * short, -short).mean() / pto.BakeryDataModule(train_size=56).demand_scale
    assert tested["source"]["regret"] == pytest.approx(regret, rel=1e-4)
    assert tested["metrics"]["test/regret"] == pytest.approx(regret, rel=1e-4)
    assert [row["instances"] for row in tested["targets"]] == [30, 30, 30]
    assert "already exists" in refusal(f"predict --ckpt_path {trained[0]} --output orders.csv")


def test_regret_is_over_all_rows_even_where_the_distance_samples(trained):
    line = f"test --ckpt_path {trained[0]} --data.test_size 30 --distance.max_instances 9"
    printed = result(line)
    assert printed["source"]["regret"] == pytest.approx(printed["metrics"]["test/regret"], rel=1e-5)


def test_a_resumed_run_ends_where_an_unbroken_one_does(trained):
    result(f"{BAKERY} --trainer.max_epochs 2 --model.milestones []")
    before = Path("runs/bakery-1/last.ckpt").read_bytes()
    resumed = result("fit --ckpt_path runs/bakery-1/last.ckpt --trainer.max_epochs 4")
    assert pd.read_csv(resumed["files"]["metrics"])["epoch"].tolist() == [2, 3]
    unbroken = weights(trained[0] / "last.ckpt")
    torch.testing.assert_close(weights("runs/bakery-2/last.ckpt"), unbroken, rtol=0, atol=0)
    assert Path("runs/bakery-1/last.ckpt").read_bytes() == before


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit", "already trained for 4 epochs, and max_epochs is 4"),
        ("fit --trainer.max_epochs 9 --trainer.max_steps 8", "already trained for 8 steps"),
        ("fit --model.learning_rate 0.5", "0.5, and the checkpoint was trained with 0.03"),
        ("fit --problem.underage 2", "trained for Newsvendor(underage=4.0"),
        ("validate --config topk", "this model is for TopK(k=1)"),
        ("test --model.hidden [3]", "another network"),
    ],
)
def test_what_a_checkpoint_would_silently_ignore_is_refused(trained, line, message):
    assert message in refusal(f"{line} --ckpt_path {trained[0]}")
    assert not list(Path().glob("runs/*"))


def test_a_preset_with_other_data_than_the_run_had_is_pointed_out(trained):
    ended = run(f"predict --config bakery --ckpt_path {trained[0]}")
    assert "trained on other data: train_size 56, test_size 7, batch_size 28" in ended.err
    assert ended.out.split()[:4] == ["date", "store", "product", "order"]


def test_fine_tuning_starts_from_the_weights_and_then_needs_them_no_more(trained):
    shutil.copy(trained[0] / "last.ckpt", "source.ckpt")
    new_store = "--data.store 17 --data.train_size 21 --data.val_size 7 --targets {}"
    zero_shot = result(f"validate --ckpt_path source.ckpt {new_store}")
    tuned = result(f"{BAKERY} {new_store} --model.init_from source.ckpt --trainer.max_epochs 2")
    assert tuned["source"]["initial_regret"] == zero_shot["source"]["regret"]
    assert (tuned["epochs"], tuned["init_from"]) == (2, "source.ckpt")
    Path("source.ckpt").unlink()
    again = result("validate --ckpt_path runs/bakery-1")
    assert again["source"]["regret"] == tuned["source"]["regret"]


def test_the_best_checkpoint_of_a_run_that_starts_from_a_folder_and_stops_early(trained):
    Path("early.yaml").write_text(
        "trainer:\n  callbacks:\n"
        "  - {class_path: EarlyStopping, init_args: {monitor: val/regret, min_delta: 9}}\n"
        "  - {class_path: ModelCheckpoint, init_args: {monitor: val/regret, filename: best}}"
    )
    fitted = result(f"{BAKERY} --config early.yaml --targets {{}} --model.init_from {trained[0]}")
    assert (fitted["epochs"], fitted["init_from"]) == (4, str(trained[0] / "last.ckpt"))
    best = "--ckpt_path runs/bakery-1/checkpoints/best.ckpt"
    assert run(f"validate {best} --trainer.enable_progress_bar false").err == ""
    assert "--config runs/bakery-1/config.yaml" in run(f"fit {best} --trainer.max_epochs 1").err


def test_a_checkpoint_from_python_needs_only_its_data_named():
    data, model = pto.TopKDataModule(items=12, test_size=3), pto.TopKModule(pto.TopK(k=2))
    with quiet():
        trainer = Trainer(max_epochs=1, logger=False, enable_checkpointing=False, accelerator="cpu")
        trainer.fit(model, data)
    trainer.save_checkpoint("mine.ckpt", weights_only=True)
    assert "No data is named" in refusal("predict --ckpt_path mine.ckpt")
    line = "--ckpt_path mine.ckpt --data TopKDataModule --data.items 12 --data.test_size 3"
    expected = model.problem.solve(model(data.instances("test").features)).nonzero()[:, 1]
    rows = [row.split() for row in run(f"predict {line}").out.splitlines()]
    assert rows[0] == ["row", "chosen"]
    assert [list(map(int, row[1:])) for row in rows[2:]] == expected.reshape(3, 2).tolist()
    assert "no state of training to resume" in refusal(f"fit {line}")


@pytest.mark.parametrize(
    ("model", "arguments"),
    [
        ("knapsackModel", {"weights": [[3, 4, 5, 3]], "capacity": [7]}),
        ("shortestPathCpModel", {"grid": [2, 2]}),
    ],
)
def test_a_checkpoint_for_one_of_pyepos_free_models_stands_alone(model, arguments):
    solver = {"class_path": f"pyepo.model.ort.{model}", "init_args": arguments}
    network = {"class_path": "ptotransfer.MLP", "init_args": {"features": 1, "per_item": True}}
    config = {
        "problem": {"class_path": "PyEPOProblem", "init_args": {"model": solver}},
        "model": {"init_args": {"predictor": network, "loss": "mse"}},
        "data": {"class_path": "TopKDataModule", "init_args": {"items": 4, "val_size": 3}},
    }
    config["model"]["class_path"] = "DecisionFocusedModule"
    Path("own.yaml").write_text(json.dumps(config))
    fitted = result(f"fit --config own.yaml {QUICK} --data.train_size 3 --trainer.max_epochs 1")
    assert result("validate --ckpt_path runs/own-1")["source"] == fitted["source"]


def test_the_stored_checkpoint_still_decides_and_resumes():
    decisions = result(f"predict --ckpt_path {STORED}/bakery.ckpt")["decisions"]
    assert [row["order"] for row in decisions[:2]] == pytest.approx([21.4526, 10.9858], rel=1e-4)
    resumed = result(f"fit --ckpt_path {STORED}/bakery.ckpt --trainer.max_epochs 5")
    assert pd.read_csv(resumed["files"]["metrics"])["epoch"].tolist() == [4]


def test_the_stored_config_still_describes_the_stored_checkpoint():
    line = f"validate --ckpt_path {STORED}/bakery.ckpt"
    assert result(f"{line} --config {STORED}/bakery.yaml") == result(line)


def test_a_file_of_new_rows_is_not_called_other_data():
    rng = np.random.default_rng(0)
    np.savez("old.npz", features=rng.random((20, 2)), labels=rng.random((20, 1)))
    np.savez("new.npz", features=rng.random((3, 2)))
    Path("own.yaml").write_text(
        "problem: {class_path: Newsvendor, init_args: {underage: 4, overage: 1}}\n"
        "model: NewsvendorModule\n"
        "data: {class_path: InstancesDataModule, init_args: {train: old.npz, val: 0.2, test: 0.2}}"
    )
    result("fit --config own.yaml --name own --trainer.max_epochs 1")
    ended = run("predict --config own.yaml --ckpt_path runs/own-1 --data.test new.npz")
    assert (ended.status, "other data" in ended.err) == (0, False)
