"""The learner for networks: the built-in one and a user's module, up to a stored bundle."""

import copy

import numpy as np
import pytest
import torch
from torch import nn

import ptotransfer as pto
from ptotransfer.learners import network_training
from ptotransfer.learners.base import Rows
from ptotransfer.learners.network import NetworkLearner
from support.chains import ORDERS, TABLE, chain, line, lines


@pytest.fixture
def briefly(monkeypatch):
    """For tests of what is kept and refused, which hold however little has been learnt."""
    for name in ("_FEWEST_STEPS", "_MOST_STEPS", "_WARM_STEPS"):
        monkeypatch.setattr(network_training, name, 2)
    monkeypatch.setattr(network_training, "_TRANSFER_EPOCHS", 2)
    monkeypatch.setattr(network_training, "_TRANSFER_BATCHES", 1)


def rows(pair, scale=1.0):
    return Rows(*pair, scale)


def test_it_learns_the_quantile_and_moves_it_to_a_target_of_another_size():
    sources = [rows(line(10, 200, 1, noise=4), 50.0)]
    learner = NetworkLearner(ORDERS, sources)
    model, (features, demand) = learner.train(sources[0]), line(10, 1000, 2, noise=4)
    orders = 50 * learner.predict(model, features)
    assert (orders >= demand).mean() == pytest.approx(0.8, abs=0.07)
    assert ORDERS.regret(orders, demand).mean() < 1.15 * 5.6  # the true quantile's cost

    before = copy.deepcopy(model)
    target = rows(line(100, 24, 3, level=600, noise=40), 500.0)
    tuned = learner.fine_tune([model], np.ones(1), target)
    features, demand = line(100, 1000, 4, level=600, noise=40)
    costs = [
        ORDERS.regret(500 * learner.predict(m, features), demand).mean() for m in (model, tuned)
    ]
    assert costs[1] < 0.5 * costs[0]
    torch.testing.assert_close(model, before)


@pytest.mark.usefixtures("briefly")
@pytest.mark.parametrize(
    ("features", "labels", "problem"),
    [
        ((3,), (), pto.Newsvendor(4, 1)),
        ((6, 2), (6,), pto.TopK(2)),
        ((3, 10, 12), (4,), pto.TopK(1)),
        ((16, 16, 3), (2, 2), pto.ShortestPath()),
        ((2,), (5,), pto.Inventory()),
    ],
    ids=["one label", "items", "colours first", "map", "probabilities"],
)
def test_each_form_of_rows_gets_a_network_that_is_restored_from_plain_data(
    features, labels, problem
):
    random = np.random.default_rng(0)
    given = Rows(random.uniform(0, 255, (6, *features)), random.uniform(1, 2, (6, *labels)))
    if isinstance(problem, pto.Inventory):
        given = Rows(given.features, given.labels / given.labels.sum(axis=1, keepdims=True))
    learner, state = NetworkLearner(problem, [given]), torch.get_rng_state()
    model = learner.train(given)
    assert torch.equal(state, torch.get_rng_state())
    restored = NetworkLearner.restore(problem, learner.settings())
    predicted = restored.predict(restored.from_arrays(learner.to_arrays(model)), given.features)
    assert np.array_equal(predicted, learner.predict(model, given.features))
    assert predicted.shape == given.labels.shape
    problem.check_labels(torch.tensor(predicted).abs(), "predictions")


@pytest.mark.usefixtures("briefly")
@pytest.mark.parametrize("count", [2, 65, 129])
def test_a_module_with_batch_norm_dropout_and_lazy_layers_trains_alike_twice(count):
    module = nn.Sequential(nn.LazyLinear(4), nn.BatchNorm1d(4), nn.Dropout(), nn.Linear(4, 1))
    given = rows(line(10, count, 1))
    first, second = (NetworkLearner(ORDERS, [given], module=module).train(given) for _ in range(2))
    torch.testing.assert_close(first, second, rtol=0, atol=0)
    assert first["1.num_batches_tracked"] > 0
    assert module[0].has_uninitialized_params()


@pytest.mark.parametrize(
    ("module", "message"),
    [
        (nn.Linear(3, 1), r"maps features of shape \(2,\) a row to labels of \(1,\)"),
        (nn.Linear(2, 4), r"gives shape \(4,\) a row"),
        (nn.LSTM(2, 1), "gives a tuple"),
        (nn.Linear(2, 1).requires_grad_(False), "no weights to train"),
    ],
)
def test_an_unfit_module_is_refused_before_any_training(module, message, monkeypatch):
    monkeypatch.delattr(network_training, "Trainer")
    with pytest.raises(pto.InputError, match=message):
        pto.SourceLibrary(lines(), ORDERS, module)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda arrays: arrays.pop("bias"), "differ in bias"),
        (lambda arrays: arrays.update(bias=np.zeros(3)), r"has shape \(3,\)"),
        (lambda arrays: arrays["weight"].fill(np.nan), "holds NaN"),
    ],
)
def test_damaged_weights_are_refused(change, message):
    module = nn.Linear(2, 1)
    learner = NetworkLearner(ORDERS, [rows(line(10, 4, 1))], module=module)
    arrays = learner.to_arrays(module.state_dict())
    change(arrays)
    with pytest.raises(ValueError, match=message):
        learner.from_arrays(arrays)


@pytest.mark.usefixtures("briefly")
@pytest.mark.parametrize("own", [False, True])
def test_a_bundle_holds_the_weights_and_orders_the_same_again(own, tmp_path):
    past, later = chain(new=("007",), new_days=3)
    build = (lambda: nn.LazyLinear(1)) if own else (lambda: "network")
    settings = {"learner": build(), "scale_labels": True, "like": "mid", **TABLE}
    bundle = pto.transfer(past, target="007", **settings).bundle
    bundle.save(path := tmp_path / "bundle.json")
    again = pto.Bundle.load(path, learner=build() if own else None)
    assert again.predict(later).equals(bundle.predict(later))
    assert again.contents.targets["007"].other.learner.name == ("module" if own else "network")
    if own:
        with pytest.raises(pto.InputError, match="your own module"):
            pto.Bundle.load(path)
        with pytest.raises(pto.InputError, match="shape"):
            pto.Bundle.load(path, learner=nn.Linear(10, 2))
