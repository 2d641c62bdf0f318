"""Rankings and distances among the domains of one table: what `rank` and `distance` run."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import copy_context
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from operator import itemgetter
from typing import Any, Self, TypeAlias

import torch

from ptotransfer.arrays import using_threads
from ptotransfer.distance.explain import Explanation, explain
from ptotransfer.distance.ground import GroundCost
from ptotransfer.distance.result import Distance
from ptotransfer.distance.scales import at_level
from ptotransfer.distance.target import PreparedTarget
from ptotransfer.distance.terms import DEFAULT_WEIGHTS
from ptotransfer.errors import InputError, naming, option
from ptotransfer.instances import Instances
from ptotransfer.problems.base import DecisionProblem, is_built_in
from ptotransfer.progress import track
from ptotransfer.ranking.rank import rank_sources
from ptotransfer.ranking.result import Ranking
from ptotransfer.ranking.rules import RULE_NAMES
from ptotransfer.ranking.scores import Map
from ptotransfer.tables.encoding import Encoding
from ptotransfer.tables.labels import check_labels
from ptotransfer.tables.names import listing
from ptotransfer.tables.table import Table

DomainPair: TypeAlias = tuple[str, str]
"""The names of a source and a target."""

MAX_DOMAINS = 200

_THREADED_PAIRS = range(200_000, 20_000_000)
"""Smaller solves spend their time in Python, and each larger one needs the memory budget."""

_MOST_THREADS = 4


@dataclass(frozen=True)
class Domains:
    """Every domain of a table as `Instances`, and the way back to the user's rows.

    Attributes:
        problem: What is decided.
        encoding: What turned columns into features.
        tables: Each domain's rows, in natural order of the names.
        instances: The same rows, encoded, with labels in the user's units.
        scale_labels: Whether a source's labels are brought to its target's level.
    """

    problem: DecisionProblem
    encoding: Encoding
    tables: dict[str, Table]
    instances: dict[str, Instances]
    scale_labels: bool = False

    @classmethod
    def of(cls, table: Table, problem: DecisionProblem, *, scale_labels: bool = False) -> Self:
        """Check a table's labels against the problem, and encode all its domains alike."""
        check_labels(table, problem, scale_labels=scale_labels)
        encoding = Encoding.fit(table)
        encoding.check_fits(table)
        tables = table.by_domain()
        instances = {name: encoding.instances(part) for name, part in tables.items()}
        return cls(problem, encoding, tables, instances, scale_labels)

    def sources_for(self, target: str | None) -> tuple[list[str], tuple[str, ...]]:
        """The other domains that a model could learn from, and a note on any that it could not."""
        others = [name for name in self.instances if name != target]
        unlabeled = [name for name in others if self.instances[name].labels is None]
        if len(unlabeled) == len(others):
            raise InputError(
                "There is no source: besides the target, the table needs a domain with labels.",
                argument="domain",
                remedy=_more_domains(),
            )
        note = f"Left out as sources, since they have no labels: {listing(unlabeled, 20)}."
        return [name for name in others if name not in unlabeled], (note,) if unlabeled else ()

    def as_source(self, name: str, target: str) -> Instances:
        """One domain as it is compared with another."""
        source = self.instances[name]
        return at_level(source, self.instances[target]) if self.scale_labels else source

    @property
    def notes(self) -> tuple[str, ...]:
        """Sentences on what the table holds that a comparison does not use."""
        if not any(t.sold_out is not None and t.sold_out.any() for t in self.tables.values()):
            return ()
        return ("Rows that sold out are compared by their sales, though their demand was higher.",)

    @contextmanager
    def locating_errors(self) -> Iterator[None]:
        """Name an instance that the problem cannot solve by its line in the user's file."""
        try:
            yield
        except InputError as error:
            for name in self.instances if error.row is not None else ():
                with self.tables[name].locating_errors():
                    GroundCost(self.problem).prepare(self.instances[name], "domain")
            raise


@dataclass(frozen=True)
class DomainRanking:
    """A table's other domains, ranked as sources for one target.

    Attributes:
        notes: On the table, such as on domains that were not ranked.
    """

    ranking: Ranking
    domains: Domains
    target: str
    notes: tuple[str, ...] = ()

    def explain(
        self, sources: Iterable[str], *, seed: int = 0, **options: float
    ) -> dict[str, Explanation]:
        """Each source's distance, split among columns and rows. ``options`` go to `explain`."""
        domains, weights = self.domains, self.ranking.weights
        ground = GroundCost(domains.problem)
        target = PreparedTarget(domains.instances[self.target], ground, seed=seed)
        return {
            name: explain(target, domains.as_source(name, self.target), weights, **options)
            for name in sources
        }


@dataclass(frozen=True)
class DomainDistances:
    """Distances between a table's domains, without their couplings.

    Attributes:
        notes: On the table, such as on domains that were not measured.
    """

    distances: dict[DomainPair, Distance]
    domains: Domains
    notes: tuple[str, ...] = ()


