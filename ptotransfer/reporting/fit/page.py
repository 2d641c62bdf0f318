"""One HTML page for a run that learnt from sources."""

from collections.abc import Mapping
from typing import Any

from matplotlib.figure import Figure

from ptotransfer.errors import option
from ptotransfer.reporting.fit import comparison as words
from ptotransfer.reporting.fit.summary import opening
from ptotransfer.reporting.page import Page

_METHODS = (
    "Transfer draws the sources' rows by the weights below.",
    "The target alone trains on the target's rows only, and keeps its best epoch on validation.",
    "All pooled draws every row of the sources and the target alike, and keeps its last epoch.",
)


def transfer_page(result: Mapping[str, Any], figures: Mapping[str, tuple[Figure, str]]) -> Page:
    """The comparison if one was made, the course of training, and what each source gave."""
    transfer, comparison = result["transfer"], result["comparison"]
    page = Page("Did transfer help?" if comparison else "What the model learnt from")
    page.paragraph(opening(result))
    if comparison is None:
        page.paragraph(f"To see whether the sources helped, add {option('compare', True)}.")
    else:
        page.verdict(words.verdict(comparison))
        page.figure(*figures["comparison"])
        page.table(words.comparison_rows(comparison), words.COLUMNS)
        page.paragraph(
            "Regret is what a model's decisions lose against knowing the outcome, here on average "
            f"over {comparison['test_rows']:,} test rows on which nothing was chosen. "
            f"{words.INTERVAL_NOTE} All three train the same model for as many epochs."
        )
        page.bullets(_METHODS)
    page.heading("Training")
    page.paragraph(words.fine_tuning_sentence(transfer))
    if "training" in figures:
        page.figure(*figures["training"])
    page.heading("Sources")
    page.paragraph(
        "A source's score says how badly it would serve the target's training rows. Its weight is "
        "its share of the rows that are drawn from the sources."
    )
    page.figure(*figures["sources"])
    page.table(words.source_rows(transfer), words.SOURCE_COLUMNS)
    return page
