"""`estimate_regret`, against regrets that are known in closed form or were held back."""

import numpy as np
import pandas as pd
import pytest

import ptotransfer as pto

PROBLEM = pto.Newsvendor(underage=4, overage=1)


def shop(seed, days, low=1.0, high=3.0, bias=0.0):
    """Demand is noisier at larger sizes. The second feature says nothing."""
    random = np.random.default_rng(seed)
    size = random.uniform(low, high, (days, 1))
    demand = 20 * size + bias + size**2 * random.uniform(-1, 1, (days, 1))
    return np.hstack([size, random.normal(size=(days, 1))]), demand


def predict(features):
    return 20 * features[:, :1]


def regret(features, demand):
    short = demand - predict(features)
    return np.maximum(4 * short, -short).mean()


HELD_OUT = pto.Instances(*shop(0, 500))


def estimate(features, source=HELD_OUT, **options):
    return pto.estimate_regret(source, pto.Instances(features), PROBLEM, predict, **options)


@pytest.mark.parametrize(("low", "high"), [(1, 1.5), (2.5, 3)])
def test_it_follows_a_shift_in_features(low, high):
    found = estimate(shop(1, 400, low, high)[0], pto.Instances(*shop(0, 2000)))
    expected = 1.25 * (high**3 - low**3) / (3 * (high - low))  # 1.25 size², averaged
    assert float(found) == pytest.approx(expected, rel=0.15)
    assert found.low < expected < found.high
    assert found.source_regret == pytest.approx(regret(*shop(0, 2000)))
    assert found.uncovered < 0.05
    assert found.labelled == 0
    assert "cannot see a change in the labels alone" in found.notes[0]


def test_intervals_cover_about_nine_in_ten():
    covered = []
    for seed in range(40):
        features, demand = shop(2 * seed, 60, 2, 3)
        found = estimate(features, pto.Instances(*shop(2 * seed + 1, 150)))
        covered.append(found.low <= regret(features, demand) <= found.high)
        assert found.high < 3 * found.low
    assert np.mean(covered) >= 0.85


def test_it_says_how_much_of_the_target_the_source_does_not_cover():
    found = estimate(np.vstack([shop(1, 70)[0], shop(2, 30, 6, 7)[0]]))
    assert found.uncovered == pytest.approx(0.3, abs=0.03)
    assert "unlike every held-out row" in found.notes[-1]


def test_a_few_labels_correct_what_features_cannot_show():
    features, demand = shop(1, 300, bias=10)
    some = np.where(np.arange(300)[:, None] < 30, demand, np.nan)
    blind, corrected, truth = (
        estimate(features),
        estimate(features, labels=some),
        regret(features, demand),
    )
    assert blind.high < truth / 4
    assert corrected.value == pytest.approx(truth, rel=0.1)
    assert corrected.low < truth < corrected.high
    assert (corrected.labelled, corrected.notes) == (30, ())


def test_with_every_label_it_is_exact():
    features, demand = shop(1, 50, bias=3)
    found = pto.estimate_regret(HELD_OUT, pto.Instances(features, demand), PROBLEM, predict)
    assert [found.value, found.low, found.high] == pytest.approx([regret(features, demand)] * 3)


def test_masses_count_as_repeated_rows_and_a_large_target_is_sampled():
    features, copies = shop(1, 40)[0], np.arange(40) % 3
    weighted = pto.Instances(features, masses=copies)
    repeated = features.repeat(copies, axis=0)
    found = pto.estimate_regret(HELD_OUT, weighted, PROBLEM, predict)
    assert found.value == pytest.approx(estimate(repeated).value)
    many = shop(1, 3000, 2, 3)[0]
    assert estimate(many, max_instances=500).value == pytest.approx(estimate(many).value, rel=0.05)


def test_columns_are_matched_by_name():
    def frame(values, names):
        return pd.DataFrame(values, columns=names)

    def twice(features):
        return predict(features) * features.new_tensor([1.0, 2.0])

    (xs, ys), (xt, yt) = shop(0, 100), shop(1, 40, 2, 3)
    source = pto.Instances(frame(xs, ["size", "noise"]), frame(ys * [1, 2], ["buns", "rolls"]))
    features, labels = frame(xt, ["size", "noise"]), frame(yt * [1, 2], ["buns", "rolls"])
    labels[20:] = np.nan
    straight, swapped = (
        pto.estimate_regret(source, pto.Instances(x), PROBLEM, twice, labels=y).to_dict()
        for x, y in [(features, labels), (features.iloc[:, ::-1], labels.iloc[:, ::-1])]
    )
    assert straight == swapped


def test_context_reaches_the_regret():
    (xs, ys), (xt, _) = shop(0, 400), shop(1, 200)
    costs = np.where(np.arange(400) % 2, 2.0, 10.0)
    source = pto.Instances(xs, ys, context={"underage": costs})
    for cost in (2.0, 10.0):
        target = pto.Instances(xt, context={"underage": np.full(200, cost)})
        found = pto.estimate_regret(source, target, PROBLEM, predict)
        assert found.value == pytest.approx((cost + 1) / 4 * 13 / 3, rel=0.25)
    with pytest.raises(pto.InputError, match=r"target: Its context has \[\]"):
        estimate(xt, source)


def test_rows_of_items_are_told_apart_by_their_items():
    def rows(seed, count, spread):
        random = np.random.default_rng(seed)
        items = random.uniform(-1, 1, (count, 8, 1)) * spread
        return pto.Instances(items, items[..., 0] + 0.3 * random.normal(size=(count, 8)))

    spreads = np.linspace(0.1, 2, 300)[:, None, None]
    problem, close = pto.TopK(k=1), rows(1, 300, 0.2)
    found = pto.estimate_regret(
        rows(0, 300, spreads), pto.Instances(close.features), problem, lambda x: x
    )
    truth = float(problem.regret(close.features[..., 0], close.labels).mean())
    assert found.value == pytest.approx(truth, rel=0.2)
    assert found.source_regret < 0.6 * truth


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"source": pto.Instances(HELD_OUT.features)}, "source: It has no labels"),
        ({"source": HELD_OUT.take(slice(9))}, "only 9 rows"),
        ({"target": np.ones((5, 2))}, "target is a ndarray"),
        ({"target": pto.Instances(np.ones((5, 3)))}, "target: Its features have shape"),
        ({"labels": np.ones((4, 1))}, "there are 5 rows"),
        ({"labels": np.ones((5, 2))}, "labels have shape"),
        ({"labels": np.array([[np.nan], [1], [-1], [1], [1]])}, "row 2 "),
        ({"predict": np.ones(5)}, "predict is a ndarray"),
        ({"predict": lambda x: x}, "predict gives shape"),
        ({"problem": "Newsvendor"}, "must be a DecisionProblem"),
    ],
)
def test_bad_input(changes, message):
    given = {"source": HELD_OUT, "target": pto.Instances(np.ones((5, 2))), "problem": PROBLEM}
    with pytest.raises(pto.InputError, match=message):
        pto.estimate_regret(**{**given, "predict": predict, **changes})
