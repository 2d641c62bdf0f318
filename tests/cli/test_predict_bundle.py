import csv
import gc
import shutil
from pathlib import Path

import openpyxl
import pytest

from support.commands import refusal, result, run
from support.shops import disk_full_at

PREDICT = "predict new.csv --bundle bundle.json"
HEADER = "date,store,temperature,sky"
SATURDAY, MONDAY = "2024-03-30,007,2,rain", "2024-04-01,007,-1,clear"


@pytest.fixture(autouse=True)
def _beside_a_bundle(tmp_path, monkeypatch):
    shutil.copy(Path(__file__).parents[1] / "stored" / "bundle.json", tmp_path)
    monkeypatch.chdir(tmp_path)


def write(*lines):
    Path("new.csv").write_text("\n".join(lines), encoding="utf-8")


def orders(*lines, options=""):
    write(*lines)
    return [row["order"] for row in result(f"{PREDICT} {options}")["decisions"]]


def test_rows_keep_their_order_and_columns_match_by_name():
    saturday, monday = orders(HEADER, SATURDAY, MONDAY)
    assert saturday > 1.5 * monday
    rows = ["SKY; Temperature ;date", "clear;-1,0;2024-04-01", "rain;2,0;2024-03-30"]
    assert orders(*rows) == [monday, saturday]


def test_keys_stay_text_in_a_spreadsheet():
    write(f"{HEADER},note,order", f"{SATURDAY},=1+1,NA")
    assert run(f"{PREDICT} --output orders.csv").out == "Wrote 1 row to orders.csv.\n"
    header, row = csv.reader(Path("orders.csv").read_text(encoding="utf-8").splitlines())
    assert header == ["date", "store", "note", "order", "model_order"]
    assert row[:4] == ["2024-03-30", "007", "'=1+1", "NA"]
    assert "already exists" in refusal(f"{PREDICT} --output orders.csv")


def test_a_workbook_has_keys_as_text_and_orders_as_numbers():
    (order,) = orders(f"{HEADER},=note,place", f"{SATURDAY},=1+1,Köln\x07Süd")
    run(f"{PREDICT} --output orders.xlsx")
    header, row = openpyxl.load_workbook("orders.xlsx").active.rows
    assert [cell.value for cell in row] == ["2024-03-30", "007", "=1+1", "Köln Süd", order]
    assert [cell.data_type for cell in (*header, *row)] == [*"s" * 9, "n"]


def test_other_stores_are_left_out_aloud_unless_asked_for():
    rows = (HEADER, MONDAY.replace("007", "big"), SATURDAY)
    assert orders(*rows) == orders(HEADER, SATURDAY)
    write(*rows)
    ended = run(PREDICT)
    assert "Left out the rows of store 'big'" in ended.err
    assert ended.out.splitlines()[2].split()[:2] == ["2024-03-30", "007"]
    assert orders(*rows, options="--where store=big") == orders(HEADER, MONDAY)


def test_a_fault_in_another_stores_row_stops_nothing():
    assert orders(HEADER, "2024-03-30,big,,hail", SATURDAY) == orders(HEADER, SATURDAY)


def test_rows_that_would_look_alike_keep_their_features():
    write(HEADER, SATURDAY, SATURDAY.replace("rain", "clear"))
    assert [row["sky"] for row in result(PREDICT)["decisions"]] == ["rain", "clear"]


def test_a_full_disk_leaves_the_earlier_workbook():
    write(HEADER, SATURDAY)
    run(f"{PREDICT} --output orders.xlsx")
    earlier = Path("orders.xlsx").read_bytes()
    with disk_full_at(2000):
        assert "orders.xlsx: File too large" in refusal(
            f"{PREDICT} --output orders.xlsx --overwrite"
        )
        gc.collect()  # an archive left open would fail here
    assert Path("orders.xlsx").read_bytes() == earlier


@pytest.mark.parametrize(
    ("lines", "options", "words"),
    [
        ([HEADER, SATURDAY, MONDAY.replace("clear", "hail")], "", "line 3, column 'sky'"),
        (["date,store,sky", "2024-03-30,007,rain"], "", "lacks 'temperature'"),
        ([HEADER, "2024-03-30,007,,rain"], "", "line 2, column 'temperature' has no value"),
        ([HEADER, SATURDAY.replace("007", "7")], "", "the model is for store '007'"),
        ([HEADER, SATURDAY], "--output orders.txt", "with .csv or .xlsx"),
        ([HEADER, SATURDAY], "--output new.csv --overwrite", "is the table being read"),
        ([HEADER, SATURDAY], "--problem.underage 9", "Run transfer"),
        ([HEADER, SATURDAY], "--periods 7", "either the rows to decide for, or --periods"),
        ([HEADER, SATURDAY], "--periods 7 --history a.csv", "repeat --history"),
        ([HEADER, SATURDAY], "--history new.csv", "release 0.1 wrote it"),
        ([HEADER, SATURDAY], "--lead-time 10001", "at most 10,000"),
    ],
)
def test_a_mistake_is_named(lines, options, words):
    write(*lines)
    assert words in refusal(f"{PREDICT} {options}")


@pytest.mark.parametrize(
    ("bundle", "words"), [("absent.json", "No such file"), ("new.csv", "is not a bundle")]
)
def test_another_file_than_a_bundle_is_named(bundle, words):
    write(HEADER, SATURDAY)
    assert words in refusal(f"predict new.csv --bundle {bundle}")
