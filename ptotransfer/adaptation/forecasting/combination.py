"""The members' weights and the spread of demand, both measured on sources that were left out."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Self

import numpy as np

from ptotransfer.adaptation.forecasting.profiles import compress, expand

SCENARIOS = 40
MEMBERS = ("trees", "network", "profile", "linear")

_SIZE_EDGES = np.array([0.1, 0.7, 1.5])
"""Predictions over the scale. Errors differ in shape on closed, quiet, usual and busy days."""

_FEWEST_ERRORS, _MIXES = 80, 400
_USUAL_WEIGHTS, _TOLERANCE, _SURENESS = np.array([0.3, 0.3, 0.22, 0.18]), 0.05, 10
"""The weights are a mean over all mixes, under a Dirichlet prior with this mean and concentration.

A mix that costs 5% more than another in the trial has 1/e of its say. The trial has few dates, and
the sources share their luck on each, so the mix that wins it is often poor afterwards.
"""

_HOPELESS = 3
"""A member that costs so many times as much as the best one gets no weight."""

_LEANS = np.array([0, -0.4, 0.4, -0.8, 0.8, -1.3, 1.3])

Parts = Mapping[str, np.ndarray]
"""Some members' predictions by name, with the ``"scale"`` and the ``"spread"`` of each order."""


@dataclass(frozen=True, eq=False)
class Combination:
    """Turns the members' predictions into one, with the demands that may come instead.

    Attributes:
        weights: One for each of :data:`MEMBERS`. They sum to 1.
        leans: For each output, how many spreads all but the linear blend are raised by. They
            predict one quantile or the mean, and the problem may be better served by another.
        errors: Equally likely errors, in spreads: for each output, for each size of prediction.
        robust: Whether one member that strays has less say: each is held within a spread of the
            profile, and the mean is taken on the profile's scale. That suits a quantile, and would
            bias a forecast of the mean.
    """

    weights: np.ndarray
    leans: np.ndarray
    errors: np.ndarray
    robust: np.ndarray = field(default_factory=lambda: np.zeros(()))

    @classmethod
    def fit(
        cls,
        parts: Parts,
        labels: np.ndarray,
        cost: Callable[[np.ndarray], float],
        ratios: np.ndarray | None,
    ) -> Self:
        """Choose on left-out ``labels``, by the ``cost`` of predictions for them.

        ``ratios`` are a newsvendor's critical ratios, one for each output. Its cost is cheap to
        work out, so it is searched more finely than another problem's.
        """
        outputs = labels.shape[1]
        plain = cls(
            np.array([0.5, 0.5, 0.0, 0.0]),
            np.zeros(outputs),
            np.zeros(0),
            np.array(float(ratios is not None)),
        )
        if ratios is None:
            leaning = (replace(plain, leans=np.full(outputs, lean)) for lean in _LEANS)
            plain = min(leaning, key=lambda each: cost(each.predict(parts)))
        else:
            errors = (labels - plain.predict(parts)) / parts["spread"]
            plain = replace(
                plain, leans=np.quantile(errors, ratios) - np.quantile(errors, ratios.mean())
            )

        alone = np.array([cost(parts[name]) if name in parts else np.inf for name in MEMBERS])
        usual = _USUAL_WEIGHTS * (alone <= _HOPELESS * alone.min())
        count = _MIXES // (20 if ratios is None else 1)
        draws = np.random.default_rng(0).gamma(_SURENESS * usual, size=(count, len(MEMBERS)))
        mixes = draws / draws.sum(axis=1, keepdims=True)
        costs = np.array([cost(replace(plain, weights=mix).predict(parts)) for mix in mixes])
        odds = np.exp((costs.min() - costs) / (_TOLERANCE * costs.min() + 1e-12))
        mixed = replace(plain, weights=odds @ mixes / odds.sum())

        predictions = mixed.predict(parts)
        errors, sizes = (labels - predictions) / parts["spread"], _sizes(predictions, parts)
        tables = np.empty((outputs, len(_SIZE_EDGES) + 1, SCENARIOS))
        for output, size in np.ndindex(tables.shape[:2]):
            pools = (errors[sizes[:, output] == size, output], errors[sizes == size])
            pool = next((each for each in pools if len(each) >= _FEWEST_ERRORS), errors)
            # The mean of each slice, not its middle, so that a long tail counts in full.
            table = np.quantile(pool, (np.arange(10 * SCENARIOS) + 0.5) / (10 * SCENARIOS))
            table = table.reshape(SCENARIOS, -1).mean(axis=1)
            if ratios is not None:  # the order is the critical quantile
                table -= table[min(int(np.ceil(ratios[output] * SCENARIOS - 1e-9)), SCENARIOS) - 1]
            tables[output, size] = table
        return replace(mixed, errors=tables)

    def predict(self, parts: Parts) -> np.ndarray:
        """The weighted mean of the members that are there, shape ``(n, outputs)``."""
        there = np.array([name in parts for name in MEMBERS])
        raised, scale = self.leans * parts["spread"], parts["scale"]
        each = np.stack(
            [parts[n] + (0 if n == "linear" else raised) for n in MEMBERS if n in parts]
        )
        mean = partial(np.average, axis=0, weights=self.weights[there] + 1e-12)
        if not self.robust.item():
            return np.asarray(mean(each))
        if "profile" in parts:
            centre = parts["profile"] + raised
            each = each.clip(centre - parts["spread"], centre + parts["spread"])
        return np.asarray(scale * expand(mean(compress(each / scale))))

    def scenarios(self, predictions: np.ndarray, parts: Parts) -> np.ndarray:
        """Equally likely labels, from least to greatest, shape ``(n, SCENARIOS, outputs)``."""
        errors = self.errors[np.arange(predictions.shape[1]), _sizes(predictions, parts)]
        return np.asarray(predictions[..., None] + parts["spread"][..., None] * errors).transpose(
            0, 2, 1
        )


def at_least(values: np.ndarray, least: float | None) -> np.ndarray:
    """The values, raised to ``least`` if there is one."""
    return values if least is None else np.maximum(values, least)


def _sizes(predictions: np.ndarray, parts: Parts) -> np.ndarray:
    return np.searchsorted(_SIZE_EDGES, np.abs(predictions) / parts["scale"])
