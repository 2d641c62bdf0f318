import math

import pytest
import torch

import ptotransfer as pto
from ptotransfer.models.losses import make_loss

NEWSVENDOR = pto.Newsvendor(underage=4, overage=1)


@pytest.mark.parametrize(
    ("name", "problem", "predictions", "labels", "expected"),
    [
        ("MSE", pto.TopK(), [[1, 2], [0, 0]], [[2, 5], [0, 0]], [5, 0]),
        ("newsvendor_cost", NEWSVENDOR, [[-1], [12]], [[10], [10]], [44, 2]),
        ("regret", NEWSVENDOR, [[-1], [12]], [[10], [10]], [40, 2]),
        ("entropic_topk", pto.TopK(), [[1, 1], [9, 0]], [[2, 5], [2, 5]], [1.5, 3]),
    ],
)
def test_worked_examples(name, problem, predictions, labels, expected):
    losses = make_loss(name, problem)(torch.tensor(predictions) * 1.0, torch.tensor(labels) * 1.0)
    assert losses.tolist() == pytest.approx(expected)


def test_epsilon_sets_how_soft_the_choice_is():
    # Of two items, the one that scores less by 1 gets 1 / (1 + exp(1 / epsilon)).
    loss = make_loss("entropic_topk", pto.TopK(), epsilon=0.5)
    scores = torch.tensor([[1.0, 0.0]])
    assert loss(scores, scores).item() == pytest.approx(1 / (1 + math.exp(2)), rel=1e-5)


@pytest.mark.parametrize(
    ("name", "problem", "options", "reason"),
    [
        ("SPOPlus", pto.Inventory(), {}, "objective of the form labels · decisions"),
        ("DBB", NEWSVENDOR, {}, "objective of the form labels · decisions"),
        ("entropic_topk", pto.ShortestPath(), {}, "suits TopK and not ShortestPath"),
        ("newsvendor_cost", pto.Inventory(), {}, "suits Newsvendor"),
        ("spo", pto.TopK(), {}, "Unknown loss 'spo'"),
        ("entropic_topk", pto.TopK(), {"epsilom": 1}, "Did you mean 'epsilon'"),
        ("entropic_topk", pto.TopK(), {"epsilon": 0}, "epsilon must be"),
        ("mse", pto.TopK(), {"sigma": 1}, "Unknown option 'sigma'"),
        ("PFY", pto.TopK(), {"sigmas": 1}, "Did you mean 'sigma'"),
        ("PFY", pto.TopK(), {"sigma": -1}, "'PFY': sigma must be"),
        ("PFY", pto.TopK(), {"seed": -1}, "seed must be"),
        ("PFY", pto.TopK(), {"processes": 2}, "Unknown option 'processes'"),
    ],
)
def test_what_makes_no_sense_is_refused_with_the_reason(name, problem, options, reason):
    with pytest.raises(pto.InputError, match=reason):
        make_loss(name, problem, **options)


@pytest.mark.parametrize(
    ("problem", "shape"), [(pto.TopK(), (2, 3)), (pto.ShortestPath(), (2, 3, 3))]
)
def test_regret_refuses_decisions_that_jump(problem, shape):
    with pytest.raises(pto.InputError, match=r"gives no gradient\. Use loss='SPOPlus'"):
        make_loss("regret", problem)(torch.ones(shape, requires_grad=True), torch.ones(shape))


def test_spo_plus_bounds_the_regret_of_paths_and_lifts_predictions_that_are_too_low():
    problem, generator = pto.ShortestPath(), torch.Generator().manual_seed(0)
    labels = 1 + 8 * torch.rand(50, 6, 6, generator=generator)
    predictions = (0.5 * torch.rand(50, 6, 6, generator=generator)).requires_grad_()
    losses = make_loss("SPOPlus", problem)(predictions, labels)
    losses.sum().backward()
    assert (losses >= problem.regret(predictions, labels)).all()
    assert (predictions.grad <= 0).all()
    assert predictions.grad.any()
