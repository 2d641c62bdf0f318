"""A study's settings, checked before any work is done."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import MISSING, dataclass, field, fields
from functools import cached_property
from typing import Any, Self

from ptotransfer.errors import InputError, check_count, check_number, unknown_name
from ptotransfer.files import check_format, plain
from ptotransfer.specs import Spec, to_spec

FORMAT = 1
OUTCOMES = ("zero_shot", "fine_tuned")
MAX_SOURCES = 1000

SEE_A_CONFIG = "The preset study/topk shows every setting."

_STAGE = {"epochs": 10, "batch_size": 32, "model": {}, "trainer": {}}
_PUBLISHED = ("tuned_without_decisions", "tuned", "default")


@dataclass(frozen=True)
class StudyConfig:
    """The keys of a study's config file, as plain data. ``docs/study.md`` describes each."""

    problem: dict[str, Any]
    model: Spec
    sources: int | dict[str, Any]
    target: dict[str, Any] | None = None
    data: Spec | None = None
    name: str = "study"
    description: str = ""
    seeds: Sequence[int] = (0,)
    training: dict[str, Any] = field(default_factory=dict)
    target_training: dict[str, Any] = field(default_factory=dict)
    fine_tuning: dict[str, Any] | None = None
    pooling: dict[str, Any] | None = None
    threads: int = 1
    max_instances: int = 2000
    rules: Sequence[Any] = ("auto", "transported_regret")
    target_rows: Sequence[int] = ()
    outcome: str = "zero_shot"
    bound: dict[str, float] | None = None
    examples: Sequence[str] = ()
    published: dict[str, float] = field(default_factory=dict)

    @classmethod
    def from_dict(cls, settings: Mapping[str, Any]) -> Self:
        """Check the settings of a config file. A list of one may be given as its one value."""
        given = dict(settings)
        check_format(given.pop("format", FORMAT), FORMAT, "The study's config")
        _check_keys(given, "", [each.name for each in fields(cls)])
        for each in fields(cls):
            if each.default is each.default_factory is MISSING and given.get(each.name) is None:
                raise InputError(
                    f"A study needs {each.name!r}.", argument=each.name, remedy=SEE_A_CONFIG
                )
            if given.get(each.name) is None:
                given.pop(each.name, None)
            elif isinstance(each.default, tuple) and not isinstance(given[each.name], list | tuple):
                given[each.name] = [given[each.name]]
        return cls(**given)

    def __post_init__(self) -> None:
        for name in ("name", "description"):
            object.__setattr__(self, name, str(getattr(self, name)))
        if not re.fullmatch(r"\w[\w .+-]{0,99}", self.name) or self.name.casefold() == "store":
            raise InputError(
                f"name is {self.name!r}, and names the study's folder. Use letters, digits, "
                "spaces and dashes, and not 'store'."
            )
        check_count(self.threads, "threads")
        check_count(self.max_instances, "max_instances", minimum=2)
        _check_counts(self.seeds, "seeds", minimum=0)
        _check_counts(self.target_rows, "target_rows", minimum=2)
        if not self.seeds:
            raise InputError("seeds is empty. Give at least one, such as [0].")
        if not 3 <= len(self.source_specs) <= MAX_SOURCES:
            raise InputError(f"A study relates 3 to {MAX_SOURCES:,} sources. Change sources.")
        _ = self.all_rules, self.problems, self.target_spec
        for stage in ("training", "target_training", "fine_tuning", "pooling"):
            self.stage(stage)
        if self.outcome not in OUTCOMES:
            raise unknown_name("outcome", self.outcome, OUTCOMES)
        if self.outcome not in self.outcomes:
            raise InputError("outcome is fine_tuned. Give fine_tuning too, such as {epochs: 10}.")
        for name in map(str, self.examples):
            if name not in self.source_specs:
                raise unknown_name("source in examples", name, self.source_specs)
        _check_numbers(self.published, "published", _PUBLISHED)
        if self.bound is not None:
            _check_numbers(
                {"k1": None, "k2": None, **_mapping(self.bound, "bound")},
                "bound",
                ("k1", "k2", "lam", "diameter"),
            )

    @property
    def problems(self) -> dict[str, Spec]:
        """Each problem by name. A config gives one, or several by name."""
        if not isinstance(self.problem, Mapping) or "class_path" in self.problem:
            spec = _spec(self.problem, "problem")
            return {spec["class_path"].rpartition(".")[2]: spec}
        if not self.problem or "init_args" in self.problem:
            raise InputError("problem needs a class_path, such as ptotransfer.TopK.")
        return {name: _spec(spec, f"problem.{name}") for name, spec in self.problem.items()}

    @cached_property
    def source_specs(self) -> dict[str, Spec]:
        """Each source's data module by name. A number stands for that many draws of ``data``."""
        named = self.sources
        if not isinstance(named, Mapping):
            count = min(check_count(named, "sources, unless it names them,"), MAX_SOURCES + 1)
            named = {f"source {number}": {} for number in range(1, count + 1)}
        return {name: self._domain(given, f"sources.{name}") for name, given in named.items()}

    @property
    def target_spec(self) -> Spec:
        """The target's data module."""
        return self._domain(self.target, "target")

    @property
    def outcomes(self) -> tuple[str, ...]:
        """The regrets that are measured, with the headline one first."""
        measured = OUTCOMES if self.fine_tuning is not None else OUTCOMES[:1]
        return tuple(sorted(measured, key=lambda name: name != self.outcome))

    @property
    def all_rules(self) -> dict[str, Any]:
        """The ranking rules by name, always with the default one first."""
        named: dict[str, Any] = {}
        for rule in ("auto", *self.rules):
            if named.setdefault(_rule_name(rule), rule) != rule:
                raise InputError(
                    f"Two rules are called {_rule_name(rule)!r}.",
                    argument="rules",
                    remedy="Give each function its own name.",
                )
        return named

    def stage(self, name: str) -> dict[str, Any] | None:
        """How one kind of training runs: its own settings over those of ``training``."""
        if (own := getattr(self, name)) is None:
            return None
        _check_keys(_mapping(own, name), f"{name}.", list(_STAGE))
        stage = {**_STAGE, **self.training, **own}
        model, trainer = (
            {**self.training.get(key, {}), **_mapping(own.get(key, {}), f"{name}.{key}")}
            for key in ("model", "trainer")
        )
        return {
            "epochs": check_count(stage["epochs"], f"{name}.epochs"),
            "batch_size": check_count(stage["batch_size"], f"{name}.batch_size"),
            "model": _with(_spec(self.model, "model"), model),
            "trainer": trainer,
        }

    def to_dict(self) -> dict[str, Any]:
        """The settings as a config file holds them."""
        return {"format": FORMAT} | {each.name: getattr(self, each.name) for each in fields(self)}

    def _domain(self, given: Any, name: str) -> Spec:
        given = {} if given is None else _mapping(given, name)
        if "class_path" in given:
            return _spec(given, name)
        if self.data is None:
            raise InputError(f"{name} needs a class_path, unless data names a module for all.")
        return _with(_spec(self.data, "data"), given)


