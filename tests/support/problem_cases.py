"""The problems that are stated as data, each beside a brute force that shares no code with it.

A recipe takes the constructor's arguments and gives a `Case`, so a context can be checked against
the case that has its entries as arguments.
"""

from itertools import pairwise, product

import networkx as nx
import numpy as np
from scipy.optimize import linprog

import ptotransfer as pto
from support.cases import Case

ROADS = [(a, b) for a in range(5) for b in range(5) if a != b and (a + 2 * b) % 4]
ONE_WAY = [(b, a) for a in range(6) for b in range(a + 1, 6) if b - a < 4]
ROWS = [[1, 2, 1, 3], [2, 1, 3, 1]]


def normal(columns, mean=0.0):
    return lambda rng, n: rng.normal(mean, 1, (n, columns))


def knapsack(weights=(3, 4.5, 5, 2.2, 6, 1), capacity=10):
    choices = [z for z in product((0, 1), repeat=len(weights)) if np.dot(z, weights) <= capacity]

    def solve(y):
        return np.array(max(choices, key=y.dot), float)

    return Case(pto.Knapsack(weights, capacity), normal(len(weights), 1), solve, np.dot)


def graph_path(edges=ROADS, start=0, end=4, labels=None):
    routes = nx.all_simple_paths(nx.DiGraph(edges), start, end)
    masks = [np.array([edge in set(pairwise(r)) for edge in edges], float) for r in routes]
    labels = labels or (lambda rng, n: rng.exponential(size=(n, len(edges))))
    return Case(pto.GraphPath(edges, start, end), labels, lambda y: min(masks, key=y.dot), np.dot)


def battery(capacity=7, power=3, efficiency=0.8, initial=1, periods=6):
    def solve(y):  # over what is charged and what is discharged
        eye, past = np.eye(periods), np.tri(periods)
        held = np.hstack([efficiency * past, -past])
        limits = np.repeat([capacity - initial, initial, power], periods)
        found = linprog([*y, *-y], np.vstack([held, -held, np.hstack([eye, eye])]), limits).x
        return found[:periods] - found[periods:]

    problem = pto.Battery(capacity, power, efficiency, initial)
    return Case(problem, normal(periods, 0.7), solve, np.dot)


def linear_program(b_ub=(6, 7), b_eq=(1,), bounds=(-1, 3), A_ub=ROWS):
    arguments = {
        "A_ub": A_ub,
        "b_ub": b_ub,
        "A_eq": [[1, -1, 0, 1]],
        "b_eq": b_eq,
        "bounds": bounds,
    }
    problem = pto.LinearProgram("max", **arguments)
    return Case(problem, normal(4), lambda y: linprog(-y, **arguments).x, np.dot)


def integer_program(b_ub=(6.5, 7)):
    choices = [z for z in product(range(3), repeat=4) if (np.dot(ROWS, z) <= b_ub).all()]
    problem = pto.LinearProgram("min", ROWS, b_ub, bounds=(0, 2), integrality=1)
    return Case(problem, normal(4, -1), lambda y: np.array(min(choices, key=y.dot), float), np.dot)


def packed_newsvendor(underage=(4, 2.3), overage=(1, 1.7), pack=(3, 2), capacity=13):
    def objective(z, y):
        return np.maximum(np.multiply(underage, y - z), np.multiply(overage, z - y)).sum()

    orders = [
        z for k in product(range(12), repeat=2) if (z := np.multiply(k, pack)).sum() <= capacity
    ]
    return Case(
        pto.Newsvendor(underage, overage, pack, capacity),
        lambda rng, n: rng.gamma(6, 1.3, (n, 2)),
        lambda y: min(orders, key=lambda z: objective(z, y)).astype(float),
        objective,
    )


def capped_newsvendor(underage=(4, 2.3), capacity=13):
    def solve(y):
        first, z = int(np.argmax(underage)), np.zeros(2)
        z[first] = min(y[first], capacity)
        z[1 - first] = min(y[1 - first], capacity - z[first])
        return z

    same = packed_newsvendor(underage, overage=1)
    return Case(pto.Newsvendor(underage, 1, capacity=capacity), same.labels, solve, same.objective)


def portfolio(risk=0.8, limit=0.6):
    """``max y·z − risk·‖z‖²`` over ``0 ≤ z ≤ limit``, which separates into a closed form."""
    import cvxpy as cp

    z, y = cp.Variable(3, name="shares"), cp.Parameter(3, name="returns")
    aversion = cp.Parameter(name="risk", nonneg=True, value=risk)
    most = cp.Parameter(name="limit", value=limit)
    model = cp.Problem(cp.Maximize(y @ z - aversion * cp.sum_squares(z)), [z >= 0, z <= most])
    return Case(
        pto.CVXPYProblem(model, labels=y, decisions=z),
        normal(3, 0.5),
        lambda y: np.clip(y / (2 * risk), 0, limit),
        lambda z, y: y @ z - risk * z @ z,
    )


RECIPES = {
    "knapsack": knapsack,
    "roads": graph_path,
    "one-way roads": lambda **given: graph_path(
        **{"edges": ONE_WAY, "start": 5, "end": 0, "labels": normal(len(ONE_WAY))} | given
    ),
    "battery": battery,
    "linear program": linear_program,
    "integer program": integer_program,
    "newsvendor in packs": packed_newsvendor,
    "newsvendor with a capacity": capped_newsvendor,
    "cvxpy": portfolio,
}
