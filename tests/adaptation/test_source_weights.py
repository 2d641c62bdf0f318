import numpy as np
import pandas as pd
import pytest
from torch.utils.data import DataLoader, TensorDataset

import ptotransfer as pto
from support.ranking import NEWSVENDOR, store
from support.tables import sales

SOURCES = {"a": store(60, 1), "b": store(60, 2), "far": store(60, 3, slope=-2)}
TARGET = store(24, 0)
FRAME = sales()
OLD, NEW = FRAME[FRAME.store != "17"], FRAME[FRAME.store == "17"]


@pytest.mark.parametrize(
    "form",
    [
        lambda rows: rows,
        lambda rows: (rows.features.numpy(), rows.labels.numpy()),
        lambda rows: (pd.DataFrame({"x": rows.features[:, 0]}), pd.DataFrame(rows.labels)),
        lambda rows: DataLoader(TensorDataset(rows.features, rows.labels), batch_size=7),
    ],
)
def test_every_form_of_arrays_gives_the_rankings_weights(form):
    sources = {name: form(rows) for name, rows in SOURCES.items()}
    found = pto.source_weights(sources=sources, target=form(TARGET), problem=NEWSVENDOR)
    expected = pto.rank_sources(SOURCES, TARGET, NEWSVENDOR).scores.source_weights()
    assert found == pytest.approx(expected)
    assert sum(found.values()) == pytest.approx(1)
    assert found.get("far", 0) < 0.05


def test_every_form_of_table_gives_the_same_weights(tmp_path):
    def weights(sources, target, **options):
        return pto.source_weights(sources, target, NEWSVENDOR, labels="demand", **options)

    expected = weights(FRAME, 17, domain="store")
    assert next(iter(expected)) == "007"
    NEW.to_csv(tmp_path / "new.csv", index=False)
    apart = {name: rows.drop(columns="store") for name, rows in OLD.groupby("store")}
    for found in (
        weights(OLD, NEW[NEW.columns[::-1]], domain="store"),
        weights(FRAME, NEW, domain="store"),  # the target is never its own source
        weights(OLD, str(tmp_path / "new.csv"), domain="store"),
        weights(apart, NEW.drop(columns="store")),
    ):
        assert found == pytest.approx(expected)


def test_a_larger_twin_takes_the_weight_once_labels_are_scaled():
    frame = pd.concat([FRAME, NEW.assign(store="twin", demand=9 * NEW.demand)])
    options = {"labels": "demand", "domain": "store", "by": "distance"}
    assert next(iter(pto.source_weights(frame, "17", NEWSVENDOR, **options))) == "007"
    scaled = pto.source_weights(frame, "17", NEWSVENDOR, scale_labels=True, **options)
    assert next(iter(scaled)) == "twin"


def test_a_target_without_labels_is_weighed_on_features():
    sources = {"here": store(60, 1), "moved": store(60, 2, center=5)}
    assert pto.source_weights(sources, TARGET.features.numpy(), NEWSVENDOR)["here"] > 0.9
    frame = OLD.assign(temperature=OLD.temperature + 30 * (OLD.store != "NA"))
    options = {"labels": "demand", "domain": "store"}
    assert pto.source_weights(frame, NEW.drop(columns="demand"), NEWSVENDOR, **options)["NA"] > 0.9


@pytest.mark.parametrize(
    ("sources", "target", "options", "message"),
    [
        ([TARGET], TARGET, {}, "one or more"),
        ({"a": 3}, TARGET, {}, "Source 'a'.*cannot be read"),
        (SOURCES, (np.ones((3, 2)), np.ones((3, 1))), {}, "same shape"),
        (OLD, NEW, {}, "labels"),
        (OLD, OLD, {"labels": "demand", "domain": "store"}, "several domains"),
        (OLD, "18", {"labels": "demand", "domain": "store"}, "Unknown target '18'"),
        (OLD, NEW.drop(columns="sky"), {"labels": "demand", "domain": "store"}, "sky"),
    ],
)
def test_bad_input_is_refused(sources, target, options, message):
    with pytest.raises(pto.InputError, match=message):
        pto.source_weights(sources, target, NEWSVENDOR, **options)
