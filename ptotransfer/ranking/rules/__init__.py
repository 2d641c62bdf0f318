"""The ranking rules by name. To add one, write a subclass of `Rule` and list it here."""

import inspect
import pkgutil
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from ptotransfer.distance.ground import PreparedInstances
from ptotransfer.distance.target import PreparedTarget
from ptotransfer.errors import InputError, option, unknown_name
from ptotransfer.ranking.rules.base import DistanceOptions, Rule
from ptotransfer.ranking.rules.baselines import (
    DistanceRule,
    Measure,
    MeasureRule,
    MMDRule,
    TransportedRegretRule,
)
from ptotransfer.ranking.rules.item_regret import ItemRegretRule, has_items
from ptotransfer.ranking.rules.matched_regret import MatchedRegretRule

RULES: dict[str, type[Rule]] = {
    "distance": DistanceRule,
    "transported_regret": TransportedRegretRule,
    "matched_regret": MatchedRegretRule,
    "item_regret": ItemRegretRule,
    "mmd": MMDRule,
}

RULE_NAMES = ("auto", *RULES)


class NamedRule(NamedTuple):
    """What a user's ``by`` stands for.

    Attributes:
        name: One of `RULE_NAMES`, or ``"module.function"`` for the user's own.
        measure: The user's function, if it is one.
    """

    name: str
    measure: Measure | None = None

    @property
    def kind(self) -> type[Rule]:
        """The rule's class. ``"auto"`` has none until :meth:`for_target` has chosen."""
        return RULES[self.name] if self.measure is None else MeasureRule

    @property
    def description(self) -> str:
        """One sentence on what the score is."""
        described = self.kind if self.measure is None else _unwrapped(self.measure)
        return (inspect.getdoc(described) or "Your own measure.").partition("\n")[0]

    def build(self, source: PreparedInstances, options: DistanceOptions) -> Rule:
        """The rule for one source."""
        if self.measure is None:
            return self.kind(source, options)
        return MeasureRule(source, options, measure=self.measure)

    def for_target(self, target: PreparedTarget) -> "NamedRule":
        """The rule to apply to ``target``, which is all that ``"auto"`` looks at."""
        decided = target.given.objectives is not None
        if self.name == "auto":
            if not decided:
                return NamedRule("distance")
            return NamedRule("item_regret" if has_items(target) else "matched_regret")
        if self.kind.needs_decisions and not decided:
            raise InputError(
                f"Ranking by {self.name} needs a problem, and labels for the target.",
                argument="by",
                remedy="Give both, or rank by distance.",
            )
        return self


def find_rule(by: str | Measure) -> NamedRule:
    """The rule for a name, a user's function, or its ``"module.function"``, which is imported."""
    if isinstance(by, str) and by in RULE_NAMES:
        return NamedRule(by)
    if not callable(by) and not (isinstance(by, str) and "." in by):
        error = unknown_name("ranking rule", by, RULE_NAMES)
        raise InputError(error.fault, argument="by", remedy="Or name your own as module.function.")
    measure = by if callable(by) else _imported(by)
    name = by if isinstance(by, str) else _path(measure)
    try:
        inspect.signature(measure).bind(None, None, None)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"{name} cannot rank sources: {error}.",
            argument="by",
            remedy="Give a function of (source, target, problem).",
        ) from error
    return NamedRule(name, measure)


def rule_path(by: str | Measure) -> str:
    """``by`` as text that names the same rule in a config, in a job or in another process."""
    rule = find_rule(by)
    if callable(by) and ("<" in rule.name or _imported(rule.name) is not by):
        raise InputError(
            f"The function in {option('by')} cannot be imported as {rule.name}.",
            argument="by",
            remedy="Define it with def, at the top level of a module.",
        )
    return rule.name


def _imported(path: str) -> Measure:
    try:
        measure: Measure = pkgutil.resolve_name(path)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(
            f"Cannot import the ranking rule {path}: {error}.",
            argument="by",
            remedy="Name a function as module.function.",
        ) from error
    return measure


def _unwrapped(measure: Measure) -> Callable[..., object]:
    return measure.func if isinstance(measure, partial) else measure


def _path(measure: Measure) -> str:
    named = _unwrapped(measure)
    return f"{named.__module__}.{getattr(named, '__qualname__', type(named).__qualname__)}"
