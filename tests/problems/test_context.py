"""A context gives each row the answer of the problem that has its entries as arguments."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

import ptotransfer as pto
from ptotransfer.problems.base import check_decisions
from support import cases
from support.problem_cases import RECIPES

BUILDERS = RECIPES | {"top k": cases.topk, "grid": cases.shortest_path, "stock": cases.inventory}
CONTEXTS = {
    "knapsack": {"capacity": [4, 15], "weights": [[3, 1, 1, 2, 6, 1], [9, 2, 5, 4, 4, 1]]},
    "roads": {"start": [0, 3], "end": [4, 1]},
    "one-way roads": {"start": [5, 4], "end": [1, 0]},
    "battery": {"capacity": [2, 9], "power": [1, 4], "efficiency": [1, 0.5], "initial": [2, 0]},
    "linear program": {
        "A_ub": [[[1, 1, 1, 1], [2, 0, 1, 1]], [[1, 2, 3, 1], [1, 0, 0, 1]]],
        "b_ub": [[3, 4], [9, 2]],
        "b_eq": [[0], [2]],
        "bounds": [[0, 2], [-2, 1]],
    },
    "integer program": {"b_ub": [[2, 3], [9, 5.5]]},
    "newsvendor in packs": {"underage": [[1, 5.1], [3.3, 2]], "pack": [2, 5], "capacity": [9, 21]},
    "newsvendor with a capacity": {"underage": [[1, 5], [3, 2]], "capacity": [9, 15]},
    "cvxpy": {"risk": [0.2, 2], "limit": [3, 0.1]},
    "top k": {"k": [1, 4]},
    "grid": {"length_weight": [0.0, 5.0]},
    "stock": {"c0": [1.0, 8.0], "cb": [50.0, 20.0]},
}
GROUPS = [1, 0, 0, 1, 0]


@pytest.mark.parametrize("name", CONTEXTS)
def test_each_row_is_solved_and_scored_under_its_own_context(name):
    context = {key: np.array(values)[GROUPS] for key, values in CONTEXTS[name].items()}
    built = [BUILDERS[name](**{k: v[i] for k, v in CONTEXTS[name].items()}) for i in (0, 1)]
    problem, rng = built[0].problem, np.random.default_rng(0)
    labels, guesses = built[0].labels(rng, 5), built[0].labels(rng, 5)
    rows = [(built[group], y) for group, y in zip(GROUPS, labels, strict=True)]

    best = [case.solve(y) for case, y in rows]
    assert_allclose(problem.solve(labels, context=context), best, atol=1e-5)
    assert problem.feasible(np.array(best), context=context).all()

    taken = problem.decide(guesses, context=context)
    pairs = np.array([[case.objective(z, y) for case, y in rows] for z in taken])
    optima = [case.objective(z, y) for (case, y), z in zip(rows, best, strict=True)]
    regrets = problem.regret(guesses, labels, context=context)
    assert_allclose(regrets, np.abs(pairs.diagonal() - optima), atol=1e-5)
    tensors = {key: torch.tensor(values) for key, values in context.items()}
    found = problem.pairwise_objective(torch.tensor(taken), torch.tensor(labels), tensors)
    assert_allclose(found, pairs, atol=1e-9)


class Budget(pto.DecisionProblem):
    """Spend a budget on the best item. The budget is an argument."""

    sense = "max"

    def __init__(self, budget=1.0):
        if budget < 0:
            raise pto.InputError("budget is negative.")
        self.budget = budget

    def solve(self, labels):
        return self.budget * torch.eye(labels.shape[1])[labels.argmax(dim=1)]

    def objective(self, decisions, labels):
        return (decisions * labels).sum(dim=1)


class BatchedBudget(Budget):
    """The same, read from the context for a whole batch."""

    def solve(self, labels, context):
        return context["money"][:, None] * torch.eye(labels.shape[1])[labels.argmax(dim=1)]


LABELS, GUESSES = [[1.0, 3.0]] * 3, [[2.0, 1.0]] * 3


@pytest.mark.parametrize(("problem", "name"), [(Budget(), "budget"), (BatchedBudget(), "money")])
def test_a_users_problem_gets_its_context_either_way(problem, name):
    assert problem.regret(GUESSES, LABELS, context={name: [5, 1, 5]}).tolist() == [10, 2, 10]
    assert problem.regret(GUESSES, LABELS, context={name: 2}).tolist() == [4, 4, 4]


@pytest.mark.parametrize(
    ("problem", "context", "message"),
    [
        (Budget(), {"money": [1, 1, 1]}, "no use for the context 'money'"),
        (Budget(), {"budget": [1, 1, -1]}, "context: row 2 cannot be used. budget is negative"),
        (Budget(), {"budget": [1, 1]}, "2 rows and labels has 3"),
        (BatchedBudget(), None, "needs a context"),
        (pto.TopK(), {"k": [1, 1.5, 1]}, "row 1 cannot be used. k must be a whole number"),
        (pto.Knapsack([1, 1], 1), {"capacty": [1, 1, 1]}, "Did you mean 'capacity'"),
        (pto.Knapsack([1, 1]), None, "Knapsack has no capacity"),
        (pto.Knapsack([1, 1]), {"capacity": [1, -2, 1]}, "row 1 has a capacity of -2"),
        (pto.Knapsack([1, 1]), {"capacity": np.ones((3, 2))}, "capacity has 2 values"),
        (pto.Battery(5, 1), {"initial": [0, 0, 6]}, "row 2 starts with more charge"),
        (pto.GraphPath([(0, 1), (1, 2)], 0), {"end": [1, 7, 2]}, "row 1 has the end 7"),
    ],
)
def test_a_bad_context_is_named(problem, context, message):
    with pytest.raises(pto.InputError, match=message):
        problem.solve(LABELS, context=context)


def test_a_decision_is_checked_against_its_own_rows_context():
    both, context = torch.ones(3, 2), {"capacity": torch.tensor([2, 2, 1])}
    with pytest.raises(pto.InputError, match="row 2 is not feasible"):
        check_decisions(pto.Knapsack([1, 1], 2), both, torch.tensor(LABELS), context=context)


def test_a_decision_that_beats_a_users_solver_is_called_infeasible():
    decisions = torch.tensor([[1.0, 0], [1, 1], [0, 1]])
    with pytest.raises(pto.InputError, match="row 1 scores 4, which beats the 3 of Budget"):
        check_decisions(Budget(), decisions, torch.tensor(LABELS))


class Shelf(pto.DecisionProblem):
    sense, reserve = "max", 0

    def __init__(self, room, shares=(1.0, 2.0, 4.0)):
        self.room, self.shares, self.cache = room, np.divide(shares, sum(shares)), {}

    def solve(self, labels):
        self.cache[len(labels)] = True
        return labels.clamp(max=self.room - self.reserve)

    def objective(self, decisions, labels):
        return decisions.sum(dim=1)


class ShelfInDozens(Shelf):
    def __init__(self, room, dozens):
        super().__init__(room)
        self.dozens = 12 * dozens


@pytest.mark.filterwarnings("error")
def test_a_setting_that_a_context_or_a_checkpoint_would_lose_is_named():
    shelf, context = Shelf(5), {"room": [3]}
    assert shelf.solve([[9.0]]) == 5
    assert shelf.solve([[9.0]], context=context) == 3
    shelf.reserve = 2
    for problem, lost in ((shelf, "reserve"), (ShelfInDozens(5, 1), "dozens")):
        with pytest.warns(UserWarning, match=f"has another {lost}\\."):
            problem.solve([[9.0]], context=context)
        with pytest.warns(UserWarning, match=f"when it is loaded, and then has another {lost}"):
            pto.DecisionFocusedModule(torch.nn.Linear(1, 1), problem, "mse")
