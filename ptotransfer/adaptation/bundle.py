"""Trained models with all that they need to decide for new rows."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from torch import nn

from ptotransfer.adaptation import bundle_file
from ptotransfer.adaptation.bundled import BundleContents, BundledTarget
from ptotransfer.adaptation.forecasting import Series, check_lead_time
from ptotransfer.adaptation.strategies import TargetModel
from ptotransfer.errors import InputError, option
from ptotransfer.files import refuse_overwrite
from ptotransfer.learners.linear import LinearLearner
from ptotransfer.learners.linear.form import LinearForm
from ptotransfer.problems.base import DecisionProblem, check_is_problem
from ptotransfer.reporting.decisions import decision_table
from ptotransfer.tables.dates import day
from ptotransfer.tables.encoding import Encoding
from ptotransfer.tables.labels import check_labels
from ptotransfer.tables.names import listing
from ptotransfer.tables.new_rows import calendar_rows, read_history, read_new_rows
from ptotransfer.tables.spec import FileOptions, as_texts
from ptotransfer.tables.table import Table
from ptotransfer.tables.zeros import unreported

_SLIP, _ROWS_TO_JUDGE_BY = 3, 7


@dataclass(frozen=True, eq=False, kw_only=True)
class Bundle:
    """Models for one or more targets, their problem and their encoding. :func:`transfer` makes one.

    Whichever learner decides, a bundle also holds each target's linear model. The attributes
    describe that of the first target.

    Attributes:
        target: The first domain that it decides for.
        strategy: How that target's decisions are made.
        sources: The share that each source had in its linear model.
        problem: Turns predictions into decisions.
        encoding: Turns a file's columns into features.
        form: Turns features and coefficients into predictions.
        coefficients: Shape ``(groups, inputs + 1)``, with the intercept last.
        label_scale: Brings predictions back to the user's units.
        contents: Every model in it. Their form may change between releases.
    """

    target: str
    strategy: str
    sources: dict[str, float]
    problem: DecisionProblem
    encoding: Encoding = field(repr=False)
    form: LinearForm = field(repr=False)
    coefficients: np.ndarray = field(repr=False)
    label_scale: float = field(repr=False)
    contents: BundleContents = field(default=None, repr=False)  # type: ignore[assignment]

    def __post_init__(self) -> None:
        """Make the contents agree with the other attributes, which a caller may have set."""
        shared: dict[str, Any] = {
            "problem": self.problem,
            "encoding": self.encoding,
            "form": self.form,
        }
        contents = self.contents or BundleContents(**shared, targets={})
        learner, given = LinearLearner(self.problem, self.form), contents.targets.get(self.target)
        spread = given.linear.spread if given else None
        linear = TargetModel(learner, self.coefficients, self.label_scale, self.sources, spread)
        first = replace(given, linear=linear) if given else BundledTarget(self.strategy, linear)
        targets = {**contents.targets, self.target: first}
        if contents.forecaster is not None:
            shared["forecaster"] = replace(contents.forecaster, problem=self.problem)
        object.__setattr__(self, "contents", replace(contents, **shared, targets=targets))

    @property
    def targets(self) -> tuple[str, ...]:
        """Every domain that it decides for."""
        return tuple(self.contents.targets)

    def predict(
        self,
        file: Any = None,
        *,
        history: Any = None,
        periods: int | None = None,
        lead_time: int | None = None,
        explain: bool = False,
        where: str | Sequence[str] = (),
        **file_options: Any,
    ) -> pd.DataFrame:
        """The decisions for some rows, in their order and beside their own keys.

        Args:
            file: A DataFrame or a file with the feature columns, in any order. Labels are not read.
            history: A DataFrame or a file of labelled rows that came in since training.
            periods: In place of ``file``, decide for so many periods after each target's last row.
            lead_time: A row's decision sees the history of so many periods earlier, and none
                later. By default, as in training.
            explain: Add the ``expected`` labels, and the ``low`` and ``high`` end of an 80% range.
            where: Conditions on the rows to keep, such as ``"date>=2024-03-01"``.
            **file_options: ``encoding``, ``decimal``, ``date_format`` or ``sheet``.
        """
        if (file is None) == (periods is None):
            raise InputError(f"Give either the rows to decide for, or {option('periods')}.")
        options, contents = FileOptions.from_dict(file_options), self.contents
        if lead_time is not None:
            check_lead_time(lead_time)
            contents = replace(contents, lead_time=lead_time)
        recent = None if history is None else read_recent(contents, history, options)
        seen = {name: target.seen for name, target in contents.targets.items()}
        conditions = as_texts(where, "where")
        if periods is None:
            new = read_new_rows(
                file, self.encoding, targets=self.targets, where=conditions, file=options, seen=seen
            )
        else:
            last = _last_dates(contents, recent)
            new = calendar_rows(self.encoding, last, periods, where=conditions, seen=seen)
        decided = contents.decide(new.table, history=recent)
        new.table.warn()
        labels = self.encoding.layout.labels
        frame = decision_table(new.keys, new.in_file_order(decided.decisions), self.problem, labels)
        for stem in ("expected", "low", "high") if explain else ():
            if (values := getattr(decided, stem)) is not None:
                frame = decision_table(
                    frame, new.in_file_order(values), self.problem, labels, stem=stem
                )
        return frame

    def save(self, path: str | Path, *, overwrite: bool = False) -> None:
        """Write the file whole, or not at all."""
        refuse_overwrite(path, overwrite)
        bundle_file.write(path, self.contents)

    @classmethod
    def load(
        cls,
        path: str | Path,
        problem: DecisionProblem | None = None,
        *,
        learner: nn.Module | None = None,
    ) -> Self:
        """Read a bundle. Nothing in the file is imported or run, whoever wrote it.

        Args:
            path: The file.
            problem: The problem that it was trained for, needed only if that class is your own.
            learner: The module that it was trained with, if that was your own. It is copied.
        """
        if problem is not None:
            check_is_problem(problem)
        return cls(**_attributes(bundle_file.read(Path(path), problem, learner)))


def bundle_of(contents: BundleContents) -> Bundle:
    """The bundle whose attributes describe the first of these targets."""
    return Bundle(**_attributes(contents))


def read_recent(contents: BundleContents, history: Any, options: FileOptions) -> Table | None:
    """The targets' labelled rows in a history, with warnings. Before any has opened, None."""
    known = {n: each.known for n, each in contents.targets.items() if each.known is not None}
    if not known:
        raise _undated("history", "Run transfer again, on a table with one row for each date.")
    since = min(each.until for each in contents.targets.values() if each.until is not None)
    try:
        table = read_history(
            history, contents.encoding, targets=[*known], file=options, since=since
        )
    except InputError as error:
        if error.argument != "history" or any(map(len, known.values())):
            raise
        warnings.warn(f"{error} The decisions rest on the bundle alone.", stacklevel=3)
        return None
    check_labels(table, contents.problem, trained=True)
    table = _each_date_once(table)
    notes, owns = [*table.notes], table.by_domain()
    if undated := [name for name in contents.targets if name not in known]:
        notes.append(
            f"The history of {listing(undated)} is not used, since training had several rows for "
            "one date."
        )
    if absent := [name for name in known if name not in owns]:
        notes.append(f"The history has no labelled row of {listing(absent)}.")
    usable = {name: contents.targets[name].usable(own) for name, own in owns.items()}
    if early := [name for name in owns if not known[name] and len(usable[name]) < len(owns[name])]:
        notes.append(
            f"The history of {listing(early)} begins with labels of 0. That is taken as the time "
            "before opening, and left out."
        )
    for name, own in usable.items():
        notes += _suspects(own, known[name].labels)
    whole = [
        known[n].extended(Series.of(own, contents.encoding))
        for n, own in usable.items()
        if len(own)
    ]
    if whole:
        domains = np.repeat(np.arange(len(whole)), [len(each) for each in whole])
        dates = np.concatenate([each.dates for each in whole])
        notes += unreported(table.layout, domains, dates, np.concatenate([s.labels for s in whole]))
    table.warn(notes)
    return table


