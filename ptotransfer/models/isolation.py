"""Using a run's data and model without leaving a trace on its training."""

import random
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import numpy as np
import torch
from torch import nn

_GENERATORS = (torch.Generator, np.random.Generator, np.random.RandomState, random.Random)
_SEARCH_DEPTH = 6  # a Subset, its dataset, a Compose, its list, a transform, its generator
_LONGEST_LIST = 64  # a longer one holds rows, not transforms


@contextmanager
def own_randomness(seed: int, device: torch.device) -> Iterator[None]:
    """Seed the global generators for the block, so every process draws alike, and restore them."""
    devices = [] if device.type == "cpu" else [device]
    with ExitStack() as stack:
        stack.enter_context(
            torch.random.fork_rng(devices, device_type=device.type if devices else "cuda")
        )
        stack.callback(random.setstate, random.getstate())
        stack.callback(np.random.set_state, np.random.get_state())  # noqa: NPY002
        torch.default_generator.manual_seed(seed)
        random.seed(seed)
        np.random.seed(seed)  # noqa: NPY002
        yield


@contextmanager
def generators_restored(*owners: object, depth: int = _SEARCH_DEPTH) -> Iterator[None]:
    """Rewind the random generators that ``owners`` hold, such as a dataset's for augmentation."""
    with ExitStack() as stack:
        for found in _generators(list(owners), depth):
            if isinstance(found, np.random.Generator):
                stack.callback(setattr, found.bit_generator, "state", found.bit_generator.state)
            elif isinstance(found, torch.Generator | np.random.RandomState):
                stack.callback(found.set_state, found.get_state())  # type: ignore[arg-type]
            elif type(found) is random.Random:  # SystemRandom has no state
                stack.callback(found.setstate, found.getstate())
        yield


@contextmanager
def evaluating(module: nn.Module) -> Iterator[None]:
    """Evaluate without gradients, then restore each submodule's mode, buffers and generators."""
    modes = {each: each.training for each in module.modules()}
    # Quantisation observers, for one, update their buffers in either mode.
    buffers = [(b, b.clone()) for b in module.buffers() if not nn.parameter.is_lazy(b)]
    try:
        for each in modes:  # not eval(), which adapters override to merge their weights
            each.training = False
        with torch.no_grad(), generators_restored(*modes, depth=1):
            yield
    finally:
        for each, training in modes.items():
            each.training = training
        for buffer, before in buffers:
            dense = buffer.layout == torch.strided
            if dense and buffer.shape == before.shape and not torch.equal(buffer, before):
                buffer.detach().copy_(before)


def _generators(level: list[object], depth: int) -> Iterator[object]:
    seen: set[int] = set()
    for _ in range(depth + 1):
        fresh = {id(each): each for each in level if id(each) not in seen}
        seen.update(fresh)
        yield from (each for each in fresh.values() if isinstance(each, _GENERATORS))
        level = [part for each in fresh.values() for part in _parts(each)]


def _parts(owner: object) -> list[object]:
    if isinstance(owner, dict | list | tuple):
        values = owner.values() if isinstance(owner, dict) else owner
        return list(values) if len(owner) <= _LONGEST_LIST else []
    if isinstance(owner, type | type(random)):
        return []
    return list(getattr(owner, "__dict__", {}).values())
