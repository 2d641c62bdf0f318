"""Putting datasets on one footing: what each term is divided by, and the level of the labels."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from ptotransfer.arrays import moved
from ptotransfer.distance.ground import GroundCost, PreparedInstances, objective_gaps
from ptotransfer.distance.terms import Terms
from ptotransfer.errors import InputError
from ptotransfer.instances import Instances
from ptotransfer.transport.costs import TILE_ENTRIES, spans
from ptotransfer.transport.masses import normalized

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


def at_level(source: Instances, target: Instances) -> Instances:
    """``source`` with its labels at the level of ``target``'s, and its decisions left to solve.

    A problem is only ever solved and scored in the user's units, since a pack size or a capacity
    means nothing in any other. So the target stays as it is, and the source is brought to it.
    """
    if source.labels is None or target.labels is None:
        return source
    factor = label_level(target) / label_level(source)
    labels = moved(source.labels, source.labels.device) * factor
    return replace(source, labels=labels, decisions=None)


def label_level(instances: Instances) -> float:
    """The mean size of a dataset's labels, or 1 where they are all zero or absent.

    >>> label_level(Instances(features=[0, 1], labels=[10, -30]))
    20.0
    """
    if instances.labels is None:
        return 1.0
    sizes = moved(instances.labels).abs().reshape(len(instances), -1).mean(dim=1).numpy()
    return float(np.dot(normalized(instances.masses, len(instances), "masses"), sizes)) or 1.0
