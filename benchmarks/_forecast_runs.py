"""ptotransfer's orders in the forecasting benchmark.

The main figures come from `SourceLibrary`, `adapt` and `decide`, as a user's do. The ablation takes
the same trained library apart.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

import ptotransfer as pto
from benchmarks._forecasters import MODES, OVERAGE, UNDERAGE, Case
from ptotransfer.adaptation.day_zero import STRATEGY
from ptotransfer.adaptation.forecasting import Forecaster, Series, track_level
from ptotransfer.adaptation.forecasting.combination import MEMBERS
from ptotransfer.adaptation.library import TableModel
from ptotransfer.adaptation.sources import scaled
from ptotransfer.adaptation.strategies import TargetModel
from ptotransfer.learners.base import Rows
from ptotransfer.tables.new_rows import read_history

PROBLEM = pto.Newsvendor(UNDERAGE, OVERAGE)
LEVEL_ERROR = 0.2

Orders = dict[tuple[str, str], np.ndarray]
"""For each method and mode, the orders in the shape of a case's ``future``."""


def train(case: Case, **options: object) -> pto.SourceLibrary:
    """The library of a case's sources, with every other option at its default."""
    parts = ["weekday"] if case.panel.season == 7 else []
    roles = {"labels": "demand", "domain": "domain", "date_parts": parts}
    return pto.SourceLibrary(case.sources, PROBLEM, **roles, **options)


def adapt(library: pto.SourceLibrary, case: Case) -> list[TableModel]:
    """Each target's model, in the order of ``future``."""
    return [library.adapt(rows) for _, rows in case.seen.groupby("domain", sort=False)]


def decide(
    models: list[TableModel], case: Case, method: str, modes: tuple[str, ...] = MODES
) -> Orders:
    """The models' orders, without a history and with one."""
    orders = {(method, mode): [] for mode in modes}
    for model, rows in zip(models, _futures(case), strict=True):
        asked = rows.drop(columns=["demand", "sold_out"], errors="ignore")
        for mode in modes:
            history = rows if mode == "daily" else None
            orders[method, mode].append(model.decide(asked, history=history).iloc[:, -1])
    return {key: np.concatenate(parts) for key, parts in orders.items()}


def day_zero(library: pto.SourceLibrary, case: Case) -> Orders:
    """Orders from no rows, given the mean of the seen ones, 20% too low and too high in turn."""
    levels = case.seen.groupby("domain", sort=False)["demand"].mean()
    levels *= np.resize([1 - LEVEL_ERROR, 1 + LEVEL_ERROR], len(levels))
    models = [library.adapt(name=name, level=level) for name, level in levels.items()]
    return decide(models, case, "no rows", ("fixed",))


def as_linear(model: TableModel) -> TableModel:
    """What ``learner="linear"`` gives with scaled labels, which ``"auto"`` has trained on its way.

    This halves the benchmark's time. A test checks that the two agree.
    """
    selection, contents = model.report.selection, model.bundle.contents
    ((name, target),) = contents.targets.items()
    # A part that first sold last month has too few rows to choose on, once its zeros are left out.
    linear = selection.models[selection.chosen] if selection else target.linear
    target = replace(target, strategy=selection.chosen if selection else STRATEGY, linear=linear)
    changed = {"coefficients": linear.model, "label_scale": linear.scale, "sources": linear.sources}
    bundle = replace(model.bundle, contents=replace(contents, targets={name: target}), **changed)
    return replace(model, bundle=bundle)


class Ablation:
    """A forecaster with each member alone, without each, and with uniform source weights."""

    def __init__(self, library: pto.SourceLibrary) -> None:
        inner = library._library
        self.encoding, self.linear = inner.encoding, inner.linear
        self.forecaster = inner.contents({}).forecaster
        sources = {n: Series.of(t, self.encoding) for n, t in library._table.by_domain().items()}
        spacing = self.encoding.layout.spacing
        self.uniform = Forecaster.fit(sources, PROBLEM, spacing, nearness=False).members

    def orders(self, models: list[TableModel], case: Case) -> Orders:
        """Every variant's orders. The members keep the weights that the library chose."""
        targets = [model.bundle.contents.targets[model.bundle.target] for model in models]
        seen = [target.known for target in targets]
        later = [
            Series.of(read_history(rows, self.encoding, others=True), self.encoding)
            for rows in _futures(case)
        ]
        blends = [
            model.report.selection.models["blend"] if model.report.selection else target.linear
            for model, target in zip(models, targets, strict=True)
        ]
        alike, orders = [self._uniform_blend(rows) for rows in seen], {}
        for mode in MODES:
            known = seen if mode == "fixed" else [*map(Series.extended, seen, later)]
            parts = _parts(self.forecaster.members, blends, seen, known, later)
            variants = {
                "combined": parts,
                "uniform": _parts(self.uniform, alike, seen, known, later),
            }
            for name in MEMBERS:
                variants[f"{name} alone"] = {k: parts[k] for k in (name, "scale", "spread")}
                variants[f"without {name}"] = {k: parts[k] for k in parts if k != name}
            for method, chosen in variants.items():
                orders[method, mode] = self.forecaster.combine(chosen).decisions[:, 0]
        return orders

    def _uniform_blend(self, seen: Series) -> TargetModel:
        rows, count = scaled(Rows(seen.features, seen.labels), True), len(self.linear)
        tuned = self.linear.fine_tune(np.full(count, 1 / count), rows)
        return TargetModel(self.linear.learner, tuned, rows.scale, {})


def _parts(members, blends, seen, known, later) -> dict[str, np.ndarray]:
    """Each member's predictions for the ``later`` rows of all the targets."""
    spacing, linear = members.settings.calendar.spacing, []
    for blend, first, own, rows in zip(blends, seen, known, later, strict=True):
        factors = track_level(
            own, blend.predict(own.features), first.dates[-1], rows.dates, spacing
        )
        linear.append(blend.predict(rows.features) * factors)
    targets = np.repeat(np.arange(len(later)), [len(rows) for rows in later])
    dates = np.concatenate([rows.dates for rows in later])
    features = np.concatenate([rows.features for rows in later])
    parts = members.predict(known, targets, dates, features, None, 1)
    return parts | {"linear": np.concatenate(linear)}


def _futures(case: Case) -> Iterator[pd.DataFrame]:
    return (rows for _, rows in case.future.groupby("domain", sort=False))


def capped(case: Case) -> Case:
    """The case if each day's stock were the mean demand on the four same weekdays before it."""
    table = case.panel.table
    same = table.groupby(["domain", table["date"].dt.weekday])["demand"]
    stock = same.transform(lambda demand: demand.shift().rolling(4, 1).mean()).fillna(np.inf)
    return with_columns(
        case, demand=table["demand"].clip(upper=stock), sold_out=table["demand"] > stock
    )


def with_columns(case: Case, **columns: pd.Series) -> Case:
    """The case with these columns of its panel's table in all its rows."""
    parts = ("sources", "seen", "future")
    return replace(case, **{part: getattr(case, part).assign(**columns) for part in parts})


def from_sales(case: Case, method: str, **options: object) -> Orders:
    """Orders for a case that has the column ``sold_out``, which the options use or ignore."""
    return decide(adapt(train(case, **options), case), case, method)
