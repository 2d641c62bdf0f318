"""What a study trains and measures, and when it reuses a result."""

import shutil
import signal
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

import ptotransfer as pto
from ptotransfer.experiments.study.building import to_rows, with_code
from ptotransfer.experiments.study.config import StudyConfig
from ptotransfer.experiments.study.domains import load_source, load_target
from ptotransfer.experiments.study.plan import FIXED_WEIGHTS, _jobs, _jobs_per_seed, run_study
from ptotransfer.experiments.study.reading import read_study
from ptotransfer.experiments.study.tables import make_tables
from ptotransfer.experiments.study.training import train
from ptotransfer.jobs.executors import LocalExecutor
from ptotransfer.jobs.job import digest
from ptotransfer.jobs.store import Store
from support.studies import TINY

STORED = Path(__file__).parents[2] / "stored" / "study-store"


class Recording(LocalExecutor):
    def __init__(self):
        self.kinds = []

    def attempt(self, function, items):
        for job, result in super().attempt(function, items):
            self.kinds.append(job.kind)
            yield job, result


def config(**changes):
    return StudyConfig.from_dict(TINY | changes)


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    store = Store(tmp_path_factory.mktemp("store"))
    return store, run_study(config(), store)


def module_of(study, *job):
    module, weights = pto.TopKModule(), study.result(0, "TopK", *job)["weights"]
    module.load_state_dict({name: torch.tensor(each) for name, each in weights.items()})
    return module


def sources_of(config):
    return {
        name: load_source(config, 0, name, load_target(config, 0)).train for name in TINY["sources"]
    }


def test_the_tables_hold_what_the_public_functions_and_the_trained_models_give(first):
    study = first[1]
    target, problem = load_target(study.config, 0), pto.TopK()
    sources = sources_of(study.config)
    ranked = pto.rank_sources(sources, target.train, problem, bootstrap=0).to_frame()
    for run in make_tables(study)["runs"].itertuples():
        module = module_of(study, "training on", run.source)
        test, seen = (
            float(problem.regret(module(rows.features).detach(), rows.labels).mean())
            for rows in (target.test, target.train)
        )
        (row,) = ranked[ranked.source == run.source].itertuples()
        assert (run.zero_shot_regret, run.validation_regret) == pytest.approx(
            (test, seen), abs=1e-5
        )
        assert (run.distance, run.rule_auto) == pytest.approx((row.distance, row.score))
        assert (run.zero_shot_regret < 1) == (run.source == "near")


def test_fewer_target_rows_are_a_sample_of_its_training_rows(first):
    study = run_study(config(target_rows=[4]), first[0])
    sources, few = sources_of(study.config), load_target(study.config, 0).train.sample(4)
    expected = pto.weight_sweep(sources, few, pto.TopK(), list(FIXED_WEIGHTS.values()))
    distances = study.result(0, "TopK", "distances at target size", 4)
    assert np.array([distances[name] for name in sources]) == pytest.approx(expected)
    ranked = pto.rank_sources(sources, few, pto.TopK(), bootstrap=0).to_frame()
    scores = study.result(0, "TopK", "scores at target size", 4)["scores"]
    assert scores == pytest.approx(dict(zip(ranked.source, ranked.score, strict=True)))


def test_the_bound_is_on_the_sources_model_by_way_of_the_targets(first):
    study = run_study(config(bound={"k1": 3, "k2": 2}), first[0])
    sources, target = sources_of(study.config), load_target(study.config, 0).train
    reference, tables = module_of(study, "training on the target"), make_tables(study)
    assert list(tables["bounds"].regret) == pytest.approx(list(tables["runs"].validation_regret))
    for row in tables["bounds"].to_dict("records"):
        source, model = sources[row["source"]], module_of(study, "training on", row["source"])
        bound = pto.adaptation_bound(source, target, pto.TopK(), model, reference, k1=3, k2=2)
        expected = bound.terms | {"bound": bound.value}
        assert {name: row[name] for name in expected} == pytest.approx(expected)


def test_pooling_trains_on_every_source_and_not_on_the_target():
    (job,) = (job for job in _jobs(config(pooling={}), 0) if "all sources" in job.name)
    labels = np.concatenate([rows.labels for rows in sources_of(config()).values()])
    np.testing.assert_equal(job.settings["source"]["train"]["labels"], labels)


