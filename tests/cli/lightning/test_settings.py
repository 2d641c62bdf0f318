"""How the command line's settings are read, and problems that are given as data."""

import json
import re
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
import yaml
from jsonargparse import ArgumentError, ArgumentParser

import ptotransfer as pto
from ptotransfer.cli.lightning.internals import importing_only, setting_names
from ptotransfer.cli.lightning.options import parse_options
from ptotransfer.resources import presets
from support.commands import QUICK, refusal, result, run, weights


def printed_config(line):
    ended = run(f"fit {line} --print_config")
    assert ended.status == 0, ended.err
    return yaml.safe_load(ended.out)


@pytest.mark.parametrize(
    ("words", "replaced"),
    [
        ("--data.store 2 --data.store 3", "--data.store 2"),
        ("--data.init_args.store=2 --data.store 3", "--data.init_args.store 2"),
        ("--trainer.callbacks Timer --trainer.callbacks EarlyStopping", "callbacks Timer"),
        ("--targets.a.store 2 --targets {}", "--targets.a.store 2"),
    ],
)
def test_a_setting_that_is_given_twice_says_which_value_it_drops(words, replaced):
    with pytest.warns(UserWarning, match=f"replaces the earlier .*{replaced}"):
        parse_options("fit", words.split())


@pytest.mark.filterwarnings("error")
def test_repeats_that_drop_nothing_are_quiet():
    entry = "--trainer.callbacks+ EarlyStopping --trainer.callbacks.monitor"
    words = f"-c a -c b --data.store 2 --data.store 2 {entry} x {entry} y"
    assert parse_options("fit", words.split()).configs == ["a", "b"]


def test_two_checkpoints_are_warned_of_and_two_values_refused():
    assert "b.ckpt replaces a.ckpt" in run("test --ckpt_path a.ckpt --ckpt_path b.ckpt").err
    assert "'3' after --data.store" in refusal("fit --config bakery --data.store 2 3")


def test_one_key_of_a_target_changes_the_targets_of_the_command_line():
    config = printed_config("--config bakery --targets '{a: {store: 3}}' --targets.b.store 4")
    assert config["targets"] == {"a": {"store": 3}, "b": {"store": 4}}


@pytest.mark.parametrize("text", ["1,2,5,10,30", "(1,2,5,10,30)", "[1, 2, 5, 10, 30]"])
def test_a_problems_values_are_read_as_in_every_other_command(text):
    config = printed_config(f"--config inventory --problem.demands '{text}'")
    assert config["problem"]["init_args"]["demands"] == [1, 2, 5, 10, 30]


def own_arrays(width, context=None):
    """A config for a linear model on ``rows.npz``, which lacks only its problem."""
    features = np.random.default_rng(0).uniform(1, 2, (40, width))
    np.savez("rows.npz", features=features, labels=features[:, ::-1], **(context or {}))
    network = {"class_path": "ptotransfer.MLP", "init_args": {"features": width, "labels": width}}
    model = {"predictor": network, "loss": "mse"}
    config = {
        "model": {"class_path": "DecisionFocusedModule", "init_args": model},
        "data": {"class_path": "InstancesDataModule"},
    }
    config["trainer"] = {"max_epochs": 1}
    config["data"]["init_args"] = {"train": "rows.npz", "val": 0.2, "test": 0.2}
    Path("own.yaml").write_text(json.dumps(config))
    return f"fit --config own.yaml {QUICK}"


@pytest.mark.parametrize(
    ("flags", "problem"),
    [
        (
            "knapsack --problem.weights 3,4,5 --problem.capacity 8",
            lambda: pto.Knapsack([3, 4, 5], 8),
        ),
        (
            "GraphPath --problem.edges [[0,1],[1,2],[0,2]] --problem.start 0 --problem.end 2",
            lambda: pto.GraphPath([(0, 1), (1, 2), (0, 2)], start=0, end=2),
        ),
        (
            "Battery --problem.capacity 2 --problem.power 1 --problem.efficiency 0.9",
            lambda: pto.Battery(capacity=2, power=1, efficiency=0.9),
        ),
        (
            "LinearProgram --problem.sense max --problem.A_ub [[1,1,1]] --problem.b_ub [2] "
            "--problem.bounds '(0,1)'",
            lambda: pto.LinearProgram(sense="max", A_ub=[[1, 1, 1]], b_ub=[2], bounds=(0, 1)),
        ),
        (
            "Newsvendor --problem.underage 4,2,1 --problem.overage 1 --problem.capacity 3",
            lambda: pto.Newsvendor([4, 2, 1], 1, capacity=3),
        ),
    ],
)
def test_a_problem_from_flags_is_saved_and_decides_as_in_python(flags, problem):
    result(f"{own_arrays(3)} --problem {flags}")
    model = pto.DecisionFocusedModule.load_from_checkpoint("runs/own-1/last.ckpt")
    rows = pto.InstancesDataModule(train="rows.npz", val=0.2, test=0.2).instances("test")
    expected = problem().decide(model(rows.features).detach().double()).numpy()
    decisions = result("predict --ckpt_path runs/own-1")["decisions"]
    assert np.array([list(row.values())[1:] for row in decisions]) == pytest.approx(
        expected, abs=1e-5
    )


