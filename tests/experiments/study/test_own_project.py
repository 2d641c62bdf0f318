"""A study of modules that were written for a plain Lightning project."""

import pytest
import torch

import ptotransfer as pto
from ptotransfer.experiments.study.config import StudyConfig
from ptotransfer.experiments.study.domains import load_target
from ptotransfer.experiments.study.plan import _jobs, run_study
from ptotransfer.jobs.store import Store
from support.own_classes import Routes
from support.studies import TINY, Plain


class Scaling:
    def on_before_batch_transfer(self, batch, index):
        return batch[0] + 1, batch[1]

    def on_after_batch_transfer(self, batch, index):
        return batch[0] * (0 if self.trainer.training else 2), batch[1] / 4


class ScaledRoutes(Scaling, Routes): ...


class ScaledItems(Scaling, pto.TopKDataModule): ...


class ScaledModel(Scaling, Plain): ...


class InPlace(Plain):
    def forward(self, features):
        return super().forward(features.mul_(0.5))


class Diverged(Plain):
    def forward(self, features):
        return super().forward(features) * torch.nan


class Talkative(Plain):
    def forward(self, features):
        return super().forward(features) if self.training else {"mean": features}


def config(**changes):
    return StudyConfig.from_dict(TINY | changes)


def first_job(model, **changes):
    return next(_jobs(config(model=f"{__name__}.{model.__name__}", **changes), 0))


@pytest.mark.parametrize("scaled", [ScaledRoutes, ScaledItems])
def test_rows_pass_through_the_data_modules_hooks_as_in_validation(scaled):
    hooked, plain = (
        load_target(config(target={"class_path": f"{cls.__module__}.{cls.__name__}"}), 0)
        for cls in (scaled, scaled.__bases__[1])
    )
    for split in ("train", "val", "test"):
        ours, theirs = getattr(hooked, split), getattr(plain, split)
        assert torch.equal(ours.features, (theirs.features + 1) * 2)
        assert torch.equal(ours.labels, theirs.labels / 4)


def test_a_model_is_never_tested_without_the_hooks_that_it_trained_with(tmp_path):
    with pytest.raises(pto.InputError, match="Move that work into forward"):
        run_study(config(model=f"{__name__}.ScaledModel"), Store(tmp_path))


def test_a_model_that_works_in_place_leaves_the_rows_of_later_jobs_alone():
    job = first_job(InPlace)
    before = job.settings["target"]["test"]["features"].copy()
    job.run()
    assert (job.settings["target"]["test"]["features"] == before).all()


@pytest.mark.parametrize("precision", ["64-true", "bf16-true"])
def test_a_model_is_tested_at_the_precision_of_its_weights(precision):
    job = first_job(Plain, training={"epochs": 1, "trainer": {"precision": precision}})
    assert job.run()["zero_shot"] >= 0


@pytest.mark.parametrize(
    ("model", "message"), [(Diverged, "training has diverged"), (Talkative, "gives a dict")]
)
def test_unusable_predictions_are_blamed_on_the_model(model, message):
    with pytest.raises(pto.InputError, match=message):
        first_job(model).run()
