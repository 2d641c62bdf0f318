"""Ranking Warcraft sources by the default rule, beside training the ResNet on each of them.

The maps are generated. Every source puts its own costs on one set of maps, which saves memory
and no work: nothing computed for one source is reused for another.
"""

import numpy as np
import torch

import ptotransfer as pto
from benchmarks.harness import Row, best_time, compare
from ptotransfer.arrays import using_threads
from ptotransfer.datasets.warcraft.generator import generate_maps
from ptotransfer.datasets.warcraft.terrain import terrain_costs

EPOCHS, BATCH = 60, 70


def epoch_time(source: pto.Instances, problem: pto.DecisionProblem, epochs: int) -> float:
    """The fastest of a few epochs in a bare loop, with no Lightning and no validation."""
    module = pto.WarcraftModule(problem, network="resnet")
    optimizer = torch.optim.Adam(module.parameters(), lr=5e-4)

    def epoch() -> None:
        for rows in torch.randperm(len(source)).split(BATCH):
            optimizer.zero_grad()
            module.loss(module(source.features[rows]), source.labels[rows]).mean().backward()
            optimizer.step()

    return best_time(epoch, epochs)


def run(quick: bool) -> list[Row]:
    count, size, target_size, epochs = (4, 70, 20, 1) if quick else (30, 1000, 100, 2)
    problem, tables = pto.ShortestPath(), [terrain_costs(shift_seed=i) for i in range(count)]
    images, terrain = generate_maps(size)
    sources = {str(i): pto.Instances(images, table[terrain]) for i, table in enumerate(tables)}
    images, terrain = generate_maps(target_size, split="val")
    target = pto.Instances(images, terrain_costs()[terrain])
    # What training would find if every model learnt its source's costs without error.
    ideal = [problem.regret(table[terrain], target.labels).mean() for table in tables]

    def rank() -> None:
        scores = pto.rank_sources(sources, target, problem).scores
        assert np.corrcoef(scores.values, ideal)[0, 1] > 0.9

    rows = []
    for used in (1, 2):
        with using_threads(used):
            ours = best_time(rank, 1)
            peer = count * EPOCHS * epoch_time(sources["0"], problem, epochs)
        work = f"Rank {count} Warcraft sources of {size:,} maps, {used} thread{'s' * (used > 1)}"
        name = f"ResNet, {EPOCHS} epochs each, extrapolated from {epochs} measured"
        rows.append(compare(work, ours, name, peer))
    return rows
