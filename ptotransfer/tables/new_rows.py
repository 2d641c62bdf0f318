"""Reading rows after training, exactly as the training table was read.

They are rows to decide for, from a table or from the calendar, and the history since training.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ptotransfer.errors import InputError, check_count, option
from ptotransfer.tables.assembly import complete_rows, gather_instances, to_table, value_text
from ptotransfer.tables.columns import DOMAIN, FLAG_REMEDY, Sheets, locate
from ptotransfer.tables.encoders import CategoryEncoder, NumberEncoder
from ptotransfer.tables.encoding import Encoding
from ptotransfer.tables.formats import OneTable, TableData, read_sheets
from ptotransfer.tables.formats.wide import melt
from ptotransfer.tables.gaps import Span, mend_labels
from ptotransfer.tables.limits import MAX_PERIODS, check_size
from ptotransfer.tables.names import (
    column_key,
    domain_parts,
    find_column,
    listing,
    positions,
    quoted,
)
from ptotransfer.tables.screening import Seen, unseen_notes
from ptotransfer.tables.sheet import Sheet, cell_text
from ptotransfer.tables.spec import FileOptions
from ptotransfer.tables.table import Layout, Table
from ptotransfer.tables.timeline import check_timeline
from ptotransfer.tables.where import Condition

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
    data: OneTable,
    encoding: Encoding,
    *,
    targets: Sequence[str] = (),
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
        where: Conditions on the rows to keep. On other columns, the training table's conditions
            with `=` or `!=`, such as `product=101`, hold too: the model knows no other product.
        file: How the file is written.
        seen: Each target's `seen_values`, so that a row on any other weekday gets a warning.
    """
    layout, features = encoding.layout, list(encoding.spans)
    sheets = _open(data, encoding, file)
    whole, *more = sheets.each
    if more:
        raise InputError("Give the rows to decide for as one file or one DataFrame.")
    _require(whole, _needed(encoding))
    notes = list(whole.notes)
    sheets = _own_rows(_keep(sheets, layout, where, notes), layout, targets, where, notes)
    rows = _typed_rows(sheets, encoding, targets, labeled=False)
    notes += _check_features(rows, sheets, encoding)
    check_timeline(rows, layout, sheets.options.timezone, notes)
    rows = complete_rows(rows, layout, features, notes, labeled=False)
    rows, layout = gather_instances(rows, layout, features, notes)
    table = to_table(rows, layout, features, ())
    by_target = {targets[0]: np.arange(len(table))} if len(targets) == 1 else table.rows_by_domain()
    table = replace(table, notes=(*notes, *unseen_notes(table, by_target, seen or {})))
    keys = _keys(sheet := sheets.each[0], encoding)
    if isinstance(data, pd.DataFrame):
        shown = set(map(column_key, keys.columns))
        own = [column_key(cell_text(label)) in shown for label in data.columns]
        keys = data.iloc[whole.cells.index.get_indexer(sheet.cells.index), own]
    elif keys.empty:
        keys = pd.DataFrame({sheet.unit: sheet.cells.index})
    return NewRows(table, keys, rows.index.to_numpy().reshape(table.lines.shape), by_target)


