"""Input that could give a wrong distance with no warning, through every function that takes it."""

import numpy as np
import pandas as pd
import pytest
import torch

import ptotransfer as pto
from ptotransfer import transport
from ptotransfer.transport.costs import finite_magnitude

PROBLEM = pto.Newsvendor(underage=[4, 1], overage=[1, 3])


def first_two(features):
    return features[:, :2].abs()


MEASURES = {
    "distance": lambda s, t, p: pto.dataset_distance(s, t, p).value,
    "regret": lambda s, t, p: pto.transported_regret(s, t, p).value,
    "sweep": lambda s, t, p: pto.weight_sweep({"a": s}, t, p, [(1, 2, 3)])[0, 0],
    "rank": lambda s, t, p: pto.rank_sources({"a": s}, t, p).ranking[0].score,
    "mmd": lambda s, t, p: pto.rank_sources({"a": s}, t, p, by="mmd").ranking[0].score,
}


def frames(seed, features=("sun", "rain", "wind"), labels=("bread", "cake")):
    rng = np.random.default_rng(seed)
    x = pd.DataFrame(rng.normal([0, 5, 9], 1, (12, 3)), columns=["sun", "rain", "wind"])
    y = pd.DataFrame(rng.poisson([30, 5], (12, 2)), columns=["bread", "cake"])
    return pto.Instances(x[list(features)], y[list(labels)])


@pytest.mark.parametrize("name", MEASURES)
def test_columns_are_matched_by_name(name):
    measure, swapped = MEASURES[name], frames(0, ("wind", "sun", "rain"), ("cake", "bread"))
    assert measure(swapped, frames(1), PROBLEM) == pytest.approx(
        measure(frames(0), frames(1), PROBLEM)
    )
    with pytest.raises(pto.InputError, match=r"lack \['wind'\]"):
        measure(frames(0, ("sun", "rain")), frames(1), PROBLEM)


def test_a_dataset_is_at_zero_from_itself_in_another_order_of_columns():
    assert pto.dataset_distance(frames(0, ("rain", "sun", "wind")), frames(0), PROBLEM).value == 0


def test_the_bound_and_calibration_match_columns_by_name():
    plain, swapped = frames(1), frames(1, ("wind", "sun", "rain"), ("cake", "bread"))
    first, second = (
        pto.adaptation_bound(frames(0), target, PROBLEM, first_two, first_two, k1=1, k2=1)
        for target in (plain, swapped)
    )
    assert first == second
    sources = {str(seed): frames(seed) for seed in (0, 2, 3)}
    problem, regrets = pto.Newsvendor(4, 1), np.random.default_rng(0).random((4, 4))
    first, second = (
        pto.calibrate_weights(sources | {"1": each}, problem, regrets=regrets).correlations
        for each in (plain, swapped)
    )
    np.testing.assert_allclose(first, second, atol=1e-9)


@pytest.mark.parametrize("name", MEASURES)
@pytest.mark.parametrize("side", ["source", "target"])
def test_an_infeasible_decision_is_refused_by_its_row(name, side):
    labels = np.random.default_rng(0).uniform(1, 2, (8, 3))
    decisions = np.eye(3)[np.zeros(8, int)]
    decisions[5] = 1  # all three items, which would beat the optimum
    good, bad = (
        pto.Instances(labels[:, :2], labels),
        pto.Instances(labels[:, :2], labels, decisions),
    )
    with pytest.raises(pto.InputError, match=f"{side} decisions: row 5 is not feasible"):
        MEASURES[name](*((bad, good) if side == "source" else (good, bad)), pto.TopK(k=1))


def test_an_error_in_a_sample_names_the_row_of_the_whole():
    def metric(first, second):
        return torch.cdist(first, second).where(first != 37, -1.0)

    source, target = (pto.Instances(np.arange(n, dtype=float)[:, None]) for n in (40, 5))
    with pytest.raises(pto.InputError, match="row 37 is negative"):
        pto.dataset_distance(source, target, None, feature_metric=metric, max_instances=30)


def test_nothing_is_moved_and_widened_in_one_step(monkeypatch):
    """On an Apple GPU, that step raises or returns zeros."""
    move = torch.Tensor.to

    def as_on_apple(tensor, *where, **settings):
        given, result = (*where, *settings.values()), move(tensor, *where, **settings)
        to_cpu = any(str(each) == "cpu" for each in given if isinstance(each, str | torch.device))
        widened = tensor.dtype != torch.float64 == result.dtype
        return torch.zeros_like(result) if to_cpu and widened else result

    monkeypatch.setattr(torch.Tensor, "to", as_on_apple)
    costs, masses = torch.tensor([[1.0, 4.0], [3.0, 2.0]]), torch.tensor([1.0, 3.0])
    assert transport.sweep(costs[None], torch.ones(1, 1), masses, masses).tolist() == [1.75]
    assert transport.solve(costs, masses, masses).value == 1.75
    with pytest.raises(pto.InputError, match="nan between source row 1 and target row 0"):
        finite_magnitude(costs.where(costs != 3, torch.nan))
    source, target = (pto.Instances(torch.ones(1, 1), torch.tensor([[y]])) for y in (8.0, 10.0))
    assert pto.transported_regret(source, target, pto.Newsvendor(4, 1)).value == 8
