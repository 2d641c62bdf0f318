"""`fit` and `study` in a fresh process and an empty folder: each preset, and ten times its data."""

import tempfile

from benchmarks.harness import Row, Usage, run_python

TENFOLD = {
    "fit --config new-store": None,
    "fit --config bakery": None,
    "fit --config topk": None,
    "fit --config inventory": ("--data.train_size", 200),
    "fit --config warcraft": None,
    "study --config study/topk": ("--data.train_size", 50),
    "study --config study/inventory": None,
    "study --config study/warcraft": None,
}
"""Each command and, for some, the setting that gives its rows and that setting's own value."""


def measure(command: str) -> Usage:
    with tempfile.TemporaryDirectory() as folder:
        return run_python(["-m", "ptotransfer", *command.split()], folder)


def run(quick: bool) -> list[Row]:
    if quick:
        return [Row("`fit`, one epoch", str(measure("fit --config topk --trainer.max_epochs 1")))]
    rows = []
    for command, setting in TENFOLD.items():
        once = measure(command)
        rows.append(Row(f"`{command}`", str(once)))
        if setting:
            larger = f"{command} {setting[0]} {10 * setting[1]}"
            rows.append(Row(f"`{larger}`", measure(larger).against(once)))
    return rows
