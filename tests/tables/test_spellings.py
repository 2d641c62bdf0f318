"""One value in another letter case, or with other padding, is the same value."""

import numpy as np
import pytest

from ptotransfer import InputError
from ptotransfer.tables.encoding import Encoding
from ptotransfer.tables.new_rows import read_new_rows
from support.tables import assert_holds, column, read, sales, write

ROLES = {"labels": "demand", "domain": "store"}


def test_training_rows_give_the_clean_files_table(tmp_path):
    messy = sales()
    messy.loc[::4, "sky"] = " " + messy["sky"].str.upper() + "\N{NO-BREAK SPACE}"
    messy.loc[::5, "store"] = messy["store"].str.lower()
    path = write(tmp_path, messy.to_csv(index=False))
    table = read(path, **ROLES)
    assert_holds(table, sales())
    assert table.find_domain("KÖLN") == "Köln"
    assert_holds(read(path, **ROLES, where="sky=Rain"), sales().query("sky == 'rain'"))


def test_new_rows_and_their_items_match_the_training_spellings(tmp_path):
    rows = "day,item,sky,y\n1,Rye bun,Thu,1\n1,Rye loaf,Fri,2\n2,Rye bun,Fri,3\n2,Rye loaf,Sat,4\n"
    table = read(write(tmp_path, rows), instance="day", item="item")
    encoding = Encoding.fit(table)
    messy = "day,item,sky\n1,rye  LOAF,fri\n1,RYE BUN, THU \n2,Rye bun,FRI\n2,rye  LOAF,sat\n"
    new = read_new_rows(write(tmp_path, messy), encoding)
    assert (encoding.features(new.table) == encoding.features(table)).all()
    assert new.in_file_order(table.labels).ravel().tolist() == [2, 1, 3, 4]


@pytest.mark.parametrize("words", [("Y", "N"), ("ja", "Nein"), ("WAHR", "FALSCH")])
def test_words_for_yes_and_no_are_a_flag(tmp_path, words):
    table = read(write(tmp_path, "x,y\n{},1\n{},2\n".format(*words)))
    assert column(table, "x") == [1, 0]


def test_such_a_word_among_quantities_is_not_a_zero(tmp_path):
    with pytest.raises(InputError, match="line 3, column 'y': 'no' is not a number"):
        read(write(tmp_path, "x,y\n1,12\n2,no\n3,15\n"))


def test_new_rows_that_the_model_cannot_judge_are_named(tmp_path):
    frame = sales().assign(product="rolls")
    encoding = Encoding.fit(read(write(tmp_path, frame.to_csv(index=False)), **ROLES))
    assert not read_new_rows(tmp_path / "t.csv", encoding).table.notes
    odd = frame[:2].assign(temperature=np.array([3, 300]), product=["rolls", "buns"])
    far, varying = read_new_rows(write(tmp_path, odd.to_csv(index=False)), encoding).table.notes
    assert "line 3, column 'temperature': '300' is far" in far
    assert "'product' varies here" in varying
