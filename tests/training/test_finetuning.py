import sys
from pathlib import Path
from unittest import mock

import pytest
import pytorch_lightning
import torch
from lightning.pytorch import LightningModule
from lightning.pytorch.callbacks import EarlyStopping, ModelCheckpoint
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

import ptotransfer as pto
from support import fine_tuning_ranks, project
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

pytestmark = pytest.mark.filterwarnings("ignore:You passed in a `val_dataloader`")


def fit(module, data, tuning, epochs=8, callbacks=(), ckpt_path=None, **settings):
    seen = Recorder()
    trainer = quiet_trainer(max_epochs=epochs, callbacks=[tuning, seen, *callbacks], **settings)
    trainer.fit(module, data, ckpt_path=ckpt_path)
    return seen, trainer


def shifted(train, val):
    """One source of slope 3, and a target whose splits have these slopes."""
    target = pto.InstancesDataModule(domain(train, 10, 9), val=domain(val, 10, 8))
    return pto.TransferDataModule({"a": sources()["alike"]}, target, PROBLEM, target_share=0)


def regret(module, data):
    rows = data.instances("val")
    return PROBLEM.regret(module.eval()(rows.features), rows.labels).mean().item()


def test_the_run_turns_to_the_target_at_a_lower_rate_whatever_the_schedule():
    data, tuning = transfer_data(), pto.FineTuning(start=0.5, rate=0.25)
    seen, _ = fit(our_module(milestones=[0.25, 0.75]), data, tuning)
    assert (tuning.start_epoch, tuning.start_step) == (4, 8)
    assert [tags(seen.features[epoch])[0] == 40 for epoch in range(8)] == [False] * 4 + [True] * 4
    assert [seen.rates[epoch] for epoch in (0, 2, 4, 7)] == pytest.approx([0.2, 0.02, 0.05, 0.05])
    assert tags(next(iter(data.train_dataloader()))[0])[1] > 0


def linear():
    return our_module(hidden=[], loss="mse", optimizer="sgd", learning_rate=0.1)


@pytest.mark.parametrize("build", [linear, Plain])
@pytest.mark.parametrize(("val", "kept"), [(1, "fine-tuned"), (5, "source")])
def test_the_better_model_on_the_validation_rows_is_kept(build, val, kept, tmp_path):
    module, data, tuning = build(), shifted(1, val), pto.FineTuning(start=20, rate=0.5, pull=0)
    saving = ModelCheckpoint(tmp_path, every_n_epochs=26)
    seen, trainer = fit(module, data, tuning, 26, [saving], enable_checkpointing=True)
    assert tuning.kept == kept
    assert regret(module, data) == pytest.approx(min(tuning.source_score, tuning.tuned_score))
    torch.testing.assert_close(
        torch.load(saving.best_model_path)["state_dict"], module.state_dict()
    )
    if build is linear:
        assert trainer.callback_metrics["val/regret"] == pytest.approx(regret(module, data))
    module.load_state_dict(seen.weights[20])
    assert regret(module, data) == pytest.approx(tuning.source_score)


@pytest.mark.parametrize(("val", "kept"), [(4.0, "fine-tuned"), (1.0, "source")])
def test_where_the_decisions_are_the_same_the_better_predictions_win(val, kept):
    def rows(best):
        return pto.Instances(torch.zeros(4, 1), torch.tensor([0.0, best]).expand(4, 2))

    predictor = nn.Linear(1, 2)
    predictor.bias.data = torch.tensor([0.0, 2.0])
    module, tuning = pto.DecisionFocusedModule(predictor, pto.TopK(1), "mse"), pto.FineTuning()
    fit(module, pto.InstancesDataModule(rows(4.0), val=rows(val)), tuning, 2)
    assert (tuning.source_score, tuning.tuned_score, tuning.kept) == (0, 0, kept)


