"""`study` from the command line: its folder, its presets, and what goes wrong."""

import json
import os
import shutil
import subprocess
import sys
import time
from html.parser import HTMLParser
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest
import yaml

from ptotransfer.experiments.study import outputs
from ptotransfer.resources import presets
from support.commands import refusal, result, run
from support.studies import MARKUP, write_config
from support.wandb_runs import OfflineRun, offline

FULL = {"seeds": [0, 1], "fine_tuning": {}, "pooling": {}, "target_rows": [4]}
SMALL = "--seeds 0 --training.epochs 1 --fine_tuning.epochs 1 --target_training.epochs 1"
SMALL += " --pooling.epochs 1 --data.train_size 8 --target.train_size 8 --target.test_size 8"
SMALL += " --target_rows 4 --sources 3"


@pytest.fixture(scope="module")
def done(tmp_path_factory):
    root = tmp_path_factory.mktemp("study")
    line = f"study --config {write_config(root, **FULL)} --output {root}"
    with offline(root):
        ended = run(f"{line} --wandb trial")
    assert ended.status == 0, ended.err
    return SimpleNamespace(root=root, folder=root / "tiny", ended=ended)


@pytest.fixture
def undrawn(monkeypatch):
    """Figures are still built, but not turned into pixels, which takes most of the time."""
    for module in ("style", "page"):
        monkeypatch.setattr(f"ptotransfer.reporting.{module}.render", lambda *_: b"")


def tables(folder):
    return {
        path.name: path.read_bytes() for path in [*folder.glob("*.csv"), folder / "results.json"]
    }


def test_it_prints_a_summary_and_writes_tables_figures_and_a_report(done):
    for method in ("tuned on the outcome", "tuned on other seeds", "Default rule", "pooled"):
        assert method in done.ended.out
    assert done.ended.out.endswith(f"Report: {done.folder / 'report.html'}\n")
    figures = sorted(path.name[0] for path in (done.folder / "figures").iterdir())
    assert figures == list("123467s")
    stored = json.loads((done.folder / "results.json").read_text(encoding="utf-8"))
    runs = pd.read_csv(done.folder / "runs.csv")
    assert list(runs.zero_shot_regret) == pytest.approx(
        [r["zero_shot_regret"] for r in stored["runs"]]
    )
    assert list(runs.source[:3]) == ["near", MARKUP, "'=1+1"]
    assert len(stored["distances"]) == 2 * 3 * 91


def test_the_report_loads_nothing_and_names_stay_text(done):
    tags, texts, parser = [], [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.handle_data = texts.append
    parser.feed((done.folder / "report.html").read_text(encoding="utf-8"))
    links = [given[key] for _, given in tags for key in ("src", "href") if key in given]
    assert len(links) == 8
    assert all(link.startswith("data:") for link in links)
    assert "script" not in dict(tags)
    assert MARKUP in texts


def test_wandb_gets_a_run_for_each_source_and_a_summary_in_one_group(done, tmp_path):
    runs = {}
    for index, path in enumerate((done.folder / "wandb").glob("offline-run-*")):
        logged = OfflineRun(shutil.copytree(path, tmp_path / str(index) / path.name).parent)
        runs[logged.records("run")[0]["display_name"]] = logged
    assert runs.keys() == {"near", MARKUP, "=1+1", "summary"}
    records = [logged.records("run")[0] for logged in runs.values()]
    assert len({(record["project"], record["run_group"]) for record in records}) == 1
    near = pd.read_csv(done.folder / "runs.csv").query("source == 'near'")
    logged = [row["TopK/distance"] for row in runs["near"].history]
    assert logged == pytest.approx(list(near.distance))
    assert {"report", "figures/2-weights", "TopK/zero_shot/default/r2"} <= runs["summary"].keys
    assert len(runs["summary"].table("tables/runs")) == 6


def test_after_a_kill_the_same_command_does_what_is_missing(done, tmp_path, undrawn):
    line = f"study --config {done.root / 'study.yaml'} --output {tmp_path}"
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])}
    command = [sys.executable, "-m", "ptotransfer", *line.split()]

    def stored():
        return {path: path.stat().st_mtime_ns for path in tmp_path.glob("store/*/[!.]*")}

    with subprocess.Popen(command, env=environment, stderr=subprocess.DEVNULL) as process:
        while len(stored()) < 3 and process.poll() is None:
            time.sleep(0.005)
        process.kill()
    before, ended = stored(), run(line)
    assert 3 <= len(before) < len(stored())
    assert f"{len(before)} found in the store" in ended.err
    assert before.items() <= stored().items()
    assert tables(tmp_path / "tiny") == tables(done.folder)


