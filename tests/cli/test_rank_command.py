import json
import subprocess
import sys
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest

from ptotransfer.cli.main import main
from support.tables import SALES_OPTIONS, command, reference_distance, sales

FRAME = sales()


@pytest.fixture
def run(tmp_path, capsys):
    rank = command("rank", tmp_path, capsys)
    return lambda *options, **named: rank("--target", 17, *options, **named)


def order(out):
    return [line["source"] for line in json.loads(out)["ranking"]]


class Parsed(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.texts = set(), []
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        assert all(v.startswith("data:") for name, v in attributes if name in ("src", "href"))

    def handle_data(self, data):
        self.texts.append(data)


def test_the_command_in_a_process_of_its_own(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    FRAME.to_csv(tmp_path / "sales.csv", index=False)
    argv = ["-m", "ptotransfer", "rank", tmp_path / "sales.csv", "--target", "17", "--json"]
    done = subprocess.run(
        [sys.executable, "-X", "importtime", *argv, *SALES_OPTIONS], capture_output=True, check=True
    )
    imported = {line.split(b"|")[-1].strip() for line in done.stderr.splitlines()}
    assert b"torch" in imported
    assert not imported & {b"lightning", b"matplotlib", b"wandb", b"ray"}
    result = json.loads(done.stdout)
    assert order(done.stdout) == ["007", "NA", "Köln"]
    assert result["by"] != "auto"
    assert result["columns"]["sky"] == "one-hot, 3 categories"
    for line in result["ranking"]:
        assert line["distance"] == pytest.approx(reference_distance(FRAME, line["source"], "17"))
        assert line["low"] <= line["score"] <= line["high"]


def test_the_table_for_a_planner(run):
    status, out, error = run()
    assert (status, error) == (0, "")
    rows = [line.split() for line in out.splitlines()]
    assert ["standardised", "temperature"] in rows
    assert [row[1] for row in rows if row[:1] in (["1"], ["2"], ["3"])] == ["007", "NA", "Köln"]
    assert "The best source for store '17' (21 rows) is store '007'" in out
    assert max(map(len, out.splitlines())) <= 100


def test_by_distance_with_weights_and_no_resampling(run, tmp_path):
    run("--by", "distance", "--weights", 0, 1, 1, "--bootstrap", 0, "--output", tmp_path / "r.csv")
    best = pd.read_csv(tmp_path / "r.csv", dtype={"source": str}).iloc[0]
    assert best["score"] == pytest.approx(reference_distance(FRAME, "007", "17", (0, 0.5, 0.5)))
    assert np.isnan(best["first"])


def test_scaling_labels_finds_a_large_store_with_the_same_pattern(run):
    twin = FRAME[FRAME.store == "17"].assign(store="twin", demand=lambda f: 9 * f.demand)
    frame = pd.concat([FRAME[FRAME.store != "NA"], twin])
    _, out, _ = run("--json", frame=frame)
    assert order(out)[-1] == "twin"
    assert "add --scale-labels" in json.loads(out)["notes"][-1]
    best = json.loads(run("--json", "--scale-labels", frame=frame)[1])["ranking"][0]
    assert (best["source"], best["distance"]) == ("twin", pytest.approx(0, abs=1e-9))


def test_a_target_without_labels(run, tmp_path):
    frame = FRAME.assign(
        demand=FRAME.demand.where(FRAME.store != "17"),
        temperature=FRAME.temperature + FRAME.store.map({"007": 9, "17": 0, "NA": 4, "Köln": 1}),
    )
    _, out, _ = run("--json", "--report", tmp_path / "r.html", frame=frame)
    assert order(out) == ["Köln", "NA", "007"]
    assert "It cannot see" in json.loads(out)["notes"][0]
    assert "temperature" in Parsed(tmp_path / "r.html").texts


def test_equal_sources_have_no_winner(run):
    out = run(frame=FRAME.assign(demand=FRAME.demand.where(FRAME.store != "17")))[1]
    assert "No source stands out for store '17'" in out


def test_top_k_on_a_long_table_in_several_files(tmp_path, capsys):
    rng = np.random.default_rng(0)
    for name, slope in {"new": 1, "alike": 1, "opposite": -1}.items():
        x = rng.normal(size=60)
        frame = pd.DataFrame({"round": np.arange(60) // 5, "x": x, "gain": slope * x})
        frame.to_csv(tmp_path / f"{name}.csv", index=False)
    files = [str(path) for path in tmp_path.iterdir()]
    options = "--labels gain --instance round --target new --problem topk --problem.k 2 --json"
    assert main(["rank", *files, *options.split(), "--report", str(tmp_path / "r.html")]) == 0
    assert order(capsys.readouterr().out) == ["alike", "opposite"]
    assert "mean gain" in Parsed(tmp_path / "r.html").texts


def test_the_report_points_at_a_slip_and_keeps_names_as_text(run, tmp_path):
    markup = '<script>alert("$x_$")</script>'
    frame = FRAME.replace("NA", markup).rename(columns={"sky": "<b>sky"})
    frame.loc[5, "demand"] *= 10
    assert run("--report", tmp_path / "r.html", frame=frame)[0] == 0
    page = Parsed(tmp_path / "r.html")
    assert not page.tags & {"script", "b"}
    assert markup in page.texts
    cells = [text for text in page.texts if text.strip()]
    first_rows = [cells[at + 5] for at, text in enumerate(cells) if text.startswith("Its own rows")]
    assert "sales.csv, line 7" in first_rows


def test_no_file_is_overwritten_unasked(run, tmp_path):
    (path := tmp_path / "r.csv").write_text("mine")
    assert "add --overwrite" in run("--output", path)[2]
    assert "the table being read" in run("--output", tmp_path / "sales.csv", "--overwrite")[2]
    assert path.read_text() == "mine"
    run("--output", path, "--overwrite")
    assert path.read_text(encoding="utf-8").startswith("source,score,distance")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--target", "koeln"], "Unknown target 'koeln'. Did you mean 'Köln'?"),
        (["--where", "store=17"], "There is no source"),
        (["--by", "distanse"], "Did you mean 'distance'?"),
        (["--problem", "Newsvender"], "Did you mean 'Newsvendor'?"),
        (["--problem.underag", "3"], "Did you mean 'underage'?"),
        (["--problem.underage", "much"], "underage must be a finite number above 0, not 'much'"),
        (["--problem.underage"], "expected a value"),
        (["--scale-label"], "Did you mean '--scale-labels'?"),
        (["--weights", "1", "2"], "give three numbers"),
        (["--ray-address", "auto"], "Add --executor ray"),
    ],
)
def test_mistakes(tmp_path, capsys, options, message):
    FRAME.to_csv(tmp_path / "sales.csv", index=False)
    usual = {"--target": "17", **dict(zip(SALES_OPTIONS[::2], SALES_OPTIONS[1::2], strict=True))}
    others = [word for pair in usual.items() if pair[0] != options[0] for word in pair]
    status = main(["rank", str(tmp_path / "sales.csv"), *others, *options])
    out, error = capsys.readouterr()
    assert (status, out, error.count("\n")) == (2, "", 1)
    assert message in error


def test_packs_are_ordered_in_the_users_units_under_scaled_labels(run):
    frame = FRAME.assign(demand=FRAME.demand / 20)
    level = frame.demand[frame.store == "17"].mean()
    by_hand = frame.assign(
        demand=level * frame.demand / frame.groupby("store").demand.transform("mean")
    )
    found, expected = (
        pd.DataFrame(
            json.loads(run("--json", "--problem.pack", 12, *flag, frame=each)[1])["ranking"]
        )
        for flag, each in ((["--scale-labels"], frame), ([], by_hand))
    )
    pd.testing.assert_frame_equal(found, expected)
    assert found.score.max() > 0.1


def test_a_column_of_context_gives_the_problem_its_argument(run, tmp_path):
    frame = FRAME.assign(oven=np.where(FRAME.store == "17", 1100, 5000))
    report = ("--report", tmp_path / "r.html")
    found = json.loads(run("--json", "--context", "capacity=oven", *report, frame=frame)[1])
    expected = json.loads(run("--json", "--problem.capacity", 1100)[1])
    assert (found["ranking"], found["estimated"]) == (expected["ranking"], False)
    assert found["ranking"] != json.loads(run("--json")[1])["ranking"]


def test_a_row_that_cannot_be_solved_is_named_by_its_line(run):
    frame = FRAME.assign(oven=np.where(FRAME.index == 50, -1, 5000))
    status, _, error = run("--context", "capacity=oven", frame=frame)
    assert status == 2
    assert "sales.csv, line 52" in error


def test_a_users_function_from_the_working_folder(run, tmp_path, monkeypatch):
    code = "def largest(source, target, problem):\n    return -source.labels.mean()\n"
    (tmp_path / "own_rules.py").write_text(code)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    assert order(run("--json", "--by", "own_rules.largest")[1]) == ["Köln", "NA", "007"]


def test_it_says_that_sold_out_rows_are_taken_as_sold(run):
    out = run("--sold-out", "empty", frame=FRAME.assign(empty=FRAME.on_offer))[1]
    assert "compared by their sales" in out
