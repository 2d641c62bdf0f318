import numpy as np
import pytest

import ptotransfer as pto
from ptotransfer.ranking.scores import SourceScores
from ptotransfer.ranking.weights import row_weights


def scores(**rows):
    return SourceScores(
        "distance", tuple(rows), np.array([*rows.values()], float), np.full(4, 0.25)
    )


def test_sources_that_cannot_be_told_apart_share_the_weight():
    weights = scores(far=[9, 9, 9, 9], b=[2, 1, 2, 1], a=[1, 2, 1, 2]).source_weights()
    assert list(weights)[:2] == ["a", "b"]
    assert (weights["a"], weights["b"]) == pytest.approx((0.5, 0.5), abs=1e-6)


def test_a_source_that_wins_on_every_row_by_the_same_margin_takes_all():
    assert scores(b=[2, 3, 2, 3], a=[1, 2, 1, 2]).source_weights() == {"a": 1}


def test_only_the_best_few_are_weighted():
    assert list(scores(**dict.fromkeys("gfedcba", (1, 2, 1, 2))).source_weights()) == list("abcde")


def test_rows_like_the_targets_weigh_more():
    source, target = pto.Instances([0.0, 0.0, 10.0, 10.0]), pto.Instances([0.0])
    near = 1 / (1 + np.exp(-8))  # the far rows lie 8 bandwidths away
    expected = 0.5 + np.repeat([near, 1 - near], 2)
    np.testing.assert_allclose(row_weights(source, target), expected)


def test_rows_that_all_equal_the_target_keep_their_masses():
    source = pto.Instances([1.0, 1.0, 1.0], masses=[2, 1, 0])
    np.testing.assert_allclose(row_weights(source, pto.Instances([1.0])), [2, 1, 0])
