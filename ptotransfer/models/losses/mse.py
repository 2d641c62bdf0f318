"""The two-stage baseline: predict well, and only then decide."""

from torch import Tensor

from ptotransfer.instances import Context
from ptotransfer.models.losses.base import Loss


class SquaredError(Loss):
    """The mean squared error of the predictions, which ignores the problem."""

    def forward(
        self,
        predictions: Tensor,
        labels: Tensor,
        context: Context | None = None,
        optimal: Tensor | None = None,
    ) -> Tensor:
        return squared_error(predictions, labels)


def squared_error(predictions: Tensor, labels: Tensor) -> Tensor:
    """The mean of each instance's squared errors, shape ``(n,)``."""
    return (predictions - labels).square().reshape(len(labels), -1).mean(dim=1)
