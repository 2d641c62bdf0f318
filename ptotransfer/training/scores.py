"""Regret and error, in the user's units and whatever the batch sizes and processes."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.data import DistributedSampler

from ptotransfer.arrays import moved
from ptotransfer.distance.sample import Sample
from ptotransfer.errors import InputError, numbered
from ptotransfer.instances import Context
from ptotransfer.models.losses.direct import squared_error
from ptotransfer.models.prediction import call_module, predict_labels
from ptotransfer.problems.base import DecisionProblem, check_sense, normalized_regret, regret_of
from ptotransfer.training.data.base import Split, SplitDataModule
from ptotransfer.training.optima import Optima

_ROWS_TO_TELL_THE_SENSE = 5


class Truth(NamedTuple):
    """What predictions for some rows are scored against.

    Attributes:
        labels: In the model's units.
        weights: One for each row, ``(n,)``.
        context: What is known when deciding.
        scale: The factor from the model's units to those in which the problem is solved, if any.
        solved: Decisions and objectives that came with the rows.
    """

    labels: Tensor
    weights: Tensor
    context: Context | None = None
    scale: Tensor | None = None
    solved: tuple[Tensor, Tensor] | None = None

    def optimal(self, optima: Optima) -> Tensor:
        """The rows' optimal decisions."""
        return optima(unscaled(self.labels, self.scale), self.context, self.solved)

    def regrets(self, problem: DecisionProblem, predictions: Tensor, optimal: Tensor) -> Tensor:
        """The regret of deciding on each row of ``predictions``, shape ``(n,)``."""
        decisions = problem.decide(unscaled(predictions, self.scale), context=self.context)
        labels = unscaled(self.labels, self.scale)
        return regret_of(problem, decisions, labels, self.context, optimal)


def unscaled(values: Tensor, scale: Tensor | None) -> Tensor:
    """Labels or predictions ``(n, ...)`` times ``scale``, which is ``(n,)``, ``(1,)`` or absent."""
    if scale is None:
        return values
    scale = moved(scale, values.device, double=False).to(values.dtype)
    return values * scale.reshape(-1, *[1] * (values.ndim - 1))


class EpochScores:
    """Weighted totals over one loader's batches, for each start of the predictor.

    Args:
        optima: The problem, and its decisions that are known already.
        starts: How many predictions each batch brings.
        loader: Where the batches come from. Rows that its sampler repeats, to give every process
            as many, are left out.
    """

    def __init__(self, optima: Optima, starts: int, loader: Any = None) -> None:
        self.optima = optima
        self.totals = torch.zeros(starts, 4, dtype=torch.float64)
        self.unseen = _own_rows(getattr(loader, "sampler", None))

    def add(self, predictions: list[Tensor], truth: Truth) -> None:
        """Count one batch."""
        problem, weights = self.optima.problem, moved(truth.weights).clone()
        if self.unseen is not None:
            weights[self.unseen :] = 0
            self.unseen = max(0, self.unseen - len(weights))
        optimal = truth.optimal(self.optima)
        labels = unscaled(truth.labels, truth.scale)
        best = problem.objective(optimal, labels, context=truth.context)
        for start, predicted in enumerate(predictions):
            regrets = truth.regrets(problem, predicted, optimal)
            errors = squared_error(predicted, truth.labels)
            columns = torch.stack([regrets, best.abs(), errors, torch.ones_like(errors)])
            self.totals[start] += moved(columns) @ weights

    def summed(self, trainer: Any) -> Tensor:
        """The totals of all the trainer's processes, shape ``(starts, 4)``."""
        if trainer.world_size == 1:
            return self.totals
        on_device = moved(self.totals.clone(), trainer.strategy.root_device)
        return trainer.strategy.reduce(on_device, reduce_op="sum")


