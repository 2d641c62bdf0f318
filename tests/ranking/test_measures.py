"""A user's own measure, MMD, and sources of another size."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import ptotransfer as pto
from ptotransfer.ranking.rules import rule_path
from ptotransfer.ranking.scores import SourceScorer, score_sources
from support.ranking import NEWSVENDOR, store, stores

TARGET = store(24, 0)
PACKS = pto.Newsvendor(underage=4, overage=1, pack=12)


def mean_gap(source, target, problem):
    """The gap between mean labels."""
    return abs(source.labels.mean() - target.labels.mean())


def rank(sources, target=TARGET, problem=NEWSVENDOR, **options):
    return pto.rank_sources(sources, target, problem, **options)


@pytest.mark.parametrize("by", [mean_gap, f"{__name__}.mean_gap"])
def test_a_function_that_gives_one_number_orders_with_no_intervals(by):
    sources = {"high": store(60, 1, level=30), "low": store(60, 2, level=12)}
    ranking = rank(sources, by=by)
    assert (ranking.by, ranking.description) == (rule_path(mean_gap), mean_gap.__doc__)
    assert ranking.scores.to_dict() == pytest.approx(
        {name: float(mean_gap(sources[name], TARGET, None)) for name in sources}
    )
    assert (ranking.best, ranking.ranking[0].low) == ("low", None)
    assert "one for each target row" in ranking.notes[0]


def test_a_function_that_scores_each_row_gets_intervals_and_may_be_negative():
    line = rank(stores(), by=lambda source, target, problem: -target.labels).ranking[0]
    assert line.score == pytest.approx(-TARGET.labels.mean())
    assert line.low < line.score < line.high < 0


def test_our_own_distance_serves_as_a_function():
    given, named = (rank(stores(), by=by).scores for by in (pto.dataset_distance, "distance"))
    np.testing.assert_allclose(given.values, named.values)


@pytest.mark.parametrize(
    ("by", "message"),
    [
        (lambda source, target: 0, r"function of \(source, target, problem\)"),
        (lambda *given: None, "returned None"),
        (lambda *given: np.ones(3), r"shape \(3,\).*24 rows"),
        (lambda *given: float("nan"), "Source 'far': The function in by .* not finite"),
        (lambda *given: "near", "real numbers"),
        ("no_such_module.gap", "Cannot import"),
        ("numpy.pi", "cannot rank sources"),
        (3, "Unknown ranking rule"),
    ],
)
def test_a_function_that_cannot_rank_is_refused(by, message):
    with pytest.raises(pto.InputError, match=message):
        rank(stores(), by=by)


def test_only_a_function_that_can_be_imported_goes_to_a_job():
    with pytest.raises(pto.InputError, match="top level of a module"):
        rule_path(lambda source, target, problem: 0)


def test_mmd_follows_its_definition():
    def columns(data):
        pairs = ((data.features, TARGET.features), (data.labels, TARGET.labels))
        return np.hstack([own.numpy() / cdist(theirs, theirs).mean() for own, theirs in pairs])

    def kernel(first, second):
        return np.exp(-cdist(columns(first), columns(second), "sqeuclidean") / 2).mean()

    sources = stores()
    expected = {
        name: kernel(s, s) + kernel(TARGET, TARGET) - 2 * kernel(s, TARGET)
        for name, s in sources.items()
    }
    assert rank(sources, by="mmd").scores.to_dict() == pytest.approx(expected)
    assert rank({"itself": TARGET}, problem=None, by="mmd", weights=(1, 1, 0)).ranking[
        0
    ].score == pytest.approx(0, abs=1e-12)


@pytest.mark.parametrize("by", ["auto", "distance", "transported_regret"])
def test_packs_keep_their_size_when_labels_are_scaled(by):
    target = store(24, 0, level=50, slope=15)
    sources = {
        "alike": store(60, 1, level=500, slope=150),
        "opposite": store(60, 2, level=5, slope=-1.5),
    }
    by_hand = {
        name: replace(s, labels=s.labels * target.labels.mean() / s.labels.mean())
        for name, s in sources.items()
    }
    scaled = rank(sources, target, PACKS, by=by, scale_labels=True).to_frame()
    expected = rank(by_hand, target, PACKS, by=by).to_frame()
    np.testing.assert_allclose(scaled[["score", "distance"]], expected[["score", "distance"]])
    assert list(scaled.source) == ["alike", "opposite"]
    assert 0 < 2 * scaled.score[0] < scaled.score[1]


@pytest.mark.parametrize("problem", [NEWSVENDOR, PACKS])
def test_a_kept_scorer_agrees_with_ranking_each_part_afresh(problem):
    sources = {"a": store(60, 1, level=500, slope=150), "b": store(60, 2, level=5, slope=-1.5)}
    levels = {name: float(source.labels.mean()) for name, source in sources.items()}
    target, parts = store(24, 0, level=50, slope=15), [np.arange(16), np.arange(8, 24)]
    levelled = [(rows, float(target.labels[rows].mean())) for rows in parts]
    found = SourceScorer(sources, problem, levels=levels).score_parts(target, levelled)
    for rows, scores in zip(parts, found, strict=True):
        afresh = score_sources(sources, target.take(rows), problem, scale_labels=True)
        np.testing.assert_allclose(scores.rows, afresh.rows, rtol=1e-6, atol=1e-9)


def test_parts_share_their_decisions_where_the_level_cannot_change_them():
    def gains(rows, seed, size):
        x = np.random.default_rng(seed).normal(size=(rows, 2))
        return pto.Instances(x, size * np.exp(x @ [[1, -1, 0], [0, 1, -1]]))

    problem, sources, target = pto.TopK(k=1), {"a": gains(40, 1, 50)}, gains(12, 0, 1)
    scorer = SourceScorer(sources, problem, levels={"a": 50})
    parts = scorer.score_parts(target, [(np.arange(8), 1.0), (np.arange(4, 12), 3.0)])
    whole = score_sources(sources, target, problem).rows
    np.testing.assert_allclose(np.hstack([parts[0].rows[:, :4], parts[1].rows]), whole)
