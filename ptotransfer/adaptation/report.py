"""The evidence behind one target's model: each strategy's costs, and whether transfer helps."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
from scipy.special import stdtrit

from ptotransfer.adaptation.outcomes import Outcome, outcome
from ptotransfer.adaptation.selection import Selection, clearly_less
from ptotransfer.adaptation.strategies import ALONE, DEFAULT
from ptotransfer.learners.base import Rows
from ptotransfer.problems.base import DecisionProblem
from ptotransfer.reporting import transfer as wording

SEASONAL, FORECASTER = "seasonal_rule", "forecaster"
PLAIN = (ALONE, SEASONAL)
"""What a planner could do without any source."""


class Check(NamedTuple):
    """Each strategy's cost on each row of the last fold, and that fold's first date, if any."""

    costs: dict[str, np.ndarray]
    start: str | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class Report:
    """How a target's model was chosen. Print it, or call :meth:`to_dict`.

    A target of under four rows cannot be checked, so it has no costs, and a ``basis`` instead.

    Attributes:
        target: Its name.
        learner: The learner's name, never ``"auto"``.
        chosen: The strategy whose model decides.
        sources: The share that each source had in that model.
        problem: Gave the costs.
        rows: The target's rows that were used, if it has any.
        selection: The strategies' models, and the sources' scores.
        decisions: Each strategy's and plain alternative's decision for each row while held out.
        costs: The regret of those decisions, shape ``(n,)``.
        check: The same for the latest rows.
        dates: The rows' dates, if they have any.
        kind: What a domain is called, such as ``"store"``.
        unit: What one decision is called: a row, or an instance of several.
        basis: What the decisions rest on, where that is more than the target's rows.
        notes: Sentences on what was left out, and advice.
    """

    target: str
    learner: str
    chosen: str
    sources: dict[str, float]
    problem: DecisionProblem = field(repr=False)
    rows: Rows | None = field(repr=False)
    selection: Selection | None = field(default=None, repr=False)
    decisions: Mapping[str, np.ndarray] = field(default_factory=dict, repr=False)
    costs: Mapping[str, np.ndarray] = field(default_factory=dict, repr=False)
    check: Check = field(default=Check({}), repr=False)
    dates: np.ndarray | None = field(default=None, repr=False)
    kind: str = field(default="domain", repr=False)
    unit: str = field(default="row", repr=False)
    basis: str | None = field(default=None, repr=False)
    notes: tuple[str, ...] = field(default=(), repr=False)

    @property
    def source_weights(self) -> dict[str, float]:
        """The sources' shares. If the target alone was chosen, those of the blend that lost."""
        if self.sources or self.selection is None:
            return self.sources
        return self.selection.models[DEFAULT].sources

    @property
    def alternative(self) -> str | None:
        """The cheapest way to decide without any source."""
        plain = [name for name in PLAIN if name in self.costs]
        return min(plain, key=lambda name: self.costs[name].mean(), default=None)

    @property
    def helps(self) -> Literal["yes", "unclear", "no"]:
        """Whether the chosen model beats the best plain alternative by more than chance."""
        if self.alternative is None:
            return "unclear"
        pair = (self.chosen, self.alternative)
        chosen, plain = (self.costs[name] for name in pair)
        chosen_later, plain_later = (self.check.costs[name].mean() for name in pair)
        if self.chosen in PLAIN or chosen.mean() >= plain.mean():
            return "no"
        clear = clearly_less(chosen, plain, stdtrit(len(chosen) - 1, 0.975))
        return "yes" if clear and chosen_later <= plain_later else "unclear"

    @property
    def verdict(self) -> str:
        """A sentence or two on whether transfer helps."""
        return wording.verdict(self)

    @cached_property
    def outcomes(self) -> dict[str, Outcome]:
        """Each strategy's cost, service level, waste and saving against the best plain one."""
        if self.rows is None or self.alternative is None:
            return {}
        plain = self.decisions[self.alternative]
        return {
            name: outcome(self.problem, decisions, self.rows, plain)
            for name, decisions in self.decisions.items()
        }

    @property
    def ranking(self) -> list[dict[str, Any]]:
        """The sources that were ranked, best first, with scores in units of the label scale."""
        if self.selection is None:
            return []
        evidence = self.selection.evidence
        validation = dict(zip(evidence.sources.rows, evidence.validation.tolist(), strict=True))
        unit = evidence.target.scale if evidence.scores.by.endswith("regret") else 1.0
        return [
            {"source": name, "score": score / unit, "validation_cost": validation[name]}
            for name, score in evidence.scores.to_dict().items()
        ]

    def to_dict(self) -> dict[str, Any]:
        """The report as plain data."""
        models = self.selection.models if self.selection else {}
        shares = {name: model.sources for name, model in models.items()} | {
            self.chosen: self.sources
        }
        return {
            "target": self.target,
            "learner": self.learner,
            "chosen": self.chosen,
            "sources": self.sources,
            "helps": self.helps,
            "alternative": self.alternative,
            "verdict": self.verdict,
            "basis": self.basis,
            "rows": 0 if self.rows is None else len(self.rows),
            "check": {"rows": len(self.check.costs.get(ALONE, ())), "start": self.check.start},
            "strategies": [
                {
                    "strategy": name,
                    **asdict(found),
                    "check_cost": float(self.check.costs[name].mean()),
                    "sources": shares.get(name, {}),
                }
                for name, found in self.outcomes.items()
            ],
            "by": self.selection.evidence.scores.by if self.selection else None,
            "ranking": self.ranking,
            "notes": list(self.notes),
        }

    def __str__(self) -> str:
        return wording.describe(self)
