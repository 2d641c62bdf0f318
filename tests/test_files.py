"""A reader sees the whole of a file or none of it."""

import errno
import json
import subprocess
import sys
from datetime import date

import numpy as np
import pytest

from ptotransfer import InputError
from ptotransfer.files import (
    atomic_path,
    check_format,
    refuse_overwrite,
    shell_command,
    to_json,
    write_text,
)


@pytest.mark.parametrize("failure", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space left")])
def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path, failure):
    def write_half():
        with atomic_path(path) as partial:
            partial.write_text("ha")
            raise failure

    path = tmp_path / "new folder" / "result.csv"
    write_text(path, "Köln")
    with pytest.raises(type(failure)) as caught:
        write_half()
    assert (list(path.parent.iterdir()), path.read_text("utf-8")) == ([path], "Köln")
    assert getattr(caught.value, "filename", str(path)) == str(path)


def test_the_next_write_clears_what_a_kill_left_but_not_a_living_writers_file(tmp_path):
    path = tmp_path / "result.csv"
    write_text(path, "old")
    code = (
        "import os, sys; from ptotransfer.files import atomic_path\n"
        "with atomic_path(sys.argv[1]) as partial: partial.write_text('ha'); os._exit(9)"
    )
    subprocess.run([sys.executable, "-c", code, path], check=False)
    (tmp_path / ".partial-notes.txt").write_text("a user's own")
    assert (len(list(tmp_path.iterdir())), path.read_text()) == (3, "old")
    with atomic_path(path) as living:
        living.write_text("new")
        write_text(tmp_path / "other.csv", "text")
    left = sorted(each.name for each in tmp_path.iterdir())
    assert (left, path.read_text()) == ([".partial-notes.txt", "other.csv", "result.csv"], "new")


@pytest.mark.parametrize(
    ("platform", "quoted"),
    [("linux", "--bundle 'New Town.json'"), ("win32", '--bundle "New Town.json"')],
)
def test_a_printed_command_is_quoted_for_the_platforms_shell(platform, quoted, monkeypatch):
    monkeypatch.setattr(sys, "platform", platform)
    assert shell_command(["--bundle", "New Town.json"]) == quoted


def test_a_printed_command_redirects_nothing_on_windows(monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")
    words = ["--where", "date<2024", "a&b", 'say "hi"', "plain=1"]
    assert shell_command(words) == '--where "date<2024" "a&b" "say ""hi""" plain=1'


def test_only_a_regular_file_is_replaced_and_only_when_asked(tmp_path):
    with pytest.raises(InputError, match="not a regular file"):
        write_text(tmp_path, "text")
    with pytest.raises(InputError, match="overwrite=True"):
        refuse_overwrite(tmp_path, overwrite=False)


def test_a_private_file_stays_private(tmp_path):
    path = tmp_path / "orders.csv"
    path.touch(mode=0o600)
    write_text(path, "new")
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("new", 0o600)


def test_json_is_strict_and_plain():
    data = {7: np.array([1.5, np.nan]), "day": date(2018, 3, 1), "n": (np.int64(3), np.inf)}
    assert json.loads(to_json(data)) == {"7": [1.5, None], "day": "2018-03-01", "n": [3, None]}


@pytest.mark.parametrize(
    ("found", "message"), [(3, "Upgrade"), (None, "damaged"), ("1", "damaged")]
)
def test_a_newer_or_missing_format_is_refused(found, message):
    with pytest.raises(InputError, match=message):
        check_format(found, 2, "The bundle")
