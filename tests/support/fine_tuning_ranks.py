"""Fine-tuning as one of two DDP processes runs it."""

import os

import torch

import ptotransfer as pto
from support.fitting import quiet_trainer
from support.transfer import our_module, transfer_data


def outcomes(batch_size, **strategy):
    """The weights and the score, with frozen layers and then with a correction."""
    found = []
    for settings in ({"frozen": ["body"]}, {"correction": 0.3}):
        module = our_module(optimizer="sgd", learning_rate=0.01)
        tuning = pto.FineTuning(2, **settings)
        trainer = quiet_trainer(max_epochs=4, callbacks=[tuning], **strategy)
        trainer.fit(module, transfer_data(1, batch_size=batch_size))
        found.append((module.state_dict(), tuning.tuned_score))
    return found


def train(rank, folder):
    os.environ["LOCAL_RANK"] = str(rank)
    # Meeting through a file leaves no port open but Gloo's own, on the loopback interface.
    meeting = (folder / "meeting").as_uri()
    torch.distributed.init_process_group("gloo", meeting, world_size=2, rank=rank)
    torch.save(outcomes(20, devices=2, strategy="ddp"), folder / f"{rank}.pt")
    torch.distributed.barrier()
    torch.distributed.destroy_process_group()
