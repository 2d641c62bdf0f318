"""The one LightningModule: a predictor, a problem and a loss."""

import inspect
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO, Any, Self

import torch
from lightning.pytorch import LightningModule
from lightning.pytorch.utilities import rank_zero_info
from lightning.pytorch.utilities.parsing import collect_init_args
from torch import Tensor, nn

from ptotransfer.arrays import as_float, as_tensor, check_finite, moved
from ptotransfer.errors import ConvergenceError, InputError, check_number
from ptotransfer.models.losses import Loss, as_loss, call_loss, loss_name
from ptotransfer.models.losses.direct import SquaredError, squared_error
from ptotransfer.models.predictors import BestOf, with_each_start
from ptotransfer.problems.base import DecisionProblem, check_same_shape, decision_degree
from ptotransfer.specs import Spec, class_path
from ptotransfer.training import checkpoints
from ptotransfer.training.correction import attach_stored_correction
from ptotransfer.training.data.batches import context_of, locating_rows, scale_of, split_batch
from ptotransfer.training.lightning_internals import set_hyperparameters
from ptotransfer.training.optima import Optima
from ptotransfer.training.optimizers import Optimization, OptimizerName
from ptotransfer.training.rebuilding import plain_arguments, rebuild
from ptotransfer.training.scores import EpochScores, Truth, figures, loader_at, unscaled
from ptotransfer.training.starting import load_weights, named_layers

_OUTPUT = "The model's predictions"


