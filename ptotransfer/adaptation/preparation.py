"""From a table's training rows to what the strategies work on."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ptotransfer.adaptation.deciding import learning_problem
from ptotransfer.adaptation.forecasting import Series, fill_sold_out
from ptotransfer.adaptation.sources import FEWEST_SOURCE_ROWS, scaled
from ptotransfer.errors import InputError, option
from ptotransfer.learners.base import Rows
from ptotransfer.learners.linear import LinearLearner
from ptotransfer.learners.linear.form import LinearForm
from ptotransfer.problems.base import DecisionProblem
from ptotransfer.problems.newsvendor import Newsvendor
from ptotransfer.tables.encoding import Encoding
from ptotransfer.tables.labels import check_labels
from ptotransfer.tables.names import listing
from ptotransfer.tables.table import Table

_IN_STEP = 0.95
"""A column whose domains' means follow the labels' this closely is in the labels' units."""


@dataclass(frozen=True)
class Preparation:
    """Everything that is measured on training rows: no other row can have a part in it.

    Attributes:
        encoding: Fitted on all the rows.
        learner: The linear learner that suits their problem and their shape.
        domains: The rows of each domain that has enough, on its own scale if labels are scaled.
        small: The domains that have too few rows to be sources.
    """

    encoding: Encoding
    learner: LinearLearner
    domains: dict[str, Rows]
    small: list[str]

    @classmethod
    def of(cls, training: Table, problem: DecisionProblem, *, scale_labels: bool) -> Self:
        """Encode labelled rows."""
        encoding = Encoding.fit(training)
        encoding.check_fits(training)
        domains = {
            name: encoded(part, encoding)
            for name, part in training.by_domain().items()
            if len(part) >= FEWEST_SOURCE_ROWS
        }
        if not domains:
            raise InputError(f"No domain has {FEWEST_SOURCE_ROWS} or more rows to learn from.")
        learnt = learning_problem(problem, [*domains.values()])
        form = LinearForm.suiting(encoding, (rows.labels for rows in domains.values()), problem)
        small = [name for name in training.domains if name not in domains]
        return cls(encoding, LinearLearner(learnt, form), domains, small).scaled(scale_labels)

    def scaled(self, wanted: bool) -> Self:
        """The same, with each domain on the scale of its own mean label, or on none."""
        return replace(self, domains={n: scaled(rows, wanted) for n, rows in self.domains.items()})

    @property
    def notes(self) -> list[str]:
        """Sentences on what was left out, and advice."""
        notes = [f"Not sources, with one instance each: {listing(self.small, 20)}."]
        return [
            *(notes if self.small else []),
            *_size_advice(self.learner.problem, self.domains),
            *_unit_advice(self.encoding, self.domains),
        ]


def encoded(table: Table, encoding: Encoding) -> Rows:
    """One domain's rows, not yet scaled. Sales that sold out are raised to a likely demand."""
    series, labels = Series.of(table, encoding), table.labels
    if series.censored.any():
        labels = fill_sold_out(series).reshape(labels.shape)
    return Rows(series.features, labels, context=table.context)


def check_solvable(table: Table, problem: DecisionProblem, *, scale_labels: bool = False) -> None:
    """Refuse labels that are not the problem's, or an instance with no optimum, by its line."""
    check_labels(table, problem, scale_labels=scale_labels)
    if isinstance(problem, Newsvendor) and not table.context:
        return
    known = table.take(table.has_labels)
    with known.locating_errors():
        if len(known):
            problem.solve(known.labels, context=known.context or None)


def labeled_part(table: Table) -> tuple[Table, list[str]]:
    """The instances that have labels, earliest first, and the domains that have none."""
    known = table.has_labels
    return table.take(known).chronological(), list(table.take(~known).domains)


def _size_advice(problem: DecisionProblem, domains: dict[str, Rows]) -> Iterator[str]:
    sizes = [np.abs(rows.scaled_labels).mean() for rows in domains.values() if rows.labels.any()]
    unscaled = all(rows.scale == 1 for rows in domains.values())
    if isinstance(problem, Newsvendor) and unscaled and sizes and max(sizes) >= 2 * min(sizes):
        yield (
            f"The largest domain's demand is {max(sizes) / min(sizes):,.0f} times the smallest's. "
            f"With {option('scale_labels', True)}, a large one can teach a small one."
        )


def _unit_advice(encoding: Encoding, domains: dict[str, Rows]) -> Iterator[str]:
    """Such as last week's demand, which keeps each domain's size while the labels lose theirs."""
    scales = np.array([rows.scale for rows in domains.values()])
    if len(scales) < 3 or scales.max() < 1.5 * scales.min():
        return
    inputs = [rows.features.reshape(-1, encoding.width) for rows in domains.values()]
    means = np.stack([each.mean(axis=0) for each in inputs])
    for column, span in encoding.spans.items():
        mean = means[:, span.start]
        differs = span.stop - span.start == 1 and np.ptp(mean) > 0.5  # in standard deviations
        if differs and np.corrcoef(mean, scales)[0, 1] > _IN_STEP:
            yield (
                f"Column {column!r} grows with each domain's size, as past demand would. The "
                "labels are scaled and it is not, which can raise the cost. Leave it out with "
                f"{option('ignore', column)}, and give recent sales to predict as "
                f"{option('history')}."
            )
