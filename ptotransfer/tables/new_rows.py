"""Reading rows after training, exactly as the training table was read.

They are rows to decide for, from a table or from the calendar, and the history since training.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from ptotransfer.errors import InputError, check_count, option
from ptotransfer.tables.assembly import FileRows, read_domains, require_columns, with_identifiers
from ptotransfer.tables.columns import Column, read_column
from ptotransfer.tables.encoders import CategoryEncoder, NumberEncoder
from ptotransfer.tables.encoding import Encoding
from ptotransfer.tables.formats import TableData, read_sheets
from ptotransfer.tables.limits import MAX_PERIODS, check_size
from ptotransfer.tables.names import column_key, domain_parts, find_column, listing, quoted
from ptotransfer.tables.reading import labeled_table
from ptotransfer.tables.screening import Seen, unseen_notes
from ptotransfer.tables.sheet import Sheet, cell_text
from ptotransfer.tables.spec import FileOptions
from ptotransfer.tables.table import Layout, Table
from ptotransfer.tables.timeline import check_timeline
from ptotransfer.tables.where import Condition, keep_rows
from ptotransfer.tables.wide import melt

_FAR = 6
"""Standard deviations. So far out, a value is more often a slip or another unit than news."""


@dataclass(frozen=True)
class NewRows:
    """Instances without labels, and the way back to the rows of their table.

    Attributes:
        table: The instances, for `Encoding.features`.
        keys: One row for each kept row of the table, in its order: the domain, the date, the
            instance, the item and every column that the model does not read. With no such column,
            a file's line. Where two rows would look alike, the features too. A file's cells are
            text, and a DataFrame's keep their types and their index.
        rows: The row of `keys` for each instance (n,), or for each of its items (n, items).
        by_target: The instances of each target that has any, as indices into `table`.
    """

    table: Table
    keys: pd.DataFrame
    rows: np.ndarray
    by_target: dict[str, np.ndarray]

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
    data: str | Path | pd.DataFrame,
    encoding: Encoding,
    *,
    targets: Sequence[str] = (),
    target: str | None = None,
    where: Sequence[str] = (),
    file: FileOptions | None = None,
    seen: Mapping[str, Seen] | None = None,
) -> NewRows:
    """Read a table that has the encoding's feature columns, in any order. Labels are not read.

    Args:
        data: A file or a DataFrame.
        encoding: What was fitted on the training table.
        targets: The domains to keep, all by default. One target also decides for other domains
            when `where` names the domain column.
        target: One such domain.
        where: Conditions on the rows to keep. On other columns, the training table's conditions
            with `=` or `!=`, such as `product=101`, hold too: the model knows no other product.
        file: How the file is written.
        seen: Each target's `seen_values`, so that a row on any other weekday gets a warning.
    """
    layout, file = encoding.layout, _with_zone(file, encoding.layout)
    targets = [target] if target else targets
    whole, *more = read_sheets(data, (*_needed(encoding), *layout.keys), file)
    if more:
        raise InputError("Give the rows to decide for as one file or one DataFrame.")
    require_columns(whole, _needed(encoding))
    sheet, notes = _keep(_identified(whole, encoding), layout, where, file)
    sheet, others = _own_rows(sheet, layout, targets, where)
    columns = _read_features([sheet], encoding, file)
    for encoder, column in zip(encoding.encoders, columns, strict=True):
        if isinstance(encoder, CategoryEncoder):
            _refuse_unseen(sheet, column, encoder.levels)
        elif isinstance(encoder, NumberEncoder):
            notes += _far_values(sheet, column, encoder)
    notes += [*others, *_newly_varying(sheet, encoding, file)]
    rows = FileRows.read([sheet], layout, columns, file, labeled=False)
    _check_items([sheet], rows, layout)
    notes += check_timeline(rows, layout, file.timezone)
    table, order = rows.assemble(layout, drop_incomplete=False)
    table = _named_as(table, targets)
    by_target = {targets[0]: np.arange(len(table))} if len(targets) == 1 else table.rows_by_domain()
    notes += unseen_notes(table, by_target, seen or {})
    table = replace(table, notes=(*whole.notes, *notes))
    return NewRows(table, _keys(sheet, encoding), order, by_target)


def calendar_rows(
    encoding: Encoding,
    last: Mapping[str, np.datetime64 | str],
    periods: int,
    *,
    seen: Mapping[str, Seen] | None = None,
) -> NewRows:
    """The `periods` that follow each target's `last` date, for a model that needs only dates."""
    layout = encoding.layout
    if check_count(periods, option("periods")) > MAX_PERIODS:
        fault = f"{option('periods')} is past the limit of {MAX_PERIODS:,}."
        raise InputError(fault, argument="periods")
    if layout.date is None or layout.spacing is None:
        raise InputError(
            "The model does not know how far apart its rows are, so it cannot count periods.",
            argument="periods",
            remedy="Give a file of the rows to decide for, or train again on evenly spaced dates.",
        )
    known = (layout.date, layout.item, *layout.domain_columns)
    if unknown := [name for name in _needed(encoding) if name not in known]:
        raise InputError(
            f"The model needs {listing(unknown)}, which the calendar does not give.",
            argument="periods",
            remedy="Give a file of the rows to decide for, or train again with "
            f"{option('features', ','.join(filter(None, known[:2])))}.",
        )
    check_size("The calendar", rows=len(last) * periods * max(1, len(layout.items)))
    columns = layout.domain_columns or ("domain",)
    parts = []
    for name, date in last.items():
        own = domain_parts(name, columns)
        dates = layout.spacing.shift(np.datetime64(date), np.arange(1, periods + 1))
        parts.append(pd.DataFrame({layout.date: dates, **dict(zip(columns, own, strict=True))}))
    frame = pd.concat(parts, ignore_index=True)
    if layout.item:
        frame = frame.merge(pd.DataFrame({layout.item: layout.items}), how="cross")
    by_column = replace(encoding, layout=replace(layout, domain_columns=columns))
    file = FileOptions(timezone="UTC")  # These dates are on the training table's own clock.
    new = read_new_rows(frame, by_column, targets=list(last), file=file, seen=seen)
    return replace(new, keys=new.keys.assign(**{layout.date: frame[layout.date].map(cell_text)}))


