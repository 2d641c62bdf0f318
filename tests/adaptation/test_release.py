"""The linear learner gives the figures that release 0.1 gave on the example."""

import json
from pathlib import Path

import pandas as pd
import pytest

import ptotransfer as pto
from support.commands import run

STORED = json.loads((Path(__file__).parents[1] / "stored" / "transfer-0.1.json").read_text("utf-8"))


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    folder = tmp_path_factory.mktemp("example")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        run("example")
    return pd.read_csv(folder / "sales.csv"), pd.read_csv(folder / "next_week.csv")


def column(lines, key):
    return {line.get("strategy") or line["source"]: line[key] for line in lines}


@pytest.mark.filterwarnings("ignore:Kept 7 of 21 rows")
@pytest.mark.parametrize("case", STORED)
def test_the_linear_learner_reproduces_the_release(example, case):
    (sales, week), then = example, STORED[case]
    table = {"domain": "store", "labels": "demand", **then["options"]}
    result = pto.transfer(sales, target=17, problem=pto.Newsvendor(4, 1), learner="linear", **table)
    now = result.to_dict()
    for key in ("chosen", "by", "rows", "check"):
        assert now[key] == then[key]
    assert now["sources"] == pytest.approx(then["sources"], rel=1e-4)
    for key in ("cost", "check_cost"):
        costs = column(now["strategies"], key)
        del costs["seasonal_rule"]
        assert costs == pytest.approx(column(then["strategies"], key), rel=1e-4)
    for key in ("score", "validation_cost"):
        assert column(now["ranking"], key) == pytest.approx(column(then["ranking"], key), rel=1e-4)
    assert result.bundle.label_scale == pytest.approx(then["label_scale"])
    assert result.bundle.predict(week)["order"].tolist() == pytest.approx(then["orders"], rel=1e-5)
