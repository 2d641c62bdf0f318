"""Facts about whole domains, such as a store's floor area: one row for each domain."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ptotransfer.errors import InputError, option
from ptotransfer.tables.columns import Sheets
from ptotransfer.tables.encoders import fit_encoder
from ptotransfer.tables.formats import OneTable, read_sheets
from ptotransfer.tables.limits import MAX_CATEGORIES
from ptotransfer.tables.names import (
    column_key,
    domain_name,
    domain_parts,
    listing,
    positions,
    quoted,
)
from ptotransfer.tables.spec import FileOptions
from ptotransfer.tables.table import Column, Layout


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
    data: OneTable, layout: Layout, domains: Sequence[str], *, file: FileOptions | None = None
) -> Attributes:
    """Read a table of attributes for `domains`, which may include some that have no rows yet.

    Its rows are matched by the domain column. Where a domain has several, any of them will do: a
    table of stores serves every product of a store. Where files are the domains, it is the first.
    """
    sheet, *more = read_sheets(data, layout.domain_columns, file := file or FileOptions())
    names, notes = list(sheet.names.values()), list(sheet.notes)
    keys = [name for name in layout.domain_columns or names[:1] if name in sheet]
    if more or not keys:
        fault = f"needs one table, with the column {listing(layout.domain_columns)}. "
        fault += f"{sheet.file} has {listing(names, 12)}."
        raise InputError(f"{option('attributes')} {fault}", argument="attributes")
    sheets = Sheets([sheet], file, keys)
    rows = _row_of_each(sheets, keys, layout.domain_columns or keys, domains)
    if absent := [name for name in domains if name not in rows]:
        notes.append(f"{sheet.file} has no row for {layout.domain_word} {listing(absent)}.")
    used, blocks = np.unique(list(rows.values())), []
    for name in sorted(set(names) - {sheet.names[column_key(key)] for key in keys}):
        values = sheets.parse(name, sheets.kind(name) or "number").iloc[used]
        if values.dtype.kind == "M":  # such as the day of opening
            values = (values - np.datetime64(0, "s")) / np.timedelta64(1, "D")
        known = values.dropna()
        named = known.nunique() if values.dtype == "category" else 0
        if named > MAX_CATEGORIES or named == len(known) > 2:
            notes.append(f"{sheet.file}: column {quoted(name)} only names rows, and is not used.")
        elif len(known) and (encoder := fit_encoder(column := Column.of(known))):
            block = pd.DataFrame(encoder.encode(column), known.index, encoder.inputs, float)
            blocks.append(block.reindex(used).fillna(block.mean()))
            if len(known) < len(used):
                place = f"{sheet.locate(values.isna().idxmax())}, column {quoted(name)}"
                notes.append(f"{place} has no value, and counts as the mean of the others.")
    if not blocks:
        fault = f"{sheet.file} has no column in which the domains differ."
        raise InputError(fault, argument="attributes", remedy="Add one, such as the floor area.")
    encoded = pd.concat(blocks, axis=1).loc[list(rows.values())]
    vectors = dict(zip(rows, encoded.to_numpy(copy=True), strict=True))
    return Attributes(vectors, tuple(encoded.columns), tuple(notes))


def _row_of_each(
    sheets: Sheets, keys: list[str], columns: Sequence[str], domains: Sequence[str]
) -> dict[str, int]:
    sheet, own = sheets.each[0], pd.Series(sheets.domains(keys))
    if own.isna().any():
        raise sheet.fault(keys[0], own.isna(), "names no domain.", "Fill it in.")
    if (again := own.duplicated()).any():
        problem = f"repeats {sheet.unit} {sheet.cells.index[own == own[again].iloc[0]][0]}."
        raise sheet.fault(keys[0], again, problem, "Give each domain one row.")
    parts = [dict(zip(columns, domain_parts(name, columns), strict=True)) for name in domains]
    found = positions(own, [domain_name([each[key] for key in keys]) for each in parts])
    if not (rows := {name: row for name, row in zip(domains, found, strict=True) if row >= 0}):
        held = f"{'/'.join(keys)} {listing(own.cat.categories)}"
        fault = f"{sheet.file} holds {held}, and none of {listing(domains)}."
        raise InputError(fault, argument="attributes", remedy="Spell the names alike in both.")
    return rows
