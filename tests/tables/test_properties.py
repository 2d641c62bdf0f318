"""Whatever the file, the outcome is the right table or a clear refusal."""

import csv
import io
from collections import Counter

import numpy as np
import pytest
from hypothesis import Phase, example, given, settings
from hypothesis import strategies as st

from ptotransfer import InputError
from ptotransfer.tables.encoding import Encoding
from support.tables import column, domain_of_each, read, sales, write

DATE_PATTERNS = ("%Y-%m-%d", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y", "%d %b %Y", "%Y%m%d")
NAMES = st.sampled_from(["007", "NA", "Köln", "1.0", 'a "b"', "x;y,z", "two\nlines", "=1", "Total"])
ROWS = st.tuples(
    NAMES,
    st.dates(np.datetime64("1990-01-01").item(), np.datetime64("2060-01-01").item()),
    st.integers(-(10**8), 10**8),
)
PIECES = [*',;\t"\n\r .-0', "y", "x", "1e999", "NA", "2024-02-30", "\ufeff", "é"]
CLEAN = sales(3).to_csv(index=False)


@settings(max_examples=40, phases=[Phase.explicit, Phase.generate], derandomize=True)
@example(
    rows=[("1.0", np.datetime64("2024-01-13").item(), 1000)] * 2,
    separator=";",
    marks=(",", "."),
    places=0,
    pattern="%Y-%m-%d",
    line_end="\n",
    title="",
)
@given(
    rows=st.lists(ROWS, min_size=2, max_size=6),
    separator=st.sampled_from(",;\t"),
    marks=st.sampled_from([(".", ""), (",", ""), (".", ","), (",", "."), (",", " ")]),
    places=st.integers(0, 4),
    pattern=st.sampled_from(DATE_PATTERNS),
    line_end=st.sampled_from(["\n", "\r\n"]),
    title=st.sampled_from(["", "\ufeff", "Sales; 2024, by store\n\n"]),
)
def test_any_spelling_gives_the_values_or_names_its_flag(
    tmp_path_factory, rows, separator, marks, places, pattern, line_end, title
):
    rows = [(name, day, digits / 10**places) for name, day, digits in rows] * 2
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, lineterminator=line_end)
    writer.writerow(["store", "date", "y"])
    for name, day, y in rows:
        number = f"{y:_.{places}f}".replace(".", marks[0]).replace("_", marks[1])
        writer.writerow([name, day.strftime(pattern), number])
    path = write(tmp_path_factory.getbasetemp(), title + text.getvalue())
    options = {"spacing": "day"}  # Random dates may look weekly in one store.
    if separator == "," and marks[1] == ".":  # Among commas, 1.234 is taken at its word.
        options["decimal"] = ","
    try:
        table = read(path, domain="store", **options)
    except InputError as error:
        if not ("may " in str(error) and "Pass --d" in str(error)):
            raise
        table = read(path, domain="store", spacing="day", decimal=marks[0], date_format=pattern)
    found = zip(domain_of_each(table), column(table, "date"), table.labels[:, 0], strict=True)
    assert list(found) == [(name, str(day), y) for name, day, y in rows]


@pytest.mark.parametrize(
    "roles", [{}, {"instance": "date", "item": "store"}, {"drop_incomplete": True}]
)
def test_a_damaged_file_is_refused_or_keeps_its_untouched_rows(tmp_path, roles):
    rng, outcomes = np.random.default_rng(0), Counter()
    demand = dict(zip(CLEAN.splitlines()[1:], sales(3)["demand"], strict=True))
    for _ in range(60):
        text = CLEAN
        for _ in range(rng.integers(1, 3)):
            at = rng.integers(CLEAN.index("\n") + 1, len(text))
            text = text[:at] + rng.choice(PIECES) + text[at + rng.integers(3) :]
        try:
            table = read(write(tmp_path, text), labels="demand", **roles)
        except InputError:
            outcomes["refused"] += 1
            continue
        assert np.isfinite(Encoding.fit(table).features(table)).all()
        assert np.isfinite(table.labels).all()
        lines = text.splitlines()
        for line, label in zip(table.lines.flat, table.labels.flat, strict=True):
            if lines[line - 1] in demand:
                assert label == demand[lines[line - 1]]
                outcomes["rows checked"] += 1
    assert outcomes["refused"] >= 10
    assert outcomes["rows checked"] >= 50
