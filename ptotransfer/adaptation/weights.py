"""`source_weights`: how much each source should count for a target, with nothing trained."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ptotransfer.adaptation.array_library import read_learnable
from ptotransfer.adaptation.library import holds_tables
from ptotransfer.errors import InputError, naming, option
from ptotransfer.instances import Instances, check_sources
from ptotransfer.problems.base import DecisionProblem, check_is_problem
from ptotransfer.ranking.domains import Domains
from ptotransfer.ranking.rules.baselines import Measure
from ptotransfer.ranking.scores import score_sources
from ptotransfer.tables.labels import check_labels
from ptotransfer.tables.names import listing
from ptotransfer.tables.new_rows import read_history
from ptotransfer.tables.reading import read_table
from ptotransfer.tables.spec import TableSpec


def source_weights(
    sources: Any,
    target: Any,
    problem: DecisionProblem,
    *,
    by: str | Measure = "auto",
    scale_labels: bool = False,
    seed: int = 0,
    **table_options: Any,
) -> dict[str, float]:
    """Each source's weight in training a model for ``target``, best first, summing to 1.

    Nothing is trained. The five best sources of :func:`rank_sources` share the weight: evenly if
    the target's rows cannot tell them apart, and a clear winner takes it all. A source that gets
    no weight is left out.

    Args:
        sources: Datasets by name: `Instances`, ``(features, labels)`` pairs, data modules or
            loaders. With ``labels=``, tables instead: one DataFrame or file with a ``domain``
            column, or one for each name.
        target: Its rows, in the form of the sources', or the name of one of the table's domains.
            Without labels, features alone count.
        problem: Gives decisions and their regret.
        by: The ranking rule, or your own function.
        scale_labels: Whether each source's labels are first brought to the target's level.
        seed: Fixes every sample.
        **table_options: The roles of a table's columns, as for :func:`transfer`.

    Examples:
        >>> import numpy as np
        >>> from ptotransfer import Newsvendor
        >>> days, demand = np.array([[0.0], [1.0]]), np.array([[10.0], [20.0]])
        >>> sources = {"busy": (days, demand + 20), "alike": (days, demand + 1)}
        >>> source_weights(sources, (days, demand), Newsvendor(4, 1))
        {'alike': 1.0}
    """
    check_is_problem(problem)
    if table_options or holds_tables(sources):
        sources, target = _from_tables(sources, target, problem, scale_labels, table_options)
    else:
        if not isinstance(sources, Mapping):
            check_sources(sources)
        sources = {name: _read(data, f"Source {name!r}", seed) for name, data in sources.items()}
        target = _read(target, "The target", seed)
    scores = score_sources(sources, target, problem, by=by, scale_labels=scale_labels, seed=seed)
    return scores.source_weights()


def _read(data: Any, subject: str, seed: int) -> Instances:
    with naming(subject):
        return read_learnable(data, seed)


def _from_tables(
    data: Any, target: Any, problem: DecisionProblem, scale_labels: bool, options: dict[str, Any]
) -> tuple[dict[str, Instances], Instances]:
    """The labelled domains that are not the target, and the target, under one encoding."""
    file_options = options.pop("file_options", None)
    spec = TableSpec.from_dict({"labels": (), **options}, file_options)
    table = read_table(data, spec, allow_single=True)
    table.warn()
    domains = Domains.of(table, problem, scale_labels=scale_labels)
    name: str | None
    if (isinstance(target, str) and not Path(target).is_file()) or hasattr(target, "__index__"):
        name = table.find_domain(str(target), "target")
        rows = domains.instances[name]
    else:
        own = read_history(target, domains.encoding, others=True, unlabeled=True, file=spec.file)
        own.warn()
        if len(own.domains) > 1:
            raise InputError(
                f"The target holds several domains: {listing(own.domains)}.",
                argument="target",
                remedy=f"Give one domain's rows, or its name as {option('target')}.",
            )
        own = own.take(own.has_labels) if own.has_labels.any() else own
        check_labels(own, problem)
        name, rows = own.domains[0] if spec.domain else None, domains.encoding.instances(own)
    return {each: domains.instances[each] for each in domains.sources_for(name)[0]}, rows
