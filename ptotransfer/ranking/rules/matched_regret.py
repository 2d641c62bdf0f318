"""The default rule: the regret of what a model would learn from the source's rows.

It has three steps, which follow in this order:

1. `MatchedRegretRule` scores each target row by the decisions that its matches suggest.
2. `Matching` finds those matches: the source rows that resemble a target row, in the ways that
   matter to the source's labels. It is learnt from the source alone, once.
3. `pooled_decisions` takes the one decision that suits all the matched labels, as training would.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import TypeAlias

import numpy as np
import torch
from torch import Tensor

from ptotransfer.arrays import chunks
from ptotransfer.distance.ground import GroundCost, PreparedInstances, objective_gaps, times
from ptotransfer.distance.target import PreparedTarget
from ptotransfer.errors import InputError, naming, numbered
from ptotransfer.instances import Context, take_context
from ptotransfer.problems.base import DecisionProblem, check_sense, decision_degree
from ptotransfer.problems.newsvendor import Newsvendor
from ptotransfer.ranking.rules.base import DistanceOptions, Rule, TargetPart

# 1. The score

POOLED, SINGLE, BLIND = 0.75, 0.25, 0.5

_MOST_SHARED_ROWS = 256  # Up to here, scoring all of a target costs little more than a part.


class MatchedRegretRule(Rule):
    """The regret of deciding each target row from the source rows that resemble it.

    ``0.75 pooled + 0.25 single + 0.5 beyond · blind``. Pooled is the regret of the one decision
    that suits all the matched rows. Single is the mean regret of their own decisions, which
    steadies the first pick on a small target. Blind is that of any source row's decision, and is
    charged for how far the row lies beyond the source's features, where a model can only guess.
    """

    def __init__(self, source: PreparedInstances, options: DistanceOptions) -> None:
        super().__init__(source, options)
        self._learnt: dict[int, tuple[Matching, PreparedInstances]] = {}

    def row_scores(self, target: PreparedTarget, factor: float) -> np.ndarray:
        return np.asarray(self._scores(target.ground, target.optimal, [factor])[0])

    def part_scores(
        self, whole: PreparedTarget, parts: Sequence[TargetPart], level: float
    ) -> list[np.ndarray]:
        # A row's score depends on no other row, so the parts can share one matching.
        if len(parts) == 1 or len(whole.given) > _MOST_SHARED_ROWS or whole.given.context:
            return super().part_scores(whole, parts, level)
        scores = self._scores(whole.ground, whole.optimal, [part.level / level for part in parts])
        return [each[part.rows] for each, part in zip(scores, parts, strict=True)]

    def _scores(
        self, ground: GroundCost, target: PreparedInstances, factors: Sequence[float]
    ) -> np.ndarray:
        """Each row's score with the source's labels at each factor, ``(factors, m)``."""
        matching, outcomes = self._learn(ground, most_matched(len(target)))
        rescaled = (
            ground.rescaled(outcomes, factors[0])
            if len(factors) == 1
            else ground.rescaled(*_at_each(outcomes, factors))
        )
        scores = []
        for rows in chunks(len(target), min(len(self.source), _MOST_MATCHED)):
            block = target.take(rows)
            features = block.features
            shares = torch.cat([matching.shares(features[r]) for r in matching.blocks(features)])
            pooled = _pooled_at_factors(ground, matching, shares, block, factors)
            regrets = ground.disparity(rescaled, block).unflatten(0, (len(factors), -1))
            blind = matching.overall_shares @ regrets
            single = regrets.mul_(shares.T).sum(dim=1)
            beyond = matching.beyond(features)
            scores.append(POOLED * pooled + SINGLE * single + BLIND * beyond * blind)
        return torch.cat(scores, dim=1).cpu().numpy()

    def _learn(self, ground: GroundCost, most: int) -> tuple["Matching", PreparedInstances]:
        """The matching of at most so many rows, and one source row for each of its outcomes."""
        source, most = self.source, min(most, len(self.source))
        if most not in self._learnt:
            assert source.labels is not None
            assert source.decisions is not None
            matching = Matching(
                source.features,
                source.labels.reshape(len(source), -1),
                source.labels.new_tensor(source.row_masses()),
                partial(ground.distances, "features"),
                most=most,
                reweigh=ground.feature_metric is None,
                told_apart_by=[source.decisions, *(source.context or {}).values()],
            )
            outcomes = replace(source, features=source.features.new_empty(len(source), 0))
            self._learnt[most] = matching, outcomes.take(matching.examples)
        return self._learnt[most]


def _pooled_at_factors(
    ground: GroundCost,
    matching: "Matching",
    shares: Tensor,
    target: PreparedInstances,
    factors: Sequence[float],
) -> Tensor:
    """The pooled regrets ``(factors, m)``, from one batch that repeats the rows at each factor."""
    assert ground.problem is not None
    assert target.labels is not None
    problem, shape = ground.problem, target.labels.shape[1:]
    repeated, scale = _at_each(target, factors)
    means, again = (
        matching.means(shares).reshape(-1, *shape),
        torch.arange(len(repeated)) % len(target),
    )

    def scenarios(rows: slice | Tensor) -> Tensor:
        return matching.scenarios(shares[rows]).reshape(-1, SCENARIOS, *shape)

    if len(factors) > 1 and (degree := decision_degree(problem, target.context)) is not None:
        once = pooled_decisions(problem, target, means, scenarios)  # the others follow from it
        decisions = times(once[again], scale**degree)
    else:
        decisions = pooled_decisions(
            problem,
            repeated,
            times(means[again], scale),
            lambda rows: times(scenarios(again[rows]), scale[rows]),
        )
    return _regrets(problem, repeated, decisions).reshape(len(factors), -1)


def _at_each(rows: PreparedInstances, factors: Sequence[float]) -> tuple[PreparedInstances, Tensor]:
    """The rows once for each factor, and the factor of each, so that one batch serves them all."""
    assert rows.labels is not None
    scale = rows.labels.new_tensor(factors).repeat_interleave(len(rows))
    return rows if len(factors) == 1 else rows.take(np.arange(len(scale)) % len(rows)), scale


# 2. The matching

BANDWIDTHS = (0.2, 0.1, 0.03, 0.01, 0.003)
"""As shares of the mean cost between source rows."""

SCENARIOS = 32
"""How many quantiles stand for the labels that a target row is matched with."""

_SMOOTHER_WITHIN = 1.3
"""The widest bandwidth within this factor of the least squared error is kept. Decisions, unlike
means, depend on the labels' spread, which takes more neighbours to see."""

