import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from lightning.pytorch import LightningDataModule
from lightning.pytorch.cli import LightningCLI
from torch import nn
from torch.utils.data import DataLoader, StackDataset, Subset, SubsetRandomSampler, TensorDataset

import ptotransfer as pto
from ptotransfer.training.data.mixture import Mixture
from ptotransfer.training.scores import row_regrets
from support.fitting import quiet_trainer
from support.transfer import (
    PROBLEM,
    Plain,
    Recorder,
    domain,
    our_module,
    sources,
    tags,
    transfer_data,
)


def epoch(data):
    return torch.cat([batch[0] for batch in data.train_dataloader()])


def test_weights_are_those_of_the_targets_training_rows():
    weights = transfer_data().source_weights
    expected = pto.source_weights(sources(), domain(3, 12, 9).take(slice(9)), PROBLEM)
    assert {k: v for k, v in weights.items() if v} == pytest.approx(expected)
    assert weights["alike"] > 0.9
    assert next(iter(transfer_data(-3).source_scores)) == "opposed"


def test_labels_part_the_sources_that_a_few_decisions_leave_tied():
    features = np.linspace(-1, 1, 12)[:, None]
    usual = np.array([1.0, 2.0, 9.0]) + features / 10
    given = {"reversed": (features, usual[:, [1, 0, 2]] * [4, -4, 1]), "alike": (features, usual)}
    arguments = given, (features[::3], usual[::3]), pto.TopK(1)
    tied = pto.TransferDataModule(*arguments, by="matched_regret").source_weights
    assert tied == {"reversed": 0.5, "alike": 0.5}
    assert pto.TransferDataModule(*arguments).source_weights["alike"] > 0.99


def test_validation_and_test_rows_never_inform_the_weights():
    def weights(slope):
        held = domain(slope, 200, 5)
        target = pto.InstancesDataModule(domain(1.5, 6, 9), val=held, test=held)
        return pto.TransferDataModule(sources(), target, PROBLEM).source_weights

    assert weights(3) == weights(-3)


def test_nor_do_they_through_the_targets_scale():
    stores = {s: pto.BakeryDataModule(store=s, train_size=28) for s in (3, 4, 17)}

    def scores(cut, days):
        target = pto.BakeryDataModule(cut=cut, train_size=14, val_size=days)
        return pto.TransferDataModule(stores, target, PROBLEM).source_scores

    assert scores("2018-09-01", 1) == pytest.approx(scores("2018-11-30", 91), rel=1e-5)


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"weights": {"alike": 3, "flat": 1}, "target_share": 0.2}, [8, 24, 0, 8]),
        ({"weights": "uniform", "target_share": 0.25}, [10, 10, 10, 10]),
        ({"weights": "pooled", "epoch_size": 129}, [9, 40, 40, 40]),
        ({"target_share": 1}, [40, 0, 0, 0]),
    ],
)
def test_an_epoch_holds_each_datasets_share(settings, expected):
    data = transfer_data(**settings)
    assert tags(epoch(data)) == expected
    held_out = data.instances("val").features[:, 0]
    assert not torch.isin(held_out, epoch(data)[:, 0]).any()
    assert data.row_numbers("val").tolist() == [9, 10, 11]


def test_rows_are_drawn_by_their_masses():
    masses = [np.array([1.0, 0, 3]), np.ones(4)]
    drawn = [Mixture(masses, [0.5, 0.5], 6, seed=0).rows(number) for number in range(2000)]
    shares = np.bincount(np.concatenate(drawn)) / 12000
    assert shares == pytest.approx([0.125, 0, 0.375, *[0.125] * 4], abs=0.008)
    assert shares[1] == 0


def test_an_unchanged_module_learns_the_target_from_the_source_that_suits_it():
    test, errors = domain(3, 100, 7), {}
    for weights in ("auto", "pooled"):
        module = Plain()
        quiet_trainer(max_epochs=15, limit_val_batches=0).fit(
            module, transfer_data(weights=weights)
        )
        errors[weights] = (module.eval()(test.features) - test.labels).square().mean()
    assert errors["auto"] < 0.2 * errors["pooled"]


