import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader

import ptotransfer as pto
from ptotransfer.specs import from_spec, to_spec
from ptotransfer.training.data.base import SPLITS, SplitDataModule

SIZES = {"train_size": 11, "val_size": 5, "test_size": 7}
GENERATED = [pto.TopKDataModule, pto.InventoryDataModule, pto.WarcraftDataModule]
SHIFTS = [
    (pto.TopKDataModule, {"gamma": 1.2}),
    (pto.TopKDataModule, {"noise": 0.5}),
    (pto.InventoryDataModule, {"theta": np.ones((2, 5)).tolist()}),
    (pto.WarcraftDataModule, {"shift_seed": 1}),
    (pto.WarcraftDataModule, {"costs": [1, 2, 3, 4, 5]}),
]


def same(a, b):
    return torch.equal(a.features, b.features) and torch.equal(a.labels, b.labels)


def row_keys(instances):
    return {row.numpy().tobytes() for row in instances.features}


def numbered(rows, masses=None):
    return pto.Instances(np.arange(rows)[:, None], -np.arange(rows)[:, None], masses=masses)


def order(loader):
    return torch.cat([batch[0] for batch in loader]).flatten().tolist()


@pytest.mark.parametrize("cls", [*GENERATED, pto.BakeryDataModule])
class TestEveryDataModule:
    def test_splits_are_disjoint_and_of_the_size_asked_for(self, cls):
        splits = [cls(**SIZES).instances(split) for split in SPLITS]
        assert [len(rows) for rows in splits] == [11, 5, 7]
        assert len(set().union(*map(row_keys, splits))) == 23

    def test_batches_are_the_rows_of_the_split(self, cls):
        data = cls(**SIZES, batch_size=3)
        loaders = [data.val_dataloader(), data.test_dataloader(), data.predict_dataloader()]
        for split, loader in zip(("val", "test", "test"), loaders, strict=True):
            columns = [torch.cat(column) for column in zip(*loader, strict=True)]
            assert same(pto.Instances(*columns), data.instances(split))

    def test_it_survives_as_plain_data(self, cls):
        data = cls(**SIZES, seed=3)
        rebuilt = from_spec(to_spec(data), SplitDataModule)
        assert same(rebuilt.instances("train"), data.instances("train"))
        assert rebuilt.description == data.description

    def test_an_empty_split_is_refused_by_name(self, cls):
        data = cls(**SIZES | {"val_size": 0})
        assert data.val_dataloader() == []
        with pytest.raises(pto.InputError, match=r"val split of .* has no rows"):
            data.instances("val")

    @pytest.mark.parametrize("bad", [{"val_size": -1}, {"batch_size": 0}, {"seed": 0.5}])
    def test_bad_settings_are_refused_at_once(self, cls, bad):
        with pytest.raises(pto.InputError, match=next(iter(bad))):
            cls(**bad)


@pytest.mark.parametrize("cls", GENERATED)
class TestGeneratedDataModules:
    def test_rows_do_not_depend_on_any_size(self, cls):
        small, large = cls(**SIZES), cls(**SIZES | {"train_size": 40})
        assert same(small.instances("val"), large.instances("val"))
        assert same(small.instances("train"), large.instances("train").take(slice(11)))

    def test_another_seed_gives_other_rows_of_the_same_domain(self, cls):
        first, second = cls(**SIZES, seed=0), cls(**SIZES, seed=1)
        assert not row_keys(first.instances("train")) & row_keys(second.instances("train"))
        assert first.description == second.description
        assert "generated" in first.description

    def test_only_the_split_asked_for_is_built(self, cls):
        data = cls(train_size=10**12, val_size=2, test_size=10**12)
        assert data.instances("val") is data.instances("val")


@pytest.mark.parametrize(("cls", "shift"), SHIFTS)
def test_a_label_shift_leaves_the_features_alone(cls, shift):
    plain, shifted = cls(**SIZES), cls(**SIZES, **shift)
    assert torch.equal(plain.instances("val").features, shifted.instances("val").features)
    assert not torch.equal(plain.instances("val").labels, shifted.instances("val").labels)
    assert plain.description != shifted.description


