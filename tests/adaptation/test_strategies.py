"""What each strategy draws on."""

from dataclasses import replace

import numpy as np
import pytest

import ptotransfer as pto
from ptotransfer.adaptation.selection import evidence_of
from ptotransfer.adaptation.sources import Effort, TrainedSources, scaled
from ptotransfer.adaptation.strategies import STRATEGIES, blend
from ptotransfer.learners.base import Rows
from ptotransfer.learners.linear import LinearLearner
from ptotransfer.learners.linear.form import LinearForm

LEARNER = LinearLearner(pto.Newsvendor(4, 1), LinearForm((1,), 1))


def around(level, count, seed):
    rng = np.random.default_rng(seed)
    return Rows(rng.normal(size=(count, 1)), rng.normal(level, 1, (count, 1)))


@pytest.fixture(scope="module")
def evidence():
    """A target that sells more than either source."""
    sources, target = {"near": around(15, 30, 0), "far": around(10, 30, 1)}, around(20, 40, 2)
    return evidence_of(TrainedSources(LEARNER.problem, LEARNER, sources), target)


@pytest.mark.parametrize("name", STRATEGIES)
def test_every_strategy_learns_from_the_targets_rows(evidence, name):
    intercept = STRATEGIES[name](evidence).model[0, -1]
    assert intercept == pytest.approx(20.84, abs=1.5)


def test_the_blend_heeds_both_the_ranking_and_the_validation(evidence):
    assert blend(evidence).sources == {"near": 1}
    scores = replace(evidence.scores, rows=evidence.validation[::-1, None], masses=np.ones(1))
    assert blend(replace(evidence, scores=scores)).sources == {"near": 0.5, "far": 0.5}


def test_of_very_many_sources_those_that_validate_best_are_ranked():
    sources = {str(level): around(level, 20, level) for level in (60, 20, 50, 22, 40, 24)}
    found = evidence_of(
        TrainedSources(LEARNER.problem, LEARNER, sources, effort=Effort(5, 3, 100)),
        around(20, 12, 0),
    )
    assert found.scores.sources == ("20", "22", "24")
    for name in ("blend", "weighted", "ranked_tuned", "validated_tuned"):
        assert next(iter(STRATEGIES[name](found).sources)) == "20"


def test_a_large_pool_is_sampled_and_counts_for_as_many_rows():
    sources = {"a": around(10, 150, 0), "b": around(10, 50, 1)}
    pool = TrainedSources(LEARNER.problem, LEARNER, sources, effort=Effort(100, 20, 50)).pool
    assert len(pool) <= 50
    assert pool.weights.sum() == pytest.approx(200)


def test_one_wild_label_does_not_set_a_sources_scale():
    rows = around(100, 300, 0)
    rows.labels[7] = 1e7
    assert scaled(rows, True).scale == pytest.approx(100, rel=0.01)
