"""A ranking in the words of the user's table."""

from typing import Any

from ptotransfer.errors import option
from ptotransfer.ranking.domains import DomainRanking
from ptotransfer.ranking.result import RankedSource
from ptotransfer.reporting import text
from ptotransfer.reporting.columns import column_uses, describe_columns

_LARGE_RATIO = 1.5


def ranking_text(found: DomainRanking) -> str:
    """For a terminal, with the verdict after the table, where a long one leaves it in view."""
    columns = describe_columns(found.domains.encoding, scale_labels=found.domains.scale_labels)
    sentences = map(text.paragraph, (legend(found), verdict(found), *notes(found)))
    return "\n\n".join([columns, text.table(*score_table(found), left=(1,)), *sentences])


def ranking_data(found: DomainRanking) -> dict[str, Any]:
    """The ranking's own fields, with the target and the columns used."""
    return found.ranking.to_dict() | {
        "notes": notes(found),
        "target": found.target,
        "columns": column_uses(found.domains.encoding, scale_labels=found.domains.scale_labels),
    }


def domain_name(found: DomainRanking, domain: str) -> str:
    """Such as `store '17'`."""
    return found.domains.tables[domain].layout.describe_domain(domain)


def verdict(found: DomainRanking) -> str:
    """The answer in a sentence."""
    lines, tied = found.ranking.ranking, len(found.ranking.tied)
    target = (
        f"{domain_name(found, found.target)} ({len(found.domains.tables[found.target]):,} rows)"
    )
    if tied and tied == len(lines) - 1:
        return f"No source stands out for {target}."
    said = f"The best source for {target} is {domain_name(found, lines[0].source)}"
    if lines[0].first is not None and len(lines) > 1:
        said += f", which came first in {text.percent(lines[0].first)} of resamples"
    return f"{said}, but it is no clear winner." if tied else f"{said}."


def legend(found: DomainRanking) -> str:
    """What the table's numbers are."""
    ranking, labeled = found.ranking, found.domains.tables[found.target].labeled
    described = ranking.description
    if not labeled and ranking.by == "distance":
        described = "The transport cost of features."
    if labeled and found.domains.scale_labels:
        described += " Each source's labels are first brought to the target's level."
    return f"Score ({ranking.by}; lower is better): {described}"


def notes(found: DomainRanking) -> list[str]:
    """Everything that the reader of the order should know."""
    return [*found.ranking.notes, *found.notes, *_scaling_hint(found)]


def score_table(found: DomainRanking) -> tuple[list[list[object]], list[str]]:
    """The ranking's rows and header. Without resampling, it has no interval."""
    lines = found.ranking.ranking
    resampled = lines[0].first is not None

    def row(place: int, line: RankedSource) -> list[object]:
        spread = [text.interval(line.low, line.high), text.percent(line.first)] if resampled else []
        return [place, line.source, line.score, *spread, line.distance, line.rows]

    spread = ["95% interval", "first"] if resampled else []
    header = ["", "source", "score", *spread, "distance", "rows"]
    return [row(*each) for each in enumerate(lines, start=1)], header


def _scaling_hint(found: DomainRanking) -> list[str]:
    tables, target = found.domains.tables, found.domains.tables[found.target]
    if found.domains.scale_labels or not target.labeled:
        return []
    ratios = [tables[s.source].label_scale() / target.label_scale() for s in found.ranking.ranking]
    unlike = sum(not 1 / _LARGE_RATIO < ratio < _LARGE_RATIO for ratio in ratios)
    hint = (
        "Most sources have much larger or smaller labels than the target, which counts against "
        f"them. To compare patterns and not size, add {option('scale_labels', True)}."
    )
    return [hint] if 2 * unlike > len(ratios) else []
