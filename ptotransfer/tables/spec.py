"""What the user says about a table. Each field is also a command-line flag of the same name."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any
from zoneinfo import ZoneInfo, available_timezones

from ptotransfer.errors import InputError, check_count, check_number, option, unknown_name

DATE_PARTS = ("weekday", "season", "hour")


@dataclass(frozen=True, kw_only=True)
class FileOptions:
    """Settles what a file itself leaves open.

    Attributes:
        encoding: The character set of a text file.
        decimal: The decimal mark, "." or ",". By default the file's numbers tell.
        date_format: A `strptime` pattern for dates that are not written year first.
        timezone: The zone to whose clock every stamp with a UTC offset is converted.
        sheet: The sheet of a workbook. By default, the one that holds the named columns.
    """

    encoding: str = "utf-8"
    decimal: str | None = None
    date_format: str | None = None
    timezone: str | None = None
    sheet: str | None = None

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            fault = f"{option('decimal')} is '.' or ',', not {self.decimal!r}."
            raise InputError(fault, argument="decimal")
        try:
            "".encode(self.encoding)  # Also refuses codecs, such as zip, that are no character set.
        except (LookupError, ValueError, TypeError):
            fault = f"{option('encoding', self.encoding)} is not a character set."
            raise InputError(fault, argument="encoding", remedy="Try cp1252 or utf-16.") from None
        try:
            ZoneInfo("UTC" if self.timezone is None else self.timezone)
        except (LookupError, ValueError, TypeError, OSError):
            city = str(self.timezone).rpartition("/")[2].casefold().replace(" ", "_")
            alike = (z for z in available_timezones() if z.casefold().endswith(f"/{city}"))
            raise InputError(
                f"Unknown time zone {self.timezone!r}.",
                argument="timezone",
                remedy=f"Write it like {min(alike, default='Europe/Berlin')}.",
            ) from None

    @classmethod
    def from_dict(cls, options: Mapping[str, Any]) -> "FileOptions":
        """The options in a config."""
        _check_known("file option", options, [field.name for field in fields(cls)])
        return cls(**options)


@dataclass(frozen=True, kw_only=True)
class Roles:
    """What a user says of a table that also holds for every later one, so a model stores it.

    Attributes:
        labels: The label columns.
        sold_out: Marks rows whose label is only a lower bound: one column, or one for each label.
        date: The column that orders rows in time. By default, the table's date column.
        date_parts: What a date feature becomes.
        instance: For a long table, the columns whose values make rows one instance.
        item: For a long table, the column that names the items of an instance. Without it, items
            are nameless and are sorted by their features.
        where: Conditions that every kept row meets, such as `product=101`.
        wide: The labels stand in one column for each date.
        fill_missing: The label of a period for which a domain has no row.
        clip_negative: Count negative labels as 0.
    """

    labels: tuple[str, ...]
    sold_out: tuple[str, ...] = ()
    date: str | None = None
    date_parts: tuple[str, ...] = DATE_PARTS
    instance: tuple[str, ...] = ()
    item: str | None = None
    where: tuple[str, ...] = ()
    wide: bool = False
    fill_missing: float | None = None
    clip_negative: bool = False


@dataclass(frozen=True, kw_only=True)
class TableSpec(Roles):
    """Every option for a training table. Lists take names, `a,b` and patterns such as `cost_*`.

    Attributes:
        domain: The columns that name each row's domain. Without them, each file is a domain.
        features: The feature columns. By default, every column with no other role.
        ignore: Columns that are not features.
        categories: Columns to read as categories, whatever they look like.
        context: The problem's arguments that differ by row, each as `COLUMN` or `NAME=COLUMN`.
        spacing: What one row covers, such as "day". By default, what the dates show.
        drop_incomplete: Leave out, with a note, instances that lack a value, instead of refusing.
        min_instances: Leave out, with a note, domains smaller than this.
        file: How the files are written.
    """

    domain: tuple[str, ...] = ()
    features: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    categories: tuple[str, ...] = ()
    context: tuple[str, ...] = ()
    spacing: str | None = None
    drop_incomplete: bool = False
    min_instances: int | None = None
    file: FileOptions = FileOptions()

    def __post_init__(self) -> None:
        if isinstance(context := vars(self)["context"], Mapping):
            object.__setattr__(self, "context", [f"{k}={v}" for k, v in context.items()])
        for field in fields(self):
            name, value = field.name, getattr(self, field.name)
            if field.type == tuple[str, ...]:
                listed = field.default if value is None and name != "labels" else value
                object.__setattr__(self, name, as_texts(listed, name))
            elif field.type is bool:
                object.__setattr__(self, name, bool(value))
            elif field.type == str | None and not isinstance(value, str | None):
                raise InputError(f"{option(name)} must be one name, not {value!r}.", argument=name)
        if self.min_instances is not None:
            check_count(self.min_instances, option("min_instances"), minimum=0)
        if self.fill_missing is not None:
            check_number(self.fill_missing, option("fill_missing"))
        if not self.labels:
            fault = f"Name at least one label column with {option('labels')}."
            raise InputError(fault, argument="labels")
        if self.wide and len(self.labels) > 1:
            fault = f"With {option('wide')}, {option('labels')} is one name for the cells' values."
            raise InputError(fault, argument="labels")
        if self.item and not self.instance:
            fault = f"{option('item')} needs {option('instance')}: the column that groups its rows."
            raise InputError(fault, argument="item")
        _check_known("date part", self.date_parts, DATE_PARTS)

    @classmethod
    def from_dict(
        cls, options: Mapping[str, Any], file_options: Mapping[str, Any] | None = None
    ) -> "TableSpec":
        """The options that a function took as keywords, among which the file's may be too."""
        own = [field.name for field in fields(cls) if field.name != "file"]
        of_file = [field.name for field in fields(FileOptions)]
        _check_known("table option", options, (*own, *of_file))
        file = {name: options[name] for name in of_file if options.get(name) is not None}
        return cls(
            **{name: options[name] for name in own if name in options},
            file=FileOptions.from_dict({**(file_options or {}), **file}),
        )


def _check_known(kind: str, names: Iterable[str], known: Sequence[str]) -> None:
    if unknown := [name for name in names if name not in known]:
        raise unknown_name(kind, unknown[0], known)


def as_texts(value: object, name: str) -> tuple[str, ...]:
    """One text, several or None, as a tuple."""
    if value is None:
        return ()
    several = isinstance(value, Iterable) and not isinstance(value, str | Mapping)
    texts: tuple[Any, ...] = tuple(value) if several else (value,)  # type: ignore[arg-type]
    if not all(isinstance(text, str) for text in texts):
        example = "product=101" if name == "where" else "demand"
        fault = f"{name} must be text such as {example!r}, or a list of it, not {value!r}."
        raise InputError(fault, argument=name)
    return texts
