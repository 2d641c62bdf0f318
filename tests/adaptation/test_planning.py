"""A planner's week: several new shops, yesterday's sales, day zero, slips and the report."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

import ptotransfer as pto
from support.chains import CHAIN, LINEAR, TABLE, chain
from support.shops import OFFICE, expected

PAST, LATER = chain()
ONE = LATER[LATER["store"] == "007"]


@pytest.fixture(scope="module")
def linear():
    return pto.transfer(PAST, target=["007", "008"], **LINEAR)


@pytest.fixture(scope="module")
def auto():
    return pto.transfer(PAST, target=["007", "008", "009"], like="big", **TABLE)


@pytest.fixture(params=["linear", "auto"])
def either(request):
    return request.getfixturevalue(request.param)


def orders(result, rows=LATER, **options):
    return result.bundle.predict(rows, **options)["order"].to_numpy()


def truth(rows):
    parts = (
        expected(*CHAIN[name], pd.DatetimeIndex(own["date"]), own["temperature"])
        for name, own in rows.groupby("store")
    )
    return pd.concat(parts).reindex(rows.index).to_numpy()


def test_one_bundle_orders_for_every_target_in_the_rows_order(either):
    mixed = LATER.sample(frac=1, random_state=0)
    assert orders(either, mixed) == pytest.approx(truth(mixed) * 1.05, rel=0.1, abs=15)


def test_targets_are_not_each_others_sources(linear):
    for report in linear.reports.values():
        assert {line["source"] for line in report.ranking} == {"big", "mid", "office", "tower"}
    assert set(linear.reports["008"].sources) <= {"office", "tower"}
    assert [each["target"] for each in linear.to_dict()["targets"]] == ["007", "008"]


def test_new_since_finds_the_targets(linear):
    found = pto.transfer(PAST, new_since="2024-03-01", **LINEAR)
    assert np.array_equal(orders(found), orders(linear))
    with pytest.raises(pto.InputError, match="begin on 2025-01-01"):
        pto.transfer(PAST, new_since="2025-01-01", **LINEAR)


def test_new_since_finds_a_shop_whose_export_begins_before_it_opened(linear):
    early = PAST[(PAST["store"] == "big") & (PAST["date"] < "2024-03-25")]
    padded = pd.concat([early.assign(store="007", demand=0), PAST])
    found = pto.transfer(padded, new_since="2024-03-01", **LINEAR)
    assert found.bundle.targets == ("007", "008")
    assert orders(found) == pytest.approx(orders(linear), rel=0.01)


def test_a_target_that_fails_is_named_and_the_rest_go_on():
    idle = PAST.assign(demand=PAST["demand"] * (PAST["store"] != "008"))
    with pytest.warns(UserWarning, match="Every label is 0|no model for 'ofice'"):
        result = pto.transfer(idle, target=["008", "ofice,007"], **LINEAR)
    assert result.bundle.targets == ("007",)
    assert "Did you mean 'office'" in result.failures["ofice"]
    assert "No model for '008'" in str(result)


def test_each_series_can_be_a_domain():
    both = pd.concat(
        [PAST.assign(product="rye"), PAST.query("store != '008'").assign(product="bun")]
    )
    result = pto.transfer(both, target=["007", "008"], **LINEAR | {"domain": "store,product"})
    assert result.bundle.targets == ("007/bun", "007/rye", "008/rye")
    assert orders(result, LATER.assign(product="rye")) == pytest.approx(truth(LATER), abs=30)


@pytest.mark.filterwarnings("ignore:The history has no")
def test_a_saved_bundle_gives_the_same_orders(either, tmp_path):
    either.bundle.save(tmp_path / "b.json")
    options = {"history": LATER.assign(demand=LATER["demand"] * 1.2), "explain": True}
    before = either.bundle.predict(LATER, **options)
    assert pto.Bundle.load(tmp_path / "b.json").predict(LATER, **options).equals(before)


@pytest.mark.filterwarnings("ignore:The history has no")
def test_orders_follow_the_sales_since_training(either):
    rows = ONE.tail(3)
    grown = ONE.assign(demand=1.5 * ONE["demand"])
    assert orders(either, rows, history=grown).sum() > 1.25 * orders(either, rows).sum()


@pytest.mark.filterwarnings("ignore:The history has no")
@pytest.mark.parametrize("lead_time", [1, 3])
def test_no_label_from_after_an_order_is_placed_reaches_it(either, lead_time):
    changed = ONE.assign(demand=ONE["demand"] * np.where(np.arange(14) >= 6, 1.5, 1))
    first, second = (orders(either, ONE, history=h, lead_time=lead_time) for h in (ONE, changed))
    assert (first != second).tolist() == [day >= 6 + lead_time for day in range(14)]


def test_periods_need_no_file_when_the_dates_are_enough(linear):
    result = pto.transfer(PAST, target="007", features="date", **LINEAR)
    week = result.bundle.predict(periods=7)
    assert week["date"].iloc[0] == "2024-04-22"
    assert week["order"].tolist() == orders(result, ONE.head(7)).tolist()
    assert result.bundle.predict(periods=1, history=ONE)["date"].tolist() == ["2024-05-06"]
    with pytest.raises(pto.InputError, match="temperature"):
        linear.bundle.predict(periods=7)
    with pytest.raises(pto.InputError, match="either the rows"):
        linear.bundle.predict()


def test_explained_orders_have_a_range_that_holds_most_demand(either):
    frame = either.bundle.predict(LATER, explain=True)
    assert list(frame) == ["date", "store", "order", "expected", "low", "high"]
    assert (frame["low"] <= frame["expected"]).all()
    assert (frame["expected"] <= frame["order"]).all()
    assert 0.6 <= LATER["demand"].between(frame["low"], frame["high"]).mean() < 1


def test_a_shop_that_has_not_opened_is_ordered_for_like_another(auto):
    rows = ONE.assign(store="009")
    assert orders(auto, rows) == pytest.approx(10 * truth(ONE) * 1.3, rel=0.35)
    assert "no rows of its own" in auto.reports["009"].basis


def test_attributes_say_which_sources_a_new_shop_is_like():
    kinds = pd.DataFrame({"store": [*CHAIN, "009"], "district": [*"aabbabb"]})
    result = pto.transfer(PAST, target="009", attributes=kinds, level=50, **LINEAR)
    found = orders(result, ONE.assign(store="009").head(7))
    assert np.corrcoef(found, OFFICE)[0, 1] > 0.9
    assert found.mean() == pytest.approx(60, rel=0.2)


@pytest.mark.parametrize("rows", [1, 3])
def test_a_few_rows_are_enough(rows):
    result = pto.transfer(chain(new=["007"], new_days=rows)[0], target="007", **LINEAR)
    assert result.to_dict()["rows"] == rows
    assert result.helps == "unclear"
    assert 80 < orders(result, ONE).mean() < 300


@pytest.mark.parametrize("slip", [1500, 3000])
def test_one_mistyped_row_is_named_and_hardly_moves_the_orders(linear, slip):
    typed = PAST.copy()
    typed.loc[(typed["store"] == "007") & (typed["date"] == "2024-04-12"), "demand"] = slip
    result = pto.transfer(typed, target=["007", "008"], **LINEAR)
    assert orders(result, ONE) == pytest.approx(orders(linear, ONE), rel=0.05)
    assert f"{slip} on 2024-04-12" in result.notes[0]


def test_zeros_before_opening_do_not_drag_the_orders_down(linear):
    early = chain(new_days=42)[0]
    early.loc[(early["store"] == "007") & (early["date"] < "2024-03-25"), "demand"] = 0
    result = pto.transfer(early, target=["007", "008"], **LINEAR)
    assert orders(result, ONE) == pytest.approx(orders(linear, ONE), rel=0.01)
    assert "before it opened on 2024-03-25" in result.notes[0]


@pytest.mark.filterwarnings("ignore:The history has no")
def test_rows_that_training_left_out_do_not_return_with_the_history(linear):
    early = chain(new_days=42)[0]
    early.loc[(early["store"] == "007") & (early["date"] < "2024-03-25"), "demand"] = 0
    result = pto.transfer(early, target=["007", "008"], **LINEAR)
    whole = pd.concat([early, ONE])
    assert np.array_equal(orders(result, ONE, history=whole), orders(result, ONE, history=ONE))


@pytest.mark.filterwarnings("ignore:The history has no")
def test_a_slip_in_the_history_is_named(linear):
    typed = ONE.assign(demand=ONE["demand"].where(ONE["date"] != "2024-04-26", 1500))
    with pytest.warns(UserWarning, match="1500 is far above"):
        orders(linear, ONE, history=typed)
    with pytest.raises(pto.InputError, match=r"1 negative value\. .*again with clip_negative"):
        orders(linear, ONE, history=typed.replace({"demand": {1500: -3}}))


@pytest.mark.filterwarnings("ignore:Every label is 0")
def test_a_shop_with_only_zeros_has_not_opened_and_its_first_history_may_be_empty():
    idle = PAST.assign(demand=PAST["demand"] * (PAST["store"] != "007"))
    result = pto.transfer(idle, target="007", level=100, like="big", **LINEAR)
    assert "before it opened" in result.notes[0]
    assert orders(result, ONE) == pytest.approx(truth(ONE), rel=0.3)
    assert np.array_equal(orders(result, ONE, history=idle), orders(result, ONE))
    with pytest.warns(UserWarning, match="rest on the bundle alone"):
        orders(result, ONE, history=PAST.query("store != '007'"))


def test_rows_of_another_spacing_or_clock_are_refused(linear):
    hourly = ONE.assign(date=pd.date_range("2024-04-22", periods=14, freq="h"))
    with pytest.raises(pto.InputError, match=r"every hour.*every day"):
        orders(linear, hourly)
    utc = ONE.assign(date=ONE["date"].dt.tz_localize("Europe/Berlin").dt.tz_convert("UTC"))
    with pytest.raises(pto.InputError, match="timezone="):
        orders(linear, utc)
    assert np.array_equal(orders(linear, utc, timezone="Europe/Berlin"), orders(linear, ONE))
    weekly = PAST[(PAST["store"] != "007") | (PAST["date"].dt.day_of_week == 0)]
    with pytest.raises(pto.InputError, match=r"every week.*every day"):
        pto.transfer(weekly, target="007", **LINEAR)


def test_a_column_that_is_known_only_afterwards_is_warned_of():
    past = chain(noise=0.2)[0]
    with pytest.warns(UserWarning, match="ignore='revenue'"):
        pto.transfer(past.assign(revenue=2.5 * past["demand"]), target="007", **LINEAR)


def test_a_weekday_that_was_never_seen_is_named_in_training_and_when_ordered(tmp_path):
    result = pto.transfer(PAST[PAST["date"].dt.day_of_week < 6], target="007", **LINEAR)
    assert "Sunday" in result.notes[0]
    result.bundle.save(tmp_path / "b.json")
    with pytest.warns(UserWarning, match="no weekday 'Sunday'"):
        pto.Bundle.load(tmp_path / "b.json").predict(ONE)


def test_a_column_of_past_demand_is_warned_of_when_labels_are_scaled(linear):
    lagged = PAST.assign(last_week=PAST.groupby("store")["demand"].shift(7)).dropna()
    notes = pto.transfer(lagged, target="007", **LINEAR).notes
    assert any("'last_week' grows with each domain's size" in note for note in notes)
    assert not linear.notes


def test_sales_that_sold_out_are_not_taken_for_demand():
    past, _ = chain(new=["007"], noise=0.15)
    stock = truth(past)
    capped = past.assign(demand=np.minimum(past["demand"], stock), gone=past["demand"] >= stock)
    demands = truth(ONE)[:, None] + 15 * norm.ppf(np.linspace(0.001, 0.999, 500))

    def cost(result):
        short = demands - orders(result, ONE)[:, None]
        return np.maximum(4 * short, -short).mean()

    true, naive, mended = (
        cost(pto.transfer(frame, target="007", **LINEAR, **options))
        for frame, options in (
            (past, {}),
            (capped, {"ignore": "gone"}),
            (capped, {"sold_out": "gone"}),
        )
    )
    assert true < naive
    # With half the days sold out, the estimate of demand errs high, so only part of the gap closes.
    assert naive - mended > (naive - true) / 3


def test_the_verdict_is_against_the_best_plain_alternative():
    """A shop whose week is unlike any source's, and repeats exactly, needs no model at all."""
    past = PAST.copy()
    own = past["store"] == "007"
    past.loc[own, "demand"] = (
        100 * np.array([3, 1, 4, 1, 5, 2, 6])[past["date"][own].dt.day_of_week]
    )
    report = pto.transfer(past, target="007", **LINEAR).report
    assert report.costs["seasonal_rule"].mean() == pytest.approx(0, abs=1e-6)
    assert (report.alternative, report.helps) == ("seasonal_rule", "no")


