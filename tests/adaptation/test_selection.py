import numpy as np
import pytest

import ptotransfer as pto
from ptotransfer.adaptation.selection import assign_folds, choose, select
from ptotransfer.adaptation.strategies import STRATEGIES
from support.shops import OFFICE, SETTINGS, saved, shops

NOISE = np.resize([1.0, -1.0], 28)  # its mean has a standard error of 0.19


@pytest.mark.parametrize(
    ("saving", "sources", "chosen"),
    [(0.1, 3, "blend"), (0.3, 3, "pooled"), (0.3, 30, "blend"), (0.5, 30, "pooled")],
)
def test_the_default_gives_way_only_to_a_clear_saving(saving, sources, chosen):
    assert choose({"blend": np.full(28, 5.0), "pooled": 5 - saving + NOISE}, sources) == chosen


def test_the_cheapest_clear_winner_is_chosen():
    costs = {"blend": np.full(28, 5.0), "weighted": 4 + NOISE, "target_alone": 3 + NOISE}
    assert choose(costs, 30) == "target_alone"


def test_folds_are_runs_of_dates_and_never_part_one():
    dates = np.datetime64("2024-01-01") + np.array([7, 7, 0, 1, 2, 3, 4, 5, 6])
    assert assign_folds(9, dates, seed=0).tolist() == [3, 3, 0, 0, 1, 1, 2, 2, 3]
    assert np.bincount(assign_folds(9, None, seed=0)).tolist() == [3, 2, 2, 2]


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    return pto.transfer(saved(shops(), tmp_path_factory.mktemp("shops")), target="007", **SETTINGS)


def test_a_held_out_label_reaches_no_other_rows_order(found):
    """A row's own fold mates are decided by the same model, which must not have seen the row."""
    library, target = (
        found.report.selection.evidence.sources,
        found.report.selection.evidence.target,
    )
    changed = target.take(np.arange(28))
    changed.labels[8] *= 50
    costs = select(library, changed, np.arange(28) // 7).costs
    mates = [7, *range(9, 14)]
    for name in STRATEGIES:
        assert costs[name][mates] == pytest.approx(
            found.report.selection.costs[name][mates], rel=1e-9
        )
    assert costs["blend"][:7] != pytest.approx(found.report.selection.costs["blend"][:7])


def test_nothing_from_the_latest_week_reaches_its_check(found, tmp_path):
    frame = shops()
    checked = (frame["store"] == "007") & (frame["date"] < "2024-03-24")
    late = (frame["date"] >= "2024-03-18") & ~checked
    frame.loc[late, ["demand", "temperature"]] *= 9
    frame.loc[late, "sky"] = "snow"
    again = pto.transfer(saved(frame, tmp_path), target="007", **SETTINGS)
    assert again.check.start == "2024-03-18"
    for name in STRATEGIES:
        assert again.check.costs[name][:6].tolist() == found.check.costs[name][:6].tolist()


def test_the_like_source_leads_every_strategy(found):
    for name in ("blend", "weighted", "ranked_tuned", "validated_tuned"):
        assert found.report.selection.models[name].sources["big"] > 0.95
    assert found.report.selection.models["pooled"].sources == {"big": 0.5, "office": 0.5}


def test_the_winner_is_trained_again_on_every_row(found):
    own = shops().query("store == '007'")["demand"]
    assert found.bundle.label_scale == pytest.approx(own.mean())
    assert len(found.report.selection.evidence.target) == 28


def test_it_says_when_transfer_helps(tmp_path):
    """Two weeks are too few to learn seven weekdays and the weather from."""
    result = pto.transfer(saved(shops(new_days=14, noise=0.01), tmp_path), target="007", **SETTINGS)
    assert result.helps == "yes"
    assert result.verdict.startswith("Transfer helps")
    result.check.costs[result.report.alternative][:] = 0
    assert result.helps == "unclear"


def test_it_says_when_transfer_does_not_help(tmp_path):
    stores = {"office": (1000, OFFICE), "007": (100, np.ones(7))}
    path = saved(shops(stores, new_days=8), tmp_path)
    result = pto.transfer(path, target="007", **SETTINGS | {"scale_labels": False})
    assert (result.bundle.strategy, result.bundle.sources) == ("target_alone", {})
    assert result.helps == "no"
    assert "Transfer does not help here" in str(result)
    assert "scale_labels=True" in result.notes[0]


def test_four_weeks_of_growth_are_not_taken_for_a_season(tmp_path):
    frame = shops(days=28).assign(demand=lambda table: table["demand"] + table["date"].dt.day)
    settings = SETTINGS | {"date_parts": ["weekday", "season"]}
    result = pto.transfer(saved(frame, tmp_path), target="007", **settings)
    alone = result.report.selection.models["target_alone"].model[0]
    seasonal = ["season" in name for name in result.bundle.encoding.inputs]
    assert alone[:-1][seasonal] == pytest.approx([0, 0], abs=1e-6)


def test_the_order_of_the_files_rows_changes_nothing(found, tmp_path):
    shuffled = saved(shops().sample(frac=1, random_state=0), tmp_path)
    again = pto.transfer(shuffled, target="007", **SETTINGS)
    assert again.bundle.coefficients == pytest.approx(found.bundle.coefficients, abs=1e-5)
