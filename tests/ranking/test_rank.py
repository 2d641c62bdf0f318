import json
import pickle

import numpy as np
import pytest

import ptotransfer as pto
from ptotransfer.ranking.scores import score_sources
from support.ranking import NEWSVENDOR, store, stores

TARGET = store(24, 0)
ROW_RULES = ["auto", "distance", "transported_regret", "matched_regret"]


def rank(sources, target=TARGET, **options):
    return pto.rank_sources(sources, target, NEWSVENDOR, **options)


def says(ranking, words):
    return any(words in note for note in ranking.notes)


@pytest.mark.parametrize("by", ROW_RULES)
def test_every_rule_orders_best_first_and_reports_the_plain_distance(by):
    sources = stores()
    frame = rank(sources, by=by).to_frame()
    assert list(frame.source) == ["near", "middle", "far"]
    assert list(frame.columns[:3]) == ["source", "score", "distance"]
    plain = [pto.dataset_distance(sources[name], TARGET, NEWSVENDOR).value for name in frame.source]
    np.testing.assert_allclose(frame.distance, plain)
    assert ((frame.low < frame.score) & (frame.score < frame.high)).all()
    assert frame["first"].sum() == pytest.approx(1)
    assert score_sources(sources, TARGET, NEWSVENDOR, by=by).to_dict() == pytest.approx(
        dict(zip(frame.source, frame.score, strict=True))
    )


@pytest.mark.parametrize(
    ("by", "function"),
    [("distance", pto.dataset_distance), ("transported_regret", pto.transported_regret)],
)
def test_a_named_rule_scores_as_its_function_does_with_masses(by, function):
    target = pto.Instances(TARGET.features, TARGET.labels, masses=np.arange(24))
    ranking = rank(sources := stores(), target, by=by)
    assert ranking.by == by
    for line in ranking.ranking:
        assert line.score == pytest.approx(function(sources[line.source], target, NEWSVENDOR).value)


def test_the_result_is_plain_data_and_names_its_rule():
    ranking = rank(stores())
    data = json.loads(json.dumps(ranking.to_dict(), allow_nan=False))
    assert (data["by"], data["ranking"][0]["source"]) == ("matched_regret", ranking.best)
    assert "matched_regret" in str(ranking)
    assert (ranking.tied, ranking.notes, ranking.closeness.close) == ((), (), True)


def test_copies_tie_and_share_first_place_in_any_order():
    sources = {"b": store(60, 1), "a": store(60, 1), "far": store(60, 2, slope=-2)}
    ranking = rank(sources)
    assert (ranking.best, ranking.tied) == ("a", ("b",))
    assert [line.first for line in ranking.ranking] == [0.5, 0.5, 0]
    assert says(ranking, "cannot be told apart")
    assert rank(dict(reversed(sources.items()))).to_dict() == ranking.to_dict()


def test_it_says_when_no_source_is_close():
    ranking = rank({"busy": store(60, 1, level=20), "quiet": store(60, 2, level=4)})
    assert not ranking.closeness.close
    assert says(ranking, "No source is close")


def test_a_source_that_covers_more_than_the_target_is_close():
    year = store(400, 1)
    february = year.take(year.features[:, 0].abs() < 0.3).take(slice(24))
    assert rank({"year": store(400, 2)}, february).closeness.close


def test_a_target_without_labels_is_ranked_on_features_alone():
    sources = {"moved": store(60, 1, center=3), "opposite": store(60, 2, slope=-2)}
    ranking = rank(sources, pto.Instances(TARGET.features))
    assert (ranking.by, ranking.best, ranking.weights) == ("distance", "opposite", (1, 0, 0))
    assert says(ranking, "cannot see")


def test_only_the_leaders_are_resampled():
    ranking = rank({str(i): store(12, i, level=10 + i) for i in range(23)}, by="distance")
    assert [line.first is None for line in ranking.ranking] == [False] * 20 + [True] * 3
    assert says(ranking, "only the best 20")


@pytest.mark.parametrize(("rows", "bootstrap"), [(24, 0), (1, 100), (5, 100)])
def test_no_interval_without_resampling_or_enough_rows(rows, bootstrap):
    ranking = rank(stores(), store(rows, 0), bootstrap=bootstrap)
    assert ranking.to_frame()[["low", "high", "first"]].isna().all(axis=None)
    assert says(ranking, "too few") == bool(bootstrap)


def test_work_can_be_sent_to_other_processes():
    def remote(function, items):
        sent = pickle.loads(pickle.dumps((function, list(items))))
        return pickle.loads(pickle.dumps([sent[0](item) for item in sent[1]]))

    assert rank(stores(), map=remote).to_dict() == rank(stores()).to_dict()


def test_it_says_when_weights_have_no_say_in_the_order():
    assert says(rank(stores(), weights=(1, 1, 1), bootstrap=0), "change the distances alone")
    assert not rank(stores(), weights=(1, 1, 1), by="distance", bootstrap=0).notes


@pytest.mark.parametrize(
    ("sources", "options", "message"),
    [
        ({}, {}, "one or more"),
        ([TARGET], {}, "one or more"),
        ({"a": np.ones((3, 1))}, {}, "Source 'a' is a ndarray"),
        ({"a": pto.Instances(TARGET.features)}, {}, "Source 'a'.*no labels"),
        ({"a": store(9, 1, idle=2)}, {}, "Source 'a'.*same shape"),
        ({"a": pto.Instances(np.ones((3, 1)), np.ones((3, 2)))}, {}, "Source 'a'.*same shape"),
        ({"a": TARGET}, {"by": "distanse"}, "Did you mean 'distance'"),
        ({"a": TARGET}, {"by": "item_regret"}, "do not divide"),
        ({"a": TARGET}, {"bootstrap": -1}, "bootstrap"),
        ({"a": TARGET}, {"weights": "tuned"}, "calibrated"),
        (
            {"a": TARGET},
            {"by": "matched_regret", "target": pto.Instances([[1.0]])},
            "needs.*labels",
        ),
    ],
)
def test_bad_input_is_refused(sources, options, message):
    with pytest.raises(pto.InputError, match=message):
        rank(sources, **options)