def test_service_waste_and_lost_sales_add_up_to_the_cost(linear):
    lines = {line["strategy"]: line for line in linear.to_dict()["strategies"]}
    plain = min(lines[name]["cost"] for name in ("target_alone", "seasonal_rule"))
    for line in lines.values():
        assert line["cost"] == pytest.approx(4 * line["lost_sales"] + line["waste"])
        assert line["saved"] == pytest.approx(plain - line["cost"])
    demand = PAST.query("store == '007'")["demand"].to_numpy()[:, None]
    met = (linear.report.decisions["blend"] >= demand).mean()
    assert lines["blend"]["service_level"] == pytest.approx(met)


def test_auto_forecasts_and_still_holds_the_linear_blend(auto, linear):
    assert auto.bundle.strategy == "forecaster"
    assert auto.bundle.label_scale == linear.bundle.label_scale
    assert auto.bundle.coefficients == pytest.approx(linear.bundle.coefficients)


def test_the_page_draws_each_checked_target_and_keeps_names_as_text(tmp_path):
    frame = PAST.replace({"store": {"008": "<b>8"}})
    result = pto.transfer(frame, target=["007", "<b>8", "009"], level=100, **LINEAR)
    result.save_report(tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text("utf-8")
    assert page.count("<img ") == 2
    assert "&lt;b&gt;8" in page
    assert "<b>" not in page


@pytest.mark.filterwarnings("ignore:The history has no")
def test_histories_that_overlap_count_once_and_must_agree(either):
    grown = ONE.assign(demand=1.5 * ONE["demand"])
    parts = [grown[4:].iloc[::-1], grown[:9]]
    assert np.array_equal(orders(either, history=parts), orders(either, history=grown))
    with pytest.raises(pto.InputError, match="'007' has other labels for 2024-04-22 than at"):
        orders(either, history=[grown, ONE])


@pytest.mark.filterwarnings("ignore:The history has no")
def test_zeros_in_the_history_of_a_shop_that_is_yet_to_open_do_not_stop_its_orders(auto):
    rows = ONE.assign(store="009")
    opening = rows.assign(demand=10 * rows["demand"] * (np.arange(14) >= 7))
    with pytest.warns(UserWarning, match="'009' begins with labels of 0"):
        found = orders(auto, rows, history=opening)
    assert np.array_equal(found[:8], orders(auto, rows)[:8])
    assert np.array_equal(found, orders(auto, rows, history=opening[7:]))


def test_a_shop_that_opened_after_training_keeps_its_safety_margin():
    result = pto.transfer(chain(noise=0.2)[0], target="009", like="big", level=100, **LINEAR)
    rows = ONE.assign(store="009")
    first = result.bundle.predict(rows, explain=True)
    found = orders(result, rows, history=rows.assign(demand=first["expected"]))
    assert found == pytest.approx(first["order"], rel=1e-3)


@pytest.mark.filterwarnings("ignore:The history has no")
def test_periods_follow_the_history_for_a_shop_yet_to_open_and_meet_conditions():
    result = pto.transfer(PAST, target=["009", "007"], like="tower", features="date", **LINEAR)
    found = result.bundle.predict(periods=1, history=ONE, where="store=009")
    assert found[["date", "store"]].to_numpy().tolist() == [["2024-05-06", "009"]]
    assert next(iter(result.report.sources)) == "tower"
    assert "runs of dates" in " ".join(str(result).split())


def test_orders_from_before_a_targets_first_row_are_at_its_level(auto, linear):
    early = ONE.assign(date=ONE["date"] - pd.Timedelta(weeks=10))
    assert orders(auto, early) == pytest.approx(orders(linear, early))
    assert orders(auto, ONE, lead_time=60) == pytest.approx(orders(linear, ONE))


def test_rows_need_no_date_that_is_not_a_feature():
    result = pto.transfer(PAST, target="007", features="temperature", **TABLE | {"date_parts": ()})
    assert result.bundle.strategy == "forecaster"
    with pytest.warns(UserWarning, match="the linear model decides alone"):
        assert orders(result, ONE[["temperature"]]).mean() == pytest.approx(130, rel=0.25)


def test_a_guess_far_from_a_targets_own_rows_is_named(auto):
    assert any("far from the guess" in note for note in auto.reports["007"].notes)


def test_a_repeated_date_that_rules_out_the_forecaster_is_named():
    twice = pd.concat([PAST, PAST.query("store == 'big'").tail(1)])
    with pytest.warns(UserWarning, match="repeats store 'big'"):
        result = pto.transfer(twice, target="009", level=100, **TABLE)
    assert "There is no forecaster. A source has several rows for one date." in result.notes


@pytest.mark.parametrize("hint", ["like", "attributes"])
def test_each_product_of_a_new_shop_follows_that_product_elsewhere(hint):
    both = pd.concat(
        [PAST.assign(product="rye"), PAST.assign(product="bun", demand=PAST["demand"] / 20)]
    )
    hints = {"like": "big", "attributes": pd.DataFrame({"store": [*CHAIN, "009"], "m2": range(7)})}
    options = LINEAR | {"domain": "store,product", hint: hints[hint]}
    result = pto.transfer(both, target=["009/rye", "009/bun"], **options)
    rye, bun = (orders(result, ONE.assign(store="009", product=name)) for name in ("rye", "bun"))
    assert rye == pytest.approx(20 * bun, rel=0.05)


def padded_and_blank():
    """A chain in which one source opened late and one not at all, with zeros and without."""
    past = chain(new=())[0]
    opening = {"mid": "2024-03-01", "tower": "2025-01-01", "007": "2024-03-25", "008": "2025-01-01"}
    closed = past["date"] < pd.to_datetime(past["store"].map(opening))
    return past.assign(demand=past["demand"].mask(closed, 0)), past[~closed]


@pytest.mark.filterwarnings("ignore:Every label is 0")
@pytest.mark.parametrize(
    "hint",
    [
        {"like": "mid"},
        {"attributes": pd.DataFrame({"store": [*CHAIN], "area": [9, 3, 1, 4, 1, 2]})},
    ],
)
def test_a_table_padded_with_zeros_gives_the_orders_of_one_without(hint):
    padded, blank = (
        pto.transfer(table, target=["007", "008"], **hint, **LINEAR) for table in padded_and_blank()
    )
    assert np.array_equal(orders(padded), orders(blank))
    assert "of store 'mid', 'tower'." in padded.notes[1]


@pytest.mark.filterwarnings("ignore:Every label is 0")
def test_a_library_leaves_out_its_sources_zeros_too():
    padded, blank = (
        pto.SourceLibrary(table, **LINEAR)
        .adapt(name="new", like="mid")
        .decide(ONE.assign(store="new"))
        for table in padded_and_blank()
    )
    assert padded.equals(blank)


def test_the_linear_learner_says_when_it_keeps_a_sources_zeros():
    with pytest.warns(UserWarning, match="its name as target, with like or level"):
        result = pto.transfer(padded_and_blank()[0], target="007", **LINEAR)
    assert "counts the zeros of 'mid' from before" in result.notes[1]
    assert {line["source"] for line in result.report.ranking} == {"big", "mid", "office"}


def test_days_that_are_not_reported_yet_are_named(linear):
    monday = LATER[LATER["date"] == "2024-04-22"].assign(demand=0)
    with pytest.warns(UserWarning, match="All labels are 0 on 2024-04-22.*remove them"):
        orders(linear, history=monday)


def test_many_notes_of_one_kind_are_counted():
    new = {f"new{number}": (100, OFFICE) for number in range(5)}
    past = chain({"big": CHAIN["big"], "office": CHAIN["office"], **new}, new=new, new_days=14)[0]
    past.loc[past["store"].isin(new) & (past["date"] < "2024-04-15"), "demand"] = 0
    said = " ".join(str(pto.transfer(past, target=[*new], **LINEAR)).split())
    assert said.count("are all 0") == 2
    assert "left out. The HTML report has 3 more notes like this." in said
