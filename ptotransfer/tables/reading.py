"""Reading a user's files or DataFrames into one `Table`."""

import re
from collections.abc import Sequence
from dataclasses import fields, replace
from typing import Any

import pandas as pd

from ptotransfer.errors import InputError, option
from ptotransfer.tables.assembly import complete_rows, gather_instances, to_table
from ptotransfer.tables.cautions import cautions, respellings
from ptotransfer.tables.columns import DOMAIN, Sheets, locate
from ptotransfer.tables.formats import TableData, read_sheets
from ptotransfer.tables.formats.wide import date_columns, melt
from ptotransfer.tables.gaps import mend_labels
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
from ptotransfer.tables.spec import Roles, TableSpec
from ptotransfer.tables.table import Layout, Table
from ptotransfer.tables.timeline import settle_timeline
from ptotransfer.tables.where import Condition
from ptotransfer.tables.zeros import unreported

_COLUMN_LISTS = ("labels", "domain", "sold_out", "instance", "features", "ignore", "categories")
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
    notes: list[str] = []
    rows, layout, features = _read_rows(data, spec, notes)
    layout = settle_timeline(rows, layout, notes)
    rows = mend_labels(rows, layout, notes)
    rows = complete_rows(rows, layout, features, notes, drop=spec.drop_incomplete)
    rows, layout = gather_instances(rows, layout, features, notes, drop=spec.drop_incomplete)
    if rows[list(layout.labels)].isna().all(axis=None):
        fault = f"The label column {listing(layout.labels)} has no values."
        raise InputError(fault, argument="labels")
    if spec.min_instances is not None or not allow_single:
        rows = _large_domains(rows, layout, spec.min_instances, notes)
    table = to_table(rows, layout, features, [*notes, *cautions(rows, layout, features)])
    late = unreported(table.layout, table.domain.values, table.dates, table.labels)
    return replace(table, notes=(*table.notes, *late))


def _read_rows(
    data: TableData, spec: TableSpec, notes: list[str]
) -> tuple[pd.DataFrame, Layout, list[str]]:
    """The typed rows, their columns' roles, and the names of the features."""
    conditions = [Condition.parse(text) for text in spec.where]
    given = _read_sheets(data, spec)
    notes += [note for sheet in given for note in sheet.notes]
    names = list({k: n for sheet in reversed(given) for k, n in sheet.names.items()}.values())
    tested = {find_column(each.column, names): each.relation for each in conditions}
    roles: dict[str, Any] = {r: find_columns(getattr(spec, r), names) for r in _COLUMN_LISTS}
    roles |= {r: find_column(name, names) for r in ("date", "item") if (name := getattr(spec, r))}
    spec = replace(spec, **roles, where=tuple(map(str, conditions)))
    layout = _layout(names, spec)
    _check_roles(layout, spec.features)
    codes = [name for name, relation in tested.items() if relation in ("=", "!=")]
    sheets = Sheets(given, spec.file, layout.keys, (*spec.categories, *spec.ignore, *codes))
    for condition in conditions:
        sheets = condition.apply(sheets)
    features = _read_features(sheets, names, layout, spec, notes)
    layout = replace(layout, date=layout.date or _date_column(sheets, features, layout, notes))
    named = [name for name, values in features.items() if values.dtype == "category"]
    notes += respellings(sheets, dict.fromkeys([*layout.domain_columns, *named]))
    return sheets.rows(layout, features), layout, list(features)


def _read_sheets(data: TableData, spec: TableSpec) -> list[Sheet]:
    named = (*spec.labels, *spec.features, *spec.instance, *spec.domain, spec.date, spec.item)
    expected = {part for name in filter(None, named) for part in (name, *name.split(","))}
    sheets, label = read_sheets(data, expected, spec.file), spec.labels[0]
    if spec.wide:
        return [melt(sheet, label, spec.date or "date", spec.file.date_format) for sheet in sheets]
    try:
        find_columns(spec.labels, sheets[0].names.values())
    except InputError:
        if len(date_columns(sheets[0], spec.file.date_format)) > 2:
            fault = f"{sheets[0].file} has no column {quoted(label)}, but one for each date."
            remedy = f"Pass {option('wide', True)}."
            raise InputError(fault, argument="wide", remedy=remedy) from None
    return sheets