def described(settings: Any) -> Any:
    """``settings`` as plain data, with a few words for each DataFrame or function in them."""
    if isinstance(settings, Mapping):
        return {key: described(value) for key, value in settings.items()}
    if isinstance(settings, list | tuple):
        return [described(each) for each in settings]
    if hasattr(settings, "columns"):
        return f"a DataFrame of {len(settings):,} rows"
    if _is_problem(settings):
        return to_spec(settings)
    return _rule_name(settings) if callable(settings) else plain(settings)


def _rule_name(rule: Any) -> str:
    return str(getattr(rule, "__name__", rule))


def _is_problem(given: Any) -> bool:
    """Told without importing torch, for which a mistake in a config should not wait."""
    return hasattr(given, "solve") and not isinstance(given, type)


def _spec(given: Any, name: str) -> Spec:
    if _is_problem(given):
        return to_spec(given)
    spec = {"class_path": given} if isinstance(given, str) else _mapping(given, name)
    _check_keys(spec, f"{name}.", ("class_path", "init_args"))
    if not isinstance(spec.get("class_path"), str):
        raise InputError(f"{name} needs a class_path, which names a class as module.Class.")
    arguments = _mapping(spec.get("init_args") or {}, f"{name}.init_args")
    return {"class_path": spec["class_path"], "init_args": dict(arguments)}


def _with(spec: Spec, arguments: Mapping[str, Any]) -> Spec:
    return {**spec, "init_args": {**spec["init_args"], **arguments}}


def _mapping(given: Any, name: str) -> Mapping[str, Any]:
    if not isinstance(given, Mapping):
        raise InputError(f"{name} must hold settings, each written as key: value, not {given!r}.")
    return given


def _check_keys(given: Mapping[str, Any], prefix: str, known: Sequence[str]) -> None:
    for key in given:
        if key not in known:
            raise unknown_name("setting", f"{prefix}{key}", [prefix + each for each in known])


def _check_numbers(given: Any, name: str, known: Sequence[str]) -> None:
    _check_keys(_mapping(given, name), f"{name}.", known)
    for key, value in given.items():
        check_number(value, f"{name}.{key}")


def _check_counts(values: Sequence[int], name: str, minimum: int) -> None:
    if len({check_count(each, f"Each of {name}", minimum=minimum) for each in values}) < len(
        values
    ):
        raise InputError(f"{name} has a number twice: {list(values)}. Give each once.")
