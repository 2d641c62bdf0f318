"""Running the four commands."""

import re
import shutil
import signal
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Any

from lightning.pytorch import Trainer
from lightning.pytorch.callbacks import ProgressBar
from lightning.pytorch.loggers import Logger, WandbLogger
from lightning.pytorch.utilities import rank_zero_only
from lightning.pytorch.utilities.exceptions import SIGTERMException

from ptotransfer.cli.lightning import outputs, stored
from ptotransfer.cli.lightning.app import App
from ptotransfer.cli.lightning.configs import Config, names_model
from ptotransfer.cli.lightning.decisions import check_output, write_decisions
from ptotransfer.cli.lightning.messages import config_errors, trainer_errors
from ptotransfer.cli.lightning.options import CHECKPOINT, CONFIG, METRICS, Options, command_line
from ptotransfer.cli.lightning.summary import summarize, summary_text
from ptotransfer.errors import InputError
from ptotransfer.files import to_json
from ptotransfer.training.lightning_internals import set_wandb_mode, wandb_modes
from ptotransfer.training.quiet import quiet


def run(options: Options, configs: list[Config]) -> None:
    """Build what the settings describe, run the command and print its result."""
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))  # as `python -m` does, and a console script does not
    with quiet():
        if options.command != "fit":  # early stopping and the like matter to training alone
            warnings.filterwarnings("ignore", "Be aware that when using `ckpt_path`, callbacks")
        app = App(options, configs)
        if app.checkpoint is not None:
            stored.check_same_model(app.checkpoint, app.model, resuming=options.command == "fit")
            if options.command == "fit" or any(map(names_model, configs)):
                stored.warn_of_other_data(app.checkpoint, app.settings["data"])
        if options.command == "predict":
            check_output(app)
            # Several processes would each decide for a part of the rows.
            app.trainer_arguments |= {"devices": 1, "strategy": "auto", "logger": None}
            with _running(_trainer(app)) as trainer:
                batches = trainer.predict(app.model, **_inputs(app))
            write_decisions(app, batches)
            return
        result = _fit(app) if options.command == "fit" else _evaluate(app)
    if _first_process():
        print(to_json(result) if options.json else summary_text(result, app))


def _fit(app: App) -> dict[str, Any]:
    with _run_folder(app) as folder:
        trainer = _trainer(app, folder)
        if app.checkpoint is not None:
            stored.check_work_is_left(app.checkpoint, trainer)
        with _running(trainer, folder.name):
            trainer.fit(app.model, **_inputs(app))
            return summarize(app, trainer, folder)


def _evaluate(app: App) -> dict[str, Any]:
    with _running(_trainer(app)) as trainer:
        getattr(trainer, app.options.command)(app.model, verbose=False, **_inputs(app))
        return summarize(app, trainer)


def _inputs(app: App) -> dict[str, Any]:
    return {"datamodule": app.datamodule, "ckpt_path": app.options.ckpt_path}


def _trainer(app: App, folder: Path | None = None) -> Trainer:
    """The configured Trainer, with the targets' callback and, in a folder, the run's files."""
    arguments = dict(app.trainer_arguments)
    if re.match("ddp_(spawn|fork|notebook)", str(arguments["strategy"])):
        raise InputError(f"trainer.strategy: {arguments['strategy']} is not supported. Use ddp.")
    callbacks = _listed(arguments["callbacks"])
    logger = [each for each in _listed(arguments["logger"]) if isinstance(each, Logger)]
    with config_errors():
        if app.settings["targets"]:
            callbacks.append(app.watcher)
        own_bar = any(isinstance(each, ProgressBar) for each in callbacks)
        if arguments["enable_progress_bar"] is not False and not own_bar:
            callbacks.append(outputs.RunBar())
        if folder is not None and not arguments["fast_dev_run"]:
            logger.insert(0, outputs.MetricsFile(folder))
            callbacks.append(outputs.ConfigFile(app.settings))
            if arguments["enable_checkpointing"] is not False:
                callbacks.append(outputs.LastCheckpoint(folder))
        arguments.update(callbacks=callbacks, logger=logger)
        trainer = Trainer(**arguments)
    trainer.strategy.checkpoint_io = stored.CheckpointFiles(app.settings)
    return trainer


def _first_process() -> bool:
    """Whether this is the one process of a distributed run that writes and prints."""
    return getattr(rank_zero_only, "rank", 0) == 0


def _listed(given: Any) -> list[Any]:
    return list(given) if isinstance(given, list | tuple) else [given] if given else []


@contextmanager
def _run_folder(app: App) -> Iterator[Path]:
    """A new folder. A run that stops early says how to go on, or else leaves nothing behind."""
    root = Path(app.trainer_arguments["default_root_dir"] or ".").expanduser()
    if not _first_process():
        yield root
        return
    folder = outputs.new_folder(root, app.settings["name"] or "run")
    checkpoint = folder / CHECKPOINT
    try:
        yield folder
    except BaseException as stop:
        if checkpoint.exists() and not isinstance(stop, InputError):
            resume = command_line("fit", checkpoint, folder / CONFIG)
            print(f"To go on from the last whole epoch: {resume}", file=sys.stderr)
        elif not ((folder / METRICS).exists() or any(folder.rglob("*.ckpt"))):
            shutil.rmtree(folder, ignore_errors=True)
        raise
    if not any(folder.iterdir()):
        folder.rmdir()


@contextmanager
def _running(trainer: Trainer, name: str | None = None) -> Iterator[Trainer]:
    """Keep standard output for the result, and give each way of stopping its usual status."""
    on_interrupt = signal.getsignal(signal.SIGINT)
    try:
        with redirect_stdout(sys.stderr), _wandb_session(trainer, name), trainer_errors():
            yield trainer
    except SIGTERMException:  # whose own status is 0
        raise SystemExit(128 + signal.SIGTERM) from None
    except SystemExit as stop:
        if not isinstance(stop.__context__, KeyboardInterrupt):
            raise
        signal.signal(signal.SIGINT, on_interrupt)  # Lightning leaves it ignored
        raise KeyboardInterrupt from None


@contextmanager
def _wandb_session(trainer: Trainer, name: str | None) -> Iterator[None]:
    """Start the trainer's W&B loggers in one mode, which is offline if any of them asks for it."""
    loggers = [each for each in trainer.loggers if isinstance(each, WandbLogger)]
    if not (loggers and _first_process()):
        yield
        return
    from ptotransfer.reporting.wandb_session import wandb_session  # W&B is slow to import

    with wandb_session([mode for each in loggers for mode in wandb_modes(each)], name) as mode:
        for logger in loggers:
            set_wandb_mode(logger, mode)
        yield
