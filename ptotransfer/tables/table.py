"""A table of instances, each with its domain, its date and its place in a file."""

import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, is_dataclass, replace
from functools import cached_property
from pathlib import Path
from types import UnionType
from typing import Any, Literal, get_args, get_origin, get_type_hints

import numpy as np
import pandas as pd

from ptotransfer.errors import InputError, option, unknown_name
from ptotransfer.files import plain
from ptotransfer.tables.names import domain_name, domain_parts, positions, quoted, value_key
from ptotransfer.tables.sheet import cell_text
from ptotransfer.tables.spacing import Spacing
from ptotransfer.tables.spec import Roles

Date = np.datetime64 | str
Kind = Literal["number", "category", "date"]


@dataclass(frozen=True)
class Column:
    """A column as an array, since a long table's has two axes.

    Attributes:
        name: As the file spells it.
        kind: "number" (float64), "date" (`datetime64[s]`) or "category" (indices into `levels`).
        values: (n,), or (n, items) in a long table.
        levels: A category's names, in natural order, each in its commonest spelling.
    """

    name: str
    kind: Kind
    values: np.ndarray
    levels: tuple[str, ...] = ()

    @classmethod
    def of(cls, values: pd.Series) -> "Column":
        """The column that a typed Series holds."""
        if values.dtype == "category":
            codes = values.cat.codes.to_numpy(np.int32)
            return cls(values.name, "category", codes, tuple(values.cat.categories))
        return cls(values.name, "date" if values.dtype.kind == "M" else "number", values.to_numpy())

    def take(self, rows: np.ndarray) -> "Column":
        """The values at `rows`, in the shape of `rows`."""
        return replace(self, values=self.values[rows])


