"""How often a ranking's 95% intervals hold the score that they estimate.

Four sources stay fixed while the target is drawn again and again. The truth is a source's mean
score over those draws. The best source is kept if it comes first or is named as tied.
"""

from collections.abc import Callable

import numpy as np

import ptotransfer as pto
from benchmarks._cases import CASES, Draw
from benchmarks.harness import Row
from ptotransfer.datasets.inventory import generate_inventory, inventory_shift
from ptotransfer.ranking.bootstrap import resample
from ptotransfer.ranking.scores import score_sources

Task = tuple[pto.DecisionProblem, list[pto.Instances], Draw]


def newsvendor() -> Task:
    """Sources so alike that a small target often puts them in the wrong order."""
    case = CASES["Features shifted alone"]
    domain = case.world(np.random.default_rng(0))
    return case.problem, [domain(shift)(200) for shift in (0.1, 0.2, 0.3, 0.4)], domain(0.0)


def inventory() -> Task:
    """Most rows have no regret and a few have much: the hard case for a bootstrap."""
    rng = np.random.default_rng(0)

    def draw(rows: int, domain: int = 0) -> pto.Instances:
        seed = int(rng.integers(2**31))
        return pto.Instances(*generate_inventory(rows, inventory_shift(domain), seed=seed))

    return pto.Inventory(), [draw(200, domain) for domain in (1, 2, 3, 4)], draw


def coverage(task: Callable[[], Task], by: str, rows: int, draws: int) -> Row:
    """The share of intervals that hold the truth, and of draws that keep the best source."""
    problem, sources, draw = task()
    named = {str(i): source for i, source in enumerate(sources)}
    scored = [score_sources(named, draw(rows), problem, by=by) for _ in range(draws)]
    truth = np.mean([scores.values for scores in scored], axis=0)
    held, kept = [], []
    for scores in scored:
        order = scores.order
        spread = resample(scores.rows[order], scores.masses, 1000, seed=0)
        held.append((spread.low <= truth[order]) & (truth[order] <= spread.high))
        kept.append(truth.argmin() in order[spread.tied])
    work = f"{task.__name__.capitalize()}, {rows} target rows, {scored[0].by}"
    return Row(work, f"covers {np.mean(held):.0%}, keeps the best {np.mean(kept):.0%}")


def run(quick: bool) -> list[Row]:
    return [
        coverage(task, by, rows, draws=2 if quick else 200)
        for task in (newsvendor, inventory)
        for rows in (28, 100)
        for by in ("auto", "transported_regret", "distance")
    ]
