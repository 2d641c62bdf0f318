"""The learner for neural networks: a small built-in one, or the user's own module.

It predicts with torch alone. Lightning is imported when it first trains.
"""

import math
from collections.abc import Mapping, Sequence
from copy import deepcopy
from typing import Any, Self, TypeAlias

import numpy as np
import torch
from torch import Tensor, nn

from ptotransfer.arrays import as_tensor, moved
from ptotransfer.errors import InputError
from ptotransfer.learners.base import Rows
from ptotransfer.learners.default_network import DefaultNetwork
from ptotransfer.models.isolation import own_randomness
from ptotransfer.models.prediction import predict_labels
from ptotransfer.problems.base import DecisionProblem

Weights: TypeAlias = dict[str, Tensor]

_CPU = torch.device("cpu")


class NetworkLearner:
    """Trains networks through `DecisionFocusedModule`, `TransferDataModule` and `FineTuning`.

    A model is the network's ``state_dict``.

    Args:
        problem: Gives the loss and the regret.
        sources: The sources' rows, in the order of their models.
        module: The user's network, from features to labels. It is copied. By default, a
            `DefaultNetwork` that suits the sources.
        seed: Fixes the first weights and the order of the rows.
    """

    def __init__(
        self,
        problem: DecisionProblem,
        sources: Sequence[Rows],
        *,
        module: nn.Module | None = None,
        seed: int = 0,
    ) -> None:
        shape = sources[0].labels.shape[1:]
        with own_randomness(seed, _CPU):  # a lazy module draws its weights at its first call
            network = DefaultNetwork.suiting(sources, problem) if module is None else _copy(module)
            self._adopt(problem, network, sources[0].features.shape[1:], shape)
            _check_trainable(network, sources[0].take(slice(2)))
        self.sources, self.seed = sources, seed
        self._first = _weights(network)

    @classmethod
    def for_sources(
        cls, problem: DecisionProblem, sources: Sequence[Rows], seed: int, given: Any = None
    ) -> Self:
        return cls(problem, sources, module=given, seed=seed)

    @property
    def name(self) -> str:
        return "network" if isinstance(self.network, DefaultNetwork) else "module"

    def train(self, rows: Rows, start: Weights | None = None) -> Weights:
        from ptotransfer.learners.network_training import train

        network = self._holding(self._first if start is None else start)
        train(network, self.problem, rows, self.seed, warm=start is not None)
        return _weights(network)

    def fine_tune(self, models: Sequence[Weights], shares: np.ndarray, rows: Rows) -> Weights:
        from ptotransfer.learners.network_training import transfer

        # The models were all trained from one, so the mean of their weights is a good start.
        used = np.flatnonzero(shares).tolist()
        start = dict(models[int(np.argmax(shares))])
        for key, values in start.items():
            if values.is_floating_point():
                start[key] = torch.stack([float(shares[i]) * models[i][key] for i in used]).sum(0)
        network = self._holding(start)
        weighted = [(self.sources[i], float(shares[i])) for i in used]
        transfer(network, self.problem, weighted, rows, self.seed)
        return _weights(network)

    def predict(self, model: Weights, features: np.ndarray) -> np.ndarray:
        rows = as_tensor(features, "features")
        return predict_labels(self._holding(model), rows, self.label_shape, name="learner").numpy()

    def settings(self) -> dict[str, Any]:
        built = {"output": self.network.output} if isinstance(self.network, DefaultNetwork) else {}
        return {"features": list(self.feature_shape), "labels": list(self.label_shape), **built}

    @classmethod
    def restore(
        cls, problem: DecisionProblem, settings: Mapping[str, Any], module: nn.Module | None = None
    ) -> Self:
        """The learner that `settings` describes, which predicts but has no sources to train on."""
        features, labels = (_shape(settings.get(key)) for key in ("features", "labels"))
        learner = cls.__new__(cls)
        with own_randomness(0, _CPU):
            if "output" in settings:
                network: nn.Module = DefaultNetwork(features, labels, settings["output"])
            elif module is not None:
                network = _copy(module)
            else:
                raise ValueError("the weights are of a module that has to be given again")
        learner._adopt(problem, network, features, labels)
        return learner

    def to_arrays(self, model: Weights) -> dict[str, np.ndarray]:
        return {
            key: (values.float() if values.dtype == torch.bfloat16 else values).numpy().copy()
            for key, values in model.items()
        }

    def from_arrays(self, arrays: Mapping[str, np.ndarray]) -> Weights:
        own = self.network.state_dict()
        if odd := sorted(own.keys() ^ arrays.keys()):
            raise ValueError(f"the network and its stored weights differ in {', '.join(odd[:5])}")
        model = {key: torch.tensor(arrays[key]).to(own[key].dtype) for key in own}
        for key, values in model.items():
            if not nn.parameter.is_lazy(own[key]) and values.shape != own[key].shape:
                shapes = f"{tuple(values.shape)}, and the network's {tuple(own[key].shape)}"
                raise ValueError(f"the stored {key} has shape {shapes}")
            if values.isnan().any():
                raise ValueError(f"the stored {key} holds NaN")
        return model

    def _adopt(
        self,
        problem: DecisionProblem,
        network: nn.Module,
        features: tuple[int, ...],
        labels: tuple[int, ...],
    ) -> None:
        self.problem, self.network = problem, network
        self.feature_shape, self.label_shape = features, labels

    def _holding(self, model: Weights) -> nn.Module:
        network = deepcopy(self.network)
        network.load_state_dict(model)
        return network


def _copy(module: nn.Module) -> nn.Module:
    try:
        return deepcopy(module).cpu()
    except (TypeError, RuntimeError) as error:
        raise InputError(
            f"The learner cannot be copied ({error}).",
            argument="learner",
            remedy="Give a module that copy.deepcopy accepts.",
        ) from error


def _check_trainable(network: nn.Module, rows: Rows) -> None:
    features, labels = rows.features.shape[1:], rows.labels.shape[1:]
    remedy = f"Give a module that maps features of shape {features} a row to labels of {labels}."
    sample = as_tensor(rows.features, "features")
    predict_labels(network, sample, labels, name="learner", remedy=remedy)
    if not any(weights.requires_grad for weights in network.parameters()):
        fault = "The learner has no weights to train."
        raise InputError(fault, argument="learner", remedy="Leave some of its layers unfrozen.")


def _weights(network: nn.Module) -> Weights:
    return {k: moved(v.detach(), double=False).clone() for k, v in network.state_dict().items()}


def _shape(sizes: Any) -> tuple[int, ...]:
    whole = isinstance(sizes, list) and all(type(size) is int and size > 0 for size in sizes)
    if not whole or len(sizes) > 8 or math.prod(sizes) > 1 << 31:
        raise ValueError(f"{sizes!r:.50} is not the shape of a row")
    return tuple(sizes)
