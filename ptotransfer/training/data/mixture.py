"""How much each source counts, and which rows of them and the target an epoch trains on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from torch import Tensor

from ptotransfer.datasets.sampling import random_stream
from ptotransfer.errors import InputError, check_number, unknown_name
from ptotransfer.instances import Instances
from ptotransfer.problems.base import DecisionProblem
from ptotransfer.ranking.scores import score_sources

WEIGHTINGS = ("auto", "uniform", "pooled")


@dataclass(frozen=True)
class Mixture:
    """Draws each epoch's rows from datasets laid end to end, of which the last is the target.

    Attributes:
        masses: For each dataset, how much each of its rows counts within it.
        shares: Each dataset's share of an epoch.
        size: The rows of an epoch.
        seed: Fixes every epoch's rows.
    """

    masses: Sequence[np.ndarray]
    shares: Sequence[float]
    size: int
    seed: int

    def rows(self, epoch: int, target_only_from: int | None = None) -> np.ndarray:
        """One epoch's rows, shuffled. From ``target_only_from`` on, they are the target's alone.

        They are drawn at even steps along the cumulative chances, so every dataset gets its share
        to within one row, and no row is repeated before its equals have all been drawn.
        """
        shares = self.shares
        if target_only_from is not None and epoch >= target_only_from:
            shares = [0.0] * (len(shares) - 1) + [1.0]
        stream = random_stream(self.seed, "mixture", str(epoch))
        orders, chances, first = [], [], 0
        for masses, share in zip(self.masses, shares, strict=True):
            if share > 0:
                order = stream.permutation(len(masses))
                orders.append(first + order)
                chances.append(share * masses[order] / masses.sum())
            first += len(masses)
        cumulative = np.concatenate(chances).cumsum()
        steps = (stream.uniform() + np.arange(self.size)) / self.size * cumulative[-1]
        drawn = np.concatenate(orders)[np.searchsorted(cumulative, steps, side="right")]
        return stream.permutation(drawn)


def check_weights(weights: Any, sources: Mapping[str, Any]) -> str | dict[str, float]:
    """A weighting's name, or the given weights brought to a sum of 1, heaviest first."""
    if not isinstance(weights, Mapping):
        if not isinstance(weights, str) or weights not in WEIGHTINGS:
            raise unknown_name("weights", weights, [*WEIGHTINGS, "{source: weight}"])
        return weights
    given = {str(name): check_number(each, f"weights[{name!r}]") for name, each in weights.items()}
    for name in given.keys() - sources.keys():
        raise unknown_name("source in weights", name, sources)
    if not (total := sum(given.values())):
        raise InputError(
            "No source has a weight above 0.",
            argument="weights",
            remedy="Give one, or set target_share=1 to train on the target alone.",
        )
    heaviest_first = sorted(sources, key=lambda name: -given.get(name, 0.0))
    return {name: given.get(name, 0.0) / total for name in heaviest_first}


def weighed_by_labels(
    weights: Mapping[str, float], sources: Mapping[str, Instances], target: Instances, seed: int
) -> dict[str, float]:
    """``weights`` times the squares of those that the sources get for predicting the labels.

    A row of many labels gives one decision, so a few rows' decisions leave conflicting sources
    tied with good ones, where their labels would not. With one label a row, they say the same.
    """
    if len(weights) == 1 or target.labels is None or target.labels[0].numel() == 1:
        return dict(weights)
    bare: dict[str, Any] = {"decisions": None, "context": None}
    leaders = {name: replace(sources[name], **bare) for name in weights}
    fits = score_sources(leaders, replace(target, **bare), _LeastSquares(), seed=seed)
    return {name: weights[name] * share**2 for name, share in fits.source_weights().items()}


class _LeastSquares(DecisionProblem):
    """Decides on the labels themselves, so that regret is half the squared error."""

    sense, linear = "max", True

    def solve(self, labels: Tensor) -> Tensor:
        return labels.clone()

    def objective(self, decisions: Tensor, labels: Tensor) -> Tensor:
        return (decisions * (labels - decisions / 2)).flatten(1).sum(dim=1)
