"""Small newsvendor domains, and modules that know nothing of ptotransfer."""

import numpy as np
import torch
from lightning.pytorch import Callback, LightningModule
from torch import nn

import ptotransfer as pto

PROBLEM = pto.Newsvendor(4, 1)


def domain(slope, rows, seed, tag=0.0):
    """Demand of about ``5 + slope · x``. The second feature tells a test whose row it sees."""
    random = np.random.default_rng(seed)
    x = random.uniform(-1, 1, rows)
    demand = 5 + slope * x + random.normal(0, 0.1, rows)
    features = np.column_stack([x, np.full(rows, tag / 1000)])
    return pto.Instances(features.astype("f4"), demand[:, None].astype("f4"))


def sources():
    slopes = {"alike": 3.0, "opposed": -3.0, "flat": 0.0}
    return {name: domain(slope, 40, i, i + 1) for i, (name, slope) in enumerate(slopes.items())}


def transfer_data(slope=3.0, **settings):
    settings = {"batch_size": 20, **settings}
    return pto.TransferDataModule(sources(), domain(slope, 12, 9), PROBLEM, **settings)


def tags(features):
    """How many rows come from the target, and from each of `sources` in turn."""
    return np.bincount((1000 * features[:, 1]).round().long(), minlength=4).tolist()


def our_module(**settings):
    settings = {"hidden": [4], "learning_rate": 0.2, "milestones": (), "seed": 0, **settings}
    return pto.NewsvendorModule(PROBLEM, features=2, **settings)


class Plain(LightningModule):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.net = nn.Sequential(nn.Linear(2, 4), nn.BatchNorm1d(4), nn.Linear(4, 1))

    def forward(self, x):
        return self.net(x)

    def training_step(self, batch, batch_idx):
        x, y = batch
        return nn.functional.mse_loss(self(x), y)

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0.1)


class Recorder(Callback):
    """Keeps each epoch's features, its last learning rate, and the weights that it began with."""

    def __init__(self):
        self.features, self.rates, self.weights = {}, {}, {}

    def on_train_epoch_start(self, trainer, module):
        self.weights[trainer.current_epoch] = {k: v.clone() for k, v in module.state_dict().items()}

    def on_train_batch_end(self, trainer, module, outputs, batch, batch_idx):
        epoch, x = trainer.current_epoch, batch["x"] if isinstance(batch, dict) else batch[0]
        self.features[epoch] = torch.cat([self.features.get(epoch, x[:0]), x])
        self.rates[epoch] = trainer.optimizers[0].param_groups[0]["lr"]
