"""The config inside a checkpoint, which may be a stranger's, and what may differ from it.

It sits beside the module's own entry, as ``"ptotransfer_cli": {"format": 1, "config": {...}}``.
"""

import io
import json
import warnings
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import torch
from lightning.pytorch import Trainer
from lightning.pytorch.plugins.io import TorchCheckpointIO

import ptotransfer
from ptotransfer.cli.lightning.configs import (
    FORMAT,
    KEYS_OF_EVERY_RUN,
    TRANSFER_KEYS,
    Config,
    exports_in,
)
from ptotransfer.cli.lightning.internals import importing_only
from ptotransfer.cli.lightning.options import CONFIG, run_config
from ptotransfer.errors import InputError
from ptotransfer.files import atomic_path, check_format, shell_command
from ptotransfer.ranking.rules import RULE_NAMES
from ptotransfer.training.checkpoints import header, read_checkpoint
from ptotransfer.training.module import DecisionFocusedModule

KEY = "ptotransfer_cli"

_SECTIONS = (*KEYS_OF_EVERY_RUN, *TRANSFER_KEYS)
# The rest of these two sections can name code to run, a folder to write to, or a server.
_HARMLESS = {
    "distance": (
        *("weights", "solver", "scales", "max_instances", "every_n_epochs", "pictures", "seed"),
    ),
    "trainer": (
        *("max_epochs", "min_epochs", "max_steps", "min_steps", "precision", "deterministic"),
        *("limit_train_batches", "limit_val_batches", "limit_test_batches"),
        *("val_check_interval", "check_val_every_n_epoch", "log_every_n_steps"),
        *("accumulate_grad_batches", "gradient_clip_val", "gradient_clip_algorithm"),
    ),
}
_MACHINE = ("accelerator", "devices", "strategy", "default_root_dir", "enable_progress_bar")
# These take nothing but numbers and the name of one of OR-Tools' solvers.
_PYEPO_MODELS = [
    f"pyepo.model.ort.{module}{task}{kind}"
    for task in ("knapsack", "shortestPath")
    for kind in ("Model", "CpModel")
    for module in ("", f"{task.lower()}.")
]


class CheckpointFiles(TorchCheckpointIO):
    """Writes checkpoints whole or not at all, each with the config, and reads them as data."""

    def __init__(self, config: Config) -> None:
        self.config = config

    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, *_: Any, **__: Any) -> None:
        buffer = io.BytesIO()  # torch's own writer would hide why a write failed
        torch.save({**checkpoint, KEY: {"format": FORMAT, "config": self.config}}, buffer)
        with atomic_path(path) as partial:
            partial.write_bytes(buffer.getbuffer())

    def load_checkpoint(self, path: Any, *_: Any, **__: Any) -> dict[str, Any]:
        return read_checkpoint(path)


def stored_config(checkpoint: dict[str, Any], path: Path, *, resuming: bool) -> Config:
    """Those of a checkpoint's settings that are safe to follow.

    A checkpoint that `fit` did not write still gives its problem and its model.
    """
    ours = header(checkpoint)
    module = {**ours["module"], "init_args": dict(ours["module"]["init_args"])}
    module["init_args"].pop("problem", None)
    fallback = {"format": FORMAT, "config": {"problem": ours["problem"], "model": module}}
    try:
        entry = json.loads(json.dumps(checkpoint.get(KEY, fallback)))
        check_format(entry.get("format"), FORMAT, f"The checkpoint {path}")
        whole = entry["config"]
        config = {key: inert(whole[key], path) for key in _SECTIONS if key in whole}
        left_out = []
        for section, keys in _HARMLESS.items():
            given = whole.get(section, {})
            config[section] = {key: inert(given[key], path) for key in keys if key in given}
            left_out += [f"{section}.{key}" for key in given if key not in (*keys, *_MACHINE)]
        if whole.get("trainer", {}).get("accelerator") == "cpu":  # the one that is everywhere
            config["trainer"]["accelerator"] = "cpu"
    except (AttributeError, KeyError, TypeError, RecursionError) as error:
        raise InputError(f"The config in the checkpoint {path} is damaged.") from error
    if left_out and resuming:
        warnings.warn(
            f"A checkpoint may not set {', '.join(left_out)}. To keep them, add "
            f"{_with_config(path)}",
            stacklevel=1,
        )
    return config


