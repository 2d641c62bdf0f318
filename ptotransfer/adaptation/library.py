"""`SourceLibrary`: the sources trained once, and a model for any target from them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ptotransfer.adaptation import day_zero
from ptotransfer.adaptation.array_library import ArrayLibrary, ArrayModel
from ptotransfer.adaptation.bundle import Bundle, read_recent
from ptotransfer.adaptation.preparation import check_solvable, labeled_part
from ptotransfer.adaptation.report import Report
from ptotransfer.adaptation.settings import LibrarySettings
from ptotransfer.adaptation.table_library import TableLibrary, screened
from ptotransfer.errors import InputError, option
from ptotransfer.problems.base import DecisionProblem
from ptotransfer.reporting.decisions import decision_table
from ptotransfer.tables.attributes import read_attributes
from ptotransfer.tables.names import listing
from ptotransfer.tables.new_rows import read_history, read_new_rows
from ptotransfer.tables.reading import read_table
from ptotransfer.tables.screening import screen_sources
from ptotransfer.tables.spec import FileOptions, TableSpec
from ptotransfer.tables.zeros import unreported


@dataclass(frozen=True, eq=False)
class TableModel:
    """A target's model that reads DataFrames and files by their columns' names.

    Attributes:
        bundle: The model as a bundle, which can be saved.
        source_weights: Each source's share in it, largest first, summing to 1.
        report: The strategies, their costs and the verdict.
    """

    bundle: Bundle
    source_weights: dict[str, float]
    report: Report

    def predict(self, features: Any, *, history: Any = None) -> pd.DataFrame:
        """The rows' keys, and the labels that their decisions are made on."""
        contents, options = self.bundle.contents, FileOptions()
        recent = None if history is None else read_recent(contents, history, options)
        new = read_new_rows(features, contents.encoding, targets=self.bundle.targets)
        new.table.warn()
        values = new.in_file_order(contents.decide(new.table, history=recent).predictions)
        labels = contents.encoding.layout.labels
        return decision_table(new.keys, values, contents.problem, labels, stem="prediction")

    def decide(self, features: Any = None, **options: Any) -> pd.DataFrame:
        """The rows' keys and their decisions. The options are those of `Bundle.predict`."""
        return self.bundle.predict(features, **options)


