"""`pto.study`: DataFrames, the user's own rule, and a context."""

import numpy as np
import pandas as pd
import pytest

import ptotransfer as pto
from ptotransfer.reporting.study.shifts import draw_shifts
from support.shops import OFFICE, SHOPS, shops
from support.studies import TINY


def mean_label_gap(source, target, problem):
    return float((source.labels.mean() - target.labels.mean()).abs())


def test_a_users_rule_stands_beside_ours_and_nothing_is_written(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = pto.study(TINY, rules=[mean_label_gap])
    assert not result.failures
    assert any("mean_label_gap" in method for method in result.tables["summary"]["method"])
    assert not list(tmp_path.iterdir())


def test_a_users_rule_is_never_served_from_the_store(tmp_path):
    first, second = (pto.study(TINY, rules=[mean_label_gap], output=tmp_path) for _ in range(2))
    assert (second.computed, second.reused) == (1, first.computed - 1)


def test_an_unknown_rule_is_refused_before_training():
    with pytest.raises(pto.InputError, match="Did you mean 'mmd'"):
        pto.study(TINY, rules=["mdd"])


def table_study(table):
    settings = {"files": table, "labels": "demand", "domain": "store", "date_parts": ["weekday"]}
    return {
        "name": "shops",
        "problem": pto.Newsvendor(4, 1),
        "model": {
            "class_path": "ptotransfer.DecisionFocusedModule",
            "init_args": {
                "loss": "mse",
                "predictor": {
                    "class_path": "torch.nn.LazyLinear",
                    "init_args": {"out_features": 1},
                },
            },
        },
        "data": {"class_path": "ptotransfer.TableDataModule", "init_args": settings},
        "target": {"select": "007"},
        "sources": {name: {"select": name} for name in ("big", "office", "kiosk")},
        "training": {"epochs": 1},
        "rules": [],
    }


def test_a_dataframe_gives_what_its_file_gives(tmp_path):
    frame = shops(SHOPS | {"kiosk": (20, OFFICE)}, days=42, new=None)
    frame.to_csv(tmp_path / "sales.csv", index=False)
    given, read = (pto.study(table_study(each)) for each in (frame, str(tmp_path / "sales.csv")))
    assert not given.failures
    assert np.isfinite(given.tables["runs"]["zero_shot_regret"]).all()
    pd.testing.assert_frame_equal(given.tables["runs"], read.tables["runs"])


def test_packs_are_refused_where_the_labels_are_scaled():
    config = table_study(shops(SHOPS | {"kiosk": (20, OFFICE)}, days=42, new=None))
    with pytest.raises(pto.InputError, match="A pack or a capacity needs their own units"):
        pto.study(config, problem=pto.Newsvendor(4, 1, pack=12), **{"data.scale_labels": True})


def test_the_figure_of_shifts_decides_under_each_rows_context():
    rows = pto.Instances([[0.0], [1.0]], [[9.0], [9.0]], context={"capacity": [3.0, 5.0]})
    _, decisions = draw_shifts(pto.Newsvendor(4, 1), {}, rows, []).axes
    assert decisions.collections[0].get_offsets()[:, 1].tolist() == [3, 5]
