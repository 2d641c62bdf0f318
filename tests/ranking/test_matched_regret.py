import numpy as np
import pytest
import torch

import ptotransfer as pto
from ptotransfer.problems.inventory import DONTI
from ptotransfer.ranking.rules.matched_regret import RidgeFit
from ptotransfer.ranking.scores import score_sources
from support.ranking import NEWSVENDOR, store


def rows(source, target, problem=NEWSVENDOR):
    return score_sources({"source": source}, target, problem, by="matched_regret").rows[0]


def alike(labels, **more):
    """Rows that no feature tells apart, so that each is matched with all."""
    return pto.Instances(np.zeros((len(labels), 1)), labels, **more)


def test_a_newsvendor_orders_the_critical_quantile_of_each_product():
    rng = np.random.default_rng(0)
    demand, true = rng.gamma(2, 5, (32, 2)), rng.gamma(2, 5, (5, 2))

    def cost(orders):
        return np.maximum(4 * (true - orders), orders - true).sum(axis=1)

    pooled = cost(np.quantile(demand, 0.8, axis=0, method="inverted_cdf"))
    single = np.mean([cost(orders) for orders in demand], axis=0)
    np.testing.assert_allclose(rows(alike(demand), alike(true)), 0.75 * pooled + 0.25 * single)


@pytest.mark.parametrize("problem", [pto.TopK(k=2), pto.Inventory(**DONTI)])
def test_an_objective_affine_in_the_labels_decides_on_their_mean(problem):
    rng = np.random.default_rng(0)
    labels, true = rng.dirichlet(np.ones(5), 50), rng.dirichlet(np.ones(5), 6)

    def regret(row):
        return problem.regret(np.tile(row, (6, 1)), true)

    expected = 0.75 * regret(labels.mean(axis=0)) + 0.25 * np.mean([*map(regret, labels)], axis=0)
    np.testing.assert_allclose(rows(alike(labels), alike(true), problem), expected)


def test_a_problem_that_maximises_is_pooled_like_its_mirror():
    class Profit(pto.DecisionProblem):
        sense = "max"

        def solve(self, labels):
            return labels

        def objective(self, decisions, labels):
            return -NEWSVENDOR.objective(decisions, labels)

    source, target = store(80, 1), store(9, 0)
    np.testing.assert_allclose(rows(source, target, Profit()), rows(source, target))


def test_masses_count_as_repeated_rows():
    demand, counts = np.array([[1.0], [5.0], [9.0], [99.0]]), np.array([5, 2, 1, 0])
    target = alike(np.array([[4.0], [7.0]]))
    repeated = rows(alike(demand.repeat(counts, axis=0)), target)
    np.testing.assert_allclose(rows(alike(demand, masses=counts), target), repeated)


def test_features_that_say_nothing_are_ignored():
    def score(idle):
        return rows(store(300, 1, idle=idle), store(200, 0, idle=idle)).mean()

    assert score(30) < 1.35 * score(0)


def test_a_relation_that_no_line_fits_is_found():
    def saddle(count, seed, sign=1):
        x = np.random.default_rng(seed).uniform(-1, 1, (count, 2))
        return pto.Instances(x, 10 + sign * 8 * x[:, :1] * x[:, 1:])

    target = saddle(50, 0)
    assert rows(saddle(300, 1), target).mean() < rows(saddle(300, 1, -1), target).mean() / 8


@pytest.mark.parametrize("away", [30.0, 1e200])
def test_a_source_pays_for_target_rows_beyond_its_features(away):
    source = store(100, 1, slope=0, idle=1)
    near, far = (rows(source, pto.Instances([[x, 0.0]], [[10.0]]))[0] for x in (0.0, away))
    assert far > 5 * near


def test_row_order_is_irrelevant_even_with_ties_and_thinning():
    rng = np.random.default_rng(0)
    days = rng.integers(7, size=5000)
    source = pto.Instances(np.eye(7)[days], rng.poisson(3 + days)[:, None])
    target = source.take(slice(14))
    np.testing.assert_allclose(
        rows(source.take(rng.permutation(5000)), target), rows(source, target)
    )


def test_a_target_row_is_scored_without_the_others():
    source, target = store(80, 1, idle=2), store(12, 0, idle=2)
    assert rows(source, target)[[1, 4, 5]] == pytest.approx(rows(source, target.take([1, 4, 5])))


@pytest.mark.parametrize("unit", [1e-120, 1e120])
def test_the_score_follows_the_labels_unit_and_not_the_features(unit):
    def scaled(data):
        return pto.Instances(data.features / unit, data.labels * unit)

    source, target = store(80, 1, idle=2), store(9, 0, idle=2)
    np.testing.assert_allclose(rows(scaled(source), scaled(target)) / unit, rows(source, target))


@pytest.mark.parametrize("count", [1, 2, 3])
def test_the_smallest_sources_have_a_score(count):
    source = pto.Instances(store(count, 1, idle=1).features, np.full((count, 1), 8.0))
    target = pto.Instances(source.features[:1], [[10.0]])
    assert rows(source, target) == pytest.approx([8.0])


def test_a_given_metric_is_the_only_one_used():
    def second_column(a, b):
        return torch.cdist(a[:, 1:], b[:, 1:])

    def idle(data):
        return pto.Instances(data.features[:, 1:], data.labels)

    source, target = store(80, 1, idle=1), store(9, 0, idle=1)
    ranking = pto.rank_sources({"a": source}, target, NEWSVENDOR, feature_metric=second_column)
    assert ranking.ranking[0].score == pytest.approx(rows(idle(source), idle(target)).mean())


def test_the_charge_beyond_a_source_is_half_its_blind_regret_for_each_mean_distance():
    source = pto.Instances([0, 1], [5, 9], masses=[3, 1])  # its reach is 1, its mean distance 0.5
    edge, far = rows(source, pto.Instances([2, 11], [10, 10]))
    assert far - edge == pytest.approx(0.5 * (9 / 0.5) * (0.75 * 20 + 0.25 * 4))


def test_a_probe_is_matched_by_a_fit_that_never_saw_its_label():
    flags = torch.tensor([[-1.0], [1.0]]).repeat(4, 1)  # standard already, with no square left
    labels = torch.tensor(np.random.default_rng(0).normal(size=(8, 1)))
    x, y = flags[:, 0].numpy(), labels[:, 0].numpy()
    slope, slope_without = x @ y / (8 + 3), x[1:] @ y[1:] / (7 + 3)
    fit = RidgeFit(flags, labels, torch.tensor([0]))
    by_fit = torch.cdist(fit.left_out, fit.predictions)
    np.testing.assert_allclose(by_fit[0], abs(slope_without * x[0] - slope * x))
