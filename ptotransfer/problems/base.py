"""What every optimisation problem offers."""

import functools
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Literal, TypeVar

import torch
from torch import Tensor

from ptotransfer.arrays import check_finite, chunks, first_row
from ptotransfer.errors import ConvergenceError, InputError, option
from ptotransfer.instances import Context, take_context
from ptotransfer.problems import BUILT_IN
from ptotransfer.problems.batching import batched, takes_context
from ptotransfer.specs import class_path

T = TypeVar("T")

_SOLVER_SLACK = 1e-3
"""By what share of the objective a decision may beat the optimum before that is suspect."""

_CLEAR_GAIN = 0.1
"""A share of the objective that is more than a solver stopped early would leave."""

TOLERANCE = 1e-4
"""By what share of its size a constraint may be missed: float32, or a solver's own tolerance."""

_BATCHED = {"solve", "objective", "decide", "feasible"}
_FOLLOWS = {
    "solve": {"decide", "feasible", "_constraints", "_decision_degree"},
    "objective": {"pairwise_objective", "_decision_degree"},
}


def _context_is_optional(method: Callable[..., T]) -> Callable[..., T]:
    """Tell type checkers that a subclass may write this method without ``context``."""
    return method


class DecisionProblem(ABC):
    """An optimisation problem whose parameters, the labels, a model predicts.

    A subclass states its ``sense`` and writes ``solve`` and ``objective`` over whole batches.
    It receives finite float tensors, and may return tensors or NumPy arrays. Callers who pass
    NumPy arrays get NumPy arrays back.

    Every method takes a ``context``: what is known when deciding, as ``{name: (n, ...) array}``.
    An entry replaces the constructor's argument of that name, row by row. To read it yourself,
    for a whole batch at once, give ``solve`` a ``context`` argument, and ``objective`` if needed.

    Examples:
        >>> class Cheapest(DecisionProblem):
        ...     sense = "min"
        ...     def solve(self, labels):
        ...         return torch.nn.functional.one_hot(labels.argmin(dim=1), labels.shape[1])
        ...     def objective(self, decisions, labels):
        ...         return (decisions * labels).sum(dim=1)
        >>> Cheapest().regret(predictions=[[1.0, 2.0]], labels=[[5.0, 3.0]])
        array([2.])

    Attributes:
        sense: ``"min"`` or ``"max"``. There is no default.
        linear: Whether the objective is ``labels · decisions`` plus a term in the decision alone.
            PyEPO's losses need that.
        slow: Whether an instance takes a millisecond or more to solve. Transfer's linear learner
            then fits the labels alone, and solves only to weigh sources and choose a strategy.
    """

    sense: Literal["min", "max"]
    linear: bool = False
    slow: bool = False

    # Unlike a network, a problem has no state to save beside its constructor's arguments.
    _is_its_arguments = True
    # The context entries that a built-in problem reads, and what makes its decisions feasible.
    _context_names: Sequence[str] | None = None
    _constraints = "Give decisions that the problem allows."

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        # What is new in this class: its own members, and those of mixins that are not problems.
        own: set[str] = set()
        for name in (*_BATCHED, "pairwise_objective", *_FOLLOWS["solve"]):
            home = next(each for each in cls.__mro__ if name in vars(each))
            if home is cls or not issubclass(home, DecisionProblem):
                own.add(name)
        for name in own & _BATCHED:
            setattr(cls, name, batched(getattr(cls, name)))
        if "pairwise_objective" in own and not takes_context(cls.pairwise_objective):
            cls.pairwise_objective = _without_context(cls.pairwise_objective)  # type: ignore[method-assign]
        for changed in own & _FOLLOWS.keys():
            # A parent's shortcuts are true of its own solver and objective, and not of new ones.
            if getattr(getattr(super(cls, cls), changed), "__isabstractmethod__", False):
                continue
            for name in _FOLLOWS[changed] - own:
                setattr(cls, name, vars(DecisionProblem)[name])
            if takes_context(getattr(cls, changed)) and "_context_names" not in vars(cls):
                cls._context_names = None

    @_context_is_optional
    @abstractmethod
    def solve(self, labels: Any, context: Any = None) -> Any:
        """An optimal decision for each row of ``labels``: ``(n, ...)`` to ``(n, ...)``."""

    @_context_is_optional
    @abstractmethod
    def objective(self, decisions: Any, labels: Any, context: Any = None) -> Any:
        """The value ``g(z_i; y_i)`` of each row's decision under its labels, shape ``(n,)``."""

    @batched
    def decide(self, predictions: Any, context: Any = None) -> Any:
        """The decision to take on each row of predicted labels. By default that is `solve`.

        Write it if a model's guesses, such as negative costs, can be more than ``solve`` accepts.
        """
        return self.solve(predictions, context=context)

    @batched
    def feasible(self, decisions: Any, context: Any = None) -> Any:
        """Whether each decision meets the constraints, shape ``(n,)``. By default all do.

        Write it to have decisions that come from outside checked before they are scored.
        """
        return torch.ones(len(decisions), dtype=torch.bool)

    @batched
    def regret(self, predictions: Any, labels: Any, context: Any = None) -> Any:
        """How much worse deciding on ``predictions`` is than deciding on ``labels``, ``(n,)``."""
        check_same_shape(predictions, labels, "predictions")
        return regret_of(self, self.decide(predictions, context=context), labels, context)

    @batched
    def decision_regret(self, decisions: Any, labels: Any, context: Any = None) -> Any:
        """How much worse each decision is than the optimal one: never negative, shape ``(n,)``."""
        self.check_labels(labels, "labels")
        optimal = self.solve(labels, context=context)
        if not decisions.requires_grad:  # a relaxation in training need not be feasible
            _check_feasible(self, _shaped_as(decisions, optimal, "decisions"), "decisions", context)
        return regret_of(self, decisions, labels, context, optimal)

    def shortfall(self, values: Tensor, optimal: Tensor) -> Tensor:
        """The regret of objective ``values`` against the ``optimal`` ones."""
        gaps = self.sign * (values - optimal)
        check_finite(gaps, f"The objective of {type(self).__name__}")
        if gaps.min() < -_SOLVER_SLACK * optimal.abs().mean():
            warnings.warn(
                f"A decision beats the one from {type(self).__name__}.solve, so its regret counts "
                "as 0. Check the problem's sense, that solve returns the optimum, and that the "
                "decision is feasible.",
                stacklevel=2,
            )
        return gaps.clamp(min=0)

    @property
    def sign(self) -> int:
        """The factor that turns the objective into a cost to minimise."""
        sense = getattr(self, "sense", None)
        if sense not in ("min", "max"):
            raise InputError(f'Give {type(self).__name__} a sense: "min" or "max".')
        return 1 if sense == "min" else -1

    def check_labels(self, labels: Tensor, name: str) -> None:  # noqa: B027
        """Refuse values that cannot be this problem's true parameters. By default all can."""

    @_context_is_optional
    def pairwise_objective(
        self, decisions: Tensor, labels: Tensor, context: Context | None = None
    ) -> Tensor:
        """Every decision under every row of labels: ``g(z_i; y_j)``, shape ``(n, m)``.

        The context is that of the ``m`` rows of labels. This evaluates the pairs in chunks.
        Override it where one matrix product does the same.
        """
        m = len(labels)
        values = labels.new_empty(len(decisions), m)
        for rows in chunks(len(decisions), m * (decisions[0].numel() + labels[0].numel())):
            block, tiled = decisions[rows], torch.arange(m).repeat(rows.stop - rows.start)
            values[rows] = self.objective(
                block.repeat_interleave(m, dim=0),
                labels[tiled],
                context=take_context(context, tiled),
            ).reshape(-1, m)
        return values

    def _decision_degree(self, context: Context | None) -> Literal[0, 1] | None:
        return None


