"""The callback under the many ways of running a Trainer."""

import math
import pickle
import sys
import warnings
from importlib import import_module

import lightning.pytorch as pl
import pandas as pd
import pytest
import pytorch_lightning
import torch
import yaml
from lightning.pytorch.callbacks import ModelCheckpoint
from lightning.pytorch.loggers import CSVLogger, TensorBoardLogger
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import ptotransfer as pto
from support import project
from support.project import PROBLEM, TARGET, distance, fit, loader, watching

PROJECTS = [
    (pl, project.Model, project.Data),
    (pytorch_lightning, project.OldModel, project.OldData),
]
both_packages = pytest.mark.parametrize(("package", "model", "data"), PROJECTS, ids=["new", "old"])


def regret_of(module):
    return PROBLEM.regret(module.eval()(TARGET[0]), TARGET[1]).mean().item()


@both_packages
def test_from_a_projects_own_lightning_cli(package, model, data, tmp_path, monkeypatch):
    arguments = {
        "problem": {"class_path": "ptotransfer.TopK", "init_args": {"k": 2}},
        "targets": {
            17: {"class_path": f"support.project.{data.__name__}", "init_args": {"shift": 1}}
        },
        "unpack": [0, 1],
        "predict": "forward",
        "embed": "support.project.first_feature",
        "weights": [2, 1, 1],
        "solver": "exact",
    }
    callback = {"class_path": "ptotransfer.DecisionDistanceCallback", "init_args": arguments}
    config = {"seed_everything": False, "trainer": {**project.QUIET, "callbacks": [callback]}}
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["main.py"])
    (tmp_path / "mine.yaml").write_text(yaml.safe_dump(config))
    command_line = import_module(f"{package.__name__}.cli").LightningCLI
    for name in ("mine.yaml", "config.yaml"):  # the second is the one that the first run saves
        cli = command_line(
            model, data, args=["fit", "--config", name], save_config_kwargs={"overwrite": True}
        )
        found = float(cli.trainer.callback_metrics["distance/17"])
        assert found == pytest.approx(distance(embed=project.first_feature))


@both_packages
def test_early_stopping_and_checkpoints_monitor_its_keys(package, model, data, tmp_path):
    stop = package.callbacks.EarlyStopping("distance/north", patience=2)  # it never improves
    best = package.callbacks.ModelCheckpoint(tmp_path, monitor="regret/north")
    trainer = project.trainer(
        stop, best, watching(), package=package, max_epochs=9, enable_checkpointing=True
    )
    trainer.fit(model(), data())
    assert trainer.current_epoch == 3
    restored = model()
    restored.load_state_dict(torch.load(best.best_model_path, weights_only=True)["state_dict"])
    assert float(best.best_model_score) == pytest.approx(regret_of(restored))


@pytest.mark.parametrize(
    ("options", "every", "steps"),
    [
        ({}, 1, [3, 7, 11, 15, 19]),
        ({}, 3, [3, 11, 19]),
        ({"max_epochs": 2, "val_check_interval": 2}, 1, [1, 3, 5, 7]),
        ({"check_val_every_n_epoch": None, "val_check_interval": 1, "max_steps": 4}, 2, [0, 1, 3]),
        ({"check_val_every_n_epoch": 2}, 1, [7, 15]),
        ({"max_epochs": 2, "limit_val_batches": 0}, 1, [3, 7]),
    ],
)
def test_when_it_logs_and_that_results_are_the_final_models(options, every, steps, tmp_path):
    callback, logger = watching(every_n_epochs=every, pictures=False), CSVLogger(tmp_path)
    trainer = fit(callback, logger=logger, **{"max_epochs": 5, **options})
    logged = pd.read_csv(f"{logger.log_dir}/metrics.csv")
    assert logged["step"].tolist() == steps
    assert logged["distance/north"].tolist() == pytest.approx([distance()] * len(steps))
    assert callback.results[0]["regret"] == pytest.approx(regret_of(trainer.lightning_module))


@pytest.mark.parametrize(
    "validation", [None, [], [loader(), loader()]], ids=["none", "empty", "two"]
)
def test_any_number_of_validation_loaders(validation):
    stop = pl.callbacks.EarlyStopping("regret/north")
    trainer = project.trainer(stop, watching())
    trainer.fit(project.Model(), loader(), validation)
    assert float(stop.best_score) == pytest.approx(regret_of(trainer.lightning_module))


