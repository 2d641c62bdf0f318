"""What the forecasting benchmark's figures rest on."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from benchmarks import _forecast_runs as ours
from benchmarks import _forecasters as peers
from benchmarks._forecast_cases import PROTOCOLS, quick_case
from ptotransfer.adaptation.forecasting import Series, seasonal_rule
from ptotransfer.tables.spacing import Spacing


@pytest.fixture(scope="module")
def case():
    case = quick_case(14)
    return replace(case, sources=case.sources.groupby("domain").tail(28))


def test_its_linear_orders_are_those_of_the_linear_learner(case):
    shortcut = [ours.as_linear(model) for model in ours.adapt(ours.train(case), case)]
    real = ours.adapt(ours.train(case, learner="linear", scale_labels=True), case)
    np.testing.assert_equal(
        ours.decide(shortcut, case, "linear"), ours.decide(real, case, "linear")
    )


def test_its_seasonal_rule_agrees_with_the_products(case):
    found = []
    for name, later in case.future.groupby("domain"):
        rows = pd.concat([case.seen[case.seen["domain"] == name], later])
        known = Series(
            rows["date"].to_numpy(), np.zeros((len(rows), 1)), rows[["demand"]].to_numpy()
        )
        found.append(
            seasonal_rule(known, later["date"].to_numpy(), ours.PROBLEM, Spacing(1, "day"))
        )
    np.testing.assert_allclose(np.concatenate(found)[:, 0], peers.seasonal_rule(case)["daily"])


@pytest.mark.parametrize(
    ("name", "unit"),
    {
        "bakery": "days",
        "stations": "days",
        "juice": "weeks",
        "parts": "months",
        "fresh": "days",
    }.items(),
)
def test_the_orders_of_development_end_before_the_reported_ones_begin(name, unit):
    protocol = PROTOCOLS[name]
    end = pd.Timestamp(max(protocol.development)[:10]) + pd.DateOffset(**{unit: protocol.ahead})
    assert end <= pd.Timestamp(min(protocol.reported)[:10])
