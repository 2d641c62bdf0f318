"""What each strategy draws on."""

from dataclasses import replace

import numpy as np
import pytest

import ptotransfer as pto
from ptotransfer.adaptation.learner import Learner
from ptotransfer.adaptation.linear import LinearForm
from ptotransfer.adaptation.rows import Rows
from ptotransfer.adaptation.strategies import STRATEGIES, Evidence, Library, blend

LEARNER = Learner(pto.Newsvendor(4, 1), LinearForm((1,), 1))


def around(level, count, seed):
    rng = np.random.default_rng(seed)
    return Rows(rng.normal(size=(count, 1)), rng.normal(level, 1, (count, 1)))


@pytest.fixture(scope="module")
def evidence():
    """A target that sells more than either source."""
    sources, target = {"near": around(15, 30, 0), "far": around(10, 30, 1)}, around(20, 40, 2)
    library = Library(LEARNER, sources, np.stack([LEARNER.train(s) for s in sources.values()]))
    return Evidence(library, target, library.rank(target, 40))


@pytest.mark.parametrize("name", STRATEGIES)
def test_every_strategy_learns_from_the_targets_rows(evidence, name):
    intercept = STRATEGIES[name](evidence).coefficients[0, -1]
    assert intercept == pytest.approx(20.84, abs=1.5)


def test_the_blend_heeds_both_the_ranking_and_the_validation(evidence):
    assert blend(evidence).sources == {"near": 1}
    scores = replace(evidence.scores, rows=evidence.validation[::-1, None], masses=np.ones(1))
    assert blend(replace(evidence, scores=scores)).sources == {"near": 0.5, "far": 0.5}
