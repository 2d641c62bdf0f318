"""Keys, the store, and running only what is missing."""

import resource
import signal
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

from ptotransfer.errors import InputError
from ptotransfer.jobs.executors import LocalExecutor, make_executor
from ptotransfer.jobs.job import Job
from ptotransfer.jobs.runner import run_jobs
from ptotransfer.jobs.store import DamagedResultError, Store
from support.jobs import square

ARRAY = np.arange(6.0).reshape(2, 3)
JOB = Job("job", "numpy:sum", {"a": ARRAY, "more": {"x": 1, "y": np.ones(2)}}, "sum")
RESULT = {"b": [1, 0.1, None, "é", float("nan")], "a": ARRAY.T, "flag": np.array(True)}


def squares(numbers, log=None):
    return [Job.of(f"job {n}", square, number=n, log=log and str(log)) for n in numbers]


def test_a_key_ignores_names_modules_dict_order_and_memory_layout():
    settings = {"more": {"y": np.ones(2), "x": np.int64(1)}, "a": np.asfortranarray(ARRAY)}
    assert Job("other", "moved:total", settings, "sum").key == JOB.key


def test_a_key_changes_with_anything_that_could_change_the_result():
    arrays = [ARRAY, ARRAY + 1e-15, ARRAY.reshape(3, 2), ARRAY.view(np.int64), ARRAY.tolist()]
    jobs = [replace(JOB, settings={**JOB.settings, "a": array}) for array in arrays]
    jobs += [replace(JOB, version=2), replace(JOB, kind="prod")]
    jobs += [replace(JOB, settings={**JOB.settings, "more": {"x": 2, "y": np.ones(2)}})]
    assert len({job.key for job in jobs}) == len(jobs)


@pytest.mark.parametrize("value", [object(), np.array(["text"]), {1, 2}])
def test_a_job_holds_plain_data_only(value):
    with pytest.raises(InputError, match="A job cannot hold"):
        _ = Job("job", "numpy:sum", {"a": value}, "sum").key


def test_a_result_comes_back_as_it_was_saved(tmp_path):
    Store(tmp_path).save(JOB, RESULT)
    loaded = Store(tmp_path).load(JOB)
    np.testing.assert_equal(loaded, RESULT)
    assert list(loaded) == list(RESULT)


def test_no_cut_or_changed_file_is_read_as_another_result(tmp_path):
    store = Store(tmp_path)
    store.save(JOB, RESULT)
    whole = store.path(JOB).read_bytes()
    for at in range(len(whole)):
        store.path(JOB).write_bytes(whole[:at])
        with pytest.raises(DamagedResultError):
            store.load(JOB)
        store.path(JOB).write_bytes(whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :])
        try:
            np.testing.assert_equal(store.load(JOB), RESULT)  # the job's name is only a label
        except DamagedResultError:
            continue


def test_a_file_under_another_jobs_key_is_refused(tmp_path):
    store, other = Store(tmp_path), replace(JOB, version=2)
    store.save(JOB, RESULT)
    store.path(JOB).rename(store.path(other))
    with pytest.raises(DamagedResultError):
        store.load(other)


@pytest.mark.parametrize(
    ("marker", "message"), [('{"format": 99}', "Upgrade"), ('{"form', "damaged"), ("[]", "damaged")]
)
def test_a_newer_or_damaged_store_is_refused(tmp_path, marker, message):
    (tmp_path / "store.json").write_text(marker)
    with pytest.raises(InputError, match=message):
        Store(tmp_path)


def test_only_missing_and_damaged_jobs_run_again(tmp_path):
    store, log = Store(tmp_path), tmp_path / "log"
    jobs = squares([3, 2, 1], log)
    run_jobs(jobs[1:], store)
    store.path(jobs[2]).write_bytes(b"half")
    with pytest.warns(UserWarning, match="job 1 is damaged"):
        outcome = run_jobs(iter(jobs), store)
    assert log.read_text().split() == ["2", "1", "3", "1"]
    assert outcome.reused == 1
    assert list(outcome.results.items()) == list(run_jobs(jobs).results.items())
    assert outcome.results["job 3"] == {"square": 9, "pair": [3, 3]}


def test_a_failed_job_is_reported_and_loses_no_other(tmp_path):
    store, jobs = Store(tmp_path), squares([12, 13, 14, 15])
    outcome = run_jobs(jobs, store)
    assert [job in store for job in jobs] == [True, False, False, True]
    assert "Traceback" in outcome.failures["job 13"].details
    with pytest.raises(InputError, match=r"2 of 4 .*\n  job 13: ZeroDiv.*\n  job 14: Give"):
        outcome.check()


def test_a_full_disk_keeps_earlier_results_and_a_rerun_recovers(tmp_path):
    store = Store(tmp_path)
    jobs = [Job(f"{size} ones", "numpy:ones", {"shape": size}, "ones") for size in (10, 1_000_000)]
    limit, handler = resource.getrlimit(resource.RLIMIT_FSIZE), signal.getsignal(signal.SIGXFSZ)
    resource.setrlimit(resource.RLIMIT_FSIZE, (4_000_000, limit[1]))
    assert handler == signal.SIG_IGN  # Python's default, which turns the signal into an error
    try:
        with pytest.raises(OSError, match="too large"):
            run_jobs(jobs, store)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limit)
    assert list((tmp_path / "ones").iterdir()) == [store.path(jobs[0])]
    assert run_jobs(jobs, store).reused == 1


def test_writers_that_share_a_folder_agree(tmp_path):
    jobs = [Job(str(size), "numpy:ones", {"shape": size}, "ones") for size in range(20_000, 20_020)]
    with ThreadPoolExecutor(4) as pool:
        outcomes = list(pool.map(lambda _: run_jobs(jobs, Store(tmp_path)), range(4)))
    for outcome in outcomes:
        assert [ones.sum() for ones in outcome.results.values()] == list(range(20_000, 20_020))
    assert len(list((tmp_path / "ones").iterdir())) == len(jobs)


def test_jobs_need_distinct_names():
    with pytest.raises(InputError, match="Two jobs are called 'job 1'"):
        run_jobs(squares([1, 1]))


def test_map_raises_the_failure():
    assert LocalExecutor().map(abs, [-2, 1]) == [2, 1]
    with pytest.raises(InputError, match="Give another number"):
        LocalExecutor().map(square, [14])
    with pytest.raises(RuntimeError, match="ZeroDivisionError: unlucky"):
        LocalExecutor().map(square, [13])


def test_rays_options_are_refused_without_ray():
    with pytest.raises(InputError, match="executor='ray'"):
        make_executor("local", gpus=1)
