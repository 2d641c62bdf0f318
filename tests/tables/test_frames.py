"""DataFrames, domains of several columns, and the roles that are not features."""

import numpy as np
import pandas as pd
import pytest

from ptotransfer import InputError, Newsvendor
from ptotransfer.jobs.job import digest, flatten, unflatten
from ptotransfer.tables.attributes import read_attributes
from ptotransfer.tables.encoding import Encoding
from ptotransfer.tables.labels import check_labels
from ptotransfer.tables.new_rows import read_new_rows
from ptotransfer.tables.table import Table
from support.tables import assert_holds, column, read, read_sales, sales, write

FRAME = sales()
PRODUCTS = pd.concat(
    [
        FRAME.assign(product=name, demand=FRAME.demand * n)
        for n, name in ((1, "rye"), (2, "1/2 loaf"))
    ],
    ignore_index=True,
)


@pytest.mark.parametrize(
    "form",
    [
        lambda f: f,
        lambda f: f.convert_dtypes(),
        lambda f: f.convert_dtypes(dtype_backend="pyarrow"),
        lambda f: f.astype(object),
        lambda f: f.astype(str),
        lambda f: f.astype({"store": "category", "sky": "category", "on_offer": bool}),
        lambda f: f.set_index(["store", "date"]),
        lambda f: f.set_index("date").rename_axis(None),
        lambda f: f.assign(date=f.date.dt.to_period("D")),
        lambda f: f.assign(date=f.date.dt.date),
        lambda f: f.assign(date=f.date.dt.tz_localize("Asia/Tokyo")),
        lambda f: [f[:30], f[30:].iloc[:, ::-1]],
        lambda f: {n: rows.drop(columns="store") for n, rows in f.groupby("store", sort=False)},
    ],
)
def test_a_frame_in_any_form_is_read_and_left_unchanged(form):
    frame = FRAME.copy()
    data = form(frame)
    table = read_sales(data, domain=None if isinstance(data, dict) else "store")
    assert_holds(table, FRAME)
    assert table.notes == ()
    pd.testing.assert_frame_equal(frame, FRAME)


def test_a_fault_in_a_frame_is_named_by_its_index():
    frame = FRAME[FRAME.store != "007"].astype({"demand": object})
    frame.loc[40, "demand"] = "many"
    with pytest.raises(InputError, match="row 40, column 'demand': 'many'") as refusal:
        read_sales(frame)
    assert refusal.value.argument == "demand"
    with pytest.raises(InputError, match="'sky' holds lists"):
        read_sales(FRAME.assign(sky=[[1]] * len(FRAME)))
    with pytest.raises(InputError, match=r"not a numpy\.ndarray"):
        read_sales(np.ones((3, 3)))


def test_a_categorical_of_numbers_stays_names():
    table = read_sales(FRAME.astype({"on_offer": "category"}))
    assert column(table, "on_offer")[3:5] == ["0", "1"]


def test_new_rows_of_a_frame_keep_their_types_and_index():
    frame = FRAME.astype({"store": "category"}).assign(shelf=np.int8(3))
    encoding = Encoding.fit(table := read_sales(frame, ignore="shelf"))
    later = frame.iloc[[30, 2, 25]].set_axis(["a", "b", "a"])
    new = read_new_rows(later, encoding, targets=["007", "17"])
    pd.testing.assert_frame_equal(new.keys, later[["date", "store", "shelf"]])
    assert {name: rows.tolist() for name, rows in new.by_target.items()} == {
        "007": [1],
        "17": [0, 2],
    }
    assert (encoding.features(new.table) == encoding.features(table)[[30, 2, 25]]).all()


def test_new_rows_must_say_which_of_several_targets_they_are_for():
    encoding, rows = Encoding.fit(read_sales(FRAME)), FRAME[:3].drop(columns="store")
    assert read_new_rows(rows, encoding, targets=["17"]).by_target["17"].tolist() == [0, 1, 2]
    with pytest.raises(InputError, match=r"does not say whose rows.*Add the column 'store'"):
        read_new_rows(rows, encoding, targets=["17", "NA"])


