"""Reading a config, and writing the one that a run keeps."""

import json
import re
from copy import deepcopy
from pathlib import Path
from typing import Any, TypeAlias

import yaml

import ptotransfer
from ptotransfer.errors import InputError, naming
from ptotransfer.files import check_format, write_text
from ptotransfer.resources import find_config, shipped
from ptotransfer.yaml_files import load_yaml

Config: TypeAlias = dict[str, Any]

FORMAT = 1
_SECTIONS = ("problem", "model", "data", "targets", "distance", "trainer")
_SPEC_KEYS = ("class_path", "init_args", "dict_kwargs")
_TARGET_OPTION = re.compile(r"--targets\.([^=]+?)\.(?:init_args\.)?([^\W\d]\w*)(?:=(.*))?", re.S)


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
    check_format(config.pop("format", FORMAT), FORMAT, str(path))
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


def merge_target_options(configs: list[Config], settings: list[str]) -> list[str]:
    """Make ``--targets.NAME.KEY VALUE`` change one key. jsonargparse would drop the others."""
    targets: Any = next((c["targets"] for c in reversed(configs) if "targets" in c), {})
    targets = deepcopy(targets) if isinstance(targets, dict) else {}
    merged, words = [], iter(settings)
    for word in words:
        if not (found := _TARGET_OPTION.fullmatch(word)):
            merged.append(word)
            continue
        name, key, text = found.groups()
        if text is None and (text := next(words, "--")).startswith("--"):
            raise InputError(f"{word} needs a value.")
        if not isinstance(target := targets.get(name), dict):
            target = targets[name] = {}
        place = target.setdefault("init_args", {}) if "class_path" in target else target
        place[key] = load_yaml(text, word)
        merged.append(as_option("targets", targets))
    return merged
