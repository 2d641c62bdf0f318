"""A study's settings from a preset, a file or a mapping, under those that replace some of them."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ptotransfer.errors import InputError, option
from ptotransfer.experiments.study.config import SEE_A_CONFIG, StudyConfig
from ptotransfer.resources import find_config, presets
from ptotransfer.yaml_files import load_yaml

_CLASS_PATH = re.compile(r"([^\W\d]\w*\.)*[A-Z]\w*")


def read_study(config: str | Path | Mapping[str, Any], changes: Mapping[str, Any]) -> StudyConfig:
    """The checked settings. A key of ``changes`` may reach inside another: ``training.epochs``."""
    settings = dict(config) if isinstance(config, Mapping) else _read_file(config)
    for key, value in changes.items():
        _set(settings, key.split("."), value, key)
    return StudyConfig.from_dict(settings)


def study_presets() -> str:
    """The names of the shipped studies."""
    return ", ".join(name for name in presets() if name.startswith("study/"))


def _read_file(name: str | Path) -> dict[str, Any]:
    path = find_config(name, "study")
    if path == presets().get(str(name)) and not str(name).startswith("study/"):
        raise InputError(
            f"The preset {name} is not a study.",
            argument="config",
            remedy=f"Choose from: {study_presets()}.",
        )
    settings = load_yaml(path.read_bytes(), str(path))
    if not isinstance(settings, dict):
        raise InputError(f"{path} holds no settings.", argument="config", remedy=SEE_A_CONFIG)
    if "sources" not in settings and settings.keys() & {"targets", "trainer"}:
        raise InputError(
            f"{path} is a config for fit. A study has sources and one target.",
            argument="config",
            remedy=SEE_A_CONFIG,
        )
    return {"name": path.stem} | settings


def _set(settings: Any, keys: list[str], value: object, name: str) -> None:
    if not isinstance(settings, dict):
        raise InputError(
            f"{option(name)} reaches inside a setting that has no keys.", argument=name
        )
    if "class_path" in settings and keys[0] not in ("class_path", "init_args"):
        keys = ["init_args", *keys]
    key, *rest = keys
    key = key if key in settings else key.replace("-", "_")
    if not rest:
        settings[key] = value
        return
    # A copy, since YAML's aliases can share one mapping among several keys.
    inner = settings.get(key)
    if isinstance(inner, str) and _CLASS_PATH.fullmatch(inner):  # a class, written the short way
        inner = {"class_path": inner}
    settings[key] = {} if inner is None else dict(inner) if isinstance(inner, dict) else inner
    _set(settings[key], rest, value, name)
