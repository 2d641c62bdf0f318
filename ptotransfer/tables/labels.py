"""Checking a table's labels and context against a problem, in terms of the user's file."""

import numpy as np
import torch

from ptotransfer.errors import InputError, option
from ptotransfer.problems.base import DecisionProblem
from ptotransfer.problems.topk import TopK
from ptotransfer.tables.names import listing
from ptotransfer.tables.table import Table


def check_labels(table: Table, problem: DecisionProblem, *, scale_labels: bool = False) -> None:
    """Refuse labels or a context that cannot be the problem's, naming the file's line."""
    if isinstance(problem, TopK) and (items := np.prod(table.layout.label_shape)) <= problem.k:
        raise InputError(
            f"TopK has no choice to make: k is {problem.k}, and the items number {items}.",
            argument="labels",
            remedy="Give one label column for each item, or group a long table's rows with "
            f"{option('instance')}.",
        )
    table, columns = (
        table if table.labeled else table.take(table.has_labels),
        listing(table.layout.labels),
    )

    def refusal(labels: np.ndarray) -> InputError | None:
        try:
            problem.check_labels(torch.tensor(labels), f"The labels in {columns}")
        except InputError as error:
            return error
        return None

    if not len(table):
        return None
    if (error := refusal(table.labels)) is None:
        if scale_labels and refusal(2 * table.labels[:1]):
            name = type(problem).__name__
            raise InputError(f"{name}'s labels cannot take {option('scale_labels')}.")
        return _check_context(table, problem)
    if error.row is None:
        remedy = f"Give each value a column in {option('labels')}; name a grid's like cost[0,0]."
        raise InputError(str(error), argument="labels", remedy=remedy)
    place, remedy = table.locate(error.row), error.remedy
    if (count := np.sum(table.labels < 0)) and not refusal(np.maximum(table.labels, 0)):
        if table.layout.long:
            place = table.locate((error.row, int(table.labels[error.row].argmin())))
        remedy = (
            f"The table has {count:,} negative {'values' if count > 1 else 'value'}. If returns "
            f"cause that, pass {option('clip_negative', True)} to count each as 0."
        )
    place = f"{place}, column {columns}"
    raise InputError(
        f"the instance there {error.fault}", argument="labels", place=place, remedy=remedy
    )


def _check_context(table: Table, problem: DecisionProblem) -> None:
    """Solve the instances with each entry's least and greatest value, where a fault would be."""
    entries = [values.reshape(len(table), -1) for values in table.context.values()]
    rows = sorted(
        {int(at(each)) // each.shape[1] for each in entries for at in (np.argmin, np.argmax)}
    )
    if not rows:
        return
    part = table.take(np.array(rows))
    try:
        problem.regret(part.labels, part.labels, context=part.context)
    except InputError as error:
        if error.row is None:
            raise
        fault, place = f"the instance there {error.fault}", part.locate(error.row)
        raise InputError(fault, argument="context", place=place, remedy=error.remedy) from None
