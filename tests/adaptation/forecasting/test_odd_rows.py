from dataclasses import replace

import numpy as np
import pytest

from ptotransfer.adaptation.forecasting import Forecaster
from ptotransfer.adaptation.forecasting.combination import Combination
from ptotransfer.adaptation.forecasting.odd_rows import fit_volatility, noise_factors, tamed
from support.series import DAY, ORDERS, domain


def test_volatility_finds_the_rows_that_are_five_times_as_noisy():
    rng = np.random.default_rng(0)
    flags = (rng.random((20, 700, 2)) < 0.1) * 1.0
    drift = rng.normal(0, 0.05, (20, 700)).cumsum(axis=1)
    residuals = drift + rng.normal(size=(20, 700)) * (1 + 4 * flags[..., 0])
    volatility = fit_volatility(flags, residuals, np.ones((20, 700), bool))
    sizes = np.sqrt(noise_factors(volatility, np.array([[0, 0], [1, 0], [0, 1]])))
    assert sizes == pytest.approx([1, 5, 1], rel=0.2)


def test_a_tamed_period_depends_on_no_later_one():
    common = np.random.default_rng(0).standard_cauchy(60)
    for stop in range(30, 60):
        np.testing.assert_array_equal(tamed(common[:stop], 30), tamed(common, 30)[:stop])


def test_a_flag_for_both_minor_and_major_holidays_still_covers_the_minor_ones():
    days = np.arange(400)
    holiday = days % 15 == 0
    left = np.where(days % 30 == 0, 0.2, 1.0)[:, None] ** holiday[:, None]

    def store(seed):
        rows, _ = domain(300, 0, days, seed)
        features = np.column_stack([rows.features, holiday])
        return replace(rows, features=features, labels=rows.labels * left)

    fitted = Forecaster.fit({str(s): store(s).take(slice(370)) for s in range(6)}, ORDERS, DAY)
    target = store(9)
    found = fitted.members.predict(
        [target.take(slice(362, 370))], np.zeros(2, int), target.dates[[375, 376]],
        target.features[[375, 376]], None, 1,
    )  # fmt: skip
    on_holiday, after = (found["spread"] / found["profile"])[:, 0]
    assert on_holiday > 2 * after
    assert found["profile"][0, 0] > 0.7 * found["profile"][1, 0]


def test_one_wild_member_moves_a_quantile_by_less_than_its_share_of_a_spread():
    given = {"trees": 100, "network": 5000, "profile": 100, "scale": 100, "spread": 10}
    parts = {name: np.full((1, 1), float(value)) for name, value in given.items()}
    plain = Combination(np.array([0.25, 0.5, 0.25, 0]), np.zeros(1), np.zeros(0))
    assert plain.predict(parts).item() == pytest.approx(2550)
    assert 104 < replace(plain, robust=np.ones(())).predict(parts).item() < 105
