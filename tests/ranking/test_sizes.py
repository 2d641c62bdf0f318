import numpy as np
import pytest

import ptotransfer as pto
from ptotransfer.distance.ground import GroundCost
from ptotransfer.ranking.sizes import subsamples
from support.ranking import NEWSVENDOR, store

TARGET = store(40, 0, idle=3)


def lines(sources, **options):
    ranking = pto.rank_sources(sources, TARGET, NEWSVENDOR, by="distance", bootstrap=0, **options)
    return {line.source: line for line in ranking.ranking}, ranking


@pytest.mark.parametrize("large", [1, 3])
def test_small_sources_of_the_same_distribution_are_not_held_back(large):
    gaps = []
    for seed in range(1, 7):
        sources = {f"large {i}": store(200, 100 * seed + i, idle=3) for i in range(large)}
        found, _ = lines(sources | {"small": store(20, seed, idle=3)})
        small = found.pop("small")
        score, distance = np.mean([(each.score, each.distance) for each in found.values()], axis=0)
        gaps.append((small.score - score, small.distance - distance))
    corrected, plain = np.mean(gaps, axis=0)
    assert plain > 0.08
    assert abs(corrected) < plain / 3


def test_one_tiny_source_changes_no_other_score():
    sources = {name: store(rows, rows, idle=3) for name, rows in (("a", 80), ("b", 80), ("c", 150))}
    without, _ = lines(sources)
    found, ranking = lines(sources | {"tiny": store(2, 9, idle=3)})
    assert all(found[name].score == without[name].score for name in sources)
    assert ranking.ranking[-1].source == "tiny"
    assert "subsamples of 80 rows" in ranking.notes[0]
    assert "'tiny'" in ranking.notes[1]


def test_the_correction_takes_at_most_half_of_a_score():
    def week(rows, level):  # a few rows of it miss most days, and serve those badly
        days = np.arange(rows) % 28
        return pto.Instances(np.eye(28)[days], (10.0 * days + level)[:, None])

    target, small = week(28, 0), week(28, 0).take(slice(0, 28, 2))
    sources = {"a": week(56, 1), "b": week(56, 2), "small": small}
    scores = [
        pto.rank_sources(
            sources, target, NEWSVENDOR, by="distance", bootstrap=0, equal_sizes=equal
        ).scores.values[2]
        for equal in (False, True)
    ]
    assert scores[1] == pytest.approx(scores[0] / 2)


def test_the_correction_can_be_turned_off():
    found, ranking = lines(
        {"a": store(20, 1, idle=3), "b": store(90, 2, idle=3)}, equal_sizes=False
    )
    assert all(line.score == pytest.approx(line.distance) for line in found.values())
    assert not ranking.notes


def test_subsamples_use_every_row_that_has_mass_and_no_other():
    rows = np.arange(12.0)
    side = GroundCost(None).prepare(pto.Instances(rows, masses=rows >= 2), "source")
    parts = [part.features.tolist() for part in subsamples(side, 4, seed=0)]
    assert [len(set(part)) for part in parts] == [4, 4, 4]
    assert set().union(*parts) == set(range(2, 12))