def test_an_unknown_split_suggests_the_nearest():
    with pytest.raises(pto.InputError, match="Did you mean 'val'"):
        pto.TopKDataModule().instances("valid")


def test_bakery_splits_follow_the_protocol():
    table = pto.bakery_table().query("store == 17 and product == 109").set_index("date")
    data = pto.BakeryDataModule(store=17, product=109, cut="2018-03-01")
    scale = table["demand"]["2017-03-02":"2018-02-28"].mean()
    windows = {
        "train": slice("2017-03-02", "2018-01-31"),
        "val": slice("2018-02-01", "2018-02-28"),
        "test": slice("2018-03-01", "2018-08-29"),
    }
    for split, window in windows.items():
        expected = table["demand"][window] / scale
        np.testing.assert_allclose(data.instances(split).labels[:, 0], expected, rtol=1e-6)


def test_a_bakery_target_is_scaled_by_the_days_it_may_see():
    labels = pto.BakeryDataModule(train_size=0).instances("val").labels
    assert labels.mean() == pytest.approx(1)


def test_a_store_that_sold_nothing_is_refused():
    with pytest.raises(pto.InputError, match="Store 5 sold none"):
        pto.BakeryDataModule(store=5, cut="2018-03-01")
    with pytest.raises(pto.InputError, match="train_size plus val_size"):
        pto.BakeryDataModule(train_size=0, val_size=0)


def test_training_order_is_fixed_by_seed_and_epoch():
    data = pto.InstancesDataModule(numbered(30), batch_size=7)
    unbroken, resumed = data.train_dataloader(), data.train_dataloader()
    first, second = order(unbroken), order(unbroken)
    resumed.sampler.set_epoch(1)
    assert sorted(first) == list(range(30))
    assert first != second == order(resumed)
    assert first != order(pto.InstancesDataModule(numbered(30), seed=1).train_dataloader())


def test_iterating_leaves_the_global_random_state_alone():
    before = torch.get_rng_state()
    order(pto.InstancesDataModule(numbered(30)).train_dataloader())
    assert torch.equal(before, torch.get_rng_state())


def test_masses_become_weights_that_average_one():
    data = pto.InstancesDataModule(numbered(3, masses=np.array([10, 20, 30])))
    ((features, labels, weight),) = data.train_dataloader()
    assert torch.equal(labels, -features)
    torch.testing.assert_close(weight, (features[:, 0] + 1) / 2)


def test_rows_without_labels_give_features_alone():
    data = pto.InstancesDataModule(numbered(4), test=pto.Instances(np.ones((2, 1))))
    assert [len(batch) for batch in data.predict_dataloader()] == [1]


def test_the_collate_function_also_takes_single_rows():
    loader = pto.InstancesDataModule(numbered(5)).train_dataloader()
    rows = [loader.dataset[row] for row in (4, 2)]
    assert order(DataLoader(rows, batch_size=2, collate_fn=loader.collate_fn)) == [4, 2]


def test_held_out_fractions_partition_the_rows():
    data = pto.InstancesDataModule(numbered(50), val=0.2, test=0.1)
    parts = [data.instances(split).features.flatten().tolist() for split in SPLITS]
    assert list(map(len, parts)) == [35, 10, 5]
    assert sorted(row for part in parts for row in part) == list(range(50))
    other = pto.InstancesDataModule(numbered(50), val=0.4, test=0.1)
    assert same(data.instances("test"), other.instances("test"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"val": 0.5, "test": 0.5}, "leaves none"),
        ({"val": 20}, "fraction of train"),
        ({"test": np.ones((2, 1))}, "test is a ndarray"),
        (
            {"val": pto.Instances(np.ones((2, 3)))},
            r"val split: A row of its features has shape \(3,\)",
        ),
    ],
)
def test_splits_that_cannot_be_made_are_refused(arguments, message):
    with pytest.raises(pto.InputError, match=message):
        pto.InstancesDataModule(numbered(10), **arguments)


def test_numpy_scalars_are_numbers():
    assert len(pto.InstancesDataModule(numbered(8), val=np.float32(0.25)).instances("val")) == 2
    moved = (pto.InventoryDataModule(feature_mean=mean) for mean in (np.float32(0.5), 0.5))
    assert same(*(data.instances("val") for data in moved))
