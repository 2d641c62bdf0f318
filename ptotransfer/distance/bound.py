"""The paper's bound on a model's regret in the target (Theorem 4.4), corrected."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn

from ptotransfer.arrays import as_tensor, moved
from ptotransfer.distance.euclidean import euclidean
from ptotransfer.distance.ground import GroundCost, PreparedInstances, share_one_context
from ptotransfer.distance.target import PreparedTarget
from ptotransfer.errors import InputError, check_number
from ptotransfer.instances import Instances
from ptotransfer.models.prediction import Model, predict_labels
from ptotransfer.problems.base import DecisionProblem

_ROUNDING = 1e-9


@dataclass(frozen=True)
class AdaptationBound:
    """An upper bound on a model's mean regret in the target, in the objective's units.

    Attributes:
        value: The bound, which is the sum of ``terms``.
        regret: The model's true mean regret in the target.
        terms: ``reference_source`` and ``reference_target`` (the reference model's regrets),
            ``lipschitz`` (``k₁ L φ``), and the transport cost's ``features``, ``labels`` and
            ``decisions``.
        phi: The coupling's mass on pairs where the reference model is steeper than ``λ``.
        diameter: ``L``, as given or measured.
        assumption_holds: Whether the constants cover every coupled pair, which is all that the
            proof asks of them. If they do not, ``value`` may be below ``regret``.
    """

    value: float
    regret: float
    terms: dict[str, float]
    phi: float
    diameter: float
    assumption_holds: bool

    def __float__(self) -> float:
        return self.value


def adaptation_bound(
    source: Instances,
    target: Instances,
    problem: DecisionProblem,
    model: Model,
    reference: Model,
    *,
    k1: float,
    k2: float,
    lam: float = 1.0,
    diameter: float | None = None,
) -> AdaptationBound:
    """Bound the target regret of ``model`` ``f`` by way of a ``reference`` model ``f̃``::

        regret_T(f) ≤ regret_S(f̃) + regret_T(f̃) + k₁ L φ(λ) + min_P Σ P_ij c_ij
        c_ij = λ k₁ ‖x_i − x_j‖ + 2 k₂ ‖y_i − y_j‖ + |g(z*(f(x_j)); y_i) − g(z*(y_i); y_i)|

    for source rows ``i`` and target rows ``j``, with no term scaled. The paper prints ``k₂`` for
    ``2 k₂``, and is false so. The quality ``q(ŷ, y) = g(z*(ŷ); y)`` must be Lipschitz, with
    ``k₁`` in ``ŷ`` and ``k₂`` in ``y``. A strongly convex problem has such constants. A discrete
    one, whose decisions jump, has no ``k₁``.

    Args:
        source: Labelled instances.
        target: Labelled instances.
        problem: Gives the decisions ``z*`` and the objective ``g``.
        model: Maps features to predicted labels. A module is called in evaluation mode.
        reference: Any other such model. One that suits both sides gives the lowest bound.
        k1: The constant ``k₁``, which is the caller's assumption.
        k2: The constant ``k₂``, likewise.
        lam: Any ``λ > 0``. A larger one lowers ``φ`` and raises the feature term.
        diameter: ``L``, the most that two predictions of ``reference`` differ. By default it is
            measured between the source's rows and the target's.
    """
    k1, k2 = check_number(k1, "k1"), check_number(k2, "k2")
    lam = check_number(lam, "lam", positive=True)
    ground = GroundCost(problem)
    # With the sides exchanged, the plain distance scores decisions under the source's labels.
    prepared = PreparedTarget(_undecided(source, "source"), ground, scales=False, name="source")
    s, t = prepared.given, prepared.prepare(_undecided(target, "target"), "target")
    if not share_one_context(s, t):
        raise InputError(
            "The bound is proved for one problem, and these rows differ in their context.",
            argument="context",
            remedy="Take rows that share one.",
        )
    on_source, on_target = (_predict(reference, side, "reference") for side in (s, t))
    s_reference, t_reference, t_model = (
        ground.predicting(side, predictions)
        for side, predictions in ((s, on_source), (t, on_target), (t, _predict(model, t, "model")))
    )

    factors = {"features": lam * k1, "labels": 2 * k2, "decisions": 1.0}
    costs = {term: prepared.cost(term, t_model) for term in factors}
    solved = prepared.distance(t_model, list(factors.values()), solver="exact", known=costs)
    if solved.coupling is None:
        raise InputError("The bound needs the whole coupling. Give it a sample of the rows.")
    coupling = costs["labels"].new_tensor(solved.coupling.toarray())

    moves = euclidean(on_target, on_source)
    diameter = float(moves.max()) if diameter is None else check_number(diameter, "diameter")
    phi = float(coupling[moves > lam * costs["features"]].sum())
    terms = {
        "reference_source": _mean_regret(problem, s_reference, s),
        "reference_target": _mean_regret(problem, t_reference, t),
        "lipschitz": k1 * diameter * phi,
        **{term: factors[term] * float((coupling * costs[term]).sum()) for term in factors},
    }
    relabelled = k2 * costs["labels"]
    steps = [  # each inequality that the proof uses, as (left, right)
        (_gaps(t_model, ground.pairwise_objective(t_model, s)), relabelled),
        (_gaps(t_reference, s_reference.objectives), k1 * moves + relabelled),
        (moves, torch.clamp(lam * costs["features"], min=diameter)),
    ]
    holds = all((a <= b + _ROUNDING * (1 + b))[coupling > 0].all() for a, b in steps)
    regret = _mean_regret(problem, t_model, t)
    return AdaptationBound(sum(terms.values()), regret, terms, phi, diameter, holds)


def _undecided(instances: Instances, name: str) -> Instances:
    if not isinstance(instances, Instances) or instances.labels is None:
        raise InputError(f"The bound needs the {name} as Instances(features=..., labels=...).")
    return replace(instances, decisions=None)


def _predict(model: Model, side: PreparedInstances, name: str) -> Tensor:
    assert side.labels is not None
    call = model if isinstance(model, nn.Module) else lambda rows: as_tensor(model(rows), name)
    predictions = predict_labels(call, side.features, side.labels.shape[1:], name=name)
    return moved(predictions, side.labels.device)


def _mean_regret(
    problem: DecisionProblem, taken: PreparedInstances, optimal: PreparedInstances
) -> float:
    assert taken.objectives is not None
    assert optimal.objectives is not None
    regrets = problem.shortfall(taken.objectives, optimal.objectives)
    masses = torch.ones_like(regrets) if taken.masses is None else taken.masses
    return float(masses @ regrets / masses.sum())


def _gaps(side: PreparedInstances, others: Tensor | None) -> Tensor:
    assert side.objectives is not None
    assert others is not None
    return (side.objectives[:, None] - others).abs()
