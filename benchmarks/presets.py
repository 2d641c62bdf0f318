"""Whether training on decisions beats squared error in each generated preset, over five seeds.

Squared error gets the best of three learning rates on the validation rows, and the same starts.
"""

import io
import json
import tempfile
from contextlib import redirect_stdout
from statistics import fmean

from benchmarks.harness import Row
from ptotransfer.cli.main import main
from ptotransfer.reporting.text import number

PRESETS = ("topk", "topk-features", "inventory", "inventory-linear")
RATES = (0.01, 0.03, 0.1)


def run(quick: bool) -> list[Row]:
    seeds, rows = range(1 if quick else 5), []
    brief = ["--trainer.max_epochs=2"] if quick else []
    for preset in PRESETS[1::2] if quick else PRESETS:
        focused = [_fit(preset, seed, *brief) for seed in seeds]
        squared = [
            _best_squared_error(preset, seed, RATES[:1] if quick else RATES, brief)
            for seed in seeds
        ]
        ours, theirs = ([each["test"] for each in fits] for fits in (focused, squared))
        wins = sum(a < b for a, b in zip(ours, theirs, strict=True))
        rows.append(
            Row(
                f"Test regret of the preset {preset}",
                f"{_spread(ours)}, from {number(fmean(each['untrained'] for each in focused))}",
                f"{_spread(theirs)} (squared error)",
                f"lower in {wins} of {len(seeds)} seeds",
            )
        )
    return rows


def _best_squared_error(preset, seed, rates, brief):
    plain = ["--model.loss=mse", "--model.mse_weight=0", *brief]
    fits = [_fit(preset, seed, *plain, f"--model.learning_rate={rate}") for rate in rates]
    return min(fits, key=lambda each: each["validation"])


def _fit(preset, seed, *settings):
    with tempfile.TemporaryDirectory() as root:
        fitted = _command(
            "fit",
            f"--config={preset}",
            f"--seed_everything={seed}",
            f"--data.seed={seed}",
            "--targets={}",
            f"--trainer.default_root_dir={root}",
            *settings,
        )
        tested = _command("test", f"--ckpt_path={fitted['files']['checkpoint']}")["source"]
    return {
        "validation": fitted["source"]["regret"],
        "test": tested["regret"],
        "untrained": tested["initial_regret"],
    }


def _command(*words):
    quietly = ["--json", "--trainer.enable_progress_bar=false", "--distance.max_instances=16"]
    with redirect_stdout(io.StringIO()) as printed:
        assert main([*words, *quietly]) == 0
    return json.loads(printed.getvalue())


def _spread(values):
    return f"{number(fmean(values))} ({number(min(values))} to {number(max(values))})"
