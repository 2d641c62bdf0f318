"""A sampled distance says that it is one, and its interval holds the exact distance."""

import numpy as np
import pytest

import ptotransfer as pto
from ptotransfer.distance.ground import GroundCost
from ptotransfer.distance.target import PreparedTarget
from support.cases import CASES

TOPK = CASES["top 1"]


def pair(n, m, shift=1.0):
    return TOPK.instances(n, seed=0, shift=shift), TOPK.instances(m, seed=1)


def with_outlier(source, target):
    features = source.features.clone()
    features[7] += 1000
    return pto.Instances(features, source.labels), target


def with_masses(source, target):
    masses = (source.features[:, 0] > 1) * source.features[:, 0] ** 2
    return pto.Instances(source.features, source.labels, masses=masses), target


def test_an_estimate_is_the_distance_between_samples_on_the_whole_targets_scales():
    source, target = pair(90, 70)
    found = pto.dataset_distance(source, target, TOPK.problem, max_instances=30, seed=4)
    scales = pto.dataset_distance(source, target, TOPK.problem).scales
    sampled = (side.sample(30, seed=4) for side in (source, target))
    expected = pto.dataset_distance(*sampled, TOPK.problem, scales=scales)
    assert found.lower == found.value == found.upper == pytest.approx(expected.value)
    assert found.shares == pytest.approx(expected.shares)
    assert (found.estimated, found.coupling, found.potentials) == (True, None, None)
    assert found.interval[0] < found.value < found.interval[1]
    assert "30 of 90 source rows and 30 of 70 target rows" in found.notes[-1]


def test_sides_within_the_limit_are_not_sampled():
    found = pto.dataset_distance(*pair(30, 20), TOPK.problem, max_instances=30)
    assert (found.estimated, found.interval, found.notes) == (False, None, ())


def test_a_set_stays_at_zero_from_itself():
    data = TOPK.instances(90, seed=0)
    found = pto.dataset_distance(data, data, TOPK.problem, max_instances=30)
    assert found.value == found.interval[0] == 0


@pytest.mark.parametrize(
    ("sides", "widest"),
    [
        (pair(300, 200), 0.6),
        (pair(200, 300, shift=0), 1.0),
        (pair(300, 12), 0.3),
        (pair(12, 300), 0.3),
        (with_masses(*pair(300, 200)), 0.6),
        (with_outlier(*pair(300, 200)), 3.0),
    ],
    ids=["shifted", "alike", "small target", "small source", "masses", "outlier"],
)
def test_the_interval_holds_the_exact_distance_and_is_narrow(sides, widest):
    comparison = PreparedTarget(sides[1], GroundCost(TOPK.problem))
    exact = comparison.distance(sides[0]).value
    lows, highs = np.transpose(
        [comparison.distance(sides[0], max_instances=60).interval for comparison.seed in range(12)]
    )
    assert ((lows <= exact) & (exact <= highs)).sum() >= 11
    assert np.median(highs - lows) < widest * exact


def test_sinkhorn_fits_once_the_rows_are_sampled():
    sides, options = pair(400, 300), {"solver": "sinkhorn", "memory_gb": 0.001}
    found = pto.dataset_distance(*sides, TOPK.problem, max_instances=50, **options)
    assert found.solver == "sinkhorn"
    assert found.interval[0] < pto.dataset_distance(*sides, TOPK.problem).value < found.interval[1]


@pytest.mark.parametrize("limit", [0, 1, -5, 2.5, "100"])
def test_a_bad_limit_is_refused(limit):
    with pytest.raises(pto.InputError, match=r"max_instances .* 2 or more"):
        pto.dataset_distance(*pair(5, 5), TOPK.problem, max_instances=limit)
