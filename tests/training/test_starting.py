import sys
from argparse import Namespace
from importlib import import_module

import numpy as np
import pytest
import safetensors.torch
import torch
from lightning.fabric.utilities.data import AttributeDict
from torch import nn

import ptotransfer as pto


def network(seed, labels=2):
    torch.manual_seed(seed)
    return nn.Sequential(nn.Linear(3, 4), nn.ReLU(), nn.Linear(4, labels))


def started(given, predictor=None):
    return pto.DecisionFocusedModule(predictor or network(1), pto.TopK(), "mse", init_from=given)


def prefixed(prefix, weights):
    return {prefix + name: values for name, values in weights.items()}


WEIGHTS = network(0).state_dict()


@pytest.mark.filterwarnings("error")
def test_a_state_dict_loads_from_memory_and_from_each_kind_of_file(tmp_path):
    torch.save(WEIGHTS, tmp_path / "plain.pt")
    torch.save(WEIGHTS, tmp_path / "old.pt", _use_new_zipfile_serialization=False)
    torch.save({"epoch": 3, "model_state_dict": prefixed("module.", WEIGHTS)}, tmp_path / "own.pt")
    safetensors.torch.save_file(prefixed("_orig_mod.", WEIGHTS), tmp_path / "w.safetensors")
    for given in (WEIGHTS, *tmp_path.iterdir()):
        module = started(given)
        torch.testing.assert_close(module.predictor.state_dict(), WEIGHTS)
        assert list(module.loaded_weights.used.values()) != []
        assert isinstance(module.hparams.get("init_from", ""), str)


def test_a_strangers_checkpoint_gives_its_weights_and_none_of_its_objects(tmp_path, monkeypatch):
    (tmp_path / "their_project.py").write_text("class Settings: pass")
    monkeypatch.syspath_prepend(tmp_path)
    settings = import_module("their_project").Settings()
    settings.width = 4
    hyper = AttributeDict(own=settings, args=Namespace(lr=np.float64(0.1)), folder=tmp_path)
    weights = prefixed("model.net.", WEIGHTS) | {"loss.weight": torch.ones(2)}
    content = {"state_dict": weights, "hyper_parameters": hyper, "means": np.ones(3)}
    torch.save(content, tmp_path / "theirs.ckpt")
    del sys.modules["their_project"]
    with pytest.warns(UserWarning, match=r"used model\.net\.0\.weight, .* It left loss\.weight\."):
        module = started(tmp_path / "theirs.ckpt")
    torch.testing.assert_close(module.predictor.state_dict(), WEIGHTS)
    assert "their_project" not in sys.modules


def test_a_head_of_another_size_is_left_and_named():
    with pytest.warns(UserWarning, match="keeps its own first values for 2.weight, 2.bias"):
        module = started(WEIGHTS, network(1, labels=5))
    assert module.loaded_weights.left == ["2.weight", "2.bias"]
    assert torch.equal(module.predictor[0].weight, WEIGHTS["0.weight"])
    assert torch.equal(module.predictor[2].weight, network(1, labels=5)[2].weight)


def test_a_backbone_finds_its_place_and_one_network_fills_every_start():
    predictor = nn.ModuleDict({"trunk": network(1), "head": nn.Linear(3, 4)})
    with pytest.warns(UserWarning, match="head.weight"):
        started(WEIGHTS, predictor)
    torch.testing.assert_close(predictor["trunk"].state_dict(), WEIGHTS)
    weights = pto.MLP(1, per_item=True).state_dict()
    for start in pto.TopKModule(init_from=weights).predictor.starts:
        torch.testing.assert_close(start.state_dict(), weights)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (network(0), "whole object"),
        ({"epoch": 1}, "holds no weights"),
        ({"fc.weight": torch.ones(4, 3)}, "None of its weights fits"),
        (WEIGHTS | {"0.bias": torch.full([4], torch.nan)}, "NaN in 0.bias"),
    ],
)
def test_a_file_without_usable_weights_is_refused(content, message, tmp_path):
    torch.save(content, tmp_path / "bad.pt")
    with pytest.raises(pto.InputError, match=f"init_from: .*{message}"):
        started(tmp_path / "bad.pt")


@pytest.mark.parametrize("name", ["cut.pt", "cut.safetensors"])
def test_a_cut_file_is_refused(name, tmp_path):
    path = tmp_path / name
    (torch.save if name == "cut.pt" else safetensors.torch.save_file)(WEIGHTS, path)
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(pto.InputError, match="is damaged"):
        started(path)
