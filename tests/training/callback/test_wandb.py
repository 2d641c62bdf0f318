"""What an offline W&B run holds, and that the workspace and the sweep name only that."""

import json
import re
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import pytorch_lightning
import torch
import yaml
from lightning.pytorch.callbacks import ModelCheckpoint
from lightning.pytorch.loggers import CSVLogger, WandbLogger
from matplotlib.image import imread

import ptotransfer as pto
from ptotransfer.cli.main import main
from ptotransfer.monitoring.measurement import FIGURES
from ptotransfer.reporting.run.workspace import build_workspace, panel_keys
from ptotransfer.resources import shipped
from support import project
from support.wandb_runs import OfflineRun, offline

BLIND = "no/labels $1.5$"


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wandb")
    targets = {"north": project.Data(1.0), BLIND: pto.Instances(project.TARGET[0])}
    callback, csv = project.watching(targets=targets), CSVLogger(folder)
    best = ModelCheckpoint(folder / "checkpoints", monitor="regret/north")
    with offline(folder):
        loggers = [csv, WandbLogger(save_dir=folder)]
        project.fit(callback, best, logger=loggers, max_epochs=3, enable_checkpointing=True)
    return SimpleNamespace(
        run=OfflineRun(folder), results=callback.results, best=best, csv=Path(csv.log_dir)
    )


def test_curves_shares_and_summaries(trained):
    run, (north, blind) = trained.run, trained.results
    steps, regrets = zip(*run.curve("regret/north"), strict=True)
    assert steps == (3, 7, 11)
    assert regrets[-1] == pytest.approx(north["regret"])
    assert run.summary["regret/north"] == {"min": min(regrets), "last": regrets[-1]}
    assert run.summary["mean_regret"] == north["regret"]
    assert run.summary["mean_distance"] == pytest.approx(
        (north["distance"] + blind["distance"]) / 2
    )
    assert run.curve("baseline_regret/north") == [(s, north["baseline_regret"]) for s in steps]
    for term, share in north["shares"].items():
        assert run.summary[f"share/north/{term}"] == share
    assert sum(run.summary[f"model_share/north/{t}"] for t in north["shares"]) == pytest.approx(1)
    assert f"regret/{BLIND}" not in run.keys
    assert run.summary["mean_score"] == north["score"]


def test_a_dot_in_a_name_keeps_its_summaries(trained):
    run, (_, blind) = trained.run, trained.results
    summary = {key.replace("\\", ""): value for key, value in run.summary.items()}
    for figure in ("estimated_regret", "model_distance"):
        assert summary[f"{figure}/{BLIND}"].keys() == {"min", "last"}
        assert summary[f"{figure}/{BLIND}"]["last"] == pytest.approx(blind[figure])
    assert summary[f"estimated_high/{BLIND}"] == blind["estimated_high"]


def test_tables(trained):
    for row, expected in zip(trained.run.table("tables/targets"), trained.results, strict=True):
        for key in ("target", "instances", *FIGURES):
            assert row[key] == expected[key]
        assert row["labels_share"] == expected["shares"]["labels"]
    pairs = [row for row in trained.run.table("tables/pairs") if row["target"] == BLIND]
    assert len(pairs) == 10
    assert pairs == sorted(pairs, key=lambda row: -row["cost"])
    source, target = project.SOURCE[0].double(), project.TARGET[0].double()
    for row in pairs:
        apart = torch.dist(source[row["source_row"]], target[row["target_row"]])
        assert row["cost"] == pytest.approx(float(apart / torch.cdist(target, target).mean()))


def test_the_same_pictures_lie_beside_the_csv_log(trained):
    summary, folder = trained.run.summary, trained.csv / "pictures"
    names = ["-north", "-no%2Flabels %241.5%24"]
    kinds = {"targets": [""], "curves": [""], "decisions": names, "pairs": names}
    assert summary["pictures/decisions.captions"] == ["north", BLIND]
    assert len(list(folder.iterdir())) == 6
    for kind, suffixes in kinds.items():
        for logged, suffix in zip(summary[f"pictures/{kind}.filenames"], suffixes, strict=True):
            saved = imread(folder / f"{kind}{suffix}.png")[..., :3]
            assert saved.std() > 0.05
            assert np.array_equal(imread(trained.run.file(logged))[..., :3], saved)
    assert [step for step, _ in trained.run.curve("pictures/decisions.count")] == [3, 11]


