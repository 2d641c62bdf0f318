"""`drift` on arrays: what raises an alarm, how often, and what it blames."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import signal, stats

import ptotransfer as pto
from ptotransfer.experiments.drift.calibration import UsualRange, WindowBounds, distribution_shifts
from ptotransfer.reporting.drift_timeline import draw_timeline

PROBLEM = pto.Newsvendor(underage=4, overage=1)
LAST = np.arange(700) >= 650


def days(seed=0, count=700, memory=0.0):
    """Demand follows the sun and not the moon. With ``memory``, each day is like the one before."""
    noise = np.random.default_rng(seed).normal(size=(count, 3))
    sun, moon, luck = (signal.lfilter([1], [1, -memory], noise, axis=0) * np.sqrt(1 - memory**2)).T
    return pd.DataFrame({"sun": sun, "moon": moon}), (50 + 5 * sun + luck)[:, None]


def predict(features):
    return 50.84 + 5 * features[:, :1]


def watch(features, demand, **options):
    settings = {"predict": predict, "problem": PROBLEM, "since": 600, "window": 50, **options}
    return pto.drift((features, demand), **settings)


def without_last(demand):
    return np.where(LAST[:, None], np.nan, demand)


def test_with_no_shift_the_figures_are_plain_means():
    features, demand = days()
    report = watch(features, demand)
    short = demand - predict(features.to_numpy())
    regrets = np.maximum(4 * short, -short).reshape(-1, 50).mean(axis=1)
    assert [each.regret for each in (*report.reference, *report.windows)] == pytest.approx(regrets)
    assert report.reference_regret == pytest.approx(regrets[:12].mean())
    assert report.to_frame()[["start", "end", "shift"]].values.tolist() == [
        [600, 649, "none"],
        [650, 699, "none"],
    ]
    assert not report.alarm
    assert "No need to retrain." in str(report)


def test_a_large_rise_that_may_be_chance_is_not_called_fine():
    features, demand = days()
    demand[400:450] += 20  # the reference has known worse
    demand[LAST] += 6
    report = watch(features, demand)
    assert report.windows[-1].regret > 2 * report.reference_regret
    assert not report.alarm
    assert "No alarm yet, but regret is up" in str(report)


@pytest.mark.parametrize("labelled", [1, 0.3, 0])
def test_false_alarms_stay_near_the_stated_rate_though_days_are_alike(labelled):
    alarms, naive = [], []
    for seed in range(12):
        features, demand = days(seed, 1100, memory=0.8)
        demand[600:][np.random.default_rng(seed).random(500) >= labelled] = np.nan
        alarms += [window.alarm for window in watch(features, demand).windows]
        windows = features["moon"].to_numpy()[600:].reshape(-1, 50)
        naive += [stats.ks_2samp(features["moon"][:600], w).pvalue < 0.05 for w in windows]
    assert np.mean(alarms) <= 0.11  # three standard errors above 5%, in 120 windows
    assert np.mean(naive) > 0.3


def test_a_change_in_labels_alone():
    features, demand = days()
    report = watch(features, demand + 1.5 * LAST[:, None])
    assert [(w.alarm, w.shift, w.columns) for w in report.windows] == [
        (False, "none", ()),
        (True, "labels", ()),
    ]
    assert report.windows[-1].estimated_high < report.windows[-1].regret
    assert "Retrain." in str(report)
    assert "the labels have changed" in " ".join(str(report).split())


def test_a_minority_of_labels_shows_a_change_in_them():
    features, demand = days()
    demand[600:][np.arange(100) % 3 > 0] = np.nan
    report = watch(features, demand + 10 * LAST[:, None])
    found = [(w.test, w.alarm, w.shift) for w in report.windows]
    assert found == [("both", False, "none"), ("both", True, "labels")]
    assert "Retrain. From row 650 to 699, regret was" in str(report)
    features, demand = days(count=750)
    demand[600:][np.arange(150) % 3 > 0], demand[700:] = np.nan, np.nan
    demand[650:] += 10
    assert watch(features, demand).deciding.start == 650


def test_a_dataset_of_dicts_is_read_through_unpack():
    features, demand = days()
    rows = torch.utils.data.StackDataset(weather=features.to_numpy().copy(), demand=demand)
    settings = {"predict": predict, "problem": PROBLEM, "since": 600, "window": 50}
    report = pto.drift(rows, unpack=("weather", "demand"), **settings)
    assert report.reference == watch(features, demand).reference


def test_a_model_that_does_better_raises_no_alarm():
    features, demand = days()
    perfect = np.where(LAST[:, None], predict(features.to_numpy()), demand)
    last = watch(features, perfect).windows[-1]
    assert last.error_shift > 1
    assert not last.alarm


@pytest.mark.parametrize("labelled", [True, False])
def test_a_column_that_changes_decisions_is_told_from_one_that_does_not(labelled):
    features, demand = days()
    features.loc[600:, "moon"] += 3
    features.loc[650:, "sun"] += 2
    demand[600:] *= 1 if labelled else np.nan
    harmless, harmful = (report := watch(features, demand)).windows
    assert (harmless.alarm, harmless.shift, harmful.alarm, harmful.shift) == (
        *(False, "harmless"),
        *(True, "decisions"),
    )
    (moon,) = harmless.columns
    assert (moon.column, moon.effect, moon.changes_decisions) == ("moon", 0, False)
    assert (moon.size, moon.mean) == pytest.approx((3, 3), abs=0.3)
    sun = harmful.columns[0]
    assert (sun.column, sun.changes_decisions) == ("sun", True)
    assert sun.effect == pytest.approx(4 * 5 * 2, rel=0.2)  # undone, each order is 10 short
    assert (harmful.regret is not None, harmful.test == "regret") == (labelled, labelled)
    regret, _, columns = draw_timeline(report).axes
    assert [label.get_text() for label in columns.get_yticklabels()] == ["moon", "sun"]
    (shaded,) = (each for each in regret.patches if each.get_label() == "alarm")
    assert (shaded.get_x(), shaded.get_width()) == (650, 49)


def test_a_stuck_sensor_is_told_by_its_spread():
    features, demand = days(1)
    features.loc[650:, "sun"] = 0.1
    report = watch(features, demand)
    (sun,) = report.windows[-1].columns
    assert (sun.reference_spread, sun.spread) == (
        pytest.approx(features["sun"][:600].std(ddof=0)),
        0,
    )
    text = " ".join(str(report).split())
    assert f"sun, from a standard deviation of {sun.reference_spread:#.3g} to 0 (and a mean" in text


def test_a_column_that_changes_decisions_is_blamed_though_they_stay_in_their_range():
    features, demand = days()
    features.loc[650:, ["sun", "moon"]] += 2  # which cancel out
    model = {"predict": lambda x: predict(x[:, :1] - x[:, 1:])}
    demand = demand - 5 * days()[0][["moon"]].to_numpy() + 3 * LAST[:, None]
    last = (report := watch(features, demand, **model)).windows[-1]
    assert last.decision_shift < 1
    assert (last.alarm, last.shift) == (True, "decisions")
    assert "labels have changed" not in " ".join(str(report).split())


def test_an_alarm_stands_while_the_next_labels_are_awaited():
    features, demand = days()
    demand[600:] += 3
    report = watch(features, without_last(demand))
    assert [window.alarm for window in report.windows] == [True, False]
    assert report.alarm


def test_context_is_used_and_named():
    features, demand = days()
    rows = pto.Instances(features, demand, context={"underage": np.where(LAST, 40.0, 4.0)})
    last = pto.drift(rows, predict=predict, problem=PROBLEM, since=600, window=50).windows[-1]
    short = (demand - predict(features.to_numpy()))[LAST]
    assert last.regret == pytest.approx(np.maximum(40 * short, -short).mean())
    assert (last.alarm, last.shift) == (True, "decisions")
    assert [(c.column, c.reference_mean, c.mean) for c in last.columns] == [("underage", 4, 40)]


def test_a_separate_reference_is_matched_by_name():
    features, demand = days()
    whole = watch(features, demand)
    earlier, swapped = (features[:600], demand[:600]), features[["moon", "sun"]]
    apart = watch(swapped[600:], demand[600:], since=None, reference=earlier)
    assert [w.p_value for w in apart.windows] == pytest.approx([w.p_value for w in whole.windows])


def test_dates_order_the_rows_and_make_windows_of_four_weeks():
    features, demand = days()
    dates, order = pd.date_range("2023-01-01", periods=350).repeat(2), np.arange(700)[::-1]
    given = features.iloc[order], demand[order]
    report = watch(*given, dates=dates[order], since="2023-11-01", window=None)
    assert report.window == 28
    assert [(w.start, w.end, w.instances) for w in report.windows] == [
        ("2023-11-01", "2023-11-28", 56),
        ("2023-11-19", "2023-12-16", 56),
    ]
    assert report.reference_regret == pytest.approx(
        watch(features, demand, since=608).reference_regret
    )


def test_the_json_keeps_every_key_of_format_1():
    stored = json.loads((Path(__file__).parents[2] / "stored" / "drift.json").read_text())
    features, demand = days()
    features.loc[650:, "sun"] += 2
    found = watch(features, without_last(demand)).to_dict()

    def kinds(data):
        if isinstance(data, list):
            return {kind for each in data for kind in kinds(each)}
        if isinstance(data, dict):
            return {(key, kind) for key, each in data.items() for kind in kinds(each)}
        return {type(data).__name__}

    assert kinds(stored) <= kinds(found)
    assert (found["format"], found["alarm"]) == (stored["format"], stored["alarm"]) == (1, True)
    assert found["reference_regret"] == pytest.approx(stored["reference_regret"])


def test_a_shift_in_distribution_is_the_transport_distance_on_a_line():
    before = torch.randn(400, 1, generator=torch.Generator().manual_seed(0)).double()
    after = before[:40] + 2
    windows = [
        WindowBounds.of(np.arange(len(v)), torch.ones(len(v)).double(), 40) for v in (before, after)
    ]
    (found,) = distribution_shifts(before, after, *windows)[1]
    assert found == pytest.approx(stats.wasserstein_distance(before[:, 0], after[:, 0]), rel=1e-3)


def test_a_limit_is_exceeded_at_its_rate():
    figures = np.random.default_rng(0).gamma(5, size=(2000, 9))
    beyond = [row[8] > UsualRange.of(row[:8], 8).limit(0.05) for row in figures]
    assert np.mean(beyond) == pytest.approx(0.05, abs=0.015)


def test_a_model_that_never_erred_alarms_at_its_first_error():
    features, _ = days()
    demand = predict(features.to_numpy()) + LAST[:, None]
    report = watch(features.assign(moon=1.0), demand)
    assert [(w.alarm, w.columns) for w in report.windows] == [(False, ()), (True, ())]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"predict": None}, "Give one model"),
        ({"checkpoint": "last.ckpt"}, "Give one model"),
        ({"problem": None}, "must be a DecisionProblem"),
        ({"predict": lambda x: x}, "predict gives shape"),
        ({"since": 900}, "leaves no later rows: the rows run from 0 to 699"),
        ({"since": "2024-01-01"}, "not a row's number"),
        ({"since": 5}, "has 5 rows with labels"),
        ({"window": 200}, "at least 4 windows of 200"),
        ({"window": 120}, "100 later rows"),
        ({"window": 0}, "window must be"),
        ({"false_alarm_rate": 5}, "Write 5% as 0.05"),
        ({"reference": days()}, "since is for one set of rows"),
        ({"since": None, "reference": (np.ones((700, 3)), days()[1])}, "features have shape"),
        ({"dates": ["2024-01-01"]}, "1 dates for 700 rows"),
        ({"dates": np.arange(700)}, "not all dates"),
        ({"target": 17}, "takes no options for tables"),
        ({"history": "sales.csv"}, "Only a bundle"),
        ({"windows": 7}, "Unknown file option 'windows'"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(pto.InputError, match=message):
        watch(*days(), **options)
