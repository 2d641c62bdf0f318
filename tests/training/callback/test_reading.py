"""Every kind of batch and of target gives the figures of the same rows as arrays."""

import itertools
from collections import namedtuple
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from pyepo.data.dataset import optDataset
from pyepo.model.opt import optModel
from torch.utils.data import (
    BatchSampler,
    DataLoader,
    IterableDataset,
    RandomSampler,
    SequentialSampler,
    SubsetRandomSampler,
    TensorDataset,
    default_collate,
)

import ptotransfer as pto
from support import project
from support.project import SOURCE, TARGET, distance, fit, loader, watching

Pair = namedtuple("Pair", ["y", "x"])


class Stream(IterableDataset):
    """Repeats its rows for ever."""

    def __init__(self, tensors):
        self.tensors = tensors

    def __iter__(self):
        return itertools.cycle(zip(*self.tensors, strict=True))


class Cheapest(optModel):
    def _getModel(self):
        return None, list(range(5))

    def setObj(self, costs):
        self.costs = np.asarray(costs)

    def solve(self):
        return np.eye(5)[self.costs.argmin()], self.costs.min()


class Idle(project.Model):
    def training_step(self, batch, index):
        return None


def measured(callback, **options):
    fit(callback, **options)
    return callback.results[0]["distance"]


@pytest.mark.parametrize(
    ("pack", "unpack"),
    [
        (lambda x, y: (y, ["id"] * len(x), x), (2, 0)),
        (lambda x, y: {"x": x, "y": y}, ("x", "y")),
        (lambda x, y: Pair(y, x), ("x", "y")),
        (lambda x, y: Pair(y, x), (1, 0)),
        (lambda x, y: SimpleNamespace(x=x.numpy(), y=y.numpy()), ("x", "y")),
        (lambda x, y: {"both": {"x": x, "y": y}}, lambda b: (b["both"]["x"], b["both"]["y"])),
    ],
)
def test_batches_of_any_shape_with_the_training_loaders_collate_fn(pack, unpack):
    train = loader(collate_fn=lambda rows: pack(*default_collate(rows)))
    callback = watching(TensorDataset(*TARGET), unpack=unpack)
    assert measured(callback, model=Idle(), train=train) == pytest.approx(distance())


def test_pyepo_rows():
    source, target = (optDataset(Cheapest(), x.numpy(), y.numpy()) for x, y in (SOURCE, TARGET))
    assert measured(watching(target), train=DataLoader(source, 8)) == pytest.approx(distance())


@pytest.mark.parametrize(
    "target",
    [
        project.Data(shift=1.0),
        project.OldData(shift=1.0),
        loader(TARGET, shuffle=True, drop_last=True),
        TensorDataset(*TARGET),
        Stream(TARGET),
        DataLoader(Stream(TARGET), batch_size=5),
        DataLoader(TensorDataset(*TARGET), None, sampler=BatchSampler(range(24), 5, False)),
        pto.Instances(*(each.double().numpy() for each in TARGET)),
        {"class_path": "support.project.Data", "init_args": {"shift": 1.0}},
    ],
    ids=lambda target: type(target).__name__,
)
def test_targets_of_any_kind(target):
    source = [each[:24] for each in SOURCE]
    callback = watching(target, max_instances=24)
    assert measured(callback, train=loader(source)) == pytest.approx(distance(source))


def test_a_target_gives_its_validation_split_and_a_source_its_training_split():
    source, target = project.Data(), project.Data(shift=1.0)
    callback = watching(target, source=source)
    assert measured(callback, train=loader(TARGET)) == pytest.approx(distance())
    assert set(target.calls) == {"prepare_data", "setup validate", "setup fit", "val_dataloader"}
    assert set(source.calls) == {"prepare_data", "setup fit", "train_dataloader"}


def test_a_data_module_that_is_set_up_keeps_its_splits():
    data = project.Data()
    callback = watching(data)
    project.trainer(callback).fit(project.Model(), data)
    assert data.calls.count("setup fit") == data.calls.count("prepare_data") == 1
    assert callback.results[0]["distance"] == pytest.approx(distance(target=data.val_rows))


@pytest.mark.parametrize(
    "options",
    [
        {"batch_size": 8, "sampler": SubsetRandomSampler(range(40, 64))},
        {"batch_sampler": [list(range(52, 64)), list(range(40, 52))]},
    ],
)
def test_rows_that_a_sampler_holds_back_are_not_read(options):
    everything = TensorDataset(*map(torch.cat, zip(SOURCE, TARGET, strict=True)))
    callback = watching(DataLoader(everything, **options))
    train = DataLoader(everything, 8, sampler=SubsetRandomSampler(range(40)))
    assert measured(callback, train=train) == pytest.approx(distance())
    assert callback._measurements["north"].target.rows == list(range(40, 64))


@pytest.mark.parametrize("sampler", [SequentialSampler, RandomSampler])
def test_a_sampler_of_the_first_rows_holds_back_the_rest(sampler):
    everything = [torch.cat(both) for both in zip(TARGET, SOURCE, strict=True)]
    callback = watching(loader(everything, sampler=sampler(range(24))))
    assert measured(callback) == pytest.approx(distance())


def test_large_datasets_give_the_same_seeded_sample_as_instances_do():
    callback = watching(loader(TARGET), max_instances=12, seed=3)
    source, target = (pto.Instances(*side).sample(12, seed=3) for side in (SOURCE, TARGET))
    expected = pto.dataset_distance(source, target, project.PROBLEM).value
    assert measured(callback) == pytest.approx(expected)
    assert torch.equal(TARGET[0][callback._measurements["north"].target.rows], target.features)


class Normalizing(project.Model):
    def on_after_batch_transfer(self, batch, dataloader_idx):
        return batch[0].tanh() + self.trainer.training * torch.rand_like(batch[0]), batch[1]


def test_transfer_hooks_apply_as_in_validation():
    found = measured(watching(loader(TARGET)), model=Normalizing())
    assert found == pytest.approx(distance(embed=torch.tanh))


def test_transfer_hooks_apply_to_our_data_modules_whose_masses_still_count():
    source, target = (pto.Instances(*s, masses=torch.arange(len(s[0]))) for s in (SOURCE, TARGET))
    data = pto.InstancesDataModule(source, val=target)
    callback = watching(data)
    project.trainer(callback).fit(Normalizing(), data)
    expected = pto.dataset_distance(source, target, project.PROBLEM, embed=torch.tanh).value
    assert callback.results[0]["distance"] == pytest.approx(expected)


def test_labels_under_another_key_do_not_go_missing_in_silence():
    def keyed(key, tensors):
        return DataLoader([{"x": x, key: y} for x, y in zip(*tensors, strict=True)], 8)

    callback = watching(keyed("demand", TARGET), unpack=("x", "y"))
    with pytest.warns(UserWarning, match="finds no labels in 'north'"):
        fit(callback, model=Idle(), train=keyed("y", SOURCE))
