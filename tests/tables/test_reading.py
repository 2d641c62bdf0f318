"""Roles of columns, domains, long tables and warnings."""

import numpy as np
import pandas as pd
import pytest

from ptotransfer import InputError, Inventory, Newsvendor, TopK
from ptotransfer.tables.labels import check_labels
from support.tables import assert_holds, column, read, sales, write

LONG = """\
store,date,product,price,y
A,2024-01-02,10,1.5,1
A,2024-01-02,9,2.5,2
B,2024-01-01,9,3.5,3
A,2024-01-01,9,4.5,4
B,2024-01-01,10,5.5,5
A,2024-01-01,10,6.5,6
"""
LONG_ROLES = {"domain": "store", "instance": "date", "item": "product", "min_instances": 1}


@pytest.fixture
def read_sales(tmp_path):
    def read_frame(frame=None, **options):
        (sales() if frame is None else frame).to_csv(tmp_path / "t.csv", index=False)
        return read(tmp_path / "t.csv", **{"labels": "demand", "domain": "store", **options})

    return read_frame


def test_each_file_is_a_domain_and_columns_match_by_name(tmp_path):
    frame, paths = sales(), []
    for number, (store, rows) in enumerate(frame.groupby("store", sort=False)):
        rows = rows.drop(columns="store").sample(frac=1, axis=1, random_state=number)
        rows = rows.rename(columns=str.upper).assign(extra=1) if number == 1 else rows
        paths.append(write(tmp_path, rows.to_csv(index=False), f"{store}.csv"))
    table = read(paths, labels="demand")
    assert_holds(table, frame)
    assert table.notes == (f"Column 'extra' is not used, since {paths[0]} lacks it.",)
    assert table.find_domain(str(paths[0])) == table.find_domain("007") == "007"


def test_a_file_without_labels_is_a_domain_without_labels(tmp_path):
    paths = [write(tmp_path, "x,y\n1,2\n3,4\n", "old.csv"), write(tmp_path, "x\n5\n6\n", "new.csv")]
    labeled = {name: part.labeled for name, part in read(paths).by_domain().items()}
    assert labeled == {"new": False, "old": True}


def test_choosing_features(read_sales):
    def kinds(**options):
        return {each.name: each.kind for each in read_sales(**options).columns}

    assert kinds(features="temp*,SKY") == {"sky": "category", "temperature": "number"}
    assert kinds(ignore=["date", "sky,temperature"], categories="on offer") == {
        "on_offer": "category"
    }
    assert read_sales(ignore="date").dates is not None


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"labels": "demnd"}, "Unknown column 'demnd'. Did you mean 'demand'"),
        ({"domain": "stores"}, "Did you mean 'store'"),
        ({"features": "demand"}, "'demand' is a label"),
        ({"item": "sky"}, "--item needs --instance"),
        ({"where": "sky=rian"}, "Did you mean 'rain'"),
        ({"where": "sky<rain"}, "only numbers and dates have an order"),
        ({"where": "date<1/2/2024"}, "write the date like 2024-03-01"),
        ({"where": "demand<0"}, "No row is left"),
        ({"min_instances": 22}, "No domain has 22 instances; the largest has 21"),
    ],
)
def test_mistaken_options(read_sales, options, message):
    with pytest.raises(InputError, match=message):
        read_sales(**options)


def test_an_unknown_target_suggests_the_nearest(read_sales):
    with pytest.raises(InputError, match=r"Unknown target 'Koln'. Did you mean 'Köln'"):
        read_sales().find_domain("Koln", "target")
    with pytest.raises(InputError, match="pass it as --domain"):
        read_sales(domain=None).find_domain("17", "target")


def test_a_target_that_was_left_out_is_not_called_a_slip(read_sales):
    with pytest.raises(InputError, match="Those have rows where demand<2000"):
        read_sales(where="demand<2000").find_domain("Köln", "target")
    with pytest.raises(InputError, match="store '007', has no instance left"):
        read_sales(sales()[15:], min_instances=7).find_domain("007", "target")


def test_a_folder_stands_for_its_tables(tmp_path):
    for name in ("north.csv", "south.TSV", "notes.txt", ".partial.csv", "~$north.xlsx"):
        write(tmp_path, "y\n1\n2\n", name)
    assert read(tmp_path).domains == ("north", "south")


@pytest.mark.parametrize(
    ("where", "query"),
    [
        (["store=007,NA"], "store in ['007', 'NA']"),
        (["store!=17", "on_offer=1.0"], "store != '17' and on_offer == 1"),
        (["date<=2024-02-05", "temperature>0"], "date <= '2024-02-05' and temperature > 0"),
    ],
)
def test_where_agrees_with_pandas(read_sales, where, query):
    assert_holds(read_sales(where=where), sales().query(query))


def test_incomplete_rows_go_only_when_asked_and_with_a_note(read_sales):
    frame = sales()
    frame.loc[[3, 30], "demand"] = np.nan
    with pytest.raises(InputError, match=r"line 5, column 'demand' has no value \(2 rows"):
        read_sales(frame)
    table = read_sales(frame, drop_incomplete=True)
    assert_holds(table, frame.dropna())
    assert "Left out 2 incomplete rows" in table.notes[0]


