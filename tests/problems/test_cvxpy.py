"""A CVXPY model as a problem. CVXPY's own values, and closed forms, are the answers."""

import json
import sys

import cvxpy as cp
import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from scipy import sparse

import ptotransfer as pto
from ptotransfer.models.losses import loss_name, make_loss
from ptotransfer.problems.cvxpy_specs import build_model, describe_model
from ptotransfer.problems.cvxpy_torch import as_function
from ptotransfer.specs import from_spec, to_spec
from support import problem_cases

MATRIX = np.arange(1.0, 7).reshape(2, 3)
EXPRESSIONS = {
    "affine": lambda z, y: cp.sum(MATRIX @ z[0] / 2 - cp.multiply(z, y)[:, 1]) + y[0] @ z[1],
    "sparse": lambda z, y: cp.sum(sparse.csr_array(MATRIX) @ z.T),
    "reshaped": lambda z, y: sum(
        np.arange(6) @ cp.reshape(z + y, 6, order=order) ** (1 + (order == "F")) for order in "CF"
    ),
    "stacked": lambda z, y: np.arange(4) @ cp.vstack([z, y]) @ cp.hstack([y[1, ::-2], 2]),
    "picked": lambda z, y: z[[1, 0], [0, 2]] @ y[:, 0] + cp.sum(z[MATRIX > 2]),
    "along an axis": lambda z, y: cp.max(z, axis=1) @ cp.min(cp.cumsum(z + y, axis=0).T, axis=0),
    "kept axes": lambda z, y: cp.sum(cp.multiply(cp.sum(z, axis=1, keepdims=True), y)),
    "differences": lambda z, y: cp.norm1(cp.diff(z, axis=1)) + cp.norm_inf(z[0] - y[1]),
    "norms": lambda z, y: cp.pnorm(z[0], 3) + cp.sum(cp.norm(z - y, 2, axis=0)) + cp.norm(z, "fro"),
    "squares": lambda z, y: cp.sum_squares(z - y) + cp.quad_form(z[0], MATRIX.T @ MATRIX),
    "hinges": lambda z, y: cp.sum(cp.pos(y - z) + cp.abs(z - y) + cp.minimum(z, y, 0.9)),
    "huber": lambda z, y: cp.sum(cp.huber(z - y, 0.3)),
    "logarithms": lambda z, y: cp.sum(cp.log(z) + cp.log1p(y) + cp.entr(z) + cp.exp(z)),
    "soft maximum": lambda z, y: cp.log_sum_exp(z) + cp.sum(cp.log_sum_exp(y, axis=0)),
    "powers": lambda z, y: cp.sum(cp.sqrt(z) + z**1.5 + cp.inv_pos(y)),
    "not in torch": lambda z, y: cp.sum_largest(z + y, 2) + cp.geo_mean(z[0], [1, 2, 3]),
}


@pytest.mark.filterwarnings("ignore:.*approximated")
@pytest.mark.parametrize("name", EXPRESSIONS)
def test_an_expression_keeps_its_value_in_torch_and_as_plain_data(name):
    z, y = cp.Variable((2, 3)), cp.Parameter((2, 3))
    values = np.random.default_rng(0).uniform(0.5, 1.5, (2, 2, 3))
    goal = EXPRESSIONS[name](z, y)
    described, places = describe_model(cp.Problem(cp.Minimize(goal)), y, z)
    stored, (stored_y, stored_z) = build_model(json.loads(json.dumps(described)), places)
    z.value, y.value = stored_z.value, stored_y.value = values
    assert stored.objective.value == pytest.approx(goal.value)
    function = as_function(goal)
    assert (function is None) == (name == "not in torch")
    if function:
        batch = {z.id: torch.tensor(values[:1]), y.id: torch.tensor(values[1:])}
        assert torch.vmap(function)(batch).item() == pytest.approx(goal.value)


def stored(problem):
    return from_spec(json.loads(json.dumps(to_spec(problem))), pto.DecisionProblem)


def two_stage():
    """A newsvendor, with its sales as recourse and the demand in a constraint."""
    order, sold, demand = cp.Variable(2, nonneg=True), cp.Variable(2), cp.Parameter(2, nonneg=True)
    profit = cp.Maximize(cp.sum(5 * sold - order))
    return pto.CVXPYProblem(cp.Problem(profit, [sold <= order, sold <= demand]), demand, order)


def test_recourse_is_chosen_again_under_the_true_labels():
    guesses, labels = [[3, 9], [-2, 4]], [[5, 5], [1, 4]]
    expected = pto.Newsvendor(underage=4, overage=1).regret(guesses, labels)
    assert_allclose(stored(two_stage()).regret(guesses, labels), expected, atol=1e-3)


def test_an_integer_model_is_the_knapsack():
    case, chosen, values = problem_cases.knapsack(), cp.Variable(6, boolean=True), cp.Parameter(6)
    fits = [np.array(case.problem.weights) @ chosen <= case.problem.capacity]
    problem = pto.CVXPYProblem(cp.Problem(cp.Maximize(values @ chosen), fits), values, chosen)
    labels = case.labels(np.random.default_rng(0), 4)
    assert_allclose(stored(problem).solve(labels), [*map(case.solve, labels)], atol=1e-9)
    assert problem.feasible([[1, 0, 0, 0, 0, 0], [0.5, 0, 0, 0, 0, 0]]).tolist() == [True, False]
    assert loss_name("auto", problem) == "SPOPlus"


