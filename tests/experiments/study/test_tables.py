"""The tables, from made-up job results whose statistics SciPy can check."""

from itertools import pairwise

import numpy as np
import pytest
from scipy import stats

from ptotransfer.distance.terms import weight_grid
from ptotransfer.experiments.study.config import StudyConfig
from ptotransfer.experiments.study.plan import Study
from ptotransfer.experiments.study.tables import make_tables
from ptotransfer.jobs.runner import JobResults
from ptotransfer.reporting.study.figures import draw_scatters, scatter
from ptotransfer.reporting.study.tables import where
from ptotransfer.reporting.study.words import verdict
from ptotransfer.reporting.style import BLUE, figure
from ptotransfer.statistics import correlation, interval, judge
from support.studies import TINY

GRID = weight_grid()
SEEDS, NAMES = [4, 7, 9], [f"source {number}" for number in range(1, 9)]
RNG = np.random.default_rng(0)
REGRETS, TUNED, SCORES, VALIDATION = RNG.uniform(1, 5, (4, len(SEEDS), len(NAMES)))
DISTANCES = RNG.uniform(0, 3, (len(SEEDS), len(NAMES), len(GRID))) + REGRETS[..., None] / 2
FEW = RNG.uniform(0, 3, (len(SEEDS), len(NAMES), 3))  # two distances and a score, on 4 target rows
TARGET_REGRETS = [2.0, 0.0, 0.5]
FITS = np.array(
    [
        [stats.linregress(d, r).rvalue ** 2 for d in by_seed.T]
        for by_seed, r in zip(DISTANCES, REGRETS, strict=True)
    ]
)


def made_up(without=(), distances=DISTANCES):
    changes = {"sources": 8, "seeds": SEEDS, "fine_tuning": {}, "pooling": {}, "target_rows": [4]}
    config = StudyConfig.from_dict(TINY | changes | {"published": {"tuned": 0.84}})
    results = {}
    for i, seed in enumerate(SEEDS):
        found = {
            "training on the target": {"zero_shot": TARGET_REGRETS[i]},
            "training on all sources": {"zero_shot": 3.0 + i, "fine_tuned": 1.0 + i},
            "distances at target size 4": dict(zip(NAMES, FEW[i, :, :2], strict=True)),
            "scores at target size 4": {"scores": dict(zip(NAMES, FEW[i, :, 2], strict=True))},
            "scores by 'auto'": {
                "by": "x",
                "scores": dict(zip(NAMES[::-1], SCORES[i, ::-1], strict=True)),
            },
        }
        for j, name in enumerate(NAMES):
            found[f"distances from {name!r}"] = {name: distances[i, j]}
            found[f"training on {name!r}"] = {
                "zero_shot": REGRETS[i, j],
                "fine_tuned": TUNED[i, j],
                "validation": VALIDATION[i, j],
            }
        results |= {f"TopK, seed {seed}, {work}": result for work, result in found.items()}
    kept = {name: result for name, result in results.items() if name not in without}
    return Study(config, JobResults(kept), target_rows=12)


@pytest.fixture(scope="module")
def whole():
    return make_tables(made_up())


def by_seed(tables, method, outcome="zero_shot"):
    return where(tables["seeds"], method=method, outcome=outcome)


@pytest.mark.parametrize(
    ("suffix", "family"), [("", GRID[:, 2] > 0), ("_without_decisions", GRID[:, 2] == 0)]
)
def test_tuning_sees_the_outcome_and_tuning_on_other_seeds_does_not(whole, suffix, family):
    fits = FITS[:, family]
    assert list(by_seed(whole, f"tuned{suffix}").r2) == pytest.approx(fits.max(axis=1))
    picks = [np.delete(fits, i, axis=0).mean(axis=0).argmax() for i in range(len(SEEDS))]
    held_out = by_seed(whole, f"other_seeds{suffix}")
    assert list(held_out.r2) == pytest.approx(fits[range(len(SEEDS)), picks])
    assert held_out[["features", "labels", "decisions"]].to_numpy() == pytest.approx(
        GRID[family][picks]
    )


def at(weights):
    return DISTANCES[..., np.isclose(GRID, weights).all(axis=1).argmax()]


@pytest.mark.parametrize(("outcome", "regrets"), [("zero_shot", REGRETS), ("fine_tuned", TUNED)])
@pytest.mark.parametrize(
    ("method", "scores"),
    [
        ("default", at([0.5, 0.25, 0.25])),
        ("default_without_decisions", at([2 / 3, 1 / 3, 0])),
        ("rule_auto", SCORES),
        ("validation", VALIDATION),
    ],
)
def test_each_score_is_judged_against_each_outcome(whole, outcome, regrets, method, scores):
    expected = [
        (stats.pearsonr(s, r).statistic ** 2, stats.spearmanr(s, r).statistic, r[s.argmin()])
        for s, r in zip(scores, regrets, strict=True)
    ]
    found = by_seed(whole, method, outcome)[["r2", "spearman", "regret"]].to_numpy()
    assert found == pytest.approx(np.array(expected))


