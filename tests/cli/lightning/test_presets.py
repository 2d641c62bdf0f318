import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml

import ptotransfer as pto
from ptotransfer.cli.lightning.options import command_line
from ptotransfer.resources import presets
from support.commands import BAKERY, QUICK, result, run
from support.wandb_runs import OfflineRun, offline

MAPS = "--data.grid_size 4 --data.val_size 12 --data.train_size 48 --data.batch_size 8"
REDUCED = {
    "bakery": "--config bakery --trainer.max_epochs 6",
    "topk": "--config topk --data.items 20 --trainer.max_epochs 2",
    "inventory": "--config inventory --data.val_size 40 --trainer.max_epochs 8",
    "topk-features": "--config topk-features --data.val_size 30 --trainer.max_epochs 10",
    "inventory-linear": "--config inventory-linear --data.val_size 40 --trainer.max_epochs 8",
    "donti": "--config inventory --config donti --data.val_size 40 --trainer.max_epochs 4",
    "warcraft": f"--config warcraft {MAPS} --trainer.max_epochs 4",
    "warcraft-paper": f"--config warcraft-paper {MAPS} --trainer.max_epochs 4",
}


def test_every_preset_is_tested_here():
    assert {name for name in presets() if "/" not in name} == {*REDUCED, "wandb", "new-store"}


@pytest.mark.parametrize("name", REDUCED)
def test_a_preset_learns_and_logs_every_target_each_epoch(name):
    printed = result(f"fit {REDUCED[name]} {QUICK}")
    source, metrics = printed["source"], pd.read_csv(printed["files"]["metrics"])
    assert metrics["train/loss"].iloc[-1] < metrics["train/loss"].iloc[0]
    assert source["regret"] < source["initial_regret"] * (1 if "warcraft" in name else 0.5)
    assert source["data"].startswith("real" if name == "bakery" else "generated")
    assert metrics["epoch"].tolist() == list(range(printed["epochs"]))
    assert metrics.notna().all(axis=None)
    last = metrics.iloc[-1]
    assert source["regret"] == pytest.approx(last["val/regret"], rel=1e-3, abs=1e-5)
    assert len(printed["targets"]) == 3
    for row in printed["targets"]:
        assert last[f"model_distance/{row['target']}"] > 0
        for figure in ("score", "shift", "distance", "regret"):
            logged = last[f"{figure}/{row['target']}"]
            assert row[figure] == pytest.approx(logged, rel=1e-3, abs=1e-5)


def test_fit_shows_a_bar_a_table_and_nothing_else(caplog):
    ended = run("fit --config bakery --trainer.max_epochs 1 --targets '{new: {store: 20}}'")
    assert {line[:9] for line in ended.err.splitlines() if line} == {"Training:"}
    assert not caplog.records
    opening, rows, *_ = ended.out.split("\n\n")
    assert opening.startswith("Trained for 1 epoch on real bakery sales, store 2, product 101.")
    assert opening.endswith(f"divided by {pto.BakeryDataModule().demand_scale:.0f}.")
    header, _, *cells = (row.split() for row in rows.splitlines())
    assert header[3:] == ["score", "shift", "regret", "untrained", "constant", "distance"]
    assert [row[:2] for row in cells] == [["(source)", "28"], ["new", "28"]]
    lines = ended.out.splitlines()
    assert lines[-2] == "Saved in runs/bakery-1: last.ckpt, config.yaml, metrics.csv, pictures"
    assert run(lines[-1].removeprefix("Next: python -m ptotransfer")).status == 0


def test_the_constant_baseline_is_the_best_order_on_the_training_days(trained):
    data = pto.BakeryDataModule(train_size=56)
    seen, demand = (data.instances(split).labels.numpy() for split in ("train", "val"))
    order = np.quantile(seen, 4 / 5, method="inverted_cdf")
    cost = np.maximum(4 * (demand - order), order - demand).mean()
    assert trained[1]["source"]["baseline_regret"] == pytest.approx(cost, rel=1e-5)


