"""From a config's specs to objects, and between `Instances` and a job's plain data."""

import hashlib
import inspect
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeAlias

from ptotransfer.errors import InputError
from ptotransfer.instances import Instances
from ptotransfer.problems.base import DecisionProblem
from ptotransfer.specs import Spec, find_class, from_spec

Rows: TypeAlias = dict[str, Any]
"""The arguments of `Instances`."""


def build(spec: Spec, base: Any = object, **offered: object) -> Any:
    """The object of a config's spec, with those of ``offered`` that its constructor names."""
    named = inspect.signature(find_class(spec["class_path"], base, trusted=True)).parameters
    given = {key: _built(value) for key, value in (spec.get("init_args") or {}).items()}
    init_args = given | {key: value for key, value in offered.items() if key in named}
    try:
        return from_spec({**spec, "init_args": init_args}, base, trusted=True)
    except InputError:
        raise
    except (TypeError, ValueError) as error:
        reason = str(error).rstrip(".")
        raise InputError(f"Cannot build {spec['class_path']}: {reason}.") from error


def build_problem(spec: Spec) -> DecisionProblem:
    """The problem of a config's spec."""
    return build(spec, DecisionProblem)


def with_code(settings: Any) -> Any:
    """``settings`` with a digest of the files behind each spec, so that an edit changes a key.

    Those are the class's own file, unless it is ours, and any file that an argument names.
    """
    if isinstance(settings, list):
        return [with_code(each) for each in settings]
    if not isinstance(settings, Mapping):
        return settings
    marked = {key: with_code(value) for key, value in settings.items()}
    if "class_path" in marked:
        cls = find_class(marked["class_path"], object, trusted=True)
        file = getattr(inspect.getmodule(cls), "__file__", None)
        named = [None if cls.__module__.startswith("ptotransfer.") else file]
        named += (marked.get("init_args") or {}).values()
        # Any text may be here, and pathlib raises on a name that is too long, or an unknown ~user.
        paths = (os.path.expanduser(name) for name in named if isinstance(name, str))  # noqa: PTH111
        if files := [Path(path) for path in paths if os.path.isfile(path)]:  # noqa: PTH113
            marked["files"] = [hashlib.sha256(each.read_bytes()).hexdigest() for each in files]
    return marked


def to_rows(instances: Instances) -> Rows:
    """Features, labels, and any masses and context, as NumPy arrays that share their memory."""
    arrays = {name: getattr(instances, name) for name in ("features", "labels", "masses")}
    rows = {name: each.numpy(force=True) for name, each in arrays.items() if each is not None}
    if instances.context:
        rows["context"] = {name: each.numpy(force=True) for name, each in instances.context.items()}
    return rows


def _built(value: Any) -> Any:
    if isinstance(value, list):
        return [_built(each) for each in value]
    return build(value) if isinstance(value, dict) and "class_path" in value else value
