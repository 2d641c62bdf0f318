"""The private names of Lightning that we rely on. A test fails when one of them moves."""

from typing import Any


def wandb_modes(logger: Any) -> list[str]:
    """Every mode that a ``WandbLogger`` was given: by ``offline``, ``mode`` or ``settings``."""
    settings = logger._wandb_init.get("settings")
    inner = settings.get("mode") if isinstance(settings, dict) else getattr(settings, "mode", None)
    offline = "dryrun" if logger._offline else None  # the name that the logger itself will set
    return [mode for mode in (offline, logger._wandb_init.get("mode"), inner) if mode]


def set_wandb_mode(logger: Any, mode: str) -> None:
    """Make a ``WandbLogger`` that has not started its run start it in ``mode``."""
    logger._wandb_init["mode"] = mode
    logger._wandb_init.pop("anonymous", None)  # always passed, and W&B warns that it is obsolete
