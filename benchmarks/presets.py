"""The presets of `fit`, over five seeds.

In the generated presets, training on decisions stands beside squared error, which gets the same
first weights and the best of three learning rates on the validation rows. A seed draws the data
and the first weights. In `new-store`, it draws the first weights and each epoch's rows.
"""

import io
import json
import tempfile
from contextlib import redirect_stdout
from copy import deepcopy
from statistics import fmean

from lightning.pytorch import LightningDataModule, Trainer

from benchmarks.harness import Row
from ptotransfer.cli.lightning.configs import read_config
from ptotransfer.cli.main import main
from ptotransfer.models.predictors import starts_of
from ptotransfer.problems.base import DecisionProblem
from ptotransfer.reporting.text import number
from ptotransfer.specs import from_spec
from ptotransfer.training.module import DecisionFocusedModule
from ptotransfer.training.presets import preset_widths
from ptotransfer.training.quiet import quiet
from ptotransfer.training.scores import row_regrets

PRESETS = ("topk", "topk-features", "inventory", "inventory-linear")
RATES = (0.01, 0.03, 0.1)
SILENT = dict.fromkeys(
    ("logger", "enable_checkpointing", "enable_progress_bar", "enable_model_summary"), False
)


def run(quick: bool) -> list[Row]:
    seeds = range(1 if quick else 5)
    return [*(_generated(preset, seeds, quick) for preset in PRESETS), *_new_store(seeds, quick)]


def _generated(preset, seeds, quick):
    config = read_config(preset)
    epochs = 1 if quick else config["trainer"]["max_epochs"]
    ours, theirs, untrained = [], [], []
    for seed in seeds:
        data = from_spec(_with(config["data"], seed=seed), LightningDataModule)
        untrained.append(_untrained_regret(_model(config, data, seed), data))
        ours.append(_regret(_fitted(_model(config, data, seed), data, epochs), data))
        plain = (
            _model(config, data, seed, loss="mse", mse_weight=0, learning_rate=rate)
            for rate in (RATES[:1] if quick else RATES)
        )
        fitted = (_fitted(model, data, epochs) for model in plain)
        theirs.append(_regret(min(fitted, key=lambda model: _regret(model, data, "val")), data))
    work = f"Test regret of the preset {preset}, {number(fmean(untrained))} untrained"
    return _row(work, ours, theirs, "squared error")


def _new_store(seeds, quick):
    brief = ["--trainer.max_epochs=2", "--sources.store.each={store: [2, 3]}"] if quick else []
    regrets = {}
    for seed in seeds:
        words = ["fit", "--config=new-store", "--json", "--trainer.enable_progress_bar=false"]
        words += [f"--seed_everything={seed}", f"--transfer.seed={seed}", *brief]
        with tempfile.TemporaryDirectory() as root, redirect_stdout(io.StringIO()) as printed:
            assert main([*words, f"--trainer.default_root_dir={root}"]) == 0
        comparison = json.loads(printed.getvalue())["comparison"]
        for each in (*comparison["methods"], comparison["constant"]):
            regrets.setdefault(each["method"], []).append(each["regret"]["mean"])
    ours = regrets.pop("transfer")
    work = "Test regret of the preset new-store"
    return [_row(work, ours, theirs, method) for method, theirs in regrets.items()]


def _with(spec, **arguments):
    return {**spec, "init_args": {**spec.get("init_args", {}), **arguments}}


def _model(config, data, seed, **arguments):
    problem = from_spec(config["problem"], DecisionProblem)
    widths = preset_widths(data.instances("train"), per_item="TopK" in str(config["model"]))
    arguments |= {"problem": problem, "features": widths["features"], "seed": seed}
    return from_spec(_with(config["model"], **arguments), DecisionFocusedModule)


def _fitted(model, data, epochs):
    with quiet():
        length = {"max_epochs": epochs, "check_val_every_n_epoch": epochs}
        Trainer(accelerator="cpu", num_sanity_val_steps=0, **length, **SILENT).fit(model, data)
    return model


def _regret(model, data, split="test"):
    return float(row_regrets(model, data, split).mean())


def _untrained_regret(model, data):
    """The mean over the model's starts, as in the table that `fit` prints."""
    regrets = []
    for start in starts_of(deepcopy(model.predictor)):
        model.predictor = start
        regrets.append(_regret(model, data))
    return fmean(regrets)


def _row(work, ours, theirs, their_name):
    wins = sum(a < b for a, b in zip(ours, theirs, strict=True))
    peer = f"{_spread(theirs)} ({their_name})"
    return Row(work, _spread(ours), peer, f"lower in {wins} of {len(ours)} seeds")


def _spread(values):
    return f"{number(fmean(values))} ({number(min(values))} to {number(max(values))})"
