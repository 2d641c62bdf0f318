"""A model's regret on rows whose labels have not arrived, from its errors on held-out rows."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, fields, replace
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy import stats
from torch import Tensor

from ptotransfer.arrays import Array
from ptotransfer.distance.ground import check_is_instances
from ptotransfer.distance.sample import has_labels, on_cpu, with_labels
from ptotransfer.errors import InputError, check_count, naming, numbered
from ptotransfer.instances import Instances
from ptotransfer.models.prediction import Model, check_is_model, predict_labels
from ptotransfer.monitoring.descriptors import Described, RowDescriber, reduction
from ptotransfer.monitoring.regret_carrier import CarriedRegrets, RegretCarrier
from ptotransfer.problems.base import DecisionProblem, check_is_problem, regret_of

FEWEST_ROWS = 10
CONFIDENCE = 0.9

BLIND = (
    "The estimate follows the features. It cannot see a change in the labels alone, "
    "unless some of the target's labels are given."
)

_OUTPUT_COLUMNS = 8
_MUCH_UNCOVERED = 0.1
_DOUBT = 0.5
"""The standard error of a guess for a row that is not covered, as a share of the guess."""


@dataclass(frozen=True, eq=False)
class RegretEstimate:
    """A model's mean regret on a target, in the objective's units.

    Attributes:
        value: The estimate.
        low: With ``high``, a 90% interval for the mean regret that these rows turn out to have.
        high: Its upper end.
        uncovered: The share of the target that is unlike every source row. The estimate is a
            guess there.
        source_regret: The mean regret on the source's held-out rows.
        labelled: How many of the target's rows had labels, which correct the estimate.
        notes: Sentences on anything that the reader of ``value`` should know.
    """

    value: float
    low: float
    high: float
    uncovered: float
    source_regret: float
    labelled: int = 0
    notes: tuple[str, ...] = field(default=(), repr=False)

    def __float__(self) -> float:
        return self.value

    def to_dict(self) -> dict[str, Any]:
        """The attributes as plain data."""
        return {each.name: getattr(self, each.name) for each in fields(self)}


def estimate_regret(
    source: Instances,
    target: Instances,
    problem: DecisionProblem,
    predict: Model,
    *,
    labels: Array | None = None,
    max_instances: int = 4096,
    seed: int = 0,
) -> RegretEstimate:
    """Estimate a model's mean regret on a target that has no labels, or only some.

    Each target row takes the regrets of the source rows that resemble it, in features, context
    and predictions. A regression corrects for the differences that remain. A row that resembles
    none is matched by its predictions alone.

    Args:
        source: Labelled rows that the model was not trained on. At least 10.
        target: The rows that it decides for. If they have labels, the answer is exact.
        problem: Gives the decisions and the objective.
        predict: A module, or a function from a batch of features to predicted labels.
        labels: The target's labels so far, with NaN throughout each row that has none yet.
        max_instances: The most rows to use of the source, and of the target's unlabelled ones.
        seed: Fixes every sample that is drawn.

    Examples:
        >>> from ptotransfer import Newsvendor
        >>> size = np.linspace(1, 3, 200)[:, None]
        >>> held_out = Instances(features=size, labels=11 * size)
        >>> large = Instances(features=size[150:])  # its regret is 4 × size, 11.0 on average
        >>> found = estimate_regret(held_out, large, Newsvendor(4, 1), predict=lambda x: 10 * x)
        >>> round(found.source_regret, 1), round(found.value, 1)
        (8.0, 11.0)
    """
    check_is_problem(problem)
    check_count(max_instances, "max_instances", minimum=FEWEST_ROWS)
    check_count(seed, "seed", minimum=0)
    check_is_instances(source, "source")
    check_is_instances(target, "target")
    check_is_model(predict)
    with naming("source"):
        estimator = RegretEstimator(on_cpu(source.sample(max_instances, seed)), problem, seed)
    with naming("target"):
        sample = with_labels(on_cpu(target), labels).aligned(source)
        target, known = sample.instances, sample.labels
        rows, target = _thinned(target, known, max_instances, seed)
        with numbered(rows):
            prepared = estimator.prepare(target, None if known is None else known[rows])

    def outputs(rows: Instances) -> ModelOutputs:
        predictions = predict_labels(predict, rows.features, estimator.labels.shape[1:])
        return ModelOutputs(predictions, problem.decide(predictions, context=rows.context).double())

    errors = estimator.fit(outputs(estimator.source))
    with naming("target"), numbered(rows):
        return estimator.estimate(errors, prepared, outputs(target))


class ModelOutputs(NamedTuple):
    """What a model predicts for some rows, and what it decides, each ``(n, ...)``."""

    predictions: Tensor
    decisions: Tensor


class PreparedRows(NamedTuple):
    """A target as far as no model is needed, with the labels and optima of its ``known`` rows."""

    instances: Instances
    described: Described
    known: Tensor
    labelled: Instances | None


class ModelErrors(NamedTuple):
    """One model's regrets on the source.

    Attributes:
        carrier: Matches rows by all that describes them.
        by_outputs: Matches them by the model's outputs alone. Where a row is unlike every source
            row, as in a new season, that guesses far better than extrapolating in each feature.
        reduce: Turns the model's predictions into a few columns.
    """

    carrier: RegretCarrier
    by_outputs: RegretCarrier
    reduce: Callable[[Tensor], Tensor]


class RegretEstimator:
    """Everything about the held-out rows that no model can change, for one model after another.

    Args:
        source: Labelled rows that the models were not trained on.
        problem: Gives the decisions and the objective.
        seed: Fixes any labels that are simulated.
    """

    def __init__(self, source: Instances, problem: DecisionProblem, seed: int = 0) -> None:
        if source.labels is None or len(source) < FEWEST_ROWS:
            found = "no labels" if source.labels is None else f"only {len(source)} rows"
            raise InputError(
                f"It has {found}.",
                argument="source",
                remedy=f"Give {FEWEST_ROWS} or more labelled rows, held out from training.",
            )
        self.source, self.labels, self.problem = _solved(source, problem), source.labels, problem
        self._describer = RowDescriber(source, problem, seed)
        self._described = self._describer.describe(source)

    def prepare(self, target: Instances, labels: Tensor | None = None) -> PreparedRows:
        """``target``, ready for `estimate`. ``labels`` are NaN in the rows that have none."""
        names = [sorted(rows.context or ()) for rows in (target, self.source)]
        if names[0] != names[1]:
            fault = f"Its context has {names[0]}, and the source's has {names[1]}."
            raise InputError(fault, argument="context", remedy="Give both the same entries.")
        known, labelled = torch.zeros(len(target), dtype=torch.bool), None
        if labels is not None:
            if labels[0].numel() != self.labels[0].numel():
                raise InputError(
                    f"Its labels have shape {tuple(labels.shape[1:])} a row, and the source's "
                    f"{tuple(self.labels.shape[1:])}.",
                    remedy="Give both the same shape.",
                )
            known = has_labels(labels)
            if known.any():
                given = labels[known].reshape(-1, *self.labels.shape[1:])
                rows = replace(target, masses=None).take(known)
                with numbered(known.nonzero()[:, 0].tolist()):
                    labelled = _solved(replace(rows, labels=given), self.problem)
        return PreparedRows(target, self._describer.describe(target), known, labelled)

    def fit(self, outputs: ModelOutputs) -> ModelErrors:
        """The errors of a model with these outputs on the source."""
        reduce = reduction(outputs.predictions, _OUTPUT_COLUMNS)
        own = self._output_columns(self._described, outputs, reduce)
        known = _regrets(self.problem, outputs.decisions, self.source), row_masses(self.source)
        whole = torch.cat([self._described.columns, own], dim=1)
        return ModelErrors(RegretCarrier(whole, *known), RegretCarrier(own, *known), reduce)

    def estimate(
        self, errors: ModelErrors, target: PreparedRows, outputs: ModelOutputs
    ) -> RegretEstimate:
        """The estimate for the same model, which has these outputs on the target."""
        own = self._output_columns(target.described, outputs, errors.reduce)
        masses, known, decisions = row_masses(target.instances), target.known, outputs.decisions
        open_masses = masses * ~known
        carried = errors.carrier.carry(torch.cat([target.described.columns, own], 1), open_masses)
        if not carried.covered.all():
            guesses = errors.by_outputs.carry(own, open_masses).regrets
            carried = carried._replace(regrets=carried.regrets.where(carried.covered, guesses))
        guessed = float((open_masses * ~carried.covered) @ carried.regrets)
        noise = float(open_masses.square() @ carried.variances)
        value = float(open_masses @ carried.regrets)
        variance, settled = carried.error + noise + (_DOUBT * guessed) ** 2, 0.0
        low, high = _interval(value, variance, len(self.source))
        notes = [BLIND]
        if target.labelled is not None:
            actual = _regrets(self.problem, decisions[known], target.labelled)
            settled, share = float(masses[known] @ actual), float(open_masses.sum())
            gap, doubt = _label_gap(actual, carried, known, masses)
            # The few labels overrule the estimate only as far as they can show it to be wrong.
            trust = gap**2 / (gap**2 + doubt) if gap else 0.0
            ends = _interval(max(value + share * gap, 0), noise + share**2 * doubt, len(actual))
            value = max(value + share * trust * gap, 0)
            low, high, notes = min(ends[0], value), max(ends[1], value), []
        uncovered = float(open_masses @ (~carried.covered).double())
        if uncovered > _MUCH_UNCOVERED:
            notes.append(
                f"{uncovered:.0%} of the target is unlike every held-out row. The estimate is a "
                "guess there, and the regret may be well above its interval."
            )
        value, low, high = (settled + each for each in (value, low, high))
        mean, count = errors.carrier.mean, int(known.sum())
        return RegretEstimate(value, low, high, uncovered, mean, count, tuple(notes))

    def _output_columns(
        self, described: Described, outputs: ModelOutputs, reduce: Callable[[Tensor], Tensor]
    ) -> Tensor:
        """What a model makes of some rows, in a few columns: for items, its simulated regret."""
        if described.simulation is None:
            return reduce(outputs.predictions)
        return self._describer.simulated_regrets(described.simulation, outputs.decisions)[:, None]


def row_masses(rows: Instances) -> Tensor:
    """The rows' masses, summing to 1, shape ``(n,)``."""
    masses = (torch.ones(len(rows)) if rows.masses is None else rows.masses).double()
    return masses / masses.sum()