def test_the_pull_gives_the_ridge_solution_around_the_source_model():
    class Linear(Plain):
        def __init__(self):
            super().__init__()
            self.net = nn.Linear(2, 1)

    module, rows = Linear(), domain(3, 10, 0)
    inputs = torch.cat([rows.features, torch.ones(10, 1)], dim=1)
    start = torch.cat([module.net.weight[0], module.net.bias]).detach()
    misses = rows.labels[:, 0] - inputs @ start
    # Σ miss² / first loss + pull / 2 · ‖step‖², with a pull of 2
    ridge = inputs.T @ inputs + misses.square().mean() * torch.eye(3)
    loader = DataLoader(TensorDataset(rows.features, rows.labels), 10)
    fit(module, loader, pto.FineTuning(rate=1, pull=2), 25)
    found = torch.cat([module.net.weight[0], module.net.bias])
    torch.testing.assert_close(found, start + torch.linalg.solve(ridge, inputs.T @ misses))


def test_frozen_layers_learn_from_the_sources_and_then_hold_still():
    module, tuning = Plain(), pto.FineTuning(start=2, frozen=["net.0", "net.1"])
    seen, _ = fit(module, shifted(1, 1), tuning, 5)
    for name in ("net.0.weight", "net.1.running_mean", "net.2.weight"):
        first, source, last = (seen.weights[epoch][name] for epoch in (0, 2, 4))
        assert not torch.equal(first, source)
        assert torch.equal(source, last) == (name != "net.2.weight")
    assert module.net[1].training


@pytest.mark.parametrize("build", [our_module, Plain])
def test_a_correction_is_bounded_leaves_the_model_alone_and_loads_again(build, tmp_path):
    module, data, tuning = build(), shifted(0, 0), pto.FineTuning(start=15, correction=0.1, pull=0)
    seen, trainer = fit(module, data, tuning, 25)
    source, features = build().eval(), domain(0, 50, 3).features
    source.load_state_dict(seen.weights[15], strict=False)
    torch.testing.assert_close(
        source.state_dict(), {k: module.state_dict()[k] for k in source.state_dict()}
    )
    assert regret(source, data) == pytest.approx(tuning.source_score)
    assert regret(module, data) < 0.9 * tuning.source_score
    assert 0.05 < (module(features) / source(features) - 1).abs().max() <= 0.1 + 1e-6
    trainer.save_checkpoint(tmp_path / "corrected.ckpt")
    if build is our_module:
        source = pto.DecisionFocusedModule.load_from_checkpoint(tmp_path / "corrected.ckpt")
    else:
        pto.FineTuning.load(source, tmp_path / "corrected.ckpt")
    torch.testing.assert_close(source(features), module(features))


def test_corrected_probabilities_still_sum_to_one():
    module, data = pto.InventoryModule(seed=0), pto.InventoryDataModule(train_size=20, val_size=0)
    features = data.instances("train").features
    before = module(features)
    fit(module, data, pto.FineTuning(correction=0.5), 3)
    assert not torch.allclose(module(features), before)
    torch.testing.assert_close(module(features).sum(dim=1), torch.ones(20))


@pytest.mark.parametrize("settings", [{}, {"correction": 0.3}])
@pytest.mark.parametrize("stop", [1, 3, 4])
def test_a_resumed_run_ends_with_the_same_weights_and_ranks_nothing(stop, settings, tmp_path):
    whole, first = our_module(), pto.FineTuning(0.5, **settings)
    saving = ModelCheckpoint(tmp_path, "{epoch}", save_top_k=-1)
    fit(whole, transfer_data(1), first, 6, [saving], enable_checkpointing=True)
    resumed, second = our_module(seed=1), pto.FineTuning(0.5, **settings)
    with mock.patch("ptotransfer.training.data.transfer.score_sources", side_effect=AssertionError):
        fit(resumed, transfer_data(1), second, 6, ckpt_path=tmp_path / f"epoch={stop}.ckpt")
    torch.testing.assert_close(resumed.state_dict(), whole.state_dict(), rtol=0, atol=0)
    assert (second.start_step, second.tuned_score) == (first.start_step, first.tuned_score)