def test_a_domain_too_small_to_use(read_sales):
    frame = sales()
    frame.loc[5, "store"] = "Bonn"
    with pytest.raises(InputError, match=r"line 7: store 'Bonn' has only this one instance"):
        read_sales(frame)
    table = read_sales(frame, min_instances=2)
    assert_holds(table, frame.drop(5))
    assert table.notes[-1] == "Left out for having fewer than 2 instances: 'Bonn'."


@pytest.mark.parametrize(
    ("change", "warning"),
    [
        (lambda f: f.assign(n=np.arange(len(f))), "'n' looks like a row id"),
        (lambda f: f.assign(n=[f"r{i}" for i in f.index]), "'n' looks like a row id"),
        (lambda f: f.assign(n=2.5 * f.demand), "'n' looks like a copy of the label 'demand'"),
        (lambda f: f.assign(sky=["Rain", *f.sky[1:]]), "'sky': 'Rain' is read as 'rain'"),
        (lambda f: f.assign(sky=["ｒａｉｎ", *f.sky[1:]]), "'ｒａｉｎ' is read as 'rain'"),
        (lambda f: f.assign(store=[*["17.0"] * 2, *f.store[2:]]), "'17' and '17.0' count as"),
        (lambda f: f.assign(n=f.demand * (3 - f.on_offer)), "'demand', or a multiple"),
        (lambda f: f.assign(demand=f.demand * (f.store != "NA")), "label is 0 for store 'NA'"),
        (lambda f: pd.concat([f, f[:1]]), "line 86 repeats store '007', date '2024-02-01'"),
        (lambda f: pd.concat([f.assign(p=1), f.assign(p=2)]), "--instance date --item p"),
    ],
)
def test_warnings(read_sales, change, warning):
    (note,) = read_sales(change(sales())).notes
    assert warning in note


@pytest.mark.parametrize(("name", "stray"), [("temperature", -9999), ("demand", 999999)])
def test_a_stray_value_is_named_by_its_line(read_sales, name, stray):
    frame = sales()
    rest = frame[name].drop([3, 40])
    frame.loc[[3, 40], name] = stray
    (note,) = read_sales(frame).notes
    assert f"line 5, column '{name}': {stray} is far from the rest" in note
    assert f"{rest.min():g} to {rest.max():g} (one of 2 such values)" in note


def test_a_stray_value_is_found_in_its_own_label_column_and_item(read_sales):
    wide = sales().assign(buns=lambda f: f.demand.to_numpy()[::-1])
    wide.loc[7, "buns"] = 999999
    (note,) = read_sales(wide, labels=["demand", "buns"]).notes
    assert "line 9, column 'buns': 999999" in note
    long = wide.melt(["store", "date"], ["demand", "buns"], "product", "sold")
    (note,) = read_sales(long, labels="sold", instance="date", item="product").notes
    assert f"line {len(wide) + 9}, column 'sold': 999999" in note


def test_a_long_tail_and_a_rare_event_are_not_strays(read_sales):
    frame = sales()
    rain = np.geomspace(0.01, 1e4, len(frame))
    assert read_sales(frame.assign(rain=rain, snow=50 * (frame.index == 3))).notes == ()


def test_a_long_table_is_gathered_by_item_name(tmp_path):
    table = read(write(tmp_path, LONG), **LONG_ROLES)
    assert table.layout.items == ("9", "10")
    assert table.labels.tolist() == [[2, 1], [3, 5], [4, 6]]
    assert column(table, "price") == [[2.5, 1.5], [3.5, 5.5], [4.5, 6.5]]
    assert table.select("A").chronological().labels.tolist() == [[4, 6], [2, 1]]


def test_nameless_items_are_ordered_by_their_features(tmp_path):
    table = read(write(tmp_path, "day,x,y\n1,5,1\n1,4,2\n2,0,3\n2,9,4\n"), instance="day")
    assert table.labels.tolist() == [[2, 1], [3, 4]]


def test_a_long_table_with_a_repeated_or_absent_item(tmp_path):
    with pytest.raises(InputError, match=r"line 8 repeats store 'B', .* product '9' of .*line 4"):
        read(write(tmp_path, LONG + "B,2024-01-01,9,1,1\n"), **LONG_ROLES)
    path = write(tmp_path, LONG + "B,2024-01-02,9,1,1\n")
    with pytest.raises(InputError, match=r"line 8: store 'B', .* has no row for product '10'"):
        read(path, **LONG_ROLES)
    assert "Left out 1 incomplete" in read(path, **LONG_ROLES, drop_incomplete=True).notes[0]


def test_labels_that_the_problem_refuses_are_named_by_line(read_sales, tmp_path):
    frame = sales()
    frame.loc[40, "demand"] = -1
    with pytest.raises(InputError, match=r"line 42, column 'demand': .* negative demand"):
        check_labels(read_sales(frame), Newsvendor(4, 1))
    with pytest.raises(InputError, match="TopK has no choice to make"):
        check_labels(read_sales(), TopK(1))
    with pytest.raises(InputError, match=r"shape \(84, 1\).*a column in --labels"):
        check_labels(read_sales(), Inventory())
    chances = read(write(tmp_path, "a,b\n0.5,0.5\n0.2,0.8\n"), labels="a,b")
    with pytest.raises(InputError, match="cannot take --scale-labels"):
        check_labels(chances, Inventory(demands=(1, 2)), scale_labels=True)
