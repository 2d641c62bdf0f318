"""The distance that moves as a model trains."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from torch import Tensor

from ptotransfer.distance.ground import GroundCost, PreparedInstances, check_is_instances
from ptotransfer.distance.result import Distance
from ptotransfer.distance.target import PreparedTarget
from ptotransfer.distance.terms import DEFAULT_WEIGHTS, normalized_weights
from ptotransfer.errors import InputError
from ptotransfer.instances import Instances, aligned
from ptotransfer.models.prediction import Model, check_is_model, predict_labels
from ptotransfer.problems.base import DecisionProblem, check_is_problem


def model_distance(
    source: Instances,
    target: Instances,
    problem: DecisionProblem,
    predict: Model,
    weights: Sequence[float] = DEFAULT_WEIGHTS,
    solver: str = "auto",
    *,
    scales: bool | Sequence[float] = True,
    seed: int = 0,
) -> Distance:
    """The distance from ``source`` to ``target`` when the target carries a model's decisions.

    It is the last term of the paper's Theorem 4.4. The source carries its optimal decisions, and
    its labels score both sides, so the target needs none. It bounds regret and does not foretell
    it: for that, see :func:`estimate_regret`.

    Args:
        source: Labelled rows, such as those that the model learnt from.
        target: The rows that it decides for. Without labels, the label weight is dropped.
        problem: Gives the decisions and the objective.
        predict: A module, or a function from a batch of features to predicted labels.
        weights: For features, labels and decisions.
        solver: ``"exact"``, ``"sinkhorn"`` or ``"auto"``.
        scales: By default each term is divided by its mean among the source's own rows. ``False``
            turns that off, and three numbers replace the means.
        seed: Fixes every sample that is drawn.

    Examples:
        >>> from ptotransfer import TopK
        >>> rows = Instances(features=[[1.0, 0.0], [0.0, 1.0]], labels=[[1.0, 0.0], [0.0, 1.0]])
        >>> [model_distance(rows, rows, TopK(k=1), f).value for f in (lambda x: x, lambda x: -x)]
        [0.0, 0.5]
    """
    check_is_problem(problem)
    check_is_model(predict)
    check_is_instances(source, "source")
    check_is_instances(target, "target")
    if source.labels is None:
        raise InputError("The source has no labels.", argument="source", remedy="Give them.")
    ground, target = GroundCost(problem), replace(aligned(target, like=source), decisions=None)
    prepared = PreparedTarget(
        replace(source, decisions=None), ground, scales=scales, seed=seed, name="source"
    )
    rows = prepared.prepare(target, "target")
    predictions = predict_labels(predict, target.features, source.labels.shape[1:])
    return deciding_distance(prepared, ground.predicting(rows, predictions), weights, solver)


def deciding_distance(
    source: PreparedTarget,
    target: PreparedInstances,
    weights: Sequence[float],
    solver: str,
    known: Mapping[str, Tensor] | None = None,
) -> Distance:
    """`model_distance` for a target that carries its decisions: the plain one, sides exchanged.

    ``known`` holds any unscaled terms at hand, shape ``(target, source)``.
    """
    used = normalized_weights(weights)
    if target.labels is None:
        if used.labels == 1:
            raise InputError("weights count labels alone, and the target has none.")
        used = used._replace(labels=0.0)
    result = source.distance(target, used, solver=solver, known=known)
    coupling = None if result.coupling is None else result.coupling.T.tocsr()
    return replace(result, coupling=coupling, potentials=None, score_under="source")
