"""Test regret against the target's rows: `TransferDataModule` with `FineTuning`, and plain ways.

``python -m benchmarks.fine_tuning FOLDER`` also keeps each case's regrets there, resumes from them,
and draws the manual's picture.
"""

import sys
from collections.abc import Callable, Iterator
from copy import deepcopy
from dataclasses import astuple, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from lightning.pytorch import Callback, Trainer

import ptotransfer as pto
from benchmarks import _transfer_cases as cases
from benchmarks.harness import Row
from ptotransfer.arrays import using_threads
from ptotransfer.files import write_text
from ptotransfer.reporting import style
from ptotransfer.training.data.base import SplitDataModule
from ptotransfer.training.quiet import quiet
from ptotransfer.training.scores import row_regrets

OURS, ALONE, POOLED = "ours", "target alone", "pooled"
POOLED_TUNED, FIRST_TUNED = "pooled, fine-tuned", "first-ranked, fine-tuned"
GOOD, BLEND = "good sources only", "linear blend"
PLAIN = (ALONE, POOLED, POOLED_TUNED, FIRST_TUNED)


class Task(NamedTuple):
    """How a task's cases are built, the target's sizes, and how many cases there are."""

    case: Callable[[int], cases.Case]
    sizes: tuple[int, ...]
    count: int = 5


TASKS = {
    "Bakery": Task(cases.bakery_case, (5, 14, 28, 84), 10),
    "Homes": Task(cases.homes_case, (5, 14, 28, 84)),
    "Top-K": Task(cases.topk_case, (5, 10, 20, 80)),
    "Inventory": Task(cases.inventory_case, (5, 10, 20, 80)),
    "Warcraft": Task(cases.warcraft_case, (5, 10, 20, 80)),
    "Top-K, conflicting": Task(cases.conflict_case, (5, 20)),
    "Inventory, unrelated": Task(cases.unrelated_case, (5, 20)),
}


def run(quick: bool) -> list[Row]:
    """Our regret for each task and size, beside every other method's."""
    found = []
    for name, task in TASKS.items():
        for number in range(1 if quick else task.count):
            found.append(case_regrets(name, number, quick))
    return table(summary(pd.concat(found)))


def case_regrets(name: str, number: int, quick: bool = False) -> pd.DataFrame:
    """A line for each size and method of one case, with its mean regret on the test rows."""
    case, sizes = TASKS[name].case(number), TASKS[name].sizes
    if quick:
        few = dict(list(case.sources.items())[-3:])
        case, sizes = replace(case, sources=few, epochs=4), sizes[:1]
    source_models: dict[str, pto.DecisionFocusedModule] = {}
    with quiet(), using_threads(1):
        lines = [
            (name, number, size, *result)
            for size in sizes
            for result in _methods(case, case.target(size), source_models)
        ]
        if name == "Bakery":
            size = sizes[0] if quick else 28
            lines.append((name, number, size, BLEND, _linear_blend(case, case.target(size))))
    return pd.DataFrame(lines, columns=["task", "case", "rows", "method", "regret"])


def summary(regrets: pd.DataFrame) -> pd.DataFrame:
    """Each method's geometric mean over the cases, by task and size."""
    logs = regrets.assign(regret=np.log(regrets["regret"]))
    return np.exp(logs.pivot_table("regret", ["task", "rows"], "method", sort=False))


def table(means: pd.DataFrame) -> list[Row]:
    """The printed rows, whose ratio is our regret over the best plain alternative's."""
    rows = []
    for (task, size), line in means.iterrows():
        peers = "; ".join(f"{k} {v:.3g}" for k, v in line.drop(OURS).dropna().items())
        ratio = line[OURS] / line[list(PLAIN)].min()
        rows.append(Row(f"{task}, {size} rows: regret", f"{line[OURS]:.3g}", peers, f"{ratio:.2f}"))
    return rows


