"""Reading rows to decide for, exactly as the training table was read."""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from ptotransfer.errors import InputError
from ptotransfer.tables.assembly import FileRows, read_domains, read_key
from ptotransfer.tables.columns import Column, read_column
from ptotransfer.tables.encoders import CategoryEncoder, NumberEncoder
from ptotransfer.tables.encoding import Encoding
from ptotransfer.tables.formats import as_path, read_sheet
from ptotransfer.tables.names import column_key, find_column, listing, quoted
from ptotransfer.tables.sheet import Sheet
from ptotransfer.tables.spec import FileOptions
from ptotransfer.tables.table import Layout, Origins, Table
from ptotransfer.tables.where import Condition, keep_rows

_FAR = 6
"""Standard deviations. So far out, a value is more often a slip or another unit than news."""


@dataclass(frozen=True)
class NewRows:
    """Instances without labels, and the way back to the rows of their file.

    Attributes:
        table: The instances, for `Encoding.features`.
        keys: One row for each kept row of the file, in its order and as its text: the domain, the
            date, the instance, the item and every column that the model does not read. With no
            such column, the row's line. Where two rows would look alike, the features too.
        rows: The row of `keys` for each instance (n,), or for each of its items (n, items).
    """

    table: Table
    keys: pd.DataFrame
    rows: np.ndarray

    def in_file_order(self, values: np.ndarray) -> np.ndarray:
        """Values (n, ...) as a matrix with one row for each row of `keys`.

        A long table's (n, items) gives each item's row its own value. One value for a whole
        instance is repeated on all of its rows.
        """
        values = np.asarray(values)
        if values.shape[: self.rows.ndim] != self.rows.shape:
            values = np.repeat(values[:, None], self.rows.shape[1], axis=1)
        return values.reshape(self.rows.size, -1)[np.argsort(self.rows, axis=None)]


def read_new_rows(
    path: str | Path,
    encoding: Encoding,
    *,
    target: str | None = None,
    where: Sequence[str] = (),
    file: FileOptions | None = None,
) -> NewRows:
    """Read a file that has the encoding's feature columns, in any order. Labels are not read.

    Args:
        path: The file.
        encoding: What was fitted on the training table.
        target: The domain to keep, unless `where` names the domain column.
        where: Conditions on the rows to keep. On other columns, the training table's conditions
            with `=` or `!=`, such as `product=101`, hold too: the model knows no other product.
        file: How the file is written.
    """
    layout, file = encoding.layout, file or FileOptions()
    features = [encoder.column for encoder in encoding.encoders]
    needed = list(dict.fromkeys(filter(None, (*features, *layout.instance, layout.item))))
    whole = read_sheet(as_path(path), filter(None, (*needed, layout.domain)), file)
    if absent := [name for name in needed if name not in whole]:
        raise InputError(
            f"{path} lacks {listing(absent)}, which the model needs. Its columns are "
            f"{listing(list(whole.names.values()), 12)}. If that is not known when you decide, "
            f"train again with --ignore {quoted(absent[0])}."
        )
    sheet, notes = _keep(whole, layout, where, file)
    if target is not None and layout.domain is not None and layout.domain in sheet:
        sheet, others = _own_rows(sheet, layout.domain, target, where)
        notes += others
    columns = []
    for encoder in encoding.encoders:
        flag = isinstance(encoder, NumberEncoder) and encoder.is_flag
        remedy = "Write 1 or 0, or yes or no." if flag else "Correct the cell."
        column = read_column([sheet], encoder.column, encoder.kind, file, remedy=remedy)
        columns.append(column)
        if isinstance(encoder, CategoryEncoder):
            _refuse_unseen(sheet, column, encoder.levels)
        elif isinstance(encoder, NumberEncoder):
            notes += _far_values(sheet, column, encoder)
    notes += _newly_varying(sheet, encoding, file)
    item = _read_items(sheet, layout, file)
    instance = [read_key([sheet], name, file, layout.date) for name in layout.instance]
    table, rows = FileRows(
        domain=read_domains([sheet], layout.domain),
        features=columns,
        labels=(),
        date=next((c for c in (*columns, *instance) if c.name == layout.date), None),
        instance=instance,
        item=item,
        origins=Origins.of([sheet]),
    ).assemble(layout, drop_incomplete=False)
    return NewRows(replace(table, notes=(*whole.notes, *notes)), _keys(sheet, encoding), rows)


