"""`SourceLibrary` on every kind of data, with every kind of learner."""

import copy
import pickle

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import ptotransfer as pto
from ptotransfer.adaptation.sources import TrainedSources
from support.chains import LINEAR, ORDERS, chain, line, lines
from support.shops import Packs

TARGET, TEST = line(10, 16, 4), line(10, 300, 5)


@pytest.fixture(scope="module")
def library():
    return pto.SourceLibrary(lines(), ORDERS)


def cost(model, test=TEST, problem=ORDERS):
    return problem.decision_regret(model.decide(test[0]), test[1]).mean()


def framed(pair):
    return pd.DataFrame(pair[0], columns=["sun", "rain"]), pair[1]


def test_a_target_learns_from_the_source_that_is_like_it(library):
    model = library.adapt(TARGET)
    assert model.source_weights["up"] > 0.85
    assert cost(model) < 1.6  # the true quantile costs 1.4
    assert model.predict(TEST[0]).shape == (300, 1)
    assert model.report.to_dict()["ranking"][0]["source"] == "up"
    assert "blend of sources" in str(model.report)


def test_the_library_is_unchanged_by_a_target(library):
    first = library.adapt(TARGET).predict(TEST[0])
    assert library.adapt(line(-10, 16, 6)).source_weights["down"] > 0.85
    assert np.array_equal(library.adapt(TARGET).predict(TEST[0]), first)
    assert np.array_equal(pickle.loads(pickle.dumps(library)).adapt(TARGET).predict(TEST[0]), first)


@pytest.mark.parametrize(
    "learner",
    [Ridge(), make_pipeline(StandardScaler(), Ridge()), KNeighborsRegressor(3), "boosted"],
    ids=lambda learner: type(learner).__name__,
)
def test_a_regressor_of_the_mean_is_given_a_safety_margin(learner):
    sources = {"up": line(10, 300, 1, noise=5), "down": line(-10, 100, 2, noise=5)}
    model = pto.SourceLibrary(sources, ORDERS, learner).adapt(line(10, 24, 4, noise=5))
    features, demand = line(10, 500, 5, noise=5)
    assert max(model.source_weights, key=model.source_weights.get) == "up"
    assert 0.68 < (model.decide(features) >= demand).mean() < 0.92
    assert not hasattr(learner, "n_features_in_")


def test_a_users_module_is_copied_and_never_changed():
    module = torch.nn.Linear(2, 1)
    torch.nn.init.zeros_(module.weight)
    torch.nn.init.constant_(module.bias, -0.7)  # as far from the labels as a default start can be
    before = copy.deepcopy(module.state_dict())

    def standard(pair):
        return (pair[0] - 500) / 100, pair[1]

    sources = {"up": standard(line(100, 80, 1, 500, 10))}
    model = pto.SourceLibrary(sources, ORDERS, module, scale_labels=True).adapt(standard(TARGET))
    assert cost(model, standard(TEST)) < 3
    assert all(torch.equal(before[name], value) for name, value in module.state_dict().items())


def test_a_module_that_cannot_reach_the_labels_is_warned_of():
    features, labels = line(100, 80, 1, 500, 10)
    sources = {"up": ((features - 500) / 100, labels)}
    with pytest.warns(UserWarning, match="twice the regret of a constant.*scale_labels=True"):
        pto.SourceLibrary(sources, ORDERS, torch.nn.Linear(2, 1))


def test_a_learner_is_shown_the_sources_on_their_own_scales():
    sources = {
        name: pto.Instances(*line(0, 30, 0, level), context={"capacity": np.full(30, 1e4)})
        for name, level in (("small", 50), ("large", 5000))
    }
    trained = pto.SourceLibrary(sources, ORDERS, Ridge(), scale_labels=True)._library.sources
    assert trained.learner.unit == pytest.approx(1)


def test_images_get_a_network():
    def maps(count, seed):
        costs = np.random.default_rng(seed).choice([1.0, 9.0], (count, 3, 3))
        pixels = (25 * costs).repeat(4, axis=1).repeat(4, axis=2)[..., None].repeat(3, axis=3)
        return pto.Instances(pixels.astype(np.uint8), costs)

    problem, test = pto.ShortestPath(), maps(50, 3)
    model = pto.SourceLibrary({"a": maps(40, 0)}, problem).adapt(maps(3, 2))
    blind = problem.regret(torch.ones(50, 3, 3), test.labels).mean()
    assert model.report.learner == "network"
    assert problem.decision_regret(model.decide(test), test.labels).mean() < 0.3 * blind


def test_data_modules_are_sources_and_targets():
    def module(gamma, size):
        return pto.TopKDataModule(gamma=gamma, items=8, train_size=size, val_size=4, test_size=4)

    library = pto.SourceLibrary({"near": module(0.1, 20), "far": module(1.5, 20)}, pto.TopK(1))
    model = library.adapt(module(0.0, 4))
    assert model.report.to_dict()["rows"] == 8
    assert next(iter(model.source_weights)) == "near"
    assert model.decide(torch.zeros(2, 8, 1)).sum() == 2


def test_columns_are_matched_by_name():
    library = pto.SourceLibrary({name: framed(pair) for name, pair in lines().items()}, ORDERS)
    (features, labels), test = framed(TARGET), framed(TEST)[0]
    plain, swapped = (library.adapt((x, labels)) for x in (features, features[["rain", "sun"]]))
    assert swapped.predict(test[["rain", "sun"]]) == pytest.approx(plain.predict(test))
    with pytest.raises(pto.InputError, match="wind"):
        library.adapt((features.rename(columns={"rain": "wind"}), labels))


