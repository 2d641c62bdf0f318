"""A few numbers for each row that foretell a model's regret there, and need no labels."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from ptotransfer.distance.ground import shaped_like
from ptotransfer.distance.items import ItemLayout, item_layout
from ptotransfer.instances import Context, Instances, take_context
from ptotransfer.problems.base import DecisionProblem
from ptotransfer.ranking.rules.matched_regret import (
    SCENARIOS,
    Matching,
    deviation,
    separable,
    spaced,
    standardized,
)

_MOST_COLUMNS = 64
"""Wider rows are replaced by their leading principal components."""

_COMPONENTS = 8
_FITTED_ROWS = 256
_MATCHED_ITEMS = 256
_DRAWS = 8


class Simulation(NamedTuple):
    """Labels that some rows might have, `_DRAWS` for each, and the best objective under them."""

    labels: Tensor
    optimal: Tensor
    context: Context | None


class Described(NamedTuple):
    """What no model can change about some rows: ``columns (m, d)``, and any simulated labels."""

    columns: Tensor
    simulation: Simulation | None


class RowDescriber:
    """Describes rows as the source's own are described.

    A row is its features and its context. Where it is made of items, such as a map's cells, no
    two rows are alike, but their items are. Each item then draws labels from the source items
    that resemble it, and a decision's mean regret under those labels describes the row.

    Args:
        source: Labelled rows.
        problem: Solves and scores.
        seed: Fixes the labels that are drawn.
    """

    def __init__(self, source: Instances, problem: DecisionProblem, seed: int = 0) -> None:
        assert source.labels is not None
        self._source, self._problem, self._seed = source, problem, seed
        self._layout = _layout(source, problem)
        if self._layout is None:
            self._reduce = reduction(source.features)
            return
        items = self._layout.describe(source.features)
        self._center, self._unit = items.mean(dim=0), deviation(items)
        # A source row draws from the other half, so that it never meets its own labels.
        self._matchings = [self._matching(source.take(slice(half, None, 2))) for half in (1, 0)]

    def describe(self, rows: Instances) -> Described:
        """The part of the description that is the same for every model."""
        features = shaped_like(rows.features, self._source.features, "Its features", "the source's")
        context = [
            values.reshape(len(rows), -1).double()
            for _, values in sorted((rows.context or {}).items())
        ]
        if self._layout is None:
            return Described(torch.cat([self._reduce(features), *context], dim=1), None)
        items = self._items(features).unflatten(0, (len(rows), -1))
        columns = torch.cat([items.amin(dim=1), items.amax(dim=1), *context], dim=1)
        return Described(columns, self._simulate(items, rows.context))

    def simulated_regrets(self, simulation: Simulation, decisions: Tensor) -> Tensor:
        """Each decision's mean regret under its row's simulated labels, shape ``(m,)``."""
        repeated = decisions.repeat_interleave(_DRAWS, dim=0)
        values = self._problem.objective(repeated, simulation.labels, context=simulation.context)
        return self._problem.shortfall(values, simulation.optimal).reshape(-1, _DRAWS).mean(dim=1)

    def _items(self, features: Tensor) -> Tensor:
        assert self._layout is not None
        return standardized(self._layout.describe(features), self._center, self._unit)

    def _matching(self, rows: Instances) -> Matching:
        assert rows.labels is not None
        labels = rows.labels.double().reshape(-1, 1)
        masses = torch.ones(len(labels), dtype=torch.float64)
        return Matching(
            self._items(rows.features), labels, masses, torch.cdist, most=_MATCHED_ITEMS
        )

    def _simulate(self, items: Tensor, context: Context | None) -> Simulation:
        assert self._source.labels is not None
        generator = torch.Generator().manual_seed(self._seed)
        drawn = items.new_empty(*items.shape[:2], _DRAWS)
        for half, matching in enumerate(self._matchings[: len(items)]):
            own, parts = items[half::2].flatten(0, 1), []
            for block in matching.blocks(own):
                quantiles = matching.scenarios(matching.shares(own[block]))[..., 0]
                picks = torch.randint(SCENARIOS, (len(quantiles), _DRAWS), generator=generator)
                parts.append(quantiles.gather(1, picks))
            drawn[half::2] = torch.cat(parts).unflatten(0, (-1, items.shape[1]))
        labels = drawn.movedim(2, 1).reshape(-1, *self._source.labels.shape[1:])
        context = take_context(context, torch.arange(len(items)).repeat_interleave(_DRAWS))
        optimal = self._problem.solve(labels, context=context)
        return Simulation(
            labels, self._problem.objective(optimal, labels, context=context), context
        )


def reduction(rows: Tensor, most: int = _MOST_COLUMNS) -> Callable[[Tensor], Tensor]:
    """What flattens rows like these to float64, and projects them if they have over ``most``."""
    if rows[0].numel() <= most:
        return lambda others: others.reshape(len(others), -1).double()
    fitted = rows[spaced(len(rows), _FITTED_ROWS)].flatten(1).double()
    center = fitted.mean(dim=0)
    fitted -= center
    values, vectors = torch.linalg.eigh(fitted @ fitted.T)
    leading = (values > 1e-10 * values[-1]).nonzero()[-min(_COMPONENTS, most) :, 0]
    axes = fitted.T @ vectors[:, leading]
    return lambda others: torch.cat(
        [(part.flatten(1).double() - center) @ axes for part in others.split(_FITTED_ROWS)]
    )


def _layout(source: Instances, problem: DecisionProblem) -> ItemLayout | None:
    """The items of the source's rows, if it surely has some that their features tell apart."""
    assert source.labels is not None
    layout = item_layout(source.features.shape[1:], source.labels.shape[1:])
    if layout is None or source.features.shape[1:] == layout.grid or len(source) < 2:
        return None
    sample = source.features[:_FITTED_ROWS]
    items = layout.describe(sample).unflatten(0, (len(sample), layout.count))
    varied = bool((items != items[:, :1]).any())
    return layout if varied and separable(problem, source.labels.double()) else None
