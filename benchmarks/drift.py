"""How often `drift` raises an alarm, with no shift and with three kinds, beside a KS test.

Real series are never free of shift, so each trial cuts the dates into runs as long as a window and
shuffles the runs. Days within a run stay as alike as they were, and the windows straddle the runs.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from scipy import optimize, stats
from torch import Tensor

import ptotransfer as pto
from benchmarks import _deployments as cases
from benchmarks.harness import Row
from ptotransfer.arrays import using_threads

_REFERENCE = 12
"""Windows in the reference. Two more follow it."""

_RATE = 0.05
_RISE = 1.5
_TASK_ROWS = 100

Shift = Callable[[Tensor, Tensor], tuple[Tensor, Tensor]]
"""From features and labels to shifted ones."""


@dataclass(frozen=True)
class Stream:
    """A model, and rows that it was not trained on. Their last feature is one that it ignores."""

    problem: pto.DecisionProblem
    model: Callable[[Tensor], Tensor]
    features: Tensor
    labels: Tensor
    times: np.ndarray
    window: int
    real: bool

    def predict(self, features: Tensor) -> Tensor:
        return self.model(features[..., :-1])

    def regret(self, features: Tensor, labels: Tensor) -> float:
        return float(self.problem.regret(self.predict(features), labels).mean())


def run(quick: bool, panels: Path | None = None, first_seed: int = 100) -> Iterator[Row]:
    """Seeds below 100 were used in development, and are not reported."""
    names = ("homes", "inventory") if quick else (*cases.real_names(panels), *cases.TASKS)
    models = 1 if quick else 5
    found = []
    with using_threads(1):
        for name in names:
            for seed in range(first_seed, first_seed + models):
                random = np.random.default_rng([seed, len(name)])
                watched = stream(name, panels, seed)
                shifts = shifts_of(watched, random)
                shuffles = 2 if quick else 10 if watched.features.ndim == 2 else 4  # items are slow
                found += [{"data": name, **trial(watched, shifts, random)} for _ in range(shuffles)]
    results = pd.DataFrame(found).groupby("data", sort=False).mean()
    for scenario in results.columns.str.removeprefix("KS ").unique():
        for name, part in [("all", results.mean()), *results.iterrows()]:
            ours, peer = part[scenario], part[f"KS {scenario}"]
            yield Row(f"{scenario}: {name}", f"{ours:.1%}", f"{peer:.1%} (KS on each column)")


def stream(name: str, panels: Path | None, seed: int) -> Stream:
    """For real data, the model learns from half of the domains and is watched on the rest."""
    random = np.random.default_rng(seed)
    if name in cases.TASKS:
        problem, rows = cases.task_rows(name, seed, (_REFERENCE + 6) * _TASK_ROWS)
        train, rows = rows.take(slice(2 * _TASK_ROWS)), rows.take(slice(2 * _TASK_ROWS, None))
        times, window = np.arange(len(rows)), _TASK_ROWS
    else:
        problem, table = cases.NEWSVENDOR, cases.series(name, panels)
        halves = np.array_split(random.permutation(table["domain"].unique()), 2)
        learnt, table = (table[table["domain"].isin(half)] for half in halves)
        train, rows = cases.instances(learnt, learnt), cases.instances(table, learnt)
        times = np.unique(table["date"], return_inverse=True)[1]
        window = min((times.max() + 1) // (_REFERENCE + 3), 28)
        window -= window % 7 if window > 14 else 0
    ignored = torch.from_numpy(random.normal(size=(*rows.features.shape[:-1], 1)))
    features = torch.cat([rows.features.double(), ignored], dim=-1)
    # A line does so badly on Top-K that no shift could raise its regret by half.
    model = cases.trained(name, train, degree=3 if name == "Top-K" else 1)
    real = name not in cases.TASKS
    return Stream(problem, model, features, rows.labels.double(), times, window, real)


def shifts_of(watched: Stream, random: np.random.Generator) -> dict[str, Shift]:
    """Each kind of shift. Two are as large as it takes to raise the stream's regret by half."""
    features, labels = watched.features, watched.labels
    units = features.flatten(0, -2).std(dim=0)
    steps = torch.diag(units)
    usual = watched.predict(features[:256])
    moves = [(watched.predict(features[:256] + step) - usual).abs().mean() for step in steps]
    main, sign = steps[int(np.argmax(moves))], random.choice([-1, 1])

    def in_labels(size: float) -> Shift:
        """Real demand grows or falls. A task's labels are mixed with those of the row before."""
        if watched.real:
            return lambda x, y: (x, y * (1 + size) ** sign)
        return lambda x, y: (x, y.lerp(y.roll(1, 0).flip(1), size / (1 + size)))

    def in_features(size: float) -> Shift:
        """The column that matters most is read with an offset or, for items, with noise."""
        if features.ndim == 2:
            return lambda x, y: (x + sign * size * main, y)
        return lambda x, y: (x + size * main * torch.randn(x.shape, generator=_fixed()), y)

    def raising_regret(shift: Callable[[float], Shift]) -> Shift:
        rows = np.sort(random.permutation(len(labels))[: None if watched.real else 600])
        wanted = _RISE * watched.regret(features[rows], labels[rows])

        def excess(size: float) -> float:
            return watched.regret(*shift(size)(features[rows], labels[rows])) - wanted

        most = 1000.0
        return shift(optimize.brentq(excess, 0, most, rtol=0.01) if excess(most) > 0 else most)

    return {
        "none": lambda x, y: (x, y),
        "labels": raising_regret(in_labels),
        "features": raising_regret(in_features),
        "harmless": lambda x, y: (x + steps[-1], y),
    }


