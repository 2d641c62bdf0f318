"""The table and the verdict that say whether transfer helped, and what the sources gave."""

from collections.abc import Mapping
from typing import Any

from ptotransfer.reporting.text import interval, number, paragraph, percent, table

COLUMNS = ["trained by", "test regret", "95% interval", "transfer saves", "95% interval", "in %"]
SOURCE_COLUMNS = ["source", "score", "weight"]
INTERVAL_NOTE = (
    "The intervals allow for which test rows were drawn, and not for the seed of training."
)

_OPENINGS = {
    "helped": "Transfer helped.",
    "hurt": "Transfer did harm.",
    "unclear": "These rows do not show that transfer beats both alternatives.",
}
_NAMES = {"target alone": "the target alone", "all pooled": "all rows pooled"}


def comparison_text(comparison: Mapping[str, Any]) -> str:
    """The comparison for a terminal."""
    opening = f"On the target's {comparison['test_rows']:,} test rows:"
    closing = paragraph(f"{verdict(comparison)} {INTERVAL_NOTE}")
    return "\n\n".join([opening, table(comparison_rows(comparison), COLUMNS), closing])


def comparison_rows(comparison: Mapping[str, Any]) -> list[list[object]]:
    """A row of `COLUMNS` for each method."""
    rows = []
    for method in comparison["methods"]:
        regret, saving = method["regret"], method["saving"]
        saved = ["", "", ""]
        if saving is not None:
            ends = interval(saving["low"], saving["high"])
            saved = [number(saving["mean"]), ends, percent(_share_saved(method))]
        ends = interval(regret["low"], regret["high"])
        rows.append([method["method"], regret["mean"], ends, *saved])
    return rows


def verdict(comparison: Mapping[str, Any]) -> str:
    """Whether transfer helped, and by how much against each alternative."""
    clauses = " and ".join(map(_against, comparison["methods"][1:]))
    return f"{_OPENINGS[comparison['verdict']]} Its regret is {clauses}."


def source_rows(transfer: Mapping[str, Any]) -> list[list[object]]:
    """A row of `SOURCE_COLUMNS` for each source, best first."""
    return [
        [each["source"], each["score"], f"{each['weight']:.1%}"] for each in transfer["sources"]
    ]


def fine_tuning_sentence(transfer: Mapping[str, Any]) -> str:
    """When the run turned to the target, and which of the two models it kept."""
    tuning = transfer["fine_tuning"]
    if tuning is None:
        return "The model was not fine-tuned on the target."
    began = f"Fine-tuning on the target began after epoch {tuning['start_epoch']}"
    before, after = number(tuning["source_score"]), number(tuning["tuned_score"])
    if tuning["kept"] == "source":
        return f"{began}. It did not beat the validation regret of {before}, so it was undone."
    return f"{began}, and took the validation regret from {before} to {after}."


def _against(method: Mapping[str, Any]) -> str:
    name, saving, share = _NAMES[method["method"]], method["saving"], _share_saved(method)
    if saving["low"] > 0:
        return f"{percent(share)} below that of {name}"
    if saving["high"] < 0:
        excess = number(-saving["mean"]) if share is None else percent(-share)
        return f"{excess} above that of {name}"
    return f"not clearly different from that of {name}"


def _share_saved(method: Mapping[str, Any]) -> float | None:
    regret = method["regret"]["mean"]
    return method["saving"]["mean"] / regret if regret > 0 else None
