"""A target, prepared once, against which any number of sources are measured."""

import copy
from collections.abc import Mapping, Sequence
from typing import Self

import numpy as np
import torch
from torch import Tensor

from ptotransfer import transport
from ptotransfer.distance.estimate import draw_sample
from ptotransfer.distance.ground import (
    MAX_SOLVES,
    GroundCost,
    PreparedInstances,
    check_is_instances,
    require_affordable,
)
from ptotransfer.distance.pairs import WeightedCost
from ptotransfer.distance.result import Distance
from ptotransfer.distance.scales import measure_scales
from ptotransfer.distance.terms import (
    DEFAULT_WEIGHTS,
    FEATURES_ALONE,
    Terms,
    as_terms,
    normalized_weights,
)
from ptotransfer.errors import InputError, check_count, option
from ptotransfer.instances import Instances, aligned
from ptotransfer.transport.costs import read
from ptotransfer.transport.memory import require_available

_WHOLE_MATRICES = 3  # A term, and what computing it takes.

UNLABELLED = (
    "The target has no labels, so this compares features alone. It cannot see a source whose "
    "features look alike but whose labels, and so decisions, differ."
)


class PreparedTarget:
    """A target with its decisions and its scales, which every source shares.

    Args:
        target: The dataset to measure against.
        ground: How two instances are compared, with the problem.
        scales: ``True`` measures them on the target, ``False`` turns them off; or three numbers.
        seed: Picks the rows that give the scales, for a target of over 2,048, and an estimate.
        name: What messages call the target.

    Attributes:
        instances: The target as the user gave it, whose order of columns sources are put in.
        given: The target's rows, with any decisions that were supplied.
        optimal: The same with their optimal decisions, against which regret is measured.
        notes: Sentences on anything that the reader of a distance to it should know.
    """

    def __init__(
        self,
        target: Instances,
        ground: GroundCost,
        *,
        scales: bool | Sequence[float] = True,
        seed: int = 0,
        name: str = "target",
    ) -> None:
        self.ground, self.seed = ground, check_count(seed, "seed", minimum=0)
        self.instances, self.given = target, ground.prepare(target, name)
        supplied = target.decisions is not None and self.given.objectives is not None
        self.optimal = ground.deciding(self.given) if supplied else self.given
        self.notes: tuple[str, ...] = ()
        if scales is True:
            self.scales, self.notes = measure_scales(ground, self.optimal, seed)
        else:
            self.scales = as_terms(
                (1, 1, 1) if scales is False else scales, "scales", positive=True
            )
        if self.given.labels is None:
            self.notes += (UNLABELLED,)

    def take(self, rows: np.ndarray) -> Self:
        """Some of the target's rows, under the scales of all."""
        part = copy.copy(self)
        part.given, part.optimal = self.given.take(rows), self.optimal.take(rows)
        return part

    def prepare(
        self, source: Instances | PreparedInstances, name: str = "source"
    ) -> PreparedInstances:
        """``source`` with its columns in the target's order, ready to compare more than once."""
        if isinstance(source, PreparedInstances):
            return source
        check_is_instances(source, name)
        source = aligned(source, like=self.instances)
        return self.ground.prepare(source, name, self.given.features.device)

    def weights(self, weights: Sequence[float]) -> Terms:
        """The weights as they apply to this target: features alone if it has no labels."""
        terms = normalized_weights(weights)
        return FEATURES_ALONE if self.given.labels is None else terms

    def cost(self, term: str, source: PreparedInstances) -> Tensor:
        """One unscaled term between a prepared source and the target, shape ``(n, m)``."""
        self._check(term, source)
        n, m = len(source), len(self.given)
        work = f"Holding the costs between {n:,} and {m:,} rows"
        require_available(8 * _WHOLE_MATRICES * n * m, work, "use a sample of the rows")
        if term == "decisions":
            require_affordable(self.ground, source, self.given)
        return self.ground.cost(term, source, self.given)

    def scaled_costs(
        self, source: PreparedInstances, terms: Sequence[str] = Terms._fields
    ) -> Tensor:
        """The named terms over their scales, shape ``(terms, n, m)``, on the CPU."""
        if "decisions" in terms:
            require_affordable(self.ground, source, self.given)
        costs = np.empty((len(terms), len(source), len(self.given)))
        for term, out in zip(terms, costs, strict=True):
            read(self._weighted(source, {term: 1.0}, {}).blocks(), slice(0, len(out)), out)
        return torch.from_numpy(costs)

    def distance(
        self,
        source: Instances | PreparedInstances,
        weights: Sequence[float] = DEFAULT_WEIGHTS,
        *,
        solver: str = "auto",
        tolerance: float = 0.05,
        memory_gb: float = transport.DEFAULT_MEMORY_GB,
        max_instances: int | None = None,
        progress: bool = False,
        known: Mapping[str, Tensor] | None = None,
    ) -> Distance:
        """The distance from ``source``. ``known`` holds unscaled terms that are already computed.

        The other arguments are those of :func:`dataset_distance`.
        """
        used, rows = self.weights(weights), self.prepare(source)
        whole = self._weighted(rows, used._asdict(), known or {})
        if max_instances is not None:
            check_count(max_instances, option("max_instances"), minimum=2)
        affordable = self.ground.affordable_rows(rows, self.given) if whole.solves_again else None
        size = min(filter(None, (max_instances, affordable)), default=None)
        sample = draw_sample(whole, size, self.seed)
        cost = sample.cost if sample else whole
        transport.check_settings(solver, tolerance, memory_gb, cost.shape)
        cost = cost.holding_terms() if solver == "sinkhorn" else cost.holding_what_pays(memory_gb)
        solved = transport.solve(
            cost.blocks(),
            cost.source.masses,
            cost.target.masses,
            solver=solver,
            tolerance=tolerance,
            memory_gb=memory_gb,
            progress=progress,
        )
        parts, notes, interval = cost.parts(solved.coupling), self.notes + solved.notes, None
        if sample and affordable:
            notes += (
                f"{sample.note()} There is no interval, since all rows under all contexts would "
                f"take over {MAX_SOLVES:,} solves.",
            )
        elif sample:
            notes += (f"{sample.note()} The interval allows for that.",)
            interval = sample.interval(solved, progress)
        return Distance(
            value=max(solved.value, 0.0),
            lower=max(solved.lower, 0.0),
            upper=max(solved.upper, 0.0),
            shares=normalized_weights(parts) if any(parts) else used,
            weights=used,
            scales=self.scales,
            solver=solved.solver,
            score_under=self.ground.score_under,
            coupling=None if sample else solved.coupling,
            potentials=None if sample else solved.target_potential,
            estimated=sample is not None,
            interval=interval,
            notes=notes,
        )

    def _weighted(
        self, source: PreparedInstances, weights: Mapping[str, float], known: Mapping[str, Tensor]
    ) -> WeightedCost:
        factors = {term: w / getattr(self.scales, term) for term, w in weights.items() if w}
        for term in factors:
            self._check(term, source)
        return WeightedCost(self.ground, source, self.given, factors, known)

    def _check(self, term: str, source: PreparedInstances) -> None:
        if term == "decisions" and self.ground.problem is None:
            raise InputError(
                "The decision term needs a problem.",
                argument="problem",
                remedy="Give one, or a weight of 0.",
            )
        if term != "features" and getattr(source, term) is None:
            raise InputError(
                "The source has no labels.",
                argument="source",
                remedy=f"Give them, or compare features alone with {option('weights', (1, 0, 0))}.",
            )
