import numpy as np
from scipy import stats

from ptotransfer.ranking.bootstrap import resample, resample_scores
from ptotransfer.ranking.scores import SourceScores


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


def test_where_regret_comes_from_rare_rows_the_intervals_still_cover():
    rng, masses = np.random.default_rng(0), np.full(28, 1 / 28)
    chances, held = np.array([[0.02], [0.02], [0.03], [0.3]]), []
    for _ in range(100):
        rows = 10 * (rng.random(28) < chances)
        spread = resample(rows.astype(float), masses, 300, seed=0)
        held.append((spread.low <= 10 * chances[:, 0]) & (10 * chances[:, 0] <= spread.high))
    assert np.mean(held) > 0.95


def test_a_wild_source_does_not_widen_the_intervals_of_steady_ones():
    steady, masses = np.random.default_rng(0).uniform(1, 2, (2, 28)), np.full(28, 1 / 28)
    mild, wild = (np.vstack([steady, size * steady[0]]) for size in (2, 1000))
    assert resample(wild, masses, 300, seed=0).high[0] == resample(mild, masses, 300, 0).high[0]


def test_transported_regret_allows_for_a_coupling_that_moves():
    rows, masses = np.random.default_rng(0).uniform(1, 2, (1, 28)), np.full(28, 1 / 28)
    fixed, moving = (
        resample_scores(SourceScores(by, ("a",), rows, masses), np.array([0]), 300, seed=0)
        for by in ("matched_regret", "transported_regret")
    )
    np.testing.assert_allclose(moving.high - rows.mean(), 1.5 * (fixed.high - rows.mean()))
