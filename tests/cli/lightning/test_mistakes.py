import pickle
import sys
from pathlib import Path

import pytest
import torch

from ptotransfer.yaml_files import load_yaml
from support.commands import QUICK, refusal, result, run


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit", "as in --config bakery"),
        ("fit --config bakry", "Did you mean 'bakery'?"),
        ("fit --config absent", "wandb, warcraft-paper, warcraft."),
        ("fit --problem.help", "as in --problem.help TopK"),
        ("fit --config study/topk", "not for training"),
        ("fit --config wandb", "No model is named"),
        ("test --config bakery", "--ckpt_path"),
        ("test --ckpt_path absent.ckpt", "absent.ckpt is not a file"),
        ("predict --ckpt_path a.ckpt --output a.xlsx", "written as CSV"),
        ("fit --config warcraft --data.root absent", "holds neither"),
    ],
)
def test_a_wrong_command_line(line, message):
    assert message in refusal(line)
    assert not list(Path().glob("runs/*"))


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("--data.gama 1", "data: Unknown setting 'gama'. Did you mean 'gamma'?"),
        ("--modle.seed 1", "Did you mean 'model'?"),
        ("--trainer.max_epoch 1", "Did you mean 'trainer.max_epochs'?"),
        ("--epochs 1", "Did you mean 'trainer.max_epochs'?"),
        ("--lr 1", "as in model.learning_rate"),
        ("--distance.weights 1,1,1", "distance.weights: needs a list, in [brackets]"),
        ("--trainer.strategy ddp_spawn", "Use ddp."),
        ("--targets.new.gama 1", "targets.new: Unknown setting 'gama'"),
        ("--targets.new.gamma", "needs a value"),
        ("--data.gamma high", "data.gamma: needs a number, not 'high'."),
        ("--data.train_size -1", "data: train_size must be a whole number"),
        ("--trainer.max_epochs 1.5", "trainer.max_epochs: needs a whole number"),
        ("--model.optimizer lion", "one of 'adam', 'adamw', 'sgd', not 'lion'"),
        ("--model.hidden 3", "model.hidden: needs a list"),
        ("--model absent.Module", "model: No module named 'absent'"),
        ("--model.problem TopK", "written once"),
        ("--model support.studies.Plain", "network as its predictor"),
        ("--problem torch.nn.Linear", "ptotransfer.PyEPOProblem"),
        ("--problem DecisionProblem", "a sense, solve and objective"),
        ("--problem Newsvendor", "missing: underage, overage"),
        ("--seed_everything -3", "seed_everything must be from 0"),
        ("--data.gamma null", "gamma"),
        ("--problem.k 200", "k is 200"),
        ("--targets.new.items 3", "Give both the same shape"),
        ("--targets {} --distance.weights [0,0,0]", "distance: weights are all zero"),
        ("--trainer.val_check_interval 99", "val_check_interval"),
        ("--trainer.default_root_dir /dev/null/runs", "Cannot make a run folder"),
    ],
)
def test_a_wrong_setting(setting, message):
    assert message in refusal(f"fit --config topk {QUICK} {setting}")
    assert not list(Path().glob("runs/*"))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"model:\n  a: 1\n   b: 2", "mine.yaml, line 3: not valid YAML"),
        (b"data:\n  seed: 1\n  seed: 2", "line 3: not valid YAML: the key 'seed' is given twice"),
        (b"\x80\x81", "not a text file"),
        ("data:\xa0\n  seed: 1".encode(), "no-break spaces"),
        (b"", "holds no settings"),
        (b"format: 2", "Upgrade ptotransfer"),
        (b"trainer: 3", "trainer must hold settings"),
        (b"data: {class_path: TopKDataModule, gamma: 1}", "Put it under init_args"),
        (b"traner: {max_epochs: 1}", "Did you mean 'trainer'?"),
        (b"trainer: {max_epoch: 1}", "Did you mean 'trainer.max_epochs'?"),
        (b"name: !!python/object/apply:os.getcwd []", "not valid YAML"),
        (b"name: !!binary aGk=", "plain"),
        (b"trainer: &loop {callbacks: *loop}", "plain"),
    ],
)
def test_a_wrong_config_file(content, message):
    Path("mine.yaml").write_bytes(content)
    assert message in refusal("fit --config topk --config mine.yaml")


def test_yaml_keeps_names_and_dates_as_text():
    text = "\ufeffNO: 010\r\n17: 2018-03-01\r\nbase: &b {rate: 5e-4}\r\nmore: {<<: *b, size: 10}"
    assert load_yaml(text.encode(), "") == {
        "NO": "010",
        "17": "2018-03-01",
        "base": {"rate": 0.0005},
        "more": {"rate": 0.0005, "size": 10},
    }


def test_any_text_and_empty_values_pass_through_a_config():
    Path("mine.yaml").write_text("name:\ntargets:\n  Köln 🥐: {gamma: 1}\ndata:", encoding="utf-8")
    printed = load_yaml(run("fit --config topk --config mine.yaml --print_config").out, "")
    assert (printed["name"], printed["targets"]) == ("topk", {"Köln 🥐": {"gamma": 1}})


