"""Tables that once gave plausible and wrong numbers, on every command that reads one."""

import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from support.commands import result, run
from support.tables import SALES_OPTIONS, sales

pytestmark = pytest.mark.filterwarnings("always::UserWarning")

FRAME = sales(42)[["date", "store", "demand", "temperature"]]
OWN, MONDAYS = FRAME.store == "17", FRAME.date.dt.day_of_week == 0
TABLE = f"t.csv {' '.join(SALES_OPTIONS)}"
LINEAR = "--learner linear"
TRAINING = {
    "distance": f"distance {TABLE} --source 007 --target 17",
    "rank": f"rank {TABLE} --target 17 --bootstrap 0",
    "transfer": f"transfer {TABLE} --target 17 {LINEAR}",
    "backtest": f"backtest {TABLE} --targets 17 --rows 14 --cut 2024-03-07 {LINEAR}",
}
LATER = {
    "predict": "predict t.csv --bundle daily.json",
    "history": "predict week.csv --history t.csv --bundle daily.json",
    "drift": "drift t.csv --bundle daily.json --since 2024-02-22 --window 3",
}
COMMANDS = TRAINING | LATER


def distance_of(line):
    (pair,) = result(line)["distances"]
    return pair["value"]


def save(frame, name="t.csv", **options):
    frame.to_csv(name, index=False, **options)


def error_of(command, more=""):
    ended = run(f"{COMMANDS[command]} {more}")
    assert (ended.status, ended.out) == (2, "")
    return ended.err


def warnings_of(command, more=""):
    ended = run(f"{COMMANDS[command]} {more}")
    assert ended.status == 0, ended.err
    return " ".join(f"{ended.err} {ended.out}".split())


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder := tmp_path_factory.mktemp("trained"))
        for name, frame in {
            "weekly": FRAME[MONDAYS],
            "daily": FRAME[FRAME.date < "2024-03"],
        }.items():
            save(frame)
            result(f"{TRAINING['transfer']} --output {name}.json")
        save(FRAME[OWN][-7:].drop(columns="demand"), "week.csv")
    return folder


@pytest.fixture(autouse=True)
def folder(trained, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(trained, tmp_path / "here"))


@pytest.mark.parametrize("command", TRAINING)
def test_a_weekly_target_among_daily_sources_is_refused(command):
    save(FRAME[~OWN | MONDAYS])
    assert "'17' has one every week, and store '007' one every day" in error_of(command)


@pytest.mark.parametrize("command", LATER)
def test_hourly_rows_for_a_daily_model_are_refused(command):
    save(FRAME[OWN].assign(date=pd.date_range("2024-03-01", periods=42, freq="h")))
    assert "a row every hour, and the model was trained on one every day" in error_of(command)


def test_a_weekly_model_orders_no_weeks_goods_for_a_day():
    ended = run("predict week.csv --bundle weekly.json")
    assert "a row every day, and the model was trained on one every week" in ended.err
    assert ended.status == 2


@pytest.mark.parametrize("command", COMMANDS)
def test_local_midnights_saved_as_utc_are_refused(command):
    utc = FRAME.date.dt.tz_localize("Europe/Berlin").dt.tz_convert("UTC")
    save(FRAME.assign(date=FRAME.date.astype(str).mask(OWN, utc.dt.strftime("%Y-%m-%dT%H:%MZ"))))
    assert "is in UTC" in (error := error_of(command))
    assert "--timezone Europe/Berlin" in error
    if command == "predict":
        orders = result(f"{LATER[command]} --timezone Europe/Berlin")["decisions"]
        save(FRAME)
        expected = result(LATER[command])["decisions"]
        assert [row["order"] for row in orders] == [row["order"] for row in expected]


@pytest.mark.parametrize("command", COMMANDS)
def test_a_code_does_not_set_the_decimal_mark_silently(command):
    thousands = (FRAME.demand.round() / 1000).clip(lower=1).map("{:.3f}".format)
    save(FRAME.assign(demand=thousands, temperature="1.000", code="1.0"), sep=";")
    ended = run(f"{COMMANDS[command]} {'--ignore code' if command in TRAINING else ''}")
    assert "only column 'code' shows. If that holds codes, pass --decimal ," in ended.err


@pytest.mark.parametrize("command", [*TRAINING, "history", "drift"])
def test_negative_sales_are_counted_and_their_flag_is_named(command):
    save(FRAME.assign(demand=FRAME.demand.mask(FRAME.index.isin([72, 74, 75]), -2)))
    assert "t.csv, line 74" in (error := error_of(command))
    assert "3 negative values" in error
    assert "--clip-negative" in error


