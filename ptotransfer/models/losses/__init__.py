"""Losses by name. A new one is a subclass of `Loss` in a file here, and a line in `LOSSES`."""

import inspect
from collections.abc import Callable
from functools import cache, partial
from typing import Any

from torch import Tensor, nn

from ptotransfer.errors import InputError, naming, unknown_name
from ptotransfer.instances import Context
from ptotransfer.models.losses.base import Loss, choose_loss
from ptotransfer.models.losses.direct import EntropicTopK, NewsvendorCost, Regret, SquaredError
from ptotransfer.models.losses.pyepo import METHODS, PyEPOLoss
from ptotransfer.models.losses.sfge import ScoreFunction
from ptotransfer.problems.base import DecisionProblem

LOSSES: dict[str, Callable[..., Loss]] = {
    "mse": SquaredError,
    "regret": Regret,
    "sfge": ScoreFunction,
    "newsvendor_cost": NewsvendorCost,
    "entropic_topk": EntropicTopK,
    **{name: partial(PyEPOLoss, name) for name in METHODS},
}


def loss_name(name: str, problem: DecisionProblem | None = None) -> str:
    """The key of `LOSSES` that ``name`` spells, in any letter case.

    ``"auto"`` is the loss chosen for ``problem``, and stays as it is without one.

    >>> loss_name("spo+")
    'SPOPlus'
    """
    if str(name).casefold() == "auto":
        return "auto" if problem is None else choose_loss(problem)
    for known in LOSSES:
        if known.casefold() == str(name).casefold().replace("+", "plus"):
            return known
    raise unknown_name("loss", name, ["auto", *LOSSES])


def make_loss(name: str, problem: DecisionProblem, /, **options: Any) -> Loss:
    """Build the loss called ``name`` for ``problem``, or say why the two do not go together."""
    build = LOSSES[loss_name(name, problem)]
    _, *known = inspect.signature(build).parameters.values()
    if not any(each.kind is each.VAR_KEYWORD for each in known):  # else it checks for itself
        with naming(f"The loss {name!r}"):
            for option in options.keys() - {each.name for each in known}:
                raise unknown_name("option", option, [each.name for each in known] or ["(none)"])
    return build(problem, **options)


def as_loss(loss: str | nn.Module, problem: DecisionProblem, options: dict[str, Any]) -> nn.Module:
    """The loss that is named, or the user's own."""
    if isinstance(loss, str):
        return make_loss(loss, problem, **options)
    if options:
        raise InputError("loss_args go with a loss's name. Give them to your loss itself.")
    if type(loss).__module__.startswith("pyepo."):
        raise InputError(
            'Give a loss of PyEPO\'s by its name, such as loss="SPOPlus", and its arguments as '
            "loss_args. It is then built over the problem's solver."
        )
    return loss


def call_loss(
    loss: nn.Module,
    predictions: Tensor,
    labels: Tensor,
    context: Context | None = None,
    optimal: Tensor | None = None,
) -> Tensor:
    """Call any loss, with ``context`` and ``optimal`` only if its ``forward`` names them."""
    named = _parameters(type(loss).forward if isinstance(loss, nn.Module) else loss)
    extras = {"context": context, "optimal": optimal}
    return loss(predictions, labels, **{k: v for k, v in extras.items() if k in named})


@cache
def _parameters(function: Callable[..., Any]) -> frozenset[str]:
    return frozenset(inspect.signature(function).parameters)
