import json
import os
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ptotransfer as pto
from ptotransfer.adaptation.bundle_file import checksum

STORED = Path(__file__).parents[1] / "stored" / "bundle.json"
ROWS = "date,store,temperature,sky\n2024-03-30,007,2,rain\n2024-04-01,007,-1,clear\n"
ORDERS = [166.2854, 79.53298]

JSON = st.recursive(
    st.none()
    | st.booleans()
    | st.sampled_from([0, 1, -1, 2, 10**9, 10**400, 1e308, "", "sky", "date", "ptotransfer.TopK"])
    | st.floats()
    | st.text(max_size=4),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=2), inner, max_size=2)
    ),
    max_leaves=4,
)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bundles")
    (folder / "rows.csv").write_text(ROWS)
    return folder


def content():
    stored = json.loads(STORED.read_text(encoding="utf-8"))
    del stored["sha256"]
    return stored


def forged(folder, stored):
    """A file with a true checksum, as anyone can write."""
    (folder / "b.json").write_text(json.dumps(stored | {"sha256": checksum(stored)}))
    return folder / "b.json"


def places(node):
    """Every container within a JSON value, with each of its keys."""
    keys = node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ()
    for key in keys:
        yield node, key
        yield from places(node[key])


def orders(path, folder):
    return pto.Bundle.load(path).predict(folder / "rows.csv")["order"].tolist()


def test_a_bundle_of_the_first_release_gives_the_same_orders(folder):
    assert orders(STORED, folder) == ORDERS


def test_the_file_means_what_the_manual_says():
    stored = content()
    temperature = stored["encoding"]["encoders"][2]
    saturday, rain = [0, 0, 0, 0, 0, 1, 0], [0, 1]
    inputs = [*saturday, *rain, (2 - temperature["mean"]) / temperature["scale"], 1]
    score = sum(a * b for a, b in zip(inputs, stored["coefficients"][0], strict=True))
    assert stored["label_scale"] * score == pytest.approx(ORDERS[0])


def test_saving_again_keeps_the_content_and_other_files(tmp_path, folder):
    bundle = pto.Bundle.load(STORED)
    bundle.save(tmp_path / "b.json")
    again = json.loads((tmp_path / "b.json").read_text(encoding="utf-8"))
    for key in content().keys() - {"format", "release", "encoding"}:
        assert again[key] == content()[key]
    assert orders(tmp_path / "b.json", folder) == ORDERS
    with pytest.raises(pto.InputError, match="already exists"):
        bundle.save(tmp_path / "b.json")


def test_an_editor_may_change_the_spacing_and_line_ends(folder):
    text = STORED.read_text(encoding="utf-8").replace("\n", "\r\n").replace("  ", "\t")
    (folder / "b.json").write_bytes(text.encode("utf-8-sig"))
    assert orders(folder / "b.json", folder) == ORDERS


def test_a_newer_format_is_refused_as_newer(folder):
    (folder / "b.json").write_text('{"kind": "ptotransfer bundle", "format": 3}')
    with pytest.raises(pto.InputError, match=r"has format 3.*Upgrade"):
        pto.Bundle.load(folder / "b.json")


@pytest.mark.parametrize(
    "data", [b"", b"[]", b"\x80\x04N.", b'{"format": 1}', b"[" * 10**5, b"9" * 10**4], ids=len
)
def test_another_kind_of_file_is_refused(folder, data):
    (folder / "b.json").write_bytes(data)
    with pytest.raises(pto.InputError, match="is not a bundle"):
        pto.Bundle.load(folder / "b.json")


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_is_refused_and_not_waited_on(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(pto.InputError, match="is not a bundle"):
        pto.Bundle.load(tmp_path / "pipe")


@pytest.mark.parametrize("name", ["stranger.Problem", "os.system", "ptotransfer.PyEPOProblem"])
def test_a_bundle_cannot_name_code(folder, monkeypatch, name):
    (folder / "stranger.py").write_text("raise SystemExit('imported')")
    monkeypatch.syspath_prepend(folder)
    problem = {"class_path": name, "init_args": {"model": {"class_path": "stranger.Model"}}}
    with pytest.raises(pto.InputError, match=f"may not import code.*problem='{name}'"):
        pto.Bundle.load(forged(folder, content() | {"problem": problem}))
    assert "stranger" not in sys.modules


def test_another_problem_than_its_own_is_refused():
    with pytest.raises(pto.InputError, match=r"another problem.*underage=4"):
        pto.Bundle.load(STORED, pto.Newsvendor(9, 1))


@settings(max_examples=100)
@given(at=st.integers(0, 10**6), byte=st.binary(max_size=1), cut=st.booleans())
def test_damage_gives_the_same_orders_or_a_refusal(folder, at, byte, cut):
    data = STORED.read_bytes()
    at %= len(data)
    (folder / "b.json").write_bytes(data[:at] + byte + (b"" if cut else data[at + 1 :]))
    try:
        found = orders(folder / "b.json", folder)
    except pto.InputError:
        return
    assert found == ORDERS


@pytest.mark.filterwarnings("ignore::UserWarning")
@settings(max_examples=150)
@given(at=st.integers(0, 10**6), value=JSON, remove=st.booleans())
def test_forged_content_gives_finite_orders_or_a_refusal(folder, at, value, remove):
    stored = content()
    everywhere = list(places(stored))
    node, key = everywhere[at % len(everywhere)]
    if remove:
        del node[key]
    else:
        node[key] = value
    try:
        found = orders(forged(folder, stored), folder)
    except pto.InputError:
        return
    assert len(found) == 2
    assert all(0 <= order < float("inf") for order in found)
