"""A study's results as tables. A failed job leaves gaps in them, and changes no other row."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import product
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from ptotransfer.distance.terms import Terms
from ptotransfer.experiments.study.plan import Study
from ptotransfer.reporting.study.tables import (
    FIXED_WEIGHTS,
    GRID,
    RANGES,
    Tables,
    over_seeds,
    position,
)
from ptotransfer.statistics import (
    correlation,
    judge,
    mean,
    transferability,
)

Row: TypeAlias = dict[str, Any]

TABLES = ("summary", "seeds", "runs", "weightings", "distances", "target_rows", "bounds")

_FAMILIES = {"_without_decisions": GRID[:, 2] == 0, "": GRID[:, 2] > 0}


@dataclass(frozen=True)
class SeedResults:
    """One problem under one seed, with every array in the order of the sources."""

    study: Study
    problem: str
    seed: int

    def result(self, work: str, subject: object = None) -> Any:
        """One job's result, or an empty dict."""
        return self.study.result(self.seed, self.problem, work, subject)

    def regrets(self, kind: str) -> np.ndarray:
        """The ``zero_shot``, ``fine_tuned`` or ``validation`` regret of each source's model."""
        return self.each({name: self.result("training on", name).get(kind) for name in self.names})

    def target_regret(self) -> float:
        """The regret of the model that was trained on the target alone."""
        return self.result("training on the target").get("zero_shot", np.nan)

    def distances(self) -> np.ndarray:
        """Shape ``(sources, weightings)``."""
        found = {name: self.result("distances from", name).get(name) for name in self.names}
        return self.each(found, len(GRID))

    def scores(self) -> dict[str, np.ndarray]:
        """Each ranking rule's scores, under its name as a method."""
        results = {rule: self.result("scores by", rule) for rule in self.study.config.all_rules}
        return {f"rule_{rule}": self.each(r.get("scores", {})) for rule, r in results.items()}

    def each(self, values: Mapping[str, Any], *shape: int) -> np.ndarray:
        """Values by source as one array, with NaN for those that are missing."""
        found = (values.get(name) for name in self.names)
        return np.array([np.full(shape, np.nan) if value is None else value for value in found])

    @property
    def names(self) -> list[str]:
        """The sources."""
        return list(self.study.config.source_specs)


def make_tables(study: Study) -> Tables:
    """Every table in `TABLES` that has rows."""
    config = study.config
    rows: dict[str, list[Row]] = {name: [] for name in TABLES}
    for problem in config.problems:
        trials = [SeedResults(study, problem, seed) for seed in config.seeds]
        for trial in trials:
            where = {"problem": problem, "seed": trial.seed}
            for name, make in (("runs", _runs), ("distances", _distances), ("bounds", _bounds)):
                rows[name] += [where | row for row in make(trial)]
        for outcome in config.outcomes:
            where = {"problem": problem, "outcome": outcome}
            fits = np.array([_fits(trial, outcome) for trial in trials])
            rows["weightings"] += [where | row for row in _weightings(fits)]
            rows["seeds"] += [where | row for row in _methods(trials, outcome, fits)]
            if problem == next(iter(config.problems)):
                rows["target_rows"] += [where | row for t in trials for row in _sizes(t, outcome)]
    tables = {name: pd.DataFrame(found) for name, found in rows.items() if found}
    summary = over_seeds(tables["seeds"], ["problem", "outcome", "method"])
    headline = (summary.problem == summary.problem[0]) & (summary.outcome == config.outcome)
    summary["published_r2"] = summary.method.map(config.published).where(headline).astype(float)
    return {"summary": summary, **tables}


def _runs(trial: SeedResults) -> list[Row]:
    columns = {"source": trial.names, "target_regret": trial.target_regret()}
    for outcome in sorted(trial.study.config.outcomes, reverse=True):
        columns[f"{outcome}_regret"] = regrets = trial.regrets(outcome)
        columns[f"{outcome}_transferability"] = transferability(regrets, trial.target_regret())
    columns["validation_regret"] = trial.regrets("validation")
    columns["distance"] = trial.distances()[:, position(FIXED_WEIGHTS["default"])]
    columns["default_rule"] = trial.result("scores by", "auto").get("by")
    return pd.DataFrame(columns | trial.scores()).to_dict("records")