def inert(value: Any, path: Path) -> Any:
    """``value`` without any leave to download, if it names only harmless classes."""
    if isinstance(value, list):
        return [inert(each, path) for each in value]
    if not isinstance(value, dict):
        return value
    exports = [f"ptotransfer.{each}" for each in ptotransfer.__all__]
    for key, harmless in {"class_path": [*_PYEPO_MODELS, *exports], "by": RULE_NAMES}.items():
        if (name := value.get(key)) not in (None, "auto", *harmless):
            raise InputError(
                f"The checkpoint {path} names {name!r:.200}, and a checkpoint may not import code.",
                remedy=f"If you trust it, add the run's config: {_with_config(path)}",
            )
    return {k: inert(v, path) for k, v in value.items() if k != "download"}


def _with_config(checkpoint: Path) -> str:
    return shell_command(["--config", run_config(checkpoint)])


def stands_alone(config: Config) -> bool:
    """Whether a checkpoint with this config can be used without the config's file."""
    try:
        inert([config.get(key) for key in _SECTIONS], Path(CONFIG))
    except InputError:
        return False
    return True


def importing_only_exports(config: Config) -> AbstractContextManager[None]:
    """jsonargparse also reads plain text as a class's path, wherever a class may stand."""
    allowed = [
        f"{module}.{name}"
        for name, export in exports_in(config).items()
        for module in ("ptotransfer", export.__module__)
    ]
    return importing_only(allowed + _PYEPO_MODELS)


def check_same_model(
    checkpoint: dict[str, Any], model: DecisionFocusedModule, *, resuming: bool
) -> None:
    """Refuse another problem or network and, when resuming, settings that would be ignored."""
    model.on_load_checkpoint(checkpoint)
    then, now = header(checkpoint)["module"]["init_args"], model.spec()["init_args"]
    for key in now if resuming else now.keys() & {"predictor"}:
        if then.get(key, now[key]) != now[key]:
            raise InputError(
                f"model.{key} is {now[key]!r}, and the checkpoint was trained with "
                f"{then[key]!r:.200}. Keep its setting or, to train on with a new one, give the "
                "checkpoint to --model.init_from instead of --ckpt_path."
            )


def warn_of_other_data(checkpoint: dict[str, Any], data: Config) -> None:
    """Say so if a config brings other data than the checkpoint was trained on."""
    match checkpoint.get(KEY):
        case {"config": {"data": {"class_path": name, "init_args": dict(then)}}}:
            now = data.get("init_args", {})
            if isinstance(now.get("test"), str):  # a file of new rows to decide for
                then = then | {"test": now["test"]}
            changes = [f"{k} {v!r:.80}" for k, v in then.items() if now.get(k, v) != v]
            if name != data["class_path"] or changes:
                shown = ", ".join(changes) if name == data["class_path"] else f"{name!r:.80}"
                warnings.warn(f"The checkpoint was trained on other data: {shown}.", stacklevel=1)


def epochs_done(checkpoint: dict[str, Any]) -> int:
    """How many epochs a checkpoint has trained for. Its own ``epoch`` is at times one less."""
    match checkpoint.get("loops"):
        case {"fit_loop": {"epoch_progress": {"current": {"processed": int(epochs)}}}}:
            return epochs
    return 0


def check_work_is_left(checkpoint: dict[str, Any], trainer: Trainer, *, comparing: bool) -> None:
    """Refuse to resume where Lightning would train nothing in silence, and nothing is compared."""
    if not checkpoint.get("optimizer_states"):
        raise InputError(
            "The checkpoint holds weights, but no state of training to resume. Start from them "
            "with --model.init_from instead of --ckpt_path."
        )
    done = {"epochs": epochs_done(checkpoint), "steps": checkpoint.get("global_step", 0)}
    for unit, limit in (("epochs", trainer.max_epochs), ("steps", trainer.max_steps)):
        if limit is not None and 0 <= limit <= done[unit] and not comparing:
            raise InputError(
                f"The checkpoint has already trained for {done[unit]} {unit}, and max_{unit} is "
                f"{limit}. To train on, add for example --trainer.max_{unit} {2 * done[unit]}"
            )
