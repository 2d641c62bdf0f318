"""Reading a user's files or DataFrames into one `Table`."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ptotransfer.errors import InputError, option
from ptotransfer.tables.assembly import FileRows, with_identifiers
from ptotransfer.tables.cautions import cautions
from ptotransfer.tables.columns import Column, infer_kind, read_column
from ptotransfer.tables.formats import TableData, read_sheets
from ptotransfer.tables.gaps import with_missing_periods
from ptotransfer.tables.limits import MAX_CATEGORIES
from ptotransfer.tables.names import (
    column_key,
    find_column,
    find_columns,
    listing,
    natural_order,
    quoted,
    shape_of,
)
from ptotransfer.tables.sheet import Sheet
from ptotransfer.tables.spacing import Spacing
from ptotransfer.tables.spec import TableSpec
from ptotransfer.tables.table import Layout, Table
from ptotransfer.tables.timeline import settle_timeline
from ptotransfer.tables.where import Condition, keep_rows
from ptotransfer.tables.wide import date_columns, melt

_MOST_ITEMS_AS_FEATURE = 100


def read_table(data: TableData, spec: TableSpec, *, allow_single: bool = False) -> Table:
    """Read one table with a domain column, or one table for each domain.

    Args:
        data: A DataFrame, a file or a folder; a list of those; or a mapping from domains' names.
        spec: The columns' roles.
        allow_single: Keep a domain of one instance, which is otherwise taken for a slip.

    Raises:
        InputError: Naming the file, line and column of anything that cannot be used.
    """
    conditions = [Condition.parse(text) for text in spec.where]
    sheets = _read_sheets(data, spec)
    notes = [note for sheet in sheets for note in sheet.notes]
    names = list({k: n for sheet in reversed(sheets) for k, n in sheet.names.items()}.values())
    layout = _layout(names, spec, conditions)
    spec = replace(
        spec,
        **{r: find_columns(getattr(spec, r), names) for r in ("features", "ignore", "categories")},  # type: ignore[arg-type]
    )
    _check_roles(layout, spec.features)
    sheets = [with_identifiers(sheet, layout, spec.categories) for sheet in sheets]
    sheets = keep_rows(sheets, conditions, spec.file)

    features = _read_features(sheets, names, layout, spec, notes)
    if layout.date is None:
        layout = replace(layout, date=_date_column(sheets, features, layout, spec, notes))
    rows = FileRows.read(sheets, layout, features, spec.file)
    layout, remarks = settle_timeline(rows, layout)
    table = labeled_table(rows, layout, drop_incomplete=spec.drop_incomplete)
    if np.isnan(table.labels).all():
        fault = f"The label column {listing(layout.labels)} has no values."
        raise InputError(fault, argument="labels")
    if spec.min_instances is not None or not allow_single:
        table = _large_domains(table, spec.min_instances)
    return replace(table, notes=(*notes, *remarks, *table.notes, *cautions(table)))


def labeled_table(
    rows: FileRows, layout: Layout, *, drop_incomplete: bool, unlabeled: bool = False
) -> Table:
    """The rows as instances, their labels clipped and filled in as the layout says."""
    rows, clipped = rows.clip_negative() if layout.clip_negative else (rows, [])
    rows, missing = with_missing_periods(rows, layout)
    table, _ = rows.assemble(layout, drop_incomplete=drop_incomplete, unlabeled=unlabeled)
    return replace(table, notes=(*table.notes, *clipped, *missing))


def _read_sheets(data: TableData, spec: TableSpec) -> list[Sheet]:
    named = (*spec.labels, *spec.features, *spec.instance, *spec.domain, spec.date, spec.item)
    expected = {part for name in filter(None, named) for part in (name, *name.split(","))}
    sheets = read_sheets(data, expected, spec.file)
    if spec.wide:
        if len(spec.labels) > 1:
            raise InputError(
                f"With {option('wide')}, {option('labels')} is one name for the cells' values.",
                argument="labels",
            )
        return [melt(sheet, spec.labels[0], spec.date or "date", spec.file) for sheet in sheets]
    if len(date_columns(sheets[0], spec.file)) > 2:
        try:
            find_columns(spec.labels, sheets[0].names.values())
        except InputError:
            raise InputError(
                f"{sheets[0].file} has no column {quoted(spec.labels[0])}, but one for each date.",
                argument="wide",
                remedy=f"Pass {option('wide', True)}.",
            ) from None
    return sheets


def _layout(names: list[str], spec: TableSpec, conditions: Sequence[Condition]) -> Layout:
    """The roles, with each column named exactly as the files do."""
    for condition in conditions:
        find_column(condition.column, names)
    labels = tuple(find_columns(spec.labels, names))
    return Layout(
        labels=labels,
        label_shape=() if spec.instance else shape_of(labels),
        domain_columns=tuple(find_columns(spec.domain, names)),
        sold_out=tuple(find_columns(spec.sold_out, names)),
        context=tuple(pair for entry in spec.context for pair in _context(entry, names)),
        date=None if spec.date is None else find_column(spec.date, names),
        date_parts=spec.date_parts,
        instance=tuple(find_columns(spec.instance, names)),
        item=None if spec.item is None else find_column(spec.item, names),
        where=tuple(map(str, conditions)),
        wide=bool(spec.wide),
        fill_missing=spec.fill_missing,
        clip_negative=bool(spec.clip_negative),
        spacing=None if spec.spacing is None else Spacing.parse(spec.spacing),
        timezone=spec.file.timezone,
    )


def _context(entry: str, names: list[str]) -> list[tuple[str, str]]:
    """The problem's argument and the column for `underage=margin`, `capacity` or `a,b`."""
    if len(parts := re.split(r",(?=[^,=]+=)", entry)) > 1:
        return [pair for part in parts for pair in _context(part, names)]
    argument, _, wanted = entry.rpartition("=")
    columns = find_columns([wanted], names)
    return [(argument.strip() or column_key(name).partition("[")[0], name) for name in columns]


