"""Ranking by item-level transport: whole maps never resemble each other, but their cells do."""

import math

import numpy as np
import torch
from torch import Tensor

from ptotransfer.distance.ground import PreparedInstances, shaped_like
from ptotransfer.distance.items import ItemLayout, item_layout
from ptotransfer.distance.target import PreparedTarget
from ptotransfer.errors import InputError
from ptotransfer.ranking.rules.base import DistanceOptions, Rule
from ptotransfer.ranking.rules.matched_regret import (
    Matching,
    deviation,
    fingerprint,
    most_matched,
    pooled_regrets,
    separable,
    standardized,
)
from ptotransfer.ranking.sizes import subsamples

_FEWEST_INSTANCES = 128
"""Items of one instance are alike, as a map's share its light, so they come from many."""

_STEPS = 256
"""To a standard deviation: finer than the narrowest bandwidth can tell."""


class ItemRegretRule(Rule):
    """The regret of deciding on the labels of the source items that resemble each target item."""

    pairs_decisions = False

    def __init__(self, source: PreparedInstances, options: DistanceOptions) -> None:
        super().__init__(source, options)
        self._learnt: dict[tuple[ItemLayout, int], tuple[Matching, Tensor, Tensor]] = {}

    def row_scores(self, target: PreparedTarget, factor: float) -> np.ndarray:
        problem, rows, layout = target.ground.problem, target.optimal, _layout(target)
        assert problem is not None
        assert rows.labels is not None
        matching, center, unit = self._learn(target, layout)
        items, places = _distinct(standardized(layout.describe(rows.features), center, unit))
        means, quantiles = [], []
        for block in matching.blocks(items):
            shares = matching.shares(items[block])
            means.append(matching.means(shares)[:, 0])
            if not problem.linear:
                quantiles.append(matching.scenarios(shares)[..., 0])
        places = places.reshape(rows.labels.shape)
        table = factor * torch.cat(quantiles or means)

        def scenarios(some: slice) -> Tensor:
            return table[places[some]].movedim(-1, 1)

        regrets = pooled_regrets(problem, rows, factor * torch.cat(means)[places], scenarios)
        return regrets.cpu().numpy()

    def _learn(self, target: PreparedTarget, layout: ItemLayout) -> tuple[Matching, Tensor, Tensor]:
        """The matching of the source's items, and the centre and unit of their features."""
        most = most_matched(len(target.given) * layout.count)
        if (layout, most) not in self._learnt:
            instances = max(_FEWEST_INSTANCES, math.ceil(most / layout.count))
            source = next(subsamples(self.source, instances, target.seed))
            assert source.labels is not None
            labels = source.labels.reshape(-1, 1)
            items = layout.describe(
                shaped_like(source.features, target.given.features, "Its features")
            )
            center, unit = items.mean(dim=0), deviation(items)
            masses = labels.new_tensor(source.row_masses()).repeat_interleave(layout.count)
            matching = Matching((items - center) / unit, labels, masses, torch.cdist, most=most)
            self._learnt[layout, most] = matching, center, unit
        return self._learnt[layout, most]


def has_items(target: PreparedTarget) -> bool:
    """Whether the target's instances surely divide into items that their features tell apart."""
    if (layout := _possible_layout(target)) is None or may_have_items(target):
        return False
    sample = target.given.features[:_FEWEST_INSTANCES]
    items = layout.describe(sample).unflatten(0, (len(sample), layout.count))
    return bool((items != items[:, :1]).any())


def may_have_items(target: PreparedTarget) -> bool:
    """Whether there are just as many features as labels: one for each item, or a coincidence."""
    layout = _possible_layout(target)
    return layout is not None and target.given.features.shape[1:] == layout.grid


def _possible_layout(target: PreparedTarget) -> ItemLayout | None:
    try:
        return _layout(target)
    except InputError:
        return None


def _layout(target: PreparedTarget) -> ItemLayout:
    problem, rows = target.ground.problem, target.given
    assert problem is not None
    assert rows.labels is not None
    features, labels = tuple(rows.features.shape[1:]), tuple(rows.labels.shape[1:])
    if (layout := item_layout(features, labels)) is None:
        raise InputError(
            f"Features of shape {features} a row do not divide among labels of shape {labels}. "
            "Items need features (items, d) for labels (items,), or an image of equal tiles for "
            "a grid of labels.",
            argument="by",
            remedy="Reshape them, or rank by matched_regret.",
        )
    if target.ground.feature_metric is not None:
        raise InputError(
            "feature_metric compares whole rows, not items.",
            argument="by",
            remedy="Rank by matched_regret.",
        )
    if not separable(problem, rows.labels):
        raise InputError(
            f"A row's labels belong together in {type(problem).__name__}, so items cannot be "
            "matched one by one.",
            argument="by",
            remedy="Rank by matched_regret.",
        )
    return layout


def _distinct(items: Tensor) -> tuple[Tensor, Tensor]:
    """The items that differ once rounded, each to be matched once, and every item's place there."""
    rounded = (items * _STEPS).round_() / _STEPS
    keys, places = fingerprint(rounded).unique(return_inverse=True)
    return rounded.new_empty(len(keys), items.shape[1]).index_copy_(0, places, rounded), places
