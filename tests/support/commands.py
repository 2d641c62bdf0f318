"""Running a command in this process, and what the tests of `fit` share."""

import io
import json
import os
import shlex
import signal
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from typing import NamedTuple

import torch

from ptotransfer.cli.main import main

QUICK = "--distance.pictures false --distance.solver exact"
BAKERY = f"fit --config bakery {QUICK} --data.train_size 56 --data.test_size 7 --data.batch_size 28"


class Ended(NamedTuple):
    status: int
    out: str
    err: str


def run(line):
    out, err = io.StringIO(), io.StringIO()
    with redirect_stdout(out), redirect_stderr(err):
        status = main(shlex.split(line))
    return Ended(status, out.getvalue(), err.getvalue())


def run_until_killed(line, suffix):
    """In a child: be killed just before a file with this suffix would take its place."""
    replace = Path.replace

    def die(partial, path):
        if partial.suffix == suffix and "store" not in Path(path).parts:
            os.kill(os.getpid(), signal.SIGKILL)
        return replace(partial, path)

    Path.replace = die
    run(line)


def result(line):
    ended = run(f"{line} --json")
    assert ended.status == 0, ended.err
    return json.loads(ended.out)


def refusal(line):
    """The one line with which a mistake ends."""
    ended = run(line)
    assert (ended.status, ended.out) == (2, "")
    (message,) = [each for each in ended.err.split("\n") if each and "Training: " not in each]
    assert message.startswith("error: ")
    return message


def weights(path):
    return torch.load(path, weights_only=True)["state_dict"]