class DecisionFocusedModule(LightningModule):
    """Train a predictor for the decisions that its predictions lead to.

    Batches are ``(features, labels)``, ``(features, labels, weights)`` or rows of PyEPO's
    ``optDataset``, and may end in a dict of context. It logs ``train/loss``, and
    under ``val/`` and ``test/`` the ``regret``, the ``normalized_regret`` and the ``mse``. Calling
    it on features gives the predicted labels.

    Args:
        predictor: Any network from features to predicted labels.
        problem: What the predictions are for.
        loss: A loss's name, such as mse, SPOPlus or regret, or a module that takes predictions and
            labels and returns one value an instance. With auto, it picks one for the problem.
        loss_args: The options of a named loss, such as ``{"sigma": 0.5}``.
        mse_weight: How much squared error to add to the loss. It gives a gradient where a small
            change of prediction changes no decision.
        optimizer: adam, adamw, or sgd with a momentum of 0.9.
        learning_rate: The rate at the start.
        weight_decay: The optimiser's weight decay.
        milestones: Shares of ``max_epochs`` at which the rate falls tenfold.
        init_from: Weights to start from: anybody's checkpoint, a safetensors file, or a
            ``state_dict`` or its file. Nothing but the weights is taken.
        frozen: Names of the predictor's layers to hold still, such as stem or body.

    Attributes:
        loss_name: The name of the loss in use, which is never auto.
        loaded_weights: Which keys of ``init_from`` were used and which were left, if it was given.
    """

    def __init__(
        self,
        predictor: nn.Module,
        problem: DecisionProblem,
        loss: str | nn.Module,
        *,
        loss_args: dict[str, Any] | None = None,
        mse_weight: float = 0.0,
        optimizer: OptimizerName = "adam",
        learning_rate: float = 0.01,
        weight_decay: float = 0.0,
        milestones: Sequence[float] = (),
        init_from: str | Path | Mapping[str, Any] | None = None,
        frozen: Sequence[str] = (),
    ) -> None:
        super().__init__()
        if not isinstance(problem, DecisionProblem):
            raise InputError(
                f"problem is a {type(problem).__name__}. Give a DecisionProblem such as TopK(), "
                "or wrap a PyEPO model in PyEPOProblem."
            )
        self.predictor, self.problem = predictor, problem
        self.loss = as_loss(loss, problem, loss_args or {})
        self.mse_weight = check_number(mse_weight, "mse_weight")
        self.optimization = Optimization(optimizer, learning_rate, weight_decay, milestones)
        self.loaded_weights = None
        if init_from is not None:
            self.loaded_weights = load_weights(predictor, init_from, problem)
        self._frozen_layers = [
            each.requires_grad_(False) for each in named_layers(predictor, frozen)
        ]
        self.loss_name = loss_name(loss, problem) if isinstance(loss, str) else type(loss).__name__
        if isinstance(loss, str) and loss.casefold() == "auto":
            rank_zero_info(f"loss='auto' chose {self.loss_name} for {type(problem).__name__}.")
        self.optima = Optima(problem)
        self._scores: dict[int, EpochScores] = {}
        self._remember_arguments(inspect.currentframe())

    def forward(self, features: Any) -> Tensor:
        """The predicted labels, in float32 or wider."""
        features = moved(as_tensor(features, "features"), self.device, double=False)
        if features.is_floating_point():
            features = features.to(next(self.predictor.parameters(), features).dtype)
        predictions = self.predictor(features)
        if not isinstance(predictions, Tensor):
            raise InputError(
                f"The predictor returns a {type(predictions).__name__}. Wrap it in a module that "
                "returns the predicted labels alone, as one tensor."
            )
        return as_float(predictions, _OUTPUT)

    def training_step(self, batch: Sequence[Any], batch_idx: int) -> Tensor:
        with locating_rows(batch, "train", batch_idx):
            predictions, truth = self._read(batch, self._loader("train_dataloader"))
            with torch.autocast(self.device.type, enabled=False):
                solving = getattr(self.loss, "uses_optimal", False)
                optimal = truth.optimal(self.optima) if solving else None
                each = (truth.weights * self._losses(p, truth, optimal) for p in predictions)
                losses = torch.stack([weighted.mean() for weighted in each])
        if isinstance(self.predictor, BestOf) and not any(self.trainer.num_val_batches):
            self._count(0, None, [each.detach() for each in predictions], truth)
        rows = len(truth.labels)
        epoch: dict[str, Any] = {"on_step": False, "on_epoch": True, "batch_size": rows}
        self.log("train/loss", losses[self._chosen()], prog_bar=True, sync_dist=True, **epoch)
        return losses.sum()

    def validation_step(
        self, batch: Sequence[Any], batch_idx: int, dataloader_idx: int = 0
    ) -> None:
        loader = self._loader("val_dataloaders", dataloader_idx)
        with locating_rows(batch, "val", batch_idx):
            self._count(dataloader_idx, loader, *self._read(batch, loader))
        # Callbacks end an epoch before the module does, and should see the start that it logs.
        if dataloader_idx == 0 and batch_idx + 1 == self.trainer.num_val_batches[0]:
            self._choose_start()

    def test_step(self, batch: Sequence[Any], batch_idx: int, dataloader_idx: int = 0) -> None:
        loader = self._loader("test_dataloaders", dataloader_idx)
        with locating_rows(batch, "test", batch_idx):
            self._count(dataloader_idx, loader, *self._read(batch, loader))

    def predict_step(
        self, batch: Any, batch_idx: int, dataloader_idx: int = 0
    ) -> dict[str, Tensor]:
        """The ``predictions`` and ``decisions`` for features, or a batch that starts with them."""
        predictions = self(batch[0] if isinstance(batch, tuple | list) else batch)
        scale = self._scale(batch, self._loader("predict_dataloaders", dataloader_idx))
        with locating_rows(batch, "test", batch_idx):
            check_finite(predictions, _OUTPUT)
            decisions = self.problem.decide(unscaled(predictions, scale), context=context_of(batch))
        return {"predictions": predictions, "decisions": decisions}

    def teardown(self, stage: str) -> None:
        self.optima.clear()

    def on_train_epoch_start(self) -> None:
        if isinstance(self.loss, Loss):
            self.loss.train()  # Lightning keeps an earlier eval(), under which no pool would grow
        for layer in self._frozen_layers:
            layer.eval()  # or BatchNorm's statistics would still move

    def on_train_epoch_end(self) -> None:
        self._choose_start()
        self._scores.clear()

    def on_validation_epoch_start(self) -> None:
        self._scores.clear()

    def on_test_epoch_start(self) -> None:
        self._scores.clear()

    def on_validation_epoch_end(self) -> None:
        self._choose_start()
        self._log_scores("val")

    def on_test_epoch_end(self) -> None:
        self._log_scores("test")

    def configure_optimizers(self) -> Any:
        return self.optimization.configure(self.parameters(), self.trainer.max_epochs)

    def spec(self) -> Spec:
        """This module's class and plain arguments, less ``init_from``, which it no longer needs."""
        init_args = {name: value for name, value in self._arguments.items() if name != "init_from"}
        return {"class_path": class_path(type(self)), "init_args": init_args}

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint.pop(self.CHECKPOINT_HYPER_PARAMS_KEY, None)
        memory = self.loss.memory() if isinstance(self.loss, Loss) else {}
        checkpoint[checkpoints.KEY] = {
            "format": checkpoints.FORMAT,
            "module": self.spec(),
            "problem": checkpoints.describe_problem(self.problem),
            "loss": {"name": self.loss_name, "memory": memory},
        }

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        stored = checkpoints.header(checkpoint)
        checkpoints.check_problem(stored["problem"], self.problem, same_arguments=True)
        attach_stored_correction(self, checkpoint["state_dict"])
        if self.strict_loading:
            checkpoints.predictor_weights(checkpoint, self.predictor)
        if isinstance(self.loss, Loss) and stored["loss"]["name"] == self.loss_name:
            self.loss.restore(stored["loss"]["memory"])

    @classmethod
    def load_from_checkpoint(  # type: ignore[override]
        cls,
        checkpoint_path: str | Path | IO[bytes],
        map_location: Any = "cpu",
        strict: bool = True,
        weights_only: bool = True,
        **arguments: Any,
    ) -> Self:
        """Rebuild the module, or the preset, that wrote a checkpoint. It imports nothing for it.

        Args:
            checkpoint_path: The file.
            map_location: The device to put it on.
            strict: Whether every weight must be there.
            weights_only: Accepted as in Lightning. The file is always read that way.
            **arguments: Replace stored arguments, and supply those that plain data could not
                describe, such as your own ``predictor``.
        """
        return rebuild(cls, checkpoint_path, map_location, strict, arguments)

    def _remember_arguments(self, frame: Any) -> None:
        """Keep the outermost constructor's arguments, so that a preset stores its own."""
        given = collect_init_args(frame, [], classes=(DecisionFocusedModule,))[-1]
        if "problem" in given:
            given["problem"] = self.problem
        self._arguments = plain_arguments(given)
        set_hyperparameters(self, self._arguments)

    def _loader(self, kind: str, index: int = 0) -> Any:
        """One of the trainer's loaders, or ``None`` for a step that is called without a trainer."""
        try:
            return loader_at(getattr(self.trainer, kind), index)
        except (RuntimeError, IndexError):
            return None

    def _scale(self, batch: Any, loader: Any) -> Tensor | None:
        """The factor to the user's units, unless the problem decides as well in any unit."""
        any_unit = decision_degree(self.problem, context_of(batch)) is not None
        return None if any_unit else scale_of(batch, loader)

    def _read(self, batch: Sequence[Any], loader: Any) -> tuple[list[Tensor], Truth]:
        """Each start's predictions for a batch, and what they are scored against."""
        features, labels, weights, context, solved = split_batch(batch)
        # Through forward, which a subclass may have changed.
        predictions = with_each_start(self.predictor, lambda: as_float(self(features), _OUTPUT))
        if labels.ndim == 1 and predictions[0].shape[1:] == (1,):
            labels = labels[:, None]
        labels = labels.to(predictions[0].dtype)
        check_same_shape(predictions[0], labels, _OUTPUT)
        check_finite(labels, "The batch's labels")
        scale = self._scale(batch, loader)
        self.problem.check_labels(unscaled(labels, scale), "The batch's labels")
        if not all(each.isfinite().all() for each in predictions):
            check_finite(features, "The batch's features")
            raise ConvergenceError(
                f"The model predicts NaN or infinity in epoch {self.current_epoch}: training has "
                "diverged. Lower learning_rate, or scale the features."
            )
        return predictions, Truth(labels, weights.to(labels.dtype), context, scale, solved)

    def _losses(self, predictions: Tensor, truth: Truth, optimal: Tensor | None) -> Tensor:
        labels, scale = truth.labels, None if isinstance(self.loss, SquaredError) else truth.scale
        given = unscaled(predictions, scale), unscaled(labels, scale)
        losses = call_loss(self.loss, *given, truth.context, optimal)
        if losses.shape != (len(labels),):
            raise InputError(
                f"The loss returned shape {tuple(losses.shape)} for {len(labels)} instances.",
                argument="loss",
                remedy="It must return one value for each, without a mean over the batch.",
            )
        # Back to the model's units, in which domains of any size count alike.
        losses = unscaled(losses, None if scale is None else 1 / scale)
        if self.mse_weight:
            return losses + self.mse_weight * squared_error(predictions, labels)
        return losses

    def _count(self, index: int, loader: Any, predictions: list[Tensor], truth: Truth) -> None:
        if index not in self._scores:
            self._scores[index] = EpochScores(self.optima, len(predictions), loader)
        with torch.autocast(self.device.type, enabled=False):
            self._scores[index].add(predictions, truth)

    def _chosen(self) -> int:
        return int(self.predictor.chosen) if isinstance(self.predictor, BestOf) else 0

    def _choose_start(self) -> None:
        """Go by validation regret, or training regret without it, and only ever while fitting."""
        fitting = self.trainer.state.fn == "fit" and not self.trainer.sanity_checking
        if isinstance(self.predictor, BestOf) and fitting and 0 in self._scores:
            self.predictor.chosen.fill_(int(self._scores[0].summed(self.trainer)[:, 0].argmin()))

    def _log_scores(self, stage: str) -> None:
        for index, scores in self._scores.items():
            suffix = f"/dataloader_idx_{index}" if len(self._scores) > 1 else ""
            for name, value in figures(scores.summed(self.trainer)[self._chosen()]).items():
                key, shown = f"{stage}/{name}{suffix}", name == "regret"
                self.log(key, value, prog_bar=shown, sync_dist=True, add_dataloader_idx=False)
        self._scores.clear()
