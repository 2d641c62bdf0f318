"""What the module hands to the problem: which rows, how often, in which units and context."""

import numpy as np
import pandas as pd
import pytest
import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

import ptotransfer as pto
from ptotransfer.training import optima
from ptotransfer.training.scores import row_regrets
from support.fitting import quiet_trainer
from support.pyepo_models import linear_data

FEATURES, LABELS = linear_data((6,), 21)


class Counting(pto.TopK):
    solved = None

    def solve(self, labels):
        Counting.solved += [tuple(row) for row in labels.float().tolist()]
        return super().solve(labels)


class InPacks(pto.DecisionProblem):
    sense = "min"

    def solve(self, labels):
        return 12 * (labels.clamp(min=0) / 12).round()

    def objective(self, decisions, labels):
        return (decisions - labels).abs().sum(dim=1)


class Capped(pto.DecisionProblem):
    sense = "min"

    def solve(self, labels, context):
        return torch.minimum(labels, context["cap"][:, None])

    def objective(self, decisions, labels):
        return (decisions - labels).square().sum(dim=1)


def solves_of_true_rows(loss, *data, callbacks=()):
    Counting.solved = []
    module = pto.DecisionFocusedModule(pto.MLP(4, 6), Counting(2), loss)
    quiet_trainer(max_epochs=4, callbacks=list(callbacks)).fit(module, *data)
    return [Counting.solved.count(tuple(row)) for row in LABELS.tolist()]


@pytest.mark.parametrize("loss", ["SPOPlus", "PFY", "entropic_topk"])
def test_each_rows_optimum_is_solved_once_a_run(loss):
    data = pto.InstancesDataModule(pto.Instances(FEATURES, LABELS), val=0.3, batch_size=4)
    assert solves_of_true_rows(loss, data, callbacks=[pto.FineTuning()]) == [1] * 21


def test_so_it_is_with_a_users_loader_that_repeats_rows():
    loader = DataLoader(TensorDataset(FEATURES.repeat(2, 1), LABELS.repeat(2, 1)), 42, shuffle=True)
    assert solves_of_true_rows("SPOPlus", loader, loader) == [1] * 21


def test_the_solutions_of_an_optdataset_are_not_solved_at_all():
    best = pto.TopK(2).solve(LABELS)
    loader = DataLoader(TensorDataset(FEATURES, LABELS, best, (best * LABELS).sum(1, True)), 5)
    assert solves_of_true_rows("SPOPlus", loader, loader) == [0] * 21


def test_a_full_memory_still_gives_the_optimum(monkeypatch):
    monkeypatch.setattr(optima, "MOST_BYTES", 1)
    known = optima.Optima(pto.TopK(2))
    for rows in (LABELS[:5], LABELS[3:], LABELS):
        assert torch.equal(known(rows), pto.TopK(2).solve(rows))


def constant(value, features):
    predictor = nn.Linear(features, 1)
    nn.init.zeros_(predictor.weight), nn.init.constant_(predictor.bias, value)
    return predictor


@pytest.mark.parametrize("precision", ["32-true", "64-true"])
def test_scaled_demand_is_solved_and_scored_in_its_own_units(precision):
    data = pto.BakeryDataModule(test_size=30)
    module = pto.DecisionFocusedModule(constant(1.0, 13), InPacks(), "mse")
    days = pto.bakery_table().query("store == 2 and product == 101 and date >= '2018-09-01'")
    demand, order = days["demand"].to_numpy()[:30], 12 * round(data.demand_scale / 12)
    regrets = np.abs(order - demand) - np.abs(12 * np.round(demand / 12) - demand)
    trainer = quiet_trainer(precision=precision)
    [scores] = trainer.test(module, data.test_dataloader(), verbose=False)
    assert scores["test/regret"] == pytest.approx(regrets.mean(), rel=1e-5)
    assert set(trainer.predict(module, data)[0]["decisions"].ravel().tolist()) == {order}
    np.testing.assert_allclose(row_regrets(module, data, "test"), regrets, atol=1e-3)


