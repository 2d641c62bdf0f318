"""The learners by name. A new one is a file here that follows `Learner`, and a line below."""

from collections.abc import Mapping, Sequence
from pkgutil import resolve_name
from typing import Any

from torch import nn

from ptotransfer.errors import InputError, option, unknown_name
from ptotransfer.learners.base import Learner, Rows
from ptotransfer.problems.base import DecisionProblem

LEARNERS = {
    "linear": "ptotransfer.learners.linear:LinearLearner",
    "boosted": "ptotransfer.learners.regressor:RegressorLearner",
    "network": "ptotransfer.learners.network:NetworkLearner",
}
LEARNER_NAMES = ("auto", *LEARNERS)


def check_learner(learner: object) -> None:
    """Refuse anything but a learner's name, a torch module or a scikit-learn regressor."""
    if isinstance(learner, str):
        if learner not in LEARNER_NAMES:
            raise unknown_name("learner", learner, LEARNER_NAMES)
    elif isinstance(learner, type):
        raise InputError(
            f"The learner is the class {learner.__name__}.",
            argument="learner",
            remedy=f"Give an instance of it: {learner.__name__}(...).",
        )
    elif not isinstance(learner, nn.Module):
        for method in ("fit", "predict"):
            if not callable(getattr(learner, method, None)):
                raise InputError(
                    f"The learner, a {type(learner).__name__}, has no {method} method.",
                    argument="learner",
                    remedy=f"Give one of {', '.join(LEARNER_NAMES)}, a torch.nn.Module or a "
                    "scikit-learn regressor.",
                )


def build_learner(
    learner: Any, problem: DecisionProblem, sources: Sequence[Rows], seed: int
) -> Learner[Any]:
    """The learner for the sources' raw rows. ``"auto"`` is linear, or a network for images."""
    name, given = learner, None
    if not isinstance(learner, str):
        name, given = "network" if isinstance(learner, nn.Module) else "boosted", learner
    elif learner == "auto":
        features, labels = sources[0].features.shape, sources[0].labels.shape
        name = "network" if len(features) > 3 and features[:-1] != labels else "linear"
    return _class_of(name).for_sources(problem, sources, seed, given)


def restore_learner(
    name: str, problem: DecisionProblem, settings: Mapping[str, Any], module: nn.Module | None
) -> Learner[Any]:
    """The learner that a bundle describes. A user's own ``module`` has to be given again."""
    if name == "module" and module is None:
        raise InputError(
            "it holds the weights of your own module, and a bundle may not import code.",
            argument="learner",
            remedy=f"Give a module of the same shape as {option('learner')} to Bundle.load.",
        )
    return _class_of("network" if name == "module" else name).restore(problem, settings, module)


def _class_of(name: str) -> type[Learner[Any]]:
    found: type[Learner[Any]] = resolve_name(LEARNERS[name])
    return found
