import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linprog, minimize

from ptotransfer.learners.linear import quantile
from ptotransfer.learners.linear.quantile import quantile_regression


def pinball(misses, weights, level):
    return weights @ np.maximum(level * misses, (level - 1) * misses)


def test_a_faint_ridge_gives_the_linear_programme():
    rng, n = np.random.default_rng(0), 60
    x, w = 1e4 * rng.normal(size=(n, 4)), rng.uniform(0.1, 3, n)
    y = x[:, 0] / 1e4 + rng.normal(size=n)
    exact = linprog(
        np.r_[np.zeros(4), 0.8 * w, 0.2 * w],
        A_eq=np.c_[x, np.eye(n), -np.eye(n)],
        b_eq=y,
        bounds=[(None, None)] * 4 + [(0, None)] * 2 * n,
    )
    assert quantile_regression(x, y, w, 0.8) == pytest.approx(exact.x[:4], rel=1e-5)


@pytest.mark.parametrize("bold_steps", [40, 0])
@given(
    seed=st.integers(0, 10**6),
    n=st.sampled_from([1, 3, 28]),
    p=st.sampled_from([1, 14]),
    level=st.sampled_from([0.01, 0.5, 0.8]),
)
def test_the_cost_meets_the_dual_bound(bold_steps, seed, n, p, level):
    rng = np.random.default_rng(seed)
    x, y, w = rng.integers(0, 2, (n, p)) * 1.0, rng.poisson(1, n) * 1.0, rng.uniform(0.1, 3, n)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(quantile, "_BOLD_STEPS", bold_steps)
        beta = quantile_regression(x, y, w, level)
    dual = minimize(
        lambda a: (np.square(a @ x).sum() / 2 - a @ y, x @ (a @ x) - y),
        np.zeros(n),
        jac=True,
        bounds=list(zip((level - 1) * w, level * w, strict=True)),
        options={"ftol": 0, "gtol": 1e-10},
    )
    assert pinball(y - x @ beta, w, level) + beta @ beta / 2 == pytest.approx(-dual.fun, abs=1e-6)


def test_running_out_of_steps_is_an_error(monkeypatch):
    monkeypatch.setattr(quantile, "_MOST_STEPS", 2)
    with pytest.raises(quantile.ConvergenceError):
        quantile_regression(np.ones((5, 1)), np.arange(5.0), np.ones(5), 0.5)
