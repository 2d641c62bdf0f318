"""Context in the distance and in ranking, against knapsacks solved by trying every subset."""

from itertools import product

import numpy as np
import ot
import pytest

import ptotransfer as pto
from ptotransfer.distance import ground
from ptotransfer.distance.explain import explain
from ptotransfer.distance.target import PreparedTarget
from support import oracle

WEIGHTS = np.array([2.0, 3.0, 4.0, 5.0])
PROBLEM = pto.Knapsack(weights=WEIGHTS.tolist(), capacity=7)
SUBSETS = np.array(list(product((0, 1), repeat=4)))


def sacks(rows, seed, capacities=(3, 6, 10), sign=1):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, 2))
    values = np.exp(sign * x @ [[1, -1, 0, 0.5], [0, 0.5, -1, 1]] + rng.normal(0, 0.1, (rows, 4)))
    context = {"capacity": np.resize(np.array(capacities, float), rows)} if capacities else None
    return pto.Instances(x, values, context=context)


def regrets(deciders, judges):
    """Each decider's labels solved under each judge's capacity, and scored by the judge."""
    capacities = judges.context["capacity"].numpy() if judges.context else [7] * len(judges)
    columns = []
    for values, capacity in zip(judges.labels.numpy(), capacities, strict=True):
        fitting = SUBSETS[capacity >= SUBSETS @ WEIGHTS]
        chosen = fitting[(deciders.labels.numpy() @ fitting.T).argmax(axis=1)]
        columns.append((fitting @ values).max() - chosen @ values)
    return np.array(columns).T


@pytest.mark.parametrize("score_under", ["target", "source", "both"])
@pytest.mark.parametrize(
    ("ours", "theirs"), [((4, 9), (3, 6, 10)), ((), (3, 10)), ((3, 10), ()), ((9,), (5,))]
)
def test_the_source_is_solved_under_the_context_that_scores_it(score_under, ours, theirs):
    source, target = sacks(9, 0, ours), sacks(7, 1, theirs)
    terms = {"target": regrets(source, target), "source": regrets(target, source).T}
    terms["both"] = (terms["target"] + terms["source"]) / 2
    features = oracle.euclidean(source.features, target.features)
    expected = ot.emd2([], [], (features + terms[score_under]) / 2)
    for memory_gb in (1, 1e-9):  # held whole, and computed again for the shares
        options = {"scales": False, "score_under": score_under, "memory_gb": memory_gb}
        found = pto.dataset_distance(source, target, PROBLEM, (1, 0, 1), **options)
        plan = found.coupling.toarray()
        assert (found.value, found.estimated) == (pytest.approx(expected), False)
        share = (plan * terms[score_under]).sum() / 2 / expected
        assert found.shares.decisions == pytest.approx(share)


def test_with_one_context_it_is_the_papers_term():
    plain = pto.dataset_distance(sacks(9, 0, ()), sacks(7, 1, ()), pto.Knapsack(WEIGHTS, 5))
    found = pto.dataset_distance(sacks(9, 0, (5,)), sacks(7, 1, (5,)), PROBLEM)
    assert found.to_dict() == plain.to_dict()


def test_transported_regret_uses_decisions_that_fit_the_target():
    source, target = sacks(9, 0, (14,)), sacks(7, 1)
    found = pto.transported_regret(source, target, PROBLEM)
    assert found.value == pytest.approx((found.coupling * regrets(source, target)).sum())


def test_the_parts_of_a_distance_add_up_under_context():
    source, target = sacks(9, 0, (4, 9)), sacks(7, 1)
    parts = explain(PreparedTarget(target, ground.GroundCost(PROBLEM)), source, (2, 1, 1))
    total = parts.features.sum() + parts.labels.sum() + parts.decisions
    assert total == pytest.approx(pto.dataset_distance(source, target, PROBLEM).value)


