"""Arrays and problems as users bring them give the clean answer, or an error."""

import numpy as np
import pytest
import torch

import ptotransfer as pto
from ptotransfer.ranking.rules import RULES
from support.ranking import NEWSVENDOR, store, stores

SOURCE, TARGET = store(30, 1), store(8, 0)


class Orders(pto.DecisionProblem):
    """A newsvendor that, like most code, broadcasts whatever shapes it is given."""

    sense = "min"

    def solve(self, labels):
        return labels

    def objective(self, decisions, labels):
        short = labels - decisions
        return torch.maximum(4 * short, -short).reshape(len(labels), -1).sum(dim=1)


def items(rows, seed):
    features = np.random.default_rng(seed).uniform(1, 2, (rows, 4, 1))
    return pto.Instances(features, np.sin(5 * features[..., 0]) + 1 + seed)


def score(source, target, by="auto", problem=NEWSVENDOR):
    return pto.rank_sources({"a": source}, target, problem, by=by, bootstrap=0).ranking[0].score


@pytest.mark.parametrize("by", ["distance", "transported_regret", "matched_regret"])
@pytest.mark.parametrize("flat", ["labels", "decisions"])
def test_a_vector_is_not_broadcast_against_a_column(by, flat):
    arrays = {"labels": SOURCE.labels, flat: SOURCE.labels[:, 0]}
    found = score(pto.Instances(SOURCE.features, **arrays), TARGET, by, Orders())
    assert found == pytest.approx(score(SOURCE, TARGET, by))


def test_supplied_decisions_are_not_broadcast_against_their_own_labels():
    target = pto.Instances(TARGET.features, TARGET.labels, decisions=TARGET.labels[:, 0])
    assert score(SOURCE, target, "distance", Orders()) == score(SOURCE, TARGET, "distance")


def test_grey_images_may_have_a_channel_axis_on_one_side_only():
    images = np.random.default_rng(0).random((6, 4, 4))
    costs = images[:, ::2, ::2]
    source, target = pto.Instances(images, costs), pto.Instances(images[:, None], costs + 1)
    assert score(source, target) == score(pto.Instances(images[:, None], costs), target)


@pytest.mark.parametrize("by", ["matched_regret", "item_regret"])
def test_a_targets_own_poor_decisions_do_not_make_a_poor_source_look_good(by):
    source, target = items(9, 1), items(5, 0)
    decided = pto.Instances(target.features, target.labels, decisions=target.labels + 1)
    assert score(source, decided, by) == score(source, target, by) > 1


@pytest.mark.parametrize("by", RULES)
def test_a_row_without_mass_counts_for_nothing_however_wild(by):
    def padded(data):
        rows = [torch.cat([1e9 * values[:1], values]) for values in (data.features, data.labels)]
        return pto.Instances(*rows, masses=np.arange(len(data) + 1) > 0)

    source, target = items(9, 1), items(5, 0)
    assert score(padded(source), padded(target), by) == pytest.approx(score(source, target, by))


@pytest.mark.parametrize(("value", "mass", "noted"), [(99999, 1, 1), (99999, 0, 0), (8, 1, 0)])
def test_a_wild_feature_that_blurs_the_matching_is_noted(value, mass, noted):
    features, masses = SOURCE.features.clone(), np.ones(len(SOURCE))
    features[3], masses[3] = value, mass
    sources = {"wild": pto.Instances(features, SOURCE.labels, masses=masses), "tame": SOURCE}
    ranking = pto.rank_sources(sources, TARGET, NEWSVENDOR, bootstrap=0)
    assert sum("A few rows of 'wild' have" in note for note in ranking.notes) == noted


def test_rounding_does_not_order_sources_with_one_label():
    def level(data):
        return pto.Instances(data.features, np.full((len(data), 1), 0.1))

    assert score(level(SOURCE), level(TARGET)) == 0


@pytest.mark.parametrize("names", [(7, "a", None), (("x", 1), ("x", 2), ("y", 1))])
def test_any_key_names_a_source(names):
    ranking = pto.rank_sources(dict(zip(names, stores().values(), strict=True)), TARGET, NEWSVENDOR)
    assert ranking.to_frame().source[0] == ranking.best == names[1]


def test_a_problem_that_states_the_wrong_sense_is_refused():
    class Backwards(Orders):
        sense = "max"

    with pytest.raises(pto.InputError, match='sense is "max"'):
        score(SOURCE, TARGET, problem=Backwards())


@pytest.mark.parametrize("measure", [pto.dataset_distance, pto.transported_regret])
def test_a_decision_that_is_infeasible_for_another_row_is_no_number(measure):
    class NeverShort(Orders):
        def objective(self, decisions, labels):
            return torch.where(decisions < labels, torch.inf, decisions - labels)

    with pytest.raises(pto.InputError, match="NeverShort is NaN or infinite"):
        measure(SOURCE, TARGET, NeverShort())
