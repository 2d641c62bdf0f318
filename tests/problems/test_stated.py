"""The problems that are stated as data: hard instances against other solvers, and bad input."""

import json
from itertools import product

import networkx as nx
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.optimize import LinearConstraint, linprog, milp

import ptotransfer as pto
from ptotransfer.specs import from_spec, to_spec
from support import problem_cases

seeds = st.integers(0, 10_000)


def optimum(problem, labels):
    decisions = problem.solve(labels)
    assert problem.feasible(decisions).all()
    return problem.objective(decisions, labels)


def brute_optimum(case, labels):
    return [case.objective(case.solve(y), y) for y in labels]


@given(seeds)
def test_a_knapsack_with_ties_and_free_items_is_optimal(seed):
    rng = np.random.default_rng(seed)
    case = problem_cases.knapsack(rng.integers(0, 9, 7) / 2, capacity=rng.integers(0, 14))
    labels = rng.integers(-1, 5, (6, 7)).astype(float)
    assert_allclose(optimum(case.problem, labels), brute_optimum(case, labels))


def test_a_knapsack_whose_values_follow_its_weights_agrees_with_highs():
    rng = np.random.default_rng(0)
    weights = rng.uniform(3, 8, 25)
    labels, fits = weights + rng.random((3, 25)), LinearConstraint(weights, ub=60)
    exact = {"integrality": 1, "bounds": (0, 1), "options": {"mip_rel_gap": 0}}
    expected = [-milp(-y, constraints=fits, **exact).fun for y in labels]
    assert_allclose(optimum(pto.Knapsack(weights, 60), labels), expected)


def test_weights_that_sum_to_the_capacity_fit_despite_rounding():
    context = {"weights": np.float32([[0.1, 0.2, 0.4]]), "capacity": np.float32([0.7])}
    assert pto.Knapsack().solve([[1, 1, 1]], context=context).tolist() == [[1, 1, 1]]


@given(seeds)
def test_a_path_with_negative_and_tied_edges_is_networkxs(seed):
    rng = np.random.default_rng(seed)
    edges = [(a, b) for a, b in product(range(7), repeat=2) if b == a + 1 or rng.random() < 0.3]
    heights = rng.integers(0, 4, 7)  # a difference of heights makes no cycle negative
    costs = np.array([rng.integers(0, 3) + heights[b] - heights[a] for a, b in edges], float)
    graph = nx.DiGraph([(*edge, {"weight": cost}) for edge, cost in zip(edges, costs, strict=True)])
    expected = nx.bellman_ford_path_length(graph, 0, 6)
    assert optimum(pto.GraphPath(edges, 0, 6), costs[None]).tolist() == [expected]


def test_nodes_may_be_names_and_edges_may_be_parallel():
    roads = pto.GraphPath([("home", "work"), ("home", "work")], "home", "work")
    assert roads.solve([[2, 1], [1, 2]]).tolist() == [[0, 1], [1, 0]]


LOOP = pto.GraphPath([(0, 1), (1, 0), (1, 2)], start=0, end=2)


def test_a_predicted_negative_cycle_still_gives_a_path():
    assert LOOP.decide([[-2, 1, 1]]).tolist() == [[1, 0, 1]]


def test_a_negative_cycle_off_the_way_does_not_matter():
    spur = pto.GraphPath([(0, 1), (0, 2), (2, 3), (3, 2)], start=0, end=1)
    assert spur.solve([[1, 1, -1, -1]]).tolist() == [[1, 0, 0, 0]]


@given(seeds, st.sampled_from([0.5, 1.0]))
def test_a_battery_with_tied_and_negative_prices_agrees_with_linprog(seed, efficiency):
    rng = np.random.default_rng(seed)
    capacity, power = rng.integers(0, 6, 2)
    case = problem_cases.battery(capacity, power, efficiency, rng.integers(capacity + 1))
    labels = rng.integers(-2, 4, (1, 6)).astype(float)
    assert_allclose(optimum(case.problem, labels), brute_optimum(case, labels), atol=1e-9)


