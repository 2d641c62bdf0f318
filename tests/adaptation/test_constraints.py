"""Context, packs and a capacity, from the sources to the orders."""

import numpy as np
import pandas as pd
import pytest

import ptotransfer as pto
from support.chains import LINEAR, chain, line


def two_products(count, seed, context=None):
    """Both sell 100 on average. The first is steady, and the second is not."""
    rng = np.random.default_rng(seed)
    demand = 100 + rng.normal(size=(count, 2)) * [2, 25]
    return pto.Instances(rng.normal(size=(count, 1)), demand.clip(0), context=context)


def test_a_capacity_is_taken_from_the_product_that_may_not_sell():
    problem = pto.Newsvendor(4, 1, capacity=200)
    model = pto.SourceLibrary({"a": two_products(300, 0)}, problem).adapt(two_products(20, 1))
    test = two_products(2000, 2)
    orders, free = model.decide(test), model.predict(test)
    scaled = free * 200 / free.sum(axis=1, keepdims=True)
    assert orders.sum(axis=1) == pytest.approx(200)
    assert orders.mean(axis=0) == pytest.approx([100, 100], abs=2)
    ours, theirs = (problem.objective(each, test.labels).mean() for each in (orders, scaled))
    assert ours < 0.85 * theirs


def test_each_rows_own_costs_set_its_order():
    def costs(count):
        return {"underage": np.resize([9.0, 1.0], count)}

    problem = pto.Newsvendor(None, 1)
    library = pto.SourceLibrary({"a": two_products(400, 0, costs(400))}, problem)
    model = library.adapt(two_products(20, 1, costs(20)))
    assert model.decide(np.zeros((2, 1)), costs(2))[:, 1] == pytest.approx([132, 100], abs=6)
    with pytest.raises(pto.InputError, match="context underage"):
        model.decide(np.zeros((2, 1)))
    with pytest.raises(pto.InputError, match="context"):
        library.adapt(two_products(20, 1))


def test_a_knapsacks_capacity_comes_with_each_instance():
    def instances(count, seed):
        rng = np.random.default_rng(seed)
        features = rng.uniform(1, 9, (count, 4, 1))
        context = {"capacity": rng.integers(1, 4, count)}
        return pto.Instances(features, features[..., 0], context=context)

    problem, test = pto.Knapsack([1, 1, 1, 1], None), instances(30, 2)
    model = pto.SourceLibrary({"a": instances(20, 0)}, problem).adapt(instances(6, 1))
    assert np.array_equal(model.decide(test), problem.solve(test.labels, context=test.context))


def test_context_and_packs_reach_a_saved_bundle(tmp_path):
    past, later = (
        part.assign(oven=np.resize([60, 6000], len(part))) for part in chain(new=["007"])
    )
    settings = LINEAR | {"problem": pto.Newsvendor(4, 1, pack=12), "context": "capacity=oven"}
    pto.transfer(past, target="007", **settings).bundle.save(tmp_path / "b.json")
    orders = pto.Bundle.load(tmp_path / "b.json").predict(later)["order"].to_numpy()
    assert set(orders % 12) == {0}
    assert set(orders[::2]) == {60}
    assert orders[1::2] == pytest.approx(later["demand"][1::2] + 4, abs=20)


def test_the_spread_leaves_a_free_order_where_it_was():
    sources, target, test = {"a": line(10, 200, 0)}, line(10, 20, 1), line(10, 50, 2)[0]
    model = pto.SourceLibrary(sources, pto.Newsvendor(4, 1, capacity=1e6)).adapt(target)
    assert model.decide(test) == pytest.approx(model.predict(test), rel=0.005)


def test_a_slow_solver_is_not_used_to_train():
    class Counted(pto.TopK):
        slow, solved = True, []

        def solve(self, labels):
            self.solved.append(len(labels))
            return super().solve(labels)

    features = np.random.default_rng(0).normal(size=(200, 4, 1))
    library = pto.SourceLibrary({"a": (features, 3 * features[..., 0])}, Counted(1))
    assert Counted.solved == [200]  # once, to check the labels
    best = library.adapt((features[:8], 3 * features[:8, :, 0])).decide(features).argmax(axis=1)
    assert np.array_equal(best, features[..., 0].argmax(axis=1))


def test_costs_that_differ_from_the_sources_move_the_order():
    """The models learn the sources' median, and the target's own costs ask for its 0.9 quantile."""
    problem = pto.Newsvendor(None, 1)
    library = pto.SourceLibrary({"a": two_products(400, 0, {"underage": np.ones(400)})}, problem)
    model = library.adapt(two_products(20, 1, {"underage": np.full(20, 9.0)}))
    order = model.decide(np.zeros((1, 1)), {"underage": [9.0]})[0, 1]
    assert order == pytest.approx(132, abs=8)


@pytest.mark.parametrize(
    "problem",
    [
        pto.Knapsack([3, 4, 5], 8),
        pto.GraphPath([(0, 1), (1, 2), (0, 2)], 0, 2),
        pto.Battery(capacity=10, power=5, efficiency=0.9),
        pto.LinearProgram(sense="max", A_ub=[[1, 1, 1]], b_ub=[2], bounds=(0, 1)),
    ],
    ids=lambda problem: type(problem).__name__,
)
def test_a_problem_stated_as_data_is_stored_in_a_bundle(problem, tmp_path):
    x = np.random.default_rng(0).uniform(1, 9, (9, 3))
    frame = pd.DataFrame(np.c_[x, x], columns=[*"abc", *"xyz"]).assign(site=[*"ssssssssn"])
    result = pto.transfer(frame, domain="site", labels=[*"xyz"], target="n", problem=problem)
    result.bundle.save(tmp_path / "b.json")
    bundle, rows = pto.Bundle.load(tmp_path / "b.json"), frame.assign(site="n")
    assert bundle.predict(rows).equals(result.bundle.predict(rows))
    assert repr(bundle.problem) == repr(problem)


def test_an_instance_with_no_optimum_is_named_as_the_user_knows_it():
    problem, ends = pto.GraphPath([(0, 1), (1, 2)], start=1), np.array([2, 2, 2, 0, 2, 2])
    costs = np.ones((6, 2))
    good, bad = (pto.Instances(costs, costs, context={"end": e}) for e in (np.full(6, 2), ends))
    with pytest.raises(pto.InputError, match=r"Source 'b'.*row 3 "):
        pto.SourceLibrary({"a": good, "b": bad}, problem)
    frame = pd.DataFrame({"site": [*"nnssss"], "f": range(6), "x": 1.0, "y": 2.0, "end": ends})
    with pytest.raises(pto.InputError, match="row 3: the instance there"):
        pto.transfer(frame, domain="site", labels="x,y", context="end", target="n", problem=problem)
