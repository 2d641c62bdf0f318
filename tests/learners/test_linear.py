import numpy as np
import pytest

import ptotransfer as pto
from ptotransfer.adaptation.deciding import regrets
from ptotransfer.learners.base import Rows
from ptotransfer.learners.linear import LinearLearner
from ptotransfer.learners.linear.form import LinearForm
from ptotransfer.problems.inventory import DONTI
from support.shops import Packs

ORDERS = LinearLearner(pto.Newsvendor(4, 1), LinearForm((1,), 1))
SHARED_TOP = LinearLearner(pto.TopK(1), LinearForm((10,), 1))
Z_80 = 0.8416


def costs(learner, models, rows):
    predictions = [rows.scale * learner.predict(model, rows.features) for model in models]
    return regrets(learner.problem, np.stack(predictions), rows)


def demand(n, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, 2))
    return Rows(x, 100 + 10 * x[:, :1] + 5 * rng.normal(size=(n, 1)))


def saturating(n, seed=0):
    """Utilities whose least-squares line overrates the first feature among the best items."""
    x = np.random.default_rng(seed).normal(size=(n, 10, 2))
    return Rows(x, 3 * np.minimum(x[..., 0], 0.5) + x[..., 1])


@pytest.mark.parametrize("problem", [pto.Newsvendor(4, 1), Packs(size=1)])
def test_orders_are_the_critical_quantile(problem):
    model = LinearLearner(problem, ORDERS.form).train(demand(4000))
    assert model[0] == pytest.approx([10, 0, 100 + 5 * Z_80], abs=0.6)


@pytest.mark.parametrize("problem", [pto.Newsvendor(4, 1), Packs(size=1)])
def test_weights_decide_whose_rows_count(problem):
    rows = demand(600)
    mixed = Rows(rows.features, rows.labels + 50 * (np.arange(600) % 2)[:, None])
    model = LinearLearner(problem, ORDERS.form).train(mixed.weighted(np.resize([1.0, 1e-4], 600)))
    assert model[0, -1] == pytest.approx(100 + 5 * Z_80, abs=1.5)


@pytest.mark.parametrize("unit", [1e-6, 1e9])
def test_the_unit_of_the_labels_changes_nothing(unit):
    rows, models = demand(28), np.stack([ORDERS.train(demand(50, seed)) for seed in (1, 2)])
    other = Rows(rows.features, unit * rows.labels)
    assert ORDERS.train(other) / unit == pytest.approx(ORDERS.train(rows), rel=1e-5)
    tuned = ORDERS.fine_tune(unit * models, np.eye(2)[0], other) / unit
    assert tuned == pytest.approx(ORDERS.fine_tune(models, np.eye(2)[0], rows), rel=1e-5)


@pytest.mark.parametrize("learner", [ORDERS, LinearLearner(Packs(), ORDERS.form)])
@pytest.mark.parametrize("level", [0.0, 15.0])
def test_constant_labels_are_ordered_as_they_are(learner, level):
    rows = Rows(demand(9).features, np.full((9, 1), level))
    model = learner.train(rows)
    tuned = learner.fine_tune([model], np.ones(1), rows)
    assert costs(learner, np.stack([model, tuned]), rows) == pytest.approx(0, abs=1e-9)


def test_a_few_clean_rows_are_not_shrunk():
    weekdays, week = np.eye(7)[np.arange(21) % 7], np.array([80, 80, 80, 80, 100, 160, 120.0])
    model = ORDERS.train(Rows(weekdays, weekdays @ week[:, None]))
    assert ORDERS.form.predict(model, np.eye(7)).ravel() == pytest.approx(week, abs=0.1)


@pytest.mark.parametrize(("days", "swing"), [(56, 0), (365, 30), (550, 30)])
def test_a_season_is_learnt_only_from_most_of_a_year(days, swing):
    angles = 2 * np.pi * np.arange(days)[:, None] / 365
    rows = Rows(np.c_[np.sin(angles), np.cos(angles)], 100 + 30 * np.sin(angles))
    model = LinearLearner(ORDERS.problem, LinearForm((1,), 1, seasons=(0,))).train(rows)
    assert model[0, :2] == pytest.approx([swing, 0], abs=0.01)


