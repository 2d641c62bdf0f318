"""Every problem has a loss that trains it, and no refusal leads to another."""

import re

import networkx as nx
import numpy as np
import pytest
import torch

import ptotransfer as pto
from ptotransfer.models.losses import LOSSES, loss_name, make_loss
from ptotransfer.models.losses.pyepo import METHODS
from support.cases import CASES
from support.problem_cases import RECIPES, ROADS
from support.pyepo_models import linear_data


class Risky(pto.DecisionProblem):
    """Maximise ``y·z − z·z``: linear in the labels, with a fixed quadratic term."""

    sense, linear = "max", True

    def solve(self, labels):
        return labels.numpy(force=True) / 2

    def objective(self, decisions, labels):
        return (decisions * (labels - decisions)).sum(dim=1)


class Peak(pto.DecisionProblem):
    """Choose the two neighbouring periods whose higher label is least."""

    sense = "min"

    def solve(self, labels):
        return labels.unfold(1, 2, 1).amax(dim=2).argmin(dim=1)

    def objective(self, starts, labels):
        return labels.gather(1, starts.long()[:, None] + torch.arange(2)).amax(dim=1)


class Mistaken(Peak):
    linear = True


class Dijkstra(pto.DecisionProblem):
    sense, linear = "min", True

    def solve(self, labels):
        return np.array([self.path(costs) for costs in labels.tolist()])

    def path(self, costs):
        graph = nx.DiGraph([(*e, {"weight": c}) for e, c in zip(ROADS, costs, strict=True)])
        legs = set(nx.utils.pairwise(nx.single_source_dijkstra_path(graph, 0)[4]))
        return [float(edge in legs) for edge in ROADS]

    def objective(self, decisions, labels):
        return (decisions * labels).sum(dim=1)


OWN = {"risky": Risky(), "peak": Peak(), "mistaken": Mistaken(), "dijkstra": Dijkstra()}
AUTO = {"inventory": "sfge", "newsvendor": "newsvendor_cost", "cvxpy": "regret", "peak": "sfge"}


def batch(name):
    """A problem, with predictions and labels for it."""
    rng = np.random.default_rng(0)
    if name in OWN:
        return OWN[name], *torch.tensor(rng.exponential(size=(2, 6, len(ROADS))))
    case = CASES.get(name) or RECIPES[name]()
    return case.problem, *(torch.tensor(case.labels(rng, 6)) for _ in range(2))


def slopes(loss, predictions, *given):
    predictions = predictions.clone().requires_grad_()
    return torch.autograd.grad(loss(predictions, *given).sum(), predictions)[0]


@pytest.mark.parametrize("name", [*CASES, *RECIPES, "risky", "peak"])
def test_auto_and_sfge_give_every_problem_a_gradient(name):
    problem, predictions, labels = batch(name)
    expected = AUTO.get(name.split()[0].strip(","), "SPOPlus")
    assert loss_name("auto", problem) == expected
    samples = 2 if name in RECIPES else 20  # the first are slower to solve
    for loss in (make_loss("auto", problem), make_loss("sfge", problem, n_samples=samples)):
        assert slopes(loss, predictions, labels).abs().sum() > 0


@pytest.mark.parametrize("name", [*OWN, "top 1", "inventory", "newsvendor in packs", "roads"])
def test_the_loss_that_a_refusal_recommends_works(name):
    problem, predictions, labels = batch(name)
    recommended = []
    for loss in LOSSES:
        try:
            slopes(make_loss(loss, problem), predictions, labels)
        except pto.InputError as error:
            [other] = re.findall(r"loss='(\w+)'", error.remedy)
            recommended.append(other)
    assert recommended
    for other in set(recommended):
        assert slopes(make_loss(other, problem), predictions, labels).abs().sum() > 0


def test_spo_plus_counts_a_fixed_quadratic_term():
    # max over z of (2ŷ − y)·z − z·z, less its value at z = y / 2, is ‖ŷ − y‖².
    problem, predictions, labels = batch("risky")
    loss, errors = make_loss("SPOPlus", problem), predictions - labels
    torch.testing.assert_close(loss(predictions, labels), errors.square().sum(dim=1))
    torch.testing.assert_close(slopes(loss, predictions, labels), 2 * errors)


def test_spo_plus_says_why_a_users_dijkstra_fails():
    problem, predictions, labels = batch("dijkstra")
    why = r"Dijkstra failed on negative costs \(ValueError.*2 · predictions − labels"
    with pytest.raises(pto.InputError, match=why):
        make_loss("SPOPlus", problem)(predictions, labels)


