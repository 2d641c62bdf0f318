"""Ranking by item-level transport: whole maps never resemble each other, but their cells do."""

import math

import numpy as np
import torch
from torch import Tensor

from ptotransfer.distance.ground import Side, shaped_like
from ptotransfer.distance.items import ItemLayout, item_layout
from ptotransfer.errors import InputError
from ptotransfer.ranking.carrying import Carrier, fingerprint, most_matched
from ptotransfer.ranking.pooling import pooled_regrets, separable
from ptotransfer.ranking.relevance import spread, standardized
from ptotransfer.ranking.setting import Setting
from ptotransfer.ranking.sizes import subsamples

_FEWEST_INSTANCES = 128
"""Items of one instance are alike, as a map's share its light, so they come from many."""

_STEPS = 256
"""To a standard deviation: finer than the narrowest bandwidth can tell."""


def row_scores(setting: Setting, source: Side) -> np.ndarray:
    """The regret of deciding on the labels of the source items that resemble each target item."""
    problem, target, layout = setting.ground.problem, setting.optimal, _layout(setting)
    most = most_matched(len(target.features) * layout.count)
    instances = max(_FEWEST_INSTANCES, math.ceil(most / layout.count))
    source = next(subsamples(source, instances, setting.seed))
    assert problem is not None
    assert source.labels is not None
    assert target.labels is not None
    labels, shape = source.labels.reshape(-1, 1), target.labels.shape
    features = shaped_like(source.features, target.features, "Its features")
    here, there = layout.describe(features), layout.describe(target.features)
    center, unit = here.mean(dim=0), spread(here)
    masses = labels.new_tensor(source.row_masses()).repeat_interleave(layout.count)
    carrier = Carrier((here - center) / unit, labels, masses, torch.cdist, most=most)
    distinct, places = _distinct(standardized(there, center, unit))
    means, quantiles = [], []
    for carried in carrier.carry(distinct):
        means.append(carried.means()[:, 0])
        if not problem.linear:
            quantiles.append(carried.scenarios()[..., 0])
    places, table = places.reshape(shape), torch.cat(quantiles or means)

    def scenarios(rows: slice) -> Tensor:
        return table[places[rows]].movedim(-1, 1)

    return pooled_regrets(problem, target, torch.cat(means)[places], scenarios).cpu().numpy()


def applies(setting: Setting) -> bool:
    """Whether the target's instances surely divide into items that their features tell apart."""
    if (layout := _possible_layout(setting)) is None or may_apply(setting):
        return False
    sample = setting.target.features[:_FEWEST_INSTANCES]
    items = layout.describe(sample).unflatten(0, (len(sample), layout.count))
    return bool((items != items[:, :1]).any())


def may_apply(setting: Setting) -> bool:
    """Whether there are just as many features as labels: one for each item, or a coincidence."""
    layout = _possible_layout(setting)
    return layout is not None and setting.target.features.shape[1:] == layout.grid


def _possible_layout(setting: Setting) -> ItemLayout | None:
    try:
        return _layout(setting)
    except InputError:
        return None


def _layout(setting: Setting) -> ItemLayout:
    problem, target = setting.ground.problem, setting.target
    assert problem is not None
    assert target.labels is not None
    features, labels = tuple(target.features.shape[1:]), tuple(target.labels.shape[1:])
    if (layout := item_layout(features, labels)) is None:
        raise InputError(
            f"Features of shape {features} a row do not divide among labels of shape {labels}. "
            "Items need features (items, d) for labels (items,), or an image of equal tiles for "
            "a grid of labels. Reshape them, or rank by matched_regret."
        )
    if setting.ground.feature_metric is not None:
        raise InputError("feature_metric compares whole rows, not items. Rank by matched_regret.")
    if not separable(problem, target.labels):
        raise InputError(
            f"A row's labels belong together in {type(problem).__name__}, so items cannot be "
            "matched one by one. Rank by matched_regret."
        )
    return layout


def _distinct(items: Tensor) -> tuple[Tensor, Tensor]:
    """The items that differ once rounded, each to be matched once, and every item's place there."""
    rounded = (items * _STEPS).round_() / _STEPS
    keys, places = fingerprint(rounded).unique(return_inverse=True)
    return rounded.new_empty(len(keys), items.shape[1]).index_copy_(0, places, rounded), places
