"""Classes that the tests of `fit` name in their configs."""

from lightning.pytorch import Callback


class Interrupt(Callback):
    """Presses Ctrl-C as an epoch begins."""

    def __init__(self, epoch: int):
        self.epoch = epoch

    def on_train_batch_start(self, trainer, *args):
        if trainer.current_epoch == self.epoch:
            raise KeyboardInterrupt
