"""The decision-aware distance between two datasets."""

from collections.abc import Sequence

from ptotransfer.distance.ground import Embedding, GroundCost, Metric
from ptotransfer.distance.result import Distance
from ptotransfer.distance.target import PreparedTarget
from ptotransfer.distance.terms import DEFAULT_WEIGHTS
from ptotransfer.instances import Instances
from ptotransfer.problems.base import DecisionProblem
from ptotransfer.transport import DEFAULT_MEMORY_GB


def dataset_distance(
    source: Instances,
    target: Instances,
    problem: DecisionProblem | None,
    weights: Sequence[float] = DEFAULT_WEIGHTS,
    solver: str = "auto",
    *,
    scales: bool | Sequence[float] = True,
    feature_metric: Metric | None = None,
    label_metric: Metric | None = None,
    embed: Embedding | None = None,
    score_under: str = "target",
    tolerance: float = 0.05,
    memory_gb: float = DEFAULT_MEMORY_GB,
    max_instances: int | None = None,
    seed: int = 0,
    progress: bool = False,
) -> Distance:
    """The optimal-transport distance from ``source`` to ``target``.

    Moving source instance ``i`` to target instance ``j`` costs the weighted sum of three terms,
    each divided by its mean among the target's own rows::

        ‖x_i − x_j‖,    ‖y_i − y_j‖,    |g(z_i; y_j) − g(z_j; y_j)|

    The distance has a direction, and is not a metric.

    Args:
        source: The dataset that a model would learn from.
        target: The dataset that it would decide for. Without labels, features alone count.
        problem: Gives decisions ``z`` and the objective ``g``; ``None`` if no term needs them.
        weights: For features, labels and decisions. They are normalised to sum to 1.
        solver: ``"exact"``, ``"sinkhorn"``, or ``"auto"``, which is exact at every size.
            Sinkhorn is for a GPU: on a CPU it is 2 to 3 times slower at a few hundred rows.
        scales: ``False`` turns scaling off, and three numbers replace the target's means.
        feature_metric: Replaces the Euclidean distance: ``(n, ...), (m, ...)`` to ``(n, m)``.
        label_metric: The same, for labels.
        embed: Maps a batch of features to what is compared in their place.
        score_under: Whose labels score both decisions: ``"target"``, ``"source"``, or
            ``"both"`` for the mean of the two.
        tolerance: How far apart Sinkhorn's bounds may stay, as a share of the upper one.
        memory_gb: Past this budget, costs are computed in blocks and never held whole.
            Sinkhorn needs them whole, and refuses.
        max_instances: Samples a side that has more rows. The result is then ``estimated``: its
            value tends to be too high, and its ``interval`` holds the distance between all rows.
        seed: Fixes every sample that is drawn.
        progress: Whether long work shows a bar on standard error.

    Examples:
        >>> from ptotransfer import TopK
        >>> target = Instances(features=[[0.0], [1.0]], labels=[[1.0, 0.0], [0.0, 1.0]])
        >>> swapped = Instances(features=[[0.0], [1.0]], labels=[[0.0, 1.0], [1.0, 0.0]])
        >>> dataset_distance(swapped, target, TopK(k=1)).value
        1.0
    """
    ground = GroundCost(problem, feature_metric, label_metric, embed, score_under)
    return PreparedTarget(target, ground, scales=scales, seed=seed).distance(
        source,
        weights,
        solver=solver,
        tolerance=tolerance,
        memory_gb=memory_gb,
        max_instances=max_instances,
        progress=progress,
    )
