import numpy as np
import pandas as pd
import pytest

from ptotransfer.experiments.backtest.plot import cost_against_rows
from ptotransfer.experiments.backtest.summary import DESCRIPTIONS, summarize


def cases(transfer, alone, best, cuts=("2024-01-01",), rows=28):
    """One target for each cost given. The other strategies cost what the target alone does."""
    given = {"transfer": transfer, "best_source": best}
    lines = [
        (cut, str(target), rows, name, float(cost), np.nan)
        for cut in cuts
        for name in DESCRIPTIONS
        for target, cost in enumerate(given.get(name, alone))
    ]
    return pd.DataFrame(lines, columns=["cut", "target", "rows", "strategy", "cost", "spearman"])


def transfer_line(frame):
    return summarize(frame).iloc[0]


def test_a_worked_example():
    line = transfer_line(cases(transfer=[2, 6, 4], alone=[8, 4, 4], best=[1, 2, 0]))
    assert line[["cost", "saving", "lost", "ratio"]].tolist() == pytest.approx(
        [4, 0.25, 1 / 3, 2.5]
    )
    assert np.isnan(line["cost_low"])


def test_intervals_match_the_normal_one_and_do_not_shrink_with_repeated_cuts():
    costs = np.random.default_rng(0).normal(10, 2, 100)
    line = transfer_line(cases(costs, 2 * costs, costs, cuts=("2024-01-01", "2024-02-01")))
    half = 1.96 * costs.std() / 10
    assert [line["cost_low"], line["cost_high"]] == pytest.approx(
        [costs.mean() - half, costs.mean() + half], abs=0.04
    )
    assert [line["saving_low"], line["saving_high"]] == pytest.approx([0.5, 0.5])


def test_costs_of_zero_leave_the_ratios_undefined():
    line = transfer_line(cases([1] * 5, [0] * 5, [0] * 5))
    assert line[["saving", "saving_low", "ratio"]].isna().all()


def test_the_plot_draws_each_cost_at_its_size():
    both = pd.concat([cases([3], [9], [1], rows=7), cases([2], [5], [1], rows=28)])
    lines = {line.get_label(): line for line in cost_against_rows(summarize(both)).axes[0].lines}
    assert lines["what transfer chooses"].get_xydata().tolist() == [[7, 3], [28, 2]]
    assert lines["target alone"].get_xydata().tolist() == [[7, 9], [28, 5]]