@pytest.mark.parametrize("command", TRAINING)
def test_what_is_doubtful_in_a_table_is_named(command):
    rng = np.random.default_rng(0)
    demand = (FRAME.demand * rng.uniform(0.7, 1.3, len(FRAME))).round()
    frame = FRAME.assign(demand=demand, revenue=demand * rng.uniform(2, 2.2, len(FRAME)))
    frame.loc[71, "demand"] = 5000  # a Friday of store 17
    save(frame.drop([3, 4]))
    said = warnings_of(command)
    assert "--ignore revenue" in said
    assert "2 periods have no row" in said
    assert "t.csv, line 71: 5000 on 2024-03-01 may be mistyped" in said


@pytest.mark.parametrize("command", ["history", "drift"])
def test_a_slip_in_later_sales_is_named(command):
    save(FRAME.assign(demand=FRAME.demand.mask(FRAME.index == 71, 5000)))
    assert "t.csv, line 73: 5000 " in warnings_of(command)


@pytest.mark.parametrize(("command", "key"), [("rank", "ranking"), ("transfer", "strategies")])
def test_a_wide_table_gives_what_the_long_one_does(command, key):
    long = FRAME.drop(columns="temperature").sort_values(["store", "date"])
    # A filled row comes last, and the order of a sum decides its last digit.
    save(pd.concat([long.drop(40), long.loc[[40]].assign(demand=0)]))
    expected = result(COMMANDS[command])
    long.drop(40).pivot(index="store", columns="date", values="demand").to_csv("t.csv")
    more = "--wide --fill-missing 0 --overwrite"
    found = result(f"{COMMANDS[command]} {more}")
    assert found[key] == expected[key]


@pytest.mark.parametrize("command", TRAINING)
@pytest.mark.parametrize(
    ("context", "words"),
    [("underage=margin", "t.csv, line 9: the instance there has"), ("margin", "underage")],
)
def test_a_context_that_the_problem_cannot_take_is_named(command, context, words):
    save(FRAME.assign(margin=np.where(FRAME.index == 7, 0, 3)))
    assert words in error_of(command, f"--context {context}")


def test_costs_from_a_column_are_those_of_the_flag():
    save(FRAME.assign(margin=4))
    line = TRAINING["distance"].replace("--problem.underage 4", "--context underage=margin")
    assert distance_of(line) == pytest.approx(distance_of(TRAINING["distance"]))


OWN_MODULE = """
import cvxpy as cp
values, packed = cp.Parameter(3, name="values"), cp.Variable(3, boolean=True, name="packed")
model = cp.Problem(cp.Maximize(values @ packed), [packed @ [3, 4, 5] <= 8])
"""


@pytest.mark.parametrize(
    "problem",
    [
        "Knapsack --problem.weights 3,4,5 --problem.capacity 8",
        "Knapsack --problem.weights 3,4,5 --context capacity",
        "LinearProgram --problem.sense max --problem.A_ub [[3,4,5]] --problem.b_ub 8 "
        "--problem.bounds 0,1 --problem.integrality 1",
        "CVXPYProblem --problem.problem my_problems.model --problem.labels values "
        "--problem.decisions packed",
        "GraphPath --problem.edges (0,1),(1,2),(0,2) --problem.start 0 --problem.end 2",
        "Battery --problem.capacity 10 --problem.power 5 --problem.efficiency 0.9",
    ],
)
def test_every_problem_can_be_stated_in_flags(problem, monkeypatch):
    if "CVXPY" in problem:
        pytest.importorskip("cvxpy")
    monkeypatch.setattr(sys, "path", [*sys.path])
    Path("my_problems.py").write_text(OWN_MODULE)
    values = np.random.default_rng(0).uniform(1, 9, (8, 4))
    save(pd.DataFrame(values, columns=[*"abcx"]).assign(store=[1, 2] * 4, capacity=8))
    line = "distance t.csv --domain store --labels a,b,c --source 1 --target 2 --problem"
    distance = distance_of(f"{line} {problem}")
    knapsack = distance_of(f"{line} Knapsack --problem.weights [3,4,5] --problem.capacity 8")
    assert distance > 0
    assert (distance == pytest.approx(knapsack)) is not problem.startswith(("Graph", "Battery"))
