import numpy as np
import pytest
import torch

import ptotransfer as pto
from ptotransfer.datasets.topk import generate_topk
from ptotransfer.datasets.warcraft.generator import generate_maps
from ptotransfer.datasets.warcraft.terrain import terrain_costs
from ptotransfer.distance.items import ItemLayout, item_layout
from ptotransfer.ranking.scores import score_sources
from support.ranking import NEWSVENDOR


@pytest.mark.parametrize(
    ("features", "labels", "layout"),
    [
        ((7, 3), (7,), ItemLayout((7,))),
        ((7, 3), (7, 1), ItemLayout((7,))),
        ((4, 4, 3), (4, 4), ItemLayout((4, 4))),
        ((32, 16, 3), (4, 2), ItemLayout((4, 2), 3)),
        ((3, 32, 16), (4, 2), ItemLayout((4, 2), 1)),
        ((3, 24, 24), (3, 3), ItemLayout((3, 3), 1)),
        ((32, 16), (4, 2), ItemLayout((4, 2), 3)),
        ((5,), (5,), ItemLayout((5,))),
        ((13,), (1,), None),
        ((1, 13), (1,), None),
        ((13,), (), None),
        ((30, 16, 3), (4, 2), None),
        ((8, 3), (7,), None),
    ],
)
def test_the_layout_follows_from_shapes(features, labels, layout):
    assert item_layout(features, labels) == layout


def test_a_tile_is_described_by_its_own_pixels_wherever_the_channels_are():
    images = torch.randint(256, (2, 8, 12, 3), generator=torch.Generator().manual_seed(0))
    described = ItemLayout((2, 3), 3).describe(images)
    tile = images[1, 4:, 4:8].numpy()  # the second image's row 1, column 1
    expected = [tile.mean(axis=(0, 1)), tile.std(axis=(0, 1)), tile[1:3, 1:3].mean(axis=(0, 1))]
    np.testing.assert_allclose(described[6 + 4], np.concatenate(expected))
    assert torch.equal(ItemLayout((2, 3), 1).describe(images.movedim(3, 1)), described)


def test_on_textured_maps_it_tracks_the_regret_of_each_sources_true_costs():
    problem, tables = pto.ShortestPath(), [terrain_costs(shift_seed=i) for i in range(5)]
    images, terrain = generate_maps(60, grid_size=6, seed=100)
    true = terrain_costs()[terrain[:20]]
    sources = {
        str(i): pto.Instances(images[20:], table[terrain[20:]]) for i, table in enumerate(tables)
    }
    scores = score_sources(sources, pto.Instances(images[:20], true), problem)
    regrets = [problem.regret(table[terrain[:20]], true).mean() for table in tables]
    assert scores.by == "item_regret"
    assert np.corrcoef(scores.values, regrets)[0, 1] > 0.95
    np.testing.assert_allclose(scores.values, regrets, atol=0.25 * max(regrets))


def test_on_top_k_it_is_the_regret_of_each_sources_true_utility():
    def draw(gamma, seed):
        return pto.Instances(*generate_topk(40, gamma=gamma, items=20, seed=seed))

    problem, target, gammas = pto.TopK(k=3), draw(0.65, 100), (0.0, 0.65, 1.3)
    scores = score_sources({str(gamma): draw(gamma, 101) for gamma in gammas}, target, problem)
    regrets = [problem.regret(draw(gamma, 100).labels, target.labels).mean() for gamma in gammas]
    np.testing.assert_allclose(scores.values, regrets, rtol=0.05, atol=0.02)


def test_each_product_gets_its_own_critical_quantile():
    demand = np.random.default_rng(0).uniform(0, 1, (32, 2)) + np.array([10, 500])
    features = np.tile(np.eye(2), (32, 1, 1))
    target = pto.Instances(features[:1], [[20.0, 400.0]])
    scores = score_sources({"a": pto.Instances(features, demand)}, target, NEWSVENDOR)
    first, second = np.quantile(demand, 0.8, axis=0)
    assert scores.by == "item_regret"
    assert scores.values == pytest.approx([4 * (20 - first) + second - 400], abs=0.2)


def test_one_feature_an_item_is_taken_for_items_only_when_asked():
    features, labels = generate_topk(8, items=6)
    flat, stacked = pto.Instances(features[..., 0], labels), pto.Instances(features, labels)
    unasked = pto.rank_sources({"a": flat}, flat, pto.TopK(), bootstrap=0)
    assert unasked.by == "matched_regret"
    assert "rank by item_regret" in unasked.notes[0]
    asked = score_sources({"a": flat.take(slice(2))}, flat, pto.TopK(), by="item_regret")
    inferred = score_sources({"a": stacked.take(slice(2))}, stacked, pto.TopK())
    np.testing.assert_array_equal(asked.rows, inferred.rows)


def test_the_default_keeps_rows_whole_where_items_cannot_be_matched():
    rng = np.random.default_rng(0)
    labels = rng.dirichlet(np.ones(5), 9)
    own = pto.Instances(rng.normal(size=(9, 5, 2)), labels)
    shared = pto.Instances(own.features[:, :1].expand(-1, 5, -1), labels)

    def rule(data, problem, **options):
        return pto.rank_sources({"a": data}, data, problem, bootstrap=0, **options).by

    assert rule(own, pto.TopK()) == "item_regret"
    assert rule(shared, pto.TopK()) == "matched_regret"
    assert rule(own, pto.Inventory()) == "matched_regret"
    with pytest.raises(pto.InputError, match="belong together"):
        rule(own, pto.Inventory(), by="item_regret")


def test_an_item_has_the_mass_of_its_instance():
    source = pto.Instances(np.zeros((2, 2, 1)), [[1, 1], [9, 9]], masses=[9, 1])
    target = pto.Instances(np.zeros((1, 2, 1)), [[2, 2]])
    assert score_sources({"a": source}, target, NEWSVENDOR, by="item_regret").values == [8]