_PAIRS, _FEWEST_MATCHED, _MOST_MATCHED = 1 << 22, 1024, 4096
_PROBES = 128
_MOST_COLUMNS = 512
_USUAL_REACH = 0.9
_RIDGE = 3.0
_FARTHEST = 1e6
_LOG_FLOOR = -60.0  # keeps the kernel clear of slow subnormal numbers
_CACHE_FRIENDLY = 32  # blocks this many times smaller than the usual temporary stay in cache
_FINGERPRINT_COLUMNS = 64
_POWER_STEPS = 4

Costs: TypeAlias = Callable[[Tensor], Tensor]
"""From the features of ``m`` rows to their cost against each source row, ``(m, n)``."""


class Matching:
    """Spreads a target row over a source's rows, in shares ``∝ mass · exp(−cost / bandwidth)``.

    A model learns to ignore features that say nothing of the labels, and a plain distance does
    not. So three costs are tried at several bandwidths, and the one kept is that under which the
    source's rows best predict each other's labels.

    Rows with equal labels are one *outcome*, whose share is the sum of theirs.

    Args:
        features: ``(n, ...)``.
        labels: ``(n, k)``.
        masses: ``(n,)``.
        metric: The plain cost, from source and target features to ``(n, m)``.
        most: How many rows are matched. More are thinned evenly, in order of label.
        reweigh: Whether features may be weighed by their relevance, in place of ``metric``.
        told_apart_by: Further arrays ``(n, ...)`` in which the rows of one outcome must agree.

    Attributes:
        examples: The position of one row of each outcome, in order of label.
        overall_shares: Each outcome's share of the source's mass.
    """

    def __init__(
        self,
        features: Tensor,
        labels: Tensor,
        masses: Tensor,
        metric: Callable[[Tensor, Tensor], Tensor],
        *,
        most: int,
        reweigh: bool = True,
        told_apart_by: Sequence[Tensor] = (),
    ) -> None:
        order = _canonical_order(features, labels)
        order = order[masses[order] > 0]
        kept = order[spaced(len(order), most)]
        self._features, self._metric = features[kept], metric
        self._masses = masses[kept] / masses[kept].max()
        self._choose_costs(labels[kept], reweigh)
        keys = torch.cat(
            [each[kept].reshape(len(kept), -1) for each in (labels, *told_apart_by)], 1
        )
        starts = torch.cat([kept.new_ones(1).bool(), (keys[1:] != keys[:-1]).any(dim=1)])
        self.examples, self._outcome = kept[starts], starts.cumsum(dim=0) - 1
        self._labels = labels[self.examples]
        self._constant = (self._labels == self._labels[0]).all(dim=0)
        self.overall_shares = self._by_outcome(self._masses[None].clone())[0]

    def blocks(self, features: Tensor) -> Iterator[slice]:
        """Slices of the target's rows that are few enough to match at once."""
        wide = features[0].numel() > _CACHE_FRIENDLY  # each block reads the whole source again
        return chunks(len(features), len(self._features) * (1 if wide else _CACHE_FRIENDLY))

    def shares(self, features: Tensor) -> Tensor:
        """How each of ``m`` rows divides among the outcomes, ``(m, outcomes)``, summing to 1."""
        kernel = _kernel(_above_nearest(self._costs(features)), self._bandwidth)
        return self._by_outcome(kernel.mul_(self._masses))

    def means(self, shares: Tensor) -> Tensor:
        """The mean of the labels that each row is matched with, ``(m, k)``."""
        # Rounding must not move a label that all share, or noise would order equal sources.
        return torch.where(self._constant, self._labels[0], shares @ self._labels)

    def scenarios(self, shares: Tensor) -> Tensor:
        """Evenly spaced quantiles of those labels, ``(m, SCENARIOS, k)``."""
        levels = (torch.arange(SCENARIOS).to(shares) + 0.5) / SCENARIOS
        return self._labels[torch.searchsorted(shares.cumsum(dim=1), levels.repeat(len(shares), 1))]

    def beyond(self, features: Tensor) -> Tensor:
        """How far out of the source's reach each row lies, in mean plain costs, ``(m,)``."""
        nearest = self._metric(self._features, features).amin(dim=0)
        return (nearest - self._reach).relu_() / self._mean_cost

    def _plain_costs(self, features: Tensor) -> Tensor:
        return self._metric(self._features, features).T.contiguous()

    def _choose_costs(self, labels: Tensor, reweigh: bool) -> None:
        """Keep the cost and bandwidth that best predict some probe rows' labels from the rest.

        The source's reach is the plain cost within which nine in ten of its rows find another.
        """
        probes = spaced(len(labels), _PROBES).to(labels.device)
        probed = self._plain_costs(self._features[probes])
        self._costs: Costs = self._plain_costs
        self._bandwidth, self._mean_cost, self._reach = 1.0, 1.0, torch.inf
        if not probed.any():  # every row looks the same, so all count alike and none is far
            return
        self._mean_cost = float(probed.mean())
        self._reach = float(_apart(probed, probes).amin(dim=1).quantile(_USUAL_REACH))
        labels = (labels - labels.mean(dim=0)) / deviation(labels.flatten())
        candidates: list[tuple[Costs, Tensor]] = [(self._plain_costs, probed)]
        if reweigh and 1 < self._features[0].numel() <= _MOST_COLUMNS:
            fit = RidgeFit(self._features, labels, probes)
            candidates += [(fit.by_columns, fit.by_columns(self._features[probes]))]
            candidates += [(fit.by_prediction, torch.cdist(fit.left_out, fit.predictions))]
        tried = [
            (narrowness, error, costs, width)
            for costs, probed in candidates
            for narrowness, (width, error) in enumerate(self._errors(probed, probes, labels))
        ]
        enough = _SMOOTHER_WITHIN * min(error for _, error, *_ in tried)
        good = (each for each in tried if each[1] <= enough)
        *_, self._costs, self._bandwidth = min(good, key=lambda each: each[:2])

    def _errors(self, costs: Tensor, probes: Tensor, labels: Tensor) -> list[tuple[float, float]]:
        """For each bandwidth, its width and the squared error of predicting the probes' labels."""
        mean = float(costs.mean()) or 1.0
        gaps = _above_nearest(_apart(costs, probes).div_(mean).float())  # enough to choose by
        weighed = (torch.cat([labels, torch.ones_like(labels[:, :1])], 1).T * self._masses).float()
        sums = torch.stack([weighed @ _kernel(gaps.clone(), width).T for width in BANDWIDTHS])
        misses = (sums[:, :-1] / sums[:, -1:]).nan_to_num_() - labels[probes].T
        errors = misses.square_().sum(dim=1) @ self._masses[probes]
        return [(b * mean, error) for b, error in zip(BANDWIDTHS, errors.tolist(), strict=True)]

    def _by_outcome(self, weights: Tensor) -> Tensor:
        """Weights on rows ``(m, n)`` as shares of outcomes, which may overwrite them."""
        if len(self.examples) < len(self._outcome):
            totals = weights.new_zeros(len(weights), len(self.examples))
            weights = totals.scatter_add_(1, self._outcome.expand_as(weights), weights)
        return weights.div_(weights.sum(dim=1, keepdim=True))