def test_the_written_config_repeats_the_study_and_a_smaller_one_leaves_no_old_file(
    done, tmp_path, undrawn
):
    shutil.copytree(done.root, tmp_path, dirs_exist_ok=True, ignore=shutil.ignore_patterns("wandb"))
    (tmp_path / "tiny" / "notes.txt").write_text("mine")
    ended = run(f"study -c {done.folder / 'config.yaml'} --output {tmp_path} --target_rows []")
    assert "0 jobs done" in ended.err
    assert not list(tmp_path.rglob("*target?rows*"))
    assert (tmp_path / "tiny" / "notes.txt").read_text() == "mine"


@pytest.mark.parametrize(("limit", "failed"), [(7.5, 1), (-99, 4)])
def test_failed_jobs_are_reported_and_the_rest_is_written(tmp_path, undrawn, limit, failed):
    model = {"class_path": "support.studies.Plain", "init_args": {"limit": limit}}
    sources = {
        name: {"gamma": gamma} for name, gamma in zip("abcd", (0.5, 1, 1.2, -2), strict=True)
    }
    ended = run(
        f"study -c {write_config(tmp_path, model=model, sources=sources)} --output {tmp_path}"
    )
    assert ended.status == 2
    assert "TopK, seed 0, training on 'd': OverflowError" in ended.err
    assert pd.read_csv(tmp_path / "tiny" / "runs.csv").zero_shot_regret.isna().sum() == failed
    assert "Traceback" in (tmp_path / "tiny" / "failures.txt").read_text()
    assert "Failed jobs" in (tmp_path / "tiny" / "report.html").read_text(encoding="utf-8")


def test_a_users_own_data_modules_problem_and_predictor(tmp_path, undrawn):
    predictor = {
        "class_path": "torch.nn.Linear",
        "init_args": {"in_features": 3, "out_features": 3},
    }
    arguments = {"predictor": predictor, "loss": "mse", "learning_rate": 0.3}
    path = write_config(
        tmp_path,
        problem="support.own_classes.Cheapest",
        model={"class_path": "ptotransfer.DecisionFocusedModule", "init_args": arguments},
        data={"class_path": "support.own_classes.Routes"},
        target=None,
        sources={"same": None, "dearer": {"toll": 1.5}, "cheaper": {"toll": -5}},
        training={"epochs": 30},
    )
    summary = pd.DataFrame(result(f"study -c {path} --output {tmp_path}")["summary"])
    regrets = summary.set_index("method").regret
    assert regrets["default"] == regrets["best"] < regrets["random"] / 2


@pytest.mark.parametrize(
    ("preset", "settings"),
    [
        ("topk", SMALL.removesuffix(" --sources 3") + " --data.items 10"),
        ("inventory", SMALL),
        ("warcraft", f"{SMALL} --data.grid_size 3"),
        ("warcraft-paper", f"{SMALL} --data.grid_size 3 --data.root null --data.download false"),
    ],
)
def test_each_preset_runs_at_reduced_size(tmp_path, undrawn, preset, settings):
    assert sum(name.startswith("study/") for name in presets()) == 4
    found = result(f"study --config study/{preset} --output {tmp_path} {settings}")
    assert found["failures"] == {}
    assert all(row["regret"] >= 0 for row in found["summary"] if "tuned" not in row["method"])
    report = (tmp_path / preset / "report.html").read_text(encoding="utf-8")
    assert ("The adaptation bound" in report) == (preset == "inventory")
    assert ("cost and length" in report) == preset.startswith("warcraft")
    assert (tmp_path / preset / "figures" / "5-problems.png").exists() == ("cost and" in report)


