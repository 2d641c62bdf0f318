"""A deployed model's rows in time order, from a table or from arrays."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from ptotransfer.arrays import Names
from ptotransfer.distance.ground import shaped_like
from ptotransfer.distance.sample import Sample, has_labels
from ptotransfer.errors import InputError, option
from ptotransfer.instances import Instances
from ptotransfer.monitoring.regret_estimate import FEWEST_ROWS, ModelOutputs
from ptotransfer.tables.encoding import Encoding
from ptotransfer.tables.table import Table

MOST_INSTANCES = 500_000
_MOST_CHANNELS = 4
_ENOUGH_TIMES = 28
"""A reference does without the model's training rows if it has so many other dates."""

Decide = Callable[[np.ndarray, Tensor], ModelOutputs]
"""From some rows' numbers and features to the model's predictions and decisions for them."""


class FeatureColumn(NamedTuple):
    """Where one of the user's columns lies in the features: along ``axis``, at ``span``."""

    axis: int
    span: slice

    def of(self, features: Tensor) -> Tensor:
        """A view of its values, with its inputs along the last axis."""
        rows = features[:, None] if features.ndim == 1 else features
        return rows.movedim(self.axis, -1)[..., self.span]


@dataclass(frozen=True)
class Period:
    """Rows of one stretch of time, with the model that decides for them.

    Attributes:
        instances: The rows' features, context and masses.
        labels: In the user's units, and NaN throughout a row that has none.
        times: Each row's date, or its number where there are no dates.
        numbers: What ``decide`` knows each row by.
        decide: Runs the model.
        columns: Where each of the user's columns lies in the features.
        shown: For a table, whose features are encoded: its numeric columns as they were written.
        domains: For a table, what each row's domain is called, such as ``store '17'``.
        label_names: For arrays, the names of the labels' columns, if they have any.
        calendar: The columns that hold dates, which move on by themselves.
    """

    instances: Instances
    labels: Tensor
    times: np.ndarray
    numbers: np.ndarray
    decide: Decide
    columns: Mapping[str, FeatureColumn]
    shown: Mapping[str, np.ndarray] | None = None
    domains: pd.Categorical | None = None
    label_names: Names = ()
    calendar: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.times)

    @property
    def dated(self) -> bool:
        """Whether the times are dates."""
        return self.times.dtype.kind == "M"

    def take(self, rows: np.ndarray) -> Self:
        """The rows at these positions."""
        return replace(
            self,
            instances=self.instances.take(rows),
            labels=self.labels[rows],
            times=self.times[rows],
            numbers=self.numbers[rows],
            shown=self.shown and {name: values[rows] for name, values in self.shown.items()},
            domains=None if self.domains is None else self.domains[rows],
        )

    def in_order(self) -> Self:
        """The rows from earliest to latest."""
        ordered = (self.times[1:] >= self.times[:-1]).all()
        return self if ordered else self.take(np.argsort(self.times, kind="stable"))


def table_period(table: Table, encoding: Encoding, decide: Decide) -> Period:
    """The rows of a table that was read for ``encoding``."""
    _check_size(len(table))
    numbers = np.arange(len(table))
    instances = Instances(encoding.features(table), context=table.context or None)
    return Period(
        instances,
        torch.from_numpy(table.labels.astype(np.float64)),
        numbers if table.dates is None else table.dates,
        numbers,
        decide,
        {name: FeatureColumn(-1, span) for name, span in encoding.spans.items()},
        {column.name: column.values for column in table.columns if column.kind == "number"},
        pd.Categorical.from_codes(
            table.domain.values, pd.Index([*map(table.layout.describe_domain, table.domain.levels)])
        ),
        calendar=tuple(each.column for each in encoding.encoders if each.kind == "date"),
    ).in_order()


def array_period(sample: Sample, dates: Any, decide: Decide) -> Period:
    """Rows that are in time order, or that have ``dates``."""
    rows, labels = sample.instances, sample.labels
    _check_size(len(rows))
    numbers = np.arange(len(rows))
    return Period(
        replace(rows, labels=None, decisions=None),
        (torch.full((len(rows),), torch.nan) if labels is None else labels).double(),
        numbers if dates is None else _as_dates(dates, len(rows)),
        numbers,
        decide,
        _array_columns(rows),
        label_names=rows.columns.get("labels", sample.label_names),
    ).in_order()


