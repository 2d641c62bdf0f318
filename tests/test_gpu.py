"""A GPU gives the CPU's answers, and work stays on it. Every test skips without one."""

from unittest.mock import patch

import pytest
import torch
from numpy.testing import assert_allclose
from torch.testing import assert_close

import ptotransfer as pto
from ptotransfer import transport
from ptotransfer.distance.ground import GroundCost
from ptotransfer.distance.target import PreparedTarget
from ptotransfer.models.losses import make_loss
from support.cases import CASES

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="No GPU.")
DEVICE = "cuda"
TOPK = CASES["top 3"]


def on_both(case, n, m):
    """A source and a target on the CPU, and the same two on the GPU."""
    here = case.instances(n, seed=0, shift=0.5), case.instances(m, seed=1)
    return here, [pto.Instances(s.features.to(DEVICE), s.labels.to(DEVICE)) for s in here]


@pytest.mark.parametrize("name", CASES)
def test_problems_decide_alike_ties_included(name):
    problem, labels = CASES[name].problem, CASES[name].instances(50, seed=0).labels
    for values in (labels, torch.ones_like(labels) / labels[0].numel()):
        decisions = problem.solve(values.to(DEVICE))
        assert_close(decisions, problem.solve(values).to(DEVICE))
        regrets = problem.regret(values.to(DEVICE), labels.to(DEVICE))
        assert_close(regrets, problem.regret(values, labels).to(DEVICE))


@pytest.mark.parametrize("name", CASES)
def test_costs_stay_on_the_device_and_measures_agree(name):
    problem, (here, there) = CASES[name].problem, on_both(CASES[name], 60, 40)
    comparison = PreparedTarget(there[1], GroundCost(problem))
    for term in ("features", "labels", "decisions"):
        assert comparison.cost(term, comparison.prepare(here[0])).device.type == DEVICE
    for measure in (pto.dataset_distance, pto.transported_regret):
        assert measure(*there, problem).value == pytest.approx(measure(*here, problem).value)


@pytest.mark.parametrize("options", [{}, {"memory_gb": 1e-3}, {"max_instances": 100}])
def test_large_blocked_and_sampled_distances_agree(options):
    expected, found = (
        pto.dataset_distance(*sides, TOPK.problem, **options) for sides in on_both(TOPK, 900, 1200)
    )
    assert found.value == pytest.approx(expected.value, rel=1e-9)
    assert found.shares == pytest.approx(expected.shares)
    assert found.estimated == expected.estimated


def test_sweeps_agree():
    sweeps = [pto.weight_sweep({"a": s}, t, TOPK.problem) for s, t in on_both(TOPK, 200, 50)]
    assert_allclose(*sweeps, rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize("shape", [(300, 80), (250, 300)])
def test_sinkhorn_runs_on_the_device(shape):
    from geomloss import ot

    here, there = on_both(TOPK, *shape)
    with patch.object(ot, "solve", wraps=ot.solve) as annealing:
        found = pto.dataset_distance(*there, TOPK.problem, solver="sinkhorn")
    assert annealing.call_args.args[0].device.type == DEVICE
    assert found.solver == "sinkhorn"
    assert found.lower <= pto.dataset_distance(*here, TOPK.problem).value <= found.upper


def test_the_entropic_coupling_stays_on_the_device():
    cost = torch.rand(70, 30, generator=torch.Generator().manual_seed(0))
    found = transport.entropic_coupling(cost.to(DEVICE), 0.01)
    assert_close(found, transport.entropic_coupling(cost, 0.01).to(DEVICE), atol=1e-8, rtol=0)


@pytest.mark.parametrize(
    ("name", "loss"),
    [
        ("top 1", "entropic_topk"),
        ("top 3", "entropic_topk"),
        ("inventory", "regret"),
        ("path", "SPOPlus"),
        ("newsvendor", "newsvendor_cost"),
    ],
)
def test_layers_give_the_same_losses_and_gradients(name, loss):
    case, results = CASES[name], []
    guesses, labels = (case.instances(20, seed).labels for seed in (0, 1))
    for device in ("cpu", DEVICE):
        predictions = guesses.to(device, copy=True).requires_grad_()
        losses = make_loss(loss, case.problem)(predictions, labels.to(device))
        results.append((losses, *torch.autograd.grad(losses.sum(), predictions)))
    assert_close(results[1], tuple(r.to(DEVICE) for r in results[0]), rtol=1e-5, atol=1e-6)
