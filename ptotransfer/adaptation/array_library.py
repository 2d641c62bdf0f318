"""The engine on arrays, `Instances`, loaders and data modules."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch

from ptotransfer.adaptation import day_zero
from ptotransfer.adaptation.report import Check, Report
from ptotransfer.adaptation.selection import FOLDS, assign_folds, select
from ptotransfer.adaptation.settings import LibrarySettings
from ptotransfer.adaptation.sources import FEWEST_SOURCE_ROWS
from ptotransfer.adaptation.strategies import TargetModel
from ptotransfer.arrays import Array
from ptotransfer.errors import InputError, naming, option
from ptotransfer.instances import Instances, aligned
from ptotransfer.learners.base import Rows
from ptotransfer.problems.base import DecisionProblem
from ptotransfer.problems.newsvendor import Newsvendor
from ptotransfer.tables.screening import stray_rows
from ptotransfer.training.sources import as_source, has_split, read_source


@dataclass(frozen=True, eq=False)
class ArrayModel:
    """A target's model. It answers tensors with tensors, and anything else with NumPy arrays.

    Attributes:
        source_weights: Each source's share in it, largest first, summing to 1.
        report: The strategies, their costs and the verdict.
    """

    source_weights: dict[str, float]
    report: Report
    _model: TargetModel = field(repr=False)
    _example: Instances = field(repr=False)

    def predict(self, features: Array | Instances) -> Any:
        """The labels that decisions are made on, in the user's units: ``(n, *label_shape)``."""
        return _like(features, self._model.predict(self._rows(features, None)[0]))

    def decide(self, features: Array | Instances, context: Any = None) -> Any:
        """The decision for each row, under its ``context`` if the problem takes one."""
        inputs, given = self._rows(features, context)
        if absent := set(self._example.context or ()) - set(given):
            raise InputError(
                f"The sources had the context {', '.join(sorted(absent))}, and these rows do not.",
                argument="context",
                remedy="Give one value of it for each row.",
            )
        return _like(features, self._model.decide(self.report.problem, inputs, given))

    def _rows(self, features: Any, context: Any) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        if isinstance(features, Instances):
            context = features.context if context is None else context
            named = {k: v for k, v in (features.columns or {}).items() if k == "features"}
            instances = Instances(features.features, context=context, columns=named)
        else:
            instances = Instances(features, context=context)
        instances = _matched(instances, self._example)
        return _numpy(instances.features), _context(instances)


