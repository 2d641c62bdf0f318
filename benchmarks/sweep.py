"""The paper's 91 weightings between Top-K datasets, against ``cdist`` and a loop of ``ot.emd2``.

The peer is handed the scales, which ptotransfer has to measure.
"""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import ot

import ptotransfer as pto
from benchmarks._distances import MAX_PIVOTS, top1_terms
from benchmarks.harness import Row, best_time, compare
from ptotransfer.arrays import using_threads
from ptotransfer.datasets.topk import generate_topk


def run(quick: bool) -> list[Row]:
    n, m, gammas = (200, 30, [0.0]) if quick else (1000, 100, [0.0, 0.65, 1.3])
    target = generate_topk(m, seed=0)
    sources = [generate_topk(n, gamma=gamma, seed=1 + k) for k, gamma in enumerate(gammas)]

    whole = pto.Instances(*target)
    grid = pto.weight_grid() / pto.dataset_distance(whole, whole, pto.TopK()).scales

    def ours() -> np.ndarray:
        named = {str(k): pto.Instances(*source) for k, source in enumerate(sources)}
        return pto.weight_sweep(named, pto.Instances(*target), pto.TopK())

    def peer(apply=map) -> list[list[float]]:
        distances = []
        for source in sources:
            terms = np.stack(top1_terms(source, target))
            distances.append(list(apply(_emd, grid, [terms] * len(grid))))
        return distances

    np.testing.assert_allclose(ours(), peer(), rtol=1e-9, atol=1e-12)
    work = f"91-weighting sweep, {len(sources)} × {n:,} × {m} instances"
    rows, repeats = [], 1 if quick else 3
    for count, label in ((1, "1 thread"), (2, "2 threads")):
        with using_threads(count):
            mine, theirs = best_time(ours, repeats), best_time(peer, repeats)
        rows.append(compare(f"{work}, {label}", mine, "cdist, ot.emd2 loop", theirs))
    with using_threads(1), ThreadPoolExecutor(2) as pool:
        theirs = best_time(lambda: peer(pool.map), repeats)
    return [*rows, compare(f"{work}, 2 threads", mine, "the same in a pool of 2", theirs)]


def _emd(weights: np.ndarray, terms: np.ndarray) -> float:
    return ot.emd2([], [], np.tensordot(weights, terms, 1), numItermax=MAX_PIVOTS)
