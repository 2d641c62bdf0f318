"""Starting and ending W&B in this process, so that offline means that nothing is contacted.

W&B fixes its settings when its service starts, so the mode is settled before that. The private
names of W&B that this takes are used here alone.
"""

import inspect
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import wandb
from wandb.sdk import wandb_setup

from ptotransfer.errors import InputError

_OFFLINE_MODES = ("offline", "dryrun", "disabled")


def offline_mode(asked: Sequence[str] = ()) -> str | None:
    """The offline mode that is ``asked`` for, or that ``WANDB_MODE`` or `wandb offline` has set.

    Any one of them is enough, whatever the others say. Reading them starts no service.
    """
    modes = [*asked, os.environ.get("WANDB_MODE"), wandb_setup.singleton().settings.mode]
    return next((mode for mode in modes if mode in _OFFLINE_MODES), None)


@contextmanager
def wandb_session(asked: Sequence[str] = (), run_name: str | None = None) -> Iterator[str]:
    """W&B for the length of the block, which gets its mode. A run left open is finished.

    Where there is no key it is offline too, instead of asking for one. A session with a run that
    the caller began earlier is left as it is.

    Args:
        asked: The modes that the caller's own settings ask for.
        run_name: The name of a run that is given no other.
    """
    if wandb.run is not None:
        yield wandb.run.settings.mode
        return
    status, before = 1, dict(os.environ)
    offline: dict[str, str] = {}
    try:
        mode = offline_mode(asked)
        if mode is None and not _has_key():
            mode = "offline"
        if mode is not None:
            wandb.teardown()
            # W&B's service would send its own error reports, even for an offline run.
            offline = {"WANDB_MODE": mode, "WANDB_ERROR_REPORTING": "false"}
            os.environ.update(offline)
        settings = wandb.setup().settings
        settings.run_name = settings.run_name or run_name
        yield mode or next(iter(asked), settings.mode)
        status = 0
    except wandb.Error as error:
        remedy = "To log offline, set WANDB_MODE=offline."
        raise InputError(f"W&B: {error}", remedy=remedy) from error
    finally:
        wandb.finish(status)
        wandb.teardown()
        for name in offline:
            os.environ.pop(name, None)
        os.environ.update({name: before[name] for name in offline if name in before})


def _has_key() -> bool:
    """Whether W&B has credentials, found without asking for them or contacting it."""
    if "prompt" in inspect.signature(wandb.login).parameters:
        return wandb.login(prompt=False, verify=False)
    return bool(wandb.api.api_key)  # older releases have only this, which newer ones deprecate
