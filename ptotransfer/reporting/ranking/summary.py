"""A ranking in the words of the user's table."""

from dataclasses import dataclass
from typing import Any

from ptotransfer.problems.base import DecisionProblem
from ptotransfer.ranking.result import RankedSource, Ranking
from ptotransfer.reporting import text
from ptotransfer.reporting.columns import column_uses, describe_columns
from ptotransfer.tables.domains import Domains

_LARGE_RATIO = 1.5


@dataclass(frozen=True)
class RankSummary:
    """What the `rank` command found.

    Attributes:
        ranking: The sources, best first.
        domains: The table's domains, the target among them.
        target: Its name.
        problem: What is decided.
        left_out: Notes on domains that were not ranked.
    """

    ranking: Ranking
    domains: Domains
    target: str
    problem: DecisionProblem
    left_out: tuple[str, ...] = ()

    def name(self, domain: str) -> str:
        """Such as `store '17'`."""
        return self.domains.tables[domain].describe_domain(domain)

    @property
    def verdict(self) -> str:
        """The answer in a sentence."""
        best, tied = self.ranking.ranking[0], len(self.ranking.tied)
        rows = len(self.domains.tables[self.target])
        if tied and tied == len(self.ranking.ranking) - 1:
            return f"No source stands out for {self.name(self.target)} ({rows:,} rows)."
        said = f"The best source for {self.name(self.target)} ({rows:,} rows) is "
        said += self.name(best.source)
        if best.first is not None and len(self.ranking.ranking) > 1:
            said += f", which came first in {text.percent(best.first)} of resamples"
        return f"{said}, but it is no clear winner." if tied else f"{said}."

    @property
    def legend(self) -> str:
        """What the table's numbers are."""
        if not self.domains.tables[self.target].labeled:
            return f"Score ({self.ranking.by}; lower is better): The transport cost of features."
        units = " Labels count as multiples of their domain's mean." * self.domains.scaled
        return f"Score ({self.ranking.by}; lower is better): {self.ranking.description}{units}"

    @property
    def notes(self) -> list[str]:
        """Everything that the reader of the order should know."""
        return [*self.ranking.notes, *self.left_out, *self._scaling_hint()]

    def table(self) -> tuple[list[list[object]], list[str]]:
        """The ranking's rows and header. Without resampling, it has no interval."""
        resampled = self.ranking.ranking[0].first is not None

        def row(place: int, line: RankedSource) -> list[object]:
            spread = [text.interval(line.low, line.high), text.percent(line.first)] * resampled
            return [place, line.source, line.score, *spread, line.distance, line.rows]

        header = ["", "source", "score", *["95% interval", "first"] * resampled, "distance", "rows"]
        return [row(*each) for each in enumerate(self.ranking.ranking, start=1)], header

    def text(self) -> str:
        """For a terminal, with the verdict after the table, where a long one leaves it in view."""
        columns = describe_columns(self.domains.encoding, scale_labels=self.domains.scaled)
        sentences = map(text.paragraph, (self.legend, self.verdict, *self.notes))
        return "\n\n".join([columns, text.table(*self.table(), left=(1,)), *sentences])

    def to_dict(self) -> dict[str, Any]:
        """The ranking's own fields, with the target and the columns used."""
        return self.ranking.to_dict() | {
            "notes": self.notes,
            "target": self.target,
            "columns": column_uses(self.domains.encoding, scale_labels=self.domains.scaled),
        }

    def _scaling_hint(self) -> list[str]:
        tables, target = self.domains.tables, self.domains.tables[self.target]
        if self.domains.scaled or not target.labeled:
            return []
        ratios = [
            tables[s.source].label_scale() / target.label_scale() for s in self.ranking.ranking
        ]
        unlike = sum(not 1 / _LARGE_RATIO < ratio < _LARGE_RATIO for ratio in ratios)
        hint = (
            "Most sources have much larger or smaller labels than the target, which counts "
            "against them. To compare patterns and not size, add --scale-labels."
        )
        return [hint] if 2 * unlike > len(ratios) else []
