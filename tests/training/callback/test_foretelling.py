"""The figures that compare across targets, the estimated regret, and projects of other shapes."""

import copy
import math
import pickle

import lightning.pytorch as pl
import numpy as np
import pandas as pd
import pytest
import torch
from torch.utils.data import DataLoader, Subset, TensorDataset

import ptotransfer as pto
from ptotransfer.training.callback.callback import measure_targets
from support import project
from support.project import PROBLEM, SOURCE, TARGET, distance, fit, loader, watching

X, Y = TARGET
UNSEEN = project.rows(30, seed=5)


class Fixed(pl.LightningModule):
    """Predicts by a formula, and learns nothing."""

    def __init__(self, formula):
        super().__init__()
        self.formula, self.unused = formula, torch.nn.Parameter(torch.zeros(()))

    def forward(self, features):
        return self.formula(features)

    def training_step(self, batch, index):
        return self.unused.square()

    def validation_step(self, batch, index):
        pass

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0.1)


def estimate(model, held_out, labels=None):
    rows = pto.Instances(*held_out), pto.Instances(X)
    return pto.estimate_regret(*rows, PROBLEM, model, labels=labels)


def test_score_and_shift_put_wider_targets_in_the_order_of_their_regret():
    def shop(days, spread):
        weather = spread * torch.randn(days, 2, generator=torch.Generator().manual_seed(days))
        return weather, 30 + 2 * weather[:, :1] + weather[:, 1:].square()

    targets = {spread: shop(60, spread) for spread in (0.25, 1, 4)}
    callback = watching(targets=targets, problem=pto.Newsvendor(4, 1))
    project.trainer(callback).fit(Fixed(lambda x: 30 + 2 * x[:, :1]), loader(shop(200, 1)))
    found = pd.DataFrame(callback.results)
    assert found["regret"].is_monotonic_increasing
    assert found["score"].is_monotonic_increasing
    assert (found["distance"].idxmax(), found["shift"].idxmax()) == (0, 2)


@pytest.mark.parametrize("scales", [False, (2.0, 3.0, 0.5)])
def test_scales_apply_to_both_distances_and_not_to_the_shift(scales):
    given, usual, model = watching(scales=scales), watching(prefix="usual_"), project.Model()
    fit(given, usual, model=model)
    sides = pto.Instances(*SOURCE), pto.Instances(*TARGET)
    moving = pto.model_distance(*sides, PROBLEM, model, scales=scales).value
    assert given.results[0]["distance"] == pytest.approx(distance(scales=scales))
    assert given.results[0]["model_distance"] == pytest.approx(moving)
    assert given.results[0]["shift"] == usual.results[0]["shift"]


@pytest.mark.parametrize("where", ["validation", "held_out", "source", "late validation"])
def test_the_estimate_is_that_of_the_function_on_the_held_out_rows(where):
    options = {"held_out": {"held_out": UNSEEN}, "source": {"source": project.Data()}}.get(
        where, {}
    )
    callback, model = watching(X, **options), project.Model()
    late = {"check_val_every_n_epoch": 2, "num_sanity_val_steps": 0} if "late" in where else {}
    trainer = project.trainer(callback, max_epochs=2, **late)
    trainer.fit(model, loader(), loader(UNSEEN if "validation" in where else TARGET))
    expected = estimate(model, project.rows(24, seed=1) if where == "source" else UNSEEN)
    (row,) = callback.results
    assert float(trainer.callback_metrics["estimated_regret/north"]) == pytest.approx(
        expected.value
    )
    assert (row["estimated_low"], row["estimated_high"], row["uncovered"]) == pytest.approx(
        (expected.low, expected.high, expected.uncovered)
    )
    assert any("change in the labels alone" in note for note in row["notes"])


def test_with_no_held_out_rows_there_is_no_estimate_and_a_note_says_why():
    callback = watching(X)
    trainer = project.trainer(callback)
    trainer.fit(project.Model(), loader())
    assert "estimated_regret/north" not in trainer.callback_metrics
    assert callback.results[0]["estimated_regret"] is None
    assert "set held_out" in callback.results[0]["notes"][-1]


