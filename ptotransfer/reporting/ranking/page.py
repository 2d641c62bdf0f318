"""The page that explains a ranking: which terms, columns and rows make a source far."""

import pandas as pd

from ptotransfer.distance.explain import Explanation
from ptotransfer.distance.terms import Terms
from ptotransfer.progress import track
from ptotransfer.ranking.domains import DomainRanking
from ptotransfer.reporting import columns, text
from ptotransfer.reporting.heat_map import heat_map
from ptotransfer.reporting.page import Page
from ptotransfer.reporting.ranking import figures, parts, summary
from ptotransfer.transport import DEFAULT_MEMORY_GB

_BEST, _WORST = 15, 5
_BEST_IN_DETAIL, _WORST_IN_DETAIL = 3, 2
_COLUMNS_SHOWN, _COLUMNS_IN_DETAIL = 10, 5


def ranking_page(
    found: DomainRanking, *, memory_gb: float = DEFAULT_MEMORY_GB, seed: int = 0
) -> Page:
    """Build the page. The best and the worst sources are solved again, for their couplings."""
    shown = track(_ends(found, _BEST, _WORST), "Report")
    explained = found.explain(shown, seed=seed, memory_gb=memory_gb)
    page = Page(f"Sources for {summary.domain_name(found, found.target)}")
    _add_verdict(page, found)
    _add_causes(page, found, explained)
    page.heading("The best and the worst in detail")
    page.paragraph(
        "The columns that set a source behind the best come first. Values are mean ± standard "
        "deviation, in the file's units. A row far above the others may be a closed day or a slip."
    )
    for name in _ends(found, _BEST_IN_DETAIL, _WORST_IN_DETAIL):
        _add_source(page, found, name, explained)
    page.heading("Every source")
    page.table(*summary.score_table(found), left=(1,))
    _add_inputs(page, found)
    return page


def _ends(found: DomainRanking, best: int, worst: int) -> list[str]:
    names = [line.source for line in found.ranking.ranking]
    return names[:best] + names[best:][-worst:]


def _add_verdict(page: Page, found: DomainRanking) -> None:
    ranking = found.ranking
    page.verdict(summary.verdict(found))
    if notes := summary.notes(found):
        page.bullets(notes)
    shown = ranking.ranking[: _BEST + _WORST]
    caption = summary.legend(found)
    if len(shown) < len(ranking.ranking):
        caption = f"The best {len(shown)} of {len(ranking.ranking):,} sources. {caption}"
    if shown[0].first is not None:
        caption += " Lines are 95% intervals. Blue sources cannot be told apart from the best."
    page.figure(figures.score_chart(shown, [ranking.best, *ranking.tied]), caption)


def _add_causes(page: Page, found: DomainRanking, explained: dict[str, Explanation]) -> None:
    ranking = found.ranking
    which = (
        f"The best {_BEST} and the worst {_WORST}"
        if len(explained) < len(ranking.ranking)
        else "All"
    )
    page.heading("What makes a source far")
    caveat = " The order follows the score, so a nearer source can rank lower."
    page.paragraph(
        "The distance matches a source's rows with the target's as well as it can, and adds up "
        "how the matches differ: in their features, in their labels, and in what the source's "
        "decision would cost the target. Two of the target's own rows are about 1 apart."
        + ("" if ranking.by == "distance" else caveat)
    )
    terms = pd.DataFrame(
        [(e.features.sum(), e.labels.sum(), e.decisions) for e in explained.values()],
        index=list(explained),
        columns=Terms._fields,
    )
    used = [term for term, weight in ranking.weights._asdict().items() if weight]
    page.figure(figures.term_chart(terms[used]), f"{which} sources, best first, by term.")
    encoding = found.domains.encoding
    split = pd.DataFrame({name: parts.column_parts(e, encoding) for name, e in explained.items()}).T
    largest = split.max().nlargest(_COLUMNS_SHOWN)
    shown = split[list(largest.index[largest > 0])].rename_axis("source")
    if not shown.empty:
        page.figure(
            heat_map(shown, "What each column adds to the distance"),
            "The columns that add most. One that is alike all the way down sets no source apart: "
            "the date does that when the target covers only part of the year.",
        )


def _add_source(
    page: Page, found: DomainRanking, name: str, explained: dict[str, Explanation]
) -> None:
    """A source's columns and rows; for any but the best, beside the best's."""
    ranking, domains = found.ranking, found.domains
    source, target = domains.tables[name], domains.tables[found.target]
    place = [line.source for line in ranking.ranking].index(name) + 1
    compared = {"here": name} | ({"with the best source": ranking.best} if place > 1 else {})
    page.heading(f"{place}. {summary.domain_name(found, name)}", level=3)
    adds = pd.DataFrame(
        {
            f"adds {where}": parts.column_parts(explained[each], domains.encoding)
            for where, each in compared.items()
        }
    )
    excess = adds.iloc[:, 0] - adds.iloc[:, 1:].sum(axis=1)
    page.table(
        [
            [column, *adds.loc[column], *(parts.typical(t, column) for t in (source, target))]
            for column in excess[adds.any(axis=1)].nlargest(_COLUMNS_IN_DETAIL).index
        ],
        ["column", *adds, "values here", "in the target"],
    )
    rows = dict(zip(ranking.scores.sources, ranking.scores.rows, strict=True))
    scores = {f"score {where}": rows[each] for where, each in compared.items()}
    page.paragraph("The target's rows that add most to its score:")
    page.table(parts.worst_rows(target, *scores.values()), [*parts.row_header(target), *scores])
    page.paragraph("Its own rows that are farthest from their matches in the target:")
    farthest = parts.worst_rows(source, explained[name].source_rows)
    page.table(farthest, [*parts.row_header(source), "distance"])


def _add_inputs(page: Page, found: DomainRanking) -> None:
    domains, weights = found.domains, found.ranking.weights._asdict()
    page.heading("What was compared")
    counted = ", ".join(f"{term} {text.percent(weight)}" for term, weight in weights.items())
    page.paragraph(f"The problem is {domains.problem!r}. The distance's weights are {counted}.")
    uses = columns.column_uses(domains.encoding, scale_labels=domains.scale_labels)
    page.table(columns.grouped(uses), columns.HEADER, left=(0, 1))
    if warnings := domains.tables[found.target].notes:
        page.heading("Warnings about the table", level=3)
        page.bullets(warnings)
