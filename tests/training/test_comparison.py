import numpy as np
import pytest
import torch
from scipy import stats

import ptotransfer as pto
from ptotransfer.training.comparison import block_estimate, compare_regrets, compare_transfer
from support.fitting import quiet_trainer


def test_the_interval_is_students_over_the_means_of_blocks():
    values = np.random.default_rng(0).exponential(size=144)
    means = values.reshape(12, 12).mean(axis=1)
    estimate = block_estimate(values)
    expected = stats.t.interval(0.95, 11, means.mean(), stats.sem(means))
    assert (estimate.mean, estimate.low, estimate.high) == pytest.approx((values.mean(), *expected))


def test_masses_weigh_rows_and_a_row_without_mass_is_left_out():
    estimate = block_estimate(np.array([1.0, 4.0, 99.0]), np.array([2.0, 1.0, 0.0]))
    assert estimate.mean == pytest.approx(2.0)
    assert estimate == block_estimate(np.array([1.0, 4.0]), np.array([4.0, 2.0]))


def test_the_interval_covers_though_neighbouring_days_are_alike():
    noise = np.random.default_rng(0).normal(size=(400, 188))
    days = np.stack([np.convolve(each, np.ones(4), "valid")[:182] for each in noise])
    estimates = [block_estimate(each) for each in days]
    assert np.mean([each.low <= 0 <= each.high for each in estimates]) > 0.9


@pytest.mark.parametrize(
    ("alone", "pooled", "verdict", "words"),
    [
        (2.0, 4.0, "helped", "50% below that of the target alone and 75% below"),
        (2.0, 1.0, "unclear", "not clearly different from that of all rows pooled"),
        (2.0, 0.5, "hurt", "100% above that of all rows pooled"),
        (0.0, 2.0, "hurt", "above that of the target alone"),
    ],
)
def test_transfer_must_beat_both_alternatives(alone, pooled, verdict, words):
    ours = np.tile([0.5, 1.5, 1.0], 7)
    regrets = {"transfer": ours, "target alone": alone * ours, "all pooled": pooled * ours}
    comparison = compare_regrets(regrets)
    assert comparison.verdict == verdict
    assert words in " ".join(str(comparison).split())


def test_a_constant_that_does_better_is_named_and_leaves_the_verdict():
    ours = np.tile([0.5, 1.5, 1.0], 7)
    regrets = {"transfer": ours, "target alone": 2 * ours, "all pooled": 2 * ours}
    comparison = compare_regrets(regrets, constant=ours / 2)
    assert comparison.verdict == "helped"
    assert "A constant decision does better" in " ".join(str(comparison).split())


def test_one_test_row_shows_nothing():
    one = np.ones(1)
    comparison = compare_regrets({"transfer": one, "target alone": 9 * one, "all pooled": 9 * one})
    assert comparison.verdict == "unclear"


def test_from_python_transfer_beats_a_pool_of_conflicting_sources():
    def domain(gamma, rows, seed):
        sizes = {"train_size": rows, "val_size": 5, "test_size": 60}
        return pto.TopKDataModule(gamma=gamma, items=15, seed=seed, **sizes)

    def new_model():
        return pto.TopKModule(seed=0, starts=1, loss="mse", learning_rate=0.2)

    sources = {"near": domain(0, 60, 1), "far": domain(2, 60, 2), "farther": domain(3, 60, 3)}
    data = pto.TransferDataModule(sources, domain(0, 5, 0), pto.TopK())
    model = new_model()
    quiet_trainer(max_epochs=4).fit(model, data)
    comparison = compare_transfer(model, data, new_model, max_epochs=4, enable_progress_bar=False)
    transfer, alone, pooled = comparison.methods
    rows = data.instances("test")
    with torch.no_grad():
        regret = model.problem.regret(model(rows.features), rows.labels).mean()
    assert transfer.regret.mean == pytest.approx(float(regret), abs=1e-6)
    assert pooled.saving.low > 10
    assert list(alone.curve) == list(pooled.curve) == [0, 1, 2, 3]
    with pytest.raises(pto.InputError, match="trained model itself"):
        compare_transfer(model, data, lambda: model, max_epochs=1)
