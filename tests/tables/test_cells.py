"""Numbers and dates as people write them: the right value, or the flag that settles it."""

import pytest

from ptotransfer import InputError
from support.tables import column, read, write


def read_cells(folder, cells, name="x", **options):
    text = f"{name};y\n" + "".join(f"{cell};1\n" for cell in cells)
    return read(write(folder, text), min_instances=1, **options)


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1.5", "-2e3", "+.5"], [1.5, -2000, 0.5]),
        (["1,234", "1,5"], [1.234, 1.5]),
        (["1,234", "1,234.5"], [1234, 1234.5]),
        (["1.234", "1.234.567"], [1234, 1234567]),
        (["0,125", "1,234"], [0.125, 1.234]),
        (["1\u00a0234,5", "1'000"], [1234.5, 1000]),
        (["(12)", "3-", "\u22124"], [-12, -3, -4]),
        (["$3", "-$1.50", "2"], [3, -1.5, 2]),
        (["5 %", "0"], [0.05, 0]),
        (["5 kg", "6,5 kg"], [5, 6.5]),
        (["TRUE", "no"], [1, 0]),
        (["01", "02", "10"], ["01", "02", "10"]),
        (["yes", "no", "maybe"], ["yes", "no", "maybe"]),
        (["NA", "EU", "None"], ["NA", "EU", "None"]),
        (["45000", "45001"], [45000, 45001]),
    ],
)
def test_numbers_and_names(tmp_path, cells, values):
    assert column(read_cells(tmp_path, cells), "x") == values


def test_other_columns_settle_a_decimal_mark(tmp_path):
    assert column(read(write(tmp_path, "x;y\n1.234;0,5\n2.345;1\n")), "x") == [1234, 2345]
    assert column(read(write(tmp_path, "x,y\n1.234,1\n2.345,1\n")), "x") == [1.234, 2.345]


@pytest.mark.parametrize(
    ("cells", "day"),
    [
        (["2024-03-02"], "2024-03-02"),
        (["2024/3/2 14:05"], "2024-03-02T14:05:00"),
        (["2024-03-02T23:30:00.5-05:00"], "2024-03-02T23:30:00"),
        (["2.3.24"], "2024-03-02"),
        (["03.02.2024", "03.13.2024"], "2024-03-02"),
        (["02/03/2024", "13/03/2024"], "2024-03-02"),
        (["3/2/2024 12:10 AM", "3/13/2024 1:00 PM"], "2024-03-02T00:10:00"),
        (["2024-03-02 13:00 PM"], "2024-03-02T13:00:00"),
        (["Sat, 2nd March 2024"], "2024-03-02"),
        (["2024年3月2日"], "2024-03-02"),
        (["20240302"], "2024-03-02"),
        (["45353"], "2024-03-02"),
        (["2024-03"], "2024-03-01"),
        (["Mar 2024"], "2024-03-01"),
        (["2025-W01"], "2024-12-30"),
    ],
)
def test_dates(tmp_path, cells, day):
    assert column(read_cells(tmp_path, cells, "OrderDate"), "OrderDate")[0] == day


def test_a_running_total_is_no_date(tmp_path):
    assert column(read_cells(tmp_path, ["45353"], "sales to date"), "sales to date") == [45353]


def test_an_unknown_date_spelling_is_pointed_out(tmp_path):
    cells = ["2024|62", "2024|63"]
    assert "read as names, not dates" in read_cells(tmp_path, cells, "date").notes[0]
    table = read_cells(tmp_path, cells, "date", date_format="%Y|%j")
    assert column(table, "date") == ["2024-03-02", "2024-03-03"]


@pytest.mark.parametrize(
    ("cells", "flag", "option", "value"),
    [
        (["1,234"], "--decimal", {"decimal": ","}, 1.234),
        (["1,234"], "--decimal", {"decimal": "."}, 1234),
        (["01/02/2024"], "--date-format %d/%m/%Y", {"date_format": "%d/%m/%Y"}, "2024-02-01"),
        (["13-02-24"], "--date-format", {"date_format": "%y-%m-%d"}, "2013-02-24"),
    ],
)
def test_an_ambiguous_cell_names_the_flag_that_settles_it(tmp_path, cells, flag, option, value):
    with pytest.raises(InputError, match=f"line 2, column 'x': '{cells[0]}' may .*{flag}"):
        read_cells(tmp_path, cells)
    assert column(read_cells(tmp_path, cells, **option), "x") == [value]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["1", "closed", "3"], "'closed' is not a number.*--categories x or --ignore x"),
        (["1", "inf", "3"], "'inf' is not a number"),
        (["1", "1e400", "3"], "'1e400' is infinite"),
        (["1,5", "2.5"], "'2.5' does not use the decimal mark ','"),
        (["1 kg", "2 lb", "3 kg"], "'2 lb' is not in kg"),
        (["900", "2 k", "800"], "'2 k' has a unit, but '900'"),
        (["1", "n/a", "3"], "has no value.*--drop-incomplete"),
        (["2024-02-01", "2024-02-30"], "'2024-02-30' is not on the calendar"),
        (["13/01/2024", "01/13/2024"], "'01/13/2024' is not on the calendar"),
        (["2024-02-01", "soon", "2024-02-03"], "'soon' is not a date"),
    ],
)
def test_a_bad_cell_is_named_by_line_and_column(tmp_path, cells, message):
    with pytest.raises(InputError, match=f"t.csv, line 3, column 'x':? {message}"):
        read_cells(tmp_path, cells)
