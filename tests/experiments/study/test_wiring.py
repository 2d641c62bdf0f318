"""Each training and each figure gets the rows, the settings and the side that its name says."""

import numpy as np
import pytest
import torch

import ptotransfer as pto
from ptotransfer.experiments.study.config import StudyConfig
from ptotransfer.experiments.study.domains import load_source, load_target
from ptotransfer.experiments.study.plan import FIXED_WEIGHTS, _jobs, run_study
from ptotransfer.experiments.study.run import collect_result
from ptotransfer.experiments.study.training import _regret
from ptotransfer.jobs.store import Store
from ptotransfer.reporting.study.gallery import draw_all
from ptotransfer.reporting.study.shifts import draw_disparities
from support.studies import TINY, Plain


def config(**changes):
    return StudyConfig.from_dict(TINY | changes)


def trainings(config, seed=0):
    return [job for job in _jobs(config, seed) if job.kind == "train"]


def test_each_training_has_its_own_stage():
    stages = {"target_training": 2, "fine_tuning": 3, "pooling": 4}
    jobs = trainings(config(**{name: {"epochs": count} for name, count in stages.items()}))
    assert [job.settings["training"]["epochs"] for job in jobs] == [2, 1, 1, 1, 4]
    assert jobs[0].settings["fine_tuning"] is None
    assert {job.settings["fine_tuning"]["epochs"] for job in jobs[1:]} == {3}


def test_each_seed_starts_from_other_weights():
    assert len({trainings(config(), seed)[0].settings["seed"] for seed in range(3)}) == 3


def test_fine_tuning_starts_from_the_sources_model():
    hardly = {"epochs": 1, "model": {"learning_rate": 1e-12}}
    line = config(
        problem={
            "class_path": "ptotransfer.Newsvendor",
            "init_args": {"underage": 4, "overage": 1},
        },
        model={
            "class_path": "ptotransfer.NewsvendorModule",
            "init_args": {"features": 3, "products": 3},
        },
        data="support.own_classes.Routes",
        target=None,
        sources=3,
        fine_tuning=hardly,
    )
    result = trainings(line)[1].run()
    assert result["fine_tuned"] == pytest.approx(result["zero_shot"])


def test_regret_is_weighted_by_masses():
    module = Plain()
    torch.nn.init.ones_(module.line.weight)
    rows = pto.Instances([[[0.0], [1.0]]] * 2, [[8.0, 0.0], [0.0, 1.0]], masses=[1.0, 3.0])
    assert _regret(module, pto.TopK(), rows) == pytest.approx(2)


def test_the_examples_bars_are_what_their_titles_say(tmp_path):
    study = run_study(config(examples=["=1+1", "near"]), Store(tmp_path))
    example = next(each for each in draw_all(collect_result(study)) if each.name == "1-example")
    bars = {
        axes.get_title("left"): [bar.get_height() for bar in axes.patches]
        for axes in example.drawn.axes
    }
    sources = {
        name: load_source(study.config, 0, name, load_target(study.config, 0)).train
        for name in study.config.examples
    }
    target = load_target(study.config, 0).train
    plain, aware = pto.weight_sweep(sources, target, pto.TopK(), list(FIXED_WEIGHTS.values())).T
    regrets = [study.result(0, "TopK", "training on", name)["zero_shot"] for name in sources]
    assert bars["Distance\nwithout decisions"] == pytest.approx(plain)
    assert bars["Distance\nwith decisions"] == pytest.approx(aware)
    assert bars["Mean regret\nin the target"] == pytest.approx(regrets)


def test_disparities_are_scored_under_the_targets_labels():
    source, target = (pto.Instances([[0.0]], [labels]) for labels in ([3.0, 0.0], [0.0, 4.0]))
    (axes,) = draw_disparities(pto.TopK(), {"source": source}, target).axes
    np.testing.assert_allclose(axes.collections[0].get_offsets(), [[5, 4]])