@pytest.mark.parametrize("by", ["matched_regret", "transported_regret", "distance"])
def test_a_sources_own_context_has_no_say_in_its_rank(by):
    sources = {"alike": sacks(40, 0, (14,)), "opposite": sacks(40, 0, sign=-1)}
    ranking = pto.rank_sources(sources, sacks(15, 1), PROBLEM, by=by, bootstrap=0)
    assert (ranking.best, ranking.estimated) == ("alike", False)
    other = pto.rank_sources({"alike": sacks(40, 0, (2, 5))}, sacks(15, 1), PROBLEM, by=by)
    assert other.ranking[0].score == pytest.approx(ranking.ranking[0].score)


def test_the_default_rule_is_the_same_whether_a_capacity_is_context_or_argument():
    source, target = sacks(40, 0, (14,)), sacks(12, 1)
    rows = pto.rank_sources({"a": source}, target, PROBLEM, bootstrap=0).scores.rows[0]
    for first, capacity in enumerate((3, 6, 10)):
        problem, part = pto.Knapsack(WEIGHTS, capacity), slice(first, None, 3)
        plain = {"a": sacks(40, 0, ())}, sacks(12, 1, ()).take(part)
        expected = pto.rank_sources(*plain, problem, bootstrap=0).scores.rows[0]
        np.testing.assert_allclose(rows[part], expected)


class TestPastTheBudget:
    SOURCE, TARGET = sacks(30, 0), sacks(20, 1, np.linspace(2, 12, 20).tolist())

    @pytest.fixture(autouse=True)
    def small_budget(self, monkeypatch):
        monkeypatch.setattr(ground, "MAX_SOLVES", 100)

    def test_the_distance_is_an_estimate_from_few_solves(self):
        solved = []

        class Counting(pto.Knapsack):
            def solve(self, labels, context=None):
                solved.append(len(labels))
                return PROBLEM.solve(labels, context=context)

        found = pto.dataset_distance(self.SOURCE, self.TARGET, Counting(WEIGHTS, 7), scales=False)
        assert (found.estimated, found.coupling) == (True, None)
        assert "10 of 30 source rows and 10 of 20 target rows" in found.notes[-1]
        assert sum(solved) <= 100 + 30 + 20

    def test_transported_regret_marks_the_rows_that_it_left_out(self):
        found = pto.transported_regret(self.SOURCE, self.TARGET, PROBLEM)
        assert (found.estimated, np.isnan(found.regrets).sum()) == (True, 10)
        expected = (found.coupling * regrets(self.SOURCE, self.TARGET)).sum()
        assert found.value == pytest.approx(expected)

    @pytest.mark.parametrize("by", ["auto", "distance", "transported_regret", "mmd"])
    def test_a_ranking_says_so(self, by):
        ranking = pto.rank_sources({"a": self.SOURCE}, self.TARGET, PROBLEM, by=by, bootstrap=50)
        assert ranking.to_dict()["estimated"]
        assert np.count_nonzero(ranking.scores.masses) == (20 if by == "mmd" else 10)
        assert sum("estimated from" in note for note in ranking.notes) == 1

    def test_work_that_solves_nothing_is_not_sampled(self):
        sources, bare = (
            {"a": self.SOURCE},
            pto.Instances(self.TARGET.features, context=self.TARGET.context),
        )
        assert not pto.rank_sources(sources, bare, PROBLEM).estimated
        options = {"by": "distance", "weights": (1, 1, 0)}
        assert not pto.rank_sources(sources, self.TARGET, PROBLEM, **options).estimated

    def test_a_sweep_cannot_mark_an_estimate_and_refuses(self):
        with pytest.raises(pto.InputError, match="at most 10 rows"):
            pto.weight_sweep({"a": self.SOURCE}, self.TARGET, PROBLEM)


def test_the_bound_takes_one_context_and_refuses_several():
    def bound(problem, ours, theirs):
        def model(x):
            return x.repeat(1, 2).exp()

        sides = sacks(6, 0, ours), sacks(6, 1, theirs)
        return pto.adaptation_bound(*sides, problem, model, model, k1=1, k2=1)

    assert bound(PROBLEM, (4,), (4,)) == bound(pto.Knapsack(WEIGHTS, 4), (), ())
    for contexts in (((4,), (5,)), ((4, 5), (4, 5)), ((), (5,))):
        with pytest.raises(pto.InputError, match="differ in their context"):
            bound(PROBLEM, *contexts)