def test_a_module_with_batches_of_its_own_form_gets_them():
    class OnDicts(Plain):
        def training_step(self, batch, batch_idx):
            return nn.functional.mse_loss(self(batch["x"]), batch["y"])

        def validation_step(self, batch, batch_idx):
            self.validated = batch["x"]

    def loader(rows, **settings):
        return DataLoader(StackDataset(x=rows.features, y=rows.labels), 10, **settings)

    given = {name: loader(rows) for name, rows in sources().items()}
    given["alike"] = loader(sources()["alike"], sampler=SubsetRandomSampler(range(30)))
    target, seen, module = domain(3, 12, 9), Recorder(), OnDicts()
    data = pto.TransferDataModule(
        given, loader(target), PROBLEM, unpack=("x", "y"), target_share=0.2
    )
    tuning = pto.FineTuning(start=1)
    quiet_trainer(max_epochs=2, callbacks=[tuning, seen]).fit(module, data)
    assert tags(seen.features[0])[1] > 15
    assert not torch.isin(sources()["alike"].features[30:, 0], seen.features[0][:, 0]).any()
    assert set(seen.features[1][:, 0].tolist()) == set(target.features[:9, 0].tolist())
    assert torch.equal(module.validated, target.features[9:])
    assert tuning.source_score > 0


class Unseeded(LightningDataModule):
    """Draws another split at every setup, and has dicts of two inputs."""

    def setup(self, stage):
        rows = domain(3, 28, 9)
        days = StackDataset(x=rows.features, extra=rows.labels + 1, y=rows.labels, id=range(28))
        order = np.random.default_rng().permutation(28).tolist()
        self.train, self.val = Subset(days, order[:17]), Subset(days, order[17:])

    def train_dataloader(self):
        return DataLoader(self.train, 8, shuffle=True, drop_last=True)

    def val_dataloader(self):
        return DataLoader(self.val, 8)


def test_a_users_data_module_keeps_its_one_split_and_its_batch_sizes():
    data = pto.TransferDataModule({"a": Unseeded()}, Unseeded(), target_share=1, unpack=("x", "y"))
    trained, validated = (
        [batch["id"] for batch in loader]
        for loader in (data.train_dataloader(), data.val_dataloader())
    )
    assert [list(map(len, each)) for each in (trained, validated)] == [[8, 8], [8, 3]]
    assert not torch.isin(torch.cat(trained), torch.cat(validated)).any()
    assert data.row_numbers("val").tolist() == torch.cat(validated).tolist()


def test_a_trainer_predicts_for_the_test_rows_of_a_users_data_module():
    rows = domain(3, 6, 9)
    days = TensorDataset(rows.features, rows.labels)
    target = LightningDataModule.from_datasets(days, test_dataset=days, batch_size=4)
    module, data = our_module(), pto.TransferDataModule({"a": days}, target)
    found = [batch["predictions"] for batch in quiet_trainer().predict(module, data)]
    torch.testing.assert_close(torch.cat(found), module(rows.features))


def test_fine_tuning_and_the_callback_give_a_module_its_own_inputs():
    class TwoInputs(Plain):
        def on_after_batch_transfer(self, batch, dataloader_idx):
            return {**batch, "extra": batch["extra"] + 1}

        def forward(self, x, extra):
            return extra + 0 * self.net(x)  # 2 more than the demand

        def training_step(self, batch, batch_idx):
            return self(batch["x"], batch["extra"]).mean()

        def validation_step(self, batch, batch_idx): ...

    unpack = (("x", "extra"), "y")
    data = pto.TransferDataModule({"a": Unseeded()}, Unseeded(), PROBLEM, unpack=unpack)
    watch = pto.DecisionDistanceCallback({"b": Unseeded()}, PROBLEM, unpack=unpack, solver="exact")
    tuning = pto.FineTuning()
    quiet_trainer(max_epochs=1, callbacks=[tuning, watch]).fit(TwoInputs(), data)
    assert [tuning.source_score, watch.results[0]["regret"]] == pytest.approx([2, 2], abs=1e-5)