class SplitScorer:
    """Scores a module, as often as it changes, on rows that are read and solved once.

    Args:
        module: Any module whose ``forward`` gives predicted labels.
        sample: The rows.
        problem: What the predictions are for.
        scale: The factor from the labels' units to those in which the problem is solved.
    """

    def __init__(
        self,
        module: nn.Module,
        sample: Sample,
        problem: DecisionProblem,
        scale: float | np.ndarray = 1.0,
    ) -> None:
        rows = sample.instances
        if rows.labels is None:
            raise InputError("The rows to score have no labels.", remedy="Give them.")
        self.module, self.inputs, self.problem = module, sample.inputs, problem
        # As a step would have them, so that the module's own record of solved rows serves.
        dtype = torch.promote_types(getattr(module, "dtype", torch.float64), torch.float32)
        masses = torch.ones(len(rows)) if rows.masses is None else rows.masses
        scales = torch.tensor(np.ravel(scale), dtype=torch.float64)
        self.truth = Truth(rows.labels.to(dtype), moved(masses), rows.context, scales)
        optima = getattr(module, "optima", None)
        shared = isinstance(optima, Optima) and optima.problem is problem
        with numbered(sample.rows):
            self.optimal = self.truth.optimal(optima if shared and optima else Optima(problem))
            self._check_sense()

    def regrets(self) -> Tensor:
        """The regret on each row, shape ``(n,)``, in float64."""
        return self._by_row()[0]

    def means(self) -> tuple[float, float]:
        """The mean regret and the mean squared error, weighted by any masses."""
        regret, error = (self._by_row() @ self.truth.weights / self.truth.weights.sum()).tolist()
        return regret, error

    def _check_sense(self) -> None:
        """Refuse a problem by which each row does better to decide on its neighbour's labels."""
        problem, context = self.problem, self.truth.context
        labels = unscaled(self.truth.labels, self.truth.scale)
        others = self.optimal.roll(1, 0)
        if context is not None:
            others = problem.decide(labels.roll(1, 0), context=context)
        other, own = (
            moved(problem.objective(z, labels, context=context)) for z in (others, self.optimal)
        )
        differs = ~torch.isclose(other, own, rtol=1e-3)
        if differs.sum() >= _ROWS_TO_TELL_THE_SENSE:
            check_sense(problem, other[differs], own[differs], margin=0)

    def _by_row(self) -> Tensor:
        labels, model = self.truth.labels, partial(call_module, self.module)
        predictions = predict_labels(
            model, self.inputs, labels.shape[1:], name="The model", module=self.module
        )
        predictions = predictions.to(labels.dtype)
        regrets = self.truth.regrets(self.problem, predictions, self.optimal)
        return moved(torch.stack([regrets, squared_error(predictions, labels)]))


def row_regrets(
    module: nn.Module, data: SplitDataModule, split: Split, problem: DecisionProblem | None = None
) -> np.ndarray:
    """A module's regret on each row of a split, in the units of ``val/regret`` and ``test/regret``.

    The problem is by default the data module's, or else the module's.
    """
    problem = problem or problem_of(data, module)
    if problem is None:
        raise InputError("Regret needs a problem.", argument="problem", remedy="Give one.")
    sample, scale = data.sample(split), data.problem_scale(split, problem)
    return SplitScorer(module, sample, problem, scale).regrets().numpy()


def problem_of(*owners: Any) -> DecisionProblem | None:
    """The problem of the first of these modules or data modules that has one."""
    problems = (getattr(owner, "problem", None) for owner in owners)
    return next((each for each in problems if isinstance(each, DecisionProblem)), None)


def loader_at(loaders: Any, index: int) -> Any:
    """One of a trainer's loaders, which come alone, in a list or in a dict."""
    loaders = list(loaders.values()) if isinstance(loaders, dict) else loaders
    return loaders[index] if isinstance(loaders, list | tuple) else loaders


def figures(totals: Tensor) -> dict[str, float]:
    """What is logged, from one start's totals. An undefined normalised regret is left out."""
    regret, optimal, error, weight = totals
    normalized = normalized_regret(regret, optimal)
    defined = {} if normalized is None else {"normalized_regret": normalized}
    return {"regret": float(regret / weight), **defined, "mse": float(error / weight)}


def _own_rows(sampler: Any) -> int | None:
    """How many of this process's rows come before the padding, if there may be any."""
    if not isinstance(sampler, DistributedSampler):
        return None
    return len(range(sampler.rank, len(sampler.dataset), sampler.num_replicas))  # type: ignore[arg-type]
