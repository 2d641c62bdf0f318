"""A real Ray instance, which this file starts on loopback."""

import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import psutil
import pytest

from ptotransfer.errors import InputError
from ptotransfer.experiments.study.config import StudyConfig
from ptotransfer.experiments.study.plan import run_study
from ptotransfer.experiments.study.tables import make_tables
from ptotransfer.jobs.executors import RayExecutor, make_executor
from ptotransfer.jobs.job import Job
from ptotransfer.jobs.ray_connection import private_settings
from ptotransfer.jobs.runner import run_jobs
from ptotransfer.jobs.store import Store
from support.jobs import die, resources, square
from support.studies import TINY

ray = pytest.importorskip("ray")

TESTS = Path(__file__).parents[1]


@pytest.fixture(scope="module")
def executor():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", os.pathsep.join([str(TESTS), str(TESTS.parent)]))
        with make_executor("ray") as started:
            assert not ray.is_initialized()
            assert started.map(lambda number: -number, range(9)) == [-n for n in range(9)]
            yield started
    assert not ray.is_initialized()


def test_the_private_names_that_keep_ray_on_loopback_are_still_there():
    assert [name for owner, name, _ in private_settings() if not hasattr(owner, name)] == []


def test_ray_listens_on_loopback_alone_and_starts_no_api_server(executor):
    def is_ray(process):
        return "ray" in " ".join(process.cmdline())

    processes = [each for each in psutil.Process().children(recursive=True) if is_ray(each)]
    hosts = {
        connection.laddr.ip.removeprefix("::ffff:")
        for process in [psutil.Process(), *processes]
        for connection in process.net_connections()
        if connection.status == psutil.CONN_LISTEN
    }
    assert "127.0.0.1" in hosts
    assert hosts <= {"127.0.0.1", "::1"}
    assert not any("dashboard.py" in " ".join(process.cmdline()) for process in processes)


def test_a_killed_workers_job_is_retried_and_one_that_always_dies_loses_no_other(
    executor, tmp_path
):
    jobs = [
        Job.of("dies once", die, log=str(tmp_path / "once"), times=1),
        Job.of("always dies", die, log=str(tmp_path / "always"), times=99),
        Job.of("raises", square, number=13, log=str(tmp_path / "raises")),
        Job.of("works", square, number=3),
    ]
    outcome = run_jobs(jobs, executor=RayExecutor(retries=1))
    assert outcome.results == {"dies once": 2, "works": {"square": 9, "pair": [3, 3]}}
    assert "worker died" in outcome.failures["always dies"].message
    assert outcome.failures["raises"].message == "ZeroDivisionError: unlucky"
    assert [(tmp_path / name).read_text() for name in ("always", "raises")] == ["xx", "13\n"]


def test_a_job_gets_the_cpus_that_were_asked_for_and_never_waits_for_what_is_not_there(executor):
    outcome = run_jobs([Job.of("job", resources)], executor=RayExecutor(cpus=0.5))
    assert outcome.results == {"job": {"CPU": 0.5}}
    with pytest.MonkeyPatch.context() as patch, pytest.raises(InputError, match="999 GPUs"):  # noqa: PT012
        patch.setattr(executor, "gpus", 999)
        executor.map(abs, [1])


def test_an_existing_cluster_is_joined_by_its_address_and_left_running(executor):
    address = ray.get_runtime_context().gcs_address
    assert address.startswith("127.0.0.1:")
    code = (
        "from ptotransfer.jobs.executors import make_executor\n"
        f"with make_executor('ray', {address!r}) as executor: print(executor.map(abs, [-4]))"
    )
    environment = os.environ | {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
    assert subprocess.check_output([sys.executable, "-c", code], env=environment).split() == [
        b"[4]"
    ]
    assert executor.map(abs, [-5]) == [5]


def test_a_study_gives_the_same_tables_on_ray(executor, tmp_path):
    config = StudyConfig.from_dict(TINY | {"fine_tuning": {}, "bound": {"k1": 1, "k2": 1}})
    one_worker = RayExecutor(cpus=ray.cluster_resources()["CPU"])  # each would import Lightning
    there = run_study(config, Store(tmp_path / "there"), one_worker)
    there.outcome.check()
    for name, table in make_tables(run_study(config, Store(tmp_path / "here"))).items():
        pd.testing.assert_frame_equal(make_tables(there)[name], table, check_exact=True)


def test_a_missing_extra_names_its_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    with pytest.raises(InputError, match=r'pip install "\.\[ray\]"'):
        make_executor("ray")
