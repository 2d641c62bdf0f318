"""Facts about whole domains, such as a store's floor area: one row for each domain."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from ptotransfer.errors import InputError, option
from ptotransfer.tables.assembly import read_domains
from ptotransfer.tables.columns import Column, infer_kind, read_column
from ptotransfer.tables.encoders import fit_encoder
from ptotransfer.tables.formats import read_sheets
from ptotransfer.tables.grouping import first_repeat
from ptotransfer.tables.limits import MAX_CATEGORIES
from ptotransfer.tables.names import column_key, domain_name, domain_parts, listing, quoted
from ptotransfer.tables.sheet import Sheet
from ptotransfer.tables.spec import FileOptions
from ptotransfer.tables.table import Layout


@dataclass(frozen=True)
class Attributes:
    """Each domain's attributes as numbers. A missing value counts as the mean of the others.

    Attributes:
        vectors: Standardised numbers and one-hot categories, (k,), for each domain with a row.
        inputs: The name of each of the k values.
        notes: Warnings for the user.
    """

    vectors: dict[str, np.ndarray]
    inputs: tuple[str, ...]
    notes: tuple[str, ...]


def read_attributes(
    data: str | Path | pd.DataFrame,
    layout: Layout,
    domains: Sequence[str],
    *,
    file: FileOptions | None = None,
) -> Attributes:
    """Read a table of attributes for `domains`, which may include some that have no rows yet.

    Its rows are matched by the domain column. Where a domain has several, any of them will do: a
    table of stores serves every product of a store. Where files are the domains, it is the first.
    """
    file = file or FileOptions()
    sheet, *more = read_sheets(data, layout.domain_columns, file)
    keys = [name for name in layout.domain_columns or [*sheet.names.values()][:1] if name in sheet]
    if more or not keys:
        raise InputError(
            f"{option('attributes')} needs one table, with the column "
            f"{listing(layout.domain_columns)}. {sheet.file} has "
            f"{listing(list(sheet.names.values()), 12)}.",
            argument="attributes",
        )
    sheet = replace(sheet, identifiers=frozenset(map(column_key, keys)))
    rows = _row_of_each(sheet, keys, layout, domains)
    notes = list(sheet.notes)
    if absent := [name for name in domains if name not in rows]:
        notes.append(f"{sheet.file} has no row for {layout.domain or 'domain'} {listing(absent)}.")
    used, blocks, inputs = np.unique(list(rows.values())), [], list[str]()
    for name in sorted(set(sheet.names.values()) - {sheet.names[column_key(k)] for k in keys}):
        column = _read_attribute(sheet, name, file)
        known = used[~column.missing()[used]]
        named = len(np.unique(column.values[known])) if column.kind == "category" else 0
        if named > MAX_CATEGORIES or named == len(known) > 2:
            notes.append(f"{sheet.file}: column {quoted(name)} only names rows, and is not used.")
        elif len(known) and (encoder := fit_encoder(column.take(known), ())):
            block = encoder.encode(column).astype(np.float64)
            block[column.missing()] = block[known].mean(axis=0)
            blocks.append(block)
            inputs += encoder.inputs
            if len(known) < len(used):
                line = sheet.lines[np.setdiff1d(used, known)[0]]
                notes.append(
                    f"{sheet.file}, {sheet.unit} {line}, column {quoted(name)} has no value, and "
                    "counts as the mean of the others."
                )
    if not blocks:
        fault = f"{sheet.file} has no column in which the domains differ."
        raise InputError(fault, argument="attributes", remedy="Add one, such as the floor area.")
    values = np.concatenate(blocks, axis=1)
    return Attributes({n: values[row] for n, row in rows.items()}, tuple(inputs), tuple(notes))


def _row_of_each(
    sheet: Sheet, keys: list[str], layout: Layout, domains: Sequence[str]
) -> dict[str, int]:
    own = read_domains([sheet], keys)
    if own.missing().any():
        raise sheet.fault(keys[0], int(own.missing().argmax()), "names no domain.", "Fill it in.")
    if repeat := first_repeat([own]):
        problem = f"repeats {sheet.unit} {sheet.lines[repeat[0]]}."
        raise sheet.fault(keys[0], repeat[1], problem, "Give each domain one row.")
    columns = layout.domain_columns or keys
    parts = [dict(zip(columns, domain_parts(name, columns), strict=True)) for name in domains]
    codes = own.codes(domain_name([each[key] for key in keys]) for each in parts)
    row_of = np.argsort(own.values)
    rows = {
        n: int(row_of[code]) for n, code in zip(domains, codes, strict=True) if code is not None
    }
    if not rows:
        raise InputError(
            f"{sheet.file} holds {own.name} {listing(own.levels)}, and none of {listing(domains)}.",
            argument="attributes",
            remedy="Spell the names alike in both tables.",
        )
    return rows


def _read_attribute(sheet: Sheet, name: str, file: FileOptions) -> Column:
    """A column in which a date, such as that of opening, is a number of days."""
    column = read_column([sheet], name, infer_kind([sheet], name, file) or "number", file)
    if column.kind != "date":
        return column
    return Column(name, "number", (column.values - np.datetime64(0, "s")) / np.timedelta64(1, "D"))