def split_at(whole: Period, since: Any, trained: np.datetime64 | None) -> tuple[Period, Period]:
    """The rows before ``since``, which is a date or a row's number, and the rest.

    By default that is halfway through the times after training or, if those are few, the first.
    """
    times = np.unique(whole.times)
    fresh = times[times > trained] if whole.dated and trained is not None else times
    if since is not None:
        start = _as_time(since, whole.dated)
    elif not len(fresh):
        raise InputError(
            f"No row is later than {time_label(trained)}, the last that the model was trained on.",
            argument="data",
            remedy="Add the rows that came in since.",
        )
    else:
        few = len(fresh) < min(2 * _ENOUGH_TIMES, len(times))
        start = fresh[0 if few else len(fresh) // 2]
    later = whole.times >= start
    if later.all() or not later.any():
        raise InputError(
            f"{option('since', time_label(start))} leaves no "
            f"{'reference' if later.all() else 'later rows'}: the rows run from "
            f"{time_label(times[0])} to {time_label(times[-1])}.",
            argument="since",
            remedy="Choose a point between those.",
        )
    return whole.take(np.flatnonzero(~later)), whole.take(np.flatnonzero(later))


def comparable(
    reference: Period, later: Period, trained: np.datetime64 | None
) -> tuple[Period, Period, list[str]]:
    """Both periods cut to what can fairly be compared, and notes on what was left out.

    The reference keeps its labelled rows, less those of training if it can spare them. Both keep
    the domains that they share, since a large one that came or went would pass for a shift.
    """
    shaped_like(
        later.instances.features, reference.instances.features, "The features", "the reference's"
    )
    names = [sorted(side.instances.context or ()) for side in (reference, later)]
    if names[0] != names[1]:
        fault = f"The reference's context has {names[0]}, and that of the later rows {names[1]}."
        raise InputError(fault, argument="reference", remedy="Give both the same entries.")
    kept, notes = has_labels(reference.labels).numpy(), []
    if reference.dated and trained is not None and (seen := reference.times <= trained).any():
        if len(np.unique(reference.times[kept & ~seen])) >= _ENOUGH_TIMES:
            kept = kept & ~seen
        else:
            notes.append(
                f"The model was trained on the reference's rows up to {time_label(trained)}. Its "
                "regret there may be unlike that on new rows, so an alarm may be false, or missed."
            )
    if reference.domains is not None and later.domains is not None and kept.any():
        before, after = set(reference.domains[kept].unique()), set(later.domains.unique())
        if before.isdisjoint(after):
            notes.append("The reference and the later rows are of different domains.")
        elif before != after:
            notes.append(
                f"Left out {', '.join(sorted(before ^ after)[:8])}, since a domain needs labelled "
                "rows in the reference, and rows after it."
            )
            kept = kept & reference.domains.isin(after)
            later = later.take(np.flatnonzero(later.domains.isin(before)))
    if kept.sum() < FEWEST_ROWS:
        raise InputError(
            f"The reference has {kept.sum()} rows with labels, and needs {FEWEST_ROWS} or more.",
            argument="reference",
            remedy="Choose a period whose outcomes are known, and in which the model did well.",
        )
    return reference if kept.all() else reference.take(np.flatnonzero(kept)), later, notes


def time_label(time: Any) -> str | int:
    """A date as ISO text, with its time of day only if it has one; or a row's number.

    >>> time_label(np.datetime64("2024-06-01T00:00:00")), time_label(np.int64(7))
    ('2024-06-01', 7)
    """
    return str(time).removesuffix("T00:00:00") if isinstance(time, np.datetime64) else int(time)


def _as_time(since: Any, dated: bool) -> Any:
    try:
        return _as_dates([str(since)], 1)[0] if dated else int(str(since))
    except ValueError as error:
        wanted = "a date, such as 2024-06-01" if dated else "a row's number: there are no dates"
        raise InputError(f"{option('since', since)} is not {wanted}.", argument="since") from error


def _as_dates(dates: Any, count: int) -> np.ndarray:
    remedy = "Give one date for each row, such as 2024-06-01."
    try:
        stamps = pd.DatetimeIndex(pd.to_datetime(dates, format="ISO8601")).tz_localize(None)
    except (TypeError, ValueError) as error:
        raise InputError("dates are not all dates.", argument="dates", remedy=remedy) from error
    if len(stamps) != count or stamps.hasnans:
        fault = f"dates has {stamps.notna().sum():,} dates for {count:,} rows."
        raise InputError(fault, argument="dates", remedy=remedy)
    return stamps.to_numpy().astype("datetime64[s]")


def _array_columns(rows: Instances) -> dict[str, FeatureColumn]:
    """The last axis, but for images whose channels come first."""
    shape = rows.features.shape[1:] or (1,)
    axis = 1 if len(shape) == 3 and shape[0] <= _MOST_CHANNELS < shape[-1] else -1
    names = rows.columns.get("features") or [f"feature {k}" for k in range(shape[min(axis, 0)])]
    return {str(name): FeatureColumn(axis, slice(k, k + 1)) for k, name in enumerate(names)}


def _check_size(count: int) -> None:
    if count > MOST_INSTANCES:
        raise InputError(
            f"There are {count:,} instances, and the limit is {MOST_INSTANCES:,}.",
            remedy="Give a shorter stretch of time, or fewer targets.",
        )
