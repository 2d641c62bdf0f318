"""The LightningCLI: from settings to a problem, data, targets, a model and a trainer."""

import warnings
from collections.abc import Mapping
from copy import deepcopy
from pathlib import Path
from typing import Any

import yaml
from jsonargparse import set_parsing_settings
from lightning.pytorch.cli import LightningArgumentParser, LightningCLI

from ptotransfer.cli.lightning import stored
from ptotransfer.cli.lightning.configs import (
    KEYS_OF_EVERY_RUN,
    TRANSFER_KEYS,
    Config,
    as_arguments,
    exports_in,
    names_model,
)
from ptotransfer.cli.lightning.datasets import build_datasets, data_specs, section_of
from ptotransfer.cli.lightning.messages import Parser, config_errors
from ptotransfer.cli.lightning.options import Options, asks_for_help, find_checkpoint
from ptotransfer.errors import InputError, naming
from ptotransfer.problems.base import DecisionProblem
from ptotransfer.specs import from_spec, to_spec
from ptotransfer.training.callback.callback import DecisionDistanceCallback
from ptotransfer.training.checkpoints import KEY, header, read_checkpoint, read_weights_file
from ptotransfer.training.data.base import SplitDataModule
from ptotransfer.training.data.transfer import TransferDataModule
from ptotransfer.training.finetuning import FineTuning
from ptotransfer.training.module import DecisionFocusedModule
from ptotransfer.training.presets import preset_widths

_TRANSFER = "ptotransfer.TransferDataModule"
_TRAINER_DEFAULTS = {
    "default_root_dir": "runs",
    "devices": 1,
    "max_epochs": 60,
    "enable_model_summary": False,
    "num_sanity_val_steps": 0,
}


