import numpy as np
import pytest

import ptotransfer as pto
from support.ranking import NEWSVENDOR, store

SHIFTS = [(2, 0), (-2, 0.5), (1, -1), (0, 1), (-1, -0.5)]
SOURCES = {str(i): store(16, i, slope=s, center=c) for i, (s, c) in enumerate(SHIFTS)}


def test_the_weights_behind_given_regrets_are_recovered():
    weights = (0.2, 0, 0.8)
    regrets = [
        [pto.dataset_distance(a, b, NEWSVENDOR, weights).value for b in SOURCES.values()]
        for a in SOURCES.values()
    ]
    regrets = np.where(np.eye(5), np.nan, regrets)
    found = pto.calibrate_weights(SOURCES, NEWSVENDOR, regrets=regrets)
    assert (*found.weights, found.correlation) == pytest.approx((*weights, 1))


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_the_regrets_unit_is_irrelevant(unit):
    regrets = np.random.default_rng(0).random((5, 5))
    plain, scaled = (
        pto.calibrate_weights(SOURCES, NEWSVENDOR, regrets=regrets * each) for each in (1, unit)
    )
    np.testing.assert_allclose(scaled.correlations, plain.correlations)


def test_the_order_of_sources_and_rows_without_mass_are_irrelevant(monkeypatch):
    monkeypatch.setattr("ptotransfer.ranking.calibration._MOST_TARGETS", 1)

    def padded(source):
        twice = pto.Instances.concat([store(16, 9), source])
        return pto.Instances(twice.features, twice.labels, masses=np.arange(32) >= 16)

    other = {name: padded(SOURCES[name]) for name in "12340"}
    first, second = (pto.calibrate_weights(each, NEWSVENDOR) for each in (SOURCES, other))
    np.testing.assert_allclose(first.correlations, second.correlations)


def test_level_regrets_leave_the_default():
    found = pto.calibrate_weights(SOURCES, NEWSVENDOR, regrets=np.ones((5, 5)))
    assert (found.weights, found.correlation) == ((0.5, 0.25, 0.25), 0)


def test_ranking_uses_weights_that_never_saw_the_target():
    found = pto.calibrate_weights(SOURCES, NEWSVENDOR)
    target = store(9, 9)
    ranking = pto.rank_sources(SOURCES, target, NEWSVENDOR, by="distance", weights="calibrated")
    plain = pto.dataset_distance(SOURCES[ranking.best], target, NEWSVENDOR, found.weights)
    assert ranking.ranking[0].score == pytest.approx(plain.value)
    assert "among the sources" in ranking.notes[0]
    assert found.weights.features < 1


@pytest.mark.parametrize(
    ("sources", "regrets", "message"),
    [
        ({"a": SOURCES["0"]}, None, "4 or more"),
        (SOURCES, np.ones((4, 4)), "5 × 5"),
        (SOURCES, np.full((5, 5), np.nan), "finite"),
        (SOURCES | {"bare": pto.Instances(np.ones((16, 1)))}, None, "'bare'.*no labels"),
    ],
)
def test_bad_input_is_refused(sources, regrets, message):
    with pytest.raises(pto.InputError, match=message):
        pto.calibrate_weights(sources, NEWSVENDOR, regrets=regrets)
