"""The bundle as one JSON file, with its arrays as safetensors inside it, and nothing pickled.

The top level describes the first target's linear model, and is all that format 1 has.
"""

import hashlib
import json
from base64 import b64decode, b64encode
from collections.abc import Mapping
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError
from torch import nn

from ptotransfer import __version__
from ptotransfer.adaptation.bundled import BundleContents, BundledTarget
from ptotransfer.adaptation.deciding import SCENARIOS, Spread
from ptotransfer.adaptation.forecasting import Forecaster, Prior, Series
from ptotransfer.adaptation.report import FORECASTER
from ptotransfer.adaptation.strategies import TargetModel
from ptotransfer.errors import InputError, check_count, check_number, naming, option
from ptotransfer.files import check_format, plain, to_json, write_text
from ptotransfer.learners import restore_learner
from ptotransfer.learners.base import Learner
from ptotransfer.learners.linear import LinearLearner
from ptotransfer.learners.linear.form import MAX_OUTPUTS, LinearForm
from ptotransfer.problems import BUILT_IN
from ptotransfer.problems.base import DecisionProblem
from ptotransfer.specs import from_spec, to_spec
from ptotransfer.tables.encoding import Encoding

FORMAT = 2
KIND = "ptotransfer bundle"
MAX_BYTES = 256 * 2**20

Arrays = dict[str, np.ndarray]


def write(path: str | Path, contents: BundleContents) -> None:
    """Write the file whole, or not at all."""
    models = contents.targets
    first, arrays = next(iter(models.values())), Arrays()
    other, forecaster = first.other, None
    learner = other and {"name": other.learner.name, "settings": other.learner.settings()}
    if any(model.strategy == FORECASTER for model in models.values()):
        assert contents.forecaster is not None
        forecaster, own = contents.forecaster.to_data()
        arrays |= _prefixed("forecaster", own)
    targets = []
    for at, (name, model) in enumerate(models.items()):
        described, own = _target_to_data(name, model)
        targets.append(described)
        arrays |= _prefixed(str(at), own)
    packed = safetensors.numpy.save({n: np.array(a, order="C") for n, a in arrays.items()})
    content = plain(
        {
            "kind": KIND,
            "format": FORMAT,
            "release": __version__,
            **targets[0],
            "problem": to_spec(contents.problem),
            "encoding": contents.encoding.to_dict(),
            "softmax": contents.form.softmax,
            "lead_time": contents.lead_time,
            "learner": learner,
            "forecaster": forecaster,
            "other_targets": targets[1:],
            "arrays": b64encode(packed).decode(),
        }
    )
    text = to_json(content | {"sha256": checksum(content)}) + "\n"
    if (size := len(text.encode())) > MAX_BYTES:
        raise InputError(
            f"The bundle would take {size:,} bytes, and the limit is {MAX_BYTES:,}.",
            remedy="Run transfer for fewer targets at a time.",
        )
    write_text(path, text)


def read(path: Path, problem: DecisionProblem | None, module: nn.Module | None) -> BundleContents:
    """The contents of a file of either format."""
    stored = _content(path)
    with naming(str(path)):
        try:
            return _build(stored, _problem(stored["problem"], problem), module)
        except InputError:
            raise
        except (LookupError, TypeError, ValueError, OverflowError, SafetensorError) as error:
            raise InputError(f"it is damaged ({type(error).__name__}: {error}).") from error


def checksum(content: dict[str, Any]) -> str:
    """The content's SHA-256, whatever the file's spacing. It shows damage, not who wrote it."""
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def _target_to_data(name: str, model: BundledTarget) -> tuple[dict[str, Any], Arrays]:
    linear, other, arrays = model.linear, model.other, Arrays()
    if spread := (other or linear).spread:
        arrays |= _prefixed("spread", vars(spread))
    if other:
        arrays |= _prefixed("model", other.learner.to_arrays(other.model))
    if model.known is not None:
        known = model.known
        arrays["known/dates"] = known.dates.astype("datetime64[s]").astype(np.int64)
        arrays |= _prefixed("known", {"features": known.features, "labels": known.labels})
        if known.sold_out is not None:
            arrays["known/sold_out"] = known.sold_out
    described = {
        "target": name,
        "strategy": model.strategy,
        "sources": linear.sources,
        "label_scale": linear.scale,
        "coefficients": linear.model,
        "model": other and {"scale": other.scale, "sources": other.sources},
        "until": None if model.until is None else str(model.until),
        "prior": model.prior and model.prior.to_dict(),
        "seen": model.seen,
    }
    return described, arrays


def _build(
    stored: dict[str, Any], problem: DecisionProblem, module: nn.Module | None
) -> BundleContents:
    encoding = Encoding.from_dict(stored["encoding"], "its encoding")
    layout, outputs = encoding.layout, prod(encoding.layout.label_shape)
    sizes = {len(layout.items) or outputs, *layout.label_shape}
    agrees = sizes == {outputs} if layout.long else len(layout.labels) == outputs
    groups = len(stored["coefficients"])
    if (
        not agrees
        or outputs > MAX_OUTPUTS
        or groups not in (outputs, 1 if layout.long else outputs)
    ):
        raise ValueError("the coefficients do not match the columns")
    form = LinearForm(layout.label_shape, groups, _typed(stored, "softmax", bool))
    arrays = safetensors.numpy.load(b64decode(stored["arrays"])) if stored["format"] > 1 else {}
    other = forecaster = None
    if described := stored.get("learner"):
        other = restore_learner(described["name"], problem, described["settings"], module)
    if stored.get("forecaster"):
        forecaster = Forecaster.from_data(
            stored["forecaster"], _under("forecaster", arrays), problem
        )
    models, linear = {}, LinearLearner(problem, form)
    for at, each in enumerate([stored, *stored.get("other_targets", ())]):
        model = _target_from_data(each, _under(str(at), arrays), encoding, linear, other)
        if model.strategy == FORECASTER and (forecaster is None or model.known is None):
            raise ValueError("its forecaster is missing")
        models[_typed(each, "target", str)] = model
    lead_time = check_count(stored.get("lead_time", 1), "lead_time")
    return BundleContents(problem, encoding, form, models, forecaster, lead_time)


