"""Each private name of PyEPO's that the adapter uses still means what the adapter takes it to."""

import re
from pathlib import Path

import numpy as np
import pytest
import torch

import ptotransfer as pto
from ptotransfer.models.losses.pyepo import METHODS
from ptotransfer.problems import pyepo_adapter as adapter
from ptotransfer.problems.pyepo import as_optmodel
from support.pyepo_models import knapsack, program

PRIVATE = "_fullCost|_setFullObj|_extra_constrs|_branch_rng|_gen_cache|_update_solution|solpool"


def test_no_other_file_uses_the_private_names():
    files = Path(pto.__file__).parent.rglob("*.py")
    users = [file.name for file in files if re.search(PRIVATE, file.read_text(encoding="utf-8"))]
    assert users == ["pyepo_adapter.py"]


def test_full_costs_add_the_fixed_ones_and_are_solved_as_they_are():
    model = program()
    assert adapter.full_costs(model, np.ones(4)).tolist() == [1.5, 1, 1, 1, -1]
    assert list(adapter.solve_full(model, np.array([-0.1, 1, -1, -1, -1]))) == [0, 1, 0, 0, 0]


def test_added_constraints_are_found():
    [(coefficients, bound)] = adapter.added_constraints(knapsack().addConstr(np.ones(6), 1))
    assert (list(coefficients), bound) == ([1] * 6, 1)


@pytest.mark.parametrize("name", METHODS)
def test_a_method_has_the_state_that_is_overwritten(name):
    method = adapter.build_method(name, as_optmodel(pto.TopK(), (3,)), {"solve_ratio": 0.5})
    noisy = name.removesuffix("Mul") in ("PFY", "DPO", "IMLE", "AIMLE")
    assert ("_gen_cache" in vars(getattr(method, "distribution", method))) == noisy
    assert len(adapter.method_state(method)[1]) == (2 if name == "AIMLE" else 0)
    adapter.set_method_state(method, torch.eye(3)[:1], {}, torch.eye(3)[:2], seed=7)
    assert adapter.method_state(method)[0].tolist() == [[1, 0, 0], [0, 1, 0]]
    assert method._branch_rng.uniform() == np.random.RandomState(7).uniform()


@pytest.mark.parametrize(
    ("model", "fine", "infeasible"),
    [
        (knapsack, [1, 1, 1, 0, 0, 0], [1, 1, 1, 1, 0, 0]),
        (program, [1, 1, 1, 0, 3], [1, 1, 1, 0, 2]),
    ],
)
def test_a_decision_is_checked_against_constraints_that_the_model_hides(model, fine, infeasible):
    assert pto.PyEPOProblem(model()).feasible([fine, infeasible]).tolist() == [True, False]
