import json
from dataclasses import replace

import numpy as np
import pytest

import ptotransfer as pto
from ptotransfer.adaptation.forecasting import Forecaster, seasonal_rule, target_prior, why_not
from ptotransfer.errors import InputError
from ptotransfer.tables.spacing import Spacing
from support.series import DAY, ORDERS, cost, daily, domain, sources


def orders(known, later, forecaster=None, **options):
    return (forecaster or daily()).forecast(known, later.dates, later.features, **options).decisions


def prior(**hints):
    return target_prior({name: rows.labels for name, rows in sources().items()}, **hints)


@pytest.mark.parametrize(
    ("period", "history", "seen"),
    [("hour", 96, 30), ("day", 70, 7), ("week", 50, 5), ("month", 48, 8)],
)
def test_few_rows_give_nearly_the_best_orders_at_any_spacing(period, history, seen):
    spacing = Spacing.parse(period)
    fitted = (
        daily() if period == "day" else Forecaster.fit(sources(history, spacing), ORDERS, spacing)
    )
    totals = np.zeros(3)
    for seed in range(8):
        rows, best = domain(
            900, (-1) ** seed, range(history - seen, history + 24), 10 + seed, spacing
        )
        known, later = rows.take(slice(seen)), rows.take(slice(seen, None))
        rule = seasonal_rule(known, later.dates, ORDERS, spacing)
        totals += [cost(each, later) for each in (best[seen:], orders(known, later, fitted), rule)]
    best, ours, rule = totals
    assert ours < 1.4 * best
    assert ours < 0.7 * rule


def test_the_range_holds_about_four_demands_in_five():
    rows, _ = domain(300, 1, range(42, 370), 20)
    later = rows.take(slice(28, None))
    found = daily().forecast(rows, later.dates, later.features)
    assert 0.7 < np.mean((found.low <= later.labels) & (later.labels <= found.high)) < 0.92
    assert 0.7 < np.mean(later.labels <= found.decisions) < 0.9
    assert found.expected.mean() == pytest.approx(later.labels.mean(), rel=0.05)


def test_a_lasting_change_is_followed_and_one_wild_day_is_not():
    rows, best = domain(300, 1, range(42, 84), 21)
    last, days = rows.take(slice(-4, None)), np.arange(len(rows))[:, None]
    known = rows.take(slice(-4))
    doubled = replace(known, labels=known.labels * np.where(days[:-4] >= 30, 2, 1))
    wild = replace(known, labels=known.labels * np.where(days[:-4] == 36, 5, 1))
    assert (orders(doubled, last) / best[-4:]).mean() == pytest.approx(2, rel=0.2)
    assert (orders(wild, last) / best[-4:]).mean() == pytest.approx(1, rel=0.2)


def test_with_no_rows_the_hints_give_the_level_and_the_week():
    rows, best = domain(1000, -1, range(70, 98), 22)
    hints = prior(like=["1"], level=rows.labels.mean())
    found = orders(rows.take(slice(0)), rows, prior=hints)
    assert np.corrcoef(found[:, 0], best[:, 0])[0, 1] > 0.9
    assert 0.9 < found.mean() / best.mean() < 1.45


def test_rows_take_over_from_wrong_hints():
    rows, best = domain(1000, -1, range(42, 98), 23)
    later, hints = rows.take(slice(28, None)), prior(like=["0"], level=400)
    errors = [
        np.abs(
            np.log(orders(rows.take(slice(28 - seen, 28)), later, prior=hints) / best[28:])
        ).mean()
        for seen in (0, 3, 28)
    ]
    assert errors == sorted(errors, reverse=True)
    assert errors[-1] < 0.1


def test_flags_keep_sales_that_sold_out_from_lowering_the_orders():
    totals = np.zeros(3)
    for seed in range(6):
        rows, best = domain(300, 1, range(42, 98), 40 + seed)
        known, later, stock = rows.take(slice(28)), rows.take(slice(28, None)), 0.92 * best[:28]
        sales = replace(known, labels=np.minimum(known.labels, stock))
        flagged = replace(sales, sold_out=known.labels > stock)
        totals += [orders(each, later).mean() for each in (known, sales, flagged)]
    true, naive, flagged = totals
    assert naive < 0.96 * true < flagged < 1.04 * true


def test_the_order_of_rows_does_not_matter():
    rows, _ = domain(300, 1, range(56, 84), 25)
    order = np.random.default_rng(0).permutation(len(rows))
    shuffled = rows.take(order)
    np.testing.assert_allclose(orders(shuffled, shuffled), orders(rows, rows)[order], rtol=1e-5)


