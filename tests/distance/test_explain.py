import numpy as np
import pytest

import ptotransfer as pto
from ptotransfer.distance.explain import explain
from ptotransfer.distance.ground import GroundCost
from ptotransfer.distance.target import PreparedTarget
from support.cases import CASES


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("weights", [(2, 1, 1), (0, 0, 1)])
def test_the_parts_add_up_to_each_term_and_to_the_distance(name, weights):
    case = CASES[name]
    source, target = case.instances(9, 0, 0.5), case.instances(6, 1, 0)
    found = explain(PreparedTarget(target, GroundCost(case.problem)), source, weights)
    distance = pto.dataset_distance(source, target, case.problem, weights)
    parts = [found.features.sum(), found.labels.sum(), found.decisions]
    assert parts == pytest.approx(np.multiply(distance.shares, distance.value))
    assert found.source_rows.mean() == pytest.approx(distance.value)
    assert found.features.shape == source.features.shape[1:]


def test_a_worked_example():
    """Row 0 is off by (3, 4), a cost of 5 that splits as 9/5 and 16/5. Row 1 matches."""
    target = pto.Instances(features=[[0.0, 0.0], [50.0, 50.0]])
    source = pto.Instances(features=[[3.0, 4.0], [50.0, 50.0]])
    found = explain(PreparedTarget(target, GroundCost(None), scales=False), source, (1, 0, 0))
    assert found.features == pytest.approx([9 / 10, 16 / 10])
    assert found.source_rows == pytest.approx([5, 0])
