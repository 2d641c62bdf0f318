"""A folder of finished jobs' results."""

import json
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from ptotransfer.errors import InputError
from ptotransfer.files import atomic_path, check_format, write_json
from ptotransfer.jobs.job import FORMAT, Job, digest, flatten, unflatten

MARKER = "store.json"


class DamagedResultError(InputError):
    """A stored result is not what was written."""


class Store:
    """Results by key, one file each: ``FOLDER/KIND/KEY.safetensors``.

    A file appears whole or not at all, and carries a checksum. Nothing is unpickled, and nothing
    is ever changed in place, so any number of processes may share the folder without a lock.
    """

    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder)
        marker = self.folder / MARKER
        if marker.exists():
            check_format(_format(marker), FORMAT, str(marker))
        else:
            write_json(marker, {"format": FORMAT})

    def path(self, job: Job) -> Path:
        """Where the job's result is, or will be."""
        return self.folder / job.kind / f"{job.key}.safetensors"

    def __contains__(self, job: Job) -> bool:
        return self.path(job).exists()

    def save(self, job: Job, result: Any) -> None:
        """Keep a job's result."""
        text, arrays = flatten(result)
        metadata = {"job": job.name, "result": text, "sha256": digest([job.key, text, arrays])}
        with atomic_path(self.path(job)) as partial:
            partial.write_bytes(save(arrays, metadata))

    def load(self, job: Job) -> Any:
        """The job's result, exactly as it was saved."""
        path = self.path(job)
        try:
            with safe_open(path, "np") as file:
                metadata = file.metadata() or {}
                arrays = {name: file.get_tensor(name) for name in file.offset_keys()}
            if metadata["sha256"] == digest([job.key, metadata["result"], arrays]):
                return unflatten(metadata["result"], arrays)
        except (SafetensorError, KeyError, TypeError):
            pass
        raise DamagedResultError(f"The stored result of {job.name} is damaged ({path}).")


def _format(marker: Path) -> object:
    try:
        return json.loads(marker.read_bytes())["format"]
    except (ValueError, KeyError, TypeError):
        return None