def test_a_battery_makes_no_trade_that_gains_nothing():
    assert not pto.Battery(10, 5, efficiency=1).solve([[2, 2, 2], [0, 0, 0]]).any()


def test_a_battery_cannot_sell_what_it_never_stored():
    allowed = pto.Battery(10, 5, efficiency=0.8).feasible([[5, -4], [5, -5], [6, 0], [-1, 1]])
    assert allowed.tolist() == [True, False, False, False]


def test_a_large_sparse_program_is_stored_by_its_entries_and_agrees_with_linprog():
    rng = np.random.default_rng(0)
    matrix = sparse.csr_array(rng.random((30, 60)) * (rng.random((30, 60)) < 0.1))
    arguments = {"A_ub": matrix, "b_ub": np.ones(30), "bounds": (0, 2)}
    spec = json.loads(json.dumps(to_spec(pto.LinearProgram("min", **arguments))))
    assert len(spec["init_args"]["A_ub"]["values"]) == matrix.nnz
    labels = rng.normal(size=(4, 60)) * [[1e-6], [1], [1], [1e8]]
    expected = [linprog(y / abs(y).max(), **arguments).fun * abs(y).max() for y in labels]
    assert_allclose(optimum(from_spec(spec, pto.DecisionProblem), labels), expected)


def test_a_predicted_cost_that_is_unbounded_still_gives_a_decision():
    cover = pto.LinearProgram("min", A_ub=[[-1, -1]], b_ub=[-1])
    assert cover.decide([[-1.0, 2.0]]).tolist() == [[1, 0]]


@given(seeds, st.sampled_from([None, (2, 3)]), st.sampled_from([None, 7, 12]))
def test_an_order_is_the_best_feasible_one_over_the_spread_of_demand(seed, pack, capacity):
    rng = np.random.default_rng(seed)
    underage, overage = rng.integers(1, 6, (2, 2))
    scenarios = rng.integers(0, 13, (5, 2))  # whole demands have a whole optimum
    problem = pto.Newsvendor(underage, overage, pack, capacity)

    def cost(order):
        return np.maximum(underage * (scenarios - order), overage * (order - scenarios)).sum()

    orders = product(*(range(0, 15, size) for size in pack or (1, 1)))
    best = min(cost(np.array(z)) for z in orders if sum(z) <= (capacity or 99))
    found = problem.best_order(scenarios[None])
    assert problem.feasible(found).all()
    assert cost(found[0]) == pytest.approx(best)


def test_products_that_gain_alike_share_a_capacity_in_proportion():
    assert pto.Newsvendor(4, 1, capacity=20).solve([[10, 30]]).tolist() == [[5, 15]]


def test_a_plain_newsvendor_has_the_spec_that_stored_results_are_keyed_by():
    assert to_spec(pto.Newsvendor(4, 1))["init_args"] == {"underage": 4, "overage": 1}


AT_LEAST = {"A_ub": [[-1, -1]], "b_ub": [-1]}


@pytest.mark.parametrize(
    ("problem", "second", "context", "message"),
    [
        (LOOP, [-2, 1, 1], None, "has a cycle of negative cost between 0 and 2"),
        (LOOP, [1, 1, 1], {"start": [0, 2], "end": [2, 0]}, "has no path from 2 to 0"),
        (pto.LinearProgram("min", **AT_LEAST), [1, -1], None, "is unbounded"),
        (pto.LinearProgram("min", **AT_LEAST, integrality=1), [1, -1], None, "is unbounded"),
        (
            pto.LinearProgram("min", **AT_LEAST, bounds=(0, 1)),
            [1, 1],
            {"b_ub": [-1, -3]},
            "is infeasible",
        ),
        (
            pto.LinearProgram("min", A_eq=[[2, 2]], integrality=1),
            [1, 1],
            {"b_eq": [2, 3]},
            "is infeasible",
        ),
    ],
)
def test_an_instance_without_an_optimum_is_named(problem, second, context, message):
    with pytest.raises(pto.InputError, match=f"row 1 {message}") as caught:
        problem.solve([[1] * len(second), second], context=context)
    assert caught.value.row == 1