def _each_date_once(history: Table) -> Table:
    """The history less its repeats, as of files that overlap. Rows that disagree are refused."""
    assert history.dates is not None
    keys = np.column_stack([history.domain.values, history.dates.astype(np.int64)])
    _, firsts, groups = np.unique(keys, axis=0, return_index=True, return_inverse=True)
    first = firsts[groups.ravel()]
    if (differs := (history.labels != history.labels[first]).any(axis=1)).any():
        row = int(differs.argmax())
        whose = history.layout.describe_domain(history.domain.levels[history.domain.values[row]])
        raise InputError(
            f"{whose} has other labels for {day(history.dates[row])} than at "
            f"{history.locate(int(first[row]))}.",
            argument="history",
            place=history.locate(row),
            remedy="Give one row for each date: remove the wrong one, or add them up.",
        )
    return history.take(np.sort(firsts))


def _suspects(history: Table, trained: np.ndarray) -> list[str]:
    """A warning if a fresh label dwarfs all of the target's in training, as a slip would."""
    if len(trained) < _ROWS_TO_JUDGE_BY or not trained.any():
        return []
    largest = np.abs(trained).max()
    far = (np.abs(history.labels) > _SLIP * largest).any(axis=1)
    if not far.any():
        return []
    first, more = (
        int(far.argmax()),
        f", as are {far.sum() - 1:,} more rows" if far.sum() > 1 else "",
    )
    return [
        f"{history.locate(first)}: {history.labels[first].max():.10g} is far above this target's "
        f"labels in training, which reach {largest:.6g}{more}. If it is a slip, correct it."
    ]


def _attributes(contents: BundleContents) -> dict[str, Any]:
    name, first = next(iter(contents.targets.items()))
    return {
        "target": name,
        "strategy": first.strategy,
        "sources": first.linear.sources,
        "problem": contents.problem,
        "encoding": contents.encoding,
        "form": contents.form,
        "coefficients": first.linear.model,
        "label_scale": first.linear.scale,
        "contents": contents,
    }


def _last_dates(contents: BundleContents, history: Table | None) -> dict[str, np.datetime64]:
    """The date of each target's last known row. For one that has none, the history's last."""
    last, owns = {}, {} if history is None else history.by_domain()
    for name, target in contents.targets.items():
        if target.until is None:
            raise _undated("periods", "Give a file of the rows to decide for.")
        last[name], own = target.until, owns.get(name, None if target.known else history)
        if own is not None and own.dates is not None:
            opened = name in owns and not target.known
            last[name] = own.dates.max() if opened else max(own.dates.max(), last[name])
    return last


def _undated(argument: str, remedy: str) -> InputError:
    return InputError(
        f"This bundle cannot take {option(argument)}: its rows were not one for each of evenly "
        "spaced dates, or release 0.1 wrote it.",
        argument=argument,
        remedy=remedy,
    )
