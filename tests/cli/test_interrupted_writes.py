"""A kill or a full disk, in each command that writes a file. `fit` and `study` have their own."""

import multiprocessing
import shutil
import signal
import sys
from pathlib import Path

import pytest

from support.commands import run, run_until_killed
from support.shops import OPTIONS, disk_full_at, saved, shops

TABLE = f"sales.csv {OPTIONS}"
TRANSFER = f"transfer {TABLE} --target 007 --learner linear"
COMMANDS = {
    "sales.csv": "example .",
    "distances.csv": f"distance {TABLE} --output distances.csv",
    "ranking.csv": f"rank {TABLE} --target 007 --bootstrap 0 --output ranking.csv",
    "model.json": f"{TRANSFER} --output model.json",
    "orders.xlsx": "predict --bundle bundle.json --periods 7 --output orders.xlsx",
    "drift.json": "drift sales.csv --bundle bundle.json --since 2024-03-11 --output drift.json",
    "cases.csv": f"backtest {TABLE} --targets 007 --rows 7 --learner linear --output .",
}


@pytest.fixture(scope="module")
def prepared(tmp_path_factory):
    folder, frame = tmp_path_factory.mktemp("inputs"), shops(new=None)
    saved(frame.drop(columns=["temperature", "sky"]), folder)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        assert run(f"{TRANSFER} --where 'date<2024-01-22'").status == 0
    return folder


def killed_while_writing(line, suffix):
    """A plain fork could inherit a lock that one of this process's threads holds, and hang."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["pandas", "scipy.optimize", "torch"])
    child = context.Process(target=run_until_killed, args=(line, suffix), daemon=True)
    child.start()
    child.join(120)
    return child.exitcode == -signal.SIGKILL


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
@pytest.mark.parametrize("name", COMMANDS)
def test_the_old_file_stays_whole_and_a_repeat_clears_up(name, prepared, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(prepared, tmp_path / "work"))
    line, path = f"{COMMANDS[name]} --overwrite", Path(name)
    path.write_bytes(b"old")

    with disk_full_at(20):
        ended = run(line)
    assert ended.status == 2
    assert "File too large" in ended.err
    assert path.read_bytes() == b"old"
    assert not list(Path().rglob(".partial-*"))

    assert killed_while_writing(line, path.suffix)
    assert path.read_bytes() == b"old"
    assert list(Path().rglob(".partial-*"))

    assert run(line).status == 0
    assert path.read_bytes() != b"old"
    assert not list(Path().rglob(".partial-*"))