SCENARIOS = {  # the shift, whether later rows have labels, and whether either window counts
    "False alarms with no shift": ("none", True, False),
    "False alarms with no shift, without labels": ("none", False, False),
    "Caught within two windows: labels raise regret by half": ("labels", True, True),
    "Caught within two windows: a column raises regret by half": ("features", True, True),
    "Caught within two windows: the same, without labels": ("features", False, True),
    "Alarms for a column that changes no decision": ("harmless", True, False),
    "Alarms for the same, without labels": ("harmless", False, False),
}


def shuffled(watched: Stream, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The rows of one trial, and the new time of each."""
    count, window = watched.times.max() + 1, watched.window
    order = np.roll(np.arange(count), random.integers(count))[: count - count % window]
    order = random.permutation(order.reshape(-1, window if watched.real else 1)).ravel()
    kept = order[window // 2 :][: (_REFERENCE + 2) * window]
    places = np.full(count, -1)
    places[kept] = np.arange(len(kept))
    rows = np.flatnonzero(places[watched.times] >= 0)
    return rows, places[watched.times][rows]


def trial(watched: Stream, shifts: dict[str, Shift], random: np.random.Generator) -> dict:
    """Every scenario's alarms. Windows are judged one by one, so one call can hold them all."""
    rows, times = shuffled(watched, random)
    later = times >= _REFERENCE * watched.window
    before, after = ((watched.features[r], watched.labels[r]) for r in (rows[~later], rows[later]))
    parts, days, peer = [before], [times[~later]], {}
    for k, (shift, labelled, _) in enumerate(SCENARIOS.values()):
        features, labels = shifts[shift](*after)
        parts.append((features, labels if labelled else labels * torch.nan))
        days.append(times[later] + 2 * k * watched.window)
        if shift not in peer:
            first = times[later] < (_REFERENCE + 1) * watched.window
            peer[shift] = [_ks_alarm(before[0], features[each]) for each in (first, ~first)]
    start = np.datetime64("2000-01-01")
    report = pto.drift(
        tuple(map(torch.cat, zip(*parts, strict=True))),
        predict=watched.predict,
        problem=watched.problem,
        dates=start + np.concatenate(days),
        since=start + _REFERENCE * watched.window,
        window=watched.window,
        false_alarm_rate=_RATE,
    )
    alarms = np.reshape([window.alarm for window in report.windows], (len(SCENARIOS), 2))
    found = {}
    for ours, (name, (shift, _, either)) in zip(alarms, SCENARIOS.items(), strict=True):
        summed = np.max if either else np.mean
        found |= {name: float(summed(ours)), f"KS {name}": float(summed(peer[shift]))}
    return found


def _ks_alarm(reference: Tensor, window: Tensor) -> bool:
    """A two-sample KS test of each feature, with Bonferroni's correction."""
    sides = [rows.flatten(0, -2).numpy() for rows in (reference, window)]
    sides = [rows[:: max(len(rows) // 5000, 1) | 1] for rows in sides]
    chances = stats.ks_2samp(*sides, method="asymp").pvalue
    return bool(chances.min() < _RATE / len(chances))


def _fixed() -> torch.Generator:
    return torch.Generator().manual_seed(0)
