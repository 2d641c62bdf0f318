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


def key_prefix(logger: Any) -> str:
    """What a ``WandbLogger`` puts before every key."""
    return str(logger._prefix and logger._prefix + logger.LOGGER_JOIN_CHAR)


def uploads_checkpoints(logger: Any) -> bool:
    """Whether a ``WandbLogger`` was given ``log_model``."""
    return bool(logger._log_model)


def logging_step(trainer: Any) -> int:
    """The step at which Lightning logs, which counts batches where ``global_step`` counts more."""
    return int(trainer.fit_loop.epoch_loop._batches_that_stepped)


def set_hyperparameters(module: Any, arguments: dict[str, Any]) -> None:
    """Set a module's ``hparams``, to be logged, to plain data.

    ``save_hyperparameters`` would copy live objects, and take LightningCLI's arguments instead.
    """
    module._hparams_initial = module._to_hparams_dict(arguments)
    module._set_hparams(arguments)
    module._log_hyperparams = True


def trains_a_copy(strategy: Any) -> bool:
    """Whether a strategy spawns or forks, and hands back only the weights that a module had."""
    return getattr(strategy, "_start_method", "popen") != "popen"


def unwrapped_sampler(sampler: Any) -> Any:
    """The user's own sampler, from inside any wrapper that shares it among processes."""
    wrapped = type(sampler).__name__ == "DistributedSamplerWrapper"  # under either package name
    return sampler.dataset._sampler if wrapped else sampler
