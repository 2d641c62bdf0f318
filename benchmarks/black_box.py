"""The score-function loss against squared error, where a linear model cannot fit the labels.

The data is generated: labels are a sixth power of five features, with noise, as in Elmachtoub and
Grigas (2022). Each problem shows the loss nothing but ``solve`` and ``objective``. The baseline is
the exact least-squares fit, and the figure is the mean regret on 1,000 new rows. The loss's
defaults and the number of epochs were chosen on other seeds: 0 to 4, and from 100 up.
"""

import torch
from torch import Tensor

import ptotransfer as pto
from benchmarks.harness import Row
from ptotransfer.arrays import using_threads
from ptotransfer.models.losses import make_loss

_LABELS = 12


class QuietestWindow(pto.DecisionProblem):
    """Choose the three periods in a row whose highest label is least."""

    sense = "min"

    def solve(self, labels: Tensor) -> Tensor:
        return labels.unfold(1, 3, 1).amax(dim=2).argmin(dim=1)

    def objective(self, starts: Tensor, labels: Tensor) -> Tensor:
        return labels.gather(1, starts.long()[:, None] + torch.arange(3)).amax(dim=1)


PROBLEMS = {
    "least peak of three periods": QuietestWindow(),
    "knapsack": pto.Knapsack(weights=[3, 4, 5, 6] * 3, capacity=20),
    "newsvendor in packs, with a capacity": pto.Newsvendor(4, 1, pack=0.5, capacity=20),
}


def run(quick: bool) -> list[Row]:
    seeds, epochs, rows = range(5, 6 if quick else 10), 2 if quick else 100, []
    with using_threads(1):
        for name, problem in PROBLEMS.items():
            ours, theirs = torch.tensor([regrets(problem, seed, epochs) for seed in seeds]).T
            wins = f"lower in {int((ours < theirs).sum())} of {len(seeds)} seeds"
            ratio = f"{ours.mean() / theirs.mean():.2f} of it, {wins}"
            rows.append(
                Row(f"Regret, {name}", f"{ours.mean():.3f}", f"{theirs.mean():.3f} (mse)", ratio)
            )
    return rows


def regrets(problem: pto.DecisionProblem, seed: int, epochs: int) -> tuple[float, float]:
    """The test regret of a linear model trained by sfge, and of the least-squares fit."""
    torch.manual_seed(seed)
    features, mixing = torch.randn(1500, 5), torch.randint(0, 2, (5, _LABELS)).float()
    means = ((features @ mixing / 5**0.5 + 3) ** 6 + 1) / 3.5**6
    labels = means * (0.5 + torch.rand(1500, _LABELS))
    model, loss = torch.nn.Linear(5, _LABELS), make_loss("sfge", problem, seed=seed)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.02)
    optimal = problem.solve(labels[:500])
    for _ in range(epochs):
        for rows in torch.randperm(500).split(64):
            optimizer.zero_grad()
            loss(model(features[rows]), labels[rows], optimal=optimal[rows]).mean().backward()
            optimizer.step()
    design = torch.cat([features, torch.ones(1500, 1)], dim=1)
    fitted = design @ torch.linalg.lstsq(design[:500], labels[:500]).solution
    ours, theirs = (
        problem.regret(p[500:], labels[500:]).mean() for p in (model(features).detach(), fitted)
    )
    return float(ours), float(theirs)