def calendar_rows(
    encoding: Encoding,
    last: Mapping[str, np.datetime64 | str],
    periods: int,
    *,
    where: Sequence[str] = (),
    seen: Mapping[str, Seen] | None = None,
) -> NewRows:
    """The `periods` that follow each target's `last` date, for a model that needs only dates."""
    layout, remedy = encoding.layout, "Give a file of the rows to decide for, or train again"
    if check_count(periods, option("periods")) > MAX_PERIODS:
        fault = f"{option('periods')} is past the limit of {MAX_PERIODS:,}."
        raise InputError(fault, argument="periods")
    if layout.date is None or layout.spacing is None:
        fault = "The model does not know how far apart its rows are, so it cannot count periods."
        raise InputError(fault, argument="periods", remedy=f"{remedy} on evenly spaced dates.")
    known = (layout.date, layout.item, *layout.domain_columns)
    if unknown := [name for name in _needed(encoding) if name not in known]:
        fault = f"The model needs {listing(unknown)}, which the calendar does not give."
        features = option("features", ",".join(filter(None, known[:2])))
        raise InputError(fault, argument="periods", remedy=f"{remedy} with {features}.")
    check_size("The calendar", rows=len(last) * periods * max(1, len(layout.items)))
    columns = layout.domain_columns or ("domain",)
    starts = np.array(list(last.values()), dtype="datetime64[s]")[:, None]
    names = pd.DataFrame([domain_parts(name, columns) for name in last], columns=columns)
    frame = names.loc[names.index.repeat(periods)].reset_index(drop=True)
    frame.insert(0, layout.date, layout.spacing.shift(starts, np.arange(1, periods + 1)).ravel())
    if layout.item:
        frame = frame.merge(pd.DataFrame({layout.item: layout.items}), how="cross")
    by_column = replace(encoding, layout=replace(layout, domain_columns=columns))
    file = FileOptions(timezone="UTC")  # These dates are on the training table's own clock.
    new = read_new_rows(frame, by_column, targets=list(last), where=where, file=file, seen=seen)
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
    since: np.datetime64 | None = None,
) -> Table:
    """Read labelled rows, such as the sales since training. Rows without a label are left out.

    Args:
        data: Files or DataFrames like the training table.
        encoding: What was fitted on the training table.
        targets: The domains to keep, all by default. One table with no domain column is the only
            target's.
        others: Keep the other domains too.
        unlabeled: Keep the rows without a label too, as NaN. The label columns may then be absent.
        where: Conditions on the rows to keep, as for `read_new_rows`.
        file: How the files are written.
        since: If missing periods are filled, do so from this date on for all the time that the
            files cover, and not only between a domain's own rows.
    """
    layout, features = encoding.layout, list(encoding.spans)
    sheets = _open(data, encoding, file, melting=layout.wide)
    first, notes = sheets.each[0].file, [note for sheet in sheets.each for note in sheet.notes]
    needed = (*(() if unlabeled else layout.labels), layout.date, *_needed(encoding))
    for sheet in sheets.each:
        _require(sheet, needed, "Give these rows the columns of the training table.")
    span = None if since is None else _span_to_fill(sheets, layout, since)
    sheets = _keep(_named_by_target(sheets, layout, targets), layout, where, [])
    instead = ""
    if targets and not others:
        nameless = [file for name in layout.domain_columns[:1] for file in sheets.lacking(name)]
        domains = sheets.domains(layout.domain_columns)
        sheets = sheets.take(_among(domains, targets))
        if not sheets.each:
            instead = f" It holds {listing([*dict.fromkeys(domains)])}."
        if unused := sorted({*nameless} - {sheet.file for sheet in sheets.each}):
            column = quoted(layout.domain_columns[0])
            notes.append(f"Not used, for want of the column {column}: {listing(unused)}.")
    if sheets.each and not unlabeled:
        sheets = sheets.take(np.any([sheets.parse(n).notna() for n in layout.labels], axis=0))
    if not sheets.each:
        whose = f" of {layout.domain_word} {listing(targets)}" if targets else ""
        fault = f"{first} has no row{whose} with a value for {listing(layout.labels)}.{instead}"
        raise InputError(fault, argument="history")
    lacking = [file for name in layout.sold_out for file in sheets.lacking(name)]
    if lacking and not unlabeled:
        notes.append(f"{lacking[0]} lacks {listing(layout.sold_out)}, so no row is sold out.")
    rows = _typed_rows(sheets, encoding, targets, labeled=True)
    check_timeline(rows, layout, sheets.options.timezone, notes)
    rows = mend_labels(rows, layout, notes, span)
    rows = complete_rows(rows, layout, features, notes, drop=True, labeled=not unlabeled)
    return to_table(*gather_instances(rows, layout, features, notes, drop=True), features, notes)


def _span_to_fill(sheets: Sheets, layout: Layout, since: np.datetime64) -> Span | None:
    """From `since` to the last date on which any domain has a label, as far as the sheets reach."""
    if layout.fill_missing is None or layout.date is None:
        return None
    labeled = np.concatenate([sheet.filled(layout.labels[0]) for sheet in sheets.each])
    dates = sheets.parse(layout.date, "date")[labeled].dropna().to_numpy()
    return (max(since, dates.min()), dates.max()) if len(dates) else None


