"""From scores and couplings to weights for ordinary weighted training."""

import numpy as np
import torch

from ptotransfer.arrays import chunks
from ptotransfer.distance.ground import Ground
from ptotransfer.instances import Instances
from ptotransfer.ranking.scores import Scores

_MOST_SOURCES = 5
_BANDWIDTH = 0.25
"""Of the mean feature cost: wide, since a sharp coupling would leave few rows to train on."""


def source_weights(scores: Scores) -> dict[str, float]:
    """Weights that sum to 1 for the five best sources, best first.

    A weight is ``exp(−lag / error)``: the lag is behind the best score, and the
    error is the leaders' mean standard error of that lag over the target's rows. So sources
    that the target cannot tell apart share the weight, and a clear winner takes it all.
    """
    leaders = scores.order[:_MOST_SOURCES]
    gaps = scores.rows[leaders] - scores.rows[leaders[0]]
    lags = np.maximum(gaps @ scores.masses, 0.0)
    errors = np.sqrt(np.square((gaps - lags[:, None]) * scores.masses).sum(axis=1))
    width = errors.sum() / max(len(leaders) - 1, 1)
    odds = np.exp(-lags / width) if width > 0 else (lags == 0).astype(float)
    shares = zip(leaders, (odds / odds.sum()).tolist(), strict=True)
    return {scores.sources[i]: share for i, share in shares if share > 0}


def row_weights(source: Instances, target: Instances) -> np.ndarray:
    """A weight of mean 1 for each source row: higher where the features resemble the target's.

    Half is the row's mass under the entropic coupling that fixes the target's side alone, and
    half its own mass. The target's labels are not read.
    """
    ground = Ground(None)
    there = ground.prepare(target, "target")
    here = ground.prepare(source, "source", there.features.device)
    own, wanted = (torch.from_numpy(side.row_masses()) for side in (here, there))
    received = torch.zeros_like(own)
    for rows in chunks(len(target), len(source)):
        costs = ground.cost("features", here, there.take(rows)).cpu()
        widths = (_BANDWIDTH * own @ costs).clamp(min=torch.finfo(costs.dtype).tiny)
        received += (own.log()[:, None] - costs / widths).softmax(dim=0) @ wanted[rows]
    return (len(source) * torch.lerp(own, received, 0.5)).numpy()
