"""How often a ranking's 95% intervals hold the score that they estimate.

Four sources stay fixed while the target is drawn again and again. The truth is a source's mean
score over those draws. The best source is kept if it comes first or is named as tied. The
intervals were developed on other seeds, from 101 up, of the newsvendor and inventory tasks.
"""

from collections.abc import Callable

import numpy as np

import ptotransfer as pto
from benchmarks._cases import CASES, Draw
from benchmarks.harness import Row
from ptotransfer.datasets.inventory import generate_inventory, inventory_shift
from ptotransfer.datasets.topk import generate_topk
from ptotransfer.datasets.warcraft.generator import generate_maps
from ptotransfer.datasets.warcraft.terrain import terrain_costs
from ptotransfer.ranking.bootstrap import resample_scores
from ptotransfer.ranking.scores import SourceScorer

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


def topk() -> Task:
    """The paper's cubic utilities, with noise, which the default rule matches item by item."""
    seeds = iter(range(2**31))

    def draw(rows: int, gamma: float = 0.65) -> pto.Instances:
        x, y = generate_topk(rows, gamma=gamma, noise=0.2, seed=next(seeds))
        return pto.Instances(x.reshape(*y.shape, -1), y)

    return pto.TopK(k=1), [draw(50, gamma) for gamma in (0.2, 0.5, 0.9, 1.2)], draw


def paths() -> Task:
    """Generated Warcraft maps, on which each source puts costs of its own."""
    seeds = iter(range(2**31))

    def draw(rows: int, costs: np.ndarray | None = None) -> pto.Instances:
        images, terrain = generate_maps(rows, seed=next(seeds))
        return pto.Instances(images, (terrain_costs() if costs is None else costs)[terrain])

    return pto.ShortestPath(), [draw(50, terrain_costs(shift_seed=i)) for i in range(4)], draw


def bakery() -> Task:
    """Real stores at the target's level. Its days are drawn at random, and not in a run."""
    sales, rng = pto.bakery_table().query("product == 101"), np.random.default_rng(0)

    def store(number: int) -> pto.Instances:
        rows = sales[sales["store"] == number]
        weekday = np.eye(7)[rows["date"].dt.day_of_week]
        features = np.column_stack([weekday, rows["is_holiday"], rows["temperature"] / 10])
        return pto.Instances(features, (rows["demand"] / rows["demand"].mean()).to_numpy()[:, None])

    target, sources = store(17), [store(number).sample(200) for number in (2, 3, 33, 38)]
    return pto.Newsvendor(4, 1), sources, lambda n: target.take(rng.integers(len(target), size=n))


ALL_RULES = ("auto", "transported_regret", "distance", "mmd")
TASKS = {
    newsvendor: ALL_RULES,
    inventory: ALL_RULES,
    topk: ("auto",),
    paths: ("auto",),
    bakery: ("auto",),
}


def coverage(task: Callable[[], Task], by: str, rows: int, draws: int) -> Row:
    """The share of intervals that hold the truth, and of draws that keep the best source."""
    problem, sources, draw = task()
    scorer = SourceScorer({str(i): source for i, source in enumerate(sources)}, problem, by=by)
    scored = [scorer.score(draw(rows)) for _ in range(draws)]
    truth = np.mean([scores.values for scores in scored], axis=0)
    held, kept = [], []
    for scores in scored:
        order = scores.order
        spread = resample_scores(scores, order, 1000, seed=0)
        held.append((spread.low <= truth[order]) & (truth[order] <= spread.high))
        kept.append(truth.argmin() in order[spread.tied])
    work = f"{task.__name__.capitalize()}, {rows} target rows, {scored[0].by}"
    return Row(work, f"covers {np.mean(held):.0%}, keeps the best {np.mean(kept):.0%}")


def run(quick: bool) -> list[Row]:
    return [
        coverage(task, by, rows, draws=2 if quick else 200)
        for task, rules in TASKS.items()
        for rows in ((28,) if quick or task in (topk, paths) else (28, 100))
        for by in rules
    ]
