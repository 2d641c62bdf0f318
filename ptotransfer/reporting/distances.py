"""Distances between a table's domains, as text and as data."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from ptotransfer.distance.matrix import Pair
from ptotransfer.distance.result import Distance
from ptotransfer.distance.terms import Terms
from ptotransfer.reporting import text
from ptotransfer.reporting.columns import column_uses, describe_columns
from ptotransfer.tables.domains import Domains
from ptotransfer.tables.names import listing

_TARGETS_ACROSS = 12


@dataclass(frozen=True)
class DistanceSummary:
    """What the `distance` command found.

    Attributes:
        distances: By source and target.
        domains: The table's domains.
        left_out: Notes on domains that were not measured.
    """

    distances: Mapping[Pair, Distance]
    domains: Domains
    left_out: tuple[str, ...] = ()

    def to_dict(self) -> dict[str, Any]:
        """Every pair in full, with the columns used."""
        pairs = self.distances.items()
        return {
            "distances": [{"source": s, "target": t, **d.to_dict()} for (s, t), d in pairs],
            "columns": column_uses(self.domains.encoding, scale_labels=self.domains.scaled),
            "notes": list(self._notes()),
        }

    def to_frame(self) -> pd.DataFrame:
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
            for (source, target), d in self.distances.items()
        )

    def matrix(self) -> pd.DataFrame:
        """Sources down and targets across, in the table's order. A domain is 0 from itself."""
        found = self.to_frame().pivot(index="source", columns="target", values="distance")
        rows, columns = ([n for n in self.domains.tables if n in axis] for axis in found.axes)
        return found.loc[rows, columns].fillna(0.0)

    def text(self) -> str:
        """The columns used, then the pairs; or the matrix, and each target's nearest source."""
        matrix, pairs = self.matrix(), sorted(self.distances, key=lambda p: self.distances[p].value)
        blocks = [describe_columns(self.domains.encoding, scale_labels=self.domains.scaled)]
        if min(matrix.shape) > 1:
            nearest = {target: (source, target) for source, target in reversed(pairs)}
            pairs = [nearest[target] for target in matrix if target in nearest]
            blocks += ["From each source (down) to each target (across):", *_blocks(matrix)]
            blocks.append("Each target's nearest source:")
        notes = (text.paragraph(note) for note in (self._legend(), *self._notes()))
        return "\n\n".join([*blocks, self._table(pairs), *notes])

    def _table(self, pairs: list[Pair]) -> str:
        estimated = any(self.distances[pair].estimated for pair in pairs)

        def row(pair: Pair) -> list[object]:
            d = self.distances[pair]
            likely = [text.interval(*(d.interval or (None, None)))] * estimated
            return [*pair, d.value, d.lower, d.upper, *likely, *map(text.percent, d.shares)]

        header = ["source", "target", "distance", "lower", "upper", *["likely"] * estimated]
        return text.table(map(row, pairs), [*header, *Terms._fields], left=(0, 1))

    def _legend(self) -> str:
        solvers = " and ".join(sorted({d.solver for d in self.distances.values()}))
        return (
            f"Lower and upper enclose the exact cost (solver: {solvers}). The percentages are each "
            "term's share. Two of the target's own rows, taken at random, are about 1 apart."
        )

    def _notes(self) -> Iterator[str]:
        yield from self.left_out
        counts = Counter(note for d in self.distances.values() for note in d.notes)
        for note, count in counts.items():
            targets = list({t: None for (_, t), d in self.distances.items() if note in d.notes})
            yield note if count == len(self.distances) else f"Target {listing(targets)}: {note}"


def _blocks(matrix: pd.DataFrame) -> Iterator[str]:
    for start in range(0, matrix.shape[1], _TARGETS_ACROSS):
        part = matrix.iloc[:, start : start + _TARGETS_ACROSS]
        yield text.table(part.itertuples(name=None), ["source", *part.columns])
