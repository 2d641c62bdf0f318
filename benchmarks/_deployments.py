"""Trained models with rows to watch them on: the real panels, the homes and the three tasks.

Every model is least squares, so that a case costs almost nothing to train. A newsvendor's model
adds the 0.8 quantile of its training errors.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch import Tensor

import ptotransfer as pto
from benchmarks import _panels
from ptotransfer.datasets import homes
from ptotransfer.datasets.topk import cubic_utility
from ptotransfer.distance.items import item_layout
from ptotransfer.problems.inventory import DONTI

NEWSVENDOR = pto.Newsvendor(underage=4, overage=1)
INVENTORY = pto.Inventory(**DONTI)
TASKS = ("Top-K", "inventory", "Warcraft")
_MOST_DOMAINS = 200


@dataclass(frozen=True)
class Deployment:
    """A model, rows that it was not trained on, and targets whose features alone are shifted."""

    problem: pto.DecisionProblem
    predict: Callable[[Tensor], Tensor]
    held_out: pto.Instances
    targets: list[pto.Instances]


def real_names(folder: Path | None) -> tuple[str, ...]:
    """The real data at hand: the bakery and the homes, and any panels in ``folder``."""
    bakery, *others = _panels.available(folder)
    return (bakery, "homes", *others)


@cache
def series(name: str, folder: Path | None, product: int | None = None) -> pd.DataFrame:
    """A panel with what a forecaster knows the day before: the calendar and recent demand.

    Demand is over its domain's mean, so that one model can serve every domain.
    """
    if name == "homes":
        table, season = _daily_homes(), 7
    else:
        panel = _panels.load(name, folder, product)
        table, season = panel.table, panel.season
    means = table.groupby("domain")["demand"].transform("mean")
    kept = table["domain"].isin(table["domain"][means > 0].unique()[:_MOST_DOMAINS])
    table = table[kept].assign(demand=table["demand"] / means)
    before = table.groupby("domain")["demand"].shift
    table = table.assign(
        recent=sum(before(lag) for lag in range(1, 8)) / 7,
        seasonal=sum(before(season * lag) for lag in range(1, 5)) / 4,
    )
    if season == 7:
        table = table.assign(weekend=(table["date"].dt.weekday >= 5).astype(float))
    return table.dropna().sort_values(["date", "domain"], ignore_index=True)


def instances(rows: pd.DataFrame, like: pd.DataFrame) -> pto.Instances:
    """Rows of `series`, with features standardised as those of ``like``."""
    features, usual = (each.drop(columns=_panels.KEYS).astype(float) for each in (rows, like))
    standard = (features - usual.mean()) / usual.std().replace(0, 1)
    return pto.Instances(standard, rows[["demand"]].to_numpy())


def least_squares(features: Tensor, labels: Tensor) -> Callable[[Tensor], Tensor]:
    """A ridge regression of labels ``(n, k)`` on features ``(n, d)``."""
    features, labels = features.double(), labels.double()
    center, mean = features.mean(dim=0), labels.mean(dim=0)
    design = features - center
    gram = design.T @ design + 1e-3 * torch.eye(design.shape[1])
    slopes = torch.linalg.solve(gram, design.T @ (labels - mean))
    return lambda rows: (rows.double() - center) @ slopes + mean


def ordering(train: pto.Instances) -> Callable[[Tensor], Tensor]:
    """A newsvendor's orders."""
    mean = least_squares(train.features, train.labels)
    margin = (train.labels - mean(train.features)).quantile(0.8)
    return lambda rows: (mean(rows) + margin).clamp(min=0)


def mean_regret(problem: pto.DecisionProblem, predict: Callable, rows: pto.Instances) -> float:
    return float(problem.regret(predict(rows.features), rows.labels.double()).mean())