def test_masses_say_how_much_a_row_counts(library):
    features, labels = line(10, 20, 4)
    masses = np.arange(20) < 16
    spoilt = library.adapt(pto.Instances(features, labels + 30 * ~masses[:, None], masses=masses))
    clean = library.adapt((features[masses], labels[masses]))
    assert spoilt.predict(TEST[0]) == pytest.approx(clean.predict(TEST[0]))


def test_a_library_of_tables_reads_and_writes_data_frames():
    past, later = chain(new=["007"])
    own = past["store"] == "007"
    model = pto.SourceLibrary(past[~own], **LINEAR).adapt(past[own].iloc[::-1, ::-1])
    orders = model.decide(later.drop(columns="demand").set_axis(later.index + 100))
    assert orders.dtypes[["date", "store"]].equals(later.dtypes[["date", "store"]])
    assert orders.index.tolist() == list(range(100, 114))
    assert orders["order"].to_numpy() == pytest.approx(later["demand"] + 4, abs=16)
    assert model.predict(later)["prediction"].tolist() == orders["order"].tolist()
    assert set(model.source_weights) <= {"big", "mid"}
    assert model.bundle.target == "007"


def test_a_table_for_each_name_needs_no_domain_column():
    past, _ = chain(new=["007"])
    frames = {name: part.drop(columns="store") for name, part in past.groupby("store")}
    target = frames.pop("007")
    library = pto.SourceLibrary(frames, ORDERS, "linear", labels="demand", scale_labels=True)
    assert set(library.adapt(target).source_weights) <= {"big", "mid"}
    with pytest.raises(pto.InputError, match="temperature"):
        library.adapt(target.drop(columns="temperature"))


def test_a_source_cannot_be_its_own_target():
    past, _ = chain()
    with pytest.raises(pto.InputError, match="one of the sources"):
        pto.SourceLibrary(past, **LINEAR).adapt(past.query("store == '007'"))


@pytest.mark.parametrize("scale_labels", [False, True])
def test_a_target_with_no_rows_takes_a_pattern_and_a_level(scale_labels):
    library = pto.SourceLibrary(lines(), ORDERS, scale_labels=scale_labels)
    model = library.adapt(like="down", level=200)
    assert model.decide([[400, 500], [600, 500]]).ravel() == pytest.approx([240, 160], rel=0.05)
    assert "no rows of its own" in str(model.report)
    assert sum(model.source_weights.values()) == pytest.approx(1)
    with pytest.raises(pto.InputError, match="like, level or attributes"):
        library.adapt()


def test_real_rows_take_over_from_a_wrong_level(library):
    middle = np.full((3, 2), 500.0)
    targets = [None, *((middle[:count], np.full((count, 1), 50.0)) for count in (1, 2, 3))]
    orders = [library.adapt(each, level=100).decide(middle[:1]).item() for each in targets]
    assert orders == sorted(orders, reverse=True)
    assert orders[-1] < 0.75 * orders[0]


def test_a_problem_with_packs_is_ranked_and_scored_in_the_users_units():
    """Solved on a scale of 1, every order would be one pack, and every score the same."""
    problem = Packs(size=12)
    sources = {"up": line(100, 80, 1, 500, 10), "down": line(-100, 80, 2, 500, 10)}
    model = pto.SourceLibrary(sources, problem, scale_labels=True).adapt(TARGET)
    best, worst = (each["score"] for each in model.report.ranking)
    assert model.source_weights == {"up": 1.0}
    assert worst > 5 * best
    assert cost(model, problem=problem) < 2


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"learner": "boost"}, "Did you mean 'boosted'"),
        ({"learner": object()}, "has no fit method"),
        ({"learner": Ridge}, r"Ridge\(...\)"),
        ({"learner": LogisticRegression()}, "is a classifier"),
        ({"learner": torch.nn.Linear(3, 1)}, "module"),
        ({"learner": torch.nn.Linear(2, 5)}, "shape"),
        ({"sources": [TARGET]}, "must name one or more"),
        ({"sources": {"a": TARGET[0]}}, "Source 'a'.*no labels"),
        ({"sources": {"a": TARGET, "b": (TEST[0][:, :1], TEST[1])}}, r"Source 'b'.*\(1,\)"),
        ({"sources": {"a": (TARGET[0], -TARGET[1])}}, "negative demand"),
        ({"sources": {"a": framed(TARGET)[0]}}, "label column"),
        ({"problem": "Newsvendor"}, "must be a DecisionProblem"),
        ({"by": "distanse"}, "Did you mean 'distance'"),
    ],
)
def test_a_mistake_is_named_before_any_training(monkeypatch, arguments, words):
    monkeypatch.delattr(TrainedSources, "train")
    with pytest.raises(pto.InputError, match=words):
        pto.SourceLibrary(**{"sources": lines(), "problem": ORDERS} | arguments)


def test_rows_of_another_width_are_refused(library):
    with pytest.raises(pto.InputError, match=r"The target.*shape \(1,\)"):
        library.adapt((TARGET[0][:, :1], TARGET[1]))
    with pytest.raises(pto.InputError, match=r"shape \(3,\)"):
        library.adapt(TARGET).decide(np.zeros((4, 3)))
