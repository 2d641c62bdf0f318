"""A small, bounded correction of a frozen model's predictions (arXiv 2501.01874)."""

import math
from collections.abc import Mapping
from typing import Any, Self

import torch
from torch import Tensor, nn

from ptotransfer.errors import InputError
from ptotransfer.instances import Instances

NAME = "transfer_correction"
"""The attribute of the corrected module that holds it, and so the prefix of its weights."""

_WIDTH = 16
_MOST_FEATURES = 1024


class BoundedCorrection(nn.Module):
    """Multiplies each prediction by a learnt factor within ``1 ± bound``, which starts at 1.

    The factor depends on which label it is, on the prediction, and on the features of the row or
    of the item. Images and rows of over 1,024 features are not read.

    Args:
        labels: How many labels a row has.
        features: How many features each label's factor reads.
        bound: The largest change, as a share of the prediction.
        unit: The usual size of a label.
        probabilities: Whether a row's labels sum to 1, as its corrected predictions then do.
    """

    bound: Tensor
    unit: Tensor
    probabilities: Tensor

    def __init__(
        self,
        labels: int,
        features: int,
        bound: float = 0.0,
        unit: float = 1.0,
        probabilities: bool = False,
    ) -> None:
        super().__init__()
        generator = torch.Generator().manual_seed(0)  # the run's own random numbers stay the same
        inputs = torch.randn(features + 1, _WIDTH, generator=generator) / math.sqrt(features + 1)
        self.inputs = nn.Parameter(inputs)
        self.positions = nn.Parameter(torch.zeros(labels, _WIDTH))
        self.output = nn.Parameter(torch.zeros(_WIDTH))
        self.offset = nn.Parameter(torch.zeros(()))
        for name, value in {"bound": bound, "unit": unit, "probabilities": probabilities}.items():
            self.register_buffer(name, torch.tensor(value))

    @classmethod
    def suiting(cls, rows: Instances, bound: float) -> Self:
        """A correction for predictions of these labelled rows."""
        assert rows.labels is not None
        labels, shape = rows.labels.reshape(len(rows), -1).float(), rows.features.shape
        readable = len(shape) == 2 or shape[:-1] == rows.labels.shape
        features = shape[-1] if readable and shape[-1] <= _MOST_FEATURES else 0
        shares = labels.shape[1] > 1 and labels.min() >= 0
        shares = shares and (labels.sum(dim=1) - 1).abs().max() < 1e-3
        return cls(
            labels.shape[1], features, bound, float(labels.abs().mean()) or 1.0, bool(shares)
        )

    def forward(self, features: Tensor, predictions: Tensor) -> Tensor:
        rows = predictions.reshape(len(predictions), -1)
        hidden = (rows.detach() / self.unit)[..., None] * self.inputs[0] + self.positions
        if width := len(self.inputs) - 1:
            read = features.reshape(len(rows), -1, width).to(self.inputs.dtype)
            hidden = hidden + read @ self.inputs[1:]
        rows = rows * (1 + self.bound * torch.tanh(hidden.tanh() @ self.output + self.offset))
        if self.probabilities:
            rows = rows / rows.sum(dim=1, keepdim=True)
        return rows.reshape(predictions.shape).to(predictions.dtype)

    def attach(self, module: nn.Module) -> None:
        """Become part of ``module``, and correct what it, or its ``predictor``, returns."""
        module.add_module(NAME, self.to(getattr(module, "device", "cpu")))
        predictor = getattr(module, "predictor", None)
        corrected = predictor if isinstance(predictor, nn.Module) else module
        corrected.register_forward_hook(self._corrected)

    def _corrected(self, module: nn.Module, arguments: tuple[Any, ...], output: Any) -> Any:
        # DDP runs a whole step as the LightningModule's forward, with a batch and its index.
        if len(arguments) == 1 and isinstance(arguments[0], Tensor) and isinstance(output, Tensor):
            return self(arguments[0], output)
        return output


def attach_stored_correction(module: nn.Module, weights: Mapping[str, Any]) -> None:
    """Make room in ``module`` for the correction that a ``state_dict`` holds, if it holds one."""
    positions, inputs = (weights.get(f"{NAME}.{name}") for name in ("positions", "inputs"))
    if positions is None or hasattr(module, NAME):
        return
    if not all(isinstance(each, Tensor) and each.ndim == 2 for each in (positions, inputs)):
        raise InputError("The checkpoint's correction is damaged.", remedy="Copy it again.")
    BoundedCorrection(len(positions), len(inputs) - 1).attach(module)  # type: ignore[arg-type]