def test_fine_tuning_learns_an_unseen_effect_that_goes_with_a_seen_one():
    """Inputs are Sunday and holiday. Sources that sell on the one sell on the other."""
    models = np.array([[[effect, effect, 1.0]] for effect in np.linspace(-1, 0, 30)])
    sunday = (np.arange(56) % 7 == 6) * 1.0
    rows = Rows(np.c_[sunday, 0 * sunday], 1 - 0.9 * sunday[:, None])
    tuned = ORDERS.fine_tune(models, np.eye(30)[-10], rows)
    assert tuned[0] == pytest.approx([-0.9, -0.9, 1.0], abs=0.15)


def test_costs_are_regrets_in_the_users_units():
    rows = Rows(np.array([[0.0], [1.0]]), np.array([[12.0], [17.0]]), scale=10.0)
    found = costs(ORDERS, np.array([[[1.0, 1.0]], [[0.0, -1.0]]]), rows)
    assert found.tolist() == [[8, 3], [48, 68]]


@pytest.mark.parametrize(("shape", "groups"), [((5, 3), 2), ((5, 2, 3), 2), ((5, 2, 3), 1)])
def test_each_label_meets_its_own_coefficients(shape, groups):
    rng = np.random.default_rng(0)
    x, model = rng.normal(size=shape), rng.normal(size=(groups, 4))
    each = x if x.ndim == 3 else x[:, None]
    by_hand = (each * model[:, :3]).sum(axis=-1) + model[:, 3]
    assert LinearForm((2,), groups).predict(model, x) == pytest.approx(by_hand)


def test_top_k_is_trained_for_its_choice_and_beats_least_squares():
    rows, test = saturating(100), saturating(2000, seed=1)
    line = np.linalg.lstsq(SHARED_TOP.form.inputs(rows.features)[0], rows.labels.ravel())[0]
    ours, two_stage = costs(SHARED_TOP, np.stack([SHARED_TOP.train(rows), line[None]]), test).mean(
        1
    )
    assert ours < 0.7 * two_stage


def test_inventory_predicts_probabilities_and_learns():
    x = np.random.default_rng(0).normal(size=(200, 1))
    odds = np.exp(x * [-2, -1, 0, 1, 2])
    rows = Rows(x, odds / odds.sum(axis=1, keepdims=True))
    learner = LinearLearner(pto.Inventory(**DONTI), LinearForm((5,), 5, softmax=True))
    assert learner.form.predict(learner.train(rows), x) == pytest.approx(rows.labels, abs=0.01)


def test_each_product_is_ordered_at_its_own_quantile():
    rows = demand(4000)
    learner = LinearLearner(pto.Newsvendor([4, 1], [1, 4]), LinearForm((2,), 2))
    model = learner.train(Rows(rows.features, rows.labels.repeat(2, axis=1)))
    assert model[:, -1] == pytest.approx([100 + 5 * Z_80, 100 - 5 * Z_80], abs=0.6)


def test_a_problem_with_packs_is_trained_in_the_users_units():
    """On a scale of 1, a pack of 12 would swallow every order, and no margin could be learnt."""
    rows, learner = demand(400), LinearLearner(Packs(size=12), ORDERS.form)
    scaled = Rows(rows.features, rows.labels, scale=100.0)
    assert 100 * learner.train(scaled) == pytest.approx(learner.train(rows), rel=1e-6)


@pytest.mark.parametrize("miss", [0.0, 0.3, 30.0])
def test_a_start_near_or_far_changes_nothing(miss):
    rows = demand(3000)
    exact = ORDERS.train(rows)
    assert ORDERS.train(rows, start=exact + miss) == pytest.approx(exact, abs=1e-5)


def test_raw_features_in_any_unit_give_the_same_predictions():
    rows = demand(60)
    moved = Rows(1e6 + 1e3 * rows.features, rows.labels)
    predictions = []
    for each in (rows, moved):
        learner = LinearLearner.for_sources(ORDERS.problem, [each])
        predictions.append(learner.predict(learner.train(each), each.features))
    assert predictions[0] == pytest.approx(predictions[1], rel=1e-6)
