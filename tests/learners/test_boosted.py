import numpy as np
import pytest
from sklearn.ensemble import HistGradientBoostingRegressor

from ptotransfer.learners.boosted import BoostedTrees

RNG = np.random.default_rng(0)
INPUTS = RNG.normal(size=(3000, 3))
LABELS = 5 + np.sign(INPUTS[:, 0] * INPUTS[:, 1] + INPUTS[:, 0]) + 0.5 * RNG.normal(size=3000)


@pytest.fixture(scope="module")
def trees():
    return BoostedTrees.fit(INPUTS, LABELS, quantile=0.8, trees=12, rate=0.4)


@pytest.mark.parametrize("loss", ["squared_error", "quantile"])
def test_the_copy_predicts_as_scikit_learn_does(loss):
    """This fails if scikit-learn moves the private names that the copy reads."""
    model = HistGradientBoostingRegressor(loss=loss, quantile=0.8, max_iter=4).fit(INPUTS, LABELS)
    np.testing.assert_allclose(
        BoostedTrees.from_scikit_learn(model).predict(INPUTS), model.predict(INPUTS)
    )


def test_a_quantile_is_learned(trees):
    assert np.mean(trees.predict(INPUTS) >= LABELS) == pytest.approx(0.8, abs=0.03)


def test_added_trees_predict_the_sum(trees):
    more = BoostedTrees.fit(INPUTS, INPUTS[:, 2], quantile=None, trees=2, rate=0.5)
    both = BoostedTrees.from_arrays(vars(trees + more))
    np.testing.assert_allclose(both.predict(INPUTS), trees.predict(INPUTS) + more.predict(INPUTS))


@pytest.mark.parametrize("child", [0, -1, 10**6])
def test_a_tree_that_loops_or_points_outside_itself_is_refused(trees, child):
    children = trees.children.copy()
    children[1] = child
    with pytest.raises(ValueError, match="outside itself"):
        BoostedTrees.from_arrays(vars(trees) | {"children": children})
