"""Offline W&B runs, read back from disk."""

import json
import struct
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

import pytest
import wandb
from google.protobuf.json_format import MessageToDict
from wandb.proto.wandb_internal_pb2 import Record

_BLOCK, _HEADER = 32768, 7


@contextmanager
def offline(folder):
    """Keep everything that W&B writes under ``folder``, and end its process afterwards."""
    with pytest.MonkeyPatch.context() as patch:
        for name in ("DIR", "DATA_DIR", "CACHE_DIR", "CONFIG_DIR"):
            patch.setenv(f"WANDB_{name}", str(folder))
        patch.setenv("WANDB_SILENT", "true")
        wandb.teardown()
        try:
            yield
        finally:
            wandb.finish()
            wandb.teardown()


def _entries(data):
    """The entries of a LevelDB log, which may be cut into pieces at the ends of its blocks."""
    at, pieces = _HEADER, b""
    while at + _HEADER <= len(data):
        if (left := -at % _BLOCK) and left < _HEADER:
            at += left
            continue
        _, length, kind = struct.unpack_from("<IHB", data, at)
        pieces += data[at + _HEADER : (at := at + _HEADER + length)]
        if kind in (1, 4):  # whole, or the last piece
            yield pieces
            pieces = b""


def _values(items):
    """Logged items by their dotted keys."""

    def flat(key, value):
        if not isinstance(value, dict):
            return {key: value}
        return {
            k: v for name, each in value.items() for k, v in flat(f"{key}.{name}", each).items()
        }

    named = (
        (item.get("key") or ".".join(item["nested_key"]), item["value_json"]) for item in items
    )
    return {k: v for key, text in named for k, v in flat(key, json.loads(text)).items()}


class OfflineRun:
    """The one finished run under ``folder``."""

    def __init__(self, folder):
        (self.path,) = Path(folder).rglob("offline-run-*/*.wandb")

    @cached_property
    def _records(self):
        return [Record.FromString(entry) for entry in _entries(self.path.read_bytes())]

    def records(self, kind):
        found = (getattr(record, kind) for record in self._records if record.HasField(kind))
        return [MessageToDict(each, preserving_proto_field_name=True) for each in found]

    @property
    def history(self):
        return [_values(record.get("item", [])) for record in self.records("history")]

    @property
    def keys(self):
        """Every logged key. A table or picture is stored as KEY._type and other fields."""
        return {key.removesuffix("._type") for row in self.history for key in row}

    @property
    def summary(self):
        updates = (_values(record.get("update", [])) for record in self.records("summary"))
        found = {key: value for update in updates for key, value in update.items()}
        for key, value in list(found.items()):
            name, _, statistic = key.rpartition(".")
            if statistic in ("min", "max", "last"):
                found.setdefault(name, {})[statistic] = value
        return found

    def curve(self, key):
        return [(row["trainer/global_step"], row[key]) for row in self.history if key in row]

    def table(self, key):
        stored = json.loads(self.file(self.summary[f"{key}.path"]).read_text())
        return [dict(zip(stored["columns"], row, strict=True)) for row in stored["data"]]

    def file(self, name):
        return self.path.parent / "files" / name

    def artifact(self, kind):
        """The one file of the one artifact of this type."""
        (found,) = (each for each in self.records("artifact") if each["type"] == kind)
        (entry,) = found["manifest"]["contents"]
        return Path(entry["local_path"])