@pytest.mark.parametrize(("outcome", "regrets"), [("zero_shot", REGRETS), ("fine_tuned", TUNED)])
def test_each_outcome_has_its_own_tuning_curves_and_panels(whole, outcome, regrets):
    def r2(scores):
        return stats.pearsonr(scores, regrets, axis=1).statistic ** 2

    fits = np.array([r2(DISTANCES[..., at]) for at in range(len(GRID))])
    tuned = [fits[family].max(axis=0) for family in (GRID[:, 2] == 0, GRID[:, 2] > 0)]
    assert list(by_seed(whole, "tuned", outcome).r2) == pytest.approx(tuned[1])

    methods = ["default_without_decisions", "default", "rule_auto"]
    scores = [at([2 / 3, 1 / 3, 0]), at([0.5, 0.25, 0.25]), SCORES]
    for column, method in enumerate(methods):
        for rows, seen in ((4, FEW[..., column]), (12, scores[column])):
            curve = where(whole["target_rows"], outcome=outcome, method=method, rows=rows)
            assert list(curve.r2) == pytest.approx(r2(seen))

    panels = draw_scatters(whole, "TopK", SEEDS[1], [outcome]).axes
    expected = [f"{each[1]:.2f}" for each in (*tuned, r2(scores[1]), r2(SCORES))]
    assert [axes.get_title("left").split()[-1] for axes in panels] == expected


def test_the_verdict_says_when_a_high_r2_is_the_wrong_way_round():
    distances = np.repeat(REGRETS[..., None], len(GRID), axis=2)
    right = made_up(distances=distances)
    wrong = made_up(distances=np.stack([distances[0], *(9 - distances[1:])]))
    right, wrong = (verdict(make_tables(s)).split("Against")[1] for s in (right, wrong))
    assert "no sign" not in right
    assert wrong.startswith(right)
    assert "on 2 of 3 seeds" in wrong


def test_close_distances_get_tick_labels_that_do_not_touch():
    with figure(3.8, 3) as drawn:
        axes = drawn.subplots()
        scatter(axes, np.linspace(0.672, 0.85, 5), np.arange(5.0) * 100, BLUE)
    drawn.draw_without_rendering()
    boxes = [label.get_window_extent() for label in axes.get_xticklabels()]
    assert min(right.x0 - left.x1 for left, right in pairwise(boxes)) > boxes[0].height


def test_the_plain_alternatives_are_beside_them(whole):
    assert list(by_seed(whole, "random").regret) == pytest.approx(REGRETS.mean(axis=1))
    assert list(by_seed(whole, "best").regret) == pytest.approx(REGRETS.min(axis=1))
    assert list(by_seed(whole, "target_alone").regret) == TARGET_REGRETS
    assert list(by_seed(whole, "pooled", "fine_tuned").regret) == [1, 2, 3]


def test_the_summary_has_students_interval_and_the_published_figure(whole):
    regrets, summary = REGRETS.mean(axis=1), whole["summary"]
    (row,) = where(summary, method="random", outcome="zero_shot").itertuples()
    expected = stats.ttest_1samp(regrets, 0).confidence_interval()
    assert (row.regret_low, row.regret, row.regret_high) == pytest.approx(
        (expected.low, regrets.mean(), expected.high)
    )
    published = summary.dropna(subset="published_r2")[["outcome", "method", "published_r2"]]
    assert published.to_numpy().tolist() == [["zero_shot", "tuned", 0.84]]
    assert list(where(whole["weightings"], outcome="zero_shot").r2) == pytest.approx(FITS.mean(0))


def test_transferability_is_undefined_where_the_target_has_no_regret(whole):
    first, second = (where(whole["runs"], seed=seed) for seed in SEEDS[:2])
    assert list(first.zero_shot_transferability) == pytest.approx((2 - REGRETS[0]) / 2)
    assert second.zero_shot_transferability.isna().all()
    assert list(second.zero_shot_regret) == list(REGRETS[1])


def test_a_failed_job_leaves_out_its_source_alone_and_never_reads_as_near():
    failed = ["TopK, seed 4, distances from 'source 1'", "TopK, seed 4, training on 'source 2'"]
    gaps = make_tables(made_up(failed))
    distances = at([0.5, 0.25, 0.25])
    first, second, _ = by_seed(gaps, "default").itertuples()
    assert first.r2 == pytest.approx(stats.pearsonr(distances[0, 2:], REGRETS[0, 2:])[0] ** 2)
    assert first.regret == REGRETS[0, 2:][distances[0, 2:].argmin()]
    assert second.r2 == pytest.approx(stats.pearsonr(distances[1], REGRETS[1])[0] ** 2)


def test_what_cannot_be_known_is_undefined():
    line = np.arange(4.0)
    assert np.isnan(correlation(line, 1 + 1e-13 * line))
    assert np.isnan(correlation(line[:2], line[:2]))
    assert np.isnan(interval(np.array([0.5, np.nan]), 0, 1)).all()
    assert interval(np.array([0.1, 0.9]), 0, 1) == (0, 1)
    assert judge(np.array([1.0, 1, 2]), np.array([3.0, 5, 0]))["regret"] == 4