def decision_degree(problem: DecisionProblem, context: Context | None = None) -> int | None:
    """The ``d`` for which ``solve(s · y) = sᵈ · solve(y)`` at every ``s > 0``, if there is one.

    Objectives and regrets then scale by ``s``, so rescaled labels need not be solved again. It is
    0 for a choice among items or paths, and 1 for a newsvendor without packs or a capacity. It is
    ``None`` for all else, and for every problem whose solver or objective is the user's.
    """
    return problem._decision_degree(context)


def regret_of(
    problem: DecisionProblem,
    decisions: Tensor,
    labels: Tensor,
    context: Context | None = None,
    optimal: Tensor | None = None,
) -> Tensor:
    """The regret ``(n,)`` of trusted decisions. The ``optimal`` ones are solved unless given."""
    problem.check_labels(labels, "labels")
    if optimal is None:
        optimal = problem.solve(labels, context=context)
    best = problem.objective(optimal, labels, context=context)
    return problem.shortfall(problem.objective(decisions, labels, context=context), best)


def check_decisions(
    problem: DecisionProblem,
    decisions: Tensor,
    labels: Tensor | None,
    name: str = "decisions",
    context: Context | None = None,
) -> Tensor:
    """Supplied decisions in the shape of the solver's, provided that they are feasible.

    Any but a built-in problem is also solved, since only an infeasible decision can beat the
    optimum. Without labels, only what ``feasible`` says can be checked.
    """
    stated = is_built_in(problem)
    if labels is not None:
        rows = slice(1 if stated else None)
        optimal = problem.solve(labels[rows], context=take_context(context, rows))
        decisions = _shaped_as(decisions, optimal, name)
    _check_feasible(problem, decisions, name, context)
    if labels is None or stated:
        return decisions
    values, best = (problem.objective(z, labels, context=context) for z in (decisions, optimal))
    gains = problem.sign * (best - values)
    if (row := first_row(gains > _SOLVER_SLACK * torch.maximum(best, values).abs().mean())) is None:
        return decisions
    raise InputError(
        f"scores {float(values[row]):.6g}, which beats the {float(best[row]):.6g} of "
        f"{type(problem).__name__}.solve, so it cannot be feasible.",
        argument=name,
        row=row,
        remedy="Correct it, or leave the decisions out to have them solved. If it is feasible, "
        f'check that solve returns the optimum, and that the sense is "{problem.sense}".',
    )


