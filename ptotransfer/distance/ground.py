"""The ground cost: the three unscaled terms between a source instance and a target instance."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
import torch
from torch import Tensor

from ptotransfer.arrays import as_tensor, check_finite, chunks, first_row, moved, sample_positions
from ptotransfer.distance.euclidean import euclidean, paired_euclidean
from ptotransfer.errors import InputError, numbered, unknown_name
from ptotransfer.instances import Context, Instances, distinct_contexts, take_context
from ptotransfer.problems.base import (
    DecisionProblem,
    check_decisions,
    check_is_problem,
    decision_degree,
)
from ptotransfer.transport.costs import spans
from ptotransfer.transport.masses import normalized
from ptotransfer.transport.result import Floats

Metric: TypeAlias = Callable[[Tensor, Tensor], Any]
"""From rows ``(n, ...)`` and ``(m, ...)`` to their distances ``(n, m)``."""

Embedding: TypeAlias = Callable[[Tensor], Any]
"""From a batch of features ``(n, ...)`` to what is compared in their place ``(n, ...)``."""

SCORE_UNDER = ("target", "source", "both")

MAX_SOLVES = 250_000
"""The budget for two datasets with context: one side's rows times the other's distinct contexts."""

_METRIC_ROWS = 128
_ROUNDING = 1e-13
"""Objectives that differ by less than this share of their size differ by rounding alone."""


@dataclass(frozen=True, eq=False)
class PreparedInstances:
    """One dataset, ready to compare: embedded, checked, solved and scored, on one device.

    Attributes:
        positions: Where each row is in the dataset as the user gave it, counted from 0.
        objectives: The value of each row's decision under its own labels and context.
        predictions: The labels that the decisions were solved for, where a model gave them.
    """

    features: Tensor
    positions: np.ndarray
    labels: Tensor | None = None
    masses: Tensor | None = None
    context: Context | None = None
    decisions: Tensor | None = None
    objectives: Tensor | None = None
    predictions: Tensor | None = None

    def __len__(self) -> int:
        return len(self.features)

    def take(self, rows: slice | Tensor | np.ndarray) -> "PreparedInstances":
        """The rows at a slice, at indices or under a mask."""
        rows = rows.numpy(force=True) if isinstance(rows, Tensor) else rows
        index = rows if isinstance(rows, slice) else torch.from_numpy(rows)
        tensors = {name: v[index] for name, v in vars(self).items() if isinstance(v, Tensor)}
        return PreparedInstances(
            **tensors, positions=self.positions[rows], context=take_context(self.context, index)
        )

    def sample(self, size: int, seed: int) -> "PreparedInstances":
        """At most ``size`` of the rows that have mass, drawn without replacement, in order."""
        rows = np.flatnonzero(self.row_masses())
        rows = rows[sample_positions(len(rows), size, seed)]
        return self if len(rows) == len(self) else self.take(rows)

    def row_masses(self) -> Floats:
        """The rows' masses, summing to 1, shape ``(n,)``."""
        return normalized(self.masses, len(self), "masses")