def test_a_saved_config_repeats_its_run_in_a_new_folder(trained):
    Path("runs/bakery-7").mkdir(parents=True)
    again = result(f"fit --config {trained[0] / 'config.yaml'}")
    assert again["files"]["checkpoint"] == "runs/bakery-8/last.ckpt"
    assert again["metrics"] == trained[1]["metrics"]


def test_targets_follow_the_source_and_an_option_changes_one_key():
    changes = "--data.product 109 --targets.store_3.store 4 --targets.extra.store=21"
    printed = result(f"{BAKERY} {changes} --trainer.max_epochs 1")
    stores = [row["data"].removeprefix("real bakery sales, ") for row in printed["targets"]]
    assert stores == [f"store {store}, product 109" for store in (4, 17, 20, 21)]
    saved = yaml.safe_load(Path(printed["files"]["config"]).read_text())
    assert saved["targets"]["store_3"] == {"store": 4, "train_size": 0}


def test_options_win_over_configs_in_any_order():
    printed = yaml.safe_load(run("fit --problem.k 3 --config topk --print_config").out)
    assert printed["problem"] == {"class_path": "ptotransfer.TopK", "init_args": {"k": 3}}
    assert not Path("runs").exists()


def test_wandb_goes_offline_without_a_key_and_each_fit_is_a_run(monkeypatch, tmp_path):
    for name in ("WANDB_MODE", "WANDB_API_KEY", "WANDB_IDENTITY_TOKEN_FILE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("NETRC", str(tmp_path / "absent"))
    with offline(tmp_path), socket.create_server(("127.0.0.1", 0)) as server:
        monkeypatch.setenv("WANDB_BASE_URL", f"http://127.0.0.1:{server.getsockname()[1]}")
        result(f"{BAKERY} --config wandb --trainer.max_epochs 1")
        (first,) = Path().glob("wandb/offline-run-*")
        first.rename("wandb/first")
        printed = result(f"{BAKERY} --config wandb --trainer.max_epochs 2")  # beside ./wandb
    logged, metrics = OfflineRun(tmp_path), pd.read_csv(printed["files"]["metrics"])
    curve = [value for _, value in logged.curve("regret/store_3")]
    assert curve == pytest.approx(metrics["regret/store_3"].tolist())
    assert logged.records("run")[0]["display_name"] == "bakery-2"
    assert logged.artifact("config").read_text() == Path(printed["files"]["config"]).read_text()
    assert len(logged.records("exit")) == 1


@pytest.mark.parametrize(("open_for", "file"), [(2, "metrics.csv"), (99, "metrics-complete.csv")])
def test_a_metrics_file_that_windows_holds_open_stops_nothing(open_for, file, monkeypatch):
    replace, refusals = Path.replace, iter(range(open_for))

    def as_on_windows(partial, path):
        if path.name == "metrics.csv" and path.exists() and next(refusals, None) is not None:
            raise PermissionError(13, "Access is denied")
        return replace(partial, path)

    monkeypatch.setattr(Path, "replace", as_on_windows)
    ended = run(f"{BAKERY} --trainer.max_epochs 3 --targets {{}}")
    assert (ended.status, ended.err.count("cannot be replaced")) == (0, 1)
    rows = pd.read_csv(f"runs/bakery-1/{file}").dropna(subset="train/loss")
    assert rows["epoch"].tolist() == [0, 1, 2]


def test_printed_commands_are_quoted_for_windows(monkeypatch):
    checkpoint = Path("my runs/last.ckpt")
    monkeypatch.setattr(sys, "platform", "win32")
    assert command_line("test", checkpoint).endswith(f'test --ckpt_path "{checkpoint}"')


def test_help_has_an_example_and_needs_no_torch():
    code = (
        "import sys; from ptotransfer.cli.main import main\n"
        "for command in ('fit', 'validate', 'test', 'predict'): main([command, '--help'])\n"
        "assert main(['fit', '--config', 'bakry']) == 2 and 'torch' not in sys.modules"
    )
    root = Path(pto.__file__).parents[1]
    ended = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, cwd=root)
    assert ended.returncode == 0, ended.stderr
    assert ended.stdout.count("example:\n  python -m ptotransfer ") == 4
