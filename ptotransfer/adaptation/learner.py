"""Weighted, deterministic training of a linear model for the cost of its decisions."""

from dataclasses import dataclass

import numpy as np
import torch

from ptotransfer.adaptation import priors
from ptotransfer.adaptation.descent import Descent
from ptotransfer.adaptation.linear import LinearForm
from ptotransfer.adaptation.quantile import quantile_regression
from ptotransfer.adaptation.rows import Rows
from ptotransfer.problems.base import DecisionProblem
from ptotransfer.problems.newsvendor import Newsvendor


@dataclass(frozen=True)
class Learner:
    """Minimises ``Σ w_i loss_i / L + ½ ‖u‖²`` over the step ``u`` from a prior's mean.

    ``L`` is the mean loss before the step, so the labels' unit does not matter. A newsvendor's
    model is exact. A fit takes milliseconds, and cross-validation and backtests need thousands.
    """

    problem: DecisionProblem
    form: LinearForm

    def train(self, rows: Rows, weights: np.ndarray | None = None) -> np.ndarray:
        """Coefficients from these rows alone. A weight is how many rows one counts for."""
        inputs, labels = self.form.inputs(rows.features), rows.scaled_labels
        prior = priors.from_scratch(self.form, inputs, labels)
        weights = np.ones(len(rows)) if weights is None else weights
        fitted = self._fit(inputs, labels, weights, prior)
        looser = priors.loosened(prior, self.form, inputs, labels, fitted)
        return fitted if looser is None else self._fit(inputs, labels, weights, looser)

    def fine_tune(self, start: np.ndarray, models: np.ndarray, rows: Rows) -> np.ndarray:
        """``start``, moved towards these rows in the ways that the sources' ``models`` differ."""
        inputs, labels = self.form.inputs(rows.features), rows.scaled_labels
        prior = priors.among_sources(self.form, start, models, inputs, labels)
        return self._fit(inputs, labels, np.ones(len(rows)), prior)

    def costs(self, models: np.ndarray, rows: Rows) -> np.ndarray:
        """Each model's regret on each row in the user's units, shape ``(models, n)``."""
        optimal = self.problem.objective(self.problem.solve(rows.labels), rows.labels)
        predictions = (rows.scale * self.form.predict(model, rows.features) for model in models)
        values = [self.problem.objective(self.problem.solve(p), rows.labels) for p in predictions]
        return np.maximum(self.problem.sign * (np.stack(values) - optimal), 0.0)

    def _fit(
        self, inputs: np.ndarray, labels: np.ndarray, weights: np.ndarray, prior: priors.Prior
    ) -> np.ndarray:
        if type(self.problem) is not Newsvendor:  # a subclass may have another objective
            given = torch.tensor(labels), torch.tensor(weights)
            return Descent(self.problem, self.form, inputs, *given, prior).run()
        level = self.problem.underage / (self.problem.underage + self.problem.overage)
        weights = weights.repeat(inputs.shape[1] // len(weights))
        steps = np.zeros_like(prior.mean)
        for group, (x, y) in enumerate(zip(inputs, self.form.grouped(labels), strict=True)):
            misses = y - x @ prior.mean[group]
            loss = np.average(np.maximum(level * misses, (level - 1) * misses), weights=weights)
            if loss > 1e-9 * np.abs(y).mean():
                turned = x @ prior.root[group] / loss
                steps[group] = quantile_regression(turned, misses / loss, weights, level)
        return prior.at(steps)