@pytest.mark.parametrize(
    ("changes", "repeated"),
    [
        ({"name": "renamed", "description": "new words"}, []),
        ({"rules": ["distance"]}, ["score"]),
        ({"max_instances": 10}, ["sweep"] * 3 + ["score"]),
        ({"training": {"epochs": 2}}, ["train"] * 4),
        ({"target": {"gamma": 0.65, "test_size": 31}}, ["train"] * 4),
        ({"sources": TINY["sources"] | {"near": {"gamma": 0.3}}}, ["train", "sweep", "score"]),
    ],
)
def test_a_change_repeats_the_jobs_that_it_touches_and_no_other(first, changes, repeated):
    executor = Recording()
    study = run_study(config(**changes), first[0], executor)
    assert executor.kinds == repeated
    assert len(study.outcome.results) == _jobs_per_seed(study.config)


@pytest.mark.parametrize("home", [False, True])
def test_editing_a_class_or_a_file_that_it_reads_changes_its_settings(tmp_path, monkeypatch, home):
    code, weights = tmp_path / "edited.py", tmp_path / "start.ckpt"
    code.write_text("class Model: ...")
    weights.write_text("1")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    arguments = {"init_from": "~/start.ckpt" if home else str(weights), "note": "~" + "a" * 5000}
    spec = {"class_path": "edited.Model", "init_args": arguments}
    seen = [with_code(spec)]
    for path in (code, weights):
        path.write_text("class Model: pass")
        seen.append(with_code(spec))
    del sys.modules["edited"]
    assert len(set(map(digest, seen))) == 3


def test_each_seed_and_domain_draws_its_own_rows():
    rows = [load_target(config(), seed).train for seed in (0, 1)]
    rows += [
        load_source(config(), 0, name, load_target(config(), 0)).train for name in TINY["sources"]
    ]
    assert len({float(each.features.sum()) for each in rows}) == len(rows)
    alike = load_source(config(), 0, "near", load_target(config(), 0), same_seed=True).train
    assert torch.equal(alike.features, rows[0].features)


def trained(test_gamma=1.6, model="ptotransfer.TopKModule"):
    def rows(gamma, split):
        return to_rows(pto.TopKDataModule(gamma=gamma, items=20, train_size=20).instances(split))

    stage = config(model={"class_path": model}).stage("training")
    return train(
        problem=TINY["problem"],
        source={"train": rows(0.0, "train"), "val": None},
        target={"train": rows(1.6, "train"), "val": None, "test": rows(test_gamma, "test")},
        training=stage,
        fine_tuning=stage,
        seed=0,
        threads=1,
    )


def test_fine_tuning_learns_from_the_targets_training_rows_and_never_its_test_rows():
    state = torch.get_rng_state()
    usual, misleading = trained(), trained(test_gamma=0.0)
    assert usual["fine_tuned"] < usual["zero_shot"] / 5
    assert misleading["zero_shot"] == 0 < misleading["fine_tuned"]
    np.testing.assert_equal(usual["weights"], misleading["weights"])
    assert usual["validation"] == misleading["validation"]
    assert torch.equal(torch.get_rng_state(), state)


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM"])
def test_an_interrupted_training_gives_no_result(monkeypatch, name):
    monkeypatch.setenv("STOP_WITH", name)
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            trained(model="support.studies.Plain")
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    finally:
        signal.signal(signal.SIGINT, before)


def test_a_store_of_the_first_release_is_read_whole(tmp_path):
    executor = Recording()
    study = run_study(config(), Store(shutil.copytree(STORED, tmp_path / "store")), executor)
    assert executor.kinds == []
    assert list(make_tables(study)["runs"].zero_shot_regret > 1) == [False, True, True]


def test_the_inventory_presets_constants_bound_the_slopes_of_its_objective():
    constants, problem = read_study("study/inventory", {}).bound, pto.Inventory()
    rng = np.random.default_rng(0)
    predicted, labels, other = rng.dirichlet([0.1] * 5, (3, 20_000))
    nudged = 0.99 * predicted + 0.01 * other

    def quality(predictions, labels):
        return problem.objective(problem.solve(predictions), labels)

    for name, first, second, step in (
        ("k1", quality(predicted, labels), quality(nudged, labels), predicted - nudged),
        ("k2", quality(predicted, labels), quality(predicted, other), labels - other),
    ):
        slopes = abs(first - second) / np.maximum(np.linalg.norm(step, axis=1), 1e-9)
        assert constants[name] / 2 < slopes.max() <= constants[name]