def test_any_key_is_an_option():
    line = "--seeds 3 4 --data.items=7 --target-rows 5 --training.model.learning_rate 5e-4"
    config = yaml.safe_load(run(f"study -c study/topk {line} --pooling null --print_config").out)
    assert (config["seeds"], config["target_rows"], config["pooling"]) == ([3, 4], [5], None)
    assert config["data"]["init_args"]["items"] == 7
    assert config["training"]["model"] == {"learning_rate": 0.0005}


def test_an_option_reaches_a_class_that_is_written_the_short_way(tmp_path):
    path = write_config(tmp_path, model="ptotransfer.TopKModule")
    config = yaml.safe_load(run(f"study -c {path} --model.starts 4 --print_config").out)
    assert config["model"] == {"class_path": "ptotransfer.TopKModule", "init_args": {"starts": 4}}


def test_a_config_for_fit_is_called_that():
    assert "is a config for fit" in refusal(f"study -c {presets()['bakery']}")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--seed 3", "Did you mean 'seeds'"),
        ("--seeds 1 1", "seeds has a number twice"),
        ("--seeds", "needs a value"),
        ("--seeds.first 1", "has no keys"),
        ("--training.epoch 3", "Did you mean 'training.epochs'"),
        ("--training 3", "training must hold settings"),
        ("--training.trainer.epochs 3", "unexpected keyword argument 'epochs'"),
        ("--training.trainer.accelerator abacus", "abacus"),
        ("--model.learning_rat 1", "unexpected keyword argument 'learning_rat'"),
        ("--model.class_path nowhere.Model", "Cannot import nowhere.Model"),
        ("--problem.k 500", "k is 500"),
        ("--problem null", "A study needs 'problem'"),
        ("--sources 2", "3 to 1,000 sources"),
        ("--sources 999999999999", "3 to 1,000 sources"),
        ("--data.items 0", "The target: items must be"),
        ("--target.items 5", "Source 'γ = 0' has features of shape (100, 1)"),
        ("--target.test_size 0", "has no test rows"),
        ("--target_rows 5000", "Give smaller numbers"),
        ("--rules transported", "Did you mean 'transported_regret'"),
        ("--outcome fine_tuned --fine_tuning null", "Give fine_tuning too"),
        ("--bound.k1 1", "bound.k2 must be"),
        ("--name ../elsewhere", "names the study's folder"),
        ("--format 2", "Upgrade ptotransfer"),
        ("--gpus-per-job 1", "Add --executor ray"),
    ],
)
def test_a_mistake_is_one_message_before_any_work(tmp_path, options, message):
    assert message in refusal(f"study --config study/topk --output {tmp_path} {options}")
    assert not list(tmp_path.rglob("*.safetensors"))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("summary.csv", "mine", "add --overwrite"),
        ("results.json", '{"format": 2, "study": {}}', "Upgrade ptotransfer"),
    ],
)
def test_files_that_this_release_did_not_write_are_kept(tmp_path, name, content, message):
    (tmp_path / "topk").mkdir()
    (tmp_path / "topk" / name).write_text(content)
    assert message in refusal(f"study --config study/topk --output {tmp_path}")
    assert (tmp_path / "topk" / name).read_text() == content
    outputs.check_folder(tmp_path / "topk", overwrite=True)


def test_an_output_that_cannot_be_written_is_refused_at_once(tmp_path):
    (tmp_path / "file").touch()
    assert "Not a directory" in refusal(f"study --config study/topk --output {tmp_path / 'file'}")


def test_a_preset_for_fit_is_not_a_study(tmp_path):
    assert "is not a study" in refusal(f"study --config topk --output {tmp_path}")


def test_a_setting_given_twice_keeps_the_last_and_says_so():
    ended = run("study --config study/topk --seeds 1 --seeds 2 3 --print_config")
    assert yaml.safe_load(ended.out)["seeds"] == [2, 3]
    assert "2 3 replaces 1" in ended.err
