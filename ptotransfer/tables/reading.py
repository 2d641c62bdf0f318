"""Reading a user's files into one `Table`."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from ptotransfer.errors import InputError
from ptotransfer.tables.assembly import FileRows, read_domains, read_key
from ptotransfer.tables.cautions import cautions
from ptotransfer.tables.columns import Column, infer_kind, read_column
from ptotransfer.tables.formats import as_path, files_at, read_sheet
from ptotransfer.tables.limits import MAX_CATEGORIES, check_size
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
from ptotransfer.tables.spec import TableSpec
from ptotransfer.tables.table import Layout, Origins, Table
from ptotransfer.tables.where import Condition, keep_rows

PathLike = str | os.PathLike[str]
_MOST_ITEMS_AS_FEATURE = 100


def read_table(files: PathLike | Sequence[PathLike], spec: TableSpec) -> Table:
    """Read one table with a domain column, or one file for each domain, or a folder of those.

    Raises:
        InputError: Naming the file, line and column of anything that cannot be used.
    """
    given = (
        files
        if isinstance(files, Iterable) and not isinstance(files, str | pd.DataFrame)
        else [files]
    )
    paths = [path for each in given for path in files_at(as_path(each))]
    conditions = [Condition.parse(text) for text in spec.where]
    sheets = _read_sheets(paths, spec)
    notes = [note for sheet in sheets for note in sheet.notes]
    names = list({k: n for sheet in reversed(sheets) for k, n in sheet.names.items()}.values())
    spec = _spelled_as(names, spec)
    for condition in conditions:
        find_column(condition.column, names)
    sheets = keep_rows(sheets, conditions, spec.file)
    rows = _read_rows(sheets, spec, _feature_names(sheets, names, spec, notes), notes)
    layout = Layout(
        labels=spec.labels,
        label_shape=() if spec.instance else shape_of(spec.labels),
        domain=spec.domain,
        date=rows.date.name if rows.date else None,
        date_parts=spec.date_parts,
        instance=spec.instance,
        item=spec.item,
        where=tuple(map(str, conditions)),
    )
    table, _ = rows.assemble(layout, drop_incomplete=spec.drop_incomplete)
    if np.isnan(table.labels).all():
        raise InputError(f"The label column {listing(spec.labels)} has no values.")
    table = _large_domains(table, spec.min_instances)
    return replace(table, notes=(*notes, *table.notes, *cautions(table)))


def _read_sheets(paths: list[Path], spec: TableSpec) -> list[Sheet]:
    if not paths:
        raise InputError("Name at least one file.")
    if len({path.resolve() for path in paths}) < len(paths):
        raise InputError("A file is named twice. Name each file once.")
    named = (*spec.labels, *spec.features, *spec.instance, spec.domain, spec.date, spec.item)
    expected = {part for name in filter(None, named) for part in (name, *name.split(","))}
    sheets: list[Sheet] = []
    for path in paths:
        sheets.append(read_sheet(path, expected, spec.file))
        expected.update(sheets[0].names)
        check_size("The table", rows=sum(map(len, sheets)), columns=len(sheets[-1].names))
    return sheets


def _spelled_as(names: list[str], spec: TableSpec) -> TableSpec:
    """The same roles, with each column named exactly as the files do."""

    def one(name: str | None) -> str | None:
        return None if name is None else find_column(name, names)

    def many(wanted: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(find_columns(wanted, names))

    spec = replace(
        spec,
        domain=one(spec.domain),
        labels=many(spec.labels),
        features=many(spec.features),
        ignore=many(spec.ignore),
        categories=many(spec.categories),
        date=one(spec.date),
        instance=many(spec.instance),
        item=one(spec.item),
    )
    for name in (spec.domain, spec.item, spec.date, *spec.instance, *spec.features):
        if name in spec.labels:
            raise InputError(f"Column {quoted(str(name))} is a label, so it has no other role.")
    if spec.item is not None and spec.item in (spec.domain, *spec.instance):
        raise InputError(f"--item {spec.item} cannot also be the domain or the instance.")
    if spec.instance and len(spec.labels) > 1:
        raise InputError(f"A long table has one label column, not {listing(spec.labels)}.")
    return spec


def _feature_names(
    sheets: list[Sheet], names: list[str], spec: TableSpec, notes: list[str]
) -> list[str]:
    for name in filter(None, (*spec.features, *spec.instance, spec.item, spec.date)):
        if lacking := [sheet.file for sheet in sheets if name not in sheet]:
            raise InputError(f"{lacking[0]} has no column {quoted(name)}.")
    others = {*spec.labels, spec.domain}
    chosen = []
    for name in spec.features or [name for name in names if name not in others]:
        if name in spec.ignore:
            continue
        if lacking := [sheet.file for sheet in sheets if name not in sheet]:
            notes.append(f"Column {quoted(name)} is not used, since {lacking[0]} lacks it.")
        else:
            chosen.append(name)
    return sorted(chosen, key=lambda name: natural_order(column_key(name)))


def _read_rows(
    sheets: list[Sheet], spec: TableSpec, names: list[str], notes: list[str]
) -> FileRows:
    domain = read_domains(sheets, spec.domain)
    labels = [read_column(sheets, name, "number", spec.file) for name in spec.labels]
    instance = [read_key(sheets, name, spec.file, spec.date) for name in spec.instance]
    item = read_column(sheets, spec.item, "category", spec.file) if spec.item else None
    if not spec.features:
        # An instance's id says nothing about it, and a one-hot code of many items is vast.
        idle = {column.name for column in instance if column.kind != "date"}
        if item and len(item.levels) > _MOST_ITEMS_AS_FEATURE:
            idle.add(item.name)
        names = [name for name in names if name not in idle]
    features = list(filter(None, (_read_feature(sheets, name, spec, notes) for name in names)))
    date = (
        read_column(sheets, spec.date, "date", spec.file)
        if spec.date
        else _only_date([*instance, *features], notes) or _unused_date(sheets, spec)
    )
    return FileRows(
        domain=domain,
        features=features,
        labels=labels,
        date=date,
        instance=instance,
        item=item,
        origins=Origins.of(sheets),
    )


def _read_feature(
    sheets: list[Sheet], name: str, spec: TableSpec, notes: list[str]
) -> Column | None:
    if name in (*spec.categories, spec.item, spec.domain):
        column = read_column(sheets, name, "category", spec.file)
    elif kind := "date" if name == spec.date else infer_kind(sheets, name, spec.file):
        remedy = (
            f"Correct the cell, or pass --categories {quoted(name)} or --ignore {quoted(name)}."
        )
        column = read_column(sheets, name, kind, spec.file, remedy=remedy)
    else:
        notes.append(f"Column {quoted(name)} has no values, and is not used.")
        return None
    if len(column.levels) > MAX_CATEGORIES:
        raise InputError(
            f"Column {quoted(name)} has {len(column.levels):,} different texts, such as "
            f"{quoted(column.levels[0])}, and the limit is {MAX_CATEGORIES:,} categories. Leave it "
            f"out with --ignore {quoted(name)}; if they are dates, pass --date-format."
        )
    return column


def _only_date(columns: list[Column], notes: list[str]) -> Column | None:
    dates = list({column.name: column for column in columns if column.kind == "date"}.values())
    chosen = min(dates, key=lambda column: column_key(column.name) != "date", default=None)
    if chosen and len(dates) > 1:
        notes.append(f"Rows are dated by {quoted(chosen.name)}. Choose another column with --date.")
    return chosen


def _unused_date(sheets: list[Sheet], spec: TableSpec) -> Column | None:
    """A column called `date` still dates the rows when it is not a feature."""
    if all("date" in sheet for sheet in sheets) and infer_kind(sheets, "date", spec.file) == "date":
        return read_column(sheets, sheets[0].names["date"], "date", spec.file)
    return None


def _large_domains(table: Table, minimum: int | None) -> Table:
    counts = np.bincount(table.domain.values)
    small = counts[table.domain.values] < (2 if minimum is None else minimum)
    if not small.any():
        return table
    names = table.take(small).domains
    if minimum is None:
        first = int(np.argmax(small))
        raise InputError(
            f"{table.locate(first)}: {table.describe_domain(table.domain.text(first))} has only "
            "this one instance, too few to use. Remove it, or pass --min-instances 2 to leave out "
            "such domains."
        )
    if small.all():
        raise InputError(f"No domain has {minimum:,} instances; the largest has {counts.max():,}.")
    note = f"Left out for having fewer than {minimum:,} instances: {listing(names, 20)}."
    return replace(table.take(~small), notes=(*table.notes, note))