def test_context_reaches_a_solver_that_reads_it_though_the_problem_comes_late():
    class Capped(pto.Newsvendor):
        def solve(self, labels, context=None):
            return labels if context is None else labels.minimum(context["shelf"])

    days = domain(3, 8, 0)
    days = StackDataset(
        days.features, days.labels, StackDataset(shelf=days.labels, note="abcdefgh")
    )
    data = pto.TransferDataModule({"a": days}, days)
    assert data.instances("train").context is None
    data.problem = Capped(4, 1)
    assert list(data.instances("train").context) == ["shelf"]


def test_an_unsolvable_row_is_named_by_its_source_and_its_own_number():
    def days(count, broken=()):
        capacity = [-1.0 if row in broken else 5.0 for row in range(count)]
        return pto.Instances(
            torch.ones(count, 1), torch.ones(count, 1), context={"capacity": capacity}
        )

    given = {"a": days(9), "b": days(9, broken=[7])}
    data = pto.TransferDataModule(given, days(4), weights="pooled", epoch_size=64)
    module = pto.DecisionFocusedModule(nn.Linear(1, 1), pto.Newsvendor(4, 1), "sfge")
    with pytest.raises(pto.InputError, match=r"^Source 'b': context: row 7 has a capacity of -1"):
        quiet_trainer(max_epochs=1, limit_val_batches=0).fit(module, data)


def test_the_hooks_of_a_users_data_module_apply_once():
    class Doubling(LightningDataModule):
        def train_dataloader(self):
            rows = domain(3, 12, 9)
            return DataLoader(TensorDataset(rows.features, rows.labels), 4)

        def on_after_batch_transfer(self, batch, dataloader_idx):
            return 2 * batch[0], batch[1]

    data = pto.TransferDataModule({"same": Doubling()}, Doubling(), PROBLEM, val=0)
    assert set(epoch(data)[:, 0].tolist()) <= set((2 * domain(3, 12, 9).features[:, 0]).tolist())


def test_batches_that_cannot_keep_their_form_are_warned_of():
    rows = domain(3, 12, 9)
    swapped = TensorDataset(rows.labels, rows.features)
    data = pto.TransferDataModule({"a": rows}, swapped, weights="uniform", unpack=(1, 0))
    with pytest.warns(UserWarning, match=r"serves \(features, labels\)"):
        data.train_dataloader()


def test_named_columns_are_matched_by_name():
    def framed(rows, order):
        return pto.Instances(pd.DataFrame(rows.features, columns=["x", "tag"])[order], rows.labels)

    given = {name: framed(rows, ["tag", "x"]) for name, rows in sources().items()}
    data = pto.TransferDataModule(given, framed(domain(3, 12, 9), ["x", "tag"]), PROBLEM)
    assert torch.equal(epoch(data), epoch(transfer_data()))
    val = framed(domain(3, 5, 1), ["tag", "x"])
    splits = pto.InstancesDataModule(framed(domain(3, 12, 9), ["x", "tag"]), val=val)
    assert torch.equal(splits.instances("val").features, domain(3, 5, 1).features)


def test_sources_are_served_in_the_targets_units():
    store = pto.BakeryDataModule(store=3, train_size=28)
    rows = store.instances("train")
    raw = replace(rows, labels=rows.labels * store.demand_scale)
    target = pto.BakeryDataModule(train_size=14)

    def served(source, target):
        data = pto.TransferDataModule({"a": source}, target, weights="uniform", target_share=0)
        return torch.cat([batch[1] for batch in data.train_dataloader()]).sort(dim=0).values

    scaled, unscaled = rows.labels.sort(dim=0).values, raw.labels.sort(dim=0).values
    torch.testing.assert_close(served(store, target), scaled)
    torch.testing.assert_close(served(raw, target), unscaled / target.demand_scale)
    torch.testing.assert_close(served(store, raw), unscaled)


