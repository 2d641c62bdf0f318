"""From the settings `data`, `sources` and `targets` to data modules."""

from collections.abc import Iterator, Mapping
from typing import Any

from jsonargparse import Namespace
from lightning.pytorch import LightningDataModule

from ptotransfer.cli.lightning.messages import Parser, config_errors
from ptotransfer.errors import InputError, naming
from ptotransfer.training.data.base import SplitDataModule
from ptotransfer.training.data.transfer import TransferDataModule

MOST_DATASETS = 1000
"""How many sources a config may have, and how many targets."""


def data_specs(config: Any) -> dict[str, Any]:
    """The checked settings of ``data``, and of each ``sources.NAME`` and ``targets.NAME``.

    A source or a target starts from the settings of ``data``, unless it names a class of its own.
    """
    parser = _parser()
    own = parser.parse_object({"data": config.data.clone()}).data
    specs = {"data": own}
    for section in ("sources", "targets"):
        for name, given in _entries(config[section], section, own.get("init_args", {})):
            if (key := f"{section}.{name}") in specs:
                raise InputError(f"{key} is named twice.", remedy="Give each a name of its own.")
            base = None if "class_path" in given else Namespace(data=own.clone())
            with config_errors(root=key):
                specs[key] = parser.parse_object({"data": given} if given else {}, base).data
    return specs


def build_datasets(
    specs: Mapping[str, Any], checkpoint: Mapping[str, Any]
) -> dict[str, LightningDataModule]:
    """The data modules. A table is encoded as it was when the checkpoint's weights were learnt."""
    parser, built = _parser(), {}
    transfer = checkpoint.get(TransferDataModule.__qualname__, {})
    for key, spec in specs.items():
        with naming(key), config_errors():
            built[key] = data = parser.instantiate(Namespace(data=spec)).data
            state = checkpoint.get(type(data).__qualname__)
            if not isinstance(data, TransferDataModule):
                state = state or transfer.get("target")
            if isinstance(data, SplitDataModule) and state:
                data.load_state_dict(state)
    return built


def section_of(datasets: Mapping[str, Any], section: str) -> dict[str, Any]:
    """The sources or the targets among ``datasets``, by their own names."""
    named = ((key.partition("."), data) for key, data in datasets.items())
    return {name: data for (part, _, name), data in named if part == section}


def _parser() -> Parser:
    parser = Parser(exit_on_error=False)
    parser.add_subclass_arguments(LightningDataModule, "data", fail_untyped=False)
    return parser


def _entries(
    entries: Mapping[str, Any], section: str, own: Mapping[str, Any]
) -> list[tuple[str, dict[str, Any]]]:
    """Names and settings, with an entry that has ``each`` repeated for each of its values."""
    found = []
    for name, given in entries.items():
        with naming(f"{section}.{name}"):
            for entry in _repeated(name, dict(given or {}), own):
                found.append(entry)
                if len(found) > MOST_DATASETS:
                    raise InputError(f"A config takes at most {MOST_DATASETS:,} {section}.")
    return found


def _repeated(
    name: str, given: dict[str, Any], own: Mapping[str, Any]
) -> Iterator[tuple[str, dict[str, Any]]]:
    """The value that ``data`` has itself is left out, so that a target is not its own source."""
    if "each" not in given:
        yield name, given
        return
    each = given.pop("each")
    key, values = next(iter(each.items())) if isinstance(each, dict) and each else ("", None)
    if not isinstance(values, list) or len(each) > 1:
        raise InputError("each takes one setting and a list, as in each: {store: [2, 3, 4]}.")
    taken = own.get(key)
    taken = set(map(str, taken if isinstance(taken, list) else [taken]))
    for value in values:
        if "class_path" in given:
            arguments = {**given.get("init_args", {}), key: value}
            yield f"{name}_{value}", {**given, "init_args": arguments}
        elif str(value) not in taken:
            yield f"{name}_{value}", {**given, key: value}