@dataclass(frozen=True)
class GroundCost:
    """How two instances are compared. See :func:`dataset_distance` for the arguments."""

    problem: DecisionProblem | None
    feature_metric: Metric | None = None
    label_metric: Metric | None = None
    embed: Embedding | None = None
    score_under: str = "target"

    def __post_init__(self) -> None:
        if self.score_under not in SCORE_UNDER:
            raise unknown_name("score_under", self.score_under, SCORE_UNDER)
        if self.problem is not None:
            check_is_problem(self.problem)
        for name in ("feature_metric", "label_metric", "embed"):
            if (given := getattr(self, name)) is not None and not callable(given):
                raise InputError(
                    f"{name} must be a function of arrays, not {given!r}.", argument=name
                )

    def prepare(
        self, instances: Instances, name: str, device: torch.device | None = None
    ) -> PreparedInstances:
        """Do all the work that concerns one dataset alone. ``name`` is for messages.

        The result is on ``device``, or else on that of the features. Comparing takes float64, so
        the CPU stands in for an Apple GPU, which has none.
        """
        check_is_instances(instances, name)
        features = self._embedded(instances.features, name)
        device = device or features.device
        device = torch.device("cpu") if device.type == "mps" else device
        labels, decisions, masses = (
            None if values is None else moved(values, device)
            for values in (instances.labels, instances.decisions, instances.masses)
        )
        context = {key: moved(v, device) for key, v in (instances.context or {}).items()} or None
        features = moved(features, device, double=False)
        rows = PreparedInstances(features, np.arange(len(features)), labels, masses, context)
        if self.problem is None or labels is None:
            return rows
        self.problem.check_labels(labels, f"{name} labels")
        if decisions is not None:
            decisions = check_decisions(
                self.problem, decisions, labels, f"{name} decisions", context
            )
        return self.deciding(rows, decisions)

    def deciding(
        self, rows: PreparedInstances, decisions: Tensor | None = None
    ) -> PreparedInstances:
        """``rows`` with the given decisions, or else the optimal ones, and their objectives."""
        assert self.problem is not None
        objectives = None
        with numbered(rows.positions):
            if decisions is None:
                decisions = self.problem.solve(rows.labels, context=rows.context).double()
            if rows.labels is not None:
                objectives = self.problem.objective(decisions, rows.labels, context=rows.context)
                check_finite(objectives, f"The objective of {type(self.problem).__name__}")
        return replace(rows, decisions=decisions, objectives=objectives, predictions=None)

    def predicting(self, rows: PreparedInstances, predictions: Tensor) -> PreparedInstances:
        """``rows`` with the decisions that are optimal for a model's ``predictions``."""
        assert self.problem is not None
        predictions = moved(predictions, rows.features.device)
        with numbered(rows.positions):
            decisions = self.problem.decide(predictions, context=rows.context).double()
        return replace(self.deciding(rows, decisions), predictions=predictions)

    def rescaled(self, rows: PreparedInstances, factor: float | Tensor) -> PreparedInstances:
        """``rows`` with labels times ``factor``, one or ``(n,)``, and decided in those units."""
        if rows.labels is None or (not isinstance(factor, Tensor) and factor == 1):
            return rows
        labels = times(rows.labels, factor)
        if self.problem is None or rows.decisions is None or rows.objectives is None:
            return replace(rows, labels=labels)
        if (degree := decision_degree(self.problem, rows.context)) is not None:
            decisions, objectives = times(rows.decisions, factor**degree), rows.objectives * factor
            return replace(rows, labels=labels, decisions=decisions, objectives=objectives)
        with numbered(rows.positions):
            self.problem.check_labels(labels, "labels at the target's level")
        return self.deciding(replace(rows, labels=labels))

    def cost(self, term: str, source: PreparedInstances, target: PreparedInstances) -> Tensor:
        """The ``(n, m)`` float64 cost of ``"features"``, ``"labels"`` or ``"decisions"``."""
        if term != "decisions":
            with numbered(source.positions):
                return self.distances(term, getattr(source, term), getattr(target, term))
        if self.score_under == "target":
            return self.disparity(source, target)
        under_source = self.disparity(target, source).T
        if self.score_under == "source":
            return under_source.contiguous()
        return (self.disparity(source, target) + under_source) / 2

    def paired_cost(
        self, term: str, source: PreparedInstances, target: PreparedInstances
    ) -> Tensor:
        """The diagonal of :meth:`cost` between equally many rows, shape ``(n,)``."""
        if term == "decisions":
            sides = {"target": (source, target), "source": (target, source)}
            chosen = [pair for under, pair in sides.items() if self.score_under in (under, "both")]
            return torch.stack([self._paired_disparity(*pair) for pair in chosen]).mean(dim=0)
        if (self.feature_metric if term == "features" else self.label_metric) is None:
            return paired_euclidean(getattr(source, term), getattr(target, term))
        # A user's metric gives all pairs, so a few rows go at a time.
        parts = spans(0, len(source), _METRIC_ROWS)
        return torch.cat([self.cost(term, source.take(s), target.take(s)).diag() for s in parts])

    def distances(self, term: str, first: Tensor, second: Tensor) -> Tensor:
        """The ``(n, m)`` float64 distances between rows of ``"features"`` or of ``"labels"``."""
        metric = self.feature_metric if term == "features" else self.label_metric
        if metric is not None:
            return _measured(metric, first, second, f"{term[:-1]}_metric")
        return euclidean(shaped_like(first, second, f"The source's {term}"), second)

    def disparity(self, deciders: PreparedInstances, judges: PreparedInstances) -> Tensor:
        """``|g(z_i; y_j) − g(z_j; y_j)|`` for deciders ``i`` and judges ``j``, ``(n, m)``."""
        assert judges.objectives is not None
        return objective_gaps(self.pairwise_objective(deciders, judges), judges.objectives)

    def pairwise_objective(self, deciders: PreparedInstances, judges: PreparedInstances) -> Tensor:
        """``g(z_i; y_j)`` for the decisions of one side under the labels of another, ``(n, m)``.

        A decision may be infeasible under another context, so there it is solved again.
        """
        assert self.problem is not None
        assert judges.labels is not None
        if _count_contexts(judges) > 1:
            values = self._pairwise_by_context(deciders, judges)
        else:
            decisions = self.decisions_for(deciders, judges)
            values = self.problem.pairwise_objective(decisions, judges.labels, judges.context)
        if not math.isfinite(values.sum()) and not values.isfinite().all():
            raise InputError(
                f"The objective of {type(self.problem).__name__} is NaN or infinite for one row's "
                "decision under another row's labels.",
                argument="problem",
                remedy="Give every such pair a finite value, with a penalty where the decision is "
                "infeasible.",
            )
        return values

    def decisions_for(
        self,
        deciders: PreparedInstances,
        judges: PreparedInstances,
        pairs: tuple[Tensor, Tensor] | None = None,
    ) -> Tensor:
        """What decider ``i`` decides under the context of judge ``j``, for ``pairs = (i, j)``.

        That is its own decision where the two contexts are the same, and otherwise the optimum
        for its labels, or its predictions, under the judge's. By default, every decider is paired
        with the first judge.
        """
        assert self.problem is not None
        assert deciders.decisions is not None
        assert judges.decisions is not None
        own = shaped_like(
            deciders.decisions, judges.decisions, "One side's decisions", "the other's"
        )
        if not deciders.context and not judges.context:
            return own if pairs is None else own[pairs[0]]
        i, j = pairs or (torch.arange(len(own)), torch.zeros(len(own), dtype=torch.long))
        decisions, context = own[i], take_context(judges.context, j)
        again = ~_same_context(take_context(deciders.context, i), context, len(i))
        if again.any():
            basis = deciders.labels if deciders.predictions is None else deciders.predictions
            if basis is None:
                raise InputError(
                    "Decisions without labels cannot be carried to another context.",
                    argument="decisions",
                    remedy="Give the predictions that they were solved for.",
                )
            solve = self.problem.solve if deciders.predictions is None else self.problem.decide
            with numbered(deciders.positions[i[again].numpy()]):
                solved = solve(basis[i[again]], context=take_context(context, again))
            decisions[again] = solved.double().reshape(-1, *own.shape[1:])
        return decisions

    def affordable_rows(
        self, source: Instances | PreparedInstances, target: Instances | PreparedInstances
    ) -> int | None:
        """The rows a side that keep the decision term within `MAX_SOLVES`; ``None`` if all do."""
        if self.problem is None or target.labels is None:
            return None
        directions = {"target": (source, target), "source": (target, source)}
        limits = []
        for under, (deciders, judges) in directions.items():
            contexts = _count_contexts(judges) if self.score_under in (under, "both") else 1
            if contexts > 1 and len(deciders) * contexts > MAX_SOLVES:
                limits.append(MAX_SOLVES // min(len(deciders), contexts, math.isqrt(MAX_SOLVES)))
        return min(limits, default=None)

    def _paired_disparity(self, deciders: PreparedInstances, judges: PreparedInstances) -> Tensor:
        assert self.problem is not None
        assert judges.objectives is not None
        each = torch.arange(len(deciders))
        decisions = self.decisions_for(deciders, judges, (each, each))
        values = self.problem.objective(decisions, judges.labels, context=judges.context)
        return objective_gaps(values, judges.objectives)

    def _pairwise_by_context(
        self, deciders: PreparedInstances, judges: PreparedInstances
    ) -> Tensor:
        """Solve each decider once for each distinct context, in batches, and score every pair."""
        assert self.problem is not None
        assert judges.context is not None
        assert judges.labels is not None
        m, group = len(judges), distinct_contexts(judges.context)[1]
        examples = torch.from_numpy(np.unique(group.numpy(), return_index=True)[1])
        values = judges.labels.new_empty(len(deciders), m)
        for rows in chunks(len(deciders), 4 * m * judges.labels[0].numel()):
            block = torch.arange(rows.start, rows.stop)
            pairs = block.repeat_interleave(len(examples)), examples.repeat(len(block))
            solved = self.decisions_for(deciders, judges, pairs).unflatten(0, (len(block), -1))
            tiled = torch.arange(m).repeat(len(block))
            values[rows] = self.problem.objective(
                solved[:, group].flatten(0, 1),
                judges.labels[tiled],
                context=take_context(judges.context, tiled),
            ).reshape(-1, m)
        return values

    def _embedded(self, features: Tensor, name: str) -> Tensor:
        if self.embed is None:
            return features
        batches = chunks(len(features), features[0].numel())
        with torch.no_grad():
            embedded = torch.cat([as_tensor(self.embed(features[b]), "embed") for b in batches])
        if len(embedded) != len(features):
            raise InputError(
                f"embed gave {len(embedded)} rows for {len(features)}.",
                argument="embed",
                remedy="Give one each.",
            )
        check_finite(embedded, f"The embedding of the {name} features")
        return embedded


def check_is_instances(instances: object, name: str) -> None:
    """Refuse bare arrays in place of a dataset."""
    if not isinstance(instances, Instances):
        raise InputError(
            f"{name} is a {type(instances).__name__}.",
            argument=name,
            remedy="Wrap it as Instances(features=..., labels=...).",
        )


def require_affordable(
    ground: GroundCost, source: Instances | PreparedInstances, target: Instances | PreparedInstances
) -> None:
    """Refuse work that needs the whole decision term, and cannot be marked as an estimate."""
    if (rows := ground.affordable_rows(source, target)) is not None:
        raise InputError(
            f"Comparing {len(source):,} rows with {len(target):,} whose contexts differ takes "
            f"more than the limit of {MAX_SOLVES:,} solves.",
            argument="context",
            remedy=f"Take at most {rows:,} rows of each with Instances.sample.",
        )


def shaped_like(rows: Tensor, model: Tensor, name: str, other: str = "the target's") -> Tensor:
    """``rows`` in the row shape of ``model``, from which they may differ only by axes of length 1.

    A user's objective would broadcast ``(n,)`` against ``(n, 1)`` without complaint.
    """
    if rows.shape[1:] == model.shape[1:]:
        return rows
    if rows[0].squeeze().shape != model[0].squeeze().shape:
        raise InputError(
            f"{name} have shape {tuple(rows.shape[1:])} a row, and {other} "
            f"{tuple(model.shape[1:])}.",
            remedy="Give both the same shape.",
        )
    return rows.reshape(len(rows), *model.shape[1:])


def times(rows: Tensor, factor: float | Tensor) -> Tensor:
    """``rows (n, ...)`` multiplied by one factor, or by one for each, ``(n,)``."""
    each = factor.reshape(-1, *[1] * (rows.ndim - 1)) if isinstance(factor, Tensor) else factor
    return rows * each


def objective_gaps(values: Tensor, references: Tensor) -> Tensor:
    """``|values − references|``, with rounding error as 0 lest a scale magnify it."""
    if not references.any():  # as for a newsvendor, whose optimum costs nothing
        return values.abs()
    gaps = (values - references).abs_()
    return gaps.masked_fill_(gaps < _ROUNDING * references.abs(), 0.0)


def share_one_context(first: PreparedInstances, second: PreparedInstances) -> bool:
    """Whether every row of both datasets has the same context, or none has any."""
    if not first.context and not second.context:
        return True
    heads = (take_context(side.context, slice(1)) for side in (first, second))
    same = _same_context(next(heads), next(heads), 1).all()
    return bool(same) and _count_contexts(first) == _count_contexts(second) == 1


def _count_contexts(rows: Instances | PreparedInstances) -> int:
    return int(distinct_contexts(rows.context)[1].max()) + 1 if rows.context else 1


def _same_context(first: Context | None, second: Context | None, count: int) -> Tensor:
    """Whether two contexts of ``count`` rows agree, row by row."""
    if not first or not second or first.keys() != second.keys():
        return torch.zeros(count, dtype=torch.bool)
    same = torch.ones(count, dtype=torch.bool)
    for name in first:
        ours, theirs = first[name].reshape(count, -1), second[name].reshape(count, -1)
        same &= (ours == theirs).all(dim=1).cpu() if ours.shape == theirs.shape else False
    return same


def _measured(metric: Metric, first: Tensor, second: Tensor, name: str) -> Tensor:
    costs = moved(as_tensor(metric(first.double(), second.double()), name).detach(), first.device)
    if costs.shape != (len(first), len(second)):
        raise InputError(
            f"{name} returned shape {tuple(costs.shape)}.",
            argument=name,
            remedy=f"It must give every pair's distance: ({len(first)}, {len(second)}).",
        )
    check_finite(costs, name)
    if (row := first_row(costs < 0)) is not None:
        raise InputError(
            "is negative.", argument=name, row=row, remedy="It must give distances of 0 or more."
        )
    return costs
