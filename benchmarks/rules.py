"""The ranking rules on generated cases unlike the paper's, judged by really trained models.

Each case has 12 sources of 300 rows, a target of 30 and a test set of 1,000. A strategy's figure
is its test regret over that of the best single source in hindsight.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from scipy.stats import spearmanr

import ptotransfer as pto
from benchmarks._cases import CASES, Case
from benchmarks.harness import Row
from ptotransfer.models.losses import make_loss
from ptotransfer.ranking.scores import score_sources

SOURCES, SOURCE_ROWS, TARGET_ROWS, TEST_ROWS = 12, 300, 30, 1000
STEPS, BATCH = 250, 100


@dataclass(frozen=True)
class Trial:
    """One draw of a case, with the regrets of the models trained on it."""

    sources: dict[str, pto.Instances]
    target: pto.Instances
    tested: np.ndarray
    validated: np.ndarray
    pooled: float
    alone: float


def train(case: Case, data: pto.Instances, steps: int) -> torch.nn.Module:
    """The case's model after Adam on its decision-focused loss, under a falling rate."""
    model, loss = case.model(), make_loss(case.loss, case.problem)
    with torch.no_grad():
        model.head.bias.fill_(data.labels.mean())
    optimizer = torch.optim.Adam(model.parameters(), lr=0.05, fused=True)
    for step in range(steps):
        rows = torch.randperm(len(data))[:BATCH]
        optimizer.param_groups[0]["lr"] = 0.05 * (1 - step / steps)
        optimizer.zero_grad()
        loss(model(data.features[rows]), data.labels[rows]).mean().backward()
        optimizer.step()
    return model.requires_grad_(False)


def trial(case: Case, seed: int, steps: int = STEPS) -> Trial:
    """Draw the domains, and train on each source, on all of them, and on the target."""
    torch.manual_seed(seed)
    rng = np.random.default_rng(seed)
    domain = case.world(rng)
    draw = domain(0.0)
    target, test = draw(TARGET_ROWS), draw(TEST_ROWS)
    sources = [domain(shift)(SOURCE_ROWS) for shift in rng.uniform(0.1, 1, SOURCES)]
    models = [train(case, source, steps) for source in sources]

    def regret(model: torch.nn.Module, data: pto.Instances) -> float:
        return float(case.problem.regret(model(data.features), data.labels).mean())

    return Trial(
        sources={f"source {i}": source for i, source in enumerate(sources)},
        target=target,
        tested=np.array([regret(model, test) for model in models]),
        validated=np.array([regret(model, target) for model in models]),
        pooled=regret(train(case, pto.Instances.concat(sources), 2 * steps), test),
        alone=regret(train(case, target, steps), test),
    )


def figures(case: Case, drawn: Trial) -> Iterator[tuple[str, float, float]]:
    """Each strategy's name, regret ratio and, if it orders the sources, Spearman correlation."""

    def scores(**options: object) -> np.ndarray:
        return score_sources(drawn.sources, drawn.target, case.problem, **options).values

    calibrated = pto.calibrate_weights(drawn.sources, case.problem).weights
    orders = {
        "default rule": scores(),
        "transported regret": scores(by="transported_regret"),
        "distance": scores(by="distance"),
        "distance, calibrated": scores(by="distance", weights=calibrated),
        "features and labels only": scores(by="distance", weights=(0.5, 0.5, 0)),
        "MMD": scores(by="mmd"),
        "train on each, then validate": drawn.validated,
    }
    best = drawn.tested.min()
    for name, values in orders.items():
        yield name, drawn.tested[values.argmin()] / best, spearmanr(values, drawn.tested).statistic
    yield "a random source", drawn.tested.mean() / best, np.nan
    yield "all sources pooled", drawn.pooled / best, np.nan
    yield "the target alone", drawn.alone / best, np.nan


def summary(name: str, trials: Sequence[Trial]) -> list[Row]:
    """A row for each strategy: its means over the trials."""
    results = [list(figures(CASES[name], drawn)) for drawn in trials]
    rows = []
    for same in zip(*results, strict=True):
        ratio, spearman = np.mean([figure[1:] for figure in same], axis=0)
        order = "" if np.isnan(spearman) else f"Spearman {spearman:.2f}"
        rows.append(Row(f"{name}: {same[0][0]}", order, ratio=f"{ratio:.2f}× the best source"))
    return rows


def run(quick: bool) -> list[Row]:
    seeds, steps = ([0], 10) if quick else (range(10), STEPS)
    return [
        row
        for name, case in CASES.items()
        for row in summary(name, [trial(case, seed, steps) for seed in seeds])
    ]
