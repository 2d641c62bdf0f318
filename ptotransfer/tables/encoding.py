"""One encoding of a table's columns, fitted on training rows and shared by every domain."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, get_args

import numpy as np
from numpy.typing import DTypeLike

from ptotransfer.errors import InputError, option
from ptotransfer.files import check_format, plain
from ptotransfer.instances import Instances
from ptotransfer.tables.dates import weekday
from ptotransfer.tables.encoders import Encoder, fit_encoder
from ptotransfer.tables.limits import MAX_ENCODED_VALUES
from ptotransfer.tables.names import column_key, quoted
from ptotransfer.tables.table import Column, Layout, Table, restored

FORMAT = 2
_ENCODERS = {encoder.kind: encoder for encoder in get_args(Encoder)}


@dataclass(frozen=True)
class Encoding:
    """Turns rows into features of shape (n, width), or (n, items, width) for a long table.

    Attributes:
        layout: The columns' roles, so that later files are read the same way.
        encoders: One for each feature column that varies in the training rows, ordered by name.
        constant: The feature columns that do not vary there, and are not used.
    """

    layout: Layout
    encoders: tuple[Encoder, ...]
    constant: tuple[str, ...] = ()

    @classmethod
    def fit(cls, training: Table) -> "Encoding":
        """Measure means, spreads and categories on these rows, and on nothing else."""
        if not len(training):
            raise InputError("There are no training rows to fit the encoding on.")
        fitted = {c.name: fit_encoder(c, _date_parts(c, training)) for c in training.columns}
        constant = tuple(name for name, encoder in fitted.items() if encoder is None)
        return cls(training.layout, tuple(filter(None, fitted.values())), constant)

    @property
    def inputs(self) -> tuple[str, ...]:
        """The name of each feature along the last axis. With no column to use, it is one zero."""
        return tuple(name for encoder in self.encoders for name in encoder.inputs) or ("zero",)

    @property
    def width(self) -> int:
        """The length of the last axis."""
        return len(self.inputs)

    @property
    def spans(self) -> dict[str, slice]:
        """Where each column lies along the last axis."""
        spans, start = {}, 0
        for encoder in self.encoders:
            spans[encoder.column] = slice(start, start := start + len(encoder.inputs))
        return spans

    def describe(self) -> dict[str, str]:
        """How each feature column is used."""
        used = {encoder.column: encoder.description for encoder in self.encoders}
        return used | dict.fromkeys(self.constant, "constant, so not used")

    def features(self, table: Table, *, dtype: DTypeLike = np.float64) -> np.ndarray:
        """The encoded features of a table with the same columns, matched by name."""
        self.check_fits(table)
        features = np.zeros((*table.lines.shape, self.width), dtype=dtype)
        columns = {column_key(column.name): column for column in table.columns}
        for encoder, span in zip(self.encoders, self.spans.values(), strict=True):
            column = columns.get(column_key(encoder.column))
            if column is None or column.kind != encoder.kind:
                fault = f"The table has no {encoder.kind} column {quoted(encoder.column)}."
                raise InputError(fault)
            features[..., span] = encoder.encode(column)
        return features

    def instances(
        self, table: Table, *, label_scale: float | np.ndarray = 1.0, dtype: DTypeLike = np.float64
    ) -> Instances:
        """The table as `Instances`, with its labels, if it has them, divided by `label_scale`."""
        labels = (table.labels / label_scale).astype(dtype) if table.labeled else None
        context = {name: values.astype(dtype) for name, values in table.context.items()}
        return Instances(self.features(table, dtype=dtype), labels, context=context or None)

    def check_fits(self, table: Table) -> None:
        """Refuse a table whose encoded features would be past the limit, or past the memory."""
        values = table.lines.size * self.width
        obstacle = f"the limit is {MAX_ENCODED_VALUES:,}"
        if values <= MAX_ENCODED_VALUES:
            try:
                np.empty(values)  # Asks for the memory without touching it.
                return
            except MemoryError:
                obstacle = "that much memory is not free"
        remedy = f"Keep fewer rows with {option('where')}"
        if widest := max(self.encoders, key=lambda encoder: len(encoder.inputs), default=None):
            remedy += f", or pass {option('ignore', widest.column)}"
            remedy += f", which makes {len(widest.inputs):,} of each row's"
        raise InputError(
            f"The encoded table would hold {values:,} numbers ({8e-9 * values:.2g} GB), and "
            f"{obstacle}.",
            remedy=f"{remedy}.",
        )

    def to_dict(self) -> dict[str, Any]:
        """Plain data for JSON."""
        encoders = [{"kind": encoder.kind, **asdict(encoder)} for encoder in self.encoders]
        return {"format": FORMAT, **plain(self), "encoders": plain(encoders)}

    @classmethod
    def from_dict(cls, data: object, what: str = "The encoding") -> "Encoding":
        """Undo `to_dict`, and refuse anything else."""
        stored = data if isinstance(data, Mapping) else {}
        check_format(stored.get("format"), FORMAT, what)
        try:
            encoders = [restored(_ENCODERS[each["kind"]], each) for each in stored["encoders"]]
            if len({column_key(encoder.column) for encoder in encoders}) < len(encoders):
                raise ValueError("a column is encoded twice")
            layout = stored["layout"]
            if stored["format"] == 1:  # It had one domain column, and knew nothing of time.
                columns = [] if layout["domain"] is None else [layout["domain"]]
                defaults = plain(Layout(labels=("label",), label_shape=(1,)))
                layout = {**defaults, **layout, "domain_columns": columns}
            constant = restored(tuple[str, ...], stored["constant"])
            return cls(restored(Layout, layout), tuple(encoders), constant)
        except (KeyError, TypeError, ValueError, OverflowError) as error:
            raise InputError(f"{what} is damaged ({type(error).__name__}: {error}).") from error


def _date_parts(column: Column, training: Table) -> tuple[str, ...]:
    """Exports often hold the weekday beside the date, and it should not count twice."""
    for other in training.columns if column.kind == "date" else ():
        if other.kind == "category" and len(other.levels) <= 7:
            seen = np.zeros((7, 7), dtype=bool)
            seen[other.values, weekday(column.values)] = True
            if seen.sum() >= 5 and seen.sum(axis=0).max() == seen.sum(axis=1).max() == 1:
                return tuple(part for part in training.layout.date_parts if part != "weekday")
    return training.layout.date_parts
