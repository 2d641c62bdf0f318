"""Every kind of data source gives the same instances, with no trainer."""

import itertools

import numpy as np
import pandas as pd
import pytest
import torch
from torch.utils.data import DataLoader, IterableDataset, TensorDataset, random_split

import ptotransfer as pto
from ptotransfer.training import sources
from ptotransfer.training.sources import SourceReader, has_split, read_source
from support import project
from support.project import SOURCE, loader

X, Y = SOURCE


class Drawn(project.Data):
    """Draws its splits from the global generator, and augments while it trains."""

    def setup(self, stage):
        self.parts = random_split(TensorDataset(X, Y), [30, 10])

    def train_dataloader(self):
        return DataLoader(self.parts[0], 8, shuffle=True)

    def val_dataloader(self):
        return DataLoader(self.parts[1], 8)

    def on_after_batch_transfer(self, batch, index):
        return 2 * batch[0] + self.trainer.training, batch[1]


@pytest.mark.parametrize(
    "data",
    [
        pto.Instances(X, Y),
        (X.numpy(), Y.numpy()),
        (pd.DataFrame(X.numpy()), pd.DataFrame(Y.numpy())),
        {"features": X, "labels": Y},
        TensorDataset(X, Y),
        loader(shuffle=True, batch_size=7, drop_last=True),
        project.Data(),
        project.OldData(),
        pto.InstancesDataModule(pto.Instances(X, Y)),
        {"class_path": "support.project.Data"},
    ],
    ids=lambda data: type(data).__name__,
)
def test_any_kind_of_source(data):
    state = torch.get_rng_state()
    read = read_source(data)
    assert torch.equal(read.features, X)
    assert torch.equal(read.labels, Y)
    assert torch.equal(torch.get_rng_state(), state)


def test_a_file_and_our_data_modules_keep_what_no_batch_carries(tmp_path):
    extra = {"decisions": project.PROBLEM.solve(Y), "masses": torch.arange(40.0)}
    np.savez(tmp_path / "rows.npz", features=X, labels=Y, **extra)
    whole = pto.Instances(X, Y, **extra, context={"k": torch.ones(40)})
    for read in read_source(tmp_path / "rows.npz"), read_source(pto.InstancesDataModule(whole)):
        assert all(torch.equal(getattr(read, name), extra[name]) for name in extra)
    assert read.context["k"].tolist() == [1] * 40


def test_splits_that_are_drawn_do_not_overlap_and_are_not_augmented():
    data = Drawn()
    both = torch.cat([read_source(data, split).features for split in ("train", "val")])
    assert torch.equal(both[:, 0].sort().values, 2 * X[:, 0].sort().values)
    assert has_split(data, "val")
    assert not has_split(loader(), "val")


def test_rows_of_a_random_split_are_numbered_as_in_the_whole_dataset():
    part, _ = random_split(random_split(TensorDataset(X, Y), [30, 10])[0], [20, 10])
    sample = SourceReader(limit=8).read(part, "val")
    assert torch.equal(X[sample.rows], sample.instances.features)


@pytest.mark.parametrize(
    "unpack",
    [("x", "y", "k"), ("x", "y", ["k"]), lambda batch: (batch["x"], batch["y"], {"k": batch["k"]})],
)
def test_context_in_a_batch(unpack):
    rows = [{"x": x, "y": y, "k": k} for k, (x, y) in enumerate(zip(X, Y, strict=True))]
    assert read_source(DataLoader(rows, 16), unpack=unpack).context["k"].tolist() == [*range(40)]


def test_a_stream_that_never_ends_is_refused(monkeypatch):
    class Endless(IterableDataset):
        def __iter__(self):
            return itertools.repeat((X[0], Y[0]))

    monkeypatch.setattr(sources, "MOST_STREAM_ROWS", 100)
    with pytest.raises(pto.InputError, match="does not end within 100 rows"):
        read_source(Endless())


@pytest.mark.parametrize("labelled", [True, False])
def test_a_dict_that_ends_a_batch_gives_the_entries_that_the_problem_reads(labelled):
    notes = [{"underage": float(k), "id": str(k)} for k in range(40)]
    rows = list(zip(*([X, Y] if labelled else [X]), notes, strict=True))
    read = read_source(DataLoader(rows, 16), problem=pto.Newsvendor(4, 1))
    assert {name: c.tolist() for name, c in read.context.items()} == {"underage": [*range(40)]}
    assert (read.labels is not None) == labelled


def test_the_users_own_loader_serves_the_rows_that_are_read():
    found, owner = sources.source_loader(Drawn(), "val")
    assert torch.equal(2 * X[found.dataset.indices], read_source(Drawn(), "val").features)
    assert isinstance(owner, Drawn)
    assert sources.source_loader((X, Y)) is None