class ArrayLibrary:
    """Sources that are not tables, trained once for any number of targets.

    Attributes:
        sources: Their rows and models.
    """

    def __init__(self, sources: Any, settings: LibrarySettings) -> None:
        if not isinstance(sources, Mapping) or not sources:
            raise InputError(
                'sources must name one or more datasets: {"north": (features, labels)}.',
                argument="sources",
            )
        self.settings, rows = settings, dict[str, Rows]()
        for name, source in sources.items():
            with naming(f"Source {name!r}"):
                instances = read_learnable(source, settings.seed)
                if not rows:
                    self._example = instances.take(slice(1))
                rows[name] = self._rows(instances)
                if len(rows[name]) < FEWEST_SOURCE_ROWS:
                    raise InputError("It has one row.", remedy="Give it more, or leave it out.")
        self.sources = settings.train(rows)

    def adapt(self, target: Any, name: str, hints: day_zero.Hints) -> ArrayModel:
        """The target's model, chosen on its rows if it has four."""
        with naming("The target"):
            rows = (
                None if target is None else self._rows(read_learnable(target, self.settings.seed))
            )
        notes = []
        if rows is not None and isinstance(self.settings.problem, Newsvendor):
            stray = stray_rows(rows.labels)
            notes = [
                f"Row {row} of the target is far above its other rows. It is taken for a slip, and "
                "left out."
                for row in np.flatnonzero(stray)
            ]
            rows = rows.take(~stray)
        count, problem = 0 if rows is None else len(rows), self.settings.problem
        prior = hints.prior(self.sources, name, count)
        shared: dict[str, Any] = {
            "target": name,
            "learner": self.sources.learner.name,
            "problem": problem,
            "rows": rows,
            "notes": tuple(notes),
        }
        if rows is None or count < FOLDS:
            assert prior is not None
            model = day_zero.from_prior(self.sources, prior, rows)
            report = Report(
                **shared, chosen=day_zero.STRATEGY, sources=model.sources, basis=prior.basis(count)
            )
        else:
            folds = assign_folds(count, None, self.settings.seed)
            selection = select(self.sources, rows, folds, progress=self.settings.progress)
            model = selection.models[selection.chosen]
            report = Report(
                **shared,
                chosen=selection.chosen,
                sources=model.sources,
                selection=selection,
                decisions=selection.decisions,
                costs=selection.costs,
                check=Check(
                    {key: costs[folds == FOLDS - 1] for key, costs in selection.costs.items()}
                ),
                basis=day_zero.OVERTAKEN if prior else None,
            )
        return ArrayModel(report.source_weights, report, model, self._example)

    def _rows(self, instances: Instances) -> Rows:
        """Labelled rows like the first source's, less those that have no mass."""
        instances = _matched(instances, self._example)
        if instances.labels is None:
            raise InputError(
                "It has no labels.",
                remedy="Give (features, labels). For a target that has none yet, pass no rows, and "
                f"describe it with {option('like')} or {option('level')}.",
            )
        names = [sorted(each.context or ()) for each in (instances, self._example)]
        if names[0] != names[1]:
            raise InputError(f"Its context has {names[0]}, and the first source's has {names[1]}.")
        labels = instances.labels.cpu().double()
        _check_solvable(self.settings, labels, instances)
        rows = Rows(_numpy(instances.features), labels.numpy(), context=_context(instances))
        if instances.masses is None:
            return rows
        masses = _numpy(instances.masses).astype(np.float64)
        return rows.take(masses > 0).weighted(masses[masses > 0] / masses[masses > 0].mean())


def read_learnable(data: Any, seed: int) -> Instances:
    """All the rows that may be learnt from: of a data module, its training and validation rows."""
    source = as_source(data)
    splits = [split for split in ("train", "val") if has_split(source, split)] or ["train"]
    parts = [read_source(source, split, seed=seed) for split in splits]
    return parts[0] if len(parts) == 1 else Instances.concat(parts)


def _matched(instances: Instances, example: Instances) -> Instances:
    """The instances with the example's order of columns, provided that they have its shapes."""
    instances = aligned(instances, like=example)
    for name in ("features", "labels"):
        given, wanted = getattr(instances, name), getattr(example, name)
        if given is not None and wanted is not None and given.shape[1:] != wanted.shape[1:]:
            raise InputError(
                f"A row's {name} have shape {tuple(given.shape[1:])}, and the first source's have "
                f"{tuple(wanted.shape[1:])}.",
                argument=name,
                remedy="Give every dataset the same columns, with one row for each instance.",
            )
    return instances


def _check_solvable(settings: LibrarySettings, labels: torch.Tensor, instances: Instances) -> None:
    problem: DecisionProblem = settings.problem
    problem.check_labels(labels, "labels")
    problem.solve(labels, context=instances.context)  # so that an error names the user's own row
    try:
        problem.check_labels((2 if settings.scale_labels else 1) * labels[:1], "labels")
    except InputError as error:
        raise InputError(
            f"{type(problem).__name__}'s labels cannot take {option('scale_labels', True)}.",
            argument="scale_labels",
        ) from error


def _numpy(values: torch.Tensor) -> np.ndarray:
    """Floats as float64, unless they are images. Whole numbers keep their type if they are."""
    values = values.detach().cpu()
    if values.ndim > 3:
        return (values.float() if values.is_floating_point() else values).numpy()
    return values.double().numpy()


def _context(instances: Instances) -> dict[str, np.ndarray]:
    return {name: values.cpu().numpy() for name, values in (instances.context or {}).items()}


def _like(given: object, answer: np.ndarray) -> Any:
    return torch.from_numpy(answer) if isinstance(given, torch.Tensor) else answer