def read_history(
    data: TableData,
    encoding: Encoding,
    *,
    targets: Sequence[str] = (),
    others: bool = False,
    unlabeled: bool = False,
    where: Sequence[str] = (),
    file: FileOptions | None = None,
) -> Table:
    """Read labelled rows, such as the sales since training. Rows without a label are left out.

    Args:
        data: Files or DataFrames like the training table.
        encoding: What was fitted on the training table.
        targets: The domains to keep, all by default. A table with no domain column is the only
            target's, unless its file is named after a domain.
        others: Keep the other domains too.
        unlabeled: Keep the rows without a label too, as NaN. The label columns may then be absent.
        where: Conditions on the rows to keep, as for `read_new_rows`.
        file: How the files are written.
    """
    layout, file = encoding.layout, _with_zone(file, encoding.layout)
    given = read_sheets(data, (*_needed(encoding), *layout.keys, *layout.labels), file)
    notes, sheets = [note for sheet in given for note in sheet.notes], []
    for sheet in given:
        if layout.wide and layout.labels[0] not in sheet:
            sheet = melt(sheet, layout.labels[0], str(layout.date), file)
        needed = (*(() if unlabeled else layout.labels), *filter(None, [layout.date]))
        remedy = "Give these rows the columns of the training table."
        require_columns(sheet, (*needed, *_needed(encoding)), remedy)
        if len(given) == 1 and len(targets) == 1 and not _has_domain(sheet, layout):
            sheet = replace(sheet, domain=domain_parts(targets[0], layout.domain_columns)[0])
        sheet, _ = _keep(_identified(sheet, encoding), layout, where, file)
        if targets and not others:
            domain = read_domains([sheet], layout.domain_columns)
            sheet = sheet.take(_among(domain, targets))
        if len(sheet) and not unlabeled:
            labels = [read_column([sheet], name, "number", file) for name in layout.labels]
            sheet = sheet.take(~np.logical_and.reduce([column.missing() for column in labels]))
        sheets += [sheet] if len(sheet) else []
    if not sheets:
        whose = f" of {layout.domain or 'domain'} {listing(targets)}" if targets else ""
        fault = f"{given[0].file} has no row{whose} with a value for {listing(layout.labels)}."
        raise InputError(fault, argument="history")
    lacking = [s.file for s in sheets if not all(name in s for name in layout.sold_out)]
    if lacking and not unlabeled:
        notes.append(f"{lacking[0]} lacks {listing(layout.sold_out)}, so no row is sold out.")
    rows = FileRows.read(sheets, layout, _read_features(sheets, encoding, file), file)
    _check_items(sheets, rows, layout)
    notes += check_timeline(rows, layout, file.timezone, observed=True)
    table = _named_as(
        labeled_table(rows, layout, drop_incomplete=True, unlabeled=unlabeled), targets
    )
    return replace(table, notes=(*notes, *table.notes))