def _target_from_data(
    stored: dict[str, Any],
    arrays: Arrays,
    encoding: Encoding,
    linear: LinearLearner,
    learner: Learner[Any] | None,
) -> BundledTarget:
    layout = encoding.layout
    coefficients = linear.from_arrays(stored)
    if coefficients.shape[1] != encoding.width + 1:
        raise ValueError("the coefficients do not match the columns")
    spread = Spread(**found) if (found := _under("spread", arrays)) else None
    shape = layout.label_shape
    if not all(np.isfinite(values).all() for values in found.values()):
        raise ValueError("the spread is not finite")
    if spread and (spread.offsets.shape, spread.floor.shape) != ((SCENARIOS, *shape), shape):
        raise ValueError("the spread does not match the labels")
    features = (*shape, encoding.width) if layout.long else (encoding.width,)
    other = None
    if learner is not None:
        model, own = _model(learner, _under("model", arrays)), stored["model"]
        other = TargetModel(learner, model, _scale(own["scale"]), _shares(own), spread)
        if other.predict(np.zeros((1, *features))).shape[1:] != shape:
            raise ValueError("the model does not match the labels")
    known = until = None
    if found := _under("known", arrays):
        dates, until = (
            found.pop("dates").astype("datetime64[s]"),
            np.datetime64(stored["until"], "s"),
        )
        shapes = {
            key: (len(dates), *(features if key == "features" else [prod(shape)])) for key in found
        }
        if any(
            found[key].shape != shapes[key] or not np.isfinite(found[key]).all() for key in found
        ):
            raise ValueError("the known rows do not match the columns")
        if layout.spacing is None or np.isnat(until) or dates.ndim != 1 or np.isnat(dates).any():
            raise ValueError("the known rows have no dates")
        known = Series(dates, found["features"], found["labels"], found.get("sold_out"))
    return BundledTarget(
        _typed(stored, "strategy", str),
        TargetModel(linear, coefficients, _scale(stored["label_scale"]), _shares(stored), spread),
        other=other,
        known=known,
        until=until,
        prior=Prior.from_dict(stored["prior"]) if stored.get("prior") else None,
        seen={k: [*map(str, values)] for k, values in dict(stored.get("seen", {})).items()},
    )


def _model(learner: Learner[Any], arrays: Arrays) -> Any:
    try:
        return learner.from_arrays(arrays)
    except ValueError as error:
        if learner.name != "module":
            raise
        raise InputError(
            f"the module given does not fit its weights: {error}.",
            argument="learner",
            remedy="Give one that is built like the module that it was trained with.",
        ) from error


def _scale(value: object) -> float:
    return check_number(value, "label_scale", positive=True)


def _shares(stored: Any) -> dict[str, float]:
    return {name: check_number(v, "a share") for name, v in _typed(stored, "sources", dict).items()}


def _prefixed(prefix: str, arrays: Mapping[str, np.ndarray]) -> Arrays:
    return {f"{prefix}/{name}": values for name, values in arrays.items()}


def _under(prefix: str, arrays: Arrays) -> Arrays:
    start = f"{prefix}/"
    return {name.removeprefix(start): v for name, v in arrays.items() if name.startswith(start)}


def _content(path: Path) -> dict[str, Any]:
    """The content of a file that is a bundle, of a known format and unchanged."""
    if path.stat().st_size > MAX_BYTES or not path.is_file():
        raise InputError(f"{path} is not a bundle, which is a file of at most {MAX_BYTES:,} bytes.")
    try:
        stored = json.loads(path.read_bytes())
        if not isinstance(stored, dict) or stored.get("kind") != KIND:
            raise ValueError("it does not say so")
        whole = stored.pop("sha256", None) == checksum(stored)
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"{path} is damaged, or is not a bundle.", remedy="Give the file that `transfer` wrote."
        ) from error
    check_format(stored.get("format"), FORMAT, str(path))
    if not whole:
        raise InputError(f"{path} is damaged: it has changed since `transfer` wrote it.")
    return stored


def _problem(spec: Any, given: DecisionProblem | None) -> DecisionProblem:
    """A file may name only the built-in problems, whose arguments are numbers and name no code."""
    name, arguments = _typed(spec, "class_path", str), _typed(spec, "init_args", dict)
    if given is None and name in (f"ptotransfer.{own}" for own in BUILT_IN):
        return from_spec(spec, DecisionProblem)  # type: ignore[type-abstract]
    if given is not None and plain(to_spec(given)) == spec:
        return given
    words = [option("problem", name), *(option(f"problem.{k}", v) for k, v in arguments.items())]
    needed = " ".join(words).encode("unicode_escape").decode()
    if given is None:
        raise InputError(
            "its problem is not built in, and a bundle may not import code.",
            argument="problem",
            remedy=f"If you trust that class, name it yourself: {needed}",
        )
    raise InputError(
        f"it was trained for another problem than the one given: {needed}", argument="problem"
    )


def _typed(stored: Any, key: str, kind: type) -> Any:
    if not isinstance(stored[key], kind):
        raise TypeError(f"{key} is not a {kind.__name__}")
    return stored[key]
