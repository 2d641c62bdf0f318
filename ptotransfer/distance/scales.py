"""What each term is divided by, so that weights mean the same on any data."""

import math
from collections import defaultdict
from collections.abc import Iterator

import torch
from torch import Tensor

from ptotransfer.distance.ground import GroundCost, PreparedInstances, objective_gaps
from ptotransfer.distance.terms import Terms
from ptotransfer.errors import InputError
from ptotransfer.transport.costs import TILE_ENTRIES, spans

MAX_ROWS = 2048
DECISION_FLOOR = 0.1


def measure_scales(
    ground: GroundCost, side: PreparedInstances, seed: int
) -> tuple[Terms, tuple[str, ...]]:
    """Each term's mean over all pairs of one dataset's rows, and notes on any that vanished.

    ``side`` carries optimal decisions. A term that it cannot give has a scale of 1.
    """
    side = side.sample(MAX_ROWS, seed)
    side = side.sample(ground.affordable_rows(side, side) or MAX_ROWS, seed)
    m = len(side)
    masses = torch.from_numpy(side.row_masses()).to(side.features.device)
    means: dict[str, float] = defaultdict(float)
    # Every strip converts the whole side again, which only a tall one repays if rows are wide.
    for rows in spans(0, m, max(TILE_ENTRIES // m, side.features[0].numel())):
        for name, costs in _costs(ground, side.take(rows), side):
            means[name] += float(masses[rows] @ costs @ masses)
    if "swing" in means:
        # Where decisions nearly all agree, their disparity collapses and would swamp the rest.
        means["decisions"] = max(means["decisions"], DECISION_FLOOR * means.pop("swing"))
    for term, mean in means.items():
        if not math.isfinite(mean):
            raise InputError(f"The {term} are too large to compare. Express them in larger units.")
    notes = tuple(
        f"The {term} do not vary among the rows that set the scales, so their scale is taken as 1."
        for term, mean in means.items()
        if mean == 0
    )
    return Terms(*(means.get(term) or 1.0 for term in Terms._fields)), notes


def _costs(
    ground: GroundCost, part: PreparedInstances, side: PreparedInstances
) -> Iterator[tuple[str, Tensor]]:
    """The terms from some rows to all, and how far each decision's objective swings with labels."""
    yield "features", ground.cost("features", part, side)
    if side.labels is not None:
        yield "labels", ground.cost("labels", part, side)
    if side.objectives is not None and part.objectives is not None:
        values = ground.pairwise_objective(part, side)
        yield "decisions", objective_gaps(values, side.objectives)
        yield "swing", objective_gaps(values, part.objectives[:, None])
