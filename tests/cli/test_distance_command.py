import json
from itertools import permutations

import pandas as pd
import pytest

from ptotransfer.ranking import domains
from support.tables import LEVELS, command, reference_distance, sales

FRAME = sales()
PAIR = ("--source", "NA", "--target", "17")


@pytest.fixture
def run(tmp_path, capsys):
    return command("distance", tmp_path, capsys)


def measured(result):
    status, out, _ = result
    assert status == 0
    return {(line["source"], line["target"]): line for line in json.loads(out)["distances"]}


def test_the_whole_matrix_agrees_with_scipy(run, tmp_path):
    files = ("--heat-map", tmp_path / "map.svg", "--output", tmp_path / "pairs.csv")
    lines = measured(run("--json", *files))
    expected = {pair: reference_distance(FRAME, *pair) for pair in permutations(LEVELS, 2)}
    assert {pair: line["value"] for pair, line in lines.items()} == pytest.approx(expected)
    saved = pd.read_csv(tmp_path / "pairs.csv", dtype=str, keep_default_na=False)
    saved = saved.set_index(["source", "target"])["distance"].astype(float)
    assert saved.to_dict() == pytest.approx(expected)
    assert "Köln" in (tmp_path / "map.svg").read_text(encoding="utf-8")


def test_the_printed_matrix_has_sources_down_and_targets_across(run):
    rows = [line.split() for line in run()[1].splitlines()]
    top = rows.index(["source", "007", "17", "Köln", "NA"])
    assert rows[top + 2][:2] == ["007", "0"]
    assert float(rows[top + 2][3]) == pytest.approx(reference_distance(FRAME, "007", "Köln"), 0.01)
    assert ["007", "17"] in [row[:2] for row in rows[top + 6 :]]


def test_one_pair_with_weights_bounds_and_shares(run):
    (line,) = measured(run(*PAIR, "--weights", "1,0,3", "--solver", "sinkhorn", "--json")).values()
    exact = reference_distance(FRAME, "NA", "17", (0.25, 0, 0.75))
    assert line["lower"] - 1e-9 <= exact <= line["upper"] + 1e-9
    assert line["shares"]["labels"] == 0
    assert sum(line["shares"].values()) == pytest.approx(1)


def test_one_role_left_open(run):
    assert list(measured(run("--target", "NA", "--json"))) == [
        (s, "NA") for s in ("007", "17", "Köln")
    ]
    assert list(measured(run("--source", "NA", "--json"))) == [
        ("NA", t) for t in ("007", "17", "Köln")
    ]


def test_a_sampled_estimate_says_so(run):
    (line,) = measured(run(*PAIR, "--max-instances", 16, "--json")).values()
    assert line["estimated"]
    assert line["interval"][0] <= reference_distance(FRAME, "NA", "17") <= line["interval"][1]
    assert "likely" in run(*PAIR, "--max-instances", 16)[1]


def test_a_domain_without_labels_is_a_target_but_no_source(run):
    _, out, _ = run(frame=FRAME.assign(demand=FRAME.demand.where(FRAME.store != "NA")))
    assert "Left out as sources, since they have no labels: 'NA'" in out
    assert "Target 'NA': The target has no labels" in out


def test_threads_give_the_same_answers(run, monkeypatch):
    alone = run("--json")
    monkeypatch.setattr(domains, "_THREADED_PAIRS", range(1000))
    monkeypatch.setattr("torch.get_num_threads", lambda: 2)
    assert run("--json")[:2] == alone[:2]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--source", "Koln"], "Unknown source 'Koln'. Did you mean 'Köln'?"),
        (["--where", "store=17"], "only one domain"),
        ([], "limited to 3. Choose a --target"),
        ([*PAIR, "--weights", "calibrated"], "give three numbers"),
        ([*PAIR, "--weights", "0", "0", "0"], "weights are all zero"),
        ([*PAIR, "--memory-gb", "0"], "--memory-gb"),
        (["--heat-map", "map.gif"], "end the name with .png or .svg or .pdf"),
    ],
)
def test_mistakes(run, monkeypatch, options, message):
    monkeypatch.setattr(domains, "MAX_DOMAINS", 3)
    status, out, error = run(*options)
    assert (status, out) == (2, "")
    assert message in error


def test_scaled_labels_bring_the_source_to_the_targets_level(run):
    ours = FRAME.store == "NA"
    factor = FRAME.demand[FRAME.store == "17"].mean() / FRAME.demand[ours].mean()
    by_hand = FRAME.assign(demand=FRAME.demand.mask(ours, factor * FRAME.demand))
    (line,) = measured(run(*PAIR, "--json", "--scale-labels")).values()
    assert line["value"] == pytest.approx(reference_distance(by_hand, "NA", "17"))
    packs = (*PAIR, "--json", "--problem.pack", 12)
    (line,) = measured(run(*packs, "--scale-labels")).values()
    assert line["value"] == pytest.approx(measured(run(*packs, frame=by_hand))["NA", "17"]["value"])
    assert line["shares"]["decisions"] > 0.1


def test_the_targets_context_decides(run):
    frame = FRAME.assign(oven=FRAME.store.map({"17": 1100}).fillna(5000))
    found = measured(run(*PAIR, "--json", "--context", "capacity=oven", frame=frame))
    assert found == measured(run(*PAIR, "--json", "--problem.capacity", 1100))
