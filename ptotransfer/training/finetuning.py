"""The callback that turns a run from the sources to the target."""

# The hooks are typed for one of Lightning's two package names, and serve both.
# mypy: disable-error-code="override"

import math
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

import pytorch_lightning
import torch
from lightning.pytorch import Callback, LightningModule, Trainer
from lightning.pytorch.callbacks import EarlyStopping
from lightning.pytorch.utilities import rank_zero_info
from torch import Tensor, nn

from ptotransfer.distance.sample import Sample
from ptotransfer.errors import InputError, check_count, check_number, naming
from ptotransfer.files import check_format
from ptotransfer.models.losses import Loss
from ptotransfer.problems.base import DecisionProblem
from ptotransfer.training import correction as corrections
from ptotransfer.training.checkpoints import read_weights_file
from ptotransfer.training.data.base import SplitDataModule
from ptotransfer.training.data.transfer import TransferDataModule
from ptotransfer.training.lightning_internals import trains_a_copy
from ptotransfer.training.scores import SplitScorer, loader_at, problem_of
from ptotransfer.training.sources import SourceReader
from ptotransfer.training.starting import named_layers

FORMAT = 1

_DEFAULT_START = 0.75
_USUAL_MONITORS = ("val/regret", "val/loss", "val_loss")
_PROGRESS = ("start_epoch", "start_step", "kept", "_highest_rates", "_loss_unit")
_STATE = (*_PROGRESS, "_source_scores", "_source_weights", "_best_scores", "_best_weights")