def _keep(
    sheet: Sheet, layout: Layout, where: Sequence[str], file: FileOptions
) -> tuple[Sheet, list[str]]:
    given = [Condition.parse(text) for text in where]
    named = [find_column(condition.column, sheet.names.values()) for condition in given]
    sheet = keep_rows([sheet], given, file)[0]
    passing = set(
        map(column_key, filter(None, (*layout.labels, layout.domain, layout.date, *named)))
    )
    conditions = [
        condition
        for condition in map(Condition.parse, layout.where)
        if condition.relation in ("=", "!=") and column_key(condition.column) not in passing
    ]
    trained = f"the model was trained on rows where {' and '.join(map(str, conditions))}"
    try:
        kept = keep_rows([sheet], conditions, file)[0]
    except InputError as error:
        raise InputError(
            f"{sheet.file}: {trained}. {error} To decide for other rows, name them with --where."
        ) from error
    note = f"Kept {len(kept):,} of {len(sheet):,} rows, since {trained}."
    return kept, [note] if len(kept) < len(sheet) else []


def _own_rows(
    sheet: Sheet, column: str, target: str, where: Sequence[str]
) -> tuple[Sheet, list[str]]:
    """The target's rows, and a note on others: a model, and above all its scale, suits one domain.

    The others go before any cell is read, so that a fault in them stops nothing.
    """
    domain = read_domains([sheet], column)
    kept = (domain.values == domain.codes([target])[0]) | domain.missing()
    others = [domain.levels[code] for code in np.unique(domain.values[~kept])]
    if not others:
        return sheet, []
    held, made_for = f"{column} {listing(others)}", f"the model is for {column} {quoted(target)}"
    if column_key(column) in (column_key(Condition.parse(text).column) for text in where):
        return sheet, [f"These rows include {held}, but {made_for}."]
    if not kept.any():
        raise InputError(
            f"{sheet.file} holds {held}, and {made_for}. Run transfer for that {column}, or "
            f"insist with --where {shlex.quote(f'{column}={others[0]}')}."
        )
    return sheet.take(kept), [f"Left out the rows of {held}, since {made_for}."]


def _read_items(sheet: Sheet, layout: Layout, file: FileOptions) -> Column | None:
    if layout.item is None:
        return None
    item = read_column([sheet], layout.item, "category", file)
    _refuse_unseen(sheet, item, layout.items)
    if absent := [
        name
        for name, code in zip(layout.items, item.codes(layout.items), strict=True)
        if code is None
    ]:
        raise InputError(
            f"{sheet.file} has no row for {layout.item} {listing(absent)}. "
            "The model decides for all items together, so add those rows."
        )
    return item


def _refuse_unseen(sheet: Sheet, column: Column, known: Sequence[str]) -> None:
    unseen = list(set(range(len(column.levels))).difference(column.codes(known)))
    if unseen:
        leave_out = shlex.quote(f"{column.name}!={column.levels[unseen[0]]}")
        raise sheet.fault(
            column.name,
            int(np.argmax(np.isin(column.values, unseen))),
            f"was not in the training rows, which had {listing(known, 12)}. Correct it, leave "
            f"such rows out with --where {leave_out}, or train again with some.",
        )


def _far_values(sheet: Sheet, column: Column, encoder: NumberEncoder) -> Iterator[str]:
    """A linear model follows any value, such as a price in cents, without complaint."""
    far = np.abs(column.values - encoder.mean) > _FAR * encoder.scale
    if far.any():
        problem = (
            f"is far from the training rows' usual {encoder.mean:.4g} ± {encoder.scale:.3g}, "
            "so check it and that row's decision."
        )
        others = f" {far.sum():,} rows have such a value." if far.sum() > 1 else ""
        yield str(sheet.fault(column.name, int(far.argmax()), problem + others))


def _newly_varying(sheet: Sheet, encoding: Encoding, file: FileOptions) -> Iterator[str]:
    """Such as a second product, or the first promotion."""
    for name in encoding.constant:
        if name in sheet and len(read_column([sheet], name, "category", file).levels) > 1:
            yield (
                f"Column {quoted(name)} varies here, but never did in the training rows, "
                "so the decisions ignore it."
            )


def _keys(sheet: Sheet, encoding: Encoding) -> pd.DataFrame:
    layout = encoding.layout
    roles = filter(None, (layout.domain, layout.date, layout.item, *layout.instance))
    features = {column_key(encoder.column) for encoder in encoding.encoders}
    hidden = features - set(map(column_key, roles))
    labels = set(map(column_key, layout.labels))
    names = {key: name for key, name in sheet.names.items() if key not in labels}

    def cells(without: set[str]) -> pd.DataFrame:
        return pd.DataFrame(
            {n: sheet.text(k).cells() for k, n in names.items() if k not in without}
        )

    keys = cells(without=hidden)
    if keys.empty:
        return pd.DataFrame({sheet.unit: sheet.lines})
    return cells(without=set()) if keys.duplicated().any() else keys
