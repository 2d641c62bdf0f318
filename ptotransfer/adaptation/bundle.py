"""A trained model with all that it needs to decide for new rows, as one JSON file."""

import hashlib
import json
import shlex
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from math import prod
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from ptotransfer import __version__
from ptotransfer.adaptation.linear import MAX_OUTPUTS, LinearForm
from ptotransfer.errors import InputError, check_number, naming
from ptotransfer.files import check_format, plain, refuse_overwrite, write_json
from ptotransfer.problems.base import DecisionProblem, check_is_problem
from ptotransfer.reporting.decisions import decision_table
from ptotransfer.specs import from_spec, to_spec
from ptotransfer.tables.encoding import Encoding
from ptotransfer.tables.new_rows import read_new_rows
from ptotransfer.tables.spec import FileOptions, as_texts

FORMAT = 1
KIND = "ptotransfer bundle"
MAX_BYTES = 256 * 2**20

_OWN_PROBLEMS = [
    f"ptotransfer.{name}" for name in ("Newsvendor", "TopK", "Inventory", "ShortestPath")
]
"""The only classes that a file may name. Their arguments are numbers, and name nothing further."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Bundle:
    """A model for one target, its problem and its encoding. :func:`transfer` makes one.

    Attributes:
        target: The domain that it decides for.
        strategy: How it was trained.
        sources: The share that each source had in it.
        problem: Turns predictions into decisions.
        encoding: Turns a file's columns into features.
        form: Turns features and coefficients into predictions.
        coefficients: Shape ``(groups, inputs + 1)``, with the intercept last.
        label_scale: Brings predictions back to the user's units.
    """

    target: str
    strategy: str
    sources: dict[str, float]
    problem: DecisionProblem
    encoding: Encoding = field(repr=False)
    form: LinearForm = field(repr=False)
    coefficients: np.ndarray = field(repr=False)
    label_scale: float = field(repr=False)

    def predict(
        self, file: str | Path, *, where: str | Sequence[str] = (), **file_options: Any
    ) -> pd.DataFrame:
        """The decisions for a file's rows, in its order and beside its own keys.

        Args:
            file: Rows with the feature columns, in any order. Labels are not read.
            where: Conditions on the rows to keep, such as ``"date>=2024-03-01"``.
            **file_options: ``encoding``, ``decimal``, ``date_format`` or ``sheet``.
        """
        conditions = as_texts(where, "where")
        options = FileOptions.from_dict(file_options)
        new = read_new_rows(file, self.encoding, target=self.target, where=conditions, file=options)
        with np.errstate(all="ignore"):
            scaled = self.form.predict(self.coefficients, self.encoding.features(new.table))
            predictions = self.label_scale * scaled
        if not (finite := np.isfinite(predictions).reshape(len(scaled), -1).all(axis=1)).all():
            place = new.table.locate(int(finite.argmin()))
            raise InputError(f"{place}: the prediction is not a finite number. Check that row.")
        for note in new.table.notes:
            warnings.warn(note, stacklevel=2)
        decisions = new.in_file_order(self.problem.solve(predictions))
        return decision_table(new.keys, decisions, self.problem, self.encoding.layout.labels)

    def save(self, path: str | Path, *, overwrite: bool = False) -> None:
        """Write the file whole, or not at all."""
        refuse_overwrite(path, overwrite)
        content = plain(
            {
                "kind": KIND,
                "format": FORMAT,
                "release": __version__,
                "target": self.target,
                "strategy": self.strategy,
                "sources": self.sources,
                "problem": to_spec(self.problem),
                "encoding": self.encoding.to_dict(),
                "label_scale": self.label_scale,
                "softmax": self.form.softmax,
                "coefficients": self.coefficients,
            }
        )
        write_json(path, content | {"sha256": checksum(content)})

    @classmethod
    def load(cls, path: str | Path, problem: DecisionProblem | None = None) -> Self:
        """Read a bundle. Nothing in the file is imported or run, whoever wrote it.

        Args:
            path: The file.
            problem: The problem that it was trained for, needed only if that class is your own.
        """
        if problem is not None:
            check_is_problem(problem)
        stored = _read(Path(path))
        with naming(str(path)):
            try:
                return cls._build(stored, _problem(stored["problem"], problem))
            except InputError:
                raise
            except (KeyError, TypeError, ValueError, OverflowError) as error:
                raise InputError(f"it is damaged ({type(error).__name__}: {error}).") from error

    @classmethod
    def _build(cls, stored: dict[str, Any], problem: DecisionProblem) -> Self:
        encoding = Encoding.from_dict(stored["encoding"], "its encoding")
        coefficients = np.array(stored["coefficients"], dtype=np.float64)
        layout, outputs = encoding.layout, prod(encoding.layout.label_shape)
        shapes = [(groups, encoding.width + 1) for groups in (outputs, *[1] * layout.long)]
        sizes = {len(layout.items) or outputs, *layout.label_shape}
        agrees = sizes == {outputs} if layout.long else len(layout.labels) == outputs
        if not agrees or outputs > MAX_OUTPUTS or coefficients.shape not in shapes:
            raise ValueError("the coefficients do not match the columns")
        if not np.isfinite(coefficients).all():
            raise ValueError("a coefficient is not finite")
        sources = _typed(stored, "sources", dict)
        return cls(
            target=_typed(stored, "target", str),
            strategy=_typed(stored, "strategy", str),
            sources={name: check_number(share, "a share") for name, share in sources.items()},
            problem=problem,
            encoding=encoding,
            form=LinearForm(layout.label_shape, len(coefficients), _typed(stored, "softmax", bool)),
            coefficients=coefficients,
            label_scale=check_number(stored["label_scale"], "label_scale", positive=True),
        )


def checksum(content: dict[str, Any]) -> str:
    """The content's SHA-256, whatever the file's spacing. It shows damage, not who wrote it."""
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def _read(path: Path) -> dict[str, Any]:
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
            f"{path} is damaged, or is not a bundle. Give the file that `transfer` wrote."
        ) from error
    check_format(stored.get("format"), FORMAT, str(path))
    if not whole:
        raise InputError(f"{path} is damaged: it has changed since `transfer` wrote it.")
    return stored


def _problem(spec: Any, given: DecisionProblem | None) -> DecisionProblem:
    name, arguments = _typed(spec, "class_path", str), _typed(spec, "init_args", dict)
    if given is None and name in _OWN_PROBLEMS:
        return from_spec(spec, DecisionProblem)  # type: ignore[type-abstract]
    if given is not None and plain(to_spec(given)) == spec:
        return given
    flags = ["--problem", name]
    flags += [f"--problem.{key}={json.dumps(value)}" for key, value in arguments.items()]
    needed = shlex.join(flags).encode("unicode_escape").decode()
    if given is None:
        raise InputError(
            f"its problem is not built in, and a bundle may not import code. If you trust that "
            f"class, name it yourself: {needed}"
        )
    raise InputError(f"it was trained for another problem than the one given: {needed}")


def _typed(stored: Any, key: str, kind: type) -> Any:
    if not isinstance(stored[key], kind):
        raise TypeError(f"{key} is not a {kind.__name__}")
    return stored[key]
