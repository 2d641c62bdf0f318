"""Ranking by the paper's distance."""

import numpy as np

from ptotransfer.distance.ground import Side
from ptotransfer.ranking.setting import Setting


def row_scores(setting: Setting, source: Side) -> np.ndarray:
    """The transport cost of features, labels and decisions together.

    A row's score is its potential: how the cost would move if that row counted for more.
    """
    potentials = setting.distance(source).potentials
    assert potentials is not None
    return potentials
