"""Ordering before demand is known."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import torch
from torch import Tensor

from ptotransfer.arrays import first_row, moved, moved_like
from ptotransfer.errors import ConvergenceError, InputError
from ptotransfer.instances import Context, context_entries
from ptotransfer.problems.arguments import by_row, filled, is_given, number, numbers
from ptotransfer.problems.base import TOLERANCE, DecisionProblem, check_same_shape
from ptotransfer.problems.batching import as_context, batched

_MOST_PACKS = 1_000_000
_TIE = 1e-9  # savings that differ by less than this share are equal


@dataclass(frozen=True, repr=False)
class Newsvendor(DecisionProblem):
    """Order each product, paying for every unit short and every unit left over.

    ``g(z; y) = Σ underage · max(y − z, 0) + overage · max(z − y, 0)``

    Labels are realised demand, shape ``(n, products)``, and so are orders. Without packs or a
    capacity the one optimal order is the demand itself, at no cost, so regret equals cost. A
    negative prediction orders nothing. Products that would gain equally from a scarce capacity
    share it in proportion. The context may give any argument: pass ``None`` for such a cost.

    Args:
        underage: The cost of a unit of demand that is not met: one number, or one a product.
        overage: The cost of a unit that is not sold, likewise.
        pack: Orders are whole multiples of this, likewise.
        capacity: The most units that an instance may order, over all its products.

    Examples:
        >>> Newsvendor(underage=4, overage=1).regret([[8.0], [12.0]], labels=[[10], [10]])
        array([8., 2.])
        >>> Newsvendor(underage=[4, 2], overage=1, pack=6, capacity=30).solve([[20, 20]])
        array([[18., 12.]])
    """

    underage: float | Sequence[float] | None
    overage: float | Sequence[float] | None
    pack: float | Sequence[float] | None = None
    capacity: float | None = None

    sense = "min"
    _context_names = ("underage", "overage", "pack", "capacity")
    _constraints = "An order is 0 or more, in whole packs, and within the capacity."

    def __post_init__(self) -> None:
        for name in ("underage", "overage", "pack"):
            object.__setattr__(self, name, numbers(getattr(self, name), name, positive=True))
        object.__setattr__(self, "capacity", number(self.capacity, "capacity"))

    def __repr__(self) -> str:
        shown = {name: getattr(self, name) for name in Newsvendor._context_names}
        given = (f"{k}={v!r}" for k, v in shown.items() if v is not None or k.endswith("age"))
        return f"{type(self).__name__}({', '.join(given)})"

    def solve(self, labels: Any, context: Any = None) -> Any:
        if self._constrained(context):
            return self._best_order(labels[:, None], context)
        return labels.clamp(min=0)

    @batched
    def best_order(self, scenarios: Any, context: Any = None) -> Any:
        """The feasible orders ``(n, products)`` of least mean cost over a spread of demand.

        Args:
            scenarios: Equally likely demands, ``(n, scenarios, products)``. Only each product's own
                spread matters, so evenly spaced quantiles serve as well as samples.
            context: The instances' context.

        Examples:
            >>> Newsvendor(underage=4, overage=1, pack=5).best_order([[[3], [6], [7], [8], [30]]])
            array([[10.]])
        """
        if scenarios.ndim < 2:
            raise InputError(
                f"scenarios have shape {tuple(scenarios.shape)}.",
                argument="scenarios",
                remedy="Give (n, scenarios, products).",
            )
        return self._best_order(scenarios, context)

    def critical_ratio(self, context: Any = None) -> Tensor:
        """The quantile of demand to order if nothing constrains it, ``(n or 1, products or 1)``."""
        rows = max((len(each) for each in context_entries(context).values()), default=1)
        context = as_context(context, torch.empty(rows, dtype=torch.float64), "the context")
        short = by_row(self, "underage", context, None, positive=True)
        columns = short.shape[1] if short.shape[1] > 1 else None
        return short / (short + by_row(self, "overage", context, columns, positive=True))

    def objective(self, decisions: Any, labels: Any, context: Any = None) -> Any:
        check_same_shape(decisions, labels, "decisions")
        short = (labels - decisions).reshape(len(labels), -1)
        return _cost(short, *self._costs(short, context)).sum(dim=1)

    def pairwise_objective(
        self, decisions: Tensor, labels: Tensor, context: Context | None = None
    ) -> Tensor:
        orders, demands = decisions.reshape(len(decisions), -1), labels.reshape(len(labels), -1)
        values = labels.new_zeros(len(orders), len(demands))
        costs = (cost.expand_as(demands).T for cost in self._costs(demands, context))
        for order, demand, short, spare in zip(orders.T, demands.T, *costs, strict=True):
            gaps = demand - order[:, None]  # `_cost`, added in place: it is the hot loop of rank
            values.addcmul_(gaps.relu(), short).addcmul_(gaps.clamp(max=0), spare, value=-1)
        return values

    def feasible(self, decisions: Any, context: Any = None) -> Any:
        orders = moved(decisions).reshape(len(decisions), -1)
        allowed = orders >= -TOLERANCE
        if is_given(self, "pack", context):
            packs = orders / by_row(self, "pack", context, orders.shape[1], positive=True)
            allowed &= (packs - packs.round()).abs() <= TOLERANCE + 1e-6 * packs
        if is_given(self, "capacity", context):
            capacity = by_row(self, "capacity", context)
            allowed &= orders.sum(dim=1, keepdim=True) <= capacity + TOLERANCE + 1e-6 * capacity
        return allowed.all(dim=1)

    def check_labels(self, labels: Tensor, name: str) -> None:
        for argument in ("underage", "overage", "pack"):
            if isinstance(getattr(self, argument), tuple):
                by_row(self, argument, None, labels[0].numel())
        if (row := first_row(labels < 0)) is not None:
            raise InputError(
                "has a negative demand.", argument=name, row=row, remedy="Correct it, or make it 0."
            )

    def _omitted_from_spec(self) -> list[str]:
        return [name for name in ("pack", "capacity") if getattr(self, name) is None]

    def _decision_degree(self, context: Context | None) -> Literal[1] | None:
        return None if self._constrained(context) else 1

    def _constrained(self, context: Context | None) -> bool:
        return is_given(self, "pack", context) or is_given(self, "capacity", context)

    def _costs(self, like: Tensor, context: Context | None) -> list[Tensor]:
        """The underage and the overage, to broadcast against rows ``like``, ``(n, products)``."""
        names = ("underage", "overage")
        costs = (by_row(self, name, context, like.shape[1], positive=True) for name in names)
        return [moved_like(cost, like) for cost in costs]

    def _best_order(self, scenarios: Tensor, context: Context | None) -> Tensor:
        count, spread = scenarios.shape[:2]
        demands = moved(scenarios).reshape(count, spread, -1).clamp(min=0).sort(dim=1).values
        short, spare = (cost[:, None] for cost in self._costs(demands[:, 0], context))
        # What a unit saves between one scenario's demand and the next, and how many units that is.
        savings = short - (short + spare) * torch.arange(spread).double()[:, None] / spread
        units = demands.diff(dim=1, prepend=torch.zeros_like(demands[:, :1]))
        units = units * (savings > _TIE * short)
        orders = units.sum(dim=1)
        if is_given(self, "pack", context):
            orders = self._in_packs(orders.detach(), demands.detach(), short, spare, context)
        elif is_given(self, "capacity", context):
            orders = _rationed(units, savings.expand_as(units), by_row(self, "capacity", context))
        return orders.reshape(count, *scenarios.shape[2:]).to(scenarios.dtype)

    def _in_packs(
        self, free: Tensor, demands: Tensor, short: Tensor, spare: Tensor, context: Context | None
    ) -> Tensor:
        """The best orders in whole packs, given the best ``free`` ones, ``(n, products)``."""
        pack = by_row(self, "pack", context, free.shape[1], positive=True)
        counts = (free / pack).floor()  # the cost is convex, so the best is this or one more
        fewer, more = (
            _cost(demands - (k * pack)[:, None], short, spare).mean(dim=1)
            for k in (counts, counts + 1)
        )
        counts += more < fewer * (1 - _TIE)
        if not is_given(self, "capacity", context):
            return counts * pack
        from ptotransfer.problems.knapsack_search import best_packs  # numba is slow to import

        capacity = by_row(self, "capacity", context).expand(len(free), 1)
        (rows,) = ((counts * pack).sum(dim=1) > capacity[:, 0]).nonzero(as_tuple=True)
        counts = counts.minimum((capacity / pack).floor() + 1)
        hard = first_row(counts[rows].sum(dim=1) > _MOST_PACKS)
        if hard is None and len(rows):
            fitted = filled(counts[rows], len(rows), free.shape[1])
            short, spare, sizes = (
                x.expand_as(free)[rows] for x in (short[:, 0], spare[:, 0], pack)
            )
            failed = best_packs(
                filled(demands[rows].mT, *fitted.shape, demands.shape[1]),
                filled(short, *fitted.shape),
                filled(spare, *fitted.shape),
                filled(sizes, *fitted.shape),
                filled(capacity[rows, 0], len(rows)),
                fitted,
            )
            counts[rows], hard = torch.from_numpy(fitted), None if failed < 0 else failed
        if hard is not None:
            raise ConvergenceError(
                "has too many ways to share the capacity among packs.",
                argument="labels",
                row=int(rows[hard]),
                remedy=f"Use whole pack sizes and under {_MOST_PACKS:,} packs, or leave pack out.",
            )
        return counts * pack


def _cost(short: Tensor, underage: Tensor, overage: Tensor) -> Tensor:
    return underage * short.relu() + overage * (-short).relu()


def _rationed(units: Tensor, savings: Tensor, capacity: Tensor) -> Tensor:
    """Give ``capacity (n, 1)`` to the ``units (n, scenarios, products)`` that save the most."""
    ranked, order = savings.flatten(1).sort(dim=1, descending=True)
    fitting = (units.flatten(1).gather(1, order).cumsum(dim=1) <= capacity).sum(dim=1, keepdim=True)
    price = ranked.gather(1, fitting.clamp(max=ranked.shape[1] - 1))[:, None]
    tied = (savings - price).abs() <= _TIE * price.abs()
    whole, shared = ((units * mask).sum(dim=1) for mask in ((savings > price) & ~tied, tied))
    left = capacity - whole.sum(dim=1, keepdim=True)
    return whole + shared * (left / shared.sum(dim=1, keepdim=True).clamp(min=1e-100)).clamp(0, 1)
