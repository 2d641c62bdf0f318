"""Distances between a table's domains, as text and as data."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import pandas as pd

from ptotransfer.distance.terms import Terms
from ptotransfer.ranking.domains import DomainDistances, DomainPair
from ptotransfer.reporting import text
from ptotransfer.reporting.columns import column_uses, describe_columns
from ptotransfer.tables.names import listing

_TARGETS_ACROSS = 12


def distances_data(found: DomainDistances) -> dict[str, Any]:
    """Every pair in full, with the columns used."""
    pairs = found.distances.items()
    return {
        "distances": [{"source": s, "target": t, **d.to_dict()} for (s, t), d in pairs],
        "columns": column_uses(found.domains.encoding, scale_labels=found.domains.scale_labels),
        "notes": list(_notes(found)),
    }


def distances_frame(found: DomainDistances) -> pd.DataFrame:
    """A row for each pair."""
    return pd.DataFrame(
        {
            "source": source,
            "target": target,
            "distance": d.value,
            "lower": d.lower,
            "upper": d.upper,
            **{f"{term}_share": share for term, share in d.shares._asdict().items()},
            "estimated": d.estimated,
        }
        for (source, target), d in found.distances.items()
    )


def distances_matrix(found: DomainDistances) -> pd.DataFrame:
    """Sources down and targets across, in the table's order. A domain is 0 from itself."""
    matrix = distances_frame(found).pivot(index="source", columns="target", values="distance")
    rows, columns = ([n for n in found.domains.tables if n in axis] for axis in matrix.axes)
    return matrix.loc[rows, columns].fillna(0.0)


def distances_text(found: DomainDistances) -> str:
    """The columns used, then the pairs; or the matrix, and each target's nearest source."""
    matrix = distances_matrix(found)
    pairs = sorted(found.distances, key=lambda pair: found.distances[pair].value)
    blocks = [describe_columns(found.domains.encoding, scale_labels=found.domains.scale_labels)]
    if min(matrix.shape) > 1:
        nearest = {target: (source, target) for source, target in reversed(pairs)}
        pairs = [nearest[target] for target in matrix if target in nearest]
        blocks += ["From each source (down) to each target (across):", *_blocks(matrix)]
        blocks.append("Each target's nearest source:")
    notes = (text.paragraph(note) for note in (_legend(found), *_notes(found)))
    return "\n\n".join([*blocks, _table(found, pairs), *notes])


def _table(found: DomainDistances, pairs: list[DomainPair]) -> str:
    intervals = any(found.distances[pair].interval for pair in pairs)

    def row(pair: DomainPair) -> list[object]:
        d = found.distances[pair]
        likely = [text.interval(*(d.interval or (None, None)))] if intervals else []
        return [*pair, d.value, d.lower, d.upper, *likely, *map(text.percent, d.shares)]

    header = ["source", "target", "distance", "lower", "upper", *(["likely"] if intervals else [])]
    return text.table(map(row, pairs), [*header, *Terms._fields], left=(0, 1))


def _legend(found: DomainDistances) -> str:
    solvers = " and ".join(sorted({d.solver for d in found.distances.values()}))
    return (
        f"Lower and upper enclose the exact cost (solver: {solvers}). The percentages are each "
        "term's share. Two of the target's own rows, taken at random, are about 1 apart."
    )


def _notes(found: DomainDistances) -> Iterator[str]:
    yield from found.notes
    counts = Counter(note for d in found.distances.values() for note in d.notes)
    for note, count in counts.items():
        targets = list({t: None for (_, t), d in found.distances.items() if note in d.notes})
        yield note if count == len(found.distances) else f"Target {listing(targets)}: {note}"


def _blocks(matrix: pd.DataFrame) -> Iterator[str]:
    for start in range(0, matrix.shape[1], _TARGETS_ACROSS):
        part = matrix.iloc[:, start : start + _TARGETS_ACROSS]
        yield text.table(part.itertuples(name=None), ["source", *part.columns])