def _with_zone(file: FileOptions | None, layout: Layout) -> FileOptions:
    file = file or FileOptions()
    return replace(file, timezone=file.timezone or layout.timezone)


def _needed(encoding: Encoding) -> list[str]:
    layout, features = encoding.layout, [encoder.column for encoder in encoding.encoders]
    names = (*features, *layout.instance, layout.item, *layout.context_columns)
    return list(dict.fromkeys(filter(None, names)))


def _identified(sheet: Sheet, encoding: Encoding) -> Sheet:
    categories = [encoder.column for encoder in encoding.encoders if encoder.kind == "category"]
    return with_identifiers(sheet, encoding.layout, categories)


def _read_features(sheets: Sequence[Sheet], encoding: Encoding, file: FileOptions) -> list[Column]:
    columns = []
    for encoder in encoding.encoders:
        flag = isinstance(encoder, NumberEncoder) and encoder.is_flag
        remedy = "Write 1 or 0, or yes or no." if flag else "Correct the cell."
        columns.append(read_column(sheets, encoder.column, encoder.kind, file, remedy=remedy))
    return columns


def _keep(
    sheet: Sheet, layout: Layout, where: Sequence[str], file: FileOptions
) -> tuple[Sheet, list[str]]:
    """The rows that meet `where` and the training table's conditions, and a note on the latter."""
    given = [Condition.parse(text) for text in where]
    named = [find_column(condition.column, sheet.names.values()) for condition in given]
    sheet = keep_rows([sheet], given, file)[0]
    passing = (*layout.labels, *layout.domain_columns, layout.date or "", *named)
    conditions = [
        condition
        for condition in map(Condition.parse, layout.where)
        if condition.relation in ("=", "!=")
        and column_key(condition.column) not in map(column_key, passing)
    ]
    trained = f"the model was trained on rows where {' and '.join(map(str, conditions))}"
    try:
        kept = keep_rows([sheet], conditions, file)[0]
    except InputError as error:
        raise InputError(
            f"{trained}. {error}",
            place=sheet.file,
            remedy=f"To decide for other rows, name them with {option('where')}.",
        ) from error
    note = f"Kept {len(kept):,} of {len(sheet):,} rows, since {trained}."
    return kept, [note] if len(kept) < len(sheet) else []


def _has_domain(sheet: Sheet, layout: Layout) -> bool:
    return bool(layout.domain_columns) and layout.domain_columns[0] in sheet


def _among(domain: Column, targets: Sequence[str]) -> np.ndarray:
    """The rows of the targets, and those without a domain, which are refused later."""
    codes = [code for code in domain.codes(targets) if code is not None]
    return np.asarray(np.isin(domain.values, codes) | domain.missing())