def rank_domains(
    table: Table,
    target: str,
    problem: DecisionProblem,
    *,
    scale_labels: bool = False,
    map: Map | None = None,
    progress: bool = False,
    **options: Any,
) -> DomainRanking:
    """Rank a table's other labelled domains for ``target``, with :func:`rank_sources`' options.

    Without a ``map``, large sources are shared among a few threads.
    """
    target = table.find_domain(target, "target")
    domains = Domains.of(table, problem, scale_labels=scale_labels)
    names, left_out = domains.sources_for(target)
    sources = {name: domains.as_source(name, target) for name in names}
    rows = domains.instances[target]
    ours = options.get("by", "auto") in RULE_NAMES
    threads = _threads(domains, [(name, target) for name in names]) if ours else 1
    with domains.locating_errors(), _thread_map(threads) as local:
        ranking = rank_sources(
            sources, rows, problem, map=map or local, progress=progress, **options
        )
    return DomainRanking(ranking, domains, target, left_out + domains.notes)


def measure_domains(
    table: Table,
    problem: DecisionProblem,
    *,
    source: str | None = None,
    target: str | None = None,
    scale_labels: bool = False,
    seed: int = 0,
    map: Map | None = None,
    progress: bool = False,
    **options: Any,
) -> DomainDistances:
    """The distance from ``source`` to ``target``. Every domain takes a role that is left out.

    ``options`` are those of `PreparedTarget.distance`. Without a ``map``, large pairs are shared
    among a few threads.
    """
    source = None if source is None else table.find_domain(source, "source")
    target = None if target is None else table.find_domain(target, "target")
    if source is None and target is None and len(table.domains) > MAX_DOMAINS:
        raise InputError(
            f"The table has {len(table.domains):,} domains, and the whole matrix is limited to "
            f"{MAX_DOMAINS}.",
            argument="target",
            remedy=f"Choose a {option('target')} or a {option('source')}, or keep fewer with "
            f"{option('where')}.",
        )
    domains = Domains.of(table, problem, scale_labels=scale_labels)
    pairs, left_out = _pairs(domains, source, target)
    if any(options.get("weights", DEFAULT_WEIGHTS)[1:]):
        _refuse_unlabeled_source(domains, pairs)

    def work() -> Iterator[tuple[DomainPair, Instances, PreparedTarget]]:
        for name, group in groupby(pairs, key=itemgetter(1)):
            prepared = PreparedTarget(domains.instances[name], GroundCost(problem), seed=seed)
            yield from ((pair, domains.instances[pair[0]], prepared) for pair in group)

    alone = len(pairs) == 1  # the solver's own progress is then the one to show
    measure = partial(_distance, scale_labels, options | {"progress": progress and alone})
    with domains.locating_errors(), _thread_map(_threads(domains, pairs)) as local:
        found = (local if alone else map or local)(measure, work())
        distances = list(track(found, "Pairs", len(pairs), progress and not alone))
    measured = dict(zip(pairs, distances, strict=True))
    return DomainDistances(measured, domains, left_out + domains.notes)


def _distance(
    scale_labels: bool, options: dict[str, Any], work: tuple[DomainPair, Instances, PreparedTarget]
) -> Distance:
    (source_name, target_name), source, target = work
    source = at_level(source, target.instances) if scale_labels else source
    with naming(f"From {source_name!r} to {target_name!r}"):
        return replace(target.distance(source, **options), coupling=None, potentials=None)


def _pairs(
    domains: Domains, source: str | None, target: str | None
) -> tuple[list[DomainPair], tuple[str, ...]]:
    """The pairs that the user means, target by target, and a note on any domain left out."""
    if source is not None and target is not None:
        return [(source, target)], ()
    if len(domains.tables) < 2:
        raise InputError(
            "The table has only one domain.", argument="domain", remedy=_more_domains()
        )
    sources, left_out = domains.sources_for(target) if source is None else ([source], ())
    targets = domains.tables if target is None else [target]
    return [(s, t) for t in targets for s in sources if s != t], left_out


def _refuse_unlabeled_source(domains: Domains, pairs: Sequence[DomainPair]) -> None:
    for source, target in pairs:
        if domains.tables[target].labeled and not domains.tables[source].labeled:
            raise InputError(
                f"The source {source!r} has no labels.",
                argument="source",
                remedy=f"Make it the {option('target')}, or compare features alone with "
                f"{option('weights', (1, 0, 0))}.",
            )


def _more_domains() -> str:
    return (
        f"Name the column that tells domains apart with {option('domain')}, or give one file for "
        "each."
    )


def _threads(domains: Domains, pairs: Sequence[DomainPair]) -> int:
    """How many threads these pairs repay. A user's own problem may not bear two."""
    largest = max(len(domains.tables[s]) * len(domains.tables[t]) for s, t in pairs)
    if is_built_in(domains.problem) and largest in _THREADED_PAIRS:
        return min(torch.get_num_threads(), _MOST_THREADS, len(pairs))
    return 1


@contextmanager
def _thread_map(threads: int) -> Iterator[Map]:
    """A ``map`` over so many threads. Torch's own are turned off, or they would crowd the cores."""
    if threads == 1:
        yield map
        return
    pool = ThreadPoolExecutor(threads)

    def threaded(function: Callable[[Any], Any], items: Iterable[Any]) -> Iterable[Any]:
        caller = copy_context()  # which knows how to spell an option in an error
        return pool.map(lambda item: caller.copy().run(function, item), items)

    with using_threads(1):
        try:
            yield threaded
        finally:
            pool.shutdown(cancel_futures=True)
