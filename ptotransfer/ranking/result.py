"""What a ranking returns."""

from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any

from ptotransfer.distance.terms import Terms
from ptotransfer.ranking.closeness import Closeness
from ptotransfer.ranking.scores import SourceScores

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class RankedSource:
    """One line of a ranking. The last three are ``None`` for a source that was not resampled.

    Attributes:
        source: Its name.
        score: What the order follows; lower is better.
        distance: The plain distance from all its rows, whatever the rule.
        rows: How many rows it has.
        low: The lower end of the score's 95% interval.
        high: The upper end.
        first: The share of resamples in which it came first.
    """

    source: str
    score: float
    distance: float
    rows: int
    low: float | None = None
    high: float | None = None
    first: float | None = None


@dataclass(frozen=True, eq=False)
class Ranking:
    """Sources in order, best first.

    Attributes:
        by: The rule that gave the scores, never ``"auto"``.
        ranking: A line for each source.
        weights: The distance's weights, as used.
        tied: The sources that cannot be told apart from the best, if any.
        closeness: The nearest leader beside the target's distance to itself, if it was measured.
        notes: Sentences on anything that the reader of the order should know.
        scores: Each source's score on each target row, and its distance in full.
    """

    by: str
    ranking: tuple[RankedSource, ...]
    weights: Terms
    tied: tuple[str, ...]
    closeness: Closeness | None
    notes: tuple[str, ...]
    scores: SourceScores = field(repr=False)

    @property
    def best(self) -> str:
        """The name of the first source."""
        return self.ranking[0].source

    @property
    def description(self) -> str:
        """One sentence on what the score is."""
        return self.scores.description

    @property
    def estimated(self) -> bool:
        """Whether scores or distances are from samples, to keep solves under context in budget."""
        return self.scores.estimated or any(d.estimated for d in self.scores.distances)

    def to_frame(self) -> "pd.DataFrame":
        """A row for each source, with the fields of :class:`RankedSource` as columns."""
        import pandas as pd

        frame = pd.DataFrame([asdict(line) for line in self.ranking])
        return frame.astype(dict.fromkeys(("low", "high", "first"), float))

    def to_dict(self) -> dict[str, Any]:
        """Everything but ``scores``, as plain data."""
        return {
            "by": self.by,
            "ranking": [asdict(line) for line in self.ranking],
            "weights": self.weights._asdict(),
            "tied": list(self.tied),
            "closeness": None if self.closeness is None else self.closeness._asdict(),
            "estimated": self.estimated,
            "notes": list(self.notes),
        }

    def __str__(self) -> str:
        table = self.to_frame().dropna(axis=1, how="all")
        text = table.to_string(index=False, float_format="{:.3g}".format, na_rep="–")
        return "\n".join([f"Ranked by {self.by}. {self.description}", text, *self.notes])
