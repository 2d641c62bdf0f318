"""Any scikit-learn regressor as a learner, with a linear last step that is trained for decisions.

A regressor predicts the labels' mean and cannot be fine-tuned. So a line through its predictions,
fitted on rows that it did not see, adds the margin that the problem rewards. A blend is fine-tuned
by another such step, which also sees the features.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from math import prod
from typing import Any, NamedTuple, Self

import numpy as np

from ptotransfer.errors import InputError
from ptotransfer.learners.base import Rows
from ptotransfer.learners.boosted import BoostedTrees
from ptotransfer.learners.linear import LinearLearner
from ptotransfer.learners.linear.form import LinearForm
from ptotransfer.problems.base import DecisionProblem

MOST_REGRESSORS = 100
"""Of one model: a regressor of a single output is fitted once for each label."""

_MOST_FEATURES_TUNED = 100
_FEWEST_TO_SPLIT, _HELD_OUT_EVERY = 16, 4
_FIRMNESS = 4
"""The last step is held to leaving predictions alone as if so many sources agreed on that."""


class Member(NamedTuple):
    """Fitted regressors, their last step's coefficients, and their share in a model."""

    regressors: tuple[Any, ...]
    step: np.ndarray
    share: float = 1.0


class Ensemble(NamedTuple):
    """A model: its members' weighted mean, through one more step if it was fine-tuned."""

    members: tuple[Member, ...]
    step: np.ndarray | None = None