class RidgeFit:
    """A ridge fit of labels ``(n, k)`` on each standardised feature and its square.

    It gives the two costs that heed only the features on which the labels depend. The fit decides
    only which rows count as alike: what a target row is matched with is always real labels.

    Attributes:
        predictions: The fit's labels for the source's rows.
        left_out: Those for the ``probes``, each fitted without itself, or many features would pass
            noise off as a good match.
    """

    def __init__(self, features: Tensor, labels: Tensor, probes: Tensor) -> None:
        flat = features.reshape(len(features), -1).double()
        self._center, self._unit = flat.mean(dim=0), deviation(flat)
        columns = self._standard(flat)
        self._range = columns.amin(dim=0), columns.amax(dim=0)
        squares = columns.square()
        self._skew, self._offset = (squares * columns).mean(dim=0), squares.mean(dim=0)
        design = self._design(columns)
        gram = design.T @ design
        inverse = torch.linalg.inv(gram + _RIDGE * torch.eye(len(gram), device=gram.device))
        self._effects = inverse @ (design.T @ labels)
        moves = gram.diagonal() * self._effects.square().sum(dim=1)
        self._relevance = moves.reshape(2, -1).sum(dim=0).sqrt()
        self._weighed, self.predictions = columns * self._relevance, design @ self._effects
        leverage = (design[probes] @ inverse * design[probes]).sum(dim=1, keepdim=True)
        self.left_out = labels[probes] - (labels - self.predictions)[probes] / (1 - leverage)

    def by_columns(self, features: Tensor) -> Tensor:
        """The distance to each source row, with a column scaled by how much it moves the fit."""
        return torch.cdist(self._standard(features) * self._relevance, self._weighed)

    def by_prediction(self, features: Tensor) -> Tensor:
        """The distance to each source row between fitted labels."""
        return torch.cdist(self._design(self._standard(features)) @ self._effects, self.predictions)

    def _standard(self, features: Tensor) -> Tensor:
        return standardized(features.reshape(len(features), -1).double(), self._center, self._unit)

    def _design(self, columns: Tensor) -> Tensor:
        """The columns, and the part of their squares that they do not explain: 0 for a flag."""
        inside = columns.clamp(*self._range)  # a square is not extrapolated
        return torch.cat([columns, (inside * (inside - self._skew) - self._offset) / 2], dim=1)


