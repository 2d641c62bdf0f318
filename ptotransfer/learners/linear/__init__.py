"""A linear model, trained deterministically for the cost of its decisions."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from math import prod
from typing import Any, Self

import numpy as np

from ptotransfer.learners.base import Rows
from ptotransfer.learners.linear import priors
from ptotransfer.learners.linear.form import LinearForm
from ptotransfer.learners.linear.quantile import quantile_regression
from ptotransfer.problems.base import DecisionProblem
from ptotransfer.problems.newsvendor import Newsvendor


@dataclass(frozen=True, eq=False)
class LinearLearner:
    """Minimises ``Σ w_i loss_i / L + ½ ‖u‖²`` over the step ``u`` from a prior's mean.

    ``L`` is the mean loss before the step, so the labels' unit does not matter. A newsvendor's
    model is exact. A fit takes milliseconds, and cross-validation and backtests need thousands.
    A model is its coefficients, shape ``(groups, inputs + 1)``.

    Attributes:
        problem: Judges the decisions.
        form: Turns coefficients into predictions.
        standard: Each input's mean and deviation, shape ``(2, inputs)``, for features that no
            table's encoding has standardised.
    """

    problem: DecisionProblem
    form: LinearForm
    standard: np.ndarray | None = field(default=None, repr=False)

    name = "linear"

    @classmethod
    def for_sources(
        cls, problem: DecisionProblem, sources: Sequence[Rows], seed: int = 0, given: Any = None
    ) -> Self:
        """The learner for raw features. Those of shape ``(n, *label_shape, d)`` describe items."""
        features, labels = sources[0].features.shape[1:], sources[0].labels.shape[1:]
        of_items = len(features) > 1 and features[:-1] == labels
        width = features[-1] if of_items else prod(features)
        form = LinearForm.of(problem, [rows.labels for rows in sources], width, shared=of_items)
        inputs = np.concatenate([rows.features.reshape(-1, width) for rows in sources], dtype=float)
        flags = ((inputs == 0) | (inputs == 1)).all(axis=0)
        means, deviations = inputs.mean(axis=0), inputs.std(axis=0)
        varying = ~flags & (deviations > 1e-12 * np.abs(means))
        return cls(problem, form, np.stack([means * ~flags, np.where(varying, deviations, 1.0)]))

    def train(self, rows: Rows, start: np.ndarray | None = None) -> np.ndarray:
        """Coefficients from these rows alone. ``start`` can save time, and changes nothing else."""
        inputs, labels = self._inputs(rows.features), rows.scaled_labels
        prior = priors.from_scratch(self.form, inputs, labels)
        fitted = self._fit(inputs, rows, prior, start)
        looser = priors.loosened(prior, self.form, inputs, labels, fitted)
        return fitted if looser is None else self._fit(inputs, rows, looser)

    def fine_tune(self, models: Sequence[np.ndarray], shares: np.ndarray, rows: Rows) -> np.ndarray:
        """The models' weighted mean, moved towards these rows in the ways that they differ."""
        inputs, stacked = self._inputs(rows.features), np.asarray(models)
        start = np.tensordot(shares, stacked, 1)
        prior = priors.among_sources(self.form, start, stacked, inputs, rows.scaled_labels)
        return self._fit(inputs, rows, prior)

    def predict(self, model: np.ndarray, features: np.ndarray) -> np.ndarray:
        """The predicted labels over their scale, shape ``(n, *label_shape)``.

        A stack of models gives a stack of predictions.
        """
        return self.form.predict(model, self._standardized(features))

    def settings(self) -> dict[str, Any]:
        """Data for JSON, for :meth:`restore`."""
        standard = None if self.standard is None else self.standard.tolist()
        return {"form": asdict(self.form), "standard": standard}

    @classmethod
    def restore(
        cls, problem: DecisionProblem, settings: Mapping[str, Any], given: Any = None
    ) -> Self:
        """Undo :meth:`settings`."""
        form: dict[str, Any] = {
            k: tuple(v) if isinstance(v, list) else v for k, v in settings["form"].items()
        }
        standard = None if settings["standard"] is None else np.array(settings["standard"], float)
        return cls(problem, LinearForm(**form), standard)

    def to_arrays(self, model: np.ndarray) -> dict[str, np.ndarray]:
        """A model as named arrays."""
        return {"coefficients": model}

    def from_arrays(self, arrays: Mapping[str, np.ndarray]) -> np.ndarray:
        """Undo :meth:`to_arrays`."""
        model = np.asarray(arrays["coefficients"], dtype=np.float64)
        if model.ndim != 2 or len(model) != self.form.groups or not np.isfinite(model).all():
            raise ValueError("the coefficients are not finite, or do not match the labels")
        return model

    def _standardized(self, features: np.ndarray) -> np.ndarray:
        if self.standard is None:
            return features
        means, deviations = self.standard
        inputs = (features.reshape(len(features), -1, len(means)) - means) / deviations
        return np.asarray(inputs[:, 0] if inputs.shape[1] == 1 else inputs)

    def _inputs(self, features: np.ndarray) -> np.ndarray:
        return self.form.inputs(self._standardized(features))

    def _fit(
        self,
        inputs: np.ndarray,
        rows: Rows,
        prior: priors.GaussianPrior,
        near: np.ndarray | None = None,
    ) -> np.ndarray:
        if type(self.problem) is not Newsvendor:  # a subclass may have another objective
            from ptotransfer.learners.linear.descent import Descent  # loads the losses

            return Descent(self.problem, self.form, inputs, rows, prior).run()
        underage, overage = (
            self.form.grouped(np.broadcast_to(np.asarray(cost), rows.labels.shape))
            for cost in (self.problem.underage, self.problem.overage)
        )
        repeated = rows.row_weights.repeat(inputs.shape[1] // len(rows))
        steps = np.zeros_like(prior.mean)
        for group, y in enumerate(self.form.grouped(rows.scaled_labels)):
            x, stakes = inputs[group], underage[group] + overage[group]
            levels, weights = underage[group] / stakes, repeated * (stakes / stakes.mean())
            misses = y - x @ prior.mean[group]
            loss = np.average(np.maximum(levels * misses, (levels - 1) * misses), weights=weights)
            if loss > 1e-9 * np.abs(y).mean():
                guess = None if near is None else y - x @ near[group]
                turned = x @ (prior.root[group] / loss)
                steps[group] = quantile_regression(turned, misses / loss, weights, levels, guess)
        return prior.at(steps)
