"""A model for a target that has too few rows to rank the sources or to check a model on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from operator import eq

import numpy as np

from ptotransfer.adaptation.deciding import Spread
from ptotransfer.adaptation.forecasting import Prior, target_prior
from ptotransfer.adaptation.selection import FOLDS
from ptotransfer.adaptation.sources import TrainedSources, sample, scaled
from ptotransfer.adaptation.strategies import TargetModel
from ptotransfer.errors import InputError, check_number, option, unknown_name
from ptotransfer.learners.base import Rows
from ptotransfer.problems.newsvendor import Newsvendor
from ptotransfer.tables.names import domain_parts

STRATEGY = "weighted"
OVERTAKEN = "Its rows chose the sources and the level, so what else was said of it is not used."
_ROWS = 20_000
_OTHERS = 0.02
"""The weight that other products keep, so that the target's rows can turn to them."""

_DOUBT_OF_ONE = 2.0
"""One or two sources cannot show how much domains differ in size, so their size says little."""


@dataclass(frozen=True)
class Hints:
    """What the user says of the targets, apart from their rows.

    Attributes:
        like: Sources that they resemble.
        level: A rough mean of their labels.
        attributes: Numbers that describe each domain.
        columns: The columns that name a domain, such as the store and the product.
    """

    like: Sequence[str] = ()
    level: float | None = None
    attributes: Mapping[str, np.ndarray] | None = None
    columns: Sequence[str] = ()

    def __post_init__(self) -> None:
        if self.level is not None:
            check_number(self.level, option("level"), positive=True)

    def __bool__(self) -> bool:
        return bool(self.like or self.level or self.attributes)

    def describe(self, target: str) -> bool:
        """Whether they say anything of this target."""
        return bool(self.like or self.level or target in (self.attributes or ()))

    def check(self, target: str, rows: int) -> None:
        """Refuse a target of which nothing is known."""
        if not rows and not self.describe(target):
            raise InputError(
                f"The target, {target!r}, has no labels, and nothing else is known of it.",
                argument="target",
                remedy=f"Describe it with {describing_options()}.",
            )

    def prior(self, sources: TrainedSources, target: str, rows: int) -> Prior | None:
        """What to believe of a target with so many rows, or ``None`` if they are all there is."""
        self.check(target, rows)
        for name in self.like:
            if name not in sources.rows:
                raise unknown_name("source", name, sources.rows)
        attributes = self.attributes if target in (self.attributes or ()) else None
        if rows >= FOLDS and not self.describe(target):
            return None
        peers = self._peers(sources.names, target, attributes)
        labels = {name: sources.rows[name].labels for name in peers}
        like = [name for name in self.like if name in labels]
        prior = target_prior(
            labels, like=like, level=self.level, attributes=attributes, target=target
        )
        if others := [name for name in sources.rows if name not in labels]:
            weights = {name: (1 - _OTHERS) * weight for name, weight in prior.weights.items()}
            prior = replace(
                prior,
                weights=weights | dict.fromkeys(others, _OTHERS / len(others)),
                pattern_from=f"{prior.pattern_from}, among the {len(peers):,} that share its "
                + " or ".join(self.columns),
            )
        if self.describe(target):
            return prior
        return replace(prior, doubt=float(np.hypot(prior.doubt, _DOUBT_OF_ONE / len(labels))))

    def _peers(
        self, names: list[str], target: str, attributes: Mapping[str, np.ndarray] | None
    ) -> list[str]:
        """The sources that a guess draws on: for a new store's rolls, the other stores' rolls.

        They are all the sources where none shares a part of its name, or the hints are of others.
        """
        own = domain_parts(target, self.columns)
        peers = [name for name in names if any(map(eq, own, domain_parts(name, self.columns)))]
        liked = not self.like or not set(self.like).isdisjoint(peers)
        described = attributes is None or len(attributes.keys() & peers) > 1
        return peers if peers and liked and described else names


def as_names(names: object) -> list[str]:
    """One domain's name, several or none, as texts."""
    return [] if names is None else [str(name) for name in np.ravel(np.array(names, dtype=object))]


def describing_options() -> str:
    """The options that describe a target without rows, as the user would type them."""
    return f"{option('like')}, {option('level')} or {option('attributes')}"


def from_prior(sources: TrainedSources, prior: Prior, target: Rows | None) -> TargetModel:
    """One model of the sources' rows in the prior's shares, at the level that it and the rows give.

    Pooled rows vary more than any one source's, so a newsvendor's margin covers not knowing which
    of them the target will resemble.
    """
    shares = {name: share for name, share in prior.weights.items() if share > 0}
    size = sum(share * len(sources.rows[name]) for name, share in shares.items())
    parts = []
    for name, share in shares.items():
        rows = sample(scaled(sources.rows[name], True), max(int(share * _ROWS), 1), sources.seed)
        parts.append(rows.weighted(share * size / rows.row_weights.sum()))
    labels = parts[0].labels[:0] if target is None else target.labels
    level = float(prior.scale(labels.reshape(len(labels), parts[0].labels[0].size))) or 1.0
    if target is not None and len(target):
        parts.append(replace(target, scale=level))
    pool = Rows.concat(parts, level)
    start = sources.pooled_model if sources.scale_labels else None
    ranked = dict(sorted(shares.items(), key=lambda each: -each[1]))
    model = TargetModel(sources.learner, sources.train(pool, start), level, ranked)
    problem = sources.learnt_problem
    if type(problem) is not Newsvendor:
        return model
    critical = problem.critical_ratio().numpy().ravel()
    return replace(model, spread=Spread.of([(model.predict(pool.features), pool)], critical))
