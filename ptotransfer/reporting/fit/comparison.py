"""The table and the verdict that say whether transfer helped, and what the sources gave."""

from collections.abc import Mapping
from typing import Any

from ptotransfer.reporting.text import interval, number, paragraph, percent, table

COLUMNS = ["method", "test regret", "95% interval", "transfer saves", "95% interval", "in %"]
METHODS = {
    "transfer": "draws the sources' rows by their weights, mixed with the target's",
    "target alone": "the same model on the target's rows only, at its best validation epoch",
    "all pooled": "the same model on every row of the sources and the target alike",
    "constant": "the one decision that is best on the target's training rows, taken every time",
}
REGRET_NOTE = "Regret is what decisions lose, on average, against knowing the outcome."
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
    opening = f"{REGRET_NOTE} On the target's {comparison['test_rows']:,} test rows:"
    names = [each["method"] for each in compared(comparison)[1:]]
    legend = "\n".join(f"{name:<12}  {METHODS[name]}" for name in names)
    rows = table(comparison_rows(comparison), COLUMNS)
    return "\n\n".join([paragraph(opening), rows, legend, paragraph(verdict(comparison))])


def compared(comparison: Mapping[str, Any]) -> list[Mapping[str, Any]]:
    """Transfer, its alternatives and the constant decision, if there is one."""
    return [each for each in (*comparison["methods"], comparison["constant"]) if each is not None]


def comparison_rows(comparison: Mapping[str, Any]) -> list[list[object]]:
    """A row of `COLUMNS` for each method."""
    rows = []
    for method in compared(comparison):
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
    sentences = f"{_OPENINGS[comparison['verdict']]} Its regret is {clauses}."
    constant = comparison["constant"]
    if constant is not None and constant["saving"]["high"] < 0:
        return f"{sentences} A constant decision does better than this model, though."
    return sentences


def weighing(transfer: Mapping[str, Any]) -> str:
    """How few rows the target has, and what the sources' scores and weights are."""
    rows = transfer["target_rows"]
    target = (
        f"The target has {rows['train']:,} rows to train on and {rows['val']:,} to validate on."
    )
    if not is_ranked(transfer):
        return f"{target} The sources were not ranked, and their rows were drawn by these weights:"
    return (
        f"{target} Each source was scored on those {rows['train']:,} (lower is better), and its "
        "rows were drawn by this weight:"
    )


def is_ranked(transfer: Mapping[str, Any]) -> bool:
    """Whether the weights came from scores, and were not given."""
    return any(each["score"] is not None for each in transfer["sources"])


def source_table(
    transfer: Mapping[str, Any], most: int | None = None
) -> tuple[list[list[object]], list[str]]:
    """The rows and the headings of the sources' table. Those after the ``most`` share a row."""
    sources = sorted(transfer["sources"], key=lambda each: -each["weight"])
    if most is not None and len(rest := sources[most:]) > 1:
        weight = sum(each["weight"] for each in rest)
        sources[most:] = [{"source": f"{len(rest):,} more", "score": "", "weight": weight}]
    columns = ["source", "score", "weight"] if is_ranked(transfer) else ["source", "weight"]
    shown = ({**each, "weight": f"{each['weight']:.1%}"} for each in sources)
    return [[each[key] for key in columns] for each in shown], columns


def fine_tuning_sentence(transfer: Mapping[str, Any]) -> str:
    """When the run turned to the target, and which of the two models it kept."""
    tuning = transfer["fine_tuning"]
    if tuning is None:
        return "The model was not fine-tuned on the target."
    when = f"after epoch {tuning['start_epoch']}" if tuning["start_epoch"] else "at once"
    began = f"Fine-tuning on the target began {when}"
    if tuning["source_score"] is None or tuning["tuned_score"] is None:
        return f"{began}. There was no validation regret to judge it by."
    before, after = number(tuning["source_score"]), number(tuning["tuned_score"])
    if tuning["kept"] == "source":
        return f"{began}. It did not beat the validation regret of {before}, so it was undone."
    if before == after:  # a tie goes to the lesser squared error
        return f"{began}, and was kept, though the validation regret stayed at {before}."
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
