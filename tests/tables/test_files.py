"""Every format, and a CSV as people really save it, gives the clean file's table."""

import pickle
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest

from ptotransfer import InputError
from ptotransfer.tables import limits
from ptotransfer.tables.formats import delimited
from support.tables import assert_holds, column, read, sales, write

FRAME = sales()
CLEAN = FRAME.to_csv(index=False)
HEADER, *ROWS = CLEAN.splitlines(keepends=True)
BODY = "".join(ROWS)
ROLES = {"labels": "demand", "domain": "store"}


def csv(frame=FRAME, **options):
    return frame.to_csv(index=False, **options)


SILENT = {
    "clean": CLEAN,
    "semicolons and decimal commas": csv(sep=";", decimal=","),
    "quoted decimal commas": csv(decimal=","),
    "thousands points": csv(
        FRAME.assign(demand=[f"{d:_}".replace(".", ",").replace("_", ".") for d in FRAME.demand]),
        sep=";",
        decimal=",",
    ),
    "tabs": csv(sep="\t"),
    "bars": csv(sep="|"),
    "BOM": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "header case and padding": " Date , STORE,Demand\u200b ,Temperature,On Offer,Sky\n" + BODY,
    "padded cells": CLEAN.replace(",", " , "),
    "all quoted": csv(quoting=1),
    "column order": csv(FRAME.iloc[:, ::-1]),
    "empty rows": f"\n\n{HEADER}\n{ROWS[0]},,,,,\n  \n{''.join(ROWS[1:])}\n\n",
    "spare separators": HEADER + BODY.replace("\n", ",,\n"),
    "separate accents": CLEAN.replace("ö", "o\u0308"),
    "yes and no": csv(FRAME.assign(on_offer=FRAME.on_offer.map({0: "No", 1: "YES"}))),
    **{
        pattern: csv(date_format=pattern)
        for pattern in ("%d.%m.%Y", "%d/%m/%Y", "%m/%d/%y", "%Y%m%d", "%d-%b-%y", "%B %d, %Y")
    },
}
NOTED = {
    "title": ("Sales, by store\n\n" + CLEAN, "the header is on line 3"),
    "title with a quotation mark": ('"Sales\n' + CLEAN, "the header is on line 2"),
    "title that is a column's name": ("Demand\n" + CLEAN, "the header is on line 2"),
    "Excel's sep line": ("sep=;\n" + csv(sep=";"), "the header is on line 2"),
    "no units": (HEADER + ",,-,-,-,\n" + BODY, "line 2 holds only dashes"),
    "units": (HEADER + ",,loaves,°C,-,\n" + BODY, "line 2 holds units, such as 'loaves'"),
    "total": (CLEAN + "Total,,126000,,16,\n", "line 86 is a total"),
    "footnote": (CLEAN + "\nSource: the tills\n", "line 87 is a footnote"),
    "joined exports": (HEADER + ROWS[0] + "\ufeff" + HEADER + "".join(ROWS[1:]), "line 3 repeats"),
    "pandas index": (FRAME.to_csv(), "column 1 has no name"),
    "empty column": (csv(FRAME.assign(remark="")), "'remark' has no values"),
}


@pytest.mark.parametrize("name", SILENT)
def test_a_csv_as_people_save_it(tmp_path, name):
    table = read(write(tmp_path, SILENT[name]), **ROLES)
    assert_holds(table, FRAME)
    assert table.domains == ("007", "17", "Köln", "NA")
    assert table.notes == ()