def test_a_cvxpy_model_is_named_by_its_path_and_its_checkpoint_imports_nothing():
    pytest.importorskip("cvxpy")
    Path("fund.py").write_text(
        "import cvxpy as cp\n"
        "z, y = cp.Variable(3, name='z'), cp.Parameter(3, name='y')\n"
        "model = cp.Problem(cp.Maximize(y @ z - cp.sum_squares(z)))\n"
    )
    names = "--problem.problem fund.model --problem.labels y --problem.decisions z"
    result(f"{own_arrays(3)} --problem CVXPYProblem {names}")
    Path("fund.py").write_text("raise SystemExit('imported')")
    del sys.modules["fund"]
    model = pto.DecisionFocusedModule.load_from_checkpoint("runs/own-1/last.ckpt")
    rows = pto.InstancesDataModule(train="rows.npz", val=0.2, test=0.2).instances("test")
    decided = pd.DataFrame(result("predict --ckpt_path runs/own-1")["decisions"]).iloc[:, 1:]
    assert decided.to_numpy() == pytest.approx(model(rows.features).detach().numpy() / 2, abs=1e-4)
    checkpoint = torch.load("runs/own-1/last.ckpt", weights_only=True)
    checkpoint["ptotransfer_cli"]["config"]["problem"]["init_args"]["problem"] = "fund.model"
    torch.save(checkpoint, "edited.ckpt")
    assert refusal("predict --ckpt_path edited.ckpt")


def test_numbers_in_quotes_are_numbers():
    quoted = re.sub(r"\b(\d+)\b", r'"\1"', presets()["bakery"].read_text().replace("store_", "s"))
    Path("quoted.yaml").write_text(quoted)
    config = printed_config("--config quoted.yaml")
    assert (config["problem"]["init_args"]["underage"], config["trainer"]["max_epochs"]) == (4, 30)


def test_predict_decides_under_each_rows_own_context():
    capacities = np.tile([0.0, 12.0], 20)
    line = own_arrays(3, {"context.capacity": capacities})
    knapsack = "--problem Knapsack --problem.weights 3,4,5 --problem.capacity null"
    result(f"{line} {knapsack} --model.learning_rate 0.2 --trainer.max_epochs 8")
    rows = pto.InstancesDataModule(train="rows.npz", val=0.2, test=0.2).instances("test")
    decisions = result("predict --ckpt_path runs/own-1")["decisions"]
    packed = np.array([list(row.values())[1:] for row in decisions]) @ [3, 4, 5]
    assert packed.tolist() == rows.context["capacity"].tolist()


def test_a_run_starts_from_a_plain_state_dict():
    line = f"{own_arrays(3)} --problem TopK --model.init_from weights.pt"
    network = pto.MLP(3, 3)
    torch.save(network.state_dict(), "weights.pt")
    ended = run(f"{line} --model.learning_rate 1e-12")
    assert "from the weights in weights.pt" in " ".join(ended.out.split())
    trained = weights("runs/own-1/last.ckpt")
    for name, values in network.state_dict().items():
        torch.testing.assert_close(trained[f"predictor.{name}"], values)


def test_jsonargparses_private_names_are_where_we_look_for_them():
    parser = ArgumentParser(exit_on_error=False)
    parser.add_argument("--a.kind", type=type[dict])
    assert "a.kind" in setting_names(parser)
    with importing_only([]), pytest.raises(ArgumentError):
        parser.parse_args(["--a.kind=collections.Counter"])
    assert parser.parse_args(["--a.kind=collections.Counter"]).a.kind.__name__ == "Counter"
