"""What each strategy of a trained case costs after the cut."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ptotransfer.adaptation.bundled import BundleContents, BundledTarget
from ptotransfer.adaptation.deciding import Spread, decision_regrets
from ptotransfer.adaptation.forecasting import Series
from ptotransfer.adaptation.outcomes import outcome
from ptotransfer.adaptation.preparation import Preparation, encoded
from ptotransfer.adaptation.report import SEASONAL
from ptotransfer.adaptation.strategies import DEFAULT, TargetModel
from ptotransfer.adaptation.table_library import in_periods, seasonal_decisions
from ptotransfer.experiments.backtest.plan import Case
from ptotransfer.learners.base import Rows
from ptotransfer.problems.base import DecisionProblem
from ptotransfer.problems.newsvendor import Newsvendor
from ptotransfer.tables.table import Table

UNITS = ("service_level", "fill_rate", "waste", "lost_sales")
"""What is measured of a newsvendor's orders, beside their cost."""


@dataclass(frozen=True, eq=False)
class CaseScorer:
    """Decides a case's tested rows by each strategy, and scores those decisions.

    Attributes:
        case: Which target, cut and size.
        problem: Gives decisions and their cost.
        prepared: The encoding and the linear learner, made before the cut.
        models: Each domain's own linear model, the target's among them.
        trained: What `jobs.train_case` returned.
        transfer: What `jobs.decide_cases` returned, unless `transfer` is the linear choice.
        kept: The target's rows before the cut.
        tested: Its rows that are scored.
        history: Its rows that come in after the cut, if any do.
        lead_time: A decision sees the history of so many periods earlier, and none later.
    """

    case: Case
    problem: DecisionProblem
    prepared: Preparation
    models: Mapping[str, np.ndarray]
    trained: Mapping[str, Any]
    transfer: Mapping[str, Any] | None
    kept: Table
    tested: Table
    history: Table | None
    lead_time: int

    @cached_property
    def rows(self) -> Rows:
        """The tested rows, encoded."""
        return encoded(self.tested, self.prepared.encoding)

    @cached_property
    def decisions(self) -> dict[str, np.ndarray]:
        """The decisions of `transfer`, of each strategy, and of the seasonal rule if it applies."""
        own = {
            name: self._decide(model["coefficients"], self.trained["scale"], name)
            for name, model in self.trained["models"].items()
        }
        ours = own[self.trained["chosen"]] if self.transfer is None else self.transfer["decisions"]
        return {"transfer": ours, **own, **self._seasonal()}

    def lines(self) -> Iterator[dict[str, Any]]:
        """A row of ``cases.csv`` for each strategy."""
        trained, target = self.trained, self.case.target
        choices = {name: "; ".join(model["sources"]) for name, model in trained["models"].items()}
        choices |= {"transfer": (self.transfer or trained)["chosen"], "pooled": ""}
        for name, decisions in self.decisions.items():
            yield self._line(name, decisions, choices.get(name, ""))

        names = [name for name in self.models if name != target]
        single = np.stack([self._decide(self.models[name], trained["scale"]) for name in names])
        true = decision_regrets(self.problem, single, self.rows).mean(axis=1)
        for name, pick in trained["picks"].items():
            line = self._line(name, single[pick["first"]], names[pick["first"]])
            yield line | {"spearman": _spearman(pick["scores"], true)}
        yield self.case._asdict() | {"strategy": "random_source", "cost": true.mean(), "choice": ""}
        yield self._line("best_source", single[true.argmin()], names[true.argmin()])
        whole = self._decide(self.models[target], self.prepared.domains[target].scale)
        yield self._line("full_history", whole, "")

    def _line(self, strategy: str, decisions: np.ndarray, choice: str) -> dict[str, Any]:
        found = asdict(outcome(self.problem, decisions, self.rows))
        measured = ("cost", *UNITS) if isinstance(self.problem, Newsvendor) else ("cost",)
        figures = {name: found[name] for name in measured}
        return self.case._asdict() | {"strategy": strategy, "choice": choice, **figures}

    @cached_property
    def _known(self) -> Series | None:
        return Series.of(self.kept, self.prepared.encoding) if in_periods(self.kept) else None

    def _decide(self, coefficients: np.ndarray, scale: float, like: str = DEFAULT) -> np.ndarray:
        """A linear model's decisions as `predict` makes them, with the spread of ``like``'s."""
        learner, spread = self.prepared.learner, self.trained["models"][like].get("spread")
        model = TargetModel(learner, coefficients, scale, {}, spread and Spread(**spread))
        known = None if self.history is None else self._known
        until = None if known is None else known.dates.max()
        target = BundledTarget(like, model, known=known, until=until)
        contents = BundleContents(
            self.problem,
            self.prepared.encoding,
            learner.form,
            {self.case.target: target},
            lead_time=self.lead_time,
        )
        features = self.rows.features
        return contents.decide(self.tested, features=features, history=self.history).decisions

    def _seasonal(self) -> dict[str, np.ndarray]:
        if (known := self._known) is None:
            return {}
        if self.history is not None:
            known = known.extended(Series.of(self.history, self.prepared.encoding))
        dates, spacing = self.tested.dates, self.tested.layout.spacing
        assert dates is not None
        assert spacing is not None
        context = self.rows.context or None
        return {
            SEASONAL: seasonal_decisions(
                known, dates, self.problem, spacing, self.lead_time, context
            )
        }


def _spearman(scores: np.ndarray, costs: np.ndarray) -> float:
    if len(np.unique(scores)) < 2 or len(np.unique(costs)) < 2:
        return np.nan
    return float(pd.Series(scores).rank().corr(pd.Series(costs).rank()))