def test_spo_plus_warns_of_a_solver_that_misses_the_optimum_of_negative_costs():
    class Deaf(pto.TopK):
        sense = "min"

        def solve(self, labels):  # does not see a negative cost
            return super().solve(-labels.where(labels >= 0, 99))

    with pytest.warns(UserWarning, match="missed the optimum of 2 · predictions − labels"):
        make_loss("SPOPlus", Deaf())(torch.tensor([[0.0, 3.0]]), torch.tensor([[1.0, 2.0]]))


@pytest.mark.parametrize("name", ["sfge", *METHODS])
def test_every_noisy_copy_is_solved_under_its_own_rows_context(name):
    class Marked(pto.TopK):
        """Each row's labels are of a size that tells its context."""

        def solve(self, labels, context):
            assert torch.equal(labels.mean(dim=1).log10().round(), context["digits"])
            return super().solve(labels)

    digits = torch.tensor([5.0, 3, 4])
    labels = 10 ** digits[:, None] + torch.tensor([1.0, 2, 3])
    options = {"two_sides": True} if name in ("PG", "IMLE", "AIMLE") else {}
    options |= {"sigma": 0.01} if name in ("PG", "PFYMul", "DPOMul") else {}
    options |= {"lambd": 0.01} if name in ("DBB", "IMLE") else {}
    loss = make_loss(name, Marked(), **options)
    loss.restore(loss.memory() | {"adapted": {"alpha": 0.01, "grad_norm_avg": 1}})
    if name in ("NCE", "CMAP") or name.endswith("LTR"):
        with pytest.raises(pto.InputError, match="whose context may not allow them"):
            loss(labels, labels, {"digits": digits})
    else:
        assert slopes(loss, labels.flip(1), labels, {"digits": digits}).isfinite().all()


def test_spo_plus_with_a_context_is_that_of_each_rows_own_problem():
    _, predictions, labels = batch("knapsack")
    weights, capacities = [3, 4, 5, 2, 6, 1], torch.arange(6) * 3
    found = make_loss("SPOPlus", pto.Knapsack(weights))(
        predictions, labels, {"capacity": capacities}
    )
    for row, capacity in enumerate(capacities):
        alone = make_loss("SPOPlus", pto.Knapsack(weights, capacity))(predictions, labels)
        assert found[row] == alone[row]


def test_sfge_is_the_smoothed_regret_and_its_gradient():
    # The wrong item, which costs 2, is chosen unless the noise makes up its lead of 1.
    predictions, labels = torch.tensor([[1.0, 0.0]]), torch.tensor([[-1.0, 1.0]])
    sigma = 0.5 * (torch.tensor([2.0, 1.0]) + 1.5) / 2
    gap = torch.distributions.Normal(0, sigma.norm())
    loss = make_loss("sfge", pto.TopK(), n_samples=40_000, seed=0)
    regret = 2 * gap.cdf(torch.tensor(1)).item()
    assert loss(predictions, labels).item() == pytest.approx(regret, rel=0.02)
    slope = 2 * gap.log_prob(torch.tensor(1)).exp().item()
    assert slopes(loss, predictions, labels)[0].tolist() == pytest.approx([slope, -slope], rel=0.05)


@pytest.mark.parametrize("unit", [1e-2, 1e3])
def test_sfge_trains_on_a_black_box_in_any_unit(unit):
    torch.manual_seed(0)
    problem, (features, labels) = Peak(), linear_data((6,), 256)
    model, loss = torch.nn.Linear(4, 6), make_loss("sfge", problem)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.05)
    before = problem.regret(model(features[128:]), labels[128:]).mean()
    for _ in range(60):
        optimizer.zero_grad()
        loss(unit * model(features[:128]), unit * labels[:128]).mean().backward()
        optimizer.step()
    assert problem.regret(model(features[128:]), labels[128:]).mean() < 0.25 * before


def test_sfge_resumes_with_the_same_noise_and_validation_draws_none():
    problem, predictions, labels = batch("peak")
    unbroken, resumed = make_loss("sfge", problem, seed=1), make_loss("sfge", problem, seed=2)
    first = slopes(unbroken, predictions, labels)
    resumed.restore(unbroken.memory())
    resumed.eval()(predictions, labels)
    second = slopes(resumed.train(), predictions, labels)
    assert torch.equal(second, slopes(unbroken, predictions, labels))
    assert not torch.equal(first, second)


@pytest.mark.parametrize("name", ["sfge", "PFY"])
def test_an_error_in_a_noisy_copy_names_the_batchs_row(name):
    problem, labels = pto.GraphPath([(0, 1), (1, 2)], start=1), torch.ones(3, 2)
    with pytest.raises(pto.InputError, match="row 2 has no path"):
        make_loss(name, problem)(labels, labels, {"end": torch.tensor([2, 2, 0])}, optimal=labels)
