"""Ranking by the regret of what a model would learn from the source's rows."""

import numpy as np
import torch
from torch import Tensor

from ptotransfer.distance.ground import Ground, Side, objective_gaps
from ptotransfer.ranking.carrying import Carried, Carrier, most_matched
from ptotransfer.ranking.matching import Matching
from ptotransfer.ranking.pooling import pooled_regrets
from ptotransfer.ranking.setting import Setting

POOLED, SINGLE, BLIND = 0.75, 0.25, 0.5


def row_scores(setting: Setting, source: Side) -> np.ndarray:
    """The regret of deciding each target row from the source rows that resemble it.

    ``0.75 pooled + 0.25 single + 0.5 beyond · blind``. Pooled is the regret of the one decision
    that suits all the matched rows. Single is the mean regret of their own decisions, which
    steadies the first pick on a small target. Blind is that of any source row's decision, and is
    charged for how far the row lies beyond the source's features, where a model can only guess.
    """
    ground, target = setting.ground, setting.optimal
    assert source.labels is not None

    def metric(first: Tensor, second: Tensor) -> Tensor:
        sides = source._replace(features=first), target._replace(features=second)
        return ground.cost("features", *sides)

    carrier = Carrier(
        source.features,
        source.labels.reshape(len(source.labels), -1),
        source.labels.new_tensor(source.row_masses()),
        metric,
        most=most_matched(len(target.features)),
        reweigh=ground.feature_metric is None,
    )
    matched = source.take(carrier.kept)
    scores = [
        _block_scores(ground, carrier.matching, matched, target.take(carried.rows), carried)
        for carried in carrier.carry(target.features)
    ]
    return torch.cat(scores).cpu().numpy()


def _block_scores(
    ground: Ground, matching: Matching, source: Side, target: Side, carried: Carried
) -> Tensor:
    assert ground.problem is not None
    assert target.labels is not None
    assert target.objectives is not None
    shape = target.labels.shape[1:]

    def scenarios(rows: slice) -> Tensor:
        labels = carried._replace(shares=carried.shares[rows]).scenarios()
        return labels.reshape(*labels.shape[:2], *shape)

    pooled = pooled_regrets(ground.problem, target, carried.means().reshape(-1, *shape), scenarios)
    regrets = objective_gaps(ground.pairwise_objective(source, target), target.objectives)
    single = (carried.shares * regrets.T).sum(dim=1)
    blind = matching.masses @ regrets / matching.masses.sum()
    return POOLED * pooled + SINGLE * single + BLIND * matching.beyond(target.features) * blind
