"""The corrected Theorem 4.4: its counterexample, an independent sum, and that it holds."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

import ptotransfer as pto


class Quadratic(pto.DecisionProblem):
    """Maximise z·y − (curvature / 2) ‖z‖² over the box [−1, 1]ᵈ, which is strongly concave."""

    sense = "max"

    def __init__(self, curvature):
        self.curvature = curvature

    def solve(self, labels):
        return (labels / self.curvature).clamp(-1, 1)

    def objective(self, decisions, labels):
        return (decisions * labels - self.curvature / 2 * decisions**2).sum(dim=1)

    def constants(self, width):
        """For labels in the box: ‖∂g/∂z‖ ≤ (1 + curvature) √d, and ‖∂g/∂y‖ = ‖z‖ ≤ √d."""
        return {"k1": (1 + self.curvature) * width**0.5 / self.curvature, "k2": width**0.5}


def constant(value):
    return lambda features: torch.full((len(features), 1), value)


def linear(matrix):
    return lambda features: features @ torch.from_numpy(matrix)


def domain(rng, rows, width, truth):
    features = rng.normal(rng.normal(0, 0.3), size=(rows, 2))
    return pto.Instances(features, np.tanh(features @ truth + rng.normal(0, 0.1, (rows, width))))


def test_the_printed_theorem_is_false_and_the_corrected_one_holds():
    source, target = pto.Instances([[0.0]], [[0.0]]), pto.Instances([[0.0]], [[1.0]])
    bound = pto.adaptation_bound(
        source, target, Quadratic(0.1), constant(-1.0), constant(1.0), k1=11, k2=1
    )
    printed = bound.value - bound.terms["labels"] / 2
    assert (printed, bound.regret, bound.value) == pytest.approx((1.1, 2.0, 2.1))
    assert bound.assumption_holds


def test_every_term_matches_a_sum_over_an_assignment():
    rng = np.random.default_rng(0)
    truth, f, reference = rng.normal(size=(3, 2, 3))
    source, target = domain(rng, 12, 3, truth), domain(rng, 12, 3, -truth)
    xs, ys, xt, yt = (a.numpy() for d in (source, target) for a in (d.features, d.labels))

    def quality(predictions, labels):
        z = np.clip(predictions / 0.5, -1, 1)
        return (z * labels - 0.25 * z**2).sum(axis=-1)

    costs = {
        "features": 1.5 * 3 * cdist(xs, xt),
        "labels": 2 * 2 * cdist(ys, yt),
        "decisions": abs(quality((xt @ f)[None], ys[:, None]) - quality(ys, ys)[:, None]),
    }
    pairs = linear_sum_assignment(sum(costs.values()))
    moves = cdist(xs @ reference, xt @ reference)
    phi = np.mean(moves[pairs] > 1.5 * cdist(xs, xt)[pairs])
    expected = {term: cost[pairs].mean() for term, cost in costs.items()} | {
        "reference_source": np.mean(quality(ys, ys) - quality(xs @ reference, ys)),
        "reference_target": np.mean(quality(yt, yt) - quality(xt @ reference, yt)),
        "lipschitz": 3 * moves.max() * phi,
    }
    bound = pto.adaptation_bound(
        source, target, Quadratic(0.5), linear(f), linear(reference), k1=3, k2=2, lam=1.5
    )
    assert 0 < phi < 1
    assert bound.phi == pytest.approx(phi)
    assert bound.terms == pytest.approx(expected)
    assert bound.regret == pytest.approx(np.mean(quality(yt, yt) - quality(xt @ f, yt)))


@given(
    seed=st.integers(0, 10_000),
    rows=st.tuples(st.integers(1, 12), st.integers(1, 12)),
    width=st.integers(1, 3),
    curvature=st.floats(0.05, 5),
    lam=st.floats(0.01, 10),
    shift=st.sampled_from([0, 0.1, 3]),
)
def test_the_bound_holds_on_a_strongly_convex_problem(seed, rows, width, curvature, lam, shift):
    rng = np.random.default_rng(seed)
    truth, change, f, error = rng.normal(size=(4, 2, width))
    source = domain(rng, rows[0], width, truth)
    target = domain(rng, rows[1], width, truth + shift * change)
    target = pto.Instances(target.features, target.labels, masses=rng.uniform(0.1, 1, rows[1]))
    problem, models = Quadratic(curvature), (linear(f), linear(truth + shift * error))
    bound = pto.adaptation_bound(
        source, target, problem, *models, lam=lam, **problem.constants(width)
    )
    assert bound.assumption_holds
    assert bound.regret <= bound.value + 1e-9
    assert min(bound.terms.values()) >= 0


def test_the_bound_is_tight_where_the_domains_agree_and_the_reference_is_perfect():
    data = pto.Instances([[0.2], [-0.9], [0.6]], [[0.2], [-0.9], [0.6]])
    bound = pto.adaptation_bound(
        data, data, Quadratic(1), constant(0.5), lambda x: x, k1=2, k2=1, lam=1
    )
    assert bound.value == pytest.approx(bound.regret)
    assert bound.regret == pytest.approx(np.mean(np.square([0.3, 1.4, 0.1])) / 2)


def test_a_discrete_problem_breaks_the_assumption_and_the_result_says_so():
    # The reference's decision jumps between two rows that are all but equal.
    source, target = (pto.Instances([[x, -x]], [[1.0, 0.0]]) for x in (1e-6, -1e-6))
    bound = pto.adaptation_bound(source, target, pto.TopK(), lambda x: x, lambda x: x, k1=1e3, k2=1)
    assert not bound.assumption_holds


def test_constants_that_are_too_small_are_reported():
    source, target = pto.Instances([[0.0]], [[0.0]]), pto.Instances([[0.0]], [[1.0]])
    bound = pto.adaptation_bound(
        source, target, Quadratic(0.1), constant(-1.0), constant(1.0), k1=11, k2=0.5
    )
    assert bound.value < bound.regret
    assert not bound.assumption_holds


def test_a_module_is_called_in_evaluation_mode_and_left_as_it_was():
    model = torch.nn.Sequential(
        torch.nn.Linear(2, 1), torch.nn.Dropout(), torch.nn.Dropout().eval()
    )
    data = domain(np.random.default_rng(0), 30, 1, np.ones((2, 1)))
    first, second = (
        pto.adaptation_bound(data, data, Quadratic(1), model, model, k1=2, k2=1) for _ in range(2)
    )
    assert first == second
    assert [part.training for part in model] == [True, True, False]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"k1": -1}, "k1 must be"),
        ({"lam": 0}, "lam must be"),
        ({"target": pto.Instances([[0.0]])}, "needs the target"),
        ({"model": lambda x: x.repeat(1, 2)}, "model gives shape"),
        ({"reference": constant(float("nan"))}, "reference: row 0"),
    ],
)
def test_bad_input_is_refused(change, message):
    data = pto.Instances([[0.0]], [[0.0]])
    given = {"source": data, "target": data, "model": constant(0.0), "reference": constant(0.0)}
    with pytest.raises(pto.InputError, match=message):
        pto.adaptation_bound(**{**given, "problem": Quadratic(1), "k1": 1, "k2": 1, **change})
