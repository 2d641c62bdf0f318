import io

import pyepo
import pytest
import torch

import ptotransfer as pto
from ptotransfer.models.losses import make_loss
from ptotransfer.models.losses.pyepo import METHODS
from ptotransfer.problems.pyepo import as_optmodel
from support.pyepo_models import TourModel, linear_data, program

PROBLEMS = {
    "top-k": (lambda: pto.TopK(k=2), (6,)),
    "path": (lambda: pto.ShortestPath(length_weight=0.5), (4, 4)),
    "wrapped": (lambda: pto.PyEPOProblem(TourModel(5)), (10,)),
}
QUICK = {name: {"max_iter": 5} for name in ("RFY", "RFWO")}


def gradient(loss, predictions, *given):
    predictions = predictions.clone().requires_grad_()
    values = loss(predictions, *given)
    return values.detach(), torch.autograd.grad(values.sum(), predictions)[0]


def batches(count, shape=(6,)):
    return [
        (linear_data(shape, 8, seed)[1], linear_data(shape, 8, 100 + seed)[1])
        for seed in range(count)
    ]


@pytest.mark.parametrize("kind", PROBLEMS)
@pytest.mark.parametrize("name", METHODS)
def test_each_loss_lowers_regret(name, kind):
    build, shape = PROBLEMS[kind]
    problem, (features, labels) = build(), linear_data(shape, 128)
    torch.manual_seed(0)
    predictor = pto.MLP(4, shape, output="softplus")
    loss = make_loss(name, problem, **QUICK.get(name, {}))
    optimizer = torch.optim.Adam(predictor.parameters(), lr=0.1)
    before = problem.regret(predictor(features[64:]), labels[64:]).mean()
    for step in range(16):
        rows = slice(step % 2, 64, 2)
        optimizer.zero_grad()
        loss(predictor(features[rows]), labels[rows]).mean().backward()
        optimizer.step()
    assert problem.regret(predictor(features[64:]), labels[64:]).mean() < 0.7 * before


@pytest.mark.parametrize("kind", ["path", "program"])
def test_spo_plus_is_pyepos_solved_row_by_row(kind):
    if kind == "program":
        problem, shape = pto.PyEPOProblem(model := program()), (4,)
    else:
        problem, shape = pto.ShortestPath(length_weight=1), (4, 4)
        model = as_optmodel(problem, shape)
    [(predictions, labels)] = batches(1, shape)
    decisions = problem.solve(labels)
    given = labels.flatten(1), decisions.flatten(1), problem.objective(decisions, labels)[:, None]
    theirs = pyepo.func.SPOPlus(model, reduction="none")
    expected = gradient(theirs, predictions.flatten(1), *given)
    values, slopes = gradient(make_loss("spo+", problem), predictions, labels)
    assert slopes.any()
    torch.testing.assert_close((values, slopes.flatten(1)), expected)


def test_spo_plus_on_a_worked_example():
    # 2ĉ − c = (−1, 6) picks the second item, for 6 − 2·1 + 3.
    loss = make_loss("SPOPlus", pto.TopK())
    values, slopes = gradient(loss, torch.tensor([[1.0, 4.0]]), torch.tensor([[3.0, 2.0]]))
    assert (values.tolist(), slopes.tolist()) == ([7], [[-2, 2]])


@pytest.mark.parametrize(
    ("build", "shape"), [PROBLEMS["path"], (lambda: pto.PyEPOProblem(program()), (4,))]
)
def test_a_layers_loss_is_the_regret_with_its_fixed_costs(build, shape):
    problem, [(predictions, labels)] = build(), batches(1, shape)
    losses = make_loss("NID", problem)(predictions, labels)
    assert losses.any()
    torch.testing.assert_close(losses, problem.regret(predictions, labels))


def test_a_batch_is_solved_at_once():
    sizes = []

    class Counting(pto.TopK):
        def solve(self, labels):
            sizes.append(len(labels))
            return super().solve(labels)

    make_loss("PFY", Counting(), n_samples=5)(*batches(1)[0])
    assert sizes == [8, 40]


def test_a_layer_keeps_its_gradient_under_a_mean_over_many_rows():
    predictions, labels = torch.tensor([[1.0, 4.0]] * 1000), torch.tensor([[3.0, 2.0]] * 1000)
    values = make_loss("DBB", pto.TopK())(predictions.requires_grad_(), labels)
    values.mean().backward()
    assert values[0] == 1
    assert predictions.grad[0].tolist() == pytest.approx([-1e-4, 1e-4])


@pytest.mark.parametrize("name", METHODS)
def test_validation_and_a_restart_leave_training_as_it_was(name):
    options = {"solve_ratio": 0.7, **QUICK.get(name, {})}
    unbroken, broken = (make_loss(name, pto.TopK(k=2), seed=1, **options) for _ in range(2))
    *training, validation = batches(4)
    for batch in training:
        expected = gradient(unbroken, *batch)
        gradient(broken.eval(), *validation)
        torch.save(broken.memory(), file := io.BytesIO())
        broken = make_loss(name, pto.TopK(k=2), seed=2, **options)
        broken.restore(torch.load(io.BytesIO(file.getvalue()), weights_only=True))
        torch.testing.assert_close(gradient(broken, *batch), expected, rtol=0, atol=0)
    assert torch.equal(broken.solutions, unbroken.solutions)
    assert broken.adapted == unbroken.adapted


@pytest.mark.parametrize("name", ["PFY", "DPO", "IMLE"])
def test_noise_follows_the_global_seed_and_differs_from_step_to_step(name):
    def run(seed):
        torch.manual_seed(seed)
        loss = make_loss(name, pto.TopK())
        return [loss(*batches(1)[0]).tolist() for _ in range(2)]

    first, second = run(0)
    assert run(0) == [first, second]
    assert run(1)[0] != first != second


def test_a_problem_that_only_claims_to_be_linear_is_refused():
    class Squared(pto.TopK):
        def objective(self, decisions, labels):
            return (decisions * labels**2).sum(dim=1)

    with pytest.raises(pto.InputError, match="says that it is linear"):
        make_loss("SPOPlus", Squared())(*batches(1)[0])


def test_nan_does_not_pass_silently():
    with pytest.raises(pto.InputError, match="predictions: row 0"):
        make_loss("NCE", pto.TopK())(torch.full((2, 3), torch.nan), torch.ones(2, 3))