class FineTuning(Callback, pytorch_lightning.Callback):  # type: ignore[misc]
    """Fine-tune on the target for the last epochs of a run, and keep the result only if it helps.

    The *source model* is the module as it stands when fine-tuning starts. From then on, a
    `TransferDataModule` serves the target's rows alone. After each epoch the module is scored on
    the validation rows, and the run ends with the best one, which may be the source model.

    Args:
        start: When to start: a share of ``max_epochs`` below 1, or a whole epoch. By default
            0.75 with a `TransferDataModule`, and otherwise at once, for a model that is pretrained.
            It starts sooner if ``EarlyStopping`` is one check away from ending the run.
        rate: The learning rate, as a share of the highest that the run has had. It replaces any
            schedule.
        pull: The strength of the pull towards the source model (L2-SP). The loss of all the
            target's rows together, in units of one row's first loss, gains ``pull / 2`` times the
            squared distance of the weights from the source model's.
        frozen: Names of layers to hold still, such as ``"body"``.
        correction: A bound such as 0.2. The whole model is then frozen, and a small network learns
            to multiply each prediction by a factor within 1 ± that. ``rate`` is then 1 by default.
        monitor: A logged validation metric to score by, where lower is better. By default the
            score is the regret of what the module's ``forward`` predicts. Few rows often give
            equal regrets, and the lesser squared error then wins.

    Attributes:
        start_epoch: The first epoch of fine-tuning.
        start_step: The trainer's ``global_step`` then, or ``None`` before it.
        kept: ``"source"`` or ``"fine-tuned"``, once the run has ended.
    """

    def __init__(
        self,
        start: int | float | None = None,
        *,
        rate: float | None = None,
        pull: float = 1.0,
        frozen: Sequence[str] = (),
        correction: float | None = None,
        monitor: str | None = None,
    ) -> None:
        if isinstance(start, float) and start.is_integer():  # a config's 3 may arrive as 3.0
            start = int(start)
        if isinstance(start, float) and not 0 <= start < 1:
            remedy = "Give a share of max_epochs below 1, or an epoch as a whole number."
            raise InputError(f"start is {start}.", argument="start", remedy=remedy)
        if start is not None and not isinstance(start, float):
            check_count(start, "start", minimum=0)
        if correction is not None and check_number(correction, "correction", positive=True) > 1:
            remedy = "Give a bound of at most 1, such as 0.2."
            raise InputError(f"correction is {correction}.", argument="correction", remedy=remedy)
        if correction is not None and frozen:
            fault = "correction freezes the whole model."
            raise InputError(fault, argument="frozen", remedy="Leave out frozen.")
        self.start, self.frozen, self.correction, self.monitor = start, frozen, correction, monitor
        usual_rate = 0.4 if correction is None else 1.0
        self.rate = check_number(usual_rate if rate is None else rate, "rate", positive=True)
        self.pull = check_number(pull, "pull")
        self._reset()

    def _reset(self) -> None:
        self.start_epoch: int | None = None
        self.start_step: int | None = None
        self._source_scores: tuple[float, ...] = ()
        self._best_scores: tuple[float, ...] = ()
        self.kept: Literal["source", "fine-tuned"] | None = None
        self._highest_rates: list[float] = []
        self._loss_unit: float | None = None
        self._source_weights: dict[str, Any] = {}
        self._best_weights: dict[str, Any] = {}
        self._scorer: SplitScorer | None = None
        self._held: list[nn.Module] = []
        self._modes: dict[nn.Module, bool] = {}
        self._target_rows: float = math.inf
        self._sanity_steps: int | float | None = None

    @property
    def source_score(self) -> float | None:
        """The source model's validation score."""
        return self._source_scores[0] if self._source_scores else None

    @property
    def tuned_score(self) -> float | None:
        """The best validation score of any epoch of fine-tuning."""
        return self._best_scores[0] if self._best_scores else None

    @staticmethod
    def load(module: nn.Module, path: str | Path) -> None:
        """Load a checkpoint into a module of your own, together with any correction in it."""
        weights = read_weights_file(path).get("state_dict", {})
        corrections.attach_stored_correction(module, weights)
        module.load_state_dict(weights)

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        if stage != "fit":
            return
        self._reset()
        if self.correction is not None and not hasattr(pl_module, corrections.NAME):
            if not isinstance(data := _data_of(trainer), SplitDataModule):
                raise InputError(
                    "correction takes its size from the target's rows.",
                    argument="correction",
                    remedy="Fit with a TransferDataModule or an InstancesDataModule.",
                )
            if trains_a_copy(trainer.strategy):
                fault = "The correction would be lost when the forked or spawned processes end."
                raise InputError(fault, argument="correction", remedy='Use strategy="ddp".')
            rows = data.instances("train")
            corrections.BoundedCorrection.suiting(rows, self.correction).attach(pl_module)

    def on_fit_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        network, start = getattr(pl_module, "predictor", None), self.start_epoch
        if self.start_step is None:  # or else it is resumed
            start = max(self._planned_start(trainer), trainer.current_epoch)
        self._start_at(trainer, start)
        at_once = self.start_step is None and self.start_epoch == trainer.current_epoch
        if at_once and self._problem_to_score(trainer, pl_module) is None:
            # Only a whole validation before the first step can score a pretrained model.
            self._sanity_steps = trainer.num_sanity_val_steps
            trainer.num_sanity_val_steps = math.inf
        network = network if isinstance(network, nn.Module) else pl_module
        self._held = named_layers(network, self.frozen)
        if self.correction is not None:
            correction = getattr(pl_module, corrections.NAME)
            layers = (each for each in pl_module.children() if not isinstance(each, Loss))
            self._held = [layer for layer in layers if layer is not correction]
            groups = [group for each in trainer.optimizers for group in each.param_groups]
            known = {id(weights) for group in groups for weights in group["params"]}
            groups[0]["params"] += [w for w in correction.parameters() if id(w) not in known]
        self._modes = {part: part.training for layer in self._held for part in layer.modules()}

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        data, loader = _data_of(trainer), loader_at(trainer.train_dataloader, 0)
        rows = data.instances("train") if isinstance(data, SplitDataModule) else loader.dataset
        self._target_rows = len(rows) if hasattr(rows, "__len__") else math.inf
        if (problem := self._problem_to_score(trainer, pl_module)) is None:
            return
        with naming("FineTuning"):
            if isinstance(data, SplitDataModule) and data.has_split("val"):
                sample, scale = data.sample("val", trainer), data.problem_scale("val", problem)
            elif trainer.val_dataloaders:
                sample, scale = _validation_rows(trainer, problem), 1.0
            else:
                return
            self._scorer = SplitScorer(pl_module, sample, problem, scale)
        with naming("FineTuning scores what forward predicts, unless monitor is set"):
            self._scorer.regrets()  # now, and not after most of the run

    def on_train_epoch_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        # No hook follows early stopping's last check, so this acts one check before it.
        epoch, stoppers = trainer.current_epoch, _stoppers(trainer)
        planned_later = self.start_step is None and epoch < (self.start_epoch or 0)
        if not stoppers or not planned_later or epoch + 1 < (trainer.min_epochs or 0):
            return
        stalled = any(each.wait_count >= max(1, each.patience - 1) for each in stoppers)
        if trainer.strategy.reduce_boolean_decision(stalled, all=False):
            self._start_at(trainer, epoch)

    def on_train_batch_start(self, trainer: Trainer, pl_module: LightningModule, *_: Any) -> None:
        groups = [group for each in trainer.optimizers for group in each.param_groups]
        if self.start_step is None:
            highest = self._highest_rates or [0.0] * len(groups)
            self._highest_rates = [max(float(g["lr"]), h) for g, h in zip(groups, highest)]  # noqa: B905
            if self.start_epoch is None or trainer.current_epoch < self.start_epoch:
                return
            self._begin(trainer, pl_module)
        for group, rate in zip(groups, self._highest_rates, strict=False):
            group["lr"] = self.rate * rate
        for layer in self._held:
            layer.eval()  # or BatchNorm's statistics would still move

    def on_before_optimizer_step(
        self, trainer: Trainer, pl_module: LightningModule, *_: Any
    ) -> None:
        # Gradients are dropped and not switched off, since DDP fixes at the start which it expects.
        correction = getattr(pl_module, corrections.NAME, None) if self.correction else None
        if self.start_step is None:
            if correction is not None:
                self._check_reached(correction)
                correction.zero_grad()
            return
        held = {id(weights) for layer in self._held for weights in layer.parameters()}
        strength = self.pull * (self._loss_unit or 0.0) / self._target_rows
        for name, weights in pl_module.named_parameters():
            outside = correction is not None and not name.startswith(corrections.NAME)
            if outside or id(weights) in held:
                weights.grad = None
            elif weights.grad is not None and strength and not weights.grad.is_sparse:
                source = self._source_weights[name] = self._source_weights[name].to(weights)
                weights.grad.add_(weights.detach() - source, alpha=strength)
        if correction is not None:
            self._check_reached(correction)

    def on_train_batch_end(
        self, trainer: Trainer, pl_module: LightningModule, outputs: Any, batch: Any, batch_idx: int
    ) -> None:
        if self.start_step is None:
            return
        if self._loss_unit is None:
            loss = outputs.get("loss") if isinstance(outputs, Mapping) else outputs
            size = torch.as_tensor(1.0 if loss is None else loss).detach().abs().float()
            self._loss_unit = float(trainer.strategy.reduce(size.to(pl_module.device)))
        # Before validation and checkpoints, so that those of the last epoch see what is kept.
        last = trainer.is_last_batch or batch_idx + 1 == trainer.num_training_batches
        if self._scorer is not None and (last or trainer.global_step == trainer.max_steps):
            self._judge(trainer, pl_module)

    def on_validation_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if trainer.state.fn != "fit" or self._scorer is not None:
            return
        if self.start_step is not None:
            if not trainer.sanity_checking:
                self._judge(trainer, pl_module)
        elif not trainer.sanity_checking or trainer.num_sanity_val_steps == math.inf:
            self._source_scores = self._scores(trainer)

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        pl_module.log("transfer/fine_tuning", float(self.start_step is not None), sync_dist=True)

    def on_save_checkpoint(
        self, trainer: Trainer, pl_module: LightningModule, checkpoint: dict[str, Any]
    ) -> None:
        # Early stopping gives no notice of the last epoch, whose checkpoint must hold what is kept.
        stopped = any(each.stopped_epoch for each in _stoppers(trainer))
        ending = trainer.should_stop and trainer.current_epoch + 1 >= (trainer.min_epochs or 0)
        if stopped and ending and self.start_step is not None:
            self._keep_best(pl_module)
            checkpoint["state_dict"] = trainer.strategy.lightning_module_state_dict()

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if self.start_step is None:
            self.kept = "source"
            warnings.warn(
                f"The run ended before epoch {self.start_epoch}, where fine-tuning was to start. "
                "Give FineTuning an earlier start, or early stopping more patience.",
                stacklevel=1,
            )
            return
        self._keep_best(pl_module)
        scores = "there was no validation score to compare them by"
        if self.source_score is not None and self.tuned_score is not None:
            scores = f"source {self.source_score:.4g}, fine-tuned {self.tuned_score:.4g}"
        rank_zero_info(f"FineTuning kept the {self.kept} model ({scores}).")

    def teardown(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        if isinstance(data := _data_of(trainer), TransferDataModule):
            data.target_only_from = None
        if self._sanity_steps is not None:
            trainer.num_sanity_val_steps, self._sanity_steps = self._sanity_steps, None
        while self._modes:
            part, training = self._modes.popitem()
            part.training = training

    def on_exception(self, trainer: Trainer, pl_module: LightningModule, *_: Any) -> None:
        self.teardown(trainer, pl_module, "fit")

    def state_dict(self) -> dict[str, Any]:
        return {"format": FORMAT, **{name.lstrip("_"): getattr(self, name) for name in _STATE}}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        check_format(state_dict.get("format"), FORMAT, "The checkpoint's FineTuning")
        for name in _STATE:
            setattr(self, name, state_dict[name.lstrip("_")])

    def _planned_start(self, trainer: Trainer) -> int:
        start, epochs = self.start, trainer.max_epochs
        if start is None:
            start = _DEFAULT_START if isinstance(_data_of(trainer), TransferDataModule) else 0
        if isinstance(start, int) or not start:
            return int(start)
        if epochs is None or epochs < 0:
            fault = "start is a share of max_epochs, which is not set."
            raise InputError(fault, argument="start", remedy="Set it, or give start as an epoch.")
        return math.floor(start * epochs)

    def _start_at(self, trainer: Trainer, epoch: int | None) -> None:
        self.start_epoch = epoch
        if isinstance(data := _data_of(trainer), TransferDataModule):
            data.target_only_from = epoch

    def _problem_to_score(
        self, trainer: Trainer, module: LightningModule
    ) -> DecisionProblem | None:
        """The problem whose regret scores the module, unless a logged metric has to."""
        predicts = type(module).forward.__qualname__ != "LightningModule.forward"
        return problem_of(_data_of(trainer), module) if predicts and self.monitor is None else None

    def _begin(self, trainer: Trainer, module: LightningModule) -> None:
        self.start_step, self._source_weights = trainer.global_step, _copied_weights(module)
        for stopper in _stoppers(trainer):
            stopper.wait_count = 0
        if self._scorer is not None:
            self._source_scores = self._scores(trainer)

    def _scores(self, trainer: Trainer) -> tuple[float, ...]:
        """The module's score now, then any that breaks a tie: the first process's, on all."""
        if self._scorer is not None:
            return trainer.strategy.broadcast(self._scorer.means())
        logged = trainer.callback_metrics
        for key in _USUAL_MONITORS if self.monitor is None else (self.monitor,):
            if key in logged:
                return trainer.strategy.broadcast((float(logged[key]),))
        raise InputError(
            f"FineTuning has no score to compare models by. The module logs {list(logged)}.",
            argument="monitor",
            remedy="Set monitor to a validation metric among them, of which lower is better.",
        )

    def _judge(self, trainer: Trainer, module: LightningModule) -> None:
        scores = self._scores(trainer)
        if scores < (self._best_scores or (math.inf,)):
            self._best_scores, self._best_weights = scores, _copied_weights(module)
        last_epoch = trainer.current_epoch + 1 == trainer.max_epochs and trainer.is_last_batch
        if last_epoch or trainer.global_step == trainer.max_steps:
            self._keep_best(module)

    def _keep_best(self, module: LightningModule) -> None:
        tuned = self._best_scores or (math.inf,)
        source_wins = bool(self._source_scores) and self._source_scores <= tuned
        self.kept = "source" if source_wins else "fine-tuned"
        if weights := self._source_weights if source_wins else self._best_weights:
            module.load_state_dict(weights)

    def _check_reached(self, correction: nn.Module) -> None:
        if all(weights.grad is None for weights in correction.parameters()):
            raise InputError(
                "The correction has no effect on the loss.",
                argument="correction",
                remedy="Have training_step predict by calling self(features).",
            )


def _data_of(trainer: Trainer) -> Any:
    return getattr(trainer, "datamodule", None)


def _stoppers(trainer: Trainer) -> list[Any]:
    """The ``EarlyStopping`` callbacks, under either of Lightning's two package names."""
    kinds = (EarlyStopping, pytorch_lightning.callbacks.EarlyStopping)
    return [each for each in trainer.callbacks if isinstance(each, kinds)]  # type: ignore[attr-defined]


def _validation_rows(trainer: Trainer, problem: DecisionProblem) -> Sample:
    loader = loader_at(trainer.val_dataloaders, 0)
    try:
        return SourceReader(trainer, problem=problem).read(loader, "val")
    except InputError as error:
        if error.argument != "unpack":
            raise
        raise InputError(
            "The validation batches are not (features, labels), so their regret is unknown.",
            argument="monitor",
            remedy="Set monitor to a logged validation metric, of which lower is better.",
        ) from error


def _copied_weights(module: nn.Module) -> dict[str, Any]:
    state = module.state_dict()
    return {k: v.detach().clone() if isinstance(v, Tensor) else v for k, v in state.items()}
