"""From a sheet's columns, one value a file row, to a `Table` of whole instances."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from ptotransfer.errors import InputError, option
from ptotransfer.tables.columns import Column, category_column, infer_kind, read_column
from ptotransfer.tables.grouping import Grouping, group_codes
from ptotransfer.tables.names import column_key, domain_name, listing, quoted
from ptotransfer.tables.sheet import Sheet, Text, cell_text
from ptotransfer.tables.spec import FileOptions
from ptotransfer.tables.table import Layout, Origins, Table


def with_identifiers(sheet: Sheet, layout: Layout, categories: Iterable[str]) -> Sheet:
    """The sheet, told which columns hold names: a store called `1.0` shows no decimal mark."""
    names = (*layout.keys, *categories)
    return replace(sheet, identifiers=frozenset(map(column_key, names)))


def read_domains(sheets: Sequence[Sheet], columns: Sequence[str]) -> Column:
    """Each row's domain: its cells in `columns`, of which its file's name may replace the first."""
    stems = Counter(Path(sheet.file).stem for sheet in sheets)

    def text(sheet: Sheet, name: str) -> Text:
        if name in sheet and not (sheet.domain and len(columns) < 2):
            return sheet.text(name)
        if name in columns[1:]:
            raise InputError(f"{sheet.file} has no column {quoted(name)}.", argument="domain")
        stem = Path(sheet.file).stem
        own = sheet.domain or (cell_text(stem) if stems[stem] == 1 else "") or sheet.file
        return Text.repeated(own, len(sheet))

    parts = [category_column(n, [text(sheet, n) for sheet in sheets]) for n in columns or [""]]
    if len(parts) == 1:
        return replace(parts[0], name=parts[0].name or "domain")
    codes = group_codes(parts)
    names = [
        "" if any(p.values[row] < 0 for p in parts) else domain_name([p.text(row) for p in parts])
        for row in np.unique(codes, return_index=True)[1]
    ]
    joined = category_column("/".join(columns), [Text(names, codes)])
    return replace(joined, respelled=tuple(pair for part in parts for pair in part.respelled))


def read_key(sheets: Sequence[Sheet], name: str, options: FileOptions, date: str | None) -> Column:
    """A column that identifies instances: dates if it is `date` or holds them, and else text."""
    dated = name == date or infer_kind(sheets, name, options) == "date"
    return read_column(sheets, name, "date" if dated else "category", options)


@dataclass(frozen=True, kw_only=True)
class FileRows:
    """Every column that has a role, with one value for each row of the files."""

    domain: Column
    features: Sequence[Column]
    labels: Sequence[Column]
    sold_out: Sequence[Column]
    context: Sequence[Column]
    date: Column | None
    instance: Sequence[Column]
    item: Column | None
    origins: Origins

    @classmethod
    def read(
        cls,
        sheets: Sequence[Sheet],
        layout: Layout,
        features: Sequence[Column],
        file: FileOptions,
        *,
        labeled: bool = True,
    ) -> "FileRows":
        """Read the columns that `layout` names, beside the `features` that are read already."""

        def numbers(names: Iterable[str], remedy: str = "Correct the cell.") -> list[Column]:
            return [read_column(sheets, name, "number", file, remedy=remedy) for name in names]

        instance = [read_key(sheets, name, file, layout.date) for name in layout.instance]
        date = next((c for c in (*features, *instance) if c.name == layout.date), None)
        if date is None and layout.date and all(layout.date in sheet for sheet in sheets):
            date = read_column(sheets, layout.date, "date", file)
        return cls(
            domain=read_domains(sheets, layout.domain_columns),
            features=features,
            labels=numbers(layout.labels if labeled else ()),
            sold_out=numbers(layout.sold_out if labeled else (), "Write 1 or 0, or yes or no."),
            context=numbers(column for _, column in layout.context),
            date=date,
            instance=instance,
            item=read_column(sheets, layout.item, "category", file) if layout.item else None,
            origins=Origins.of(sheets),
        )

    def clip_negative(self) -> tuple["FileRows", list[str]]:
        """The rows with 0 for each negative label, and a note if there was one."""
        negative = np.array([column.values < 0 for column in self.labels])
        if not negative.any():
            return self, []
        first = self.origins.locate(int(negative.any(axis=0).argmax()))
        labels = [replace(column, values=np.maximum(column.values, 0)) for column in self.labels]
        note = f"Negative labels count as 0: {negative.sum():,} in all, the first at {first}."
        return replace(self, labels=labels), [note]

    def assemble(
        self, layout: Layout, *, drop_incomplete: bool, unlabeled: bool = False
    ) -> tuple[Table, np.ndarray]:
        """The table, and the rows that make each instance: (n,), or (n, items) if it is long.

        An empty `layout.label_shape` and `layout.items` are filled in from the rows. With
        `unlabeled`, a row without its label is complete.
        """
        rows, notes = self._complete_rows(drop_incomplete, unlabeled)
        if layout.long:
            rows, layout, left = self._group(rows, layout, drop_incomplete)
            notes += left
        shape = (len(rows), *layout.label_shape)

        def like_labels(columns: Sequence[Column]) -> np.ndarray:
            values = np.stack([column.values[rows] for column in columns], axis=-1)
            return np.broadcast_to(values, (*rows.shape, len(layout.labels))).reshape(shape).copy()

        dates = None if self.date is None else self.date.values[rows]
        table = Table(
            layout=layout,
            columns=tuple(column.take(rows) for column in self.features),
            labels=like_labels(self.labels) if self.labels else np.full(shape, np.nan),
            sold_out=like_labels(self.sold_out) > 0 if self.sold_out else None,
            context=dict(self._context(layout, rows)),
            domain=self.domain.take(rows[:, 0] if layout.long else rows),
            dates=dates.max(axis=1) if dates is not None and layout.long else dates,
            origins=self.origins.take(rows),
            notes=tuple(notes),
        )
        return table, rows

    def _context(self, layout: Layout, rows: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
        """Each argument's values: (n,), or (n, k) for several columns or differing items."""
        names = [name for name, _ in layout.context]
        for name in dict.fromkeys(names):
            own = [c.values[rows] for c, n in zip(self.context, names, strict=True) if n == name]
            values = np.stack(own, axis=-1).reshape(len(rows), -1)
            single = len(own) == 1 and (values == values[:, :1]).all()
            yield name, values[:, 0] if single else values

    def _group(
        self, rows: np.ndarray, layout: Layout, drop_incomplete: bool
    ) -> tuple[np.ndarray, Layout, list[str]]:
        grouping = Grouping(
            [column.take(rows) for column in (self.domain, *self.instance)],
            self.item.take(rows) if self.item else None,
            [column.take(rows) for column in self.features],
            self.origins.take(rows),
        )
        size = layout.label_shape[0] if layout.label_shape else None
        grid, notes = grouping.arrange(size, drop_incomplete=drop_incomplete)
        rows = rows[grid]
        items = tuple(self.item.text(row) for row in rows[0]) if self.item else ()
        return rows, replace(layout, label_shape=rows.shape[1:], items=items), notes

    def _complete_rows(
        self, drop_incomplete: bool, unlabeled: bool
    ) -> tuple[np.ndarray, list[str]]:
        keys = [self.domain, *self.instance, *filter(None, (self.item, self.date))]
        gaps = [(c.name, c.missing()) for c in (*keys, *self.features, *self.context)]
        if self.labels and not unlabeled:
            labeled = self.in_labeled_domain()
            gaps += [(column.name, column.missing() & labeled) for column in self.labels]
        incomplete = np.logical_or.reduce([missing for _, missing in gaps])
        if not incomplete.any():
            return np.arange(len(incomplete)), []
        row, count = int(np.argmax(incomplete)), int(incomplete.sum())
        name = next(name for name, missing in gaps if missing[row])
        fault = f"{self.origins.locate(row)}, column {quoted(name)} has no value"
        if drop_incomplete and not incomplete.all():
            note = f"Left out {count:,} incomplete rows. The first: {fault}."
            return np.flatnonzero(~incomplete), [note]
        merged = count > 1 and name in {column.name for column in keys}
        remedies = ["Fill it in on every row, without merged cells" if merged else "Fill it in"]
        if self.labels:  # Rows to decide for are never dropped, and their columns are settled.
            if not incomplete.all():
                remedies.append(f"leave such rows out with {option('drop_incomplete', True)}")
            if name not in {column.name for column in (*keys, *self.labels, *self.context)}:
                remedies.append(f"leave the column out with {option('ignore', name)}")
        others = f" ({count:,} rows are incomplete)" if count > 1 else ""
        raise InputError(f"{fault}{others}.", argument=name, remedy=f"{', or '.join(remedies)}.")

    def in_labeled_domain(self) -> np.ndarray:
        """Which rows' domains have a label. One with none is still to be observed."""
        observed = ~np.logical_and.reduce([column.missing() for column in self.labels])
        return np.isin(self.domain.values, pd.unique(self.domain.values[observed]))


def require_columns(sheet: Sheet, names: Iterable[str], remedy: str | None = None) -> None:
    """Refuse a later table that lacks a column which training used."""
    if absent := [name for name in dict.fromkeys(names) if name not in sheet]:
        raise InputError(
            f"{sheet.file} lacks {listing(absent)}, which the model needs. Its columns are "
            f"{listing(list(sheet.names.values()), 12)}.",
            argument=absent[0],
            remedy=remedy
            or f"If that is not known when you decide, train again with "
            f"{option('ignore', absent[0])}.",
        )
