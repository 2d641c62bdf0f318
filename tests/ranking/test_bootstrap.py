import numpy as np
from scipy import stats

from ptotransfer.ranking.bootstrap import resample


def test_on_rows_of_zero_or_one_the_interval_is_clopper_and_pearsons():
    rows = (np.arange(28) < 3).astype(float)[None]
    spread = resample(rows, np.full(28, 1 / 28), 40_000, seed=0)
    expected = stats.binomtest(3, 28).proportion_ci(0.95, method="exact")
    np.testing.assert_allclose([spread.low[0], spread.high[0]], expected, atol=0.004)


def test_a_source_that_met_no_hard_row_is_not_taken_for_certain():
    rows = np.zeros((3, 28))
    rows[1:, 0] = 1
    assert resample(rows, np.full(28, 1 / 28), 1000, seed=0).high[0] > 0.1


def test_sources_are_compared_on_the_same_rows():
    hard = np.random.default_rng(0).exponential(size=30)
    spread = resample(np.stack([hard, hard + 0.01]), np.full(30, 1 / 30), 500, seed=0)
    assert spread.low[1] < spread.high[0]  # the intervals overlap, and yet one always wins
    assert (spread.first.tolist(), spread.tied.tolist()) == ([1, 0], [True, False])


def test_rows_without_mass_are_never_drawn():
    rows, masses = np.array([[1.0, 1.0, 1.0, 99.0]]), np.array([0.5, 0.25, 0.25, 0])
    assert resample(rows, masses, 100, seed=0).high[0] == 1


def test_a_heavy_row_decides_more_resamples():
    spread = resample(1 - np.eye(2), np.array([0.9, 0.1]), 10_000, seed=0)
    np.testing.assert_allclose(spread.first, [0.9, 0.1], atol=0.01)