@dataclass(frozen=True, kw_only=True)
class Layout(Roles):
    """The roles, with names spelled as in the file, and what the training table showed.

    Attributes:
        label_shape: One instance's labels: (label columns,), (items,), or an array's own shape.
        domain_columns: The columns that name the domains; none where the files do.
        context: Each of the problem's arguments that rows give, with a column of it.
        items: The items' names, in the order of the item axis.
        spacing: What one row covers, if the dates are evenly spaced.
        stated_spacing: Whether the user said so, and the dates need not show it.
        stamps: Whether the rows have "dates", local "times" or "utc" times, if that is known.
        timezone: The zone to which stamps with a UTC offset are converted.
    """

    label_shape: tuple[int, ...]
    domain_columns: tuple[str, ...] = ()
    context: tuple[tuple[str, str], ...] = ()
    items: tuple[str, ...] = ()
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
    def rows_per_instance(self) -> int:
        """How many of a file's rows make one instance."""
        return self.label_shape[0] if self.long else 1

    @property
    def domain(self) -> str | None:
        """The domain's columns, such as `store` or `store/product`; None where it is a file."""
        return "/".join(self.domain_columns) or None

    @property
    def domain_word(self) -> str:
        """What messages call a domain."""
        return self.domain or "domain"

    @property
    def keys(self) -> tuple[str, ...]:
        """The columns that tell rows apart."""
        return tuple(filter(None, (*self.domain_columns, self.date, *self.instance, self.item)))

    @property
    def context_columns(self) -> tuple[str, ...]:
        """The columns that give the problem's arguments."""
        return tuple(column for _, column in self.context)

    def describe_domain(self, name: str) -> str:
        """Such as `store '17'`."""
        return f"{self.domain_word} {quoted(name)}"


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
        files: The file of each row and what it counts in, as a category like "sales.csv, line".
        lines: The line of each row, (n,) or (n, items).
        notes: Warnings for the user, and everything that was left out.
    """

    layout: Layout
    columns: tuple[Column, ...]
    labels: np.ndarray
    sold_out: np.ndarray | None = None
    context: dict[str, np.ndarray] = field(default_factory=dict)
    domain: Column
    dates: np.ndarray | None
    files: Column
    lines: np.ndarray
    notes: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.labels)

    def to_plain(self) -> dict[str, Any]:
        """The instances as plain data and numeric arrays, for a job. Notes and places stay out."""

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
        lines = 1 + np.indices(labels.shape if layout.long else [len(labels)])[0]
        return cls(
            layout=layout,
            columns=tuple(columns),
            domain=domain,
            dates=None if dates is None else dates.astype("M8[s]"),
            files=Column("file", "category", np.zeros_like(lines), ("the table, row",)),
            lines=lines,
            **{name: data[name] for name in ("labels", "sold_out", "context")},
        )

    def warn(self, notes: Iterable[str] | None = None) -> None:
        """Give each of the table's notes, or of these, as a warning."""
        for note in self.notes if notes is None else notes:
            warnings.warn(note, stacklevel=3)

    @cached_property
    def domains(self) -> tuple[str, ...]:
        """The names of the domains that have instances, in natural order."""
        return tuple(self.domain.levels[code] for code in np.unique(self.domain.values))

    @property
    def has_labels(self) -> np.ndarray:
        """Which instances have labels, shape (n,)."""
        return np.asarray(~np.isnan(self.labels).any(axis=tuple(range(1, self.labels.ndim))))

    @property
    def nonzero(self) -> np.ndarray:
        """Which instances have a label that is not 0, shape (n,). A missing one is not 0."""
        return np.asarray(self.labels.any(axis=tuple(range(1, self.labels.ndim))))

    @property
    def labeled(self) -> bool:
        """Whether every instance has labels."""
        return bool(self.has_labels.all())

    def find_domain(self, name: str, role: str = "domain") -> str:
        """The domain that a user means by `name`, which may be the path of its file."""
        known, paths = self.domains, (file.rpartition(", ")[0] for file in self.files.levels)
        files = [path for path in paths if Path(path) == Path(name)]
        spellings = [cell_text(name), *files, *(cell_text(Path(path).stem) for path in files)]
        if len(self.layout.domain_columns) > 1:
            spellings.append(domain_name([part.strip() for part in name.split(",")]))
        for code in positions(self.domain.levels, spellings):
            if code >= 0 and (found := self.domain.levels[code]) in known:
                return found
            if code >= 0:
                raise InputError(
                    f"The {role}, {self.layout.describe_domain(found)}, has no instance left: all "
                    "were left out as empty, 0, incomplete or too few. Any warnings above say why."
                )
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
        start = pd.to_datetime(cell_text(date), format="ISO8601", errors="coerce").tz_localize(None)
        if pd.isna(start) or not cell_text(date)[4:].startswith("-"):
            fault = f"{option('new_since', str(date))} is not a date."
            raise InputError(fault, argument="new_since", remedy="Write it like 2024-03-01.")
        older = set(self.select(stop=start.to_datetime64()).domains)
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
            files=self.files.take(rows),
            lines=self.lines[rows],
        )

    def select(self, domains: str | Sequence[str] | None = None, **bounds: Date | None) -> "Table":
        """The table of the instances that `rows` finds."""
        return self.take(self.rows(domains, **bounds))

    def rows_by_domain(self) -> dict[str, np.ndarray]:
        """The indices of each domain's instances, found in one pass."""
        groups = pd.Series(self.domain.values).groupby(self.domain.values).indices
        return {self.domain.levels[code]: groups[code] for code in sorted(groups)}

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

    def locate(self, at: int | tuple[int, int]) -> str:
        """Where an instance starts, or one of its items is, such as `sales.csv, line 7`."""
        return f"{self.files.levels[np.min(self.files.values[at])]} {np.min(self.lines[at])}"

    @contextmanager
    def locating_errors(self) -> Iterator[None]:
        """Have an error about one of these instances name its place in the user's file."""
        try:
            yield
        except InputError as error:
            if error.row is None or error.row >= len(self):
                raise
            raise InputError(
                f"the instance there {error.fault}",
                argument=error.argument,
                place=self.locate(error.row),
                remedy=error.remedy,
            ) from error


def restored(hint: Any, value: Any) -> Any:
    """A value of JSON as the type or dataclass that `hint` names. Raises if it is not one."""
    origin, arguments = get_origin(hint), get_args(hint)
    if origin is UnionType:  # X | None
        return None if value is None else restored(arguments[0], value)
    if isinstance(hint, type) and is_dataclass(hint):
        types = get_type_hints(hint)
        return hint(**{name: restored(types[name], value[name]) for name in types})
    if origin is tuple and isinstance(value, list):
        hints = arguments[:1] * len(value) if ... in arguments else arguments
        return tuple(restored(*pair) for pair in zip(hints, value, strict=True))
    if origin is Literal and value in arguments:
        return value
    if origin is None and isinstance(value, int | float if hint is float else hint):
        return value
    raise TypeError(f"{value!r:.60} is not {hint}")