def test_a_copy_with_other_weights_leaves_the_first_alone():
    data = transfer_data()
    before = epoch(data)
    assert tags(epoch(data.reweighted(target_share=1))) == [40, 0, 0, 0]
    assert set(data.reweighted("pooled").source_weights.values()) == {1 / 3}
    assert torch.equal(epoch(data), before)


def test_the_problem_may_be_the_modules_and_row_regrets_average_to_the_logged_one():
    target = pto.InstancesDataModule(domain(3, 12, 9), test=domain(3, 7, 1))
    data, module = pto.TransferDataModule(sources(), target), our_module()
    with pytest.raises(pto.InputError, match="needs the decision problem"):
        _ = data.source_weights
    trainer = quiet_trainer(max_epochs=1)
    trainer.fit(module, data)
    [logged] = trainer.test(module, data, verbose=False)
    rows = data.instances("test")
    regrets = PROBLEM.regret(module(rows.features), rows.labels).detach().numpy()
    np.testing.assert_allclose(row_regrets(module, data, "test"), regrets, rtol=1e-5)
    assert logged["test/regret"] == pytest.approx(regrets.mean())


def test_it_is_built_from_yaml(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["cli"])
    (tmp_path / "run.yaml").write_text("""
seed_everything: false
model: {hidden: [2]}
data:
  sources:
    near: {class_path: ptotransfer.TopKDataModule, init_args: {gamma: 0.6, items: 9, train_size: 9}}
    far: {class_path: ptotransfer.TopKDataModule, init_args: {gamma: 1.3, items: 9, train_size: 9}}
  target: {class_path: ptotransfer.TopKDataModule, init_args: {items: 9, train_size: 9, seed: 1}}
  problem: {class_path: ptotransfer.TopK}
trainer:
  max_epochs: 2
  accelerator: cpu
  logger: false
  enable_progress_bar: false
  callbacks: [{class_path: ptotransfer.FineTuning, init_args: {start: 1, frozen: [body]}}]
""")
    cli = LightningCLI(pto.TopKModule, pto.TransferDataModule, args=["fit", "--config=run.yaml"])
    assert cli.datamodule.source_weights["near"] > 0.5
    assert cli.trainer.callbacks[0].start_step == 1


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"sources": {}}, "one or more"),
        ({"sources": {"a": "sales"}}, "Source 'a': A str cannot be read"),
        ({"sources": {"a": (np.ones((5, 3)), np.ones((5, 1)))}}, r"Source 'a'.*shape \(3,\)"),
        ({"sources": {"a": np.ones((5, 2))}}, "Source 'a': It has no labels"),
        ({"sources": {"a": replace(domain(1, 5, 1), context={"c": np.ones(5)})}}, "Its context"),
        ({"target": np.ones((5, 2))}, "target has no labels"),
        ({"target": pto.BakeryDataModule(train_size=0)}, "train split .* has no rows"),
        ({"weights": {"alik": 1}}, "Did you mean 'alike'"),
        ({"weights": {"alike": -1}}, "0 or more"),
        ({"weights": {"alike": 0}}, "No source has a weight"),
        ({"weights": "unifrom"}, "Did you mean 'uniform'"),
        ({"target_share": 1.5}, "from 0 to 1"),
        ({"val": 1}, "below 1"),
        ({"by": "regert"}, "rule"),
    ],
)
def test_bad_input_is_refused_before_training(changes, message):
    arguments = {"sources": sources(), "target": domain(3, 12, 9), "problem": PROBLEM, **changes}
    with pytest.raises(pto.InputError, match=message):
        pto.TransferDataModule(**arguments).train_dataloader()
