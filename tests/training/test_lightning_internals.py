"""Each private name of Lightning's that we use still does what we take it to do."""

from lightning.fabric.utilities.distributed import DistributedSamplerWrapper
from lightning.pytorch import LightningModule
from lightning.pytorch.loggers import CSVLogger, WandbLogger
from lightning.pytorch.strategies import DDPStrategy

from ptotransfer.training import lightning_internals as internals
from support.fitting import quiet_trainer


def test_a_wandb_loggers_modes_are_read_and_set():
    assert internals.wandb_modes(WandbLogger()) == []
    logger = WandbLogger(offline=True, mode="disabled", settings={"mode": "offline"})
    assert internals.wandb_modes(logger) == ["dryrun", "disabled", "offline"]
    logger = WandbLogger()
    internals.set_wandb_mode(logger, "offline")
    assert internals.wandb_modes(logger) == ["offline"]


def test_a_wandb_loggers_prefix_and_uploads_and_a_trainers_step_are_read():
    plain, given = WandbLogger(), WandbLogger(prefix="a", log_model=True)
    assert [internals.key_prefix(each) for each in (plain, given)] == ["", "a-"]
    assert [internals.uploads_checkpoints(each) for each in (plain, given)] == [False, True]
    assert internals.logging_step(quiet_trainer()) == 0


def test_hyperparameters_that_are_set_reach_a_logger(tmp_path):
    class Idle(LightningModule):
        def test_step(self, batch, batch_idx): ...

    module = Idle()
    internals.set_hyperparameters(module, {"width": 3})
    quiet_trainer(logger=CSVLogger(tmp_path, "", "")).test(module, [[0]], verbose=False)
    assert module.hparams.width == 3
    assert (tmp_path / "hparams.yaml").read_text() == "width: 3\n"


def test_strategies_that_train_a_copy_are_known():
    assert internals.trains_a_copy(DDPStrategy(start_method="spawn"))
    assert not internals.trains_a_copy(DDPStrategy())


def test_a_users_sampler_is_found_inside_lightnings_wrapper():
    own = [3, 1, 2]
    assert (
        internals.unwrapped_sampler(DistributedSamplerWrapper(own, num_replicas=2, rank=0)) is own
    )
    assert internals.unwrapped_sampler(own) is own
