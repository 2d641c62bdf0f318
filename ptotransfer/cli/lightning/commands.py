"""Running the four commands."""

import re
import shutil
import signal
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import asdict
from pathlib import Path
from typing import Any

from lightning.pytorch import Callback, LightningModule, Trainer
from lightning.pytorch.callbacks import ProgressBar
from lightning.pytorch.loggers import Logger, WandbLogger
from lightning.pytorch.utilities import rank_zero_only
from lightning.pytorch.utilities.exceptions import SIGTERMException

from ptotransfer.cli.lightning import stored
from ptotransfer.cli.lightning.app import App
from ptotransfer.cli.lightning.configs import Config, names_model, write_config
from ptotransfer.cli.lightning.messages import config_errors, trainer_errors
from ptotransfer.cli.lightning.options import CHECKPOINT, CONFIG, METRICS, Options, command_line
from ptotransfer.cli.lightning.results import files_in, summarize, write_reports
from ptotransfer.cli.output_checks import check_destination
from ptotransfer.errors import InputError
from ptotransfer.files import to_json
from ptotransfer.reporting.fit.summary import decisions_text, summary_text
from ptotransfer.reporting.sheets import write_csv
from ptotransfer.reporting.text import paragraph
from ptotransfer.training.comparison import check_comparable, compare_transfer
from ptotransfer.training.data.table import TableDataModule
from ptotransfer.training.data.transfer import TransferDataModule
from ptotransfer.training.evaluation import decide, describe_transfer
from ptotransfer.training.lightning_internals import set_wandb_mode, wandb_modes
from ptotransfer.training.quiet import quiet
from ptotransfer.training.run_folder import LastCheckpoint, MetricsFile, new_folder
from ptotransfer.training.run_progress import RunBar, ValidationCurve


def run(options: Options, configs: list[Config]) -> None:
    """Build what the settings describe, run the command and print its result."""
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))  # as `python -m` does, and a console script does not
    with quiet():
        warnings.filterwarnings("ignore", r"(?s).*round-trip: a tuple")  # a list serves as well
        if options.command != "fit":  # early stopping and the like matter to training alone
            warnings.filterwarnings("ignore", "Be aware that when using `ckpt_path`, callbacks")
        app = App(options, configs)
        if app.checkpoint is not None:
            stored.check_same_model(app.checkpoint, app.model, resuming=options.command == "fit")
            if options.command == "fit" or any(map(names_model, configs)):
                stored.warn_of_other_data(app.checkpoint, app.settings["data"])
        if options.command == "predict":
            _predict(app)
            return
        result = _fit(app) if options.command == "fit" else _evaluate(app)
    if _first_process():
        print(to_json(result) if options.json else summary_text(result, _next_command(app, result)))


def _fit(app: App) -> dict[str, Any]:
    if app.config.compare:
        check_comparable(app.datamodule)
    with _run_folder(app) as folder:
        curve = ValidationCurve()
        trainer = _trainer(app, folder, curve, *filter(None, [app.fine_tuning]))
        if app.checkpoint is not None:
            stored.check_work_is_left(app.checkpoint, trainer, comparing=app.config.compare)
        with _running(trainer, folder.name):
            trainer.fit(app.model, **_inputs(app))
            result = summarize(app, trainer)
            if isinstance(data := app.datamodule, TransferDataModule):
                result["transfer"] = describe_transfer(data, app.fine_tuning)
                result["transfer"]["curve"] = curve.regrets
                if app.config.compare:
                    alike = app.trainer_arguments | {"max_epochs": max(trainer.current_epoch, 1)}
                    compared = compare_transfer(app.model, data, app.new_model, **alike)
                    result["comparison"] = asdict(compared)
            if _first_process() and not app.trainer_arguments["fast_dev_run"]:
                write_reports(result, app, trainer, folder)
        return result | {"files": files_in(folder)}


def _predict(app: App) -> None:
    data, output = app.datamodule, app.options.output
    if output is not None:
        table = data.target if isinstance(data, TransferDataModule) else data
        files = _listed(table.files) if isinstance(table, TableDataModule) else []
        check_destination(output, list(map(str, files)))
    # Several processes would each decide for a part of the rows.
    app.trainer_arguments |= {"devices": 1, "strategy": "auto", "logger": None}
    with _running(_trainer(app)) as trainer:
        batches: Any = trainer.predict(app.model, **_inputs(app))
    frame, key_count = decide(batches, data, app.model.problem)
    described = getattr(data, "description", type(data).__name__)
    if output is not None:
        write_csv(frame, output)
    if app.options.json:
        print(to_json({"data": described, "file": output, "decisions": frame.to_dict("records")}))
    elif output is None:
        print(decisions_text(frame, key_count))
    else:
        print(paragraph(f"Wrote {len(frame):,} rows of decisions to {output}, for {described}."))


def _next_command(app: App, result: dict[str, Any]) -> str | None:
    """How to go on from a run that saved a checkpoint. A comparison has tested it already."""
    files = result["files"]
    if "checkpoint" not in files or "config" not in files:
        return None
    config = None if stored.stands_alone(app.settings) else files["config"]
    return command_line("predict" if result["comparison"] else "test", files["checkpoint"], config)


def _evaluate(app: App) -> dict[str, Any]:
    with _running(_trainer(app)) as trainer:
        getattr(trainer, app.options.command)(app.model, verbose=False, **_inputs(app))
        return summarize(app, trainer)


def _inputs(app: App) -> dict[str, Any]:
    return {"datamodule": app.datamodule, "ckpt_path": app.options.ckpt_path}


def _trainer(app: App, folder: Path | None = None, *extra: Callback) -> Trainer:
    """The configured Trainer, with the targets' callback and, in a folder, the run's files."""
    arguments = dict(app.trainer_arguments)
    if re.match("ddp_(spawn|fork|notebook)", str(arguments["strategy"])):
        raise InputError(f"trainer.strategy: {arguments['strategy']} is not supported. Use ddp.")
    callbacks = _listed(arguments["callbacks"])
    callbacks += [each for each in extra if each not in callbacks]
    logger = [each for each in _listed(arguments["logger"]) if isinstance(each, Logger)]
    with config_errors():
        if app.settings["targets"]:
            callbacks.append(app.watcher)
        own_bar = any(isinstance(each, ProgressBar) for each in callbacks)
        if arguments["enable_progress_bar"] is not False and not own_bar:
            callbacks.append(RunBar("Transfer" if app.config.compare else "Training"))
        if folder is not None and not arguments["fast_dev_run"]:
            logger.insert(0, MetricsFile(folder / METRICS))
            callbacks.append(_ConfigFile(app.settings))
            if arguments["enable_checkpointing"] is not False:
                callbacks.append(LastCheckpoint(folder / CHECKPOINT))
        arguments.update(callbacks=callbacks, logger=logger)
        trainer = Trainer(**arguments)
    trainer.strategy.checkpoint_io = stored.CheckpointFiles(app.settings)
    return trainer


class _ConfigFile(Callback):
    """Writes `config.yaml`, and gives the same settings to the other loggers."""

    def __init__(self, settings: Config) -> None:
        self.settings = settings

    @rank_zero_only
    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        metrics, *others = trainer.loggers
        write_config(self.settings, Path(str(metrics.log_dir), CONFIG))
        for logger in others:
            logger.log_hyperparams(self.settings)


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
    folder = new_folder(root, app.settings["name"] or "run")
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
