"""Datasets: columns that are matched by name, and the context that follows its rows."""

import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_array_equal
from torch.overrides import TorchFunctionMode

import ptotransfer as pto
from ptotransfer.arrays import moved, moved_like
from ptotransfer.instances import aligned

rng = np.random.default_rng(0)
WEATHER = pd.DataFrame(rng.normal([0, 5], 1, (20, 2)), columns=["sun", "rain"])
DEMAND = pd.DataFrame(rng.gamma([3, 30], 1, (20, 2)), columns=["buns", "rolls"])
COSTS = pd.DataFrame(rng.uniform([1, 5], [2, 9], (20, 2)), columns=["buns", "rolls"])


def swapped(frame):
    return frame[frame.columns[::-1]]


def test_swapping_named_columns_leaves_the_distance_at_zero():
    problem, target = pto.Newsvendor(4, 1), pto.Instances(WEATHER, DEMAND)
    for source in (
        pto.Instances(swapped(WEATHER), DEMAND),
        pto.Instances(WEATHER, swapped(DEMAND)),
    ):
        assert pto.dataset_distance(source, target, problem).value == pytest.approx(0, abs=1e-6)
    unnamed = pto.Instances(swapped(WEATHER).to_numpy(), DEMAND)
    assert pto.dataset_distance(unnamed, target, problem).value > 0.1


def test_other_columns_are_refused_by_name():
    source = pto.Instances(WEATHER.rename(columns={"rain": "snow"}), DEMAND)
    with pytest.raises(pto.InputError, match=r"lack \['rain'\] and add \['snow'\]"):
        aligned(source, pto.Instances(WEATHER, DEMAND))


def test_decisions_and_context_follow_the_labels_columns():
    given = pto.Instances(WEATHER, swapped(DEMAND), DEMAND + 1, context={"underage": COSTS})
    found = aligned(given.take(slice(5)), pto.Instances(WEATHER, DEMAND))
    assert_array_equal(found.labels, DEMAND[:5])
    assert_array_equal(found.decisions, DEMAND[:5] + 1)
    assert_array_equal(found.context["underage"], COSTS[:5])


def test_a_context_without_names_is_not_guessed_to_follow_them():
    given = pto.Instances(WEATHER, swapped(DEMAND), context={"underage": COSTS.to_numpy()})
    with pytest.raises(pto.InputError, match="no names to follow"):
        aligned(given, pto.Instances(WEATHER, DEMAND))


def test_joined_parts_are_matched_by_name():
    parts = [pto.Instances(WEATHER, DEMAND), pto.Instances(swapped(WEATHER), swapped(DEMAND))]
    joined = pto.Instances.concat(parts)
    assert_array_equal(joined.features, pd.concat([WEATHER, WEATHER]))
    assert_array_equal(joined.labels, pd.concat([DEMAND, DEMAND]))


def test_a_problem_matches_predictions_and_context_to_the_labels_by_name():
    problem, expected = pto.Newsvendor(None, 1), (COSTS * DEMAND / 2).sum(axis=1)
    found = problem.regret(swapped(DEMAND) / 2, DEMAND, context={"underage": swapped(COSTS)})
    assert found == pytest.approx(expected.to_numpy())


def test_a_context_stays_with_its_rows():
    rows = np.arange(20)
    instances = pto.Instances(rows[:, None], context=pd.DataFrame({"capacity": 10 * rows}))
    parts = [instances.sample(5), instances.take(rows % 3 == 0), instances.take([7, 7])]
    joined = pto.Instances.concat(parts)
    assert len(joined) == 14
    assert_array_equal(joined.context["capacity"], 10 * joined.features[:, 0])


@pytest.mark.parametrize(
    ("context", "message"),
    [
        (np.ones(20), "Name each of its parts"),
        ({"capacity": np.ones(19)}, "context capacity has 19 rows and features has 20"),
        ({"capacity": [1.0] * 19 + [np.nan]}, "context capacity: row 19 has a NaN"),
        ({"capacity": ["high"] * 20}, "must hold real numbers"),
    ],
)
def test_a_bad_context_is_refused(context, message):
    with pytest.raises(pto.InputError, match=message):
        pto.Instances(WEATHER, context=context)


class Moves(TorchFunctionMode):
    """Records each ``Tensor.to`` as the tensor's type and the arguments, and makes no move."""

    def __init__(self):
        super().__init__()
        self.seen = []

    def __torch_function__(self, function, types, args=(), kwargs=None):
        if function is not torch.Tensor.to:
            return function(*args, **kwargs or {})
        self.seen.append((args[0].dtype, *args[1:], *(kwargs or {}).values()))
        return function(*args) if isinstance(args[1], torch.dtype) else args[0]


def test_a_move_and_a_cast_are_never_one_step_and_no_float64_reaches_an_apple_gpu():
    narrow, wide = torch.ones(1), torch.ones(1, dtype=torch.float64)
    with Moves() as moves:
        results = moved(wide, "mps"), moved(narrow), moved_like(narrow, wide)
    assert [each.dtype for each in results] == [torch.float32, torch.float64, torch.float64]
    steps = ["mps", "cpu", torch.device("cpu"), torch.float64]
    assert moves.seen == [(torch.float32, step) for step in steps]
