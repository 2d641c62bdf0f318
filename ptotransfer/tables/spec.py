"""What the user says about a table. Each field is also a command-line flag of the same name."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from typing import Any

from ptotransfer.errors import InputError, check_count, unknown_name

DATE_PARTS = ("weekday", "season", "hour")


@dataclass(frozen=True, kw_only=True)
class FileOptions:
    """Settles what a file itself leaves open.

    Attributes:
        encoding: The character set of a text file.
        decimal: The decimal mark, "." or ",". By default the file's numbers tell.
        date_format: A `strptime` pattern for dates that are not written year first.
        sheet: The sheet of a workbook. By default, the one that holds the named columns.
    """

    encoding: str = "utf-8"
    decimal: str | None = None
    date_format: str | None = None
    sheet: str | None = None

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise InputError(f"--decimal is '.' or ',', not {self.decimal!r}.")

    @classmethod
    def from_dict(cls, options: dict[str, str]) -> "FileOptions":
        """The options in a config."""
        known = [field.name for field in fields(cls)]
        for name in options:
            if name not in known:
                raise unknown_name("file option", name, known)
        return cls(**options)


@dataclass(frozen=True, kw_only=True)
class TableSpec:
    """The role of each column, and the rows to keep.

    Lists of columns take names, patterns such as `cost_*`, and comma-separated names.

    Attributes:
        labels: The label columns.
        domain: The column that names each row's domain. Without it, each file is a domain.
        features: The feature columns. By default, every column with no other role.
        ignore: Columns that are not features.
        categories: Columns to read as categories, whatever they look like.
        date: The column that orders rows in time. By default, the table's date column.
        date_parts: What a date feature becomes.
        instance: For a long table, the columns whose values make rows one instance.
        item: For a long table, the column that names the items of an instance.
        where: Conditions that every kept row meets, such as `product=101`.
        drop_incomplete: Leave out, with a note, instances that lack a value, instead of refusing.
        min_instances: Leave out, with a note, domains smaller than this.
        file: How the files are written.
    """

    labels: tuple[str, ...]
    domain: str | None = None
    features: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    categories: tuple[str, ...] = ()
    date: str | None = None
    date_parts: tuple[str, ...] = DATE_PARTS
    instance: tuple[str, ...] = ()
    item: str | None = None
    where: tuple[str, ...] = ()
    drop_incomplete: bool = False
    min_instances: int | None = None
    file: FileOptions = FileOptions()

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            if field.type == tuple[str, ...]:
                listed = field.default if value is None and field.name != "labels" else value
                object.__setattr__(self, field.name, as_texts(listed, field.name))
            elif field.type == str | None and not isinstance(value, str | None):
                raise InputError(f"{field.name} must be one column's name, not {value!r}.")
        if self.min_instances is not None:
            check_count(self.min_instances, "min_instances", minimum=0)
        if not self.labels:
            raise InputError("Name at least one label column with --labels.")
        if self.item and not self.instance:
            raise InputError("--item needs --instance: the column that groups the items' rows.")
        for part in self.date_parts:
            if part not in DATE_PARTS:
                raise unknown_name("date part", part, DATE_PARTS)

    @classmethod
    def from_dict(cls, options: dict[str, Any], file_options: dict[str, str] | None) -> "TableSpec":
        """The options that a function took as keywords."""
        known = [field.name for field in fields(cls) if field.name != "file"]
        for name, value in options.items():
            if name in vars(FileOptions()):
                raise InputError(f"Give {name} as file_options={{{name!r}: {value!r}}}.")
            if name not in known:
                raise unknown_name("table option", name, known)
        return cls(**options, file=FileOptions.from_dict(file_options or {}))


def as_texts(value: object, name: str) -> tuple[str, ...]:
    """One text, several or None, as a tuple."""
    if value is None:
        return ()
    several = isinstance(value, Iterable) and not isinstance(value, str | Mapping)
    texts: tuple[Any, ...] = tuple(value) if several else (value,)  # type: ignore[arg-type]
    if not all(isinstance(text, str) for text in texts):
        example = "product=101" if name == "where" else "demand"
        raise InputError(
            f"{name} must be text such as {example!r}, or a list of it, not {value!r}."
        )
    return texts