@dataclass(frozen=True, eq=False)
class RegressorLearner:
    """Fits copies of a regressor on flattened features, or on each item's.

    Attributes:
        regressor: Copied for every fit, and never changed. ``None`` is our own boosted trees.
        last_step: Trains the last steps.
        standard: Each feature's mean and deviation, shape ``(2, width)``.
        unit: The size of a scaled label.
        seed: Fixes the rows that are held out, and any regressor that has no seed.
    """

    regressor: Any
    last_step: LinearLearner
    standard: np.ndarray
    unit: float
    seed: int = 0

    @classmethod
    def for_sources(
        cls, problem: DecisionProblem, sources: Sequence[Rows], seed: int, given: Any = None
    ) -> Self:
        """The learner for the ``given`` regressor, or else for our own boosted trees."""
        from sklearn.base import clone, is_classifier

        regressor = None if given is None else clone(given, safe=False)
        if hasattr(regressor, "__sklearn_tags__") and is_classifier(regressor):
            raise InputError(
                f"{type(regressor).__name__} is a classifier, and labels are quantities.",
                argument="learner",
                remedy="Give a regressor.",
            )
        features, labels = sources[0].features.shape[1:], sources[0].labels.shape[1:]
        of_items = len(features) > 1 and features[:-1] == labels
        width = features[-1] if of_items else prod(features)
        if not of_items and prod(labels) > MOST_REGRESSORS and not _has_many_outputs(regressor):
            raise InputError(
                f"This learner predicts one label at a time, and a row has {prod(labels):,}: the "
                f"limit is {MOST_REGRESSORS}.",
                argument="learner",
                remedy="Use the linear learner, a network, or a regressor of several outputs.",
            )
        shared = of_items or prod(labels) > MOST_REGRESSORS
        form = LinearForm.of(problem, [rows.labels for rows in sources], 1, shared=shared)
        standard = np.stack([np.zeros(width), np.ones(width)])
        if width <= _MOST_FEATURES_TUNED:
            inputs = np.concatenate([rows.features.reshape(-1, width) for rows in sources])
            standard = np.stack(
                [inputs.mean(axis=0), np.where(np.ptp(inputs, 0), inputs.std(0), 1)]
            )
        unit = np.mean([np.abs(rows.scaled_labels).mean() for rows in sources])
        unit = 1.0 if form.softmax else float(unit) or 1.0
        return cls(regressor, LinearLearner(problem, form), standard, unit, seed)

    @property
    def name(self) -> str:
        """``"boosted"``, or the regressor's class."""
        return "boosted" if self.regressor is None else type(self.regressor).__name__

    def train(self, rows: Rows, start: Ensemble | None = None) -> Ensemble:
        """Regressors of all the rows, with a last step from a quarter that others did not see."""
        regressors = checked = self._fit(rows)
        if len(rows) >= _FEWEST_TO_SPLIT:
            held = np.random.default_rng(self.seed).permutation(len(rows)) % _HELD_OUT_EVERY == 0
            checked, rows = self._fit(rows.take(~held)), rows.take(held)
        inputs = self._step_inputs(self._regress(checked, rows.features))
        return Ensemble((Member(regressors, self._train_step(inputs, rows)),))

    def fine_tune(self, models: Sequence[Ensemble], shares: np.ndarray, rows: Rows) -> Ensemble:
        """The models' weighted mean, corrected by a line in that mean and the features."""
        used = np.flatnonzero(shares).tolist()
        blend = Ensemble(tuple(models[at].members[0]._replace(share=shares[at]) for at in used))
        inputs = self._step_inputs(self.predict(blend, rows.features), rows.features)
        return blend._replace(step=self._train_step(inputs, rows))

    def predict(self, model: Ensemble, features: np.ndarray) -> np.ndarray:
        """The predicted labels over their scale, shape ``(n, *label_shape)``."""
        last = self.last_step.predict
        mean = np.sum(
            [
                share * last(step, self._step_inputs(self._regress(regressors, features)))
                for regressors, step, share in model.members
            ],
            axis=0,
        )
        return mean if model.step is None else last(model.step, self._step_inputs(mean, features))

    def settings(self) -> dict[str, Any]:
        """Data for JSON. A user's regressor has no stored form but a pickle, and is refused."""
        if self.regressor is not None:
            raise InputError(
                f"A fitted {self.name} can only be pickled, and a bundle holds no pickle.",
                argument="learner",
                remedy='Use the bundle without saving it, or train with learner="boosted".',
            )
        standard = self.standard.tolist()
        return {"last_step": self.last_step.settings(), "standard": standard, "unit": self.unit}

    @classmethod
    def restore(
        cls, problem: DecisionProblem, settings: Mapping[str, Any], given: Any = None
    ) -> Self:
        """Undo :meth:`settings`."""
        last_step = LinearLearner.restore(problem, settings["last_step"])
        return cls(None, last_step, np.array(settings["standard"], float), float(settings["unit"]))

    def to_arrays(self, model: Ensemble) -> dict[str, np.ndarray]:
        """A model of boosted trees as named arrays."""
        _, steps, shares = zip(*model.members, strict=True)
        arrays = {"steps": np.stack(steps), "shares": np.array(shares)}
        trees = (each for member in model.members for each in member.regressors)
        for at, each in enumerate(trees):
            arrays |= {f"{at}.{name}": values for name, values in vars(each).items()}
        return arrays if model.step is None else arrays | {"step": model.step}

    def from_arrays(self, arrays: Mapping[str, np.ndarray]) -> Ensemble:
        """Undo :meth:`to_arrays`."""
        fields, count = BoostedTrees.__annotations__, self.last_step.form.groups
        trees = [
            BoostedTrees.from_arrays({field: arrays[f"{at}.{field}"] for field in fields})
            for at in range(count * len(arrays["shares"]))
        ]
        if any(each.inputs.max() >= self.standard.shape[1] for each in trees):
            raise ValueError("a tree tests a feature that there is not")
        members = (
            Member(tuple(trees[at * count : (at + 1) * count]), arrays["steps"][at], float(share))
            for at, share in enumerate(arrays["shares"])
        )
        return Ensemble(tuple(members), arrays.get("step"))

    def _fit(self, rows: Rows) -> tuple[Any, ...]:
        inputs = rows.features.reshape(-1, self.standard.shape[1])
        labels = rows.scaled_labels.reshape(len(inputs), -1)
        weights = rows.row_weights.repeat(len(inputs) // len(rows))
        together = labels.shape[1] > 1 and _has_many_outputs(self.regressor)
        try:
            return tuple(
                self._fit_one(inputs, y, weights) for y in ([labels] if together else labels.T)
            )
        except ValueError as error:
            raise InputError(
                f"{self.name} could not learn from {len(rows):,} rows: {error}", argument="learner"
            ) from error

    def _fit_one(self, inputs: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> Any:
        from sklearn.base import clone
        from sklearn.utils.validation import has_fit_parameter

        if self.regressor is None:
            return BoostedTrees.fit(
                inputs, labels, weights=weights, quantile=None, trees=60, rate=0.1, seed=self.seed
            )
        regressor = clone(self.regressor, safe=False)
        settings = regressor.get_params() if hasattr(regressor, "get_params") else {}
        if unseeded := [k for k, v in settings.items() if k.endswith("random_state") and v is None]:
            regressor.set_params(**dict.fromkeys(unseeded, self.seed))
        name, last = regressor.steps[-1] if hasattr(regressor, "steps") else (None, regressor)
        if not np.ptp(weights):
            regressor.fit(inputs, labels)
        elif has_fit_parameter(last, "sample_weight"):
            keyword = f"{name}__sample_weight" if name else "sample_weight"
            regressor.fit(inputs, labels, **{keyword: weights})
        else:  # each row is repeated in proportion to its weight
            total = np.cumsum(weights)
            drawn = np.searchsorted(total, (np.arange(len(total)) + 0.5) * total[-1] / len(total))
            regressor.fit(inputs[drawn], labels[drawn])
        return regressor

    def _regress(self, regressors: Sequence[Any], features: np.ndarray) -> np.ndarray:
        inputs = features.reshape(-1, self.standard.shape[1])
        try:
            predictions = np.column_stack([each.predict(inputs) for each in regressors])
        except ValueError as error:
            raise InputError(
                f"{self.name} could not predict: {error}", argument="learner"
            ) from error
        return predictions.astype(np.float64).reshape(len(features), -1)

    def _step_inputs(
        self, predictions: np.ndarray, features: np.ndarray | None = None
    ) -> np.ndarray:
        """For each label, its prediction and then any features: ``(n, labels, inputs)``."""
        first = predictions.reshape(len(predictions), -1, 1)
        first = np.log(first.clip(min=1e-6)) if self.last_step.form.softmax else first / self.unit
        means, deviations = self.standard
        if features is None or len(means) > _MOST_FEATURES_TUNED:
            return first
        rest = (features.reshape(len(first), -1, len(means)) - means) / deviations
        return np.concatenate(
            [first, np.broadcast_to(rest, (*first.shape[:2], len(means)))], axis=2
        )

    def _train_step(self, inputs: np.ndarray, rows: Rows) -> np.ndarray:
        unchanged = np.zeros((self.last_step.form.groups, inputs.shape[2] + 1))
        unchanged[:, 0] = self.unit
        shares = np.full(_FIRMNESS, 1 / _FIRMNESS)
        return self.last_step.fine_tune(
            [unchanged] * _FIRMNESS, shares, replace(rows, features=inputs)
        )


def _has_many_outputs(regressor: Any) -> bool:
    tags = getattr(regressor, "__sklearn_tags__", None)
    return tags is not None and bool(tags().target_tags.multi_output)
