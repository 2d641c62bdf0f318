"""Checking a table's labels and context against a problem, in terms of the user's file."""

import numpy as np
import torch

from ptotransfer.errors import InputError, option
from ptotransfer.problems.base import DecisionProblem
from ptotransfer.problems.topk import TopK
from ptotransfer.tables.names import listing
from ptotransfer.tables.table import Table


def check_labels(
    table: Table, problem: DecisionProblem, *, scale_labels: bool = False, trained: bool = False
) -> None:
    """Refuse labels or a context that cannot be the problem's, naming the file's line.

    With `trained`, the rows came after training, which has settled the options for reading them.
    """
    if isinstance(problem, TopK) and (items := np.prod(table.layout.label_shape)) <= problem.k:
        raise InputError(
            f"TopK has no choice to make: k is {problem.k}, and the items number {items}.",
            argument="labels",
            remedy="Give one label column for each item, or group a long table's rows with "
            f"{option('instance')}.",
        )
    table = table if table.labeled else table.take(table.has_labels)
    if not len(table):
        return
    if error := _refusal(table, table.labels, problem):
        raise _located(error, table, problem, "train again with" if trained else "pass")
    if scale_labels and _refusal(table, 2 * table.labels[:1], problem):
        raise InputError(f"{type(problem).__name__}'s labels cannot take {option('scale_labels')}.")
    for values in table.context.values():  # A fault would be in the least or the greatest.
        extremes = table.take(np.unravel_index([values.argmin(), values.argmax()], values.shape)[0])
        with extremes.locating_errors():
            problem.regret(extremes.labels, extremes.labels, context=extremes.context)


def _refusal(table: Table, labels: np.ndarray, problem: DecisionProblem) -> InputError | None:
    try:
        problem.check_labels(torch.tensor(labels), f"The labels in {listing(table.layout.labels)}")
    except InputError as error:
        return error
    return None


def _located(error: InputError, table: Table, problem: DecisionProblem, use: str) -> InputError:
    """The problem's refusal, with its line, and with the option that mends it."""
    if error.row is None:
        hint = f"Give each value a column in {option('labels')}; name a grid's like cost[0,0]."
        return InputError(str(error), argument="labels", remedy=hint)
    place, remedy, labels = table.locate(error.row), error.remedy, table.labels
    if (count := np.sum(labels < 0)) and not _refusal(table, np.maximum(labels, 0), problem):
        if table.layout.long:
            place = table.locate((error.row, int(labels[error.row].argmin())))
        remedy = (
            f"The table has {count:,} negative {'values' if count > 1 else 'value'}. If returns "
            f"cause that, {use} {option('clip_negative', True)} to count each as 0."
        )
    place += f", column {listing(table.layout.labels)}"
    fault = f"the instance there {error.fault}"
    return InputError(fault, argument="labels", place=place, remedy=remedy)