def test_a_stored_run_resumes_in_the_middle_of_fine_tuning_and_opens_whole():
    path = Path(__file__).parents[1] / "stored" / "fine-tuning.ckpt"
    stored = pto.DecisionFocusedModule.load_from_checkpoint(path)
    assert stored([[0.5, 0.0]]).item() == pytest.approx(1.800720, rel=1e-5)
    module, data, tuning = our_module(seed=1), transfer_data(1), pto.FineTuning(3, correction=0.3)
    fit(module, data, tuning, 6, ckpt_path=path)
    assert data.source_weights == pytest.approx(
        {"flat": 0.5676, "alike": 0.4312, "opposed": 0.0012}, abs=1e-4
    )
    assert (tuning.start_epoch, tuning.start_step, tuning.kept) == (3, 6, "fine-tuned")
    assert tuning.source_score == pytest.approx(13.176455, rel=1e-5)
    assert module([[0.5, 0.0]]).item() == pytest.approx(1.68440, rel=1e-4)


def test_resuming_with_other_sources_is_refused(tmp_path):
    _, trainer = fit(our_module(), transfer_data(), pto.FineTuning(), 2)
    trainer.save_checkpoint(tmp_path / "run.ckpt")
    with pytest.raises(pto.InputError, match="was trained on the sources"):
        fit(our_module(), shifted(1, 1), pto.FineTuning(), 3, ckpt_path=tmp_path / "run.ckpt")


@pytest.mark.skipif(sys.platform != "linux", reason="It names Linux's loopback.")
def test_two_processes_end_with_the_weights_of_one(tmp_path):
    # Spawned, since a fork would inherit the threads' state of whichever tests ran before.
    torch.multiprocessing.spawn(fine_tuning_ranks.train, (tmp_path,), nprocs=2)
    expected = fine_tuning_ranks.outcomes(batch_size=40)
    for rank in (0, 1):
        found = torch.load(tmp_path / f"{rank}.pt")
        torch.testing.assert_close(found, expected, rtol=1e-5, atol=1e-5)


def test_a_module_without_forward_is_scored_by_what_it_logs():
    class NoForward(Plain):
        forward = LightningModule.forward

        def training_step(self, batch, batch_idx):
            return nn.functional.mse_loss(self.net(batch[0]), batch[1])

        def validation_step(self, batch, batch_idx):
            self.log("val_loss", self.training_step(batch, batch_idx))

    module, tuning = NoForward(), pto.FineTuning(start=10, rate=1, pull=0)
    seen, _ = fit(module, shifted(-3, 3), tuning, 14)
    assert tuning.kept == "source"
    torch.testing.assert_close(module.state_dict(), seen.weights[10])
    with pytest.raises(pto.InputError, match=r"The module logs \['val_loss'"):
        fit(NoForward(), shifted(1, 1), pto.FineTuning(monitor="val_los"))
    with pytest.raises(pto.InputError, match="no effect on the loss"):
        fit(NoForward(), shifted(1, 1), pto.FineTuning(correction=0.1))


def test_a_pretrained_module_with_no_problem_is_kept_if_fine_tuning_harms_it():
    class Logging(Plain):
        def validation_step(self, batch, batch_idx):
            self.log("val_loss", self.training_step(batch, batch_idx))

    harmful = pto.InstancesDataModule(
        domain(3, 10, 9), val=(rows := domain(3, 10, 8)), batch_size=2
    )
    module, tuning = Logging(), pto.FineTuning(rate=1, pull=0)
    rows.labels.copy_(module.eval()(rows.features).detach())
    seen, trainer = fit(module.train(), harmful, tuning, 1, num_sanity_val_steps=0)
    assert (tuning.kept, tuning.source_score) == ("source", pytest.approx(0, abs=1e-9))
    torch.testing.assert_close(module.state_dict(), seen.weights[0])
    assert trainer.num_sanity_val_steps == 0