def test_a_solver_that_reaches_its_limit_names_the_instance():
    rng = np.random.default_rng(0)
    weights = rng.uniform(1, 2, (5, 60))
    program = pto.LinearProgram("max", weights, [40] * 5, None, None, (0, 1), 1, time_limit=1e-6)
    with pytest.raises(pto.ConvergenceError, match=r"row 0 was not solved in .* Raise time_limit"):
        program.solve(weights[:1] + 1)
    even = 2 * (1e9 * weights[0]).round()  # nothing fills an odd capacity, and much comes near
    with pytest.raises(pto.ConvergenceError, match="row 1 has too many choices"):
        pto.Knapsack(even, 8e10 + 1).solve([rng.random(60), even])


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: pto.Knapsack([1, -1], 1), "Each of weights"),
        (lambda: pto.Knapsack([[1, 2], [3, 4]], 1), "use LinearProgram"),
        (lambda: pto.Knapsack([1, 2], 1).solve(torch.ones(1, 3)), r"needs \(n, 2\)"),
        (lambda: pto.GraphPath([0, 1, 2]), "pairs of nodes"),
        (lambda: pto.GraphPath([(0, 1.5)]), "whole number or a name"),
        (lambda: pto.GraphPath([("home", "work")], "hom"), "Did you mean 'home'"),
        (lambda: pto.Battery(10, 5, efficiency=90), "such as 0.9"),
        (lambda: pto.Battery(10, 5, initial=11), "more than the capacity"),
        (lambda: pto.LinearProgram("maximize"), "Unknown sense"),
        (lambda: pto.LinearProgram("min", [[1, 2]], [1, 2]), "1 rows and b_ub has 2"),
        (lambda: pto.LinearProgram("min", [[1, 2]], [1], [[1]], [1]), "number of variables"),
        (lambda: pto.LinearProgram("min", [[1, np.nan]], [1]), "A_ub has a NaN"),
        (lambda: pto.LinearProgram("min", bounds=(2, 1)), "lower ≤ upper"),
        (lambda: pto.LinearProgram("min", integrality=2), "only 0 and 1"),
        (lambda: pto.LinearProgram("min", [[1, 2]]).solve([[1, 1]]), "has no b_ub"),
        (lambda: pto.Newsvendor([4, 2], 1).regret([[1, 1, 1]], [[1, 1, 1]]), "underage has 2"),
        (lambda: pto.Newsvendor(4, 1, pack=0), "pack must be"),
    ],
)
def test_a_bad_statement_is_refused(attempt, message):
    with pytest.raises(pto.InputError, match=message):
        attempt()


@pytest.mark.parametrize("nodes", [12, 300])
def test_a_path_is_the_cheapest_and_the_same_in_any_batch_however_it_winds(nodes):
    """The long ring's edges are shuffled, so that a few sweeps cannot settle it."""
    rng = np.random.default_rng(nodes)
    ring = rng.permutation(nx.cycle_graph(nodes).to_directed().edges).tolist()
    problem, costs = pto.GraphPath(ring, 0, nodes // 2), rng.integers(0, 3, (70, len(ring))) * 1.0
    paths = problem.solve(costs)
    for cost, path in zip(costs, paths, strict=True):
        graph = nx.DiGraph((*edge, {"cost": c}) for edge, c in zip(ring, cost, strict=True))
        assert cost @ path == nx.shortest_path_length(graph, 0, nodes // 2, weight="cost")
        np.testing.assert_array_equal(problem.solve(cost[None])[0], path)
