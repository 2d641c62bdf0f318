"""A small network for episodes, in NumPy.

At this size a step takes a third of torch's time, and torch's optimisers take longer to import than
the whole training.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

_WIDTH, _BATCH = 64, 256
_RATE, _DECAY, _WARM_UP = 6e-3, 1.0, 20


@dataclass(frozen=True, eq=False)
class Perceptron:
    """Two hidden layers with ReLU. The prediction is its outputs times each row's own units.

    Attributes:
        centre: Of each input.
        deviation: Of each input.
        weights: Every layer's matrix and bias, end to end.
    """

    centre: np.ndarray
    deviation: np.ndarray
    weights: np.ndarray

    @classmethod
    def start(cls, inputs: np.ndarray, units: int, rng: np.random.Generator) -> Self:
        """An untrained network for such inputs, which predicts 0."""
        size = sum((rows + 1) * columns for rows, columns in _shapes(inputs.shape[1], units))
        deviation = inputs.std(axis=0)
        # An input that never varied in training must not move a later prediction.
        deviation[deviation < 1e-6] = 1e30
        network = cls(inputs.mean(axis=0), deviation, np.zeros(size, np.float32))
        for matrix, _ in network._layers(network.weights, units)[:-1]:
            matrix[:] = rng.normal(0, (2 * len(matrix)) ** -0.5, matrix.shape)
        return network

    def trained(
        self,
        inputs: np.ndarray,
        units: np.ndarray,
        labels: np.ndarray,
        quantile: float | None,
        steps: int,
        rng: np.random.Generator,
    ) -> Self:
        """A copy after so many steps of AdamW towards the labels' ``quantile``, or their mean."""
        inputs, units = self._standard(inputs), units.astype(np.float32)
        labels, network = labels.astype(np.float32), replace(self, weights=self.weights.copy())
        weights = network.weights
        mean, square = np.zeros_like(weights), np.zeros_like(weights)
        for step, rows in enumerate(rng.integers(len(labels), size=(steps, _BATCH)), start=1):
            gradient = network.gradient(inputs[rows], units[rows], labels[rows], quantile)
            mean += 0.1 * (gradient - mean)
            square += 0.01 * (gradient * gradient - square)
            rate = _RATE * min(step / _WARM_UP, 1 - (step - 1) / steps)
            unbiased = (1 - 0.99**step) ** 0.5 / (1 - 0.9**step)
            weights -= rate * (unbiased * mean / (np.sqrt(square) + 1e-8) + _DECAY * weights)
        return network

    def predict(self, inputs: np.ndarray, units: np.ndarray) -> np.ndarray:
        """One prediction for each row of ``inputs`` and of ``units``."""
        layers = self._layers(self.weights, units.shape[1])
        return np.einsum("nu,nu->n", _forward(self._standard(inputs), layers)[-1], units)

    def gradient(
        self, standard: np.ndarray, units: np.ndarray, labels: np.ndarray, quantile: float | None
    ) -> np.ndarray:
        """Of the mean pinball loss, or half the mean squared error, in the shape of ``weights``."""
        layers, gradient = self._layers(self.weights, units.shape[1]), np.empty_like(self.weights)
        *values, outputs = _forward(standard, layers)
        errors = np.einsum("nu,nu->n", outputs, units) - labels
        slopes = errors if quantile is None else (errors > 0) - np.float32(quantile)
        back = units * (slopes / len(labels))[:, None]
        for at, (matrix, bias) in reversed([*enumerate(self._layers(gradient, units.shape[1]))]):
            matrix[:], bias[:] = values[at].T @ back, back.sum(axis=0)
            if at:
                back = back @ layers[at][0].T * (values[at] > 0)
        return gradient

    def _standard(self, inputs: np.ndarray) -> np.ndarray:
        return np.arcsinh((inputs - self.centre) / self.deviation).astype(np.float32)

    def _layers(self, flat: np.ndarray, units: int) -> list[tuple[np.ndarray, np.ndarray]]:
        """Each layer's matrix and bias, as views of ``flat``."""
        layers, start = [], 0
        for rows, columns in _shapes(len(self.centre), units):
            block = flat[start : (start := start + (rows + 1) * columns)].reshape(-1, columns)
            layers.append((block[:-1], block[-1]))
        return layers


def _shapes(inputs: int, units: int) -> list[tuple[int, int]]:
    return [(inputs, _WIDTH), (_WIDTH, _WIDTH), (_WIDTH, units)]


def _forward(inputs: np.ndarray, layers: list[tuple[np.ndarray, np.ndarray]]) -> list[np.ndarray]:
    """The inputs, each hidden layer's values, and the outputs."""
    values = [inputs]
    for matrix, bias in layers[:-1]:
        values.append(np.maximum(values[-1] @ matrix + bias, 0))
    return [*values, values[-1] @ layers[-1][0] + layers[-1][1]]