def test_validate_alone_then_fit_then_validate_then_test():
    class Tested(project.Model):
        def test_step(self, batch, index):
            pass

    class Eager(project.Data):
        def setup(self, stage):
            super().setup("fit")

    model, trainer = Tested(), project.trainer(watching())
    (before,) = trainer.validate(model, Eager(), verbose=False)
    assert before["regret/north"] == pytest.approx(regret_of(model))
    assert before["distance/north"] == pytest.approx(distance())
    trainer.fit(model.train(), loader(TARGET))
    (after,) = trainer.validate(model, loader(), verbose=False)
    assert after["regret/north"] == pytest.approx(regret_of(model))
    assert after["distance/north"] == 0
    (other,) = trainer.validate(Tested(), loader(), verbose=False)
    assert (other["distance/north"], other["regret/north"]) == (0, before["regret/north"])
    assert trainer.test(model, loader(), verbose=False) == [{}]


@pytest.mark.parametrize("precision", ["bf16-mixed", "bf16-true", "64-true"])
def test_precision_reaches_the_model_but_not_the_distance(precision):
    callback = watching(loader(TARGET))
    module = fit(callback, precision=precision).lightning_module
    assert callback.results[0]["distance"] == pytest.approx(distance(), rel=1e-9)
    assert callback.results[0]["regret"] == pytest.approx(regret_of(module.float()), rel=0.1)


def test_resuming_gives_the_figures_of_an_unbroken_run(tmp_path):
    def model():
        module = project.Model()
        module.body[3].p = 0  # Lightning does not restore the random state
        return module

    unbroken, resumed, saver = watching(), watching(), ModelCheckpoint(tmp_path)
    fit(unbroken, model=model(), max_epochs=3)
    fit(watching(), saver, model=model(), enable_checkpointing=True)
    trainer = project.trainer(resumed, max_epochs=3)
    trainer.fit(model(), loader(), loader(), ckpt_path=saver.best_model_path)
    assert resumed.results == unbroken.results


def test_two_instances_with_tensorboard(tmp_path):
    logger = TensorBoardLogger(tmp_path)
    features = watching(weights=(1, 0, 0), prefix="features_", pictures=False)
    fit(watching(pictures=False), pickle.loads(pickle.dumps(features)), logger=logger)
    events = EventAccumulator(logger.log_dir).Reload()
    assert events.Scalars("distance/north")[0].value == pytest.approx(distance())
    expected = distance(weights=(1, 0, 0))
    assert events.Scalars("features_distance/north")[0].value == pytest.approx(expected)


@pytest.mark.parametrize("options", [{}, {"fast_dev_run": True}])
def test_without_a_logger_nothing_is_written_or_warned_of(options, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    callback = watching()
    with warnings.catch_warnings(record=True, action="always") as caught:
        fit(callback, **options)
    assert not [w for w in caught if "logger" in str(w.message) or "Callback" in str(w.message)]
    assert not list(tmp_path.iterdir())
    assert len(callback.results) == 1


@pytest.mark.parametrize("embed", [None, "head"])
def test_a_diverged_model_logs_nan_with_one_warning(embed, tmp_path):
    class Diverging(project.Model):
        def on_train_epoch_start(self):
            if self.current_epoch == 1:
                self.head.bias.data.fill_(math.nan)

    logger, other = CSVLogger(tmp_path), pto.Instances(*project.rows(5))
    callback = watching(
        targets={"north": loader(TARGET), "south": other}, embed=embed, pictures=False
    )
    with warnings.catch_warnings(record=True, action="always") as caught:
        trainer = fit(callback, model=Diverging(), max_epochs=3, logger=logger)
    (message,) = (str(w.message) for w in caught if "DecisionDistance" in str(w.message))
    assert "In epoch 1, for target 'north'" in message
    assert trainer.current_epoch == 3
    missing = pd.read_csv(f"{logger.log_dir}/metrics.csv").isna()
    assert missing["regret/south"].tolist() == [False, True, True]
    assert missing["model_distance/north"].tolist() == [False, True, True]
    assert missing["distance/north"].tolist() == [False, embed is not None, embed is not None]