def _layout(names: list[str], spec: TableSpec) -> Layout:
    """The roles, with each column named exactly as the files do."""
    context = []
    for entry in (part for each in spec.context for part in re.split(r",(?=[^,=]+=)", each)):
        argument, _, wanted = entry.rpartition("=")  # underage=margin, capacity or a,b
        for name in find_columns([wanted], names):
            context.append((argument.strip() or column_key(name).partition("[")[0], name))
    return Layout(
        **{field.name: getattr(spec, field.name) for field in fields(Roles)},
        label_shape=() if spec.instance else shape_of(spec.labels),
        domain_columns=spec.domain,
        context=tuple(context),
        spacing=None if spec.spacing is None else Spacing.parse(spec.spacing),
        timezone=spec.file.timezone,
    )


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
    if layout.item in (*layout.domain_columns, *layout.instance):
        fault = f"{option('item', layout.item)} cannot also be the domain or the instance."
        raise InputError(fault, argument="item")
    if layout.long and len(layout.labels) > 1:
        fault = f"A long table has one label column, not {listing(layout.labels)}."
        raise InputError(fault, argument="labels")


def _read_features(
    sheets: Sheets, names: list[str], layout: Layout, spec: TableSpec, notes: list[str]
) -> dict[str, pd.Series]:
    """The named features or else every column with no other role, ordered by name."""
    needed = (*spec.features, *layout.instance, layout.item, layout.date, *layout.context_columns)
    for name in filter(None, needed):
        if lacking := sheets.lacking(name):
            raise InputError(f"{lacking[0]} has no column {quoted(name)}.", argument=name)
    others = {*layout.labels, *layout.domain_columns, *layout.sold_out, *layout.context_columns}
    # An instance's id says nothing about it, unless it is a date.
    others.update(n for n in layout.instance if n != layout.date and sheets.kind(n) != "date")
    chosen, features = set(spec.features or set(names) - others) - set(spec.ignore), {}
    for name in sorted(chosen, key=lambda name: natural_order(column_key(name))):
        if lacking := sheets.lacking(name):
            notes.append(f"Column {quoted(name)} is not used, since {lacking[0]} lacks it.")
        elif (values := _read_feature(sheets, name, layout, spec)) is None:
            notes.append(f"Column {quoted(name)} has no values, and is not used.")
        elif spec.features or name != layout.item or values.nunique() <= _MOST_ITEMS_AS_FEATURE:
            features[name] = values
            if values.dtype == "category" and len(levels := values.cat.categories) > MAX_CATEGORIES:
                raise InputError(
                    f"Column {quoted(name)} has {len(levels):,} different texts, such as "
                    f"{quoted(levels[0])}, and the limit is {MAX_CATEGORIES:,} categories.",
                    argument=name,
                    remedy=f"Leave it out with {option('ignore', name)}; if they are dates, pass "
                    f"{option('date_format')}.",
                )
    return features


def _read_feature(sheets: Sheets, name: str, layout: Layout, spec: TableSpec) -> pd.Series | None:
    if name in (*spec.categories, layout.item, *layout.domain_columns):
        return sheets.parse(name, "category")
    kind = "date" if name == layout.date else sheets.kind(name)
    remedy = f"Correct the cell, or pass {option('categories', name)} or {option('ignore', name)}."
    return sheets.parse(name, kind, remedy) if kind else None


def _date_column(
    sheets: Sheets, features: dict[str, pd.Series], layout: Layout, notes: list[str]
) -> str | None:
    """The column that dates the rows. One called `date` does so even when it is no feature."""
    dates = [name for name in layout.instance if sheets.kind(name) == "date"]
    dates += [n for n, values in features.items() if values.dtype.kind == "M" and n not in dates]
    if not dates and not sheets.lacking("date") and sheets.kind("date") == "date":
        return sheets.each[0].names["date"]
    chosen = min(dates, key=lambda name: column_key(name) != "date", default=None)
    if chosen and len(dates) > 1:
        remedy = f"Choose another column with {option('date')}."
        notes.append(f"Rows are dated by {quoted(chosen)}. {remedy}")
    return chosen


def _large_domains(
    rows: pd.DataFrame, layout: Layout, minimum: int | None, notes: list[str]
) -> pd.DataFrame:
    counts = rows[DOMAIN].value_counts(sort=False) // layout.rows_per_instance
    names = counts.index[counts.between(1, (2 if minimum is None else minimum) - 1)]
    if not (small := rows[DOMAIN].isin(names)).any():
        return rows
    if minimum is None:
        raise InputError(
            f"{layout.describe_domain(rows[DOMAIN][small].iloc[0])} has only this one instance, "
            "too few to use.",
            place=locate(rows, small),
            remedy=f"Remove it, or pass {option('min_instances', 2)} to leave out such domains.",
        )
    if small.all():
        fault = f"No domain has {minimum:,} instances; the largest has {counts.max():,}."
        raise InputError(fault, argument="min_instances")
    notes.append(f"Left out for having fewer than {minimum:,} instances: {listing(names, 20)}.")
    return rows[~small]
