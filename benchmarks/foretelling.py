"""How well the callback's figures foretell a model's regret: across targets, and without labels."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

import ptotransfer as pto
from benchmarks import _deployments as cases
from benchmarks.harness import Row
from ptotransfer.arrays import using_threads
from ptotransfer.distance.sample import Sample
from ptotransfer.distance.terms import DEFAULT_WEIGHTS
from ptotransfer.monitoring.measurement import MonitoredSource, MonitoredTarget
from ptotransfer.statistics import correlation

_COMPARED = ("score", "shift", "distance", "model_distance")
_TARGETS = 16
_ROWS = 512
"""As many as the callback reads of a source, and of its validation rows."""


def run(quick: bool, panels: Path | None = None, first_seed: int = 100) -> Iterator[Row]:
    """Seeds below 100 were used in development, and are not reported."""
    real = cases.real_names(panels)
    with using_threads(1):
        yield from _rank_rows(real[:1] if quick else real, panels, first_seed, 1 if quick else 3)
        yield _spread_row(first_seed)
        names = ("homes", "inventory") if quick else (*real, *cases.TASKS)
        yield from _estimate_rows(names, panels, first_seed, 1 if quick else 10)


def measured(
    source: pto.Instances, targets: list[pto.Instances], problem: pto.DecisionProblem, predict
) -> pd.DataFrame:
    """The figures that the callback logs, a row for each target."""
    samples = [Sample(rows, range(len(rows))) for rows in (source.sample(_ROWS), *targets)]
    monitored = MonitoredSource(samples[0], samples[0].instances.features, problem)
    return pd.DataFrame(
        MonitoredTarget(monitored, each, each.instances.features, DEFAULT_WEIGHTS, "exact")
        .measure(predict(each.instances.features))
        .to_dict()
        for each in samples[1:]
    )


def _rank_rows(
    names: tuple[str, ...], panels: Path | None, first: int, seeds: int
) -> Iterator[Row]:
    """A model learns from half of the domains in the first half of the dates."""
    found = []
    for name in names:
        for seed in range(first, first + seeds):
            random, table = np.random.default_rng(seed), cases.series(name, panels)
            domains, dates = random.permutation(table["domain"].unique()), table["date"].unique()
            known = table["domain"].isin(domains[: len(domains) // 2])
            early = table["date"] < dates[len(dates) // 2]
            train, later = table[known & early], table[~early]
            windows = np.array_split(later["date"].unique(), _TARGETS)
            kinds = {
                "time windows": [later[later["date"].isin(each)] for each in windows],
                "new domains": [
                    later[later["domain"] == each]
                    for each in domains[len(domains) // 2 :][:_TARGETS]
                ],
            }
            source = cases.instances(train, train)
            for kind, parts in kinds.items():
                targets = [
                    cases.instances(part, train).sample(256, seed) for part in parts if len(part)
                ]
                figures = measured(source, targets, cases.NEWSVENDOR, cases.ordering(source))
                regrets = figures["regret"].to_numpy()
                ranks = {
                    key: correlation(figures[key].to_numpy(), regrets, ranks=True)
                    for key in _COMPARED
                }
                found.append({"data": name, "kind": kind, **ranks})
    results = pd.DataFrame(found)
    for (name, kind), part in [
        *results.groupby(["data", "kind"], sort=False),
        (("all", "both"), results),
    ]:
        means = part[list(_COMPARED)].mean()
        others = ", ".join(f"{means[key]:.2f} ({key})" for key in _COMPARED[1:])
        yield Row(f"Spearman of score with regret: {name}, {kind}", f"{means['score']:.2f}", others)


def _spread_row(seed: int) -> Row:
    """Generated shops whose weather varies more or less than the source's. Demand is curved."""
    random = np.random.default_rng(seed)

    def shop(days: int, spread: float) -> pto.Instances:
        weather = spread * random.normal(size=(days, 3))
        demand = (
            20 + 3 * weather[:, :1] + 0.5 * weather[:, 1:2] ** 2 + random.normal(size=(days, 1))
        )
        return pto.Instances(weather, demand.clip(min=0))

    source, targets = shop(_ROWS, 1), [shop(100, spread) for spread in (0.25, 1, 4)]
    figures = measured(source, targets, cases.NEWSVENDOR, cases.ordering(source))
    shown = {
        key: ", ".join(f"{each:.2f}" for each in figures[key])
        for key in figures
        if key in (*_COMPARED, "regret")
    }
    work = f"Scores at 0.25, 1 and 4 times the spread, where regrets are {shown['regret']}"
    return Row(work, shown["score"], f"{shown['distance']} (distance)")


def _estimate_rows(
    names: tuple[str, ...], panels: Path | None, first: int, seeds: int
) -> Iterator[Row]:
    found = []
    for name in names:
        for seed in range(first, first + seeds):
            case = cases.deployment(name, panels, seed, _ROWS, targets=4)
            for target in case.targets:
                truth = cases.mean_regret(case.problem, case.predict, target)
                blind = pto.Instances(target.features)
                estimate = pto.estimate_regret(case.held_out, blind, case.problem, case.predict)
                found.append({"data": name, "truth": truth, **estimate.to_dict()})
    results = pd.DataFrame(found)
    results["covered"] = results["truth"].between(results["low"], results["high"])
    for key in ("value", "source_regret"):
        results[f"{key}_error"] = (results[key] / results["truth"] - 1).abs()
    for name, part in [*results.groupby("data", sort=False), ("all", results)]:
        ours, quoted = part["value_error"].mean(), part["source_regret_error"].mean()
        yield Row(
            f"Error of the estimated regret under a shift in features: {name}",
            f"{ours:.1%}; intervals cover {part['covered'].mean():.0%}",
            f"{quoted:.1%} (the validation regret)",
            f"{ours / quoted:.2f}",
        )
