"""What the callback logs, against the plain functions and against NumPy and POT."""

import geomloss.ot
import numpy as np
import ot
import pytest
import torch
from scipy.spatial.distance import cdist

import ptotransfer as pto
from ptotransfer.distance.ground import GroundCost
from ptotransfer.monitoring.measurement import best_single_decision
from ptotransfer.ranking.scores import score_sources
from support import project
from support.project import PROBLEM, SOURCE, TARGET, distance, fit, watching


def top_two(values):
    return (values >= np.sort(values, axis=1)[:, -2:-1]).astype(float)


@pytest.mark.parametrize("options", [{}, {"weights": (0.1, 0.2, 0.7)}])
def test_the_keys_and_the_results_match_numpy_and_pot(options):
    callback, model = watching(**options), project.Model()
    logged = fit(callback, model=model, max_epochs=2).callback_metrics

    (xs, ys), (xt, yt) = ([a.double().numpy() for a in side] for side in (SOURCE, TARGET))
    chosen, best = top_two(model.eval()(TARGET[0]).detach().numpy()), (top_two(yt) * yt).sum(1)
    constant = top_two(ys.mean(axis=0, keepdims=True))

    def terms(x, y, z):
        return cdist(xs, x), cdist(ys, y), (top_two(ys) * ys).sum(1)[:, None] - ys @ z.T

    weights = options.get("weights", (0.5, 0.25, 0.25))
    pairs = zip(weights, terms(xt, yt, chosen), terms(xs, ys, top_two(ys)), strict=True)
    scales = [own.mean() for own in terms(xs, ys, top_two(ys))]
    sides = {"source": pto.Instances(*SOURCE)}, pto.Instances(*TARGET)
    expected = {
        "score": score_sources(*sides, PROBLEM).values[0],
        "shift": distance(weights=weights, scales=scales),
        "distance": distance(weights=weights),
        "model_distance": ot.emd2([], [], sum(w * cost / own.mean() for w, cost, own in pairs)),
        "regret": (best - (chosen * yt).sum(1)).mean(),
    }
    (row,) = callback.results
    assert set(logged) == {f"{key}/north" for key in expected}
    for key, value in expected.items():
        assert row[key] == pytest.approx(value, rel=1e-6)
        assert float(logged[f"{key}/north"]) == pytest.approx(value, rel=1e-6)
    assert row["baseline_regret"] == pytest.approx((best - (constant * yt).sum(1)).mean())
    assert (row["target"], row["instances"], row["notes"]) == ("north", 24, [])
    assert sum(row["shares"].values()) == pytest.approx(1)


def test_geomloss_solves_between_data_modules_and_no_test_split_is_built(monkeypatch):
    solve, shapes = geomloss.ot.solve, []

    def spy(cost, **options):
        shapes.append(tuple(sorted(cost.shape)))
        return solve(cost, **options)

    monkeypatch.setattr(geomloss.ot, "solve", spy)
    source = pto.TopKDataModule(items=5, train_size=30, val_size=7)
    target = pto.TopKDataModule(items=5, gamma=1.2, val_size=20, seed=1)
    callback = pto.DecisionDistanceCallback({"far": target})
    project.trainer(callback, max_epochs=2).fit(pto.TopKModule(PROBLEM), source)

    assert set(shapes) == {(20, 30)}
    assert len(shapes) >= 3  # the distance, and each epoch's model distance
    assert callback._measurements["far"].distance.solver == "sinkhorn"
    assert callback._measurements["far"].model_distance.solver == "sinkhorn"
    assert set(target._built) == {"val"}
    exact = pto.dataset_distance(source.instances("train"), target.instances("val"), PROBLEM)
    assert callback.results[0]["distance"] == pytest.approx(exact.value, rel=0.01)


def test_feature_and_label_terms_are_computed_once(monkeypatch):
    cost, calls = GroundCost.cost, []

    def spy(ground, term, source, target):
        calls.append((term, len(source.features), len(target.features)))
        return cost(ground, term, source, target)

    monkeypatch.setattr(GroundCost, "cost", spy)
    targets = {"a": pto.Instances(*TARGET), "b": pto.Instances(*project.rows(9))}
    fit(watching(targets=targets), max_epochs=3)
    for term in ("features", "labels"):
        shapes = sorted(call[1:] for call in calls if call[0] == term)
        assert shapes == [(9, 9), (24, 24), (40, 9), (40, 24), (40, 40)]
    assert calls.count(("decisions", 24, 40)) == 3


