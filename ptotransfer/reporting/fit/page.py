"""One HTML page for a run that learnt from sources."""

from collections.abc import Mapping
from typing import Any

from matplotlib.figure import Figure

from ptotransfer.errors import option
from ptotransfer.reporting.fit import comparison as words
from ptotransfer.reporting.fit.summary import opening
from ptotransfer.reporting.page import Page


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
        page.bullets(
            f"{each['method'].capitalize()}: {words.METHODS[each['method']]}."
            for each in words.compared(comparison)
        )
        page.paragraph(
            f"{words.REGRET_NOTE} Nothing was chosen on the {comparison['test_rows']:,} test rows, "
            f"and all three models trained for as many steps. {words.INTERVAL_NOTE}"
        )
    page.heading("Training")
    page.paragraph(words.fine_tuning_sentence(transfer))
    if "training" in figures:
        page.figure(*figures["training"])
    page.heading("Sources")
    page.paragraph(words.weighing(transfer))
    page.figure(*figures["sources"])
    page.table(*words.source_table(transfer))
    return page
