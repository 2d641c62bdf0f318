"""From scores and couplings to weights for ordinary weighted training."""

from collections.abc import Mapping

import numpy as np
import torch

from ptotransfer.arrays import chunks
from ptotransfer.distance.ground import GroundCost
from ptotransfer.distance.target import PreparedTarget
from ptotransfer.instances import Instances
from ptotransfer.problems.base import DecisionProblem
from ptotransfer.ranking.rules.baselines import Measure
from ptotransfer.ranking.scores import SourceScores, score_sources

_BANDWIDTH = 0.25
"""Of the mean feature cost: wide, since a sharp coupling would leave few rows to train on."""


def source_weights(
    sources: Mapping[str, Instances],
    target: Instances = None,
    problem: DecisionProblem | None = None,
    *,
    by: str | Measure = "auto",
    scale_labels: bool = False,
    seed: int = 0,
) -> dict[str, float]:
    """How much each source should count in training a model for ``target``. Nothing is trained.

    The five best sources of :func:`rank_sources`, whose arguments these are, share a weight of 1,
    best first. Those that the target's rows cannot tell apart share it evenly, and a clear winner
    takes it all. A source that gets no weight is left out.

    >>> from ptotransfer import Newsvendor
    >>> days = [[0.0], [1.0]]
    >>> sources = {"busy": Instances(days, [[30], [40]]), "alike": Instances(days, [[11], [21]])}
    >>> source_weights(sources, Instances(days, [[10], [20]]), Newsvendor(4, 1))
    {'alike': 1.0}
    """
    if isinstance(sources, SourceScores):
        return sources.source_weights()
    scores = score_sources(sources, target, problem, by=by, scale_labels=scale_labels, seed=seed)
    return scores.source_weights()


def row_weights(source: Instances, target: Instances) -> np.ndarray:
    """A weight of mean 1 for each source row: higher where the features resemble the target's.

    Half is the row's mass under the entropic coupling that fixes the target's side alone, and
    half its own mass. The target's labels are not read.
    """
    ground = GroundCost(None)
    prepared = PreparedTarget(target, ground, scales=False)
    here, there = prepared.prepare(source), prepared.given
    own, wanted = (torch.from_numpy(side.row_masses()) for side in (here, there))
    received = torch.zeros_like(own)
    for rows in chunks(len(target), len(source)):
        costs = ground.cost("features", here, there.take(rows)).cpu()
        widths = (_BANDWIDTH * own @ costs).clamp(min=torch.finfo(costs.dtype).tiny)
        received += (own.log()[:, None] - costs / widths).softmax(dim=0) @ wanted[rows]
    return (len(source) * torch.lerp(own, received, 0.5)).numpy()