def test_packs_are_chosen_on_the_spread_of_demand():
    rows, _ = domain(300, 1, range(56, 84), 26)
    packed = orders(rows, rows, replace(daily(), problem=pto.Newsvendor(4, 1, pack=25)))
    assert not (packed % 25).any()
    assert np.abs(packed - orders(rows, rows)).max() < 25


def test_counts_get_whole_orders_and_each_product_its_own_quantile():
    rng = np.random.default_rng(0)
    counts = {
        n: replace(s, labels=rng.poisson(4, (len(s), 2)) * 1.0) for n, s in sources(50).items()
    }
    fitted = Forecaster.fit(counts, pto.Newsvendor([9, 1], [1, 4]), DAY)
    new = replace(domain(1, 0, range(22, 222), 0)[0], labels=rng.poisson(4, (200, 2)) * 1.0)
    found = orders(new, new.tail(170), fitted)
    assert not (found % 1).any()
    assert found.mean(axis=0) == pytest.approx([7, 2], abs=1)  # Poisson(4) at 0.9 and at 0.2


ODD = {
    "idle": lambda at, rows: replace(rows, labels=0 * rows.labels),
    "constant": lambda at, rows: replace(rows, labels=0 * rows.labels + 3.5),
    "negative": lambda at, rows: replace(rows, labels=-rows.labels),
    "huge": lambda at, rows: replace(rows, labels=1e12 * rows.labels),
    "never at one time": lambda at, rows: replace(rows, dates=DAY.shift(rows.dates, 400 * at)),
    "one has two rows": lambda at, rows: rows.tail(len(rows) if at else 2),
    "one always sold out": lambda at, rows: replace(rows, sold_out=(rows.labels > 0) & (at == 0)),
}


@pytest.mark.parametrize("change", ODD.values(), ids=ODD)
def test_odd_sources_give_orders_of_their_own_size(change):
    odd = {name: change(int(name), rows) for name, rows in sources(20, count=4).items()}
    fitted = Forecaster.fit(odd, ORDERS, DAY)
    rows = odd["3"]
    found = fitted.forecast(rows.take(slice(14)), rows.dates[14:], rows.features[14:])
    size = np.abs(rows.labels).mean()
    assert np.isfinite(found.scenarios).all()
    assert abs(found.predictions.mean() - rows.labels.mean()) <= size + 0.5


def test_a_member_that_fails_the_trial_loses_its_weight():
    def blend(_):
        return lambda target: lambda features: np.full((len(features), 1), 1e4)

    fitted = Forecaster.fit(sources(28, count=4), ORDERS, DAY, blend=blend)
    assert fitted.weights.get("linear", 0) < 0.01
    assert fitted.costs["linear"] > 10 * fitted.costs["combined"]
    assert sum(fitted.weights.values()) == pytest.approx(1)


def test_the_trials_blend_sees_no_source_that_poses_and_none_of_its_dates():
    given, posed = {}, []

    def blend(earlier):
        given.update(earlier)
        return lambda target: posed.append(target) or (lambda x: np.ones((len(x), 1)))

    everyone = sources(28, count=4)
    Forecaster.fit(everyone, ORDERS, DAY, blend=blend)
    (left_out,) = set(everyone) - set(given)
    assert all(np.isin(rows.labels, everyone[left_out].labels).all() for rows in posed)
    assert {rows.dates.max() for rows in (*given.values(), *posed)} == {everyone["0"].dates[20]}


def test_plain_data_gives_the_same_orders():
    plain, arrays = daily().to_data()
    loaded = Forecaster.from_data(json.loads(json.dumps(plain)), arrays, ORDERS)
    rows, _ = domain(300, 1, range(56, 84), 27)
    np.testing.assert_array_equal(orders(rows, rows, loaded), orders(rows, rows))


@pytest.mark.parametrize(
    "damage", [lambda a: a[..., :0] if a.ndim else a[None, None][:0], lambda a: a * np.nan]
)
def test_damage_to_any_array_is_refused(damage):
    plain, arrays = daily().to_data()
    for name in arrays.keys() - {"profiles0.directions"}:  # any number of those is sound
        with pytest.raises(ValueError, match=r"."):
            Forecaster.from_data(plain, arrays | {name: damage(arrays[name])}, ORDERS)


def test_sources_that_cannot_be_forecast_are_refused_with_the_reason():
    usual = sources(20, count=3)
    twice = usual["0"].take(np.arange(20).repeat(2))
    assert why_not(usual, DAY) is None
    assert "no dates" in why_not(usual | {"0": replace(usual["0"], dates=None)}, DAY)
    assert "whole number" in why_not(usual, None)
    assert "several rows" in why_not(usual | {"0": twice}, DAY)
    with pytest.raises(InputError, match="Fewer than 3 sources have 20 rows"):
        Forecaster.fit(sources(19), ORDERS, DAY)
