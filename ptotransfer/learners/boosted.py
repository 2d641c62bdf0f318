"""Gradient-boosted trees: grown by scikit-learn, and kept as plain arrays that need no library."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

_ROWS_AT_ONCE, _MOST_TREES = 2048, 10_000


@dataclass(frozen=True, eq=False)
class BoostedTrees:
    """A sum of regression trees, with the nodes of all of them end to end.

    Attributes:
        roots: Each tree's first node.
        inputs: The column that each node tests.
        thresholds: A row goes to the first child if that column is at most this.
        children: Shape ``(nodes, 2)``. They come after their parent, and a leaf is its own child.
        values: What each leaf adds to the prediction.
    """

    roots: np.ndarray
    inputs: np.ndarray
    thresholds: np.ndarray
    children: np.ndarray
    values: np.ndarray

    @classmethod
    def fit(
        cls,
        inputs: np.ndarray,
        labels: np.ndarray,
        *,
        quantile: float | None,
        trees: int,
        rate: float,
        weights: np.ndarray | None = None,
        seed: int = 0,
    ) -> Self:
        """Learn a quantile of the labels, or else their mean, from finite ``inputs``."""
        from sklearn.ensemble import HistGradientBoostingRegressor
        from threadpoolctl import threadpool_limits

        model = HistGradientBoostingRegressor(
            loss="squared_error" if quantile is None else "quantile",
            quantile=quantile,
            learning_rate=rate,
            max_iter=trees,
            max_leaf_nodes=24,
            min_samples_leaf=60,
            max_features=0.4,
            max_bins=63,
            early_stopping=False,
            random_state=seed,
        )
        # On macOS a second pool of OpenMP threads beside torch's can crash the process.
        with threadpool_limits(1, user_api="openmp"):
            return cls.from_scikit_learn(model.fit(inputs, labels, sample_weight=weights))

    @classmethod
    def from_scikit_learn(cls, model: Any) -> Self:
        """Copy a fitted ``HistGradientBoostingRegressor``. Only this reads its private names."""
        trees = [predictor.nodes for (predictor,) in model._predictors]
        sizes = [len(tree) for tree in trees]
        nodes, roots = np.concatenate(trees), np.cumsum([0, *sizes[:-1]])
        children = np.column_stack([nodes["left"], nodes["right"]]) + roots.repeat(sizes)[:, None]
        leaves = np.flatnonzero(nodes["is_leaf"])
        children[leaves] = leaves[:, None]
        values = nodes["value"] + model._baseline_prediction.item() / len(trees)
        indices = (part.astype(np.int32) for part in (roots, nodes["feature_idx"], children))
        roots, inputs, children = indices
        return cls(roots, inputs, nodes["num_threshold"].copy(), children, values)

    def __add__(self, other: Self) -> Self:
        """The trees of both, whose prediction is the sum of theirs."""
        offsets = {"roots": len(self.values), "children": len(self.values)}
        return type(self)(
            **{
                name: np.concatenate([own, getattr(other, name) + offsets.get(name, 0)])
                for name, own in vars(self).items()
            }
        )

    def predict(self, inputs: np.ndarray) -> np.ndarray:
        """One prediction for each row of ``inputs``."""
        predictions = np.zeros(len(inputs))
        for start in range(0, len(inputs), _ROWS_AT_ONCE):
            part = inputs[start : start + _ROWS_AT_ONCE]
            nodes = np.tile(self.roots, len(part))
            moving = np.arange(len(nodes))
            while len(moving):
                at = nodes[moving]
                right = part[moving // len(self.roots), self.inputs[at]] > self.thresholds[at]
                nodes[moving] = self.children[at, right.view(np.int8)]
                moving = moving[nodes[moving] != at]
            leaves = self.values[nodes].reshape(len(part), -1)
            predictions[start : start + _ROWS_AT_ONCE] = leaves.sum(axis=1)
        return predictions

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        """Rebuild ``vars(trees)``. Raise ``ValueError`` unless every path ends in a leaf."""
        trees = cls(**arrays)
        count = len(trees.values)
        shapes = [part.shape for part in (trees.inputs, trees.thresholds, trees.values)]
        if shapes != [(count,)] * 3 or trees.children.shape != (count, 2) or trees.roots.ndim != 1:
            raise ValueError("the trees' arrays do not match")
        own = np.arange(count)[:, None]
        ranges = [(trees.roots, 0, count), (trees.inputs, 0, np.inf), (trees.children, own, count)]
        for indices, low, high in ranges:
            inside = indices.dtype.kind == "i" and ((low <= indices) & (indices < high)).all()
            if not inside or not 0 < len(indices) <= count or len(trees.roots) > _MOST_TREES:
                raise ValueError("a tree points outside itself")
        return trees