def _needed(encoding: Encoding) -> list[str]:
    layout = encoding.layout
    names = (*encoding.spans, *layout.instance, layout.item, *layout.context_columns)
    return list(dict.fromkeys(filter(None, names)))


def _open(
    data: TableData, encoding: Encoding, file: FileOptions | None, *, melting: bool = False
) -> Sheets:
    """The sheets, in the training table's time zone."""
    layout, file = encoding.layout, file or FileOptions()
    file, label = replace(file, timezone=file.timezone or layout.timezone), layout.labels[0]
    sheets = read_sheets(data, (*_needed(encoding), *layout.keys, *layout.labels), file)
    if melting:
        date = str(layout.date)
        sheets = [s if label in s else melt(s, label, date, file.date_format) for s in sheets]
    numbers = [each.column for each in encoding.encoders if each.kind == "number"]
    read = set(map(column_key, (*numbers, *layout.labels, *layout.context_columns)))
    return Sheets(sheets, file, layout.keys, {k for sheet in sheets for k in sheet.names} - read)


def _require(sheet: Sheet, names: Sequence[str | None], remedy: str | None = None) -> None:
    if absent := [name for name in dict.fromkeys(names) if name and name not in sheet]:
        ignore = option("ignore", absent[0])
        raise InputError(
            f"{sheet.file} lacks {listing(absent)}, which the model needs. Its columns are "
            f"{listing(list(sheet.names.values()), 12)}.",
            argument=absent[0],
            remedy=remedy or f"If that is not known when you decide, train again with {ignore}.",
        )


def _keep(sheets: Sheets, layout: Layout, where: Sequence[str], notes: list[str]) -> Sheets:
    """The rows that meet `where` and the training table's conditions, with a note on the latter."""
    settled = [*layout.labels, *layout.domain_columns, layout.date or ""]
    for condition in map(Condition.parse, where):
        settled.append(find_column(condition.column, sheets.each[0].names.values()))
        sheets = condition.apply(sheets)
    conditions = [
        condition
        for condition in map(Condition.parse, layout.where)
        if condition.relation in ("=", "!=")
        and column_key(condition.column) not in map(column_key, settled)
    ]
    trained = f"the model was trained on rows where {' and '.join(map(str, conditions))}"
    before = len(sheets)
    try:
        for condition in conditions:
            sheets = condition.apply(sheets)
    except InputError as error:
        remedy = f"To decide for other rows, name them with {option('where')}."
        raise InputError(f"{trained}. {error}", place=sheets.each[0].file, remedy=remedy) from error
    if len(sheets) < before:
        notes.append(f"Kept {len(sheets):,} of {before:,} rows, since {trained}.")
    return sheets


def _named_by_target(sheets: Sheets, layout: Layout, targets: Sequence[str]) -> Sheets:
    """One table with no domain column is its target's, if the targets share that column's value."""
    columns, (sheet, *more) = layout.domain_columns, sheets.each
    firsts = {domain_parts(name, columns)[0] for name in targets}
    if more or len(firsts) != 1 or (columns and columns[0] in sheet):
        return sheets
    return replace(sheets, each=[replace(sheet, domain=firsts.pop())])


def _among(domains: pd.Categorical, targets: Sequence[str]) -> np.ndarray:
    """The rows of the targets, and those without a domain, which are refused later."""
    return np.isin(domains.codes, [-1, *positions(domains.categories, targets)])


def _own_rows(
    sheets: Sheets, layout: Layout, targets: Sequence[str], where: Sequence[str], notes: list[str]
) -> Sheets:
    """The targets' rows, with a note on others: a model, and above all its scale, suits one domain.

    The others go before any cell is read, so that a fault in them stops nothing.
    """
    sheets, columns = _named_by_target(sheets, layout, targets), layout.domain_columns
    domains, word, file = sheets.domains(columns), layout.domain_word, sheets.each[0].file
    if not targets or (kept := _among(domains, targets)).all():
        return sheets
    others = domains[~kept].remove_unused_categories().categories
    held, made_for = f"{word} {listing(others)}", f"the model is for {word} {listing(targets)}"
    asked = {column_key(Condition.parse(text).column) for text in where}
    if len(targets) == 1 and columns and asked.issuperset(map(column_key, columns)):
        notes.append(f"These rows include {held}, but {made_for}.")
        return sheets
    if kept.any():
        notes.append(f"Left out the rows of {held}, since {made_for}.")
        return sheets.take(kept)
    if not columns or (sheets.lacking(columns[0]) and not sheets.each[0].domain):
        fault = f"{file} does not say whose rows it holds, and {made_for}."
        remedy = f"Add the column {quoted(columns[0])}." if columns else "Name it after its domain."
        raise InputError(fault, argument="domain", remedy=remedy)
    remedy = f"Run transfer for that {word}"
    if len(targets) == len(columns) == 1:
        remedy += f", or insist with {option('where', f'{word}={others[0]}')}"
    raise InputError(f"{file} holds {held}, and {made_for}.", remedy=f"{remedy}.")


