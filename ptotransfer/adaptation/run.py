"""`transfer`: from a table to one bundle for its targets, with the evidence for each."""

import re
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from ptotransfer.adaptation.day_zero import Hints, as_names, describing_options
from ptotransfer.adaptation.preparation import check_solvable, encoded, labeled_part
from ptotransfer.adaptation.report import Check, Report
from ptotransfer.adaptation.result import Transfer
from ptotransfer.adaptation.selection import FOLDS, assign_folds, held_out_costs
from ptotransfer.adaptation.settings import LibrarySettings
from ptotransfer.adaptation.sources import FEWEST_SOURCE_ROWS
from ptotransfer.adaptation.table_library import TableLibrary, screened
from ptotransfer.errors import InputError, option
from ptotransfer.problems.base import DecisionProblem
from ptotransfer.progress import track
from ptotransfer.tables.attributes import read_attributes
from ptotransfer.tables.names import domain_name, listing
from ptotransfer.tables.reading import read_table
from ptotransfer.tables.screening import opened_since, screen_sources
from ptotransfer.tables.spec import TableSpec
from ptotransfer.tables.table import Table

Names = str | int | Sequence[str | int] | None


def transfer(
    files: Any,
    *,
    target: Names = None,
    problem: DecisionProblem,
    labels: str | Sequence[str],
    domain: str | Sequence[str] | None = None,
    new_since: Any = None,
    learner: Any = "auto",
    scale_labels: bool = False,
    lead_time: int = 1,
    like: Names = None,
    level: float | None = None,
    attributes: Any = None,
    by: Any = "auto",
    seed: int = 0,
    progress: bool = False,
    file_options: dict[str, str] | None = None,
    **table_options: Any,
) -> Transfer:
    """Find the best way for each target to learn from a table's other domains, and train it.

    Print the result for the comparison. Its ``bundle`` has ``predict(rows)`` and ``save(path)``.
    A target that fails is named in the result's ``failures``, and the others go on.

    Args:
        files: A DataFrame or a file with a domain column, or one of either for each domain.
        target: The domain to decide for, or several. No target is a source.
        problem: Gives decisions and their cost.
        labels: The label columns.
        domain: The column, or columns, that name each row's domain.
        new_since: Also take as targets the domains whose rows begin on this date or later.
        learner: As for :class:`SourceLibrary`.
        scale_labels: Divide each domain's labels by their mean while training.
        lead_time: How many periods ahead an order is placed: with 1, it knows yesterday's sales.
        like: Sources that the targets are thought to resemble.
        level: A rough mean of the targets' labels.
        attributes: A DataFrame or a file with one row for each domain, such as its floor area.
        by: The ranking rule.
        seed: Fixes the folds where there are no dates, and every sample.
        progress: Whether long work shows a bar on standard error.
        file_options: Any of ``encoding``, ``decimal``, ``date_format`` and ``sheet``.
        **table_options: The command's other flags, such as ``where``, ``item`` or ``sold_out``.
    """
    settings = LibrarySettings(
        problem=problem,
        learner=learner,
        scale_labels=scale_labels,
        by=by,
        lead_time=lead_time,
        seed=seed,
        progress=progress,
    )
    spec = TableSpec.from_dict({"labels": labels, "domain": domain, **table_options}, file_options)
    table = read_table(files, spec, allow_single=True)
    table.warn()
    check_solvable(table, problem, scale_labels=scale_labels)
    liked = table.find_domains(as_names(like), "source")
    hints = Hints(liked, level, columns=table.layout.domain_columns)
    failures: dict[str, InputError] = {}
    names = _targets(
        table, as_names(target), new_since, bool(hints or attributes is not None), failures
    )
    if both := [name for name in hints.like if name in names]:
        fault = f"{option('like')} names {listing(both)}, and a target is not a source."
        raise InputError(fault, argument="like", remedy="Name a domain that has a history.")
    table, unlabeled = labeled_part(table)
    learnt, left_out = screen_sources(table, names)
    sources, notes = table.take(learnt), [*left_out]
    hints = replace(hints, like=sources.find_domains(as_names(like), "source"))
    if others := [name for name in unlabeled if name not in names]:
        notes.append(f"Left out as sources, since they have no labels: {listing(others, 20)}.")
    if attributes is not None:
        found = read_attributes(
            attributes, table.layout, [*sources.domains, *names], file=spec.file
        )
        hints, notes = replace(hints, attributes=found.vectors), [*notes, *found.notes]

    places, owns, said = table.rows_by_domain(), {}, {}
    for name in names:
        with _noting_failure(name, failures):
            own = places.get(name, np.zeros(0, int))
            keep, said[name] = screened(table.take(own), sources, hints, name, scale_labels)
            owns[name] = own[keep]
    _stop_unless_any(owns, failures)

    guessed = bool(hints) or min(map(len, owns.values())) < FOLDS
    whole = table.rows(sources.domains)
    if settings.name == "linear" and not guessed and not learnt[whole].all():
        # As in release 0.1. The targets' rows weigh the sources, so such a source counts little.
        padded = table.take(whole[~learnt[whole]]).domains
        learnt[whole] = True
        notes[: len(left_out)] = [
            f"{option('learner', 'linear')} counts the zeros of {listing(padded)} from before they "
            "opened as demand. To leave them out, remove those rows, or use the default learner."
        ]
    training = table.take(np.sort(np.concatenate([np.flatnonzero(learnt), *owns.values()])))
    library, models, reports = TableLibrary(training, names, settings), {}, {}
    for name in track(owns, "Targets", enabled=progress):
        with _noting_failure(name, failures):
            prior = hints.prior(library.sources, name, len(owns[name]))
            models[name], report = library.adapt(name, table.take(owns[name]), prior)
            reports[name] = replace(report, notes=(*said[name], *notes, *report.notes))
    _stop_unless_any(reports, failures)
    checks = _strict_checks(table, learnt, names, owns, reports, library)
    reports = {n: replace(r, check=checks.get(n, r.check)) for n, r in reports.items()}
    failed = {name: str(error) for name, error in failures.items()}
    if failed:
        warnings.warn(
            f"There is no model for {listing([*failed])}. The result says why.", stacklevel=2
        )
    return Transfer(library.bundle(models), reports, failed, library.settings.scale_labels)


