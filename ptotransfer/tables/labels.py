"""Checking a table's labels against a problem, in terms of the user's file."""

from bisect import bisect_left

import numpy as np
import torch

from ptotransfer.errors import InputError
from ptotransfer.problems.base import DecisionProblem
from ptotransfer.problems.topk import TopK
from ptotransfer.tables.names import listing
from ptotransfer.tables.table import Table


def check_labels(table: Table, problem: DecisionProblem, *, scale_labels: bool = False) -> None:
    """Refuse labels that cannot be the problem's, naming the file's line, not an index."""
    known = np.flatnonzero(table.has_labels)
    labels = torch.from_numpy(table.labels[known])
    name = f"The labels in {listing(table.layout.labels)}"
    if isinstance(problem, TopK) and (items := table.labels[0].size) <= problem.k:
        raise InputError(
            f"TopK has no choice to make: k is {problem.k}, and the items number {items}. "
            "Give one label column for each item, or group a long table's rows with --instance."
        )
    if not len(known) or _fault(problem, labels, name) is None:
        if scale_labels and len(known) and _fault(problem, 2 * labels[:1], name):
            raise InputError(f"{type(problem).__name__}'s labels cannot take --scale-labels.")
        return
    row = bisect_left(
        range(len(labels)), True, key=lambda last: bool(_fault(problem, labels[: last + 1], name))
    )
    fault = str(_fault(problem, labels[row : row + 1], name) or _fault(problem, labels, name))
    if not fault.startswith(prefix := f"{name}: row 0 "):
        raise InputError(
            f"{_fault(problem, labels, name)} Give each value a column in --labels, and name a "
            "grid's columns like cost[0,0]."
        )
    place = f"{table.locate(int(known[row]))}, column {listing(table.layout.labels)}"
    raise InputError(f"{place}: the instance there {fault.removeprefix(prefix)}")


def _fault(problem: DecisionProblem, labels: torch.Tensor, name: str) -> str | None:
    try:
        problem.check_labels(labels, name)
    except InputError as error:
        return str(error)
    return None
