"""What the table commands refuse to write, and whether their advice works when it is pasted."""

import os
import re
from pathlib import Path

import pandas as pd
import pytest

from support.commands import refusal, result, run
from support.shops import NEWSVENDOR, OPTIONS, saved, shops

TARGET = f"{OPTIONS} --target 007"


@pytest.fixture(autouse=True)
def _beside_a_folder_of_tables(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("in").mkdir()
    saved(shops(days=28), Path("in"), "cases.csv")


@pytest.mark.parametrize(
    ("line", "words"),
    [
        (f"transfer in {TARGET} --output in/cases.csv", "is read as input"),
        (f"rank in {TARGET} --output in/ranking.csv", "is read as input"),
        (f"distance in {TARGET} --output in/../in/cases.csv", "is read as input"),
        (f"backtest in {OPTIONS} --output in", "is read as input"),
        (f"backtest in/cases.csv {OPTIONS} --output in", "is the table being read"),
        (f"backtest in {OPTIONS} --output in/cases.csv", "is not a folder"),
        (f"transfer absent.csv {TARGET} --output in", "not a regular file"),
        (f"transfer in {TARGET} --output orders.csv", "saves a model, not a table"),
        ("predict new.csv --bundle in/cases.csv --output in/cases.csv", "the bundle being read"),
    ],
)
def test_overwrite_never_reaches_an_input(line, words):
    before = Path("in/cases.csv").read_bytes()
    assert words in refusal(f"{line} --overwrite")
    assert [path.read_bytes() for path in Path().rglob("*.*")] == [before]


@pytest.mark.parametrize("options", [f"transfer in {TARGET}", f"backtest in {OPTIONS}"])
def test_a_read_only_folder_is_refused_before_any_work(options, monkeypatch):
    monkeypatch.setattr(os, "access", lambda path, mode: False)  # root may write anywhere
    assert "is read-only" in refusal(options)


def test_advice_on_names_with_spaces_can_be_pasted():
    frame = shops(days=28).rename(columns={"date": "sale date"})
    saved(pd.concat(frame.assign(product=name) for name in ("rye loaf", "a bun")), Path())
    rank = f"rank sales.csv --domain store --labels demand --target 007 {NEWSVENDOR} --bootstrap 0"
    advice = re.search(
        r"pass (.*); to make each a domain, .*; to decide for all at once, (.*)\.", run(rank).err
    )
    for flags in advice.groups():
        assert result(f"{rank} {flags}")["ranking"][0]["rows"] == 28
    assert "quote a value that has a space" in refusal(f"{rank} --where product=rye loaf")


def test_merged_cells_are_named_as_a_cause():
    frame = shops(days=28)
    saved(frame.assign(store=frame["store"].mask(frame["store"].duplicated())), Path())
    assert "without merged cells" in refusal(f"rank sales.csv {TARGET}")


def test_a_store_without_labels_is_refused_in_the_commands_own_terms():
    frame = shops(days=28)
    saved(frame.assign(demand=frame["demand"].mask(frame["store"] == "007")), Path())
    assert "without labels" in refusal(f"backtest sales.csv {OPTIONS} --targets 007")
    distance = f"distance sales.csv {OPTIONS} --source 007"
    assert "--weights 1 0 0" in refusal(distance)
    assert len(result(f"{distance} --weights 1 0 0")["distances"]) == 2
