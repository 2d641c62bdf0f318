"""Each private name of Lightning's that we use still does what we take it to do."""

from lightning.pytorch.loggers import WandbLogger

from ptotransfer.training import lightning_internals as internals


def test_a_wandb_loggers_modes_are_read_and_set():
    assert internals.wandb_modes(WandbLogger()) == []
    logger = WandbLogger(offline=True, mode="disabled", settings={"mode": "offline"})
    assert internals.wandb_modes(logger) == ["dryrun", "disabled", "offline"]
    logger = WandbLogger()
    internals.set_wandb_mode(logger, "offline")
    assert internals.wandb_modes(logger) == ["offline"]
