"""From a table's training rows to what the strategies work on."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ptotransfer.adaptation.learner import Learner
from ptotransfer.adaptation.linear import LinearForm
from ptotransfer.adaptation.rows import Rows
from ptotransfer.problems.base import DecisionProblem
from ptotransfer.problems.newsvendor import Newsvendor
from ptotransfer.tables.encoding import Encoding
from ptotransfer.tables.names import listing
from ptotransfer.tables.table import Table

FEWEST_SOURCE_ROWS = 2


@dataclass(frozen=True)
class Preparation:
    """Everything that is measured on training rows: no other row can have a part in it.

    Attributes:
        encoding: Fitted on all the rows.
        learner: Suits their problem and their shape.
        domains: The rows of each domain that has enough, on its own scale if labels are scaled.
        notes: Sentences on what was left out, and advice.
    """

    encoding: Encoding
    learner: Learner
    domains: dict[str, Rows]
    notes: list[str]

    @classmethod
    def of(cls, training: Table, problem: DecisionProblem, *, scale_labels: bool) -> Self:
        """Encode labelled rows."""
        encoding = Encoding.fit(training)
        encoding.check_fits(training)
        domains = {
            name: Rows.of(part, encoding).scaled(scale_labels)
            for name, part in training.by_domain().items()
            if len(part) >= FEWEST_SOURCE_ROWS
        }
        labels = (rows.scaled_labels for rows in domains.values())
        form = LinearForm.suiting(encoding, labels, problem)
        small = [name for name in training.domains if name not in domains]
        notes = [f"Left out for having one training instance: {listing(small, 20)}."] * bool(small)
        return cls(encoding, Learner(problem, form), domains, notes + _advice(problem, domains))


def _advice(problem: DecisionProblem, domains: dict[str, Rows]) -> list[str]:
    """A note on demands of very different sizes."""
    sizes = [np.abs(rows.scaled_labels).mean() for rows in domains.values() if rows.labels.any()]
    if not isinstance(problem, Newsvendor) or max(sizes, default=0) < 2 * min(sizes, default=1):
        return []
    return [
        f"The largest domain's demand is {max(sizes) / min(sizes):,.0f} times the smallest's. "
        "With --scale-labels, a large one can be a good source for a small one."
    ]


def labeled_part(table: Table) -> tuple[Table, list[str]]:
    """The instances that have labels, earliest first, and the domains that have none."""
    known = table.has_labels
    return table.take(known).chronological(), list(table.take(~known).domains)
