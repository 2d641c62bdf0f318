"""Whether the distance foretells Warcraft regret once every source includes the target's maps.

The regrets are those of ``study/warcraft``'s models, trained on each source's own maps.
They come from ``studies/store``, and are trained into it unless that study has been run here.
"""

import tempfile
from dataclasses import replace

import numpy as np

import ptotransfer as pto
from benchmarks.harness import Row
from ptotransfer.cli.study import settings_in
from ptotransfer.experiments.study.domains import load_source, load_target
from ptotransfer.experiments.study.plan import run_study
from ptotransfer.experiments.study.reading import read_study
from ptotransfer.experiments.study.tables import SeedResults
from ptotransfer.jobs.store import Store
from ptotransfer.statistics import correlation

WEIGHTS = [(0.75, 0, 0.25), (0.9, 0, 0.1), (0.95, 0, 0.05)]
QUICK = "--seeds 0 --sources 4 --data.train_size 35 --target.train_size 10 --target.test_size 10"
QUICK += " --training.batch_size 7 --target_training.epochs 1 --fine_tuning.epochs 1"


def fits(trial: SeedResults, shared: bool) -> list[float]:
    """R² against zero-shot regret under each of the weights."""
    config, seed = trial.study.config, trial.seed
    target = load_target(config, seed)
    sources = {n: load_source(config, seed, n, target, same_seed=shared).train for n in trial.names}
    distances = pto.weight_sweep(sources, target.train, pto.ShortestPath(), WEIGHTS)
    return [correlation(column, trial.regrets("zero_shot")) ** 2 for column in distances.T]


def run(quick: bool) -> list[Row]:
    config = read_study(
        "study/warcraft", settings_in((QUICK if quick else "--seeds 0 1 2").split())
    )
    problem = {"cost": config.problems["cost"]}
    config = replace(config, problem=problem, pooling=None, rules=(), target_rows=())
    with tempfile.TemporaryDirectory() as scratch:
        study = run_study(config, Store(scratch if quick else "studies/store"), progress=True)
    study.outcome.check()
    trials, rows = [SeedResults(study, "cost", seed) for seed in config.seeds], []
    for shared, maps in ((False, "has its own maps"), (True, "includes the target's maps")):
        means = np.mean([fits(trial, shared) for trial in trials], axis=0)
        for weights, r2 in zip(WEIGHTS, means, strict=True):
            rows.append(Row(f"Each source {maps}, weights {weights}", f"R² {r2:.2f}"))
    return rows
