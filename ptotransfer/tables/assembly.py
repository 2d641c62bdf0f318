"""From typed columns, one value a file row, to a `Table` of whole instances."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ptotransfer.errors import InputError
from ptotransfer.tables.columns import Column, category_column, infer_kind, read_column
from ptotransfer.tables.grouping import Grouping
from ptotransfer.tables.names import quoted
from ptotransfer.tables.sheet import Sheet, Text, cell_text
from ptotransfer.tables.spec import FileOptions
from ptotransfer.tables.table import Layout, Origins, Table


def read_domains(sheets: Sequence[Sheet], name: str | None) -> Column:
    """Each row's domain: its cell in the column `name`, or else its file's name."""
    stems = Counter(Path(sheet.file).stem for sheet in sheets)
    texts = []
    for sheet in sheets:
        if name is not None and name in sheet:
            texts.append(sheet.text(name))
        else:
            stem = Path(sheet.file).stem
            own = cell_text(stem) if stems[stem] == 1 else sheet.file
            texts.append(Text([own or sheet.file], np.zeros(len(sheet), dtype=np.intp)))
    return category_column(name or "domain", texts)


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
    date: Column | None
    instance: Sequence[Column]
    item: Column | None
    origins: Origins

    def assemble(self, layout: Layout, *, drop_incomplete: bool) -> tuple[Table, np.ndarray]:
        """The table, and the rows that make each instance: (n,), or (n, items) if it is long.

        An empty `layout.label_shape` and `layout.items` are filled in from the rows.
        """
        rows, notes = self._complete_rows(drop_incomplete)
        if layout.long:
            rows, layout, left = self._group(rows, layout, drop_incomplete)
            notes += left
        first = rows[:, 0] if layout.long else rows
        labels = np.full((len(rows), *layout.label_shape), np.nan)
        if self.labels:
            labels = np.stack([c.values[rows] for c in self.labels], -1).reshape(labels.shape)
        dates = None if self.date is None else self.date.values[rows]
        table = Table(
            layout=layout,
            columns=tuple(column.take(rows) for column in self.features),
            labels=labels,
            domain=self.domain.take(first),
            dates=dates.max(axis=1) if dates is not None and layout.long else dates,
            origins=self.origins.take(rows),
            notes=tuple(notes),
        )
        return table, rows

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

    def _complete_rows(self, drop_incomplete: bool) -> tuple[np.ndarray, list[str]]:
        keys = [self.domain, *self.instance, *filter(None, (self.item, self.date))]
        gaps = [(column.name, column.missing()) for column in (*keys, *self.features)]
        if self.labels:
            labeled = self._in_labeled_domain()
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
        remedies = ["Fill it in" + " on every row, without merged cells" * merged]
        if self.labels:  # Rows to decide for are never dropped, and their columns are settled.
            remedies += ["leave such rows out with --drop-incomplete"] * (not incomplete.all())
            if name not in {column.name for column in (*keys, *self.labels)}:
                remedies.append(f"leave the column out with --ignore {quoted(name)}")
        others = f" ({count:,} rows are incomplete)" if count > 1 else ""
        raise InputError(f"{fault}{others}. {', or '.join(remedies)}.")

    def _in_labeled_domain(self) -> np.ndarray:
        """A domain with no label at all is a target still to be observed, not a fault."""
        observed = ~np.logical_and.reduce([column.missing() for column in self.labels])
        return np.isin(self.domain.values, self.domain.values[observed])
