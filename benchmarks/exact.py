"""One exact distance against ``cdist`` and dense ``ot.emd2``, in time and in peak memory.

The peer is handed the scales, which ptotransfer has to measure. Memory is that of a fresh
process. Both import torch, since POT does so wherever it is installed.
"""

import math
import sys
from functools import partial
from pathlib import Path

import ptotransfer as pto
from benchmarks._distances import MAX_PIVOTS, inputs, top1_terms
from benchmarks.harness import Row, best_time, compare, run_python
from ptotransfer.arrays import using_threads
from ptotransfer.distance.terms import DEFAULT_WEIGHTS


def ours(source: tuple, target: tuple, solver: str = "auto") -> "pto.Distance":
    sides = pto.Instances(*source), pto.Instances(*target)
    return pto.dataset_distance(*sides, pto.TopK(), solver=solver)


def peer(source: tuple, target: tuple, scales: list[float]) -> float:
    import ot

    terms = top1_terms(source, target)
    for term, weight, scale in zip(terms, DEFAULT_WEIGHTS, scales, strict=True):
        term *= weight / scale
    del term
    while len(terms) > 1:  # in place, so that the peer holds no more than it must
        terms[0] += terms.pop()
    return ot.emd2([], [], terms[0], numItermax=MAX_PIVOTS)


def run(quick: bool) -> list[Row]:
    size = 800 if quick else 4000
    rows = [_timed(364, 28, 1, 20), _timed(size, size, 1, 2), _timed(size, size, 2, 2)]
    rows += [_against_sinkhorn(*shape) for shape in ((512, 100), (512, 512))]
    scales = ours(*inputs(size, size)).scales
    mine, theirs = (
        run_python(["-m", "benchmarks.exact", size, *extra], Path(__file__).parents[1])
        for extra in ((), scales)
    )
    assert math.isclose(float(mine.output), float(theirs.output), rel_tol=1e-9)
    base = run_python(["-c", "import torch"]).peak_gb
    for scope, floor in (("whole process", 0.0), ("beyond importing torch", base)):
        used, peers = mine.peak_gb - floor, theirs.peak_gb - floor
        work = f"Exact distance, {size:,} × {size:,}, peak memory, {scope}"
        rows.append(Row(work, f"{used:.2f} GB", f"{peers:.2f} GB", f"{used / peers:.0%}"))
    return rows


def _timed(n: int, m: int, count: int, repeats: int) -> Row:
    sides, answers = inputs(n, m), []
    with using_threads(count):
        found = ours(*sides)
        peer(*inputs(2, 2), found.scales)  # neither side is timed on its imports
        mine = best_time(lambda: ours(*sides), repeats)
        theirs = best_time(lambda: answers.append(peer(*sides, found.scales)), repeats)
    assert math.isclose(found.value, answers[0], rel_tol=1e-9), (found.value, answers[0])
    work = f"Exact distance, {n:,} × {m:,}, {count} thread{'s' * (count > 1)}"
    return compare(work, mine, "cdist, ot.emd2", theirs)


def _against_sinkhorn(n: int, m: int) -> Row:
    """Our own two solvers on a CPU, at the callback's sizes."""
    sides = inputs(n, m)
    with using_threads(1):
        exact, entropic = (best_time(partial(ours, *sides, s)) for s in ("exact", "sinkhorn"))
    return compare(f"Exact distance, {n} × {m}, 1 thread", exact, 'solver="sinkhorn"', entropic)


if __name__ == "__main__":
    size, *scales = sys.argv[1:]
    sides = inputs(int(size), int(size))
    print(peer(*sides, [float(scale) for scale in scales]) if scales else ours(*sides).value)
