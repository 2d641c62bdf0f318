import json
import pickle
import sys
from concurrent.futures import ThreadPoolExecutor

import jsonargparse
import numpy as np
import pyepo
import pytest
import torch
from pyepo import dsl
from torch.utils.data import DataLoader

import ptotransfer as pto
from ptotransfer.problems.base import normalized_regret
from ptotransfer.problems.pyepo import as_optmodel
from ptotransfer.specs import from_spec, to_spec
from support.pyepo_models import TourModel, grid, knapsack, linear_data, program

MODELS = {
    "knapsack": knapsack,
    "grid": grid,
    "program": program,
    "tour": lambda: TourModel(5, tolls=np.ones(3, dtype=np.float32)),
    "cut knapsack": lambda: knapsack().addConstr(np.ones(6), 1),
}


def generated(name):
    """PyEPO's own model and data."""
    if name == "knapsack":
        weights, features, costs = pyepo.data.knapsack.genData(12, 4, 8, dim=2, deg=2)
        return pyepo.model.knapsackModel(weights, [20, 20], backend="ortools"), features, costs
    if name == "grid":
        return grid(), *pyepo.data.shortestpath.genData(12, 4, (3, 3), deg=2)
    return program(), *pyepo.data.knapsack.genData(12, 4, 4, dim=1, deg=2)[1:]


@pytest.mark.parametrize("name", ["knapsack", "grid", "program"])
def test_regret_is_pyepos(name):
    model, features, costs = generated(name)
    torch.manual_seed(0)
    predictor = torch.nn.Linear(4, costs.shape[1])
    dataset = pyepo.data.dataset.optDataset(model, features, costs)
    expected = pyepo.metric.regret(predictor, model, DataLoader(dataset, batch_size=5))
    problem, labels = pto.PyEPOProblem(model), dataset.costs
    regrets = problem.regret(predictor(dataset.feats), labels)
    optimal = problem.objective(problem.solve(labels), labels)
    assert optimal.tolist() == pytest.approx(dataset.objs.flatten().tolist(), rel=1e-5)
    assert expected > 0
    assert normalized_regret(regrets, optimal) == pytest.approx(expected, rel=1e-4)


def test_a_solver_that_reuses_its_buffer_still_gives_each_row_its_own_tour():
    model = TourModel(5)
    labels = np.random.default_rng(0).random((200, 10))
    with ThreadPoolExecutor(4) as pool:
        tours = np.concatenate(list(pool.map(pto.PyEPOProblem(model).solve, np.split(labels, 4))))
    assert np.array_equal(tours, model.tours[(labels @ model.tours.T).argmin(axis=1)])


@pytest.mark.parametrize("name", MODELS)
def test_a_problem_survives_json_and_pickle(name):
    problem = pto.PyEPOProblem(MODELS[name]())
    _, labels = linear_data((problem.model.num_cost,), 6)
    spec = json.loads(json.dumps(to_spec(problem), allow_nan=False))
    for copy in from_spec(spec, pto.DecisionProblem), pickle.loads(pickle.dumps(problem)):
        decisions = copy.solve(labels)
        assert torch.allclose(decisions, problem.solve(labels))
        assert torch.equal(copy.objective(decisions, labels), problem.objective(decisions, labels))
        assert (copy.sense, to_spec(copy)) == (problem.sense, spec)


def test_every_pair_is_scored_as_the_objective_scores_it():
    problem = pto.PyEPOProblem(program())
    _, labels = linear_data((4,), 5)
    decisions = problem.solve(labels[:3])
    expected = pto.DecisionProblem.pairwise_objective(problem, decisions, labels)
    assert torch.allclose(problem.pairwise_objective(decisions, labels), expected)


@pytest.mark.parametrize(
    ("model", "costs"),
    [
        ({"class_path": "pyepo.model.ort.shortestPathModel", "init_args": {"grid": [2, 3]}}, 7),
        (
            {
                "class_path": "pyepo.model.ort.knapsackModel",
                "init_args": {"weights": [[3, 4, 5]], "capacity": [8]},
            },
            3,
        ),
        ({"class_path": "support.pyepo_models.TourModel", "init_args": {"cities": 4}}, 6),
        (None, 4),
    ],
)
def test_a_config_names_the_model(model, costs):
    model = model or to_spec(pto.PyEPOProblem(program()))["init_args"]["model"]
    spec = {"class_path": "ptotransfer.PyEPOProblem", "init_args": {"model": model}}
    parser = jsonargparse.ArgumentParser(exit_on_error=False)
    parser.add_subclass_arguments(pto.DecisionProblem, "problem", fail_untyped=False)
    problem = parser.instantiate(parser.parse_object({"problem": spec})).problem
    assert problem.model.num_cost == costs


def test_only_a_trusted_spec_imports_its_model(tmp_path, monkeypatch):
    source = "from support.pyepo_models import TourModel\nclass Mine(TourModel): pass"
    (tmp_path / "my_tours.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    model = {"class_path": "my_tours.Mine", "init_args": {"cities": 4}}
    spec = {"class_path": "ptotransfer.PyEPOProblem", "init_args": {"model": model}}
    with pytest.raises(pto.InputError, match="may not import code"):
        from_spec(spec, pto.DecisionProblem)
    assert "my_tours" not in sys.modules
    assert from_spec(spec, pto.DecisionProblem, trusted=True).model.num_cost == 6


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ("knapsack", "Give a PyEPO optModel"),
        ({"grid": [3, 3]}, "needs a class_path"),
        ({"class_path": "pyepo.model.ort.shortestPathModel"}, "Cannot build.*grid"),
        ({"class_path": "pyepo.model.omo.shortestPathModel"}, "can name files and programs"),
        ({"class_path": "pyepo.model.knapsackModel"}, "a function.*pyepo.model.ort.knapsackModel"),
        ({"class_path": "torch.nn.Linear"}, "not a complete subclass"),
    ],
)
def test_a_bad_model_is_refused(model, message):
    with pytest.raises(pto.InputError, match=message):
        pto.PyEPOProblem(model)


def test_bad_labels_are_refused():
    problem = pto.PyEPOProblem(knapsack())
    with pytest.raises(pto.InputError, match=r"needs \(n, 6\)"):
        problem.solve(np.ones((2, 5)))
    with pytest.raises(pto.InputError, match="row 1 has a NaN"):
        problem.solve([[1.0] * 6, [np.nan] * 6])


def test_an_infeasible_model_gives_no_number():
    chosen = dsl.Variable(2, lb=0, ub=1)
    impossible = dsl.Problem(dsl.Minimize(dsl.Parameter(2) @ chosen), [chosen.sum() >= 3])
    with pytest.raises(pto.ConvergenceError, match="feasible"):
        pto.PyEPOProblem(impossible.compile(backend="ortools")).solve([[1.0, 2.0]])


def test_pyepo_scores_our_problem_as_we_do():
    problem = pto.ShortestPath(length_weight=1)
    features, labels = linear_data((4, 4), 10)
    model = as_optmodel(problem, (4, 4))
    dataset = pyepo.data.dataset.optDataset(model, features.numpy(), labels.flatten(1).numpy())
    torch.manual_seed(0)
    predictor = pto.MLP(4, 16, output="softplus")
    expected = pyepo.metric.regret(predictor, model, DataLoader(dataset), reduction="none")
    regrets = problem.regret(predictor(features).reshape(-1, 4, 4), labels)
    assert regrets.sum() > 0
    assert regrets.tolist() == pytest.approx(expected.tolist(), abs=1e-4)