def test_a_key_has_no_say_in_the_decimal_mark(tmp_path):
    path = write(tmp_path, "store;x;y\n1.0;1,5;1.000\n1.0;2,5;2.000\n")
    assert read(path, domain="store").labels.ravel().tolist() == [1000, 2000]
    for roles in ({"domain": "store"}, {"instance": "store"}):
        with pytest.raises(InputError, match="Pass --decimal"):
            read(write(tmp_path, "store;y\n1.0;1.000\n1.0;2.000\n", "u.csv"), **roles)
    encoding = Encoding.fit(read(path, domain="store"))
    with pytest.raises(InputError, match="Pass --decimal"):
        read_new_rows(write(tmp_path, "store;x\n1.0;1.000\n", "new.csv"), encoding)


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("role", [{"ignore": "c"}, {"categories": "c"}, {"where": "c!=9"}])
def test_a_column_that_is_not_read_settles_the_decimal_mark_if_no_other_does(tmp_path, role):
    def labels(text):
        return read(write(tmp_path, text), **role).labels.ravel().tolist()

    assert labels("c;y\n1,5;1.000\n2,5;2.000\n") == [1000, 2000]
    assert labels("c;x;y\n1.5;1,5;1.000\n2.5;2,5;2.000\n") == [1000, 2000]
    with pytest.warns(UserWarning, match="only column 'c' shows.*--decimal ,"):
        assert labels("c;y\n1.5;1.000\n2.5;2.000\n") == [1, 2]


def test_each_series_is_a_domain():
    frame = PRODUCTS.drop(PRODUCTS.query("store == 'NA' and product == 'rye'").index)
    table = read_sales(frame, domain="store,product")
    assert (len(table.domains), table.notes) == (7, ())
    assert "product" not in [each.name for each in table.columns]
    half = table.select('17/"1/2 loaf"')
    assert half.labels.ravel().tolist() == (2 * FRAME.demand[FRAME.store == "17"]).tolist()
    assert table.find_domains(17) == ['17/"1/2 loaf"', "17/rye"]
    assert table.find_domains(["007/RYE", "17,rye"]) == ["007/rye", "17/rye"]
    with pytest.raises(InputError, match="Unknown target 'NA/rye'"):
        table.find_domains("NA/rye", "target")
    new = read_new_rows(frame, Encoding.fit(table), targets=["17/rye"])
    assert new.keys[["store", "product"]].drop_duplicates().to_numpy().tolist() == [["17", "rye"]]


def test_targets_by_list_and_by_first_date():
    table = read_sales(FRAME[(FRAME.store != "NA") | (FRAME.date >= "2024-02-10")])
    assert table.find_domains("007,17") == ["007", "17"]
    assert (table.new_since("2024-02-10"), table.new_since("2024-02-11")) == (["NA"], [])
    with pytest.raises(InputError, match="like 2024-03-01"):
        table.new_since("10/02/2024")


def test_sold_out_and_context_are_no_features():
    frame = FRAME.assign(hours_out=FRAME.index % 3, margin=FRAME.index + 1.0, capacity=900)
    table = read_sales(frame, sold_out="hours_out", context=["underage=margin", "capacity"])
    assert_holds(table, FRAME)
    own, rows = table.select("17"), frame[frame.store == "17"]
    assert own.sold_out.ravel().tolist() == (rows.hours_out > 0).tolist()
    encoding = Encoding.from_dict(Encoding.fit(table).to_dict())
    context = encoding.instances(own).context
    assert context["underage"].tolist() == rows.margin.tolist()
    assert context["capacity"].tolist() == [900] * 21
    new = read_new_rows(rows.drop(columns=["demand", "hours_out"]), encoding)
    assert new.table.context["underage"].tolist() == rows.margin.tolist()
    with pytest.raises(InputError, match="lacks 'margin'"):
        read_new_rows(rows.drop(columns="margin"), encoding)
    with pytest.raises(InputError, match="known only afterwards"):
        read_sales(frame, sold_out="hours_out", features="hours_out")


def test_a_long_tables_context_is_by_item_only_where_items_differ():
    frame = PRODUCTS.assign(margin=np.where(PRODUCTS["product"] == "rye", 4, 2), oven=50)
    context = {"underage": "margin", "capacity": "oven"}
    table = read_sales(frame, instance="date", item="product", context=context)
    assert table.context["underage"].tolist() == [[2, 4]] * 84
    assert table.context["capacity"].tolist() == [50] * 84


