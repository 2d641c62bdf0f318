"""Starting from weights that were learnt elsewhere, and holding some layers still."""

import warnings
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from lightning.pytorch.utilities import rank_zero_info
from torch import Tensor, nn

from ptotransfer.errors import InputError, first_few, naming, unknown_name
from ptotransfer.models.predictors import starts_of
from ptotransfer.problems.base import DecisionProblem
from ptotransfer.training import checkpoints

_WEIGHTS_KEYS = ("state_dict", "model_state_dict", "model")
_NAMES_LISTED = 6


class LoadedWeights(NamedTuple):
    """What `init_from` made of the weights that it was given.

    Attributes:
        used: The given keys that were copied, each with its name in the predictor.
        left: The given keys that were not, for want of a weight of that name and shape.
        missing: The predictor's weights that got nothing, and so keep their first values.
    """

    used: dict[str, str]
    left: list[str]
    missing: list[str]

    def __str__(self) -> str:
        parts = [f"init_from used {_listed(list(self.used))}."]
        if self.left:
            parts.append(f"It left {_listed(self.left)}.")
        if self.missing:
            parts.append(f"The predictor keeps its own first values for {_listed(self.missing)}.")
        return " ".join(parts)


def load_weights(
    predictor: nn.Module, given: str | Path | Mapping[str, Any], problem: DecisionProblem
) -> LoadedWeights:
    """Copy in the weights of a file or a ``state_dict``, and say which they were.

    One of our checkpoints must be of the same network and the same class of problem. Of any other,
    the weights whose names and shapes fit are taken.
    """
    with naming("init_from"):
        content = given if isinstance(given, Mapping) else checkpoints.read_weights_file(given)
        weights = _weights_in(content)
        if checkpoints.KEY in content:
            stored = checkpoints.header(content)["problem"]
            checkpoints.check_problem(stored, problem, same_arguments=False)
            names = checkpoints.predictor_weights(content, predictor)
            used, networks = {f"predictor.{name}": name for name in names}, [predictor]
        else:
            used, networks = _matched(weights, predictor), [predictor]
            starts = starts_of(predictor)  # one network's weights go to each start
            if len(each := _matched(weights, starts[0])) >= len(used):
                used, networks = each, starts
        own = networks[0].state_dict()
        if not used:
            raise InputError(
                f"None of its weights fits the predictor by name and shape. It has "
                f"{_listed(list(weights))}, and the predictor has {_listed(list(own))}.",
                remedy="Build the network that it was saved from, or rename its keys.",
            )
        if broken := [key for key in used if weights[key].isnan().any()]:
            raise InputError(f"There is NaN in {_listed(broken)}.", remedy="Use other weights.")
    for network in networks:
        network.load_state_dict({name: weights[key] for key, name in used.items()}, strict=False)
    filled = set(used.values())
    left = [key for key in weights if key not in used]
    loaded = LoadedWeights(used, left, [name for name in own if name not in filled])
    if loaded.left or loaded.missing:
        warnings.warn(str(loaded), stacklevel=3)
    else:
        rank_zero_info(str(loaded))
    return loaded


def named_layers(network: nn.Module, names: Sequence[str]) -> list[nn.Module]:
    """The layers called ``names``, such as ``"body.0"``, in each start of the network."""
    found = []
    for start in starts_of(network):
        layers = {name: layer for name, layer in start.named_modules() if name}
        for name in [names] if isinstance(names, str) else names:
            if name not in layers:
                raise unknown_name("layer to freeze", name, sorted(layers, key=len))
            found.append(layers[name])
    held = {id(weights) for layer in found for weights in layer.parameters()}
    if found and not any(w.requires_grad and id(w) not in held for w in network.parameters()):
        raise InputError(
            f"With {list(names)} frozen, nothing is left to train.",
            argument="frozen",
            remedy="Freeze less.",
        )
    return found


def _weights_in(content: Mapping[str, Any]) -> dict[str, Tensor]:
    inner = (content[key] for key in _WEIGHTS_KEYS if isinstance(content.get(key), Mapping))
    weights = {str(k): v for k, v in next(inner, content).items() if isinstance(v, Tensor)}
    if not weights:
        raise InputError("It holds no weights.", remedy="Save the network's state_dict().")
    return weights


def _matched(weights: Mapping[str, Tensor], network: nn.Module) -> dict[str, str]:
    """Given keys to the network's own, under the one change of prefix that fits the most.

    A checkpoint names a network by its place in its module, as in ``model.layer1.weight``.
    """
    own, by_ending = network.state_dict(), defaultdict(list)
    for name in own:
        for prefix, ending in _cuts(name):
            if not prefix or "." in ending:  # a bare "weight" would fit any layer of its shape
                by_ending[ending].append((prefix, name))
    renamings: dict[tuple[str, str], dict[str, str]] = defaultdict(dict)
    for key, values in weights.items():
        for theirs, ending in _cuts(key):
            for ours, name in by_ending.get(ending, ()):
                if nn.parameter.is_lazy(own[name]) or _shape(own[name]) == values.shape:
                    renamings[theirs, ours][key] = name
    sizes = Counter({prefixes: len(keys) for prefixes, keys in renamings.items()})
    best = min(sizes, key=lambda pair: (-sizes[pair], "".join(pair).count(".")), default=None)
    return {} if best is None else renamings[best]


def _cuts(name: str) -> list[tuple[str, str]]:
    starts = [0, *(at + 1 for at, letter in enumerate(name) if letter == ".")]
    return [(name[:at], name[at:]) for at in starts]


def _shape(values: Any) -> Any:
    return getattr(values, "shape", None)  # a module's extra state may be any object


def _listed(names: Sequence[str]) -> str:
    return first_few(names, _NAMES_LISTED) or "none"
