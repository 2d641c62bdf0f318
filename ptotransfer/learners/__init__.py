"""The learners by name. Each is a file here that follows `base.Learner`, imported when needed."""

from collections.abc import Mapping, Sequence
from typing import Any

from torch import nn

from ptotransfer.errors import InputError, option, unknown_name
from ptotransfer.learners.base import Learner, Rows
from ptotransfer.problems.base import DecisionProblem

LEARNER_NAMES = ("auto", "linear", "boosted", "network")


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
    if isinstance(learner, str) and learner == "auto":
        features, labels = sources[0].features.shape, sources[0].labels.shape
        learner = "network" if len(features) > 3 and features[:-1] != labels else "linear"
    if isinstance(learner, nn.Module) or learner == "network":
        from ptotransfer.learners.network import NetworkLearner

        module = learner if isinstance(learner, nn.Module) else None
        return NetworkLearner(problem, sources, module=module, seed=seed)
    if learner == "linear":
        from ptotransfer.learners.linear import LinearLearner

        return LinearLearner.for_arrays(problem, sources)
    from ptotransfer.learners.regressor import RegressorLearner

    return RegressorLearner.of(learner, problem, sources, seed)


def restore_learner(
    name: str, problem: DecisionProblem, settings: Mapping[str, Any], module: nn.Module | None
) -> Learner[Any]:
    """The learner that a bundle describes. A user's own ``module`` has to be given again."""
    if name == "boosted":
        from ptotransfer.learners.regressor import RegressorLearner

        return RegressorLearner.restore(problem, settings)
    if name not in ("network", "module"):
        raise ValueError(f"{name!r} is not a learner")
    if name == "module" and module is None:
        raise InputError(
            "it holds the weights of your own module, and a bundle may not import code.",
            argument="learner",
            remedy=f"Give a module of the same shape as {option('learner')} to Bundle.load.",
        )
    from ptotransfer.learners.network import NetworkLearner

    return NetworkLearner.restore(problem, dict(settings), module=module)
