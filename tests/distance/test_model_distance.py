"""The target carries a model's decisions, and the source's labels score both sides."""

import numpy as np
import pytest

import ptotransfer as pto
from support import oracle
from support.cases import CASES


def giving(predictions):
    return lambda features: np.asarray(predictions)


@pytest.mark.parametrize("labelled", [True, False])
@pytest.mark.parametrize("name", ["top 3", "path and length", "inventory, Donti", "newsvendor"])
def test_the_model_distance_follows_its_definition(name, labelled):
    case = CASES[name]
    source, target = case.instances(11, seed=0), case.instances(7, seed=1, shift=1)
    predictions = case.labels(np.random.default_rng(2), 7)
    deciding = pto.Instances(target.features, target.labels, case.problem.solve(predictions))
    weights = np.array([0.5, 0.25, 0.25] if labelled else [2 / 3, 0, 1 / 3])
    expected = oracle.transport_cost(
        oracle.terms(case, source, deciding, "source"), weights / oracle.scales(case, source)
    )
    shown = target if labelled else pto.Instances(target.features)
    found = pto.model_distance(source, shown, case.problem, giving(predictions))
    assert found.value == pytest.approx(expected)
    assert found.coupling.shape == (11, 7)


def test_a_perfect_model_on_the_source_itself_is_at_zero():
    case = CASES["top 1"]
    data = case.instances(10, seed=0)
    assert pto.model_distance(data, data, case.problem, giving(data.labels)).value == 0
    assert pto.model_distance(data, data, case.problem, giving(-data.labels)).value > 0.1
    with pytest.raises(pto.InputError, match="predict: row 0"):
        pto.model_distance(data, data, case.problem, giving(data.labels * np.nan))
    with pytest.raises(pto.InputError, match="predict is a Tensor"):
        pto.model_distance(data, data, case.problem, data.labels)
    with pytest.raises(pto.InputError, match="source has no labels"):
        pto.model_distance(pto.Instances(data.features), data, case.problem, giving(data.labels))


def test_the_source_keeps_its_masses_and_takes_optimal_decisions():
    case = CASES["top 3"]
    source, target, copies = case.instances(5, seed=0), case.instances(4, seed=1), [1, 3, 1, 2, 1]
    given = pto.Instances(source.features, source.labels, source.labels < 0, copies)
    found, expected = (
        pto.model_distance(rows, target, case.problem, giving(target.labels**2)).value
        for rows in (given, source.take(np.repeat(range(5), copies)))
    )
    assert found == pytest.approx(expected)
