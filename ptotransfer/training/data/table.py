"""A data module over a user's table."""

import inspect
from dataclasses import fields
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ptotransfer.datasets.sampling import random_stream
from ptotransfer.errors import InputError, check_number
from ptotransfer.instances import Instances
from ptotransfer.tables.encoding import Encoding
from ptotransfer.tables.formats import files_at
from ptotransfer.tables.names import listing
from ptotransfer.tables.reading import read_table
from ptotransfer.tables.spec import TableSpec
from ptotransfer.tables.table import Table
from ptotransfer.training.data.base import SPLITS, Split, SplitDataModule

_LEFT_OUT_IF_UNSET = ("context", "wide", "fill_missing", "clip_negative", "spacing")
"""Arguments that a spec omits at their defaults, so that the keys of stored results hold."""


class TableDataModule(SplitDataModule):
    """Some domains of a DataFrame or a table file, read as the `rank` command reads it.

    Every domain is split alike: its latest dates are the test and those before them the validation,
    or seeded random rows where there are no dates. The encoding is fitted on the training rows of
    *all* domains, so modules that differ only in `select` and `as_target` share it exactly.

    Features are ``(n, width)`` and labels ``(n, label columns)``; in a long table, they are
    ``(n, items, width)`` and ``(n, items)``.

    Args:
        files: One table with a domain column, or one file for each domain. A table is a DataFrame,
            or a CSV, TSV, Parquet, Excel or NPZ file.
        labels: The label columns.
        domain: The column that names each row's domain, or several, as in "store,product".
        select: The domains to serve, all by default. Quote a name such as "007" in YAML.
        as_target: Serve the training rows as validation rows too, where the distance callback
            looks. A new store's four weeks then all count, but for its test rows.
        val: The share of each domain held out for validation.
        test: The share of each domain held out for the test.
        scale_labels: Divide each domain's labels by their mean over its training rows. A problem
            whose decisions depend on the unit is still solved and scored in the table's units.
        features: The feature columns. By default, every column with no other role.
        ignore: Columns that are not features.
        categories: Columns whose numbers are names.
        context: Columns that give the problem's argument of the same name for each row; or write
            "underage=margin".
        date: The column that orders rows in time. By default, the table's date column.
        date_parts: What a date becomes, of "weekday", "season" and "hour".
        instance: For a long table, the columns whose values make rows one instance.
        item: For a long table, the column that names the items of an instance.
        where: Conditions on the rows to keep, such as "product=101".
        wide: The labels stand in one column for each date.
        fill_missing: The label of a period for which a domain has no row, such as 0.
        clip_negative: Count negative labels as 0.
        spacing: What one row covers, such as "day". By default, what the dates show.
        drop_incomplete: Leave out instances that lack a value, instead of refusing them.
        min_instances: Leave out domains smaller than this.
        file_options: Any of `encoding`, `decimal`, `date_format`, `timezone` and `sheet`.
        batch_size: Instances in a batch.
        seed: Seed of the shuffling, and of the split where there are no dates.
    """

    def __init__(
        self,
        files: str | Path | list[str | Path] | pd.DataFrame,
        *,
        labels: str | list[str],
        domain: str | list[str] | None = None,
        select: str | int | list[str | int] | None = None,
        as_target: bool = False,
        val: float = 0.15,
        test: float = 0.15,
        scale_labels: bool = False,
        features: list[str] | None = None,
        ignore: list[str] | None = None,
        categories: list[str] | None = None,
        context: str | list[str] | None = None,
        date: str | None = None,
        date_parts: list[str] | None = None,
        instance: str | list[str] | None = None,
        item: str | None = None,
        where: str | list[str] | None = None,
        wide: bool = False,
        fill_missing: float | None = None,
        clip_negative: bool = False,
        spacing: str | None = None,
        drop_incomplete: bool = False,
        min_instances: int | None = None,
        file_options: dict[str, str] | None = None,
        batch_size: int = 32,
        seed: int = 0,
    ) -> None:
        super().__init__(batch_size=batch_size, seed=seed)
        if check_number(val, "val") + check_number(test, "test") >= 1:
            raise InputError(f"val={val} and test={test} leave no rows to train on. Lower them.")
        self.files, self.labels, self.domain = files, labels, domain
        self.select, self.as_target = select, as_target
        self.val, self.test, self.scale_labels = val, test, scale_labels
        self.features, self.ignore, self.categories = features, ignore, categories
        self.date, self.date_parts = date, date_parts
        self.instance, self.item, self.where = instance, item, where
        self.drop_incomplete, self.min_instances = drop_incomplete, min_instances
        self.context, self.wide, self.spacing = context, wide, spacing
        self.fill_missing, self.clip_negative = fill_missing, clip_negative
        self.file_options = file_options
        roles = {field.name: vars(self).get(field.name) for field in fields(TableSpec)}
        given = {name: value for name, value in roles.items() if value is not None}
        self._spec = TableSpec.from_dict(given, file_options)

    def init_args(self) -> dict[str, Any]:
        """Return the constructor's arguments, for a spec."""
        parameters = inspect.signature(type(self)).parameters
        return {
            name: getattr(self, name)
            for name, each in parameters.items()
            if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
            and (name not in _LEFT_OUT_IF_UNSET or getattr(self, name) is not each.default)
        }

    @property
    def description(self) -> str:
        """The files and the domains."""
        if isinstance(self.files, pd.DataFrame):
            rows = "rows of a DataFrame"
        else:
            rows = f"rows of {listing([Path(file).name for file in _as_list(self.files)])}"
        if self.select is None:
            return rows
        return f"{rows}, {'/'.join(self._spec.domain) or 'domain'} {listing(_as_list(self.select))}"

    @cached_property
    def encoding(self) -> Encoding:
        """What turns columns into features. Its `width` is a model's number of inputs."""
        return Encoding.fit(self._table.take(self._splits == SPLITS.index("train")))

    @cached_property
    def label_scales(self) -> dict[str, float]:
        """What each domain's labels were divided by. Multiply orders by it for the file's units."""
        training = self._table.take(self._splits == SPLITS.index("train")).by_domain()
        return {name: t.label_scale() if self.scale_labels else 1.0 for name, t in training.items()}

    def build_split(self, split: Split) -> Instances | None:
        """Encode the chosen domains' rows of one split, in file order."""
        part = self._part(split)
        if not len(part):
            return None
        if not part.labeled and not np.isnan(part.labels).all():
            unlabeled = [name for name, each in part.by_domain().items() if not each.labeled]
            raise InputError(f"{listing(unlabeled)} has no labels. Leave it out of select.")
        return self.encoding.instances(part, label_scale=self.label_scale(split), dtype=np.float32)

    def row_keys(self, split: Split) -> dict[str, np.ndarray]:
        """Return each row's domain, date and item, as far as it has them, and its line."""
        part = self._part(split)
        layout, lines = part.layout, part.lines
        keys = {layout.domain or "domain": np.array(part.domain.levels)[part.domain.values]}
        if layout.date and part.dates is not None:
            keys[layout.date] = part.dates
        if layout.item:
            keys[layout.item] = np.broadcast_to(layout.items, lines.shape)
        return {**keys, "line": lines}

    def row_numbers(self, split: Split) -> np.ndarray:
        """Return the line of its file, or the row of its DataFrame, where each instance starts."""
        lines = self._part(split).lines
        return np.asarray(lines.reshape(len(lines), -1).min(axis=1))

    def label_scale(self, split: Split) -> np.ndarray:
        """Return each row's entry of `label_scales`, shaped to multiply its labels."""
        part = self._part(split)
        scales = np.array([self.label_scales.get(name, 1.0) for name in part.domain.levels])
        return scales[part.domain.values].reshape(-1, *[1] * (part.labels.ndim - 1))

    def state_dict(self) -> dict[str, Any]:
        """Keep the encoding and the labels' scales with the weights, since the file may grow."""
        return {"encoding": self.encoding.to_dict(), "label_scales": self.label_scales}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Encode rows as they were when a checkpoint was written."""
        encoding = Encoding.from_dict(state_dict.get("encoding"), "The checkpoint's encoding")
        if encoding != vars(self).get("encoding"):
            self.encoding = encoding
            self._built.clear()

    def _part(self, split: Split) -> Table:
        table, wanted = self._table, self._splits == SPLITS.index(split)
        if self.as_target and split == "val":
            wanted |= self._splits == SPLITS.index("train")
        rows = table.rows(
            None if self.select is None else table.find_domains(_as_list(self.select))
        )
        return table.take(rows[wanted[rows]])

    @cached_property
    def _table(self) -> Table:
        if isinstance(self.files, pd.DataFrame):
            return _read(self.files, self._spec)
        files = tuple(str(file) for each in _as_list(self.files) for file in files_at(Path(each)))
        stats = [Path(file).stat() for file in files if Path(file).exists()]
        return _read_once(
            files, self._spec, tuple((s.st_ino, s.st_mtime_ns, s.st_size) for s in stats)
        )

    @cached_property
    def _splits(self) -> np.ndarray:
        """Each instance's index into `SPLITS`. Instances of one date are never parted."""
        table = self._table
        splits = np.empty(len(table), dtype=np.int8)
        for name, rows in table.rows_by_domain().items():
            if table.dates is None:
                ranks = random_stream(self.seed, "hold out", name).permutation(len(rows))
            else:
                ranks = np.unique(table.dates[rows], return_inverse=True)[1]
            count = ranks.max() + 1
            val, test = (
                max(1, round(share * count)) if share else 0 for share in (self.val, self.test)
            )
            splits[rows] = np.digitize(ranks, np.maximum(1, [count - val - test, count - test]))
        return splits


def _as_list(names: object) -> list[str]:
    return [str(name) for name in (names if isinstance(names, list | tuple) else [names])]


@lru_cache(maxsize=1)
def _read_once(files: tuple[str, ...], spec: TableSpec, versions: object) -> Table:
    """A source and its targets usually name one file, which is then read and warned of once."""
    return _read(files, spec)


def _read(data: tuple[str, ...] | pd.DataFrame, spec: TableSpec) -> Table:
    table = read_table(data, spec)
    table.warn()
    return table
