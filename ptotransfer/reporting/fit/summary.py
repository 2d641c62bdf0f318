"""The closing text of `fit`, `validate` and `test`, and the table of `predict`."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from ptotransfer.reporting.fit import comparison as words
from ptotransfer.reporting.text import cell, counted, number, paragraph, table

_SOURCES_LISTED = 5
_WIDEST_MASK = 8
_COLUMNS = {
    "score": ("score", "the regret that the training rows would lead to here, with no model"),
    "shift": ("shift", "how far these rows are from the training rows, on one scale for all"),
    "regret": ("regret", "what the model's decisions lose against knowing the outcome; 0 is best"),
    "estimated_regret": ("estimated", "that regret as foretold without these rows' labels"),
    "initial_regret": ("untrained", "the regret before training"),
    "baseline_regret": (
        "constant",
        "the regret of the best decision on the training rows, taken whatever the features",
    ),
    "distance": ("distance", "the shift on each row's own scale, so not to be compared by row"),
}
_WITHOUT_TARGETS = ("regret", "initial_regret", "baseline_regret")


def summary_text(result: Mapping[str, Any], next_command: str | None = None) -> str:
    """What a run learnt from, how good its decisions are, and where its files are."""
    parts = [paragraph(opening(result))]
    if (transfer := result["transfer"]) is not None:
        parts.append(paragraph(words.weighing(transfer)))
        parts.append(table(*words.source_table(transfer, _SOURCES_LISTED)))
        parts.append(paragraph(words.fine_tuning_sentence(transfer)))
    if result["comparison"] is None or result["targets"]:
        parts += _regrets(result)
    if result["comparison"] is not None:
        parts.append(words.comparison_text(result["comparison"]))
    if result["command"] == "fit" and (files := list(result["files"].values())):
        saved = f"Saved in {cell(files[0].parent)}: {', '.join(each.name for each in files)}"
        parts.append(f"{saved}\nNext: {next_command}" if next_command else saved)
    return "\n\n".join(parts)


def opening(result: Mapping[str, Any]) -> str:
    """What the model is, and its data."""
    epochs = counted(result["epochs"], "epoch")
    data = result["source"]["data"]
    if result["command"] == "fit":
        start = f", from the weights in {result['init_from']}" if result["init_from"] else ""
        said = f"Trained for {epochs} on {data}{start}. The loss was {result['loss']}."
    else:
        said = f"{result['files']['checkpoint']}, after {epochs}. The data is {data}."
    if (scale := result["label_scale"]) is None:
        return said
    return f"{said} Regret is measured on labels that are divided by {number(scale)}."


def decisions_text(frame: pd.DataFrame, key_count: int) -> str:
    """A table of decisions for a terminal, where a long 0/1 mask becomes a list of the chosen."""
    keys, decided = frame.iloc[:, :key_count].astype(str), frame.iloc[:, key_count:]
    left = list(range(key_count))
    if decided.shape[1] > _WIDEST_MASK and decided.isin((0, 1)).all(axis=None):
        names = decided.columns.str.partition("_").get_level_values(2)
        decided = pd.DataFrame(
            {"chosen": [" ".join(names[row == 1]) for row in decided.to_numpy()]}
        )
        left.append(key_count)
    shown = pd.concat([keys, decided], axis=1)
    return table(shown.itertuples(index=False), list(shown), left=left)


def _regrets(result: Mapping[str, Any]) -> list[str]:
    """The table and its legend. The figures that compare across targets lead, as does the best."""
    columns = {k: v for k, v in _COLUMNS.items() if result["targets"] or k in _WITHOUT_TARGETS}
    if all(row["estimated_regret"] is None for row in result["targets"]):
        columns.pop("estimated_regret", None)
    if result["init_from"]:
        columns["initial_regret"] = ("before", "the regret before fine-tuning")
    targets = sorted(
        result["targets"],
        key=lambda row: (row["score"] is None, row["score"] or 0, row["shift"] or 0),
    )
    own = {
        "target": "(target)" if result["learnt_from_sources"] else "(source)",
        **result["source"],
    }
    rows = [[row[key] for key in ("target", "instances", *columns)] for row in (own, *targets)]
    split = "test rows" if result["split"] == "test" else "validation rows"
    return [
        table(rows, ["target", split, *(heading for heading, _ in columns.values())]),
        "\n".join(f"{heading:<9}  {meaning}" for heading, meaning in columns.values()),
    ]
