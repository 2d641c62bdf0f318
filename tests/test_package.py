"""What importing the package does, and what the dispatcher says."""

import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

import ptotransfer as pto
from ptotransfer.cli.main import COMMANDS
from support.commands import refusal, run

ROOT = Path(__file__).parents[1]

IMPORTS = """
import sys
import ptotransfer as pto
from ptotransfer.cli.main import main

main(["--help"])
assert not {"torch", "numpy", "yaml"} & set(sys.modules), "--help needs the standard library alone"

import logging, multiprocessing, os, random, signal, threading, warnings
import numpy as np, torch

data = pto.Instances(np.eye(3), np.eye(3))
pto.rank_sources({"a": data}, data, pto.TopK(), solver="sinkhorn")
assert not {"lightning", "wandb", "matplotlib"} & set(sys.modules), "a distance needs none of these"

# What a dependency changes on import is its own affair.
import lightning, matplotlib.figure, pandas, pyepo, pytorch_lightning, torchvision

def state():
    return (
        dict(os.environ), dict(matplotlib.rcParams), list(warnings.filters), list(sys.path),
        list(logging.root.handlers), signal.getsignal(signal.SIGINT), np.geterr(),
        random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist(),
        torch.get_num_threads(), torch.get_default_dtype(),
        threading.active_count(), multiprocessing.active_children(),
    )

before = state()
from ptotransfer import *
assert [(old, new) for old, new in zip(before, state()) if old != new] == []
"""


def test_importing_loads_little_and_changes_nothing():
    ended = subprocess.run(
        [sys.executable, "-c", IMPORTS], cwd=ROOT, capture_output=True, text=True
    )
    assert ended.returncode == 0, ended.stderr


def test_the_reference_covers_every_public_name():
    page = (ROOT / "docs" / "reference.md").read_text("utf-8").splitlines()
    assert {line.rpartition(".")[2] for line in page if line.startswith(":::")} == {*pto.__all__}


def test_no_two_classes_share_a_name():
    source = "\n".join(path.read_text("utf-8") for path in ROOT.glob("ptotransfer/**/*.py"))
    names = Counter(re.findall(r"(?m)^class (\w+)", source))
    assert [name for name, count in names.items() if count > 1] == []


def test_the_version_is_the_same_everywhere():
    assert run("--version").out == f"ptotransfer {pto.__version__}\n"
    assert f"\nversion: {pto.__version__}\n" in (ROOT / "CITATION.cff").read_text("utf-8")


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_help_with_an_example_and_json(command):
    assert f"  {command} " in run("--help").out
    ended = run(f"{command} --help")
    assert ended.status == 0
    assert "--json" in ended.out
    assert re.search(rf"(?is)examples?:.*ptotransfer {command}", ended.out)


def test_the_images_last_stage_has_certificates_for_wandb():
    last_stage = (ROOT / "Dockerfile").read_text("utf-8").rpartition("\nFROM ")[2]
    assert re.search(r"apt-get install .*ca-certificates", last_stage)


def test_a_mistyped_command_gets_the_nearest():
    assert "Did you mean 'rank'?" in refusal("rnak")
