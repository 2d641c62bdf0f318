"""From a typed DataFrame of rows to a `Table` of whole instances."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from ptotransfer.errors import InputError, option
from ptotransfer.tables.columns import DOMAIN, FILE, LINE, locate
from ptotransfer.tables.dates import day
from ptotransfer.tables.names import listing, quoted
from ptotransfer.tables.table import Column, Layout, Table


def in_labeled_domain(rows: pd.DataFrame, layout: Layout) -> np.ndarray:
    """Which rows' domains have a label. One with none is still to be observed."""
    domain, observed = rows[DOMAIN].array.codes, [rows[name].notna() for name in layout.labels]
    return np.isin(domain, pd.unique(domain[np.any(observed, axis=0)]))


def complete_rows(
    rows: pd.DataFrame,
    layout: Layout,
    features: Collection[str],
    notes: list[str],
    *,
    drop: bool = False,
    labeled: bool = True,
) -> pd.DataFrame:
    """The rows that lack no value, or with `labeled` no label. Others are refused, or dropped."""
    keys = [
        DOMAIN,
        *(name for name in (*layout.instance, layout.item, layout.date) if name in rows),
    ]
    missing = {name: rows[name].isna() for name in (*keys, *features, *layout.context_columns)}
    if labeled:
        expected = in_labeled_domain(rows, layout)
        missing |= {name: rows[name].isna() & expected for name in layout.labels}
    incomplete = np.logical_or.reduce(list(missing.values()))
    if not (count := incomplete.sum()):
        return rows
    name = next(name for name in missing if missing[name].iloc[incomplete.argmax()])
    title = layout.domain_word if name == DOMAIN else str(name)
    fault = f"{locate(rows, incomplete)}, column {quoted(title)} has no value"
    if drop and count < len(rows):
        notes.append(f"Left out {count:,} incomplete rows. The first: {fault}.")
        return rows[~incomplete]
    merged = count > 1 and name in keys
    remedies = ["Fill it in on every row, without merged cells" if merged else "Fill it in"]
    if labeled and count < len(rows):  # Rows to decide for are never dropped.
        remedies.append(f"leave such rows out with {option('drop_incomplete', True)}")
    if labeled and name not in (*keys, *layout.labels, *layout.context_columns):
        remedies.append(f"leave the column out with {option('ignore', name)}")
    others = f" ({count:,} rows are incomplete)" if count > 1 else ""
    raise InputError(f"{fault}{others}.", argument=title, remedy=f"{', or '.join(remedies)}.")


def gather_instances(
    rows: pd.DataFrame,
    layout: Layout,
    features: Collection[str],
    notes: list[str],
    *,
    drop: bool = False,
) -> tuple[pd.DataFrame, Layout]:
    """A long table's rows with each instance's items together, and the layout with those items.

    Nameless items are sorted by their features. An instance that lacks one is refused, or dropped.
    """
    if not layout.long:
        return rows, layout
    keys, item = [DOMAIN, *layout.instance], layout.item
    if item and (fault := repetition(rows, [*keys, item], layout)):
        remedy = f"Remove one row, or add the column that tells them apart to {option('instance')}."
        raise InputError(f"{fault}.", remedy=remedy)
    groups = rows.groupby(keys, sort=False, observed=True).ngroup().to_numpy()
    counts = np.bincount(groups)
    (size,) = layout.label_shape or [rows[item].nunique() if item else np.bincount(counts).argmax()]
    if not (whole := counts == size).all():
        own = groups == whole.argmin()
        fault = f"{locate(rows, own)}: {_describe_key(rows[own], keys, layout)} has "
        if item:
            absent = rows[item].cat.categories.isin({*rows[item].unique()} - {*rows[item][own]})
            fault += f"no row for {item} {listing(rows[item].cat.categories[absent])}"
        else:
            fault += f"{own.sum():,} rows, not {size:,}"
        if not (drop and whole.any()):
            raise InputError(f"{fault}.", remedy=_same_items(layout, some_whole=whole.any()))
        notes.append(f"Left out {np.sum(~whole):,} incomplete instances. The first: {fault}.")
    within = [Column.of(rows[name]).values for name in ([item] if item else features)]
    order = np.lexsort([*reversed(within), groups])
    rows = rows.iloc[order[whole[groups[order]]]]
    items = tuple(rows[item].iloc[:size]) if item else ()
    return rows, replace(layout, label_shape=(int(size),), items=items)


def _same_items(layout: Layout, *, some_whole: bool) -> str:
    remedies = [f"choose items with {option('where', f'{layout.item}=A,B')}"] if layout.item else []
    remedies.append("add the rows")
    if layout.item and layout.instance == (layout.date,):
        remedies.append(f"count them as unsold with {option('fill_missing', 0)}")
    if some_whole:
        remedies.append(f"leave such instances out with {option('drop_incomplete', True)}")
    return f"Every instance needs the same items: {', or '.join(remedies)}."


def repetition(rows: pd.DataFrame, keys: Sequence[str], layout: Layout) -> str | None:
    """The first row that agrees with an earlier one in all of `keys`, as part of a sentence."""
    if not (again := rows.duplicated(keys)).any():
        return None
    alike = np.logical_and.reduce([rows[key] == rows[key][again].iloc[0] for key in keys])
    key = _describe_key(rows[alike], keys, layout)
    return f"{locate(rows, again)} repeats {key} of {locate(rows, alike)}"


def value_text(value: object) -> str:
    """A typed value, for a message."""
    if isinstance(value, pd.Timestamp):
        return day(value.to_datetime64())
    return value if isinstance(value, str) else f"{value:.10g}"


def _describe_key(rows: pd.DataFrame, keys: Sequence[str], layout: Layout) -> str:
    """The first row's keys, such as `store '17', date '2024-03-01'`."""
    cells = rows[keys].iloc[0].rename({DOMAIN: layout.domain_word})
    return ", ".join(f"{name} {quoted(value_text(value))}" for name, value in cells.items())


def to_table(
    rows: pd.DataFrame, layout: Layout, features: Collection[str], notes: Sequence[str]
) -> Table:
    """Complete rows, which are gathered if the table is long, as arrays of instances."""
    grid = np.arange(len(rows)).reshape(-1, *(layout.label_shape if layout.long else ()))
    columns = grid.reshape(len(grid), -1)

    def values(names: Sequence[str]) -> np.ndarray:
        """(n, items × names). A column that the rows lack is NaN."""
        return np.array(rows.reindex(columns=names), dtype=float, order="C").reshape(len(grid), -1)

    context = {}
    for argument in dict(layout.context):
        given = values(names := [name for each, name in layout.context if each == argument])
        single = len(names) == 1 and (given == given[:, :1]).all()
        context[argument] = given[:, 0] if single else given
    labels, sold_out = values(layout.labels), None
    shape = (len(grid), *layout.label_shape)
    if layout.sold_out and layout.sold_out[0] in rows:
        sold_out = np.broadcast_to(values(layout.sold_out) > 0, labels.shape).reshape(shape).copy()
    return Table(
        layout=layout,
        columns=tuple(Column.of(rows[name]).take(grid) for name in features),
        labels=labels.reshape(shape),
        sold_out=sold_out,
        context=context,
        domain=Column.of(rows[DOMAIN].rename(layout.domain_word)).take(columns[:, 0]),
        dates=rows[layout.date].to_numpy()[columns].max(axis=1) if layout.date in rows else None,
        files=Column.of(rows[FILE]).take(grid),
        lines=rows[LINE].to_numpy()[grid],
        notes=tuple(notes),
    )
