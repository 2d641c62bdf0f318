import numpy as np
import pandas as pd
import pytest

from ptotransfer.experiments.backtest.scoring import UNITS
from ptotransfer.experiments.backtest.summary import summarize
from ptotransfer.files import plain
from ptotransfer.reporting.backtest.page import cost_figure
from ptotransfer.reporting.backtest.words import DESCRIPTIONS, verdict


def cases(transfer, alone, best, cuts=("2024-01-01",), rows=28, **others):
    """One target for each cost given. The other strategies cost what the target alone does."""
    given = {"transfer": transfer, "best_source": best, **others}
    lines = [
        (cut, str(target), rows, name, float(cost), np.nan)
        for cut in cuts
        for name in DESCRIPTIONS
        for target, cost in enumerate(given.get(name, alone))
    ]
    frame = pd.DataFrame(lines, columns=["cut", "target", "rows", "strategy", "cost", "spearman"])
    return frame.assign(**dict.fromkeys(UNITS, np.nan))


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
    lines = {line.get_label(): line for line in cost_figure(summarize(both)).axes[0].lines}
    assert lines["what transfer chooses"].get_xydata().tolist() == [[7, 3], [28, 2]]
    assert lines["target alone"].get_xydata().tolist() == [[7, 9], [28, 5]]


def test_one_size_is_drawn_as_named_bars_from_dearest_to_cheapest():
    (axes,) = cost_figure(summarize(cases([3], [9], [1], seasonal_rule=[5]))).axes
    assert [bar.get_width() for bar in axes.patches][-3:] == [9, 5, 3]
    names = [label.get_text() for label in axes.get_yticklabels()]
    assert names[-2:] == ["seasonal rule", "what transfer chooses"]


def test_the_verdict_is_against_the_cheapest_plain_alternative():
    line = transfer_line(cases([6] * 5, [12] * 5, [1] * 5, seasonal_rule=[5] * 5))
    assert line[["saving", "plain_saving", "saved"]].tolist() == pytest.approx([0.5, -0.2, -1])
    assert "does not help" in (said := verdict(plain(line.to_dict())))
    assert "the seasonal rule" in said