@pytest.mark.parametrize("name", NOTED)
def test_what_is_not_data_is_left_out_with_a_note(tmp_path, name):
    text, note = NOTED[name]
    table = read(write(tmp_path, text), **ROLES)
    assert_holds(table, FRAME)
    assert len(table.notes) == 1
    assert note in table.notes[0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("s,x,y\nA,one,\nA,1,2\nA,2,3\n", "line 2, column 'x': 'one' is not a number"),
        ("s,x,y\nA,1,2\nA,2,3\nA\n", "line 4, column 'x' has no value"),
        ("x,y,z\n1,2,3\n2,3,4\n5\n", "line 4, column 'z' has no value"),
    ],
)
def test_a_faulty_first_or_last_row_is_not_taken_for_a_margin(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(write(tmp_path, text))


def test_parquet_workbook_and_npz(tmp_path):
    FRAME.astype({"store": "category"}).set_index("date").to_parquet(tmp_path / "t.parquet")
    FRAME.to_excel(tmp_path / "t.XLSX", index=False, startrow=1, startcol=2, engine="openpyxl")
    np.savez(
        tmp_path / "t.npz",
        **{
            n: np.array(c.tolist(), c.dtype.str if c.dtype.kind == "M" else None)
            for n, c in FRAME.items()
        },
    )
    for name in ("t.parquet", "t.XLSX", "t.npz"):
        assert_holds(read(tmp_path / name, **ROLES), FRAME)


def test_a_workbook_finds_its_sheet_or_asks_for_it(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    for name, y in (("north", 1.234), ("south", 5)):
        sheet = book.create_sheet(name)
        for row in (["Sales"], ["s", "y"], [17, y], [17, "2,5"]):
            sheet.append(row)
    book.save(path := tmp_path / "t.xlsx")
    with pytest.raises(InputError, match=r"'north', 'south'. Choose one with --sheet"):
        read(path)
    with pytest.raises(InputError, match="Did you mean 'north'"):
        read(path, sheet="nort")
    assert read(path, sheet="south", domain="s").domains == ("17",)
    with pytest.raises(InputError, match="row 4, column 'y': '2,5' does not use"):
        read(path, sheet="north")  # and the stored 1.234 is never 1234


def test_npz_arrays_keep_their_shape(tmp_path):
    costs = np.arange(4 * 3 * 11.0).reshape(4, 3, 11)
    np.savez(tmp_path / "t.npz", cost=costs, x=np.arange(8, dtype=">i2").reshape(4, 2))
    table = read(tmp_path / "t.npz", labels="cost")
    assert (table.labels == costs).all()
    assert column(table, "x[1]") == [1, 3, 5, 7]


class Announces:
    def __reduce__(self):
        return print, ("unpickled",)


def test_nothing_is_ever_unpickled(tmp_path, capsys):
    np.savez(tmp_path / "objects.npz", y=np.array([Announces(), Announces()]))
    for name in ("renamed.npz", "t.pkl", "t.csv", "t.parquet"):
        write(tmp_path, pickle.dumps(Announces()), name)
    for path in tmp_path.iterdir():
        with pytest.raises(InputError):
            read(path)
    assert "unpickled" not in capsys.readouterr().out


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_character_set_needs_its_flag(tmp_path, encoding):
    path = write(tmp_path, CLEAN.encode(encoding))
    with pytest.raises(InputError, match=f"not UTF-8 text.*--encoding {encoding}"):
        read(path, **ROLES)
    assert_holds(read(path, **ROLES, encoding=encoding), FRAME)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv", "", "is empty"),
        ("t.csv", "x,y\n\n", "no rows of data"),
        ("t.csv", "x,y\n1,2\n3,4,5\n", "line 3 has more cells than the header's 2"),
        ("t.csv", 'x,y\n"a\nb",2\n3,4,5,6,7,8,9\n', "line 4 has more cells"),
        ("t.csv", 'x,y\n"a\nb",2\n"c,4\n', "line 4: a quotation mark is never closed"),
        ("t.csv", 'T\n\nx,y\n"a\nb",2\n\nc,oops\n', "line 7, column 'y': 'oops'"),
        ("t.csv", "x,y\n1,2\n3\x004,5\n", "line 3 holds a NUL"),
        ("t.csv", "y,Y \n1,2\n", "two columns of one name"),
        ("t.xlsx", "x,y\n1,2\n", "cannot be read as a workbook"),
        ("t.parquet", "PAR1", "cannot be read as Parquet"),
        ("t.npz", "PK", "cannot be read as NPZ"),
    ],
)
def test_a_broken_file_is_refused_by_its_line(tmp_path, name, content, message):
    with pytest.raises(InputError, match=message):
        read(write(tmp_path, content, name))


def test_paths_that_are_no_table(tmp_path):
    path = write(tmp_path, CLEAN)
    pd.DataFrame({"y": [[1], [2]]}).to_parquet(lists := tmp_path / "t.parquet")
    (tmp_path / "empty").mkdir()
    for files, message in [
        (tmp_path / "absent.csv", "does not exist"),
        (tmp_path / "empty", "holds no CSV"),
        ([path, path], "named twice"),
        (lists, "'y' holds lists"),
    ]:
        with pytest.raises(InputError, match=message):
            read(files)


@pytest.mark.parametrize("limit", ["ROWS", "COLUMNS", "CELLS", "BYTES"])
def test_a_file_past_a_limit_is_refused_before_it_is_parsed(tmp_path, monkeypatch, limit):
    FRAME.to_parquet(tmp_path / "t.parquet")
    write(tmp_path, CLEAN)
    monkeypatch.setattr(limits, f"MAX_{limit}", 5)
    monkeypatch.delattr(delimited.pd, "read_csv")
    monkeypatch.delattr("pyarrow.parquet.ParquetFile.read")
    for path in tmp_path.iterdir():
        with pytest.raises(InputError, match=f"past the limit of 5 {limit.lower()}"):
            read(path, **ROLES)


def test_small_archives_that_claim_vast_tables(tmp_path, monkeypatch):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1048576"] = "y", "stray"
    book.save(tmp_path / "stray.xlsx")
    with zipfile.ZipFile(tmp_path / "t.npz", "w") as archive, archive.open("y.npy", "w") as member:
        header = {"descr": "<f8", "fortran_order": False, "shape": (10**13,)}
        np.lib.format.write_array_header_1_0(member, header)
    np.savez_compressed(tmp_path / "zeros.npz", y=np.zeros(10**5))
    monkeypatch.setattr(limits, "MAX_BYTES", 10**5)
    for path in tmp_path.iterdir():
        with pytest.raises(InputError, match="limit"):
            read(path)


def test_too_many_categories(tmp_path):
    text = "note,y\n" + "".join(f"n{row},1\n" for row in range(limits.MAX_CATEGORIES + 1))
    with pytest.raises(InputError, match=r"1,001 different texts.*--ignore note"):
        read(write(tmp_path, text))