def test_after_early_stopping_the_last_checkpoint_holds_the_model_that_was_kept(tmp_path):
    module, tuning = linear(), pto.FineTuning(start=20, rate=0.5, pull=0)
    callbacks = [
        EarlyStopping("transfer/fine_tuning", mode="max", stopping_threshold=0.5, patience=99),
        saving := ModelCheckpoint(tmp_path),
    ]
    seen, trainer = fit(module, shifted(1, 5), tuning, 30, callbacks, enable_checkpointing=True)
    assert (trainer.current_epoch, tuning.kept) == (21, "source")
    torch.testing.assert_close(torch.load(saving.best_model_path)["state_dict"], seen.weights[20])


def test_a_project_under_lightnings_other_name_trains_alike_and_keeps_its_hooks():
    def trained(base, data, **package):
        class Halving(base):
            def on_after_batch_transfer(self, batch, dataloader_idx):
                return batch[0] / 2, batch[1]

        torch.manual_seed(0)
        module, tuning = Halving(), pto.FineTuning(start=1)
        mixed = pto.TransferDataModule({"a": data(), "b": data(2.0)}, data(0.2), project.PROBLEM)
        project.trainer(tuning, max_epochs=2, **package).fit(module, mixed)
        return module.state_dict(), tuning.source_score, tuning.tuned_score

    old = trained(project.OldModel, project.OldData, package=pytorch_lightning)
    torch.testing.assert_close(old, trained(project.Model, project.Data))


def test_a_run_that_ends_before_fine_tuning_says_so():
    with pytest.warns(UserWarning, match="ended before epoch 5"):
        fit(our_module(), transfer_data(), pto.FineTuning(start=5), 1)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"start": 1.5}, "below 1"),
        ({"start": -1}, "0 or more"),
        ({"rate": 0}, "above 0"),
        ({"pull": float("nan")}, "finite"),
        ({"correction": 2}, "at most 1"),
        ({"correction": 0.1, "frozen": ["body"]}, "whole model"),
        ({"frozen": ["bodi"]}, "Did you mean 'body'"),
        ({"frozen": ["body", "head"]}, "nothing is left"),
    ],
)
def test_bad_settings_are_refused_before_training(settings, message):
    module = our_module()
    with pytest.raises(pto.InputError, match=message):
        fit(module, transfer_data(), pto.FineTuning(**settings))
    torch.testing.assert_close(module.state_dict(), our_module().state_dict())


def test_fine_tuning_starts_before_early_stopping_can_end_the_run(tmp_path):
    def run(**resumed):
        module, tuning = linear(), pto.FineTuning()
        never_better = EarlyStopping("val/regret", min_delta=1e9, patience=3)
        callbacks = [never_better, ModelCheckpoint(tmp_path, "{epoch}", save_top_k=-1)]
        settings = {"enable_checkpointing": True, **resumed}
        seen, trainer = fit(module, transfer_data(1), tuning, 100, callbacks, **settings)
        assert (tuning.start_epoch, trainer.current_epoch) == (3, 6), "with its patience renewed"
        return seen, module.state_dict()

    seen, weights = run()
    assert [tags(seen.features[epoch])[0] == 40 for epoch in range(6)] == [False] * 3 + [True] * 3
    for epoch in (1, 2, 3):
        torch.testing.assert_close(run(ckpt_path=tmp_path / f"epoch={epoch}.ckpt")[1], weights)


@pytest.mark.parametrize("limits", [None, [1e6, 2e6] * 20])
def test_a_problem_of_the_wrong_sense_is_refused_before_it_shows_no_regret(limits):
    class Backwards(pto.DecisionProblem):
        sense = "max"

        def __init__(self, limit=1e6):
            self.limit = limit

        def solve(self, labels):
            return labels.double().numpy().clip(max=self.limit)

        def objective(self, decisions, labels):
            return 100 + (decisions - labels).abs().sum(dim=1)

    rows = domain(3, 40, 9)
    rows = pto.Instances(rows.features, rows.labels, context=limits and {"limit": limits})
    data = pto.TransferDataModule({"a": rows}, rows, Backwards(), weights="uniform")
    with pytest.raises(pto.InputError, match='its sense is "max"'):
        fit(Plain(), data, pto.FineTuning(), 2)
