"""The pictures of `transfer` and `backtest` show what is estimated, and what is compared."""

import numpy as np
import pandas as pd
import pytest

import ptotransfer as pto
from ptotransfer.reporting import transfer_page
from ptotransfer.reporting.backtest.page import cost_figure


def test_estimated_demand_is_drawn_apart_from_sales(monkeypatch):
    dates, demand = (
        pd.date_range("2024-01-01", periods=150),
        np.random.default_rng(0).poisson(50, 300),
    )
    table = pd.DataFrame({"store": np.repeat(["a", "b"], 150), "date": np.tile(dates, 2)})
    table = table.assign(sales=demand.clip(max=55), out=demand >= 55)
    roles = {"domain": "store", "labels": "sales", "sold_out": "out", "target": "b"}
    found = pto.transfer(table[::-1], **roles, problem=pto.Newsvendor(4, 1), learner="linear")
    drawn = []
    monkeypatch.setattr(transfer_page.Page, "figure", lambda _, figure, __: drawn.append(figure))
    transfer_page.transfer_page(found)
    sales, estimated = drawn[0].axes[0].containers
    assert (sales.get_label(), estimated.get_label()) == ("sales", "sold out: demand as estimated")
    assert sales.datavalues.tolist() == table["sales"][-120:].tolist()
    assert (estimated.datavalues > 0).tolist() == table["out"][-120:].tolist()


def test_a_far_dearer_strategy_does_not_squash_the_comparison():
    costs = {"transfer": 25, "seasonal_rule": 31, "target_alone": 50, "random_source": 250}
    lines = [{"strategy": s, "rows": n, "cost": c} for s, c in costs.items() for n in (7, 28)]
    summary = pd.DataFrame(lines).assign(cost_low=None, cost_high=None, alternative="seasonal_rule")
    (axes,) = cost_figure(summary).axes
    assert axes.get_ylim() == pytest.approx((0, 54))
    assert "a random source\n(off the scale, up to 250)" in axes.get_legend_handles_labels()[1]
