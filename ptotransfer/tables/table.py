"""A table of instances, each with its domain, its date and its place in a file."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from ptotransfer.errors import InputError, option, unknown_name
from ptotransfer.files import plain
from ptotransfer.tables.columns import Column
from ptotransfer.tables.names import domain_name, domain_parts, quoted, value_key
from ptotransfer.tables.sheet import Sheet, cell_text
from ptotransfer.tables.spacing import Spacing
from ptotransfer.tables.stored import restored

Date = np.datetime64 | str


@dataclass(frozen=True)
class Origins:
    """Where rows came from.

    Attributes:
        files: Each file's path, and whether it counts in lines or rows.
        file_codes: For each row, its index into `files`.
        lines: For each row, its line in that file.
    """

    files: tuple[tuple[str, str], ...]
    file_codes: np.ndarray
    lines: np.ndarray

    @classmethod
    def of(cls, sheets: Sequence[Sheet]) -> "Origins":
        """The rows of these files, end to end."""
        return cls(
            tuple((sheet.file, sheet.unit) for sheet in sheets),
            np.repeat(np.arange(len(sheets), dtype=np.int32), [len(sheet) for sheet in sheets]),
            np.concatenate([sheet.lines for sheet in sheets]),
        )

    def take(self, rows: np.ndarray) -> "Origins":
        """The origins of `rows`, in the shape of `rows`."""
        return replace(self, file_codes=self.file_codes[rows], lines=self.lines[rows])

    def locate(self, at: int | tuple[int, ...]) -> str:
        """Such as `sales.csv, line 7`."""
        file, unit = self.files[np.ravel(self.file_codes[at])[0]]
        return f"{file}, {unit} {np.min(self.lines[at])}"


@dataclass(frozen=True, kw_only=True)
class Layout:
    """How a file's rows and columns make instances. Names are spelled as in the file.

    Attributes:
        labels: The label columns.
        label_shape: One instance's labels: (label columns,), (items,), or an array's own shape.
        domain_columns: The columns that name the domains; none where the files do.
        sold_out: The columns that mark labels as lower bounds.
        context: Each of the problem's arguments that rows give, with a column of it.
        date: The column that orders instances in time, if there is one.
        date_parts: What a date feature becomes.
        instance: The columns that group a long table's rows; empty for a wide table.
        item: The column that names a long table's items. Without it, items are nameless and are
            sorted by their features.
        items: The items' names, in the order of the item axis.
        where: The conditions that the rows met.
        wide: Whether the labels stood in one column for each date.
        fill_missing: The label of a period without a row, if such rows are added.
        clip_negative: Whether negative labels count as 0.
        spacing: What one row covers, if the dates are evenly spaced.
        stated_spacing: Whether the user said so, and the dates need not show it.
        stamps: Whether the rows have "dates", local "times" or "utc" times, if that is known.
        timezone: The zone to which stamps with a UTC offset are converted.
    """

    labels: tuple[str, ...]
    label_shape: tuple[int, ...]
    domain_columns: tuple[str, ...] = ()
    sold_out: tuple[str, ...] = ()
    context: tuple[tuple[str, str], ...] = ()
    date: str | None = None
    date_parts: tuple[str, ...] = ()
    instance: tuple[str, ...] = ()
    item: str | None = None
    items: tuple[str, ...] = ()
    where: tuple[str, ...] = ()
    wide: bool = False
    fill_missing: float | None = None
    clip_negative: bool = False
    spacing: Spacing | None = None
    stated_spacing: bool = False
    stamps: str | None = None
    timezone: str | None = None

    def __post_init__(self) -> None:
        if not self.labels or min(self.label_shape, default=1) < 1:
            raise InputError("A layout needs labels.")

    @property
    def long(self) -> bool:
        """Whether several rows make one instance."""
        return bool(self.instance)

    @property
    def domain(self) -> str | None:
        """What a domain is called, such as `store` or `store/product`; None where it is a file."""
        return "/".join(self.domain_columns) or None

    @property
    def keys(self) -> tuple[str, ...]:
        """The columns that tell rows apart."""
        return tuple(filter(None, (*self.domain_columns, self.date, *self.instance, self.item)))

    @property
    def context_columns(self) -> tuple[str, ...]:
        """The columns that give the problem's arguments."""
        return tuple(column for _, column in self.context)


