"""Joining Ray, or starting it on loopback alone. Only this file uses Ray's private names."""

import logging
import os
from contextlib import ExitStack
from importlib import import_module
from types import ModuleType

from ptotransfer.errors import InputError

_QUIET = {"logging_level": logging.ERROR, "log_to_driver": False}  # stdout is for results
_ENVIRONMENT = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0"}


def connect(ray: ModuleType, address: str | None) -> None:
    """Join the cluster at ``address``, or start a private Ray in this process if there is none."""
    if address is None:
        _start_on_loopback(ray)
        return
    try:
        ray.init(address, **_QUIET)
    except (ConnectionError, ValueError) as error:
        raise InputError(
            f"Cannot reach Ray at {address!r}: {error}", argument="ray_address"
        ) from error


def private_settings() -> list[tuple[object, str, object]]:
    """What is replaced while Ray starts: each owner, its attribute and the new value.

    Ray has no options for these. Left alone it listens on the machine's outward address, and its
    API server asks cloud metadata services where it runs, even with usage statistics off.
    """
    return [
        (import_module("ray._private.ray_constants"), "ENABLE_RAY_CLUSTER", False),
        (import_module("ray._private.node").Node, "start_api_server", lambda *_, **__: None),
    ]


def _start_on_loopback(ray: ModuleType) -> None:
    with ExitStack() as restore:
        for name, text in _ENVIRONMENT.items():
            if name in os.environ:
                restore.callback(os.environ.__setitem__, name, os.environ[name])
            else:
                restore.callback(os.environ.pop, name, None)
            os.environ[name] = text
        for owner, name, value in private_settings():
            restore.callback(setattr, owner, name, getattr(owner, name))
            setattr(owner, name, value)
        ray.init("local", include_dashboard=False, **_QUIET)