def deployment(name: str, folder: Path | None, seed: int, rows: int, targets: int) -> Deployment:
    """One case with so many held-out ``rows``, and ``targets`` of that size."""
    random = np.random.default_rng([seed, len(name)])
    if name == "Top-K":
        return _topk(random, min(rows, 200), targets)
    if name == "Warcraft":
        rows = min(rows, 200)
        problem, pool = pto.ShortestPath(), _maps(seed // 100, 9 * rows)
    elif name == "inventory":
        data = pto.InventoryDataModule(shift_seed=seed, train_size=10 * rows, seed=seed)
        problem, pool = INVENTORY, data.instances("train")
    else:
        table = series(name, folder)
        problem, pool = NEWSVENDOR, instances(table, table)
    rows, order = min(rows, len(pool) // 6), random.permutation(len(pool))
    train, held_out, rest = (pool.take(part) for part in np.split(order, [rows, 2 * rows]))
    return Deployment(
        problem, trained(name, train), held_out, [*_tilts(rest, random, rows, targets)]
    )


def task_rows(name: str, seed: int, count: int) -> tuple[pto.DecisionProblem, pto.Instances]:
    """Generated rows of a task, in random order. A map's features are its tiles' colours."""
    random = np.random.default_rng(seed)
    if name == "Top-K":
        return pto.TopK(k=1), _topk_rows(random, count)
    if name == "inventory":
        data = pto.InventoryDataModule(shift_seed=seed, train_size=count, seed=seed)
        return INVENTORY, data.instances("train")
    maps = _maps(seed // 100, count).take(random.permutation(count))
    tiles = item_layout(maps.features.shape[1:], maps.labels.shape[1:]).describe(maps.features)
    return pto.ShortestPath(), pto.Instances(
        tiles[:, -3:].reshape(*maps.labels.shape, 3), maps.labels
    )


def trained(name: str, train: pto.Instances, degree: int = 1) -> Callable[[Tensor], Tensor]:
    """The model of a task or a panel. That of an item is a polynomial of this ``degree``."""
    if name == "inventory":
        chances = least_squares(_with_products(train.features), train.labels)
        return lambda rows: torch.nn.functional.normalize(
            chances(_with_products(rows)).clamp(min=1e-3), p=1
        )
    if name not in TASKS:
        return ordering(train)
    shape = train.labels.shape[1:]
    layout = item_layout(train.features.shape[1:], shape)

    def describe(rows: Tensor) -> Tensor:
        items = layout.describe(rows)
        return torch.cat([items**power for power in range(1, degree + 1)], dim=1)

    item = least_squares(describe(train.features), train.labels.reshape(-1, 1))
    lowest = 0.5 if name == "Warcraft" else -torch.inf
    return lambda rows: item(describe(rows)).reshape(-1, *shape).clamp(min=lowest)


def _tilts(
    pool: pto.Instances, random: np.random.Generator, rows: int, count: int
) -> Iterator[pto.Instances]:
    """Rows picked with odds that grow or fall along one feature, whatever their labels are."""
    features = pool.features.numpy()
    columns = features.mean(axis=(1, 2)) if features.ndim == 4 else features  # a map's colours
    for _ in range(count):
        column = columns[:, random.integers(columns.shape[1])]
        standard = ((column - column.mean()) / (column.std() or 1)).clip(-2, 2)
        keys = random.choice([-1.5, 1.5]) * standard + random.gumbel(size=len(pool))
        yield pool.take(np.sort(np.argsort(-keys)[:rows]))


def _topk(random: np.random.Generator, rows: int, targets: int) -> Deployment:
    shapes = [(1, 1), (1, 1), *random.uniform(0.8, 2.0, (targets, 2))]
    train, held_out, *shifted = (_topk_rows(random, rows, *shape) for shape in shapes)
    return Deployment(pto.TopK(k=1), trained("Top-K", train), held_out, shifted)


def _topk_rows(
    random: np.random.Generator, rows: int, low: float = 1, high: float = 1
) -> pto.Instances:
    items = np.sort(2 * random.beta(low, high, (rows, 50)) - 1)
    utility = cubic_utility(items, 0.65) + random.normal(0, 0.5, items.shape)
    return pto.Instances(items[..., None], utility)


@cache
def _maps(seed: int, count: int) -> pto.Instances:
    return pto.WarcraftDataModule(train_size=count, seed=seed).instances("train")


def _with_products(features: Tensor) -> Tensor:
    return torch.cat([features, (features[:, None] * features[..., None]).flatten(1)], dim=1)


def _daily_homes() -> pd.DataFrame:
    hours = homes.homes_table()
    hours = hours[~hours["home"].isin(homes.FAULTY_HOMES)].astype({"home": str})
    days = hours.groupby(["home", "date"], as_index=False).agg(
        demand=("load", "sum"), **{key: (key, "mean") for key in ("temperature", "sunshine")}
    )
    return days.rename(columns={"home": "domain"})
