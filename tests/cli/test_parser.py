"""What every command's parser does: repeated flags, values, configs and the help."""

import json
import re
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest

from ptotransfer.cli import table_options
from ptotransfer.cli.parser import make_parser, parse_arguments, parse_value
from support.commands import refusal, result, run
from support.tables import SALES_OPTIONS, sales

TABLE = f"sales.csv {' '.join(SALES_OPTIONS)}"
CONFIG = """\
files: sales.csv
domain: store
labels: [demand]
scale_labels: true
where: on_offer=0
problem: {class_path: Newsvendor, init_args: {underage: 4}}
problem.overage: 1
source: 007
target: 17
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sales().to_csv("sales.csv", index=False)


def parse(line):
    parser = make_parser("test", "", "")
    table_options.add_target_option(parser, many=True)
    table_options.add_table_options(parser)
    table_options.add_weights_option(parser)
    parser.add_argument("--rows", nargs="+", default=[99], type=int)
    return parse_arguments(parser, f"{TABLE} --target 1 {line}".split())


def test_repeated_lists_add_up():
    parsed = parse("--target 2 --rows 7 --rows 14 28 --domain product --problem.underage 4")
    assert (parsed.target, parsed.rows) == (["1", "2"], [7, 14, 28])
    assert (parsed.domain, parsed.problem_arguments["underage"]) == (["store", "product"], 4)


@pytest.mark.parametrize(
    "line",
    [
        "--problem TopK",
        "--problem.underage=5",
        "--date a --date b",
        "--weights 1 1 1 --weights 2 1 1",
    ],
)
def test_a_second_value_is_warned_of(line):
    with pytest.warns(UserWarning, match="takes one value, and is given twice"):
        parse(line)


def test_the_last_of_two_values_wins_as_in_the_first_release():
    with pytest.warns(UserWarning, match="b replaces a"):
        assert parse("--date a --date b").date == "b"


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("1,2,5,10,20", [1, 2, 5, 10, 20]),
        ("(0,1),(1,2)", [[0, 1], [1, 2]]),
        ("[-.5, 1e-3, None]", [-0.5, 0.001, None]),
        ("-inf", float("-inf")),
        ("['a', b]", ["a", "b"]),
        ("a (b), c", "a (b), c"),
        ("my.module.Class", "my.module.Class"),
        ("", ""),
    ],
)
def test_values(text, value):
    assert parse_value(text) == value


def test_a_config_gives_what_its_flags_would_and_typed_flags_win():
    Path("job.yaml").write_text(CONFIG)
    flags = f"distance {TABLE} --scale-labels --where on_offer=0 --source 007"
    assert result("distance --config job.yaml") == result(f"{flags} --target 17")
    more = "--target NA --where sky=rain"
    assert result(f"distance --config=job.yaml {more}") == result(f"{flags} {more}")
    changed = result("distance sales.csv --config job.yaml --problem.underage 9")
    assert changed == result(f"{flags} --target 17".replace("underage 4", "underage 9"))
    assert changed != result("distance --config job.yaml")


@pytest.mark.parametrize(
    "command", ["distance", "rank", "transfer", "backtest", "predict", "drift"]
)
def test_a_config_holds_every_flag_of_every_table_command(command):
    new_parser = import_module(f"ptotransfer.cli.{command}")._parser
    special = {"--weights": ["2", "1", "1"], "--checkpoint": None, "--config": None, "--help": None}
    settings, words = {"files": "sales.csv"}, ["sales.csv"]
    for flag, action in new_parser(command).flags.items():
        values = special.get(flag, [next(iter(action.choices or "1"))][: action.nargs != 0])
        if flag.startswith("--") and values is not None:
            settings[flag[2:].replace("-", "_")] = values or True
            words += [flag, *values]
    Path("job.yaml").write_text(json.dumps(settings))
    typed = vars(parse_arguments(new_parser(command), words))
    read = vars(parse_arguments(new_parser(command), ["--config", "job.yaml"]))
    assert read == typed | {"config": ["job.yaml"]}
    assert len(typed) > 15


def test_a_config_keeps_names_as_written_and_a_typed_file_replaces_its_own():
    sales().replace({"store": {"007": "NO", "17": "1.10"}}).to_csv("other.csv", index=False)
    Path("job.yaml").write_text(CONFIG.replace("007", "NO").replace("17", "1.10"))
    (found,) = result("distance --config job.yaml other.csv")["distances"]
    assert (found["source"], found["target"]) == ("NO", "1.10")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("lables: demand", "job.yaml: Unknown option 'lables'. Did you mean 'labels'?"),
        ("wide: maybe", "wide is true or false"),
        ("scale-labels: false", "given twice"),
        ("ignore: [", "line 11: not valid YAML"),
    ],
)
def test_a_mistake_in_a_config(line, message):
    Path("job.yaml").write_text(f"{CONFIG}{line}\n")
    assert message in refusal("distance --config job.yaml")


@pytest.mark.parametrize("command", ["distance", "rank", "transfer", "backtest"])
def test_the_help_shows_common_flags_first(command):
    flags = re.findall(r"^  (--[\w-]+)", run(f"{command} --help").out, re.MULTILINE)
    assert flags.index("--problem") < flags.index("--config") < flags.index("--categories")


def test_a_slow_command_says_that_it_has_started():
    program = (
        "import sys, time; from ptotransfer.cli import example, main\n"
        "example.main = lambda *_: time.sleep(1.5); sys.argv[1:] = ['example']; main.main()"
    )
    ended = subprocess.run(
        [sys.executable, "-c", program],
        cwd=Path(__file__).parents[2],
        capture_output=True,
        text=True,
    )
    assert (ended.stdout, ended.stderr) == ("", "Starting example...\n")
