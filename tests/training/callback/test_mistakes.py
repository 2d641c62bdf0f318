"""A mistake in the arguments stops the run before its first step, and names the argument."""

import math

import pytest
import torch
from lightning.pytorch import LightningDataModule
from torch.utils.data import DataLoader, IterableDataset, TensorDataset

import ptotransfer as pto
from support import project
from support.project import SOURCE, TARGET, fit, loader, watching

X, Y = TARGET


class Untrainable(project.Model):
    def __init__(self):
        super().__init__()
        self.spare = torch.nn.Identity()

    def training_step(self, batch, index):
        pytest.fail("Training began.")


class Broken(project.Data):
    def setup(self, stage):
        raise FileNotFoundError("north.csv")


class OneShot(IterableDataset):
    def __init__(self):
        self.rows = (row for row in TensorDataset(*SOURCE))

    def __iter__(self):
        return self.rows


def ragged(rows):
    return torch.ones(len(rows), len(rows)), torch.ones(len(rows), 5)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"targets": {}}, "targets must name"),
        ({"targets": [loader()]}, "targets must name"),
        ({"targets": {1: loader(), "1": loader()}}, "a name of its own"),
        ({"target": [X, Y]}, r"targets\['north'\]: A list cannot be read"),
        ({"target": project.Data}, r"targets\['north'\]: Data is a class"),
        ({"target": {"class_path": "ptotransfer.TopKData"}}, "Did you mean 'TopKDataModule'"),
        ({"target": LightningDataModule()}, "north.*has no val_dataloader"),
        ({"target": Broken()}, "north.*FileNotFoundError: north.csv"),
        ({"target": loader((X[:0], Y[:0]))}, "north.*no rows"),
        ({"target": loader((X[:, :2], Y))}, "north.*features have shape"),
        ({"target": loader((X, Y[:, :4]))}, "north.*labels have shape"),
        ({"target": loader((X.index_fill(0, torch.tensor(3), math.nan), Y))}, "north.*row 3"),
        ({"target": loader(TARGET, collate_fn=ragged)}, "north.*differ from batch to batch"),
        ({"source": "train.csv"}, "source: A str cannot be read"),
        ({"source": pto.Instances(X)}, "source: It has no labels"),
        ({"problem": None}, "needs a problem"),
        ({"problem": pto.TopK}, "not a DecisionProblem"),
        ({"problem": pto.TopK(k=6)}, "source: k is 6"),
        ({"unpack": "xy"}, "unpack is 'xy'"),
        ({"unpack": ("x", "y")}, "unpack=.* finds no features in a list of 2"),
        ({"unpack": (0, 2)}, r"no labels where unpack=\(0, 2\)"),
        ({"unpack": lambda batch: batch[0]}, "unpack returned a Tensor"),
        ({"unpack": lambda batch: batch["x"]}, "unpack failed"),
        ({"unpack": lambda batch: (batch[0], {"y": batch[1]})}, "unpack gives a dict with 'y'"),
        ({"predict": 3}, "predict must be"),
        ({"predict": "forecast"}, "predict: Unknown"),
        ({"predict": "body"}, r"predict gives shape \(8,\) a row"),
        ({"predict": "head"}, "predict failed on features of shape"),
        ({"predict": lambda module, x: (module(x), x)}, "Callback: predict gives a tuple"),
        ({"predict": "training_step"}, "predict failed.*missing 1 required"),
        ({"embed": "bdy"}, "embed: Unknown .* Did you mean 'body'"),
        ({"embed": "spare"}, "embed failed.*not called"),
        ({"embed": torch.sum}, r"embed gives shape \(\)"),
        ({"weights": (0, 0, 0)}, "weights are all zero"),
        ({"solver": "sinkorn"}, "Unknown solver"),
        ({"scales": (1, 0, 1)}, "scales must be a finite number above 0"),
        ({"held_out": X}, "held_out: Give 10 or more rows, with labels"),
        ({"held_out": (X, Y[:, :4])}, "held_out: Its labels have shape"),
        ({"source": loader((X, Y * math.nan))}, "source: labels: row 0"),
        ({"max_instances": 0}, "max_instances"),
        ({"every_n_epochs": 0.5}, "every_n_epochs"),
    ],
)
def test_a_bad_argument(options, message):
    with pytest.raises(pto.InputError, match=message):
        fit(watching(**options), model=Untrainable(), num_sanity_val_steps=0)


def test_predictions_that_the_problem_cannot_use():
    chances = (SOURCE[0], SOURCE[1].softmax(dim=1))
    callback = watching(loader(chances), problem=pto.Inventory())
    with pytest.raises(pto.InputError, match="predict gives values that the problem cannot"):
        fit(callback, model=Untrainable(), train=loader(chances))


@pytest.mark.parametrize("side", ["source", "target"])
@pytest.mark.parametrize("spoilt", [math.nan, -1])
def test_a_bad_row_in_a_sample_is_named_as_its_dataset_knows_it(side, spoilt):
    sides = {name: loader((X, Y.abs())) for name in ("source", "target")}
    sides[side].dataset.tensors[1][20, 0] = spoilt
    with pytest.raises(pto.InputError, match=f"{side}.*row 20 "):
        fit(watching(**sides, problem=pto.Newsvendor(4, 1), max_instances=18), model=Untrainable())


def test_too_many_rows():
    many = pto.Instances(*project.rows(3001))
    with pytest.raises(pto.InputError, match="Lower max_instances"):
        fit(watching(many, source=many, max_instances=10**6), model=Untrainable())


def test_two_callbacks_with_one_key():
    with pytest.raises(pto.InputError, match=r"distance/north.*prefix"):
        fit(watching(), watching(), model=Untrainable())


@pytest.mark.parametrize("train", [DataLoader(OneShot(), 10), {"a": loader(), "b": loader()}])
def test_training_data_that_cannot_be_read_asks_for_a_source(train):
    with pytest.raises(pto.InputError, match=r"source: .*(Give source|Pass the loader)"):
        fit(watching(), model=Untrainable(), train=train)


def test_validate_without_training_data_asks_for_a_source():
    with pytest.raises(pto.InputError, match="Set source"):
        project.trainer(watching()).validate(project.Model(), loader())
