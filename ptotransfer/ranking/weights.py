"""Weights for the rows within one source, for ordinary weighted training."""

import numpy as np
import torch

from ptotransfer.arrays import chunks
from ptotransfer.distance.ground import GroundCost
from ptotransfer.distance.target import PreparedTarget
from ptotransfer.instances import Instances

_BANDWIDTH = 0.25
"""Of the mean feature cost: wide, since a sharp coupling would leave few rows to train on."""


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