def test_a_damaged_archive_is_named():
    Path("warcraft_maps.tar.gz").write_text("not an archive")
    assert "damaged or incomplete" in refusal("fit --config warcraft --data.root .")


class Payload:
    def __reduce__(self):
        return Path.touch, (Path("ran"),)


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (lambda good, file: file.write(good[: len(good) // 2]), "damaged"),
        (lambda good, file: file.write(good.replace(b"underage", b"underagf")), "checksum"),
        (lambda good, file: pickle.dump(Payload(), file), "damaged"),
        (lambda good, file: torch.save({"state_dict": Payload()}, file), "could run code"),
        (lambda good, file: torch.save({"state_dict": {}}, file), "not ptotransfer's"),
    ],
)
def test_a_file_that_is_no_checkpoint(trained, write, message):
    with Path("bad.ckpt").open("wb") as file:
        write((trained[0] / "last.ckpt").read_bytes(), file)
    assert message in refusal("validate --ckpt_path bad.ckpt")
    assert not Path("ran").exists()


def edited(trained, entry=None, **sections):
    """A stranger's checkpoint, beside a module of theirs that must never be imported."""
    checkpoint = torch.load(trained[0] / "last.ckpt", weights_only=True)
    checkpoint["ptotransfer_cli"]["config"].update(sections)
    checkpoint["ptotransfer_cli"].update(entry or {})
    checkpoint["hyper_parameters"] = {"_class_path": "stranger.Thing"}
    torch.save(checkpoint, "edited.ckpt")
    Path("stranger.py").write_text("open('ran', 'w').close()")
    return "--ckpt_path edited.ckpt"


@pytest.mark.parametrize(
    ("entry", "message"), [({"format": 2}, "Upgrade ptotransfer"), ({"config": 7}, "damaged")]
)
def test_a_newer_or_damaged_config_in_a_checkpoint(trained, entry, message):
    assert message in refusal(f"validate {edited(trained, entry)}")


def own_module(**init_args):
    predictor = {"class_path": "ptotransfer.MLP", "init_args": {"features": 13}}
    init_args = {"predictor": predictor, "loss": "mse", **init_args}
    return {"class_path": "ptotransfer.DecisionFocusedModule", "init_args": init_args}


@pytest.mark.parametrize(
    "sections",
    [
        {"problem": {"class_path": "stranger.Thing"}},
        {"data": "stranger.Thing"},
        {"model": own_module(predictor="stranger.Thing")},
        {"model": own_module(loss_args="{a: {class_path: stranger.Thing}}")},
        {"targets": {"a": "{class_path: stranger.Thing}"}},
        {"data": "{class_path: ptotransfer.WarcraftDataModule, init_args: {download: true}}"},
    ],
)
def test_a_checkpoint_cannot_import_or_download(trained, sections):
    line = edited(trained, **{"targets": {}, **sections})
    assert "checkpoint edited.ckpt" in refusal(f"validate {line}")
    assert not Path("ran").exists()
    assert "stranger" not in sys.modules


def test_a_checkpoint_cannot_set_callbacks_functions_or_folders(trained):
    trainer = {"callbacks": "stranger.Thing", "default_root_dir": "elsewhere", "max_epochs": 5}
    distance = {"predict": "stranger.function", "pictures": False}
    ended = run(
        f"fit {edited(trained, name='../up', trainer=trainer, distance=distance, targets={})}"
    )
    assert "may not set distance.predict, trainer.callbacks" in ended.err
    assert {path.parent.as_posix() for path in Path().glob("*/*/*")} == {"runs/..-up-1"}
    assert not Path("ran").exists()


OWN = """
problem: support.own_classes.Cheapest
model:
  class_path: DecisionFocusedModule
  init_args:
    predictor: {class_path: torch.nn.Linear, init_args: {in_features: 3, out_features: 3}}
    loss: SPOPlus
    learning_rate: 2e-1
data: support.own_classes.Routes
targets: {007: {toll: 2}}
trainer: {max_epochs: 4}
"""


def test_own_classes_run_from_a_config_and_never_from_a_checkpoint_alone():
    Path("own.yaml").write_text(OWN)
    suggested = run(f"fit --config own.yaml {QUICK}").out.partition("Next: python -m ptotransfer")[
        2
    ]
    assert "--config runs/own-1/config.yaml" in refusal("test --ckpt_path runs/own-1")
    tested = result(suggested)
    assert tested["source"]["regret"] < tested["source"]["initial_regret"] / 2
    assert [(row["target"], row["instances"]) for row in tested["targets"]] == [("007", 10)]
    assert tested["source"]["regret"] == pytest.approx(tested["metrics"]["test/regret"], abs=1e-6)


def test_own_classes_need_no_annotations():
    Path("own.yaml").write_text(OWN.replace("Routes", "Tolled"))
    first = result(f"fit --config own.yaml {QUICK} --data.toll 0.5 --trainer.max_epochs 1")
    assert result("fit --config runs/own-1/config.yaml")["targets"] == first["targets"]