@pytest.mark.parametrize("form", ["pair", "loader", "file"])
def test_a_partly_labelled_target(form, tmp_path):
    some = Y.index_fill(0, torch.arange(8, 24), math.nan)
    np.savez(tmp_path / "north.npz", features=X, labels=some)
    given = {"pair": (X, some), "loader": loader((X, some)), "file": tmp_path / "north.npz"}[form]
    callback = watching(targets={"north": given, "first": (X[:8], Y[:8])}, held_out=UNSEEN)
    model = fit(callback).lightning_module
    north, first = callback.results
    assert north["estimated_regret"] == pytest.approx(estimate(model, UNSEEN, some).value)
    assert north["score"] == pytest.approx(first["score"])
    assert north["regret"] is first["estimated_regret"] is None
    assert any("8 of its 24 rows have labels" in note for note in north["notes"])


def test_a_targets_columns_are_put_in_the_sources_order_before_the_model_sees_them():
    source, target = (pd.DataFrame(x.numpy(), columns=[*"abc"]) for x in (SOURCE[0], X))
    targets = {"plain": TARGET, "swapped": (target[[*"cab"]], Y)}
    callback = watching(targets=targets, source=(source, SOURCE[1]))
    fit(callback)
    plain, swapped = callback.results
    assert {**swapped, "target": "plain"} == plain


@pytest.mark.parametrize("count", [24, 150])
def test_context_reaches_every_figure(count):
    problem, model = pto.Knapsack(weights=[1, 2, 3, 4, 5], capacity=3), project.Model()

    def days(seed, shift):
        capacity = torch.linspace(1, 12, count).roll(seed)
        return *project.rows(count, shift, seed), {"capacity": capacity}

    def batches(x, y, context):
        return DataLoader(
            [(*row[:2], {"capacity": row[2]}) for row in zip(x, y, *context.values(), strict=True)],
            32,
        )

    (xs, ys, known), (xt, yt, context) = days(0, 0), days(1, 1)
    callback = watching(batches(xt, yt, context), problem=problem)
    project.trainer(callback).fit(model, batches(xs, ys, known))
    (row,) = callback.results
    for key, guess in (("regret", model.eval()(xt).detach()), ("baseline_regret", ys.mean(0))):
        expected = problem.regret(guess.expand_as(yt).double(), yt.double(), context=context)
        assert row[key] == pytest.approx(float(expected.mean()))
    sides = [pto.Instances(xs, ys, context=known), pto.Instances(xt, yt, context=context)]
    sides = [side.sample(100) for side in sides]
    assert row["distance"] == pytest.approx(pto.dataset_distance(*sides, problem).value)
    assert row["model_distance"] == pytest.approx(pto.model_distance(*sides, problem, model).value)
    assert row["score"] > 0
    assert ("100 source rows" in "".join(row["notes"])) == (count > 100)


def sales():
    dates = pd.date_range("2024-01-01", periods=60)
    sun = np.random.default_rng(0).uniform(0.5, 1.5, (2, 60))
    stores = (("large", 400, sun[0]), ("small", 40, sun[1]))
    return pd.concat(
        [
            pd.DataFrame({"store": s, "date": dates, "sun": x, "demand": k * x})
            for s, k, x in stores
        ],
        ignore_index=True,
    )


def store(name, table, **options):
    roles = {"labels": "demand", "domain": "store", "features": ["sun"], "val": 0.3}
    return pto.TableDataModule(table, select=name, **roles, **options)


def test_scaled_labels_are_solved_and_scored_in_the_users_units():
    table, problem = sales(), pto.Newsvendor(4, 1, pack=12)
    source, target = (store(name, table, scale_labels=True) for name in ("large", "small"))
    targets = {"small": target, "own": source, "plain": source.instances("val")}
    callback = watching(targets=targets, problem=problem)
    project.trainer(callback).fit(Fixed(lambda x: 1 + 0 * x), source)
    demand = table["demand"].to_numpy()[93:111, None]  # the small store's validation rows
    orders = np.full_like(demand, target.label_scales["small"])
    assert callback.results[0]["regret"] == pytest.approx(
        problem.regret(orders, demand).mean(), rel=1e-4
    )
    assert callback.results[0]["score"] < callback.results[0]["regret"] / 2
    assert callback.results[2]["regret"] == pytest.approx(callback.results[1]["regret"])