@pytest.mark.parametrize(
    "roles", [{"where": "product=rye"}, {"instance": "date", "item": "product"}]
)
def test_a_table_travels_to_a_job_without_its_place(tmp_path, roles):
    frame = PRODUCTS.assign(out=PRODUCTS.on_offer, capacity=PRODUCTS.date.dt.day)
    roles = {**roles, "sold_out": "out", "context": "capacity"}
    table = read_sales(frame, **roles)
    back = Table.from_plain(unflatten(*flatten(table.to_plain())))
    assert Encoding.fit(back) == (encoding := Encoding.fit(table))
    assert (encoding.features(back) == encoding.features(table)).all()
    assert (back.dates == table.dates).all()
    assert (back.domains, back.locate(2)) == (table.domains, "the table, row 3")
    titled = read_sales(write(tmp_path, "Sales\n" + frame.to_csv(index=False)), **roles)
    assert digest(back.to_plain()) == digest(table.to_plain()) == digest(titled.to_plain())


def test_negative_sales_are_counted_and_can_be_clipped():
    frame = FRAME.copy()
    frame.loc[[3, 40, 41], "demand"] = -2
    with pytest.raises(InputError, match=r"row 3, .* 3 negative values.*--clip-negative"):
        check_labels(read_sales(frame), Newsvendor(4, 1))
    table = read_sales(frame, clip_negative=True)
    assert table.labels.ravel().tolist() == frame.demand.clip(lower=0).tolist()
    assert "Negative labels count as 0: 3 in all" in table.notes[0]


def test_a_column_known_only_afterwards_is_named():
    rng = np.random.default_rng(0)
    frame = sales(42).assign(demand=lambda f: f.demand * rng.uniform(0.5, 1.5, len(f)))
    guests = frame.demand * rng.normal(1, 0.05, len(frame))
    usual = frame.groupby(["store", frame.date.dt.day_of_week]).demand.transform("median")
    for name, values in {"guests": guests, "sold_out": frame.demand > 1.2 * usual}.items():
        (note,) = read_sales(frame.assign(**{name: values})).notes
        assert f"'{name}' explains" in note
        assert f"--ignore {name}" in note
    honest = {"area": usual, "poll": frame.demand * rng.normal(1, 0.4, len(frame))}
    assert read_sales(frame.assign(**honest)).notes == ()


STORES = (
    "store;area;kind;name\n17;1.200,5;mall;a\n007;800;street;b\nNA;;mall;c\nBonn;400;street;d\n"
)


def test_attributes_against_pandas(tmp_path):
    layout, names = read_sales(FRAME).layout, ["007", "17", "NA", "Bonn", "Köln"]
    found = read_attributes(write(tmp_path, STORES), layout, names)
    area = pd.Series([800, 1200.5, np.nan, 400])
    expected = [((area - area.mean()) / area.std(ddof=0)).fillna(0), [0, 1, 1, 0], [1, 0, 0, 1]]
    np.testing.assert_allclose(list(found.vectors.values()), np.transpose(expected), atol=1e-12)
    assert found.inputs == ("area", "kind=mall", "kind=street")
    assert len(found.notes) == 3
    assert "no row for store 'Köln'" in found.notes[0]


def test_a_stores_attributes_serve_each_of_its_products(tmp_path):
    table = read_sales(PRODUCTS, domain="store,product")
    vectors = read_attributes(write(tmp_path, STORES), table.layout, table.domains).vectors
    assert vectors["17/rye"].tolist() == vectors['17/"1/2 loaf"'].tolist() == [1, 1, 0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("shop,area\n17,1\n", "with the column 'store'"),
        ("store,area\n17,1\n17,2\n", "line 3, column 'store': '17' repeats line 2"),
        ("store,area\nS17,1\nS7,2\n", "Spell the names alike"),
        ("store,area\n17,1\n007,1\n", "no column in which the domains differ"),
    ],
)
def test_attributes_that_cannot_be_used(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read_attributes(write(tmp_path, text), read_sales(FRAME).layout, ["007", "17"])
