"""Ranking by transported regret."""

import numpy as np

from ptotransfer.distance.ground import Side
from ptotransfer.distance.regret import regret_between
from ptotransfer.ranking.setting import Setting


def row_scores(setting: Setting, source: Side) -> np.ndarray:
    """The regret of giving each target row the decisions of the source rows that resemble it."""
    return regret_between(setting.ground, source, setting.target, setting.memory_gb).regrets