def check_sense(
    problem: DecisionProblem, values: Tensor, optimal: Tensor, margin: float = _CLEAR_GAIN
) -> None:
    """Refuse a problem whose "optimal" objectives are never better, and mostly worse by ``margin``.

    Every regret would be 0.
    """
    gains = problem.sign * (optimal - values)
    if gains.min() >= 0 and gains.median() > margin * optimal.abs().mean():
        raise InputError(
            f"Other decisions beat those from {type(problem).__name__}.solve.",
            argument="problem",
            remedy=f'Check that its sense is "{problem.sense}", and that solve gives the optimum.',
        )


def normalized_regret(regrets: Tensor, optimal_objectives: Tensor) -> float | None:
    """Total regret over the total absolute optimal objective, or ``None`` where that is zero."""
    total = float(optimal_objectives.abs().sum())
    return float(regrets.sum()) / total if total > 0 else None


@contextmanager
def explaining_negatives(
    problem: DecisionProblem, guesses: Tensor, labels: Tensor | None
) -> Iterator[None]:
    """Say why a user's solver fails in the block, if ``guesses`` are negative and no label is."""
    try:
        yield
    except Exception as error:
        if labels is None or is_built_in(problem) or labels.min() < 0 or guesses.min() >= 0:
            raise
        raise InputError(
            f"{type(problem).__name__} failed on negative costs ({type(error).__name__}: {error}). "
            "No true cost is negative, but a prediction may be, and a loss solves for other costs "
            "too: SPOPlus for 2 · predictions − labels.",
            argument="loss",
            remedy="Have the solver take negative costs as 0, with labels.clamp(min=0). Or end the "
            f"predictor on a softplus and use {option('loss', 'sfge')}, which keeps their sign.",
        ) from error


def is_built_in(problem: DecisionProblem) -> bool:
    """Whether the problem is one of `BUILT_IN` itself, with no solver or objective of a user's."""
    return class_path(type(problem)).removeprefix("ptotransfer.") in BUILT_IN


def unsolvable(status: str, row: int) -> InputError:
    """The error for a row that is ``"infeasible"`` or ``"unbounded"``, or that a solver gave up."""
    if status == "infeasible":
        fault, remedy = "is infeasible: no decision meets its constraints.", "Check their limits."
    elif status == "unbounded":
        fault = "is unbounded: its objective improves without end."
        remedy = "Give the variables bounds, and check the sense."
    else:
        return ConvergenceError(f"could not be solved: {status}", argument="labels", row=row)
    return InputError(fault, argument="labels", row=row, remedy=remedy)


def check_is_problem(problem: object) -> None:
    """Refuse a problem's name or class in place of the problem."""
    if not isinstance(problem, DecisionProblem):
        raise InputError(f"problem must be a DecisionProblem, such as TopK(k=1), not {problem!r}.")


def check_same_shape(values: Tensor, labels: Tensor, name: str) -> None:
    """Refuse an array that would be broadcast against the labels instead of matching them."""
    if values.shape != labels.shape:
        raise InputError(
            f"{name} have shape {tuple(values.shape)} and labels {tuple(labels.shape)}. "
            "Give both the same shape."
        )


def _shaped_as(decisions: Tensor, optimal: Tensor, name: str) -> Tensor:
    if decisions[0].squeeze().shape != optimal[0].squeeze().shape:
        raise InputError(
            f"{name} have shape {tuple(decisions.shape[1:])} a row, and optimal ones "
            f"{tuple(optimal.shape[1:])}.",
            argument=name,
            remedy="Give both the same shape.",
        )
    return decisions.reshape(len(decisions), *optimal.shape[1:])


def _check_feasible(
    problem: DecisionProblem, decisions: Tensor, name: str, context: Context | None
) -> None:
    if (row := first_row(~problem.feasible(decisions, context=context).bool())) is not None:
        raise InputError(
            f"is not feasible for {type(problem).__name__}.",
            argument=name,
            row=row,
            remedy=problem._constraints,
        )


def _without_context(pairwise: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """A ``pairwise_objective`` that knows no context, used only where there is none."""

    @functools.wraps(pairwise)
    def either(self: Any, decisions: Tensor, labels: Tensor, context: Any = None) -> Tensor:
        if context:
            return DecisionProblem.pairwise_objective(self, decisions, labels, context)
        return pairwise(self, decisions, labels)

    return either
