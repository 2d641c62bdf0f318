"""Large distances keep within the budget, and work that cannot is refused before it starts."""

import sys
import tracemalloc

import numpy as np
import pytest
import torch

import ptotransfer as pto
from ptotransfer import progress
from ptotransfer.distance.ground import GroundCost
from ptotransfer.distance.target import PreparedTarget
from ptotransfer.transport.exact import working_bytes
from ptotransfer.transport.memory import available_bytes
from support.cases import CASES

TOPK = CASES["top 1"]
HUGE = pto.Instances(torch.zeros(1, 2).expand(200_000, 2), torch.ones(1, 2).expand(200_000, 2))


def never(first, second):
    pytest.fail("A cost was computed before the refusal.")


@pytest.mark.parametrize("shape", [(3000, 1500), (1500, 3000)])
def test_past_the_budget_no_whole_matrix_is_held(shape):
    source, target = (TOPK.instances(rows, seed=rows) for rows in shape)
    sizes = []

    def metric(first, second):
        sizes.append(len(first) * len(second))
        return torch.cdist(first, second)

    def measure(memory_gb):
        options = {"feature_metric": metric, "scales": False, "memory_gb": memory_gb}
        return pto.dataset_distance(source, target, None, (1, 0, 0), **options).value

    whole = measure(1)
    tracemalloc.start()  # It sees NumPy's arrays, and the metric sees torch's.
    try:
        assert measure(0.01) == pytest.approx(whole, rel=1e-12)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < min(working_bytes(*shape), 8 * 3000 * 1500 / 2)
    assert max(sizes) <= 2**18


def test_long_work_shows_its_bounds(monkeypatch, capsys):
    monkeypatch.setattr(progress, "_look", lambda: {"mininterval": 0})
    sides = TOPK.instances(1300, seed=0), TOPK.instances(300, seed=1)
    pto.dataset_distance(*sides, TOPK.problem)
    assert capsys.readouterr() == ("", "")
    pto.dataset_distance(*sides, TOPK.problem, progress=True)
    assert "Transport, pass 2, between " in capsys.readouterr().err


@pytest.mark.parametrize(
    ("work", "options", "remedy"),
    [
        (pto.dataset_distance, {"solver": "sinkhorn", "scales": False}, "solver='exact'"),
        (pto.dataset_distance, {"scales": False}, "max_instances"),
        (pto.transported_regret, {}, "a sample"),
        (pto.weight_sweep, {"scales": False}, "Instances.sample"),
    ],
)
def test_work_that_cannot_fit_is_refused_with_the_estimate(work, options, remedy):
    source = {"north": HUGE} if work is pto.weight_sweep else HUGE
    with pytest.raises(pto.InputError, match=rf"needs about [\d,.]+ GB.*memory_gb.*{remedy}"):
        work(source, HUGE, pto.TopK(), feature_metric=never, **options)


def test_a_sweep_gives_up_threads_to_fit(monkeypatch):
    sources, target = {"a": TOPK.instances(200, seed=0)}, TOPK.instances(50, seed=1)
    expected = pto.weight_sweep(sources, target, TOPK.problem)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 64)
    assert (pto.weight_sweep(sources, target, TOPK.problem, memory_gb=0.001) == expected).all()


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux is asked for its limits.")
def test_a_cap_on_the_process_outranks_a_generous_budget(monkeypatch):
    data = HUGE.take(slice(5000))
    monkeypatch.setattr("resource.getrlimit", lambda kind: (10**6, 10**6))
    assert available_bytes() == 0
    with pytest.raises(pto.InputError, match="can get only 0 GB"):
        pto.transported_regret(data, data, pto.TopK(), feature_metric=never, memory_gb=100)
    comparison = PreparedTarget(data, GroundCost(None, never), scales=False)
    with pytest.raises(pto.InputError, match="Holding the costs between 5,000 and 5,000 rows"):
        comparison.cost("features", comparison.given)


def test_mapped_images_stay_mapped(tmp_path):
    pixels = np.random.default_rng(0).integers(256, size=(12, 96, 96, 3), dtype=np.uint8)
    np.save(tmp_path / "images.npy", pixels)
    mapped = np.load(tmp_path / "images.npy", mmap_mode="r")
    comparison = PreparedTarget(pto.Instances(mapped[:6]), GroundCost(None), scales=False)
    source = comparison.prepare(pto.Instances(mapped[6:]))
    for side in (source, comparison.given):
        assert np.shares_memory(side.features.numpy(), mapped)
    copies = pto.Instances(pixels[6:] * 1.0), pto.Instances(pixels[:6] * 1.0)
    expected = pto.dataset_distance(*copies, None, scales=False).value
    assert comparison.distance(source).value == pytest.approx(expected, rel=1e-12)