class SourceLibrary:
    """Does the work that needs no target, once. :meth:`adapt` then gives any target its model.

    Args:
        sources: Datasets by name: `Instances`, ``(features, labels)`` pairs, data modules or
            loaders. With ``labels=``, tables instead: one DataFrame or file with a ``domain``
            column, or one for each name.
        problem: Gives decisions and their cost.
        learner: ``"linear"``, ``"boosted"``, ``"network"``, a ``torch.nn.Module`` or a scikit-learn
            regressor, which is copied and never changed. ``"auto"`` may improve between releases:
            it is a forecaster for dated tables, a network for images, and otherwise linear.
        scale_labels: Divide each domain's labels by their mean while training, so that a large
            source can teach a small target.
        by: The ranking rule.
        lead_time: For dated tables, how many periods ahead a decision is made.
        seed: Fixes the folds where there are no dates, and every sample.
        progress: Whether long work shows a bar on standard error.
        **table_options: The roles of a table's columns, as for :func:`transfer`.

    Examples:
        >>> from ptotransfer import Newsvendor
        >>> x = np.linspace(0, 1, 40)[:, None]
        >>> sources = {"up": (x, 10 + 10 * x), "down": (x, 20 - 10 * x)}
        >>> library = SourceLibrary(sources, Newsvendor(4, 1))
        >>> model = library.adapt((x[::5], 10 + 10 * x[::5]))
        >>> model.source_weights, model.decide([[0.5]]).round()
        ({'up': 1.0}, array([[15.]]))
    """

    def __init__(
        self,
        sources: Any,
        problem: DecisionProblem,
        learner: Any = "auto",
        *,
        scale_labels: bool = False,
        by: Any = "auto",
        lead_time: int = 1,
        seed: int = 0,
        progress: bool = False,
        **table_options: Any,
    ) -> None:
        settings = LibrarySettings(
            problem=problem,
            learner=learner,
            scale_labels=scale_labels,
            by=by,
            lead_time=lead_time,
            seed=seed,
            progress=progress,
        )
        self._library: ArrayLibrary | TableLibrary
        if not table_options and not holds_tables(sources):
            self._library = ArrayLibrary(sources, settings)
            return
        file_options = table_options.pop("file_options", None)
        self._spec = TableSpec.from_dict({"labels": (), **table_options}, file_options)
        table = read_table(sources, self._spec, allow_single=True)
        table.warn()
        check_solvable(table, problem, scale_labels=scale_labels)
        table = labeled_part(table)[0]
        learnt, self._notes = screen_sources(table)
        self._table, self._scale_labels = table.take(learnt), scale_labels
        self._library = TableLibrary(self._table, (), settings)

    def __repr__(self) -> str:
        sources = self._library.sources
        return f"SourceLibrary({len(sources):,} sources, {sources.problem!r})"

    def adapt(
        self,
        target: Any = None,
        *,
        name: str | None = None,
        like: Any = None,
        level: float | None = None,
        attributes: Any = None,
    ) -> ArrayModel | TableModel:
        """The target's model, with ``predict``, ``decide``, ``source_weights`` and ``report``.

        The library is unchanged, and serves the next target. Four or more rows choose among the
        strategies. Fewer, or none, rest on what the other arguments say.

        Args:
            target: Its labelled rows, in the form of the sources'.
            name: What to call it. By default, its name in a table's domain column, or "target".
            like: Sources that it is thought to resemble.
            level: A rough mean of its labels.
            attributes: For tables, a DataFrame or a file with one row for each domain.
        """
        library, like = self._library, day_zero.as_names(like)
        if isinstance(library, ArrayLibrary):
            if attributes is not None:
                raise InputError(
                    "Only a library of tables reads attributes.", argument="attributes"
                )
            return library.adapt(target, name or "target", day_zero.Hints(like, level))
        own = self._table.take(np.zeros(0, int))
        if target is not None:
            own = read_history(target, library.encoding, others=True, file=self._spec.file)
            own.warn(
                [*own.notes, *unreported(own.layout, own.domain.values, own.dates, own.labels)]
            )
            check_solvable(own, library.settings.problem)
        name, own = self._name(own.domains, name), own.chronological()
        liked = self._table.find_domains(like, "source")
        hints = day_zero.Hints(liked, level, columns=own.layout.domain_columns)
        notes: tuple[str, ...] = ()
        if attributes is not None:
            found = read_attributes(
                attributes, own.layout, [*library.sources.rows, name], file=self._spec.file
            )
            hints, notes = replace(hints, attributes=found.vectors), found.notes
        keep, said = screened(own, self._table, hints, name, self._scale_labels)
        own = own.take(keep)
        model, report = library.adapt(name, own, hints.prior(library.sources, name, len(own)))
        report = replace(report, notes=(*said, *self._notes, *notes, *report.notes))
        return TableModel(library.bundle({name: model}), report.source_weights, report)

    def _name(self, domains: Sequence[str], given: str | None) -> str:
        if len(domains) > 1:
            raise InputError(
                f"The target holds several domains: {listing(domains)}.",
                argument="target",
                remedy="Adapt to one at a time, or give them all to transfer.",
            )
        named = self._table.layout.domain is not None and domains
        name = str(given) if given is not None else domains[0] if named else "target"
        if name in self._library.sources.rows:
            raise InputError(
                f"The target, {name!r}, is one of the sources, so no check on it would be fair.",
                argument="target",
                remedy=f"Build the library without it, or give another {option('name')}.",
            )
        return name


def holds_tables(sources: Any) -> bool:
    """Whether these are DataFrames or files, whose labels have to be named, and not arrays."""
    parts = sources.values() if isinstance(sources, Mapping) else [sources]
    return any(
        isinstance(part, pd.DataFrame)
        or (isinstance(part, str | Path) and Path(part).suffix != ".npz")
        for part in parts
    )