def test_a_target_without_labels_has_a_distance_on_features_and_no_regret():
    callback = watching(project.loader(TARGET[:1]))
    assert set(fit(callback).callback_metrics) == {
        f"{key}/north" for key in ("shift", "estimated_regret", "distance", "model_distance")
    }
    (row,) = callback.results
    assert row["distance"] == pytest.approx(distance(weights=(1, 0, 0)))
    assert row["model_distance"] > 0
    assert row["regret"] is row["baseline_regret"] is row["score"] is None
    assert "no labels" in row["notes"][0]


def test_masses_count_as_repeated_rows():
    repeats = torch.arange(24) % 3
    weighted = watching(pto.Instances(*TARGET, masses=repeats))
    copies = (each.repeat_interleave(repeats, dim=0) for each in TARGET)
    repeated = watching(pto.Instances(*copies), prefix="repeated_")
    fit(weighted, repeated)
    for key in ("shift", "distance", "model_distance", "regret", "baseline_regret"):
        assert weighted.results[0][key] == pytest.approx(repeated.results[0][key])


def test_recorded_decisions_enter_the_distance_but_not_the_regret():
    source, target = ((x, y, PROBLEM.solve(-y)) for x, y in (SOURCE, TARGET))
    recorded = watching(pto.Instances(*target), source=pto.Instances(*source), prefix="recorded_")
    plain = watching()
    fit(recorded, plain)
    assert recorded.results[0]["distance"] == pytest.approx(distance(source, target))
    for key in ("regret", "baseline_regret", "model_distance"):
        assert recorded.results[0][key] == pytest.approx(plain.results[0][key])


def test_a_function_embeds_each_side_once():
    seen = []

    def embed(features):
        seen.append(len(features))
        return project.first_feature(features)

    callback = watching(embed=embed)
    fit(callback, max_epochs=3)
    assert callback.results[0]["distance"] == pytest.approx(distance(embed=project.first_feature))
    assert sum(seen) == 40 + 24


@pytest.mark.parametrize("named", [True, False])
def test_a_layer_embeds_as_it_is_now_and_before_the_next_one_works_in_place(named):
    model = project.Model()
    callback = watching(embed="body.1" if named else model.body[1])
    fit(callback, model=model, max_epochs=2)
    expected = distance(embed=model.eval().body[:2])
    assert callback.results[0]["distance"] == pytest.approx(expected, rel=1e-5)
    assert not model.body[1]._forward_hooks


class Wordy(project.Model):
    def forward(self, features):
        return {"utilities": self.utilities(features)}

    def utilities(self, features):
        return super().forward(features)

    def training_step(self, batch, index):
        return self.utilities(batch[0]).square().mean()


def test_predict_may_be_a_method_or_a_function_with_or_without_the_module():
    model = Wordy()
    ways = ("utilities", model.utilities, lambda module, x: module(x)["utilities"].numpy())
    callbacks = [watching(predict=way, prefix=f"{i}_") for i, way in enumerate(ways)]
    fit(*callbacks, model=model)
    regret = PROBLEM.regret(model.eval().utilities(TARGET[0]), TARGET[1]).mean().item()
    assert [each.results[0]["regret"] for each in callbacks] == pytest.approx([regret] * 3)


def test_the_best_single_order_is_the_newsvendor_quantile():
    demand = pto.Instances(np.zeros((11, 1)), np.arange(11.0)[:, None])
    assert best_single_decision(demand, pto.Newsvendor(underage=4, overage=1)).tolist() == [8]


@pytest.mark.parametrize("linear", [True, False])
def test_the_best_single_item_follows_the_masses_and_the_sense(linear):
    problem = type("Items", (pto.TopK,), {"linear": linear})()
    source = pto.Instances(np.zeros((2, 1)), [[4.0, 0], [0, 2]], masses=[1, 3])
    assert best_single_decision(source, problem).tolist() == [0, 1]


def test_the_costly_pairs_are_the_rows_that_were_spoilt():
    features, labels = SOURCE[0].clone(), SOURCE[1].clone()
    features[7] += 3
    callback = watching(pto.Instances(features, labels))
    fit(callback)
    reading = callback._measurements["north"]
    worst, second = reading.pairs[:2]
    assert (worst.source, worst.target) == (7, 7)
    assert worst.costs == pytest.approx((40 * reading.distance.value, 0, 0))
    assert sum(second.costs) == 0