class App(LightningCLI):
    """Builds everything that a command needs, and runs nothing.

    Attributes:
        checkpoint: What `--ckpt_path` holds, if it was given.
        fine_tuning: The callback that turns a run from its sources to its target, if it has one.
        initial_predictor: The model's network, before any training or `--ckpt_path`.
        settings: The config in force, as plain data.
        watcher: The targets' callback. Without targets it only holds the distance's settings.
        trainer_arguments: The arguments of the Trainer.
    """

    model: DecisionFocusedModule

    def __init__(self, options: Options, configs: list[Config]) -> None:
        self.options, self._configs = options, configs
        self.checkpoint = read_checkpoint(options.ckpt_path) if options.ckpt_path else None
        # Lightning lets any value be a URL to read further settings from.
        set_parsing_settings(config_read_mode_fsspec_enabled=False)
        with config_errors():
            super().__init__(
                DecisionFocusedModule,
                subclass_mode_model=True,
                save_config_callback=None,
                trainer_defaults=_TRAINER_DEFAULTS,
                seed_everything_default=0,
                parser_class=Parser,
                parser_kwargs={
                    "prog": f"ptotransfer {options.command}",
                    "exit_on_error": False,
                    "allow_abbrev": False,
                },
                run=False,
                auto_configure_optimizers=False,
                load_from_checkpoint_support=False,
            )

    def add_arguments_to_parser(self, parser: LightningArgumentParser) -> None:
        parser.add_argument("--name", type=str, default="run", help="Names the run's folder.")
        parser.add_subclass_arguments(DecisionProblem, "problem", required=True, fail_untyped=False)
        parser.link_arguments("problem", "model.init_args.problem", apply_on="instantiate")
        for section in ("sources", "targets"):
            parser.add_argument(
                f"--{section}",
                type=dict[str, dict[str, Any] | None],
                default={},
                help="By name: how each differs from data, or a class_path of its own.",
            )
        parser.add_class_arguments(
            TransferDataModule, "transfer", skip={"sources", "target", "problem"}, instantiate=False
        )
        parser.add_class_arguments(FineTuning, "fine_tuning", instantiate=False)
        parser.add_argument("--fine_tuning.enabled", type=bool, default=True)
        parser.add_argument("--compare", type=bool, default=False)
        parser.add_class_arguments(
            DecisionDistanceCallback,
            "distance",
            skip={"targets", "problem", "source"},
            instantiate=False,
        )

    def parse_arguments(self, parser: LightningArgumentParser, args: Any) -> None:
        """Lay the configs over the checkpoint's own, unless they are whole, and options on top."""
        configs, settings = self._configs, self.options.settings
        whole = any(map(names_model, configs))
        if stored_settings := self.checkpoint is not None and not whole:
            assert self.checkpoint is not None
            configs = [self._checkpoint_config(self.checkpoint), *configs]
        elif not (
            whole or asks_for_help(settings) or any(key.startswith("model") for key, _ in settings)
        ):
            raise InputError("No model is named. Start with a whole config, as in --config bakery.")
        exports_in([configs, settings])
        self.config = parser.parse_args(as_arguments(configs, settings))
        if not 0 <= (self.config.seed_everything or 0) < 2**32:
            raise InputError(f"seed_everything must be from 0 to {2**32 - 1}, or true or false.")
        if not stored_settings:  # which may not import anything
            _spell_out_cvxpy_model(self.config.problem)

    def instantiate_classes(self) -> None:
        """Build the data first, since it says how wide the model is."""
        if self.config.data is None:
            raise InputError("No data is named. Add a config with a data section, or --data CLASS.")
        if self.config.model.get("init_args.problem") is not None:
            raise InputError("The problem is written once: move model.problem up to the top level.")
        specs = data_specs(self.config)
        datasets = build_datasets(specs, self.checkpoint or self._starting_checkpoint())
        self.datamodule = datasets["data"]
        if sources := section_of(datasets, "sources"):
            with naming("transfer"):
                self.datamodule = TransferDataModule(
                    sources, datasets["data"], **self.config.transfer
                )
        elif self.config.sources:
            raise InputError("The sources name only the data itself.", remedy="Name others.")
        self._complete_model(self.config.model)
        self.settings = self._plain(self.config)
        built = self._instantiate()
        self.model, self.initial_predictor = built.model, deepcopy(built.model.predictor)
        self.trainer_arguments = vars(built.trainer)
        self.fine_tuning = self._fine_tuning()
        with naming("distance"):
            watched = section_of(datasets, "targets") or {"source": self.datamodule}
            self.watcher = DecisionDistanceCallback(watched, **vars(built.distance))

    def new_model(self) -> DecisionFocusedModule:
        """The model again, with the weights that it had before any training."""
        model = self._instantiate().model
        model.predictor.load_state_dict(self.initial_predictor.state_dict())
        return model

    def _starting_checkpoint(self) -> Mapping[str, Any]:
        """What `init_from` names, if it is a checkpoint of ours, and so knows how data was read."""
        path = self.config.model.get("init_args.init_from")
        if not (path and isinstance(path, str | Path)):
            return {}
        path = self.config.model.init_args.init_from = str(find_checkpoint(path))
        with naming("model.init_from"):
            content = read_weights_file(path)
        return content if KEY in content else {}

    def _instantiate(self) -> Any:
        """Everything but the data."""
        rest = self.config.clone()
        rest.data, rest.sources, rest.targets = None, {}, {}
        return self.parser.instantiate(rest)

    def _fine_tuning(self) -> FineTuning | None:
        if not isinstance(self.datamodule, TransferDataModule):
            for key in ("transfer", "fine_tuning"):
                if key in self.settings and self.options.command == "fit":
                    raise InputError(f"{key} applies to a run with sources, and this has none.")
            return None
        self.datamodule.problem = self.model.problem
        given = self.trainer_arguments["callbacks"]
        listed = given if isinstance(given, list) else [given]
        if own := [each for each in listed if isinstance(each, FineTuning)]:
            return own[0]
        arguments = dict(vars(self.config.fine_tuning))
        if not arguments.pop("enabled"):
            return None
        with naming("fine_tuning"):
            return FineTuning(**arguments)

    def _checkpoint_config(self, checkpoint: dict[str, Any]) -> Config:
        path, resuming = self.options.ckpt_path, self.options.command == "fit"
        assert path is not None
        config = stored.stored_config(checkpoint, path, resuming=resuming)
        guard = stored.importing_only_exports(config)
        with naming(f"The config in the checkpoint {path}"), config_errors(), guard:
            parsed = self.parser.parse_object(config)
            specs = {} if parsed.data is None else data_specs(parsed)
            if any(spec.get("init_args.download") for spec in specs.values()):
                raise InputError("it may not start a download.")
            # Once more, since parsing turns text into settings.
            return stored.inert(self._plain(parsed), path)

    def _complete_model(self, model: Any) -> None:
        """Give a preset its widths, and let a checkpoint's weights replace `init_from`."""
        arguments = model.get("init_args", {})
        if self.checkpoint is not None and "init_from" in arguments:
            if arguments["init_from"] and self.config.compare and self.options.command == "fit":
                warnings.warn(
                    "This run began from init_from, which is not read again on resuming, so the "
                    "alternatives that it is compared with begin from random weights.",
                    stacklevel=1,
                )
            arguments["init_from"] = None
        if not (model.class_path.startswith("ptotransfer.") and "features" in arguments):
            return
        if self.checkpoint is not None:
            widths = header(self.checkpoint)["module"]["init_args"]
        elif isinstance(self.datamodule, SplitDataModule):
            with naming("data"):
                rows = self.datamodule.instances("train")
                widths = preset_widths(rows, per_item=model.class_path == "ptotransfer.TopKModule")
        else:
            return
        for key in ("features", "products"):
            if key in arguments:
                arguments[key] = widths.get(key, arguments[key])

    def _plain(self, config: Any) -> Config:
        """Every class with all of its arguments, and the other settings that were changed."""
        whole = yaml.safe_load(self.parser.dump(config, skip_unset=False, skip_validation=True))
        # jsonargparse cannot find the defaults of a class whose arguments have no annotations.
        rest = config.clone()
        rest.problem = rest.model = rest.data = None
        changed = yaml.safe_load(
            self.parser.dump(rest, skip_unset=False, skip_default=True, skip_validation=True)
        )
        transfers = whole["sources"] or (whole["data"] or {}).get("class_path") == _TRANSFER
        plain = {key: whole[key] for key in KEYS_OF_EVERY_RUN}
        plain |= {key: changed[key] for key in TRANSFER_KEYS if key in changed}
        if transfers:  # in full, so that the run repeats though a default changes
            plain |= {key: whole[key] for key in TRANSFER_KEYS}
        return plain | {key: changed[key] for key in ("distance", "trainer") if key in changed}


def _spell_out_cvxpy_model(problem: Any) -> None:
    """Replace the path to a CVXPY model by the model as data, so that a checkpoint stands alone."""
    arguments = problem.get("init_args")
    if problem.class_path == "ptotransfer.CVXPYProblem" and isinstance(arguments.problem, str):
        with naming("problem"):
            built = from_spec(problem.as_dict(), DecisionProblem, trusted=True)  # type: ignore[type-abstract]
            vars(arguments).update(to_spec(built)["init_args"])
