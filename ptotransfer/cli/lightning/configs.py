"""Reading a config, and writing the one that a run keeps."""

import json
import re
from copy import deepcopy
from pathlib import Path
from typing import Any, TypeAlias

import yaml

import ptotransfer
from ptotransfer.cli.lightning.options import Setting
from ptotransfer.cli.parser import parse_value
from ptotransfer.errors import InputError, naming
from ptotransfer.files import check_format, write_text
from ptotransfer.problems import BUILT_IN
from ptotransfer.resources import find_config, shipped
from ptotransfer.yaml_files import load_yaml

Config: TypeAlias = dict[str, Any]

FORMAT = 1
KEYS_OF_EVERY_RUN = ("name", "seed_everything", "problem", "model", "data", "targets")
TRANSFER_KEYS = ("sources", "transfer", "fine_tuning", "compare")
"""Saved only by a run that learns from sources."""

_SECTIONS = (
    *("problem", "model", "data", "targets", "distance", "trainer"),
    *("sources", "transfer", "fine_tuning"),
)
_SPEC_KEYS = ("class_path", "init_args", "dict_kwargs")
_NAMED_SECTIONS = ("sources", "targets")
_ENTRY_KEY = re.compile(r"(sources|targets)\.(.+?)\.(?:init_args\.)?([^\W\d]\w*)", re.S)
_PROBLEM_KEY = re.compile(r"problem\.(?:init_args\.)?([\w-]+)")


def read_config(name: str) -> Config:
    """The settings in a preset or a file. A run is named after it, unless it gives a `name`."""
    path = find_config(name)
    if shipped("configs") in path.parent.parents:
        raise InputError(f"{name} is not for training. Choose a preset such as bakery.")
    config = load_yaml(path.read_bytes(), str(path))
    if not isinstance(config, dict) or not config:
        raise InputError(
            f"{path} holds no settings. See a config with: fit --config bakery --print_config"
        )
    check_format(parse_value(str(config.pop("format", FORMAT))), FORMAT, str(path))
    with naming(str(path)):
        _check_sections(config)
    given = {key: value for key, value in config.items() if value is not None}
    return {"name": path.stem, **given} if names_model(given) else given


def _check_sections(config: Config) -> None:
    try:
        json.dumps(config)
    except (TypeError, ValueError) as error:
        raise InputError(f"{error}. Use plain text, numbers, lists and keys.") from error
    for name in _SECTIONS:
        section = config.get(name)
        if not isinstance(section, dict | str | None):
            raise InputError(f"{name} must hold settings, each written as key: value.")
        keys = section if isinstance(section, dict) and "class_path" in section else {}
        if loose := [key for key in keys if key not in _SPEC_KEYS]:
            raise InputError(f"{name}.{loose[0]} stands beside class_path. Put it under init_args.")


def write_config(config: Config, path: Path) -> None:
    """Write a config that `fit --config` repeats."""
    body = yaml.safe_dump({"format": FORMAT, **config}, sort_keys=False, allow_unicode=True)
    write_text(path, f"# Written by ptotransfer {ptotransfer.__version__}\n{body}")


def names_model(config: Config) -> bool:
    """Whether a config says which model to train, unlike an overlay such as `wandb`."""
    model = config.get("model")
    return isinstance(model, str) or (isinstance(model, dict) and "class_path" in model)


def as_option(key: str, value: object) -> str:
    """Plain data as a word for LightningCLI, whose YAML reader rejects JSON's escaped emoji."""
    return f"--{key}={json.dumps(value, ensure_ascii=False)}"


def exports_in(settings: object) -> dict[str, Any]:
    """Import our classes that ``settings`` mention, so that a bare name finds its class."""
    words = set(re.findall(r"\w+", str(settings)))
    classes = [name for name in ptotransfer.__all__ if name in words and name[0].isupper()]
    return {name: getattr(ptotransfer, name) for name in classes}


def as_arguments(configs: list[Config], settings: list[Setting]) -> list[str]:
    """The configs, and the command line's settings over them, as words for LightningCLI.

    ``--targets.NAME.KEY VALUE`` changes one key, where jsonargparse would drop the others, and so
    for sources. A problem's values are read as every other command reads them.
    """
    words = [as_option("config", config) for config in configs]
    entries: dict[str, Any] = {
        section: deepcopy(next((c[section] for c in reversed(configs) if section in c), {}))
        for section in _NAMED_SECTIONS
    }
    for key, text in settings:
        if text is None:
            if _ENTRY_KEY.fullmatch(key):
                raise InputError(f"--{key} needs a value.")
            words.append(f"--{key}")
        elif found := _ENTRY_KEY.fullmatch(key):
            section, name, setting = found.groups()
            if not isinstance(entries[section], dict):
                entries[section] = {}
            _entry(entries[section], name)[setting] = load_yaml(text, f"--{key}")
            words.append(as_option(section, entries[section]))
        elif found := _PROBLEM_KEY.fullmatch(key):
            value, key = parse_value(text), f"problem.{found[1].replace('-', '_')}"
            words.append(f"--{key}={value}" if isinstance(value, str) else as_option(key, value))
        elif key == "problem":
            known = {name.casefold(): f"ptotransfer.{name}" for name in BUILT_IN}
            words.append(f"--problem={known.get(text.casefold(), text)}")
        elif key in entries and isinstance(whole := load_yaml(text, f"--{key}"), dict):
            entries[key] = whole
            words.append(as_option(key, whole))
        else:
            words.append(f"--{key}={text}")
    return words


def _entry(entries: dict[str, Any], name: str) -> dict[str, Any]:
    """Where the settings of one source or target stand."""
    if not isinstance(entry := entries.get(name), dict):
        entry = entries[name] = {}
    return entry.setdefault("init_args", {}) if "class_path" in entry else entry
