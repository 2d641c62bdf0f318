"""Did transfer help? The same model, trained in the two plain ways, on the target's test rows."""

import math
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any, Literal

import numpy as np
import torch
from lightning.pytorch import Callback, LightningModule, Trainer

from ptotransfer.distance.sample import scaled_rows
from ptotransfer.errors import InputError
from ptotransfer.monitoring.measurement import best_single_decision
from ptotransfer.problems.base import DecisionProblem, regret_of
from ptotransfer.reporting.fit.comparison import comparison_text
from ptotransfer.statistics import interval
from ptotransfer.training.data.base import Split
from ptotransfer.training.data.transfer import TransferDataModule
from ptotransfer.training.finetuning import FineTuning
from ptotransfer.training.quiet import quiet
from ptotransfer.training.run_progress import RunBar, ValidationCurve
from ptotransfer.training.scores import problem_of, row_regrets

Verdict = Literal["helped", "hurt", "unclear"]

_FEWEST_BLOCKS = 10


@dataclass(frozen=True)
class Estimate:
    """A mean over the test rows and its 95% interval, whose ends are NaN for a single row."""

    mean: float
    low: float
    high: float


@dataclass(frozen=True)
class MethodResult:
    """How one way of training did on the test rows.

    Attributes:
        method: ``"transfer"``, ``"target alone"`` or ``"all pooled"``.
        regret: Its regret.
        saving: Its regret less transfer's, row by row. Transfer itself has none.
        curve: Its validation regret by epoch, where that was recorded.
    """

    method: str
    regret: Estimate
    saving: Estimate | None
    curve: dict[int, float]


@dataclass(frozen=True)
class TransferComparison:
    """Transfer beside the plain alternatives. Print it for the table.

    Attributes:
        test_rows: How many of the target's rows were scored.
        methods: Transfer first, and then each alternative.
        verdict: ``"helped"`` if the saving's interval lies above 0 against every alternative,
            ``"hurt"`` if it lies below 0 against one, and otherwise ``"unclear"``.
        constant: The one decision that is best on the target's training rows, taken every time. It
            shows whether any model is worth having. Rows with context have none.
    """

    test_rows: int
    methods: list[MethodResult]
    verdict: Verdict
    constant: MethodResult | None = None

    def __str__(self) -> str:
        return comparison_text(asdict(self))


def compare_transfer(
    model: LightningModule,
    data: TransferDataModule,
    new_model: Callable[[], LightningModule],
    **trainer_arguments: Any,
) -> TransferComparison:
    """Train on the target alone and on all rows pooled, and set both beside a trained model.

    The target alone keeps its best epoch on the validation rows, since few rows soon overfit. The
    pool is every source's rows and the target's, and keeps its last epoch. No choice is made on
    the test rows.

    Args:
        model: The model that was trained on ``data``.
        data: The sources and the target, which must have labelled test rows.
        new_model: Gives the same model untrained, at each call.
        **trainer_arguments: For the two new Trainers. Give the ``max_epochs`` that ``model`` had.
    """
    check_comparable(data)
    regrets = {"transfer": row_regrets(model, data, "test", data.problem)}
    curves = {}
    alternatives: dict[str, tuple[TransferDataModule, list[Callback]]] = {
        "target alone": (data.reweighted(target_share=1.0), [FineTuning(start=0, rate=1, pull=0)]),
        "all pooled": (data.reweighted(weights="pooled"), []),
    }
    for method, (rows, callbacks) in alternatives.items():
        module, curve = new_model(), ValidationCurve()
        if module is model:
            raise InputError(
                "new_model returns the trained model itself.",
                argument="new_model",
                remedy="Make it build a new one.",
            )
        if trainer_arguments.get("enable_progress_bar") is not False:
            callbacks.append(RunBar(method.capitalize()))
        own = {"callbacks": [*callbacks, curve], "logger": False, "enable_checkpointing": False}
        with quiet():
            Trainer(**{"enable_model_summary": False, **trainer_arguments, **own}).fit(module, rows)
        regrets[method] = row_regrets(module, data, "test", data.problem)
        curves[method] = curve.regrets
    masses = data.instances("test").masses
    constant = _constant_regrets(data, problem_of(data, model))
    return compare_regrets(regrets, None if masses is None else masses.numpy(), curves, constant)


def check_comparable(data: object) -> None:
    """Refuse, before any training, data on which there is nothing to compare."""
    if not isinstance(data, TransferDataModule):
        raise InputError(
            f"There are no sources to compare with: the data is a {type(data).__name__}.",
            argument="data",
            remedy="Name the sources to learn from, as the preset new-store does.",
        )
    if not data.has_split("test") or data.instances("test").labels is None:
        raise InputError(
            "The comparison is made on the target's labelled test rows, and it has none.",
            argument="data",
            remedy="Give the target a test split.",
        )


def compare_regrets(
    regrets: Mapping[str, np.ndarray],
    masses: np.ndarray | None = None,
    curves: Mapping[str, dict[int, float]] | None = None,
    constant: np.ndarray | None = None,
) -> TransferComparison:
    """The table and the verdict, from each method's regret on the same rows. Transfer is first."""
    first, ours = next(iter(regrets.items()))

    def beside_ours(method: str, rows: np.ndarray) -> MethodResult:
        saving = None if method == first else block_estimate(rows - ours, masses)
        regret = block_estimate(rows, masses, lowest=0.0)
        return MethodResult(method, regret, saving, (curves or {}).get(method, {}))

    methods = [beside_ours(method, rows) for method, rows in regrets.items()]
    savings = [each.saving for each in methods if each.saving is not None]
    verdict: Verdict = "helped" if all(saving.low > 0 for saving in savings) else "unclear"
    if any(saving.high < 0 for saving in savings):
        verdict = "hurt"
    fixed = None if constant is None else beside_ours("constant", constant)
    return TransferComparison(len(ours), methods, verdict, fixed)


def block_estimate(
    values: np.ndarray, masses: np.ndarray | None = None, lowest: float = -math.inf
) -> Estimate:
    """The weighted mean of rows, with Student's interval over blocks of consecutive rows.

    Neighbouring days are alike, so rows taken one by one would give too narrow an interval. There
    are √n blocks, and at least ten: the method of batch means.

    >>> block_estimate(np.array([1.0, 2.0, 3.0]), lowest=0)
    Estimate(mean=2.0, low=0.0, high=4.48...)
    """
    masses = np.ones(len(values)) if masses is None else masses
    values, masses = values[masses > 0], masses[masses > 0]
    mean = float(np.average(values, weights=masses))
    count = min(len(values), max(_FEWEST_BLOCKS, math.isqrt(len(values))))
    pulls = np.array([part.sum() for part in np.array_split(masses * (values - mean), count)])
    low, high = interval(mean + pulls * count / masses.sum(), lowest, math.inf)
    return Estimate(mean, float(low), float(high))


def _constant_regrets(
    data: TransferDataModule, problem: DecisionProblem | None
) -> np.ndarray | None:
    seen, test = data.instances("train"), data.instances("test")
    if problem is None or test.context is not None:  # no one decision need suit every context
        return None

    def scale(split: Split) -> torch.Tensor:
        return torch.tensor(data.problem_scale(split, problem), dtype=torch.float64)

    assert seen.labels is not None
    assert test.labels is not None
    labels = scaled_rows(seen.labels, scale("train"))
    fixed = best_single_decision(replace(seen, labels=labels, decisions=None), problem)
    labels = scaled_rows(test.labels, scale("test"))
    return regret_of(problem, fixed.expand(len(test), *fixed.shape), labels).numpy()