def _solved(rows: Instances, problem: DecisionProblem) -> Instances:
    assert rows.labels is not None
    labels = rows.labels.double()
    problem.check_labels(labels, "labels")
    return replace(rows, labels=labels, decisions=problem.solve(labels, context=rows.context))


def _regrets(problem: DecisionProblem, decisions: Tensor, solved: Instances) -> Tensor:
    assert solved.labels is not None
    return regret_of(problem, decisions, solved.labels, solved.context, solved.decisions)


def _label_gap(
    actual: Tensor, carried: CarriedRegrets, known: Tensor, masses: Tensor
) -> tuple[float, float]:
    """By how much the labelled rows' regret exceeds what was expected, and the variance of that."""
    if not masses[known].any():
        return 0.0, 0.0
    weights, gaps = masses[known] / masses[known].sum(), actual - carried.regrets[known]
    gap = weights @ gaps
    # A few rows can agree by chance, so the source's variance is the least that is believed.
    variance = max(float(weights @ (gaps - gap).square()), float(masses @ carried.variances))
    return float(gap), variance * float(weights.square().sum())


def _interval(value: float, variance: float, rows: int) -> tuple[float, float]:
    """Longer above than below: rows that miss the rare large regrets also look more certain."""
    reach = float(stats.t.ppf((1 + CONFIDENCE) / 2, max(rows - 1, 2))) * math.sqrt(variance)
    relative = min(reach / value, 1.0) if value else 1.0
    return max(value - reach * (1 - relative / 4), 0.0), value + reach * (1 + 1.5 * relative)


def _thinned(
    target: Instances, labels: Tensor | None, most: int, seed: int
) -> tuple[list[int], Instances]:
    """Every labelled row and at most ``most`` others, which take on the mass of the rest."""
    missing = np.ones(len(target), dtype=bool)
    if labels is not None:
        missing = ~has_labels(labels).numpy(force=True)
    masses, dropped = row_masses(target).numpy(force=True).copy(), np.flatnonzero(missing)
    dropped = np.random.default_rng(seed).permutation(dropped)[most:]
    masses[missing] *= missing.sum() / max(missing.sum() - len(dropped), 1)
    rows = np.setdiff1d(np.arange(len(target)), dropped).tolist()
    return rows, replace(target, masses=torch.from_numpy(masses)).take(rows)
