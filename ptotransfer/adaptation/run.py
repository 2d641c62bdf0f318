"""The whole of `transfer`, from a table to a bundle."""

import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ptotransfer.adaptation.bundle import Bundle
from ptotransfer.adaptation.preparation import FEWEST_SOURCE_ROWS, Preparation, labeled_part
from ptotransfer.adaptation.result import Check, Transfer
from ptotransfer.adaptation.rows import Rows
from ptotransfer.adaptation.selection import FOLDS, assign_folds, held_out_costs, select
from ptotransfer.adaptation.strategies import STRATEGIES, Library, check_rule
from ptotransfer.errors import InputError, check_count
from ptotransfer.problems.base import DecisionProblem, check_is_problem
from ptotransfer.problems.newsvendor import Newsvendor
from ptotransfer.progress import track
from ptotransfer.tables.dates import day
from ptotransfer.tables.labels import check_labels
from ptotransfer.tables.names import listing
from ptotransfer.tables.reading import read_table
from ptotransfer.tables.spec import TableSpec
from ptotransfer.tables.table import Table

_FEW_ROWS = 14


def transfer(
    files: str | Path | Sequence[str | Path],
    *,
    target: str | int,
    problem: DecisionProblem,
    labels: str | Sequence[str],
    domain: str | None = None,
    scale_labels: bool = False,
    by: str = "auto",
    seed: int = 0,
    progress: bool = False,
    file_options: dict[str, str] | None = None,
    **table_options: Any,
) -> Transfer:
    """Find the best way for ``target`` to learn from a table's other domains, and train it.

    Print the result for the comparison. Its ``bundle`` has ``predict(file)`` and ``save(path)``.

    Args:
        files: One table with a domain column, or one file for each domain.
        target: The domain to decide for.
        problem: Gives decisions and their cost.
        labels: The label columns.
        domain: The column that names each row's domain.
        scale_labels: Divide each domain's labels by their mean while training.
        by: The ranking rule.
        seed: Fixes the folds where there are no dates, and every sample.
        progress: Whether long work shows a bar on standard error.
        file_options: Any of ``encoding``, ``decimal``, ``date_format`` and ``sheet``.
        **table_options: The command's other flags, such as ``where``, ``features`` or ``item``.
    """
    roles: dict[str, Any] = {"labels": labels, "domain": domain, **table_options}
    table = read_table(files, TableSpec.from_dict(roles, file_options))
    for note in table.notes:
        warnings.warn(note, stacklevel=2)
    return transfer_table(
        table, str(target), problem, scale_labels=scale_labels, by=by, seed=seed, progress=progress
    )


def transfer_table(
    table: Table,
    target: str,
    problem: DecisionProblem,
    *,
    scale_labels: bool = False,
    by: str = "auto",
    seed: int = 0,
    progress: bool = False,
) -> Transfer:
    """:func:`transfer` on a table that is already read."""
    check_is_problem(problem)
    check_rule(by)
    check_count(seed, "seed", minimum=0)
    check_labels(table, problem, scale_labels=scale_labels)
    target = table.find_domain(target, "target")
    table, unlabeled = labeled_part(table)
    _check_target(table, target, unlabeled, scale_labels)

    def prepare(training: Table) -> tuple[Preparation, Library]:
        prepared = Preparation.of(training, problem, scale_labels=scale_labels)
        sources = {name: rows for name, rows in prepared.domains.items() if name != target}
        if not sources:
            raise InputError(
                f"There is no source for {table.describe_domain(target)}: the table needs another "
                "domain with labels. Name their column with --domain, or give one file for each."
            )
        bar = track(sources.values(), "Training on each source", enabled=progress)
        models = np.stack([prepared.learner.train(rows) for rows in bar])
        return prepared, Library(prepared.learner, sources, models, by, seed)

    own = table.rows(target)
    folds = assign_folds(len(own), None if table.dates is None else table.dates[own], seed)
    prepared, library = prepare(table)
    selection = select(
        library, prepared.domains[target], folds, scale_labels=scale_labels, progress=progress
    )

    held = own[folds == FOLDS - 1]
    training, start = _before(table, target, held)
    earlier, earlier_library = prepare(training)
    seen, later = earlier.domains[target], Rows.of(table.take(held), earlier.encoding)
    costs = held_out_costs(earlier_library, seen, later, scale_labels=scale_labels)

    model = selection.models[selection.chosen]
    bundle = Bundle(
        target=target,
        strategy=selection.chosen,
        sources=model.sources,
        problem=problem,
        encoding=prepared.encoding,
        form=prepared.learner.form,
        coefficients=model.coefficients,
        label_scale=selection.evidence.target.scale,
    )
    notes = [f"Left out as sources, since they have no labels: {listing(unlabeled, 20)}."]
    notes = notes * bool(unlabeled) + prepared.notes
    notes += _cautions(table.take(own), target, problem)
    check = Check(dict(zip(STRATEGIES, costs, strict=True)), start)
    return Transfer(bundle, selection, check, scale_labels, tuple(notes))


def _check_target(table: Table, target: str, unlabeled: list[str], scale_labels: bool) -> None:
    name = table.describe_domain(target)
    if target in unlabeled:
        raise InputError(
            f"The target, {name}, has no labels, so no model can be checked on it. Use rank, which "
            f"compares its features, until it has {FOLDS} instances with labels."
        )
    own = table.select(target)
    if len(own) < FOLDS:
        raise InputError(
            f"The target, {name}, has {len(own)} instances. Checking a model needs {FOLDS} or more."
        )
    if scale_labels and not own.labels.any():
        raise InputError(
            f"Every label of the target, {name}, is 0, so --scale-labels cannot tell its size."
        )


def _cautions(own: Table, target: str, problem: DecisionProblem) -> Iterator[str]:
    """What the costs do not show about the target's own rows."""
    name = own.describe_domain(target)
    if len(own) < _FEW_ROWS:
        yield (
            f"So few rows give only rough costs, and say nothing of a kind of day that {name} has "
            "not had yet. Run transfer again as more come in."
        )
    sold = np.count_nonzero(own.labels, axis=0).ravel()
    products = own.layout.items or own.layout.labels
    if isinstance(problem, Newsvendor) and len(products) == len(sold) and not sold.all():
        unsold = [products[at] for at in np.flatnonzero(~sold)]
        yield (
            f"The demand for {listing(unsold)} is always 0 in {name}, but the sources can raise "
            "its orders above 0. If it is not on sale there, leave it out."
        )


def _before(table: Table, target: str, held: np.ndarray) -> tuple[Table, str | None]:
    """The rows that were known before the ``held`` ones, and their first date if they are last.

    The sources lose their later rows too, unless that would leave none of them.
    """
    keep = np.ones(len(table), dtype=bool)
    keep[held] = False
    if table.dates is not None:
        start = table.dates[held].min()
        past = table.select(stop=start)
        sizes = {name: len(rows) for name, rows in past.rows_by_domain().items()}
        if sizes.pop(target, 0) + len(held) == len(table.rows(target)):
            enough = max(sizes.values(), default=0) >= FEWEST_SOURCE_ROWS
            return past if enough else table.take(keep), day(start)
    return table.take(keep), None
