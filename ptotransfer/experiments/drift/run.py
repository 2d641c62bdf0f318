"""`drift`: whether a deployed model needs retraining."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ptotransfer.adaptation.bundle import Bundle
from ptotransfer.errors import InputError, check_count, check_number, naming, option
from ptotransfer.experiments.drift.alarms import judge_windows
from ptotransfer.experiments.drift.deployments import (
    Deployment,
    TableOptions,
    bundle_deployment,
    checkpoint_deployment,
    model_deployment,
)
from ptotransfer.experiments.drift.periods import comparable, split_at
from ptotransfer.experiments.drift.result import DriftReport
from ptotransfer.models.prediction import Model
from ptotransfer.problems.base import DecisionProblem
from ptotransfer.tables.spec import FileOptions, as_texts

_HIGHEST_RATE = 0.5


def drift(
    data: Any,
    *,
    bundle: Bundle | str | Path | None = None,
    checkpoint: str | Path | None = None,
    predict: Model | None = None,
    problem: DecisionProblem | None = None,
    since: Any = None,
    reference: Any = None,
    window: int | None = None,
    false_alarm_rate: float = 0.05,
    dates: Any = None,
    unpack: Any = (0, 1),
    target: str | int | Sequence[str | int] = (),
    history: Any = None,
    where: str | Sequence[str] = (),
    seed: int = 0,
    progress: bool = False,
    **file_options: Any,
) -> DriftReport:
    """Compare a model's later rows with a reference period, window by window.

    A window raises an alarm if its regret is higher than the reference's own windows make likely.
    One without labels does if the model's decisions have moved further than they do there.

    Args:
        data: The rows: files or a DataFrame like the training table; or, in time order,
            `Instances`, a ``(features, labels)`` pair, an NPZ file, a Dataset or a DataLoader.
            Later labels may be missing.
        bundle: The model, as `transfer` saved it. It reads tables.
        checkpoint: Or as `fit` saved it. It reads arrays, and tables if it was trained on one.
        predict: Or a module, or a function from features to predicted labels. It reads arrays.
        problem: Needed with ``predict``, and where the saved model's problem is your own class.
        since: The date, or the number of the row, at which the reference ends and the windows
            begin. By default, halfway through the rows that the model was not trained on.
        reference: In place of ``since``, other rows to compare all of ``data`` with.
        window: How many dates, or rows, make a window. By default four weeks, two or one, or a
            twelfth of the reference.
        false_alarm_rate: The share of windows that may raise an alarm when nothing has shifted.
        dates: For arrays, each row's date.
        unpack: For a Dataset or a DataLoader, where a batch has its features, its labels and any
            context, as in `DecisionDistanceCallback`.
        target: For a table, the domains to watch. By default, all that the model decides for.
        history: For a bundle, what its ``predict`` is given as ``history``.
        where: For a table, conditions on the rows to keep, such as ``"date>=2024-03-01"``.
        seed: Fixes every sample that is drawn.
        progress: Whether long work shows a bar on standard error.
        **file_options: ``encoding``, ``decimal``, ``date_format``, ``timezone`` or ``sheet``.

    Examples:
        >>> import numpy as np
        >>> from ptotransfer import Newsvendor
        >>> random = np.random.default_rng(0)
        >>> sun = random.uniform(1, 2, (600, 1))
        >>> demand = 10 * sun + random.normal(0, 1, (600, 1))
        >>> demand[500:] += 3
        >>> report = drift(
        ...     (sun, demand), predict=lambda x: 10 * x, problem=Newsvendor(4, 1),
        ...     since=400, window=50,
        ... )
        >>> [window.shift for window in report.windows]
        ['none', 'none', 'labels', 'labels']
    """
    check_count(seed, "seed", minimum=0)
    if check_number(false_alarm_rate, option("false_alarm_rate"), positive=True) > _HIGHEST_RATE:
        fault = f"{option('false_alarm_rate', false_alarm_rate)} is over {_HIGHEST_RATE}."
        raise InputError(fault, argument="false_alarm_rate", remedy="Write 5% as 0.05.")
    for name, given in (("since", since), ("dates", dates)):
        if reference is not None and given is not None:
            fault = f"{option(name)} is for one set of rows, and {option('reference')} is a second."
            raise InputError(fault, argument=name, remedy="Leave one of them out.")
    names = [target] if isinstance(target, str | int) else target
    table = TableOptions(
        tuple(map(str, names)), as_texts(where, "where"), FileOptions.from_dict(file_options)
    )
    model = _deployment(bundle, checkpoint, predict, problem, table, history, unpack)
    if reference is None:
        before, later = split_at(model.read(data, dates, None), since, model.trained_until)
    else:
        with naming(option("reference")):
            before = model.read(reference, None, None)
        later = model.read(data, None, before)
    before, later, notes = comparable(before, later, model.trained_until)
    report = judge_windows(before, later, model.problem, window, false_alarm_rate, seed, progress)
    return replace(report, notes=(*notes, *report.notes))


def _deployment(
    bundle: Bundle | str | Path | None,
    checkpoint: str | Path | None,
    predict: Model | None,
    problem: DecisionProblem | None,
    table: TableOptions,
    history: Any,
    unpack: Any,
) -> Deployment:
    if sum(each is not None for each in (bundle, checkpoint, predict)) != 1:
        raise InputError(f"Give one model: {option('bundle')}, {option('checkpoint')} or predict.")
    if bundle is not None:
        loaded = bundle if isinstance(bundle, Bundle) else Bundle.load(bundle, problem)
        return bundle_deployment(loaded, table, history)
    if history is not None:
        fault = f"Only a bundle takes {option('history')}."
        raise InputError(fault, argument="history", remedy="Leave it out.")
    if checkpoint is not None:
        return checkpoint_deployment(checkpoint, problem, table, unpack)
    return model_deployment(predict, problem, table, unpack)
