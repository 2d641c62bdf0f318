"""The forecaster's parts, each against an independent answer."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy import stats

from ptotransfer.adaptation.forecasting import (
    Prior,
    Series,
    fill_sold_out,
    seasonal_rule,
    target_prior,
    track_level,
)
from ptotransfer.adaptation.forecasting.censoring import hazard
from ptotransfer.adaptation.forecasting.episodes import Episodes, Panel
from ptotransfer.adaptation.forecasting.perceptron import Perceptron
from ptotransfer.adaptation.forecasting.profiles import PERSISTENCE, Profiles
from ptotransfer.adaptation.forecasting.series import Calendar
from ptotransfer.adaptation.forecasting.tracking import track
from ptotransfer.errors import InputError
from support.series import DAY, MONDAY, ORDERS, daily, domain

CALENDAR = Calendar.of(DAY, MONDAY)


def days(labels):
    labels = np.array(labels, dtype=float)[:, None]
    return Series(DAY.shift(MONDAY, np.arange(len(labels))), np.zeros((len(labels), 1)), labels)


def panel_of(series):
    return Panel.of(series, [each.labels for each in series], 0, np.arange(1), CALENDAR)


def test_the_filter_is_gaussian_conditioning_even_across_gaps():
    rng, profiles = np.random.default_rng(0), daily().members.profiles[0]
    panel = panel_of([domain(1, 1, [0, 1, 2, 6, 7, 15], 0)[0]])
    past = panel.windows(np.array([4, 6]), np.array([2, 6]), 6)
    episodes = Episodes(past, np.full(2, 10**6), None, np.array([0.2, 0.5]), 1.0, None, None, None)
    values, loadings = 0.02 * rng.normal(size=(2, 6)), rng.normal(size=(2, 6, 6))
    loadings[..., :3] = 1
    factors = rng.uniform(0.5, 20, (2, 6))
    tracked = track(profiles, episodes, values, np.zeros((2, 6)), loadings, factors)

    noise, drifts = profiles.variances[0, 0], profiles.variances[0, 1:]
    for at, seen in enumerate(past.seen):
        periods, steady = past.periods[at, seen], loadings[at, seen, 2:]
        prior = np.diag([episodes.doubt[at] ** 2, 0.3**2, 1, 1])
        drifting = drifts * PERSISTENCE ** np.abs(periods[:, None] - periods)[..., None]
        rows = (
            steady @ prior @ steady.T + drifting.sum(axis=-1) + noise * np.diag(factors[at, seen])
        )
        joint = np.concatenate([drifting[-1].T, prior @ steady.T])
        np.testing.assert_allclose(
            tracked.state[at], joint @ np.linalg.solve(rows, values[at, seen]), atol=1e-9
        )


def test_a_profile_finds_each_sources_own_week_and_the_effect_of_price():
    panel = panel_of([domain(100, sign, range(300), sign + 1)[0] for sign in (1, -1, 0)])
    last = panel.periods.max()
    effects = Profiles.fit(panel, np.arange(3), last, last, CALENDAR).effects
    week = 0.5 * np.cos(2 * np.pi * np.arange(7) / 7)
    np.testing.assert_allclose(effects[:, 0], -0.2, atol=0.03)
    np.testing.assert_allclose(effects[:, 1:], np.outer([1, -1, 0], week), atol=0.07)


def test_half_of_last_years_rise_is_expected_again():
    common = np.where((np.arange(364) >= 30) & (np.arange(364) < 90), 0.4, 0.0)
    profiles = replace(
        daily().members.profiles[0], common=common, drifts=np.zeros((364, 2)), first=np.array(0)
    )
    found = profiles.common_at(
        np.array([[363 + 5, 363 + 60, 363 + 150]]), np.array([363]), CALENDAR
    )
    assert found.tolist() == [[0.0, 0.2, 0.0]]


@pytest.mark.parametrize("quantile", [None, 0.8])
def test_the_networks_gradient_is_autograds(quantile):
    rng = np.random.default_rng(0)
    inputs, units, labels = (
        rng.normal(size=shape).astype(np.float32) for shape in ((9, 3), (9, 2), 9)
    )
    network = Perceptron.start(inputs, 2, rng)
    network.weights[:] = rng.normal(0, 0.2, network.weights.shape)
    weights, values = torch.tensor(network.weights, requires_grad=True), torch.tensor(inputs)
    for block, width in zip(weights.split([4 * 64, 65 * 64, 65 * 2]), (64, 64, 2), strict=True):
        outputs = values @ block.view(-1, width)[:-1] + block.view(-1, width)[-1]
        values = outputs.relu()
    short = torch.tensor(labels) - (outputs * torch.tensor(units)).sum(1)
    (
        short**2 / 2 if quantile is None else torch.maximum(0.8 * short, -0.2 * short)
    ).mean().backward()
    np.testing.assert_allclose(
        network.gradient(inputs, units, labels, quantile), weights.grad, atol=1e-5
    )


def test_the_network_learns_a_quantile_and_ignores_what_never_varied():
    rng = np.random.default_rng(0)
    inputs, units = np.column_stack([rng.uniform(-1, 1, 4000), np.ones(4000)]), np.ones((4000, 1))
    labels = np.abs(inputs[:, 0]) + 0.3 * rng.normal(size=4000)
    network = Perceptron.start(inputs, 1, rng).trained(inputs, units, labels, 0.8, 300, rng)
    found = network.predict(inputs * [1, 50], units)
    assert np.abs(found - np.abs(inputs[:, 0]) - 0.3 * stats.norm.ppf(0.8)).mean() < 0.04


def test_the_hazard_is_a_truncated_normals_mean():
    bounds = np.linspace(-6, 6, 13)
    np.testing.assert_allclose(hazard(bounds), stats.truncnorm.mean(bounds, np.inf), rtol=1e-6)


@pytest.mark.parametrize("follows_demand", [True, False])
def test_filled_rows_have_the_quantile_of_true_demand(follows_demand):
    rows, best = domain(100, 0, range(400), 0)
    stock = 0.9 * best if follows_demand else np.full_like(best, 110)
    sales = replace(rows, labels=np.minimum(rows.labels, stock), sold_out=rows.labels > stock)
    filled = fill_sold_out(sales)
    assert (filled >= sales.labels).all()
    np.testing.assert_array_equal(filled[~sales.sold_out], sales.labels[~sales.sold_out])
    assert np.mean(sales.labels <= best) > 0.87
    assert np.mean(filled <= best) == pytest.approx(np.mean(rows.labels <= best), abs=0.06)


def test_the_seasonal_rule_on_worked_examples():
    week = np.arange(10, 80, 10)
    monday = DAY.shift(MONDAY, np.array([35]))
    assert seasonal_rule(days(week), monday, ORDERS, DAY).item() == pytest.approx(11.5, abs=0.01)
    # Two Mondays average 20, and every row is half or one and a half times its weekday's mean.
    assert seasonal_rule(days([*week, *3 * week]), monday, ORDERS, DAY).item() == pytest.approx(30)
    assert seasonal_rule(days([]), monday, ORDERS, DAY).item() == 0


def test_a_tracked_level_keeps_the_margin_and_follows_a_change():
    rows, later = days([100] * 28 + [150] * 60), DAY.shift(MONDAY, np.array([28, 88]))
    factors = track_level(rows, np.full((88, 1), 120.0), rows.dates[27], later, DAY)
    assert factors[0] == 1
    assert 1.35 < factors[1] < 1.5


SIZES = {str(at): np.full((30, 1), 10.0 * 2**at) for at in range(8)}


def test_hints_in_any_mix():
    area = {name: np.array([float(name)]) for name in SIZES} | {"new": np.array([5.5])}
    described = target_prior(SIZES, attributes=area, target="new")
    assert described.levels[0] == pytest.approx(10 * 2**5.5, rel=0.05)
    assert set(sorted(described.weights, key=described.weights.get)[-2:]) == {"5", "6"}
    liked = target_prior(SIZES, like=["0", "2"])
    assert liked.levels[0] == pytest.approx(20)
    assert liked.weights["0"] == liked.weights["2"] > 0.47
    mixed = target_prior(SIZES, like=["0"], level=77, attributes=area, target="new")
    assert mixed.levels[0] == pytest.approx(77)
    assert Prior.from_dict(mixed.to_dict()) == mixed
    assert "about 77 (as given" in mixed.basis(0)


@pytest.mark.parametrize(
    ("hints", "message"),
    [
        ({"like": ["9"]}, "9"),
        ({"level": -1}, "level"),
        ({"attributes": {"0": np.ones(1)}}, "needs a row"),
    ],
)
def test_bad_hints_are_refused(hints, message):
    with pytest.raises(InputError, match=message):
        target_prior(SIZES, **hints)