def _check_roles(layout: Layout, features: Sequence[str]) -> None:
    for name in (*layout.keys, *features, *layout.sold_out, *layout.context_columns):
        if name in layout.labels:
            raise InputError(f"Column {quoted(name)} is a label, so it has no other role.")
    if both := [name for name in layout.sold_out if name in features]:
        fault = f"Column {quoted(both[0])} is known only afterwards, so it cannot be a feature."
        raise InputError(fault, argument="features")
    if len(layout.sold_out) not in (0, 1, len(layout.labels)):
        fault = f"{option('sold_out')} takes one column, or one for each label in their order."
        raise InputError(fault, argument="sold_out")
    if layout.item is not None and layout.item in (*layout.domain_columns, *layout.instance):
        fault = f"{option('item', layout.item)} cannot also be the domain or the instance."
        raise InputError(fault, argument="item")
    if layout.long and len(layout.labels) > 1:
        fault = f"A long table has one label column, not {listing(layout.labels)}."
        raise InputError(fault, argument="labels")


def _read_features(
    sheets: list[Sheet], names: list[str], layout: Layout, spec: TableSpec, notes: list[str]
) -> list[Column]:
    """The named features or else every column with no other role, ordered by name."""
    needed = (*spec.features, *layout.instance, layout.item, layout.date, *layout.context_columns)
    for name in filter(None, needed):
        if lacking := [sheet.file for sheet in sheets if name not in sheet]:
            raise InputError(f"{lacking[0]} has no column {quoted(name)}.", argument=name)
    others = {*layout.labels, *layout.domain_columns, *layout.sold_out, *layout.context_columns}
    # An instance's id says nothing about it, unless it is a date.
    others.update(
        name
        for name in layout.instance
        if name != layout.date and infer_kind(sheets, name, spec.file) != "date"
    )
    columns = []
    for name in sorted(
        spec.features or [name for name in names if name not in others],
        key=lambda name: natural_order(column_key(name)),
    ):
        if name in spec.ignore:
            continue
        if lacking := [sheet.file for sheet in sheets if name not in sheet]:
            notes.append(f"Column {quoted(name)} is not used, since {lacking[0]} lacks it.")
        elif not (column := _read_feature(sheets, name, layout, spec)):
            notes.append(f"Column {quoted(name)} has no values, and is not used.")
        elif spec.features or name != layout.item or len(column.levels) <= _MOST_ITEMS_AS_FEATURE:
            columns.append(_few_categories(column))
    return columns


def _read_feature(sheets: list[Sheet], name: str, layout: Layout, spec: TableSpec) -> Column | None:
    if name in (*spec.categories, layout.item, *layout.domain_columns):
        return read_column(sheets, name, "category", spec.file)
    kind = "date" if name == layout.date else infer_kind(sheets, name, spec.file)
    remedy = f"Correct the cell, or pass {option('categories', name)} or {option('ignore', name)}."
    return read_column(sheets, name, kind, spec.file, remedy=remedy) if kind else None


def _few_categories(column: Column) -> Column:
    if len(column.levels) > MAX_CATEGORIES:
        raise InputError(
            f"Column {quoted(column.name)} has {len(column.levels):,} different texts, such as "
            f"{quoted(column.levels[0])}, and the limit is {MAX_CATEGORIES:,} categories.",
            argument=column.name,
            remedy=f"Leave it out with {option('ignore', column.name)}; if they are dates, pass "
            f"{option('date_format')}.",
        )
    return column


def _date_column(
    sheets: list[Sheet], features: list[Column], layout: Layout, spec: TableSpec, notes: list[str]
) -> str | None:
    """The column that dates the rows. One called `date` does so even when it is no feature."""
    dates = [name for name in layout.instance if infer_kind(sheets, name, spec.file) == "date"]
    dates += [c.name for c in features if c.kind == "date" and c.name not in dates]
    if not dates and all("date" in sheet for sheet in sheets):
        return sheets[0].names["date"] if infer_kind(sheets, "date", spec.file) == "date" else None
    chosen = min(dates, key=lambda name: column_key(name) != "date", default=None)
    if chosen and len(dates) > 1:
        notes.append(
            f"Rows are dated by {quoted(chosen)}. Choose another column with {option('date')}."
        )
    return chosen


def _large_domains(table: Table, minimum: int | None) -> Table:
    counts = np.bincount(table.domain.values)
    small = counts[table.domain.values] < (2 if minimum is None else minimum)
    if not small.any():
        return table
    if minimum is None:
        first = int(np.argmax(small))
        raise InputError(
            f"{table.describe_domain(table.domain.text(first))} has only this one instance, too "
            "few to use.",
            place=table.locate(first),
            remedy=f"Remove it, or pass {option('min_instances', 2)} to leave out such domains.",
        )
    if small.all():
        fault = f"No domain has {minimum:,} instances; the largest has {counts.max():,}."
        raise InputError(fault, argument="min_instances")
    names = listing(table.take(small).domains, 20)
    note = f"Left out for having fewer than {minimum:,} instances: {names}."
    return replace(table.take(~small), notes=(*table.notes, note))