def most_matched(targets: int) -> int:
    """How many source rows or items it is worth matching with so many of the target's.

    >>> most_matched(28), most_matched(2048), most_matched(14_400)
    (4096, 2048, 1024)
    """
    return min(max(_PAIRS // targets, _FEWEST_MATCHED), _MOST_MATCHED)


def standardized(values: Tensor, center: Tensor, unit: Tensor) -> Tensor:
    """``values`` in units from the centre, but none so far that distances would lose all digits."""
    return ((values - center) / unit).clamp_(-_FARTHEST, _FARTHEST)


def deviation(values: Tensor) -> Tensor:
    """The standard deviation along the first axis, at any magnitude. Above 0 even if none vary."""
    peak = values.abs().amax(dim=0)
    peak = torch.where(peak > 0, peak, 1.0)
    scaled = values / peak
    spread = (scaled - scaled.mean(dim=0)).square_().mean(dim=0).sqrt_()
    return peak * torch.where(spread > 1e-12, spread, 1.0)


def fingerprint(rows: Tensor) -> Tensor:
    """One number for each of ``rows (n, d)``. Rows that differ share one only by a fluke."""
    return (rows * _incommensurate(rows)).sum(dim=1)


def _incommensurate(rows: Tensor) -> Tensor:
    return torch.arange(1, rows.shape[1] + 1, device=rows.device).double().sin()


def _canonical_order(features: Tensor, labels: Tensor) -> Tensor:
    """Along the labels' main axis, then by fingerprint, so that the given order is irrelevant."""
    centered = labels - labels.mean(dim=0)
    centered /= centered.abs().max().clamp(min=torch.finfo(labels.dtype).tiny)
    axis = _incommensurate(labels)
    for _ in range(_POWER_STEPS):
        axis = torch.nn.functional.normalize(centered @ axis @ centered, dim=0)
    flat = features.reshape(len(labels), -1)
    order = fingerprint(flat[:, spaced(flat.shape[1], _FINGERPRINT_COLUMNS)]).argsort(stable=True)
    return order[(labels * axis).sum(dim=1)[order].argsort(stable=True)]


def spaced(count: int, most: int) -> Tensor:
    """At most ``most`` evenly spaced positions among ``count``.

    >>> spaced(10, 2).tolist(), spaced(2, 10).tolist()
    ([2, 7], [0, 1])
    """
    kept = min(count, most)
    return (2 * torch.arange(kept) + 1) * count // (2 * kept)


def _apart(costs: Tensor, probes: Tensor) -> Tensor:
    """The probes' costs, with each kept from matching itself."""
    return costs.scatter(1, probes[:, None], torch.inf)


def _above_nearest(costs: Tensor) -> Tensor:
    return costs.sub_(costs.amin(dim=1, keepdim=True))


def _kernel(gaps: Tensor, width: float) -> Tensor:
    """``exp(−gaps / width)``, in place."""
    return gaps.mul_(-1 / width).clamp_(min=_LOG_FLOOR).exp_()


# 3. The pooled decision


def pooled_regrets(
    problem: DecisionProblem,
    target: PreparedInstances,
    means: Tensor,
    scenarios: Callable[[slice], Tensor],
) -> Tensor:
    """The regret ``(m,)`` of :func:`pooled_decisions`, whose arguments these are."""
    return _regrets(problem, target, pooled_decisions(problem, target, means, scenarios))


def pooled_decisions(
    problem: DecisionProblem,
    target: PreparedInstances,
    means: Tensor,
    scenarios: Callable[[slice], Tensor],
) -> Tensor:
    """The decision that does best over the labels matched with each row, ``(m, ...)``.

    Where the objective is affine in the labels, that is the optimum under their mean. Otherwise
    it is the best of that and the optimum at each quantile, or a newsvendor's best order over
    them, which is the critical quantile if it has no packs and no capacity.
    All are solved under the target row's own context.

    Args:
        problem: Solves and scores.
        target: Gives each row's context.
        means: The mean of the matched labels, ``(m, ...)``.
        scenarios: Gives the labels matched with some target rows, ``(rows, SCENARIOS, ...)``.
    """
    with naming("Deciding for the target"), numbered(target.positions):
        decisions: Tensor = problem.decide(means, context=target.context).double()
        size = 8 * SCENARIOS**2 * (means[0].numel() + decisions[0].numel())
        for rows in () if problem.linear else chunks(len(means), size):
            with numbered(range(rows.start, rows.stop)):
                context = take_context(target.context, rows)
                best = _best_decisions(problem, decisions[rows], scenarios(rows), context)
            decisions = decisions.slice_scatter(best, 0, rows.start, rows.stop)
    return decisions


def _regrets(problem: DecisionProblem, target: PreparedInstances, decisions: Tensor) -> Tensor:
    assert target.objectives is not None
    with naming("Deciding for the target"), numbered(target.positions):
        values = problem.objective(decisions, target.labels, context=target.context)
    check_sense(problem, values, target.objectives)
    return objective_gaps(values, target.objectives)


def separable(problem: DecisionProblem, labels: Tensor) -> bool:
    """Whether the problem accepts a row pieced together from several, as probabilities do not."""
    try:
        problem.check_labels(labels.max().expand_as(labels[:1]), "labels")
    except InputError:
        return False
    return True


def _best_decisions(
    problem: DecisionProblem, at_mean: Tensor, scenarios: Tensor, context: Context | None
) -> Tensor:
    options = at_mean[:, None]
    if type(problem) is Newsvendor:  # a subclass may have another objective
        options = torch.stack([at_mean, problem.best_order(scenarios, context)], dim=1)
    with_mean = torch.cat([scenarios, scenarios.mean(dim=1, keepdim=True)], dim=1)
    values = _objectives(problem, options, with_mean, context)
    expected, if_affine = values[..., :-1].mean(dim=2), values[:, 0, -1]
    if torch.allclose(expected[:, 0], if_affine, rtol=1e-9, atol=0):
        return at_mean  # no other can do better, and the scenarios are only a sample
    if options.shape[1] == 1:
        others = _candidates(problem, scenarios, context)
        tried = _objectives(problem, others, scenarios, context).mean(dim=2)
        options, expected = torch.cat([options, others], 1), torch.cat([expected, tried], 1)
    return options[torch.arange(len(options)), (problem.sign * expected).argmin(dim=1)]


def _candidates(problem: DecisionProblem, scenarios: Tensor, context: Context | None) -> Tensor:
    """The decisions ``(m, candidates, ...)`` that may do best over ``scenarios (m, s, ...)``."""
    mixable = separable(problem, scenarios.flatten(0, 1))
    quantiles = scenarios.sort(dim=1).values if mixable else scenarios
    rows = torch.arange(len(scenarios)).repeat_interleave(scenarios.shape[1])
    with numbered(rows.numpy()):
        optima = problem.decide(quantiles.flatten(0, 1), context=take_context(context, rows))
    return optima.double().unflatten(0, quantiles.shape[:2])


def _objectives(
    problem: DecisionProblem, options: Tensor, scenarios: Tensor, context: Context | None
) -> Tensor:
    """The objective ``(m, o, s)`` of ``options (m, o, ...)`` under ``scenarios (m, s, ...)``."""
    shape = (*options.shape[:2], scenarios.shape[1])
    if context:
        context = take_context(
            context, torch.arange(shape[0]).repeat_interleave(np.prod(shape[1:]))
        )
    values = problem.objective(
        options[:, :, None].expand(*shape, *options.shape[2:]).flatten(0, 2),
        scenarios[:, None].expand(*shape, *scenarios.shape[2:]).flatten(0, 2),
        context=context,
    )
    return values.reshape(shape)
