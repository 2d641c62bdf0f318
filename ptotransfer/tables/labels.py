"""Checking a table's labels against a problem, in terms of the user's file."""

import numpy as np
import torch

from ptotransfer.errors import InputError, option
from ptotransfer.problems.base import DecisionProblem
from ptotransfer.problems.topk import TopK
from ptotransfer.tables.names import listing
from ptotransfer.tables.table import Table


def check_labels(table: Table, problem: DecisionProblem, *, scale_labels: bool = False) -> None:
    """Refuse labels that cannot be the problem's, naming the file's line, not an index."""
    known = np.flatnonzero(table.has_labels)
    labels, columns = table.labels[known], listing(table.layout.labels)
    if isinstance(problem, TopK) and (items := table.labels[0].size) <= problem.k:
        raise InputError(
            f"TopK has no choice to make: k is {problem.k}, and the items number {items}.",
            argument="labels",
            remedy="Give one label column for each item, or group a long table's rows with "
            f"{option('instance')}.",
        )

    def fault(values: np.ndarray) -> InputError | None:
        try:
            problem.check_labels(torch.from_numpy(values), f"The labels in {columns}")
        except InputError as error:
            return error
        return None

    if not len(known):
        return
    if (error := fault(labels)) is None:
        if scale_labels and fault(2 * labels[:1]):
            name = type(problem).__name__
            raise InputError(f"{name}'s labels cannot take {option('scale_labels')}.")
        return
    if error.row is None:
        raise InputError(
            str(error),
            argument="labels",
            remedy=f"Give each value a column in {option('labels')}, and name a grid's columns "
            "like cost[0,0].",
        )
    row, remedy = int(known[error.row]), error.remedy
    place = table.locate(row)
    if (labels < 0).any() and fault(np.maximum(labels, 0)) is None:
        if table.layout.long:
            place = table.origins.locate((row, int(table.labels[row].argmin())))
        count = int((labels < 0).sum())
        remedy = (
            f"The table has {count:,} negative {'values' if count > 1 else 'value'}. If returns "
            f"cause that, pass {option('clip_negative', True)} to count each as 0."
        )
    raise InputError(
        f"the instance there {error.fault}",
        argument="labels",
        place=f"{place}, column {columns}",
        remedy=remedy,
    )