def _typed_rows(
    sheets: Sheets, encoding: Encoding, targets: Sequence[str], *, labeled: bool
) -> pd.DataFrame:
    """The rows, with the training table's items, and each target spelled as it was there."""
    layout, features = encoding.layout, {}
    for encoder in encoding.encoders:
        remedy = FLAG_REMEDY if isinstance(encoder, NumberEncoder) and encoder.is_flag else None
        features[encoder.column] = sheets.parse(encoder.column, encoder.kind, remedy)
    rows = sheets.rows(layout, features, labeled=labeled)
    if layout.item:
        _refuse_unseen(rows, layout.item, layout.items)
        found = positions(rows[layout.item].cat.categories, layout.items)
        if absent := [name for name, code in zip(layout.items, found, strict=True) if code < 0]:
            fault = f"{sheets.each[0].file} has no row for {layout.item} {listing(absent)}."
            remedy = "The model decides for all items together, so add those rows."
            raise InputError(fault, remedy=remedy)
    names = rows[DOMAIN].cat.categories
    spelled = {names[at]: targets[i] for i, at in enumerate(positions(names, targets)) if at >= 0}
    return rows.assign(**{DOMAIN: rows[DOMAIN].cat.rename_categories(spelled)})


def _refuse_unseen(rows: pd.DataFrame, name: str, known: Sequence[str]) -> None:
    levels = rows[name].cat.categories
    if (unseen := rows[name].isin(levels[np.less(positions(known, levels), 0)])).any():
        value = rows[name][unseen].iloc[0]
        raise InputError(
            f"{quoted(value)} was not in the training rows, which had {listing(known, 12)}.",
            argument=name,
            place=f"{locate(rows, unseen)}, column {quoted(name)}",
            remedy=f"Correct it, leave such rows out with {option('where', f'{name}!={value}')}, "
            "or train again with some.",
        )


def _check_features(rows: pd.DataFrame, sheets: Sheets, encoding: Encoding) -> Iterator[str]:
    """Refuse a new category. Warn of a price in cents, or of the first promotion."""
    for encoder in encoding.encoders:
        name, values = encoder.column, rows[encoder.column]
        if isinstance(encoder, CategoryEncoder):
            _refuse_unseen(rows, name, encoder.levels)
        elif isinstance(encoder, NumberEncoder):
            far = (values - encoder.mean).abs() > _FAR * encoder.scale
            others = f" {far.sum():,} rows have such a value." if far.sum() > 1 else ""
            if far.any():
                yield (
                    f"{locate(rows, far)}, column {quoted(name)}: "
                    f"{quoted(value_text(values[far].iloc[0]))} is far from the training rows' "
                    f"usual {encoder.mean:.4g} ± {encoder.scale:.3g}, so check it and that row's "
                    f"decision.{others}"
                )
    for name in encoding.constant:
        if len(sheets.categories(name).categories) > 1:
            yield (
                f"Column {quoted(name)} varies here, but never did in the training rows, "
                "so the decisions ignore it."
            )


def _keys(sheet: Sheet, encoding: Encoding) -> pd.DataFrame:
    """The text of the columns that are no features or, if rows then look alike, of those too."""
    layout = encoding.layout
    hidden = set(map(column_key, encoding.spans)) - set(map(column_key, layout.keys))
    names = [name for key, name in sheet.names.items() if key not in map(column_key, layout.labels)]
    text = pd.DataFrame({name: np.asarray(sheet.text(name)) for name in names})
    keys = text[[name for name in names if column_key(name) not in hidden]]
    return text if keys.duplicated().any() else keys
