"""Lightning as a part of a larger program: without its chatter, and without its exits."""

import logging
import signal
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

# Once both of Lightning's package names are imported, either may speak for the other.
_LOGGERS = ("lightning.pytorch", "lightning.fabric", "pytorch_lightning", "lightning_fabric")
_NOT_FOR_USERS = (
    r".*does not have many workers",
    r".*smaller than the logging interval",
    r".*LeafSpec",
    r"Checkpoint directory .* exists and is not empty",
    r"GPU available but not used",
    r"Total length of `list` across ranks is zero",
    r"Found \d+ module\(s\) in eval mode",
    r"You are trying to `self.log\(\)` but `Trainer\(barebones",
)


@contextmanager
def quiet() -> Iterator[None]:
    """Drop Lightning's banners and tips, and its advice on loaders of rows that are in memory."""
    loggers = [logging.getLogger(name) for name in _LOGGERS]
    levels = [logger.level for logger in loggers]
    with warnings.catch_warnings():
        for pattern in _NOT_FOR_USERS:
            warnings.filterwarnings("ignore", pattern)
        try:
            for logger in loggers:
                logger.setLevel(logging.WARNING)
            yield
        finally:
            for logger, level in zip(loggers, levels, strict=True):
                logger.setLevel(level)


@contextmanager
def interruptible() -> Iterator[None]:
    """Let Ctrl-C in a trainer raise `KeyboardInterrupt`, where Lightning would end the program."""
    on_interrupt = signal.getsignal(signal.SIGINT)
    try:
        yield
    except SystemExit as stop:
        if not isinstance(stop.__context__, KeyboardInterrupt):
            raise
        signal.signal(signal.SIGINT, on_interrupt)  # Lightning leaves it ignored
        raise KeyboardInterrupt from None
