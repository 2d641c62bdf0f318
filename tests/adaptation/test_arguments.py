"""Mistakes in calling `transfer` and `Bundle` from Python."""

from pathlib import Path

import pytest

import ptotransfer as pto
from support.shops import SETTINGS, saved, shops

BUNDLE = Path(__file__).parents[1] / "stored" / "bundle.json"


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"ignor": "sky"}, "Did you mean 'ignore'"),
        ({"where": {"sky": "rain"}}, "such as 'product=101'"),
        ({"labels": 5}, "labels must be text"),
        ({"min_instances": "3"}, "whole number"),
        ({"target": None}, "There is no target"),
        ({"level": -5}, "level must be a finite number above 0"),
        ({"like": "007"}, "a target is not a source"),
        ({"lead_time": 0}, "lead_time must be a whole number"),
        ({"problem": pto.TopK}, "must be a DecisionProblem"),
    ],
)
def test_a_wrong_argument_is_named(tmp_path, arguments, words):
    files = saved(shops(days=28), tmp_path)
    with pytest.raises(ValueError, match=words):
        pto.transfer(**SETTINGS | {"files": files, "target": "007"} | arguments)


def test_none_means_the_default(tmp_path):
    file = saved(shops(days=28), tmp_path)
    bundle = pto.transfer(file, target="007", **SETTINGS, where=None, ignore=None).bundle
    with pytest.warns(UserWarning, match="Left out the rows"):
        assert len(bundle.predict(file, where=None)) == 28


def test_a_bundle_names_a_wrong_argument():
    with pytest.raises(ValueError, match=r"cannot take history.*release 0\.1"):
        pto.Bundle.load(BUNDLE).predict(shops(), history=shops())
    with pytest.raises(ValueError, match="must be a DecisionProblem"):
        pto.Bundle.load(BUNDLE, "Newsvendor")
