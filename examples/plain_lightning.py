"""The callback in a Lightning project that knows nothing else of ptotransfer.

A model forecasts demand from the weather, on generated data. Two other shops will use it.
"""

import lightning as L
import torch
from torch.utils.data import DataLoader, TensorDataset

import ptotransfer as pto


class Forecaster(L.LightningModule):
    def __init__(self):
        super().__init__()
        self.net = torch.nn.Linear(3, 1)

    def forward(self, weather):
        return self.net(weather)

    def training_step(self, batch, index):
        weather, demand = batch
        return torch.nn.functional.mse_loss(self(weather), demand)

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0.02)


def shop(days, sun_effect):
    weather = torch.randn(days, 3)
    demand = 10 + sun_effect * weather[:, :1] + 0.5 * torch.randn(days, 1)
    return TensorDataset(weather, demand.relu())


L.seed_everything(0)
watch = pto.DecisionDistanceCallback(
    targets={"seaside": shop(100, sun_effect=3.5), "station": shop(100, sun_effect=-2)},
    problem=pto.Newsvendor(underage=4, overage=1),
)
trainer = L.Trainer(max_epochs=10, callbacks=[watch], logger=L.pytorch.loggers.CSVLogger("."))
trainer.fit(Forecaster(), DataLoader(shop(400, sun_effect=3), batch_size=25, shuffle=True))

for row in watch.results:
    print("{target}: score {score:.2f}, shift {shift:.2f}, regret {regret:.2f}".format(**row))
print(f"Curves and pictures are in {trainer.log_dir}")