def _targets(
    table: Table,
    asked: list[str],
    new_since: Any,
    described: bool,
    failures: dict[str, InputError],
) -> list[str]:
    """The targets' names. One that the table lacks is a new domain if it was ``described``."""
    if not asked and new_since is None:
        raise InputError(
            "There is no target.",
            argument="target",
            remedy=f"Name one with {option('target')}, or give a date as {option('new_since')}.",
        )
    names, waiting = [], asked[::-1]
    while waiting:
        name = waiting.pop()
        try:
            names += table.find_domains([name], "target")
        except InputError as error:
            parts = [part.strip() for part in name.split(",") if part.strip()]
            if described and len(table.layout.domain_columns) > 1:
                names.append(_new_domain(name, table.layout.domain_columns))
            elif len(parts) > 1 and len(table.layout.domain_columns) <= 1:
                waiting += parts[::-1]
            elif described and parts:
                names += parts
            else:
                remedy = f"If it has no rows yet, give {describing_options()}."
                failures[name] = InputError(str(error), argument="target", remedy=remedy)
    if new_since is not None:
        names += opened_since(table, new_since)
    if not names and not failures:
        raise InputError(f"No domain's rows begin on {new_since} or later.", argument="new_since")
    return list(dict.fromkeys(names))


def _new_domain(name: str, columns: Sequence[str]) -> str:
    """The name of a domain that has no rows, from a value for each of the domain's columns."""
    parts = [part.strip() for part in re.split("[,/]", name)]
    if len(parts) != len(columns) or not all(parts):
        raise InputError(
            f"The target {name!r} has no rows, so it needs a value for each of {listing(columns)}.",
            argument="target",
            remedy=f"Write it as {'/'.join(column.upper() for column in columns)}.",
        )
    return domain_name(parts)


@contextmanager
def _noting_failure(name: str, failures: dict[str, InputError]) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        failures[name] = error


def _stop_unless_any(going_on: Mapping[str, Any], failures: Mapping[str, InputError]) -> None:
    if not going_on and len(failures) == 1:
        raise next(iter(failures.values()))
    if not going_on:
        name, first = next(iter(failures.items()))
        raise InputError(f"All {len(failures):,} targets failed. The first, {name!r}: {first}")


def _strict_checks(
    table: Table,
    sources: np.ndarray,
    targets: list[str],
    owns: Mapping[str, np.ndarray],
    reports: Mapping[str, Report],
    library: TableLibrary,
) -> dict[str, Check]:
    """Each target's last fold again, with even the encoding and the sources' models made before it.

    One earlier library serves all the targets, so the sources stop at the earliest of those folds,
    unless that would leave none of them. A forecaster takes too long to train twice, and beside it
    the other strategies must see the same rows as it did.
    """
    checked = {name: report for name, report in reports.items() if report.selection}
    if not checked or library.forecasts:
        return {}
    settings, seen, held = library.settings, {}, {}
    for name, report in checked.items():
        last = assign_folds(len(owns[name]), report.dates, settings.seed) == FOLDS - 1
        seen[name], held[name] = owns[name][~last], owns[name][last]
    keep = sources.copy()
    latest = [held[name] for name, report in checked.items() if report.check.start]
    if latest and table.dates is not None:
        past = keep & (table.dates < table.dates[np.concatenate(latest)].min())
        if np.bincount(table.domain.values[past], minlength=1).max() >= FEWEST_SOURCE_ROWS:
            keep = past
    keep[np.concatenate([*seen.values()])] = True
    if library.sources is library.linear:
        settings = replace(settings, learner="linear")
    earlier, checks = TableLibrary(table.take(keep), targets, settings), {}
    for name in track(checked, "Checking the latest rows", enabled=settings.progress):
        parts = (encoded(table.take(part[name]), earlier.encoding) for part in (seen, held))
        check = checked[name].check
        checks[name] = check._replace(costs=check.costs | held_out_costs(earlier.sources, *parts))
    return checks
