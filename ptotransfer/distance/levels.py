"""Comparing datasets of different sizes, such as a small store and a large one.

A problem is only ever solved and scored in the user's units, since a pack size or a capacity
means nothing in any other. So the target stays as it is, and a source is brought to its level.
"""

from dataclasses import replace

import numpy as np

from ptotransfer.arrays import moved
from ptotransfer.instances import Instances
from ptotransfer.transport.masses import normalized


def label_level(instances: Instances) -> float:
    """The mean size of a dataset's labels, or 1 where they are all zero or absent.

    >>> label_level(Instances(features=[0, 1], labels=[10, -30]))
    20.0
    """
    if instances.labels is None:
        return 1.0
    sizes = moved(instances.labels).abs().reshape(len(instances), -1).mean(dim=1).numpy()
    return float(np.dot(normalized(instances.masses, len(instances), "masses"), sizes)) or 1.0


def at_level(source: Instances, target: Instances) -> Instances:
    """``source`` with its labels at the level of ``target``'s, and its decisions left to solve."""
    if source.labels is None or target.labels is None:
        return source
    factor = label_level(target) / label_level(source)
    labels = moved(source.labels, source.labels.device) * factor
    return replace(source, labels=labels, decisions=None)