def test_the_gradient_through_the_solver_is_the_closed_forms():
    # Inside the bounds z = ŷ / 2r, so the regret is (ŷ − y)² / 4r, and at a bound it is flat.
    problem, risk = problem_cases.portfolio(limit=1).problem, torch.tensor([0.5, 2.0])
    guesses = torch.tensor([[0.2, 0.9, -1.0]] * 2, requires_grad=True)
    make_loss("auto", problem)(guesses, torch.full((2, 3), 0.5), {"risk": risk}).sum().backward()
    assert_allclose(guesses.grad, torch.tensor([-0.3, 0.4, 0]) / (2 * risk[:, None]), atol=1e-3)


def test_auto_does_not_follow_the_zero_gradient_of_a_linear_program():
    z, y = cp.Variable(3), cp.Parameter(2)
    flows = pto.CVXPYProblem(cp.Problem(cp.Minimize(y @ (MATRIX @ z)), [cp.abs(z) <= 1]), y, z)
    assert loss_name("auto", flows) == loss_name("auto", two_stage()) == "sfge"
    with pytest.raises(pto.InputError, match=r"gives no gradient\. Use loss='sfge'"):
        make_loss("regret", flows)(torch.ones(1, 2, requires_grad=True), torch.ones(1, 2))


@pytest.mark.parametrize("gradient", [False, True])
def test_an_instance_without_an_optimum_is_named(gradient):
    z, y, least = cp.Variable(2), cp.Parameter(2), cp.Parameter(name="least", value=0)
    model = cp.Problem(cp.Minimize(y @ z + cp.square(z[0])), [z >= least, z[0] <= 1])
    problem, labels = pto.CVXPYProblem(model, y, z), torch.tensor([[1.0, 1], [1, -1]])
    with pytest.raises(pto.InputError, match="row 1 is unbounded"):
        problem.solve(labels.requires_grad_(gradient))
    with pytest.raises(pto.InputError, match="row 1 is infeasible"):
        problem.solve(labels.abs(), context={"least": [0, 2]})
    assert (y.value, least.value) == (None, 0)


def test_an_answer_is_remembered_until_a_parameter_changes(monkeypatch):
    problem, solves, solve = problem_cases.portfolio(risk=0.5).problem, [], cp.Problem.solve
    monkeypatch.setattr(cp.Problem, "solve", lambda *a, **k: solves.append(solve(*a, **k)))
    problem.solve(np.ones((3, 3)))[:] = 7
    assert_allclose(problem.solve(np.ones((1, 3))), 0.6)
    problem.model.param_dict["limit"].value = 0.2
    assert_allclose(problem.solve(np.ones((1, 3))), 0.2)
    assert len(solves) == 2


def test_a_time_limit_gives_no_decision():
    model = problem_cases.portfolio().problem.model
    with pytest.raises(pto.ConvergenceError, match=r"row 0 was not solved .* Raise time_limit"):
        pto.CVXPYProblem(model, "returns", "shares", time_limit=1e-9).solve(np.ones((1, 3)))


def test_only_a_trusted_spec_imports_its_model(tmp_path, monkeypatch):
    source = "from support.problem_cases import portfolio\nmodel = portfolio().problem.model"
    (tmp_path / "my_fund.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    arguments = {"problem": "my_fund.model", "labels": "returns", "decisions": "shares"}
    spec = {"class_path": "CVXPYProblem", "init_args": arguments}
    with pytest.raises(pto.InputError, match=r"Give a cvxpy\.Problem"):
        from_spec(spec, pto.DecisionProblem)
    assert "my_fund" not in sys.modules
    assert from_spec(spec, pto.DecisionProblem, trusted=True).sense == "max"


def test_a_bad_model_is_refused():
    z, y, other = cp.Variable(2, name="z"), cp.Parameter(2, name="y"), cp.Parameter(name="other")
    model = cp.Problem(cp.Minimize(y @ z), [cp.abs(z) <= other])
    attempts = {
        "labels must be a cvxpy.Parameter.*It has: y, other": lambda: pto.CVXPYProblem(model, z, z),
        "convexity": lambda: pto.CVXPYProblem(cp.Problem(cp.Maximize(cp.norm(z - y))), y, z),
        "Unknown solver": lambda: pto.CVXPYProblem(model, y, z, solver="fastest"),
        "other has no value": lambda: pto.CVXPYProblem(model, y, z).solve([[1, 1]]),
        r"needs \(n, 2\)": lambda: pto.CVXPYProblem(model, y, z).solve([[1, 1, 1]]),
        "row 1 has a sign": lambda: two_stage().solve([[1, 1], [1, -1]]),
        "Cannot build": lambda: build_model({"format": 1, "nodes": [{"kind": "eval"}]}, []),
    }
    for message, attempt in attempts.items():
        with pytest.raises(pto.InputError, match=message):
            attempt()