def draw(means: pd.DataFrame, path: Path) -> None:
    """One panel for each task that has the full range of sizes."""
    colors = [style.BLUE, style.RED, style.GRAY, style.GREEN, style.ORANGE]
    names = [name for name, task in TASKS.items() if len(task.sizes) > 2]
    with style.figure(9.5, 5.6) as drawn:
        *panels, key = drawn.subplots(2, 3).flat
        for axes, name in zip(panels, names, strict=True):
            lines, kind = means.loc[name], "real" if name in ("Bakery", "Homes") else "generated"
            for method, color in zip((OURS, *PLAIN), colors, strict=True):
                bold = {"linewidth": 2.6, "zorder": 3} if method == OURS else {"linewidth": 1.3}
                axes.plot(lines[method], "o-", color=color, markersize=4, label=method, **bold)
            axes.set(xscale="log", title=f"{name} ({kind})", xlabel="Target rows")
            if lines.max(axis=None) > 30 * lines.min(axis=None):
                axes.set(yscale="log", ylabel="Log scale")
                axes.yaxis.set_major_formatter("{x:g}")
            else:
                axes.set_ylim(0, 1.08 * lines.max(axis=None))
            axes.set_xticks(lines.index, lines.index)
            axes.minorticks_off()
        for axes in panels[::3]:
            axes.set_ylabel(f"Test regret\n{axes.get_ylabel()}".strip())
        key.legend(*panels[0].get_legend_handles_labels(), loc="center")
        key.axis("off")
    style.save_figure(drawn, path)


def _methods(
    case: cases.Case, target: SplitDataModule, source_models: dict[str, pto.DecisionFocusedModule]
) -> Iterator[tuple[str, float]]:
    """Every method has the same network, first weights and steps, or more steps than ours."""
    problem, rows = case.module().problem, len(next(iter(case.sources.values())).instances("train"))
    data = pto.TransferDataModule(case.sources, target, problem, epoch_size=rows)
    alone, first = data.reweighted(target_share=1), next(iter(data.source_scores))

    def trained(mix: SplitDataModule, *callbacks: Callback) -> pto.DecisionFocusedModule:
        return _fit(case.module(), mix, case.epochs, *callbacks)

    def tuned(module: pto.DecisionFocusedModule) -> pto.DecisionFocusedModule:
        return _fit(deepcopy(module), alone, case.epochs // 4, pto.FineTuning(start=0, pull=0))

    if first not in source_models:
        source_models[first] = trained(data.reweighted({first: 1}, target_share=0))
    # Alone it gets every row, which at these sizes beats holding some out to stop early.
    whole = pto.TransferDataModule(
        case.sources, target, problem, target_share=1, val=0, epoch_size=rows
    )
    pooled = trained(data.reweighted("pooled"))
    models = {
        OURS: trained(data, pto.FineTuning()),
        ALONE: trained(whole),
        POOLED: pooled,
        POOLED_TUNED: tuned(pooled),
        FIRST_TUNED: tuned(source_models[first]),
    }
    if case.good:
        models[GOOD] = trained(data.reweighted(dict.fromkeys(case.good, 1)), pto.FineTuning())
    for method, module in models.items():
        yield method, float(row_regrets(module, data, "test").mean())


def _fit(
    module: pto.DecisionFocusedModule, data: SplitDataModule, epochs: int, *callbacks: Callback
) -> pto.DecisionFocusedModule:
    # FineTuning scores the validation rows itself, so Lightning's loop would only cost time.
    settings = {"accelerator": "cpu", "barebones": True, "limit_val_batches": 0}
    Trainer(max_epochs=epochs, callbacks=list(callbacks), **settings).fit(module, data)
    return module


def _linear_blend(case: cases.Case, target: SplitDataModule) -> float:
    """The regret of the engine's linear learner, which is given all of the target's rows."""
    problem, test = case.module().problem, target.instances("test")
    model = pto.SourceLibrary(case.sources, problem, "linear").adapt(target)
    return float(problem.regret(model.predict(test.features).float(), test.labels).mean())


def main(folder: Path) -> None:
    found = []
    for number in range(max(task.count for task in TASKS.values())):
        for name in (name for name, task in TASKS.items() if number < task.count):
            if not (file := folder / f"{name} {number}.csv").exists():
                write_text(file, case_regrets(name, number).to_csv(index=False))
            found.append(pd.read_csv(file))
    means = summary(pd.concat(found))
    draw(means, folder / "fine-tuning.png")
    for row in table(means):
        print(f"| {' | '.join(astuple(row))} |")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