def _distances(trial: SeedResults) -> Iterator[Row]:
    cases = zip(product(trial.names, GRID), trial.distances().ravel(), strict=True)
    return ({"source": name, **_weights(w), "distance": value} for (name, w), value in cases)


def _bounds(trial: SeedResults) -> Iterator[Row]:
    for name in trial.names:
        if found := trial.result("bound for", name):
            head = {"source": name, "regret": found["regret"], "bound": found["value"]}
            yield head | found["terms"] | {k: found[k] for k in ("phi", "assumption_holds")}


def _fits(trial: SeedResults, outcome: str) -> list[float]:
    regrets = trial.regrets(outcome)
    return [correlation(distances, regrets) ** 2 for distances in trial.distances().T]


def _weightings(fits: np.ndarray) -> Iterator[Row]:
    return (_weights(w) | {"r2": mean(r2)} for w, r2 in zip(GRID, fits.T, strict=True))


def _methods(trials: list[SeedResults], outcome: str, fits: np.ndarray) -> Iterator[Row]:
    """Each way to choose a source, on each seed. ``fits`` is R² by seed and weighting."""
    for index, trial in enumerate(trials):
        regrets, distances, seed = trial.regrets(outcome), trial.distances(), trial.seed
        others = np.array([mean(r2) for r2 in np.delete(fits, index, axis=0).T])
        chosen = {}
        for suffix, family in _FAMILIES.items():
            chosen[f"tuned{suffix}"] = _best(fits[index], family)
            if len(trials) > 1:
                chosen[f"other_seeds{suffix}"] = _best(others, family)
            chosen[f"default{suffix}"] = position(FIXED_WEIGHTS[f"default{suffix}"])
        for method, at in chosen.items():
            figures = {} if at is None else judge(distances[:, at], regrets) | _weights(GRID[at])
            yield {"method": method, "seed": seed, **dict.fromkeys(RANGES, np.nan), **figures}
        for method, scores in (
            trial.scores() | {"validation": trial.regrets("validation")}
        ).items():
            yield {"method": method, "seed": seed, **judge(scores, regrets)}
        plain = {"random": mean(regrets), "target_alone": trial.target_regret()}
        if trial.study.config.pooling is not None:
            plain["pooled"] = trial.result("training on all sources").get(outcome, np.nan)
        plain["best"] = judge(regrets, regrets)["regret"]
        yield from ({"method": name, "seed": seed, "regret": r} for name, r in plain.items())


def _sizes(trial: SeedResults, outcome: str) -> Iterator[Row]:
    """The methods that need no tuning, when they see only some of the target's rows."""
    by_size = {}
    for size in sorted(trial.study.config.target_rows):
        distances = trial.each(trial.result("distances at target size", size), len(FIXED_WEIGHTS))
        scores = trial.each(trial.result("scores at target size", size).get("scores", {}))
        by_size[size] = [*distances.T, scores]
    if by_size:
        distances = trial.distances()[:, [position(w) for w in FIXED_WEIGHTS.values()]]
        by_size[trial.study.target_rows] = [*distances.T, trial.scores()["rule_auto"]]
    for size, columns in by_size.items():
        for method, scores in zip([*FIXED_WEIGHTS, "rule_auto"], columns, strict=True):
            where = {"method": method, "rows": size, "seed": trial.seed}
            yield where | judge(scores, trial.regrets(outcome))


def _best(fits: np.ndarray, family: np.ndarray) -> int | None:
    allowed = np.where(family, fits, np.nan)
    return int(np.nanargmax(allowed)) if np.isfinite(allowed).any() else None


def _weights(weights: np.ndarray) -> Row:
    return dict(zip(Terms._fields, weights.tolist(), strict=True))
