"""The sampled estimate against exact answers: its bias, and how often its interval holds them."""

from collections.abc import Iterator

import numpy as np

import ptotransfer as pto
from benchmarks._distances import gaussian
from benchmarks.harness import Row
from ptotransfer.datasets.topk import generate_topk
from ptotransfer.distance.ground import GroundCost
from ptotransfer.distance.target import PreparedTarget


def run(quick: bool) -> list[Row]:
    n, sizes, trials = (200, [50], 3) if quick else (3000, [100, 400], 100)
    return [
        row
        for name, source, target in _cases(n)
        for row in measure(name, source, target, sizes, range(trials))
    ]


def measure(
    name: str, source: pto.Instances, target: pto.Instances, sizes: list[int], seeds: range
) -> Iterator[Row]:
    comparison = PreparedTarget(target, GroundCost(pto.TopK()))
    side = comparison.prepare(source)
    exact = comparison.distance(side).value
    for size in sizes:
        results = []
        for comparison.seed in seeds:
            found = comparison.distance(side, max_instances=size)
            results.append((found.value, *found.interval))
        values, lows, highs = np.array(results).T
        held = ((lows <= exact) & (exact <= highs)).sum()
        yield Row(
            f"Estimate from {size} rows: {name}",
            f"mean {values.mean():.3f}, mean interval {lows.mean():.3f} to {highs.mean():.3f}",
            f"{exact:.3f} (exact)",
            f"bias {values.mean() / exact - 1:+.0%}, held in {held} of {len(seeds)}",
        )


def _cases(n: int, seed: int = 0) -> Iterator[tuple[str, pto.Instances, pto.Instances]]:
    def data(shift: float, offset: int, width: int = 20, rows: int = n) -> pto.Instances:
        return pto.Instances(*gaussian(rows, shift, seed + offset, width))

    yield "20 features, shifted", data(0.5, 1), data(0, 0)
    yield "20 features, no shift", data(0, 1), data(0, 0)
    yield "2 features, shifted", data(1, 1, 2), data(0, 0, 2)
    yield "2 features, no shift", data(0, 1, 2), data(0, 0, 2)
    yield (
        "Top-K, γ 0 against 0.65",
        *(
            pto.Instances(*generate_topk(n, gamma=gamma, seed=seed + k))
            for k, gamma in enumerate((0.0, 0.65))
        ),
    )
    yield "a 28-row target", data(0.5, 1), data(0, 0, rows=28)
    yield "a set against 90% of itself", data(0, 0), data(0, 0).take(slice(n * 9 // 10))
    random, (features, labels) = np.random.default_rng(seed), gaussian(n, 1, seed + 1, 2)
    yield (
        "uneven masses",
        pto.Instances(features, labels, masses=random.exponential(size=n)),
        data(0, 0, 2),
    )
    features[: max(1, n // 500)] += 1000
    yield "1 row in 500 is a far outlier", pto.Instances(features, labels), data(0, 0, 2)