def test_pairs_are_numbered_by_the_users_own_rows(tmp_path):
    table = sales()
    table.loc[100, "sun"] = 30
    table.to_csv(tmp_path / "sales.csv", index=False)
    source, target = (store(name, tmp_path / "sales.csv") for name in ("large", "small"))
    features = torch.ones(50, 1).index_fill(0, torch.tensor(41), 99)
    split = Subset(TensorDataset(features, torch.ones(50, 1)), range(30, 50))
    targets = {"file": target, "split": split}
    callback = watching(targets=targets, problem=pto.Newsvendor(4, 1), weights=(1, 0, 0))
    project.trainer(callback).fit(Fixed(torch.abs), source)
    worst = [each.target.rows[each.pairs[0].target] for each in callback._measurements.values()]
    assert worst == [102, 41]  # the file's line counts its header, and from 1


class TwoInputs(project.Model):
    def forward(self, past, known):
        return super().forward(torch.cat([past, known], dim=1))

    def training_step(self, batch, index):
        return sum(each.square().sum() for each in self.parameters())


def as_dicts(rows):
    return [{"past": x[:2], "known": x[2:], "demand": y} for x, y in zip(*rows, strict=True)]


def as_forecasting(rows):
    """As in pytorch-forecasting: a dict that repeats the labels, then labels and no weights."""

    def collate(picked):
        x, y = map(torch.stack, zip(*picked, strict=True))
        return {"cont": x, "decoder_target": y, "lengths": torch.full((len(x),), 3)}, (y, None)

    return loader(rows, collate_fn=collate)


@pytest.mark.parametrize(
    ("batches", "options"),
    [
        (lambda rows: DataLoader(as_dicts(rows), 7), {"unpack": [["past", "known"], "demand"]}),
        (lambda rows: loader((*rows[0].split(2, dim=1), rows[1])), {"unpack": ((0, 1), 2)}),
        (as_forecasting, {"predict": lambda module, batch: module(*batch["cont"].split(2, dim=1))}),
    ],
    ids=["dict", "several tensors", "forecasting"],
)
def test_features_in_several_tensors(batches, options):
    callback, model = watching(batches(TARGET), **options), TwoInputs()
    project.trainer(callback).fit(model, batches(SOURCE))
    regret = PROBLEM.regret(model.eval()(*X.split(2, dim=1)), Y).mean().item()
    assert callback.results[0]["regret"] == pytest.approx(regret)
    assert callback.results[0]["distance"] == pytest.approx(distance())


def test_a_lambda_does_not_stop_pickling_and_a_deep_copy_keeps_it():
    callback = watching(predict=lambda module, x: module(x), embed=project.first_feature)
    trainer = fit(callback)
    saved, copied = pickle.loads(pickle.dumps(callback)), copy.deepcopy(callback)
    assert saved.results == callback.results
    assert b"BatchNorm" not in pickle.dumps(callback)
    assert saved.embed is project.first_feature
    assert copied.predict is callback.predict
    project.trainer(saved).predict(trainer.lightning_module, DataLoader(X))
    with pytest.raises(pto.InputError, match=r"Set callback\.predict again"):
        fit(saved)
    saved.predict = callback.predict
    fit(saved)
    assert saved.results[0]["distance"] == callback.results[0]["distance"]


def test_other_targets_are_measured_after_the_run_and_leave_its_results_alone():
    callback = watching()
    trainer = fit(callback)
    before = callback.results
    same, other = measure_targets(
        callback, trainer, {"north": loader(TARGET), "b": project.Data()}, "test"
    )
    assert same == before[0]
    assert other["distance"] == pytest.approx(distance(target=project.rows(seed=2)))
    assert callback.results is before
