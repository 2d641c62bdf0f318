"""The cases of the `fine_tuning` benchmark: sources, a target with few rows, and a network.

Each task is a function from a case's number to the case. Negative numbers give other seeds, stores
and homes, on which the defaults were chosen.

A generated target has ten sources whose shift is its own plus Gaussian noise of ten sizes, so some
are near and some far. With none near, there is nothing to transfer: `unrelated_case` is that test.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np
import torch

import ptotransfer as pto
from ptotransfer.datasets import bakery, homes
from ptotransfer.datasets.inventory import inventory_shift
from ptotransfer.datasets.sampling import random_stream
from ptotransfer.datasets.topk import TARGET_GAMMA
from ptotransfer.datasets.warcraft.terrain import terrain_costs
from ptotransfer.models.isolation import own_randomness
from ptotransfer.training.data.base import SplitDataModule

DONTI = {"c0": 10, "q0": 2, "cb": 30, "qb": 14, "ch": 10, "qh": 2}
HEAVIEST_HOURS = 4
MILESTONES = (0.6,)


@dataclass(frozen=True)
class Case:
    """One target, which can be had with any number of rows.

    Attributes:
        sources: Data modules by name.
        target: From a number of rows, the target. `TransferDataModule` holds out a quarter of them.
        module: Builds the untrained network, the same each time.
        epochs: Of every method.
        good: The sources that are known not to conflict with the target, if that is known.
    """

    sources: dict[str, SplitDataModule]
    target: Callable[[int], SplitDataModule]
    module: Callable[[], pto.DecisionFocusedModule]
    epochs: int = 24
    good: tuple[str, ...] = ()


def bakery_case(number: int) -> Case:
    """A store with its last days before the cut. Every other store is a source, with a year."""
    product, cut = (101, bakery.CUTS[0]) if number < 0 else (109 + number % 2, bakery.CUTS[1])
    stores = list(_stores(product, cut).items())
    targets, sources = stores[number >= 0 :: 2], stores[number < 0 :: 2]
    store, _ = targets[number % len(targets)]
    target = partial(pto.BakeryDataModule, store=store, product=product, cut=cut, val_size=0)
    return Case(
        {str(other): data for other, data in sources},
        lambda rows: target(train_size=rows, batch_size=52),
        partial(pto.NewsvendorModule, pto.Newsvendor(4, 1), hidden=[32], seed=_seed(number)),
    )


def homes_case(number: int) -> Case:
    """A home with its last days before the first of a month, and 150 of each other sound home."""
    sound = [home for home in homes.HOMES if home not in homes.FAULTY_HOMES]
    candidates = sound[::3] if number < 0 else [home for home in sound if home not in sound[::3]]
    home, cut = candidates[number % len(candidates)], f"2017-0{1 + number % 5}-01"
    days = partial(pto.HomesDataModule, cut=cut, val_size=0, batch_size=30)

    def module() -> pto.DecisionFocusedModule:
        with own_randomness(_seed(number), torch.device("cpu")):
            predictor = pto.MLP(6, homes.HOURS, hidden=[32])
        problem = pto.TopK(HEAVIEST_HOURS)
        return pto.DecisionFocusedModule(predictor, problem, "mse", milestones=MILESTONES)

    sources = {str(other): days(home=other, train_size=150) for other in sound if other != home}
    return Case(sources, lambda rows: days(home=home, train_size=rows), module)


def topk_case(number: int) -> Case:
    """The paper's target, with 20 noisy items of five features, and sources around its γ."""
    return _topk(_seed(number), (TARGET_GAMMA + _offsets(number, ())).tolist())


def conflict_case(number: int) -> Case:
    """Top-K with two sources near the target, and eight that favour other items."""
    good, opposed = [0.55, 0.6], [1.3, 1.4, 1.5, 1.6, 1.7, 1.8, 1.9, 2.0]
    return replace(_topk(_seed(number), opposed + good), good=("9", "10"))


def inventory_case(number: int) -> Case:
    """A drawn domain under Donti's costs, and sources around its Θ."""
    theta = inventory_shift(_seed(number)).theta
    return _inventory(_seed(number), (theta + _offsets(number, theta.shape)).tolist())


def unrelated_case(number: int) -> Case:
    """The inventory task as the paper draws it: each source's Θ has nothing of the target's."""
    return _inventory(_seed(number), [None] * 10)


def warcraft_case(number: int) -> Case:
    """Generated maps of 6 × 6 cells with redrawn costs, and sources around their logarithms."""
    seed = _seed(number)
    costs = terrain_costs(costs=None, shift_seed=seed) * np.exp(_offsets(number, (5,)))
    maps = partial(pto.WarcraftDataModule, grid_size=6, val_size=0, train_size=50, batch_size=10)
    settings = {"network": "cnn", "loss": "mse", "milestones": MILESTONES, "seed": seed}
    return Case(
        {str(i): maps(costs=each, seed=seed + i) for i, each in enumerate(costs.tolist(), 1)},
        lambda rows: maps(shift_seed=seed, seed=seed, train_size=rows, test_size=200),
        partial(pto.WarcraftModule, **settings),
    )


def _offsets(number: int, shape: tuple[int, ...]) -> np.ndarray:
    """Ten draws of Gaussian noise, with deviations from 0.1 to 1."""
    noise = random_stream(_seed(number), "related sources").standard_normal((*shape, 10))
    return np.moveaxis(noise * np.linspace(0.1, 1, 10), -1, 0)


def _topk(seed: int, gammas: list[float]) -> Case:
    items = partial(pto.TopKDataModule, items=20, features=5, noise=0.5, val_size=0, batch_size=13)
    settings = {"hidden": [32], "starts": 1, "loss": "mse", "milestones": MILESTONES}
    return Case(
        {str(i): items(gamma=g, train_size=78, seed=seed + i) for i, g in enumerate(gammas, 1)},
        lambda rows: items(train_size=rows, test_size=500, seed=seed),
        partial(pto.TopKModule, features=5, seed=seed, **settings),
    )


def _inventory(seed: int, thetas: list[list[list[float]] | None]) -> Case:
    days = partial(pto.InventoryDataModule, val_size=0, batch_size=40)
    settings = {"loss": "mse", "mse_weight": 0, "learning_rate": 0.05, "milestones": MILESTONES}
    return Case(
        {
            str(i): days(shift_seed=seed + i, theta=t, seed=seed + i)
            for i, t in enumerate(thetas, 1)
        },
        lambda rows: days(shift_seed=seed, seed=seed, train_size=rows, test_size=500),
        partial(pto.InventoryModule, pto.Inventory(**DONTI), seed=seed, **settings),
    )


def _seed(number: int) -> int:
    return 100 * (abs(number) + (1000 if number < 0 else 0))


@cache
def _stores(product: int, cut: str) -> dict[int, SplitDataModule]:
    year = {"product": product, "cut": cut, "train_size": bakery.SOURCE_DAYS, "val_size": 0}
    return {s: pto.BakeryDataModule(store=s, **year) for s in bakery.protocol_stores(product, cut)}