def test_each_domain_of_a_table_keeps_its_own_units_in_the_loss(tmp_path):
    rows = {"store": [*"ab"] * 10, "x": np.arange(20.0), "demand": [24, 240] * 10}
    pd.DataFrame(rows).to_csv(tmp_path / "sales.csv", index=False)
    data = pto.TableDataModule(
        tmp_path / "sales.csv", labels="demand", domain="store", scale_labels=True
    )
    seen = []

    def loss(predictions, labels):
        seen.append(torch.cat([predictions, labels], dim=1).detach())
        return (predictions - labels).abs().sum(dim=1)

    module = pto.DecisionFocusedModule(constant(0.5, data.encoding.width), InPacks(), loss)
    quiet_trainer(max_epochs=1).fit(module, data)
    assert seen[0].unique(dim=0).tolist() == [[12, 24], [120, 240]]


@pytest.mark.parametrize("masses", [None, torch.arange(21.0)])
def test_context_reaches_the_loss_the_scores_and_the_decisions(masses):
    caps = torch.linspace(-1, 1, 21)
    rows = pto.Instances(
        FEATURES[:1].expand(21, 4), LABELS[:1].expand(21, 6), None, masses, context={"cap": caps}
    )
    data = pto.InstancesDataModule(rows, test=rows)
    module = pto.DecisionFocusedModule(pto.MLP(4, 6), Capped(), "regret")
    orders = torch.minimum(module(rows.features), caps[:, None]).detach()
    best = torch.minimum(rows.labels, caps[:, None])
    regrets = ((orders - rows.labels).square() - (best - rows.labels).square()).sum(dim=1)
    expected, trainer = np.average(regrets, weights=masses), quiet_trainer(max_epochs=1)
    assert trainer.test(module, data, verbose=False)[0]["test/regret"] == pytest.approx(expected)
    torch.testing.assert_close(trainer.predict(module, data)[0]["decisions"], orders)
    trainer.fit(module, data)
    assert trainer.callback_metrics["train/loss"] == pytest.approx(expected, rel=1e-5)


def test_an_instance_with_no_optimum_is_named_as_the_user_knows_it():
    problem, ends = pto.GraphPath([(0, 1), (2, 1)], start=0, end=1), torch.ones(40).long()
    ends[27] = 2
    rows = pto.Instances(torch.ones(40, 1), torch.ones(40, 2), context={"end": ends})
    module = pto.DecisionFocusedModule(pto.MLP(1, 2), problem, "SPOPlus")
    with pytest.raises(pto.InputError, match=r"split: .*row 27 "):
        quiet_trainer(max_epochs=1).fit(module, pto.InstancesDataModule(rows, val=0.2))
    own = [(x, y, {"end": end}) for x, y, end in zip(rows.features, rows.labels, ends, strict=True)]
    with pytest.raises(pto.InputError, match=r"In train batch 2: .*row 7 "):
        quiet_trainer(max_epochs=1).fit(module, DataLoader(own, 10))


def test_float64_is_narrowed_before_it_goes_to_a_device_without_it(monkeypatch):
    arrived, move = [], torch.Tensor.to

    def to(tensor, *where, **settings):
        if where and str(where[0]) == "mps":
            arrived.append(tensor.dtype)
            return tensor
        return move(tensor, *where, **settings)

    monkeypatch.setattr(torch.Tensor, "to", to)
    rows = pto.Instances(np.ones((3, 2)), np.ones((3, 1)), context={"cap": np.ones(3)})
    ours = next(iter(pto.InstancesDataModule(rows).train_dataloader()))
    pto.TopKModule().transfer_batch_to_device(ours, torch.device("mps"), 0)
    assert arrived == [torch.float32] * 3


@pytest.mark.filterwarnings("error:You have overridden")
def test_auto_says_which_loss_it_chose_and_the_checkpoint_keeps_it(monkeypatch, tmp_path):
    said = []
    monkeypatch.setattr("ptotransfer.training.module.rank_zero_info", said.append)
    module = pto.TopKModule(loss="auto")
    assert said == ["loss='auto' chose SPOPlus for TopK."]
    trainer = quiet_trainer(max_epochs=1)
    trainer.fit(module, pto.TopKDataModule(items=5, train_size=4, val_size=0))
    trainer.save_checkpoint(tmp_path / "auto.ckpt")
    assert torch.load(tmp_path / "auto.ckpt")["ptotransfer"]["loss"]["name"] == "SPOPlus"