def _own_rows(
    sheet: Sheet, layout: Layout, targets: Sequence[str], where: Sequence[str]
) -> tuple[Sheet, list[str]]:
    """The targets' rows, and a note on others: a model, and above all its scale, suits one domain.

    The others go before any cell is read, so that a fault in them stops nothing.
    """
    columns = layout.domain_columns
    if not targets:
        return sheet, []
    kind = layout.domain or "domain"
    made_for = f"the model is for {kind} {listing(targets)}"
    if not _has_domain(sheet, layout):
        firsts = {domain_parts(name, layout.domain_columns)[0] for name in targets}
        if len(firsts) == 1:
            sheet = replace(sheet, domain=firsts.pop())
        elif not _among(read_domains([sheet], layout.domain_columns), targets).any():
            raise InputError(
                f"{sheet.file} does not say whose rows it holds, and {made_for}.",
                argument="domain",
                remedy=f"Add the column {quoted(columns[0])}."
                if columns
                else "Name the file after its domain.",
            )
    domain = read_domains([sheet], layout.domain_columns)
    kept = _among(domain, targets)
    others = [domain.levels[code] for code in np.unique(domain.values[~kept])]
    if not others:
        return sheet, []
    held = f"{kind} {listing(others)}"
    asked = {column_key(Condition.parse(text).column) for text in where}
    if len(targets) == 1 and columns and asked.issuperset(map(column_key, columns)):
        return sheet, [f"These rows include {held}, but {made_for}."]
    if not kept.any():
        remedy = f"Run transfer for that {kind}"
        if len(targets) == len(columns) == 1:
            remedy += f", or insist with {option('where', f'{kind}={others[0]}')}"
        raise InputError(f"{sheet.file} holds {held}, and {made_for}.", remedy=f"{remedy}.")
    return sheet.take(kept), [f"Left out the rows of {held}, since {made_for}."]


def _named_as(table: Table, targets: Sequence[str]) -> Table:
    """The table with each target's name spelled as it was in training."""
    spelled = dict(zip(table.domain.codes(targets), targets, strict=True))
    levels = tuple(spelled.get(code, level) for code, level in enumerate(table.domain.levels))
    return replace(table, domain=replace(table.domain, levels=levels))


def _check_items(sheets: Sequence[Sheet], rows: FileRows, layout: Layout) -> None:
    if rows.item is None:
        return
    for sheet in sheets:
        item = read_column([sheet], rows.item.name, "category", FileOptions())
        _refuse_unseen(sheet, item, layout.items)
    codes = rows.item.codes(layout.items)
    if absent := [name for name, code in zip(layout.items, codes, strict=True) if code is None]:
        raise InputError(
            f"{sheets[0].file} has no row for {layout.item} {listing(absent)}.",
            remedy="The model decides for all items together, so add those rows.",
        )


def _refuse_unseen(sheet: Sheet, column: Column, known: Sequence[str]) -> None:
    unseen = list(set(range(len(column.levels))).difference(column.codes(known)))
    if unseen:
        leave_out = option("where", f"{column.name}!={column.levels[unseen[0]]}")
        raise sheet.fault(
            column.name,
            int(np.argmax(np.isin(column.values, unseen))),
            f"was not in the training rows, which had {listing(known, 12)}.",
            f"Correct it, leave such rows out with {leave_out}, or train again with some.",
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
    labels = set(map(column_key, layout.labels))
    hidden = {column_key(e.column) for e in encoding.encoders} - set(map(column_key, layout.keys))
    names = {key: name for key, name in sheet.names.items() if key not in labels}

    def text(without: set[str]) -> pd.DataFrame:
        return pd.DataFrame(
            {n: sheet.text(k).cells() for k, n in names.items() if k not in without}
        )

    keys = text(without=hidden)
    if keys.duplicated().any():
        keys = text(without=set())
    if sheet.frame is None:
        return pd.DataFrame({sheet.unit: sheet.lines}) if keys.empty else keys
    shown = set(map(column_key, keys.columns))
    own = [column_key(cell_text(label)) in shown for label in sheet.frame.columns]
    return sheet.frame.iloc[sheet.cells.index, own]
