"""Distances between many pairs of named datasets."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby
from operator import itemgetter
from typing import Any

from ptotransfer.distance.ground import GroundCost
from ptotransfer.distance.result import Distance
from ptotransfer.distance.target import PreparedTarget
from ptotransfer.errors import naming
from ptotransfer.instances import Instances
from ptotransfer.problems.base import DecisionProblem

Pair = tuple[str, str]
"""The names of a source and a target."""


def pair_distances(
    datasets: Mapping[str, Instances],
    pairs: Sequence[Pair],
    problem: DecisionProblem,
    *,
    seed: int = 0,
    map: Callable[..., Iterable[Distance]] = map,
    **options: Any,
) -> dict[Pair, Distance]:
    """Each pair's distance, without its coupling. ``options`` go to `PreparedTarget.distance`.

    Neighbouring pairs with one target share its decisions and scales.
    """

    def work() -> Iterator[tuple[Pair, Instances, PreparedTarget]]:
        for target, group in groupby(pairs, key=itemgetter(1)):
            prepared = PreparedTarget(datasets[target], GroundCost(problem), seed=seed)
            yield from ((pair, datasets[pair[0]], prepared) for pair in group)

    return dict(zip(pairs, map(partial(_distance, options), work()), strict=True))


def _distance(options: dict[str, Any], work: tuple[Pair, Instances, PreparedTarget]) -> Distance:
    (source_name, target_name), source, prepared = work
    with naming(f"From {source_name!r} to {target_name!r}"):
        return replace(prepared.distance(source, **options), coupling=None, potentials=None)
