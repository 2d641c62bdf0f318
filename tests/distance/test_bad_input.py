"""Input that cannot be used gets a message that names it, and never a number."""

import numpy as np
import pytest

import ptotransfer as pto

X, Y = np.random.default_rng(0).random((2, 6, 3))
GOOD = pto.Instances(X, Y)


def spoiled(values, row, value):
    values = values.copy()
    values[row] = value
    return values


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"features": spoiled(X, 4, np.nan)}, "features: row 4 has a NaN"),
        ({"labels": spoiled(Y, 2, -np.inf)}, "labels: row 2 has a NaN or infinite"),
        ({"features": X[:0]}, "features has no rows"),
        ({"features": X[:, :0]}, "at least one value"),
        ({"labels": Y[:5]}, "labels has 5 rows and features has 6"),
        ({"features": [["a"]] * 6}, "Encode them first"),
        ({"features": [[1], [1, 2]]}, "rectangular"),
        ({"features": X * 1j}, "real numbers"),
        ({"masses": spoiled(np.ones(6), 1, -1)}, "masses: row 1 is negative"),
        ({"masses": np.zeros(6)}, "masses are all zero"),
        ({"labels": np.ma.masked_greater(Y, 0.5)}, "labels has masked values"),
        ({"masses": Y}, "one number a row"),
    ],
)
def test_bad_instances(arrays, message):
    with pytest.raises(pto.InputError, match=message):
        pto.Instances(**{"features": X, "labels": Y} | arrays)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"weights": (1, -1, 1)}, "Each of weights"),
        ({"weights": (1, np.nan, 1)}, "Each of weights"),
        ({"weights": (0, 0, 0)}, "weights are all zero"),
        ({"weights": (1, 1)}, "three numbers"),
        ({"scales": (1, 0, 1)}, "Each of scales"),
        ({"solver": "exakt"}, "Did you mean 'exact'"),
        ({"score_under": "model"}, "Unknown score_under"),
        ({"problem": None}, "needs a problem"),
        ({"problem": pto.TopK}, "must be a DecisionProblem"),
        ({"problem": pto.TopK(4)}, "k is 4, but target labels have 3 items"),
        ({"problem": pto.Inventory(demands=(1, 2, 3))}, "target labels: row 0 .* sum to 1"),
        ({"source": (X, Y)}, "Wrap it as Instances"),
        ({"source": pto.Instances(X)}, "source has no labels"),
        ({"source": pto.Instances(X[:, :2], Y)}, r"features have shape \(2,\) a row"),
        ({"source": pto.Instances(X, Y[:, :2])}, r"labels have shape \(2,\) a row"),
        ({"source": pto.Instances(X, Y, decisions=Y[:, :2])}, "decisions have shape"),
        ({"feature_metric": lambda a, b: (a - b).sum(dim=1)}, "feature_metric returned shape"),
        ({"label_metric": lambda a, b: -a @ b.T}, "label_metric: row 0 is negative"),
        ({"label_metric": lambda a, b: a @ b.T * np.nan}, "label_metric: row 0"),
        ({"feature_metric": "cosine"}, "feature_metric must be a function"),
        ({"seed": -1}, "seed must be a whole number"),
        ({"embed": lambda x: x[:2]}, "embed gave 2 rows for 6"),
        ({"embed": lambda x: (x - 9).log()}, "embedding of the target features: row 0"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(pto.InputError, match=message):
        pto.dataset_distance(**{"source": GOOD, "target": GOOD, "problem": pto.TopK()} | arguments)


@pytest.mark.parametrize("solver", ["exact", "sinkhorn"])
def test_a_cost_that_overflows_is_no_number(solver):
    source, target = pto.Instances(X * 1e300), pto.Instances(X * 1e-300)
    with pytest.raises(pto.InputError, match="must be finite"):
        pto.dataset_distance(source, target, None, solver=solver)


@pytest.mark.parametrize("measure", [pto.dataset_distance, pto.transported_regret])
@pytest.mark.parametrize("side", [0, 1])
def test_an_array_spoiled_after_it_was_checked_is_no_number(measure, side):
    shared = X.copy()
    sides = [GOOD, GOOD]
    sides[side] = pto.Instances(shared, Y)
    shared[3] = np.nan
    with pytest.raises(pto.InputError):
        measure(*sides, pto.TopK())


@pytest.mark.parametrize("weights", [4, (1, 1, 1), np.empty((0, 3))])
def test_a_sweep_needs_rows_of_weights(weights):
    with pytest.raises(pto.InputError, match="three numbers for each weighting"):
        pto.weight_sweep({"good": GOOD}, GOOD, pto.TopK(), weights)


def test_a_sweep_names_the_source_at_fault():
    with pytest.raises(pto.InputError, match="Source 'narrow'"):
        pto.weight_sweep({"good": GOOD, "narrow": pto.Instances(X[:, :1], Y)}, GOOD, pto.TopK())
    with pytest.raises(pto.InputError, match="sources must name"):
        pto.weight_sweep([GOOD], GOOD, pto.TopK())