def test_the_best_checkpoint_and_the_config_are_artifacts(trained):
    best = Path(trained.best.best_model_path)
    assert trained.run.artifact("model").read_bytes() == best.read_bytes()
    config = yaml.safe_load(trained.run.artifact("config").read_text())["distance"]
    assert (config["targets"], config["problem"]) == (["north", BLIND], "TopK(k=2)")


def test_every_panel_and_column_names_a_key_that_is_logged(trained, capsys):
    assert main(["dashboard", "--json", "--targets", "north"]) == 0
    listed = json.loads(capsys.readouterr().out)["panels"]
    workspace = build_workspace("team", "project", "view", ["north"])
    panels = [panel for section in workspace.sections for panel in section.panels]
    assert len(listed) == len(panels) - 1  # all but the written guide
    runs = workspace.runset_settings
    of_fit = ("Training", "Did transfer help?")  # which the callback alone does not fill
    own = [each for each in workspace.sections if each.name not in of_fit]
    keys = [key for section in own for panel in section.panels for key in panel_keys(panel)]
    keys.remove("estimated_regret/north")  # it has labels, and so a regret
    keys += [column.removeprefix("summary:") for column in runs.pinned_columns[1:]]
    for key in [*keys, runs.order[0].item.name, workspace.settings.x_axis]:
        pattern = key if key.startswith("^") else f"{re.escape(key)}$"
        assert any(re.match(pattern, logged) for logged in trained.run.keys), key


def test_the_older_package_with_prefixes_and_nothing_uploaded(tmp_path):
    callback = project.watching(prefix="b_", pictures=False, artifacts=False)
    with offline(tmp_path):
        logger = pytorch_lightning.loggers.WandbLogger(save_dir=tmp_path, prefix="a")
        trainer = project.trainer(callback, package=pytorch_lightning, logger=logger)
        trainer.fit(project.OldModel(), project.loader())
        trainer.validate(project.OldModel(), project.loader(), verbose=False)
    run = OfflineRun(tmp_path)
    (trained, _), (validated, regret) = run.curve("a-b_regret/north")
    assert [step for step, _ in run.curve("a-b_mean_regret")] == [trained, validated]
    assert run.summary["a-b_regret/north"]["last"] == regret
    assert run.table("a-b_tables/targets")[0]["regret"] == pytest.approx(regret)
    assert {each["type"] for each in run.records("artifact")} == {"run_table"}


def test_a_trial_of_the_sweep_runs_and_logs_its_metric(tmp_path, monkeypatch):
    sweep = yaml.safe_load(shipped("configs", "sweep", "bakery.yaml").read_text())
    chosen = {
        key: rule.get("min") or rule["values"][0] for key, rule in sweep["parameters"].items()
    }
    *command, placeholder = sweep["command"][sweep["command"].index("ptotransfer") + 1 :]
    assert placeholder == "${args}"
    brief = ["--trainer.max_epochs=1", "--distance.pictures=false", "--distance.solver=exact"]
    monkeypatch.chdir(tmp_path)
    with offline(tmp_path):
        assert main([*command, *(f"--{key}={value}" for key, value in chosen.items()), *brief]) == 0
    run, (folder,) = OfflineRun(tmp_path), tmp_path.glob("runs/bakery-*")
    assert run.summary[sweep["metric"]["name"]] > 0
    assert not any(key.startswith("pictures/") for key in run.keys)
    assert run.artifact("config").read_text() == (folder / "config.yaml").read_text()
    assert run.artifact("model").read_bytes() == (folder / "last.ckpt").read_bytes()
