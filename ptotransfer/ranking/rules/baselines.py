"""The rules that measure two whole datasets against each other, and a user's own measure."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
import torch
from torch import Tensor

from ptotransfer.arrays import as_tensor, chunks, moved
from ptotransfer.distance.ground import PreparedInstances
from ptotransfer.distance.regret import regret_between
from ptotransfer.distance.target import PreparedTarget
from ptotransfer.errors import InputError
from ptotransfer.instances import Instances
from ptotransfer.problems.base import DecisionProblem
from ptotransfer.ranking.rules.base import DistanceOptions, Rule

Measure: TypeAlias = Callable[[Instances, Instances, DecisionProblem | None], Any]
"""From a source, a target and the problem to one number, or one for each target row."""


class DistanceRule(Rule):
    """The transport cost of features, labels and decisions together.

    A row's score is its potential: how the cost would move if that row counted for more.
    """

    needs_decisions = False
    needs_scales = True

    def row_scores(self, target: PreparedTarget, factor: float) -> np.ndarray:
        source = target.ground.rescaled(self.source, factor)
        potentials = target.distance(source, **vars(self.options)).potentials
        assert potentials is not None
        return potentials


class TransportedRegretRule(Rule):
    """The regret of giving each target row the decisions of the source rows that resemble it."""

    # Another draw of the target moves the coupling too, which no row's own regret shows. On
    # generated newsvendors, the coupling's derivative gave intervals 1.4 to 1.7 times as wide.
    widening = 1.5

    def row_scores(self, target: PreparedTarget, factor: float) -> np.ndarray:
        source = target.ground.rescaled(self.source, factor)
        return regret_between(target.ground, source, target.given, self.options.memory_gb).regrets


class MMDRule(Rule):
    """The squared maximum mean discrepancy of features and labels, which ignores decisions.

    The kernel is ``exp(−(‖x − x'‖² / s_x² + ‖y − y'‖² / s_y²) / 2)``, with the target's scales
    ``s``. A row's score is its influence: how the value would move if that row counted for more.
    """

    needs_decisions = False
    needs_scales = True
    pairs_decisions = False

    def row_scores(self, target: PreparedTarget, factor: float) -> np.ndarray:
        source, rows = target.ground.rescaled(self.source, factor), target.given
        within_source = source.row_masses() @ _kernel_means(target, source, source)
        within, across = (_kernel_means(target, side, rows) for side in (rows, source))
        return np.asarray(within_source + 2 * (within - across) - rows.row_masses() @ within)


def _kernel_means(
    target: PreparedTarget, over: PreparedInstances, at: PreparedInstances
) -> np.ndarray:
    """The kernel's mean over one dataset, at each row of another."""
    terms = ("features",) if target.given.labels is None else ("features", "labels")
    masses = torch.from_numpy(over.row_masses()).to(over.features.device)

    def means(block: PreparedInstances) -> Tensor:
        costs = [target.ground.cost(t, over, block) / getattr(target.scales, t) for t in terms]
        return masses @ torch.stack(costs).square_().sum(dim=0).mul_(-0.5).exp_()

    return torch.cat([means(at.take(r)) for r in chunks(len(at), 8 * len(over))]).cpu().numpy()


class MeasureRule(Rule):
    """A user's function of a source, a target and the problem.

    If it gives one number and not one a row, that has shape ``()``.
    """

    needs_decisions = False
    pairs_decisions = False

    def __init__(
        self, source: PreparedInstances, options: DistanceOptions, *, measure: Measure
    ) -> None:
        super().__init__(source, options)
        self.measure = measure

    def row_scores(self, target: PreparedTarget, factor: float) -> np.ndarray:
        source = target.ground.rescaled(self.source, factor)
        names = target.instances.columns
        datasets = (
            Instances(s.features, s.labels, s.decisions, s.masses, context=s.context, columns=names)
            for s in (source, target.given)
        )
        given = self.measure(next(datasets), next(datasets), target.ground.problem)
        if not hasattr(given, "shape") and hasattr(given, "__float__"):
            given = float(given)  # as a Distance is
        remedy = f"Return one number, or one for each of the target's {len(target.given)} rows."
        if given is None:
            raise InputError("The function in by returned None.", argument="by", remedy=remedy)
        scores = moved(as_tensor(given, "The result of by").detach()).numpy()
        if scores.shape not in ((), (len(target.given),), (len(target.given), 1)):
            raise InputError(
                f"The function in by returned shape {scores.shape}.", argument="by", remedy=remedy
            )
        if not np.isfinite(scores).all():
            raise InputError(
                "The function in by returned a score that is not finite.",
                argument="by",
                remedy="Give every source a finite one: a large one, if it cannot serve.",
            )
        return scores.ravel() if scores.ndim else scores
