"""No label from after an order can reach it: not in a forecast, and not in training."""

from dataclasses import replace

import numpy as np
import pytest

from ptotransfer.adaptation.forecasting import seasonal_rule, track_level
from ptotransfer.adaptation.forecasting.episodes import Panel
from ptotransfer.adaptation.forecasting.inputs import describe
from ptotransfer.adaptation.forecasting.lessons import episodes_by_stage
from ptotransfer.errors import InputError
from support.series import DAY, ORDERS, daily, domain, sources

ROWS = domain(300, 1, range(56, 90), 30)[0]
LATER = ROWS.take(slice(14, None))
WAYS = {
    "forecaster": lambda known, lead_time: (
        daily().forecast(known, LATER.dates, LATER.features, lead_time=lead_time).scenarios
    ),
    "seasonal rule": lambda known, lead_time: seasonal_rule(
        known, LATER.dates, ORDERS, DAY, lead_time
    ),
    "tracked level": lambda known, lead_time: track_level(
        known, np.full((len(known), 1), 300.0), ROWS.dates[13], LATER.dates, DAY, lead_time
    ),
}


@pytest.mark.parametrize("lead_time", [1, 2, 7])
@pytest.mark.parametrize("way", WAYS.values(), ids=WAYS)
def test_an_order_knows_exactly_the_rows_a_lead_time_before_it(way, lead_time):
    usual = way(ROWS, lead_time)
    for first in (14, 19, 24):
        after = (np.arange(len(ROWS)) >= first)[:, None]
        changed = replace(
            ROWS, labels=np.where(after, 9 * ROWS.labels, ROWS.labels), sold_out=after
        )
        blind = LATER.dates < DAY.shift(ROWS.dates[first], lead_time)
        for other in (changed, ROWS.take(slice(first))):
            np.testing.assert_allclose(way(other, lead_time)[blind], usual[blind], rtol=1e-5)
        assert not np.allclose(way(changed, lead_time)[~blind][:7], usual[~blind][:7], rtol=1e-3)


@pytest.mark.parametrize("way", WAYS.values(), ids=WAYS)
def test_an_order_may_not_see_its_own_period(way):
    with pytest.raises(InputError, match="lead_time"):
        way(ROWS, 0)


@pytest.mark.parametrize(("periods", "lead_time"), [(70, 1), (70, 3), (500, 1)])
def test_an_episode_sees_nothing_of_any_source_from_after_its_order(periods, lead_time):
    settings = replace(daily().members.settings, lead_time=lead_time)
    series = list(sources(periods, count=4).values())
    panel = Panel.of(
        series, [each.labels for each in series], 0, settings.columns, settings.calendar
    )
    today = panel.periods.max() - 20
    tripled = np.where(panel.periods > today, 3 * panel.demand, panel.demand)

    def inputs(panel):
        stages = list(episodes_by_stage(panel, settings, 4, 40, np.random.default_rng(0)))
        columns = [describe(drawn, profiles, settings, 0).columns for profiles, drawn, _ in stages]
        return np.concatenate(columns), np.concatenate([drawn.periods for _, drawn, _ in stages])

    (usual, wanted), (changed, _) = (
        inputs(panel),
        inputs(replace(panel, sales=tripled, demand=tripled)),
    )
    blind = wanted - lead_time <= today
    np.testing.assert_allclose(changed[blind], usual[blind], atol=1e-5)
    assert not np.allclose(changed[~blind], usual[~blind], atol=1e-2)
