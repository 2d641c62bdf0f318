"""What every problem promises, checked against brute force, SciPy and networkx."""

import json
import pickle

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal

import ptotransfer as pto
from ptotransfer.problems import BUILT_IN
from ptotransfer.problems.base import check_decisions, decision_degree
from ptotransfer.specs import from_spec, to_spec
from support.cases import CASES
from support.problem_cases import RECIPES


@pytest.fixture(params=[*CASES, *RECIPES], scope="module")
def case(request):
    return CASES.get(request.param) or RECIPES[request.param]()


def draw(case, rows=12, seed=0):
    return case.labels(np.random.default_rng(seed), rows)


def test_solve_finds_the_optimum(case):
    labels = draw(case, 30)
    assert_allclose(case.problem.solve(labels), [case.solve(y) for y in labels], atol=1e-6)


def test_objective_follows_the_formula(case):
    labels, decisions = draw(case), case.problem.solve(draw(case, seed=1))
    expected = [case.objective(z, y) for z, y in zip(decisions, labels, strict=True)]
    assert_allclose(case.problem.objective(decisions, labels), expected)


def test_regret_is_the_gap_to_the_optimum_whichever_the_sense(case):
    labels, predictions = draw(case, 30), draw(case, 30, seed=1)
    expected = [
        abs(case.objective(case.solve(p), y) - case.objective(case.solve(y), y))
        for p, y in zip(predictions, labels, strict=True)
    ]
    assert max(expected) > 0
    assert_allclose(case.problem.regret(predictions, labels), expected, atol=1e-4)
    assert_array_equal(case.problem.regret(labels, labels), 0)


@pytest.mark.parametrize("general", [False, True], ids=["own", "general"])
def test_pairwise_objective_scores_every_decision_under_every_row(case, general, monkeypatch):
    monkeypatch.setattr("ptotransfer.arrays.CHUNK_ELEMENTS", 50)
    labels, decisions = draw(case, 5), case.problem.solve(draw(case, 7, seed=1))
    method = (pto.DecisionProblem if general else type(case.problem)).pairwise_objective
    found = method(case.problem, torch.tensor(decisions), torch.tensor(labels))
    assert_allclose(found, [[case.objective(z, y) for y in labels] for z in decisions])


def test_a_row_is_solved_alike_in_any_batch(case):
    labels = draw(case)
    alone = [case.problem.solve(y[None])[0] for y in labels]
    assert_allclose(case.problem.solve(labels), alone, atol=1e-12)


def test_the_answer_is_the_callers_kind_of_array(case):
    labels = draw(case)
    assert isinstance(case.problem.solve(labels), np.ndarray)
    assert case.problem.solve(torch.tensor(labels)).dtype == torch.float64
    assert case.problem.solve(labels=torch.tensor(labels).float()).dtype == torch.float32


def test_awkward_arrays_just_work_and_stay_unchanged(case):
    labels = draw(case).astype(np.float16)
    expected = case.problem.solve(labels.astype(np.float64))
    read_only = labels.astype(np.float64)
    read_only.flags.writeable = False
    reversed_view = read_only[::-1].copy()[::-1]
    for given in (labels, read_only, reversed_view, np.asfortranarray(labels), labels.tolist()):
        assert_allclose(case.problem.solve(given), expected, atol=1e-4)
        assert_array_equal(given, labels)


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_value_that_is_not_finite_is_refused_by_row(case, bad):
    labels, predictions = draw(case), draw(case)
    predictions[3].flat[1] = bad
    with pytest.raises(ValueError, match="predictions: row 3"):
        case.problem.regret(predictions, labels)


def test_rows_and_shapes_must_agree(case):
    labels = draw(case)
    with pytest.raises(ValueError, match="no rows"):
        case.problem.solve(labels[:0])
    with pytest.raises(ValueError, match="12 rows and predictions has 1"):
        case.problem.regret(labels[:1], labels)
    with pytest.raises(ValueError, match="shape"):
        case.problem.regret(labels[..., :1], labels)


def test_a_problem_survives_as_plain_data(case):
    spec = to_spec(case.problem)
    assert spec["class_path"] == f"ptotransfer.{type(case.problem).__name__}"
    assert type(case.problem).__name__ in BUILT_IN
    labels = draw(case, 3)
    stored = from_spec(json.loads(json.dumps(spec, allow_nan=False)), pto.DecisionProblem)
    assert to_spec(stored) == spec
    for copy in (stored, pickle.loads(pickle.dumps(case.problem))):
        assert_allclose(copy.solve(labels), case.problem.solve(labels), atol=1e-9)


def test_its_own_decisions_are_feasible_and_others_are_refused_by_row(case):
    labels = torch.tensor(draw(case, 5))
    decisions = case.problem.solve(torch.tensor(draw(case, 5, seed=1)).float()).double()
    assert torch.equal(check_decisions(case.problem, decisions, labels), decisions)
    decisions[3] = -50
    with pytest.raises(pto.InputError, match="taken: row 3 is not feasible"):
        check_decisions(case.problem, decisions, labels, "taken")
    with pytest.raises(pto.InputError, match="row 3 is not feasible"):
        case.problem.decision_regret(decisions, labels)


def test_a_stated_scaling_is_true(case):
    degree, labels = decision_degree(case.problem), draw(case, 5)
    if degree is None:
        pytest.skip("The problem states none.")
    expected = 3**degree * case.problem.solve(labels)
    assert_allclose(case.problem.solve(3 * labels), expected, atol=1e-9)
