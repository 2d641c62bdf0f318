"""Predicting in batches gives what one call would, and leaves the model as it was."""

import pytest
import torch
from torch import nn

import ptotransfer as pto
from ptotransfer.models.prediction import predict_labels


def test_batches_agree_with_one_call_in_evaluation_mode():
    torch.manual_seed(0)
    model = nn.Sequential(nn.ReLU(inplace=True), nn.BatchNorm1d(3), nn.Dropout(), nn.Linear(3, 4))
    features = torch.randn(9, 3, dtype=torch.float64)
    before = features.clone()
    found = predict_labels(model, features, (2, 2), batch_size=4)
    assert model.training
    assert torch.equal(features, before)
    torch.testing.assert_close(found.float(), model.eval()(features.float()).reshape(9, 2, 2))


def test_a_row_with_no_finite_prediction_is_named():
    with pytest.raises(pto.ConvergenceError) as caught:
        predict_labels(torch.log, torch.tensor([[1.0], [2.0], [-1.0]]), batch_size=2)
    assert caught.value.row == 2


def test_a_gpu_without_float64_is_never_asked_to_move_and_cast_at_once(monkeypatch):
    calls, to = [], torch.Tensor.to

    def recorded(tensor, *arguments, **options):
        calls.append(arguments)
        return to(tensor, *arguments, **options)

    monkeypatch.setattr(torch.Tensor, "to", recorded)
    predict_labels(nn.Linear(3, 1), torch.ones(2, 3, dtype=torch.float64))
    assert {len(arguments) for arguments in calls} == {1}