@dataclass(frozen=True, kw_only=True)
class Table:
    """Typed, checked instances in file order, not yet encoded. Selecting from it is cheap.

    Attributes:
        layout: The columns' roles.
        columns: The feature columns, ordered by name, with values (n,) or (n, items).
        labels: (n, *label_shape) in the user's units; NaN throughout a domain without labels.
        sold_out: Where demand was at least the label, shaped like `labels`, or None.
        context: The problem's arguments for each instance, by name: (n,) or (n, k).
        domain: Each instance's domain, as a category (n,).
        dates: Each instance's date, `datetime64[s]` (n,), or None.
        origins: Each instance's place in its file, (n,) or (n, items).
        notes: Warnings for the user, and everything that was left out.
    """

    layout: Layout
    columns: tuple[Column, ...]
    labels: np.ndarray
    sold_out: np.ndarray | None = None
    context: dict[str, np.ndarray] = field(default_factory=dict)
    domain: Column
    dates: np.ndarray | None
    origins: Origins
    notes: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.labels)

    def to_plain(self) -> dict[str, Any]:
        """The instances as plain data and numeric arrays, for a job. Notes and origins stay out."""

        def column(each: Column) -> list[Any]:
            values = each.values.astype(np.int64) if each.kind == "date" else each.values
            return [each.name, each.kind, values, list(each.levels)]

        return {
            "layout": plain(self.layout),
            "columns": [column(each) for each in (self.domain, *self.columns)],
            "dates": None if self.dates is None else self.dates.astype(np.int64),
            **{name: getattr(self, name) for name in ("labels", "sold_out", "context")},
        }

    @classmethod
    def from_plain(cls, data: Mapping[str, Any]) -> "Table":
        """Undo `to_plain`. The instances are then the rows of "the table", counted from 1."""
        layout, labels, dates = restored(Layout, data["layout"]), data["labels"], data["dates"]
        domain, *columns = (
            Column(name, kind, values.astype("M8[s]") if kind == "date" else values, tuple(levels))
            for name, kind, values, levels in data["columns"]
        )
        shape = labels.shape if layout.long else (len(labels),)
        lines = 1 + np.indices(shape)[0]
        return cls(
            layout=layout,
            columns=tuple(columns),
            domain=domain,
            dates=None if dates is None else dates.astype("M8[s]"),
            origins=Origins((("the table", "row"),), np.zeros_like(lines), lines),
            **{name: data[name] for name in ("labels", "sold_out", "context")},
        )

    def warn(self) -> None:
        """Give each note as a warning."""
        for note in self.notes:
            warnings.warn(note, stacklevel=3)

    @property
    def spacing(self) -> Spacing | None:
        """What one row covers, if the dates are evenly spaced."""
        return self.layout.spacing

    @property
    def domains(self) -> tuple[str, ...]:
        """The names of the domains that have instances, in natural order."""
        return tuple(self.domain.levels[code] for code in np.unique(self.domain.values))

    @property
    def has_labels(self) -> np.ndarray:
        """Which instances have labels, shape (n,)."""
        return np.asarray(~np.isnan(self.labels).any(axis=tuple(range(1, self.labels.ndim))))

    @property
    def labeled(self) -> bool:
        """Whether every instance has labels."""
        return bool(self.has_labels.all())

    def find_domain(self, name: str, role: str = "domain") -> str:
        """The domain that a user means by `name`, which may be the path of its file."""
        known = self.domains
        files = [file for file, _ in self.origins.files if Path(file) == Path(name)]
        spellings = (cell_text(name), *files, *(cell_text(Path(f).stem) for f in files))
        if len(self.layout.domain_columns) > 1:
            spellings += (domain_name([part.strip() for part in name.split(",")]),)
        for code in self.domain.codes(spellings):
            if code is None:
                continue
            if (found := self.domain.levels[code]) not in known:
                raise InputError(
                    f"The {role}, {self.describe_domain(found)}, has no instance left: all were "
                    "left out as incomplete or too few. The warnings above say why."
                )
            return found
        error = unknown_name(role, name, known)
        if self.layout.where:
            raise InputError(f"{error} Those have rows where {' and '.join(self.layout.where)}.")
        if self.layout.domain is None and len(known) == 1:
            remedy = f"If a column names the domains, pass it as {option('domain')}."
            raise InputError(str(error), remedy=remedy)
        raise error

    def find_domains(
        self, names: str | int | Iterable[str | int], role: str = "domain"
    ) -> list[str]:
        """The domains that a user means by names such as `17` or `33,38`.

        Where a domain has several columns, `17` means every domain whose first column is that.
        """
        found: list[str] = []
        for name in map(cell_text, [names] if isinstance(names, str | int) else names):
            try:
                found.append(self.find_domain(name, role))
            except InputError:
                columns, key = self.layout.domain_columns, value_key(name)
                within = [d for d in self.domains if value_key(domain_parts(d, columns)[0]) == key]
                if not within and "," not in name.strip(","):
                    raise
                found += within or self.find_domains(filter(None, name.split(",")), role)
        return list(dict.fromkeys(found))

    def new_since(self, date: object) -> list[str]:
        """The domains whose rows begin on `date` or later."""
        try:
            start = np.datetime64(cell_text(date), "s")
        except ValueError:
            start = np.datetime64("NaT")
        if np.isnat(start) or not cell_text(date)[4:].startswith("-"):
            fault = f"{option('new_since', str(date))} is not a date."
            raise InputError(fault, argument="new_since", remedy="Write it like 2024-03-01.")
        older = set(self.select(stop=start).domains)
        return [name for name in self.domains if name not in older]

    def rows(
        self,
        domains: str | Sequence[str] | None = None,
        *,
        start: Date | None = None,
        stop: Date | None = None,
    ) -> np.ndarray:
        """The indices of some domains' instances with `start <= date < stop`, in file order."""
        keep = np.ones(len(self), dtype=bool)
        if domains is not None:
            codes = {level: code for code, level in enumerate(self.domain.levels)}
            names = [domains] if isinstance(domains, str) else domains
            wanted = [codes[name if name in codes else self.find_domain(name)] for name in names]
            keep = np.isin(self.domain.values, wanted)
        for bound, inside in ((start, np.greater_equal), (stop, np.less)):
            if bound is not None:
                if self.dates is None:
                    remedy = f"Name their column with {option('date')}."
                    raise InputError("The table has no dates.", argument="date", remedy=remedy)
                keep &= inside(self.dates, np.datetime64(bound))
        return np.flatnonzero(keep)

    def take(self, rows: np.ndarray) -> "Table":
        """The instances at these indices, or where this mask is true."""
        return replace(
            self,
            columns=tuple(column.take(rows) for column in self.columns),
            labels=self.labels[rows],
            sold_out=None if self.sold_out is None else self.sold_out[rows],
            context={name: values[rows] for name, values in self.context.items()},
            domain=self.domain.take(rows),
            dates=None if self.dates is None else self.dates[rows],
            origins=self.origins.take(rows),
        )

    def select(
        self,
        domains: str | Sequence[str] | None = None,
        *,
        start: Date | None = None,
        stop: Date | None = None,
    ) -> "Table":
        """The table of `rows(domains, start=start, stop=stop)`."""
        return self.take(self.rows(domains, start=start, stop=stop))

    def rows_by_domain(self) -> dict[str, np.ndarray]:
        """The indices of each domain's instances, found in one pass."""
        order = np.argsort(self.domain.values, kind="stable")
        codes, starts = np.unique(self.domain.values[order], return_index=True)
        groups = zip(codes, np.split(order, starts[1:]), strict=False)
        return {self.domain.levels[code]: rows for code, rows in groups}

    def by_domain(self) -> dict[str, "Table"]:
        """Each domain's own table."""
        return {name: self.take(rows) for name, rows in self.rows_by_domain().items()}

    def chronological(self) -> "Table":
        """The instances from earliest to latest; in file order if there are no dates."""
        return self if self.dates is None else self.take(np.argsort(self.dates, kind="stable"))

    def label_scale(self) -> float:
        """The mean size of these labels, or 1 where they are all zero or absent.

        It is one number for all items, so that dividing by it changes no ranking of items and no
        path, and scales order quantities by the same factor.
        """
        scale = float(np.abs(self.labels).mean()) if len(self) else 0.0
        return scale if scale > 0 else 1.0

    def locate(self, index: int) -> str:
        """Where an instance starts, such as `sales.csv, line 7`."""
        return self.origins.locate(index)

    def describe_domain(self, name: str) -> str:
        """Such as `store '17'`."""
        return f"{self.layout.domain or 'domain'} {quoted(name)}"
