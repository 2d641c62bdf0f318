"""The one decision that suits a whole distribution of labels, as a trained model would learn it."""

from collections.abc import Callable

import torch
from torch import Tensor

from ptotransfer.arrays import chunks
from ptotransfer.distance.ground import Side, objective_gaps
from ptotransfer.errors import InputError
from ptotransfer.problems.base import DecisionProblem
from ptotransfer.ranking.carrying import SCENARIOS

_CLEAR_GAIN = 0.1  # of the objective: more than a solver stopped early would leave


def pooled_regrets(
    problem: DecisionProblem, target: Side, means: Tensor, scenarios: Callable[[slice], Tensor]
) -> Tensor:
    """The regret of the decision that does best over the labels carried to each row, ``(m,)``.

    Where the objective is affine in the labels, that is the optimum under their mean. Otherwise
    it is the best of that and the optimum at each quantile: for a newsvendor, the critical one.

    Args:
        problem: Solves and scores.
        target: Gives the true labels.
        means: The mean of the carried labels, ``(m, ...)``.
        scenarios: Gives the labels carried to some target rows, ``(rows, SCENARIOS, ...)``.
    """
    decisions = problem.solve(means).double()
    if not problem.linear:
        parts = chunks(len(means), 8 * SCENARIOS**2 * (means[0].numel() + decisions[0].numel()))
        decisions = torch.cat([_best(problem, decisions[rows], scenarios(rows)) for rows in parts])
    assert target.objectives is not None
    values = problem.objective(decisions, target.labels)
    _check_sense(problem, values, target.objectives)
    return objective_gaps(values, target.objectives)


def separable(problem: DecisionProblem, labels: Tensor) -> bool:
    """Whether the problem accepts a row pieced together from several, as probabilities do not."""
    try:
        problem.check_labels(labels.max().expand_as(labels[:1]), "labels")
    except InputError:
        return False
    return True


def _check_sense(problem: DecisionProblem, values: Tensor, optimal: Tensor) -> None:
    """Refuse a problem whose "optimal" decisions are the worst: pooling would pick badly."""
    gains = problem.sign * (optimal - values)
    if gains.min() >= 0 and gains.median() > _CLEAR_GAIN * optimal.abs().mean():
        raise InputError(
            f"Other decisions beat those from {type(problem).__name__}.solve. Check that its "
            f'sense is "{problem.sense}", and that solve returns the optimum.'
        )


def _best(problem: DecisionProblem, decisions: Tensor, scenarios: Tensor) -> Tensor:
    expected = _expected(problem, decisions[:, None], scenarios)
    at_mean = problem.objective(decisions, scenarios.mean(dim=1))
    if torch.allclose(expected[:, 0], at_mean, rtol=1e-9, atol=0):
        return decisions  # no other can do better, and the scenarios are only a sample
    mixable = separable(problem, scenarios.flatten(0, 1))
    quantiles = scenarios.sort(dim=1).values if mixable else scenarios
    optima = problem.solve(quantiles.flatten(0, 1)).double().unflatten(0, quantiles.shape[:2])
    costs = problem.sign * torch.cat([expected, _expected(problem, optima, scenarios)], dim=1)
    options = torch.cat([decisions[:, None], optima], dim=1)
    return options[torch.arange(len(options)), costs.argmin(dim=1)]


def _expected(problem: DecisionProblem, options: Tensor, scenarios: Tensor) -> Tensor:
    """The mean objective ``(m, o)`` of ``options (m, o, ...)`` over ``scenarios (m, s, ...)``."""
    shape = (*options.shape[:2], scenarios.shape[1])
    values = problem.objective(
        options[:, :, None].expand(*shape, *options.shape[2:]).flatten(0, 2),
        scenarios[:, None].expand(*shape, *scenarios.shape[2:]).flatten(0, 2),
    )
    return values.reshape(shape).mean(dim=2)
